"""Where to look for the next rule, without gold."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from wiser_ext.data.document import TYPE_SEPARATOR, Document
from wiser_ext.sequences.spans import OUTSIDE

_LONGEST_PHRASE = 3
# A context counts if entities have stood in it this often.
_KNOWN_CONTEXT = 2


class Phrase(NamedTuple):
    text: str
    uses: int
    uses_like_an_entity: int


class Dispute(NamedTuple):
    text: str
    uses: int
    votes: str


def unvoted_phrases(documents: Sequence[Document], limit: int = 50) -> list[Phrase]:
    """Repeated content words with no vote. First those that stand between the same words as entities do."""
    from spacy.lang.en.stop_words import STOP_WORDS

    def context(words: list[str], start: int, end: int) -> tuple[str, str]:
        return words[start - 1] if start else "", words[end] if end < len(words) else ""

    lowered = [[token.lower() for token in document.tokens] for document in documents]
    contexts = Counter(
        context(words, start, end)
        for document, words in zip(documents, lowered, strict=True)
        for start, end, _ in document.predicted_spans or []
    )
    uses: Counter[str] = Counter()
    like_entity: Counter[str] = Counter()
    for document, words in zip(documents, lowered, strict=True):
        is_free = [len(word) > 1 and word[0].isalpha() and word not in STOP_WORDS for word in words]
        for spans in [*document.tag_votes.values(), document.predicted_spans or []]:
            for start, end, _ in spans:
                is_free[start:end] = [False] * (end - start)
        for start in range(len(words)):
            for end in range(start + 1, min(start + _LONGEST_PHRASE, len(words)) + 1):
                if not is_free[end - 1]:
                    break
                phrase = " ".join(words[start:end])
                uses[phrase] += 1
                like_entity[phrase] += contexts[context(words, start, end)] >= _KNOWN_CONTEXT
    repeated = [Phrase(text, count, like_entity[text]) for text, count in uses.items() if count > 1]
    return sorted(repeated, key=lambda p: (-(p.uses_like_an_entity**2) / p.uses, -p.uses))[:limit]


def disputed_spans(documents: Sequence[Document], limit: int = 50) -> list[Dispute]:
    """The strings on which a vote for an entity most often meets a vote for something else."""
    uses: Counter[str] = Counter()
    sides: dict[str, set[str]] = {}
    for document in documents:
        at_token: list[list[tuple[str, str]]] = [[] for _ in document.tokens]
        for rule, spans in document.tag_votes.items():
            for start, end, label in spans:
                for cast in at_token[start:end]:
                    cast.append((label, rule))
        voted = {
            span[:2]: span for spans in document.tag_votes.values() for span in spans if span.label != OUTSIDE
        }
        for span in voted.values():
            votes = {vote for cast in at_token[span.start : span.end] for vote in cast}
            if not set.intersection(*({*label.split(TYPE_SEPARATOR)} for label, _ in votes)):
                uses[document.text_of(span)] += 1
                sides.setdefault(document.text_of(span), set()).update(
                    f"{label} ({rule})" for label, rule in votes
                )
    return [Dispute(text, count, ", ".join(sorted(sides[text]))) for text, count in uses.most_common(limit)]
