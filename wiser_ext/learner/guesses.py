"""What a learner is sure of in unanswered text, as examples to learn from. They are never saved."""

from collections.abc import Iterator, Sequence

import numpy as np

from wiser_ext.learner.evidence import Evidence
from wiser_ext.sequences.chain import Floats, Ints
from wiser_ext.sequences.verdict import CheckedRange, Verdict

_SURE_OF_A_SPAN = 0.4
_SURE_OF_NO_SPAN = 0.6
_GUESSES_PER_ANSWER = 0.5  # In steps of training.
_MOST_REPEATS = 6
_SHARE_WITH_GUESSES = 0.6  # Of the steps. The rest are on answers alone, which thus have the last word.


def not_among(sentences: Sequence[Evidence], answered: Sequence[Evidence]) -> list[Evidence]:
    seen = {tuple(evidence.sentence.tokens) for evidence in answered}
    return [evidence for evidence in sentences if tuple(evidence.sentence.tokens) not in seen]


def sure_guesses(
    sentences: Sequence[Evidence], tagged: Sequence[Evidence], chances_of_outside: Sequence[Floats]
) -> Iterator[Evidence]:
    """Those that have a sure span, each as if it were answered wherever the learner is sure."""
    for evidence, guess, chances in zip(sentences, tagged, chances_of_outside, strict=True):
        is_sure = chances >= _SURE_OF_NO_SPAN
        spans = []
        for span, confidence in zip(
            guess.sentence.predicted_spans or [], guess.sentence.predicted_confidences, strict=True
        ):
            is_sure[span.start : span.end] = confidence >= _SURE_OF_A_SPAN
            if confidence >= _SURE_OF_A_SPAN:
                spans.append(span)
        if spans:
            bounds = np.flatnonzero(np.diff(np.r_[0, is_sure, 0])).reshape(-1, 2).tolist()
            verdict = Verdict(tuple(spans), tuple(CheckedRange(start, end, None) for start, end in bounds))
            yield Evidence(evidence.sentence.replace(spans=spans, verdict=verdict), evidence.vectors)


def order_with_guesses(order: Ints, answers: int, guesses: int) -> Ints:
    """Puts steps on the guesses, which are numbered after the answers, between those of `order`."""
    random = np.random.default_rng(0)
    count = min(int(_GUESSES_PER_ANSWER * len(order)), _MOST_REPEATS * guesses)
    guessed = answers + random.integers(guesses, size=count)
    times = np.r_[np.arange(len(order)), random.uniform(0, _SHARE_WITH_GUESSES * len(order), count)]
    return np.r_[order, guessed][np.argsort(times, kind="stable")]
