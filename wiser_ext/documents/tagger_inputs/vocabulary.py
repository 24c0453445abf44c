"""Maps tokens, characters and tags to integers. Its folder has AllenNLP's layout."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from wiser_ext.core.errors import DataError
from wiser_ext.core.storage import atomic_path

PADDING, UNKNOWN = "@@PADDING@@", "@@UNKNOWN@@"
LABELS = "labels"

RULES = "rules"
Counts = dict[str, Counter[str]]

_NEWLINE = "@@NEWLINE@@"
_UNPADDED_LIST = "non_padded_namespaces.txt"
_UNPADDED_ENDINGS = ("labels", "tags")


class Vocabulary:
    """Lists of strings by namespace. Each starts with padding and the unknown token, unless it holds tags."""

    def __init__(self, namespaces: Mapping[str, Sequence[str]]) -> None:
        self._entries = {name: list(entries) for name, entries in namespaces.items()}
        self._ids = {
            name: {entry: i for i, entry in enumerate(entries)} for name, entries in namespaces.items()
        }

    @classmethod
    def from_entries(cls, namespaces: Mapping[str, Sequence[str]]) -> "Vocabulary":
        return cls(
            {
                name: list(dict.fromkeys([*([PADDING, UNKNOWN] if _is_padded(name) else []), *entries]))
                for name, entries in namespaces.items()
            }
        )

    def namespaces(self) -> list[str]:
        return list(self._entries)

    def entries(self, namespace: str) -> list[str]:
        return self._entries.get(namespace, [PADDING, UNKNOWN] if _is_padded(namespace) else [])

    def only(self, namespaces: Collection[str]) -> "Vocabulary":
        """A vocabulary with these namespaces, and those of tags and rules."""
        kept = [name for name in self._entries if name in namespaces or name == RULES or not _is_padded(name)]
        return Vocabulary({name: self._entries[name] for name in kept})

    def ids(self, strings: Sequence[str], namespace: str) -> list[int]:
        known = self._ids.get(namespace, {})
        unknown = known.get(UNKNOWN, 1)
        return [known.get(string, unknown) for string in strings]

    def save(self, folder: Path) -> None:
        files = {_UNPADDED_LIST: [f"*{ending}" for ending in _UNPADDED_ENDINGS]}
        for name, entries in self._entries.items():
            files[f"{name}.txt"] = entries[1:] if _is_padded(name) else entries
        for file_name, lines in files.items():
            with atomic_path(folder / file_name) as temporary:
                temporary.write_bytes("".join(line.replace("\n", _NEWLINE) + "\n" for line in lines).encode())

    @classmethod
    def load(cls, folder: Path) -> "Vocabulary":
        if not (folder / _UNPADDED_LIST).is_file():
            raise DataError(f"{folder} is not a vocabulary. Name the 'vocabulary' folder of an earlier run.")
        namespaces = {}
        for path in sorted(folder.glob("*.txt")):
            if path.name != _UNPADDED_LIST:
                lines = [
                    line.replace(_NEWLINE, "\n")
                    for line in path.read_bytes().decode(errors="replace").split("\n")[:-1]
                ]
                namespaces[path.stem] = [PADDING, *lines] if _is_padded(path.stem) else lines
        return cls(namespaces)


def _is_padded(namespace: str) -> bool:
    return not namespace.endswith(_UNPADDED_ENDINGS)
