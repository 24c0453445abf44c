"""A task's types. The schema remembers renames, so that no file of the user's has to be rewritten."""

import dataclasses
import functools
import itertools
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import pydantic

from wiser_ext.core.errors import DataError, WiserError, suggest
from wiser_ext.core.limits import WIDEST_WINDOW
from wiser_ext.core.storage import Format, read_json, write_json
from wiser_ext.documents.document import TYPE_SEPARATOR
from wiser_ext.documents.renaming import REMOVED, attribute_key, choice_key, relation_key, unmarked_key
from wiser_ext.sequences.spans import OUTSIDE, Span

FORMAT = Format("wiser schema", 1)
SCHEMA_FILE = "schema.json"

_Value = TypeVar("_Value")

_KEYS = "123456789"
_LONGEST_NAME = 60

NO, YES = "no", "yes"
VALUE_KINDS = ("date", "money", "number", "quantity")
DATE_ORDERS = ("DMY", "MDY", "YMD")

# A flat task's file leaves these out.
_STRUCTURE_KEYS = {
    *("attributes", "value", "removed_attributes", "relations", "is_nested"),
    *("date_order", "decimal_mark", "currency", "flags"),
    *("attribute_descriptions", "renamed_attributes", "renamed_choices", "renamed_relations"),
}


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
    removed_attributes: tuple[str, ...] = ()
    # The attributes of which gold marks only the rare choices. A gold span without one has "no".
    flags: tuple[str, ...] = ()


@dataclass(frozen=True)
class RelationType:
    name: str
    description: str = ""
    heads: tuple[str, ...] = ()  # The types that it may start from. With none, any type may.
    tails: tuple[str, ...] = ()
    window: int = 1  # In how many sentences in a row its two spans lie, at most.
    is_removed: bool = False

    def fits(self, head: Span, tail: Span) -> bool:
        """Whether it may lead from a span of the head's type to one of the tail's."""
        return (not self.heads or head.label in self.heads) and (not self.tails or tail.label in self.tails)


@dataclass(frozen=True)
class Schema:
    """The types, and what has become of earlier names. Each change gives a new schema."""

    types: tuple[EntityType, ...] = ()
    renamed: dict[str, str] = field(default_factory=dict)  # The new name may have been renamed in turn.
    is_closed: bool = False  # Whether any other type in a vote or an answer is taken for a typing error.
    default_type: str | None = None  # Of votes that name none: the only type that the task began with.
    relations: tuple[RelationType, ...] = ()
    is_nested: bool = False  # Whether spans overlap in its gold or its answers.
    date_order: str | None = None  # How a date such as 03/04/05 is read: "DMY", "MDY" or "YMD".
    decimal_mark: str | None = None  # How a number such as 1,234 is read: "." or ",".
    currency: str | None = None  # The code of the currency that a shared sign such as $ stands for.
    attribute_descriptions: dict[str, str] = field(default_factory=dict)
    # These give each earlier name its present one. An attribute has one name, whichever types have it.
    renamed_attributes: dict[str, str] = field(default_factory=dict)
    renamed_choices: dict[str, dict[str, str]] = field(default_factory=dict)  # By attribute. "" is removed.
    renamed_relations: dict[str, str] = field(default_factory=dict)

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
        try:
            schema._check_settings()
        except WiserError as error:
            raise DataError(f"{path}: {error}") from None
        return schema

    def save(self, path: Path) -> None:
        write_json(path, FORMAT.stamp() | dataclasses.asdict(self, dict_factory=_without_unused_keys))

    @property
    def active(self) -> list[EntityType]:
        return [entity_type for entity_type in self.types if not entity_type.is_removed]

    @property
    def names(self) -> list[str]:
        return [entity_type.name for entity_type in self.active]

    @property
    def active_relations(self) -> list[RelationType]:
        return [relation for relation in self.relations if not relation.is_removed]

    @property
    def attribute_names(self) -> list[str]:
        return list(dict.fromkeys(name for entity_type in self.active for name in entity_type.attributes))

    @property
    def has_structure(self) -> bool:
        """Whether the task has nested spans, attributes or relations."""
        return self.is_nested or bool(self.attribute_names or self.active_relations)

    def attributes_of(self, entity_type: str) -> dict[str, list[str]]:
        """The choices for each attribute of a type. A type that the schema lacks has none."""
        known = self._find(entity_type)
        return {} if known is None or known.is_removed else known.attributes

    @cached_property
    def new_names(self) -> dict[str, str]:
        """What each earlier name stands for now. That is O if its type is removed.

        It also holds those of attributes, choices and relation types, as `documents.renaming` reads them.
        """
        removed = {entity_type.name: OUTSIDE for entity_type in self.types if entity_type.is_removed}
        latest = {name: self._latest_name(name) for name in self.renamed}
        of_types = removed | {name: removed.get(new_name, new_name) for name, new_name in latest.items()}
        return of_types | self._new_names_of_attributes() | self._new_names_of_relations()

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

    def with_value(self, entity_type: str, kind: str | None) -> "Schema":
        """Declares what a type's spans are read as. With None, they are text alone."""
        known = self._active_type(entity_type)
        return self._replacing(known, dataclasses.replace(known, value=kind))._check_settings()

    def with_date_order(self, order: str | None) -> "Schema":
        return dataclasses.replace(self, date_order=order and order.upper())._check_settings()

    def with_decimal_mark(self, mark: str | None) -> "Schema":
        return dataclasses.replace(self, decimal_mark=mark)._check_settings()

    def with_currency(self, code: str | None) -> "Schema":
        return dataclasses.replace(self, currency=code and code.upper())._check_settings()

    def knowing_attribute(
        self, entity_type: str, name: str, choices: Iterable[str], is_flag: bool = False
    ) -> "Schema":
        """With an attribute and choices that a rule, gold or an answer brings, unless they were removed."""
        known = self._find(self._latest_name(entity_type))
        name = self.renamed_attributes.get(name, name)
        if known is None or name in known.removed_attributes:
            return self
        renamed = self.renamed_choices.get(name, {})
        listed = [*known.attributes.get(name, []), *(renamed.get(choice, choice) for choice in choices)]
        united = list(dict.fromkeys(choice for choice in listed if choice != REMOVED))
        if united == known.attributes.get(name, []):
            return self
        flags = (*known.flags, name) if is_flag else known.flags
        changed = dataclasses.replace(known, attributes=known.attributes | {name: united}, flags=flags)
        return self._replacing(known, changed)

    def add_attribute(self, entity_type: str, name: str, choices: Sequence[str]) -> "Schema":
        """Gives a type an attribute, or more choices for one. The first of `choices` becomes the usual one.

        An attribute or a choice that was removed comes back, with all its answers.
        """
        known = self._active_type(entity_type)
        name = _checked_name(name, "attribute", self.attribute_names, self.renamed_attributes)
        earlier = known.attributes.get(name, [])
        renamed = {
            old: new for old, new in self.renamed_choices.get(name, {}).items() if new or old not in choices
        }
        checked = [_checked_name(choice, "choice", self._choices_of(name), renamed) for choice in choices]
        # One more choice is no reason to change which is the usual one.
        united = list(dict.fromkeys([*checked, *earlier] if len(checked) > 1 else [*earlier, *checked]))
        if len(united) < 2:
            raise WiserError(f"Give '{name}' at least two choices, with the usual one first, such as no,yes.")
        changed = dataclasses.replace(
            known,
            attributes=known.attributes | {name: united},
            removed_attributes=tuple(other for other in known.removed_attributes if other != name),
        )
        return self._replacing(known, changed)._with_renamed_choices(name, renamed)

    def describe_attribute(self, name: str, description: str) -> "Schema":
        _check_among(name, "attribute", self.attribute_names)
        descriptions = self.attribute_descriptions | {name: description.strip()}
        return dataclasses.replace(self, attribute_descriptions=descriptions)

    def remove_attribute(self, entity_type: str, name: str) -> "Schema":
        known = self._active_type(entity_type)
        _check_among(name, f"attribute of {entity_type}", known.attributes)
        attributes = {other: choices for other, choices in known.attributes.items() if other != name}
        removed = (*known.removed_attributes, name)
        return self._replacing(
            known, dataclasses.replace(known, attributes=attributes, removed_attributes=removed)
        )

    def rename_attribute(self, old: str, new: str) -> "Schema":
        """Renames it in every type. Two attributes cannot be merged, as a span may have answers for both."""
        _check_among(old, "attribute", self.attribute_names)
        new = _checked_name(new, "attribute", self.attribute_names, self.renamed_attributes, instead_of=old)
        if any(new in (*known.attributes, *known.removed_attributes) for known in self.types):
            raise WiserError(f"There is an attribute '{new}' already, or there was. Choose another name.")
        types = tuple(
            dataclasses.replace(
                known,
                attributes=_with_key_renamed(known.attributes, old, new),
                removed_attributes=_with_renamed(known.removed_attributes, old, new),
                flags=_with_renamed(known.flags, old, new),
            )
            for known in self.types
        )
        return dataclasses.replace(
            self,
            types=types,
            attribute_descriptions=_with_key_renamed(self.attribute_descriptions, old, new),
            renamed_attributes=_remembering(self.renamed_attributes, old, new),
            renamed_choices=_with_key_renamed(self.renamed_choices, old, new),
        )

    def rename_choice(self, attribute: str, old: str, new: str) -> "Schema":
        """Renames it in every type that has the attribute. Renaming onto another choice merges the two."""
        renamed = self.renamed_choices.get(attribute, {})
        new = _checked_name(new, "choice", self._choices_of(attribute), renamed, instead_of=old)
        return self._with_choice_moved(attribute, old, new)

    def remove_choice(self, attribute: str, choice: str) -> "Schema":
        """Where a person chose it, the attribute is open again."""
        return self._with_choice_moved(attribute, choice, REMOVED)

    def knowing_relation(
        self, name: str, heads: Iterable[str] = (), tails: Iterable[str] = (), window: int = 1
    ) -> "Schema":
        """With a relation type that a rule, gold or an answer brings. A known one is widened to hold it.

        Without `heads` or `tails`, a known one keeps its own.
        """
        name = self.renamed_relations.get(name, name)
        heads = tuple(dict.fromkeys(map(self._latest_name, heads)))
        tails = tuple(dict.fromkeys(map(self._latest_name, tails)))
        window = min(window, WIDEST_WINDOW)
        known = self._find_relation(name)
        if known is None:
            brought = RelationType(name, heads=heads, tails=tails, window=window)
            return dataclasses.replace(self, relations=(*self.relations, brought))
        widened = dataclasses.replace(
            known,
            heads=_united_ends(known.heads, heads or known.heads),
            tails=_united_ends(known.tails, tails or known.tails),
            window=max(known.window, window),
        )
        return self if widened == known else self._replacing_relation(known, widened)

    def add_relation(
        self, name: str, heads: Sequence[str] = (), tails: Sequence[str] = (), window: int | None = None
    ) -> "Schema":
        """Adds a relation type, or gives one new ends. One that was removed comes back with its answers."""
        names = [relation.name for relation in self.relations]
        name = _checked_name(name, "relation type", names, self.renamed_relations)
        known = self._find_relation(name)
        if known is None:
            schema = self.knowing_relation(name)
        else:
            schema = self._replacing_relation(known, dataclasses.replace(known, is_removed=False))
        return schema.change_relation(name, heads, tails, window)

    def change_relation(
        self,
        name: str,
        heads: Sequence[str] | None = None,
        tails: Sequence[str] | None = None,
        window: int | None = None,
        description: str | None = None,
    ) -> "Schema":
        """Sets what is not None. Empty `heads` or `tails` allow any type."""
        known = self._active_relation(name)
        for end in [*(heads or ()), *(tails or ())]:
            self._active_type(end)
        changed = dataclasses.replace(
            known,
            heads=known.heads if heads is None else tuple(dict.fromkeys(heads)),
            tails=known.tails if tails is None else tuple(dict.fromkeys(tails)),
            window=known.window if window is None else window,
            description=known.description if description is None else description.strip(),
        )
        return self._replacing_relation(known, changed)._check_settings()

    def remove_relation(self, name: str) -> "Schema":
        known = self._active_relation(name)
        return self._replacing_relation(known, dataclasses.replace(known, is_removed=True))

    def rename_relation(self, old: str, new: str) -> "Schema":
        """Renaming onto another relation type merges the two."""
        known = self._active_relation(old)
        names = [relation.name for relation in self.relations]
        new = _checked_name(new, "relation type", names, self.renamed_relations, instead_of=old)
        target = self._find_relation(new)
        if target is None:
            schema = self._replacing_relation(known, dataclasses.replace(known, name=new))
        elif target.is_removed:
            raise WiserError(f"'{new}' is removed. Add it again to merge them, or choose another name.")
        else:
            merged = dataclasses.replace(
                target,
                heads=_united_ends(target.heads, known.heads),
                tails=_united_ends(target.tails, known.tails),
                window=max(target.window, known.window),
            )
            relations = (
                merged if other is target else other for other in self.relations if other is not known
            )
            schema = dataclasses.replace(self, relations=tuple(relations))
        return dataclasses.replace(schema, renamed_relations=_remembering(self.renamed_relations, old, new))

    def _new_names_of_attributes(self) -> dict[str, str]:
        new_names = {attribute_key(old): new for old, new in self.renamed_attributes.items()}
        for known in self.types:
            new_names |= {attribute_key(name, known.name): REMOVED for name in known.removed_attributes}
            for name in sorted(known.attributes.keys() & known.flags):
                new_names[unmarked_key(known.name, name)] = self.renamed_choices.get(name, {}).get(NO, NO)
        for attribute, renamed in self.renamed_choices.items():
            new_names |= {choice_key(attribute, old): new for old, new in renamed.items()}
        return new_names

    def _new_names_of_relations(self) -> dict[str, str]:
        removed = {relation.name: REMOVED for relation in self.relations if relation.is_removed}
        renamed = removed | {old: removed.get(new, new) for old, new in self.renamed_relations.items()}
        return {relation_key(old): new for old, new in renamed.items()}

    def _choices_of(self, attribute: str) -> list[str]:
        return [choice for known in self.active for choice in known.attributes.get(attribute, [])]

    def _with_choice_moved(self, attribute: str, old: str, new: str) -> "Schema":
        _check_among(attribute, "attribute", self.attribute_names)
        _check_among(old, f"choice of {attribute}", self._choices_of(attribute))
        schema = self
        for known in self.types:
            if old in known.attributes.get(attribute, []):
                choices = list(filter(None, _with_renamed(known.attributes[attribute], old, new)))
                if len(choices) < min(len(known.attributes[attribute]), 2):
                    raise WiserError(
                        f"That would leave '{attribute}' of {known.name} with nothing to choose. "
                        "Add another choice first, or remove the attribute."
                    )
                attributes = known.attributes | {attribute: choices}
                schema = schema._replacing(known, dataclasses.replace(known, attributes=attributes))
        renamed = _remembering(self.renamed_choices.get(attribute, {}), old, new)
        return schema._with_renamed_choices(attribute, renamed)

    def _with_renamed_choices(self, attribute: str, renamed: dict[str, str]) -> "Schema":
        by_attribute = self.renamed_choices | {attribute: renamed}
        in_use = {name: choices for name, choices in by_attribute.items() if choices}
        return dataclasses.replace(self, renamed_choices=in_use)

    def _find_relation(self, name: str) -> RelationType | None:
        return next((relation for relation in self.relations if relation.name == name), None)

    def _active_relation(self, name: str) -> RelationType:
        by_name = {relation.name: relation for relation in self.active_relations}
        _check_among(name, "relation type", by_name)
        return by_name[name]

    def _replacing_relation(self, old: RelationType, new: RelationType) -> "Schema":
        relations = tuple(new if relation is old else relation for relation in self.relations)
        return dataclasses.replace(self, relations=relations)

    def _check_settings(self) -> "Schema":
        for known in self.types:
            if known.value is not None:
                _check_among(known.value, "kind of value", VALUE_KINDS)
        if self.date_order is not None:
            _check_among(self.date_order, "order of dates", DATE_ORDERS)
        if self.decimal_mark not in (None, ".", ","):
            raise WiserError(f"The decimal mark is '{self.decimal_mark}'. Make it a point or a comma.")
        if self.currency is not None and not re.fullmatch("[A-Z]{3}", self.currency):
            raise WiserError(
                f"The currency is '{self.currency}'. Give its code of three letters, such as USD."
            )
        for relation in self.relations:
            if not 1 <= relation.window <= WIDEST_WINDOW:
                raise WiserError(
                    f"The window of '{relation.name}' is {relation.window}. "
                    f"Make it 1 to {WIDEST_WINDOW} sentences."
                )
        return self

    def _moved(self, old: str, new: str) -> "Schema":
        source = self._find(old)
        target = self._find(new)
        types = []
        for entity_type in self.types:
            if entity_type is source and target is None:
                types.append(dataclasses.replace(entity_type, name=new))
            elif entity_type is target and source is not None:
                types.append(_merged(source, entity_type))
            elif entity_type is not source:
                types.append(entity_type)
        relations = tuple(
            dataclasses.replace(
                relation,
                heads=_with_renamed(relation.heads, old, new),
                tails=_with_renamed(relation.tails, old, new),
            )
            for relation in self.relations
        )
        renamed = {name: other for name, other in self.renamed.items() if name != new}
        return dataclasses.replace(
            self, types=tuple(types), relations=relations, renamed=renamed | {old: new}
        )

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


def _merged(source: EntityType, target: EntityType) -> EntityType:
    """The target, with the attributes of the type that is merged into it."""
    attributes = {
        name: list(dict.fromkeys([*target.attributes.get(name, []), *source.attributes.get(name, [])]))
        for name in target.attributes | source.attributes
    }
    removed = dict.fromkeys([*target.removed_attributes, *source.removed_attributes])
    return dataclasses.replace(
        target,
        attributes=attributes,
        value=target.value or source.value,
        flags=tuple(dict.fromkeys(target.flags + source.flags)),
        removed_attributes=tuple(name for name in removed if name not in attributes),
    )


def _united_ends(first: tuple[str, ...], second: tuple[str, ...]) -> tuple[str, ...]:
    """The types that either allows. No types at all stand for any type."""
    return tuple(dict.fromkeys(first + second)) if first and second else ()


def _with_renamed(names: Iterable[str], old: str, new: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(new if name == old else name for name in names))


def _with_key_renamed(mapping: Mapping[str, _Value], old: str, new: str) -> dict[str, _Value]:
    return {new if key == old else key: value for key, value in mapping.items()}


def _remembering(renamed: Mapping[str, str], old: str, new: str) -> dict[str, str]:
    """The present name for each earlier one, after one more rename."""
    followed = {name: new if present == old else present for name, present in renamed.items()}
    return {name: present for name, present in (followed | {old: new}).items() if name != present}


def _check_among(name: str, what: str, names: Collection[str]) -> None:
    if name not in names:
        raise WiserError(f"'{name}' is no {what}. {suggest(name, names)}".strip())


def _checked_name(
    name: str, what: str, names: Collection[str], renamed: Mapping[str, str], instead_of: str | None = None
) -> str:
    """The name of an attribute, a choice or a relation type, as it is to be stored."""
    name = " ".join(name.split())
    if name == instead_of:
        raise WiserError(f"The {what} is named '{name}' already.")
    if name in renamed and renamed[name] != instead_of:
        meaning = (
            f"an earlier name of '{renamed[name]}'" if renamed[name] else "removed, and can be added again"
        )
        raise WiserError(f"The {what} '{name}' is {meaning}. Choose another name.")
    if name in names:
        return name
    if not re.fullmatch(rf"[^{TYPE_SEPARATOR},]{{1,{_LONGEST_NAME}}}", name):
        raise WiserError(f"Give the {what} a short name, with no comma or bar.")
    for other in names:
        if other.casefold() == name.casefold() and other != instead_of:
            raise WiserError(f"The {what} '{other}' is there already. Spell it so.")
    return name


def _without_unused_keys(fields: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    return {key: value for key, value in fields if value or key not in _STRUCTURE_KEYS}


@functools.cache
def _adapter() -> "pydantic.TypeAdapter[Schema]":
    return pydantic.TypeAdapter(Schema)
