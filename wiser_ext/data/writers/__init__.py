"""Writes documents in the formats that `wiser convert` offers."""

import gzip
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

from wiser_ext.core.errors import DataError, suggest
from wiser_ext.core.paths import StrPath
from wiser_ext.core.storage import atomic_path
from wiser_ext.data.document import Document
from wiser_ext.data.posterior_dataset import write_posterior_dataset
from wiser_ext.data.writers.annotation_tools import (
    label_studio_lines,
    prodigy_lines,
    write_brat,
    write_docbin,
)
from wiser_ext.data.writers.lines import conll_lines, jsonl_lines, pubtator_lines
from wiser_ext.sequences.tag_set import Scheme

__all__ = ["jsonl_lines", "output_format", "write_documents"]

_FORMATS = ("jsonl", "parquet", "conll", "pubtator", "spacy", "brat", "prodigy", "label_studio")


def output_format(path: StrPath, default: str | None = None, format: str | None = None) -> str:
    """`format`, or else the one that the file's ending asks for."""
    if format is not None:
        name = {"docbin": "spacy"}.get(format.lower(), format.lower().replace("-", "_"))
        if name not in _FORMATS:
            raise DataError(f"There is no format '{format}' to write. {suggest(format, _FORMATS)}")
        return name
    ending = Path(Path(path).name.lower().removesuffix(".gz")).suffix[1:]
    if ending in _FORMATS:
        return ending
    if default is None:
        raise DataError(
            f"{path}: name the format by the file's ending, or with --to. {suggest(ending, _FORMATS)}"
        )
    return default


def write_documents(
    documents: Iterable[Document],
    path: StrPath,
    default_format: str | None = None,
    format: str | None = None,
    scheme: Scheme = "BIO",
) -> None:
    """Writes documents to a file. Other tools' formats get the predicted spans, or else the gold.

    Args:
        documents: What to write.
        path: Its ending names the format. A further `.gz` packs a text file.
        default_format: For an ending that names none.
        format: The format, whatever the ending.
        scheme: Of CoNLL's tags.

    Examples:
        >>> write_documents([Document("1", ["Take", "aspirin"], spans=[Span(1, 2, "Drug")])], "one.conll")
        >>> read_documents("one.conll")[0].spans
        [Span(start=1, end=2, label='Drug')]
    """
    path = Path(path)
    chosen = output_format(path, default_format, format)
    whole_writers = {"parquet": write_posterior_dataset, "spacy": write_docbin, "brat": write_brat}
    if chosen in whole_writers:
        whole_writers[chosen](documents, path)
        return
    line_writers: dict[str, Callable[[Iterable[Document]], Iterator[str]]] = {
        "jsonl": jsonl_lines,
        "conll": partial(conll_lines, scheme=scheme),
        "pubtator": pubtator_lines,
        "prodigy": prodigy_lines,
        "label_studio": partial(label_studio_lines, as_list=".jsonl" not in path.suffixes),
    }
    opener = gzip.open if path.suffix == ".gz" else open
    with atomic_path(path) as temporary, opener(temporary, "wt", encoding="utf-8", newline="\n") as file:
        file.writelines(line_writers[chosen](documents))
