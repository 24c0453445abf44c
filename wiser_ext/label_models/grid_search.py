"""Chooses a label model's settings by its F1 on dev gold, as in the linked HMM paper's Appendix C."""

import itertools
import logging
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from wiser_ext.core.config.recipe import Recipe, check
from wiser_ext.core.errors import ConfigError
from wiser_ext.core.progress import with_progress
from wiser_ext.documents.document import Document
from wiser_ext.label_models import LabelModel, Votes
from wiser_ext.label_models.file_votes import FileTypes
from wiser_ext.label_models.scores import add_scores, with_gold
from wiser_ext.label_models.votes.shards import VoteShards
from wiser_ext.sequences.metrics import SpanScorer

logger = logging.getLogger(__name__)

Grid = Mapping[str, Sequence[Any]]


class Candidate(NamedTuple):
    settings: dict[str, Any]
    recipe: Recipe[LabelModel]


def candidates(base: Recipe[LabelModel], grid: Grid | bool) -> list[Candidate]:
    """Every combination, checked. True is the model's own grid, less the settings that `base` fixes."""
    if isinstance(grid, bool):
        grid = {
            key: values for key, values in base.cls.search_grid.items() if grid and key not in base.arguments
        }
    if not grid:
        return [Candidate({}, base)]
    for key, values in grid.items():
        if not values:
            raise ConfigError("list at least one value.", f"grid_search.{key}")
    fixed = {key: value for key, value in base.arguments.items() if not isinstance(value, Recipe)}
    points = [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]
    return [
        Candidate(
            point,
            Recipe(
                base.cls, base.arguments | check(base.cls, fixed | point, "grid_search").arguments, base.place
            ),
        )
        for point in points
    ]


def search(
    options: Sequence[Candidate],
    train: VoteShards,
    dev: Iterable[Sequence[Document]],
    files: FileTypes | None = None,
) -> tuple[LabelModel, dict[str, Any]]:
    """The best model, fitted on `train`, and metrics of the search. Of equal models, the first wins."""

    def fitted(option: Candidate) -> LabelModel:
        model = option.recipe.build()
        model.files = files or {}
        return model.fit(train)

    if not options[0].settings:
        return fitted(options[0]), {}
    shards = with_gold(dev)
    if (first := next(shards, None)) is None:
        raise ConfigError(
            "it chooses by F1 on dev gold, and there is none. Name a file with gold as "
            "validation_data_path, or remove this key.",
            "dataset_reader.grid_search",
        )
    models = [fitted(option) for option in with_progress(options, "Grid search")]
    scorers = [SpanScorer() for _ in models]
    for documents in itertools.chain([first], shards):
        votes = Votes.from_documents(documents, train.layout.entity_types)
        for model, scorer in zip(models, scorers, strict=True):
            add_scores(scorer, model, votes, documents)
    scores = [scorer.f1 for scorer in scorers]
    best = scores.index(max(scores))
    logger.info("Of %d settings, the best on dev is %s.", len(options), options[best].settings)
    tried = [option.settings | {"f1": score} for option, score in zip(options, scores, strict=True)]
    return models[best], {"settings": options[best].settings, "grid_search": tried}
