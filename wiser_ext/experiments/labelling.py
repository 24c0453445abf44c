"""The generative step: documents, then votes, then a fitted label model and posterior datasets."""

import itertools
import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from wiser_ext.analysis.checks import leaking_dictionaries, shared_documents
from wiser_ext.analysis.rule_table import RuleRow, rule_rows
from wiser_ext.core.config import Config, Overrides, load_config
from wiser_ext.core.errors import DataError
from wiser_ext.core.paths import StrPath
from wiser_ext.core.storage import write_json
from wiser_ext.data.unreachable_gold import Faults
from wiser_ext.experiments.changes import SUMMARY, changes, earlier_summary, summarise
from wiser_ext.experiments.experiment import Experiment
from wiser_ext.experiments.fitting import Labels, fit_and_write
from wiser_ext.experiments.parallel.pool import Pool, Workers
from wiser_ext.experiments.parallel.shard_store import clear_shards
from wiser_ext.experiments.run_folder import SHARDS, check_label_folder, label_folder, staged_labels
from wiser_ext.experiments.voting import Shards, voting
from wiser_ext.rules.base import name_of

logger = logging.getLogger(__name__)


def label(
    config: StrPath | Mapping[str, Any],
    serialization_dir: StrPath,
    overrides: Overrides = None,
    force: bool = False,
    *,
    workers: int = 1,
    scheduler: str | None = None,
) -> dict[str, Any]:
    """Writes the posterior datasets, the label model and its scores, and returns the scores."""
    loaded, folder = load_config(config, overrides), Path(serialization_dir)
    return label_and_compare(loaded, folder, force, Workers(workers, scheduler)).metrics


class Outcome(NamedTuple):
    metrics: dict[str, Any]
    rules: list[RuleRow]
    changes: list[str] | None  # None if the folder held no earlier labels.


def label_and_compare(loaded: Config, folder: Path, force: bool, workers: Workers = Workers()) -> Outcome:
    experiment = Experiment.from_config(loaded)
    inputs = experiment.data_files().values()
    experiment.supervision  # noqa: B018 (a broken rule module must stop the run before it makes a folder)
    check_label_folder(folder, inputs, force)
    with label_folder(folder, loaded, inputs) as staging:
        if force:
            clear_shards(folder / SHARDS)
        with _voted(experiment, True, folder, workers) as (pool, shards):
            labels = fit_and_write(experiment.supervision, shards, staging, pool)
        rows = rule_rows(labels.model, labels.layout, labels.counts, labels.dev)
        before, after = earlier_summary(folder), summarise(rows, labels.digests, labels.spans, labels.metrics)
        write_json(staging / SUMMARY, after)
    return Outcome(labels.metrics, rows, None if before is None else list(changes(before, after)))


def write_labels(experiment: Experiment, with_test: bool, folder: Path, workers: Workers) -> Labels:
    """For a training run, whose folder is locked already."""
    with staged_labels(folder) as staging, _voted(experiment, with_test, folder, workers) as (pool, shards):
        labels = fit_and_write(experiment.supervision, shards, staging, pool)
    clear_shards(folder / SHARDS)
    return labels


@contextmanager
def _voted(
    experiment: Experiment, with_test: bool, folder: Path, workers: Workers
) -> Iterator[tuple[Pool, Shards]]:
    with voting(experiment, with_test, folder / SHARDS, workers) as (pool, shards):
        _check(experiment, shards)
        yield pool, shards


def _check(experiment: Experiment, shards: Shards) -> None:
    supervision, excluded, has_votes = experiment.supervision, set(), False
    counted: dict[str, None] = {}
    for split, own in shards.items():
        faults = Faults()
        for summary in (shard.summary() for shard in own):
            faults = faults.plus(summary.faults)
            excluded.update(summary.excluded)
            counted |= dict.fromkeys(summary.roster.tagging_rules + summary.roster.linking_rules)
            has_votes |= split == "train" and bool(summary.roster.tagging_rules or summary.excluded)
        faults.warn(experiment.given_paths()[split])
    if not supervision.loaded_rules and not has_votes:
        raise DataError(
            "There are no rules, and the training file holds no votes. "
            "Name a rule module with --rules, or in the config as dataset_reader.rules."
        )
    supervision.check_excluded(excluded, counted)

    texts = {split: _texts(own) for split, own in shards.items()}
    rules = [rule for rule in supervision.loaded_rules if name_of(rule) not in supervision.exclude_rules]
    firsts = {split: own[0].documents() for split, own in shards.items()} if len(shards) > 1 else {}
    for problem in itertools.chain(shared_documents(texts), leaking_dictionaries(rules, firsts)):
        logger.warning("%s", problem)


def _texts(shards: list) -> Iterator[tuple[str, str]]:
    return (text for shard in shards for text in shard.summary().texts)
