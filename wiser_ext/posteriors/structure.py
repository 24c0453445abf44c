"""Fits a task's `Structure`, and adds what it finds to documents whose chain has been labelled."""

import itertools
import logging
from collections.abc import Iterable, Sequence
from typing import cast

import numpy as np

from wiser_ext.answers.located import Located
from wiser_ext.answers.schema import Schema
from wiser_ext.core.errors import RuleError, suggest
from wiser_ext.core.file_reads import noting_reads
from wiser_ext.documents.columns import to_documents, values_of
from wiser_ext.documents.document import TYPE_SEPARATOR, Document
from wiser_ext.documents.encoders.devices import on_device
from wiser_ext.documents.encoders.service import Vectors
from wiser_ext.documents.parts import by_tokens, parts_of, passages_of, unspaced_in
from wiser_ext.documents.tag_spellings import UNTYPED
from wiser_ext.label_models import LabelModel
from wiser_ext.learner.evidence import Evidence
from wiser_ext.learner.structure.model import VECTORS_AT_ONCE, Structure
from wiser_ext.learner.structure.nesting_votes import TermLists
from wiser_ext.learner.structure.schema import with_structure_of_rules
from wiser_ext.learner.structure.tally import Tally
from wiser_ext.learner.teaching import Teaching
from wiser_ext.learner.vectors import SentenceEncoder
from wiser_ext.posteriors.voted_shards import VotedShard
from wiser_ext.rules.base import Rule, name_of
from wiser_ext.rules.structure import StructureRule, structure_rules
from wiser_ext.sequences.posterior import Posterior
from wiser_ext.sequences.spans import OUTSIDE, Span, without_overlaps
from wiser_ext.sequences.verdict import CheckedRange, Verdict
from wiser_ext.tasks.experiment import Experiment

logger = logging.getLogger(__name__)

_TOKENS_OF_A_SAMPLE = 50_000  # Of the training text: to compare rules on, and for passages of gold.


def fit_structure(
    experiment: Experiment,
    model: LabelModel,
    teaching: Teaching | None,
    answers: Located,
    first_shard: VotedShard,
) -> Structure | None:
    """It is None for a flat task."""
    supervision = experiment.supervision
    rules = counted_rules(experiment)
    schema_file = experiment.settings.reader.schema_file(experiment.answers)
    types = model.tag_set.entity_types

    def of_rules(schema: Schema) -> Schema:
        for rule in structure_rules(rules):
            schema = _knowing_types_of(rule, schema, is_closed=supervision.entity_types is not None)
        return with_structure_of_rules(schema, rules)

    schema = schema_file.read(types, of_rules) if schema_file else of_rules(Schema().knowing(types))
    window = max((relation.window for relation in schema.active_relations), default=1)
    needs_passages = window > 1 and any(answers.gold_claims())
    text = []
    if types and (structure_rules(rules) or needs_passages):
        text = model.label(
            next(by_tokens(to_documents(first_shard.table()), _TOKENS_OF_A_SAMPLE), []), "spans"
        )
    passages = _gold_passages(answers.settled(text), window) if needs_passages else []
    with on_device(experiment.cuda_device):
        lessons = teaching.lessons(passages) if teaching else []
    with noting_reads(supervision.reads):
        return Structure.fit(lessons, schema, rules, text=text, spacy_model=supervision.spacy_model)


def types_of_inner_votes(experiment: Experiment, shards: Iterable[VotedShard]) -> set[str]:
    """A rule may vote for a type only inside longer spans, where the label model never sees it."""
    types = TermLists(counted_rules(experiment), new_names=experiment.renamed_types).types()
    for table in map(VotedShard.table, shards):
        if "covered_votes" in table.column_names:
            votes = itertools.chain.from_iterable(values_of(table["covered_votes"].drop_null()))
            types.update(
                name for _, spans in votes for *_, label in spans for name in label.split(TYPE_SEPARATOR)
            )
    return types - {OUTSIDE, UNTYPED}


def _gold_passages(documents: Sequence[Document], window: int) -> list[Document]:
    """Gold teaches sentence by sentence, which would never show two sentences that are not related."""
    passages = []
    for document in documents:
        if document.spans is not None and document.verdict:
            whole = document.without_breaks_in([*document.verdict.spans, *(document.predicted_spans or [])])
            starts = whole.sentence_starts[:: 2 * window]
            passages += passages_of(whole, list(itertools.pairwise([*starts, len(whole.tokens)])))
    return [passage for passage in passages if passage.verdict]


def counted_rules(experiment: Experiment) -> list[Rule]:
    supervision = experiment.supervision
    return [rule for rule in supervision.loaded_rules if name_of(rule) not in supervision.exclude_rules]


def _knowing_types_of(rule: StructureRule, schema: Schema, is_closed: bool) -> Schema:
    """An open task may still get spans of such a type, from its answers or with its input."""
    unknown = [name for name in rule._named_types() if name not in {*schema.names, *schema.new_names}]
    if unknown and schema.names:
        problem = (
            f"The rule '{name_of(rule)}' is for spans of the type '{unknown[0]}', which the task does not "
            f"have. {suggest(unknown[0], schema.names)}"
        )
        if is_closed:
            raise RuleError(problem)
        logger.warning("%s", problem)
    return schema.knowing(unknown)


def annotated(
    structure: Structure, documents: Sequence[Document], encoder: SentenceEncoder | None, tally: Tally | None
) -> list[Document]:
    """The documents have the chain's spans and their verdicts. Few vectors are in memory at a time."""
    results = []
    for group in by_tokens(documents, VECTORS_AT_ONCE):
        evidence = evidence_of_documents(group, encoder if structure.width else None)
        results += structure.annotate(evidence, obeys_answers=True, tally=tally)
    return results


def following_spans(posterior: Posterior, chain: Sequence[Span], spans: Sequence[Span]) -> Posterior:
    """A tagger learns from the posterior, so that has to follow where nesting has changed the outer spans."""
    outermost = without_overlaps(spans)
    changed = sorted(set(chain).symmetric_difference(outermost))
    ranges: list[CheckedRange] = []
    for start, end, _ in changed:
        if ranges and start < ranges[-1].end:
            ranges[-1] = ranges[-1]._replace(end=max(end, ranges[-1].end))
        else:
            ranges.append(CheckedRange(start, end, None))
    new_spans = tuple(sorted(set(outermost).difference(chain)))
    return Verdict(new_spans, tuple(ranges)).laid_over(posterior) if ranges else posterior


class KeptVectors:
    """Stands in for an encoder, so that the learner and the structure have each sentence encoded once."""

    def __init__(self, encoder: SentenceEncoder) -> None:
        self._encoder = encoder
        self._kept: dict[object, Vectors] = {}

    @classmethod
    def of(cls, encoder: SentenceEncoder | None) -> SentenceEncoder | None:
        return None if encoder is None else cast(SentenceEncoder, cls(encoder))

    def vectors(self, sentences: Sequence[Document]) -> list[Vectors]:
        keys = [(*sentence.tokens, *unspaced_in(sentence.token_offsets)) for sentence in sentences]
        new = {key: sentence for key, sentence in zip(keys, sentences, strict=True) if key not in self._kept}
        if new:
            self._kept.update(zip(new, self._encoder.vectors(list(new.values())), strict=True))
        return [self._kept[key] for key in keys]


def evidence_of_documents(documents: Sequence[Document], encoder: SentenceEncoder | None) -> list[Evidence]:
    """Whole documents, each with the vectors of its sentences."""
    if encoder is None:
        return list(map(Evidence, documents))
    by_document = [_bare_sentences(document) for document in documents]
    vectors = iter(encoder.vectors(list(itertools.chain.from_iterable(by_document))))
    return [
        Evidence(document, np.concatenate([next(vectors) for _ in sentences]) if sentences else None)
        for document, sentences in zip(documents, by_document, strict=True)
    ]


def _bare_sentences(document: Document) -> list[Document]:
    bare = document.without_breaks_in(document.predicted_spans or [])
    bare = bare.replace(tag_votes={}, link_votes={}, posterior=None, predicted_spans=None, verdict=None)
    return parts_of(bare, bare.sentences())
