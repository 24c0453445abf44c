"""Fits the label model again, with a trained tagger as one more rule."""

import dataclasses
from pathlib import Path
from typing import Any

from wiser_ext.core.metrics import with_prefix
from wiser_ext.data.document import Document
from wiser_ext.data.examples import Example
from wiser_ext.experiments.datasets import LABELS_FOLDER
from wiser_ext.experiments.experiment import Experiment, Splits
from wiser_ext.experiments.labelling import fit_labels
from wiser_ext.training.tagger import Tagger

TAGGER_RULE = "previous_round"


def relabel(
    experiment: Experiment, splits: Splits, tagger: Tagger, threshold: float, folder: Path
) -> tuple[list[Example], dict[str, Any]]:
    """Writes the new labels under `folder`, and gives the training examples and the label model's dev F1."""
    voted = {
        name: _with_votes(documents, tagger, threshold)
        for name, documents in splits.items()
        if name != "test"
    }
    labels = fit_labels(experiment.supervision, voted)
    labels.write(folder / LABELS_FOLDER)
    scores = {
        name: value for name, value in labels.metrics.items() if name == "validation_f1-measure-overall"
    }
    return experiment.reader.examples(labels.splits["train"], use_posterior=True), with_prefix(
        "label_model", scores
    )


def _with_votes(documents: list[Document], tagger: Tagger, threshold: float) -> list[Document]:
    voted = []
    for document, tagged in zip(documents, tagger.predict(documents), strict=True):
        scored = zip(tagged.predicted_spans or [], tagged.predicted_confidences, strict=True)
        votes = {TAGGER_RULE: [span for span, confidence in scored if confidence >= threshold]}
        voted.append(dataclasses.replace(document, tag_votes=document.tag_votes | votes))
    return voted
