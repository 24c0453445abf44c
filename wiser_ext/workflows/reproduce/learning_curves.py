"""How the labels improve with each answer, in the review page's own loop with simulated corrections."""

import dataclasses
import statistics
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from wiser_ext.core.config.loading import Config, load_config
from wiser_ext.core.config.sections import learners_transformer
from wiser_ext.core.errors import WiserError
from wiser_ext.core.paths import data_root
from wiser_ext.core.version import VERSION
from wiser_ext.documents.document import Document
from wiser_ext.documents.posterior_dataset import read_posterior_dataset
from wiser_ext.documents.readers import read_documents
from wiser_ext.learner.teaching import final_learner
from wiser_ext.learner.vectors import SentenceEncoder
from wiser_ext.sequences.metrics import SpanScorer
from wiser_ext.tasks.run import Run
from wiser_ext.workflows.label import label
from wiser_ext.workflows.reproduce.cells import Cell, results_of
from wiser_ext.workflows.reproduce.grid import Grid
from wiser_ext.workflows.reproduce.suite import SUITE, new_task, split_of
from wiser_ext.workflows.reproduce.table import NO_VALUE, Table, missing_notes, spread
from wiser_ext.workflows.reviewing.files import reader_like
from wiser_ext.workflows.reviewing.quality import kinds_of_error
from wiser_ext.workflows.reviewing.sentences import Sentences
from wiser_ext.workflows.reviewing.simulation import Simulation

NO_RULES = "none"
RULES = "rules"
JUNK = "rules and junk"
# Their config's folder, the file that is scored on or else answers, and a type for the junk rules.
_WITH_RULES = {
    "laptop-review": ("laptop", "$WISER_DATA/laptop-review/Laptop_Train_v2.xml#dev", "Aspect"),
    "wiki-actors": ("wiki-actors", "$WISER_DATA/wiki-actors/dev.jsonl.gz", "PERF"),
}
_JUNK_PATTERNS = {
    "capitals": r"\b[A-Z][a-z]+(?: [A-Z][a-z]+)*\b",
    "nouns": r"\b\w{4,}(?:tion|ment|er|ty)s?\b",
}
_ANSWERS = (0, 10, 30, 50, 100, 200)
_WITH_JUNK = 30
_DRAWS = 3

Key = tuple[str, str, int]  # The task, its rules and the draw.


def learning_curve_table(grid: Grid) -> Table:
    return table_of(results_of(curve_cells(grid)))


def curve_cells(grid: Grid) -> dict[Key, Cell]:
    rows = [(task, NO_RULES) for task in SUITE if (data_root() / "suite" / task).exists()]
    rows += [
        (task, rules)
        for task in _WITH_RULES
        if (data_root() / task).exists()
        for rules in (RULES, NO_RULES, JUNK)
    ]
    if not rows:
        raise WiserError("None of the corpora is under $WISER_DATA. Run: wiser data fetch laptop-review")
    cells = {}
    for draw in range(_DRAWS):
        for task, rules in rows:
            settings = [VERSION, task, rules, grid.overrides]
            start = Cell(grid.folder, f"{task}_start", settings, partial(_start, task, rules, grid), True)
            compute = partial(_review, start, _WITH_JUNK if rules == JUNK else _ANSWERS[-1], draw)
            cells[task, rules, draw] = Cell(grid.folder, f"{task}_curve_{draw}", settings, compute)
    return cells


def table_of(results: dict[Key, dict[str, Any]]) -> Table:
    draws: dict[tuple[str, str], list[dict[str, Any]]] = {}
    for (task, rules, _), run in results.items():
        draws.setdefault((task, rules), []).append(run)

    def f1(runs: Sequence[dict[str, Any]], count: int) -> list[float]:
        return [run[f"f1_{count}"] for run in runs if f"f1_{count}" in run]

    rows = [
        [
            *key,
            *(f"{statistics.fmean(f1(runs, n)):.1f}" if f1(runs, n) else NO_VALUE for n in _ANSWERS[:-1]),
            spread(f1(runs, _ANSWERS[-1])),
            NO_VALUE
            if key[1] == JUNK
            else f"{statistics.fmean(run['edits'] / run['spans'] for run in runs):.2f}",
        ]
        for key, runs in draws.items()
    ]
    panels = {
        task: {
            str(n): {rules: f1(runs, n) for (its_task, rules), runs in draws.items() if its_task == task}
            for n in _ANSWERS
        }
        for task, _ in draws
    }
    notes = missing_notes(f"suite/{task}" for task in SUITE if task not in panels)
    records = [dict(zip(("task", "rules", "draw"), key, strict=True)) | run for key, run in results.items()]
    title = "F1 of the labels on the clean track, by the number of simulated answers"
    headings = ["Task", "Rules", *map(str, _ANSWERS), "Edits for each span"]
    return Table(title, headings, rows, records, panels, "F1 by answers", notes, are_curves=True)


def _start(task: str, rules: str, grid: Grid, folder: Path) -> dict[str, str]:
    """Labels the text with no answers. Gives the file that answers, and the split that is scored on."""
    if task in SUITE:
        gold = split_of(task, "pool")
        changes = {"validation_data_path": str(split_of(task, "dev"))}
        label(new_task(task, folder, grid.overrides) | changes, folder / "start")
        return {"gold": str(gold), "scored": "dev"}
    name, dev, kind = _WITH_RULES[task]
    config = load_config(f"configs/{name}/fine_tuned.jsonnet", grid.overrides) | {"validation_data_path": dev}
    reader: Any = config["dataset_reader"]
    if rules == JUNK:
        junk = [
            {"type": "regex", "name": f"junk_{k}", "pattern": v, "label": kind}
            for k, v in _JUNK_PATTERNS.items()
        ]
        reader["rules"] = [*reader.get("rules", []), *junk]
    if rules == NO_RULES:
        stored = next(iter(read_documents(config["train_data_path"])))
        reader["rules"] = [{"type": "dictionary", "name": "accepted_terms", "terms": [], "i_label": kind}]
        reader |= {
            "exclude_rules": [*stored.tag_votes, *stored.link_votes],
            "corrections": str(folder / "corrections.jsonl"),
        }
    label(config, folder / "start")
    split, scored = (
        ("dev", "test") if task == "wiki-actors" else ("train", "dev")
    )  # Its training text has no gold.
    return {"gold": str(folder / f"start/{split}.parquet"), "scored": scored}


def _review(start: Cell, budget: int, draw: int, _: Path) -> dict[str, Any]:
    files = start.result()
    folder = start.folder / "start"
    config: Config = Run(folder).config
    encoder = SentenceEncoder(settings) if (settings := learners_transformer(config)) else None
    gold = read_documents(files["gold"], reader=reader_like(config))
    simulation = Simulation(Sentences(folder, ["train", "dev"]), encoder, gold, draw)
    given = list(simulation.answers(budget))
    loop = simulation.loop
    loop.learn()
    evidence = loop.fitted.evidence
    types = loop.sentences.types
    path = folder / f"{files['scored']}.parquet"
    scored = list(read_posterior_dataset(path, str(path)))
    result: dict[str, Any] = {
        "edits": sum(kinds_of_error(answer.suggested or [], answer.spans).total() for answer in given),
        "spans": sum(len(answer.spans) for answer in given),
        "f1_0": f1_of(scored),
    }
    for count in (count for count in _ANSWERS[1:] if count <= budget):
        learner = final_learner(evidence[:count], types, lambda: loop.sample)
        learner = dataclasses.replace(learner, encoder=encoder)
        result[f"f1_{count}"] = f1_of(learner.label(scored))
    return result


def f1_of(documents: Sequence[Document]) -> float:
    scorer = SpanScorer()
    for document in documents:
        scorer.add(document.predicted_spans or [], document.spans or [], document.unaligned_spans)
    return 100 * scorer.metrics()["f1-measure-overall"]
