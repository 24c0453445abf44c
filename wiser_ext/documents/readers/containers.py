"""The records in a JSON or Parquet file."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from wiser_ext.core.errors import DataError
from wiser_ext.core.json_stream import json_values
from wiser_ext.documents.readers.source import Source

_RECORD_START = re.compile(r"""\s*(\[\s*)*\{\s*(["'}]|$)|\s*\[[\s\[]*$""")
_ROWS_PER_BATCH = 1000


def holds_json(source: Source) -> bool:
    if source.suffix in (".json", ".jsonl", ".ndjson") and re.search(r"[{\[]", source.start[:10_000]):
        return True
    # Beyond the first line, so that a stray title is reported and not read as plain text.
    records = [line for line in source.head[:10] if _RECORD_START.match(line)]
    return bool(records) and (records[0] == source.head[0] or records[0].endswith("}"))


def is_parquet(source: Source) -> bool:
    """PAR1 is a protein too, so a text may start with Parquet's mark."""
    start = source.first_bytes
    return start.startswith(b"PAR1") and start[4:5] in (b"\x15", b"\x19", b"\x26", b"\x00")


def records_of(source: Source) -> Iterator[tuple[int, Any]]:
    """Each with its line, or in Parquet its row."""
    return enumerate(_rows(source), start=1) if is_parquet(source) else json_values(source)


def parquet_schema(source: Source) -> pa.Schema:
    with _opened(source) as file:
        return file.schema_arrow


def parquet_row_count(source: Source) -> int:
    with _opened(source) as file:
        return file.metadata.num_rows


def _rows(source: Source) -> Iterator[dict[str, Any]]:
    with _opened(source) as file:
        for batch in file.iter_batches(_ROWS_PER_BATCH, use_threads=False):
            # Dates and the like become text, so that a record can be written again.
            yield from json.loads(json.dumps(batch.to_pylist(), default=str))


@contextmanager
def _opened(source: Source) -> Iterator[pq.ParquetFile]:
    try:
        with pq.ParquetFile(pa.BufferReader(source.content) if source.is_packed else source.path) as file:
            yield file
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise DataError(f"{source.name} is not a whole Parquet file ({error}). Copy it again.") from None
