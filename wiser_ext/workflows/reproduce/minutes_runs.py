"""Our runs on a task of the suite: simulated minutes of answers, then the labels and a tagger."""

import dataclasses
import math
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch

from wiser_ext.answers.file import Answers
from wiser_ext.core.config.loading import Overrides
from wiser_ext.core.config.sections import learners_transformer
from wiser_ext.documents.document import Document
from wiser_ext.documents.mentions import in_characters
from wiser_ext.documents.parts import by_tokens
from wiser_ext.documents.posterior_dataset import read_posterior_dataset
from wiser_ext.documents.readers import read_documents
from wiser_ext.documents.writers import write_documents
from wiser_ext.learner.score import ESTIMATE_KEYS, CrossValidation
from wiser_ext.learner.teaching import final_learner
from wiser_ext.learner.vectors import SentenceEncoder
from wiser_ext.taggers.inference.loading import load_tagger
from wiser_ext.tasks.run import Run
from wiser_ext.tasks.settings import device_in
from wiser_ext.tasks.task import Task
from wiser_ext.workflows.label import label
from wiser_ext.workflows.reproduce.suite import f1_in_characters, new_task, read_split, split_of
from wiser_ext.workflows.reviewing.files import reader_like
from wiser_ext.workflows.reviewing.sentences import Sentences, digest_of
from wiser_ext.workflows.reviewing.simulation import Simulation
from wiser_ext.workflows.reviewing.timed import TimedPerson
from wiser_ext.workflows.train import train

MINUTES = (5, 10, 20, 30, 60)
MINUTES_OF_A_TAGGER = 30
_TOKENS_OF_THE_REST = 30_000
_ANSWERS_FILE = "answers.jsonl"
_REST_FILE = "rest.jsonl"


def label_unanswered(task: str, overrides: Overrides, folder: Path) -> dict[str, Any]:
    """Labels the pool's raw text, and the splits that are scored on, before any answer."""
    paths = {
        "validation_data_path": str(split_of(task, "dev")),
        "test_data_path": str(split_of(task, "test")),
    }
    label(new_task(task, folder, overrides) | paths | {"evaluate_on_test": True}, folder / "start")
    return {}


def curve(
    task: str, unanswered: Path, slips: float, draw: int, minutes: Sequence[int], split: str, folder: Path
) -> dict[str, Any]:
    """The labels' F1 on the split after each of the minutes. It leaves what a tagger needs in the folder."""
    start = unanswered / "start"
    config = Run(start).config
    settings = learners_transformer(config)
    encoder = SentenceEncoder(settings) if settings else None
    gold = read_documents(split_of(task, "pool"), reader=reader_like(config))
    simulation = Simulation(Sentences(start), encoder, gold, draw)
    loop = simulation.loop
    scored = list(read_posterior_dataset(start / f"{split}.parquet", split))
    result: dict[str, Any] = {}
    for minute in _passing(minutes, TimedPerson(simulation, slips, draw)):
        learner = final_learner(loop.evidence_of_answers(), loop.sentences.types, lambda: loop.sample)
        learner = dataclasses.replace(learner, encoder=encoder)
        result[f"answers_{minute}"] = len(loop.standing.located.answers)
        result[f"{split}_{minute}"] = _f1(learner.label(scored, "spans"))
        if minute == MINUTES_OF_A_TAGGER:
            rest = _rest_of_the_pool(simulation)
            result |= _estimate(simulation) | {"rest": _f1(learner.label(rest, "spans"))}
            shutil.rmtree(folder, ignore_errors=True)
            write_documents(rest, folder / _REST_FILE)
            Answers(folder / _ANSWERS_FILE).add(*loop.standing.located.answers)
    return result


def tagger_scores(task: str, answered: Path, overrides: Overrides, folder: Path) -> dict[str, float]:
    """Trains on the answers that `curve` left, and scores on test and on the rest of the pool."""
    config = new_task(task, folder, overrides)
    shutil.copyfile(answered / _ANSWERS_FILE, Task(folder).corrections_file)
    metrics = train(folder, overrides=overrides)
    if (device := device_in(config)) is None:
        device = 0 if torch.cuda.is_available() else -1
    tagger = load_tagger(Run(Task(folder).tagger).archive, device, trust_rules=True)
    result = _in_percent(metrics)
    for name, documents in (
        ("test", read_split(task, "test", config)),
        ("rest", read_documents(answered / _REST_FILE)),
    ):
        tagged = tagger.predict([document.text for document in documents])
        spans = [in_characters(document, document.predicted_spans) for document in tagged]
        result[name] = f1_in_characters(spans, documents)
    return result


def _passing(minutes: Sequence[int], person: TimedPerson) -> Iterator[int]:
    """Lets the person answer, and stops before the first answer that ends after each of the minutes."""
    coming = list(minutes)
    seconds = 0.0
    for screen in person.screens(minutes[-1]):
        seconds += screen.seconds
        while seconds > 60 * coming[0]:
            yield coming.pop(0)
    yield from coming


def _estimate(simulation: Simulation) -> dict[str, float]:
    """It also gives what the random answers say alone, and the learner's forecast."""
    loop = simulation.loop
    validation = CrossValidation(loop.sentences.types, sample=lambda: loop.sample)
    result = _in_percent(validation.estimate(loop.answers, loop.evidence_of_answers()))
    if validation.result and (counted := validation.result["counted"]):
        result |= {"counted": 100 * counted[0], "counted_width": 100 * (counted[2] - counted[1])}
        result["forecast"] = 100 * (validation.result["forecast"] or math.nan)
    return result


def _rest_of_the_pool(simulation: Simulation) -> list[Document]:
    """A sample of the sentences that no answer touches, with their gold."""
    loop = simulation.loop
    touched = {sentence.key for sentence in map(loop.standing.sentence_of, loop.answers) if sentence}
    by_key = {sentence.key: sentence for sentence in loop.askable if sentence.key not in touched}
    # The loop reads in the order of the plain digests, so the first of those have lost their hard sentences.
    rest = [by_key[key] for key in sorted(by_key, key=lambda key: digest_of(f"rest {key}"))]
    with_gold = (
        alone.replace(spans=list(simulation.gold.marks_in(sentence).spans))
        for sentence, alone in zip(rest, loop.sentences.all_alone(rest), strict=True)
    )
    return next(by_tokens(with_gold, _TOKENS_OF_THE_REST), [])


def _in_percent(metrics: dict[str, Any]) -> dict[str, float]:
    return {name: 100 * metrics[name] for name in ESTIMATE_KEYS if name in metrics}


def _f1(documents: Sequence[Document]) -> float:
    spans = [in_characters(document, document.predicted_spans) for document in documents]
    return f1_in_characters(spans, documents)
