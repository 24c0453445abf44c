"""The gold of a review's sentences, which answers in the place of a person."""

import bisect
from collections.abc import Sequence

from wiser_ext.answers.letters import Letters, TextIndex
from wiser_ext.documents.document import Document
from wiser_ext.sequences.marks import Marks
from wiser_ext.sequences.spans import Span, without_overlaps
from wiser_ext.sequences.verdict import has_overlaps
from wiser_ext.workflows.reviewing.sentences import Sentence, Sentences

# A shorter text has gold only as a whole sentence, since it may be part of quite another.
_SHORTEST_PART = 30


class Gold:
    """Finds a sentence's gold: in the same document if the file has that, and otherwise by its text."""

    def __init__(self, sentences: Sentences, documents: Sequence[Document]) -> None:
        self.sentences = sentences
        labelled = [
            Letters.of(document, with_gold=True) for document in documents if document.spans is not None
        ]
        self.relation_types = {
            relation.label for document in documents for relation in document.gold_relations or []
        }
        self._index = TextIndex(labelled)
        self._by_digest = {letters.digest: letters for letters in reversed(labelled)}
        self._by_digest_and_id = {(letters.digest, letters.id): letters for letters in labelled}

    def source_of(self, sentence: Sentence) -> tuple[Letters, int] | None:
        """A labelled document, and the letter at which the sentence starts in it."""
        document = self.sentences.letters[sentence.row]
        same = self._by_digest_and_id.get((document.digest, document.id)) or self._by_digest.get(
            document.digest
        )
        if same is not None:
            return same, self.sentences.letter_range(sentence)[0]
        if source := next(self._index.sentences_that_are(sentence.key), None):
            return source
        if len(sentence.key) < _SHORTEST_PART:
            return None
        return next(((other, starts[0]) for other, starts in self._index.uses_of(sentence.key)), None)

    def marks_in(self, sentence: Sentence) -> Marks:
        """Each span takes all the sentence's tokens that it touches."""
        source = self.source_of(sentence)
        if source is None:
            return Marks([], {}, None)
        labelled, first = source
        letters = self.sentences.letters[sentence.row]
        start, end = self.sentences.letter_range(sentence)
        bounds = letters.bounds[sentence.start : sentence.end + 1]
        places = {}
        for span in labelled.gold or []:
            left = max(labelled.bounds[span.start] - first + start, start)
            right = min(labelled.bounds[span.end] - first + start, end)
            if left < right:
                first_token = bisect.bisect_right(bounds, left) - 1
                places[span] = Span(first_token, bisect.bisect_left(bounds, right), span.label)
        if not has_overlaps(places):  # Two spans that only share a token do not nest.
            apart = without_overlaps(places.values())
            places = {span: place for span, place in places.items() if place in apart}
        said = labelled.gold_structure.get(None)
        marks = Marks(list(places), said.attributes if said else {}, said.relations if said else None)
        marks = marks.moved(places.get)
        relations = marks.relations and [link for link in marks.relations if link.head != link.tail]
        return Marks(sorted(set(marks.spans)), marks.attributes, relations)
