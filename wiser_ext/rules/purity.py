"""Which rules are known to give the same votes again, and the key that their votes are then kept under."""

import inspect
import json
import os
import re
from pathlib import Path

from wiser_ext.core.cache import content_key
from wiser_ext.core.errors import RuleError
from wiser_ext.core.paths import expand_path
from wiser_ext.core.user_files import file_stamp, package_stamp, user_modules
from wiser_ext.rules.base import Rule, is_built_in, name_of

_VARIABLE = re.compile(r"\$(\w+)")


def rule_key(rule: Rule) -> str | None:
    """None for the user's own code, unless it declares its `cache_inputs`."""
    if not rule.is_cacheable:
        return None
    if rule.cache_inputs is not None:
        settings = _declared(rule)
    else:
        settings = rule._settings() if is_built_in(rule) else None
    if settings is None:
        return None
    return content_key(package_stamp(), type(rule).__name__, name_of(rule), rule.helper, _plain(settings))


def declared_files(rule: Rule) -> list[str]:
    return [str(expand_path(name).absolute()) for name in _inputs(rule) if not _VARIABLE.fullmatch(name)]


def code_files(rule: Rule) -> list[str]:
    """The module that the rule was loaded from, with those that it has imported."""
    return rule._project.files() if rule._project else []


def _inputs(rule: Rule) -> list[str]:
    inputs = rule.cache_inputs or []
    return [os.fspath(name) for name in ([inputs] if isinstance(inputs, str | os.PathLike) else inputs)]


def _declared(rule: Rule) -> list[object] | None:
    for file in declared_files(rule):
        if not Path(file).exists():
            raise RuleError(
                f"Rule '{name_of(rule)}' lists {file} in cache_inputs, and there is no such file. "
                "Fix the path."
            )
    code = getattr(rule, "_function", type(rule))
    try:
        sources = [file_stamp(file) for file in code_files(rule)] or inspect.getsource(
            inspect.getmodule(code) or code
        )
    except (OSError, TypeError):  # Typed at a prompt, so an edit could not be seen.
        return None
    return [
        sources,
        sorted(map(file_stamp, user_modules())),  # A helper may have been imported before the rules were.
        {
            name: value
            for name, value in vars(rule).items()
            if name not in ("_project", "_function", "_arguments", "_section")
        },
        [cell.cell_contents for cell in getattr(code, "__closure__", None) or ()],
        list(map(file_stamp, declared_files(rule))),
        [os.environ.get(name[1:]) for name in _inputs(rule) if _VARIABLE.fullmatch(name)],
    ]


def _plain(settings: list[object]) -> str:
    def stand_in(value: object) -> object:
        if isinstance(value, set | frozenset):
            return sorted(map(repr, value))
        if isinstance(value, os.PathLike | re.Pattern):
            return getattr(value, "pattern", str(value))
        return value.digest() if hasattr(value, "digest") else type(value).__name__

    return json.dumps(settings, default=stand_in, skipkeys=True)
