import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from wiser_ext.core.errors import DataError, abridge, suggest
from wiser_ext.documents.document import Document
from wiser_ext.documents.readers.base import DatasetReader, check_length
from wiser_ext.documents.readers.source import Source
from wiser_ext.documents.tag_spellings import PLACEHOLDERS, spelling_of, standard_tags
from wiser_ext.sequences.spans import Span, spans_from_tags

_COLUMNS = "ID FORM LEMMA UPOS XPOS FEATS HEAD DEPREL DEPS MISC".split()
_ID = re.compile(r"(\d{1,9})(?:([-.])(\d{1,9}))?")
_ENTITY_KEYS = ("name", "ne", "ner", "entity")


class _Word(NamedTuple):
    form: str
    is_spaced: bool
    notes: dict[str, str]  # MISC's attributes, and the columns that the standard does not have.


class _Sentence(NamedTuple):
    line: int
    comments: dict[str, str]
    words: list[_Word]


@DatasetReader.register("conllu")
class ConlluReader(DatasetReader):
    """CoNLL-U and CoNLL-U Plus. `tag_key` is the attribute of MISC, or the further column, with the tags.

    `# newdoc` starts a document. Without any, each sentence is one.
    """

    def __init__(self, tag_key: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.tag_key = tag_key

    def recognises(self, source: Source) -> bool:
        rows = [line.split("\t") for line in source.head if not line.startswith("#")]
        has_shape = bool(rows) and all(
            len(row) in (10, 11) and _ID.fullmatch(row[0]) and re.fullmatch(r"\d+|_", row[6])
            for row in rows[:5]
        )
        return (
            has_shape
            or source.start.startswith("# global.columns")
            or (source.suffix in (".conllu", ".conllup") and all(len(row) >= 10 for row in rows[:1]))
        )

    def parse(self, source: Source) -> Iterator[Document]:
        key, has_documents = self._survey(source)
        sentences: list[_Sentence] = []
        number = size = 0
        for sentence in itertools.chain(_sentences(source), [None]):
            if sentences and (sentence is None or not has_documents or "newdoc" in sentence.comments):
                yield _document(sentences, key, number := number + 1, has_documents)
                sentences, size = [], 0
            if sentence is not None:
                sentences.append(sentence)
                check_length(size := size + 5 * len(sentence.words), source, sentences[0].line)

    def _survey(self, source: Source) -> tuple[str | None, bool]:
        """The key of the tags, and whether the file marks its documents."""
        are_tags: dict[str, Counter[bool]] = defaultdict(Counter)
        has_documents = False
        for sentence in _sentences(source):
            has_documents |= "newdoc" in sentence.comments
            for word in sentence.words:
                for key, value in word.notes.items():
                    are_tags[key][spelling_of(value) is not None] += 1
        if self.tag_key is not None:
            if self.tag_key not in are_tags:
                raise DataError(f"{source.name} has no '{self.tag_key}'. {suggest(self.tag_key, are_tags)}")
            return self.tag_key, has_documents
        keys = [key for key, counts in are_tags.items() if counts[True] > counts[False]]
        keys = [key for key in keys if key.lower().rpartition(":")[2] in _ENTITY_KEYS] or keys
        if len(keys) > 1:
            raise DataError(
                f"{source.name} has tags under {' and '.join(keys)}. "
                f"Choose one: --format conllu:tag_key={keys[0]}."
            )
        return next(iter(keys), None), has_documents


def _sentences(source: Source) -> Iterator[_Sentence]:
    columns, sentence, joined = _COLUMNS, _Sentence(1, {}, []), None
    for number, line in itertools.chain(source.lines(), [(0, "")]):
        line = line.strip(" \t")
        if not line or (line[0] == "#" and sentence.words):
            if sentence.words:
                yield sentence
                sentence, joined = _Sentence(number + 1, {}, []), None
            if not line:
                continue
        if line[0] == "#":
            key, _, value = (part.strip() for part in line[1:].partition("="))
            columns = value.split() if key == "global.columns" else columns
            sentence.comments[key.removesuffix(" id")] = value
            continue
        cells = [cell.strip(" ") for cell in line.split("\t")] if "\t" in line else line.split()
        named = dict(zip([*columns, "NER"], cells, strict=False))
        word_id = _ID.fullmatch(named.get("ID", "0"))
        if len(cells) - len(columns) not in (0, 1) or word_id is None or "FORM" not in named:
            raise source.error(
                number,
                f"{abridge(line)} is not CoNLL-U: a word has a number and {len(columns) - 1} more cells.",
            )
        notes = {
            key or "MISC": value
            for key, _, value in (item.rpartition("=") for item in named.get("MISC", "_").split("|"))
        }
        notes |= {key: value for key, value in named.items() if key not in _COLUMNS}
        word = _Word(
            named["FORM"],
            notes.get("SpaceAfter") != "No",
            {k: v for k, v in notes.items() if v not in PLACEHOLDERS},
        )
        if word_id[2] == "-":
            joined = int(word_id[1]), int(word_id[3]), word
        elif word_id[2] is None:  # An empty node is no word of the text.
            position = int(word_id[1])
            sentence.words.append(
                _as_part(word, position, *joined) if joined and position <= joined[1] else word
            )
            check_length(5 * len(sentence.words), source, number)


def _as_part(word: _Word, position: int, first: int, last: int, token: _Word) -> _Word:
    """A word of a token such as "don't", whose line may hold the tag and says whether a space follows."""
    inherited = {
        key: re.sub(r"^B(?=-)", "I", tag) if position > first else tag for key, tag in token.notes.items()
    }
    is_spaced = token.is_spaced if position == last else not token.form.startswith(word.form)
    return _Word(word.form, is_spaced, inherited | word.notes)


def _document(sentences: list[_Sentence], key: str | None, number: int, has_documents: bool) -> Document:
    words: list[_Word] = []
    starts, spans = [], []
    for sentence in sentences:
        starts.append(first := len(words))
        tags = standard_tags([word.notes.get(key or "", "_") for word in sentence.words])
        spans += [Span(start + first, end + first, label) for start, end, label in spans_from_tags(tags)]
        words += sentence.words
    text = "".join(word.form + " " * word.is_spaced for word in words).removesuffix(" ")
    name = sentences[0].comments.get("newdoc" if has_documents else "sent_id") or str(number)
    return Document(name, [word.form for word in words], text, [], starts, None if key is None else spans)
