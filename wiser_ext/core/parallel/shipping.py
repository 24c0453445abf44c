"""Takes the user's modules and files to a machine that may not have them."""

import contextlib
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from wiser_ext.core import paths
from wiser_ext.core.user_files import user_file_of, user_modules

_LARGEST_FILE = 2**30


class FileBundle(NamedTuple):
    files: dict[str, bytes]  # By absolute path.
    working_folder: str
    data_folder: str

    @classmethod
    def of(cls, files: Iterable[str]) -> "FileBundle":
        found = {paths.absolute(name) for name in (*files, *user_modules())}
        contents = {
            str(path): path.read_bytes()
            for path in found
            if path.is_file() and path.stat().st_size <= _LARGEST_FILE
        }
        return cls(contents, str(Path.cwd()), str(paths.absolute(paths.data_root())))

    def unpack(self, root: Path) -> None:
        """Lays the files out below `root`, beside links to whatever this machine has in the same folders."""
        for folder in (self.working_folder, self.data_folder):
            paths.below(root, folder).mkdir(parents=True, exist_ok=True)
        for name, content in self.files.items():
            paths.below(root, name).parent.mkdir(parents=True, exist_ok=True)
            paths.below(root, name).write_bytes(content)
        for copy in [path for path in root.rglob("*") if path.is_dir()]:
            with contextlib.suppress(OSError):
                for entry in Path(root.anchor, copy.relative_to(root)).iterdir():
                    if entry.name != "__pycache__" and not os.path.lexists(copy / entry.name):
                        (copy / entry.name).symlink_to(entry)

    @contextlib.contextmanager
    def entered(self, root: Path) -> Iterator[None]:
        """Makes the user's paths lead to the unpacked files."""

        def copy_of(_: str, path: Path) -> Path | None:
            return copy if path.is_absolute() and (copy := paths.below(root, path)).exists() else None

        with (
            paths.relocated(paths.Relocation(Path(self.data_folder), copy_of)),
            contextlib.chdir(paths.below(root, self.working_folder)),
        ):
            yield


def forget_modules(root: Path) -> None:
    """So that a long-lived worker does not keep the helpers of an earlier job."""
    for name, module in list(sys.modules.items()):
        if (user_file_of(module) or "").startswith(str(root)):
            del sys.modules[name]
