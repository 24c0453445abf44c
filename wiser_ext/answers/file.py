"""`corrections.jsonl`. Lines are only ever added to it, so no answer can be lost."""

import json
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from filelock import FileLock

from wiser_ext.answers.answer import TAKES_BACK, Answer, from_line, has_own_tokens, taking_back, to_line
from wiser_ext.answers.letters import Letters, indexed
from wiser_ext.answers.located import Located, Search
from wiser_ext.core.cache import content_key
from wiser_ext.core.errors import DataError, suggest
from wiser_ext.core.text_files import TextFile
from wiser_ext.documents.renaming import NewNames
from wiser_ext.documents.tokens.tokenizers import SpacyTokenizer, Tokenizer

DEFAULT_FILE = "corrections.jsonl"
_NEW_TYPES = "new_types"  # An earlier release's key for those of a line's types that were added in the page.


class Answers:
    """The answers in a file, which need not exist yet. It is read again whenever it has changed."""

    def __init__(self, path: Path | None, tokenizer: Tokenizer | None = None) -> None:
        self.path = path
        self._tokenizer = tokenizer or SpacyTokenizer()
        self._stamp: object = None
        self._parsed: dict[tuple[int, str], Answer | str] = {}
        self._current: list[Answer] = []
        self._lines_without_tokens: set[tuple[int, str]] = set()

    @property
    def current(self) -> list[Answer]:
        """Those that were not taken back, in the order of their lines. After a change it is a new list."""
        stamp = self._present_stamp()
        if stamp != self._stamp:
            self._current = self._read() if stamp else []
            self._stamp = stamp
        return self._current

    def use_tokenizer(self, tokenizer: Tokenizer) -> None:
        """Only the lines that bring no tokens of their own are parsed again. The review page writes none."""
        self._tokenizer = tokenizer
        for key in self._lines_without_tokens:
            self._parsed.pop(key, None)
            self._stamp = None

    def locate(self, shards: Iterable[Sequence[Letters]], new_names: NewNames) -> Located:
        """Finds where each answer stands in a text. The gold of its documents counts as answers too."""
        search = Search(self.current)
        for index in indexed(shards):
            search.look_in(index)
        return search.result(new_names)

    def declared_types(self) -> list[str]:
        """Those that lines name as checked, and that therefore are no typing errors."""
        names = set[str]()
        for answer in self.current:
            names.update(answer.types or ())
            if isinstance(added := answer.notes.get(_NEW_TYPES), list):
                names.update(map(str, added))
        return sorted(names)

    def marked_types(self) -> list[str]:
        return sorted({annotation.type for answer in self.current for annotation in answer.annotations})

    def check_types(self, types: Sequence[str], new_names: NewNames, problem: str) -> None:
        """Refuses the first line that marks another type. `problem` has a {} for that."""
        for answer in self.current:
            for annotation in answer.annotations:
                name = new_names.get(annotation.type, annotation.type)
                if name not in (*types, "O"):
                    message = f"{problem.format(name)} {suggest(name, types)}"
                    raise DataError(f"{self.path}, line {answer.line}: {message}")

    def locked(self) -> FileLock:
        """Keeps other programs from adding a line between a look at the file and a change of it."""
        assert self.path is not None
        self.path.parent.mkdir(parents=True, exist_ok=True)
        return FileLock(self.path.with_name(f".{self.path.name}.lock"), is_singleton=True)

    def add(self, answer: Answer) -> None:
        """It is on disk when this returns. If this fails, the file is as it was."""
        self._append(to_line(answer))

    def take_back(self, answer: Answer) -> None:
        """What the answer had overruled is in force again."""
        self._append(taking_back(answer))

    def _append(self, line: dict[str, Any]) -> None:
        assert self.path is not None
        content = (json.dumps(line, ensure_ascii=False) + "\n").encode()
        with self.locked(), self.path.open("a+b", buffering=0) as file:
            file.seek(0)
            earlier = file.read()
            if earlier.decode(errors="ignore").encode() != earlier:
                raise DataError(f"{self.path} is not plain UTF-8, so nothing can be added. Save it as UTF-8.")
            if earlier and not earlier.endswith(b"\n"):
                content = b"\n" + content
            try:
                while content:
                    content = content[file.write(content) :]
                os.fsync(file.fileno())
            except OSError:
                file.truncate(len(earlier))
                raise

    def _read(self) -> list[Answer]:
        assert self.path is not None
        file = TextFile(self.path)
        parsed = {}
        copies = Counter[str]()
        for number, line in file.lines():
            if line := line.strip():
                copies[line] += 1
                # An unchanged line stays the same object, which spares a review from learning it again.
                known = self._parsed.get((number, line))
                parsed[number, line] = known or self._parse(file, number, line, copies[line])
        self._parsed = parsed
        taken_back = {entry for entry in parsed.values() if isinstance(entry, str)}
        by_id: dict[str, Answer] = {}
        for entry in parsed.values():
            if isinstance(entry, Answer) and entry.id not in taken_back:
                by_id[entry.id] = entry  # A colleague's file may repeat lines of this one.
        return list(by_id.values())

    def _parse(self, file: TextFile, number: int, line: str, copy: int) -> Answer | str:
        """Gives the line's answer, or the id of the one that it takes back."""
        try:
            content = json.loads(line)
            if isinstance(content, dict) and isinstance(content.get(TAKES_BACK), str):
                return str(content[TAKES_BACK])
            if not has_own_tokens(content):
                self._lines_without_tokens.add((number, line))
            return from_line(content, content_key(line, copy)[:16], number, self._tokenizer)
        except json.JSONDecodeError as error:
            raise file.error(number, f"not valid JSON ({error.msg}). Fix or remove the line.") from None
        except (ValueError, RecursionError) as error:
            raise file.error(number, str(error)) from None

    def _present_stamp(self) -> object:
        if self.path is None or not self.path.exists():
            return None
        status = self.path.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns
