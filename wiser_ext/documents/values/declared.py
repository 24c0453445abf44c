"""Which types have values. A model carries this, and imports the readers only if there are any."""

import dataclasses
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from wiser_ext.core.errors import DataError
from wiser_ext.core.storage import Format, read_json, write_json
from wiser_ext.documents.document import Document

FORMAT = Format("wiser value types", 1)
VALUES_FILE = "values.json"

DATE = "date"
MONEY = "money"
NUMBER = "number"
QUANTITY = "quantity"


@dataclass(frozen=True)
class ValueTypes:
    """What the spans of each type are read as, and what the task has said about its way of writing them."""

    kinds: dict[str, str] = field(default_factory=dict)  # By the type's name.
    date_order: str | None = None  # DMY, MDY or YMD.
    decimal_mark: str | None = None
    currency: str | None = None  # The code that a shared sign such as $ stands for.

    def __bool__(self) -> bool:
        return bool(self.kinds)

    def with_values(self, documents: list[Document], language: str) -> list[Document]:
        """Returns the documents with `predicted_values`. `language` is the task's."""
        if not self:
            return documents
        from wiser_ext.documents.values.reading import values_of

        return [
            document.replace(predicted_values=values_of(document, self, language)) for document in documents
        ]

    def save(self, path: Path) -> None:
        if self:
            write_json(path, FORMAT.stamp() | self.as_json())

    def as_json(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    @classmethod
    def load(cls, path: Path) -> "ValueTypes":
        """Returns what the file declares, which is nothing if there is no such file."""
        if not path.exists():
            return cls()
        content = read_json(path)
        FORMAT.verify(content, path)
        return cls.from_json(content)

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> "ValueTypes":
        kinds = content.get("kinds", {})
        known = (DATE, MONEY, NUMBER, QUANTITY)
        if not isinstance(kinds, dict) or any(kind not in known for kind in kinds.values()):
            raise DataError(f"A type's value is one of {', '.join(known)}, but the model has {kinds}.")
        return cls(kinds, content.get("date_order"), content.get("decimal_mark"), content.get("currency"))
