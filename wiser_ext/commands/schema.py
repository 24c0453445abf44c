"""The command that lists and changes a task's types, attributes and relations."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option
from typer.core import TyperCommand

from wiser_ext.commands import display, options
from wiser_ext.core.errors import WiserError

if TYPE_CHECKING:
    from wiser_ext.workflows.types import TaskTypes

app = typer.Typer()

Repeated = list[str] | None

_BETWEEN_WORDS = "\0"  # No argument can hold it.


class _WithSeveralWords(TyperCommand):
    """An option takes as many words as its placeholder has.

    Typer cannot repeat an option of several words, and would keep only its last use. So they are joined.
    """

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        placeholders = {parameter.opts[0]: parameter.metavar or "" for parameter in self.params}
        joined = []
        remaining = iter(args)
        for argument in remaining:
            name, _, first_word = argument.partition("=")
            count = len(placeholders.get(name, "").split())
            if count < 2:
                joined.append(argument)
                continue
            words = [first_word] if first_word else []
            words += itertools.islice(remaining, count - len(words))
            if len(words) < count or any(word in placeholders for word in words if word.startswith("--")):
                ctx.fail(f"{name} takes {count} words: {placeholders[name]}.")
            joined += [name, _BETWEEN_WORDS.join(words)]
        return super().parse_args(ctx, joined)


@app.command(cls=_WithSeveralWords)
def types(
    folder: Annotated[Path, Argument(metavar="DIR", help="A task.")],
    add: Annotated[Repeated, Option(metavar="NAME", help="A new type, or a removed one.")] = None,
    rename: Annotated[
        Repeated, Option(metavar="OLD NEW", help="Renaming onto a type merges the two.")
    ] = None,
    remove: Annotated[Repeated, Option(metavar="NAME", help="Its answers are kept.")] = None,
    describe: Annotated[
        Repeated, Option(metavar="NAME=TEXT", help="A type, attribute or relation, for the review page.")
    ] = None,
    attribute: Annotated[
        Repeated,
        Option(
            metavar="TYPE NAME CHOICES", help="As in Condition negated no,yes. The usual choice is first."
        ),
    ] = None,
    rename_attribute: Annotated[Repeated, Option(metavar="OLD NEW", help="In all types.")] = None,
    remove_attribute: Annotated[Repeated, Option(metavar="TYPE NAME", help="From this type alone.")] = None,
    rename_choice: Annotated[
        Repeated, Option(metavar="ATTRIBUTE OLD NEW", help="Renaming onto a choice merges the two.")
    ] = None,
    remove_choice: Annotated[
        Repeated, Option(metavar="ATTRIBUTE CHOICE", help="Where it was chosen, the models decide again.")
    ] = None,
    relation: Annotated[
        Repeated, Option(metavar="NAME HEAD TAIL", help="As in dose Drug Dose. An end may be A,B or any.")
    ] = None,
    window: Annotated[
        Repeated, Option(metavar="[NAME=]N", help="A relation's spans lie within N sentences in a row.")
    ] = None,
    rename_relation: Annotated[
        Repeated, Option(metavar="OLD NEW", help="Renaming onto a relation merges the two.")
    ] = None,
    remove_relation: Annotated[
        Repeated, Option(metavar="NAME", help="Adding it again brings it back.")
    ] = None,
    value: Annotated[
        Repeated, Option(metavar="TYPE KIND", help="Read its spans as date, money, number, quantity or none.")
    ] = None,
    date_order: Annotated[
        str | None, Option(metavar="ORDER", help="For dates such as 03/04/05: DMY, MDY, YMD or none.")
    ] = None,
    decimal_mark: Annotated[
        str | None, Option(metavar="MARK", help="For numbers such as 1,234: a point, a comma or none.")
    ] = None,
    currency: Annotated[
        str | None, Option(metavar="CODE", help="What a shared sign such as $ stands for, or none.")
    ] = None,
    include_package: options.Packages = None,
) -> None:
    """List or change a task's types, attributes and relations. Answers, gold, terms and votes follow."""
    from wiser_ext.workflows import types as task_types

    options.include(include_package)
    relations = {name: (heads, tails) for name, heads, tails in _uses(relation)}
    current = task_types.types(
        folder,
        add=add or [],
        rename=dict(_uses(rename)),
        remove=remove or [],
        describe=dict(options.by_type(given, "--describe") for given in describe or []),
        attribute={name: dict(rest) for name, rest in _by_first_word(attribute).items()},
        rename_attribute=dict(_uses(rename_attribute)),
        remove_attribute=_last_words(remove_attribute),
        rename_choice={name: dict(rest) for name, rest in _by_first_word(rename_choice).items()},
        remove_choice=_last_words(remove_choice),
        relation=relations,
        window=_windows(window or [], list(relations)),
        rename_relation=dict(_uses(rename_relation)),
        remove_relation=remove_relation or [],
        value=dict(_uses(value)),
        date_order=date_order,
        decimal_mark=decimal_mark,
        currency=currency,
    )
    _print_types(current)


def _uses(option: Repeated) -> list[list[str]]:
    """The words of each use of an option."""
    return [use.split(_BETWEEN_WORDS) for use in option or []]


def _by_first_word(option: Repeated) -> dict[str, list[Any]]:
    grouped = defaultdict(list)
    for first, *rest in _uses(option):
        grouped[first].append(rest)
    return grouped


def _last_words(option: Repeated) -> dict[str, str]:
    return {first: ",".join(word for (word,) in rest) for first, rest in _by_first_word(option).items()}


def _windows(given: Sequence[str], relations: Sequence[str]) -> dict[str, int]:
    """A number alone is for the relations of the same command."""
    if len(relations) > 1 and sum("=" not in window for window in given) > 1:
        raise WiserError("Say which relation each window is for, as in --window NAME=2.")
    windows: dict[str, int] = {}
    for window in given:
        name, _, number = (part.strip() for part in window.rpartition("="))
        if not number.isdecimal() or not (name or relations):
            raise WiserError(
                f"Give a relation and a number of sentences, as in --window NAME=2; got '{window}'."
            )
        windows |= dict.fromkeys([name] if name else relations, int(number))
    return windows


def _print_types(current: "TaskTypes") -> None:
    schema = current.schema
    if not current:
        print("The task has no types yet. Add one with --add NAME, or in the review page.")
    elif current.value_kinds:
        rows = ([name, current.value_kinds.get(name, ""), text] for name, text in current.items())
        display.print_table(["Type", "Value", "Description"], rows, text_columns=3)
    else:
        display.print_table(["Type", "Description"], current.items(), text_columns=2)
    if current.attributes:
        attributes = (
            [entity_type, name, ", ".join(choices), schema.attribute_descriptions.get(name, "")]
            for entity_type, by_name in current.attributes.items()
            for name, choices in by_name.items()
        )
        display.print_table(["Type", "Attribute", "Choices", "Description"], attributes, text_columns=4)
    if current.relations:
        relations = (
            [name, _ends(known.heads), _ends(known.tails), str(known.window), known.description]
            for name, known in current.relations.items()
        )
        display.print_table(["Relation", "Head", "Tail", "Window", "Description"], relations, text_columns=5)
    if schema.is_nested:
        print("Spans may lie inside each other.")
    if schema.date_order:
        print(f"Dates are read in the order {schema.date_order}.")
    if schema.decimal_mark:
        print(f"The decimal mark is '{schema.decimal_mark}'.")
    if schema.currency:
        print(f"A shared currency sign stands for {schema.currency}.")


def _ends(names: Sequence[str]) -> str:
    return ", ".join(names) or "any"
