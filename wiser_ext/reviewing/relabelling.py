"""Runs `wiser label` for the review page, in a process of its own, so that edited rules are read afresh."""

import itertools
import json
import shlex
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from wiser_ext.core.errors import WiserError
from wiser_ext.core.paths import absolute, relative_path
from wiser_ext.reviewing.files import Review
from wiser_ext.runs.run import CONFIG

_CHANGES = "Since the last run:"


class Relabelling:
    def __init__(self, review: Review, on_done: Callable[[], None]) -> None:
        self._review, self._on_done = review, on_done
        # A class that a notebook has registered cannot be imported by name.
        folders = [str(self._start), *sys.path]
        self._packages = [
            name for name in review.run.packages if PathFinder.find_spec(name.partition(".")[0], folders)
        ]
        # A run whose config was a dictionary has only its own copy.
        self._file = (review.origin and review.origin.file) or review.run.folder / CONFIG
        self.status: dict[str, Any] = {"state": "idle", "log": [], "changes": []}

    def training_command(self) -> str | None:
        """To be pasted in the folder that the review was started in."""
        review = self._review
        if "model" not in review.run.config:
            return None
        if review.task and review.tagger.resolve() == review.task.tagger.resolve():
            places = [relative_path(review.task.folder, self._start)]
        else:
            places = [relative_path(self._file, self._start), "-s", relative_path(review.tagger, self._start)]
        command = shlex.join(["wiser", "train", *places, *self._options()])
        return command if self._start == Path.cwd() else f"cd {shlex.quote(str(self._start))} && {command}"

    @property
    def _start(self) -> Path:
        """Where the config's relative paths start. A movable task has none."""
        review = self._review
        return Path.cwd() if review.task and review.task.is_movable else review.working_folder

    def _options(self) -> list[str]:
        review, options = self._review, []
        overrides = dict(review.origin.overrides if review.origin else {})
        is_own = (
            review.named_corrections and review.corrections.resolve() == review.named_corrections.resolve()
        )
        if (overrides.pop("dataset_reader.corrections", None) or not is_own) and review.corrections.exists():
            options += ["--corrections", relative_path(review.corrections, self._start)]
        if overrides:
            options += ["--overrides", json.dumps(overrides, ensure_ascii=False)]
        return options + [word for name in self._packages for word in ("--include-package", name)]

    def start(self) -> None:
        if self.status["state"] != "running":
            self.status = {"state": "running", "log": [], "changes": []}
            threading.Thread(target=self._run, daemon=True).start()

    def _run(self) -> None:
        target = self._review.labels
        command = [sys.executable, "-m", "wiser_ext", "label", relative_path(self._file, self._start)]
        command += ["-s", str(absolute(target)), *self._options()]
        try:
            with (
                tempfile.TemporaryFile("w+") as printed,
                subprocess.Popen(
                    command,
                    stdout=printed,
                    stderr=subprocess.PIPE,
                    text=True,
                    errors="replace",
                    cwd=self._start,
                ) as process,
            ):
                for line in process.stderr or ():
                    self.status["log"].append(line.rstrip())
                has_failed = process.wait() != 0
                printed.seek(0)
                lines = printed.read().partition(_CHANGES)[2].splitlines()[1:]
            if not has_failed:
                changes = itertools.takewhile(lambda line: line.startswith("  ") and line.strip(), lines)
                self.status["changes"] = [line.strip() for line in changes] or [
                    f"The new labels are in {target}."
                ]
                self._on_done()
        except (WiserError, OSError) as error:
            has_failed = True
            self.status["log"].append(str(error))
        self.status["state"] = "failed" if has_failed else "done"
