"""The F1 of the labels by simulated minutes, in the review loop of the release dd1ea42.

    EARLIER/.venv/bin/python scripts/benchmarks/earlier_loop.py FOLDER [TASK ...]

EARLIER is a checkout of that release. The time and the slips are those of this checkout. Each run is a line
of FOLDER/earlier_loop.jsonl, and is not repeated.
"""

import dataclasses
import json
import random
import runpy
import sys
from pathlib import Path

from wiser_ext.config.sections import learners_transformer
from wiser_ext.corrections.records import Correction, record_of
from wiser_ext.reproduce import learning_curves, suite
from wiser_ext.reviewing import oracle

import wiser_ext
from wiser_ext.documents.posterior_dataset import read_posterior_dataset
from wiser_ext.documents.records import from_record
from wiser_ext.learner.model import Learner
from wiser_ext.learner.vectors import SentenceEncoder

REVIEWING = Path(__file__).parents[2] / "wiser_ext/workflows/reviewing"
seconds_to_answer = runpy.run_path(REVIEWING / "minutes.py")["seconds_to_answer"]
with_a_slip = runpy.run_path(REVIEWING / "slips.py")["with_a_slip"]

MINUTES = (5, 10, 20, 30, 60)
RUNS = [(0, 0.0), (1, 0.0), (2, 0.0), (0, 0.05), (1, 0.05)]  # The draw, and the share of answers with a slip.


def labelled(task, folder):
    config = suite.new_task(task, folder) | {"evaluate_on_test": True}
    for key, split in (("validation_data_path", "dev"), ("test_data_path", "test")):
        config[key] = str(suite.split_of(task, split))
    if not (folder / "start/metrics.json").exists():
        wiser_ext.label(config, folder / "start")
    return config


def answer(simulation, slips, draw):
    """Runs the loop to the last minute. Gives the second at which each answer ends."""
    loop = simulation.loop
    choice = random.Random(draw)
    types = sorted({span.label for known in simulation.gold.values() for span in known.document.spans})
    answered = {}
    ends = [0.0]
    loop.catch_up()
    while ends[-1] < 60 * MINUTES[-1] and (question := loop.next()):
        sentence, chosen = question
        suggested = loop.suggested(sentence)
        loop.catch_up()
        alone = loop.sentences.alone(sentence)
        spans = simulation.gold[sentence.key].spans_on(alone.tokens)
        if choice.random() < slips:
            spans = with_a_slip(spans, suggested, range(len(alone.tokens)), types, choice)
        record = record_of(alone, spans, chosen=chosen, suggested=suggested, simulated=True)
        correction = Correction(from_record(record, "", oracle.WhitespaceTokenizer()), 0)
        answered = {**answered, sentence.key: correction}
        loop.tell(answered)
        ends.append(ends[-1] + seconds_to_answer([alone.text], suggested, spans))
    loop.learn()
    return ends[1:]


def run(task, draw, slips, folder):
    config = labelled(task, folder)
    encoder = SentenceEncoder(learners_transformer(config))
    gold = wiser_ext.read_documents(suite.split_of(task, "pool"), reader=oracle.reader_like(config))
    simulation = oracle.Simulation(folder / "start", encoder, gold, draw, {})
    ends = answer(simulation, slips, draw)
    loop = simulation.loop
    result = {"task": task, "draw": draw, "slips": slips}
    for minutes in MINUTES:
        count = sum(end <= 60 * minutes for end in ends)
        learner = Learner.fit(loop.fitted.evidence[:count], loop.sentences.model.tag_set.entity_types)
        learner = dataclasses.replace(learner, encoder=encoder)
        result[f"answers_{minutes}"] = count
        for split in ("dev", "test"):
            documents = list(read_posterior_dataset(folder / f"start/{split}.parquet", split))
            result[f"{split}_{minutes}"] = learning_curves._f1(learner.label(documents))
    return result


def main(folder, *tasks):
    path = Path(folder, "earlier_loop.jsonl")
    results = list(map(json.loads, path.read_text().splitlines())) if path.exists() else []
    done = {(result["task"], result["draw"], result["slips"]) for result in results}
    for draw, slips in RUNS:
        for task in tasks or suite.SUITE:
            if (task, draw, slips) not in done:
                result = run(task, draw, slips, Path(folder, task))
                with path.open("a") as file:
                    print(json.dumps(result), file=file)


if __name__ == "__main__":
    main(*sys.argv[1:])
