"""The posterior dataset: one Parquet row per document, with the keys of the JSONL record."""

import io
import itertools
import json
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from wiser_ext.core.errors import DataError
from wiser_ext.core.paths import expand_path
from wiser_ext.core.storage import Format, atomic_path
from wiser_ext.documents.columns import to_documents, to_table
from wiser_ext.documents.document import Document
from wiser_ext.documents.parts import by_tokens

FORMAT = Format("wiser posterior dataset", 3)

Settings = dict[str, Any]

STAMP_KEY = b"wiser"
TOKENIZER_KEYS = ("tokenizer", "tokenizer_version")
_BEFORE_IT_WAS_RECORDED = {"tokenizer_version": 2}
_TOKENS_PER_GROUP = 200_000
_DOCUMENTS_PER_BATCH = 250


def write_posterior_dataset(
    documents: Iterable[Document], path: Path, tokenizer: Settings | None = None
) -> None:
    with atomic_path(path) as temporary:
        write_tables(map(to_table, by_tokens(documents, _TOKENS_PER_GROUP)), temporary, tokenizer)


def to_parquet(documents: Iterable[Document]) -> bytes:
    content = io.BytesIO()
    write_tables(map(to_table, by_tokens(documents, _TOKENS_PER_GROUP)), content)
    return content.getvalue()


def write_tables(
    tables: Iterable[pa.Table], target: Path | io.BytesIO, tokenizer: Settings | None = None
) -> None:
    """One dataset from the tables of its parts. `tokenizer` has the reader's keys that cut its text."""
    first = next(tables := iter(tables), to_table([]))
    labels: list[str] = next(filter(None, first["labels"].to_pylist()), [])
    schema = first.schema.with_metadata(
        {STAMP_KEY: json.dumps(FORMAT.stamp() | {"labels": labels, "reader": tokenizer})}
    )
    _write_in_schema(itertools.chain([first], tables), target, schema)


def _write_in_schema(tables: Iterator[pa.Table], target: Path | io.BytesIO, schema: pa.Schema) -> None:
    """A later table may be the first with attributes or relations. The file then starts anew, with those."""
    with pq.ParquetWriter(
        target,
        schema,
        compression="zstd",
        write_page_checksum=True,
        write_statistics=False,
        use_dictionary=False,
    ) as writer:
        for table in tables:
            if new_fields := [field for field in table.schema if field.name not in schema.names]:
                break
            writer.write_table(_in_schema(table, schema))
        else:
            return
    with _moved_aside(target) as earlier, pq.ParquetFile(earlier) as file:
        written = map(file.read_row_group, range(file.num_row_groups))
        wider = pa.schema([*schema, *new_fields], schema.metadata)
        _write_in_schema(itertools.chain(written, [table], tables), target, wider)


def _in_schema(table: pa.Table, schema: pa.Schema) -> pa.Table:
    columns = [
        table[field.name] if field.name in table.column_names else pa.nulls(len(table), field.type)
        for field in schema
    ]
    return pa.Table.from_arrays(columns, schema=schema)


@contextmanager
def _moved_aside(target: Path | io.BytesIO) -> Iterator[Path | io.BytesIO]:
    """What the target held, while it is empty again."""
    if isinstance(target, io.BytesIO):
        content = io.BytesIO(target.getvalue())
        target.seek(0)
        target.truncate()
        yield content
        return
    with tempfile.TemporaryDirectory(prefix=".", dir=target.parent) as folder:
        yield target.rename(Path(folder) / target.name)


def recorded_tokenizer(name: str) -> Settings:
    """The reader's keys that cut the text of this posterior dataset. Any other file has none."""
    path = expand_path(name.partition("#")[0])
    if not path.is_file():
        return {}
    try:
        stamp = json.loads(pq.read_schema(path).metadata[STAMP_KEY])
        recorded = stamp.get("reader", _BEFORE_IT_WAS_RECORDED)
        return {key: value for key, value in recorded.items() if key in TOKENIZER_KEYS}
    except (pa.ArrowException, OSError, LookupError, ValueError, TypeError, AttributeError):
        return {}  # It is another kind of file, or its reader will say what is wrong.


def read_posterior_dataset(content: Path | bytes, name: str) -> Iterator[Document]:
    with _opened(content, name) as file:
        for group in range(file.num_row_groups):
            for batch in file.iter_batches(_DOCUMENTS_PER_BATCH, [group], use_threads=False):
                yield from to_documents(pa.Table.from_batches([batch]))


def read_votes(path: Path) -> Iterator[pa.Table]:
    """A dataset's tables without their posteriors, which are most of its size."""
    with _opened(path, str(path)) as file:
        names = [
            name for name in file.schema_arrow.names if not name.startswith(("labels", "unary", "pairwise"))
        ]
        for group in range(file.num_row_groups):
            table = file.read_row_group(group, names, use_threads=False)
            yield table.append_column("labels", pa.nulls(len(table), pa.list_(pa.string())))


@contextmanager
def _opened(content: Path | bytes, name: str) -> Iterator[pq.ParquetFile]:
    try:
        source = pa.BufferReader(content) if isinstance(content, bytes) else pa.OSFile(str(content))
        with source, pq.ParquetFile(source, page_checksum_verification=True, pre_buffer=False) as file:
            FORMAT.verify(json.loads((file.schema_arrow.metadata or {}).get(STAMP_KEY, "null")), name)
            yield file
    except (
        pa.ArrowException,
        OSError,
        LookupError,
        ValueError,
        TypeError,
        AttributeError,
        RecursionError,
    ) as error:
        raise DataError(
            f"{name} is not a whole Parquet posterior dataset ({error}). Copy it again, or run `wiser label`."
        ) from None
