"""Writes documents in the formats that `wiser convert` offers."""

import logging
import mimetypes
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Literal

from wiser_ext.core.errors import DataError, suggest
from wiser_ext.core.paths import StrPath
from wiser_ext.documents.document import Document
from wiser_ext.documents.posterior_dataset import write_posterior_dataset
from wiser_ext.documents.writers.annotation_tools import (
    label_studio_lines,
    prodigy_lines,
    write_docbin,
)
from wiser_ext.documents.writers.brat import write_brat
from wiser_ext.documents.writers.lines import (
    as_json_list,
    conll_lines,
    jsonl_lines,
    pubtator_lines,
    write_lines,
)
from wiser_ext.documents.writers.losses import Losses
from wiser_ext.documents.writers.tables import TABLE_FORMATS, write_span_table
from wiser_ext.sequences.tag_set import Scheme

logger = logging.getLogger(__name__)

Spans = Literal["gold", "predicted"]

_BINARY_FORMATS = ("parquet", "spacy", "brat", "xlsx")
_FORMATS = ("jsonl", "json", "conll", "pubtator", "prodigy", "label_studio", "csv", "tsv", *_BINARY_FORMATS)
_OTHER_ENDINGS = (
    "docx",
    "conllu",
    "ann",
    "iob",
    "bio",
    "yaml",
    "yml",
    "ods",
    "md",
    "bz2",
    "xz",
    "zst",
    "pkl",
)


def ending_of(path: StrPath) -> str:
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix[1:]


def check_ending(path: StrPath, offered: Collection[str]) -> None:
    """Refuses an ending that promises a format which is not offered. `.txt` and `.out` promise none."""
    ending = ending_of(path)
    # Python's own table, which is the same on every machine.
    is_known = mimetypes.MimeTypes().guess_type(f"a.{ending}")[0] not in (None, "text/plain")
    if ending not in offered and (is_known or ending in (*_FORMATS, *_OTHER_ENDINGS)):
        raise DataError(f"{path}: a .{ending} file cannot be written here. {suggest(ending, offered)}")


def output_format(path: StrPath, default: str | None = None, format: str | None = None) -> str:
    """`format`, or else the one that the file's ending asks for."""
    if format is not None:
        name = {"docbin": "spacy"}.get(format.lower(), format.lower().replace("-", "_"))
        if name not in _FORMATS:
            raise DataError(f"There is no format '{format}' to write. {suggest(format, _FORMATS)}")
    elif (name := ending_of(path)) not in _FORMATS:
        if default is None:
            raise DataError(
                f"{path}: name the format by the file's ending, or with --to. {suggest(name, _FORMATS)}"
            )
        check_ending(path, _FORMATS)
        name = default
    if name in _BINARY_FORMATS and Path(path).suffix.lower() == ".gz":
        raise DataError(f"{path}: only text formats are gzipped. Leave out the .gz.")
    return name


def write_documents(
    documents: Iterable[Document],
    path: StrPath,
    default_format: str | None = None,
    format: str | None = None,
    scheme: Scheme = "BIO",
    *,
    spans: Spans | None = None,
    pairwise_marginals: bool = True,
) -> None:
    """Writes documents to a file. A warning counts whatever its format cannot hold.

    Args:
        documents: What to write.
        path: Its ending names the format. A further `.gz` packs a text file.
        default_format: For an ending that names none.
        format: The format, whatever the ending.
        scheme: Of CoNLL's tags.
        spans: Which spans go into a format that holds one set. The default is the gold, or the predicted
            spans if there is no gold.
        pairwise_marginals: Whether JSON gets them beside the unary ones. Parquet always does.

    Examples:
        >>> write_documents([Document("1", ["Take", "aspirin"], spans=[Span(1, 2, "Drug")])], "one.conll")
        >>> read_documents("one.conll")[0].spans
        [Span(start=1, end=2, label='Drug')]
    """
    path = Path(path)
    chosen = output_format(path, default_format, format)
    if spans not in (None, "gold", "predicted"):
        raise DataError(f"There are no '{spans}' spans. {suggest(spans, ['gold', 'predicted'])}")
    losses = Losses(chosen, pairwise_marginals)
    if spans is None:
        documents = losses.before_choosing_spans(documents)
    elif spans == "gold":
        documents = _expecting_gold(documents, path)
    if chosen not in ("jsonl", "json", "parquet", "label_studio"):
        documents = _with_one_set(documents, spans, may_mix=chosen in ("spacy", "prodigy"))
    _write(losses.in_writing(documents), path, chosen, scheme, pairwise_marginals)
    losses.log(path)


def _write(documents: Iterable[Document], path: Path, chosen: str, scheme: Scheme, pairwise: bool) -> None:
    whole_writers: dict[str, Callable[[Iterable[Document], Path], None]] = {
        "parquet": write_posterior_dataset,
        "spacy": write_docbin,
        "brat": write_brat,
        **{name: partial(write_span_table, format=name) for name in TABLE_FORMATS},
    }
    if chosen in whole_writers:
        whole_writers[chosen](documents, path)
        return
    line_writers: dict[str, Callable[[Iterable[Document]], Iterator[str]]] = {
        "conll": partial(conll_lines, scheme=scheme),
        "pubtator": pubtator_lines,
        "prodigy": prodigy_lines,
        "label_studio": label_studio_lines,
    }
    lines = line_writers.get(chosen, partial(jsonl_lines, pairwise=pairwise))(documents)
    is_list = chosen == "json" or (chosen == "label_studio" and ending_of(path) != "jsonl")
    if is_list or (chosen == "prodigy" and ending_of(path) == "json"):
        lines = as_json_list(lines)
    write_lines(lines, path)


def _expecting_gold(documents: Iterable[Document], path: Path) -> Iterator[Document]:
    total = 0
    unlabelled = 0
    for document in documents:
        total += 1
        unlabelled += document.spans is None
        yield document
    if total and unlabelled == total:
        raise DataError(
            f"No document has gold, so {path} is not written. For a model's spans, pass --spans predicted. "
            "For the documents that people have answered, convert the task's folder."
        )
    if unlabelled:
        logger.warning("%s: %d of %d documents have no gold, and stay unlabelled.", path, unlabelled, total)


def _with_one_set(documents: Iterable[Document], spans: Spans | None, may_mix: bool) -> Iterator[Document]:
    """Most formats cannot mark a prediction, which would then be read back as gold."""
    seen = set()
    for document in documents:
        is_gold = spans == "gold" or (spans is None and document.spans is not None)
        if is_gold or document.predicted_spans is not None:
            seen.add(is_gold)
        if len(seen) > 1 and not may_mix:
            raise DataError(
                "Some documents have gold and others only predicted spans, and this format cannot tell them "
                "apart. Choose with --spans gold or --spans predicted."
            )
        if is_gold:
            yield document.replace(predicted_spans=None, predicted_confidences=[])
        else:
            yield document.replace(spans=None, unaligned_spans=[])
