"""Where the rules contradict each other."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from wiser_ext.documents.document import TYPE_SEPARATOR, Document
from wiser_ext.sequences.spans import OUTSIDE


class Dispute(NamedTuple):
    text: str
    uses: int
    votes: str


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
