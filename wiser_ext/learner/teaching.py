"""Fits the learner on a text's answers, with the votes that their sentences would get as new text."""

import dataclasses
import itertools
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from typing import Any

import pyarrow as pa

from wiser_ext.answers.in_force import GOLD
from wiser_ext.answers.letters import Letters
from wiser_ext.answers.located import Located
from wiser_ext.answers.sentences import AnsweredSentence, Shard, gold_share_of, sentences_in
from wiser_ext.documents.columns import to_documents
from wiser_ext.documents.document import Document
from wiser_ext.documents.parts import parts_of
from wiser_ext.label_models import LabelModel
from wiser_ext.learner.evidence import Evidence, evidence_of
from wiser_ext.learner.forecast import sampled_sentences
from wiser_ext.learner.guesses import not_among
from wiser_ext.learner.held_out import HeldOut
from wiser_ext.learner.model import Learner
from wiser_ext.learner.score import CrossValidation
from wiser_ext.learner.vectors import SentenceEncoder
from wiser_ext.learner.with_files import FitWithFiles
from wiser_ext.sequences.spans import Span

_ROWS_WORTH_JOINING = 200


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
        sample: Callable[[], Sequence[Document]] = list,
    ) -> None:
        self._answers = answers
        self._types = model.tag_set.entity_types
        self._encoder = SentenceEncoder(transformer) if transformer else None
        sentences = [answer.sentence for answer in answers]
        self._evidence = evidence_of(sentences, self._encoder)
        self._with_files = None
        if model.files:
            voted = self._evidence
            vectors = (evidence.vectors for evidence in voted)
            self._evidence = list(map(Evidence, as_new_text(sentences, model), vectors))
            taught = evidence_of(lessons, self._encoder)
            self._with_files = FitWithFiles(taught, voted, self._evidence, self._types, model.files)
        fit = self._with_files.for_new_text if self._with_files else None
        self._sample = cache(lambda: evidence_of(sample(), self._encoder))
        self._validation = CrossValidation(self._types, fit, self._sample)

    def lessons(self, gold_passages: Sequence[Document] = ()) -> Sequence[Evidence]:
        """The answered sentences with their vectors. Passages of gold take the place of its sentences."""
        if not gold_passages:
            return self._evidence
        by_people = itertools.compress(self._evidence, (not answer.is_gold for answer in self._answers))
        return [*evidence_of(gold_passages, self._encoder), *by_people]

    def learner(self) -> Learner:
        if self._with_files:
            learner = self._with_files.for_all_text()
        else:
            learner = final_learner(self._evidence, self._types, self._sample)
        return dataclasses.replace(learner, encoder=self._encoder)

    def estimated_scores(self) -> dict[str, float]:
        """They are for new text, on which no labelled file votes."""
        return self._validation.estimate(self._answers, self._evidence)

    def held_out(self) -> HeldOut:
        """The probabilities that the answers would get as new text."""
        return self._validation.held_out(self._answers, self._evidence)


def final_learner(
    answers: Sequence[Evidence], types: Sequence[str], sample: Callable[[], Sequence[Evidence]]
) -> Learner:
    """The one that labels the text. It takes longer to fit than those that a person waits for."""
    learner = Learner.fit(answers, types)
    return learner.self_taught(answers, not_among(sample(), answers)) if learner.knows_its_doubts else learner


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

    def shard_of(table: pa.Table) -> Shard:
        all_letters = Letters.of_table(table)
        # A crowd may have answered thousands of documents, which are far quicker to label together.
        answered_rows = [
            row
            for row, letters in enumerate(all_letters)
            if any(claim.teaches and claim.answer != GOLD for claim in located.own_claims(letters))
        ]
        answered = dict(
            zip(answered_rows, labelled_rows(table, answered_rows, model, labels_by_people), strict=True)
        )

        def document(row: int) -> Document:
            return answered.get(row) or labelled_row(table, row, model, labels_by_people)

        return [(letters, partial(document, row)) for row, letters in enumerate(all_letters)]

    return sentences_in(located, (map(shard_of, tables) for tables in splits), gold_share_of(located))


def voted_sample(
    tables: Iterable[pa.Table], model: LabelModel, labels_by_people: Collection[str]
) -> list[Document]:
    """The sentences on which the learner forecasts its F1, with their votes and the label model's spans."""
    read: list[pa.Table] = []

    def all_letters() -> Iterator[Letters]:
        for table in tables:
            read.append(table)
            yield from Letters.of_table(table)

    bounds = defaultdict(list)
    for row, start, end in sampled_sentences(all_letters()):
        bounds[row].append((start, end))
    joined = pa.concat_tables(read, promote_options="default")
    documents = labelled_rows(joined, list(bounds), model, labels_by_people)
    return list(itertools.chain.from_iterable(map(parts_of, documents, bounds.values())))


def labelled_row(table: pa.Table, row: int, model: LabelModel, labels_by_people: Collection[str]) -> Document:
    return labelled_rows(table, [row], model, labels_by_people)[0]


def labelled_rows(
    table: pa.Table, rows: Sequence[int], model: LabelModel, labels_by_people: Collection[str]
) -> list[Document]:
    """These documents, with the label model's spans.

    Rules that only repeat people's labels abstain. They will on new text, so they teach nothing.
    """
    if not rows:
        return []
    # Taking rows out of a table in many pieces would first join those, which is slow for a few.
    is_few = len(rows) == 1 or (len(rows) < _ROWS_WORTH_JOINING and table["text"].num_chunks > 1)
    chosen = pa.concat_tables(table.slice(row, 1) for row in rows) if is_few else table.take(rows)
    documents = []
    for document in to_documents(chosen):
        votes = {
            rule: [] if rule in labels_by_people else spans for rule, spans in document.tag_votes.items()
        }
        documents.append(document.replace(tag_votes=votes))
    return model.label(documents, "spans")
