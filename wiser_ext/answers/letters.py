"""A text as its letters alone, in which answers are looked for. Spaces and tokens then make no difference."""

import bisect
import hashlib
import itertools
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import pyarrow as pa

from wiser_ext.documents.annotators import structure_by
from wiser_ext.documents.columns import to_documents, values_of
from wiser_ext.documents.document import ANNOTATORS, ANNOTATORS_STRUCTURE, CURATED, Document, Extent
from wiser_ext.documents.mentions import in_tokens, tokens_touching
from wiser_ext.documents.parts import bounds_without_spaces, key_of
from wiser_ext.sequences.relations import Attributes, Relation
from wiser_ext.sequences.spans import Span, as_spans

_NUMBERED_ID = re.compile(r"(.*[:#])?([0-9]{1,18})")
_GOLD_STRUCTURE = {"gold_attributes", "gold_relations"}  # The columns of a table that has any.
_OPENING = 12  # So many letters at its start file a sentence in the index.


class GoldStructure(NamedTuple):
    attributes: Mapping[Span, Attributes]
    relations: Sequence[Relation] | None  # None if the gold says nothing of any.


class Letters:
    """One document. A position counts the characters of its tokens, other than spaces."""

    def __init__(
        self, id: str, tokens: Sequence[str], sentence_starts: Sequence[int], gold: list[Span] | None = None
    ) -> None:
        self.id = id
        self.tokens = tokens
        self.sentence_starts = sentence_starts
        self.gold = gold
        # The gold's attributes and relations, by annotator. The plain gold's are under None.
        self.gold_structure: dict[str | None, GoldStructure] = {}
        self.gold_by_annotator: dict[str | None, list[Span]] = {}  # If several people have labelled it.
        self.is_curated = False  # Whether `gold` settles what they differ on.
        self.text = key_of(tokens)
        self.digest = hashlib.blake2b(self.text.encode(errors="replace"), digest_size=8).hexdigest()
        self.previous_digest = ""
        self.next_digest = ""
        self.is_numbered = False  # Whether its id only counts lines or rows, and so shifts with them.

    @classmethod
    def of(cls, document: Document, with_gold: bool = False) -> "Letters":
        gold = document.spans if with_gold else None
        letters = cls(document.id, document.tokens, document.sentence_starts, gold)
        if with_gold:
            letters.gold_by_annotator = _by_annotator(document.metadata, document.token_offsets)
            letters.is_curated = document.metadata.get(CURATED) is True
            letters._take_structure(document)
        return letters

    @classmethod
    def of_table(cls, table: pa.Table, with_gold: bool = False) -> list["Letters"]:
        columns = [values_of(table[name]) for name in ("id", "tokens", "sentence_starts")]
        documents = list(map(cls, *columns))
        if with_gold:
            has_structure = not _GOLD_STRUCTURE.isdisjoint(table.column_names)
            labels = zip(documents, values_of(table["spans"]), values_of(table["metadata"]), strict=True)
            for row, (document, gold, metadata) in enumerate(labels):
                document.gold = None if gold is None else as_spans(gold)
                if ANNOTATORS in metadata:
                    offsets = list(map(tuple, table["token_offsets"][row].as_py()))
                    keys = json.loads(metadata)
                    document.gold_by_annotator = _by_annotator(keys, offsets)
                    document.is_curated = keys.get(CURATED) is True
                    has_structure |= ANNOTATORS_STRUCTURE in keys
            if has_structure:
                for letters, labelled in zip(documents, to_documents(table), strict=True):
                    letters._take_structure(labelled)
        return documents

    def _take_structure(self, document: Document) -> None:
        def span_of(extent: Extent) -> Span:
            return Span(*tokens_touching(document.token_offsets, extent.start, extent.end), extent.label)

        by_annotator = {None: (document.gold_attributes, document.gold_relations)} | {
            name: structure_by(name, document) for name in document.metadata.get(ANNOTATORS, {})
        }
        for name, (attributes, relations) in by_annotator.items():
            if attributes or relations is not None:
                in_spans = [
                    Relation(span_of(head), span_of(tail), label) for head, tail, label in relations or []
                ]
                self.gold_structure[name] = GoldStructure(
                    {span_of(extent): chosen for extent, chosen in attributes.items()},
                    None if relations is None else in_spans,
                )

    @cached_property
    def bounds(self) -> list[int]:
        """Where each token starts, and where the last one ends."""
        return bounds_without_spaces(self.tokens)

    @cached_property
    def sentence_bounds(self) -> frozenset[int]:
        return frozenset([len(self.text), *(self.bounds[start] for start in self.sentence_starts)])

    def sentences_around(self, spans: Iterable[Span]) -> list[tuple[int, int]]:
        """The tokens of each sentence. Those that one of these spans runs through count as one."""
        inside = {token for span in spans for token in range(span.start + 1, span.end)}
        starts = [start for start in self.sentence_starts if start not in inside]
        return list(itertools.pairwise([*starts, len(self.tokens)]))

    def is_token_bound(self, position: int) -> bool:
        return self.bounds[bisect.bisect_left(self.bounds, position, hi=len(self.tokens))] == position

    def tokens_touching(self, start: int, end: int) -> tuple[int, int]:
        return bisect.bisect_right(self.bounds, start) - 1, bisect.bisect_left(self.bounds, end)


class TextIndex:
    """Some documents that follow each other, such as a shard."""

    def __init__(self, documents: Sequence[Letters]) -> None:
        self.documents = documents
        self._uses: dict[str, dict[Letters, list[int]]] = {}

    @classmethod
    def of_strangers(cls, documents: Sequence[Letters]) -> "TextIndex":
        """For documents of another text, where an id that is a number names nothing that we know."""
        for document in documents:
            document.is_numbered = bool(_NUMBERED_ID.fullmatch(document.id))
            document.previous_digest = document.next_digest = "unknown"
        return cls(documents)

    def uses_of(self, letters: str) -> Iterator[tuple[Letters, list[int]]]:
        """Each document that has these letters, with where they start in it."""
        text, firsts = self._joined
        position = text.find(letters)
        while position >= 0:
            number = bisect.bisect_right(firsts, position) - 1
            starts = []
            while 0 <= position < firsts[number + 1]:
                starts.append(position - firsts[number])
                position = text.find(letters, position + 1)
            yield self.documents[number], starts

    def uses_as_tokens(self, letters: str) -> dict[Letters, list[int]]:
        """The uses that start and end with a token. They are kept, as many answers may share a string."""
        if letters not in self._uses:
            uses = {}
            for document, starts in self.uses_of(letters):
                is_bound = document.is_token_bound
                if whole := [start for start in starts if is_bound(start) and is_bound(start + len(letters))]:
                    uses[document] = whole
            self._uses[letters] = uses
        return self._uses[letters]

    def sentences_that_are(self, letters: str) -> Iterator[tuple[Letters, int]]:
        """Where these letters are a whole sentence, or several. Its time does not grow with the text."""
        openings = {letters[:length] for length in range(1, _OPENING + 1)}
        for opening in sorted(openings):
            for document, start in self._by_opening.get(opening, ()):
                is_whole = start + len(letters) in document.sentence_bounds
                if is_whole and document.text.startswith(letters, start):
                    yield document, start

    @cached_property
    def by_id(self) -> dict[str, Letters]:
        return {document.id: document for document in self.documents}

    @cached_property
    def by_digest(self) -> dict[str, list[Letters]]:
        copies = defaultdict(list)
        for document in self.documents:
            copies[document.digest].append(document)
        return dict(copies)

    @cached_property
    def by_neighbours(self) -> dict[tuple[str, str], Letters]:
        return {(document.previous_digest, document.next_digest): document for document in self.documents}

    @cached_property
    def _joined(self) -> tuple[str, list[int]]:
        lengths = (len(document.text) + 1 for document in self.documents)
        text = "\n".join(document.text for document in self.documents)
        return text, list(itertools.accumulate(lengths, initial=0))

    @cached_property
    def _by_opening(self) -> dict[str, list[tuple[Letters, int]]]:
        sentences = defaultdict(list)
        for document in self.documents:
            for start, end in itertools.pairwise(sorted(document.sentence_bounds)):
                sentences[document.text[start : min(start + _OPENING, end)]].append((document, start))
        return sentences


def characters_of(document: Document, letters: Letters, start: int, end: int) -> tuple[int, int]:
    """Where a range of its letters lies in a document's text."""
    first, after = letters.tokens_touching(start, end)
    starts = _cuts_in_token(document, first, start - letters.bounds[first])
    ends = _cuts_in_token(document, after - 1, end - letters.bounds[after - 1])
    return max(starts, default=document.token_offsets[first][0]), min(
        ends, default=document.token_offsets[after - 1][1]
    )


def _cuts_in_token(document: Document, token: int, count: int) -> list[int]:
    """The characters at which a token can be cut after so many letters. It may not be spelt as it is read."""
    start, end = document.token_offsets[token]
    letters = key_of([document.tokens[token]])
    if count in (0, len(letters)):
        return [end if count else start]
    return [
        cut
        for cut in range(start + 1, end)
        if key_of([document.text[start:cut]]) == letters[:count]
        and key_of([document.text[cut:end]]) == letters[count:]
    ]


def _by_annotator(
    metadata: Mapping[str, Any], offsets: Sequence[tuple[int, int]]
) -> dict[str | None, list[Span]]:
    """Each annotator's spans, on the tokens that they touch."""
    return {
        annotator: in_tokens(as_spans(mentions), offsets)
        for annotator, mentions in metadata.get(ANNOTATORS, {}).items()
    }


def indexed(shards: Iterable[Sequence[Letters]]) -> Iterator[TextIndex]:
    """An index of each shard, in which every document knows its neighbours and the kind of its id."""
    last_numbers: dict[str | None, int] = {}
    waiting: Sequence[Letters] = []
    for shard in filter(None, shards):
        for previous, document in itertools.pairwise([*waiting[-1:], *shard]):
            previous.next_digest = document.digest
            document.previous_digest = previous.digest
        _mark_numbered(shard, last_numbers)
        if waiting:
            yield TextIndex(waiting)
        waiting = shard
    if waiting:
        yield TextIndex(waiting)


def _mark_numbered(shard: Sequence[Letters], last_numbers: dict[str | None, int]) -> None:
    """Ids only count if, within their file, they start at 1 and rise. Any others were given by the user."""
    matches = [_NUMBERED_ID.fullmatch(document.id) for document in shard]
    for file, digits in (match.groups() for match in matches if match):
        last = last_numbers.get(file, 0)
        rises = int(digits) == 1 if last == 0 else 0 < last < int(digits)
        last_numbers[file] = int(digits) if rises else -1
    for document, match in zip(shard, matches, strict=True):
        document.is_numbered = match is not None and last_numbers[match[1]] > 0
