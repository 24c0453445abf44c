"""The attributes, relations and overlaps that labelled text has, from which a schema learns them."""

import bisect
import dataclasses
from collections import Counter, defaultdict
from collections.abc import Iterable

from wiser_ext.answers.schema import Schema
from wiser_ext.documents.document import Document
from wiser_ext.documents.mentions import gold_in_characters
from wiser_ext.sequences.verdict import has_overlaps

_NO, _YES = "no", "yes"
# A window need not hold the few relations that reach furthest, as it would make the pairs many times more.
_SHARE_WITHIN_A_WINDOW = 0.95


class StructureInUse:
    """It counts by the names that the documents use, which may be earlier ones."""

    def __init__(self, documents: Iterable[Document] = ()) -> None:
        self.is_nested = False
        self._choices: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)  # By type and attribute.
        self._ends: dict[str, set[tuple[str, str]]] = defaultdict(set)
        self._windows: dict[str, list[int]] = defaultdict(list)
        for document in documents:
            self.add(document)

    def add(self, document: Document) -> None:
        self.is_nested = self.is_nested or has_overlaps(gold_in_characters(document))
        for extent, attributes in document.gold_attributes.items():
            for name, choice in attributes.items():
                self._choices[extent.label, name][choice] += 1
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
            is_new = schema.renamed_attributes.get(name, name) not in known
            schema = schema.knowing_attribute(entity_type, name, _usual_first(counts) if is_new else counts)
        for name, ends in sorted(self._ends.items()):
            windows = sorted(self._windows[name])
            window = windows[int(_SHARE_WITHIN_A_WINDOW * len(windows))]
            heads, tails = zip(*sorted(ends), strict=True)
            schema = schema.knowing_relation(name, heads, sorted(tails), window)
        return schema


def _usual_first(counts: Counter[str]) -> list[str]:
    """An attribute that is only ever "yes" or "no" has both choices, even if one has not come up yet."""
    if counts.keys() <= {_NO, _YES}:
        return [_NO, _YES]
    return [choice for choice, _ in counts.most_common()]
