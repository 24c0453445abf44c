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
from wiser_ext.core.progress import Heartbeat
from wiser_ext.core.spool import Spool
from wiser_ext.core.storage import write_json
from wiser_ext.corrections.learning import (
    apply_matches,
    corrected_sentences,
    harmful_rules,
    matches_in_table,
    trusted_votes,
)
from wiser_ext.corrections.records import RANDOM, Correction, Match
from wiser_ext.documents.columns import flattened, values_of, with_labels
from wiser_ext.documents.posterior_dataset import write_tables
from wiser_ext.documents.splitting import cut_at_lines
from wiser_ext.documents.tag_spellings import UNTYPED
from wiser_ext.label_models import LabelModel, Votes
from wiser_ext.label_models.grid_search import search
from wiser_ext.label_models.inference import Labelled
from wiser_ext.parallel.pool import Pool
from wiser_ext.posteriors.voted_shards import VotedShard, votes_in
from wiser_ext.rules.built_in.dictionaries import concepts_of
from wiser_ext.runs.experiment import SPLIT_NAMES, Experiment
from wiser_ext.runs.run import LABEL_MODEL, METRICS, UNCORRECTED
from wiser_ext.sequences.metrics import SpanScorer, with_prefix
from wiser_ext.sequences.spans import Span, as_spans
from wiser_ext.terms.concepts import CONCEPTS_FILE
from wiser_ext.votes.packed import PackedVotes
from wiser_ext.votes.shards import VoteShards, added
from wiser_ext.votes.sparse import SparseVotes, VoteSchema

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
    uncorrected: pa.Table | None
    scorer: SpanScorer
    counts: RuleCounts
    digests: dict[str, str]
    spans: Counter[str]


def fit_and_write(
    experiment: Experiment, shards: Mapping[str, Sequence[VotedShard]], folder: Path, pool: Pool
) -> Labelling:
    """Fits the label model on the training votes alone, and labels every split with it."""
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
    model, search_metrics = search(supervision.candidates, votes, dev)
    correction_metrics = _learn_from(corrections, model, votes, shards) if corrections else {}
    seconds = time.perf_counter() - started
    logger.info(
        "Fitted %s on %s tokens in %.1f s.", model.registered_name(), f"{votes.vote_counts.tokens:,}", seconds
    )
    _warn_of_stray_types(types)

    metrics = (
        {"label_model": model.registered_name(), "fit_seconds": seconds} | search_metrics | correction_metrics
    )
    labels = Labelling(model, metrics, votes.layout, RuleCounts.none(votes.layout))
    for split, own in shards.items():
        scorer, uncorrected = SpanScorer(), list[pa.Table]()
        label_shard = partial(
            _label_shard, model, schemas[split], split == "train", corrections, supervision.trusted_rules
        )
        write_tables(
            _gathered(pool.map(label_shard, own), scorer, labels, uncorrected),
            folder / f"{split}.parquet",
            experiment.tokenizer_settings,
        )
        if uncorrected:
            write_tables(uncorrected, folder / UNCORRECTED)
        _warn_of_unvoted_types(scorer, split, types)
        metrics |= with_prefix(_METRIC_PREFIXES[split], scorer.metrics())
    model.save(folder / LABEL_MODEL)
    supervision.store_rules(folder)
    counted = [rule for rule in supervision.loaded_rules if rule.name not in supervision.exclude_rules]
    concepts_of(counted).save(folder / CONCEPTS_FILE)
    write_json(folder / METRICS, metrics)
    return labels


def _learn_from(
    corrections: Sequence[Correction],
    model: LabelModel,
    votes: VoteShards,
    shards: Mapping[str, Sequence[VotedShard]],
) -> dict[str, int]:
    """Mutes the rules that do harm, and counts the corrections."""
    found = {
        split: corrected_sentences(corrections, (one.table() for one in shards.get(split, [])))
        for split in ("train", "dev")
    }
    # The random ones are left out, so that they can still score the labels.
    at_random = {
        correction.key for correction in corrections if correction.document.metadata.get("chosen") == RANDOM
    }
    usable = {key: one for key, one in (found["dev"] | found["train"]).items() if key not in at_random}
    if usable and (harmful := harmful_rules(model, list(usable.values()))):
        model.fit(votes.changed(partial(model.hide, rules=harmful)))
        model.muted_rules = harmful
    unmatched = len(corrections) - len(found["train"])
    logger.info(
        "Of %d corrected sentences, %d are not in the training text. A tagger trains on those too.",
        len(corrections),
        unmatched,
    )
    return {"corrections": len(corrections), "unmatched_corrections": unmatched}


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
    model: LabelModel,
    schema: VoteSchema,
    is_training: bool,
    corrections: Sequence[Correction],
    trusted_rules: Sequence[str],
    _: object,
    shard: VotedShard,
) -> _Labelled:
    table, scorer = shard.table(), SpanScorer()
    votes = votes_in(table, model.tag_set.entity_types, schema)
    found = _cut_at_lines(model.labelled(votes), table)
    matches = matches_in_table(corrections, table)
    # A score on sentences that the model has learned from would flatter it.
    _score(found.spans, table, [] if is_training else matches, scorer)
    columns = found.posteriors(), list(found.spans), list(found.confidences)
    if not is_training:
        return _Labelled(with_labels(table, *columns), None, scorer, RuleCounts.none(votes), {}, Counter())
    apply_matches(trusted_votes(table, trusted_rules), model.tag_set, *columns)
    uncorrected = None
    if rows := sorted({match.document for match in matches}):
        uncorrected = with_labels(table, *columns).take(rows)
        apply_matches(matches, model.tag_set, *columns)
    table, counts = with_labels(table, *columns), RuleCounts.of([found.posterior], votes)
    texts = _span_texts(table, found._replace(spans=columns[1]))
    return _Labelled(table, uncorrected, scorer, counts, vote_digests(votes), texts)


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


def _gathered(
    results: Iterator[_Labelled], scorer: SpanScorer, labels: Labelling, uncorrected: list[pa.Table]
) -> Iterator[pa.Table]:
    """The tables, while all else is added up."""
    heartbeat = Heartbeat()
    for number, result in enumerate(results, start=1):
        scorer.merge(result.scorer)
        if result.uncorrected is not None:
            uncorrected.append(result.uncorrected)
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
    if unvoted := sorted(scorer.gold.keys() - set(entity_types)):
        logger.warning(
            "The %s gold has types that no rule votes for: %s. The rules vote for %s. "
            "If these mean the same, set the reader's 'type_map'.",
            split,
            ", ".join(unvoted),
            ", ".join(entity_types),
        )
