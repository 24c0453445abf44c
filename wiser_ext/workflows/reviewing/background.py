"""Does a review's slow work behind the page."""

import itertools
import logging
import threading
from collections.abc import Iterator, Sequence
from typing import Any

from wiser_ext.answers.schema import Schema
from wiser_ext.answers.sentences import AnsweredSentence
from wiser_ext.core.errors import WiserError
from wiser_ext.documents.encoders.devices import Device, on_device
from wiser_ext.learner.score import CrossValidation
from wiser_ext.workflows.reviewing.loop import Loop

logger = logging.getLogger(__name__)

_ANSWERS_BETWEEN_SCORES = 10
SECONDS_TO_END = 20  # On one core, loading a transformer may take half of that.


class Background:
    def __init__(self, loop: Loop, device: Device | None) -> None:
        self._loop, self._device = loop, device
        self.validation = CrossValidation(loop.sentences.types, sample=lambda: loop.sample)
        self.structure_scores: list[dict[str, Any]] = []
        self._structure_scored: tuple[Sequence[AnsweredSentence], Schema] | None = None
        self.problem: str | None = None
        self.has_started = threading.Event()  # Set once earlier answers are learned.
        self._scoring: Iterator[None] | None = None
        self._scored: Sequence[AnsweredSentence] = []
        self._wants_score = self._is_stopped = False
        self._has_work = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    @property
    def is_scoring(self) -> bool:
        is_behind = self._scored is not self._loop.answers or self._is_structure_unscored
        return self.problem is None and (self._scoring is not None or is_behind)

    @property
    def _is_structure_unscored(self) -> bool:
        schema = self._loop.schema
        return self._structure_scored != (self._scored, schema) and (
            schema.has_structure or bool(self.structure_scores)
        )

    def wake(self, wants_score: bool = False) -> None:
        self._wants_score |= wants_score
        self._has_work.set()

    def stop(self, wait: bool = False) -> None:
        """Python aborts if it ends while the thread is inside torch, so an ending process waits."""
        self._is_stopped = True
        self.wake()
        self._thread.join(SECONDS_TO_END if wait else 0)

    def _run(self) -> None:
        while not self._is_stopped:
            self._has_work.clear()
            try:
                with on_device(self._device):
                    is_busy = self._step()
            except Exception as error:  # The person can go on answering, and must be told.
                self.problem = f"Nothing is being learned, but your answers are saved. The cause: {error}"
                logger.warning("%s", self.problem, exc_info=not isinstance(error, WiserError))
                self.has_started.set()
                return
            if not is_busy:
                self._has_work.wait()

    def _step(self) -> bool:
        loop = self._loop
        if loop.is_ready:
            self.has_started.set()
        # A person who is looking at the score comes before more sentences to choose from.
        if not (self._wants_score and loop.is_ready) and loop.step():
            return True
        _, answers, evidence = loop.fitted
        is_due = self._wants_score or len(answers) >= len(self._scored) + _ANSWERS_BETWEEN_SCORES
        if self._scored is not answers and is_due:
            self._scoring = self.validation.steps(answers, evidence)
            self._scored = answers
        # That takes one more fit for each fold, so it waits until somebody looks. It comes before the curve.
        elif (
            self._wants_score and self._is_structure_unscored and (self.validation.folds or not self._scoring)
        ):
            schema = loop.schema
            folds = self.validation.folds
            scoring = loop.structuring.scoring(folds, answers, evidence, schema, self.structure_scores)
            self._scoring = itertools.chain(scoring, self._scoring or ())
            self._structure_scored = answers, schema
        if self._scoring is not None and next(self._scoring, "done") is None:
            return True
        was_wanted, self._scoring, self._wants_score = self._wants_score, None, False
        return was_wanted
