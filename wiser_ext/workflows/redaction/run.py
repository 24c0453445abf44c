"""Writes the copies of a file or a folder, and goes on where a killed run stopped."""

import gzip
import itertools
import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePath
from typing import Any, BinaryIO, NamedTuple, cast

from wiser_ext.core.cache import content_key
from wiser_ext.core.errors import DataError, WiserError, counted
from wiser_ext.core.progress import with_progress
from wiser_ext.core.storage import flush, locked, remove, scratch_folder
from wiser_ext.core.user_files import file_stamp, package_stamp
from wiser_ext.documents.copies.base import Choices
from wiser_ext.documents.copies.labels import Hidden, hidden_in
from wiser_ext.documents.readers import any_format
from wiser_ext.documents.readers.folders import document_names, printable
from wiser_ext.documents.readers.source import Source
from wiser_ext.workflows.redaction.names import CopyNames
from wiser_ext.workflows.redaction.redactor import Redactor
from wiser_ext.workflows.redaction.report import add_findings
from wiser_ext.workflows.redaction.run_batches import Job, Step, redacted, steps_of
from wiser_ext.workflows.redaction.run_folders import (
    check_folders,
    copies_in,
    move,
    private_folder_of,
    remove_empty_folders,
)
from wiser_ext.workflows.redaction.run_journal import Entry, Journal, opened_journal

logger = logging.getLogger(__name__)

REPORT = "report.json"
_STATE_PREFIX = "unfinished-"
_LARGE_FILE_BYTES = 500_000
_MOST_NAMED_PROBLEMS = 10


class CopiedFile(NamedTuple):
    """What became of one file. Both paths are relative."""

    source: str
    copy: str | None
    findings: dict[str, Any]
    left_out: list[str]
    notes: list[str]
    problem: str | None  # Why there is no copy.


@contextmanager
def copy_all(
    path: Path,
    folder: Path,
    redactor: Redactor,
    *,
    with_key: bool = False,
    force: bool = False,
    format: str | None = None,
    drop: Sequence[str] = (),
    keep: Sequence[str] = (),
) -> Iterator["Run"]:
    """Copies each file into `folder`. The block writes the report, and then the run's secrets are deleted."""
    names = document_names(path) if path.is_dir() else [Path(path.name)]
    check_folders(path, folder, names if path.is_dir() else ())
    choices = Choices(any_format(format, redactor.reader), drop, keep)
    settings = content_key(package_stamp(), redactor.settings, with_key, format, sorted(drop), sorted(keep))
    private_folder = private_folder_of(folder)
    private_folder.mkdir(0o700, parents=True, exist_ok=True)
    with locked(private_folder, folder), opened_journal(private_folder) as journal:
        run = Run(path, names, folder, journal, settings)
        # New surrogates would not match those of a finished run, whose secret is gone.
        can_add = redactor.settings.get("style") != "surrogate" or run.state_folder.exists()
        run.clear_out_of_date(force, can_add)
        run.copy(redactor, choices, with_key)
        run.check_any_copied()
        yield run
        run.forget(with_key)


class Run:
    def __init__(
        self, path: Path, names: Sequence[PurePath], folder: Path, journal: Journal, settings: str
    ) -> None:
        self._path = path
        self._is_folder = path.is_dir()
        self._real_path = path.resolve() if self._is_folder else path.parent.resolve() / path.name
        self._root = self._real_path if self._is_folder else self._real_path.parent
        self._stamps = {name: _stamp_of(self._root / name) for name in names}
        self._of_folder: dict[str, Any] = {}
        self._folder = folder
        self._journal = journal
        self._settings = settings
        self._entries: dict[PurePath, Entry] = {}  # Of the files that are done.
        self._other_copies: list[PurePath] = []  # Those of other inputs, with the same settings.
        self.private_folder = private_folder_of(folder)
        self.state_folder = self.private_folder / (
            _STATE_PREFIX + content_key(settings, str(self._real_path))[:16]
        )

    def files(self) -> Iterator[CopiedFile]:
        for name in self._stamps:
            copy = self._entries[name].copy
            details = self._journal.details(self._root / name)
            yield CopiedFile(printable(name.as_posix()), copy and printable(copy), **details)

    def clear_out_of_date(self, force: bool, can_add: bool) -> None:
        """Deletes, before any is written, the earlier copies that would pass for this run's."""
        digests = copies_in(self._folder, self._journal, force)
        entries = self._journal.entries()
        others = {}
        for source, entry in entries.items():
            is_there = entry.copy is not None and digests.get(entry.copy) == entry.digest
            if source.is_relative_to(self._real_path):
                name = source.relative_to(self._root)
                is_current = entry.settings == self._settings and entry.stamp == self._stamps.get(name)
                if is_current and (is_there or (entry.copy is None and not can_add)):
                    self._entries[name] = entry
            elif is_there and entry.settings == self._settings:
                others[source] = entry
            elif is_there and not force:
                raise WiserError(
                    f"{self._folder} holds copies of other files, such as {source}, that were made with "
                    "other settings. Name another folder, or pass --force to delete them."
                )
        if not can_add and len(self._entries) < len(self._stamps):
            self._entries.clear()
        self._other_copies = [PurePath(entry.copy) for entry in others.values() if entry.copy]
        current = others | {self._root / name: entry for name, entry in self._entries.items()}
        for copy in digests.keys() - {entry.copy for entry in current.values()}:
            (self._folder / copy).unlink()
            remove_empty_folders(self._folder, copy)
        for source in entries.keys() - current.keys():
            self._journal.remove(source)
        for state_folder in list(self.private_folder.glob(f"{_STATE_PREFIX}*")):
            if state_folder != self.state_folder:
                remove(state_folder)
        if not self.state_folder.exists():
            self._journal.remove_passages()
        self._journal.commit()
        remove(self.private_folder / REPORT)

    def copy(self, redactor: Redactor, choices: Choices, with_key: bool) -> None:
        self._names = CopyNames(self._stamps, self._other_copies)
        pending = [name for name in self._stamps if name not in self._entries]
        if self._entries:
            logger.info("Skipped %s, which an earlier run finished.", counted(len(self._entries), "file"))
        with scratch_folder(self.private_folder) as self._scratch:
            for name in sorted(self._entries):
                self._names.learn(name, (Hidden(*hidden) for hidden in self._entries[name].hidden))
            self._rename(sorted(self._entries))
            if not pending:
                return
            self.state_folder.mkdir(exist_ok=True)
            with redactor.open(self.state_folder):
                jobs = map(self._job_for, with_progress(pending, "Redacting files"))
                steps = (step for job in jobs for step in _with_bar(job, steps_of(job, choices)))
                finished = redacted(steps, redactor, self._journal, with_key)
                for job, steps_of_job in itertools.groupby(finished, key=lambda step: step.job):
                    self._write(job, steps_of_job)

    def _job_for(self, name: PurePath) -> Job:
        if self._is_folder:
            source = Source(self._path / name, name_in_folder=printable(name.as_posix()))
            source.of_folder = self._of_folder
        else:
            source = Source(self._path)
        stamp = self._stamps[name]
        is_large = bool(stamp) and stamp[0] > _LARGE_FILE_BYTES / (
            5 if name.suffix in (".gz", ".xlsx", ".parquet") else 1
        )
        return Job(name, source, stamp, content_key(str(name), stamp)[:16] if is_large else None)

    def _write(self, job: Job, steps: Iterable[Step]) -> None:
        """A copy is written in the private folder, and joins the others only when it is whole."""
        staged = self._scratch / "copy"
        findings: dict[str, Any] = {}
        hidden: dict[tuple[str, bool], Hidden] = {}
        with _opened(staged, job) as file:
            for step in steps:
                if step.passage and step.edits:
                    findings = add_findings(findings, step.findings)
                    for match in hidden_in(step.passage.texts, step.edits, self._names.keys):
                        hidden.setdefault((match.key, match.is_telling), match)
                _put(step, file)
        copier = None if job.problem else job.copier
        suffix = copier.suffix if copier else None
        self._rename(self._names.learn(job.name, hidden.values()))
        entry = Entry(self._settings, job.stamp, None, "", suffix, list(map(list, hidden.values())))
        details = {
            "findings": {},
            "left_out": [],
            "notes": [],
            "problem": job.problem and printable(job.problem),
        }
        if copier is None:
            if self._is_folder:
                logger.warning("Left out: %s", details["problem"])
            self._entries[job.name] = entry
            self._journal.put(self._root / job.name, entry, details)
            return
        details["findings"] = findings
        details["left_out"] = copier.listed_left_out()
        details["notes"] = [copier.note] if copier.note else []
        flush(staged)
        self._publish(job.name, staged, entry._replace(digest=file_stamp(str(staged))), details)

    def _publish(
        self, name: PurePath, staged: Path, entry: Entry, details: dict[str, Any] | None = None
    ) -> None:
        copy = self._names.name_of(name, entry.suffix).as_posix()
        self._entries[name] = entry._replace(copy=copy)
        self._journal.put(self._root / name, self._entries[name], details)
        self._journal.commit()
        move(staged, self._folder / copy)

    def _rename(self, names: Iterable[PurePath]) -> None:
        """All leave their old names first, since one may be about to take another's."""
        leaving = []
        for name in names:
            entry = self._entries.get(name)
            if entry and entry.copy and entry.copy != self._names.name_of(name, entry.suffix).as_posix():
                move(self._folder / entry.copy, self._scratch / str(len(leaving)))
                remove_empty_folders(self._folder, entry.copy)
                leaving.append(name)
        for number, name in enumerate(leaving):
            self._publish(name, self._scratch / str(number), self._entries[name])

    def check_any_copied(self) -> None:
        if any(entry.copy for entry in self._entries.values()):
            return
        problems = [str(file.problem) for file in itertools.islice(self.files(), _MOST_NAMED_PROBLEMS)]
        self.forget(with_key=True)
        heading = [f"Nothing in the folder {self._path} can be copied:"] if self._is_folder else []
        raise DataError("\n  ".join([*heading, *problems]))

    def forget(self, with_key: bool) -> None:
        """Deletes all that could undo the replacements."""
        remove(self.state_folder)
        self._journal.remove_passages()
        for name, entry in self._entries.items() if with_key else ():
            self._journal.put(self._root / name, entry._replace(stamp=[-1], hidden=[]), {"findings": None})
        self._journal.commit()


def _stamp_of(path: Path) -> list[int]:
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError:
        return []
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def _with_bar(job: Job, steps: Iterator[Step]) -> Iterator[Step]:
    """A large file has a bar of its own, for its lines."""
    first = next(steps)
    yield first
    if job.resume_key and job.copier and first.passage and not job.problem:
        lines = job.copier.count_lines()
        for per_cent in with_progress(range(1, 101), f"Per cent of {job.source.file_name}"):
            for step in steps:
                yield step
                if step.passage and 100 * step.passage.line >= per_cent * lines:
                    break
    yield from steps


@contextmanager
def _opened(path: Path, job: Job) -> Iterator[BinaryIO]:
    with ExitStack() as stack:
        file: BinaryIO = stack.enter_context(path.open("wb"))
        if job.name.suffix.lower() == ".gz" and job.copier and not job.copier.suffix:
            # By default gzip would store a name and the time.
            file = cast(BinaryIO, stack.enter_context(gzip.GzipFile("", "wb", fileobj=file, mtime=0)))
        yield file


def _put(step: Step, file: BinaryIO) -> None:
    job = step.job
    if job.problem or job.copier is None:
        return
    try:
        if step.passage:
            job.copier.put(step.passage, step.edits or [], file)
        else:
            job.copier.finish(file)
    except OSError:
        raise  # A full disk is not this file's fault, and the next one would fare no better.
    except Exception as error:
        job.fail(error)
