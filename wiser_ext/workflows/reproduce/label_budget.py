"""Test F1 against the number of corrected sentences, beside the same sentences with no rules."""

import copy
import dataclasses
import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from wiser_ext.answers.answer import to_line
from wiser_ext.answers.file import Answers
from wiser_ext.answers.letters import Letters
from wiser_ext.core.config.loading import Config, load_config
from wiser_ext.core.config.sections import learners_transformer
from wiser_ext.core.errors import WiserError
from wiser_ext.core.parallel.pool import Workers
from wiser_ext.core.paths import expand_path
from wiser_ext.core.storage import read_json
from wiser_ext.core.version import VERSION
from wiser_ext.documents.readers.source import split_part
from wiser_ext.documents.tagger_inputs.examples import Example
from wiser_ext.documents.writers.lines import json_line, write_lines
from wiser_ext.learner.vectors import SentenceEncoder
from wiser_ext.posteriors.step import write_labels
from wiser_ext.taggers.inference.network_tagger import Tagger
from wiser_ext.taggers.networks.data_loader import BucketSampler, DataLoader
from wiser_ext.taggers.training.corpus import Corpus
from wiser_ext.taggers.training.corrections import train_on_corrections
from wiser_ext.taggers.training.plan import Plan, seed_everything
from wiser_ext.taggers.training.stages import first_stage
from wiser_ext.taggers.training.trainer import Job
from wiser_ext.tasks.run import LABELS, METRICS, Run
from wiser_ext.workflows.reproduce.cells import Cell, results_of
from wiser_ext.workflows.reproduce.grid import Grid
from wiser_ext.workflows.reproduce.table import Table, missing_notes, spread
from wiser_ext.workflows.reproduce.tasks import CONFIG_FOLDERS, DATA_FOLDERS
from wiser_ext.workflows.reviewing.sentences import Sentences
from wiser_ext.workflows.reviewing.simulation import Simulation
from wiser_ext.workflows.workbench import open_labels

_FOLDERS = CONFIG_FOLDERS | {"wiki-actors": "wiki-actors"}
_BUDGETS = (50, 200)
_DRAWS = 3  # The runs with no rules take longer, and have one draw.
WITH_RULES = "Rules and corrections"
ALONE = "No rules"
_DEV = "All of dev"
_ALL = "All of train"
# With no first stage, few sentences need more steps: so many in all, within these epochs.
_SENTENCES_TO_SEE = 1200
_FEWEST_EPOCHS = 3
_MOST_EPOCHS = 12

Key = tuple[str, str, int | str, int]  # The task, the method, the budget and the draw.


def label_budget_table(grid: Grid) -> Table:
    cells = budget_cells(grid)
    return table_of(results_of(cells))


def budget_cells(grid: Grid) -> dict[Key, Cell]:
    """The most telling runs come first, in case there is no time for all."""
    configs = {task: _config(folder, grid) for task, folder in _FOLDERS.items()}
    configs = {
        task: config
        for task, config in configs.items()
        if expand_path(split_part(config["train_data_path"])[0]).exists()
    }
    if not configs:
        raise WiserError("None of the corpora is under $WISER_DATA. Run: wiser data fetch ncbi-disease")
    firsts = {
        task: Cell(
            grid.folder, f"{task}_rules", [VERSION, config], partial(_without_gold, config), keeps_files=True
        )
        for task, config in configs.items()
    }
    runs: list[tuple[str, int | str, int]] = [
        *((WITH_RULES, budget, 0) for budget in _BUDGETS[::-1]),
        *((ALONE, budget, 0) for budget in _BUDGETS[::-1]),
        *((WITH_RULES, budget, draw) for budget in _BUDGETS[::-1] for draw in range(1, _DRAWS)),
        *((WITH_RULES, _DEV, 0), (ALONE, _ALL, 0), (ALONE, _DEV, 0)),
    ]
    cells: dict[Key, Cell] = {(task, WITH_RULES, 0, 0): cell for task, cell in firsts.items()}
    for method, budget, draw in runs:
        for task, config in configs.items():
            compute = partial(
                _corrected if method == WITH_RULES else _alone, config, firsts[task], budget, draw
            )
            settings = [VERSION, config, method, budget, draw]
            cells[task, method, budget, draw] = Cell(
                grid.folder, f"{task}_{budget}_{draw}".replace(" ", "_"), settings, compute
            )
    return cells


def table_of(results: dict[Key, dict[str, Any]]) -> Table:
    tasks = list(dict.fromkeys(task for task, *_ in results))

    def scores(task: str, method: str, budget: int | str) -> list[float]:
        return [run["f1"] for key, run in results.items() if key[:3] == (task, method, budget) and run]

    budgets: list[int | str] = [0, *_BUDGETS, _DEV, _ALL]
    labels_f1 = {task: [results[task, WITH_RULES, 0, 0]["label_model_f1"]] for task in tasks}
    rows = [["0", "Label model", *map(spread, labels_f1.values())]] + [
        [str(budget), method, *(spread(scores(task, method, budget)) for task in tasks)]
        for budget in budgets
        for method in (WITH_RULES, ALONE)
        if any(scores(task, method, budget) for task in tasks)
    ]
    panels = {
        task: {
            str(budget): {method: scores(task, method, budget) for method in (WITH_RULES, ALONE)}
            for budget in budgets
        }
        for task in tasks
    }
    records = [
        dict(zip(("task", "method", "budget", "draw"), key, strict=True)) | run
        for key, run in results.items()
    ]
    title = "Test F1 on the clean track, by the number of sentences with simulated corrections"
    notes = missing_notes(DATA_FOLDERS.get(task, task) for task in _FOLDERS if task not in tasks)
    return Table(title, ["Sentences with gold", "Training", *tasks], rows, records, panels, notes=notes)


def _config(folder: str, grid: Grid) -> Config:
    """The config with a dev split, which is labelled as a source of corrections and never scored."""
    config = load_config(f"configs/{folder}/fine_tuned.jsonnet", grid.overrides)
    if folder == "wiki-actors":
        return config | {"validation_data_path": config["train_data_path"].replace("train.", "dev.")}
    return config | {
        "validation_data_path": load_config(f"configs/{folder}/best_clean.jsonnet")["validation_data_path"]
    }


def _start(
    config: Config, labels: Path, folder: Path, with_votes: bool
) -> tuple[Plan, Corpus, Job, Sequence[Example]]:
    """A job with no validation data, and the test examples."""
    plan = Plan.from_config(config)
    if not (labels / LABELS / METRICS).exists():  # The cell's name stands for all that they are made from.
        write_labels(plan.experiment, True, labels / LABELS, Workers())
    corpus = Corpus(plan.experiment, True, labels / LABELS, with_votes)
    examples = corpus.examples()
    seed = seed_everything(plan.experiment.settings.seeds)
    model = plan.new_model(plan.build_vocabulary(examples))
    tagger = Tagger(model, plan.experiment.reader, plan.validation_loader)
    return plan, corpus, Job(tagger, examples["train"], [], plan.loader, folder, seed), examples["test"]


def _f1(job: Job, test: Sequence[Example]) -> dict[str, float]:
    examples = list(test)
    metrics = job.tagger.model.new_metrics()
    for position, prediction in job.tagger.predict_examples(examples):
        metrics.add(examples[position], prediction.path, prediction.spans)
    return {
        name: 100 * metrics.values()[f"{key}-overall"]
        for name, key in (("f1", "f1-measure"), ("precision", "precision"), ("recall", "recall"))
    }


def _without_gold(config: Config, folder: Path) -> dict[str, float]:
    plan, _, job, test = _start(config, folder, folder, with_votes=True)
    first_stage(plan.trainer, job)
    labels_f1 = read_json(folder / "labels/metrics.json")["test_f1-measure-overall"]
    return _f1(job, test) | {"label_model_f1": 100 * labels_f1, "sentences": 0}


def _corrected(config: Config, first: Cell, budget: int | str, draw: int, folder: Path) -> dict[str, float]:
    first.result()
    plan, corpus, job, test = _start(config, first.folder, first.folder, with_votes=True)
    first_stage(plan.trainer, job)
    if isinstance(budget, str):
        examples = list(corpus.examples()["dev"])
    else:
        # A smaller budget is the start of the largest.
        drawn = Cell(
            first.parent, f"{first.name}_draw", [first.settings, draw], partial(_draw, config, first, draw)
        )
        answers = Answers(folder / "answers.jsonl")
        write_lines(map(json_line, drawn.result()[:budget]), folder / "answers.jsonl")
        located = answers.locate([list(map(Letters.of, corpus.documents("train")))], {})
        examples = corpus.examples_of(corpus.answered(located))
    train_on_corrections(
        plan.trainer, dataclasses.replace(job, folder=folder, seed=job.seed + draw), examples
    )
    return _f1(job, test) | {"sentences": len(examples)}


def _draw(config: Config, first: Cell, draw: int, _: Path) -> list[dict[str, object]]:
    labels = open_labels(Run(first.folder))
    settings = learners_transformer(config)
    gold = [document for document in labels.train if document.spans is not None] or labels.dev
    encoder = SentenceEncoder(settings) if settings else None
    simulation = Simulation(Sentences(first.folder / LABELS, ["train", "dev"]), encoder, gold, draw)
    return list(map(to_line, simulation.answers(max(_BUDGETS))))


def _alone(config: Config, first: Cell, budget: int | str, draw: int, folder: Path) -> dict[str, float]:
    first.result()
    config = copy.deepcopy(config)
    del config["model"]["text_field_embedder"]["token_embedders"]["votes"]
    plan, corpus, job, test = _start(config, first.folder, folder, with_votes=False)
    train, dev = (
        list(
            job.tagger.reader.examples(
                document for document in corpus.documents(split) if document.spans is not None
            )
        )
        for split in ("train", "dev")
    )
    if budget == _ALL:
        if not train:
            return {}
        plan.trainer.train(dataclasses.replace(job, train=train))
        return _f1(job, test) | {"sentences": len(train)}
    pool = train or dev
    chosen = (
        dev
        if isinstance(budget, str)
        else [pool[i] for i in np.random.default_rng(draw).permutation(len(pool))[:budget]]
    )
    epochs = min(max(math.ceil(_SENTENCES_TO_SEE / len(chosen)), _FEWEST_EPOCHS), _MOST_EPOCHS)
    trainer = dataclasses.replace(plan.trainer, num_epochs=epochs, checkpointer=None)
    loader = DataLoader(batch_sampler=BucketSampler(8))
    trainer.train(dataclasses.replace(job, train=chosen, loader=loader))
    return _f1(job, test) | {"sentences": len(chosen)}
