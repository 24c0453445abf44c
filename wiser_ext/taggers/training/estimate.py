"""What a run can say of its tagger's quality, beside that of its labels."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

from wiser_ext.answers.sentences import AnsweredSentence
from wiser_ext.documents.tagger_inputs.examples import Example
from wiser_ext.learner.score import ESTIMATE_KEYS, cross_validated
from wiser_ext.taggers.inference.network_tagger import Tagger

logger = logging.getLogger(__name__)

_F1 = "validation_f1-measure-overall"
# A tagger has to fall this far below the F1 of its labels for a warning. Few answers give a noisier score.
_WORTH_SAYING_ON_DEV = 0.01
_WORTH_SAYING_ON_ANSWERS = 0.05


def score_on_answers(tagger: Tagger, drawn: Sequence[tuple[AnsweredSentence, Example]]) -> dict[str, float]:
    """Estimates the tagger's F1 from random answers that it has not trained on."""
    predictions = dict(tagger.predict_examples([example for _, example in drawn]))
    predicted_and_answered = [
        (answered.of_drawn_types(predictions[position].spans), answered.as_drawn)
        for position, (answered, _) in enumerate(drawn)
    ]
    interval = cross_validated(predicted_and_answered)["f1"]
    return dict(zip(ESTIMATE_KEYS, interval, strict=True)) if interval else {}


def with_estimate(
    metrics: dict[str, Any], of_labels: Mapping[str, Any], is_nested: bool = False
) -> dict[str, Any]:
    """Warns of a tagger that is worse than its labels, and otherwise takes the mean of their estimates.

    The tagger's own is too high, since the answers that it is scored on have taught its labels. That of the
    labels is too low, since it leaves out what training adds. In a nested task the labels' stands alone,
    since the tagger was scored before it had learned any inner span.
    """
    if is_nested:
        metrics = {key: value for key, value in metrics.items() if key not in ESTIMATE_KEYS}
        metrics |= {key: of_labels[key] for key in ESTIMATE_KEYS if key in of_labels}
    taggers_estimate = metrics.get(ESTIMATE_KEYS[0])
    labels_estimate = of_labels.get(ESTIMATE_KEYS[0])
    if f"best_{_F1}" in metrics and _F1 in of_labels:
        _warn_if_worse(metrics[f"best_{_F1}"], of_labels[_F1], _WORTH_SAYING_ON_DEV, "the validation data")
    elif taggers_estimate is not None and labels_estimate is not None:
        data = "your random answers, before its last stage"
        _warn_if_worse(taggers_estimate, labels_estimate, _WORTH_SAYING_ON_ANSWERS, data)
    if taggers_estimate is None or labels_estimate is None or taggers_estimate < labels_estimate:
        return metrics
    return metrics | {key: (metrics[key] + of_labels[key]) / 2 for key in ESTIMATE_KEYS}


def _warn_if_worse(taggers_f1: float, labels_f1: float, margin: float, data: str) -> None:
    if taggers_f1 < labels_f1 - margin:
        logger.warning(
            "The tagger is worse than its own labels: F1 %.1f against %.1f on %s. "
            "Give it more text or epochs, or tag with the folder of the labels.",
            100 * taggers_f1,
            100 * labels_f1,
            data,
        )
