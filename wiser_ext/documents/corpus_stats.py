"""What a data path held, for one line of the log and one warning."""

import logging
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from wiser_ext.core.paths import StrPath, expand_path
from wiser_ext.documents.document import Document
from wiser_ext.sequences.spans import without_overlaps

logger = logging.getLogger(__name__)

_MOST_NAMED_TYPES = 8


@dataclass
class CorpusStats:
    formats: list[str] = field(default_factory=list)
    documents: int = 0
    labelled: int = 0
    mentions: dict[str, int] = field(default_factory=dict)  # By type.
    unaligned: int = 0
    overlapping: int = 0
    first_id: str | None = None  # Of a document with gold that no tagger can find.

    def add(self, documents: Iterable[Document], formats: Iterable[str] = ()) -> "CorpusStats":
        self.formats = list(dict.fromkeys([*self.formats, *formats]))
        for document in documents:
            spans, unaligned = document.spans or [], document.unaligned_spans
            overlapping = len(set(spans)) - len(without_overlaps(spans)) if len(spans) > 1 else 0
            self.documents += 1
            self.labelled += document.spans is not None
            self.unaligned += len(unaligned)
            self.overlapping += overlapping
            for _, _, label in (*spans, *unaligned):
                self.mentions[label] = self.mentions.get(label, 0) + 1
            if self.first_id is None and unaligned:
                self.first_id = document.id
        return self

    def __add__(self, later: "CorpusStats") -> "CorpusStats":
        return CorpusStats(
            list(dict.fromkeys(self.formats + later.formats)),
            self.documents + later.documents,
            self.labelled + later.labelled,
            dict(Counter(self.mentions) + Counter(later.mentions)),
            self.unaligned + later.unaligned,
            self.overlapping + later.overlapping,
            later.first_id if self.first_id is None else self.first_id,
        )

    def log(self, path: StrPath) -> None:
        name = "standard input" if str(path) == "-" else expand_path(path)
        if not self.documents:
            logger.warning("%s holds no documents.", name)
            return
        types = sorted(self.mentions)
        named = ", ".join(types[:_MOST_NAMED_TYPES] + ["..."] * (len(types) > _MOST_NAMED_TYPES))
        logger.info(
            "Read %s as %s: %s (%s labelled), %s of %s%s%s.",
            name,
            " and ".join(self.formats),
            _counted(self.documents, "document"),
            f"{self.labelled:,}",
            _counted(sum(self.mentions.values()), "mention"),
            _counted(len(types), "type"),
            f" ({named})" if types else "",
            f", of which {self.overlapping:,} overlap a longer one" if self.overlapping else "",
        )
        if self.first_id is not None:
            logger.warning(
                "%s: %d gold mentions cut a token or miss their text (first in document '%s'). "
                "They stay in the gold, so scores count them as missed.",
                name,
                self.unaligned,
                self.first_id,
            )


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
