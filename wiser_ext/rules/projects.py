"""Keeps the modules that one folder's rules import apart from those of another."""

import importlib.machinery
import sys
import threading
import types
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from wiser_ext.core.config.registry import importing_from
from wiser_ext.core.user_files import is_library_file, user_file_of

_one_at_a_time = threading.RLock()  # There is one sys.modules.


class ModuleSource(NamedTuple):
    path: Path
    import_root: Path  # The folder that its imports start from.
    name: str


class Project:
    """The user's modules that rules import are run afresh at each loading, and only those rules see them."""

    def __init__(self, *folders: Path) -> None:
        self._folders = folders
        self.sources: list[ModuleSource] = []  # The modules that rules were loaded from.
        self.modules: dict[str, types.ModuleType] = {}
        self._is_entered = False

    def __reduce__(self) -> tuple[object, ...]:
        return Project, ()

    def files(self) -> list[str]:
        return sorted(filter(None, map(user_file_of, self.modules.values())))

    @contextmanager
    def entered(self) -> Iterator[None]:
        with _one_at_a_time:
            if self._is_entered:
                yield
                return
            hidden = {name: sys.modules.pop(name) for name in self._namesakes()}
            known, writes_no_bytecode = set(sys.modules), sys.dont_write_bytecode
            sys.modules.update(self.modules)
            self._is_entered = True
            try:
                with importing_from(*self._folders):
                    # Python would trust compiled code after an edit of the same length in the same second.
                    sys.dont_write_bytecode = True
                    yield
            finally:
                self._is_entered, sys.dont_write_bytecode = False, writes_no_bytecode
                own = [name for name in sys.modules.keys() - known if _is_users(sys.modules[name])]
                self.modules |= {name: sys.modules.pop(name) for name in own}
                sys.modules.update(hidden)

    def _namesakes(self) -> list[str]:
        """Modules that are imported already, from elsewhere, under a name that this project has."""
        beside = {
            entry.name.removesuffix(".py") for folder in self._folders[:2] for entry in folder.glob("*")
        }
        taken = set()
        for name in beside & sys.modules.keys() - {"__main__"}:
            spec = importlib.machinery.PathFinder.find_spec(name, list(map(str, self._folders)))
            file = user_file_of(sys.modules[name])
            if file and spec and spec.origin and Path(file).resolve() != Path(spec.origin).resolve():
                taken.add(name)
        return [name for name in list(sys.modules) if name in self.modules or name.partition(".")[0] in taken]


def _is_users(module: object) -> bool:
    attributes = getattr(module, "__dict__", {})
    if attributes.get("__file__") is not None:
        return (user_file_of(module) or "").endswith(".py")
    # A folder without __init__.py. Asking it for its paths would make it look for them again.
    folders = getattr(attributes.get("__path__"), "_path", [])
    return bool(folders) and not any(map(is_library_file, folders))
