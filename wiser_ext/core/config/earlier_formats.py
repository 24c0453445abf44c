"""How to read what earlier releases stored. Nothing here is needed for what this release writes."""

import base64
import copy
import json
import re
import shutil
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from wiser_ext.core.cache import content_key
from wiser_ext.core.config.loading import Config
from wiser_ext.core.config.sections import transformer_sections, with_tokenizer_version
from wiser_ext.core.errors import WiserError
from wiser_ext.core.paths import cache_root
from wiser_ext.core.storage import read_json

_CONTEXTUAL_HMM = "contextual_hmm"
# AllenNLP writes meta.json itself, so these mark its folders and its archives as later than version 1.
ALLENNLP_MARK, FORMAT_FILE = "vocabulary/.wiser_format_2", "wiser_meta.json"
# What a run wrote whose meta.json lists no files: one of version 1, or of `allennlp train`.
_OF_EACH_ROUND = """metrics.json metrics_epoch_*.json weights_epoch_*.safetensors log/*/events.out.tfevents.*
    training_state_epoch_*.safetensors""".split()
_TRAINING_OUTPUTS = [
    *"model.tar.gz best.th model_state_e*.th training_state_e*.th out.log out_worker*.log".split(),
    *(f"vocabulary/{name}.txt" for name in ("non_padded_namespaces", "labels", "tokens", "token_characters")),
    *("vocabulary/.lock", "vocabulary/.wiser_*", *_OF_EACH_ROUND),
    *(f"round_[0-9]*/{name}" for name in (*_OF_EACH_ROUND, "best.safetensors", "pseudo_labels.jsonl")),
]
_ALLENNLP_OUTPUTS = """labels/stored_rules.json labels/rule_files/**/* labels/concepts.json
    labels/uncorrected.parquet vocabulary/rules.txt""".split()


def is_first_version(folder: Path) -> bool:
    """Of an unpacked archive, or of a folder of `allennlp train`."""
    if any(folder.glob("*.th")):
        return not any((folder / mark).exists() for mark in (ALLENNLP_MARK, FORMAT_FILE))
    return (folder / "meta.json").exists() and read_json(folder / "meta.json").get("format_version") == 1


def with_first_defaults(config: Config) -> Config:
    """A config of format version 1, with the defaults that have changed since written out."""
    config = copy.deepcopy(config)
    for key in ("dataset_reader", "validation_dataset_reader"):
        if config.get(key) is not None:
            config[key] = reader_with_first_defaults(config[key])
    for _, embedder in transformer_sections(config):
        embedder.setdefault("tokenizer_kwargs", {"do_lower_case": None})
        embedder.setdefault("precision", "fp32")
    return config


def reader_with_first_defaults(section: Any) -> Any:
    reader = {"type": section} if isinstance(section, str) else section
    if not isinstance(reader, dict):
        return section
    return reader | {"tokenizer_version": reader.get("tokenizer_version", 1)}


def with_stored_tokenizer(config: Config) -> Config:
    """What is stored now names its tokenizer's version, and what was stored before had version 2."""
    return with_tokenizer_version(config, 2)


def stored_reader(section: Any) -> Any:
    return with_stored_tokenizer({"dataset_reader": section})["dataset_reader"]


def without_contextual_hmm(reader: Mapping[str, Any]) -> dict[str, Any]:
    """A reader's keys. `contextual_hmm` is the adaptive HMM, but it had a `model_name`, and no grid."""
    section = reader.get("label_model")
    model = {"type": section} if isinstance(section, str) else section
    if not isinstance(model, Mapping) or model.get("type") != _CONTEXTUAL_HMM:
        return dict(reader)
    converted = {**reader, "label_model": _without_model_name(model) | {"type": "adaptive_hmm"}}
    grid = reader.get("grid_search")
    if grid is True:
        converted["grid_search"] = False
    elif isinstance(grid, Mapping):
        converted["grid_search"] = _without_model_name(grid)
    return converted


def stored_label_model(content: dict[str, Any]) -> dict[str, Any]:
    """A stored contextual HMM is an adaptive one that ignores the rules that it was fitted without."""
    if content["type"] != _CONTEXTUAL_HMM:
        return content
    return content | {
        "type": "adaptive_hmm",
        "settings": _without_model_name(content["settings"]),
        "muted_rules": [*content.get("muted_rules", []), *content["state"]["junk_rules"]],
        "state": content["state"]["votes"],
    }


def _without_model_name(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if key != "model_name"}


def unhide_rules(folder: Path, target: Path) -> None:
    """An archive of version 2 has these as hidden files of its vocabulary."""
    for name in ("rules/stored_rules.json", "rules/label_model.json", "concepts.json"):
        if (hidden := folder / "vocabulary" / f".wiser_{Path(name).name}").exists():
            (target / name).parent.mkdir(exist_ok=True)
            shutil.copyfile(hidden, target / name)


def earlier_asset(assets: Path | None, name: str, *settings: object) -> Path | None:
    """Versions 1 and 2 keep a file's own path in the config, and its copy under a digest of its settings."""
    path = assets and assets / name.format(content_key(*settings)[:12])
    return path if path and path.exists() else None


def embedded_files(stored_rules: Mapping[str, Any]) -> dict[str, bytes]:
    """Stored rules of version 1 hold their files, by absolute paths."""
    files = {name: base64.b64decode(text) for name, text in stored_rules["files"].items()}
    if any(".." in Path(name).parts for name in (*files, *stored_rules["folders"])):
        raise ValueError("a path points outside")
    return files


def cached_answer(key: str) -> str | None:
    """Version 2 kept a language model's answers in the cache's folder, each behind a checksum."""
    path = cache_root() / "llm" / key[:2] / key
    entry = path.read_bytes() if path.is_file() else b""
    is_whole = entry[:4] == zlib.crc32(entry[4:]).to_bytes(4, "little")
    return json.loads(entry[4:])["answer"] if is_whole else None


def remove_earlier_cache() -> None:
    """All its entries but those answers."""
    for path in cache_root().glob("*/??/*"):
        if (
            re.fullmatch(rf"{re.escape(path.parent.name)}[0-9a-f]{{62}}", path.name)
            and path.parts[-3] != "llm"
        ):
            path.unlink(missing_ok=True)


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
    labels = ["metrics.json", "label_model.json", *(f"{split}.parquet" for split in splits)]
    if is_label:
        patterns = [*labels, "rules.json"]
    else:
        places = ("labels", "round_[0-9]*/labels")
        namespaces = re.findall(r'"namespace": "(\w+)"', json.dumps(config))
        patterns = [
            *_TRAINING_OUTPUTS,
            *(_ALLENNLP_OUTPUTS if command == "allennlp" else []),
            *(f"{place}/{name}" for place in places for name in labels),
            *(f"vocabulary/{name}.txt" for name in namespaces),
        ]
    found = (path for pattern in (*patterns, "config.json", "report.html") for path in folder.glob(pattern))
    return [path.relative_to(folder).as_posix() for path in found if not path.is_dir()]
