"""The configs and seeds of each profile."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from wiser_ext.workflows.reproduce.published import BC5CDR, LAPTOP, NCBI, NER_TASKS, SRL

PAPER = "paper"
CLEAN = "clean"
DATA_FOLDERS = {NCBI: "ncbi-disease", BC5CDR: "bc5cdr", LAPTOP: "laptop-review"}
CONFIG_FOLDERS = {NCBI: "ncbi", BC5CDR: "bc5cdr", LAPTOP: "laptop"}


@dataclass(frozen=True)
class StandIns:
    module: str
    description: str


_STAND_INS = {
    NCBI: StandIns("rules.ncbi_stand_ins", "MeSH's diseases"),
    BC5CDR: StandIns("rules.bc5cdr_stand_ins", "MeSH's diseases and an open list of drugs"),
}


@dataclass(frozen=True)
class Task:
    config: str  # Gives the data and the tagger.
    tracks: Mapping[str, str]  # The config that gives each track's rules. The taggers train on the first.
    dictionaries: str | None = None
    stand_ins: StandIns | None = None  # For UMLS.
    full_network: str | None = None  # A config with Table 6's network, if `config` has a smaller one.


@dataclass(frozen=True)
class Profile:
    tasks: Mapping[str, Task]
    seeds: int
    linked_hmm_seeds: int
    has_own_tagger: bool = False  # If so, it takes the place of the best configs' tagger.

    def on_track(self, track: str) -> "Profile":
        """The profile for comparing label models on one track, in which each has as many seeds."""
        tasks = {
            name: replace(self.tasks[name], tracks={track: self.tasks[name].tracks[track]})
            for name in NER_TASKS
        }
        return replace(self, tasks=tasks, linked_hmm_seeds=self.seeds)

    def with_full_network(self) -> "Profile":
        tasks = {
            name: replace(task, config=task.full_network or task.config) for name, task in self.tasks.items()
        }
        return replace(self, tasks=tasks, seeds=self.linked_hmm_seeds)

    def without_stand_ins(self) -> "Profile":
        return replace(self, tasks={name: replace(task, stand_ins=None) for name, task in self.tasks.items()})

    def with_best_rules(self, track: str) -> "Profile":
        tasks = {}
        for name, folder in CONFIG_FOLDERS.items():
            best = f"configs/{folder}/best_{track}.jsonnet"
            task = self.tasks[name]
            config = task.config if self.has_own_tagger else best
            # The best rules have the open vocabularies already.
            tasks[name] = replace(task, config=config, tracks={track: best}, stand_ins=None)
        return replace(self, tasks=tasks)


def _tasks(ner_config: str, srl_config: str, full_network: str | None = None) -> dict[str, Task]:
    tasks = {
        name: Task(
            f"configs/{folder}/{ner_config}.jsonnet",
            {track: f"configs/{folder}/{track}_track.jsonnet" for track in (PAPER, CLEAN)},
            f"$WISER_DATA/dictionaries/{DATA_FOLDERS[name]}",
            _STAND_INS.get(name),
            full_network and f"configs/{folder}/{full_network}.jsonnet",
        )
        for name, folder in CONFIG_FOLDERS.items()
    }
    srl = f"configs/srl/{srl_config}.jsonnet"
    return tasks | {SRL: Task(srl, {CLEAN: srl})}


PROFILES = {
    "cpu": Profile(_tasks("paper_track", "ewt", "paper_network"), seeds=1, linked_hmm_seeds=3),
    "paper": Profile(_tasks("paper_budget", "ontonotes"), seeds=5, linked_hmm_seeds=5, has_own_tagger=True),
}
