"""The configs and seeds of each profile."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from wiser_ext.reproduce.published import BC5CDR, LAPTOP, NCBI, SRL

PAPER, CLEAN = "paper", "clean"
DATA_FOLDERS = {NCBI: "ncbi-disease", BC5CDR: "bc5cdr", LAPTOP: "laptop-review"}
CONFIG_FOLDERS = {NCBI: "ncbi", BC5CDR: "bc5cdr", LAPTOP: "laptop"}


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
    has_own_tagger: bool = False  # Which then takes the place of that in the best configs.

    def with_best_rules(self, track: str) -> "Profile":
        tasks = {}
        for name, folder in CONFIG_FOLDERS.items():
            best, task = f"configs/{folder}/best_{track}.jsonnet", self.tasks[name]
            tasks[name] = replace(
                task, config=task.config if self.has_own_tagger else best, tracks={track: best}
            )
        return replace(self, tasks=tasks)


def _tasks(ner_config: str, srl_config: str) -> dict[str, Task]:
    tasks = {
        name: Task(
            f"configs/{folder}/{ner_config}.jsonnet",
            {track: f"configs/{folder}/{track}_track.jsonnet" for track in (PAPER, CLEAN)},
            f"$WISER_DATA/dictionaries/{DATA_FOLDERS[name]}",
        )
        for name, folder in CONFIG_FOLDERS.items()
    }
    srl = f"configs/srl/{srl_config}.jsonnet"
    return tasks | {SRL: Task(srl, {CLEAN: srl})}


PROFILES = {
    "cpu": Profile(_tasks("paper_track", "ewt"), seeds=1, linked_hmm_seeds=3),
    "paper": Profile(_tasks("paper_budget", "ontonotes"), seeds=5, linked_hmm_seeds=5, has_own_tagger=True),
}
