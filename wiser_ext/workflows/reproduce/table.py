"""A table of results, written as Markdown, CSV, LaTeX and a plot."""

import csv
import io
import math
import re
import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from wiser_ext.core.storage import atomic_path

NO_VALUE = "–"

# The values to plot, by panel, position and series.
Panels = Mapping[str, Mapping[str, Mapping[str, Sequence[float]]]]

_NUMBER = re.compile(rf"[-\d.,%± /()]+|{NO_VALUE}|")
_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\~{}",
    "^": r"\^{}",
    "±": r"$\pm$",
    "λ": r"$\lambda$",
    NO_VALUE: "--",
}
_LATEX |= {mark: f"\\{mark}" for mark in "&%$#_{}"} | {mark: f"${mark}$" for mark in "<>|"}


@dataclass(frozen=True)
class Table:
    """`records` are the unrounded results, one for each run. They make the CSV file."""

    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    records: Sequence[Mapping[str, Any]]
    panels: Panels = field(default_factory=dict)
    axis: str = "Test F1: runs and their mean"
    notes: Sequence[str] = ()
    are_curves: bool = False  # Whether the panels' positions are numbers, to be joined by lines.

    def markdown(self) -> str:
        rules = ["---:" if is_numeric else "---" for is_numeric in self._numeric_columns()]
        cells = [[re.sub(r"[\\|<]", r"\\\g<0>", cell) for cell in row] for row in [self.headings, *self.rows]]
        lines = [f"| {' | '.join(row)} |" for row in [cells[0], rules, *cells[1:]]]
        return "\n\n".join([f"**{self.title}**", "\n".join(lines), *self.notes]) + "\n"

    def latex(self) -> str:
        columns = "".join("r" if is_numeric else "l" for is_numeric in self._numeric_columns())
        heading, *rows = (" & ".join(map(_latex, row)) + r" \\" for row in [self.headings, *self.rows])
        lines = [r"\begin{table}", r"\centering", rf"\begin{{tabular}}{{{columns}}}", r"\hline", heading]
        lines += [r"\hline", *rows, r"\hline", r"\end{tabular}"]
        lines += [rf"\caption{{{_latex(' '.join([f'{self.title}.', *self.notes]))}}}", r"\end{table}"]
        return "\n".join(lines) + "\n"

    def csv(self) -> str:
        text = io.StringIO()
        writer = csv.DictWriter(text, list(dict.fromkeys(key for record in self.records for key in record)))
        writer.writeheader()
        writer.writerows({key: _as_text(value) for key, value in record.items()} for record in self.records)
        return text.getvalue()

    def write(self, folder: Path) -> None:
        for name, text in (
            ("table.md", self.markdown()),
            ("table.tex", self.latex()),
            ("results.csv", self.csv()),
        ):
            with atomic_path(folder / name) as temporary:
                temporary.write_bytes(text.encode())
        if self.panels:
            with atomic_path(folder / "plot.png") as temporary:
                (_curves if self.are_curves else _figure)(self.panels, self.axis).savefig(
                    temporary, format="png", dpi=110
                )

    def _numeric_columns(self) -> list[bool]:
        return [all(_NUMBER.fullmatch(row[i]) for row in self.rows) for i in range(len(self.headings))]


def spread(values: Sequence[float], digits: int = 1) -> str:
    """The mean, and the standard deviation if there are several values."""
    if not values:
        return NO_VALUE
    deviation = f" ± {statistics.stdev(values):.{digits}f}" if len(values) > 1 else ""
    return f"{statistics.fmean(values):.{digits}f}{deviation}"


def missing_notes(names: Iterable[str]) -> list[str]:
    """Gives a note for each folder under $WISER_DATA that a table had to do without."""
    return [
        f"$WISER_DATA/{name} lacks files, so figures are left out. See `wiser data fetch {name}`."
        for name in dict.fromkeys(names)
    ]


def _latex(text: str) -> str:
    return text.translate({ord(mark): escaped for mark, escaped in _LATEX.items()})


def _figure(panels: Panels, axis: str) -> Any:
    from matplotlib.figure import Figure

    figure = Figure(
        figsize=(max(3.2 * len(panels), 5, 1.3 * max(map(len, panels.values()))), 3.8), layout="constrained"
    )
    plots = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    names = list(
        dict.fromkeys(name for panel in panels.values() for series in panel.values() for name in series)
    )
    marks = {}
    for plot, (title, positions) in zip(plots, panels.items(), strict=True):
        for position, series in enumerate(positions.values()):
            for name, values in series.items():
                number = names.index(name)
                x = position + min(0.25, 0.7 / len(names)) * (number - (len(names) - 1) / 2)
                if values:
                    plot.plot([x] * len(values), values, f".C{number}", alpha=0.6)
                    (marks[name],) = plot.plot(x, statistics.fmean(values), f"_C{number}", ms=13, mew=2.5)
        plot.set_title(title, fontsize=10)
        plot.set_xticks(range(len(positions)), list(positions), fontsize=8, rotation=25, ha="right")
        plot.grid(axis="y", alpha=0.3)
    plots[0].set_ylabel(axis)
    figure.legend(marks.values(), list(marks), loc="outside upper center", ncols=len(names), fontsize=8)
    return figure


def _curves(panels: Panels, axis: str) -> Any:
    from matplotlib.figure import Figure

    rows = math.ceil(len(panels) / 3)
    lines = {}
    figure = Figure(figsize=(9, 2.2 * rows + 0.4), layout="constrained")
    plots = figure.subplots(rows, 3, sharex=True, sharey=True, squeeze=False).ravel()
    names = list(
        dict.fromkeys(name for panel in panels.values() for series in panel.values() for name in series)
    )
    for plot, (title, positions) in zip(plots, panels.items(), strict=False):
        for number, name in enumerate(names):
            if points := [
                (float(x), statistics.fmean(series[name]))
                for x, series in positions.items()
                if series.get(name)
            ]:
                (lines[name],) = plot.plot(*zip(*points, strict=True), f".-C{number}")
        plot.set_title(title, fontsize=10)
        plot.grid(alpha=0.3)
    for unused in plots[len(panels) :]:
        unused.set_visible(False)
    figure.supylabel(axis, fontsize=10)
    figure.legend(lines.values(), list(lines), loc="outside upper center", ncols=len(lines), fontsize=8)
    return figure


def _as_text(value: object) -> object:
    """Puts a quote before a text that a spreadsheet would take for a formula."""
    return (
        f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value
    )
