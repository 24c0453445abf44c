"""Runs `wiser label` for the review page, in a process of its own, so that edited rules are read afresh."""

import itertools
import shlex
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from wiser_ext.core.errors import WiserError
from wiser_ext.core.storage import read_json
from wiser_ext.pipeline.workbench import labels_folder

_CHANGES = "Since the last run:"


class Relabelling:
    def __init__(self, folder: Path, corrections: Path, on_done: Callable[[Path], None]) -> None:
        self._folder, self._corrections, self._on_done = folder, corrections, on_done
        self._config = folder / "config.json"
        # A training run keeps the labels that it trained on.
        is_training = labels_folder(folder) != folder
        self._target = (
            folder.resolve().with_name(f"{folder.resolve().name}-labels") if is_training else folder
        )
        self._tagger = folder if is_training else folder.parent / "tagger"
        self.status: dict[str, Any] = {"state": "idle", "log": [], "changes": []}

    def training_command(self) -> str | None:
        if not self._config.exists() or "model" not in read_json(self._config):
            return None
        return shlex.join(
            map(str, ["wiser", "train", self._config, "-s", self._tagger, "--corrections", self._corrections])
        )

    def start(self) -> None:
        if self.status["state"] != "running":
            self.status = {"state": "running", "log": [], "changes": []}
            threading.Thread(target=self._run, daemon=True).start()

    def _run(self) -> None:
        command = [sys.executable, "-m", "wiser_ext", "label", str(self._config), "-s", str(self._target)]
        command += ["--corrections", str(self._corrections)] if self._corrections.exists() else []
        try:
            with (
                tempfile.TemporaryFile("w+") as printed,
                subprocess.Popen(
                    command, stdout=printed, stderr=subprocess.PIPE, text=True, errors="replace"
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
                    f"The new labels are in {self._target}."
                ]
                self._on_done(self._target)
        except (WiserError, OSError) as error:
            has_failed = True
            self.status["log"].append(str(error))
        self.status["state"] = "failed" if has_failed else "done"
