"""Reads the tasks that earlier releases made."""

from pathlib import Path

from wiser_ext.core.config.loading import Config
from wiser_ext.core.paths import expand_path

TASK_RECORD = ".wiser_task.json"  # Only `wiser init` writes it.


def with_gold_as_answers(config: Config) -> Config:
    """`wiser init` used to give the text's gold as a rule, which taught nothing about new text."""
    reader = config["dataset_reader"]
    rules = reader.get("rules")
    own_file = reader.get("schema") or reader.get("corrections")
    if not (isinstance(rules, list) and isinstance(own_file, str)):
        return config
    gold_rule = {"type": "partial_labels", "name": "gold", "path": config.get("train_data_path")}
    others = [rule for rule in rules if not (isinstance(rule, dict) and gold_rule.items() <= rule.items())]
    is_used = len(others) < len(rules) and "gold" not in (reader.get("exclude_rules") or [])
    if not (is_used and Path(expand_path(own_file)).with_name(TASK_RECORD).exists()):
        return config
    return config | {"dataset_reader": reader | {"rules": others, "learn_from_gold": True}}
