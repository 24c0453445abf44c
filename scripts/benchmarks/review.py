"""How long a person waits in `wiser review`, on a long text whose gold answers for them.

    python scripts/benchmarks/review.py TEXT GOLD [SECONDS_FOR_AN_ANSWER [KIND_OF_QUESTION]]

It has no peer, so it gives times. Give it an empty $WISER_CACHE to see a first start.
"""

import resource
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import httpx
import numpy as np
from clients import serving

import wiser_ext

ANSWERS = 200


def main(text: str, gold: str, pause: str = "0.5", kind: str = "mixed") -> None:
    marked = marked_strings(gold)
    with tempfile.TemporaryDirectory() as folder:
        wiser_ext.init(task := Path(folder, "task"), Path(text).absolute(), sorted(set(marked.values())))
        started = time.perf_counter()
        with serving("review", task) as (address, _):
            client = httpx.Client(base_url=address, timeout=60)
            sentence = next_question(client, kind)
            print(f"The first sentence: {time.perf_counter() - started:.1f} s")
            waits = {"Saving an answer": [], "The next question": []}
            asked = Counter()
            for _ in range(ANSWERS):
                time.sleep(float(pause))
                answer = {key: sentence[key] for key in ("id", "suggested", "chosen")}
                answer |= {"spans": gold_spans(sentence, marked), "seen": sentence["version"]}
                started = time.perf_counter()
                client.post("api/answer", json=answer).raise_for_status()
                saved = time.perf_counter()
                sentence = next_question(client, kind)
                asked[sentence["chosen"]] += 1
                waits["Saving an answer"].append(saved - started)
                waits["The next question"].append(time.perf_counter() - saved)
    print("Asked:", ", ".join(f"{count} {chosen}" for chosen, count in asked.most_common()))
    for name, seconds in waits.items():
        median, slow = 1000 * np.percentile(seconds, [50, 99])
        print(f"{name}: {median:.0f} ms, and {slow:.0f} ms at the 99th percentile")
    print(
        f"Peak memory of one process: {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20:.2f} "
        "GiB"
    )


def next_question(client: httpx.Client, kind: str) -> dict:
    return client.get("api/sentence", params={"kind": kind}).json()["sentence"]


def marked_strings(gold: str) -> dict[str, str]:
    marked: dict[str, str] = {}
    for document in wiser_ext.read_documents(gold):
        marked |= {document.text_of(span): span.label for span in document.spans or []}
    return marked


def gold_spans(sentence: dict, marked: dict[str, str]) -> list[tuple[int, int, str]]:
    """The longest strings that the gold marks anywhere."""
    spans, offsets = [(0, 0, "")], sentence["offsets"]
    for first, (start, _) in enumerate(offsets):
        for _, end in reversed(offsets[first : first + 8]):
            if start >= spans[-1][1] and (label := marked.get(sentence["text"][start:end])):
                spans.append((start, end, label))
    return spans[1:]


if __name__ == "__main__":
    main(*sys.argv[1:])
