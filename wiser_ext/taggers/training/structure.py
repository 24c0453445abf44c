"""What a trained tagger learns its inner spans, attributes and relations from, under either trainer."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from wiser_ext.answers.schema import Schema
from wiser_ext.answers.structure_in_use import StructureInUse
from wiser_ext.core.cache import content_key
from wiser_ext.documents.document import Document, verdict_on
from wiser_ext.documents.parts import passages_of
from wiser_ext.documents.records import to_record
from wiser_ext.documents.structure import with_verdict_as_gold
from wiser_ext.learner.structure.model import Structure, lesson_of
from wiser_ext.sequences.metrics import with_prefix
from wiser_ext.taggers.inference.base import BaseTagger
from wiser_ext.taggers.inference.shipped_structure import (
    fit_structure,
    sample_of,
    sentence_runs,
    structure_in,
)
from wiser_ext.taggers.training.corpus import Corpus
from wiser_ext.tasks.run import LABEL_MODEL

_METRIC_PREFIXES = {"dev": "best_validation", "test": "test"}


@dataclass(frozen=True)
class StructureLessons:
    """Passages with their verdicts, and the structure whose schema and built-in rules the tagger gets."""

    teacher: Structure
    labelled: list[Document]  # A sample of the training text, with its labels or its gold.
    answered: list[Document]

    @classmethod
    def of(cls, corpus: Corpus) -> "StructureLessons | None":
        """A flat task has none."""
        teacher = _teacher_of(corpus)
        if teacher is None:
            return None
        passages = (
            passage
            for document in _with_verdicts(corpus)
            for passage in passages_of(document, sentence_runs(document, teacher))
        )
        answered = [answered.sentence for answered in corpus.answered()]
        return cls(
            teacher,
            corpus.without_rule_votes(sample_of(passages, teacher)),
            corpus.without_rule_votes(answered),
        )

    def digest(self) -> str:
        records = [to_record(with_verdict_as_gold(passage)) for passage in (*self.labelled, *self.answered)]
        return content_key(self.teacher.to_bytes().hex(), records)

    def fit(self, tagger: BaseTagger) -> Structure:
        return fit_structure(tagger, self.teacher, self.labelled, self.answered)


def scores_with_structure(tagger: BaseTagger, corpus: Corpus) -> dict[str, Any]:
    """The scores of all that the tagger gives. Those of training knew only its chain."""
    tagger.answers = corpus.answers  # What was answered is left out.
    metrics: dict[str, Any] = {}
    for split in sorted(_METRIC_PREFIXES.keys() & set(corpus.splits)):
        with_gold = (document for document in corpus.experiment.stream(split) if document.spans is not None)
        metrics |= with_prefix(_METRIC_PREFIXES[split], tagger.evaluate(with_gold, strict=False))
    return metrics


def _teacher_of(corpus: Corpus) -> Structure | None:
    """That of the run's labels. Gold and a given dataset have none, and get one that only holds a schema."""
    labels = corpus.labels_folder
    if labels is not None and (labels / LABEL_MODEL).exists() and not corpus.experiment.supervision.use_gold:
        return structure_in(labels)
    in_use = StructureInUse(map(with_verdict_as_gold, _with_verdicts(corpus)))
    for answered in corpus.answered():
        in_use.add(answered.sentence)
    schema = in_use.added_to(Schema())
    return Structure.fit([], schema) if schema.has_structure else None


def _with_verdicts(corpus: Corpus) -> Iterator[Document]:
    """The training documents, each with a verdict that says what the tagger's chain was trained on."""
    use_gold = corpus.experiment.supervision.use_gold
    for document in corpus.documents("train"):
        if document.posterior is not None and document.predicted_spans is not None and not use_gold:
            yield lesson_of(document).replace(posterior=None)
        elif document.spans is not None:
            yield document.replace(verdict=verdict_on(document), posterior=None)
