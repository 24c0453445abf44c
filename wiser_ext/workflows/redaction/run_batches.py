"""Reads file after file, and has their passages redacted in batches that reach across the files."""

import itertools
import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from wiser_ext.core.errors import WiserError
from wiser_ext.core.progress import with_progress
from wiser_ext.documents.copies.base import Choices, Copier, Edit, Passage
from wiser_ext.documents.copies.formats import copier_for
from wiser_ext.documents.readers.folders import check_is_file
from wiser_ext.documents.readers.source import Source
from wiser_ext.workflows.redaction.redactor import Redactor
from wiser_ext.workflows.redaction.report import findings
from wiser_ext.workflows.redaction.run_journal import Journal

logger = logging.getLogger(__name__)

_BATCH_CHARACTERS = 200_000
_CHARACTERS_PER_STEP = 40  # So that a batch of empty rows or files ends too.
_HELD_BYTES_PER_CHARACTER = 100  # A batch holds 20 MB of open files at most.


@dataclass(eq=False)
class Job:
    """One file on its way to a copy."""

    name: PurePath
    source: Source
    stamp: list[int]
    resume_key: str | None  # A large file's passages are journalled under it, so that a kill loses few.
    copier: Copier | None = None
    problem: str | None = None

    def fail(self, error: Exception) -> None:
        logger.debug("%s could not be copied.", self.source.name, exc_info=error)
        unexpected = f"cannot be read ({type(error).__name__}: {error}). Save it again."
        self.problem = str(error) if isinstance(error, WiserError) else f"{self.source.name} {unexpected}"


@dataclass(eq=False)
class Step:
    """A passage of a file, or without one the file's end."""

    job: Job
    passage: Passage | None = None
    number: int = 0
    edits: list[list[Edit]] | None = None
    findings: Any = None


def steps_of(job: Job, choices: Choices) -> Iterator[Step]:
    try:
        check_is_file(job.source)
        job.copier = copier_for(job.source, choices)
        passages = job.copier.passages()
        if job.resume_key:
            passages = _with_bar(passages, job.copier)
        for number, passage in enumerate(passages):
            yield Step(job, passage, number)
    except Exception as error:  # Whatever a library makes of one file, the others are still copied.
        job.fail(error)
    yield Step(job)


def _with_bar(passages: Iterator[Passage], copier: Copier) -> Iterator[Passage]:
    """A large file of many lines has a bar of its own."""
    start = list(itertools.islice(passages, 2))
    yield from start
    if len(start) > 1:
        lines = copier.count_lines()
        line = 0
        for per_cent in with_progress(range(1, 101), f"Per cent of {copier.source.file_name}"):
            while 100 * line < per_cent * lines and (passage := next(passages, None)):
                line = passage.line
                yield passage
    yield from passages


def redacted(steps: Iterable[Step], redactor: Redactor, journal: Journal, with_key: bool) -> Iterator[Step]:
    """Yields the steps in their order, with their edits and findings."""
    for batch in _batches(steps):
        new_steps = []
        for step in batch:
            resume_key = step.job.resume_key
            if step.passage and resume_key and (stored := journal.passage(resume_key, step.number)):
                step.edits = [[Edit(*edit) for edit in edits] for edits in stored[0]]
                step.findings = stored[1]
            elif step.passage and step.passage.texts:
                new_steps.append((step, step.passage.texts))
        results = redactor.redact([texts for _, texts in new_steps]) if new_steps else []
        for (step, texts), result in zip(new_steps, results, strict=True):
            step.edits = [[Edit(*edit) for edit in edits] for edits in result.replacements]
            step.findings = findings(texts, result, with_key)
            if step.job.resume_key:
                journal.put_passage(step.job.resume_key, step.number, [step.edits, step.findings])
        journal.commit()
        yield from batch


def _batches(steps: Iterable[Step]) -> Iterator[list[Step]]:
    batch: list[Step] = []
    size = 0
    for step in steps:
        batch.append(step)
        size += _CHARACTERS_PER_STEP
        if step.passage:
            size += sum(map(len, step.passage.texts))
        elif step.job.copier:
            size += step.job.copier.held_bytes // _HELD_BYTES_PER_CHARACTER
        if size >= _BATCH_CHARACTERS:
            yield batch
            batch = []
            size = 0
    yield batch
