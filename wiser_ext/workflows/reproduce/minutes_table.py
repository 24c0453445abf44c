"""How the labels improve with each simulated minute, by the kinds of question that are asked."""

import dataclasses
import statistics
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from wiser_ext.answers.sentences import AnsweredSentence
from wiser_ext.core.config.sections import learners_transformer
from wiser_ext.core.errors import WiserError
from wiser_ext.core.paths import data_root
from wiser_ext.core.version import VERSION
from wiser_ext.documents.document import Document
from wiser_ext.documents.posterior_dataset import read_posterior_dataset
from wiser_ext.documents.readers import read_documents
from wiser_ext.learner.evidence import evidence_of
from wiser_ext.learner.model import Learner
from wiser_ext.learner.vectors import SentenceEncoder
from wiser_ext.sequences.metrics import SpanScorer
from wiser_ext.tasks.run import Run
from wiser_ext.workflows.label import label
from wiser_ext.workflows.reproduce.cells import Cell, results_of
from wiser_ext.workflows.reproduce.grid import Grid
from wiser_ext.workflows.reproduce.suite import SUITE, new_task, split_of
from wiser_ext.workflows.reproduce.table import Table, missing_notes
from wiser_ext.workflows.reviewing.files import reader_like
from wiser_ext.workflows.reviewing.mix import MIXED, SENTENCES
from wiser_ext.workflows.reviewing.sentences import Sentences
from wiser_ext.workflows.reviewing.simulation import Simulation
from wiser_ext.workflows.reviewing.timed import TimedPerson

_MINUTES = (5, 10, 20, 30, 60)
_SPLITS = ("dev", "test")


class Way(NamedTuple):
    """A way of asking, and the person who answers."""

    name: str
    kind: str
    slips: float  # The share of answers with a mistake.
    draws: int


_WAYS = (
    Way("All kinds of question", MIXED, 0.0, 3),
    Way("The same, with one slip in twenty", MIXED, 0.05, 2),
    Way("Sentences alone", SENTENCES, 0.0, 3),
)

Key = tuple[str, str, int]  # The task, the way's name and the draw.


def minutes_table(grid: Grid) -> Table:
    return table_of(results_of(minutes_cells(grid)))


def minutes_cells(grid: Grid) -> dict[Key, Cell]:
    tasks = [task for task in SUITE if split_of(task, "pool").exists()]
    if not tasks:
        raise WiserError(f"{data_root() / 'suite'} holds none of the tasks. The manual's Results names them.")
    settings = [VERSION, grid.overrides]
    cells = {}
    for way in _WAYS:
        for draw in range(way.draws):
            for task in tasks:
                start = Cell(grid.folder, f"{task}_unanswered", settings, partial(_label, task, grid), True)
                compute = partial(_curve, task, start, way, draw)
                name = f"{task}_minutes_{draw}"
                cells[task, way.name, draw] = Cell(
                    grid.folder, name, [*settings, way[1:3], _MINUTES], compute
                )
    return cells


def table_of(results: dict[Key, dict[str, Any]]) -> Table:
    tasks = list(dict.fromkeys(task for task, _, _ in results))
    ways = list(dict.fromkeys(way for _, way, _ in results))

    def scores(task: str, way: str, minutes: int) -> list[float]:
        return [run[f"test_{minutes}"] for key, run in results.items() if key[:2] == (task, way)]

    def mean(of_tasks: Sequence[str], way: str, minutes: int) -> str:
        return f"{statistics.fmean(statistics.fmean(scores(task, way, minutes)) for task in of_tasks):.1f}"

    rows = [
        [name, way, *(mean(of_tasks, way, minutes) for minutes in _MINUTES)]
        for name, of_tasks in [*((task, [task]) for task in tasks), ("Mean", tasks)]
        for way in ways
    ]
    panels = {
        task: {str(minutes): {way: scores(task, way, minutes) for way in ways} for minutes in _MINUTES}
        for task in tasks
    }
    records = [dict(zip(("task", "way", "draw"), key, strict=True)) | run for key, run in results.items()]
    return Table(
        "Test F1 of the labels on the clean track, by the simulated minutes of answering",
        ["Task", "Questions", *map(str, _MINUTES)],
        rows,
        records,
        panels,
        "Test F1 by simulated minutes",
        missing_notes(f"suite/{task}" for task in SUITE if task not in tasks),
        are_curves=True,
    )


def _label(task: str, grid: Grid, folder: Path) -> dict[str, Any]:
    """Labels the pool's raw text, and the splits that are scored on, before any answer."""
    paths = {
        "validation_data_path": str(split_of(task, "dev")),
        "test_data_path": str(split_of(task, "test")),
    }
    label(new_task(task, folder, grid.overrides) | paths | {"evaluate_on_test": True}, folder / "start")
    return {}


def _curve(task: str, start: Cell, way: Way, draw: int, _: Path) -> dict[str, Any]:
    start.result()
    folder = start.folder / "start"
    config = Run(folder).config
    settings = learners_transformer(config)
    encoder = SentenceEncoder(settings) if settings else None
    gold = read_documents(split_of(task, "pool"), reader=reader_like(config))
    simulation = Simulation(Sentences(folder), encoder, gold, draw)
    splits = {split: list(read_posterior_dataset(folder / f"{split}.parquet", split)) for split in _SPLITS}
    result: dict[str, Any] = {}
    for minutes, answered in _answered_by_minutes(simulation, way, draw):
        evidence = evidence_of([sentence.sentence for sentence in answered], encoder)
        learner = dataclasses.replace(Learner.fit(evidence, simulation.loop.sentences.types), encoder=encoder)
        result[f"answers_{minutes}"] = len(simulation.loop.standing.located.answers)
        for split, documents in splits.items():
            result[f"{split}_{minutes}"] = _f1(learner.label(documents, "spans"))
    return result


def _answered_by_minutes(
    simulation: Simulation, way: Way, draw: int
) -> Iterator[tuple[int, Sequence[AnsweredSentence]]]:
    """What has been answered when each of the minutes is over."""
    coming = list(_MINUTES)
    spent = 0.0
    for screen in TimedPerson(simulation, way.slips, draw).screens(_MINUTES[-1], way.kind):
        spent += screen.seconds
        while spent > 60 * coming[0]:
            yield coming.pop(0), simulation.loop.answers
    for minutes in coming:
        yield minutes, simulation.loop.answers


def _f1(documents: Sequence[Document]) -> float:
    scorer = SpanScorer()
    for document in documents:
        scorer.add(document.predicted_spans or [], document.spans or [], document.unaligned_spans)
    return 100 * scorer.f1
