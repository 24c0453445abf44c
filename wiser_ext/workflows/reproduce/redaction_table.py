"""What `wiser redact` hides and loses beside Presidio, and whether the bound that it reports holds."""

import random
import shutil
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from wiser_ext.answers.answer import Answer, annotations_of, new_answer, to_line
from wiser_ext.answers.file import Answers
from wiser_ext.core.errors import WiserError
from wiser_ext.core.paths import data_root
from wiser_ext.core.version import VERSION
from wiser_ext.documents.document import Document
from wiser_ext.documents.mentions import gold_in_characters
from wiser_ext.documents.parts import parts_of
from wiser_ext.documents.readers import read_documents
from wiser_ext.documents.writers.lines import json_line, write_lines
from wiser_ext.taggers.inference.judging import load_judged
from wiser_ext.tasks.task import Task
from wiser_ext.workflows.distil import distil
from wiser_ext.workflows.label import label
from wiser_ext.workflows.redact import redact
from wiser_ext.workflows.redaction.redactor import Redactor
from wiser_ext.workflows.redaction.words import WORD
from wiser_ext.workflows.reproduce.cells import Cell, results_of
from wiser_ext.workflows.reproduce.grid import Grid
from wiser_ext.workflows.reproduce.planted import surviving_identifiers
from wiser_ext.workflows.reproduce.presidio_peer import (
    KNOWN_TYPES,
    SPANISH_MODEL,
    Ranges,
    has_presidio,
    spanish_presidio,
)
from wiser_ext.workflows.reproduce.suite import new_task, split_of
from wiser_ext.workflows.reproduce.table import NO_VALUE, Table
from wiser_ext.workflows.reviewing.files import Review, reader_like
from wiser_ext.workflows.reviewing.gold import Gold
from wiser_ext.workflows.reviewing.oracle import simulate_review
from wiser_ext.workflows.reviewing.queue import has_words, pools
from wiser_ext.workflows.reviewing.simulation import types_in

CLINICAL = "meddocan"
# The other four tasks of the suite have had a say in the bound's settings.
BOUND_TASKS = ("science", "wnut17", "japanese-wiki")
ANSWERS = 200
RUNS_OF_A_TASK = 14
_TIMINGS = 3
_LABELS, _STUDENT, _PRESIDIO = "Our labels", "Our student", "Presidio"

Hider = Callable[[Sequence[str]], list[Ranges]]


def redaction_table(grid: Grid) -> Table:
    missing = [name for name in (CLINICAL, *BOUND_TASKS) if not split_of(name, "test").exists()]
    if missing:
        raise WiserError(
            f"{data_root() / 'suite'} lacks {', '.join(missing)}. The manual's Results names them."
        )

    def cell(name: str, compute: Callable[[Path], Any]) -> Cell:
        return Cell(grid.folder, f"redaction_{name}", [VERSION, ANSWERS, grid.overrides], compute)

    methods = {
        _LABELS: cell("labels", partial(_with_labels, grid)),
        _STUDENT: cell("student", partial(_with_student, grid)),
    }
    if has_presidio():
        methods[_PRESIDIO] = cell("presidio", lambda _: _on_clinical_notes(spanish_presidio(), is_timed=True))
    runs = {
        (name, draw): cell(f"{name}_{draw}", partial(bound_and_truth, grid, name, "test", draw))
        for name in BOUND_TASKS
        for draw in range(RUNS_OF_A_TASK)
    }
    return table_of(results_of(methods), results_of(runs))


def table_of(methods: dict[str, dict[str, Any]], runs: dict[tuple[str, int], dict[str, Any]]) -> Table:
    def row(title: str, key: str, form: str) -> list[str]:
        return [
            title,
            *(format(result[key], form) if key in result else NO_VALUE for result in methods.values()),
        ]

    rows = [
        row("Mentions wholly hidden", "hidden", ".1%"),
        row("The lower bound that was reported", "lower_bound", ".1%"),
        row("Other words lost", "lost", ".1%"),
        row("Mentions left, of the types that Presidio knows", "left_of_known", ","),
        row("Words a second, on one core", "words_per_second", ",.0f"),
        row("Planted identifiers in any byte of the copies", "planted_found", ","),
    ]
    groups = {name: [run for key, run in runs.items() if key[0] == name] for name, _ in runs}
    notes = [_on_bounds(name, group) for name, group in (groups | {"All": list(runs.values())}).items()]
    if _PRESIDIO not in methods:
        notes.append(f"To compare with Presidio, install presidio-analyzer and spaCy's {SPANISH_MODEL}.")
    records = [{"task": CLINICAL, "method": method} | result for method, result in methods.items()]
    records += [{"task": name, "method": _LABELS, "draw": draw} | run for (name, draw), run in runs.items()]
    title = f"Redacting {CLINICAL}'s test from raw text, on the clean track, with {ANSWERS} simulated answers"
    return Table(title, ["", *methods], rows, records, notes=notes)


def outcome(documents: Sequence[Document], hidden: Sequence[Ranges]) -> dict[str, Any]:
    """A mention is hidden if none of its letters and digits is left. Another word is lost if any is not."""
    left = []
    mentions = 0
    other_words: list[bool] = []
    for document, ranges in zip(documents, hidden, strict=True):
        text = document.text
        is_hidden = np.zeros(len(text), bool)
        is_gold = np.zeros(len(text), bool)
        for start, end in ranges:
            is_hidden[start:end] = True
        for start, end, name in gold_in_characters(document):
            mentions += 1
            is_gold[start:end] = True
            if any(text[place].isalnum() and not is_hidden[place] for place in range(start, end)):
                left.append(name)
        words = (slice(*word.span()) for word in WORD.finditer(text))
        other_words += [bool(is_hidden[word].any()) for word in words if not is_gold[word].any()]
    return {
        "mentions": mentions,
        "hidden": 1 - len(left) / mentions,
        "lost": float(np.mean(other_words)),
        "left_of_known": sum(name in KNOWN_TYPES for name in left),
    }


def bound_and_truth(grid: Grid, name: str, split: str, draw: int, folder: Path) -> dict[str, Any]:
    """One run: the answers that a simulated review chose, and as many random ones, which are drawn anew."""
    reviewed = _reviewed_task(grid, name)
    review = Review(reviewed.folder, None)
    shutil.copytree(reviewed.folder, folder, dirs_exist_ok=True)
    chosen = [answer for answer in review.answers.current if not answer.is_random]
    answers = [*chosen, *_random_answers(review, name, ANSWERS - len(chosen), draw)]
    random.Random(draw).shuffle(answers)
    write_lines((json_line(to_line(answer)) for answer in answers), Task(folder).corrections_file)
    documents = read_documents(split_of(name, split), reader=reader_like(review.config))
    if review.encoder is not None:
        # Tagging leaves nothing in the cache, and every run reads this text.
        review.encoder.vectors([part for item in documents for part in parts_of(item, item.sentences())])
    redactor = Redactor(load_judged(Task(folder).labels))
    return redactor.promise._asdict() | outcome(
        documents, _hider(redactor)([item.text for item in documents])
    )


def _random_answers(review: Review, name: str, count: int, draw: int) -> Iterator[Answer]:
    sentences = review.sentences()
    pool = read_documents(split_of(name, "pool"), reader=reader_like(review.config))
    gold = Gold(sentences, pool)
    types = types_in(pool)
    _, at_random = pools(filter(has_words, sentences.all), seed=0)
    for sentence in random.Random(draw).sample(at_random, count):
        passage = sentences.alone(sentence)
        annotations = annotations_of(passage, gold.marks_in(sentence).spans)
        yield new_answer(
            passage, annotations, types, sentences.place_of(sentence), chosen="random", simulated=True
        )


def _reviewed_task(grid: Grid, name: str) -> Task:
    def review(folder: Path) -> None:
        new_task(name, folder, grid.overrides)
        if left := ANSWERS - len(Answers(Task(folder).corrections_file).current):
            simulate_review(folder, split_of(name, "pool"), left)

    cell = Cell(grid.folder, f"reviewed_{name}", [VERSION, ANSWERS, grid.overrides], review, keeps_files=True)
    cell.result()
    return Task(cell.folder)


def _with_labels(grid: Grid, folder: Path) -> dict[str, Any]:
    task = _reviewed_task(grid, CLINICAL)
    label(task.folder)
    redactor = Redactor(load_judged(task.labels))
    survivors = surviving_identifiers(partial(redact, task.labels), folder).values()
    planted = {
        "planted": sum(count for count, _ in survivors),
        "planted_found": sum(count for _, count in survivors),
    }
    return redactor.promise._asdict() | _on_clinical_notes(_hider(redactor), is_timed=False) | planted


def _with_student(grid: Grid, folder: Path) -> dict[str, Any]:
    task = _reviewed_task(grid, CLINICAL)
    label(task.folder)
    distil(task.labels, task.folder / "pool.jsonl", task.student)
    redactor = Redactor(load_judged(task.student / "model.tar.gz"))
    return redactor.promise._asdict() | _on_clinical_notes(_hider(redactor), is_timed=True)


def _on_clinical_notes(hide: Hider, is_timed: bool) -> dict[str, Any]:
    """The time is the processor's, in the best of three more passes. Loading is not counted."""
    documents = read_documents(split_of(CLINICAL, "test"))
    texts = [document.text for document in documents]
    result = outcome(documents, hide(texts))
    if is_timed:
        seconds = []
        for _ in range(_TIMINGS):
            started = time.process_time()
            hide(texts)
            seconds.append(time.process_time() - started)
        result["words_per_second"] = sum(len(text.split()) for text in texts) / min(seconds)
    return result


def _hider(redactor: Redactor) -> Hider:
    def hidden_in(texts: Sequence[str]) -> list[Ranges]:
        results = redactor.redact([[text] for text in texts])
        return [[(start, end) for start, end, *_ in result.replacements[0]] for result in results]

    return hidden_in


def _on_bounds(name: str, runs: Sequence[dict[str, Any]]) -> str:
    def mean(key: str) -> float:
        return statistics.fmean(run[key] for run in runs)

    covered = sum(run["hidden"] >= run["lower_bound"] for run in runs)
    return (
        f"{name}: the true recall reached the bound in {covered} of {len(runs)} runs. In the mean, the bound "
        f"was {mean('lower_bound'):.1%}, the expected share {mean('recall'):.1%} and the truth "
        f"{mean('hidden'):.1%}, with {mean('lost'):.1%} of the other words lost."
    )
