"""A worker's side: it makes the state at its first task, and keeps it for the others."""

import contextlib
import importlib
from collections.abc import Callable
from typing import Any, NamedTuple

from wiser_ext.core.config.registry import importing_from, registering_modules
from wiser_ext.core.paths import expand_path
from wiser_ext.core.user_files import user_import_path

_current: dict[str, Any] = {}


class Setup(NamedTuple):
    make_state: Callable[[], Any]
    modules: list[str]  # Those that register the user's own classes.
    import_path: list[str]

    @classmethod
    def of(cls, make_state: Callable[[], Any]) -> "Setup":
        return cls(make_state, registering_modules(), user_import_path())


def prepare(setup: Setup | None) -> None:
    _current.clear()
    _current["setup"] = setup


def run_task(function: Callable[[Any, Any], Any], item: Any) -> Any:
    if "state" not in _current:
        setup = _current["setup"]
        with importing_from(*map(expand_path, setup.import_path)):
            for name in setup.modules:
                # If the config needs a class of a module that is missing here, its error will say so.
                with contextlib.suppress(ImportError):
                    importlib.import_module(name)
            _current["state"] = setup.make_state()
    return function(_current["state"], item)
