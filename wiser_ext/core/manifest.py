"""A run records each file before it writes it, and replaces or deletes no other."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from wiser_ext.core.errors import WiserError


class Manifest:
    """`files` are relative to `folder`, and `save` stores their list."""

    def __init__(self, folder: Path, files: Iterable[str], save: Callable[[list[str]], None]) -> None:
        self.folder, self.files, self._save = folder, set(files), save

    def name_of(self, path: Path) -> str | None:
        """None for a path outside the folder, or in one of our hidden scratch folders."""
        name = Path(os.path.relpath(path, self.folder))
        return (
            None
            if name.parts[0] == ".." or any(p.startswith(".wiser") for p in name.parts)
            else name.as_posix()
        )

    def check(self, path: Path) -> None:
        if os.path.lexists(path) and self.name_of(path) not in (None, *self.files):
            raise WiserError(f"{path} exists, and no run made it. Move it, or choose another folder.")

    def update(self, files: set[str]) -> None:
        if files != self.files:
            self.files = files
            self._save(sorted(files))

    @contextmanager
    def recording(self) -> Iterator[None]:
        """Every atomic write below the folder is then checked and recorded."""
        token = _active.set(self)
        try:
            yield
        finally:
            _active.reset(token)


_active: ContextVar[Manifest | None] = ContextVar("manifest", default=None)


def claim(path: Path) -> None:
    """Call it before writing a file."""
    if (manifest := _active.get()) and (name := manifest.name_of(path)):
        manifest.check(path)
        manifest.update(manifest.files | {name})


def adopt(paths: Iterable[Path]) -> None:
    """Records files that a library has just made, under names of its own."""
    if manifest := _active.get():
        manifest.update(manifest.files | set(filter(None, map(manifest.name_of, paths))))


def discard(path: Path) -> None:
    """Deletes a file if the run has recorded it, with the folders that this leaves empty."""
    if (
        (manifest := _active.get())
        and (name := manifest.name_of(path)) in manifest.files
        and not path.is_dir()
    ):
        path.unlink(missing_ok=True)
        manifest.update(manifest.files - {name})
        for parent in Path(name).parents[:-1]:
            folder = manifest.folder / parent
            if folder.is_dir() and not folder.is_symlink() and not any(folder.iterdir()):
                folder.rmdir()
