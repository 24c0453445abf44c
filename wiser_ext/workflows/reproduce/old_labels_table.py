"""Annotators and labelled files as voters, each beside what a user would have without that."""

import gzip
import json
import random
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from wiser_ext.answers.file import DEFAULT_FILE, Answers
from wiser_ext.answers.letters import Letters
from wiser_ext.answers.overlay import add_unanswered
from wiser_ext.core.errors import WiserError
from wiser_ext.core.paths import data_root
from wiser_ext.core.version import VERSION
from wiser_ext.documents.document import Document
from wiser_ext.documents.mentions import gold_in_characters, in_characters, in_tokens
from wiser_ext.documents.readers import read_documents
from wiser_ext.documents.writers.lines import json_line, write_lines
from wiser_ext.label_models import AdaptiveHMM, MajorityVote, Votes
from wiser_ext.label_models.scores import span_f1
from wiser_ext.sequences.metrics import SpanScorer
from wiser_ext.sequences.spans import Span, without_overlaps
from wiser_ext.taggers.inference.base import BaseTagger
from wiser_ext.taggers.inference.loading import load_tagger
from wiser_ext.tasks.task import Task
from wiser_ext.workflows.init import init
from wiser_ext.workflows.label import label
from wiser_ext.workflows.reproduce.cells import Cell, results_of
from wiser_ext.workflows.reproduce.crowd_peer import has_crowd_kit, joined_by_crowd_kit
from wiser_ext.workflows.reproduce.grid import Grid
from wiser_ext.workflows.reproduce.table import Table, missing_notes, spread
from wiser_ext.workflows.reviewing.oracle import simulate_review

_OURS = "Ours"
_ERROR_RATES = {"first": 0.1, "second": 0.1, "third": 0.4}
_SIMULATED_SENTENCES = 200
_CLIMATE_ANSWERS, _WET_LAB_ANSWERS = 20, 50

Scores = dict[str, float]  # The F1 of each method.


class _Trial(NamedTuple):
    data: str  # Its folder under $WISER_DATA.
    draws: int
    # From that folder, the draw, the grid and a folder to work in, the scores of each row.
    compute: Callable[[Path, int, Grid, Path], dict[str, Scores]]


def old_labels_table(grid: Grid) -> Table:
    trials = [
        _Trial("structure/pico", 1, _real_crowd),
        *(_Trial(f"suite/{task}", 3, _simulated_annotators) for task in ("politics", "science", "wnut17")),
        _Trial("votes/climate-llm", 3, _language_models),
        _Trial("structure/wet-lab", 1, _first_round),
        *(_Trial(f"wrench/{task}", 1, _stored_votes) for task in ("ncbi-disease", "bc5cdr", "laptop-review")),
        _Trial("votes/wikigold", 1, _stored_votes),
    ]
    missing = [trial.data for trial in trials if not (data_root() / trial.data).is_dir()]
    cells = {
        (trial.data, draw): Cell(
            grid.folder,
            f"old_labels_{Path(trial.data).name}_{draw}",
            [VERSION, grid.overrides, has_crowd_kit() and trial.compute is _real_crowd],
            partial(trial.compute, data_root() / trial.data, draw, grid),
        )
        for trial in trials
        for draw in range(trial.draws)
        if trial.data not in missing
    }
    if not cells:
        raise WiserError(f"{data_root()} holds none of this table's data. The manual's Results names it.")
    return table_of(results_of(cells), missing_notes(missing))


def table_of(results: Mapping[tuple[str, int], dict[str, Scores]], notes: Sequence[str] = ()) -> Table:
    records: list[dict[str, Any]] = [
        {"data": data, "draw": draw, "setting": setting, "method": method, "f1": f1}
        for (data, draw), rows in results.items()
        for setting, scores in rows.items()
        for method, f1 in scores.items()
    ]
    values: dict[tuple[str, str], dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for record in records:
        values[Path(record["data"]).name, record["setting"]][record["method"]].append(record["f1"])
    rows = []
    for (data, setting), by_method in values.items():
        others = [f"{method}: {spread(scores)}" for method, scores in by_method.items() if method != _OURS]
        rows.append([data, setting, spread(by_method[_OURS]), "; ".join(others)])
    method = (
        "A third of pico's abstracts and of climate-llm's sentences, and wet-lab's dev split, chose our "
        "settings. The same abstracts chose crowd-kit's method, which is tried if that library is installed."
    )
    title = (
        "Annotators and labelled files as voters: span F1 on the clean track, but WRENCH on the paper track"
    )
    return Table(title, ["Data", "Setting", _OURS, "Beside it"], rows, records, notes=[method, *notes])


def _real_crowd(data: Path, _draw: int, _grid: Grid, folder: Path) -> dict[str, Scores]:
    reference = sorted(read_documents(data / "reference.jsonl.gz"), key=lambda document: document.id)
    with gzip.open(data / "crowd.jsonl.gz", "rt", encoding="utf-8") as file:
        records = list(map(json.loads, file))
    for_choosing = {document.id for document in reference[::3]}

    def f1(spans: Iterable[Sequence[Span]], is_choosing: bool = False) -> float:
        pairs = zip(spans, reference, strict=True)
        return _f1(
            (in_characters(document, joined), gold_in_characters(document))
            for joined, document in pairs
            if (document.id in for_choosing) == is_choosing
        )

    scores = {_OURS: f1(_weighed(records, reference, folder))}
    if has_crowd_kit():
        by_annotator = [_spans_by_annotator(records, document) for document in reference]
        by_method = dict(joined_by_crowd_kit(reference, by_annotator))
        best = max(by_method, key=lambda method: f1(by_method[method], is_choosing=True))
        scores["Majority vote"] = f1(by_method["MajorityVote on IO tags"])
        scores[f"crowd-kit's {best}"] = f1(by_method[best])
    return {"A real crowd and no gold, on the other two thirds": scores}


def _spans_by_annotator(records: Iterable[dict[str, Any]], document: Document) -> dict[str, list[Span]]:
    by_annotator = {}
    for record in records:
        if record["id"] == document.id:
            mentions = (Span(span["start"], span["end"], span["label"]) for span in record["spans"])
            by_annotator[record["_annotator_id"]] = without_overlaps(
                in_tokens(mentions, document.token_offsets)
            )
    return by_annotator


def _simulated_annotators(data: Path, draw: int, _grid: Grid, folder: Path) -> dict[str, Scores]:
    chance = random.Random(draw)
    pool = read_documents(data / "pool.jsonl.gz")
    types = sorted({span.label for document in pool for span in document.spans or []})
    sentences = chance.sample(pool, _SIMULATED_SENTENCES)
    gold = [sentence.spans or [] for sentence in sentences]
    labels = {
        name: [with_errors(spans, rate, types, chance) for spans in gold]
        for name, rate in _ERROR_RATES.items()
    }
    records = [
        {"tokens": sentence.tokens, "spans": spans, "annotator": name}
        for name, by_sentence in labels.items()
        for sentence, spans in zip(sentences, by_sentence, strict=True)
    ]
    scores = {
        _OURS: _f1(zip(_weighed(records, sentences, folder), gold, strict=True)),
        "The best annotator": max(_f1(zip(spans, gold, strict=True)) for spans in labels.values()),
    }
    return {f"Three simulated annotators on {_SIMULATED_SENTENCES} sentences": scores}


def with_errors(
    spans: Iterable[Span], rate: float, types: Sequence[str], chance: random.Random
) -> list[Span]:
    """This share of the spans is dropped, retyped or cut by a token, with equal chances."""
    labelled = []
    for span in spans:
        if chance.random() >= rate:
            labelled.append(span)
            continue
        retyped = span._replace(label=chance.choice([name for name in types if name != span.label]))
        errors: list[list[Span]] = [[], [retyped]]
        if span.end - span.start > 1:
            errors.append(
                [chance.choice([span._replace(start=span.start + 1), span._replace(end=span.end - 1)])]
            )
        labelled += chance.choice(errors)
    return labelled


def _weighed(
    records: Iterable[dict[str, Any]], documents: Sequence[Document], folder: Path
) -> list[Sequence[Span]]:
    """What is in force on each document, if these records are a task's answers."""
    write_lines(map(json_line, records), folder / DEFAULT_FILE)
    letters = list(map(Letters.of, documents))
    located = Answers(folder / DEFAULT_FILE).locate([letters], {})
    return [verdict.spans if verdict else () for verdict in located.verdicts_on(letters)]


def _language_models(data: Path, draw: int, grid: Grid, folder: Path) -> dict[str, Scores]:
    gold = data / "all.jsonl.gz"
    documents = read_documents(gold)
    files = {voter: folder / f"{voter}.jsonl" for voter in documents[0].tag_votes}
    for voter, file in files.items():
        records = ({"tokens": document.tokens, "spans": document.tag_votes[voter]} for document in documents)
        write_lines(map(json_line, records), file)
    write_lines((json_line({"tokens": document.tokens}) for document in documents), folder / "text.jsonl")
    tagger = _labels(
        folder / "task", folder / "text.jsonl", list(files.values()), gold, _CLIMATE_ANSWERS, draw, grid
    )
    tagged = tagger.predict([document.without_votes(files) for document in documents])

    def scores_from(first: int) -> Scores:
        ours = SpanScorer()
        by_voter = {voter: SpanScorer() for voter in files}
        for document, result in zip(documents[first:], tagged[first:], strict=True):
            add_unanswered(ours, result)
            for voter, scorer in by_voter.items():
                add_unanswered(scorer, result.replace(predicted_spans=document.tag_votes[voter]))
        return {_OURS: 100 * ours.f1, "The best file": 100 * max(scorer.f1 for scorer in by_voter.values())}

    setting = f"Eight files and {_CLIMATE_ANSWERS} simulated answers, on the other sentences"
    return {setting: scores_from(0), f"{setting} of the last two thirds": scores_from(len(documents) // 3)}


def _first_round(data: Path, draw: int, grid: Grid, folder: Path) -> dict[str, Scores]:
    gold = data / "pool.jsonl.gz"
    old = data / "pool-first-round.jsonl.gz"
    text = folder / "text.jsonl"
    write_lines((json_line({"text": document.text}) for document in read_documents(gold)), text)
    taggers = {
        _OURS: _labels(folder / "both", text, [old], gold, _WET_LAB_ANSWERS, draw, grid),
        "The answers alone": _labels(folder / "answers", text, [], gold, _WET_LAB_ANSWERS, draw, grid),
        "The file alone, as votes": _labels(folder / "votes", text, [old], gold, 0, draw, grid),
        "The file alone, as gold": _labels(folder / "gold", old, [], gold, 0, draw, grid),
    }

    def scores_on(split: str) -> Scores:
        documents = read_documents(data / f"{split}.jsonl.gz")
        scores = {}
        for method, tagger in taggers.items():
            tagged = tagger.predict([document.text for document in documents])
            predicted = (in_characters(document, document.predicted_spans) for document in tagged)
            scores[method] = _f1(zip(predicted, map(gold_in_characters, documents), strict=True))
        return scores

    setting = f"The first round's labels and {_WET_LAB_ANSWERS} simulated answers"
    return {f"{setting}, on {split}": scores_on(split) for split in ("dev", "test")}


def _labels(
    folder: Path, text: Path, votes: Sequence[Path], gold: Path, answers: int, draw: int, grid: Grid
) -> BaseTagger:
    """The labels of a new task with so many simulated answers, as a tagger. It goes on with a killed run."""
    task = Task(folder)
    if not task.config_file.exists():
        init(folder, text, votes=votes)
    if left := answers - len(Answers(task.corrections_file).current):
        simulate_review(folder, gold, left, seed=draw)
    label(folder, overrides=grid.overrides)
    return load_tagger(task.labels, trust_rules=True)


def _stored_votes(data: Path, _draw: int, _grid: Grid, _folder: Path) -> dict[str, Scores]:
    train, test = (read_documents(next(data.glob(f"{split}.json*"))) for split in ("train", "test"))
    train_votes = Votes.from_documents(train)
    test_votes = Votes.from_documents(test, train_votes.entity_types)
    models = {_OURS: AdaptiveHMM(), "Majority vote": MajorityVote()}
    scores = {name: 100 * span_f1(model.fit(train_votes), test_votes, test) for name, model in models.items()}
    return {"Rules' votes and no gold, on test": scores}


def _f1(predicted_and_gold: Iterable[tuple[Sequence[Span], Sequence[Span]]]) -> float:
    scorer = SpanScorer()
    for predicted, gold in predicted_and_gold:
        scorer.add(predicted, gold)
    return 100 * scorer.f1
