"""The attributes, relations and overlaps that labelled text has, from which a schema learns them."""

import bisect
import dataclasses
from collections import Counter, defaultdict
from collections.abc import Iterable

from wiser_ext.answers.schema import NO, YES, Schema
from wiser_ext.documents.document import Document
from wiser_ext.documents.mentions import gold_in_characters
from wiser_ext.sequences.verdict import has_overlaps

# A window need not hold the few relations that reach furthest, as it would make the pairs many times more.
_SHARE_WITHIN_A_WINDOW = 0.95
# An attribute that fewer of a type's spans lack was meant for all of them, and was only forgotten there.
_LEAST_UNMARKED_SHARE = 1 / 3


class StructureInUse:
    """It counts by the names that the documents use, which may be earlier ones.

    Gold is complete. Answers show only what has come up so far, and leave open what they do not say.
    """

    def __init__(self, documents: Iterable[Document] = (), is_gold: bool = True) -> None:
        self._is_gold = is_gold
        self.is_nested = False
        self._choices: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)  # By type and attribute.
        self._spans = Counter[tuple[str, str]]()  # Of the type, in the documents that use the attribute.
        self._ends: dict[str, set[tuple[str, str]]] = defaultdict(set)
        self._windows: dict[str, list[int]] = defaultdict(list)
        for document in documents:
            self.add(document)

    @property
    def types_with_attributes(self) -> list[str]:
        return sorted({entity_type for entity_type, _ in self._choices})

    def add(self, document: Document) -> None:
        mentions = gold_in_characters(document)
        self.is_nested = self.is_nested or has_overlaps(mentions)
        used = set()
        for extent, attributes in document.gold_attributes.items():
            for name, choice in attributes.items():
                self._choices[extent.label, name][choice] += 1
                used.add((extent.label, name))
        for entity_type, name in used:
            self._spans[entity_type, name] += sum(mention.label == entity_type for mention in mentions)
        if document.gold_relations:
            starts = [document.token_offsets[token][0] for token in document.sentence_starts]
            for head, tail, label in document.gold_relations:
                self._ends[label].add((head.label, tail.label))
                apart = bisect.bisect_right(starts, head.start) - bisect.bisect_right(starts, tail.start)
                self._windows[label].append(abs(apart) + 1)

    def added_to(self, schema: Schema) -> Schema:
        """The schema with all that is in use, but for what was removed from it."""
        if self.is_nested and not schema.is_nested:
            schema = dataclasses.replace(schema, is_nested=True)
        for (entity_type, name), counts in self._choices.items():
            known = schema.attributes_of(schema.new_names.get(entity_type, entity_type))
            if schema.renamed_attributes.get(name, name) in known:
                schema = schema.knowing_attribute(entity_type, name, counts)
            else:
                is_flag = self._is_flag(entity_type, name)
                schema = schema.knowing_attribute(entity_type, name, _usual_first(counts, is_flag), is_flag)
        for name, ends in sorted(self._ends.items()):
            known_names = {relation.name for relation in schema.relations} | schema.renamed_relations.keys()
            # A person may have chosen a narrower window than the labels need.
            windows = [1] if name in known_names else sorted(self._windows[name])
            window = windows[int(_SHARE_WITHIN_A_WINDOW * len(windows))]
            heads, tails = zip(*sorted(ends), strict=True)
            schema = schema.knowing_relation(name, heads, sorted(tails), window)
        return schema

    def _is_flag(self, entity_type: str, name: str) -> bool:
        """Whether the gold marks only the attribute's rare choices, as a check box does."""
        in_any_type = {choice for key, counts in self._choices.items() if key[1] == name for choice in counts}
        if not self._is_gold or NO in in_any_type:
            return False
        marked_share = self._choices[entity_type, name].total() / max(self._spans[entity_type, name], 1)
        return len(in_any_type) == 1 or 1 - marked_share >= _LEAST_UNMARKED_SHARE


def _usual_first(counts: Counter[str], is_flag: bool) -> list[str]:
    """An attribute that is only ever "yes" or "no" has both choices, even if one has not come up yet."""
    if counts.keys() <= {NO, YES}:
        return [NO, YES]
    by_use = [choice for choice, _ in counts.most_common()]
    return [NO, *by_use] if is_flag else by_use
