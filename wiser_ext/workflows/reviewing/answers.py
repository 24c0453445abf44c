"""What a review leaves on disk: the corrections, the accepted terms, and what was skipped or rejected."""

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from filelock import FileLock

from wiser_ext.answers.records import Correction, append_records, read_corrections, replace_record
from wiser_ext.answers.review_state import read_state, state_file
from wiser_ext.core.cache import content_key
from wiser_ext.core.storage import atomic_path, write_json
from wiser_ext.core.text_files import read_text
from wiser_ext.documents.records import from_record
from wiser_ext.documents.terms.term_lists import read_terms
from wiser_ext.documents.tokens.tokenizers import WhitespaceTokenizer


class Conflict(Exception):
    """The sentence has been answered elsewhere since the page showed it."""


def version_of(answer: Correction | None) -> str | None:
    return content_key(answer.document.tokens, answer.document.spans)[:16] if answer else None


class Answers:
    """The files are the truth. They are read again whenever another program has changed them."""

    def __init__(self, corrections: Path, terms: Path) -> None:
        self.path, self.terms_path = corrections, terms
        self._lock = FileLock(corrections.with_name(f".{corrections.name}.lock"))
        self._stamp: object = None
        self._by_key: dict[str, Correction] = {}
        read_state(self.path)
        self.by_key()

    def by_key(self) -> dict[str, Correction]:
        """In the order in which they were given. It is a new dictionary after each change."""
        if (stamp := self._present_stamp()) != self._stamp:
            self._by_key = (
                {correction.key: correction for correction in read_corrections(self.path)} if stamp else {}
            )
            self._stamp = stamp
        return self._by_key

    def save(self, key: str, record: dict[str, Any] | None, seen: str | None) -> None:
        """`seen` is the version of the answer that the page knew of. Without a record, it is taken back."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self._lock:
            earlier = self.by_key().get(key)
            if version_of(earlier) != seen:
                raise Conflict
            if earlier is not None:
                replace_record(self.path, key, record)
            elif record is not None:
                append_records(self.path, [record])
                self._by_key = self._by_key | {
                    key: Correction(from_record(record, "", WhitespaceTokenizer()), 0)
                }
                self._stamp = self._present_stamp()

    def noted(self, kind: str) -> list[str]:
        return list(read_state(self.path)[kind])

    def note(self, kind: str, items: Sequence[str], are_present: bool = True) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self._lock:
            state = read_state(self.path)
            others = [one for one in state[kind] if one not in items]
            write_json(state_file(self.path), state | {kind: [*others, *items] if are_present else others})

    def accepted_terms(self) -> set[str]:
        return (
            {term.text.lower() for term in read_terms(self.terms_path)} if self.terms_path.exists() else set()
        )

    def accept_term(self, text: str, label: str) -> None:
        with self._lock:
            if text.lower() in self.accepted_terms():
                return
            earlier = read_text(self.terms_path).rstrip("\n") if self.terms_path.exists() else ""
            with atomic_path(self.terms_path) as temporary, temporary.open("w", encoding="utf-8") as file:
                print(earlier or "term\ttype", file=file)
                csv.writer(file, delimiter="\t", lineterminator="\n").writerow(
                    [" ".join(text.split()), label]
                )

    def _present_stamp(self) -> object:
        status = self.path.stat() if self.path.exists() else None
        return status and (status.st_ino, status.st_size, status.st_mtime_ns)
