"""What commands print. Users' text is never read as markup."""

import contextlib
import errno
import logging
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

_SPLITS = {"training": "train", "validation": "dev", "best_validation": "dev", "test": "test"}


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return ("Warning: " if record.levelno >= logging.WARNING else "") + record.getMessage()


class _WarnOnce(logging.Filter):
    """A file may be read more than once."""

    def __init__(self) -> None:
        self.warnings: set[str] = set()

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno < logging.WARNING:
            return True
        is_new = record.getMessage() not in self.warnings
        self.warnings.add(record.getMessage())
        return is_new


WARN_ONCE = _WarnOnce()


class _Terminal(logging.StreamHandler):
    """Lists the files that were left out of a folder at the end of the run, where they are seen."""

    def __init__(self) -> None:
        super().__init__(sys.stderr)
        self._left_out: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        if hasattr(record, "wiser_left_out"):
            self._left_out.append(record.wiser_left_out)
        else:
            super().emit(record)

    def close(self) -> None:
        """Python closes its handlers when the program ends."""
        if count := len(self._left_out):
            heading = "1 file was left out:" if count == 1 else f"{count:,} files were left out:"
            sys.stdout.flush()  # Both streams may go to one file.
            print(f"Warning: {heading}", *self._left_out, sep="\n  ", file=self.stream, flush=True)
            self._left_out = []
        super().close()


def log_to_terminal() -> None:
    handler = _Terminal()
    handler.setFormatter(_Formatter())
    handler.addFilter(WARN_ONCE)
    logger = logging.getLogger("wiser_ext")
    logger.handlers = [handler]
    logger.setLevel(logging.INFO)


def explained(error: Exception) -> str:
    from wiser_ext.core.storage import DISK_IS_FULL

    if isinstance(error, MemoryError):
        return "The memory ran out. Lower --shard-size or the batch size, or split very long documents."
    if isinstance(error, OSError) and error.errno in DISK_IS_FULL:
        place = error.filename or "the output or the temporary folder ($TMPDIR)"
        return f"The disk is full, at {place}. Make room and run this again."
    if isinstance(error, OSError) and error.errno in (errno.EACCES, errno.EROFS) and error.filename:
        return f"{error.filename} cannot be used: {error.strerror}. Change its permissions or the path."
    return str(error)


def score_rows(name: str, metrics: Mapping[str, Any], prefixes: Sequence[str]) -> list[list[str]]:
    """Each split that has gold gets a row for its spans, and more for any structure."""
    from wiser_ext.sequences.metrics import structure_rows

    rows = []
    for prefix in prefixes:
        own = {
            key.removeprefix(f"{prefix}_"): value for key, value in metrics.items() if key.startswith(prefix)
        }
        if "f1-measure-overall" in own:
            scores = [own[f"{score}-overall"] for score in ("precision", "recall", "f1-measure")]
            rows.append([name, _SPLITS[prefix], *map(_percent, scores)])
            rows += [
                [f"  {row.name}", _SPLITS[prefix], *map(_percent, row[1:4])] for row in structure_rows(own)
            ]
    return rows


def _percent(score: float | None) -> str:
    return "" if score is None else f"{100 * score:.1f}"


def print_scores(rows: Sequence[Sequence[str]]) -> None:
    if rows:
        print_table(["Model", "Split", "Precision", "Recall", "F1"], rows, text_columns=2)


def print_estimate(metrics: Mapping[str, Any]) -> None:
    if "estimated_f1" in metrics:
        f1, low, high = (100 * metrics[f"estimated_f1{end}"] for end in ("", "_low", "_high"))
        print(f"Estimated F1, from your random answers: {f1:.0f} (95% interval: {low:.0f} to {high:.0f}).")


def print_types(metrics: Mapping[str, float]) -> None:
    """On standard error, since the output is JSON."""
    from wiser_ext.sequences.metrics import structure_rows

    names = [key.removeprefix("f1-measure-") for key in metrics if key.startswith("f1-measure-")]
    rows = (
        [
            name,
            *(f"{100 * metrics[f'{score}-{name}']:.1f}" for score in ("precision", "recall", "f1-measure")),
        ]
        for name in sorted(names, key=lambda name: name == "overall")
    )
    with contextlib.redirect_stdout(sys.stderr):
        print_table(["Type", "Precision", "Recall", "F1"], rows, text_columns=1)
        if structure := structure_rows(metrics):
            rows = ([name, *map(_percent, scores)] for name, *scores in structure)
            print_table(["Structure", "Precision", "Recall", "F1", "F1 on right spans"], rows, text_columns=1)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int) -> None:
    """A pipe gets whole lines, however wide."""
    table = Table(box=box.SIMPLE, pad_edge=False, collapse_padding=True)
    for number, heading in enumerate(headings):
        table.add_column(heading, justify="left" if number < text_columns else "right", overflow="fold")
    for row in rows:
        table.add_row(*map(Text, row))
    Console(width=None if sys.stdout.isatty() else 1000).print(table)


def print_rules(rows: Sequence[Any]) -> None:
    columns = {"coverage": "Cover", "overlap": "Overlap", "conflict": "Conflict", "accuracy": "Followed"}
    if any(row.f1_without is not None for row in rows):
        columns |= {"precision": "Dev P", "recall": "Dev R", "f1_without": "F1 without"}

    def shown(row: Any, name: str) -> str:
        value = getattr(row, name)
        return "" if value is None else format(100 * value, "+.1f" if name == "f1_without" else ".1f")

    cells = ([row.rule, row.kind, f"{row.votes:,}", *(shown(row, name) for name in columns)] for row in rows)
    print_table(["Rule", "Kind", "Votes", *columns.values()], cells, text_columns=2)
    for row in rows:
        if row.warning:
            print(f"{row.rule}: {row.warning}.")


def print_tagged(text: str, entities: Sequence[tuple[int, int, str]]) -> None:
    """Prints `text` with each range of characters in brackets, followed by its note."""
    line, position = Text(), 0
    for start, end, note in entities:
        line.append(text[position:start]).append(f"[{text[start:end]}]", "bold cyan").append(
            f"({note})", "dim"
        )
        position = end
    Console().print(line.append(text[position:]), soft_wrap=True)
