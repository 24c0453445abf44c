"""Writes the copies of a file or a folder, and goes on where a killed run stopped."""

import itertools
import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from wiser_ext.core.cache import content_key
from wiser_ext.core.errors import DataError, WiserError, counted
from wiser_ext.core.office_files import WORKBOOK_SUFFIXES
from wiser_ext.core.progress import with_progress
from wiser_ext.core.storage import locked, remove, scratch_folder
from wiser_ext.core.user_files import package_stamp
from wiser_ext.documents.copies.base import Choices
from wiser_ext.documents.readers import any_format
from wiser_ext.documents.readers.folders import document_names, printable
from wiser_ext.documents.readers.source import Source
from wiser_ext.workflows.redaction.names import CopyNames
from wiser_ext.workflows.redaction.redactor import Redactor
from wiser_ext.workflows.redaction.run_batches import Job, redacted, steps_of
from wiser_ext.workflows.redaction.run_folders import (
    check_folders,
    copies_in,
    private_folder_of,
    remove_empty_folders,
)
from wiser_ext.workflows.redaction.run_journal import Entry, Journal, digest_of, opened_journal
from wiser_ext.workflows.redaction.run_writer import CopyWriter

logger = logging.getLogger(__name__)

REPORT = "report.json"
_STATE_PREFIX = "unfinished-"
_LARGE_FILE_BYTES = 500_000
_USUAL_PACKING = 5  # So many times larger is the text in a packed file.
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
    choices = Choices(any_format(format, redactor.reader), drop, keep, set())
    settings = content_key(package_stamp(), redactor.settings, with_key, format, sorted(drop), sorted(keep))
    private_folder = private_folder_of(folder)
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
    """The steps of `copy_all`, and then its result."""

    def __init__(
        self, path: Path, names: Sequence[PurePath], folder: Path, journal: Journal, settings: str
    ) -> None:
        self._path = path
        self._is_folder = path.is_dir()
        self._root = (path if self._is_folder else path.parent).resolve()
        self._stamps = {name: _stamp_of(self._root / name) for name in names}
        self._of_folder: dict[str, Any] = {}
        self._folder = folder
        self._journal = journal
        self._settings = settings
        self._entries: dict[PurePath, Entry] = {}  # Of the files that are done.
        self._other_copies: list[PurePath] = []  # Those of other inputs, with the same settings.
        self.private_folder = private_folder_of(folder)
        self.state_folder = self.private_folder / (_STATE_PREFIX + digest_of(f"{settings} {path.resolve()}"))

    def files(self) -> Iterator[CopiedFile]:
        for name in self._stamps:
            copy = self._entries[name].copy
            details = self._journal.details(self._root / name)
            yield CopiedFile(printable(name.as_posix()), copy and printable(copy), **details)

    def clear_out_of_date(self, force: bool, can_add: bool) -> None:
        """Deletes, before any is written, the earlier copies that would pass for this run's."""
        digests = copies_in(self._folder, self._journal, force)
        entries = self._journal.entries()
        names = {digest_of(self._root / name): name for name in self._stamps}
        others = {}  # Their files are another input's. Or they are gone, and a copy may be all that is left.
        for source, entry in entries.items():
            is_there = entry.copy is not None and digests.get(entry.copy) == entry.digest
            if name := names.get(source):
                is_current = entry.settings == self._settings and entry.stamp == self._stamps[name]
                if is_current and (is_there or (entry.copy is None and not can_add)):
                    self._entries[name] = entry
            elif is_there and entry.settings == self._settings:
                others[source] = entry
            elif is_there and not force:
                raise WiserError(
                    f"{self._folder} holds copies of other files, such as {entry.copy}, that were made "
                    "with other settings. Name another folder, or pass --force to delete them."
                )
        if not can_add and len(self._entries) < len(self._stamps):
            self._entries.clear()
        if others:
            logger.info("%s keeps its copies of %s.", self._folder, counted(len(others), "other file"))
        self._other_copies = [PurePath(entry.copy) for entry in others.values() if entry.copy]
        current = others | {digest_of(self._root / name): entry for name, entry in self._entries.items()}
        for copy in digests.keys() - {entry.copy for entry in current.values()}:
            (self._folder / copy).unlink()
            remove_empty_folders(self._folder, copy)
        for source in entries.keys() - current.keys():
            self._journal.remove(source)
        self._clear_private_folder()

    def _clear_private_folder(self) -> None:
        for state_folder in list(self.private_folder.glob(f"{_STATE_PREFIX}*")):
            if state_folder != self.state_folder:
                remove(state_folder)
        if not self.state_folder.exists():
            self._journal.remove_passages()
        self._journal.commit()
        remove(self.private_folder / REPORT)

    def copy(self, redactor: Redactor, choices: Choices, with_key: bool) -> None:
        pending = [name for name in self._stamps if name not in self._entries]
        if self._entries:
            logger.info("Skipped %s, which an earlier run finished.", counted(len(self._entries), "file"))
        names = CopyNames(self._stamps, self._other_copies)
        with scratch_folder(self.private_folder) as scratch:
            writer = CopyWriter(
                self._root, self._folder, scratch, self._settings, self._journal, names, self._entries
            )
            writer.recall_names()
            if not pending:
                return
            self.state_folder.mkdir(exist_ok=True)
            with redactor.open(self.state_folder):
                jobs = map(self._job_for, with_progress(pending, "Redacting files"))
                steps = (step for job in jobs for step in steps_of(job, choices))
                finished = redacted(steps, redactor, self._journal, with_key)
                for job, steps_of_job in itertools.groupby(finished, key=lambda step: step.job):
                    writer.write(job, steps_of_job)
        for name in (*choices.drop, *choices.keep):
            if len(pending) == len(self._stamps) and name.strip().casefold() not in choices.names_met:
                logger.warning("No file has a column or a key named '%s'. Check its spelling.", name)

    def _job_for(self, name: PurePath) -> Job:
        if self._is_folder:
            source = Source(self._path / name, name_in_folder=printable(name.as_posix()))
            source.of_folder = self._of_folder
        else:
            source = Source(self._path)
        stamp = self._stamps[name]
        size = stamp[0] if stamp else 0
        if name.suffix.lower() in (".gz", ".parquet", *WORKBOOK_SUFFIXES):
            size *= _USUAL_PACKING
        resume_key = digest_of(f"{name} {stamp}") if size > _LARGE_FILE_BYTES else None
        return Job(name, source, stamp, resume_key)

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
    of_brats_text = _stamp_of(path.with_suffix(".txt")) if path.suffix == ".ann" else []
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns, *of_brats_text]
