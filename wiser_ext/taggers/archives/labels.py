"""A folder of `wiser label` as a model to share: its rules and label model, and none of its documents."""

import shutil
from pathlib import Path

from wiser_ext.answers.located import LOCATED_FILE, Located
from wiser_ext.core.errors import WiserError
from wiser_ext.core.storage import write_json
from wiser_ext.documents.terms.concepts import CONCEPTS_FILE, Concepts
from wiser_ext.documents.values.declared import VALUES_FILE, ValueTypes
from wiser_ext.learner.model import LEARNER_FILE
from wiser_ext.rules.sharing import check_rule_files
from wiser_ext.taggers.archives.packing import pack_rules, reader_section
from wiser_ext.taggers.archives.readable import announce_rules
from wiser_ext.tasks.run import ARCHIVE, CONFIG, LABEL_MODEL, Run
from wiser_ext.tasks.task import Task


def is_labels(folder: Path) -> bool:
    return _are_a_tasks(folder) or ((folder / LABEL_MODEL).exists() and not (folder / ARCHIVE).exists())


def _are_a_tasks(folder: Path) -> bool:
    task = Task.that_made(folder)
    return task is not None and folder.resolve() == task.labels


def check_shareable(labels: Path) -> None:
    """Refuses labels that tag with the user's answers at hand, as a task's do."""
    has_answers = (labels / LOCATED_FILE).exists() and Located.load(labels / LOCATED_FILE).answers
    if has_answers or (labels / LEARNER_FILE).exists() or _are_a_tasks(labels):
        raise WiserError(
            f"The labels in {labels} tag with your text and answers at hand, so they cannot be saved in a "
            "pipeline. Run `wiser train` or `wiser distil`, and give the component that model as its archive."
        )
    check_rule_files(labels)


def pack_labels(labels: Path, folder: Path) -> None:
    if (labels / "models").is_dir():  # These labels are those of a saved pipeline already.
        shutil.copytree(labels / "models", folder / "models", dirs_exist_ok=True)
    pack_rules(labels, folder)
    Concepts.load(labels / CONCEPTS_FILE).save(folder / CONCEPTS_FILE)
    ValueTypes.load(labels / VALUES_FILE).save(folder / VALUES_FILE)
    config = Run(labels).config or Run(labels.parent).config
    write_json(folder / CONFIG, {"dataset_reader": reader_section(config.get("dataset_reader", {}))})
    announce_rules(folder)
