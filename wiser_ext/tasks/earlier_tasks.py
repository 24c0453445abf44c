"""Reads the tasks that earlier releases made."""

from typing import Any

from wiser_ext.core.config.loading import Config
from wiser_ext.core.paths import expand_path

TASK_RECORD = ".wiser_task.json"  # Only `wiser init` writes it.


def with_gold_as_answers(config: Config) -> Config:
    """`wiser init` used to give the text's gold as a rule, which taught nothing about new text."""
    reader = config.get("dataset_reader")
    if not isinstance(reader, dict) or not _is_made_by_init(reader):
        return config
    rules = reader.get("rules")
    if not isinstance(rules, list) or "gold" in (reader.get("exclude_rules") or []):
        return config
    gold_rule = {"type": "partial_labels", "name": "gold", "path": config.get("train_data_path")}
    others = [rule for rule in rules if not (isinstance(rule, dict) and gold_rule.items() <= rule.items())]
    if len(others) == len(rules):
        return config
    return config | {"dataset_reader": reader | {"rules": others, "learn_from_gold": True}}


def _is_made_by_init(reader: dict[str, Any]) -> bool:
    file_in_task = reader.get("schema") or reader.get("corrections")
    return isinstance(file_in_task, str) and expand_path(file_in_task).with_name(TASK_RECORD).exists()
