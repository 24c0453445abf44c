"""Fits the learner on a text's answers, with the votes that their sentences would get as new text."""

import dataclasses
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import pyarrow as pa

from wiser_ext.answers.letters import Letters
from wiser_ext.answers.located import Located
from wiser_ext.answers.sentences import AnsweredSentence, Shard, gold_share_of, sentences_in
from wiser_ext.documents.columns import to_documents
from wiser_ext.documents.document import Document
from wiser_ext.label_models import LabelModel
from wiser_ext.learner.evidence import Evidence, evidence_of
from wiser_ext.learner.model import Learner
from wiser_ext.learner.score import Fit, estimate
from wiser_ext.learner.vectors import SentenceEncoder
from wiser_ext.sequences.spans import Span


class Teaching:
    """The answers as evidence, with the way to fit a learner on them or on a part of them.

    If labelled files vote, the learner starts from their `lessons`.
    """

    def __init__(
        self,
        answers: Sequence[AnsweredSentence],
        lessons: Sequence[Document],
        model: LabelModel,
        transformer: Mapping[str, Any] | None,
    ) -> None:
        self._answers = answers
        self._types = model.tag_set.entity_types
        self._encoder = SentenceEncoder(transformer) if transformer else None
        sentences = [answer.sentence for answer in answers]
        self._evidence = evidence_of(sentences, self._encoder)
        self._fit: Fit = partial(Learner.fit, types=self._types)
        if model.files:
            voted = self._evidence
            self._evidence = list(
                map(Evidence, as_new_text(sentences, model), (known.vectors for known in voted))
            )
            with_votes = dict(zip(self._evidence, voted, strict=True))
            start = Learner.of_files(evidence_of(lessons, self._encoder), voted, self._types, model.files)
            self._fit = lambda part: start.corrected(
                [with_votes[known] for known in part], part, len(lessons)
            )

    def learner(self) -> Learner:
        return dataclasses.replace(self._fit(self._evidence), encoder=self._encoder)

    def estimated_scores(self) -> dict[str, float]:
        """They are for new text, on which no labelled file votes."""
        return estimate(self._answers, self._evidence, self._types, self._fit)


def as_new_text(sentences: Sequence[Document], model: LabelModel) -> list[Document]:
    """With the labelled files abstaining, and the spans that the label model gives then."""
    abstentions: dict[str, list[Span]] = {name: [] for name in model.files}
    unvoted = [sentence.replace(tag_votes=sentence.tag_votes | abstentions) for sentence in sentences]
    return model.label(unvoted, "spans") if unvoted else []


def voted_sentences(
    located: Located,
    splits: Iterable[Iterable[pa.Table]],
    model: LabelModel,
    labels_by_people: Collection[str],
) -> list[AnsweredSentence]:
    """The answered sentences, each with its votes and the label model's spans. The first split is `train`."""

    def shards_of(tables: Iterable[pa.Table]) -> Iterator[Shard]:
        for table in tables:
            yield [
                (letters, partial(labelled_row, table, row, model, labels_by_people))
                for row, letters in enumerate(Letters.of_table(table))
            ]

    return sentences_in(located, map(shards_of, splits), gold_share_of(located))


def labelled_row(table: pa.Table, row: int, model: LabelModel, labels_by_people: Collection[str]) -> Document:
    """A document with the label model's spans.

    Rules that only repeat people's labels abstain. They will on new text, so they teach nothing.
    """
    (document,) = to_documents(table.slice(row, 1))
    votes = {rule: [] if rule in labels_by_people else spans for rule, spans in document.tag_votes.items()}
    (labelled,) = model.label([document.replace(tag_votes=votes)], "spans")
    return labelled
