"""`wiser types`: lists and changes a task's types. Only the schema's file is written."""

from collections.abc import Mapping, Sequence

from wiser_ext.answers.schema import Schema
from wiser_ext.core.errors import WiserError
from wiser_ext.core.paths import StrPath
from wiser_ext.posteriors.current import CurrentTask
from wiser_ext.tasks.run import Run
from wiser_ext.tasks.settings import ReaderSettings
from wiser_ext.tasks.task import Origin, Task


def types(
    folder: StrPath,
    *,
    add: str | Sequence[str] = (),
    rename: Mapping[str, str] | tuple[str, str] | None = None,
    remove: str | Sequence[str] = (),
    describe: Mapping[str, str] | None = None,
) -> dict[str, str]:
    """Changes a task's types. Answers, gold, terms and votes follow, and none of your files is rewritten.

    Args:
        folder: A task.
        add: New types, or removed ones to bring back with all their answers.
        rename: An old and a new name, or a dictionary of them. Renaming onto a type merges the two.
        remove: Types to leave out from now on.
        describe: A description for each of some types, which the review page shows.

    Returns:
        The description of each type that the task now has.

    Examples:
        >>> _ = init("places", "data/sample/train.txt", ["Locaton"])
        >>> types("places", rename=("Locaton", "Location"), add="Person", describe={"Person": "Any name"})
        {'Location': '', 'Person': 'Any name'}
    """
    task = Task.at(folder)
    if task is None:
        raise WiserError(f"{folder} is no task. Name a folder that `wiser init` wrote.")
    section = Origin(task.config_file).as_written().get("dataset_reader")
    reader = ReaderSettings.read(section if isinstance(section, dict) else {})
    schema_file = reader.schema_file(reader.answers())
    if schema_file is None:
        raise WiserError(
            f"{task.config_file} names no file for its types. Add schema: 'schema.json' to its reader."
        )
    renames = dict(rename) if isinstance(rename, Mapping) else dict([rename] if rename else [])

    def changed(schema: Schema) -> Schema:
        for old, new in renames.items():
            schema = schema.rename(old, new)
        for name in _listed(remove):
            schema = schema.remove(name)
        for name in _listed(add):
            schema = schema.add(name)
        for name, description in (describe or {}).items():
            schema = schema.describe(name, description)
        return schema

    # In a task that lists no types, the rules may vote for some that no answer has yet.
    is_closed = schema_file.read().is_closed
    in_use = [] if is_closed else CurrentTask(task, Run(task.labels)).types_in_use()
    has_changes = add or renames or remove or describe
    schema = schema_file.change(changed, in_use) if has_changes else schema_file.read(in_use)
    return {entity_type.name: entity_type.description for entity_type in schema.active}


def _listed(names: str | Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names
