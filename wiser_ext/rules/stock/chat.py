"""Asks an OpenAI-compatible endpoint many questions, and never the same one twice."""

import json
import logging
import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from urllib.parse import urlsplit

from wiser_ext.core.cache import Cache, content_key
from wiser_ext.core.errors import ConfigError, WiserError
from wiser_ext.core.progress import with_progress

logger = logging.getLogger(__name__)

Messages = list[dict[str, str]]

_OPENAI = "https://api.openai.com/v1"
_RETRIES = 12  # The client waits longer each time, and as long as a server asks it to.
_SECONDS = 300
_LONGEST_ANSWER = 2000  # In tokens, thinking included.


class Chat:
    def __init__(self, model: str, base_url: str | None, schema: dict[str, Any], concurrency: int) -> None:
        self._model, self._concurrency = model, concurrency
        self._url = (base_url or os.environ.get("OPENAI_BASE_URL") or _OPENAI).rstrip("/")
        parts = urlsplit(self._url)
        if parts.scheme not in ("http", "https") or parts.username or parts.query:
            raise ConfigError(
                "give an address such as http://localhost:8000/v1. A key goes in OPENAI_API_KEY.", "base_url"
            )
        form = {"type": "json_schema", "json_schema": {"name": "mentions", "schema": schema, "strict": True}}
        # Some servers and models refuse each of these, so they are given up in turn.
        self._settings: list[dict[str, Any]] = [
            {"response_format": form, "temperature": 0, "max_tokens": _LONGEST_ANSWER},
            {"response_format": form},
            {"temperature": 0, "max_tokens": _LONGEST_ANSWER},
        ]

    def answers(self, asker: str, questions: list[Messages]) -> list[str | None]:
        """None for an answer that was cut off or refused."""
        cache, keys = Cache("llm"), [content_key(self._url, self._model, messages) for messages in questions]
        found = {key: entry["answer"] for key in keys if (entry := cache.get_decoded(key, json.loads))}
        if not (missing := {key: one for key, one in zip(keys, questions, strict=True) if key not in found}):
            return [found[key] for key in keys]
        size = sum(len(message["content"]) for messages in missing.values() for message in messages)
        logger.info(
            "%s sends %s characters in %d requests to %s.", asker, f"{size:,}", len(missing), self._url
        )

        def ask(key: str) -> tuple[int, int]:
            found[key], usage = self._ask(client, missing[key])
            cache.put(key, json.dumps({"answer": found[key]}).encode())
            return usage

        with self._client() as client:
            threads = ThreadPoolExecutor(self._concurrency)
            try:
                futures = [threads.submit(ask, key) for key in missing]
                read, written = map(
                    sum, zip(*(one.result() for one in with_progress(futures, asker)), strict=True)
                )
            finally:
                threads.shutdown(cancel_futures=True)
        logger.info("%s used %s tokens of input and %s of output.", asker, f"{read:,}", f"{written:,}")
        return [found[key] for key in keys]

    def _client(self) -> Any:
        try:
            import openai
        except ImportError:
            raise WiserError("a language model needs a package. Run: pip install openai") from None
        if not (key := os.environ.get("OPENAI_API_KEY", "").strip()) and self._url == _OPENAI:
            raise WiserError("set OPENAI_API_KEY, or name your own server as 'base_url'.")
        return openai.OpenAI(
            base_url=self._url, api_key=key or "none", max_retries=_RETRIES, timeout=_SECONDS
        )

    def _ask(self, client: Any, messages: Messages) -> tuple[str | None, tuple[int, int]]:
        import openai

        for settings in list(self._settings):
            try:
                reply = client.chat.completions.create(model=self._model, messages=messages, **settings)
            except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
                failure: Exception = error
                continue
            except openai.OpenAIError as error:
                raise self._explained(error, client.api_key) from None
            self._settings = sorted(self._settings, key=lambda other: other is not settings)
            if not getattr(reply, "choices", None):
                raise WiserError(
                    f"{self._url} does not answer as a chat endpoint. Its address usually ends in /v1."
                )
            choice, usage = reply.choices[0], reply.usage
            is_whole = choice.finish_reason not in ("length", "content_filter") and not choice.message.refusal
            return choice.message.content if is_whole else None, (
                usage.prompt_tokens,
                usage.completion_tokens,
            ) if usage else (0, 0)
        raise self._explained(failure, client.api_key) from None

    def _explained(self, error: Exception, key: str) -> WiserError:
        # A server that refuses a key may quote it, in whole or in part.
        is_refused = getattr(error, "status_code", None) in (401, 403)
        cause = "it refuses the key in OPENAI_API_KEY" if is_refused else str(error).replace(key, "***")[:300]
        return WiserError(
            f"{self._url} failed: {cause}. Finished answers are cached, so run this again to go on."
        )
