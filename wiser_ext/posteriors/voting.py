"""The first pass of labelling: each shard is tokenised and voted on, unless an earlier run has done so."""

import functools
import itertools
import logging
import pickle
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import NamedTuple

from wiser_ext.core.cache import filling
from wiser_ext.core.errors import WiserError
from wiser_ext.core.parallel.pool import Pool, Workers, open_pool
from wiser_ext.core.user_files import file_stamp, user_modules
from wiser_ext.documents.document import Document
from wiser_ext.documents.drafts import Draft
from wiser_ext.documents.encoders.devices import on_device
from wiser_ext.documents.renaming import with_renamed_votes
from wiser_ext.documents.shard_store import ShardStore, clear_shards, digest_of
from wiser_ext.documents.tokens.tokenizers import pipeline_identity
from wiser_ext.posteriors.voted_shards import VotedShard
from wiser_ext.rules.applier import Applier, learns, warn_of_left_out
from wiser_ext.rules.base import Rule, name_of
from wiser_ext.rules.stored import python_rules
from wiser_ext.tasks.experiment import CACHED_SHARDS, Experiment
from wiser_ext.tasks.settings import Settings

logger = logging.getLogger(__name__)

_TRIAL_DOCUMENTS = 20

Shards = dict[str, list[VotedShard]]


class _Task(NamedTuple):
    split: str
    number: int
    drafts: list[Draft]


class Voter:
    def __init__(self, experiment: Experiment) -> None:
        self.experiment, supervision = experiment, experiment.supervision
        self.applier = Applier(
            supervision.loaded_rules,
            supervision.accepted_types,
            supervision.spacy_model,
            cache=True,
            excluded=supervision.exclude_rules,
        )
        self.applier.reads = supervision.reads

    def vote(self, task: _Task, is_whole_corpus: bool = False) -> VotedShard:
        with filling(task.number < CACHED_SHARDS), on_device(self.experiment.cuda_device):
            documents = self.experiment.finish(*task)
            voted = self.applier.apply(documents, [task.split == "train"] * len(documents), is_whole_corpus)
        renamed = [with_renamed_votes(document, self.experiment.renamed_types) for document in voted]
        kept, excluded = self.experiment.supervision.without_excluded(renamed)
        return VotedShard.of(kept, excluded, list(dict.fromkeys(draft.format for draft in task.drafts)))

    def vote_and_pack(self, task: _Task) -> bytes:
        return self.vote(task).packed()

    def fit(self, shards: Callable[[], Iterable[list[Draft]]], local_workers: int) -> None:
        """Rules learn in this process. Tokenising their text takes longer, so the workers do that."""
        make_experiment = functools.partial(Experiment, self.experiment.settings)
        with open_pool(Workers(local_workers), self.experiment, make_experiment) as pool:

            def corpus() -> Iterator[list[Document]]:
                tasks = (_Task("train", *pair) for pair in enumerate(shards()))
                for number, documents in enumerate(pool.map(_tokenised, tasks)):
                    with filling(number < CACHED_SHARDS):
                        yield documents

            with on_device(self.experiment.cuda_device):
                self.applier.fit(corpus)


def _tokenised(experiment: Experiment, task: _Task) -> list[Document]:
    return experiment.finish(*task)


@contextmanager
def voting(
    experiment: Experiment, with_test: bool, folder: Path, workers: Workers, recover: bool
) -> Iterator[tuple[Pool, Shards]]:
    """The workers, and each split's shards. Those on disk are in `folder`.

    With `recover`, the user vouches that nothing unseen has changed since an interrupted run.
    """
    paths, supervision = experiment.given_paths(with_test), experiment.supervision
    streams = {split: experiment.shards(split) for split in paths}
    starts = {split: list(itertools.islice(stream, 2)) for split, stream in streams.items()}
    if rules := supervision.loaded_rules:
        logger.info(
            "Applying %d rules.", sum(name_of(rule) not in supervision.exclude_rules for rule in rules)
        )
    warn_of_left_out(rules)
    if workers.are_elsewhere:
        for rule in rules:
            if rule._needs_one_process:
                raise WiserError(
                    f"Each worker would count the requests of '{name_of(rule)}' anew. "
                    "Use 'sample' as its cap."
                )

    def tasks(split: str) -> Iterator[_Task]:
        return (_Task(split, *pair) for pair in enumerate(itertools.chain(starts.pop(split), streams[split])))

    voter, shards, corpus = Voter(experiment), Shards(), []
    first_drafts = starts["train"][0][:_TRIAL_DOCUMENTS] if starts["train"] else []
    held = [] if workers.are_elsewhere else [split for split in paths if len(starts[split]) == 1]
    if voter.applier.unfitted and len(starts["train"]) == 1:
        corpus = [digest_of(starts["train"][0])]
        shards["train"] = [voter.vote(next(tasks("train")), is_whole_corpus=True)]
    elif voter.applier.unfitted:
        experiment.check_is_rereadable("train")
        read_again = functools.partial(experiment.shards, "train")
        corpus = list(map(digest_of, read_again()))
        voter.fit(read_again, workers.count)

    # What workers open cannot be seen from here.
    if workers.are_elsewhere and any(rule.cache_inputs is None for rule in python_rules(rules)):
        supervision.try_rules([draft.finish(experiment.reader.tokenizer) for draft in first_drafts])
    unknown = [
        name
        for name, key in voter.applier.keys.items()
        if key is None and name not in supervision.exclude_rules
    ]
    may_change = any(key is None for key in voter.applier.keys.values())
    job = [
        experiment.vote_settings(),
        voter.applier.keys,
        {
            file: file_stamp(file)
            for file in sorted(user_modules() | set(supervision.files_for_voting() if may_change else ()))
        },
        pipeline_identity(supervision.spacy_model),
        corpus,
    ]
    if may_change and not recover and folder.is_dir():
        logger.info(
            "The shards of an interrupted run are redone, since the inputs of %s may have changed. "
            "If they have not, --recover goes on from the finished ones.",
            ", ".join(unknown or supervision.exclude_rules),
        )
        clear_shards(folder)
    store = ShardStore(folder, job)
    fitted = _fitted_rules(voter.applier) if workers.are_elsewhere else {}
    make_voter = functools.partial(_voter_elsewhere, experiment.settings, fitted, _active_rules(experiment))
    files = supervision.files_for_voting() if workers.scheduler else []
    with open_pool(workers, voter, make_voter, files) as pool:
        for split in [split for split in paths if split not in shards]:
            if split in held:
                shards[split] = list(map(voter.vote, tasks(split)))
        waiting = (task for split in paths if split not in shards for task in tasks(split))
        stored = store.fill(
            pool,
            Voter.vote_and_pack,
            ((task, [task.split], task.drafts) for task in waiting),
            "Shards that the rules have run on",
        )
        for path, (split,) in stored:
            shards.setdefault(split, []).append(VotedShard(path))
        yield pool, {split: shards[split] for split in paths}
    clear_shards(folder, keeping=() if may_change else {path for path, _ in stored})


def _active_rules(experiment: Experiment) -> list[str]:
    return [name_of(rule) for rule in experiment.supervision.loaded_rules if not rule.left_out_because]


def _fitted_rules(applier: Applier) -> dict[str, bytes]:
    learned = (rule for rule in applier.rules if learns(rule) and name_of(rule) not in applier.unfitted)
    return {name_of(rule): _pickled(rule) for rule in learned}


def _pickled(rule: Rule) -> bytes:
    """With its class and the variables of its module that it uses, since `fit` may have set those."""
    import cloudpickle

    with rule._project.entered() if rule._project else nullcontext(), ExitStack() as stack:
        if rule._project:
            for module in list(rule._project.modules.values()):
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
        with suppress(pickle.PicklingError, TypeError, AttributeError):
            return cloudpickle.dumps(rule)
        stack.close()  # A variable holds a connection or the like, so the worker uses its own module.
        try:
            return cloudpickle.dumps(rule)
        except (pickle.PicklingError, TypeError, AttributeError) as error:
            raise WiserError(
                f"What the rule '{name_of(rule)}' has learned cannot be sent to workers ({error}). "
                "Keep it as plain values, or run without workers."
            ) from None


def _voter_elsewhere(settings: Settings, fitted: dict[str, bytes], expected: list[str]) -> Voter:
    experiment = Experiment(settings)
    if differing := sorted({*_active_rules(experiment)} ^ {*expected}):
        raise WiserError(
            f"On a worker, these rules are not as they are here: {', '.join(differing)}. "
            "Give it the same packages, and their files at the same paths."
        )
    voter = Voter(experiment)
    for position, rule in enumerate(voter.applier.rules):
        if name_of(rule) in fitted:
            with rule._project.entered() if rule._project else nullcontext():
                voter.applier.rules[position] = learned = pickle.loads(fitted[name_of(rule)])
            vars(learned)["_project"] = rule._project
            voter.applier.unfitted.remove(name_of(rule))
    return voter
