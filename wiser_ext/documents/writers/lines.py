"""JSONL, CoNLL and PubTator."""

import gzip
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, get_args

from wiser_ext.core.errors import DataError, suggest
from wiser_ext.core.storage import atomic_path
from wiser_ext.documents.concept_relations import shown_concept_relations
from wiser_ext.documents.document import Document
from wiser_ext.documents.mentions import linked_mentions
from wiser_ext.documents.records import to_record
from wiser_ext.sequences.spans import OUTSIDE, split_tag, without_overlaps
from wiser_ext.sequences.tag_set import Scheme, TagSet

# Many programs split lines at the first three, and UTF-8 cannot hold the others.
_ESCAPED = re.compile("[\x85\u2028\u2029\ud800-\udfff]")


def json_line(value: Any) -> str:
    return _ESCAPED.sub(lambda match: f"\\u{ord(match[0]):04x}", json.dumps(value, ensure_ascii=False)) + "\n"


def write_lines(lines: Iterable[str], path: Path) -> None:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with atomic_path(path) as temporary, opener(temporary, "wt", encoding="utf-8", newline="\n") as file:
        file.writelines(lines)


def as_json_list(lines: Iterable[str]) -> Iterator[str]:
    yield "["
    for number, line in enumerate(lines):
        yield f",{line}" if number else line
    yield "]\n"


def one_line(text: str) -> str:
    """Of the same length, so that offsets hold."""
    return re.sub(r"[\t-\r\x1c-\x1e\x85\u2028\u2029]", " ", text)


def require_one_word(word: str, document: Document, format_name: str) -> None:
    if word.split() != [word]:
        raise DataError(
            f"{format_name} cannot hold {word!r} of document '{document.id}'. Write JSONL instead."
        )


def jsonl_lines(documents: Iterable[Document], pairwise: bool = True) -> Iterator[str]:
    return (json_line(to_record(document, pairwise)) for document in documents)


def conll_lines(documents: Iterable[Document], scheme: Scheme) -> Iterator[str]:
    if scheme not in get_args(Scheme):
        raise DataError(f"There is no scheme '{scheme}'. {suggest(scheme, get_args(Scheme))}")
    for document in documents:
        spans = None if document.shown_spans is None else without_overlaps(document.shown_spans)
        for cell in [*document.tokens, *(span.label for span in spans or [])]:
            require_one_word(cell, document, "CoNLL")
        tag_set = TagSet({span.label for span in spans or []}, scheme)
        yield "-DOCSTART-\n\n" if spans is None else "-DOCSTART-\tO\n\n"
        # No sentence ends inside a span, where a reader would see two.
        inside = {position for span in spans or [] for position in range(span.start + 1, span.end)}
        starts = set(document.sentence_starts) - inside
        tags = tag_set.names(tag_set.encode(spans or [], len(document.tokens)))
        for position, (token, tag) in enumerate(zip(document.tokens, tags, strict=True)):
            before = OUTSIDE if position in starts else tags[position - 1]
            if scheme == "IOB1" and tag[0] == "B" and split_tag(before)[1] != tag[2:]:
                tag = f"I{tag[1:]}"
            is_last = position + 1 in starts or position + 1 == len(tags)
            yield (token if spans is None else f"{token}\t{tag}") + ("\n\n" if is_last else "\n")


def pubtator_lines(documents: Iterable[Document]) -> Iterator[str]:
    """The first sentence is the title."""
    are_labelled = set()
    for document in documents:
        are_labelled.add(document.shown_spans is not None)
        if len(are_labelled) > 1:
            raise DataError(
                "PubTator cannot tell an unlabelled document from one without entities, and with "
                f"'{document.id}' there are both. Write JSONL instead."
            )
        name, text = re.sub(r"[|\s]", "_", document.id) or "_", one_line(document.text)
        starts = (document.token_offsets[token][0] for token in document.sentence_starts[1:])
        cut = next((start - 1 for start in starts if text[start - 1] == " "), len(text))
        yield f"{name}|t|{text[:cut]}\n{name}|a|{text[cut + 1 :]}\n"
        for start, end, label, _, concept, *_ in linked_mentions(document):
            cells = [name, str(start), str(end), text[start:end], one_line(label), one_line(concept) or "-"]
            yield "\t".join(cells) + "\n"
        for head, tail, label in shown_concept_relations(document):
            yield "\t".join(map(one_line, [name, label, head, tail])) + "\n"
        yield "\n"
