"""The learner of a folder of labels. In a task it follows the corrections, so that it is never stale."""

import logging
from pathlib import Path

from wiser_ext.answers.records import read_corrections
from wiser_ext.core.config.loading import Config
from wiser_ext.core.config.sections import learners_transformer
from wiser_ext.documents.posterior_dataset import read_votes
from wiser_ext.documents.tokens.tokenizers import Tokenizer
from wiser_ext.label_models import LabelModel
from wiser_ext.learner.learning import corrected_sentences, digest_of, fit_learner
from wiser_ext.learner.model import LEARNER_FILE, Learner
from wiser_ext.tasks.run import Run
from wiser_ext.tasks.task import Task

logger = logging.getLogger(__name__)


def task_of(folder: Path) -> Task | None:
    """The task whose `labels` the folder is."""
    task = Task.at(folder.resolve().parent)
    return task if task and folder.resolve() == task.labels else None


def learners_files(folder: Path) -> list[Path]:
    """All that it may be made from."""
    files = [folder / LEARNER_FILE]
    if (task := task_of(folder)) and (corrections := Run(folder).corrections_file):
        files += [corrections, *task.folder.glob("*sonnet"), folder / "meta.json", *_datasets(folder)]
    return files


def _datasets(folder: Path) -> list[Path]:
    return [file for split in ("train", "dev") if (file := folder / f"{split}.parquet").exists()]


def current_learner(folder: Path, config: Config, model: LabelModel, tokenizer: Tokenizer) -> Learner | None:
    stored = Learner.load(folder / LEARNER_FILE) if (folder / LEARNER_FILE).exists() else None
    if (path := Run(folder).corrections_file if task_of(folder) else None) is None:
        return stored
    if not (corrections := read_corrections(path, tokenizer) if path.exists() else []):
        return None
    if stored is not None and stored.learned_from == digest_of(corrections):
        return stored
    logger.info("The corrections have changed since `wiser label`, so they are learned again.")
    tables = (table for file in _datasets(folder) for table in read_votes(file))
    return fit_learner(
        corrections, corrected_sentences(corrections, tables, model), model, learners_transformer(config)
    )
