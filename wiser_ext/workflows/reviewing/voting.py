"""Runs a task's rules for a review, without the learner, which would first have to encode the whole text."""

import importlib
import itertools
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from wiser_ext.core.config.loading import Config
from wiser_ext.core.config.registry import importable, registering_modules
from wiser_ext.core.errors import WiserError
from wiser_ext.core.memory import collect_seldom
from wiser_ext.core.parallel.pool import Workers
from wiser_ext.posteriors.step import write_labels
from wiser_ext.tasks.experiment import Experiment
from wiser_ext.tasks.task import Origin, Task
from wiser_ext.workflows.label import label_and_compare

_FIRST_CHARACTERS = 150_000


def vote(task: Task, folder: Path, overrides: Mapping[str, int] | None = None) -> None:
    label_and_compare(Origin(task.config_file, overrides or {}), folder, False, learns=False)


def vote_on_start(config: Config, folder: Path) -> bool:
    """Only if the text is long, so that the person can begin while the rest is read."""
    experiment = Experiment.from_config(config)
    if len(list(itertools.islice(experiment.shards("train"), 2))) < 2:
        return False
    experiment.most_shards = 1
    experiment.reader.shard_size = experiment.validation_reader.shard_size = _FIRST_CHARACTERS
    write_labels(experiment, False, folder, Workers(), learns=False)
    return True


def vote_elsewhere(task: Task, folder: Path) -> None:
    """In a process of its own, since a thread would slow the page down."""
    command = [
        sys.executable,
        "-m",
        __name__,
        str(task.folder),
        str(folder),
        *importable(registering_modules(), sys.path),
    ]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run(
        command, env=environment, capture_output=True, text=True, errors="replace", check=False
    )
    if done.returncode:
        lines = done.stderr.strip().split("\n")
        # The files that were left out of a folder are listed after the error.
        raise WiserError(next((line for line in lines if line.startswith("Error: ")), lines[-1]))


def _main(task: str, folder: str, packages: Sequence[str]) -> None:
    for name in packages:
        importlib.import_module(name)
    collect_seldom()
    # Small shards take little memory beside the server's.
    vote(Task(task), Path(folder), {"dataset_reader.shard_size": _FIRST_CHARACTERS})


if __name__ == "__main__":
    _main(sys.argv[1], sys.argv[2], sys.argv[3:])
