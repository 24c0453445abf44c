"""A task's types. The schema remembers renames, so that no file of the user's has to be rewritten."""

import dataclasses
import functools
import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import pydantic

from wiser_ext.core.errors import DataError, WiserError, suggest
from wiser_ext.core.storage import Format, read_json, write_json
from wiser_ext.documents.document import TYPE_SEPARATOR
from wiser_ext.sequences.spans import OUTSIDE

FORMAT = Format("wiser schema", 1)
SCHEMA_FILE = "schema.json"

_KEYS = "123456789"
_LONGEST_NAME = 60


@dataclass(frozen=True)
class EntityType:
    name: str
    description: str = ""
    colour: int = 0  # A place in the page's palette.
    key: str | None = None  # The key that chooses it in the page.
    is_removed: bool = False
    # The choices for each attribute. The first is the usual one, such as "no" for `negated`.
    attributes: dict[str, list[str]] = field(default_factory=dict)
    value: str | None = None  # What its spans are read as: "date", "money", "number" or "quantity".


@dataclass(frozen=True)
class RelationType:
    name: str
    description: str = ""
    heads: tuple[str, ...] = ()  # The types that it may start from. With none, any type may.
    tails: tuple[str, ...] = ()
    window: int = 1  # In how many sentences in a row its two spans lie, at most.
    is_removed: bool = False


@dataclass(frozen=True)
class Schema:
    """The types, and what has become of earlier names. Each change gives a new schema."""

    types: tuple[EntityType, ...] = ()
    renamed: dict[str, str] = field(default_factory=dict)  # The new name may have been renamed in turn.
    is_closed: bool = False  # Whether any other type in a vote or an answer is taken for a typing error.
    default_type: str | None = None  # Of votes that name none: the only type that the task began with.
    relations: tuple[RelationType, ...] = ()

    @classmethod
    def load(cls, path: Path) -> "Schema":
        """The schema in a file, which need not exist yet."""
        if not path.exists():
            return cls()
        content = read_json(path)
        FORMAT.verify(content, path)
        try:
            schema = _adapter().validate_python(content)
        except pydantic.ValidationError as error:
            problem = error.errors()[0]
            place = ".".join(map(str, problem["loc"]))
            raise DataError(f"{path} is damaged at {place}: {problem['msg']}. Fix or restore it.") from None
        if any(schema._latest_name(name) in schema.renamed for name in schema.renamed):
            raise DataError(f"{path} is damaged: its renames go in a circle. Fix or restore it.")
        return schema

    def save(self, path: Path) -> None:
        write_json(path, FORMAT.stamp() | dataclasses.asdict(self))

    @property
    def active(self) -> list[EntityType]:
        return [entity_type for entity_type in self.types if not entity_type.is_removed]

    @property
    def names(self) -> list[str]:
        return [entity_type.name for entity_type in self.active]

    @cached_property
    def new_names(self) -> dict[str, str]:
        """What each earlier name stands for now. That is O if its type is removed."""
        removed = {entity_type.name: OUTSIDE for entity_type in self.types if entity_type.is_removed}
        latest = {name: self._latest_name(name) for name in self.renamed}
        return removed | {name: removed.get(new_name, new_name) for name, new_name in latest.items()}

    def knowing(self, names: Iterable[str]) -> "Schema":
        """With those of these types that it has never heard of, as they are spelt."""
        schema = self
        for name in map(self._latest_name, names):
            if name != OUTSIDE and schema._find(name) is None:
                schema = schema._with_type(EntityType(name, colour=schema._free_colour()))
        return schema

    def closed_to(self, names: Sequence[str]) -> "Schema":
        """With these types, and with a vote for an unknown one as an error from now on."""
        default_type = self.default_type or (names[0] if len(names) == 1 else None)
        return dataclasses.replace(self.knowing(names), is_closed=True, default_type=default_type)

    def with_earlier_names(self, new_names: Mapping[str, str]) -> "Schema":
        """With the renames that a config makes, where the schema has none of its own for those names."""
        schema = self
        for old, new in new_names.items():
            if old not in schema.renamed and schema._latest_name(new) != old:
                schema = schema.knowing([old])._moved(old, schema._latest_name(new))
        return schema

    def add(self, name: str) -> "Schema":
        """A type that was removed comes back, with all its answers."""
        name = self._checked_spelling(name)
        if name in self.renamed:
            new_name = self._latest_name(name)
            raise WiserError(
                f"'{name}' is an earlier name of '{new_name}', and still means that in rules, terms and "
                f"answers. Choose another name, or rename '{new_name}' back."
            )
        known = self._find(name)
        if known is None:
            return self.knowing([name])
        if not known.is_removed:
            raise WiserError(f"There is a type '{name}' already.")
        return self._replacing(known, dataclasses.replace(known, is_removed=False, key=self._free_key()))

    def describe(self, name: str, description: str) -> "Schema":
        known = self._active_type(name)
        return self._replacing(known, dataclasses.replace(known, description=description.strip()))

    def remove(self, name: str) -> "Schema":
        known = self._active_type(name)
        return self._replacing(known, dataclasses.replace(known, is_removed=True, key=None))

    def rename(self, old: str, new: str) -> "Schema":
        """Renaming onto another type merges the two."""
        self._active_type(old)
        new = self._checked_spelling(new, instead_of=old)
        if new == old:
            raise WiserError(f"The type is named '{old}' already.")
        meaning = self._latest_name(new)
        if meaning not in (new, old):
            raise WiserError(
                f"'{new}' is an earlier name of '{meaning}'. To merge the types, rename to '{meaning}'. "
                "Otherwise choose another name."
            )
        target = self._find(new)
        if target is not None and target.is_removed:
            raise WiserError(
                f"'{new}' is a removed type. Add it again to merge them, or choose another name."
            )
        return self._moved(old, new)

    def separate(self, name: str) -> "Schema":
        """Takes a merge back: what was marked under this earlier name is a type of its own again."""
        if name not in self.renamed:
            raise WiserError(f"'{name}' is no earlier name of a type. {suggest(name, self.renamed)}")
        renamed = {old: new for old, new in self.renamed.items() if old != name}
        return dataclasses.replace(self, renamed=renamed).knowing([name])

    def _moved(self, old: str, new: str) -> "Schema":
        is_merge = self._find(new) is not None
        types = tuple(
            dataclasses.replace(entity_type, name=new) if entity_type.name == old else entity_type
            for entity_type in self.types
            if not (is_merge and entity_type.name == old)
        )
        renamed = {name: other for name, other in self.renamed.items() if name != new}
        return dataclasses.replace(self, types=types, renamed=renamed | {old: new})

    def _latest_name(self, name: str) -> str:
        for _ in self.renamed:
            name = self.renamed.get(name, name)
        return name

    def _find(self, name: str) -> EntityType | None:
        return next((entity_type for entity_type in self.types if entity_type.name == name), None)

    def _active_type(self, name: str) -> EntityType:
        known = self._find(name)
        if known is None or known.is_removed:
            raise WiserError(f"There is no type '{name}'. {suggest(name, self.names)}")
        return known

    def _checked_spelling(self, name: str, instead_of: str | None = None) -> str:
        name = " ".join(name.split())
        if self._find(name) is not None:
            return name
        if name == OUTSIDE or not re.fullmatch(rf"\w[^{TYPE_SEPARATOR},]{{0,{_LONGEST_NAME}}}", name):
            raise WiserError("Give the type a short name other than O, with no comma or bar, such as Drug.")
        for other in self.names:
            if other.casefold() == name.casefold() and other != instead_of:
                raise WiserError(f"There is a type '{other}' already.")
        return name

    def _with_type(self, entity_type: EntityType) -> "Schema":
        keyed = dataclasses.replace(entity_type, key=self._free_key())
        return dataclasses.replace(self, types=(*self.types, keyed))

    def _replacing(self, old: EntityType, new: EntityType) -> "Schema":
        types = tuple(new if entity_type is old else entity_type for entity_type in self.types)
        return dataclasses.replace(self, types=types)

    def _free_key(self) -> str | None:
        taken = {entity_type.key for entity_type in self.types}
        return next((key for key in _KEYS if key not in taken), None)

    def _free_colour(self) -> int:
        taken = {entity_type.colour for entity_type in self.types}
        return next(colour for colour in itertools.count() if colour not in taken)


@functools.cache
def _adapter() -> "pydantic.TypeAdapter[Schema]":
    return pydantic.TypeAdapter(Schema)
