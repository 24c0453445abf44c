"""Rules over spaCy's analysis: noun chunks, token patterns and dependency patterns."""

from collections.abc import Iterator
from typing import Any

from wiser_ext.core.cache import Cache, content_key
from wiser_ext.core.errors import ConfigError
from wiser_ext.documents.tokens.tokenizers import pipeline_identity
from wiser_ext.rules.base import LinkingRule, Rule, TaggingRule
from wiser_ext.rules.instance import Instance

Patterns = list[list[dict[str, Any]]]


@Rule.register("noun_chunk_link")
class NounChunkLinker(LinkingRule):
    """Votes SAME within each noun chunk, from its head back over its modifiers.

    Args:
        name: The rule's name in tables and configs.
        modifiers: Their parts of speech. The default is NOUN, PROPN and ADJ.
        helper: Cast no vote, and only let later rules read the output.

    Examples:
        >>> rule = NounChunkLinker("chunks")
        >>> apply_rules([rule], ["I like the touch screen."])[0].link_votes[rule.name]
        Links(same=[4], diff=[])
    """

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
    def __init__(self, name: str, patterns: Patterns, label: str, helper: bool, matcher_name: str) -> None:
        super().__init__(name, helper)
        self._label, self._patterns, self._matcher_name = label, patterns, matcher_name
        self._matcher: Any = None
        # Importing spaCy takes seconds, which a run with cached votes is spared.
        key, cache = (
            content_key(pipeline_identity("blank:en"), matcher_name, repr(patterns)),
            Cache("patterns"),
        )
        if key not in cache:
            self._check()
            cache.put(key, b"")

    def _check(self) -> None:
        from spacy.vocab import Vocab

        try:
            self._compile(Vocab())
        except (ValueError, KeyError, TypeError) as error:
            raise ConfigError(
                f"spaCy does not accept them: {' '.join(str(error).split())}", "patterns"
            ) from None

    def _compile(self, vocab: Any) -> None:
        import spacy.matcher

        self._matcher = getattr(spacy.matcher, self._matcher_name)(vocab, validate=True)
        for number, pattern in enumerate(self._patterns):
            self._matcher.add(str(number), [pattern])

    def _matches(self, doc: Any) -> list[Any]:
        if self._matcher is None or self._matcher.vocab is not doc.vocab:
            self._compile(doc.vocab)
        return self._matcher(doc)


@Rule.register("pattern")
class PatternRule(_SpacyPatterns):
    """Votes on the longest matches of spaCy `Matcher` patterns.

    Args:
        name: The rule's name in tables and configs.
        patterns: Each is a list with a dictionary for each token.
        label: The type to vote for, or "O".
        context: So many tokens at the start and at the end of a match get no vote.
        helper: Cast no vote, and only let later rules read the output.

    Examples:
        >>> rule = PatternRule("titled", [[{"LOWER": "dr"}, {"IS_TITLE": True}]], "Person", (1, 0))
        >>> apply_rules([rule], ["Ask Dr Lee."])[0].tag_votes[rule.name]
        [Span(start=2, end=3, label='Person')]
    """

    def __init__(
        self,
        name: str,
        patterns: Patterns,
        label: str,
        context: tuple[int, int] = (0, 0),
        helper: bool = False,
    ) -> None:
        super().__init__(name, patterns, label, helper, "Matcher")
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
    """Votes on one node of spaCy `DependencyMatcher` patterns, with its compound words.

    Args:
        name: The rule's name in tables and configs.
        patterns: Each is a list of nodes.
        label: The type to vote for, or "O".
        target: The RIGHT_ID of the node to vote on.
        helper: Cast no vote, and only let later rules read the output.

    Examples:
        >>> verb = {"RIGHT_ID": "verb", "RIGHT_ATTRS": {"LEMMA": "like"}}
        >>> thing = {"LEFT_ID": "verb", "REL_OP": ">", "RIGHT_ID": "it", "RIGHT_ATTRS": {"DEP": "dobj"}}
        >>> rule = DependencyRule("liked", [[verb, thing]], "Aspect", target="it")
        >>> apply_rules([rule], ["I like the screen."])[0].tag_votes[rule.name]
        [Span(start=3, end=4, label='Aspect')]
    """

    def __init__(self, name: str, patterns: Patterns, label: str, target: str, helper: bool = False) -> None:
        if not all(target in [node.get("RIGHT_ID") for node in pattern] for pattern in patterns):
            raise ConfigError(f"each pattern needs a node whose RIGHT_ID is '{target}'.", "target")
        super().__init__(name, patterns, label, helper, "DependencyMatcher")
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
