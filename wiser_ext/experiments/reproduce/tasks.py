"""The configs and seeds of each profile."""

from collections.abc import Mapping
from dataclasses import dataclass

from wiser_ext.experiments.reproduce.published import BC5CDR, LAPTOP, NCBI, SRL

PAPER, CLEAN = "paper", "clean"


@dataclass(frozen=True)
class Task:
    config: str  # Gives the data and the tagger.
    tracks: Mapping[str, str]  # The config that gives each track's rules. The taggers train on the first.
    dictionaries: str | None = None


@dataclass(frozen=True)
class Profile:
    tasks: Mapping[str, Task]
    seeds: int
    linked_hmm_seeds: int


def _tasks(ner_config: str, srl_config: str) -> dict[str, Task]:
    folders = {
        NCBI: ("ncbi", "ncbi-disease"),
        BC5CDR: ("bc5cdr", "bc5cdr"),
        LAPTOP: ("laptop", "laptop-review"),
    }
    tasks = {
        name: Task(
            f"configs/{configs}/{ner_config}.jsonnet",
            {track: f"configs/{configs}/{track}_track.jsonnet" for track in (PAPER, CLEAN)},
            f"$WISER_DATA/dictionaries/{data}",
        )
        for name, (configs, data) in folders.items()
    }
    srl = f"configs/srl/{srl_config}.jsonnet"
    return tasks | {SRL: Task(srl, {CLEAN: srl})}


PROFILES = {
    "cpu": Profile(_tasks("paper_track", "ewt"), seeds=1, linked_hmm_seeds=3),
    "paper": Profile(_tasks("paper_budget", "ontonotes"), seeds=5, linked_hmm_seeds=5),
}
