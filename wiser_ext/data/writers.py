"""Writes documents in the formats that `wiser convert` offers."""

import gzip
import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from wiser_ext.core.errors import DataError, suggest
from wiser_ext.core.paths import StrPath
from wiser_ext.core.storage import atomic_path
from wiser_ext.core.tag_set import TagSet
from wiser_ext.data.document import Document
from wiser_ext.data.posterior_dataset import write_posterior_dataset
from wiser_ext.data.records import to_record


def jsonl_lines(documents: Sequence[Document]) -> Iterator[str]:
    for document in documents:
        line = json.dumps(to_record(document), ensure_ascii=False)
        # Many programs split lines at these too.
        yield line.translate({code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}) + "\n"


def _conll_lines(documents: Sequence[Document]) -> Iterator[str]:
    """A token and its BIO tag per line: the prediction where there is one, or else the gold."""
    for document in documents:
        spans = document.spans if document.predicted_spans is None else document.predicted_spans
        for cell in [*document.tokens, *(span.label for span in spans or [])]:
            if cell.split() != [cell]:
                raise DataError(
                    f"CoNLL cannot hold {cell!r} of document '{document.id}'. Write JSONL instead."
                )
        tag_set = TagSet({span.label for span in spans or []}, "BIO")
        tags = tag_set.names(tag_set.encode(spans or [], len(document.tokens)))
        rows = (
            document.tokens
            if spans is None
            else list(map("\t".join, zip(document.tokens, tags, strict=True)))
        )
        yield "-DOCSTART-\n\n" if spans is None else "-DOCSTART-\tO\n\n"
        for start, end in document.sentences():
            yield "\n".join(rows[start:end]) + "\n\n"


_TEXT_FORMATS: dict[str, Callable[[Sequence[Document]], Iterator[str]]] = {
    "jsonl": jsonl_lines,
    "conll": _conll_lines,
}


def output_format(path: StrPath, default: str | None = None) -> str:
    """The format that a file's ending asks for."""
    ending = Path(Path(path).name.lower().removesuffix(".gz")).suffix[1:]
    formats = [*_TEXT_FORMATS, "parquet"]
    if ending in formats:
        return ending
    if default is None:
        raise DataError(
            f"{path}: the file's ending must name the format to write. {suggest(ending, formats)}"
        )
    return default


def write_documents(documents: Sequence[Document], path: StrPath, default_format: str | None = None) -> None:
    """Writes `.jsonl`, `.conll` or `.parquet`. A further `.gz` packs the first two."""
    path = Path(path)
    chosen = output_format(path, default_format)
    if chosen == "parquet":
        write_posterior_dataset(documents, path)
        return
    opener = gzip.open if path.suffix == ".gz" else open
    with atomic_path(path) as temporary, opener(temporary, "wt", encoding="utf-8", newline="\n") as file:
        file.writelines(_TEXT_FORMATS[chosen](documents))
