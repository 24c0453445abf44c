"""The posterior dataset: one Parquet row per document, with the keys of the JSONL record."""

import json
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from wiser_ext.core.errors import DataError
from wiser_ext.core.posterior import Posterior
from wiser_ext.core.spans import Span
from wiser_ext.core.storage import Format, atomic_path
from wiser_ext.data.arrow_arrays import lists_of, numbers, to_arrow
from wiser_ext.data.document import Document, Links

FORMAT = Format("wiser posterior dataset", 1)

_STAMP_KEY = b"wiser"
_DOCUMENTS_PER_GROUP = 1000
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


def write_posterior_dataset(documents: Sequence[Document], path: Path) -> None:
    labels = next((document.posterior.labels for document in documents if document.posterior), [])
    schema = _table([]).schema.with_metadata({_STAMP_KEY: json.dumps(FORMAT.stamp() | {"labels": labels})})
    with (
        atomic_path(path) as temporary,
        pq.ParquetWriter(temporary, schema, compression="zstd", write_page_checksum=True) as writer,
    ):
        for start in range(0, len(documents), _DOCUMENTS_PER_GROUP):
            writer.write_table(_table(documents[start : start + _DOCUMENTS_PER_GROUP]))


def read_posterior_dataset(content: bytes, name: str) -> Iterator[Document]:
    try:
        file = pq.ParquetFile(pa.BufferReader(content), page_checksum_verification=True)
        FORMAT.verify(json.loads((file.schema_arrow.metadata or {}).get(_STAMP_KEY, "null")), name)
        present = [
            name for name in _PLAIN_COLUMNS.names if name != "predicate" or name in file.schema_arrow.names
        ]
        for batch in file.iter_batches(_DOCUMENTS_PER_GROUP):
            for index, row in enumerate(batch.select(present).to_pylist()):
                yield _document(row, *(batch[column][index].values for column in _MARGINALS))
    except (pa.ArrowException, OSError, KeyError, ValueError) as error:
        raise DataError(
            f"{name} is not a whole Parquet posterior dataset ({error}). Copy it again, or run `wiser label`."
        ) from None


def _table(documents: Sequence[Document]) -> pa.Table:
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
        row[key] = None if row[key] is None else _spans(row[key])
    row["token_offsets"] = [(start, end) for start, end in row["token_offsets"]]
    row["tag_votes"] = {vote["rule"]: _spans(vote["spans"]) for vote in row["tag_votes"]}
    row["link_votes"] = {vote["rule"]: Links(vote["same"], vote["diff"]) for vote in row["link_votes"]}
    row["metadata"] = json.loads(row["metadata"])
    return Document(**row)


def _spans(structs: list[dict[str, Any]]) -> list[Span]:
    return [Span(**struct) for struct in structs]
