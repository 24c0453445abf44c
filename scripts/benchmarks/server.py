"""`wiser serve` with 16 clients, which share its cores. Only its own CPU time counts."""

import atexit
import contextlib
import http.client
import itertools
import json
import random
import statistics
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import psutil

from benchmarks import trained
from benchmarks.clients import serving
from benchmarks.measure import Case, Contender, equal
from wiser_ext import Span, load_tagger, predict, read_documents

_CLIENTS = 16
_BAD_REQUESTS = {
    "{": 422,
    '{"texts": "no list"}': 422,
    '{"texts": ["\\ud800"]}': 422,
    json.dumps({"texts": ["long " * 30_000]}): 413,
    json.dumps({"texts": [""] * 2000}): 413,
}
_BAD_SHARE = 0.05


class _Server:
    def __init__(self, model: Path) -> None:
        stack = contextlib.ExitStack()
        address, process_id = stack.enter_context(serving("serve", model))
        atexit.register(stack.close)
        self.process = psutil.Process(process_id)
        self._address = urlsplit(address).netloc

    def cpu_seconds(self) -> float:
        """Of both its processes."""
        return sum(sum(process.cpu_times()[:2]) for process in [self.process, *self.process.children(True)])

    @contextlib.contextmanager
    def client(self) -> Iterator[Callable[[str], tuple[int, Any]]]:
        with contextlib.closing(http.client.HTTPConnection(self._address)) as connection:

            def post(body: str) -> tuple[int, Any]:
                connection.request("POST", "/tag", body.encode(), {"Content-Type": "application/json"})
                reply = connection.getresponse()
                return reply.status, json.load(reply)

            yield post


def _texts(by_sentence: bool = True) -> list[str]:
    documents = trained.documents(trained.NCBI, "test" if by_sentence else "pool")
    sentences = [one.text_of(Span(*bounds, "")) for one in documents for bounds in one.sentences()]
    return sentences if by_sentence else [one.text for one in documents]


def _all_spans(post: Callable[[str], tuple[int, Any]], texts: list[str]) -> dict[str, list[str]]:
    return {one["text"]: one["predicted_texts"] for one in post(json.dumps({"texts": texts}))[1]["documents"]}


def _spans(post: Callable[[str], tuple[int, Any]], text: str) -> list[str]:
    return _all_spans(post, [text])[text]


def _served(by_sentence: bool, size: int) -> Contender:
    server, texts = _Server(trained.student(trained.NCBI)), _texts(by_sentence)
    requests = [texts[first : first + size] for first in range(0, len(texts), size)]

    def client(number: int) -> list[dict[str, list[str]]]:
        with server.client() as post:
            return [_all_spans(post, request) for request in requests[number::_CLIENTS]]

    def work() -> dict[str, list[str]]:
        with ThreadPoolExecutor(_CLIENTS) as threads:
            replies = itertools.chain.from_iterable(threads.map(client, range(_CLIENTS)))
            return {text: spans for reply in replies for text, spans in reply.items()}

    return Contender(work, clock=server.cpu_seconds)


def _predicted(by_sentence: bool) -> Contender:
    """What `wiser predict` does once it has started."""
    folder = tempfile.TemporaryDirectory()
    given, written = (Path(folder.name, name) for name in ("texts.jsonl", "tagged.jsonl"))
    given.write_text("".join(json.dumps({"text": text}) + "\n" for text in _texts(by_sentence)))
    return Contender(
        partial(predict, load_tagger(trained.student(trained.NCBI)), given, written),
        lambda _, __=folder: {
            one.text: list(map(one.text_of, one.predicted_spans or [])) for one in read_documents(written)
        },
        time.process_time,
    )


CASES = [
    Case(
        f"Serving the student to 16 clients, {name} a request",
        partial(_served, by_sentence, size),
        {"`wiser predict`": partial(_predicted, by_sentence)},
        equal,
    )
    for name, by_sentence, size in (
        ("a sentence", True, 1),
        ("an abstract", False, 1),
        ("ten abstracts", False, 10),
    )
]


def main(minutes: int = 10) -> None:
    """Latency, and then a long load with bad requests mixed in."""
    model, texts = trained.student(trained.NCBI), _texts()
    tagger, server = load_tagger(model), _Server(model)
    right = {one.text: list(map(one.text_of, one.predicted_spans or [])) for one in map(tagger.tag, texts)}

    def client(until: float, seed: int) -> tuple[list[float], Counter[str]]:
        rng, times, counts = random.Random(seed), [], Counter[str]()
        with server.client() as post:
            while (started := time.perf_counter()) < until:
                if rng.random() < _BAD_SHARE:
                    body, status = rng.choice(list(_BAD_REQUESTS.items()))
                    counts.update(bad=1, wrong=post(body)[0] != status)
                elif rng.random() < _BAD_SHARE:  # New words, which no cache may keep for ever.
                    _spans(post, " ".join(f"w{rng.getrandbits(40):x}" for _ in range(10)))
                else:
                    counts.update(wrong=_spans(post, text := rng.choice(texts)) != right[text])
                    times.append(1000 * (time.perf_counter() - started))
        return times, counts

    print("| Clients | Sentences | Bad requests | Wrong answers | Median | 99th percentile | Server's MB |")
    for number, (clients, seconds) in enumerate([(1, 15), *[(_CLIENTS, 60)] * minutes]):
        with ThreadPoolExecutor(clients) as threads:
            seeds = range(number * _CLIENTS, number * _CLIENTS + clients)
            results = list(threads.map(partial(client, time.perf_counter() + seconds), seeds))
        times, counts = [t for own, _ in results for t in own], sum((own for _, own in results), Counter())
        cuts, megabytes = statistics.quantiles(times, n=100), server.process.memory_info().rss / 2**20
        cells = [
            clients,
            len(times),
            counts["bad"],
            counts["wrong"],
            f"{cuts[49]:.1f} ms",
            f"{cuts[98]:.1f} ms",
        ]
        print("|", " | ".join(map(str, [*cells, round(megabytes)])), "|", flush=True)
