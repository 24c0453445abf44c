"""The files of a folder that could not be read.

Each is logged when it is met. The folder's last document also lists them all in its metadata, so that every
output which keeps metadata names them, and still holds nothing but documents.
"""

from collections.abc import Iterable
from typing import NamedTuple

from wiser_ext.documents.document import Document

# The key in the metadata, the column in a table of spans, and the mark on a record of the log.
LEFT_OUT = "wiser_left_out"


class LeftOut(NamedTuple):
    file: str  # Its path in the folder.
    reason: str


def left_out_in(document: Document) -> list[LeftOut]:
    """The files that this document's metadata lists."""
    entries = document.metadata.get(LEFT_OUT)
    if not isinstance(entries, list):
        return []
    return [
        LeftOut(str(entry.get("file")), str(entry.get("reason")))
        for entry in entries
        if isinstance(entry, dict)
    ]


def list_left_out(files: Iterable[LeftOut], document: Document) -> None:
    """Adds these files to those that the document lists."""
    entries = [file._asdict() for file in (*left_out_in(document), *files)]
    document.metadata = document.metadata | {LEFT_OUT: entries}
