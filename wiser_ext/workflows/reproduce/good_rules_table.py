"""What answers do to the labels of a task whose rules are already good."""

import dataclasses
from functools import partial
from pathlib import Path

from wiser_ext.answers.schema import Schema
from wiser_ext.core.config.loading import Config, load_config
from wiser_ext.core.errors import WiserError
from wiser_ext.core.paths import data_root
from wiser_ext.core.version import VERSION
from wiser_ext.documents.posterior_dataset import read_posterior_dataset
from wiser_ext.learner.teaching import final_learner
from wiser_ext.workflows.label import label
from wiser_ext.workflows.reproduce.cells import Cell, results_of
from wiser_ext.workflows.reproduce.grid import Grid
from wiser_ext.workflows.reproduce.learning_curves import f1_of
from wiser_ext.workflows.reproduce.table import Table, missing_notes, spread
from wiser_ext.workflows.reproduce.tasks import CONFIG_FOLDERS, DATA_FOLDERS
from wiser_ext.workflows.reviewing.files import Review
from wiser_ext.workflows.reviewing.loop import Loop
from wiser_ext.workflows.reviewing.oracle import simulate_review

_ANSWERS = (50, 200)
_DRAWS = 2

Results = dict[tuple[str, int], dict[str, float]]  # By the task and the draw.


def good_rules_table(grid: Grid) -> Table:
    return table_of(results_of(good_rules_cells(grid)))


def good_rules_cells(grid: Grid) -> dict[tuple[str, int], Cell]:
    configs = {
        task: load_config(f"configs/{folder}/fine_tuned.jsonnet", grid.overrides)
        for task, folder in CONFIG_FOLDERS.items()
        if (data_root() / DATA_FOLDERS[task]).exists()
    }
    if not configs:
        raise WiserError("None of the corpora is under $WISER_DATA. Run: wiser data fetch ncbi-disease")
    cells = {}
    for draw in range(_DRAWS):
        for task, config in configs.items():
            settings = [VERSION, config]
            by_rules = rules_cell(grid, task, config)
            compute = partial(scores_by_answers, by_rules, draw)
            cells[task, draw] = Cell(grid.folder, f"{task}_good_rules_{draw}", settings, compute)
    return cells


def rules_cell(grid: Grid, task: str, config: Config) -> Cell:
    """The task's text, labelled by its rules alone."""
    return Cell(
        grid.folder, f"{task}_rules_alone", [VERSION, config], partial(label, config), keeps_files=True
    )


def scores_by_answers(by_rules: Cell, draw: int, folder: Path) -> dict[str, float]:
    """The labels' test F1, by the number of answers that the training split's gold has given."""
    by_rules.result()
    labels = by_rules.folder
    folder.mkdir(parents=True, exist_ok=True)
    answers = folder / "corrections.jsonl"
    answers.unlink(missing_ok=True)  # A killed run may have left some.
    simulate_review(labels, labels / "train.parquet", max(_ANSWERS), answers, draw)
    review = Review(labels, answers)
    loop = Loop(review.sentences(), review.encoder, draw)
    loop.tell(review.answers.current, Schema())
    loop.learn()
    test = list(read_posterior_dataset(labels / "test.parquet", "test"))
    scores = {"0": f1_of(test)}
    for count in _ANSWERS:
        learner = final_learner(loop.fitted.evidence[:count], loop.sentences.types, lambda: loop.sample)
        scores[str(count)] = f1_of(dataclasses.replace(learner, encoder=review.encoder).label(test, "spans"))
    return scores


def table_of(results: Results) -> Table:
    tasks = list(dict.fromkeys(task for task, _ in results))
    rows = [["0", *(spread([results[task, 0]["0"]]) for task in tasks)]]
    for count in map(str, _ANSWERS):
        draws = ([run[count] for (name, _), run in results.items() if name == task] for task in tasks)
        rows.append([count, *map(spread, draws)])
    records = [{"task": task, "draw": draw} | run for (task, draw), run in results.items()]
    title = "Test F1 of the labels on the clean track, with the best rules and simulated answers"
    notes = missing_notes(DATA_FOLDERS[task] for task in CONFIG_FOLDERS if task not in tasks)
    return Table(title, ["Answers", *tasks], rows, records, notes=notes)
