"""What programs may rely on, one fact a line. Run it in a release's checkout to record that release."""

import inspect
import json
import re

import typer

import wiser_ext
import wiser_ext.rules
from wiser_ext.commands.main import app


def parameters(name, function):
    for position, one in enumerate(inspect.signature(function).parameters.values()):
        if one.kind not in (one.VAR_KEYWORD, one.VAR_POSITIONAL) and one.name != "self":
            place = "" if one.kind is one.KEYWORD_ONLY else f" at {position}"
            is_plain = isinstance(one.default, str | int | float | None)
            default = (
                " is required"
                if one.default is one.empty
                else f" = {json.dumps(one.default) if is_plain else '...'}"
            )
            yield from (f"{name}({one.name}){fact}" for fact in (place, default) if fact)


def names(module):
    for name in module.__all__:
        value = getattr(module, name)
        yield name
        if callable(value) and not (inspect.isclass(value) and issubclass(value, Exception)):
            yield from parameters(name, value)
        owners = [cls for cls in getattr(value, "__mro__", ()) if cls.__module__.startswith("wiser_ext")]
        for member in {member for cls in owners for member in vars(cls) if not member.startswith("_")}:
            yield f"{name}.{member}"
            if (
                member in vars(value)
                and inspect.isroutine(method := getattr(value, member))
                and callable(method)
            ):
                yield from parameters(f"{name}.{member}", method)


def flags(name, command):
    yield name
    for parameter in command.params:
        yield from (f"{name} {flag}" for flag in (*parameter.opts, *parameter.secondary_opts))
    for inner, subcommand in getattr(command, "commands", {}).items():
        yield from flags(f"{name} {inner}", subcommand)


def config_keys():
    wiser_ext.train  # noqa: B018 (it registers the trainers)
    classes = next(cls for cls in wiser_ext.Rule.__mro__ if cls.__name__ == "Configurable").__subclasses__()
    for cls in classes:
        classes += cls.__subclasses__()
        kind = next((base for base in cls.__mro__ if "_classes" in vars(base)), None)
        registered = (
            [f"{kind.__name__} {n}" for n, c in kind._classes.items() if c is cls] if kind else [cls.__name__]
        )
        for name in registered:
            yield f"config {name}"
            for constructor in (vars(base)["__init__"] for base in cls.__mro__ if "__init__" in vars(base)):
                facts = parameters(f"config {name}", constructor)
                yield from (fact for fact in facts if not re.search(r" at \d+$", fact))
                if (
                    not inspect.isfunction(constructor)
                    or not inspect.getfullargspec(inspect.unwrap(constructor)).varkw
                ):
                    break


if __name__ == "__main__":
    facts = {
        *names(wiser_ext),
        *names(wiser_ext.rules),
        *flags("wiser", typer.main.get_command(app)),
        *config_keys(),
    }
    print(*sorted(facts), sep="\n")
