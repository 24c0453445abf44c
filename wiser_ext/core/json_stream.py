"""JSON values from a file of any size."""

import json
import re
from collections.abc import Iterator
from typing import Any

from wiser_ext.core import limits
from wiser_ext.core.text_files import TextFile

_SPACE = re.compile(r"\s*")
# An error this near the end of what has been read may be a value that is cut off there.
_LONGEST_WORD = 16


def json_values(file: TextFile) -> Iterator[tuple[int, object]]:
    """Each value with its line. A list at the top level gives its items."""
    scanner = _Scanner(file)
    while mark := scanner.peek():
        if mark != "[":
            yield scanner.line, scanner.value()
            continue
        scanner.skip()
        is_first = True
        while (mark := scanner.peek()) != "]":
            if not is_first:
                if mark != ",":
                    raise file.error(scanner.line, "not valid JSON (the list needs ',' or ']' here). Fix it.")
                scanner.skip()
                scanner.peek()
            yield scanner.line, scanner.value()
            is_first = False
        scanner.skip()


def is_too_deep(value: object) -> bool:
    level = [value]
    for _ in range(limits.NESTING + 1):
        level = [
            item
            for parent in level
            if isinstance(parent, list | dict)
            for item in (parent.values() if isinstance(parent, dict) else parent)
        ]
        if not level:
            return False
    return True


class _Scanner:
    def __init__(self, file: TextFile) -> None:
        self._file, self._chunks = file, file.chunks()
        self._decoder = json.JSONDecoder()
        self._text, self._position = "", 0
        self.line = 1

    def peek(self) -> str:
        """The next character that is no white space, or "" at the end."""
        while True:
            gap = _SPACE.match(self._text, self._position)
            self._move_to(gap.end() if gap else self._position)
            if self._position < len(self._text) or not self._read_more():
                return self._text[self._position : self._position + 1]

    def skip(self) -> None:
        self._position += 1

    def value(self) -> object:
        while True:
            try:
                value, end = self._decoder.raw_decode(self._text, self._position)
            except json.JSONDecodeError as error:
                may_go_on = error.pos + _LONGEST_WORD > len(self._text) or error.msg.startswith(
                    "Unterminated"
                )
                cause = f"{error.msg}: character {error.pos - self._position + 1} of the record"
                if may_go_on and self._read_more():
                    continue
            except RecursionError:
                cause = f"nested over {limits.NESTING} levels deep"
            except ValueError:
                cause = "a number has thousands of digits"
            else:
                self._move_to(end)
                return value
            raise self._file.error(self.line, f"not valid JSON ({cause}). Write one JSON object per line.")

    def _move_to(self, position: int) -> None:
        self.line += self._text.count("\n", self._position, position)
        self._position = position

    def _read_more(self) -> bool:
        """Doubles what is left, so that a long value is not parsed over and over."""
        parts, size = [self._text[self._position :]], 0
        if len(parts[0]) > limits.LINE_CHARACTERS:
            raise self._file.error(
                self.line, f"the record is over {limits.LINE_CHARACTERS:,} characters. Split it."
            )
        for chunk in self._chunks:
            parts.append(chunk)
            if (size := size + len(chunk)) > min(len(parts[0]), limits.LINE_CHARACTERS - len(parts[0])):
                break
        self._text, self._position = "".join(parts), 0
        return size > 0


def whole(value: Any) -> Any:
    """Data frames write whole numbers as 1.0. Any other value is left as it is."""
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value
