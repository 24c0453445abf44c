"""From voted shards to a fitted label model and posterior datasets, with one shard in memory at a time."""

import itertools
import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wiser_ext.analysis.rule_table import RuleCounts, vote_digests
from wiser_ext.answers.declared_values import declared_values
from wiser_ext.answers.letters import Letters
from wiser_ext.answers.located import LOCATED_FILE, Located
from wiser_ext.answers.overlay import add_unanswered, spans_in_force
from wiser_ext.answers.sentences import AnsweredSentence
from wiser_ext.core.parallel.pool import Pool
from wiser_ext.core.progress import Heartbeat
from wiser_ext.core.spool import Spool
from wiser_ext.core.storage import write_json
from wiser_ext.documents.columns import (
    flattened,
    to_documents,
    values_of,
    with_labels,
    with_predictions,
    without_covered_votes,
)
from wiser_ext.documents.document import Document
from wiser_ext.documents.encoders.devices import Device, on_device
from wiser_ext.documents.posterior_dataset import write_tables
from wiser_ext.documents.renaming import renamed_types
from wiser_ext.documents.tag_spellings import UNTYPED
from wiser_ext.documents.terms.concepts import CONCEPTS_FILE
from wiser_ext.documents.tokens.splitting import cut_at_lines
from wiser_ext.documents.values.declared import VALUES_FILE
from wiser_ext.label_models import LabelModel, Votes
from wiser_ext.label_models.file_votes import FileTypes
from wiser_ext.label_models.grid_search import search
from wiser_ext.label_models.inference import Keep, Labelled
from wiser_ext.label_models.votes.packed import PackedVotes
from wiser_ext.label_models.votes.shards import VoteShards, added
from wiser_ext.label_models.votes.sparse import SparseVotes, VoteSchema
from wiser_ext.label_models.voting import MajorityVote
from wiser_ext.learner.labelled_files import scores_of_files
from wiser_ext.learner.model import LEARNER_FILE, Learner
from wiser_ext.learner.structure.model import STRUCTURE_FILE, Structure
from wiser_ext.learner.structure.tally import Tally
from wiser_ext.learner.teaching import Teaching, voted_sample, voted_sentences
from wiser_ext.posteriors.file_lessons import lessons_of_files
from wiser_ext.posteriors.stored_file_votes import store_file_votes
from wiser_ext.posteriors.structure import (
    annotated,
    counted_rules,
    fit_structure,
    following_spans,
    types_of_inner_votes,
)
from wiser_ext.posteriors.trusted_votes import verdicts_of_votes
from wiser_ext.posteriors.voted_shards import VotedShard, votes_in
from wiser_ext.posteriors.voting import Voter
from wiser_ext.rules.built_in.dictionaries import concepts_of
from wiser_ext.rules.built_in.labelled_files import LabelledFile
from wiser_ext.rules.structure import structure_rules
from wiser_ext.sequences.metrics import SpanScorer, with_prefix
from wiser_ext.sequences.spans import Span, as_spans
from wiser_ext.sequences.verdict import Verdict
from wiser_ext.tasks.experiment import Experiment
from wiser_ext.tasks.run import FILE_VOTES, LABEL_MODEL, METRICS
from wiser_ext.tasks.settings import SPLIT_NAMES

logger = logging.getLogger(__name__)

_MOST_DISTINCT_SPANS = 100_000
_METRIC_PREFIXES = SPLIT_NAMES | {"train": "training"}


@dataclass
class Labelling:
    """What a run has learned of its rules, for the table and for the next run to compare with."""

    model: LabelModel
    metrics: dict[str, Any]
    layout: Votes  # Of the training split, as are the next three.
    counts: RuleCounts
    digests: Counter[str] = field(default_factory=Counter)
    spans: Counter[str] = field(default_factory=Counter)
    structure: Structure | None = None
    tally: Tally = field(default_factory=Tally)  # Of its rules' votes on the training split.


class _WrittenShard(NamedTuple):
    table: pa.Table
    scorer: SpanScorer
    counts: RuleCounts
    digests: dict[str, int]
    spans: Counter[str]
    tally: Tally


class Models(NamedTuple):
    """The chain from votes to labels."""

    label_model: LabelModel
    learner: Learner | None
    answers: Located
    trusted_rules: Sequence[str]
    device: Device | None
    structure: bytes | None = None  # As it is stored, since each worker has Python rules of its own.


class Fitted(NamedTuple):
    models: Models
    teaching: Teaching | None
    layout: Votes
    metrics: dict[str, Any]
    structure: Structure | None


def fit_and_write(
    experiment: Experiment,
    shards: Mapping[str, Sequence[VotedShard]],
    folder: Path,
    pool: Pool,
    learns: bool = True,
) -> Labelling:
    """Fits the label model on the training votes and the learner on the answers, and labels every split."""
    models, teaching, layout, metrics, structure = fit_models(experiment, shards, folder, pool, learns)
    if teaching is not None:
        with on_device(experiment.cuda_device):
            metrics |= teaching.estimated_scores()
        teaching.held_out().save(folder)
    labels = Labelling(models.label_model, metrics, layout, RuleCounts.none(layout), structure=structure)
    for split, split_shards in shards.items():
        scorer = SpanScorer()
        tables = _gathered(_labelled_shards(models, split, split_shards, pool), scorer, labels)
        write_tables(tables, folder / f"{split}.parquet", experiment.tokenizer_settings)
        _warn_of_unvoted_types(scorer, split, models.label_model.tag_set.entity_types)
        metrics |= with_prefix(_METRIC_PREFIXES[split], scorer.metrics())
    write_json(folder / METRICS, metrics)
    return labels


def write_training_split(
    experiment: Experiment, shards: Mapping[str, Sequence[VotedShard]], folder: Path, pool: Pool
) -> None:
    """As `fit_and_write`, but it labels no other split, and scores nothing."""
    models = fit_models(experiment, shards, folder, pool).models
    tables = (shard.table for shard in _labelled_shards(models, "train", shards["train"], pool))
    write_tables(tables, folder / "train.parquet", experiment.tokenizer_settings)


def fit_models(
    experiment: Experiment,
    shards: Mapping[str, Sequence[VotedShard]],
    folder: Path,
    pool: Pool,
    learns: bool = True,
) -> Fitted:
    """Writes all that it takes to tag new text. Without `learns`, the answers only give their types."""
    supervision = experiment.supervision
    answers = locate_answers(experiment, shards)
    started = time.perf_counter()
    files = _types_of_files(experiment)
    types = supervision.entity_types or sorted(types_in(experiment, shards, answers).union(*files.values()))
    votes = _vote_shards(shards["train"], types, _schema_of(shards["train"]), pool)
    votes.warn_of_silent_rules(excused=files)
    dev = (shard.documents() for shard in shards.get("dev", []))
    model, search_metrics = (
        search(supervision.candidates, votes, dev, files) if types else _no_types(experiment, votes)
    )
    seconds = time.perf_counter() - started
    logger.info(
        "Fitted %s on %s tokens in %.1f s.", model.registered_name(), f"{votes.vote_counts.tokens:,}", seconds
    )
    _warn_of_stray_types(types)
    metrics = {"label_model": model.registered_name(), "fit_seconds": seconds} | search_metrics

    learner = None
    teaching = None
    if learns and (answers or model.files):
        splits = [map(VotedShard.table, shards.get(split, [])) for split in ("train", "dev")]
        sentences = voted_sentences(answers, splits, model, supervision.trusted_rules)
        _log_lessons(sentences, answers)
        lessons = []
        if model.files:
            lessons = lessons_of_files(
                _labelled_files(experiment),
                shards,
                model,
                sentences,
                supervision.trusted_rules,
                experiment.renamed_types,
            )
            logger.info("Learning from %d sentences of labelled files.", len(lessons))
            metrics |= _judged_files(sentences, model.files)
        tables = map(VotedShard.table, shards["train"])
        sample = partial(voted_sample, tables, model, supervision.trusted_rules)
        with on_device(experiment.cuda_device):
            teaching = Teaching(sentences, lessons, model, experiment.transformer, sample)
            learner = teaching.learner()
        learner.save(folder / LEARNER_FILE)
    if model.files:
        documents = itertools.chain.from_iterable(map(VotedShard.documents, shards["train"]))
        store_file_votes(documents, model.files, folder / FILE_VOTES)
    in_force = answers if learns else Located()
    structure = None
    if learns:
        structure = fit_structure(experiment, model, teaching, answers, shards["train"][0])
    if structure is not None:
        structure.save(folder / STRUCTURE_FILE)
    stored_structure = structure.to_bytes() if structure else None
    models = Models(
        model, learner, in_force, supervision.trusted_rules, experiment.cuda_device, stored_structure
    )
    if learns and answers.answers:
        metrics |= {"corrections": len(answers.answers), "unmatched_corrections": len(answers.lost)}
    if learns and (answers or answers.new_names):
        answers.save(folder / LOCATED_FILE)
    model.save(folder / LABEL_MODEL)
    supervision.store_rules(folder)
    concepts_of(counted_rules(experiment)).save(folder / CONCEPTS_FILE)
    if schema_file := experiment.settings.reader.schema_file(experiment.answers):
        declared_values(schema_file.path).save(folder / VALUES_FILE)
    return Fitted(models, teaching, votes.layout, metrics, structure)


def locate_answers(experiment: Experiment, shards: Mapping[str, Sequence[VotedShard]]) -> Located:
    with_gold = experiment.learns_from_gold
    return experiment.locate(Letters.of_table(shard.table(), with_gold) for shard in shards["train"])


def types_in(
    experiment: Experiment, shards: Mapping[str, Sequence[VotedShard]], answers: Located
) -> set[str]:
    """Those that are voted for or marked. One that first gets a vote outside `train` still needs a tag."""
    types = {*VoteSchema.joined(map(_schema_of, shards.values())).types(), *answers.marked_types()}
    if answers.nested_from is not None:
        types |= types_of_inner_votes(experiment, itertools.chain(*shards.values()))
    return types


def _labelled_files(experiment: Experiment) -> list[LabelledFile]:
    """The rules that pass on a labelled file, and whose votes count."""
    excluded = experiment.supervision.exclude_rules
    files = [rule for rule in experiment.supervision.loaded_rules if isinstance(rule, LabelledFile)]
    return [rule for rule in files if not rule.helper and rule.name not in excluded]


def _types_of_files(experiment: Experiment) -> FileTypes:
    """By their present names. A type that the task does not have is left out."""
    known = experiment.supervision.entity_types
    return {
        rule.name: [
            name for name in renamed_types(rule.types, experiment.renamed_types) if not known or name in known
        ]
        for rule in _labelled_files(experiment)
    }


def _judged_files(sentences: Sequence[AnsweredSentence], files: FileTypes) -> dict[str, float]:
    """Says how far the answers let each labelled file be trusted, and gives the same as metrics."""
    # The other sentences came up because a file was in doubt there, and would make it look worse.
    judged = [answered for answered in sentences if answered.is_random or answered.is_gold] or sentences
    metrics = {}
    for name, scorer in scores_of_files([answered.sentence for answered in judged], files):
        scores = scorer.metrics(per_type=False)
        metrics[f"votes_precision-{name}"] = scores["precision-overall"]
        metrics[f"votes_recall-{name}"] = scores["recall-overall"]
        logger.info(
            "On %d answered sentences, %d of the %d spans of '%s' are right, and it misses %d.",
            scorer.sequences,
            scorer.right.total(),
            scorer.predicted.total(),
            name,
            scorer.gold.total() - scorer.right.total(),
        )
    return metrics


def _schema_of(shards: Sequence[VotedShard]) -> VoteSchema:
    return VoteSchema.joined(shard.summary().schema for shard in shards)


def _no_types(experiment: Experiment, votes: VoteShards) -> tuple[LabelModel, dict[str, Any]]:
    """A task may start with none, and get them from its corrections or with the spans of its input."""
    model = MajorityVote()
    has_other_work = experiment.supervision.corrections is not None or structure_rules(
        counted_rules(experiment)
    )
    if not has_other_work or not votes.vote_counts.tokens:
        model.fit(votes)  # It says why there is nothing to learn.
    model.entity_types = []
    return model, {}


def _log_lessons(sentences: Sequence[AnsweredSentence], answers: Located) -> None:
    gold_count = sum(sentence.is_gold for sentence in sentences)
    if gold_count:
        logger.info("Learning from %d sentences of the training text's gold.", gold_count)
    if answers.answers:
        logger.info(
            "Learning from %d corrected sentences, of which %d are not in the training text.",
            len(sentences) - gold_count,
            sum(sentence.answer in answers.lost for sentence in sentences),
        )


def _vote_shards(
    shards: Sequence[VotedShard], types: list[str], schema: VoteSchema, pool: Pool
) -> VoteShards:
    if len(shards) == 1:
        return VoteShards.of(votes_in(shards[0].table(), types, schema))
    packed, heartbeat = Spool(pool.map(partial(_packed_votes, types, schema), shards)), Heartbeat()

    def each(function: Callable[[Votes], Any]) -> Iterator[Any]:
        heartbeat.log("Fitting the label model.")
        return pool.map(partial(_on_votes, function), packed)

    return VoteShards(Votes.from_sparse(SparseVotes.from_documents([]), types, schema), each)


def _packed_votes(types: list[str], schema: VoteSchema, _: object, shard: VotedShard) -> Votes:
    return PackedVotes.of(votes_in(shard.table(), types, schema))


def _on_votes(function: Callable[[Votes], Any], _: object, votes: Votes) -> Any:
    return function(votes)


def _labelled_shards(
    models: Models, split: str, shards: Sequence[VotedShard], pool: Pool
) -> Iterator[_WrittenShard]:
    return pool.map(partial(_label_shard, models, _schema_of(shards), split == "train"), shards)


def _label_shard(
    models: Models, schema: VoteSchema, is_training: bool, voter: Voter, shard: VotedShard
) -> _WrittenShard:
    table = shard.table()
    votes = votes_in(table, models.label_model.tag_set.entity_types, schema)
    keep: Keep = "pairs" if models.learner is None else "spans"
    labelled = _cut_at_lines(models.label_model.labelled(votes, keep), table)
    verdicts: list[Verdict | None] = [None] * len(table)
    if models.learner is not None:
        documents = [
            document.replace(predicted_spans=spans)
            for document, spans in zip(to_documents(table), labelled.spans, strict=True)
        ]
        documents = models.answers.settled(documents)
        verdicts = [document.verdict for document in documents]
        with on_device(models.device):
            labelled = models.learner.labelled(documents)
    scorer = _scored(labelled.spans, verdicts, table)
    posteriors = labelled.posteriors()
    spans = list(labelled.spans)
    confidences = list(labelled.confidences)
    checked: list[list[bool]] = [[False] * len(row) if models.answers else [] for row in spans]
    # A file's labels hold whatever the label model is, and an answer holds above those.
    trusted = verdicts_of_votes(table, models.trusted_rules) if is_training else []
    for row, verdict in itertools.chain(enumerate(trusted), enumerate(verdicts)):
        if verdict:
            posteriors[row] = verdict.laid_over(posteriors[row])
            spans[row], confidences[row], by_people = spans_in_force(verdict, spans[row], confidences[row])
            checked[row] = by_people if models.answers else []
    tally = Tally()
    if models.structure is None:
        table = with_labels(without_covered_votes(table), posteriors, spans, confidences, checked)
    else:
        in_force = [by_people or by_file for by_people, by_file in itertools.zip_longest(verdicts, trusted)]
        documents = _with_structure(models, voter, table, spans, confidences, in_force, tally)
        chains, spans = spans, [document.predicted_spans or [] for document in documents]
        posteriors = list(map(following_spans, posteriors, chains, spans))
        table = with_predictions(with_labels(table, posteriors, spans, confidences, checked), documents)
        if not any(trusted):  # A score on a file's own labels would flatter.
            scorer = _scored_with_structure(documents)
    if not is_training:
        return _WrittenShard(table, scorer, RuleCounts.none(votes), {}, Counter(), Tally())
    texts = _span_texts(table, labelled._replace(spans=spans))
    digests = vote_digests(votes, values_of(table["text"]))
    return _WrittenShard(table, scorer, RuleCounts.of([labelled.posterior], votes), digests, texts, tally)


def _with_structure(
    models: Models,
    voter: Voter,
    table: pa.Table,
    spans: Sequence[list[Span]],
    confidences: Sequence[list[float]],
    verdicts: Sequence[Verdict | None],
    tally: Tally,
) -> list[Document]:
    """The table's documents with the chain's spans, and with all that the structure adds to those."""
    structure = Structure.from_bytes(models.structure or b"", STRUCTURE_FILE, counted_rules(voter.experiment))
    documents = [
        document.replace(
            predicted_spans=own_spans, predicted_confidences=own_confidences, verdict=verdict, posterior=None
        )
        for document, own_spans, own_confidences, verdict in zip(
            to_documents(table), spans, confidences, verdicts, strict=True
        )
    ]
    encoder = models.learner.encoder if models.learner else None
    with on_device(models.device):
        documents = annotated(structure, documents, encoder, tally)
    for document in documents:
        unchecked = [False] * len(document.predicted_spans or [])
        document.predicted_checked = (document.predicted_checked or unchecked) if models.answers else []
    return documents


def _scored_with_structure(documents: Sequence[Document]) -> SpanScorer:
    scorer = SpanScorer()
    for document in documents:
        if document.spans is not None:
            add_unanswered(scorer, document)
    return scorer


def _cut_at_lines(found: Labelled, table: pa.Table) -> Labelled:
    spans, confidences = list(found.spans), list(found.confidences)
    for row in np.flatnonzero(pc.match_substring(table["text"], "\n").to_numpy()).tolist():
        text, offsets, starts = (
            table[name][row].as_py() for name in ("text", "token_offsets", "sentence_starts")
        )
        spans[row], confidences[row] = cut_at_lines(text, offsets, starts, spans[row], confidences[row])
    return found._replace(spans=spans, confidences=confidences)


def _scored(
    predicted: Sequence[list[Span]], verdicts: Sequence[Verdict | None], table: pa.Table
) -> SpanScorer:
    """The score on the table's gold, where nobody has answered."""
    scorer = SpanScorer()
    columns = values_of(table["spans"]), values_of(table["unaligned_spans"])
    for row, (spans, verdict, gold, unaligned) in enumerate(zip(predicted, verdicts, *columns, strict=True)):
        if gold is not None and verdict:
            (document,) = to_documents(table.slice(row, 1))
            add_unanswered(scorer, document.replace(predicted_spans=spans, verdict=verdict))
        elif gold is not None:
            scorer.add(spans, as_spans(gold), as_spans(unaligned))
    return scorer


def _span_texts(table: pa.Table, found: Labelled) -> Counter[str]:
    bounds = flattened(flattened(table["token_offsets"])[1])[1].to_numpy().reshape(-1, 2)
    return Counter(
        f"{text[bounds[first + start, 0] : bounds[first + end - 1, 1]]} ({label})"
        for text, first, spans in zip(
            values_of(table["text"]), found.offsets.tolist(), found.spans, strict=False
        )
        for start, end, label in spans
    )


def _gathered(results: Iterator[_WrittenShard], scorer: SpanScorer, labels: Labelling) -> Iterator[pa.Table]:
    """The tables, while all else is added up."""
    heartbeat = Heartbeat()
    for number, result in enumerate(results, start=1):
        scorer.merge(result.scorer)
        if result.digests:
            labels.counts = added(labels.counts, result.counts)
            labels.spans.update(result.spans)
            if len(labels.spans) > 2 * _MOST_DISTINCT_SPANS:
                labels.spans = Counter(dict(labels.spans.most_common(_MOST_DISTINCT_SPANS)))
        labels.digests.update(result.digests)
        labels.tally.update(result.tally)
        heartbeat.log("Shards written: %d", number)
        yield result.table


def _warn_of_stray_types(entity_types: list[str]) -> None:
    if UNTYPED in entity_types and len(entity_types) > 1:
        logger.warning("Some votes name no type, and count as %s. Give those rules one.", UNTYPED)
    if len({name.casefold().strip(".") for name in entity_types}) < len(entity_types):
        logger.warning("Some of the types %s differ only in spelling, and are kept apart.", entity_types)


def _warn_of_unvoted_types(scorer: SpanScorer, split: str, entity_types: list[str]) -> None:
    if entity_types and (unvoted := sorted(scorer.gold.keys() - set(entity_types))):
        logger.warning(
            "The %s gold has types that no rule votes for: %s. The rules vote for %s. "
            "If these mean the same, set the reader's 'type_map'.",
            split,
            ", ".join(unvoted),
            ", ".join(entity_types),
        )
