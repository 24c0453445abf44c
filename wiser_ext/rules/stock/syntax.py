"""Rules over spaCy's analysis: noun chunks, token patterns and dependency patterns."""

from collections.abc import Iterator
from typing import Any

from wiser_ext.core.errors import ConfigError
from wiser_ext.rules.base import LinkingRule, Rule, TaggingRule
from wiser_ext.rules.instance import Instance

Patterns = list[list[dict[str, Any]]]


@Rule.register("noun_chunk_link")
class NounChunkLinker(LinkingRule):
    """Votes SAME within each noun chunk, from its head back over the words with these parts of speech."""

    def __init__(self, name: str, modifiers: list[str] | None = None, helper: bool = False) -> None:
        super().__init__(name, helper)
        self._modifiers = {"NOUN", "PROPN", "ADJ"} if modifiers is None else set(modifiers)

    def apply_instance(self, instance: Instance) -> Iterator[tuple[int, int]]:
        doc = instance._doc_with("dep_")
        for chunk in doc.noun_chunks:
            start = chunk.root.i
            while (
                start > chunk.start and doc[start - 1].pos_ in self._modifiers and not doc[start - 1].is_stop
            ):
                start -= 1
            yield start, chunk.end

    def _settings(self) -> list[object]:
        return [sorted(self._modifiers)]


class _SpacyPatterns(TaggingRule):
    def __init__(self, name: str, patterns: Patterns, label: str, helper: bool, matcher_class: Any) -> None:
        from spacy.vocab import Vocab

        super().__init__(name, helper)
        self._label = label
        self._patterns = patterns
        self._matcher_class = matcher_class
        try:
            self._compile(Vocab())
        except (ValueError, KeyError, TypeError) as error:
            raise ConfigError(
                f"spaCy does not accept them: {' '.join(str(error).split())}", "patterns"
            ) from None

    def _compile(self, vocab: Any) -> None:
        self._matcher = self._matcher_class(vocab, validate=True)
        for number, pattern in enumerate(self._patterns):
            self._matcher.add(str(number), [pattern])

    def _matches(self, doc: Any) -> list[Any]:
        if self._matcher.vocab is not doc.vocab:
            self._compile(doc.vocab)
        return self._matcher(doc)


@Rule.register("pattern")
class PatternRule(_SpacyPatterns):
    """Votes `label` on the longest matches of spaCy `Matcher` patterns.

    `context` leaves so many tokens at the start and at the end of each match out of the vote.
    """

    def __init__(
        self,
        name: str,
        patterns: Patterns,
        label: str,
        context: tuple[int, int] = (0, 0),
        helper: bool = False,
    ) -> None:
        from spacy.matcher import Matcher

        super().__init__(name, patterns, label, helper, Matcher)
        self._context = context
        keys = {key.lower() for pattern in patterns for token in pattern for key in token}
        self._attributes = sorted(keys - {"op", "text", "length", "spacy"}) or ["orth"]

    def apply_instance(self, instance: Instance) -> Iterator[tuple[int, int, str]]:
        # The pipeline runs only if some attribute needs it.
        docs = [instance._doc_with(attribute) for attribute in self._attributes]
        doc = next((doc for doc in docs if doc is not instance._plain_doc), docs[0])
        for _, start, end in self._matches(doc):
            if start + self._context[0] < end - self._context[1]:
                yield start + self._context[0], end - self._context[1], self._label

    def _settings(self) -> list[object]:
        return [self._patterns, self._label, self._context]


@Rule.register("dependency_pattern")
class DependencyRule(_SpacyPatterns):
    """Votes `label` on the node `target` of spaCy `DependencyMatcher` patterns, with its compound words."""

    def __init__(self, name: str, patterns: Patterns, label: str, target: str, helper: bool = False) -> None:
        from spacy.matcher import DependencyMatcher

        if not all(target in [node.get("RIGHT_ID") for node in pattern] for pattern in patterns):
            raise ConfigError(f"each pattern needs a node whose RIGHT_ID is '{target}'.", "target")
        super().__init__(name, patterns, label, helper, DependencyMatcher)
        self._targets = [[node["RIGHT_ID"] for node in pattern].index(target) for pattern in patterns]

    def apply_instance(self, instance: Instance) -> Iterator[tuple[int, int, str]]:
        doc = instance._doc_with("dep_")
        for key, nodes in self._matches(doc):
            start = head = nodes[self._targets[int(doc.vocab.strings[key])]]
            while start > 0 and doc[start - 1].dep_ == "compound" and start <= doc[start - 1].head.i <= head:
                start -= 1
            yield start, head + 1, self._label

    def _settings(self) -> list[object]:
        return [self._patterns, self._label, self._targets]
