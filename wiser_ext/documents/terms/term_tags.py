"""Each token's BILUO tag in the longest matches of a term list, as a tagger's input."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from wiser_ext.documents.document import TYPE_SEPARATOR, Document
from wiser_ext.documents.terms.hashes import TakenTerm
from wiser_ext.documents.terms.term_index import Atoms, HashedTerms, TermIndex
from wiser_ext.sequences.chain import Ints
from wiser_ext.sequences.tag_set import TagSet

# Shorter terms are mostly abbreviations, and ordinary words in another case.
SHORTEST_UNCASED = 5


class TermTags:
    """Each of `terms` is a term with its type, or a group of `HashedTerms`.

    Terms that were taken from the user's text are hashed at once, so the attribute `terms` may be stored.
    """

    def __init__(self, terms: Sequence[Any]) -> None:
        pairs = [entry for entry in terms if not isinstance(entry, dict)]
        taken = _by_casing([pair for pair in pairs if isinstance(pair[0], TakenTerm)])
        self.listed: list[Sequence[str]] = [pair for pair in pairs if not isinstance(pair[0], TakenTerm)]
        self.hashed: list[HashedTerms] = [group for index in taken if (group := index.hashed())]
        self.hashed += [entry for entry in terms if isinstance(entry, dict)]  # type: ignore[misc]
        self.terms = [*self.listed, *self.hashed]
        labels = {label for _, label in self.listed}
        labels.update(label for group in self.hashed for label in group["keys"])
        self.tag_set = TagSet(sorted(labels), "BILUO")

    def of(self, tokens: list[str]) -> Ints:
        joined = Document("", tokens)
        atoms = Atoms(joined.text, joined.token_offsets, whole_tokens=True)
        found = [span for index in self._indexes for span in index.find(atoms)]
        spans = [span._replace(label=span.label.partition(TYPE_SEPARATOR)[0]) for span in found]
        return self.tag_set.encode(spans, len(tokens))

    @cached_property
    def _indexes(self) -> list[TermIndex]:
        return [*_by_casing(self.listed), *map(TermIndex.of_hashed, self.hashed)]


def _by_casing(terms: Sequence[Sequence[str]]) -> tuple[TermIndex, TermIndex]:
    cased = TermIndex(uncased=False)
    uncased = TermIndex(uncased=True)
    for term, label in terms:
        (uncased if len(term) >= SHORTEST_UNCASED else cased).add([term], label)
    return cased, uncased
