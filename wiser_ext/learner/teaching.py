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
from wiser_ext.learner.evidence import evidence_of
from wiser_ext.learner.model import Learner
from wiser_ext.learner.score import estimate
from wiser_ext.learner.vectors import SentenceEncoder


def fit_learner(
    answers: Sequence[AnsweredSentence], types: Sequence[str], transformer: Mapping[str, Any] | None
) -> Learner:
    encoder = SentenceEncoder(transformer) if transformer else None
    learner = Learner.fit(evidence_of([answer.sentence for answer in answers], encoder), types)
    return dataclasses.replace(learner, encoder=encoder)


def estimated_scores(
    answers: Sequence[AnsweredSentence], types: Sequence[str], encoder: SentenceEncoder | None
) -> dict[str, float]:
    return estimate(answers, evidence_of([answer.sentence for answer in answers], encoder), types)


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
