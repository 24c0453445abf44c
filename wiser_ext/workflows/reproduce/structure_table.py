"""Nested spans, attributes and relations from rules and 200 answers, beside the peers that do one of them."""

import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from wiser_ext.answers.file import Answers
from wiser_ext.core.errors import WiserError
from wiser_ext.core.paths import data_root, expand_path
from wiser_ext.core.version import VERSION
from wiser_ext.documents.concept_relations import gold_concept_relations, predicted_concept_relations
from wiser_ext.documents.document import Document
from wiser_ext.documents.readers import read_documents
from wiser_ext.documents.scoring import add_document
from wiser_ext.sequences.metrics import SpanScorer
from wiser_ext.taggers.inference.base import BaseTagger
from wiser_ext.taggers.inference.loading import load_tagger
from wiser_ext.tasks.run import Run
from wiser_ext.tasks.task import Task
from wiser_ext.workflows.label import label
from wiser_ext.workflows.reproduce import nested_table
from wiser_ext.workflows.reproduce.cells import Cell
from wiser_ext.workflows.reproduce.context_peer import by_context, has_medspacy
from wiser_ext.workflows.reproduce.grid import Grid
from wiser_ext.workflows.reproduce.nested_table import LABELS, SPAN_CATEGORISER, STUDENT, TAGGER
from wiser_ext.workflows.reproduce.suite import new_task, split_of
from wiser_ext.workflows.reproduce.table import NO_VALUE, Table, missing_notes
from wiser_ext.workflows.reviewing.oracle import simulate_review
from wiser_ext.workflows.train import train

LITBANK, NEGEX, WET_LAB, BC5CDR = "litbank", "negex", "wet-lab", "bc5cdr"
RULES, CONTEXT = "rules alone", "medspaCy's ConText"
_ANSWERS = 200
_TIMINGS = 3
_SCOPES = (None, 5, 10, 20)  # Dev gold chooses among these for ConText.
_CDR_READER = {"type": "pubtator", "tokenizer": {"split_at": "()[]/-+"}, "rules": ["rules.bc5cdr_relations"]}
_CDR_TRAIN = "$WISER_DATA/bc5cdr/CDR_TrainingSet.PubTator.txt"
_CDR_TEST = "$WISER_DATA/bc5cdr/CDR_TestSet.PubTator.txt"
_CUE_RULES = """from wiser_ext import CueRule

negation = CueRule("negation", "negated", "english-negation")
past = CueRule("past", "time", "english-past", choice="historical", usual="recent")
hypothesis = CueRule("hypothesis", "time", "english-hypothesis", choice="hypothetical", usual="recent")
"""

Scores = dict[str, Any]


class _Row(NamedTuple):
    task: str
    figure: str
    title: str


_ROWS = (
    _Row(LITBANK, "f1", "F1 of all spans"),
    _Row(LITBANK, "inner_recall", "Recall of spans inside another"),
    _Row(LITBANK, "words_per_second", "Words a second"),
    _Row(NEGEX, "negated", "F1 of negated, spans given"),
    _Row(NEGEX, "historical", "F1 of historical, spans given"),
    _Row(NEGEX, "words_per_second", "Words a second"),
    _Row(WET_LAB, "relations_of_given_spans", "F1 of relations between gold spans"),
    _Row(WET_LAB, "relations", "F1 of relations from raw text"),
    _Row(BC5CDR, "concept_relations", "F1 of relations between concepts, mentions given"),
)
_COLUMNS = {
    "Rules, no gold": (RULES,),
    "Labels": (LABELS,),
    "Tagger": (TAGGER,),
    "Student": (STUDENT,),
    "Peer": (SPAN_CATEGORISER, CONTEXT),
}


def structure_table(grid: Grid) -> Table:
    runs: dict[str, tuple[Path, Callable[[], dict[str, Scores]]]] = {
        BC5CDR: (expand_path(_CDR_TEST), partial(_bc5cdr_results, grid)),
        NEGEX: (split_of(NEGEX, "pool"), partial(_negex_results, grid)),
        WET_LAB: (split_of(WET_LAB, "pool"), partial(_answered_results, WET_LAB, grid)),
        LITBANK: (split_of(LITBANK, "pool"), partial(nested_table.nested_results, grid)),
    }
    results = {task: run() for task, (path, run) in runs.items() if path.exists()}
    if not results:
        raise WiserError(f"{data_root()} holds none of {', '.join(runs)}. The manual's Results names them.")
    rows = [
        [
            row.task,
            row.title,
            *(_cell(results[row.task], methods, row.figure) for methods in _COLUMNS.values()),
        ]
        for row in _ROWS
        if row.task in results
    ]
    records = [
        {"task": task, "method": method} | scores
        for task, by_method in results.items()
        for method, scores in by_method.items()
    ]
    notes = [*_notes(results), *missing_notes(task for task in runs if task not in results)]
    title = f"Test scores on the clean track. Labels, tagger and student have {_ANSWERS} simulated answers"
    return Table(title, ["Task", "Score", *_COLUMNS], rows, records, notes=notes)


def _cell(by_method: dict[str, Scores], methods: Sequence[str], figure: str) -> str:
    for method in methods:
        if (value := by_method.get(method, {}).get(figure)) is not None:
            return f"{round(value, -2):,.0f}" if figure == "words_per_second" else f"{value:.1f}"
    return NO_VALUE


def _notes(results: dict[str, dict[str, Scores]]) -> Iterator[str]:
    if LITBANK in results:
        yield nested_table.nested_note()
    if CONTEXT in results.get(NEGEX, {}):
        yield (
            f"On {NEGEX}, the peer is medspaCy's ConText with its own rules. Dev gold chooses its scope, "
            "tokens, sentences and pruning, for each attribute apart. Both are timed on tokenised text."
        )
    elif NEGEX in results:
        yield "medspaCy's ConText is left out. To run it: pip install medspacy"
    if BC5CDR in results:
        yield (
            f"On {BC5CDR}, a relation is a chemical's id with a disease's id in one abstract, and all of the "
            "gold's count, also those that no sentence states. Snorkel's paper (38.5 for its label model, "
            "and 45.3 for its network) counts candidates: tagged mentions in one sentence, "
            "each pair right if its abstract has the relation. Its rules also read a database. So the "
            "figures do not measure the same thing. Our rules were chosen on dev gold."
        )


def _answered_results(task: str, grid: Grid) -> dict[str, Scores]:
    settings = [VERSION, _ANSWERS, grid.overrides]
    answered = Cell(grid.folder, f"{task}_labels", settings, partial(_labels, task, grid), keeps_files=True)
    trained = Cell(grid.folder, f"{task}_tagger", settings, partial(_tagger, task, grid, answered.folder))
    return {LABELS: answered.result(), TAGGER: trained.result()}


def answer_and_label(task: str, grid: Grid, folder: Path) -> None:
    """Makes the task of the pool's raw text, and lets the pool's gold answer for the person."""
    new_task(task, folder, grid.overrides)
    if task == NEGEX:
        (folder / "rules.py").write_text(_CUE_RULES, encoding="utf-8")
    if left := _ANSWERS - len(Answers(Task(folder).corrections_file).current):
        simulate_review(folder, split_of(task, "pool"), left)
    label(folder, overrides=grid.overrides)


def _labels(task: str, grid: Grid, folder: Path) -> Scores:
    answer_and_label(task, grid, folder)
    return scores_of_model(task, Task(folder).labels, "test")


def _tagger(task: str, grid: Grid, folder: Path, _: Path) -> Scores:
    train(folder, overrides=grid.overrides)
    return scores_of_model(task, Run(Task(folder).tagger).archive, "test")


def scores_of_model(task: str, model: Path, split: str) -> Scores:
    tagger = load_tagger(model, trust_rules=True, given_spans=True)
    documents = read_documents(split_of(task, split), reader=tagger.reader)
    if task == NEGEX:
        return _attribute_scores(tagger.predict(documents))
    on_given_spans = _metrics(tagger.predict(documents))
    tagger.keeps_spans = False
    on_raw_text = _metrics(tagger.predict(documents))
    return {
        "relations_of_given_spans": on_given_spans["relation-f1-measure-overall"],
        "relations": on_raw_text["relation-f1-measure-overall"],
        "spans": on_raw_text["f1-measure-overall"],
    }


def _metrics(documents: Sequence[Document]) -> dict[str, float]:
    scorer = SpanScorer()
    for document in documents:
        add_document(scorer, document)
    return {name: 100 * value for name, value in scorer.metrics().items()}


def _attribute_scores(documents: Sequence[Document]) -> Scores:
    metrics = _metrics(documents)
    choices = {"negated": "negated=yes", "historical": "time=historical", "hypothetical": "time=hypothetical"}
    return {name: metrics.get(f"attribute-f1-measure-{choice}", 0.0) for name, choice in choices.items()}


def _negex_results(grid: Grid) -> dict[str, Scores]:
    results = {RULES: Cell(grid.folder, f"{NEGEX}_rules", [VERSION], _cue_rules).result()}
    if has_medspacy():
        results[CONTEXT] = Cell(grid.folder, f"{NEGEX}_context", [VERSION], _context).result()
    return results | _answered_results(NEGEX, grid)


def _cue_rules(folder: Path) -> Scores:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "rules.py").write_text(_CUE_RULES, encoding="utf-8")
    config = {
        "dataset_reader": {"rules": [str(folder / "rules.py")]},
        "train_data_path": str(split_of(NEGEX, "pool")),
    }
    tagger = _tagger_of_rules(config, folder)
    test = read_documents(split_of(NEGEX, "test"))

    def timed() -> float:
        started = time.process_time()
        tagger.predict(test)
        return time.process_time() - started

    return _attribute_scores(tagger.predict(test)) | _speed(test, timed)


def _context(_: Path) -> Scores:
    dev, test = (read_documents(split_of(NEGEX, split)) for split in ("dev", "test"))
    settings = list(itertools.product(_SCOPES, (True, False), (True, False), (True, False)))
    on_dev = {setting: _attribute_scores(by_context(dev, *setting)[0]) for setting in settings}
    scores: Scores = {}
    for figure in ("hypothetical", "historical", "negated"):
        best = max(settings, key=lambda setting: on_dev[setting][figure])
        scores[figure] = _attribute_scores(by_context(test, *best)[0])[figure]
        scores[f"{figure}_settings"] = dict(
            zip(("max_scope", "own_tokens", "splits", "prunes"), best, strict=True)
        )
    return scores | _speed(test, lambda: by_context(test, *best)[1])


def _speed(documents: Sequence[Document], timed: Callable[[], float]) -> Scores:
    words = sum(len(document.tokens) for document in documents)
    return {"words_per_second": words / max(min(timed() for _ in range(_TIMINGS)), 1e-6)}


def _bc5cdr_results(grid: Grid) -> dict[str, Scores]:
    return {RULES: Cell(grid.folder, f"{BC5CDR}_relations", [VERSION], _concept_relations).result()}


def _concept_relations(folder: Path) -> Scores:
    tagger = _tagger_of_rules({"dataset_reader": _CDR_READER, "train_data_path": _CDR_TRAIN}, folder)
    documents = tagger.predict(read_documents(_CDR_TEST, reader=tagger.reader))
    gold, predicted = (
        {(document.id, relation) for document in documents for relation in relations_in(document)}
        for relations_in in (gold_concept_relations, predicted_concept_relations)
    )
    right = len(gold & predicted)
    return {
        "concept_relations": 200 * right / max(len(gold) + len(predicted), 1),
        "precision": 100 * right / max(len(predicted), 1),
        "recall": 100 * right / max(len(gold), 1),
    }


def _tagger_of_rules(config: dict[str, Any], folder: Path) -> BaseTagger:
    """A config that is no task learns nothing from the gold in its training file."""
    label(config, folder / "labels", force=True)
    return load_tagger(folder / "labels", trust_rules=True, given_spans=True)
