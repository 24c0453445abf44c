"""What simulated minutes of answering buy on the suite, for us and for two peers."""

import statistics
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from wiser_ext.core.config.loading import Config
from wiser_ext.core.errors import WiserError
from wiser_ext.core.paths import data_root
from wiser_ext.core.version import VERSION
from wiser_ext.workflows.reproduce import minutes_runs, peer_minutes
from wiser_ext.workflows.reproduce.cells import Cell, results_of
from wiser_ext.workflows.reproduce.grid import Grid
from wiser_ext.workflows.reproduce.suite import SUITE, new_task, split_of
from wiser_ext.workflows.reproduce.table import Table, missing_notes, spread

LABELS = "Our labels"
WITH_SLIPS = "Our labels, with one slip in twenty"
TAGGER = "Our tagger"
FINE_TUNING = "Plain fine-tuning"
SPACY = "spaCy's NER"

_DRAWS = {LABELS: 2, WITH_SLIPS: 1}  # The others have one.
_SLIPS = {LABELS: 0.0, WITH_SLIPS: 0.05}
_RATES = {FINE_TUNING: (5e-5, 1e-4), SPACY: (1e-3, 3e-3)}
# For each task, the one with the same encoder on whose dev split a peer's rate is chosen.
_RATE_CHOSEN_ON = dict.fromkeys(("german-legal", "meddocan", "japanese-wiki"), "german-legal")
_RATE_OF_ENGLISH_CHOSEN_ON = "cancer-genetics"

Key = tuple[str, str, int]  # The task, the method and the draw.
Results = Mapping[Key, Mapping[str, Any]]
PeerCurve = Callable[[str, Config, float, int], dict[str, Any]]


def minutes_table(grid: Grid) -> Table:
    return curves_of(results_of(suite_cells(grid, [LABELS, WITH_SLIPS, FINE_TUNING, SPACY])))


def suite_table(grid: Grid) -> Table:
    return half_hour_of(results_of(suite_cells(grid, [LABELS, TAGGER, FINE_TUNING, SPACY])))


def suite_cells(grid: Grid, methods: Sequence[str]) -> dict[Key, Cell]:
    tasks = [task for task in SUITE if split_of(task, "pool").exists()]
    if not tasks:
        raise WiserError(f"{data_root() / 'suite'} holds none of the tasks. The manual's Results names them.")
    return {
        (task, method, draw): _cell(grid, task, method, draw)
        for method in methods
        for draw in range(_DRAWS.get(method, 1))
        for task in tasks
    }


def curves_of(results: Results) -> Table:
    tasks = list(dict.fromkeys(task for task, _, _ in results))
    methods = list(dict.fromkeys(method for _, method, _ in results))
    panels = {
        task: {
            str(minute): {method: _values(results, task, method, f"test_{minute}") for method in methods}
            for minute in minutes_runs.MINUTES
        }
        for task in tasks
    }
    panels["Mean"] = {
        minute: {method: _means([panels[task][minute][method] for task in tasks]) for method in methods}
        for minute in map(str, minutes_runs.MINUTES)
    }
    rows = [
        [task, method, *(spread(by_method[method]) for by_method in by_minute.values())]
        for task, by_minute in panels.items()
        for method in methods
    ]
    title = "Test F1 on the clean track, by the simulated minutes of answering"
    headings = ["Task", "Model", *map(str, minutes_runs.MINUTES)]
    axis = "Test F1 by simulated minutes"
    return Table(title, headings, rows, _records(results), panels, axis, _notes(tasks), are_curves=True)


def half_hour_of(results: Results) -> Table:
    tasks = list(dict.fromkeys(task for task, _, _ in results))
    minute = minutes_runs.MINUTES_OF_A_TAGGER
    columns = {method: (method, f"test_{minute}") for method in (SPACY, FINE_TUNING, LABELS)}
    columns |= {TAGGER: (TAGGER, "test"), "Its estimate": (TAGGER, "estimated_f1")}
    columns["Its F1 on the rest of the pool"] = TAGGER, "rest"
    values = {task: [_values(results, task, *column) for column in columns.values()] for task in tasks}
    values["Mean"] = list(map(_means, zip(*values.values(), strict=True)))
    rows = [[task, *map(spread, by_column)] for task, by_column in values.items()]
    title = f"Test F1 on the clean track, after {minute} simulated minutes of answering and with no rules"
    return Table(title, ["Task", *columns], rows, _records(results), notes=_notes(tasks))


def _cell(grid: Grid, task: str, method: str, draw: int) -> Cell:
    if method in _SLIPS:
        return _curve_cell(grid, task, _SLIPS[method], draw)
    if method == TAGGER:
        answered = _curve_cell(grid, task, 0.0, draw)

        def train(folder: Path) -> dict[str, float]:
            answered.result()
            return minutes_runs.tagger_scores(task, answered.folder, grid.overrides, folder)

        return Cell(grid.folder, f"{task}_tagger_{draw}", answered.settings, train)
    curve = peer_minutes.fine_tuning_curve if method == FINE_TUNING else peer_minutes.spacy_curve
    chooser = _RATE_CHOSEN_ON.get(task, _RATE_OF_ENGLISH_CHOSEN_ON)
    chooser = chooser if split_of(chooser, "pool").exists() else task
    tried = {rate: _peer_cell(grid, chooser, curve, rate, 0) for rate in _RATES[method]}

    def at_best_rate(_: Path) -> dict[str, Any]:
        rate = max(tried, key=lambda rate: tried[rate].result()["dev"])
        return dict(_peer_cell(grid, task, curve, rate, draw).result())

    settings = [cell.settings for cell in tried.values()]
    return Cell(grid.folder, f"{task}_best_{curve.__name__}_{draw}", settings, at_best_rate)


def _curve_cell(grid: Grid, task: str, slips: float, draw: int) -> Cell:
    settings = [VERSION, grid.overrides]
    label = partial(minutes_runs.label_unanswered, task, grid.overrides)
    unanswered = Cell(grid.folder, f"{task}_unanswered", settings, label, keeps_files=True)
    minutes = minutes_runs.MINUTES

    def answer(folder: Path) -> dict[str, Any]:
        unanswered.result()
        return minutes_runs.curve(task, unanswered.folder, slips, draw, minutes, "test", folder)

    return Cell(grid.folder, f"{task}_minutes_{draw}", [*settings, slips, minutes], answer, keeps_files=True)


def _peer_cell(grid: Grid, task: str, curve: PeerCurve, rate: float, draw: int) -> Cell:
    def run(folder: Path) -> dict[str, Any]:
        return curve(task, new_task(task, folder, grid.overrides), rate, draw)

    settings = [VERSION, grid.overrides, rate, peer_minutes.STEPS_BY_MINUTE, peer_minutes.SPACY_EPOCHS]
    return Cell(grid.folder, f"{task}_{curve.__name__}_{draw}", settings, run)


def _values(results: Results, task: str, method: str, figure: str) -> list[float]:
    """One for each draw."""
    return [run[figure] for key, run in results.items() if key[:2] == (task, method) and figure in run]


def _means(by_task: Sequence[Sequence[float]]) -> list[float]:
    """Over the tasks, for each draw that all of them have."""
    return list(map(statistics.fmean, zip(*by_task, strict=False)))


def _records(results: Results) -> list[dict[str, Any]]:
    return [
        dict(zip(("task", "method", "draw"), key, strict=True)) | dict(run) for key, run in results.items()
    ]


def _notes(tasks: Sequence[str]) -> list[str]:
    return [
        "Dev gold chooses a peer's rate, once for each encoder's tasks. results.csv has the choices. "
        "Our runs use no dev gold.",
        *missing_notes(f"suite/{task}" for task in SUITE if task not in tasks),
    ]
