"""Runs commands for the review page, each in a process of its own, so that edited rules are read afresh."""

import atexit
import itertools
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from wiser_ext.core.config.registry import importable, registering_modules
from wiser_ext.core.errors import WiserError
from wiser_ext.core.paths import absolute, relative_path
from wiser_ext.tasks.run import CONFIG, Run
from wiser_ext.workflows.reviewing.files import Review

Name = Literal["label", "train", "distil", "entities"]

_CHANGES = "Since the last run:"
_RESULTS = ("Estimated F1", "The student")  # The starts of the printed lines that the page repeats.
_PROGRESS = re.compile(r"(.+): (\d+) of (\d+), about (.+) left\.")


class Jobs:
    """One at a time."""

    def __init__(self, review: Review, on_labelled: Callable[[], None]) -> None:
        self._review, self._on_labelled = review, on_labelled
        self._packages = importable(
            [*review.run.packages, *registering_modules()], [str(self._start), *sys.path]
        )
        # A run whose config was a dictionary has only its own copy.
        self._file = (review.origin and review.origin.file) or review.run.folder / CONFIG
        self.tagger, self.entities = Run(review.tagger), review.scratch / "entities.xlsx"
        self.student = Run(review.tagger.with_name("student"))
        self.status: dict[str, Any] = {
            "name": None,
            "state": "idle",
            "log": [],
            "changes": [],
            "progress": None,
        }
        self._process: subprocess.Popen[str] | None = None
        atexit.register(self.stop)

    def training_command(self) -> str | None:
        """To be pasted in the folder that the review was started in."""
        if "model" not in self._review.config:
            return None
        command = shlex.join(["wiser", *self._arguments("train")])
        return command if self._start == Path.cwd() else f"cd {shlex.quote(str(self._start))} && {command}"

    def start(self, name: Name) -> None:
        if self.status["state"] == "running":
            raise WiserError("Another job is running. Wait for it, or stop it.")
        self.status = {"name": name, "state": "running", "log": [], "changes": [], "progress": None}
        threading.Thread(target=self._do, args=[name], daemon=True).start()

    def stop(self) -> None:
        if self._process is not None:
            self._process.terminate()

    @property
    def _start(self) -> Path:
        """Where the config's relative paths start. A movable task has none."""
        review = self._review
        return Path.cwd() if review.task and review.task.is_movable else review.working_folder

    def _arguments(self, name: Name) -> list[str]:
        review, packages = (
            self._review,
            [word for name in self._packages for word in ("--include-package", name)],
        )
        if name in ("entities", "distil"):
            model = str(absolute(review.tagger if self.tagger.archive.exists() else review.labels))
            text, options = review.config["train_data_path"], ["--trust-rules", *packages]
            if name == "entities":
                return ["predict", model, text, "--output-file", str(self.entities), "--force", *options]
            if review.corrections.exists():
                options += ["--corrections", str(absolute(review.corrections))]
            return [name, model, "--text", text, "-s", str(absolute(self.student.folder)), *options]
        places = [relative_path(self._file, self._start), "-s"]
        places.append(relative_path(review.labels if name == "label" else review.tagger, self._start))
        if name == "train" and review.task and review.tagger.resolve() == review.task.tagger.resolve():
            places = [relative_path(review.task.folder, self._start)]
        options, overrides = [], dict(review.origin.overrides if review.origin else {})
        is_own = (
            review.named_corrections and review.corrections.resolve() == review.named_corrections.resolve()
        )
        if (overrides.pop("dataset_reader.corrections", None) or not is_own) and review.corrections.exists():
            options += ["--corrections", relative_path(review.corrections, self._start)]
        if overrides:
            options += ["--overrides", json.dumps(overrides, ensure_ascii=False)]
        return [name, *places, *options, *packages]

    def _do(self, name: Name) -> None:
        status = self.status
        try:
            if name == "label" or (name != "train" and not self.tagger.archive.exists()):
                lines = self._call("label").partition(_CHANGES)[2].splitlines()[1:]
                changes = itertools.takewhile(lambda line: line.startswith("  ") and line.strip(), lines)
                status["changes"] = [line.strip() for line in changes]
                self._on_labelled()
            if name != "label":
                printed = self._call(name).splitlines()
                status["changes"] += [line for line in printed if line.startswith(_RESULTS)]
        except subprocess.CalledProcessError as error:
            status |= {"state": "stopped" if error.returncode in (-15, 143) else "failed", "progress": None}
        except (WiserError, OSError) as error:
            status |= {"state": "failed", "progress": None, "log": [*status["log"], str(error)]}
        else:
            status |= {"state": "done", "progress": None}

    def _call(self, name: Name) -> str:
        """Gives what the command printed. Its log goes to the status as it comes."""
        command = [sys.executable, "-m", "wiser_ext", *self._arguments(name)]
        environment = os.environ | {"WISER_PROGRESS_SECONDS": "1", "PYTHONIOENCODING": "utf-8"}
        with tempfile.TemporaryFile("w+", encoding="utf-8") as printed:
            with subprocess.Popen(
                command,
                stdout=printed,
                stderr=subprocess.PIPE,
                encoding="utf-8",
                errors="replace",
                cwd=self._start,
                env=environment,
            ) as self._process:
                for line in map(str.rstrip, self._process.stderr or ()):
                    if found := _PROGRESS.fullmatch(line):
                        self.status["progress"] = dict(
                            zip(("step", "done", "total", "left"), found.groups(), strict=True)
                        )
                    else:
                        self.status["log"].append(line)
            if self._process.returncode:
                raise subprocess.CalledProcessError(self._process.returncode, command)
            printed.seek(0)
            return printed.read()
