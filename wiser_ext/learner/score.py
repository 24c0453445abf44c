"""How good the labels are: F1 on the answers that were drawn at random, by learners that did not see them."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from wiser_ext.documents.document import TYPE_SEPARATOR, Document
from wiser_ext.learner.evidence import Evidence
from wiser_ext.learner.model import Learner
from wiser_ext.sequences.spans import OUTSIDE, Span

ESTIMATE_KEYS = ("estimated_f1", "estimated_f1_low", "estimated_f1_high")
FEWEST_SENTENCES, _FEWEST_SPANS = 15, 8
_FOLDS, _RESAMPLES = 5, 1000
# The folds' learners share most of their answers, so their errors go together, and a plain interval is too
# narrow (Bates, Hastie and Tibshirani, 2024). This counts each sentence as half of one.
_WIDENING = 2**0.5
_CURVE = (0, 10, 20, 35, 50, 75, 100, 150, 200, 300, 500, 1000)  # After so many answers.


class CrossValidation:
    """A fold is a fifth of the random answers, and its learner is fitted on all other answers."""

    def __init__(self, types: Sequence[str]) -> None:
        self._types = types
        self._learners: dict[tuple[Evidence, ...], Learner] = {}
        self.result: dict[str, Any] | None = None

    def steps(
        self, answers: Sequence[Evidence], is_random: Sequence[bool], curve: bool = True
    ) -> Iterator[None]:
        """Yields after each fit. It sets `result` for all answers first, and then adds to its curve."""
        drawn, used, result = list(itertools.compress(answers, is_random)), {}, dict[str, Any]()
        counts = [count for count in _CURVE if count < len(answers) and curve]
        for count in (len(answers), *reversed(counts)) if len(drawn) >= FEWEST_SENTENCES else ():
            judged = []
            for fold in (drawn[first::_FOLDS] for first in range(_FOLDS)):
                others = tuple(one for one in answers[:count] if one not in fold)
                if others not in self._learners:
                    self._learners[others] = Learner.fit(others, self._types)
                    yield
                used[others] = learner = self._learners[others]
                judged += [
                    one.sentence.replace(predicted_spans=spans)
                    for one, spans in zip(fold, learner.spans(fold), strict=True)
                ]
            overall = cross_validated([(one.predicted_spans or [], one) for one in judged])
            if count == len(answers):
                result = {
                    "answers": count,
                    "random": len(drawn),
                    "overall": overall,
                    "types": _by_type(judged),
                }
            self.result = result = result | {"curve": [[count, overall["f1"]], *result.get("curve", [])]}
        if not used:
            self.result = None
        self._learners = used


def estimate(
    answers: Sequence[Evidence], is_random: Sequence[bool], types: Sequence[str]
) -> dict[str, float]:
    """The cross-validated F1, as a run's metrics hold it. Empty with too few random answers."""
    validation = CrossValidation(types)
    list(validation.steps(answers, is_random, curve=False))
    interval = validation.result and validation.result["overall"]["f1"]
    return dict(zip(ESTIMATE_KEYS, interval, strict=True)) if interval else {}


def _by_type(judged: Sequence[Document]) -> list[dict[str, Any]]:
    def only(name: str, spans: list[Span] | None) -> list[Span]:
        return [span for span in spans or [] if span.label == name]

    names = {span.label for one in judged for span in (*(one.spans or []), *(one.predicted_spans or []))}
    rows = [
        {"name": name}
        | cross_validated(
            [(only(name, one.predicted_spans), one.replace(spans=only(name, one.spans))) for one in judged]
        )
        for name in sorted(names)
    ]
    return sorted(rows, key=lambda row: -row["gold"])


def _counts(found: Iterable[Span], sentence: Document) -> tuple[int, int, int]:
    """Right, wrong and missed spans."""
    gold, voted = set(sentence.spans or []), [span for span in found if span.label != OUTSIDE]
    right = sum(any((*span[:2], name) in gold for name in span.label.split(TYPE_SEPARATOR)) for span in voted)
    return right, len(voted) - right, len(gold) - right


def cross_validated(found: Sequence[tuple[Iterable[Span], Document]]) -> dict[str, Any]:
    return scores(found, _WIDENING)


def scores(found: Sequence[tuple[Iterable[Span], Document]], widening: float = 1.0) -> dict[str, Any]:
    """Each is [estimate, low, high], or None from too few. The 95% intervals are a Bayesian bootstrap's.

    It resamples whole sentences, since their errors go together. Half a made-up span of each kind keeps the
    interval open where no error has been seen yet.
    """
    table, random = (
        np.array([_counts(*pair) for pair in found], float).reshape(-1, 3),
        np.random.default_rng(0),
    )
    totals = table.sum(axis=0)
    drawn = random.exponential(size=(_RESAMPLES, len(table))) @ table + random.gamma(
        0.5, size=(_RESAMPLES, 3)
    )
    result: dict[str, Any] = {"spans": int(totals[:2].sum()), "gold": int(totals[::2].sum())}
    for name, weights in (("precision", [1, 1, 0]), ("recall", [1, 0, 1]), ("f1", [1, 0.5, 0.5])):
        result[name] = None
        if len(table) >= FEWEST_SENTENCES and totals @ weights >= _FEWEST_SPANS:
            estimate = float(totals[0] / (totals @ weights))
            bounds = np.quantile(drawn[:, 0] / (drawn @ weights), [0.025, 0.975])
            low, high = np.clip(estimate + widening * (bounds - estimate), 0, 1).tolist()
            result[name] = [estimate, min(low, estimate), max(high, estimate)]
    return result
