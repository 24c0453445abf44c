"""What a worker does for each order. It calls the workflows, and reports what they return."""

import dataclasses
import logging
import math
import time
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wiser_ext.analysis.changes import changes, earlier_summary
from wiser_ext.answers.declared_values import declared_values
from wiser_ext.core.config.registry import include_package
from wiser_ext.core.memory import collect_seldom
from wiser_ext.core.paths import absolute
from wiser_ext.core.progress import Tick, reported_to
from wiser_ext.core.storage import atomic_path, read_json
from wiser_ext.core.user_files import file_stamp
from wiser_ext.documents.readers.source import split_part
from wiser_ext.rules.built_in.identifiers import IDENTIFIER_TYPES
from wiser_ext.tasks.experiment import Experiment
from wiser_ext.tasks.run import Run
from wiser_ext.tasks.task import Origin
from wiser_ext.workflows.reviewing.pace import Pace
from wiser_ext.workflows.reviewing.voting import in_small_shards, label_for_review
from wiser_ext.workflows.reviewing.worker import Order, Report

if TYPE_CHECKING:
    from wiser_ext.taggers.inference.loading import StoredModel

_SECONDS_BETWEEN_REPORTS = 0.25


def carry_out(order: Order, report: Report) -> None:
    """Reports `progress`, the stamps of the `rule_files`, the `changes` of new labels, and `metrics`."""
    collect_seldom()
    logger = logging.getLogger("wiser_ext")
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.INFO)
    for package in order.packages:
        include_package(package)
    work = _Work(order, report)
    with reported_to(_progress_reporter(report)):
        getattr(work, order.name)()


class _Work:
    """It has a method for each name of an order. Those that need torch import it themselves."""

    def __init__(self, order: Order, report: Report) -> None:
        self._order = order
        self._report = report
        self._origin = Origin(Path(order.config_file), order.overrides)

    def vote(self) -> None:
        label_for_review(in_small_shards(self._origin), Path(self._order.labels))

    def label(self) -> None:
        before = earlier_summary(Path(self._order.shown_labels))
        label_for_review(self._origin, Path(self._order.labels), learns=True)
        after = earlier_summary(Path(self._order.labels))
        changed = []
        if before and after:
            changed = list(changes(before, after)) or ["Nothing has changed."]
        self._report({"changes": changed})

    def train(self) -> None:
        from wiser_ext.workflows.train import train

        self._report_rule_files()
        metrics = train(self._order.config_file, self._order.tagger, self._order.overrides)
        self._report_metrics(metrics)

    def distil(self) -> None:
        from wiser_ext.workflows.distil import distil

        teacher = self._best_model()
        experiment = Experiment.of(self._origin)
        answers = experiment.answers
        corrections = answers.path if answers.current else None
        text = experiment.given_paths()["train"]
        size = self._order.choices["size"]
        metrics = distil(
            teacher.folder, text, self._order.student, size=size, corrections=corrections, trust_rules=True
        )
        self._report_metrics(metrics)

    def entities(self) -> None:
        self._spreadsheet("entities")

    def documents(self) -> None:
        self._spreadsheet("documents")

    def redact(self) -> None:
        """The download holds the copies alone. Their report stays in the private folder beside it."""
        from wiser_ext.taggers.inference.loading import load_model
        from wiser_ext.workflows.redact import redact
        from wiser_ext.workflows.redaction.redactor import types_of

        experiment = Experiment.of(self._origin)
        tagger = load_model(self._with_present_answers(self._best_model(), experiment), trust_rules=True)
        download = Path(self._order.download)
        copies = download.with_suffix("")
        text, _ = split_part(experiment.given_paths()["train"])
        choices = self._order.choices
        hidden = [name for name in (*types_of(tagger), *IDENTIFIER_TYPES) if name not in choices["shown"]]
        types = hidden if choices["shown"] else None
        report = redact(tagger, text, copies, choices["recall"], choices["style"], types=types, force=True)
        with (
            atomic_path(download) as temporary,
            zipfile.ZipFile(temporary, "w", zipfile.ZIP_DEFLATED) as packed,
        ):
            for file in report["files"]:
                packed.write(copies / file["copy"], file["copy"])
        self._report({"metrics": {"summary": report["summary"]}})

    def _spreadsheet(self, rows: str) -> None:
        from wiser_ext.workflows.predict import predict_file

        run = self._best_model()
        experiment = Experiment.of(self._origin)
        model = self._with_present_answers(run, experiment)
        text = experiment.given_paths()["train"]
        predict_file(model, text, self._order.download, rows=rows, force=True, trust_rules=True)
        self._report_metrics(read_json(run.metrics_file) if run.metrics_file.exists() else {})

    def _with_present_answers(self, run: Run, experiment: Experiment) -> "StoredModel":
        """The tagger may be older than the answers, and a run that is no task's knows of no later ones."""
        from wiser_ext.taggers.inference.loading import find_model

        model = dataclasses.replace(
            find_model(run.folder), answers=experiment.locate_in(experiment.stream("train"))
        )
        if schema_file := experiment.settings.reader.schema_file(experiment.answers):
            model = dataclasses.replace(model, value_types=declared_values(schema_file.path))
            model.files.append(schema_file.path)
        if experiment.answers.current and experiment.answers.path:
            model.files.append(experiment.answers.path)  # Shards that a stopped job left are then not reused.
        return model

    def _best_model(self) -> Run:
        """The tagger. Until there is one, the rules and the answers are learned afresh."""
        tagger = Run(self._order.tagger)
        if tagger.archive.exists():
            return tagger
        self._report_rule_files()
        self.label()
        return Run(self._order.labels)

    def _report_rule_files(self) -> None:
        files = Experiment.of(self._origin).supervision.files_of_rules()
        self._report({"rule_files": {str(absolute(file)): file_stamp(file) for file in files}})

    def _report_metrics(self, metrics: dict[str, Any]) -> None:
        numbers = {
            name: value
            for name, value in metrics.items()
            if isinstance(value, int | float) and math.isfinite(value)
        }
        self._report({"metrics": numbers})


def _progress_reporter(report: Report) -> Callable[[Tick], None]:
    pace = Pace()
    last_report = -math.inf

    def on_tick(tick: Tick) -> None:
        nonlocal last_report
        progress = pace.after(tick)
        ends_training = tick.done == tick.total and tick.later == 0
        if ends_training or time.monotonic() - last_report >= _SECONDS_BETWEEN_REPORTS:
            last_report = time.monotonic()
            report({"progress": progress})

    return on_tick
