"""The distinct sentences of a folder of labels. A document is built only when it is looked at."""

import functools
import hashlib
import itertools
import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from wiser_ext.answers.records import Correction, find_matches
from wiser_ext.documents.columns import flattened, lengths_in, to_documents, values_of
from wiser_ext.documents.document import Document
from wiser_ext.documents.parts import key_of, part_of
from wiser_ext.documents.posterior_dataset import read_votes
from wiser_ext.documents.tokens.finer_tokens import UNSPACED
from wiser_ext.label_models import LabelModel
from wiser_ext.sequences.chain import offsets_of
from wiser_ext.tasks.run import LABEL_MODEL

logger = logging.getLogger(__name__)

_MOST_TOKENS = 2_000_000
_IN_A_WORD = rf"[^\W_{UNSPACED}]"


class Sentence(NamedTuple):
    key: str
    row: int  # Of its document.
    start: int
    end: int

    @property
    def id(self) -> str:
        return id_of(self.key)


def id_of(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()[:16]


class Sentences:
    def __init__(self, folder: Path, splits: Sequence[str] = ("train",)) -> None:
        self.model = LabelModel.load(folder / LABEL_MODEL)
        files = [file for split in splits if (file := folder / f"{split}.parquet").exists()]
        tables = [pa.concat_tables(_start_of(file)) for file in files]
        self._table, self._rows_of_first_split = pa.concat_tables(tables), len(tables[0])
        self._tokens, self._starts = (
            values_of(self._table["tokens"]),
            values_of(self._table["sentence_starts"]),
        )
        self.by_key: dict[str, Sentence] = {}  # The first use of each.
        for row, (tokens, starts) in enumerate(zip(self._tokens, self._starts, strict=True)):
            for start, end in itertools.pairwise([*starts, len(tokens)]):
                if key := key_of(tokens[start:end]):
                    self.by_key.setdefault(key, Sentence(key, row, start, end))
        self._by_id = {sentence.id: sentence for sentence in self.by_key.values()}
        self._others: dict[str, Sentence | None] = {}  # Corrected or joined text that is not one sentence.
        self.document = functools.lru_cache(64)(self._document)

    def with_id(self, sentence_id: str) -> Sentence | None:
        return self._by_id.get(sentence_id)

    def is_in_first_split(self, sentence: Sentence) -> bool:
        return sentence.row < self._rows_of_first_split

    def alone(self, sentence: Sentence) -> Document:
        """With its votes and the label model's spans."""
        return part_of(self.document(sentence.row), sentence.start, sentence.end)

    def neighbour(self, sentence: Sentence, step: int) -> Sentence | None:
        """The one before it for -1, and the one after it for 1."""
        bounds = [*self._starts[sentence.row], len(self._tokens[sentence.row])]
        if step < 0:
            start = max((bound for bound in bounds if bound < sentence.start), default=None)
            return None if start is None else self._part(sentence.row, start, sentence.start)
        end = next((bound for bound in bounds if bound > sentence.end), None)
        return None if end is None else self._part(sentence.row, sentence.end, end)

    def joined(self, sentence: Sentence, other: Sentence) -> Sentence:
        whole = self._part(sentence.row, min(sentence.start, other.start), max(sentence.end, other.end))
        self._others[whole.key] = self._by_id[whole.id] = whole
        return whole

    def located(self, corrections: Iterable[Correction]) -> dict[str, Sentence]:
        """Of those that stand in the corpus, whatever its sentences are."""
        given = {one.key: one for one in corrections}
        if new := [one for key, one in given.items() if key not in self.by_key and key not in self._others]:
            found = {match.key: match for match in reversed([*find_matches(new, self._tokens, self._starts)])}
            self._others |= {one.key: None for one in new}
            for key, (row, start, end, *_) in found.items():
                self._others[key] = self._by_id[id_of(key)] = Sentence(key, row, start, end)
        return {key: sentence for key in given if (sentence := self.by_key.get(key) or self._others[key])}

    def keys_within(self, sentence: Sentence) -> Iterator[str]:
        if sentence.key in self.by_key:
            yield sentence.key
            return
        bounds = [*self._starts[sentence.row], len(self._tokens[sentence.row])]
        for start, end in itertools.pairwise(bounds):
            if sentence.start <= start and end <= sentence.end:
                yield self._part(sentence.row, start, end).key

    def search(self, query: str) -> list[tuple[Sentence, str, list[tuple[int, int]]]]:
        """Each with its text and the characters that match. Those with whole words come first."""
        pattern = r"\s+".join(map(re.escape, query.split()))
        anywhere = re.compile(pattern, re.IGNORECASE)
        whole = re.compile(f"(?<!{_IN_A_WORD}){pattern}(?!{_IN_A_WORD})", re.IGNORECASE)
        found = [(sentence, text) for sentence, text in self._texts if pattern and anywhere.search(text)]
        found.sort(key=lambda pair: not whole.search(pair[1]))
        return [
            (
                sentence,
                text,
                [match.span() for match in (whole if whole.search(text) else anywhere).finditer(text)],
            )
            for sentence, text in found
        ]

    @cached_property
    def _texts(self) -> list[tuple[Sentence, str]]:
        texts, firsts = values_of(self._table["text"]), offsets_of(lengths_in(self._table["tokens"]))
        bounds = flattened(flattened(self._table["token_offsets"])[1])[1].to_numpy().reshape(-1, 2)
        return [
            (
                one,
                texts[one.row][
                    bounds[firsts[one.row] + one.start, 0] : bounds[firsts[one.row] + one.end - 1, 1]
                ],
            )
            for one in self.by_key.values()
        ]

    def _part(self, row: int, start: int, end: int) -> Sentence:
        return Sentence(key_of(self._tokens[row][start:end]), row, start, end)

    def _document(self, row: int) -> Document:
        """The dataset's own spans may be the learner's, so the label model runs again."""
        (document,) = self.model.label(list(to_documents(self._table.slice(row, 1))))
        return document.replace(posterior=None)


def _start_of(file: Path) -> Iterator[pa.Table]:
    left = _MOST_TOKENS
    for table in read_votes(file):
        sizes = lengths_in(table["tokens"]).cumsum()
        yield table.slice(0, int((sizes < left).sum()) + 1)
        if len(sizes) and (left := left - sizes[-1]) <= 0:
            logger.warning("Only the first %s tokens of %s are looked at.", f"{_MOST_TOKENS:,}", file.name)
            return
