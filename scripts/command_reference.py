"""Prints docs/commands.md, from the parser. An option that several commands share is described once."""

import inspect
from collections import Counter
from collections.abc import Iterator
from typing import Any

import typer

from wiser_ext.commands.main import app

_INTRODUCTION = """# Commands

`scripts/command_reference.py` writes this page from the parser. `wiser COMMAND --help` shows the same.
"""


def _commands(group: Any, name: str) -> Iterator[tuple[str, Any]]:
    for word, command in sorted(group.commands.items()):
        if hasattr(command, "commands"):
            yield from _commands(command, f"{name} {word}")
        else:
            yield f"{name} {word}", command


def _row(parameter: Any) -> tuple[str, str]:
    if parameter.param_type_name == "argument":
        return (parameter.metavar or parameter.name.upper()), parameter.help or ""
    names = " / ".join([*parameter.opts, *parameter.secondary_opts])
    has_default = not parameter.is_flag and parameter.default not in (None, "")
    default = f" Default: {parameter.default}." if has_default else ""
    return names, f"{parameter.help}{default}"


def page() -> str:
    commands = dict(_commands(typer.main.get_command(app), "wiser"))
    uses = Counter(_row(parameter) for command in commands.values() for parameter in command.params)
    shared = {name: text for (name, text), count in uses.most_common()[::-1] if count > 1}
    lines = [_INTRODUCTION]
    for name, command in commands.items():
        rows = list(map(_row, command.params))
        arguments = [key for key, _ in rows if not key.startswith("-")]
        lines += [f"## {' '.join([name, *arguments])}\n", inspect.cleandoc(command.help)]
        if common := [
            f"`{key.split()[0]}`" for key, text in rows if shared.get(key) == text and key[0] == "-"
        ]:
            lines.append(f"It takes the [shared options](#shared-options) {', '.join(common)}.")
        lines += ["", *(f"- `{key}`: {text}" for key, text in rows if text and shared.get(key) != text), ""]
    lines += ["## Shared options\n", *(f"- `{key}`: {text}" for key, text in sorted(shared.items()))]
    return "\n".join(lines).replace("\n\n\n", "\n\n") + "\n"


if __name__ == "__main__":
    print(page(), end="")
