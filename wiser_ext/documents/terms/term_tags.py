"""Each token's BILUO tag in the longest matches of a term list, as a tagger's input."""

from collections.abc import Sequence
from functools import cached_property

from wiser_ext.documents.document import TYPE_SEPARATOR, Document
from wiser_ext.documents.terms.term_index import Atoms, TermIndex
from wiser_ext.sequences.chain import Ints
from wiser_ext.sequences.tag_set import TagSet

# Shorter terms are mostly abbreviations, and ordinary words in another case.
SHORTEST_UNCASED = 5


class TermTags:
    def __init__(self, terms: Sequence[Sequence[str]]) -> None:
        self.terms = terms  # Each with its type.
        self.tag_set = TagSet(sorted({label for _, label in terms}), "BILUO")

    def of(self, tokens: list[str]) -> Ints:
        joined = Document("", tokens)
        atoms = Atoms(joined.text, joined.token_offsets, whole_tokens=True)
        found = [span for index in self._indexes for span in index.find(atoms)]
        spans = [span._replace(label=span.label.partition(TYPE_SEPARATOR)[0]) for span in found]
        return self.tag_set.encode(spans, len(tokens))

    @cached_property
    def _indexes(self) -> tuple[TermIndex, TermIndex]:
        cased, uncased = TermIndex(uncased=False), TermIndex(uncased=True)
        for term, label in self.terms:
            (uncased if len(term) >= SHORTEST_UNCASED else cased).add([term], label)
        return cased, uncased
