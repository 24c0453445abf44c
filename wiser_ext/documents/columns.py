"""Documents as an Arrow table, whose columns have the names of the JSONL record's keys."""

import itertools
import json
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from wiser_ext.core.errors import DataError
from wiser_ext.documents.document import Document, Extent, GoldId, GoldRelation, Links
from wiser_ext.sequences.chain import Ints, offsets_of
from wiser_ext.sequences.posterior import Posterior, SpanPosterior, SparsePosterior
from wiser_ext.sequences.relations import PredictedRelation
from wiser_ext.sequences.spans import Span, as_spans

_POSITIONS = pa.list_(pa.int32())
_SPANS = pa.list_(pa.struct([("start", pa.int32()), ("end", pa.int32()), ("label", pa.string())]))
_GOLD_IDS = pa.list_(pa.struct([*_SPANS.value_type, ("concept", pa.string())]))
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
        "gold_ids": _GOLD_IDS,
        "tag_votes": pa.list_(pa.struct([("rule", pa.string()), ("spans", _SPANS)])),
        "link_votes": pa.list_(
            pa.struct([("rule", pa.string()), ("same", _POSITIONS), ("diff", _POSITIONS)])
        ),
        "predicted_spans": _SPANS,
        "predicted_confidences": pa.list_(pa.float64()),
        "predicted_ids": pa.list_(pa.string()),
        "predicted_checked": pa.list_(pa.bool_()),
        "metadata": pa.string(),
    }
)

_ATTRIBUTES = pa.list_(pa.struct([("name", pa.string()), ("choice", pa.string())]))
# A table has one of these only if one of its documents has a value for it. The others then have null.
_STRUCTURE_COLUMNS = pa.schema(
    {
        "gold_attributes": pa.list_(pa.struct([*_SPANS.value_type, ("attributes", _ATTRIBUTES)])),
        "gold_relations": pa.list_(
            pa.struct([("head", _SPANS.value_type), ("tail", _SPANS.value_type), ("label", pa.string())])
        ),
        "predicted_attributes": pa.list_(_ATTRIBUTES),
        "predicted_relations": pa.list_(
            pa.struct(
                [
                    ("head", pa.int32()),
                    ("tail", pa.int32()),
                    ("label", pa.string()),
                    ("confidence", pa.float64()),
                ]
            )
        ),
        "predicted_values": pa.list_(pa.string()),  # Each is JSON.
        "covered_votes": _PLAIN_COLUMNS.field("tag_votes").type,
    }
)
_PREDICTED_STRUCTURE = [name for name in _STRUCTURE_COLUMNS.names if name.startswith("predicted_")]

# Earlier datasets lack these.
_LATER_COLUMNS = ("predicate", "predicted_ids", "predicted_checked", "gold_ids")

_VALUES: dict[str, Callable[[Document], Any]] = {
    "tag_votes": lambda document: list(document.tag_votes.items()),
    "covered_votes": lambda document: list(document.covered_votes.items()) or None,
    "link_votes": lambda document: [(rule, *links) for rule, links in document.link_votes.items()],
    "metadata": lambda document: json.dumps(document.metadata),
    "gold_attributes": lambda document: (
        [(*extent, list(chosen.items())) for extent, chosen in document.gold_attributes.items()] or None
    ),
    "predicted_attributes": lambda document: (
        [list(chosen.items()) for chosen in document.predicted_attributes] or None
    ),
    "predicted_values": lambda document: list(map(json.dumps, document.predicted_values)) or None,
}


def to_table(documents: Sequence[Document], names: Sequence[str] | None = None) -> pa.Table:
    """With `names`, only those columns."""
    if names:
        return pa.table(_columns_of(documents, names))
    posteriors = _posterior_columns([document.posterior for document in documents])
    structure = _columns_of(documents, _STRUCTURE_COLUMNS.names)
    return pa.table(_columns_of(documents, _PLAIN_COLUMNS.names) | posteriors | structure)


def _columns_of(documents: Sequence[Document], names: Sequence[str]) -> dict[str, pa.Array]:
    columns = {}
    for name in names:
        values = list(map(_VALUES.get(name, operator.attrgetter(name)), documents))
        if name in _PLAIN_COLUMNS.names:
            columns[name] = _column(name, values)
        elif any(value is not None for value in values):
            columns[name] = pa.array(values, _STRUCTURE_COLUMNS.field(name).type)
    return columns


def with_labels(
    table: pa.Table,
    posteriors: Sequence[Posterior],
    spans: list[list[Span]],
    confidences: list[list[float]],
    checked: list[list[bool]],
) -> pa.Table:
    """The table with each document's posterior and predictions replaced. No sentence starts inside a span."""
    starts = [
        sorted({*own} - {position for start, end, _ in found for position in range(start + 1, end)})
        for own, found in zip(values_of(table["sentence_starts"]), spans, strict=True)
    ]
    plain = {"sentence_starts": starts, "predicted_spans": spans, "predicted_confidences": confidences}
    plain["predicted_ids"] = [[]] * len(spans)
    plain["predicted_checked"] = checked
    columns = {name: _column(name, values) for name, values in plain.items()} | _posterior_columns(posteriors)
    return _replaced(table, columns)


def with_predictions(table: pa.Table, documents: Sequence[Document]) -> pa.Table:
    """The table with the predictions of these documents, one for each row. Its posteriors stay."""
    names = [name for name in _PLAIN_COLUMNS.names if name.startswith("predicted_")]
    return _replaced(table, _columns_of(documents, [*names, *_PREDICTED_STRUCTURE]))


def without_covered_votes(table: pa.Table) -> pa.Table:
    """A flat task has no use for them."""
    return table.select([name for name in table.column_names if name != "covered_votes"])


def _replaced(table: pa.Table, columns: dict[str, pa.Array]) -> pa.Table:
    """What was predicted of the old spans does not hold of the new."""
    kept = {name: table[name] for name in table.column_names if name not in _PREDICTED_STRUCTURE}
    return pa.table(kept | columns)


def to_documents(table: pa.Table) -> Iterator[Document]:
    names = [
        name for name in _PLAIN_COLUMNS.names if name not in _LATER_COLUMNS or name in table.column_names
    ]
    names += [name for name in _STRUCTURE_COLUMNS.names if name in table.column_names]
    rows = zip(*(values_of(table[name]) for name in names), strict=True)
    for index, (row, labels) in enumerate(zip(rows, values_of(table["labels"]), strict=True)):
        yield _document(
            dict(zip(names, row, strict=True)), _posterior(labels, table, index) if labels else None
        )


def flattened(lists: pa.Array | pa.ChunkedArray) -> tuple[Ints, pa.Array]:
    """Which list each item is from, and the items."""
    lists = _whole(lists)
    return np.repeat(np.arange(len(lists)), lengths_in(lists)), lists.flatten()


def lengths_in(lists: pa.Array | pa.ChunkedArray) -> Ints:
    return np.diff(_whole(lists).offsets.to_numpy()).astype(np.int64) if len(lists) else np.zeros(0, np.int64)


def values_of(column: pa.Array | pa.ChunkedArray) -> list[Any]:
    """Like `to_pylist`, but a struct is a tuple. Going a level at a time is several times as quick."""
    array = _whole(column)
    if array.null_count:
        present = iter(values_of(array.drop_null()))
        return [next(present) if is_valid else None for is_valid in array.is_valid().to_pylist()]
    if pa.types.is_struct(array.type):
        return list(zip(*map(values_of, array.flatten()), strict=True))
    if pa.types.is_list(array.type):
        items, bounds = values_of(array.flatten()), offsets_of(lengths_in(array)).tolist()
        return [items[start:end] for start, end in itertools.pairwise(bounds)]
    return array.to_numpy(zero_copy_only=False).tolist()


def _whole(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    if isinstance(column, pa.ChunkedArray):
        return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    return column


def _column(name: str, values: list[Any]) -> pa.Array:
    return pa.array(values, _PLAIN_COLUMNS.field(name).type)


def _posterior_columns(posteriors: Sequence[Posterior | None]) -> dict[str, pa.Array]:
    def column(name: str, depth: int, kind: type, owner: type) -> pa.Array:
        missing = np.zeros((0,) * depth)
        return _nested(
            [
                getattr(posterior, name) if isinstance(posterior, owner) else missing
                for posterior in posteriors
            ],
            depth,
            kind,
        )

    no_pairs = np.zeros((0, 0, 0))
    dense = [
        no_pairs
        if posterior is None or isinstance(posterior, SparsePosterior | SpanPosterior)
        else posterior.pairwise
        for posterior in posteriors
    ]
    return {
        "labels": pa.array(
            [posterior and posterior.labels for posterior in posteriors], pa.list_(pa.string())
        ),
        "unary_marginals": column("unary", 2, np.float32, Posterior),
        "pairwise_marginals": _nested(dense, 3, np.float32),
        "pairwise_cells": column("cells", 1, np.int64, SparsePosterior),
        "pairwise_values": _nested(list(map(_listed_pairs, posteriors)), 1, np.float32),
    }


def _listed_pairs(posterior: Posterior | None) -> np.ndarray:
    if isinstance(posterior, SpanPosterior):
        return posterior.continuing.ravel()
    return posterior.values if isinstance(posterior, SparsePosterior) else np.zeros(0)


def _nested(arrays: list[np.ndarray], depth: int, kind: Any) -> pa.Array:
    flat = np.concatenate([np.zeros(0), *(array.ravel() for array in arrays)], dtype=kind, casting="unsafe")
    if len(flat) >= 2**31:
        raise DataError("These documents are too long for one Parquet row group. Cut them into shorter ones.")
    nested = pa.array(flat)
    for axis in reversed(range(depth)):
        counts = np.array([math.prod(array.shape[:axis]) for array in arrays], dtype=np.int64)
        lengths = np.repeat(np.array([array.shape[axis] for array in arrays], dtype=np.int64), counts)
        nested = pa.ListArray.from_arrays(offsets_of(lengths).astype(np.int32), nested)
    return nested


def _posterior(labels: list[str], table: pa.Table, index: int) -> Posterior:
    size = len(labels)
    unary = table["unary_marginals"][index].values.flatten().to_numpy().reshape(-1, size)
    if "pairwise_values" in table.column_names and len(values := table["pairwise_values"][index].values):
        if len(cells := table["pairwise_cells"][index].values):
            return SparsePosterior(labels, unary, cells.to_numpy(), values.to_numpy())
        return SpanPosterior(labels, unary, values.to_numpy().reshape(max(len(unary) - 1, 1), -1))
    pairwise = table["pairwise_marginals"][index].values.flatten().flatten().to_numpy()
    return Posterior(labels, unary, pairwise.reshape(-1, size, size))


def _document(row: dict[str, Any], posterior: Posterior | None) -> Document:
    for key in ("spans", "unaligned_spans", "predicted_spans"):
        row[key] = None if row[key] is None else as_spans(row[key])
    row["gold_ids"] = [GoldId(*gold_id) for gold_id in row.get("gold_ids", [])]
    if row.keys() & _STRUCTURE_COLUMNS.names:
        row |= _structure_in(row)
    row["token_offsets"] = [(start, end) for start, end in row["token_offsets"]]
    row["tag_votes"] = {rule: as_spans(spans) for rule, spans in row["tag_votes"]}
    row["link_votes"] = {rule: Links(same, diff) for rule, same, diff in row["link_votes"]}
    row["metadata"] = dict(json.loads(row["metadata"]))
    return _checked(Document(**row, posterior=posterior))


def _structure_in(row: dict[str, Any]) -> dict[str, Any]:
    structure: dict[str, Any] = {
        "gold_attributes": {Extent(*item[:3]): dict(item[3]) for item in row.get("gold_attributes") or []},
        "predicted_attributes": list(map(dict, row.get("predicted_attributes") or [])),
        "predicted_values": list(map(json.loads, row.get("predicted_values") or [])),
        "covered_votes": {rule: as_spans(spans) for rule, spans in row.get("covered_votes") or []},
    }
    if (relations := row.get("gold_relations")) is not None:
        structure["gold_relations"] = [
            GoldRelation(Extent(*head), Extent(*tail), label) for head, tail, label in relations
        ]
    if (relations := row.get("predicted_relations")) is not None:
        structure["predicted_relations"] = list(itertools.starmap(PredictedRelation, relations))
    return structure


def _checked(document: Document) -> Document:
    """Another tool may have edited some columns and not others."""
    length, posterior = len(document.tokens), document.posterior
    spans = [*(document.spans or []), *(document.predicted_spans or [])]
    if (
        len(document.token_offsets) != length
        or not all(0 <= start < length for start in document.sentence_starts)
        or not all(0 <= start < end <= length for start, end, _ in spans)
        or (posterior and not posterior.has_length(length))
    ):
        raise ValueError(f"the columns of document '{document.id}' do not fit its {length} tokens")
    count = len(document.predicted_spans or [])
    places = [place for relation in document.predicted_relations or [] for place in relation[:2]]
    sizes = {len(document.predicted_attributes), len(document.predicted_values)}
    if not sizes <= {0, count} or not all(0 <= place < count for place in places):
        raise ValueError(f"the columns of document '{document.id}' do not fit its {count} predicted spans")
    return document
