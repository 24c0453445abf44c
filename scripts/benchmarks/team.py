"""How long each of eight annotators waits in one `wiser review`, on a text of a million tokens.

    python scripts/benchmarks/team.py GOLD [SECONDS_FOR_AN_ANSWER] [ANSWERS_OF_EACH]

The text is made of GOLD's sentences in new pairings, so that few are copies. Its spans answer for the people.
"""

import json
import random
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import httpx
import numpy as np
from clients import serving
from review import gold_spans, marked_strings

import wiser_ext

PEOPLE = 8
TOKENS = 1_000_000
SENTENCES_OF_A_DOCUMENT = 10


def main(gold: str, pause: str = "2", answers: str = "200") -> None:
    marked = marked_strings(gold)
    with tempfile.TemporaryDirectory() as folder:
        text = Path(folder, "text.jsonl")
        write_text(gold, text)
        task = Path(folder, "task")
        wiser_ext.init(task, text, sorted(set(marked.values())))
        with serving("review", task) as (address, _):
            while not (progress := httpx.get(f"{address}api/sentence", timeout=60).json())["isWhole"]:
                time.sleep(1)
            print(f"{PEOPLE} annotators on {progress['sentences']:,} sentences")
            person = partial(annotate, address, marked, float(pause), int(answers))
            with ThreadPoolExecutor(PEOPLE) as pool:
                waits = np.concatenate(list(pool.map(person, range(PEOPLE))))
        check_queues(task / "corrections.jsonl", len(waits))
    columns = {"Saving an answer": waits[:, 0], "The next sentence": waits[:, 1], "Both": waits.sum(axis=1)}
    for name, seconds in columns.items():
        median, slow = 1000 * np.percentile(seconds, [50, 99])
        print(f"{name}: {median:.0f} ms, and {slow:.0f} ms at the 99th percentile")


def write_text(gold: str, path: Path) -> None:
    """Each sentence is the first half of one of the gold's, and the second half of another."""
    sentences = [
        document.tokens[start:end]
        for document in wiser_ext.read_documents(gold)
        for start, end in document.sentences()
    ]
    chance = random.Random(0)
    written = 0
    with path.open("w") as file:
        while written < TOKENS:
            tokens = []
            for _ in range(SENTENCES_OF_A_DOCUMENT):
                first, second = chance.sample(sentences, 2)
                tokens += first[: len(first) // 2] + second[len(second) // 2 :]
            written += len(tokens)
            print(json.dumps({"id": f"text-{written}x", "text": " ".join(tokens)}), file=file)


def annotate(
    address: str, marked: dict[str, str], pause: float, count: int, number: int
) -> list[list[float]]:
    """Gives the waits for each answer: until it is saved, and then until the next sentence has come."""
    chance = random.Random(number)
    client = httpx.Client(base_url=address, timeout=60, headers={"Wiser-Annotator": f"person-{number}"})
    sentence = client.get("api/sentence").json()["sentence"]
    waits = []
    for _ in range(count):
        answer = {key: sentence[key] for key in ("id", "suggested", "chosen")}
        answer |= {"spans": gold_spans(sentence, marked), "seen": None}
        time.sleep(pause * chance.uniform(0.5, 1.5))
        started = time.perf_counter()
        client.post("api/answer", json=answer).raise_for_status()
        saved = time.perf_counter()
        sentence = client.get("api/sentence").json()["sentence"]
        waits.append([saved - started, time.perf_counter() - saved])
    return waits


def check_queues(corrections: Path, count: int) -> None:
    lines = list(map(json.loads, corrections.read_text().splitlines()))
    own = [(line["document"], line["place"]["start"]) for line in lines if line["chosen"] != "shared"]
    print(
        f"{len(lines)} of {count} answers were saved. Outside the share, {len(own) - len(set(own))} repeat."
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
