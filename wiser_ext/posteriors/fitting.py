"""From voted shards to a fitted label model and posterior datasets, with one shard in memory at a time."""

import hashlib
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
from wiser_ext.answers.records import Correction, Match
from wiser_ext.core.parallel.pool import Pool
from wiser_ext.core.progress import Heartbeat
from wiser_ext.core.spool import Spool
from wiser_ext.core.storage import write_json
from wiser_ext.documents.columns import flattened, to_documents, values_of, with_labels
from wiser_ext.documents.encoders.devices import Device, on_device
from wiser_ext.documents.posterior_dataset import write_tables
from wiser_ext.documents.tag_spellings import UNTYPED
from wiser_ext.documents.terms.concepts import CONCEPTS_FILE
from wiser_ext.documents.tokens.splitting import cut_at_lines
from wiser_ext.label_models import LabelModel, Votes
from wiser_ext.label_models.grid_search import search
from wiser_ext.label_models.inference import Labelled
from wiser_ext.label_models.votes.packed import PackedVotes
from wiser_ext.label_models.votes.shards import VoteShards, added
from wiser_ext.label_models.votes.sparse import SparseVotes, VoteSchema
from wiser_ext.label_models.voting import MajorityVote
from wiser_ext.learner.learning import (
    apply_matches,
    corrected_sentences,
    estimated_scores,
    fit_learner,
    matches_in_table,
    trusted_votes,
)
from wiser_ext.learner.model import LEARNER_FILE, Learner
from wiser_ext.posteriors.voted_shards import VotedShard, votes_in
from wiser_ext.rules.built_in.dictionaries import concepts_of
from wiser_ext.sequences.metrics import SpanScorer, with_prefix
from wiser_ext.sequences.spans import Span, as_spans
from wiser_ext.tasks.experiment import SPLIT_NAMES, Experiment
from wiser_ext.tasks.run import LABEL_MODEL, METRICS

logger = logging.getLogger(__name__)

_MOST_DISTINCT_SPANS = 100_000
_METRIC_PREFIXES = SPLIT_NAMES | {"train": "training"}


@dataclass
class Labelling:
    model: LabelModel
    metrics: dict[str, Any]
    layout: Votes  # Of the training split, as are the next three.
    counts: RuleCounts
    digests: dict[str, str] = field(default_factory=dict)
    spans: Counter[str] = field(default_factory=Counter)


class _Labelled(NamedTuple):
    table: pa.Table
    scorer: SpanScorer
    counts: RuleCounts
    digests: dict[str, str]
    spans: Counter[str]


class _Models(NamedTuple):
    label_model: LabelModel
    learner: Learner | None
    corrections: Sequence[Correction]
    trusted_rules: Sequence[str]
    device: Device | None


def fit_and_write(
    experiment: Experiment,
    shards: Mapping[str, Sequence[VotedShard]],
    folder: Path,
    pool: Pool,
    learns: bool = True,
) -> Labelling:
    """Fits the label model on the training votes and the learner on the corrections, and labels."""
    supervision, corrections = experiment.supervision, experiment.corrections
    started = time.perf_counter()
    schemas = {
        split: VoteSchema.joined(shard.summary().schema for shard in own) for split, own in shards.items()
    }
    # A type that first gets a vote outside the training split still needs a tag.
    corrected_types = {span.label for correction in corrections for span in correction.document.spans or []}
    types = supervision.entity_types or sorted(
        {*VoteSchema.joined(schemas.values()).types(), *corrected_types}
    )
    votes = _vote_shards(shards["train"], types, schemas["train"], pool)
    votes.warn_of_silent_rules()
    dev = (shard.documents() for shard in shards.get("dev", []))
    model, search_metrics = (
        search(supervision.candidates, votes, dev) if types else _no_types(experiment, votes)
    )
    seconds = time.perf_counter() - started
    logger.info(
        "Fitted %s on %s tokens in %.1f s.", model.registered_name(), f"{votes.vote_counts.tokens:,}", seconds
    )
    _warn_of_stray_types(types)

    metrics = {"label_model": model.registered_name(), "fit_seconds": seconds} | search_metrics
    models = _Models(model, None, [], supervision.trusted_rules, experiment.cuda_device)
    if corrections and learns:
        learner, counts = _learn_from(experiment, model, shards)
        learner.save(folder / LEARNER_FILE)
        models, metrics = models._replace(learner=learner, corrections=corrections), metrics | counts
    labels = Labelling(model, metrics, votes.layout, RuleCounts.none(votes.layout))
    for split, own in shards.items():
        scorer, label_shard = SpanScorer(), partial(_label_shard, models, schemas[split], split == "train")
        write_tables(
            _gathered(pool.map(label_shard, own), scorer, labels),
            folder / f"{split}.parquet",
            experiment.tokenizer_settings,
        )
        _warn_of_unvoted_types(scorer, split, types)
        metrics |= with_prefix(_METRIC_PREFIXES[split], scorer.metrics())
    model.save(folder / LABEL_MODEL)
    supervision.store_rules(folder)
    counted = [rule for rule in supervision.loaded_rules if rule.name not in supervision.exclude_rules]
    concepts_of(counted).save(folder / CONCEPTS_FILE)
    write_json(folder / METRICS, metrics)
    return labels


def _no_types(experiment: Experiment, votes: VoteShards) -> tuple[LabelModel, dict[str, Any]]:
    """A task may start with none, and get them from its corrections."""
    model = MajorityVote()
    if experiment.supervision.corrections is None or not votes.vote_counts.tokens:
        model.fit(votes)  # It says why there is nothing to learn.
    model.entity_types = []
    return model, {}


def _learn_from(
    experiment: Experiment, model: LabelModel, shards: Mapping[str, Sequence[VotedShard]]
) -> tuple[Learner, dict[str, float]]:
    corrections = experiment.corrections
    found = {
        split: corrected_sentences(corrections, (one.table() for one in shards.get(split, [])), model)
        for split in ("train", "dev")
    }
    unmatched = len(corrections) - len(found["train"])
    logger.info(
        "Learning from %d corrected sentences, of which %d are not in the training text.",
        *(len(corrections), unmatched),
    )
    with on_device(experiment.cuda_device):
        learner = fit_learner(
            corrections, voted := found["dev"] | found["train"], model, experiment.transformer
        )
        scores = estimated_scores(corrections, voted, model, learner)
    return learner, {"corrections": len(corrections), "unmatched_corrections": unmatched} | scores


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


def _label_shard(
    models: _Models, schema: VoteSchema, is_training: bool, _: object, shard: VotedShard
) -> _Labelled:
    table, scorer, tag_set = shard.table(), SpanScorer(), models.label_model.tag_set
    votes = votes_in(table, tag_set.entity_types, schema)
    found = _cut_at_lines(models.label_model.labelled(votes), table)
    if models.learner is not None:
        documents = [
            document.without_breaks_in(spans).replace(predicted_spans=spans)
            for document, spans in zip(to_documents(table), found.spans, strict=True)
        ]
        with on_device(models.device):
            found, tag_set = models.learner.labelled(documents), models.learner.tag_set
    matches = matches_in_table(models.corrections, table)
    # A score on sentences that the learner has learned from would flatter it.
    _score(found.spans, table, matches, scorer)
    columns = found.posteriors(), list(found.spans), list(found.confidences)
    if not is_training:
        return _Labelled(with_labels(table, *columns), scorer, RuleCounts.none(votes), {}, Counter())
    apply_matches([*trusted_votes(table, models.trusted_rules), *matches], tag_set, *columns)
    table, counts = with_labels(table, *columns), RuleCounts.of([found.posterior], votes)
    texts = _span_texts(table, found._replace(spans=columns[1]))
    return _Labelled(table, scorer, counts, vote_digests(votes), texts)


def _cut_at_lines(found: Labelled, table: pa.Table) -> Labelled:
    spans, confidences = list(found.spans), list(found.confidences)
    for row in np.flatnonzero(pc.match_substring(table["text"], "\n").to_numpy()).tolist():
        text, offsets, starts = (
            table[name][row].as_py() for name in ("text", "token_offsets", "sentence_starts")
        )
        spans[row], confidences[row] = cut_at_lines(text, offsets, starts, spans[row], confidences[row])
    return found._replace(spans=spans, confidences=confidences)


def _score(found: Sequence[list[Span]], table: pa.Table, left_out: list[Match], scorer: SpanScorer) -> None:
    columns = values_of(table["spans"]), values_of(table["unaligned_spans"])
    for number, (spans, gold, unaligned) in enumerate(zip(found, *columns, strict=True)):
        if gold is None:
            continue
        gold, unaligned = as_spans(gold), as_spans(unaligned)
        for match in (one for one in left_out if one.document == number):
            offsets = table["token_offsets"][number].as_py()
            spans, gold = (
                [s for s in own if not match.start <= s.start < match.end] for own in (spans, gold)
            )
            unaligned = [
                s for s in unaligned if not offsets[match.start][0] <= s.start < offsets[match.end - 1][1]
            ]
        scorer.add(spans, gold, unaligned)


def _span_texts(table: pa.Table, found: Labelled) -> Counter[str]:
    bounds = flattened(flattened(table["token_offsets"])[1])[1].to_numpy().reshape(-1, 2)
    return Counter(
        f"{text[bounds[first + start, 0] : bounds[first + end - 1, 1]]} ({label})"
        for text, first, spans in zip(
            values_of(table["text"]), found.offsets.tolist(), found.spans, strict=False
        )
        for start, end, label in spans
    )


def _gathered(results: Iterator[_Labelled], scorer: SpanScorer, labels: Labelling) -> Iterator[pa.Table]:
    """The tables, while all else is added up."""
    heartbeat = Heartbeat()
    for number, result in enumerate(results, start=1):
        scorer.merge(result.scorer)
        if result.digests:
            labels.counts = added(labels.counts, result.counts)
            labels.spans.update(result.spans)
            if len(labels.spans) > 2 * _MOST_DISTINCT_SPANS:
                labels.spans = Counter(dict(labels.spans.most_common(_MOST_DISTINCT_SPANS)))
        for rule, digest in result.digests.items():
            so_far = labels.digests.get(rule)
            labels.digests[rule] = (
                hashlib.sha256(f"{so_far}{digest}".encode()).hexdigest()[:16] if so_far else digest
            )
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
