"""`wiser label`: from a config to posterior datasets."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from wiser_ext.analysis.changes import SUMMARY, changes, earlier_summary, summarise
from wiser_ext.analysis.rule_table import RuleRow, rule_rows, structure_rule_rows
from wiser_ext.core.config.loading import Overrides
from wiser_ext.core.parallel.pool import Workers
from wiser_ext.core.paths import StrPath
from wiser_ext.core.storage import write_json
from wiser_ext.documents.output_guard import check_output
from wiser_ext.posteriors.fitting import fit_and_write
from wiser_ext.posteriors.step import checked_votes
from wiser_ext.posteriors.voted_shards import VotedShard
from wiser_ext.tasks.experiment import Experiment
from wiser_ext.tasks.freshness import inputs_of, record_inputs
from wiser_ext.tasks.run import Run
from wiser_ext.tasks.run_starts import labelling_in
from wiser_ext.tasks.task import Origin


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
    """What `wiser label` shows when it is done."""

    metrics: dict[str, Any]
    rules: list[RuleRow]
    changes: list[str] | None  # None if the folder held no earlier labels.


def label_and_compare(
    origin: Origin,
    folder: Path,
    force: bool,
    workers: Workers = Workers(),
    recover: bool = False,
    learns: bool = True,
    first_characters: int | None = None,
) -> Outcome:
    """Labels the text, and says what has changed since the folder's earlier labels.

    With `first_characters`, only about so much of each split is labelled, for a first look.
    """
    # Only labels that have learned from the answers can later be taken for current.
    task_inputs = inputs_of(origin.task, origin.overrides) if origin.task and learns else None
    experiment = Experiment.of(origin)
    if first_characters is not None:
        experiment.most_shards = 1
        experiment.reader.shard_size = experiment.validation_reader.shard_size = first_characters
    config = experiment.settings.config
    inputs = experiment.data_files().values()
    experiment.check_inputs()
    check_output(folder, inputs)
    with labelling_in(Run(folder), origin, config, experiment.given_paths(), inputs, force) as staging:
        with checked_votes(experiment, True, folder, workers, recover) as (pool, shards):
            labels = fit_and_write(experiment, shards, staging, pool, learns)
            dev = [] if first_characters else shards.get("dev", [])
            rows = rule_rows(labels.model, labels.layout, labels.counts, map(VotedShard.documents, dev))
            if labels.structure is not None:
                rows += structure_rule_rows(labels.structure, labels.tally, map(VotedShard.documents, dev))
                labels.digests.update(
                    {name: labels.tally[name, "digest"] for name in labels.structure.electorate.rules}
                )
        before = earlier_summary(folder)
        after = summarise(rows, labels.digests, labels.spans, labels.metrics)
        write_json(staging / SUMMARY, after)
        if task_inputs:
            record_inputs(task_inputs, experiment.supervision.files_of_rules(), staging)
    return Outcome(labels.metrics, rows, None if before is None else list(changes(before, after)))
