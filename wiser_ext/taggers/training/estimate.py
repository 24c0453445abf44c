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
_WORTH_SAYING_ON_DEV, _WORTH_SAYING_ON_ANSWERS = 0.01, 0.05


def score_on_answers(tagger: Tagger, drawn: Sequence[tuple[AnsweredSentence, Example]]) -> dict[str, float]:
    """For random answers that it has not trained on, each with its example."""
    predictions = dict(tagger.predict_examples([example for _, example in drawn]))
    found = [
        (answered.of_drawn_types(predictions[position].spans), answered.as_drawn)
        for position, (answered, _) in enumerate(drawn)
    ]
    interval = cross_validated(found)["f1"]
    return dict(zip(ESTIMATE_KEYS, interval, strict=True)) if interval else {}


def with_estimate(metrics: dict[str, Any], of_labels: Mapping[str, Any]) -> dict[str, Any]:
    """Warns of a tagger that is worse than its labels, and otherwise takes the mean of their estimates.

    The tagger's own is too high, since the answers that it is scored on have taught its labels. That of the
    labels is too low, since it leaves out what training adds.
    """
    own, labels = metrics.get(ESTIMATE_KEYS[0]), of_labels.get(ESTIMATE_KEYS[0])
    if f"best_{_F1}" in metrics and _F1 in of_labels:
        _compare(metrics[f"best_{_F1}"], of_labels[_F1], _WORTH_SAYING_ON_DEV, "the validation data")
    elif own is not None and labels is not None:
        _compare(own, labels, _WORTH_SAYING_ON_ANSWERS, "your random answers, before its last stage")
    if own is None or labels is None or own < labels:
        return metrics
    return metrics | {key: (metrics[key] + of_labels[key]) / 2 for key in ESTIMATE_KEYS}


def _compare(own: float, labels: float, margin: float, data: str) -> None:
    if own < labels - margin:
        logger.warning(
            "The tagger is worse than its own labels: F1 %.1f against %.1f on %s. "
            "Give it more text or epochs, or tag with the folder of the labels.",
            *(100 * own, 100 * labels, data),
        )
