"""The files that Python rules need: which they are, and how they lie beside a stored label model."""

import ast
import contextlib
import json
import os
import re
import shutil
import tokenize
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from wiser_ext.core import paths
from wiser_ext.core.cache import content_key
from wiser_ext.core.file_reads import Read
from wiser_ext.core.user_files import is_library_file
from wiser_ext.rules.base import Rule
from wiser_ext.rules.projects import ModuleSource
from wiser_ext.rules.purity import code_files, declared_files

_PROJECT, _DATA, _OTHER = "project", "data", "other"
# A line of the comment in which `wiser init` lists the frequent words of the text.
_FREQUENT_WORDS = re.compile(r"#   \w+(, \w+)*,?\s*")


class RuleFiles:
    """The rules' modules, the files that they declare, and those that they both name and read.

    Hidden files hold passwords, and are never taken. `private` ones are taken only if they are declared.
    `undeclared` has the other files of the project that were read.
    """

    def __init__(self, rules: Sequence[Rule], reads: Iterable[Read], private: Collection[Path] = ()) -> None:
        projects = dict.fromkeys(rule._project for rule in rules if rule._project)
        self._sources = [source for project in projects for source in project.sources]
        self._code = {paths.absolute(file) for rule in rules for file in code_files(rule)}
        self._strings = {string for file in self._code for string in _strings_in(file)}
        self._strings |= {string for rule in rules for string in json.dumps(rule._section).split('"')}
        self._data = paths.absolute(paths.data_root())
        self._homes = [Path.cwd(), self._data, *(file.parent for file in self._code)]
        self._reads = [read for read in reads if self._is_users(read.path) and read.path not in self._code]
        declared = {
            file
            for rule in rules
            for name in declared_files(rule)
            for file in self._files_below(paths.absolute(name), private)
        }
        named = {
            read.path
            for read in self._reads
            if (read.is_ours or any(string.endswith(read.path.name) for string in self._strings))
            and not any(read.path.is_relative_to(path) for path in private)
        }
        self.files = sorted(self._code | declared | named)
        self.undeclared = sorted(
            {read.path for read in self._reads if self._home_of(read.path)} - set(self.files)
        )

    def copy_to(self, folder: Path) -> dict[str, Any]:
        """Gives what `ModuleCopies` needs. Paths start from the nearest folder that holds the project."""
        reads = [read for read in self._reads if read.path in self.files]
        outside = {read.path for read in reads if self._is_named_from_outside(read)} - self._code
        in_data = {file for file in self.files if self._is_in_data(file, reads)}
        sources = [source for source in self._sources if source.path in self._code]
        folders = [file.parent for file in {*self.files} - outside - in_data]
        folders += [source.import_root for source in sources]
        uses_working_folder = self._uses_working_folder(reads)
        if uses_working_folder or not folders:
            folders.append(Path.cwd())
        root = Path(os.path.commonpath(folders))

        def in_project(path: Path) -> str:
            return Path(_PROJECT, path.relative_to(root)).as_posix()

        places = {}
        for number, file in enumerate(self.files):
            if file in in_data:
                places[file] = Path(_DATA, file.relative_to(self._data)).as_posix()
            else:
                places[file] = f"{_OTHER}/{number}/{file.name}" if file in outside else in_project(file)
            (folder / places[file]).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, folder / places[file])
        return {
            "modules": [
                [in_project(path), in_project(import_root), name] if path in self._code else name
                for path, import_root, name in self._sources
            ],
            "working_folder": in_project(Path.cwd() if uses_working_folder else root),
            # By a digest, since a name may be a path of this machine.
            "places": {
                content_key(read.name): places[read.path]
                for read in sorted(reads, key=lambda read: read.name)
                if read.is_ours and self._is_named_from_outside(read)
            },
        }

    def _files_below(self, declared: Path, private: Collection[Path]) -> set[Path]:
        """A folder that also holds the text or the answers gives only the files that were read."""
        if any(declared in path.parents for path in private):
            return {read.path for read in self._reads if read.path.is_relative_to(declared)}
        return {file for file in (declared, *declared.rglob("*")) if self._is_users(file)}

    def _is_users(self, path: Path) -> bool:
        home = self._home_of(path)
        is_hidden = any(part.startswith(".") for part in path.parts[len(home.parts) if home else 0 :])
        is_cached = path.is_relative_to(paths.absolute(paths.cache_root())) or "__pycache__" in path.parts
        # Libraries look for their plugins in these, also in a project that is installed in place.
        is_metadata = path.parent.suffix in (".egg-info", ".dist-info")
        return path.is_file() and not (is_hidden or is_cached or is_metadata or is_library_file(str(path)))

    def _home_of(self, path: Path) -> Path | None:
        homes = (home for home in self._homes if home.name and path.is_relative_to(home))
        return max(homes, key=lambda home: len(home.parts), default=None)

    def _is_named_from_outside(self, read: Read) -> bool:
        """By a name that leads to the same file wherever the project lies."""
        if Path(read.name).is_absolute():
            return any(
                len(s) > 1 and Path(s).is_absolute() and read.name.startswith(s) for s in self._strings
            )
        return paths.absolute(read.name) != read.path

    def _is_in_data(self, file: Path, reads: list[Read]) -> bool:
        names = [read.name for read in reads if read.path == file and read.is_ours]
        return file.is_relative_to(self._data) and any(paths.DATA_VARIABLE in name for name in names)

    def _uses_working_folder(self, reads: list[Read]) -> bool:
        roots = [folder for source in self._sources for folder in (source.import_root, source.path.parent)]
        imports_from_it = any(not any(map(file.is_relative_to, roots)) for file in self._code)
        outside = {read.path for read in reads if self._is_named_from_outside(read)}
        names = [read.name for read in reads if read.path not in outside]
        return (
            imports_from_it
            or any(not Path(name).is_absolute() for name in names)
            or bool({*self.files} - self._code - {read.path for read in reads})
        )


class ModuleCopies:
    """Stored modules, which run among the copies of their files."""

    def __init__(self, layout: Mapping[str, Any], folder: Path) -> None:
        self._folder = folder
        self._working_folder = self._inside(layout["working_folder"])
        self._working_folder.mkdir(parents=True, exist_ok=True)
        self._places = {key: self._inside(place) for key, place in layout["places"].items()}
        self.sources = [
            one if isinstance(one, str) else ModuleSource(self._inside(one[0]), self._inside(one[1]), one[2])
            for one in layout["modules"]
        ]

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        relocation = paths.Relocation(
            self._folder / _DATA, lambda name, _: self._places.get(content_key(name))
        )
        with paths.relocated(relocation), contextlib.chdir(self._working_folder):
            yield

    def _inside(self, name: str) -> Path:
        if Path(name).is_absolute() or ".." in Path(name).parts:
            raise ValueError("a path points outside")
        return self._folder / name


def drop_frequent_words(module: Path) -> None:
    """Empties those comments in a copy of a module. Its other lines keep their numbers."""
    lines = module.read_bytes().splitlines(keepends=True)
    with contextlib.suppress(
        tokenize.TokenError, SyntaxError, UnicodeError
    ):  # A declared file may be anything.
        for token in list(tokenize.tokenize(iter(lines).__next__)):
            if token.type == tokenize.COMMENT and _FREQUENT_WORDS.fullmatch(token.line):
                lines[token.start[0] - 1] = b"#\n"
    module.write_bytes(b"".join(lines))


def _strings_in(module: Path) -> set[str]:
    nodes = ast.walk(ast.parse(module.read_bytes()))
    return {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}
