"""The sentences of a folder of labels. A document is built only when it is looked at."""

import bisect
import functools
import hashlib
import itertools
import logging
import re
import zlib
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from wiser_ext.answers.answer import Place
from wiser_ext.answers.letters import Letters, TextIndex, indexed
from wiser_ext.answers.places import place_of
from wiser_ext.answers.structure_in_use import StructureInUse
from wiser_ext.documents.columns import flattened, lengths_in, to_documents, values_of
from wiser_ext.documents.document import Document
from wiser_ext.documents.parts import key_of, part_of, parts_of
from wiser_ext.documents.posterior_dataset import read_votes
from wiser_ext.documents.renaming import (
    NewNames,
    renamed_types,
    with_renamed_predictions,
    with_renamed_votes,
)
from wiser_ext.documents.tokens.finer_tokens import UNSPACED
from wiser_ext.label_models import LabelModel
from wiser_ext.learner.teaching import labelled_row, labelled_rows
from wiser_ext.rules.stored import labels_by_people
from wiser_ext.sequences.chain import Ints, offsets_of
from wiser_ext.sequences.verdict import has_overlaps
from wiser_ext.tasks.run import LABEL_MODEL

logger = logging.getLogger(__name__)

_MOST_TOKENS = 2_000_000
_TOKENS_OF_A_LONG_DOCUMENT = 300
_IN_A_WORD = rf"[^\W_{UNSPACED}]"
_ID = re.compile(r"(\w+-\w+)-([0-9]{1,12})-([0-9]{1,12})")
# An id that starts so opens just its words, and not their sentences. That of uses lists several places.
PHRASE_ID = "phrase:"
USES_ID = "uses:"


class Sentence(NamedTuple):
    """Some tokens of a document: one sentence, or several that a person has joined."""

    key: str  # Its letters, which its copies share.
    row: int  # Of its document.
    start: int
    end: int


class SearchResult(NamedTuple):
    sentence: Sentence
    text: str
    matches: list[tuple[int, int]]  # In characters.


def digest_of(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()[:16]


class Sentences:
    def __init__(self, folder: Path, splits: Sequence[str] = ("train",), with_gold: bool = False) -> None:
        """With `with_gold`, the gold of the first split counts as answers."""
        self.model = LabelModel.load(folder / LABEL_MODEL)
        self._labels_by_people = labels_by_people(folder)
        files = [file for split in splits if (file := folder / f"{split}.parquet").exists()]
        tables = [pa.concat_tables(_start_of(file)) for file in files]
        self._table = pa.concat_tables(tables, promote_options="default")
        by_split = [Letters.of_table(table, with_gold and table is tables[0]) for table in tables]
        self._indexes = [index for letters in by_split for index in indexed([letters])]
        self.training_letters = by_split[0]
        self.letters = list(itertools.chain(*by_split))
        self.index = self._indexes[0] if len(self._indexes) == 1 else TextIndex(self.letters)
        self.row_of = {letters: row for row, letters in enumerate(self.letters)}
        self.all = [
            sentence
            for row, letters in enumerate(self.letters)
            for start, end in letters.sentences_around([])
            if (sentence := self.part(row, start, end)).key
        ]
        self.new_names: NewNames = {}
        self.stored_document = functools.lru_cache(64)(self._stored_document)
        self.unlabelled_document = functools.lru_cache(64)(self._unlabelled_document)

    @property
    def types(self) -> list[str]:
        """The label model's, by their present names."""
        return renamed_types(self.model.tag_set.entity_types, self.new_names)

    @cached_property
    def structure_in_gold(self) -> StructureInUse:
        """Of the gold that counts as answers. No document is built for flat gold."""
        return StructureInUse(
            self._unlabelled_document(row)
            for row, letters in enumerate(self.letters)
            if letters.gold_structure or has_overlaps(letters.gold or ())
        )

    def document(self, row: int) -> Document:
        """With its votes and the label model's spans, under the types' present names."""
        return self._renamed(self.stored_document(row))

    def alone(self, sentence: Sentence) -> Document:
        return self._renamed(part_of(self.stored_document(sentence.row), sentence.start, sentence.end))

    def all_alone(self, sentences: Sequence[Sentence]) -> list[Document]:
        """As `alone` for each, which must lie apart. It goes through a long document only once."""
        parts: dict[Sentence, Document] = {}
        in_text_order = sorted(sentences, key=lambda sentence: (sentence.row, sentence.start))
        by_row = {row: list(group) for row, group in itertools.groupby(in_text_order, lambda part: part.row)}
        for row, document in self._stored_documents(list(by_row)):
            bounds = [(sentence.start, sentence.end) for sentence in by_row[row]]
            parts.update(zip(by_row[row], parts_of(document, bounds), strict=True))
        return [self._renamed(parts[sentence]) for sentence in sentences]

    def part(self, row: int, start: int, end: int) -> Sentence:
        return Sentence(key_of(self.letters[row].tokens[start:end]), row, start, end)

    def letter_range(self, sentence: Sentence) -> tuple[int, int]:
        bounds = self.letters[sentence.row].bounds
        return bounds[sentence.start], bounds[sentence.end]

    def place_of(self, sentence: Sentence) -> Place:
        index = self._indexes[0 if self.is_in_first_split(sentence) else -1]
        return place_of(index, self.letters[sentence.row], *self.letter_range(sentence))

    def id_of(self, sentence: Sentence) -> str:
        """It names the same letters after a restart, and under other rules."""
        start, end = self.letter_range(sentence)
        return f"{_name_of(self.letters[sentence.row])}-{start}-{end}"

    def phrase_id_of(self, words: Sentence) -> str:
        return PHRASE_ID + self.id_of(words)

    def with_id(self, sentence_id: str) -> Sentence | None:
        parts = _ID.fullmatch(sentence_id.removeprefix(PHRASE_ID))
        row = self._row_by_name.get(parts[1]) if parts else None
        if parts is None or row is None or not int(parts[2]) < int(parts[3]) <= len(self.letters[row].text):
            return None
        return self.part(row, *self.letters[row].tokens_touching(int(parts[2]), int(parts[3])))

    def is_in_first_split(self, sentence: Sentence) -> bool:
        return sentence.row < len(self._indexes[0].documents)

    def around(self, row: int, start: int, end: int) -> Sentence:
        """The whole sentences that these tokens lie in."""
        letters = self.letters[row]
        bounds = [*letters.sentence_starts, len(letters.tokens)]
        return self.part(
            row, bounds[bisect.bisect_right(bounds, start) - 1], bounds[bisect.bisect_left(bounds, end)]
        )

    def neighbour(self, sentence: Sentence, step: int) -> Sentence | None:
        """The one before it for -1, and the one after it for 1."""
        token = sentence.start - 1 if step < 0 else sentence.end
        is_in_document = 0 <= token < len(self.letters[sentence.row].tokens)
        return self.around(sentence.row, token, token + 1) if is_in_document else None

    def within(self, sentence: Sentence) -> list[Sentence]:
        """The single sentences that it is made of."""
        starts = self.letters[sentence.row].sentence_starts
        inner = starts[bisect.bisect_right(starts, sentence.start) : bisect.bisect_left(starts, sentence.end)]
        bounds = itertools.pairwise([sentence.start, *inner, sentence.end])
        return [self.part(sentence.row, start, end) for start, end in bounds]

    def search(self, query: str) -> list[SearchResult]:
        """Every sentence with this text, copies too. Those with whole words come first."""
        pattern = r"\s+".join(map(re.escape, query.split()))
        anywhere = re.compile(pattern, re.IGNORECASE)
        whole_words = re.compile(f"(?<!{_IN_A_WORD}){pattern}(?!{_IN_A_WORD})", re.IGNORECASE)
        with_words: list[SearchResult] = []
        with_parts: list[SearchResult] = []
        for sentence, text in zip(self.all, self._texts, strict=True):
            if pattern and anywhere.search(text):
                is_whole = whole_words.search(text)
                matches = [match.span() for match in (whole_words if is_whole else anywhere).finditer(text)]
                (with_words if is_whole else with_parts).append(SearchResult(sentence, text, matches))
        return with_words + with_parts

    def text_of(self, sentence: Sentence) -> str:
        """It builds no document."""
        texts, firsts, offsets = self._text_columns
        _, row, start, end = sentence
        return texts[row][offsets[firsts[row] + start, 0] : offsets[firsts[row] + end - 1, 1]]

    @cached_property
    def _texts(self) -> list[str]:
        return list(map(self.text_of, self.all))

    @cached_property
    def _text_columns(self) -> tuple[list[str], Ints, Ints]:
        """Each document's text, the number of its first token, and where all tokens start and end."""
        offsets = flattened(flattened(self._table["token_offsets"])[1])[1].to_numpy().reshape(-1, 2)
        return values_of(self._table["text"]), offsets_of(lengths_in(self._table["tokens"])), offsets

    @cached_property
    def _row_by_name(self) -> dict[str, int]:
        return {_name_of(letters): row for letters, row in reversed(self.row_of.items())}

    def _stored_document(self, row: int) -> Document:
        """The dataset's own spans may be the learner's, so the label model runs again."""
        return labelled_row(self._table, row, self.model, self._labels_by_people)

    def _stored_documents(self, rows: Sequence[int]) -> Iterator[tuple[int, Document]]:
        """Short ones are far quicker to label together, and long ones are worth remembering."""
        short = [row for row in rows if len(self.letters[row].tokens) < _TOKENS_OF_A_LONG_DOCUMENT]
        yield from zip(
            short, labelled_rows(self._table, short, self.model, self._labels_by_people), strict=True
        )
        for row in sorted(set(rows).difference(short)):
            yield row, self.stored_document(row)

    def _unlabelled_document(self, row: int) -> Document:
        (document,) = to_documents(self._table.slice(row, 1))
        return document

    def _renamed(self, document: Document) -> Document:
        return with_renamed_predictions(with_renamed_votes(document, self.new_names), self.new_names)


def _name_of(document: Letters) -> str:
    return f"{document.digest}-{zlib.crc32(document.id.encode(errors='replace')):x}"


def _start_of(file: Path) -> Iterator[pa.Table]:
    left = _MOST_TOKENS
    for table in read_votes(file):
        sizes = lengths_in(table["tokens"]).cumsum()
        yield table.slice(0, int((sizes < left).sum()) + 1)
        if len(sizes) and (left := left - sizes[-1]) <= 0:
            logger.warning("Only the first %s tokens of %s are looked at.", f"{_MOST_TOKENS:,}", file.name)
            return
