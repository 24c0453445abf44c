"""Sentences that a person has corrected. They are found by their text, whatever the tokens have become."""

import bisect
import itertools
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from wiser_ext.core.errors import DataError
from wiser_ext.core.paths import StrPath, find_file
from wiser_ext.core.storage import atomic_path
from wiser_ext.core.text_files import TextFile
from wiser_ext.documents.document import Document
from wiser_ext.documents.parts import bounds_without_spaces, key_of
from wiser_ext.documents.records import from_record
from wiser_ext.documents.tokens.tokenizers import SpacyTokenizer, Tokenizer
from wiser_ext.sequences.spans import OUTSIDE, Span, without_overlaps

DEFAULT_FILE = "corrections.jsonl"
RANDOM, DISPUTED, SEARCHED = "random", "disputed", "searched"
NEW_TYPES = "new_types"  # A record's key for those of its types that were added in the page.
# A shorter text counts only as a whole sentence, since it may also be part of quite another.
_SHORTEST_PART = 30


@dataclass(frozen=True, eq=False)
class Correction:
    document: Document  # One sentence, with its gold.
    line: int

    @cached_property
    def key(self) -> str:
        return key_of(self.document.tokens)

    @property
    def is_random(self) -> bool:
        """Only a sentence that was drawn at random can count in a score."""
        return self.document.metadata.get("chosen") == RANDOM

    def without_votes(self) -> Document:
        """For a sentence that no rule has seen."""
        return self.document.replace(tag_votes={}, link_votes={}, predicted_spans=None)

    def spans_on(self, words: Sequence[str]) -> list[Span]:
        """For other tokens of the same text. A span takes all the tokens that it touches."""
        own, bounds = bounds_without_spaces(self.document.tokens), bounds_without_spaces(words)
        return without_overlaps(
            Span(bisect.bisect_right(bounds, own[start]) - 1, bisect.bisect_left(bounds, own[end]), label)
            for start, end, label in self.document.spans or []
            if own[start] < own[end]
        )


class Match(NamedTuple):
    document: int
    start: int
    end: int
    spans: list[Span]  # Counted from `start`.
    key: str


def read_corrections(path: StrPath, tokenizer: Tokenizer | None = None) -> list[Correction]:
    """Of several lines for one sentence, the last counts."""
    file, by_key = TextFile(find_file(path)), dict[str, Correction]()
    tokenizer = tokenizer or SpacyTokenizer()
    for number, line in file.lines():
        if not line.strip():
            continue
        try:
            document = from_record(json.loads(line), f"correction {number}", tokenizer)
            _check(document)
        except json.JSONDecodeError as error:
            raise file.error(number, f"not valid JSON ({error.msg}). Fix or remove the line.") from None
        except (ValueError, RecursionError) as error:
            raise file.error(number, str(error)) from None
        by_key.pop(key := key_of(document.tokens), None)
        by_key[key] = Correction(document, number)
    return list(by_key.values())


def _check(document: Document) -> None:
    if not key_of(document.tokens):
        raise ValueError("it has no text. Remove the line.")
    if document.spans is None:
        raise ValueError(
            "it has no 'spans'. Give the sentence's entities as [start, end, type], or [] for none."
        )
    if any(span.label == OUTSIDE for span in document.spans or []):
        raise ValueError("'O' is no type. Leave out the spans that are no entities.")
    if len(without_overlaps(document.spans or [])) < len(set(document.spans or [])):
        raise ValueError("two of its spans overlap. Keep one.")


def append_records(path: Path, records: Iterable[dict[str, Any]]) -> None:
    """They are on disk when it returns. If it fails, the file is as it was."""
    content = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records).encode()
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+b", buffering=0) as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(0)
        if size and not _is_utf8(earlier := file.read()):
            raise DataError(f"{path} is not plain UTF-8, so nothing can be added to it. Save it as UTF-8.")
        content = (b"\n" if size and not earlier.endswith(b"\n") else b"") + content
        try:
            while content:
                content = content[file.write(content) :]
            os.fsync(file.fileno())
        except OSError:
            file.truncate(size)
            raise


def replace_record(path: Path, key: str, record: dict[str, Any] | None) -> None:
    """Takes a sentence's lines out, and adds the record if there is one. All other lines stay as they are."""
    lines = [line for _, line in TextFile(path).lines() if line.strip()]
    tokenizer = SpacyTokenizer()
    kept = [line for line in lines if key_of(from_record(json.loads(line), "", tokenizer).tokens) != key]
    kept += [] if record is None else [json.dumps(record, ensure_ascii=False)]
    with atomic_path(path, recorded=False) as temporary:
        temporary.write_text("".join(f"{line}\n" for line in kept), encoding="utf-8")


def _is_utf8(content: bytes) -> bool:
    return content.decode(errors="ignore").encode() == content


def record_of(sentence: Document, spans: Iterable[Span], /, **notes: Any) -> dict[str, Any]:
    fields = {"text": sentence.text, "tokens": sentence.tokens, "token_offsets": sentence.token_offsets}
    return fields | {"spans": sorted(spans), "document": sentence.id} | notes


def find_matches(
    corrections: Sequence[Correction],
    tokens: Sequence[Sequence[str]],
    sentence_starts: Sequence[Sequence[int]],
) -> Iterator[Match]:
    """Where the corrected sentences stand, in documents with these tokens and sentences."""
    texts = list(map(key_of, tokens))
    whole, firsts = "\n".join(texts), list(itertools.accumulate((len(text) + 1 for text in texts), initial=0))
    for correction in corrections:
        key, found = correction.key, -1
        while (found := whole.find(key, found + 1)) >= 0:
            number = bisect.bisect_right(firsts, found) - 1
            bounds, first = bounds_without_spaces(tokens[number]), found - firsts[number]
            start, end = bisect.bisect_right(bounds, first) - 1, bisect.bisect_left(bounds, first + len(key))
            is_sentence = {start, end} <= {*sentence_starts[number], len(tokens[number])}
            if (bounds[start], bounds[end]) == (first, first + len(key)) and (
                is_sentence or len(key) >= _SHORTEST_PART
            ):
                yield Match(number, start, end, correction.spans_on(tokens[number][start:end]), key)


def matches_in(corrections: Sequence[Correction], documents: Sequence[Document]) -> Iterator[Match]:
    return find_matches(
        corrections,
        [document.tokens for document in documents],
        [document.sentence_starts for document in documents],
    )
