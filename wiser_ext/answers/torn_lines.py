"""Lines of `corrections.jsonl` that a kill has cut short. Nobody was told that those answers were saved."""

import re

import pydantic_core

_OPENING = '{"text": "'  # Of every line that we write. Within a JSON string, its quotes would be escaped.
_BEFORE_OPENING = re.compile(f"(?={re.escape(_OPENING)})")
_CUT_CHARACTER = re.compile(
    rb"(?:[\xc2-\xdf]|[\xe0-\xef][\x80-\xbf]?|[\xf0-\xf4][\x80-\xbf]{0,2})(?=\Z|%b)"
    % re.escape(_OPENING.encode())
)


def is_torn(line: str) -> bool:
    """Whether it is the start of a line as we write them. A mistake in one by hand is to be reported."""
    if not line or not line.startswith(_OPENING[: len(line)]):
        return False
    if '"spans"' in line and '"token_offsets"' not in line:
        return False
    try:
        pydantic_core.from_json(line)
    except ValueError as error:
        return str(error).startswith("EOF")
    return False


def whole_records(line: str) -> list[str]:
    """Takes apart a line in which a colleague's file was appended to one that lacked its last line end."""
    *earlier, last = filter(None, _BEFORE_OPENING.split(line))
    return [*(record for record in earlier if not is_torn(record)), last]


def without_cut_characters(content: bytes) -> bytes:
    """A torn line may end within a character, which would make the whole file look like no UTF-8."""
    is_wide = b"\0" in content  # In UTF-16 and UTF-32, the same bytes are whole characters.
    return content if is_wide or content.isascii() else _CUT_CHARACTER.sub(b"", content)
