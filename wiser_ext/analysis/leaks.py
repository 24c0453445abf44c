"""Measures how much a term list knows of held-out gold."""

from collections.abc import Iterable, Sequence

from wiser_ext.documents.document import Document


def spelling(text: str) -> str:
    return "".join(text.casefold().split())


def mention_spellings(documents: Iterable[Document]) -> set[str]:
    return {spelling(document.text_of(span)) for document in documents for span in document.spans or []}


def unseen_mentions(held_out: Sequence[Document], others: Iterable[Document]) -> set[str]:
    """The gold mentions that `held_out` alone has, with case and spaces ignored."""
    return mention_spellings(held_out) - mention_spellings(others)


def share_listed(mentions: set[str], terms: Iterable[str]) -> float:
    return len(mentions.intersection(map(spelling, terms))) / max(len(mentions), 1)
