"""The whole job on the bundled sample."""

from pathlib import Path
from typing import Any, NamedTuple

from wiser_ext.core.config.loading import load_config
from wiser_ext.core.errors import WiserError
from wiser_ext.core.paths import shipped_root
from wiser_ext.core.storage import read_json
from wiser_ext.documents.document import Document
from wiser_ext.tasks.run import LABELS, METRICS, Run
from wiser_ext.tasks.task import Origin
from wiser_ext.workflows.predict import predict
from wiser_ext.workflows.train import train

_SHOWN_SENTENCES = 8


class DemoResult(NamedTuple):
    metrics: dict[str, dict[str, Any]]
    examples: list[Document]


def run_demo(folder: Path, force: bool = False) -> DemoResult:
    """With `force`, it replaces another run in `folder`."""
    root = shipped_root()
    # Whole paths, so that the user's own rules/ or data/ folder is never taken for the sample's.
    paths = {
        "dataset_reader.rules": [str(root / "rules/sample.py")],
        "train_data_path": str(root / "data/sample/train.txt"),
        "validation_data_path": str(root / "data/sample/dev.jsonl"),
        "test_data_path": (test := str(root / "data/sample/test.jsonl")),
    }
    config = load_config(root / "configs/sample/bilstm_crf.jsonnet", paths)
    if not force and Run(folder).config not in ({}, config, Origin(config).load()):
        raise WiserError(
            f"{folder} holds an earlier run. Choose another folder, or pass --force to replace it."
        )
    tagger_metrics = train(config, folder, force=force)
    metrics = {
        "Rules and linked HMM": read_json(folder / LABELS / METRICS),
        "BiLSTM-CRF": tagger_metrics,
    }
    return DemoResult(metrics, predict(folder, test)[:_SHOWN_SENTENCES])
