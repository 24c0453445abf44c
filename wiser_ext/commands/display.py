"""What commands print. Users' text is never read as markup."""

import logging
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

_SPLITS = {"training": "train", "validation": "dev", "best_validation": "dev", "test": "test"}


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return ("Warning: " if record.levelno >= logging.WARNING else "") + record.getMessage()


def log_to_terminal() -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Formatter())
    logger = logging.getLogger("wiser_ext")
    logger.handlers = [handler]
    logger.setLevel(logging.INFO)


def score_rows(name: str, metrics: Mapping[str, Any], prefixes: Sequence[str]) -> list[list[str]]:
    return [
        [
            name,
            _SPLITS[prefix],
            *(
                f"{100 * metrics[f'{prefix}_{score}-overall']:.1f}"
                for score in ("precision", "recall", "f1-measure")
            ),
        ]
        for prefix in prefixes
        if f"{prefix}_f1-measure-overall" in metrics
    ]


def print_scores(rows: Sequence[Sequence[str]]) -> None:
    if not rows:
        return
    table = Table("Model", "Split", box=box.SIMPLE)
    for heading in ("Precision", "Recall", "F1"):
        table.add_column(heading, justify="right")
    for row in rows:
        table.add_row(*map(Text, row))
    Console().print(table)


def print_tagged(text: str, entities: Sequence[tuple[int, int, str]]) -> None:
    """Prints `text` with each range of characters in brackets, followed by its note."""
    line, position = Text(), 0
    for start, end, note in entities:
        line.append(text[position:start]).append(f"[{text[start:end]}]", "bold cyan").append(
            f"({note})", "dim"
        )
        position = end
    Console().print(line.append(text[position:]), soft_wrap=True)
