"""The reasons for the spans in a folder of labels, whose datasets keep only the result."""

import dataclasses
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property, partial

from wiser_ext.answers.letters import Letters
from wiser_ext.answers.located import Located
from wiser_ext.answers.sentences import gold_share_of, sentences_in
from wiser_ext.documents.document import Document
from wiser_ext.documents.parts import parts_of
from wiser_ext.label_models import LabelModel
from wiser_ext.learner.evidence import Evidence, evidence_of
from wiser_ext.learner.model import Learner
from wiser_ext.learner.reasons import Reasons, Sources
from wiser_ext.sequences.spans import Span


@dataclasses.dataclass
class StoredReasons:
    model: LabelModel
    learner: Learner | None
    located: Located
    trusted_rules: Collection[str]
    train: Sequence[Document]

    @cached_property
    def answered(self) -> list[Document]:
        """The sentences that answers and gold stand on, each with its verdict."""
        if not self.located:
            return []
        shard = [(Letters.of(document), partial(document.replace, posterior=None)) for document in self.train]
        sentences = sentences_in(self.located, [[shard]], gold_share_of(self.located))
        return [answered.sentence for answered in sentences]

    def around(
        self, documents: Sequence[Document], spans: Sequence[Sequence[Span]]
    ) -> Iterator[list[tuple[int, int, Reasons]]]:
        """For each document, the bounds and the reasons of the sentences that hold these spans of it."""
        all_letters = list(map(Letters.of, documents))
        all_claims = self.located.claims_on(all_letters)
        all_bounds: list[list[tuple[int, int]]] = []
        sentences = []
        for document, letters, claims, wanted in zip(documents, all_letters, all_claims, spans, strict=True):
            if not wanted:
                all_bounds.append([])
                continue
            (voted,) = self.model.label([document])
            verdict = self.located.verdict_of(claims, letters) if claims else None
            voted = voted.replace(posterior=None, verdict=verdict)
            bounds = self._sentences_with(voted, [*wanted, *(document.predicted_spans or [])], wanted)
            all_bounds.append(bounds)
            sentences += parts_of(voted, bounds)
        evidence = iter(self._evidence_of(sentences))
        for letters, claims, bounds in zip(all_letters, all_claims, all_bounds, strict=True):
            yield [
                (start, end, Reasons(self._sources, next(evidence), claims, letters.bounds[start : end + 1]))
                for start, end in bounds
            ]

    def _sentences_with(
        self, document: Document, unbroken: Sequence[Span], wanted: Sequence[Span]
    ) -> list[tuple[int, int]]:
        """The learner reads a sentence at a time, and the label model a whole document."""
        if self.learner is None:
            return [(0, len(document.tokens))]
        starts = {span.start for span in wanted}
        sentences = document.without_breaks_in(unbroken).sentences()
        return [(start, end) for start, end in sentences if not starts.isdisjoint(range(start, end))]

    @cached_property
    def _sources(self) -> Sources:
        return Sources(self.model, self.learner, self._evidence_of(self.answered), self.trusted_rules)

    def _evidence_of(self, sentences: Sequence[Document]) -> list[Evidence]:
        return evidence_of(sentences, self.learner.encoder if self.learner and sentences else None)


def counted_from(start: int, span: Span) -> Span:
    """A document's span within the sentence that begins at this token."""
    return Span(span.start - start, span.end - start, span.label)
