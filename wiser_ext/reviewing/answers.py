"""What a review leaves on disk: the corrections, the accepted terms, and what was skipped or rejected."""

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from filelock import FileLock

from wiser_ext.core.storage import Format, atomic_path, read_json, write_json
from wiser_ext.core.text_files import read_text
from wiser_ext.corrections.records import Correction, append_records, read_corrections, replace_record
from wiser_ext.documents.records import from_record
from wiser_ext.documents.tokenizers import WhitespaceTokenizer
from wiser_ext.sequences.spans import Span
from wiser_ext.terms.term_lists import read_terms

FORMAT = Format("wiser review state", 1)


class Conflict(Exception):
    """The sentence has been answered elsewhere since the page showed it."""


class Answers:
    """The files are the truth. They are read again whenever another program has changed them."""

    def __init__(self, corrections: Path, terms: Path) -> None:
        self.path, self.terms_path = corrections, terms
        self._state_path = corrections.with_name(f"{corrections.stem}.review.json")
        self._lock = FileLock(corrections.with_name(f".{corrections.name}.lock"))
        self._stamp: object = None
        self._by_key: dict[str, Correction] = {}
        self._state()
        self.by_key()

    def by_key(self) -> dict[str, Correction]:
        """In the order in which they were given."""
        if (stamp := self._present_stamp()) != self._stamp:
            self._by_key = (
                {correction.key: correction for correction in read_corrections(self.path)} if stamp else {}
            )
            self._stamp = stamp
        return self._by_key

    def save(
        self, key: str, words: Sequence[str], record: dict[str, Any] | None, seen: list[Span] | None
    ) -> None:
        """`seen` is the answer that the page knew of. Without a record, the answer is taken back."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self._lock:
            earlier = self.by_key().get(key)
            if (earlier and earlier.spans_on(words)) != (seen and sorted(seen)):
                raise Conflict
            if earlier is not None:
                replace_record(self.path, key, record)
            elif record is not None:
                append_records(self.path, [record])
                self._by_key[key] = Correction(from_record(record, "", WhitespaceTokenizer()), 0)
                self._stamp = self._present_stamp()

    def noted(self, kind: str) -> set[str]:
        return set(self._state()[kind])

    def note(self, kind: str, item: str, is_present: bool = True) -> None:
        with self._lock:
            state = self._state()
            others = [one for one in state[kind] if one != item]
            write_json(self._state_path, state | {kind: [*others, item] if is_present else others})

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

    def _state(self) -> dict[str, Any]:
        state: dict[str, Any] = FORMAT.stamp() | {"skipped": [], "rejected_terms": []}
        if self._state_path.exists():
            FORMAT.verify(stored := read_json(self._state_path), self._state_path)
            state |= stored
        return state

    def _present_stamp(self) -> object:
        status = self.path.stat() if self.path.exists() else None
        return status and (status.st_ino, status.st_size, status.st_mtime_ns)
