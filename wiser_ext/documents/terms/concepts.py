"""Which concept a name stands for. Names are kept as hashes, so a shipped tagger holds no vocabulary."""

import hashlib
from collections.abc import Iterable, Mapping
from pathlib import Path

from wiser_ext.core.errors import DataError
from wiser_ext.core.storage import Format, read_json, write_json
from wiser_ext.documents.terms.term_index import Atoms

FORMAT = Format("wiser concepts", 1)
CONCEPTS_FILE = "concepts.json"
ANY_TYPE = "I"
_AMBIGUOUS = ""
_SHORTEST_PLURAL = 4


class Name(str):
    """A term that keeps its concept's id."""

    id: str

    @classmethod
    def of(cls, text: str, concept: str | None) -> str:
        if not concept:
            return text
        name = cls(text)
        name.id = concept
        return name


class Concepts:
    def __init__(self, ids: Mapping[str, str] | None = None) -> None:
        self.ids = dict(ids or {})

    def __bool__(self) -> bool:
        return bool(self.ids)

    def add(self, terms: Mapping[str, Iterable[str]]) -> None:
        """One list's terms, by type. Earlier lists win, and a name that one gives two ids has none."""
        own: dict[str, str] = {}
        for label, listed in terms.items():
            label = label[2:] if label.startswith(("I-", "B-")) else label
            for name in (term for term in listed if isinstance(term, Name)):
                for key in _keys(name, label):
                    own[key] = name.id if own.get(key, name.id) == name.id else _AMBIGUOUS
        self.ids = own | self.ids

    def id_of(self, text: str, label: str) -> str | None:
        """By the name as it is written, then without case, and then without a plural's s."""
        forms = [text, text[:-1]] if text.endswith("s") and len(text) >= _SHORTEST_PLURAL else [text]
        keys = (key for form in forms for key in _keys(form, label, ANY_TYPE))
        return next((self.ids[key] for key in keys if key in self.ids), None) or None

    def save(self, path: Path) -> None:
        if self:
            write_json(path, FORMAT.stamp() | {"ids": self.ids}, indent=None)

    @classmethod
    def load(cls, path: Path) -> "Concepts":
        """Empty if there is no such file."""
        if not path.exists():
            return cls()
        FORMAT.verify(content := read_json(path), path)
        if not isinstance(ids := content.get("ids"), dict) or not all(
            isinstance(v, str) for v in ids.values()
        ):
            raise DataError(f"{path.name} is damaged. Label or train again.")
        return cls(ids)


def _keys(text: str, *labels: str) -> list[str]:
    """For each label: as written, and without case."""
    forms = [atoms.tobytes() for atoms in Atoms(text, []).keys]
    return [
        hashlib.blake2b(f"{case} {label}".encode() + form, digest_size=8).hexdigest()
        for label in labels
        for case, form in enumerate(forms)
    ]
