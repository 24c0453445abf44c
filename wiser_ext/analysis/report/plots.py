"""The report's plots, as images to embed."""

import base64
import io
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from wiser_ext.documents.document import Document
from wiser_ext.label_models import Votes
from wiser_ext.label_models.scores import brier_score, entity_numbers
from wiser_ext.sequences.spans import OUTSIDE

_BINS = 10
_MOST_RULES = 40


class Image(NamedTuple):
    caption: str
    address: str


def entity_probabilities(document: Document) -> np.ndarray:
    if document.posterior is None:
        return np.zeros(len(document.tokens))
    return np.clip(1 - document.posterior.unary[:, document.posterior.labels.index(OUTSIDE)], 0, 1)


def overlap(votes: Votes) -> Image:
    busiest = np.sort(np.argsort(-votes.voted_together.diagonal(), kind="stable")[:_MOST_RULES])
    names = [votes.tagging_rules[i][:28] for i in busiest]
    both = votes.voted_together[np.ix_(busiest, busiest)]
    figure = Figure(figsize=(3.4 + 0.13 * len(names), 2.6 + 0.13 * len(names)), layout="constrained")
    plot = figure.subplots()
    figure.colorbar(plot.imshow(both / np.maximum(both.diagonal()[:, None], 1), cmap="Blues", vmin=0, vmax=1))
    plot.set_xticks(range(len(names)), names, rotation=45, ha="right", fontsize=8, parse_math=False)
    plot.set_yticks(range(len(names)), names, fontsize=8, parse_math=False)
    return _image("Overlap: the share of the row's tokens on which the column votes too", figure)


def calibration(train: Sequence[Document], dev: Sequence[Document]) -> Image:
    scored = [document for document in dev if document.spans is not None and document.tokens]
    probabilities = np.concatenate([entity_probabilities(document) for document in scored or train])
    bins = np.minimum((probabilities * _BINS).astype(int), _BINS - 1)
    sizes = np.bincount(bins, minlength=_BINS)
    figure = Figure(figsize=(4, 3.4), layout="constrained")
    plot = figure.subplots()
    plot.set(xlabel="P(the token is in an entity)", xlim=(-0.04, 1.04))
    if not scored:
        plot.bar((np.arange(_BINS) + 0.5) / _BINS, sizes, width=0.09, log=True)
        plot.set_ylabel("Training tokens")
        return _image("Confidence. With dev gold, this plot shows calibration.", figure)
    is_entity = entity_numbers(scored) > 0
    said, found = (
        np.bincount(bins, values, _BINS)[sizes > 0] / sizes[sizes > 0]
        for values in (probabilities, is_entity)
    )
    plot.plot([0, 1], [0, 1], ":", color="grey")
    plot.scatter(said, found, s=12 + 30 * np.log10(sizes[sizes > 0]))
    plot.set_ylabel("Share that is, by the dev gold")
    brier = brier_score(probabilities, scored)
    return _image(f"Calibration: Brier score {brier:.3f}. Larger dots hold more tokens.", figure)


def training_curves(epochs: Sequence[Mapping[str, Any]]) -> Image:
    figure = Figure(figsize=(6, 3.4), layout="constrained")
    for plot, metric, title in zip(
        figure.subplots(1, 2), ("loss", "f1-measure-overall"), ("Loss", "F1"), strict=True
    ):
        for prefix in ("training", "validation"):
            if any(f"{prefix}_{metric}" in epoch for epoch in epochs):
                plot.plot([epoch.get(f"{prefix}_{metric}", np.nan) for epoch in epochs], ".-", label=prefix)
                plot.legend(fontsize=8)
        plot.set(title=title, xlabel="Epoch")
        plot.xaxis.set_major_locator(MaxNLocator(integer=True))
    return _image("Training. Under rules, the training F1 is against the label model.", figure)


def _image(caption: str, figure: Figure) -> Image:
    content = io.BytesIO()
    figure.savefig(content, format="png", dpi=130)
    return Image(caption, f"data:image/png;base64,{base64.b64encode(content.getvalue()).decode()}")
