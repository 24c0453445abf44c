"""What a run wrote whose meta.json lists no files: one of format version 1, or of `allennlp train`."""

import json
import re
from collections.abc import Iterable
from pathlib import Path

from wiser_ext.core.errors import WiserError
from wiser_ext.core.storage import read_json

_TRAINING_OUTPUTS = (
    *("model.tar.gz", "best.th", "model_state_e*.th", "training_state_e*.th", "out.log", "out_worker*.log"),
    *(
        "vocabulary/non_padded_namespaces.txt",
        "vocabulary/.lock",
        "vocabulary/.wiser_*",
        "log/*/events.out.tfevents.*",
    ),
    *("vocabulary/labels.txt", "vocabulary/tokens.txt", "vocabulary/token_characters.txt"),
    *(
        "round_[0-9]*/best.safetensors",
        "round_[0-9]*/pseudo_labels.jsonl",
        "round_[0-9]*/log/*/events.out.tfevents.*",
    ),
    *(
        f"{folder}{name}"
        for folder in ("", "round_[0-9]*/")
        for name in (
            "metrics.json",
            "metrics_epoch_*.json",
            "weights_epoch_*.safetensors",
            "training_state_epoch_*.safetensors",
        )
    ),
)


def label_files(splits: Iterable[str]) -> list[str]:
    return ["metrics.json", "label_model.json", *(f"{split}.parquet" for split in splits)]


def unlisted_outputs(folder: Path, command: object) -> list[str]:
    try:
        config = dict(read_json(folder / "config.json"))
    except (WiserError, TypeError, ValueError):
        config = {}
    is_label = command == "label"
    uses_test = (
        is_label
        or config.get("evaluate_on_test")
        or "test" in (config.get("datasets_for_vocab_creation") or [])
    )
    splits = ["train"]
    if config.get("validation_data_path"):
        splits.append("dev")
    if uses_test and config.get("test_data_path"):
        splits.append("test")
    if is_label:
        patterns = [*label_files(splits), "rules.json"]
    else:
        places = ("labels", "round_[0-9]*/labels")
        namespaces = re.findall(r'"namespace": "(\w+)"', json.dumps(config))
        patterns = [
            *_TRAINING_OUTPUTS,
            *(
                [
                    "labels/stored_rules.json",
                    "labels/rule_files/**/*",
                    "labels/concepts.json",
                    "labels/uncorrected.parquet",
                    "vocabulary/rules.txt",
                ]
                if command == "allennlp"
                else []
            ),
            *(f"{place}/{name}" for place in places for name in label_files(splits)),
            *(f"vocabulary/{name}.txt" for name in namespaces),
        ]
    found = (path for pattern in (*patterns, "config.json", "report.html") for path in folder.glob(pattern))
    return [path.relative_to(folder).as_posix() for path in found if not path.is_dir()]
