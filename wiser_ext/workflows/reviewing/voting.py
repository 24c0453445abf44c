"""The one way in which a review labels: for its first sentence, for the rest of the text, and on request."""

import itertools
from pathlib import Path

from wiser_ext.tasks.experiment import Experiment
from wiser_ext.tasks.task import Origin
from wiser_ext.workflows.label import label_and_compare

_FIRST_CHARACTERS = 150_000


def label_for_review(origin: Origin, folder: Path, learns: bool = False, start_only: bool = False) -> None:
    """The page needs only the votes and the label model. The learner would first encode the whole text."""
    first_characters = _FIRST_CHARACTERS if start_only else None
    label_and_compare(origin, folder, force=False, learns=learns, first_characters=first_characters)


def has_long_text(origin: Origin) -> bool:
    """Whether the person should begin at the text's start, while the rest is read."""
    shards = Experiment.of(origin).shards("train")
    return len(list(itertools.islice(shards, 2))) > 1


def in_small_shards(origin: Origin) -> Origin:
    """Small shards take little memory beside the server's."""
    return Origin(origin.source, {**origin.overrides, "dataset_reader.shard_size": _FIRST_CHARACTERS})
