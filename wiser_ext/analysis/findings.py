"""Writes a list of places in a text that a person should look at, as JSON lines or as a table."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from wiser_ext.core.paths import StrPath
from wiser_ext.documents.writers import check_ending, ending_of, output_format
from wiser_ext.documents.writers.lines import as_json_list, json_line, write_lines
from wiser_ext.documents.writers.tables import TABLE_FORMATS, write_table

_CONTEXT_CHARACTERS = 60


def context_of(text: str, start: int, end: int) -> str:
    """These characters with those around them, on one line."""
    return " ".join(text[max(start - _CONTEXT_CHARACTERS, 0) : end + _CONTEXT_CHARACTERS].split())


def check_findings_file(path: StrPath | None) -> None:
    """Refuses an ending that cannot be written, before the work is done."""
    if path is not None:
        check_ending(path, ("jsonl", "json", *TABLE_FORMATS))
        output_format(path, "jsonl")


def write_findings(records: Iterable[Mapping[str, Any]], columns: Sequence[str], path: StrPath) -> None:
    ending = ending_of(path)
    if ending in TABLE_FORMATS:
        write_table(columns, ([record[name] for name in columns] for record in records), Path(path), ending)
        return
    lines = map(json_line, records)
    write_lines(as_json_list(lines) if ending == "json" else lines, Path(path))
