"""`wiser types`: lists and changes a task's types, attributes and relations. Only the schema is written."""

import itertools
import logging
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from wiser_ext.answers.schema import Schema
from wiser_ext.answers.schema_file import Change, SchemaFile
from wiser_ext.answers.structure_in_use import StructureInUse
from wiser_ext.core.errors import WiserError
from wiser_ext.core.paths import StrPath
from wiser_ext.learner.structure.model import STRUCTURE_FILE
from wiser_ext.learner.structure.schema import with_structure_of_rules
from wiser_ext.posteriors.current import CurrentTask
from wiser_ext.tasks.experiment import Experiment
from wiser_ext.tasks.freshness import has_current_labels
from wiser_ext.tasks.run import Run
from wiser_ext.tasks.settings import ReaderSettings
from wiser_ext.tasks.task import Origin, Task

logger = logging.getLogger(__name__)

Names = str | Sequence[str]  # One name, or several.
Renames = Mapping[str, str] | tuple[str, str] | None

ANY_TYPE = "any"
NOT_SET = "none"


class TaskTypes(dict[str, str]):
    """The description of each of a task's types.

    Attributes:
        attributes: For each type that has attributes, the choices of each.
        relations: Each relation type by its name, with its `heads`, `tails`, `window` and `description`.
        value_kinds: For each type that has a value, what its spans are read as.
        schema: All of this, with `is_nested`, `date_order`, `decimal_mark` and `currency`.
    """

    def __init__(self, schema: Schema) -> None:
        super().__init__((known.name, known.description) for known in schema.active)
        self.attributes = {known.name: known.attributes for known in schema.active if known.attributes}
        self.relations = {relation.name: relation for relation in schema.active_relations}
        self.value_kinds = {known.name: known.value for known in schema.active if known.value}
        self.schema = schema


def types(
    folder: StrPath,
    *,
    add: Names = (),
    rename: Renames = None,
    remove: Names = (),
    describe: Mapping[str, str] | None = None,
    attribute: Mapping[str, Mapping[str, Names]] | None = None,
    rename_attribute: Renames = None,
    remove_attribute: Mapping[str, Names] | None = None,
    rename_choice: Mapping[str, Renames] | None = None,
    remove_choice: Mapping[str, Names] | None = None,
    relation: Mapping[str, tuple[Names, Names]] | None = None,
    window: int | Mapping[str, int] | None = None,
    rename_relation: Renames = None,
    remove_relation: Names = (),
    value: Mapping[str, str | None] | None = None,
    date_order: str | None = None,
    decimal_mark: str | None = None,
    currency: str | None = None,
) -> TaskTypes:
    """Changes a task's types. Answers, gold, terms and votes follow, and none of your files is rewritten.

    What is removed keeps its answers, and comes back with them if it is added again.

    Args:
        folder: A task.
        add: New types.
        rename: An old and a new name, or a dictionary of them. Renaming onto a type merges the two.
        remove: Types to leave out from now on.
        describe: A description for each of some types, attributes or relations, which the review page shows.
        attribute: For each of some types, new attributes or more choices. The usual choice comes first.
        rename_attribute: An old and a new name, which holds for all types.
        remove_attribute: For each of some types, the attributes to leave out.
        rename_choice: For each of some attributes, an old and a new choice. Two choices can be merged so.
        remove_choice: For each of some attributes, the choices to leave out.
        relation: For each of some relations, the types of its head and those of its tail, or "any".
        window: In how many sentences in a row the spans of `relation` lie at most, or that for each name.
        rename_relation: An old and a new name. Renaming onto a relation merges the two.
        remove_relation: Relations to leave out from now on.
        value: What each of some types is read as: "date", "money", "number", "quantity" or "none".
        date_order: How to read a date such as 03/04/05: "DMY", "MDY", "YMD" or "none".
        decimal_mark: How to read a number such as 1,234: ".", "," or "none".
        currency: The code that a shared sign such as $ stands for, or "none".

    Returns:
        The description of each type that the task now has. The dictionary also has `attributes`,
        `relations`, `value_kinds` and the whole `schema`.

    Examples:
        >>> _ = init("places", "data/sample/train.txt", ["Locaton"])
        >>> types("places", rename=("Locaton", "Location"), add="Person", describe={"Person": "Any name"})
        {'Location': '', 'Person': 'Any name'}
        >>> types("places", attribute={"Person": {"role": ["guest", "host"]}}).attributes
        {'Person': {'role': ['guest', 'host']}}
        >>> types("places", relation={"lives_in": ("Person", "Location")}).relations["lives_in"].tails
        ('Location',)
    """
    task = Task.at(folder)
    if task is None:
        raise WiserError(f"{folder} is no task. Name a folder that `wiser init` wrote.")
    changes: list[Change] = [
        *_type_changes(add, rename, remove),
        *_attribute_changes(attribute, rename_attribute, remove_attribute, rename_choice, remove_choice),
        *_relation_changes(relation or {}, window, rename_relation, remove_relation),
        *_value_changes(value or {}, date_order, decimal_mark, currency),
        *(partial(_described, name=name, description=text) for name, text in (describe or {}).items()),
    ]
    schema_file = _schema_file(task)
    in_use = _types_in_use(task, schema_file)
    if not changes:
        return TaskTypes(schema_file.read(in_use, _structure_in_use(task)))

    def changed(schema: Schema) -> Schema:
        for change in changes:
            schema = change(schema)
        return schema

    return TaskTypes(schema_file.change(changed, in_use, _structure_in_use(task)))


def _schema_file(task: Task) -> SchemaFile:
    section = Origin(task.config_file).as_written().get("dataset_reader")
    reader = ReaderSettings.read(section if isinstance(section, dict) else {})
    schema_file = reader.schema_file(reader.answers())
    if schema_file is None:
        raise WiserError(
            f"{task.config_file} names no file for its types. Add schema: 'schema.json' to its reader."
        )
    return schema_file


def _types_in_use(task: Task, schema_file: SchemaFile) -> list[str]:
    """In a task that lists no types, the rules may vote for some that no answer has yet."""
    return [] if schema_file.read().is_closed else CurrentTask(task, Run(task.labels)).types_in_use()


def _structure_in_use(task: Task) -> Change:
    """Adds the attributes and relations that the task's gold and rules bring."""
    if has_current_labels(task, {}) and not (task.labels / STRUCTURE_FILE).exists():
        return lambda schema: schema  # The task is known to be flat, which spares loading its rules.
    try:
        experiment = Experiment.of(Origin(task.config_file))
        in_gold = StructureInUse(experiment.stream("train") if experiment.learns_from_gold else ())
        rules = experiment.supervision.loaded_rules
    except WiserError as error:
        # A rule may well name the very type or attribute that is about to be added.
        logger.info("What only the rules or the gold bring is left out, as they cannot be read: %s", error)
        return lambda schema: schema
    return lambda schema: with_structure_of_rules(in_gold.added_to(schema), rules)


def _type_changes(add: Names, rename: Renames, remove: Names) -> Iterator[Change]:
    for old, new in _pairs(rename):
        yield partial(Schema.rename, old=old, new=new)
    for name in _listed(remove):
        yield partial(Schema.remove, name=name)
    for name in _listed(add):
        yield partial(Schema.add, name=name)


def _attribute_changes(
    add: Mapping[str, Mapping[str, Names]] | None,
    rename: Renames,
    remove: Mapping[str, Names] | None,
    rename_choice: Mapping[str, Renames] | None,
    remove_choice: Mapping[str, Names] | None,
) -> Iterator[Change]:
    for old, new in _pairs(rename):
        yield partial(Schema.rename_attribute, old=old, new=new)
    for attribute, renames in (rename_choice or {}).items():
        for old, new in _pairs(renames):
            yield partial(Schema.rename_choice, attribute=attribute, old=old, new=new)
    for entity_types, names in (remove or {}).items():
        for entity_type, name in itertools.product(_split(entity_types), _split(names)):
            yield partial(Schema.remove_attribute, entity_type=entity_type, name=name)
    for entity_types, attributes in (add or {}).items():
        for entity_type, name in itertools.product(_split(entity_types), attributes):
            choices = _split(attributes[name])
            yield partial(Schema.add_attribute, entity_type=entity_type, name=name, choices=choices)
    # After the additions, so that one call can replace a choice of two.
    for attribute, removed in (remove_choice or {}).items():
        for choice in _split(removed):
            yield partial(Schema.remove_choice, attribute=attribute, choice=choice)


def _relation_changes(
    add: Mapping[str, tuple[Names, Names]],
    window: int | Mapping[str, int] | None,
    rename: Renames,
    remove: Names,
) -> Iterator[Change]:
    if isinstance(window, int) and not add:
        raise WiserError(f"Say which relation the window is for, as in --window NAME={window}.")
    for old, new in _pairs(rename):
        yield partial(Schema.rename_relation, old=old, new=new)
    for name in _listed(remove):
        yield partial(Schema.remove_relation, name=name)
    for name, ends in add.items():
        if isinstance(ends, str) or len(ends) != 2:
            raise WiserError(f"Give '{name}' the types of its head and of its tail, as in ('Drug', 'Dose').")
        yield partial(_with_relation, name=name, ends=ends)
    windows = dict.fromkeys(add, window) if isinstance(window, int) else window or {}
    for name, sentences in windows.items():
        yield partial(Schema.change_relation, name=" ".join(name.split()), window=sentences)


def _value_changes(
    kinds: Mapping[str, str | None], date_order: str | None, decimal_mark: str | None, currency: str | None
) -> Iterator[Change]:
    for entity_types, kind in kinds.items():
        for entity_type in _split(entity_types):
            yield partial(Schema.with_value, entity_type=entity_type, kind=_setting(kind and kind.lower()))
    if date_order is not None:
        yield partial(Schema.with_date_order, order=_setting(date_order))
    if decimal_mark is not None:
        yield partial(Schema.with_decimal_mark, mark=_setting(decimal_mark))
    if currency is not None:
        yield partial(Schema.with_currency, code=_setting(currency))


def _with_relation(schema: Schema, name: str, ends: tuple[Names, Names]) -> Schema:
    def types_at(end: Names) -> list[str]:
        names = _split(end)
        return [] if names == [ANY_TYPE] and ANY_TYPE not in schema.names else names

    return schema.add_relation(name, types_at(ends[0]), types_at(ends[1]))


def _described(schema: Schema, name: str, description: str) -> Schema:
    """A type comes before an attribute or a relation of the same name."""
    if name not in schema.names:
        if name in schema.attribute_names:
            return schema.describe_attribute(name, description)
        if any(relation.name == name for relation in schema.active_relations):
            return schema.change_relation(name, description=description)
    return schema.describe(name, description)


def _setting(text: str | None) -> str | None:
    return None if not text or text.lower() == NOT_SET else text


def _pairs(renames: Renames) -> list[tuple[str, str]]:
    if isinstance(renames, Mapping):
        return list(renames.items())
    return [renames] if renames else []


def _listed(names: Names) -> Sequence[str]:
    return [names] if isinstance(names, str) else names


def _split(names: Names) -> list[str]:
    if isinstance(names, str):
        return [name.strip() for name in names.split(",") if name.strip()]
    return list(names)
