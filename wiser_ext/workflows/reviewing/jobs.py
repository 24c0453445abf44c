"""The jobs of the review page, one at a time. Their state is on disk, so it outlasts the server."""

import json
import shlex
import subprocess
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout

from wiser_ext.core.config.registry import importable, registering_modules
from wiser_ext.core.errors import WiserError
from wiser_ext.core.paths import absolute, relative_path
from wiser_ext.core.storage import Format, read_json, write_json
from wiser_ext.tasks.run import CONFIG
from wiser_ext.workflows.reviewing.downloads import Downloads, summary_of
from wiser_ext.workflows.reviewing.files import Review
from wiser_ext.workflows.reviewing.worker import Event, Name, Order, Worker

FORMAT = Format("wiser review job", 1)

JobName = Literal["label", "train", "distil", "entities", "documents", "redact"]

_CORRECTIONS = "dataset_reader.corrections"
_IDLE: dict[str, Any] = {"name": None, "state": "idle", "changes": [], "error": None}
_LOG_BYTES = 20_000
_SECONDS_TO_END = 5
_SECONDS_TO_GET_THE_LOCK = 0.5  # Another server holds it for a moment when it only looks.


class Jobs:
    """A job is `running`, and then `done`, `failed`, `stopped` by the person, `killed` by something else, or
    `interrupted` by the end of its server."""

    def __init__(self, review: Review, downloads: Downloads, on_labelled: Callable[[], None]) -> None:
        self._review = review
        self._downloads = downloads
        self._on_labelled = on_labelled
        self._state_file = review.folders.jobs / "job.json"
        self._log_file = review.folders.jobs / "job.log"
        # A server holds it while its job runs. The system frees the lock of one that dies.
        self._lock = FileLock(review.folders.jobs / "job.lock", thread_local=False)
        self._guard = threading.Lock()
        self._job: _Job | None = None
        self._voter: Worker | None = None
        # A movable task has no relative paths in its config.
        is_movable = review.task is not None and review.task.is_movable
        self._working_folder = Path.cwd() if is_movable else review.working_folder
        # A run whose config was a dictionary has only its own copy.
        self._config_file = (review.origin and review.origin.file) or review.run.folder / CONFIG
        modules = [*review.run.packages, *registering_modules()]
        self._packages = importable(modules, [str(self._working_folder), *sys.path])

    def status(self) -> dict[str, Any]:
        """The last job's `name`, `state`, `progress`, `changes`, `error`, and the end of its `log`."""
        with self._guard:
            job = self._job
            state = dict(job.state) if job else self._stored_state()
        progress = job.progress if job and state["state"] == "running" else None
        return state | {"progress": progress, "log": self._end_of_log()}

    def start(self, name: JobName, choices: dict[str, Any] | None = None) -> None:
        labels_first = name == "label" or (name != "train" and not self._downloads.paths["train"].exists())
        if labels_first and self._voter is not None:
            raise WiserError("The rest of the text is still being read. Try again when that is done.")
        with self._guard:
            self._take_lock()
            try:
                made_from = self._downloads.sources_now()
                state = _IDLE | {"name": name, "state": "running"}
                write_json(self._state_file, FORMAT.stamp() | state)
                with self._log_file.open("wb") as log:
                    worker = Worker(self._order(name, self._review.folders.labels, choices), log)
            except BaseException:
                self._lock.release()
                raise
            self._job = _Job(worker, state, made_from, self._follow)

    def stop(self, ending: str = "stopped") -> None:
        """It returns when the job has ended."""
        if job := self._job:
            job.ending = ending
            job.worker.stop()
            job.thread.join(_SECONDS_TO_END)
        elif ending == "stopped" and self.status()["state"] == "running":
            raise WiserError("Another `wiser review` of this task runs that job. Stop it in that one's page.")

    def close(self) -> None:
        self.stop("interrupted")
        if voter := self._voter:
            voter.stop()

    def read_the_rest(self) -> None:
        """Labels all of a long text for the page. Nobody has asked for it, so it leaves no state."""
        self._voter = Worker(self._order("vote", self._review.votes_folder), subprocess.DEVNULL)
        try:
            outcome = {key: value for event in self._voter.events() for key, value in event.items()}
        finally:
            self._voter = None
        if "done" not in outcome:
            raise WiserError(outcome.get("error", "The process that read it was killed."))

    def training_command(self) -> str | None:
        """It does what Train does, if it is pasted in the folder that the review was started in."""
        review = self._review
        if "model" not in review.config:
            return None
        if review.task and review.folders.tagger.resolve() == review.task.tagger.resolve():
            words = [self._relative(review.task.folder)]
        else:
            words = [self._relative(self._config_file), "-s", self._relative(review.folders.tagger)]
        overrides = self._overrides()
        if _CORRECTIONS in overrides:
            words += ["--corrections", overrides.pop(_CORRECTIONS)]
        if overrides:
            words += ["--overrides", json.dumps(overrides, ensure_ascii=False)]
        for package in self._packages:
            words += ["--include-package", package]
        command = shlex.join(["wiser", "train", *words])
        if self._working_folder == Path.cwd():
            return command
        return f"cd {shlex.quote(str(self._working_folder))} && {command}"

    def _order(self, name: Name, labels: Path, choices: dict[str, Any] | None = None) -> Order:
        folders = self._review.folders
        return Order(
            name,
            working_folder=str(self._working_folder),
            config_file=self._relative(self._config_file),
            overrides=self._overrides(),
            packages=self._packages,
            labels=self._relative(labels),
            shown_labels=self._relative(self._review.labels_to_show),
            tagger=self._relative(folders.tagger),
            student=self._relative(folders.student),
            download=str(absolute(self._downloads.paths.get(name, folders.jobs))),
            choices=choices or {},
        )

    def _overrides(self) -> dict[str, Any]:
        """Those of the run, with the review's answers in place of any others."""
        review = self._review
        overrides = dict(review.origin.overrides if review.origin else {})
        was_overridden = overrides.pop(_CORRECTIONS, None) is not None
        named = review.named_corrections
        is_named = named is not None and named.resolve() == review.corrections.resolve()
        if (was_overridden or not is_named) and review.corrections.exists():
            overrides[_CORRECTIONS] = self._relative(review.corrections)
        return overrides

    def _relative(self, path: Path) -> str:
        return relative_path(path, self._working_folder)

    def _follow(self, job: "_Job") -> None:
        try:
            for event in job.worker.events():
                self._take_in(job, event)
        except Exception as error:  # The page must never show a job as running that nobody follows.
            job.worker.stop()
            job.ending = "failed"
            job.state["error"] = str(error)
        with self._guard:
            try:
                write_json(self._state_file, FORMAT.stamp() | job.state | {"state": job.ending})
            finally:
                self._job = None
                self._lock.release()

    def _take_in(self, job: "_Job", event: Event) -> None:
        if "progress" in event:
            job.progress = event["progress"]
        elif "rule_files" in event:
            job.made_from["rules"] |= event["rule_files"]
        elif "changes" in event:
            job.state["changes"] = event["changes"]
            self._on_labelled()
        elif "metrics" in event:
            self._downloads.record(job.state["name"], job.made_from, event["metrics"])
            job.state["changes"] = [*job.state["changes"], summary_of(event["metrics"])]
        elif "error" in event:
            job.state["error"] = event["error"]
            job.ending = "failed"
        else:
            job.ending = "done"

    def _take_lock(self) -> None:
        busy = WiserError("Another job is running. Wait for it, or stop it.")
        if self._job is not None:
            raise busy
        self._review.folders.jobs.mkdir(exist_ok=True)
        try:
            self._lock.acquire(timeout=_SECONDS_TO_GET_THE_LOCK)
        except Timeout:
            raise busy from None

    def _stored_state(self) -> dict[str, Any]:
        state = self._read_state()
        if state["state"] != "running":
            return state
        try:
            with self._lock.acquire(timeout=0):
                state = self._read_state()  # Another server's job may have ended just now.
        except Timeout:
            return state
        return state | {"state": "interrupted"} if state["state"] == "running" else state

    def _read_state(self) -> dict[str, Any]:
        if not self._state_file.exists():
            return _IDLE
        stored = read_json(self._state_file)
        FORMAT.verify(stored, self._state_file)
        return {key: stored.get(key, default) for key, default in _IDLE.items()}

    def _end_of_log(self) -> list[str]:
        if not self._log_file.exists():
            return []
        with self._log_file.open("rb") as log:
            log.seek(max(self._log_file.stat().st_size - _LOG_BYTES, 0))
            return log.read().decode(errors="replace").splitlines()


class _Job:
    """A job that this server runs, and the thread that follows it."""

    def __init__(
        self,
        worker: Worker,
        state: dict[str, Any],
        made_from: dict[str, Any],
        follow: Callable[["_Job"], None],
    ) -> None:
        self.worker = worker
        self.state = state
        self.made_from = made_from
        self.progress: dict[str, Any] | None = None
        self.ending = "killed"  # Unless the worker, the person or the server says otherwise.
        self.thread = threading.Thread(target=follow, args=[self], daemon=True)
        self.thread.start()
