"""Tags a column of texts, and gives a data frame of the caller's own library."""

import datetime
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pyarrow as pa

from wiser_ext.core.errors import DataError, abridge
from wiser_ext.core.groups import in_groups
from wiser_ext.core.paths import StrPath
from wiser_ext.documents.document import Document
from wiser_ext.documents.values.unread import counting_unread
from wiser_ext.documents.writers.document_table import DocumentTable
from wiser_ext.documents.writers.tables import names_apart, span_sheet
from wiser_ext.documents.writers.typed_tables import arrow_table
from wiser_ext.documents.writers.workbooks import Sheet
from wiser_ext.taggers.inference.base import DOCUMENTS_AT_ONCE, BaseTagger
from wiser_ext.taggers.inference.loading import as_tagger
from wiser_ext.workflows.predict import layout_of, wants_documents

_ROW = "row"
_ENTITY_TYPES: dict[str, type] = {_ROW: int, "confidence": float, "start": int, "end": int}
_VALUE_TYPES: dict[str, type] = {"value": float, "date": datetime.date}


def predict_frame(archive: StrPath | BaseTagger, texts: Any, rows: str = "entities", **options: Any) -> Any:
    """Tags texts, and returns a data frame with a row for each entity or for each text.

    Args:
        archive: A `model.tar.gz`, a task, the folder of a run, or a loaded tagger.
        texts: A list of strings, or a pandas or Polars column. A missing text has no entities.
        rows: "entities", or "documents" for a row for each text and a column for each type.
        **options: Those of `load_tagger`, such as `trust_rules` and `cuda_device`.

    Returns:
        A pandas frame with the column's index, or with positions for a list. For a Polars column it is a
        Polars frame, whose column `row` has the positions.

    Examples:
        >>> entities = predict_frame("runs/demo", ["Nothing new.", "She takes aspirin for pain."])
        >>> entities.loc[[1], "text"].iloc[0]
        'aspirin'
    """
    by_document = wants_documents(rows)
    strings = _as_strings(texts)
    tagger = as_tagger(archive, **options)
    documents = counting_unread(_tagged(tagger, strings), tagger.value_types)
    if by_document:
        table = arrow_table(*DocumentTable(documents, layout_of(tagger)).typed_sheet(with_input=False))
        positions = pa.array(range(len(strings)), pa.int64())
    else:
        table = _entity_table(documents, bool(tagger.value_types))
        positions = table[_ROW]
        table = table.drop_columns(_ROW)
    if _is_series_of("polars", texts):
        name = f"{_ROW} (position)" if _ROW in table.column_names else _ROW
        return sys.modules["polars"].from_arrow(table.add_column(0, name, positions))
    return _pandas_frame(table, positions, texts)


def _is_series_of(library: str, texts: Any) -> bool:
    """Whoever has such a column has imported its library, so this need not."""
    return library in sys.modules and isinstance(texts, sys.modules[library].Series)


def _as_strings(texts: Any) -> list[str]:
    import pandas as pd

    if hasattr(texts, "columns"):
        raise DataError('Pass one column of the frame, as in frame["text"].')
    if isinstance(texts, str | bytes | dict) or not isinstance(texts, Iterable):
        raise DataError("Pass a list of texts or a frame's column. For a file, call predict.")
    strings = []
    for position, text in enumerate(texts.to_pylist() if hasattr(texts, "to_pylist") else texts):
        if not isinstance(text, str) and pd.isna(text) is not True:
            raise DataError(
                f"Position {position} holds {abridge(repr(text))}, which is no text. Make it a string."
            )
        strings.append(str(text) if isinstance(text, str) else "")
    return strings


def _tagged(tagger: BaseTagger, texts: Sequence[str]) -> Iterator[Document]:
    """Yields a document for each text, with its position as its id."""
    documents = (
        document for group in in_groups(texts, DOCUMENTS_AT_ONCE) for document in tagger.predict(group)
    )
    return (document.replace(id=str(position)) for position, document in enumerate(documents))


def _entity_table(documents: Iterable[Document], has_values: bool) -> pa.Table:
    """This is the table of spans. Its dates get a column of their own, as a column has one type."""
    sheet = span_sheet(documents)
    names = list(names_apart(sheet.header, [_ROW, "date"], "attribute_"))
    value_columns = ["value", "unit", "date"] if has_values else []
    header = [_ROW, *(name for name in names if name not in ("document", *value_columns)), *value_columns]
    types = _ENTITY_TYPES | (_VALUE_TYPES if has_values else {})

    def rows() -> Iterator[list[Any]]:
        for row in sheet.rows:
            cells = dict(zip(names, row, strict=True))
            cells[_ROW] = cells["document"]
            if isinstance(cells.get("value"), datetime.date):
                cells["date"] = cells.pop("value")
            yield list(map(cells.get, header))

    return arrow_table(Sheet(sheet.name, header, rows()), [types.get(name, str) for name in header])


def _pandas_frame(table: pa.Table, positions: Any, texts: Any) -> Any:
    import pandas as pd

    frame = table.to_pandas(date_as_object=False)
    for name in table.column_names:
        if pa.types.is_list(table[name].type):  # Arrow would give arrays, which `==` and `if` trip over.
            frame[name] = pd.Series(table[name].to_pylist(), dtype=object)
    positions = positions.to_numpy()
    frame.index = texts.index.take(positions) if _is_series_of("pandas", texts) else pd.Index(positions)
    return frame
