"""The page's box for trying the tagger on pasted text."""

import threading
from typing import Any

from wiser_ext.answers.letters import Letters
from wiser_ext.core.errors import WiserError
from wiser_ext.taggers.inference.base import BaseTagger
from wiser_ext.taggers.inference.loading import load_tagger
from wiser_ext.tasks.run import Run
from wiser_ext.workflows.reviewing.downloads import existing
from wiser_ext.workflows.reviewing.files import Review
from wiser_ext.workflows.reviewing.marking import for_page, in_characters_of, predicted_marks

_LONGEST_TEXT = 20_000


class Trial:
    """It tags with the last tagger, and obeys the answers and the types as they are now."""

    def __init__(self, review: Review) -> None:
        self._review = review
        self._lock = threading.Lock()
        self._tagger: BaseTagger | None = None
        self._tagger_time = 0
        self._letters: list[Letters] | None = None
        self._located_from: object = None

    def tag(self, text: str) -> list[list[Any]]:
        """Gives the spans as the page has them."""
        if len(text) > _LONGEST_TEXT:
            raise WiserError(f"Paste at most {_LONGEST_TEXT:,} characters. `wiser predict` takes any amount.")
        with self._lock:
            tagger = self._last_tagger()
            self._tell_answers(tagger)
            document = tagger.tag(text)
        return for_page(
            in_characters_of(document, predicted_marks(document)), self._review.schema_file.read()
        )

    def forget_text(self) -> None:
        """The review has new labels, which may be of another text."""
        self._letters = None

    def _last_tagger(self) -> BaseTagger:
        archive = existing(Run(self._review.folders.tagger).archive, "Train a tagger")
        if self._tagger is None or archive.stat().st_mtime_ns != self._tagger_time:
            self._tagger_time = archive.stat().st_mtime_ns
            self._tagger = load_tagger(archive, trust_rules=True)  # They are the person's own.
            self._located_from = None
        return self._tagger

    def _tell_answers(self, tagger: BaseTagger) -> None:
        answers = self._review.answers
        new_names = self._review.schema_file.read(tagger.tag_set.entity_types).new_names
        letters = self._letters
        if letters is None:
            letters = self._letters = self._review.sentences().letters
        elif self._located_from == (answers.current, new_names):
            return
        self._located_from = (answers.current, new_names)
        tagger.answers = answers.locate([letters], new_names)
