"""Tests the claims made for the Prior Knowledge Layer, on a few gold sentences."""

import itertools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from wiser_ext.core.config.loading import Config, Overrides, load_config
from wiser_ext.core.storage import read_json
from wiser_ext.taggers.inference.network_tagger import load_archive
from wiser_ext.taggers.training.rounds import ROUND_WEIGHTS
from wiser_ext.workflows.evaluate import evaluate
from wiser_ext.workflows.reproduce.cells import Cell, results_of
from wiser_ext.workflows.train import train

SOFTMAX = "Softmax"
PKL = "Softmax + PKL"
CONSTRAINED = "Softmax, constrained"
CRF = "CRF"

_F1 = "f1-measure-overall"
_DEV_SENTENCES = 100
# A run has converged when its dev F1 first reaches this share of its best.
_CONVERGED = 0.95


class Result(NamedTuple):
    """One method's test scores, for one seed."""

    task: str
    sentences: int
    method: str
    seed: int
    weight: float | None
    f1: float
    illegal_transition_rate: float
    epochs_to_converge: int
    pseudo_labelled_f1: float


class _Run(NamedTuple):
    task: str
    sentences: int
    method: str
    seed: int
    weight: float | None = None
    is_search: bool = False

    @property
    def name(self) -> str:
        method = {SOFTMAX: "softmax", PKL: f"pkl{self.weight}", CRF: "crf"}[self.method]
        return f"{self.task}_{self.sentences}_{method}_{'search' if self.is_search else f'seed{self.seed}'}"


@dataclass(frozen=True)
class Study:
    folder: Path
    overrides: Overrides = None
    configs: Mapping[str, Any] = field(
        default_factory=lambda: {
            "LaptopReview": "configs/laptop/few_gold.jsonnet",
            "NCBI": "configs/ncbi/few_gold.jsonnet",
        }
    )
    epochs_by_size: Mapping[int, int] = field(default_factory=lambda: {50: 12, 200: 6})
    seeds: tuple[int, ...] = (1, 2, 3)
    weights: tuple[float, ...] = (0.1, 1.0, 10.0)

    def run(self) -> list[Result]:
        settings = list(itertools.product(self.configs, self.epochs_by_size))
        searches = [
            _Run(task, size, PKL, self.seeds[0], weight, is_search=True)
            for task, size in settings
            for weight in self.weights
        ]
        dev_scores = self._results(searches, self._search)
        best_weight = {
            setting: max(
                (cell for cell in searches if cell[:2] == setting), key=lambda cell: dev_scores[cell]
            ).weight
            for setting in settings
        }
        cells = [
            _Run(task, size, method, seed, best_weight[task, size] if method == PKL else None)
            for seed in self.seeds
            for task, size in settings
            for method in (SOFTMAX, PKL, CRF)
        ]
        return [Result(*row) for rows in self._results(cells, self._measure).values() for row in rows]

    def _results(
        self, cells: Iterable[_Run], compute: Callable[[_Run, Config, Path], Any]
    ) -> dict[_Run, Any]:
        configs = {cell: self._config(cell) for cell in cells}
        return results_of(
            {
                cell: Cell(self.folder, cell.name, config, partial(compute, cell, config))
                for cell, config in configs.items()
            }
        )

    def _config(self, cell: _Run) -> Config:
        config = load_config(
            self.configs[cell.task],
            {
                "dataset_reader.max_instances": cell.sentences,
                "dataset_reader.sample_seed": cell.seed,
                "validation_dataset_reader.max_instances": _DEV_SENTENCES,
                "validation_dataset_reader.sample_seed": 0,
                "random_seed": cell.seed,
                "pytorch_seed": cell.seed,
                "evaluate_on_test": False,
                "trainer.num_epochs": self.epochs_by_size[cell.sentences],
                "trainer.checkpointer": None,
                "model.prior_knowledge": {"weight": cell.weight} if cell.method == PKL else None,
            },
        )
        if cell.method == CRF:
            config["model"]["type"] = "wiser_crf_tagger"
            del config["model"]["prior_knowledge"]
        config = load_config(config, self.overrides)
        return load_config(config, {"trainer.rounds": 0} if cell.is_search else None)

    @staticmethod
    def _search(cell: _Run, config: Config, run: Path) -> float:
        return train(config, run, recover=True)[f"best_validation_{_F1}"]

    @staticmethod
    def _measure(cell: _Run, config: Config, run: Path) -> list[Result]:
        """Round 0 of the run is the method alone, and its best round is the method with pseudo-labelling."""
        best_round = train(config, run, recover=True)["best_round"]
        epochs = range(read_json(run / "round_0/metrics.json")["epoch"] + 1)
        curve = [
            read_json(run / f"round_0/metrics_epoch_{epoch}.json")[f"validation_{_F1}"] for epoch in epochs
        ]
        converged = next(epoch + 1 for epoch in epochs if curve[epoch] >= _CONVERGED * max(curve))

        def test_scores(number: int, overrides: Overrides) -> dict[str, float]:
            weights = run / f"round_{number}" / ROUND_WEIGHTS
            tagger = load_archive(run, overrides=overrides, batch_size=32, weights_file=weights)
            return evaluate(tagger, config["test_data_path"])

        decodings: dict[str, Overrides] = {cell.method: None}
        if cell.method == SOFTMAX:
            decodings[CONSTRAINED] = {"model.constrained_decoding": True}
        results = []
        for method, overrides in decodings.items():
            alone = test_scores(0, overrides)
            after = test_scores(best_round, overrides) if best_round else alone
            scores = (alone[_F1], alone["illegal-transition-rate"], converged, after[_F1])
            results.append(Result(cell.task, cell.sentences, method, cell.seed, cell.weight, *scores))
        return results
