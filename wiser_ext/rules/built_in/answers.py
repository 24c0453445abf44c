"""A language model's answers. They cost money, so they lie apart from the cache and are never deleted."""

import json
import os
from pathlib import Path

import platformdirs

from wiser_ext.core.config.earlier_formats import cached_answer
from wiser_ext.core.errors import DataError
from wiser_ext.core.storage import atomic_path, read_json


def answers_root() -> Path:
    return Path(os.environ.get("WISER_ANSWERS") or platformdirs.user_data_path("wiser") / "answers")


class AnswerStore:
    def __init__(self) -> None:
        self._folder = answers_root()
        self._folder.mkdir(0o700, parents=True, exist_ok=True)  # Answers quote the user's text.

    def get(self, key: str) -> str | None:
        try:
            return str(read_json(self._path(key)))
        except DataError:
            answer = cached_answer(key)
        if answer is not None:
            self.put(key, answer)
        return answer

    def put(self, key: str, answer: str) -> None:
        with atomic_path(self._path(key), recorded=False) as temporary:
            temporary.write_text(json.dumps(answer), encoding="utf-8")

    def _path(self, key: str) -> Path:
        return self._folder / key[:2] / f"{key}.json"
