"""A table in Arrow's form, with one type in each column. Parquet files and data frames are made from it."""

import datetime
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from wiser_ext.core.groups import in_groups
from wiser_ext.core.storage import atomic_path
from wiser_ext.documents.writers.workbooks import Sheet

_ROWS_AT_ONCE = 10_000
_ARROW_TYPES = {
    str: pa.string(),
    int: pa.int64(),
    float: pa.float64(),
    bool: pa.bool_(),
    datetime.date: pa.date32(),
    list: pa.list_(pa.string()),
}


def arrow_table(sheet: Sheet, types: Sequence[type]) -> pa.Table:
    schema = _schema(sheet, types)
    return pa.Table.from_batches(_batches(sheet, types, schema), schema)


def write_parquet(sheet: Sheet, types: Sequence[type], path: Path) -> None:
    schema = _schema(sheet, types)
    with atomic_path(path) as temporary, pq.ParquetWriter(temporary, schema) as writer:
        for batch in _batches(sheet, types, schema):
            writer.write_batch(batch)


def _schema(sheet: Sheet, types: Sequence[type]) -> pa.Schema:
    return pa.schema([(name, _ARROW_TYPES[kind]) for name, kind in zip(sheet.header, types, strict=True)])


def _batches(sheet: Sheet, types: Sequence[type], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    for rows in in_groups(sheet.rows, _ROWS_AT_ONCE):
        columns = zip(zip(*rows, strict=True), types, strict=True)
        yield pa.record_batch([[_as(kind, cell) for cell in cells] for cells, kind in columns], schema)


def _as(kind: type, cell: Any) -> Any:
    if cell is None or isinstance(cell, kind):
        return cell
    return json.dumps(cell, ensure_ascii=False) if kind is str else kind(cell)
