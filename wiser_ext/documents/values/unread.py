"""Counts the spans whose value was left empty, and says how to get it."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from wiser_ext.documents.document import Document
from wiser_ext.documents.values.declared import DATE, ValueTypes

logger = logging.getLogger(__name__)

_LONGEST_EXAMPLE = 40
_NO_ORDER = (
    "Dates left empty, since the order of day, month and year is open: %s, such as %r. "
    "State it with `wiser types TASK --date-order DMY`, or MDY or YMD."
)
_NO_DATE = (
    "Dates left empty, since they name no single day with its year: %s, such as %r. "
    "If the span is cut short, correct it in `wiser review`."
)
_NO_MARK = (
    "Amounts left empty, since their mark may part thousands or decimals: %s, such as %r. "
    "State it with `wiser types TASK --decimal-mark .`, or a comma."
)
_NO_AMOUNT = (
    "Amounts left empty, since they are a range or have words that are not understood: %s, such as %r. "
    "Correct the span in `wiser review`, or declare a type with units as a quantity."
)
_NO_CURRENCY = (
    "Sums with no currency, since they have no sign or one that several share: %s, such as %r. "
    "State it with `wiser types TASK --currency USD`, or another code."
)


def counting_unread(documents: Iterable[Document], value_types: ValueTypes) -> Iterator[Document]:
    """Passes the documents on. After the last, it logs one warning for each reason."""
    counts: Counter[str] = Counter()
    examples: dict[str, str] = {}
    for document in documents:
        for span, value in zip(document.predicted_spans or [], document.predicted_values, strict=False):
            kind = value_types.kinds.get(span.label)
            text = document.text_of(span)[:_LONGEST_EXAMPLE]
            if kind and (message := _message(text, kind, value)):
                counts[message] += 1
                examples.setdefault(message, text)
        yield document
    for message, count in counts.most_common():
        logger.warning(message, f"{count:,}", examples[message])


def _message(text: str, kind: str, value: Any) -> str | None:
    if value is not None:
        return _NO_CURRENCY if isinstance(value, dict) and value.get("currency", "") is None else None
    from wiser_ext.documents.values.amounts import read_amount
    from wiser_ext.documents.values.dates import lacks_order
    from wiser_ext.documents.values.numbers import ambiguous_mark

    if kind == DATE:
        return _NO_ORDER if lacks_order(text) else _NO_DATE
    return _NO_MARK if ambiguous_mark(text) and read_amount(text, kind, "en", ".") else _NO_AMOUNT
