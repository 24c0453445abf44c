"""The terms that a review suggests, and the person's verdicts on them."""

import csv
from dataclasses import asdict
from functools import cached_property
from typing import Any

from wiser_ext.analysis.suggestions import Suggestion, suggest_terms
from wiser_ext.core.config.sections import language_of
from wiser_ext.core.storage import atomic_path
from wiser_ext.core.text_files import read_text
from wiser_ext.documents.encoders.devices import on_device
from wiser_ext.documents.terms.term_lists import read_terms
from wiser_ext.tasks.task import TERMS_FILE
from wiser_ext.workflows.reviewing.files import Review
from wiser_ext.workflows.reviewing.notes import Notes
from wiser_ext.workflows.workbench import open_labels

_SHOWN = 30
_SUGGESTIONS = 500


class Terms:
    def __init__(self, review: Review) -> None:
        self._review = review
        self._run = review.run
        self._notes = Notes(review.answers)
        self.path = review.terms_file or review.corrections.with_name(TERMS_FILE)

    def waiting(self) -> list[dict[str, Any]]:
        known = {*self._accepted(), *self._notes.listed("rejected_terms")}
        return [asdict(term) for term in self._suggestions if term.text.lower() not in known][:_SHOWN]

    def reject(self, text: str) -> None:
        self._notes.note("rejected_terms", [text.lower()])

    def accept(self, text: str, label: str) -> None:
        with self._review.answers.locked():
            if text.lower() in self._accepted():
                return
            earlier = read_text(self.path).rstrip("\n") if self.path.exists() else ""
            with atomic_path(self.path) as temporary, temporary.open("w", encoding="utf-8") as file:
                print(earlier or "term\ttype", file=file)
                csv.writer(file, delimiter="\t", lineterminator="\n").writerow(
                    [" ".join(text.split()), label]
                )

    def _accepted(self) -> set[str]:
        return {term.text.lower() for term in read_terms(self.path)} if self.path.exists() else set()

    @cached_property
    def _suggestions(self) -> list[Suggestion]:
        labels = open_labels(self._run)
        with on_device(self._review.device):
            return suggest_terms(labels.model, labels.train, _SUGGESTIONS, language_of(self._review.config))
