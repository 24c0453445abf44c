"""The posterior dataset: one Parquet row per document, with the keys of the JSONL record."""

import io
import itertools
import json
import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from wiser_ext.core.errors import DataError
from wiser_ext.core.storage import Format, atomic_path
from wiser_ext.data.arrow_arrays import from_arrow, lists_of, numbers, to_arrow
from wiser_ext.data.document import Document, Links
from wiser_ext.sequences.posterior import Posterior
from wiser_ext.sequences.spans import as_spans

FORMAT = Format("wiser posterior dataset", 1)

STAMP_KEY = b"wiser"
_TOKENS_PER_GROUP = 200_000
_DOCUMENTS_PER_BATCH = 250
_POSITIONS = pa.list_(pa.int32())
_SPANS = pa.list_(pa.struct([("start", pa.int32()), ("end", pa.int32()), ("label", pa.string())]))
_MARGINALS = {"unary_marginals": "unary", "pairwise_marginals": "pairwise"}
_PLAIN_COLUMNS = pa.schema(
    {
        "id": pa.string(),
        "text": pa.string(),
        "tokens": pa.list_(pa.string()),
        "token_offsets": pa.list_(_POSITIONS),
        "sentence_starts": _POSITIONS,
        "predicate": pa.int32(),
        "spans": _SPANS,
        "unaligned_spans": _SPANS,
        "tag_votes": pa.list_(pa.struct([("rule", pa.string()), ("spans", _SPANS)])),
        "link_votes": pa.list_(
            pa.struct([("rule", pa.string()), ("same", _POSITIONS), ("diff", _POSITIONS)])
        ),
        "predicted_spans": _SPANS,
        "predicted_confidences": pa.list_(pa.float64()),
        "metadata": pa.string(),
        "labels": pa.list_(pa.string()),
    }
)


def write_posterior_dataset(documents: Iterable[Document], path: Path) -> None:
    with atomic_path(path) as temporary:
        write_tables(map(to_table, _groups(documents)), temporary)


def to_parquet(documents: Iterable[Document]) -> bytes:
    content = io.BytesIO()
    write_tables(map(to_table, _groups(documents)), content)
    return content.getvalue()


def write_tables(tables: Iterable[pa.Table], target: Path | io.BytesIO) -> None:
    """One dataset from the tables of its parts."""
    first = next(tables := iter(tables), to_table([]))
    labels: list[str] = next(filter(None, first["labels"].to_pylist()), [])
    schema = first.schema.with_metadata({STAMP_KEY: json.dumps(FORMAT.stamp() | {"labels": labels})})
    with pq.ParquetWriter(target, schema, compression="zstd", write_page_checksum=True) as writer:
        for table in itertools.chain([first], tables):
            writer.write_table(table)


def read_posterior_dataset(content: Path | bytes, name: str) -> Iterator[Document]:
    try:
        source = pa.BufferReader(content) if isinstance(content, bytes) else pa.OSFile(str(content))
        with source, pq.ParquetFile(source, page_checksum_verification=True, pre_buffer=False) as file:
            FORMAT.verify(json.loads((file.schema_arrow.metadata or {}).get(STAMP_KEY, "null")), name)
            present = [
                name
                for name in _PLAIN_COLUMNS.names
                if name != "predicate" or name in file.schema_arrow.names
            ]
            for group in range(file.num_row_groups):
                for batch in file.iter_batches(_DOCUMENTS_PER_BATCH, [group], use_threads=False):
                    rows = zip(*(from_arrow(batch[column]) for column in present), strict=True)
                    for index, row in enumerate(rows):
                        marginals = (batch[column][index].values for column in _MARGINALS)
                        yield _document(dict(zip(present, row, strict=True)), *marginals)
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


def _groups(documents: Iterable[Document]) -> Iterator[list[Document]]:
    group: list[Document] = []
    size = 0
    for document in documents:
        group.append(document)
        if (size := size + len(document.tokens) + 1) >= _TOKENS_PER_GROUP:
            yield group
            group, size = [], 0
    if group:
        yield group


def to_table(documents: Sequence[Document]) -> pa.Table:
    rows = list(map(_row, documents))
    columns = {
        field.name: to_arrow([row[field.name] for row in rows], field.type) for field in _PLAIN_COLUMNS
    }
    for depth, (column, attribute) in enumerate(_MARGINALS.items(), start=2):
        missing = np.zeros((0,) * depth)
        arrays = [getattr(document.posterior, attribute, missing) for document in documents]
        columns[column] = _nested_lists(arrays, depth)
    return pa.Table.from_arrays(list(columns.values()), names=list(columns))


def _nested_lists(arrays: list[np.ndarray], depth: int) -> pa.Array:
    nested = numbers(np.concatenate([np.zeros(0), *(array.ravel() for array in arrays)]).astype(np.float32))
    for axis in reversed(range(depth)):
        counts = np.array([math.prod(array.shape[:axis]) for array in arrays], dtype=np.int64)
        lengths = np.repeat(np.array([array.shape[axis] for array in arrays], dtype=np.int64), counts)
        nested = lists_of(nested, lengths)
    return nested


def _row(document: Document) -> dict[str, Any]:
    return vars(document) | {
        "tag_votes": list(document.tag_votes.items()),
        "link_votes": [(rule, *links) for rule, links in document.link_votes.items()],
        "metadata": json.dumps(document.metadata),
        "labels": document.posterior.labels if document.posterior else None,
    }


def _document(row: dict[str, Any], unary: pa.Array, pairwise: pa.Array) -> Document:
    if labels := row.pop("labels"):
        size = len(labels)
        row["posterior"] = Posterior(
            labels,
            unary.flatten().to_numpy().reshape(-1, size),
            pairwise.flatten().flatten().to_numpy().reshape(-1, size, size),
        )
    for key in ("spans", "unaligned_spans", "predicted_spans"):
        row[key] = None if row[key] is None else as_spans(row[key])
    row["token_offsets"] = [(start, end) for start, end in row["token_offsets"]]
    row["tag_votes"] = {rule: as_spans(spans) for rule, spans in row["tag_votes"]}
    row["link_votes"] = {rule: Links(same, diff) for rule, same, diff in row["link_votes"]}
    row["metadata"] = dict(json.loads(row["metadata"]))
    return _checked(Document(**row))


def _checked(document: Document) -> Document:
    """Another tool may have edited some columns and not others."""
    length, posterior = len(document.tokens), document.posterior
    spans = [*(document.spans or []), *(document.predicted_spans or [])]
    if (
        len(document.token_offsets) != length
        or not all(0 <= start < length for start in document.sentence_starts)
        or not all(0 <= start < end <= length for start, end, _ in spans)
        or (posterior and (len(posterior.unary), len(posterior.pairwise)) != (length, max(length - 1, 0)))
    ):
        raise ValueError(f"the columns of document '{document.id}' do not fit its {length} tokens")
    return document
