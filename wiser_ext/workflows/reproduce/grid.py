"""The runs behind the linked HMM paper's tables: votes, then label models, then taggers."""

import hashlib
import logging
import math
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

from wiser_ext.core.cache import content_key
from wiser_ext.core.config.loading import Config, Overrides, load_config
from wiser_ext.core.errors import WiserError
from wiser_ext.core.paths import expand_path
from wiser_ext.documents.readers import read_documents
from wiser_ext.documents.terms.ontologies import has_vocabularies
from wiser_ext.rules import Rule
from wiser_ext.rules.base import name_of
from wiser_ext.rules.built_in.umls import umls_files
from wiser_ext.rules.modules import module_text
from wiser_ext.sequences.metrics import SpanScorer
from wiser_ext.tasks.experiment import Experiment
from wiser_ext.tasks.settings import SPLIT_NAMES
from wiser_ext.workflows.label import label
from wiser_ext.workflows.reproduce.cells import Cell, results_of
from wiser_ext.workflows.reproduce.published import SRL, SUPERVISED
from wiser_ext.workflows.reproduce.tasks import PAPER, Profile, StandIns

logger = logging.getLogger(__name__)

Metrics = dict[str, Any]


class Grid:
    """Each stage reads the posterior datasets of the one before it, so rules run once for each track."""

    def __init__(
        self, folder: Path, profile: Profile, overrides: Overrides = None, grid_search: bool = True
    ) -> None:
        self.folder = folder
        self.profile = profile
        self.overrides = overrides
        self._grid_search = grid_search
        self._experiments: dict[tuple[str, str], Experiment] = {}

    def with_profile(self, profile: Profile) -> "Grid":
        return Grid(self.folder, profile, self.overrides, self._grid_search)

    def runnable(self, tasks: Iterable[str]) -> tuple[list[str], list[str]]:
        """The tasks whose corpora are there, and a note for each other one and each rule that is left out."""
        available = []
        notes = []
        for task in tasks:
            try:
                self.experiment(task).data_files()
            except WiserError as error:
                logger.warning("%s is not run. %s", task, error)
                notes.append(f"{task} was not run: its corpus is missing. See `wiser data fetch`.")
                continue
            available.append(task)
            if left_out := [name_of(rule) for rule in self.rules(task) if rule.left_out_because]:
                note = f"{task} ran without {', '.join(left_out)}, for want of a licensed resource."
                notes.append(
                    note + "".join(f" {stand_in.description} stood in." for stand_in in self._stand_ins(task))
                )
        if not available:
            raise WiserError("No corpus of this table is under $WISER_DATA. See `wiser data fetch`.")
        return available, notes

    def experiment(self, task: str, track: str | None = None) -> Experiment:
        key = (task, track or self.main_track(task))
        if key not in self._experiments:
            self._experiments[key] = Experiment.from_config(self._config(*key))
        return self._experiments[key]

    def main_track(self, task: str) -> str:
        return next(iter(self.profile.tasks[task].tracks))

    def rules(self, task: str, track: str | None = None) -> list[Rule]:
        supervision = self.experiment(task, track).supervision
        excluded = supervision.exclude_rules
        return [
            rule for rule in supervision.loaded_rules if not rule.helper and name_of(rule) not in excluded
        ]

    def label_models(self, runs: Iterable[tuple[str, str, str]]) -> dict[tuple[str, str, str], Metrics]:
        """Each label model's metrics, by task, track and name."""
        runs = list(runs)
        results_of({run[:2]: self._votes(*run[:2]) for run in runs})
        return results_of({run: self._labels(*run) for run in runs})

    def taggers(self, tasks: list[str], methods: list[str]) -> dict[tuple[str, str], list[Metrics]]:
        """Each seed's metrics, by task and method. A method is a label model, or the supervised benchmark."""
        label_models = [method for method in methods if method != SUPERVISED]
        self.label_models((task, self.main_track(task), model) for model in label_models for task in tasks)
        counts = dict.fromkeys(methods, self.profile.seeds) | {"linked_hmm": self.profile.linked_hmm_seeds}
        # Tasks vary fastest, so that two processes do not both encode the same corpus.
        cells = {
            (task, method, seed): self._tagger(task, method, seed)
            for method in reversed(methods)
            for seed in range(1, counts[method] + 1)
            for task in tasks
        }
        results: dict[tuple[str, str], list[Metrics]] = {}
        for (task, method, seed), metrics in results_of(cells).items():
            results.setdefault((task, method), []).append(metrics | {"seed": seed})
        return results

    def _config(self, task: str, track: str) -> Config:
        configs = self.profile.tasks[task]
        config = load_config(configs.config)
        reader = load_config(configs.tracks[track])["dataset_reader"]
        for key in ("rules", "exclude_rules"):
            config["dataset_reader"][key] = reader.get(key, [])
        config["dataset_reader"]["rules"] += [stand_in.module for stand_in in self._stand_ins(task)]
        return load_config(config, self.overrides)

    def _stand_ins(self, task: str) -> list[StandIns]:
        """The rules that take UMLS's place, if that is absent and the open vocabularies are not."""
        stand_ins = self.profile.tasks[task].stand_ins
        return [stand_ins] if stand_ins and not umls_files() and has_vocabularies("diseases", "drugs") else []

    def _votes(self, task: str, track: str) -> Cell:
        config = {
            key: value
            for key, value in self._config(task, track).items()
            if key.endswith(("_reader", "_path"))
        }
        config["dataset_reader"] |= {"label_model": "majority_vote", "grid_search": False}
        experiment = self.experiment(task, track)
        dictionaries = self.profile.tasks[task].dictionaries
        files = [
            *experiment.data_files().values(),
            *(expand_path(dictionaries).glob("*") if dictionaries else []),
        ]
        settings = [
            config,
            [module_text(module) for module in experiment.supervision.rules if isinstance(module, str)],
            [name_of(rule) for rule in self.rules(task, track) if rule.left_out_because],
            digest(files),
        ]
        return Cell(self.folder, f"{task}_{track}_votes", settings, partial(label, config), keeps_files=True)

    def _labels(self, task: str, track: str, model: str) -> Cell:
        votes = self._votes(task, track)
        reader = self._config(task, track)["dataset_reader"]
        section = {
            "type": "posterior",
            "entity_types": reader.get("entity_types"),
            # The paper track's phrase linker lists entities, and so may make them.
            "label_model": {"type": model, "promote_links": True}
            if (model, track) == ("adaptive_hmm", PAPER)
            else model,
            "grid_search": reader.get("grid_search", self._grid_search),
        }
        compute = partial(label, {"dataset_reader": section} | _paths(votes))
        return Cell(
            self.folder,
            f"{task}_{track}_{model}",
            [_output_digest(votes), section],
            compute,
            keeps_files=True,
        )

    def _tagger(self, task: str, method: str, seed: int) -> Cell:
        track = self.main_track(task)
        data = self._votes(task, track) if method == SUPERVISED else self._labels(task, track, method)
        config = self._config(task, track)
        config.update(random_seed=seed, pytorch_seed=seed, evaluate_on_test=True)
        shared = ("token_indexers", "split_sentences", "max_instances", "sample_seed")
        reader = {key: value for key, value in config["dataset_reader"].items() if key in shared}
        config["dataset_reader"] = reader | {"type": "posterior", "use_gold": method == SUPERVISED}

        if method == SUPERVISED:
            config["model"].pop("entity_bias", None)

        def compute(folder: Path) -> Metrics:
            from wiser_ext.workflows.train import train

            run = config | _paths(data)
            run = _on_dev_gold(run) if (task, method) == (SRL, SUPERVISED) else run
            metrics = train(run, folder, recover=True)
            return metrics | {"counts": _span_counts(folder, run["test_data_path"])}

        return Cell(self.folder, f"{task}_{method}_seed{seed}", [_output_digest(data), config], compute)


def digest(paths: Iterable[Path]) -> str:
    files = [file for path in paths for file in [path, *path.rglob("*")] if file.is_file()]
    return content_key(sorted(hashlib.sha256(file.read_bytes()).hexdigest() for file in files))


def _output_digest(cell: Cell) -> str:
    """A digest of the cell's datasets. An edit that changes no vote then runs no later stage again."""
    cell.result()
    return digest(cell.folder.glob("*.parquet"))


def _paths(cell: Cell) -> dict[str, str]:
    folder = cell.folder.resolve()
    return {f"{name}_data_path": str(folder / f"{split}.parquet") for split, name in SPLIT_NAMES.items()}


def _span_counts(run: Path, path: str) -> list[list[int]]:
    """The right, predicted and gold spans of each document."""
    from wiser_ext.taggers.inference.loading import load_tagger

    documents = read_documents(path)
    counts = []
    for document, tagged in zip(documents, load_tagger(run).predict(documents), strict=True):
        scorer = SpanScorer()
        scorer.add(tagged.predicted_spans or [], document.spans or [], document.unaligned_spans)
        counts.append([scorer.right.total(), scorer.predicted.total(), scorer.gold.total()])
    return counts


def _on_dev_gold(config: Config) -> Config:
    """The paper's baseline for SRL. The dev split is small, so it is repeated to give as many updates."""
    loader = config["data_loader"]
    batch_size = loader.get("batch_size") or loader["batch_sampler"]["batch_size"]
    batches = math.ceil(len(read_documents(config["train_data_path"])) / batch_size)
    changes = {"train_data_path": config["validation_data_path"], "data_loader.batches_per_epoch": batches}
    return load_config(config, changes | {"validation_data_path": None})
