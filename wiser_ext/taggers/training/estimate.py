"""What a run can say of its tagger's quality, beside that of its labels."""

import logging
import math
from collections.abc import Mapping, Sequence
from typing import Any

from wiser_ext.answers.sentences import AnsweredSentence
from wiser_ext.learner.score import COUNTED_KEY, ESTIMATE_KEYS, cross_validated
from wiser_ext.taggers.networks.model import Prediction

logger = logging.getLogger(__name__)

_F1 = "validation_f1-measure-overall"
# A tagger has to fall this far below the F1 of its labels for a warning.
_WORTH_SAYING_ON_DEV = 0.01
_WORTH_SAYING_ON_ANSWERS = 0.12  # It is scored on those before its last stage, which can add as much.
# A tagger makes about this share fewer errors than its labels, give or take the second.
_SHARE_OF_ERRORS_SAVED = 0.04
_DOUBT_OF_THE_SHARE = 0.1


def score_on_answers(predicted: Sequence[tuple[AnsweredSentence, Prediction]]) -> dict[str, float]:
    """Estimates a tagger's F1 from its predictions for random answers that it has not trained on."""
    predicted_and_answered = [
        (answered.of_drawn_types(prediction.spans), answered.as_drawn) for answered, prediction in predicted
    ]
    interval = cross_validated(predicted_and_answered)["f1"]
    return dict(zip(ESTIMATE_KEYS, interval, strict=True)) if interval else {}


def with_estimate(
    metrics: dict[str, Any], of_labels: Mapping[str, Any], is_nested: bool = False
) -> dict[str, Any]:
    """Gives the tagger its labels' estimate, with what training usually adds. It warns of a worse tagger.

    The tagger's own score is too high, since the answers that it is scored on have taught its labels. So it
    counts only if it is clearly below theirs. In a nested task it never does, since the tagger was scored
    before it had learned any inner span.
    """
    own_f1 = None if is_nested else metrics.get(ESTIMATE_KEYS[0])
    labels_f1 = of_labels.get(COUNTED_KEY)
    if f"best_{_F1}" in metrics and _F1 in of_labels:
        _warn_if_worse(metrics[f"best_{_F1}"], of_labels[_F1], _WORTH_SAYING_ON_DEV, "the validation data")
    elif own_f1 is not None and labels_f1 is not None:
        _warn_if_worse(
            own_f1, labels_f1, _WORTH_SAYING_ON_ANSWERS, "your random answers, before its last stage"
        )
    if labels_f1 is None or (own_f1 is None and not is_nested):
        return {key: value for key, value in metrics.items() if not (is_nested and key in ESTIMATE_KEYS)}
    f1, low, high = (of_labels[key] for key in ESTIMATE_KEYS)
    gain = _SHARE_OF_ERRORS_SAVED * (1 - f1)
    if own_f1 is not None and own_f1 < labels_f1 - _WORTH_SAYING_ON_ANSWERS:
        gain = own_f1 - labels_f1
    doubt = _DOUBT_OF_THE_SHARE * (1 - f1)
    interval = f1 + gain, f1 + gain - math.hypot(f1 - low, doubt), f1 + gain + math.hypot(high - f1, doubt)
    return metrics | {
        key: min(max(value, 0.0), 1.0) for key, value in zip(ESTIMATE_KEYS, interval, strict=True)
    }


def _warn_if_worse(taggers_f1: float, labels_f1: float, margin: float, data: str) -> None:
    if taggers_f1 < labels_f1 - margin:
        logger.warning(
            "The tagger is worse than its own labels: F1 %.1f against %.1f on %s. "
            "Give it more text or epochs, or tag with the folder of the labels.",
            100 * taggers_f1,
            100 * labels_f1,
            data,
        )
