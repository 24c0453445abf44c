"""Asks an OpenAI-compatible endpoint many questions, and never pays for the same answer twice."""

import logging
import multiprocessing.pool
import os
import threading
import time
from collections import Counter
from collections.abc import Callable, Generator
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from wiser_ext.core.cache import content_key
from wiser_ext.core.errors import ConfigError, WiserError
from wiser_ext.core.progress import with_progress
from wiser_ext.rules.built_in.answers import AnswerStore

logger = logging.getLogger(__name__)

Messages = list[dict[str, str]]

_OPENAI = "https://api.openai.com/v1"
_ROOM = (2000, 8000, 32_000)  # The most tokens of an answer at each attempt, thinking included.
_RETRIES = 10  # Of a request that a busy server turns away.
_LONGEST_PAUSE = 60
_SECONDS_BEFORE_NOTICE = 30


class Answer(NamedTuple):
    text: str | None
    failure: str = ""  # Why there is no text.


class Chat:
    """`is_usable` tells a whole answer, which is kept, from one that has to be asked for again."""

    def __init__(
        self,
        model: str,
        base_url: str | None,
        schema: dict[str, Any],
        is_usable: Callable[[str], bool],
        concurrency: int,
        timeout: float,
    ) -> None:
        self._model, self._is_usable, self._concurrency, self._timeout = (
            model,
            is_usable,
            concurrency,
            timeout,
        )
        self._url = (base_url or os.environ.get("OPENAI_BASE_URL") or _OPENAI).rstrip("/")
        parts = urlsplit(self._url)
        if parts.scheme not in ("http", "https") or parts.username or parts.query:
            raise ConfigError(
                "give an address such as http://localhost:8000/v1. A key goes in OPENAI_API_KEY.", "base_url"
            )
        form = {"type": "json_schema", "json_schema": {"name": "mentions", "schema": schema, "strict": True}}
        # Some servers and models refuse each of these, so they are given up in turn.
        self._settings: list[dict[str, Any]] = [
            {"response_format": form, "temperature": 0, "max_tokens": None},
            {"response_format": form},
            {"temperature": 0, "max_tokens": None},
        ]
        self._last_reply = 0.0

    def answers(self, asker: str, questions: list[Messages]) -> Generator[tuple[int, Answer], None, None]:
        """Each with its question's position, as they arrive. Closing the iterator stops the asking."""
        if not questions:
            return
        store, missing = AnswerStore(), {}
        for position, messages in enumerate(questions):
            key = content_key(self._url, self._model, messages)
            if (text := store.get(key)) is not None and self._is_usable(text):
                yield position, Answer(text)
            else:
                missing[position] = key
        if not missing:
            return
        size = sum(len(message["content"]) for position in missing for message in questions[position])
        logger.info(
            "%s sends %s characters in %d requests to %s.", asker, f"{size:,}", len(missing), self._url
        )
        client, stopped, tokens = self._client(), threading.Event(), Counter[str]()

        def ask(position: int) -> tuple[int, Answer, Counter[str]]:
            used = Counter[str]()
            try:
                answer = self._ask(client, questions[position], stopped, used)
                if answer.text is not None:
                    store.put(missing[position], answer.text)
            except Exception:
                stopped.set()
                raise
            return position, answer, used

        self._last_reply = time.monotonic()
        # Its threads are daemons, so that Ctrl-C need not wait for a reply.
        with multiprocessing.pool.ThreadPool(self._concurrency) as threads:
            try:
                results = threads.imap_unordered(ask, missing)
                for _ in with_progress(list(missing), asker):
                    position, answer, used = self._next(results)
                    tokens += used
                    if answer.text is not None or not stopped.is_set():
                        yield position, answer
            finally:
                stopped.set()
        logger.info(
            "%s used %s tokens of input and %s of output.", asker, f"{tokens['in']:,}", f"{tokens['out']:,}"
        )

    def _next(self, results: multiprocessing.pool.IMapIterator) -> Any:
        while True:
            try:
                return results.next(_SECONDS_BEFORE_NOTICE)
            except multiprocessing.TimeoutError:
                logger.info("Still waiting for an answer from %s.", self._url)

    def _client(self) -> Any:
        try:
            import openai
        except ImportError:
            raise WiserError("a language model needs a package. Run: pip install openai") from None
        if not (key := os.environ.get("OPENAI_API_KEY", "").strip()) and self._url == _OPENAI:
            raise WiserError("set OPENAI_API_KEY, or name your own server as 'base_url'.")
        # Its own retries would go on when the quota is spent, and could not be stopped.
        return openai.OpenAI(base_url=self._url, api_key=key or "none", max_retries=0, timeout=self._timeout)

    def _ask(self, client: Any, messages: Messages, stopped: threading.Event, used: Counter[str]) -> Answer:
        import openai

        attempts = retries = 0
        failure = "the run was stopped"
        while attempts < len(_ROOM) and retries <= _RETRIES and not stopped.is_set():
            try:
                reply = self._request(client, messages, _ROOM[attempts])
            except (openai.OpenAIError, ValueError) as error:  # A body that is cut off is no JSON.
                failure, status = _cause(error, client.api_key), getattr(error, "status_code", None)
                self._stop_if_hopeless(error, failure)
                if status in (400, 413, 422):
                    break
                is_busy = status in (429, 503)
                stopped.wait(_pause(error, retries if is_busy else attempts))
                attempts, retries = attempts + (not is_busy), retries + is_busy
                continue
            self._last_reply = time.monotonic()
            if isinstance(reply, str) or not hasattr(reply, "choices"):
                raise WiserError(
                    f"{self._url} does not answer as a chat endpoint. Its address usually ends in /v1."
                )
            used["in"] += getattr(reply.usage, "prompt_tokens", None) or 0
            used["out"] += getattr(reply.usage, "completion_tokens", None) or 0
            text, failure = _answer_in(reply)
            if text is not None and self._is_usable(text):
                return Answer(text)
            attempts, failure = attempts + 1, failure or "its answer is not the JSON that was asked for"
        return Answer(None, failure)

    def _request(self, client: Any, messages: Messages, room: int) -> Any:
        import openai

        for settings in list(self._settings):
            limit = {"max_tokens": room} if "max_tokens" in settings else {}
            try:
                reply = client.chat.completions.create(
                    model=self._model, messages=messages, **settings | limit
                )
            except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
                if error.code == "content_filter":
                    raise
                refusal = error
                continue
            if room == _ROOM[0]:
                self._settings = sorted(self._settings, key=lambda other: other is not settings)
            return reply
        raise refusal

    def _stop_if_hopeless(self, error: Exception, cause: str) -> None:
        import openai

        if isinstance(error, openai.APITimeoutError) and time.monotonic() - self._last_reply >= self._timeout:
            cause = f"it has not answered for {self._timeout:g} s. If the model is that slow, raise 'timeout'"
        elif getattr(error, "status_code", None) not in (401, 402, 403, 404, 405) and (
            "insufficient_quota" not in (getattr(error, "code", None), getattr(error, "type", None))
        ):
            return
        raise WiserError(
            f"{self._url} failed: {cause}. Finished answers are kept, so run this again to go on."
        ) from None


def _answer_in(reply: Any) -> Answer:
    choice = reply.choices[0] if reply.choices else None
    message, ending = getattr(choice, "message", None), getattr(choice, "finish_reason", None)
    if ending in ("length", "model_length", "content_filter", "error"):
        return Answer(None, f"its answer ended in '{ending}'")
    if message is None or getattr(message, "refusal", None) or not message.content:
        return Answer(None, "it refused, or its answer is empty")
    if isinstance(message.content, list):  # Chunks, of which some hold thinking.
        return Answer("".join(str(one.get("text", "")) for one in message.content if isinstance(one, dict)))
    return Answer(str(message.content))


def _cause(error: Exception, key: str) -> str:
    # A server that refuses a key may quote it, in whole or in part.
    if getattr(error, "status_code", None) in (401, 403):
        return "it refuses the key in OPENAI_API_KEY"
    return (str(error) if key == "none" else str(error).replace(key, "***"))[:300].rstrip(".")


def _pause(error: Exception, earlier: int) -> float:
    """As long as the server asks for, or else twice as long each time."""
    asked = getattr(getattr(error, "response", None), "headers", {}).get("retry-after", "")
    return float(asked) if asked.replace(".", "", 1).isdecimal() else min(0.25 * 2**earlier, _LONGEST_PAUSE)
