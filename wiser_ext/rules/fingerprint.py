"""A digest of all that a rule's votes can depend on: its code, its data, and whatever those refer to."""

import dis
import functools
import hashlib
import importlib.util
import logging
import re
import sys
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from wiser_ext.core.cache import Cache
from wiser_ext.core.watching import is_library_file, package_stamp

_PLAIN = (type(None), bool, int, float, complex, str, bytes, type(...))
# Code with one of these names may depend on something that no digest can see.
_OUTSIDE_WORLD = {"environ", "getenv", "globals", "eval", "exec", "import_module", "__import__"}
_OUTSIDE_MODULES = {
    "sqlite3",
    "subprocess",
    "socket",
    "urllib",
    "http",
    "requests",
    "httpx",
    "random",
    "time",
    "datetime",
}


class _Unknowable(Exception):
    pass


def fingerprint(rule: object) -> str | None:
    """None if the rule refers to something that cannot be digested, such as a spaCy pipeline."""
    walker = _Walker()
    try:
        walker.add(rule)
    except (_Unknowable, RecursionError):
        return None
    return hashlib.sha256(
        repr([sys.version, package_stamp(), walker.parts]).encode(errors="replace")
    ).hexdigest()


def _library_stamp(module_name: str | None) -> object:
    """What stands for all of a library's code. None for a user's module."""
    module = sys.modules.get(module_name or "")
    if (module_name or "").partition(".")[0] in _OUTSIDE_MODULES:
        raise _Unknowable
    file = getattr(module, "__file__", None)
    if file is None:
        return module_name if module_name in sys.builtin_module_names else None
    return Path(file).stat().st_mtime_ns if is_library_file(file) else None


class _Walker:
    def __init__(self) -> None:
        self.parts: list[object] = []
        self._seen: dict[int, tuple[int, object]] = {}  # Holds each object, so that its id is not reused.

    def add(self, value: Any) -> None:
        if type(value) in _PLAIN or (type(value) is tuple and all(type(item) is str for item in value)):
            self.parts.append(value)
        elif id(value) in self._seen:
            self.parts.append(["seen", self._seen[id(value)][0]])
        else:
            self._seen[id(value)] = len(self._seen), value
            self.parts.append("(")
            for part in self._contents(value):
                self.add(part)
            self.parts.append(")")

    def _contents(self, value: Any) -> Iterator[Any]:
        if type(value) in (list, tuple):
            yield from value
        elif type(value) in (set, frozenset):
            yield from sorted(value, key=repr)
        elif type(value) is dict:
            for pair in value.items():
                yield from pair
        elif isinstance(value, re.Pattern):
            yield from (value.pattern, int(value.flags))
        elif isinstance(value, types.ModuleType):
            yield from _module_contents(value)
        elif isinstance(value, types.CodeType):
            yield from _code_contents(value)
        elif isinstance(value, types.FunctionType | type):
            stamp = _library_stamp(value.__module__)
            yield from (value.__qualname__, stamp)
            if isinstance(value, types.FunctionType):
                yield from _function_contents(value, is_library=stamp is not None)
            elif stamp is None:
                yield from (list(value.__bases__), _members(value))
        elif not isinstance(value, Cache | logging.Logger):
            yield from _object_contents(value)


def _members(owner: object) -> dict[str, Any]:
    hidden = re.compile(
        r"__(module|dict|weakref|doc|firstlineno|annotations|builtins|spec|loader|cached)__|_abc_impl"
    )
    return {name: value for name, value in vars(owner).items() if not hidden.fullmatch(name)}


def _module_contents(module: types.ModuleType) -> Iterator[Any]:
    stamp = _library_stamp(module.__name__)
    yield from (module.__name__, _members(module) if stamp is None else stamp)


def _code_contents(code: types.CodeType) -> Iterator[Any]:
    """Without line numbers, so that an edit above a rule does not count."""
    if _OUTSIDE_WORLD.intersection(code.co_names):
        raise _Unknowable
    for instruction in dis.get_instructions(code):
        if instruction.opname == "IMPORT_NAME":
            name = instruction.argval.partition(".")[0]
            spec = importlib.util.find_spec(name) if name and name not in _OUTSIDE_MODULES else None
            if (
                spec is None
                or (spec.has_location and not is_library_file(spec.origin or ""))
                or not spec.origin
            ):
                raise _Unknowable
    yield from (code.co_code, code.co_exceptiontable, code.co_consts, code.co_names, code.co_varnames)


def _function_contents(function: types.FunctionType, is_library: bool) -> Iterator[Any]:
    # A library's decorator holds the user's function in its closure.
    yield [cell.cell_contents for cell in function.__closure__ or ()]
    if not is_library:
        yield from (function.__code__, function.__defaults__, function.__kwdefaults__, dict(vars(function)))
        yield {
            name: function.__globals__[name]
            for name in _names(function.__code__)
            if name in function.__globals__
        }


def _names(code: types.CodeType) -> list[str]:
    inner = (_names(constant) for constant in code.co_consts if isinstance(constant, types.CodeType))
    return [*code.co_names, *(name for names in inner for name in names)]


def _object_contents(value: Any) -> Iterator[Any]:
    yield type(value)
    if isinstance(value, property | functools.cached_property):
        yield value.fget if isinstance(value, property) else value.func
    elif hasattr(type(value), "__wrapped__") or "__wrapped__" in getattr(value, "__dict__", ()):
        if (
            hasattr(value, "cache_info")
            and value.cache_info().currsize
            and not _library_stamp(value.__module__)
        ):
            raise _Unknowable  # It may hold the content of a file that it will not be seen to open.
        yield value.__wrapped__
    elif type(value).__module__.startswith(("spacy", "torch", "transformers")):
        raise _Unknowable
    else:
        try:
            reduced = value.__reduce_ex__(4)
        except Exception as error:
            raise _Unknowable from error
        yield (
            reduced
            if isinstance(reduced, str)
            else [list(p) if isinstance(p, Iterator) else p for p in reduced[1:]]
        )
