"""The generative step: documents, then votes, then a fitted label model and posterior datasets."""

import itertools
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from wiser_ext.analysis.checks import leaking_dictionaries, shared_documents
from wiser_ext.core.errors import DataError
from wiser_ext.core.parallel.pool import Pool, Workers
from wiser_ext.documents.corpus_stats import CorpusStats
from wiser_ext.documents.document import Document
from wiser_ext.posteriors.fitting import fit_and_write, write_training_split
from wiser_ext.posteriors.voting import Shards, voting
from wiser_ext.rules.base import name_of
from wiser_ext.tasks.experiment import Experiment
from wiser_ext.tasks.run import SHARDS
from wiser_ext.tasks.staging import staged_labels

logger = logging.getLogger(__name__)


class MilestoneLabels(NamedTuple):
    """The training text's labels, as the answers up to their last milestone give them."""

    folder: Path
    answers: int  # How many those are.


class RunLabels(NamedTuple):
    folder: Path
    at_milestone: MilestoneLabels | None = None


def write_labels(
    experiment: Experiment,
    with_test: bool,
    folder: Path,
    workers: Workers,
    recover: bool = False,
    milestone_folder: Path | None = None,
) -> RunLabels:
    """For a training run, whose folder is locked already.

    There are no labels for a milestone without `milestone_folder`, if no answer has come since, or if the
    text is so long that labelling it twice would save no time.
    """
    with (
        staged_labels(folder) as staging,
        checked_votes(experiment, with_test, folder, workers, recover) as (pool, shards),
    ):
        metrics = fit_and_write(experiment, shards, staging, pool).metrics
        score = metrics.get("validation_f1-measure-overall")
        if score is not None:
            logger.info("The labels' own F1 on the validation data is %.4f.", score)
        if milestone_folder is None or len(shards["train"]) > 1:
            return RunLabels(folder)
        earlier = experiment.at_last_milestone()
        if earlier is None:
            return RunLabels(folder)
        at_milestone = MilestoneLabels(milestone_folder, len(earlier.answers.current))
        logger.info(
            "The first stage of training goes by the first %d answers, and the last stage by all %d.",
            at_milestone.answers,
            len(experiment.answers.current),
        )
        write_training_split(earlier, shards, milestone_folder, pool)
        return RunLabels(folder, at_milestone)


@contextmanager
def checked_votes(
    experiment: Experiment, with_test: bool, folder: Path, workers: Workers, recover: bool
) -> Iterator[tuple[Pool, Shards]]:
    with voting(experiment, with_test, folder / SHARDS, workers, recover) as (pool, shards):
        _check(experiment, shards)
        yield pool, shards


def _check(experiment: Experiment, shards: Shards) -> None:
    supervision, excluded, has_votes = experiment.supervision, set(), False
    counted: dict[str, None] = {}
    for split, own in shards.items():
        stats = CorpusStats()
        for summary in (shard.summary() for shard in own):
            stats += summary.stats
            excluded.update(summary.excluded)
            counted |= dict.fromkeys(summary.schema.tagging_rules + summary.schema.linking_rules)
            has_votes |= split == "train" and bool(summary.schema.tagging_rules or summary.excluded)
        stats.log(experiment.given_paths()[split])
    if not supervision.loaded_rules and not has_votes:
        raise DataError(
            "There are no rules, and the training file holds no votes. "
            "Name a rule module with --rules, or in the config as dataset_reader.rules."
        )
    supervision.check_excluded(excluded, [*counted, *map(name_of, supervision.loaded_rules)])

    texts = {split: _texts(own) for split, own in shards.items()}
    rules = [rule for rule in supervision.loaded_rules if name_of(rule) not in supervision.exclude_rules]
    documents = {split: _documents(own) for split, own in shards.items()}
    for problem in itertools.chain(shared_documents(texts), leaking_dictionaries(rules, documents)):
        logger.warning("%s", problem)


def _texts(shards: list) -> Iterator[tuple[str, str]]:
    return (text for shard in shards for text in shard.summary().texts)


def _documents(shards: list) -> Iterator[Document]:
    return (document for shard in shards for document in shard.documents(with_votes=False))
