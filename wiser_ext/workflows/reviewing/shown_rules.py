"""The rules behind the labels that a review shows, for suggesting inner spans, attributes and relations."""

import logging
from functools import cached_property
from pathlib import Path

from wiser_ext.answers.schema import Schema
from wiser_ext.core.errors import WiserError
from wiser_ext.core.storage import read_json
from wiser_ext.learner.structure.schema import with_structure_of_rules
from wiser_ext.rules.base import Rule, name_of
from wiser_ext.rules.earlier_data import with_current_data
from wiser_ext.rules.stored import RULES_FILE, rule_of_data
from wiser_ext.tasks.experiment import Experiment
from wiser_ext.tasks.task import Origin

logger = logging.getLogger(__name__)


class ShownRules:
    """They are built only when they are asked for, which is never in a flat task.

    Python rules run only if `task` is given, since opening a stored run must run no code.
    """

    def __init__(self, labels: Path, task: Origin | None) -> None:
        content = read_json(labels / RULES_FILE) if (labels / RULES_FILE).exists() else {}
        excluded = content.get("excluded", [])
        self._entries = [entry for entry in content.get("rules", []) if entry["name"] not in excluded]
        self._task = task

    def added_to(self, schema: Schema) -> Schema:
        """The schema with the attributes and the relation types that the rules vote on."""
        if not any(entry.get("is_for_structure") for entry in self._entries):
            return schema
        return with_structure_of_rules(schema, self.built)

    @cached_property
    def built(self) -> list[Rule]:
        entries = with_current_data(self._entries)
        in_python = {entry["name"] for entry in entries if entry["kind"] in ("code", "registered")}
        rules = []
        try:
            rules += [rule_of_data(entry) for entry in entries if entry["kind"] == "stock"]
            if self._task and any(
                entry.get("is_for_structure") for entry in entries if entry["name"] in in_python
            ):
                loaded = Experiment.of(self._task).supervision.loaded_rules
                rules += [rule for rule in loaded if name_of(rule) in in_python]
        except WiserError as error:
            logger.warning("Some rules are left out of the page's suggestions. The cause: %s", error)
        return rules
