"""Nested spans in LitBank from 200 answers: our labels, tagger and student, and spaCy's span categoriser."""

import itertools
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from wiser_ext.answers.file import Answers
from wiser_ext.core.config.loading import Config
from wiser_ext.core.config.sections import language_of
from wiser_ext.core.version import VERSION
from wiser_ext.documents.document import Document
from wiser_ext.documents.mentions import gold_in_characters, in_characters
from wiser_ext.documents.parts import parts_of
from wiser_ext.documents.readers import read_documents
from wiser_ext.sequences.marks import Marks
from wiser_ext.sequences.metrics import SpanScorer
from wiser_ext.sequences.spans import Span
from wiser_ext.taggers.inference.loading import load_tagger
from wiser_ext.tasks.run import Run
from wiser_ext.tasks.task import Task
from wiser_ext.workflows.distil import distil
from wiser_ext.workflows.label import label
from wiser_ext.workflows.reproduce.cells import Cell, results_of
from wiser_ext.workflows.reproduce.grid import Grid
from wiser_ext.workflows.reproduce.peers import SpanCategoriser
from wiser_ext.workflows.reproduce.suite import new_task, read_split, split_of
from wiser_ext.workflows.reviewing.files import reader_like
from wiser_ext.workflows.reviewing.oracle import simulate_review
from wiser_ext.workflows.train import train

TASK = "litbank"
LABELS, TAGGER, STUDENT, SPAN_CATEGORISER = "labels", "tagger", "student", "spaCy's span categoriser"
_ANSWERS = 200
# Dev gold chooses among these for the span categoriser.
_LONGEST_SPANS_AND_RATES = ((4, 1e-3), (4, 3e-3), (8, 1e-3))
_EPOCHS = (6, 10, 15, 20)
_THRESHOLDS = (0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7)
_TIMINGS = 3

Scores = dict[str, Any]


def nested_results(grid: Grid) -> dict[str, Scores]:
    """By method: test `f1` and `inner_recall` in percent, and for the quick ones `words_per_second`."""
    settings = [VERSION, _ANSWERS, grid.overrides]
    answered = Cell(grid.folder, f"{TASK}_labels", settings, partial(_labels, grid), keeps_files=True)
    labels = answered.result()
    cells = {
        method: Cell(
            grid.folder, f"{TASK}{compute.__name__}", settings, partial(compute, grid, answered.folder)
        )
        for method, compute in ((TAGGER, _tagger), (STUDENT, _student), (SPAN_CATEGORISER, _spacy))
    }
    return {LABELS: labels, **results_of(cells)}


def nested_note() -> str:
    return (
        f"On {TASK}, spaCy's span categoriser learns from the same {_ANSWERS} answers. Dev gold chooses its "
        "longest span, rate, epochs and threshold. It is timed on sentences that are already tokenised, and "
        "the student on raw text, each on one core."
    )


def _labels(grid: Grid, folder: Path) -> Scores:
    config = new_task(TASK, folder, grid.overrides)
    if left := _ANSWERS - len(Answers(Task(folder).corrections_file).current):
        simulate_review(folder, split_of(TASK, "pool"), left)
    label(folder, overrides=grid.overrides)
    return _scores_of_model(Task(folder).labels, config)


def _tagger(grid: Grid, task: Path, _: Path) -> Scores:
    train(task, overrides=grid.overrides)
    return _scores_of_model(Run(Task(task).tagger).archive, new_task(TASK, task, grid.overrides))


def _student(grid: Grid, task: Path, folder: Path) -> Scores:
    train(task, overrides=grid.overrides)
    distil(Run(Task(task).tagger).archive, task / "pool.jsonl", folder, trust_rules=True)
    return _scores_of_model(Run(folder).archive, new_task(TASK, task, grid.overrides), is_timed=True)


def _scores_of_model(model: Path, config: Config, is_timed: bool = False) -> Scores:
    tagger = load_tagger(model, trust_rules=True)
    test = read_split(TASK, "test", config)
    tag = partial(tagger.predict, [document.text for document in test])
    scores = _scores([in_characters(document, document.predicted_spans) for document in tag()], test)
    return scores | _speed(tag, test) if is_timed else scores


def _spacy(grid: Grid, task: Path, _: Path) -> Scores:
    config = new_task(TASK, task, grid.overrides)
    answers = read_documents(Task(task).corrections_file, reader=reader_like(config))
    dev = read_split(TASK, "dev", config)
    best: Scores = {"dev_f1": -1.0}
    for longest, rate in _LONGEST_SPANS_AND_RATES:
        peer = SpanCategoriser(language_of(config), longest)
        for epoch in itertools.islice(peer.epochs(answers, rate, seed=0), _EPOCHS[-1]):
            if epoch not in _EPOCHS:
                continue
            scored = peer.scored(_sentences(dev), min(_THRESHOLDS))
            for threshold in _THRESHOLDS:
                if (f1 := _scores(_by_document(scored, threshold, dev), dev)["f1"]) > best["dev_f1"]:
                    best = {
                        "dev_f1": f1,
                        "longest": longest,
                        "rate": rate,
                        "epochs": epoch,
                        "threshold": threshold,
                    }
                    chosen = peer
                    weights = peer.nlp.to_bytes()
    chosen.nlp.from_bytes(weights)
    test = read_split(TASK, "test", config)
    tag = partial(chosen.scored, _sentences(test), best["threshold"])
    return best | _scores(_by_document(tag(), best["threshold"], test), test) | _speed(tag, test)


def _sentences(documents: Sequence[Document]) -> list[Document]:
    return [sentence for document in documents for sentence in parts_of(document, document.sentences())]


def _by_document(
    scored: Sequence[Mapping[Span, float]], threshold: float, documents: Sequence[Document]
) -> list[list[Span]]:
    """The spans of their sentences that reach the threshold, in each document's characters."""
    of_sentences = iter(scored)
    return [
        [
            Span(shift + start, shift + end, name)
            for shift in (document.token_offsets[first][0] for first in document.sentence_starts)
            for (start, end, name), score in next(of_sentences).items()
            if score >= threshold
        ]
        for document in documents
    ]


def _scores(predicted: Sequence[list[Span]], documents: Sequence[Document]) -> Scores:
    """Spans are compared in characters, so that no tokenizer has a say."""
    scorer = SpanScorer()
    for spans, document in zip(predicted, documents, strict=True):
        gold = gold_in_characters(document)
        scorer.add(spans, gold)
        scorer.add_structure(Marks(spans, {}, None), Marks(gold, {}, None))
    return {"f1": 100 * scorer.f1, "inner_recall": 100 * scorer.metrics().get("inner-recall", 0)}


def _speed(tag: Callable[[], object], documents: Sequence[Document]) -> Scores:
    """The best of a few runs, by the time of the processor."""
    seconds = []
    for _ in range(_TIMINGS):
        start = time.process_time()
        tag()
        seconds.append(time.process_time() - start)
    return {"words_per_second": sum(len(document.tokens) for document in documents) / min(seconds)}
