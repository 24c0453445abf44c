"""The file of a schema, and the types that a config and the answers bring along."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from wiser_ext.answers.file import DEFAULT_FILE, Answers
from wiser_ext.answers.review_state import read_state
from wiser_ext.answers.schema import SCHEMA_FILE, Schema
from wiser_ext.core.errors import WiserError
from wiser_ext.sequences.spans import OUTSIDE

Change = Callable[[Schema], Schema]


def _unchanged(schema: Schema) -> Schema:
    return schema


class SchemaFile:
    """`reader` is the config's section. Without a `path`, the file lies beside the answers."""

    def __init__(self, answers: Answers, reader: Mapping[str, Any], path: Path | None = None) -> None:
        self.answers = answers
        self._reader = reader
        self.path = path or _beside(answers.path or Path(DEFAULT_FILE))

    def read(self, used: Iterable[str] = (), of_rules: Change = _unchanged) -> Schema:
        """`used` are types that are in use, and that the schema is to have even if nobody has listed them.

        `of_rules` adds the rules' attributes and relations first, so that a few answers do not narrow them.
        """
        return self.answers.with_their_structure(of_rules(self._with_types(used)))

    def change(self, change: Change, used: Iterable[str] = (), of_rules: Change = _unchanged) -> Schema:
        """Attributes and relations that rules or answers bring are stored only if the change needs them."""
        used = list(used)
        with self.answers.locked():
            schema = change(self.read(used, of_rules))
            with contextlib.suppress(WiserError):
                schema = change(self._with_types(used))
            # A config's list of types closes the schema only for as long as the config has it.
            dataclasses.replace(schema, is_closed=Schema.load(self.path).is_closed).save(self.path)
        return self.answers.with_their_structure(of_rules(schema))

    def _with_types(self, used: Iterable[str]) -> Schema:
        schema = Schema.load(self.path)
        listed = self._reader.get("entity_types")
        if isinstance(listed, list) and listed:
            schema = schema.closed_to([name for name in listed if isinstance(name, str)])
        if self.answers.path is not None:
            schema = schema.knowing(read_state(self.answers.path)["types"])
        schema = schema.knowing(self.answers.declared_types())
        if not schema.is_closed:
            schema = schema.knowing(self.answers.marked_types())
        schema = schema.knowing(used)
        return schema.with_earlier_names(self._renames_in_config(schema))

    def _renames_in_config(self, schema: Schema) -> dict[str, str]:
        """A `type_map` that renames one of the task's types renames it everywhere, and not just in gold."""
        type_map = self._reader.get("type_map")
        if not isinstance(type_map, dict):
            return {}
        return {
            old: new
            for old, new in type_map.items()
            if old in schema.names
            and old not in type_map.values()
            and isinstance(new, str)
            and new != OUTSIDE
        }


def _beside(answers: Path) -> Path:
    return answers.with_name(SCHEMA_FILE if answers.name == DEFAULT_FILE else f"{answers.stem}.{SCHEMA_FILE}")
