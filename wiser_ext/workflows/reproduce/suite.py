"""What 200 answers buy on tasks with no rules, beside two peers with as many random sentences."""

import itertools
import random
import statistics
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch

from wiser_ext.answers.file import Answers
from wiser_ext.core.config.loading import Config, load_config
from wiser_ext.core.config.sections import language_of, learners_transformer, with_tokenizer_version
from wiser_ext.core.errors import WiserError
from wiser_ext.core.paths import data_root
from wiser_ext.core.version import VERSION
from wiser_ext.documents.document import Document
from wiser_ext.documents.encoders.devices import on_device
from wiser_ext.documents.mentions import gold_in_characters, in_characters
from wiser_ext.documents.parts import by_tokens, part_of
from wiser_ext.documents.readers import read_documents
from wiser_ext.documents.tokens.tokenizers import NEWEST_VERSION
from wiser_ext.documents.writers.lines import json_line, write_lines
from wiser_ext.sequences.metrics import SpanScorer
from wiser_ext.sequences.spans import Span
from wiser_ext.taggers.inference.loading import load_tagger
from wiser_ext.tasks.run import Run
from wiser_ext.tasks.settings import device_in
from wiser_ext.tasks.task import Origin, Task
from wiser_ext.workflows.init import init
from wiser_ext.workflows.reproduce import peers
from wiser_ext.workflows.reproduce.cells import Cell, results_of
from wiser_ext.workflows.reproduce.grid import Grid
from wiser_ext.workflows.reproduce.table import NO_VALUE, Table, missing_notes, spread
from wiser_ext.workflows.reviewing.files import reader_like
from wiser_ext.workflows.reviewing.oracle import simulate_review
from wiser_ext.workflows.train import train

SUITE = ("politics", "cancer-genetics", "german-legal", "wnut17", "science", "meddocan", "japanese-wiki")
_WITH_STRUCTURE = ("litbank", "negex", "wet-lab")
OURS = "Our tagger"
FINE_TUNING = "Plain fine-tuning"
SPACY = "spaCy's NER"
_LABELS = "Our labels"
_ANSWERS = 200
_DRAWS = {("politics", OURS): 3}  # The others have one.
_STEPS = 400
_RATE = 5e-5  # It beat 1e-4 on the dev splits of politics and wnut17.
_SPACY_EPOCHS = range(10, 41, 10)
_SPACY_RATES = (1e-3, 3e-3)
_TOKENS_AT_ONCE = 10_000

Key = tuple[str, str, int]  # The task, the method and the draw.


def suite_table(grid: Grid) -> Table:
    return table_of(results_of(suite_cells(grid)))


def suite_cells(grid: Grid) -> dict[Key, Cell]:
    tasks = [task for task in SUITE if split_of(task, "pool").exists()]
    if not tasks:
        raise WiserError(f"{data_root() / 'suite'} holds none of the tasks. The manual's Results names them.")
    return {
        (task, method, draw): Cell(
            grid.folder,
            f"{task}_{compute.__name__[1:]}_{draw}",
            [VERSION, _ANSWERS, _STEPS, grid.overrides],
            partial(compute, task, draw, grid),
        )
        for draw in range(max(_DRAWS.values()))
        for method, compute in ((OURS, _ours), (FINE_TUNING, _fine_tuned), (SPACY, _spacy))
        for task in tasks
        if draw < _DRAWS.get((task, method), 1)
    }


def table_of(results: dict[Key, dict[str, Any]]) -> Table:
    tasks = list(dict.fromkeys(task for task, *_ in results))
    columns = {name: (name, "f1") for name in (SPACY, FINE_TUNING)}
    columns |= {_LABELS: (OURS, "labels_f1"), OURS: (OURS, "f1"), "Its estimate": (OURS, "estimated_f1")}
    values = {
        task: {
            name: [run[figure] for key, run in results.items() if key[:2] == (task, method) and figure in run]
            for name, (method, figure) in columns.items()
        }
        for task in tasks
    }
    means = [
        f"{statistics.fmean(statistics.fmean(by_column[name]) for by_column in values.values()):.1f}"
        if all(by_column[name] for by_column in values.values())
        else NO_VALUE
        for name in columns
    ]
    rows = [[task, *map(spread, by_column.values())] for task, by_column in values.items()]
    rows.append(["Mean", *means])
    panels = {
        "": {
            task: {name: by_column[name] for name in list(columns)[:-1]} for task, by_column in values.items()
        }
    }
    notes = [
        f"Fine-tuning takes {_STEPS} steps of {peers.BATCH_SIZE} at a rate of {_RATE}. Each task's dev gold "
        f"chooses spaCy's rate of {_SPACY_RATES} and up to {_SPACY_EPOCHS[-1]} epochs. "
        "results.csv has the choices. Our runs use no dev gold.",
        *missing_notes(f"suite/{task}" for task in SUITE if task not in tasks),
    ]
    records = [dict(zip(("task", "method", "draw"), key, strict=True)) | run for key, run in results.items()]
    title = f"Test F1 on the clean track, with the simulated gold of {_ANSWERS} sentences and no rules"
    return Table(title, ["Task", *columns], rows, records, panels, notes=notes)


def split_of(task: str, split: str) -> Path:
    collection = "structure" if task in _WITH_STRUCTURE else "suite"
    return data_root() / collection / task / f"{split}.jsonl.gz"


def new_task(task: str, folder: Path, overrides: Any = None) -> Config:
    """What `wiser init` makes of the pool's raw text."""
    if not Task(folder).config_file.exists():
        texts = (json_line({"text": document.text}) for document in read_documents(split_of(task, "pool")))
        write_lines(texts, folder / "pool.jsonl")
        init(folder, folder / "pool.jsonl")
    return with_tokenizer_version(load_config(Origin.of(folder).as_written(), overrides), NEWEST_VERSION)


def _ours(task: str, draw: int, grid: Grid, folder: Path) -> dict[str, float]:
    config = new_task(task, folder, grid.overrides)
    file = Task(folder).corrections_file
    if left := _ANSWERS - len(Answers(file).current):
        simulate_review(folder, split_of(task, "pool"), left, seed=draw)
    metrics = train(folder, overrides=grid.overrides)
    test = read_split(task, "test", config)
    result = {name: 100 * value for name, value in metrics.items() if name.startswith("estimated")}
    if (device := device_in(config)) is None:
        device = 0 if torch.cuda.is_available() else -1
    for name, model, model_device in (
        ("f1", Run(Task(folder).tagger).archive, device),
        ("labels_f1", Task(folder).tagger / "labels", -1),
    ):
        tagger = load_tagger(model, model_device, trust_rules=True)
        tagged = tagger.predict([document.text for document in test])
        result[name] = _f1([in_characters(document, document.predicted_spans) for document in tagged], test)
    return result


def _fine_tuned(task: str, draw: int, grid: Grid, folder: Path) -> dict[str, float]:
    config = new_task(task, folder, grid.overrides)
    name = (learners_transformer(config) or {})["model_name"]
    sentences = _drawn(task, draw, config)
    with on_device(device_in(config)):
        peer = peers.fine_tuned(sentences, name, _STEPS, _RATE, draw)
        test = read_split(task, "test", config)
        return {"f1": _f1(tagged_by_peer(peer, test), test)}


def _spacy(task: str, draw: int, grid: Grid, folder: Path) -> dict[str, float]:
    config = new_task(task, folder, grid.overrides)
    sentences = _drawn(task, draw, config)
    tried = (
        ({"rate": rate, "epochs": epoch}, peer)
        for rate in _SPACY_RATES
        for epoch, peer in enumerate(
            itertools.islice(peers.spacy_ner(sentences, language_of(config), rate, draw), _SPACY_EPOCHS[-1]),
            1,
        )
        if epoch in _SPACY_EPOCHS
    )
    return _best_on_dev(tried, task, config)


def _best_on_dev(
    tried: Iterable[tuple[dict[str, Any], peers.Peer]], task: str, config: Config
) -> dict[str, Any]:
    dev = read_split(task, "dev", config)
    test = read_split(task, "test", config)
    best = {"dev_f1": -1.0}
    for settings, peer in tried:
        if (score := _f1(tagged_by_peer(peer, dev), dev)) > best["dev_f1"]:
            best = settings | {"dev_f1": score, "f1": _f1(tagged_by_peer(peer, test), test)}
    return best


def read_split(task: str, split: str, config: Config) -> list[Document]:
    return read_documents(split_of(task, split), reader=reader_like(config))


def _drawn(task: str, draw: int, config: Config) -> list[Document]:
    pool = [document.replace(predicted_spans=document.spans) for document in read_split(task, "pool", config)]
    places = random.Random(draw).sample(
        [(document, *bounds) for document in pool for bounds in document.sentences()], _ANSWERS
    )
    return [part.replace(spans=part.predicted_spans) for part in itertools.starmap(part_of, places)]


def tagged_by_peer(peer: peers.Peer, documents: Sequence[Document]) -> list[list[Span]]:
    """A peer reads sentences, as it did in training."""
    parts = (part_of(document, *bounds) for document in documents for bounds in document.sentences())
    predicted = itertools.chain.from_iterable(map(peer, by_tokens(parts, _TOKENS_AT_ONCE)))
    return [
        [
            Span(shift + start, shift + end, label)
            for shift in (document.token_offsets[first][0] for first in document.sentence_starts)
            for start, end, label in next(predicted)
        ]
        for document in documents
    ]


def _f1(predicted: Sequence[list[Span]], documents: Sequence[Document]) -> float:
    """Spans are compared in characters, so that no tokenizer has a say."""
    scorer = SpanScorer()
    for spans, document in zip(predicted, documents, strict=True):
        scorer.add(spans, gold_in_characters(document))
    return 100 * scorer.f1
