"""Writes each copy in the private folder, and lets it join the others under its name when it is whole."""

import gzip
import logging
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any, BinaryIO, cast

from wiser_ext.core.storage import flush
from wiser_ext.core.user_files import file_stamp
from wiser_ext.documents.copies.labels import Hidden, hidden_in
from wiser_ext.documents.readers.folders import printable
from wiser_ext.workflows.redaction.names import CopyNames
from wiser_ext.workflows.redaction.report import add_findings
from wiser_ext.workflows.redaction.run_batches import Job, Step
from wiser_ext.workflows.redaction.run_folders import move, remove_empty_folders
from wiser_ext.workflows.redaction.run_journal import Entry, Journal, digest_of

logger = logging.getLogger(__name__)


@dataclass
class CopyWriter:
    root: Path  # The folder that the files' names start from.
    folder: Path
    scratch: Path
    settings: str
    journal: Journal
    names: CopyNames
    entries: dict[PurePath, Entry]  # Of the files that are done. It adds to them.

    def recall_names(self) -> None:
        """Learns again what an earlier run has hidden, and names its copies anew."""
        keys = {digest_of(key): key for key in self.names.keys} if self.entries else {}
        for name in sorted(self.entries):
            known = (hidden for hidden in self.entries[name].hidden if hidden[0] in keys)
            self.names.learn(name, (Hidden(keys[digest], *rest) for digest, *rest in known))
        self._rename(sorted(self.entries))

    def write(self, job: Job, steps: Iterable[Step]) -> None:
        staged = self.scratch / "copy"
        findings: dict[str, Any] = {}
        hidden: dict[tuple[str, bool], Hidden] = {}
        with _opened(staged, job) as file:
            for step in steps:
                _put(step, file)
                if job.copier and step.passage and step.edits and not job.problem:
                    findings = add_findings(findings, step.findings)
                    parts = job.copier.hidden_parts(step.passage, step.edits)
                    for match in hidden_in(parts, self.names.keys):
                        hidden.setdefault((match.key, match.is_telling), match)
        self._rename(self.names.learn(job.name, hidden.values()))
        entry = Entry(self.settings, job.stamp, [[digest_of(key), *rest] for key, *rest in hidden.values()])
        if job.problem or not job.copier:
            self._leave_out(job, entry)
            return
        details = {
            "findings": findings,
            "left_out": job.copier.listed_left_out(),
            "notes": [job.copier.note] if job.copier.note else [],
            "problem": None,
        }
        flush(staged)
        entry = entry._replace(digest=file_stamp(str(staged)), suffix=job.copier.suffix)
        self._publish(job.name, staged, entry, details)

    def _leave_out(self, job: Job, entry: Entry) -> None:
        problem = printable(job.problem or "")
        if job.source.name_in_folder:
            logger.warning("Left out: %s", problem)
        self.entries[job.name] = entry
        self.journal.put(
            self.root / job.name, entry, {"findings": {}, "left_out": [], "notes": [], "problem": problem}
        )

    def _publish(
        self, name: PurePath, staged: Path, entry: Entry, details: dict[str, Any] | None = None
    ) -> None:
        copy = self.names.name_of(name, entry.suffix).as_posix()
        self.entries[name] = entry._replace(copy=copy)
        self.journal.put(self.root / name, self.entries[name], details)
        self.journal.commit()
        move(staged, self.folder / copy)

    def _rename(self, names: Iterable[PurePath]) -> None:
        """All leave their old names first, since one may be about to take another's."""
        leaving: list[PurePath] = []
        for name in names:
            entry = self.entries.get(name)
            if entry and entry.copy and entry.copy != self.names.name_of(name, entry.suffix).as_posix():
                move(self.folder / entry.copy, self.scratch / str(len(leaving)))
                remove_empty_folders(self.folder, entry.copy)
                leaving.append(name)
        for number, name in enumerate(leaving):
            self._publish(name, self.scratch / str(number), self.entries[name])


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
