"""The terms that a review suggests, and the person's verdicts on them."""

import csv
import threading
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from wiser_ext.analysis.suggestions import Suggestion, suggest_terms, without_refuted
from wiser_ext.answers.schema import Schema
from wiser_ext.core.config.sections import language_of
from wiser_ext.core.errors import WiserError
from wiser_ext.core.storage import atomic_path
from wiser_ext.core.text_files import read_text
from wiser_ext.documents.document import Document
from wiser_ext.documents.encoders.devices import on_device
from wiser_ext.documents.terms.term_lists import read_terms
from wiser_ext.learner.model import LEARNER_FILE
from wiser_ext.sequences.spans import OUTSIDE
from wiser_ext.tasks.run import LABEL_MODEL, METRICS, Run
from wiser_ext.tasks.task import TERMS_FILE
from wiser_ext.workflows.reviewing.files import Review
from wiser_ext.workflows.reviewing.notes import Notes
from wiser_ext.workflows.workbench import labels_in, open_labels

_SHOWN = 30
_SUGGESTIONS = 500
_HEADER = "term\ttype"
_REJECTED = "rejected_terms"


class Terms:
    """A verdict is the type that a term was accepted as, or None for a rejection. Files keep them all."""

    def __init__(self, review: Review) -> None:
        self._review = review
        self._notes = Notes(review.answers)
        self._suggesting = threading.Lock()
        self._suggested: tuple[object, list[Suggestion]] = (None, [])  # With the labels that they are from.
        self.path: Path = review.terms_file or review.corrections.with_name(TERMS_FILE)

    def waiting(
        self, schema: Schema, answered: Sequence[Document], proposed: Sequence[Suggestion] = ()
    ) -> list[Suggestion]:
        """The best terms that nobody has judged or answered as no entity, by their types' present names.

        The text is searched for more only when none is left of those that the learner has `proposed`.
        """
        judged = self.verdicts(schema)

        def still_open(terms: Iterable[Suggestion]) -> list[Suggestion]:
            unjudged = [
                term for term in terms if term.type != OUTSIDE and key_of_term(term.text) not in judged
            ]
            return without_refuted(unjudged, answered)[:_SHOWN]

        return still_open(proposed) or still_open(
            replace(term, type=schema.new_names.get(term.type, term.type)) for term in self._suggestions()
        )

    def verdicts(self, schema: Schema) -> dict[str, str | None]:
        """A term that the dictionary has counts as accepted, since it votes."""
        rejected: dict[str, str | None] = dict.fromkeys(map(key_of_term, self._notes.listed(_REJECTED)))
        return rejected | {key: _present_name(label, schema) for key, label in self._accepted().items()}

    def judge(self, text: str, label: str | None, schema: Schema) -> str | None:
        """Gives the verdict that stands. An earlier one, as from another tab, stays until it is undone."""
        label = label and schema.new_names.get(label, label)
        if not text.strip() or label not in (None, *schema.names):
            raise WiserError("Give a term, and one of the task's types.")
        key = key_of_term(text)
        with self._review.answers.locked():
            verdicts = self.verdicts(schema)
            if key in verdicts:
                return verdicts[key]
            if label is None:
                self._notes.note(_REJECTED, [key])
            else:
                self._write(self._lines() or [_HEADER], added=[" ".join(text.split()), label])
        return label

    def take_back(self, text: str) -> None:
        """Makes the term wait again. Every other line of the dictionary stays as it is."""
        key = key_of_term(text)
        with self._review.answers.locked():
            if key in self._accepted():
                lines = self._lines()
                kept = [line for line in lines if line == _HEADER or _key_of_line(line) != key]
                if kept == lines:
                    raise WiserError(f"The page did not write this term to {self.path}. Remove it there.")
                self._write(kept)
            self._notes.note(_REJECTED, [key], are_present=False)

    def _accepted(self) -> dict[str, str]:
        terms = read_terms(self.path) if self.path.exists() else []
        return {key_of_term(term.text): term.label or "" for term in terms}

    def _lines(self) -> list[str]:
        return read_text(self.path).rstrip("\n").splitlines() if self.path.exists() else []

    def _write(self, lines: Sequence[str], added: Sequence[str] = ()) -> None:
        with atomic_path(self.path) as temporary, temporary.open("w", encoding="utf-8") as file:
            file.writelines(f"{line}\n" for line in lines)
            if added:
                csv.writer(file, delimiter="\t", lineterminator="\n").writerow(added)

    def _suggestions(self) -> list[Suggestion]:
        with self._suggesting:
            run = self._best_labels()
            folder = labels_in(run)
            version = (folder, (folder / LABEL_MODEL).stat().st_mtime_ns)
            if self._suggested[0] != version:
                labels = open_labels(run)
                language = language_of(self._review.config)
                with on_device(self._review.device):
                    self._suggested = (
                        version,
                        suggest_terms(labels.model, labels.train, _SUGGESTIONS, language),
                    )
            return self._suggested[1]

    def _best_labels(self) -> Run:
        """A review starts on the rules' labels alone. The stored ones may have learned from the answers."""
        stored = self._review.folders.labels
        has_learned = (stored / LEARNER_FILE).exists() and (stored / METRICS).exists()
        is_team = any(answer.annotator for answer in self._review.answers.current)  # The share is in them.
        return Run(stored) if self._review.task and has_learned and not is_team else self._review.run


def key_of_term(text: str) -> str:
    return " ".join(text.lower().split())


def _key_of_line(line: str) -> str:
    cells = next(csv.reader([line], delimiter="\t"), [])
    return key_of_term(cells[0]) if cells else ""


def _present_name(label: str, schema: Schema) -> str:
    """A removed type keeps its last name."""
    name = schema.new_names.get(label, label)
    return label if name == OUTSIDE else name
