"""The generative step: documents, then votes, then a fitted label model and posterior datasets."""

import itertools
import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from wiser_ext.analysis.changes import SUMMARY, changes, earlier_summary, summarise
from wiser_ext.analysis.checks import leaking_dictionaries, shared_documents
from wiser_ext.analysis.rule_table import RuleRow, rule_rows
from wiser_ext.config.loading import Overrides
from wiser_ext.core.errors import DataError
from wiser_ext.core.paths import StrPath
from wiser_ext.core.storage import write_json
from wiser_ext.data.corpus_stats import CorpusStats
from wiser_ext.data.document import Document
from wiser_ext.data.output_guard import check_output
from wiser_ext.labelling.experiment import Experiment
from wiser_ext.labelling.fitting import Labels, fit_and_write
from wiser_ext.labelling.voting import Shards, voting
from wiser_ext.parallel.pool import Pool, Workers
from wiser_ext.rules.base import name_of
from wiser_ext.runs.run import SHARDS, Run, staged_labels
from wiser_ext.runs.task import Origin

logger = logging.getLogger(__name__)


def label(
    config: StrPath | Mapping[str, Any],
    serialization_dir: StrPath | None = None,
    overrides: Overrides = None,
    force: bool = False,
    *,
    corrections: StrPath | None = None,
    workers: int = 1,
    scheduler: str | None = None,
    recover: bool = False,
) -> dict[str, Any]:
    """Applies the rules, fits the label model, and writes it with the posterior datasets.

    Args:
        config: A task's folder, the path of a jsonnet experiment, or a dictionary.
        serialization_dir: The folder to write to. The default is the task's `labels`.
        overrides: Changes to the config, by dotted keys.
        force: Delete what an earlier run wrote to the folder.
        corrections: A file of corrected sentences, in place of the one that the config names.
        workers: So many processes share the shards.
        scheduler: The address of a dask cluster that shares them.
        recover: Go on with an interrupted run.

    Returns:
        The label model's scores on each split that has gold.

    Examples:
        >>> metrics = label("configs/sample/bilstm_crf.jsonnet", "runs/labels")
        >>> metrics["validation_f1-measure-overall"] > 0.5
        True
    """
    origin = Origin.of(config, overrides, corrections)
    folder = origin.folder_for(serialization_dir, "label")
    return label_and_compare(origin, folder, force, Workers(workers, scheduler), recover).metrics


class Outcome(NamedTuple):
    metrics: dict[str, Any]
    rules: list[RuleRow]
    changes: list[str] | None  # None if the folder held no earlier labels.


def label_and_compare(
    origin: Origin, folder: Path, force: bool, workers: Workers = Workers(), recover: bool = False
) -> Outcome:
    experiment = Experiment.from_config(config := origin.load())
    inputs = experiment.data_files().values()
    experiment.corrections  # noqa: B018 (a bad line or a broken rule module must stop the run before it makes a folder)
    check_output(folder, inputs)
    with Run(folder).labelling(origin, config, experiment.given_paths(), inputs, force) as staging:
        with _voted(experiment, True, folder, workers, recover) as (pool, shards):
            labels = fit_and_write(experiment, shards, staging, pool)
            dev = (shard.documents() for shard in shards.get("dev", []))
            rows = rule_rows(labels.model, labels.layout, labels.counts, dev)
        before, after = earlier_summary(folder), summarise(rows, labels.digests, labels.spans, labels.metrics)
        write_json(staging / SUMMARY, after)
    return Outcome(labels.metrics, rows, None if before is None else list(changes(before, after)))


def write_labels(
    experiment: Experiment, with_test: bool, folder: Path, workers: Workers, recover: bool = False
) -> Labels:
    """For a training run, whose folder is locked already."""
    with (
        staged_labels(folder) as staging,
        _voted(experiment, with_test, folder, workers, recover) as (pool, shards),
    ):
        return fit_and_write(experiment, shards, staging, pool)


@contextmanager
def _voted(
    experiment: Experiment, with_test: bool, folder: Path, workers: Workers, recover: bool
) -> Iterator[tuple[Pool, Shards]]:
    with voting(experiment, with_test, folder / SHARDS, workers, recover) as (pool, shards):
        _check(experiment, shards)
        yield pool, shards


def _check(experiment: Experiment, shards: Shards) -> None:
    supervision, excluded, has_votes = experiment.supervision, set(), False
    counted: dict[str, None] = {}
    for split, own in shards.items():
        stats = CorpusStats()
        for summary in (shard.summary() for shard in own):
            stats += summary.stats
            excluded.update(summary.excluded)
            counted |= dict.fromkeys(summary.schema.tagging_rules + summary.schema.linking_rules)
            has_votes |= split == "train" and bool(summary.schema.tagging_rules or summary.excluded)
        stats.log(experiment.given_paths()[split])
    if not supervision.loaded_rules and not has_votes:
        raise DataError(
            "There are no rules, and the training file holds no votes. "
            "Name a rule module with --rules, or in the config as dataset_reader.rules."
        )
    supervision.check_excluded(excluded, [*counted, *map(name_of, supervision.loaded_rules)])

    texts = {split: _texts(own) for split, own in shards.items()}
    rules = [rule for rule in supervision.loaded_rules if name_of(rule) not in supervision.exclude_rules]
    documents = {split: _documents(own) for split, own in shards.items()}
    for problem in itertools.chain(shared_documents(texts), leaking_dictionaries(rules, documents)):
        logger.warning("%s", problem)


def _texts(shards: list) -> Iterator[tuple[str, str]]:
    return (text for shard in shards for text in shard.summary().texts)


def _documents(shards: list) -> Iterator[Document]:
    return (document for shard in shards for document in shard.documents(with_votes=False))
