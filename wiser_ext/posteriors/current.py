"""What a task knows now, which may be more than its stored labels or its tagger do."""

import logging
from pathlib import Path

from wiser_ext.answers.located import LOCATED_FILE, Located
from wiser_ext.core.errors import DataError
from wiser_ext.core.parallel.pool import Workers
from wiser_ext.core.paths import private_scratch
from wiser_ext.core.scratch import Scratch
from wiser_ext.core.storage import write_json
from wiser_ext.documents.readers.source import find_source
from wiser_ext.label_models import LabelModel
from wiser_ext.posteriors.fitting import fit_models, locate_answers, types_in
from wiser_ext.posteriors.voting import voting
from wiser_ext.tasks.experiment import Experiment
from wiser_ext.tasks.freshness import has_current_labels
from wiser_ext.tasks.run import CONFIG, LABEL_MODEL, METRICS, SHARDS, Run
from wiser_ext.tasks.task import Origin, Task

logger = logging.getLogger(__name__)


class CurrentTask:
    """A task as one of its runs sees it, which is with the overrides that this run was made with."""

    def __init__(self, task: Task, run: Run) -> None:
        self._task = task
        self._origin = Origin(task.config_file, run.origin.overrides if run.origin else {})

    def labels(self, holds_out: bool = False) -> Scratch | None:
        """A folder with models that are fitted afresh. None if the task's own labels will do.

        With `holds_out`, the learner is cross-validated too, which takes five fits more.
        """
        if has_current_labels(self._task, self._origin.overrides):
            return None
        if not self._has_its_text() and (self._task.labels / METRICS).exists():
            logger.warning("The task's text is not found, so its labels are used as they were last made.")
            return None
        logger.info("The task has changed since `wiser label`, so its rules and answers are learned again.")
        experiment = Experiment.of(self._origin)
        scratch = private_scratch()
        with voting(experiment, False, scratch.path / SHARDS, Workers(), recover=False) as (pool, shards):
            teaching = fit_models(experiment, shards, scratch.path, pool).teaching
        if holds_out and teaching is not None:
            teaching.held_out().save(scratch.path)
        write_json(scratch.path / CONFIG, experiment.settings.config)
        return scratch

    def answers(self) -> Located:
        """Its answers and gold, at their places in its text. No rule is run."""
        if has_current_labels(self._task, self._origin.overrides):
            return stored_answers(self._task.labels)
        experiment = Experiment.of(self._origin)
        documents = experiment.stream("train") if self._has_its_text() else []
        return experiment.locate_in(documents)

    def types_in_use(self) -> list[str]:
        """Those that its rules vote for or its gold has. The rules run if the labels are behind."""
        if has_current_labels(self._task, self._origin.overrides) or not self._has_its_text():
            stored = self._task.labels / LABEL_MODEL
            return LabelModel.load(stored).tag_set.entity_types if stored.exists() else []
        experiment = Experiment.of(self._origin)
        with (
            private_scratch() as scratch,
            voting(experiment, False, scratch / SHARDS, Workers(), recover=False) as (_, shards),
        ):
            return sorted(types_in(experiment, shards, locate_answers(experiment, shards)))

    def _has_its_text(self) -> bool:
        try:
            find_source(self._origin.as_written().get("train_data_path", ""))
        except DataError:
            return False
        return True


def stored_answers(labels: Path) -> Located:
    return Located.load(labels / LOCATED_FILE) if (labels / LOCATED_FILE).exists() else Located()
