"""Counts the gold that no tagger can find, for one warning a file."""

import logging
from collections.abc import Iterable
from typing import NamedTuple

from wiser_ext.core.paths import StrPath, expand_path
from wiser_ext.core.spans import without_overlaps
from wiser_ext.data.document import Document

logger = logging.getLogger(__name__)


class Faults(NamedTuple):
    documents: int = 0
    unaligned: int = 0
    overlapping: int = 0
    first_id: str | None = None

    @classmethod
    def of(cls, documents: Iterable[Document]) -> "Faults":
        found = cls()
        for document in documents:
            spans = document.spans or []
            counts = len(document.unaligned_spans), len(spans) - len(without_overlaps(spans))
            found = found.plus(cls(1, *counts, document.id if any(counts) else None))
        return found

    def plus(self, later: "Faults") -> "Faults":
        return Faults(
            self.documents + later.documents,
            self.unaligned + later.unaligned,
            self.overlapping + later.overlapping,
            later.first_id if self.first_id is None else self.first_id,
        )

    def warn(self, path: StrPath) -> None:
        if not self.documents:
            logger.warning("%s holds no documents.", expand_path(path))
        if self.first_id is not None:
            logger.warning(
                "%s: %d gold mentions cut a token or miss their text, and %d overlap another (first in "
                "document '%s'). They stay in the gold, so scores count them as missed.",
                expand_path(path),
                self.unaligned,
                self.overlapping,
                self.first_id,
            )
