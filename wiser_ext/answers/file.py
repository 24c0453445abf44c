"""`corrections.jsonl`. Lines are only ever added to it, so no answer can be lost."""

import json
import logging
import os
import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock

from wiser_ext.answers.answer import TAKES_BACK, Answer, from_line, has_own_tokens, taking_back, to_line
from wiser_ext.answers.letters import Letters, indexed
from wiser_ext.answers.located import Located, Search
from wiser_ext.answers.schema import Schema
from wiser_ext.answers.structure_in_use import StructureInUse
from wiser_ext.answers.torn_lines import is_torn, whole_records, without_cut_characters
from wiser_ext.core.cache import content_key
from wiser_ext.core.errors import DataError, suggest
from wiser_ext.core.text_files import TextFile
from wiser_ext.documents.renaming import NewNames
from wiser_ext.documents.tokens.tokenizers import SpacyTokenizer, Tokenizer

logger = logging.getLogger(__name__)

DEFAULT_FILE = "corrections.jsonl"
_NEW_TYPES = "new_types"  # An earlier release's key for those of a line's types that were added in the page.


class _TakenBack(NamedTuple):
    id: str
    annotator: str | None  # None if the line names nobody.


class _Piece(TextFile):
    """Some lines of a file, which have been read already."""

    def __init__(self, path: Path, content: bytes) -> None:
        super().__init__(path)
        self._content = content

    def byte_chunks(self) -> Iterator[bytes]:
        yield without_cut_characters(self._content)


class Answers:
    """The answers in a file, which need not exist yet. Whatever is added to it is read at the next look."""

    def __init__(self, path: Path | None, tokenizer: Tokenizer | None = None) -> None:
        self.path = path
        self._tokenizer = tokenizer or SpacyTokenizer()
        self._stamp: object = None
        self._reading = threading.Lock()
        self._content = b""  # As it was last read, if more can be read by itself.
        self._line_count = 0
        self._copies = Counter[str]()
        self._parsed: dict[tuple[int, str], Answer | _TakenBack] = {}
        self._current: list[Answer] = []
        self._lines_without_tokens: set[tuple[int, str]] = set()
        self._types: tuple[list[Answer], set[str], set[str]] = ([], set(), set())
        self._structure: tuple[list[Answer], StructureInUse] = ([], StructureInUse(is_gold=False))

    @property
    def current(self) -> list[Answer]:
        """Those that were not taken back, in the order of their lines. After a change it is a new list."""
        with self._reading:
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
            self._content = b""

    def locate(
        self, shards: Iterable[Sequence[Letters]], new_names: NewNames, weighs: bool = True
    ) -> Located:
        """Finds where each answer stands in a text. The gold of its documents counts as answers too.

        With `weighs`, the label model decides where colleagues differ.
        """
        search = Search(self.current)
        for index in indexed(shards):
            search.look_in(index)
        return search.weighed_result(new_names) if weighs else search.result(new_names)

    def declared_types(self) -> list[str]:
        """Those that lines name as checked, and that therefore are no typing errors."""
        return sorted(self._declared_and_marked_types()[0])

    def marked_types(self) -> list[str]:
        return sorted(self._declared_and_marked_types()[1])

    def with_their_structure(self, schema: Schema) -> Schema:
        """The schema with the attributes, relation types and overlaps that the answers have."""
        answers = self.current
        with self._reading:
            earlier, in_use = self._structure
            if answers[: len(earlier)] != earlier:
                earlier = []
                in_use = StructureInUse(is_gold=False)
            for answer in answers[len(earlier) :]:
                if answer.has_structure or answer.is_nested:
                    in_use.add(answer.labelled)
            self._structure = answers, in_use
            return in_use.added_to(schema)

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

    def add(self, *answers: Answer) -> None:
        """They are on disk when this returns. If this fails, the file is as it was."""
        self._append(map(to_line, answers))

    def take_back(self, *answers: Answer) -> None:
        """What they had overruled is in force again."""
        self._append(
            taking_back(answer) | ({} if answer.annotator is None else {"annotator": answer.annotator})
            for answer in answers
        )

    def _declared_and_marked_types(self) -> tuple[set[str], set[str]]:
        """A review asks at every request, so only the new answers are gone through."""
        answers = self.current
        earlier, declared, marked = self._types
        if answers[: len(earlier)] != earlier:
            earlier = []
            declared = set()
            marked = set()
        declared = set(declared)
        marked = set(marked)
        for answer in answers[len(earlier) :]:
            declared.update(answer.types or ())
            if isinstance(added := answer.notes.get(_NEW_TYPES), list):
                declared.update(map(str, added))
            marked.update(annotation.type for annotation in answer.annotations)
        self._types = answers, declared, marked
        return declared, marked

    def _append(self, lines: Iterable[dict[str, Any]]) -> None:
        assert self.path is not None
        content = "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines).encode()
        with self.locked(), self.path.open("a+b", buffering=0) as file:
            file.seek(0)
            earlier = file.read()
            last_line = earlier[earlier.rfind(b"\n") + 1 :]
            is_known = earlier == self._content
            if not is_known and not _is_utf8(without_cut_characters(earlier)):
                raise DataError(f"{self.path} is not plain UTF-8, so nothing can be added. Save it as UTF-8.")
            if is_torn(without_cut_characters(last_line).decode()):
                earlier = earlier.removesuffix(last_line)
                file.truncate(len(earlier))
            elif last_line:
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
        content = TextFile(self.path).read_bytes()
        known = self._content
        self._content = b""  # After a mistake in a line, all is read again.
        if known and content.startswith(known) and _is_utf8(content[len(known) :]):
            self._parsed |= self._parse_lines(content[len(known) :])
            is_utf8 = True
        else:
            self._line_count = 0
            self._copies.clear()
            self._parsed = self._parse_lines(content)
            is_utf8 = _is_utf8(content)
        if is_utf8 and content.endswith(b"\n"):
            self._content = content
        return _not_taken_back(list(self._parsed.values()))

    def _parse_lines(self, content: bytes) -> dict[tuple[int, str], Answer | _TakenBack]:
        """These lines follow those that were parsed so far."""
        assert self.path is not None
        *lines, (count, last_line) = _Piece(self.path, content).lines()
        if is_torn(last_line):
            logger.warning(
                "%s, line %d was cut short while it was written, and is left out.",
                self.path,
                self._line_count + count,
            )
        else:
            lines.append((count, last_line))
        parsed: dict[tuple[int, str], Answer | _TakenBack] = {}
        for position, line in lines:
            number = self._line_count + position
            if line := line.strip():
                self._copies[line] += 1
                # An unchanged line stays the same object, which spares a review from learning it again.
                known = self._parsed.get((number, line))
                parsed |= {(number, line): known} if known else self._parse_line(number, line)
        self._line_count += count - 1
        return parsed

    def _parse_line(self, number: int, line: str) -> dict[tuple[int, str], Answer | _TakenBack]:
        assert self.path is not None
        try:
            try:
                contents = {line: json.loads(line)}
            except json.JSONDecodeError:
                contents = {record: json.loads(record) for record in whole_records(line)}
            return {(number, text): self._entry(number, text, content) for text, content in contents.items()}
        except json.JSONDecodeError as error:
            problem = f"not valid JSON ({error.msg}). Fix or remove the line."
        except (ValueError, RecursionError) as error:
            problem = str(error)
        raise TextFile(self.path).error(number, problem)

    def _entry(self, number: int, line: str, content: object) -> Answer | _TakenBack:
        if isinstance(content, dict) and isinstance(content.get(TAKES_BACK), str):
            annotator = content.get("annotator")
            return _TakenBack(content[TAKES_BACK], None if annotator is None else str(annotator))
        if not has_own_tokens(content):
            self._lines_without_tokens.add((number, line))
        return from_line(content, content_key(line, self._copies[line])[:16], number, self._tokenizer)

    def _present_stamp(self) -> object:
        if self.path is None or not self.path.exists():
            return None
        status = self.path.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns


def _not_taken_back(entries: Sequence[Answer | _TakenBack]) -> list[Answer]:
    """A colleague's file may repeat lines of this one, which count once."""
    taken_back = {entry for entry in entries if isinstance(entry, _TakenBack)}
    answers = {(entry.id, entry.annotator): entry for entry in entries if isinstance(entry, Answer)}
    if not taken_back:
        return list(answers.values())
    return [
        answer
        for key, answer in answers.items()
        if key not in taken_back and (answer.id, None) not in taken_back
    ]


def _is_utf8(content: bytes) -> bool:
    return content.decode(errors="ignore").encode() == content
