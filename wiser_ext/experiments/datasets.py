"""The examples that a tagger trains on and is scored on, under either trainer."""

import dataclasses
import logging
from pathlib import Path

from wiser_ext.core.errors import DataError
from wiser_ext.data.document import Document
from wiser_ext.data.examples import Example
from wiser_ext.data.posterior_dataset import read_posterior_dataset
from wiser_ext.data.readers import DatasetReader, Source
from wiser_ext.experiments.experiment import Experiment, Splits
from wiser_ext.experiments.labelling import make_labels

logger = logging.getLogger(__name__)

LABELS_FOLDER = "labels"


def load_examples(experiment: Experiment, run_folder: Path, with_test: bool) -> dict[str, list[Example]]:
    """Runs the generative step if the config calls for it, or reads back what it wrote in `run_folder`."""
    return examples_of(experiment, labelled_splits(experiment, run_folder, with_test))


def examples_of(experiment: Experiment, splits: Splits) -> dict[str, list[Example]]:
    examples = {"train": _training_examples(experiment, splits["train"])}
    for split in [name for name in splits if name != "train"]:
        examples[split] = scoring_examples(experiment.validation_reader, splits[split])
        if not examples[split]:
            logger.warning("The %s data has neither gold nor posteriors, so it is not used.", split)
    return examples


def scoring_examples(reader: DatasetReader, documents: list[Document]) -> list[Example]:
    """From the documents with gold. If none has any, posteriors still give a loss, but no F1."""
    if with_gold := [document for document in documents if document.spans is not None]:
        return reader.examples(with_gold)
    with_posterior = [document for document in documents if document.posterior is not None]
    return [
        dataclasses.replace(example, spans=None)
        for example in reader.examples(with_posterior, use_posterior=True)
    ]


def labelled_splits(experiment: Experiment, run_folder: Path, with_test: bool) -> Splits:
    folder = run_folder / LABELS_FOLDER
    if not (folder / "metrics.json").exists():
        splits = experiment.read(with_test)
        if experiment.supervision.use_gold or not experiment.supervision.needs_labelling(splits["train"]):
            return splits
        labels = make_labels(experiment.supervision, splits)
        labels.write(folder)
        if (score := labels.metrics.get("validation_f1-measure-overall")) is not None:
            logger.info("The label model's own F1 on the validation data is %.4f.", score)
    # Always read back, so that a recovered run trains on the very same numbers.
    sources = {split: Source.open(folder / f"{split}.parquet") for split in experiment.given_paths(with_test)}
    return {
        split: list(read_posterior_dataset(source.content, source.name)) for split, source in sources.items()
    }


def _training_examples(experiment: Experiment, documents: list[Document]) -> list[Example]:
    use_posterior = not experiment.supervision.use_gold and any(document.posterior for document in documents)
    usable = [
        document
        for document in documents
        if (document.posterior if use_posterior else document.spans) is not None
    ]
    examples = experiment.reader.examples(usable, use_posterior)
    if not examples:
        raise DataError(
            f"{experiment.train_data_path} has nothing to train on: no text with gold, votes or posteriors. "
            "Name rule modules in dataset_reader.rules."
        )
    source = "posteriors" if use_posterior else "gold"
    if len(usable) < len(documents):
        logger.warning(
            "%d training documents have no %s and are left out.", len(documents) - len(usable), source
        )
    logger.info("Training on the %s of %d sequences.", source, len(examples))
    return examples
