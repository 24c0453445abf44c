"""The first pass of labelling: each shard is tokenised and voted on, unless an earlier run has done so."""

import functools
import itertools
import json
import logging
import uuid
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from wiser_ext.core.cache import filling
from wiser_ext.core.errors import WiserError
from wiser_ext.core.paths import original_path
from wiser_ext.core.progress import Heartbeat
from wiser_ext.core.watching import file_stamp, user_modules
from wiser_ext.data.document import Document
from wiser_ext.data.drafts import Draft
from wiser_ext.data.tokenizers import pipeline_identity
from wiser_ext.experiments.experiment import CACHED_SHARDS, Experiment
from wiser_ext.experiments.parallel.pool import Pool, Workers, open_pool
from wiser_ext.experiments.parallel.shard_store import ShardStore, add_part, clear_shards, digest_of, unpack
from wiser_ext.experiments.parallel.shipping import may_travel
from wiser_ext.experiments.voted_shards import StoredShard, VotedShard
from wiser_ext.rules.applier import Applier, learns, warn_of_left_out
from wiser_ext.rules.base import name_of

logger = logging.getLogger(__name__)

Shards = dict[str, list[VotedShard]]


class _Task(NamedTuple):
    split: str
    number: int
    drafts: list[Draft]


class Voter:
    """Rules that learn from text learn from `corpus`, the first training shard."""

    def __init__(self, experiment: Experiment, corpus: list[Draft]) -> None:
        self.experiment, supervision = experiment, experiment.supervision
        self.applier = Applier(
            supervision.loaded_rules,
            supervision.entity_types,
            supervision.spacy_model,
            lambda: experiment.finish("train", 0, corpus),
            cache=True,
        )

    def vote(self, task: _Task) -> VotedShard:
        with filling(task.number < CACHED_SHARDS):
            documents: list[Document] = self.experiment.finish(*task)
            if task[:2] == ("train", 0):
                voted = self.applier.apply_to_corpus(documents)
            else:
                voted = self.applier.apply(documents, [task.split == "train"] * len(documents))
        kept, excluded = self.experiment.supervision.without_excluded(voted)
        return VotedShard(kept, excluded, sorted(map(original_path, self.applier.files)))

    def vote_and_pack(self, task: _Task) -> tuple[bytes, list[str]]:
        shard = self.vote(task)
        return shard.packed(), shard.summary().files


@contextmanager
def voting(
    experiment: Experiment, with_test: bool, folder: Path, workers: Workers
) -> Iterator[tuple[Pool, Shards]]:
    """The workers, and each split's shards. Those on disk are in `folder`."""
    paths = experiment.given_paths(with_test)
    streams = {split: experiment.reader_of(split).shards(path) for split, path in paths.items()}
    starts = {split: list(itertools.islice(stream, 2)) for split, stream in streams.items()}
    rules = experiment.supervision.loaded_rules
    corpus = starts["train"][0] if any(map(learns, rules)) else []
    _announce(experiment, is_sampled=bool(corpus) and len(starts["train"]) > 1)
    run = _Run(Voter(experiment, corpus), folder, corpus)

    def tasks(split: str) -> Iterator[_Task]:
        return (_Task(split, *pair) for pair in enumerate(itertools.chain(starts.pop(split), streams[split])))

    held = [] if workers.are_elsewhere else [split for split in paths if len(starts[split]) == 1]
    waiting = (task for split in paths for task in tasks(split))
    if workers.scheduler is not None:  # The first shard shows which files the rules open as they run.
        run.vote(Pool(run.voter), itertools.islice(waiting, 1), held)
    make_voter = functools.partial(_voter_elsewhere, experiment.data_config(), corpus, _roll_call(experiment))
    with open_pool(workers, run.voter, make_voter, filter(may_travel, run.files)) as pool:
        run.vote(pool, waiting, held)
        run.report()
        yield pool, run.shards
    run.tidy()


class _Run:
    def __init__(self, voter: Voter, folder: Path, corpus: list[Draft]) -> None:
        self.voter, self._folder = voter, folder
        experiment, supervision = voter.experiment, voter.experiment.supervision
        self.shards: Shards = {}
        self.files = set(supervision.files)
        self._stamp = functools.cache(file_stamp)
        self._skipped = self._done = 0
        self._opaque = [name for name, key in voter.applier.fingerprints.items() if key is None]
        self._store = ShardStore(
            folder,
            [
                experiment.vote_settings(),
                voter.applier.fingerprints,
                {file: self._stamp(file) for file in sorted(self.files | user_modules())},
                pipeline_identity(supervision.spacy_model),
                digest_of(corpus),
                not all(rule.is_cacheable for rule in supervision.loaded_rules) and uuid.uuid4().hex,
            ],
        )

    def vote(self, pool: Pool[Voter], tasks: Iterator[_Task], held: list[str]) -> None:
        paths: deque[Path] = deque()
        heartbeat = Heartbeat()

        def unfinished() -> Iterator[_Task]:
            for task in tasks:
                shards = self.shards.setdefault(task.split, [])
                if task.split in held:
                    shards.append(self.voter.vote(task))
                    continue
                shards.append(StoredShard(path := self._store.path_of(task.drafts, task.split)))
                if self._is_finished(path):
                    self._skipped += 1
                else:
                    paths.append(path)
                    yield task

        for content, files in pool.map(Voter.vote_and_pack, unfinished()):
            self.files.update(files)
            stamps = json.dumps({file: self._stamp(file) for file in files}).encode()
            self._store.put(paths.popleft(), add_part(content, "files.json", stamps))
            self._done += 1
            heartbeat.log("Shards that the rules have run on: %d", self._done + self._skipped)

    def report(self) -> None:
        if self._skipped:
            logger.info(
                "Skipped %d of %d shards, which an earlier run finished.",
                self._skipped,
                self._skipped + self._done,
            )
        if self._skipped and self._opaque:
            logger.warning(
                "What %s read cannot all be seen. If it has changed since the interrupted run, pass --force.",
                ", ".join(self._opaque),
            )

    def tidy(self) -> None:
        """After a whole run, shards are kept only if any change to a rule's inputs would be seen."""
        used = {
            shard.source
            for split in self.shards.values()
            for shard in split
            if isinstance(shard, StoredShard)
        }
        clear_shards(self._folder, keeping=() if self._opaque else used)

    def _is_finished(self, path: Path) -> bool:
        if not self._store.is_whole(path):
            return False
        stamps = json.loads(unpack(path, "files.json"))
        self.files.update(stamps)
        return all(self._stamp(file) == stamp for file, stamp in stamps.items())


def _announce(experiment: Experiment, is_sampled: bool) -> None:
    if rules := experiment.supervision.loaded_rules:
        logger.info("Applying %d rules.", len(rules))
    warn_of_left_out(rules)
    if is_sampled:
        logger.warning(
            "These rules learn from the first %s characters alone, which --shard-size sets: %s.",
            f"{experiment.reader.shard_size:,}",
            ", ".join(name_of(rule) for rule in rules if learns(rule)),
        )


def _roll_call(experiment: Experiment) -> list[str]:
    return [name_of(rule) for rule in experiment.supervision.loaded_rules if not rule.left_out_because]


def _voter_elsewhere(config: dict[str, Any], corpus: list[Draft], expected: list[str]) -> Voter:
    experiment = Experiment.from_config(config)
    if differing := sorted({*_roll_call(experiment)} ^ {*expected}):
        raise WiserError(
            f"On a worker, these rules are not as they are here: {', '.join(differing)}. "
            "Give it the same packages, and their files at the same paths."
        )
    return Voter(experiment, corpus)
