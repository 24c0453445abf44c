"""One thread tags for all requests, and takes those that wait in one batch."""

import asyncio
import logging
from collections import deque
from concurrent.futures import ThreadPoolExecutor

from wiser_ext.core.cache import filling
from wiser_ext.core.errors import WiserError
from wiser_ext.data.document import Document
from wiser_ext.tagging.base import BaseTagger

logger = logging.getLogger(__name__)

MOST_WAITING_REQUESTS, MOST_WAITING_CHARACTERS = 256, 1_000_000
_CHARACTERS_PER_BATCH = 20_000

_Request = tuple[list[str], asyncio.Future[list[Document]]]


class Busy(Exception):
    """The queue is full."""


class Failed(Exception):
    """The tagger raised. Its message is not passed on to a log, since it may quote the text."""


class Batcher:
    def __init__(self, tagger: BaseTagger) -> None:
        self._tagger, self._thread = tagger, ThreadPoolExecutor(1)
        self._waiting: deque[_Request] = deque()
        self._worker: asyncio.Task[None] | None = None

    async def tag(self, texts: list[str]) -> list[Document]:
        waiting = sum(len(text) for own, _ in self._waiting for text in own)
        if len(self._waiting) >= MOST_WAITING_REQUESTS or waiting >= MOST_WAITING_CHARACTERS:
            raise Busy
        self._waiting.append((texts, future := asyncio.get_running_loop().create_future()))
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._work())
        return await future

    async def _work(self) -> None:
        while self._waiting:
            batch, size = list[_Request](), 0
            while self._waiting and (
                not batch or size + sum(map(len, self._waiting[0][0])) <= _CHARACTERS_PER_BATCH
            ):
                batch.append(self._waiting.popleft())
                size += sum(map(len, batch[-1][0]))
            requests = [texts for texts, _ in batch]
            results = await asyncio.get_running_loop().run_in_executor(self._thread, self._tag_all, requests)
            for (_, future), result in zip(batch, results, strict=True):
                if not future.done():
                    future.set_exception(result) if isinstance(result, Exception) else future.set_result(
                        result
                    )

    def _tag_all(self, requests: list[list[str]]) -> list[list[Document] | Exception]:
        try:
            tokenize = self._tagger.reader.tokenizer.tokenize
            documents = [
                tokenize(str(number), text)
                for texts in requests
                for number, text in enumerate(texts, start=1)
            ]
            with filling(False):
                tagged = iter(self._tagger.predict(documents))
            return [[next(tagged) for _ in texts] for texts in requests]
        except Exception as error:
            if len(requests) > 1:  # One bad request must not fail the others.
                return [self._tag_all([texts])[0] for texts in requests]
            logger.warning("A request could not be tagged: %s.", type(error).__name__)
            return [error if isinstance(error, WiserError) else Failed(type(error).__name__)]
