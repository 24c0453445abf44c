"""How good the labels are: F1 on the answers that were drawn at random, by learners that did not see them."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from wiser_ext.answers.sentences import AnsweredSentence
from wiser_ext.documents.document import TYPE_SEPARATOR, Document, verdict_on
from wiser_ext.learner.evidence import Evidence
from wiser_ext.learner.forecast import forecast_f1
from wiser_ext.learner.guesses import not_among
from wiser_ext.learner.held_out import HeldOut, Judged
from wiser_ext.learner.model import Learner
from wiser_ext.learner.structure.nesting import Nesting
from wiser_ext.sequences.chain import Floats
from wiser_ext.sequences.posterior import SpanPosterior
from wiser_ext.sequences.spans import OUTSIDE, Span

ESTIMATE_KEYS = ("estimated_f1", "estimated_f1_low", "estimated_f1_high")
COUNTED_KEY = "random_answers_f1"  # What the answers say alone, without the learner's forecast.
FEWEST_SENTENCES, _FEWEST_SPANS = 15, 8
_FOLDS = 5
_RESAMPLES = 2000
_ENOUGH_GOLD = 600  # Sentences to judge on. With much gold, not every fold is needed.
# The folds' learners share most of their answers, so their errors go together, and a plain interval is too
# narrow (Bates, Hastie and Tibshirani, 2024). This counts each sentence as half of one.
_WIDENING = 2**0.5
# How far the true F1 lies from the learner's forecast: Student's t, whose tails let the answers overrule it.
_SCALE_OF_A_FORECAST = 0.04
_DEGREES_OF_FREEDOM = 3
# Nothing like an answered span is asked again, so a learner without that answer errs more there than usual.
# The labels also gain from their own guesses, which the folds go without.
_SHARE_OF_HELD_OUT_ERRORS = 0.82
_CURVE = (0, 10, 20, 35, 50, 75, 100, 150, 200, 300, 500, 1000)  # After so many answers.

Fit = Callable[[Sequence[Evidence]], Learner]
Fold = tuple[list[int], Learner]  # The numbers of some answers, and a learner that has all but those.


class CrossValidation:
    """A fold is a fifth of the answers that can be judged on, and its learner is fitted on all others."""

    def __init__(
        self, types: Sequence[str], fit: Fit | None = None, sample: Callable[[], Sequence[Evidence]] = list
    ) -> None:
        """`sample` gives some sentences of the text, on which the learners forecast their own F1."""
        self._sample = sample
        self._fit = fit or partial(Learner.fit, types=types)
        self._learners: dict[tuple[Evidence, ...], Learner] = {}
        self._nestings: dict[tuple[Evidence, ...], Nesting] = {}
        self.result: dict[str, Any] | None = None
        self.folds: list[Fold] = []  # Those that `result` was last counted on.

    def steps(
        self, answers: Sequence[AnsweredSentence], evidence: Sequence[Evidence], curve: bool = True
    ) -> Iterator[None]:
        """Yields after each fit. It sets `result` for all answers first, and then adds to its curve."""
        folds = _folds(answers)
        self.folds = []
        if not folds:
            self.result = None
            return
        gold_count = sum(answer.is_gold for answer in answers)
        count_by_people = len(answers) - gold_count
        earlier_counts = [count for count in reversed(_CURVE) if curve and count < count_by_people]
        earlier_learners = self._learners
        self._learners = {}
        earlier_nestings = self._nestings
        self._nestings = {}
        is_nested = any(verdict_on(sentence.sentence).is_nested for sentence in evidence)
        is_of_gold = answers[folds[0][0]].is_gold
        result: dict[str, Any] = {}
        for count in (count_by_people, *earlier_counts):
            judged: list[Document] = []
            with_learners = []
            for fold in folds:
                held_out = set(fold)
                others = tuple(evidence[i] for i in range(gold_count + count) if i not in held_out)
                learner = self._learners.get(others) or earlier_learners.get(others)
                if learner is None:
                    learner = self._fit(others)
                    yield
                self._learners[others] = learner
                with_learners.append((fold, learner))
                nesting = self._nestings.get(others) or earlier_nestings.get(others)
                if is_nested and nesting is None:
                    nesting = Nesting.fit(others)
                    yield
                if nesting is not None:
                    self._nestings[others] = nesting
                predictions = _predicted(learner, nesting, [evidence[i] for i in fold])
                judged += map(_as_judged, (answers[i] for i in fold), predictions)
            learners = [learner for _, learner in with_learners]
            forecast = None if is_nested or is_of_gold else self._forecast(learners, evidence)
            counts = [_counts(sentence.predicted_spans or [], sentence) for sentence in judged]
            overall = _scores_of(counts, _WIDENING, forecast)
            if not result:
                self.folds = with_learners
                result = {"answers": count, "random": len(judged), "overall": overall, "forecast": forecast}
                result["counted"] = _scores_of(counts, _WIDENING)["f1"]
                result["types"] = _by_type(judged)
            result = result | {"curve": [[count, overall["f1"]], *result.get("curve", [])]}
            self.result = result

    def _forecast(self, learners: Sequence[Learner], answered: Sequence[Evidence]) -> float | None:
        if not all(learner.knows_its_doubts for learner in learners):
            return None
        unanswered = not_among(self._sample(), answered)
        return forecast_f1(learners, unanswered) if len(unanswered) >= len(learners) else None

    def estimate(self, answers: Sequence[AnsweredSentence], evidence: Sequence[Evidence]) -> dict[str, float]:
        """The cross-validated F1, as a run's metrics hold it. It is empty with too little to judge on."""
        list(self.steps(answers, evidence, curve=False))
        if not (self.result and (interval := self.result["overall"]["f1"])):
            return {}
        return dict(zip(ESTIMATE_KEYS, interval, strict=True)) | {COUNTED_KEY: self.result["counted"][0]}

    def held_out(self, answers: Sequence[AnsweredSentence], evidence: Sequence[Evidence]) -> HeldOut:
        """The probabilities of learners that have seen nothing of an answer's document, as with new text."""
        judged = []
        for fold, unseen in _folds_of_documents(answers):
            others = tuple(sentence for number, sentence in enumerate(evidence) if number not in unseen)
            learner = self._learners.get(others) or self._fit(others)
            if learner.knows_its_doubts:  # Its probabilities have to be like those of the final one.
                learner = learner.self_taught(others, not_among(self._sample(), evidence))
            chain = learner.chain([evidence[number] for number in fold])
            unary, pairs = chain.picked_marginals(learner.tag_set.continuing_pairs)
            posterior = SpanPosterior(learner.tag_set.tags, unary, pairs[1:])
            for number, bounds in zip(fold, itertools.pairwise(chain.offsets), strict=True):
                judged.append(Judged.of_answer(answers[number], posterior.cut(*bounds)))
        return HeldOut.of(judged)


def _predicted(learner: Learner, nesting: Nesting | None, evidence: Sequence[Evidence]) -> list[list[Span]]:
    if nesting is None:
        return learner.spans(evidence)
    return [document.predicted_spans or [] for document in nesting.annotate(learner.with_spans(evidence))]


def _folds(answers: Sequence[AnsweredSentence]) -> list[list[int]]:
    """The numbers of the random answers in each fold. Without enough of those, the gold is judged on."""
    drawn = [number for number, answer in enumerate(answers) if answer.is_random]
    if len(drawn) >= FEWEST_SENTENCES:
        return [drawn[first::_FOLDS] for first in range(_FOLDS)]
    gold = [number for number, answer in enumerate(answers) if answer.is_gold]
    if len(gold) < FEWEST_SENTENCES:
        return []
    # A document repeats its names, so it stays in one fold: new text has no sentences that were learned.
    groups = [list(group) for _, group in itertools.groupby(gold, lambda number: answers[number].letters)]
    if len(groups) < _FOLDS:
        groups = [part.tolist() for part in np.array_split(gold, _FOLDS)]
    folds = [list(itertools.chain(*groups[first::_FOLDS])) for first in range(_FOLDS)]
    return folds[: math.ceil(_FOLDS * _ENOUGH_GOLD / len(gold))]


def _folds_of_documents(answers: Sequence[AnsweredSentence]) -> list[tuple[list[int], set[int]]]:
    """For each fold, the answers to judge on and those to leave out. Few random answers will do here."""
    drawn = [number for number, answer in enumerate(answers) if answer.is_random]
    if len(drawn) < FEWEST_SENTENCES and (of_gold := _folds(answers)):
        return [(fold, set(fold)) for fold in of_gold]
    documents = [answer.letters or answer for answer in answers]
    if len({documents[number] for number in drawn}) < _FOLDS:
        documents = list(answers)  # A learner without one of so few documents would be a far worse one.
    with_drawn = list(dict.fromkeys(documents[number] for number in drawn))
    folds = []
    for first in range(min(_FOLDS, len(with_drawn))):
        in_fold = set(with_drawn[first::_FOLDS])
        unseen = {number for number, document in enumerate(documents) if document in in_fold}
        folds.append(([number for number in drawn if number in unseen], unseen))
    return folds


def _as_judged(answer: AnsweredSentence, predicted: list[Span]) -> Document:
    return answer.as_drawn.replace(predicted_spans=answer.of_drawn_types(predicted))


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


def cross_validated_counts(counts: Sequence[tuple[int, int, int]]) -> dict[str, Any]:
    """For things other than spans: how many are right, wrong and missed in each sentence."""
    return _scores_of(counts, _WIDENING)


def scores(found: Sequence[tuple[Iterable[Span], Document]], widening: float = 1.0) -> dict[str, Any]:
    return _scores_of([_counts(*pair) for pair in found], widening)


def _scores_of(
    counts: Sequence[tuple[int, int, int]], widening: float, forecast: float | None = None
) -> dict[str, Any]:
    """Each is [estimate, low, high], or None from too few. The 95% intervals are a Bayesian bootstrap's.

    It resamples whole sentences, since their errors go together. Half a made-up span of each kind keeps the
    interval open where no error has been seen yet. A `forecast` of the F1 is the prior of the resamples.
    """
    table = np.array(counts, float).reshape(-1, 3)
    random = np.random.default_rng(0)
    totals = table.sum(axis=0)
    drawn = random.exponential(size=(_RESAMPLES, len(table))) @ table + random.gamma(
        0.5, size=(_RESAMPLES, 3)
    )
    result: dict[str, Any] = {"spans": int(totals[:2].sum()), "gold": int(totals[::2].sum())}
    for name, weights in (("precision", [1, 1, 0]), ("recall", [1, 0, 1]), ("f1", [1, 0.5, 0.5])):
        result[name] = None
        if len(table) >= FEWEST_SENTENCES and totals @ weights >= _FEWEST_SPANS:
            estimate = float(totals[0] / (totals @ weights))
            values = drawn[:, 0] / (drawn @ weights)
            low, high = estimate + widening * (np.quantile(values, [0.025, 0.975]) - estimate)
            if forecast is not None:
                on_other_text = drawn * [1, _SHARE_OF_HELD_OUT_ERRORS, _SHARE_OF_HELD_OUT_ERRORS]
                values = on_other_text[:, 0] / (on_other_text @ weights)
                estimate, low, high = _weighted_interval(values, _prior_of(on_other_text, forecast))
            result[name] = [estimate, float(np.clip(low, 0, estimate)), float(np.clip(high, estimate, 1))]
    return result


def _prior_of(counts: Floats, forecast: float) -> Floats:
    """For rows of right, wrong and missed spans."""
    f1 = counts[:, 0] / (counts @ [1, 0.5, 0.5])
    distances = (f1 - forecast) / _SCALE_OF_A_FORECAST
    return (1 + distances**2 / _DEGREES_OF_FREEDOM) ** (-(_DEGREES_OF_FREEDOM + 1) / 2)


def _weighted_interval(values: Floats, weights: Floats) -> tuple[float, float, float]:
    """The median, and the bounds of the middle 95%."""
    order = np.argsort(values)
    shares = weights[order].cumsum() / weights.sum()
    median, low, high = np.interp([0.5, 0.025, 0.975], shares, values[order]).tolist()
    return median, low, high
