"""The generative step: documents, then votes, then a fitted label model and posterior datasets."""

import logging
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from wiser_ext.analysis.checks import leaking_dictionaries
from wiser_ext.analysis.rule_table import RuleRow, rule_rows
from wiser_ext.core.config import Config, Overrides, load_config
from wiser_ext.core.errors import DataError
from wiser_ext.core.metrics import SpanScorer, with_prefix
from wiser_ext.core.paths import StrPath
from wiser_ext.core.storage import write_json
from wiser_ext.data.document import Document
from wiser_ext.data.posterior_dataset import write_posterior_dataset
from wiser_ext.experiments.changes import SUMMARY, changes, earlier_summary, summarise
from wiser_ext.experiments.experiment import SPLIT_NAMES, Experiment, Splits
from wiser_ext.experiments.grid_search import search
from wiser_ext.experiments.run_folder import check_label_folder, label_folder
from wiser_ext.experiments.supervision import Supervision
from wiser_ext.label_models import LabelModel, Votes
from wiser_ext.label_models.votes import voted_types
from wiser_ext.rules import apply_rules
from wiser_ext.rules.base import name_of
from wiser_ext.rules.outputs import UNTYPED

logger = logging.getLogger(__name__)

_METRIC_PREFIXES = SPLIT_NAMES | {"train": "training"}


def label(
    config: StrPath | Mapping[str, Any],
    serialization_dir: StrPath,
    overrides: Overrides = None,
    force: bool = False,
) -> dict[str, Any]:
    """Writes the posterior datasets, the label model and its scores, and returns the scores."""
    return label_and_compare(load_config(config, overrides), Path(serialization_dir), force).metrics


class Outcome(NamedTuple):
    metrics: dict[str, Any]
    rules: list[RuleRow]
    changes: list[str] | None  # None if the folder held no earlier labels.


def label_and_compare(loaded: Config, folder: Path, force: bool) -> Outcome:
    experiment = Experiment.from_config(loaded)
    inputs, supervision = experiment.data_files().values(), experiment.supervision
    check_label_folder(folder, inputs, force)
    labels = make_labels(supervision, experiment.read())
    train = labels.splits["train"]
    rows = rule_rows(labels.model, train, labels.votes, labels.splits.get("dev", []))
    before, after = earlier_summary(folder), summarise(rows, labels.votes, train, labels.metrics)
    with label_folder(folder, loaded, inputs):
        labels.write(folder)
        write_json(folder / SUMMARY, after)
    return Outcome(labels.metrics, rows, None if before is None else list(changes(before, after)))


@dataclass(frozen=True)
class Labels:
    splits: Splits
    model: LabelModel
    metrics: dict[str, Any]
    votes: Votes  # Of the training split.

    def write(self, folder: Path) -> None:
        """`metrics.json` goes first and returns last, so it is there only beside a whole set of files."""
        (folder / "metrics.json").unlink(missing_ok=True)
        for split in SPLIT_NAMES:
            if split in self.splits:
                write_posterior_dataset(self.splits[split], folder / f"{split}.parquet")
            else:
                (folder / f"{split}.parquet").unlink(missing_ok=True)
        self.model.save(folder / "label_model.json")
        write_json(folder / "metrics.json", self.metrics)


def make_labels(supervision: Supervision, splits: Splits) -> Labels:
    """Fits the label model on the training votes alone, and labels every split with it."""
    rules, entity_types = supervision.loaded_rules, supervision.entity_types
    if not rules and not any(document.tag_votes for document in splits["train"]):
        raise DataError(
            "There are no rules, and the training file holds no votes. "
            "Name a rule module with --rules, or in the config as dataset_reader.rules."
        )
    for problem in leaking_dictionaries(
        [rule for rule in rules if name_of(rule) not in supervision.exclude_rules], splits
    ):
        logger.warning("%s", problem)
    if rules:
        logger.info("Applying %d rules to %d documents.", len(rules), sum(map(len, splits.values())))
    documents = [document for split in splits.values() for document in split]
    with_votes = iter(
        apply_rules(rules, documents, entity_types, supervision.spacy_model, splits["train"], cache=True)
    )
    voted = {name: [next(with_votes) for _ in split] for name, split in splits.items()}
    return fit_labels(supervision, supervision.without_excluded(voted))


def fit_labels(supervision: Supervision, voted: Splits) -> Labels:

    started = time.perf_counter()
    # A type that first gets a vote outside the training split still needs a tag.
    types = supervision.entity_types or voted_types(
        document for split in voted.values() for document in split
    )
    votes = Votes.from_documents(voted["train"], types)
    votes.warn_of_silent_rules()
    model, search_metrics = search(supervision.candidates, votes, voted.get("dev", []))
    seconds = time.perf_counter() - started
    logger.info("Fitted %s on %d documents in %.1f s.", model.registered_name(), len(voted["train"]), seconds)

    _warn_of_stray_types(model.tag_set.entity_types)

    labelled = {name: model.label(split) for name, split in voted.items()}
    metrics: dict[str, Any] = {
        "label_model": model.registered_name(),
        "fit_seconds": seconds,
    } | search_metrics
    for name, split in labelled.items():
        metrics |= with_prefix(_METRIC_PREFIXES[name], _scores(split, name, model.tag_set.entity_types))
    return Labels(labelled, model, metrics, votes)


def _warn_of_stray_types(entity_types: list[str]) -> None:
    if UNTYPED in entity_types and len(entity_types) > 1:
        logger.warning("Some votes name no type, and count as %s. Give those rules one.", UNTYPED)
    if len({name.casefold().strip(".") for name in entity_types}) < len(entity_types):
        logger.warning("Some of the types %s differ only in spelling, and are kept apart.", entity_types)


def _scores(documents: list[Document], split: str, entity_types: list[str]) -> dict[str, float]:
    scorer = SpanScorer()
    for document in documents:
        if document.spans is not None:
            scorer.add(document.predicted_spans or [], document.spans, document.unaligned_spans)
    if unvoted := sorted(scorer.gold.keys() - set(entity_types)):
        logger.warning(
            "The %s gold has types that no rule votes for: %s. The rules vote for %s. "
            "If these mean the same, set the reader's 'type_map'.",
            split,
            ", ".join(unvoted),
            ", ".join(entity_types),
        )
    return scorer.metrics()
