"""Converts Arrow arrays a level at a time. pyarrow goes a value at a time, and first imports pandas."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from wiser_ext.core.errors import DataError
from wiser_ext.sequences.chain import offsets_of


def to_arrow(values: Sequence[Any], kind: pa.DataType) -> pa.Array:
    """A struct's values are tuples. Lists and numbers may be None."""
    if pa.types.is_struct(kind):
        children = [to_arrow([value[i] for value in values], field.type) for i, field in enumerate(kind)]
        return pa.Array.from_buffers(kind, len(values), [None], children=children)
    if pa.types.is_string(kind):
        encoded = list(map(str.encode, values))
        buffers = [None, _offsets(list(map(len, encoded))), pa.py_buffer(b"".join(encoded))]
        return pa.Array.from_buffers(kind, len(values), buffers)
    validity = None
    if None in values:
        validity = pa.py_buffer(np.packbits([value is not None for value in values], bitorder="little"))
        values = [(() if pa.types.is_list(kind) else 0) if value is None else value for value in values]
    if pa.types.is_list(kind):
        items = to_arrow(list(itertools.chain.from_iterable(values)), kind.value_type)
        return lists_of(items, list(map(len, values)), validity)
    return numbers(np.array(values, np.int32 if pa.types.is_int32(kind) else np.float64), validity)


def from_arrow(array: pa.Array) -> list[Any]:
    """The reverse of `to_arrow`, and several times as quick as `to_pylist`."""
    if array.null_count:
        present = iter(from_arrow(array.drop_null()))
        return [next(present) if is_valid else None for is_valid in array.is_valid().to_pylist()]
    if pa.types.is_struct(array.type):
        return list(zip(*map(from_arrow, array.flatten()), strict=True))
    if pa.types.is_list(array.type) and len(array):
        bounds = _whole_numbers(array.offsets)
        items = from_arrow(array.values.slice(bounds[0], bounds[-1] - bounds[0]))
        return [items[start - bounds[0] : end - bounds[0]] for start, end in itertools.pairwise(bounds)]
    return _whole_numbers(array) if pa.types.is_int32(array.type) and len(array) else array.to_pylist()


def _whole_numbers(array: pa.Array) -> list[int]:
    return np.frombuffer(array.buffers()[1], np.int32, len(array), 4 * array.offset).tolist()


def numbers(values: np.ndarray, validity: pa.Buffer | None = None) -> pa.Array:
    return pa.Array.from_buffers(
        pa.from_numpy_dtype(values.dtype), len(values), [validity, pa.py_buffer(values)]
    )


def lists_of(items: pa.Array, lengths: Any, validity: pa.Buffer | None = None) -> pa.Array:
    return pa.Array.from_buffers(
        pa.list_(items.type), len(lengths), [validity, _offsets(lengths)], children=[items]
    )


def _offsets(lengths: Any) -> pa.Buffer:
    offsets = offsets_of(lengths)
    if offsets[-1] >= 2**31:
        raise DataError("These documents are too long for one Parquet row group. Cut them into shorter ones.")
    return pa.py_buffer(offsets.astype(np.int32))
