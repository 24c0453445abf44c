"""What colleagues on one task go by: their names, the share that all answer, and who has what on screen."""

import hashlib
import json
import time
import unicodedata
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from wiser_ext.answers.file import Answers
from wiser_ext.core.errors import WiserError
from wiser_ext.workflows.reviewing.sentences import Sentence

# So much of the text is for all to answer, and it comes up at every so many questions while it lasts.
_ONE_SHARED_IN = 10
QUESTIONS_PER_SHARED = 5

_LONGEST_NAME = 80
_SECONDS_ON_SCREEN = 30 * 60  # After that, the person is taken to have left.


def checked_name(name: str | None) -> str | None:
    """The name as answers carry it. Names that only look alike must not be two people."""
    if name is None:
        return None
    tidy = " ".join(unicodedata.normalize("NFC", name).split())
    has_controls = any(unicodedata.category(character) in ("Cc", "Cs") for character in tidy)
    if not tidy or len(tidy) > _LONGEST_NAME or has_controls:
        raise WiserError(f"An annotator's name has 1 to {_LONGEST_NAME} printable characters. Give another.")
    return tidy


def lot_of(key: str) -> int:
    """A sentence's place in the share. It follows from its letters alone, so all copies of a task agree."""
    return int.from_bytes(hashlib.blake2b(key.encode(errors="replace"), digest_size=8).digest())


def is_shared(key: str) -> bool:
    return lot_of(key) % _ONE_SHARED_IN == 0


class Screens:
    """The sentences that people with names have before them. A file tells the folder's other servers."""

    def __init__(self, answers: Answers) -> None:
        assert answers.path is not None
        self._answers = answers
        self._path = answers.path.with_name(f".{answers.path.name}.screens")
        self._own_people: set[str] = set()

    def locked_for(self, annotator: str | None) -> AbstractContextManager[object]:
        """It keeps other servers from choosing the same sentence, until this one is shown."""
        return nullcontext() if annotator is None else self._answers.locked()

    def of_colleagues(self, annotator: str | None) -> set[str]:
        """The keys of their sentences."""
        return {key for name, _, _, keys in self._read() if name != annotator for key in keys}

    def show(self, annotator: str | None, way: str, sentences: Iterable[Sentence]) -> None:
        """It replaces what came before the person in the same `way`: from the queue, or opened by them."""
        if annotator is not None:
            others = [row for row in self._read() if row[:2] != [annotator, way]]
            keys = [sentence.key for sentence in sentences if not is_shared(sentence.key)]
            self._write([*others, [annotator, way, time.time(), keys]])
            self._own_people.add(annotator)

    def release(self) -> None:
        """This program's people have left."""
        if not self._own_people:
            return
        with self._answers.locked():
            if staying := [row for row in self._read() if row[0] not in self._own_people]:
                self._write(staying)
            else:
                self._path.unlink(missing_ok=True)

    def _write(self, rows: list[list[Any]]) -> None:
        """It writes over the old content. Emptying or replacing a file would wait for the disk."""
        self._path.touch()
        with self._path.open("r+b") as file:
            file.write(json.dumps(rows).encode())
            file.truncate()

    def _read(self) -> list[list[Any]]:
        try:
            rows = json.loads(self._path.read_bytes())
        except (FileNotFoundError, ValueError):  # If a kill has cut it short, a sentence may be asked twice.
            return []
        return [row for row in rows if time.time() - row[2] < _SECONDS_ON_SCREEN]
