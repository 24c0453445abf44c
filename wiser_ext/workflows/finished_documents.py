"""A task's finished documents, as gold."""

import logging
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from wiser_ext.answers.finished import Progress, as_gold, progress_of
from wiser_ext.core.errors import DataError, WiserError, counted
from wiser_ext.documents.document import Document
from wiser_ext.documents.output_guard import check_output
from wiser_ext.tasks.task import Task
from wiser_ext.workflows.answered_text import AnsweredText
from wiser_ext.workflows.types import types

logger = logging.getLogger(__name__)


def finished_documents(task: Task, output: Path) -> Iterator[Document]:
    """It refuses at once an `output` that is one of the task's own files, or lies in its text."""
    text = AnsweredText(task)
    check_output(output, [*task.own_files, *text.data_paths])
    if output.resolve() == task.corrections_file.resolve():
        raise WiserError(f"{output} is for the task's own answers. Name another output.")
    return _finished_in(task, text)


def _finished_in(task: Task, text: AnsweredText) -> Iterator[Document]:
    """At the end it says how many were left out and why. It is an error if none is finished."""
    schema = types(task.folder).schema
    reasons = Counter[str]()
    finished = 0
    misplaced = 0
    for document, letters, claims in text:
        progress = progress_of(claims, letters, schema.names, schema)
        if progress.is_finished:
            finished += 1
            misplaced += len(document.unaligned_spans)
            yield as_gold(document, letters, claims)
        else:
            reasons[_reason(progress)] += 1
    why = "; ".join(f"{count:,} {reason}" for reason, count in reasons.most_common())
    if text.located.lost:
        logger.warning(
            "Not found in the task's text, and left out: %s.", counted(len(text.located.lost), "answer")
        )
    if misplaced:
        logger.warning("Not at their words, and left out: %s of the gold.", counted(misplaced, "mention"))
    if not finished:
        raise DataError(
            f"No document of {task.folder} is finished, so nothing is written: {why or 'it has no text'}. "
            f"Finish some in `wiser review {task.folder}`."
        )
    if reasons:
        total = counted(finished + reasons.total(), "document")
        logger.warning("Not finished, and left out: %s of %s (%s).", f"{reasons.total():,}", total, why)


def _reason(progress: Progress) -> str:
    if not progress.is_begun:
        return "without any answer"
    if progress.has_unanswered_words:
        return "with a sentence that nobody has answered"
    if progress.unchecked_types:
        return f"not checked for {', '.join(sorted(progress.unchecked_types))}"
    return "with a disagreement that is not settled"
