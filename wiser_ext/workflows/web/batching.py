"""One process or thread tags for all requests, and takes those that wait in one batch."""

import asyncio
import logging
import signal
from collections import deque
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

from wiser_ext.core.cache import filling
from wiser_ext.core.errors import WiserError
from wiser_ext.core.parallel.pool import new_processes
from wiser_ext.core.parallel.task import Setup, run_task
from wiser_ext.core.progress import hide_progress
from wiser_ext.documents.document import Document
from wiser_ext.taggers.inference.base import BaseTagger

logger = logging.getLogger(__name__)

MOST_WAITING_REQUESTS, MOST_WAITING_CHARACTERS = 256, 1_000_000
_CHARACTERS_PER_BATCH = 20_000
_BATCHES_UNDER_WAY = 2  # So that the tagger has the next full one while the last one's replies go out.
# A batch costs as much as several sentences, so it waits this long for the clients that were just answered.
_SECONDS_TO_GATHER = 0.005

# Has a function called with the tagger and an item.
Submit = Callable[[Callable[[BaseTagger, Any], Any], Any], Future[Any]]
# Makes a request's result of its documents. It runs in the tagger's process, which spares sending those.
Render = Callable[[list[Document]], Any]
_Request = tuple[list[str], Render, asyncio.Future[Any]]


class Busy(Exception):
    """The queue is full."""


class Failed(Exception):
    """The tagger raised. Its message is not passed on to a log, since it may quote the text."""


class TaggerProcess:
    """A regular expression holds Python's lock for as long as it runs, and would silence the whole server."""

    def __init__(self, load: Callable[[], BaseTagger]) -> None:
        self._setup = Setup.of(partial(_in_its_process, load))
        self._executor = new_processes(1, self._setup)

    def submit(self, function: Callable[[BaseTagger, Any], Any], item: Any) -> Future[Any]:
        try:
            return self._executor.submit(run_task, function, item)
        except BrokenExecutor:  # It has died, perhaps for lack of memory.
            self._executor = new_processes(1, self._setup)
            return self._executor.submit(run_task, function, item)

    def close(self) -> None:
        self._executor.shutdown(kill_workers=True)


class TaggerThread:
    """For a quick student. It has no rules, and a process would add a quarter to its work."""

    def __init__(self, load: Callable[[], BaseTagger]) -> None:
        self._tagger = _ready(load)
        self._executor = ThreadPoolExecutor(1)

    def submit(self, function: Callable[[BaseTagger, Any], Any], item: Any) -> Future[Any]:
        return self._executor.submit(function, self._tagger, item)

    def close(self) -> None:
        self._executor.shutdown(cancel_futures=True)


def _in_its_process(load: Callable[[], BaseTagger]) -> BaseTagger:
    for number in (signal.SIGINT, signal.SIGTERM):  # The server ends it, once the last requests are answered.
        signal.signal(number, signal.SIG_IGN)
    hide_progress()
    return _ready(load)


def _ready(load: Callable[[], BaseTagger]) -> BaseTagger:
    tagger = load()
    tagger.tag("The first call loads what is loaded late.")
    return tagger


class Batcher:
    def __init__(self, submit: Submit) -> None:
        self._submit = submit
        self._waiting: deque[_Request] = deque()
        self._waiting_characters = 0
        self._workers: list[asyncio.Task[None]] = []
        self._expected_requests = 1
        self._has_gathered = asyncio.Event()

    async def tag(self, texts: list[str], render: Render = list) -> Any:
        if len(self._waiting) >= MOST_WAITING_REQUESTS or self._waiting_characters >= MOST_WAITING_CHARACTERS:
            raise Busy
        future = asyncio.get_running_loop().create_future()
        self._waiting.append((texts, render, future))
        self._waiting_characters += sum(map(len, texts))
        if self._has_enough:
            self._has_gathered.set()
        self._workers = [worker for worker in self._workers if not worker.done()]
        if len(self._workers) < (_BATCHES_UNDER_WAY if self._has_full_batch else 1):
            self._workers.append(asyncio.create_task(self._work()))
        return await future

    @property
    def _has_full_batch(self) -> bool:
        return self._waiting_characters >= _CHARACTERS_PER_BATCH

    @property
    def _has_enough(self) -> bool:
        return self._has_full_batch or len(self._waiting) >= self._expected_requests

    async def _next_batch(self) -> list[_Request]:
        if not self._has_enough:
            self._has_gathered.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(_SECONDS_TO_GATHER):
                    await self._has_gathered.wait()
        batch: list[_Request] = []
        characters = 0
        while self._waiting:
            size = sum(map(len, self._waiting[0][0]))
            if batch and characters + size > _CHARACTERS_PER_BATCH:
                break
            batch.append(self._waiting.popleft())
            characters += size
        self._waiting_characters -= characters
        return batch

    async def _work(self) -> None:
        while self._waiting and (batch := await self._next_batch()):
            requests = [(texts, render) for texts, render, _ in batch]
            try:
                results = await asyncio.wrap_future(self._submit(_tag_all, requests))
            except (BrokenExecutor, WiserError) as error:
                results = [Failed(type(error).__name__)] * len(batch)
            self._expected_requests = len(batch) + len(self._waiting)
            for (*_, future), result in zip(batch, results, strict=True):
                if isinstance(result, Exception):
                    logger.warning("A request could not be tagged: %s.", type(result).__name__)
                if not future.done():
                    (future.set_exception if isinstance(result, Exception) else future.set_result)(result)


def _tag_all(tagger: BaseTagger, requests: list[tuple[list[str], Render]]) -> list[Any]:
    """A result or an exception for each."""
    try:
        with filling(False):
            tagged = iter(tagger.predict([text for texts, _ in requests for text in texts]))
        return [
            render([next(tagged).replace(id=str(number)) for number in range(1, len(texts) + 1)])
            for texts, render in requests
        ]
    except Exception as error:
        if len(requests) > 1:  # One bad request must not fail the others.
            return [_tag_all(tagger, [request])[0] for request in requests]
        return [error if isinstance(error, WiserError) else Failed(type(error).__name__)]
