"""Names for classes, so that a config can choose among them."""

import importlib
import pkgutil
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar

from wiser_ext.core.errors import ConfigError, suggest

Class = TypeVar("Class", bound=type)


class Configurable:
    """A class that is built from a config section: its constructor's signature is the schema."""


class Registrable(Configurable):
    """A kind of component. Each direct subclass has its own names, chosen by `type` in a config."""

    default_type: ClassVar[str | None] = None
    _classes: ClassVar[dict[str, Any]]
    _observers: ClassVar[list[Callable[[str], None]]]

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if Registrable in cls.__bases__:
            cls._classes = {}
            cls._observers = []

    @classmethod
    def register(cls, name: str) -> Callable[[Class], Class]:
        """A class decorator that makes the class available as `name`."""

        def add(subclass: Class) -> Class:
            holder = cls._classes.get(name)
            # A module that is run again, in a notebook or as a rule file, may take its names again.
            if holder is not None and _definition(holder) != _definition(subclass):
                owner = f"{holder.__module__}.{holder.__qualname__}"
                raise ConfigError(f"The name '{name}' is taken by {owner}. Choose another.")
            cls._classes[name] = subclass
            for observer in cls._observers:
                observer(name)
            return subclass

        return add

    @classmethod
    def by_name(cls, name: str) -> type[Self]:
        if name not in cls._classes:
            raise ConfigError(
                f"unknown {cls.__name__} '{name}'. {suggest(name, cls._classes)} "
                "For a class of your own, pass --include-package."
            )
        return cls._classes[name]

    @classmethod
    def list_available(cls) -> list[str]:
        return list(cls._classes)

    @classmethod
    def registered_name(cls) -> str:
        for name, registered in cls._classes.items():
            if registered is cls:
                return name
        raise ConfigError(f"{cls.__name__} has no name. Decorate it with @{cls.__name__}.register(name).")

    @classmethod
    def observe(cls, observer: Callable[[str], None]) -> None:
        """Calls `observer` with every name of this kind, those registered later included."""
        cls._observers.append(observer)
        for name in cls.list_available():
            observer(name)


def _definition(cls: type) -> tuple[Path | None, str]:
    file = getattr(sys.modules.get(cls.__module__), "__file__", None)
    return (Path(file).resolve() if file else None), cls.__qualname__


@contextmanager
def importing_from(*folders: Path) -> Iterator[None]:
    """Puts `folders` first on Python's import path for a while."""
    entries = [str(folder) for folder in folders]
    sys.path[:0] = entries
    importlib.invalidate_caches()
    try:
        yield
    finally:
        for entry in entries:
            sys.path.remove(entry)


def include_package(name: str) -> None:
    """Imports a module, or a package with its public submodules, so that its classes register."""
    with importing_from(Path.cwd()):
        try:
            module = importlib.import_module(name)
        except (Exception, SystemExit) as error:
            raise ConfigError(
                f"--include-package {name}: {type(error).__name__}: {error}. "
                "Give the dotted name of a working module that is installed or lies in the current folder."
            ) from error
    for submodule in pkgutil.iter_modules(getattr(module, "__path__", [])):
        if not submodule.name.startswith(("_", "test")):
            include_package(f"{name}.{submodule.name}")


def registering_modules() -> list[str]:
    """The modules from outside this package that have registered a class."""
    names = {cls.__module__ for kind in Registrable.__subclasses__() for cls in kind._classes.values()}
    return sorted(name for name in names if name.partition(".")[0] not in ("wiser_ext", "__main__"))


def importable(modules: Iterable[str], folders: list[str]) -> list[str]:
    """The modules that another process can import. A notebook, for one, is not among them."""
    return [name for name in dict.fromkeys(modules) if PathFinder.find_spec(name.partition(".")[0], folders)]
