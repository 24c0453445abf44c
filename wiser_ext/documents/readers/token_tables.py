"""Gold with a token on each row: INCEpTION's WebAnno TSV, and spreadsheets with a column for the sentence."""

import itertools
import re
from collections.abc import Iterator

from wiser_ext.core.errors import DataError
from wiser_ext.core.office_files import WORKBOOK_SUFFIXES
from wiser_ext.documents.document import Document
from wiser_ext.documents.readers.base import DatasetReader
from wiser_ext.documents.readers.source import Source
from wiser_ext.documents.readers.table import named_rows
from wiser_ext.documents.tag_spellings import spelling_of, standard_tag
from wiser_ext.sequences.spans import Span, spans_from_tags

_WORD_COLUMNS = ("word", "words", "token", "tokens")
_TAG_COLUMNS = ("tag", "tags", "label", "labels", "ner", "ner_tag", "ner_tags")
_SENTENCE_COLUMN = re.compile(r"sent(ence)?[ _-]*(#|id|idx|no\.?|nr\.?|num(ber)?)?")
_STACKED = re.compile(r"(?<!\\)\|")
_ANNOTATION = re.compile(r"(.*?)(?:(?<!\\)\[(\d+)\])?", re.DOTALL)


@DatasetReader.register("token_table")
class TokenTableReader(DatasetReader):
    """A sentence starts where its column has a new value."""

    def recognises(self, source: Source) -> bool:
        if source.suffix not in (".csv", ".tsv", *WORKBOOK_SUFFIXES):
            return False
        try:
            _, cells = next(named_rows(source, *_WORD_COLUMNS), (0, {}))
        except DataError:
            return False
        finally:
            source.notes.clear()
        return all(_columns(cells))

    def parse(self, source: Source) -> Iterator[Document]:
        def numbered() -> Iterator[tuple[int, str, str]]:
            number, last = 0, None
            for line, cells in named_rows(source, *_WORD_COLUMNS):
                if not all(columns := _columns(cells)):
                    raise DataError(
                        f"{source.name} needs the columns 'sentence', 'word' and 'tag'. Name them so."
                    )
                sentence, word, tag = (cells[name].strip() for name in columns)
                if not word or (spelling := spelling_of(tag)) is None:
                    raise source.error(
                        line, f"it needs a word and a tag such as B-PER, and has {word!r} and {tag!r}."
                    )
                if sentence and sentence != last:
                    number, last = number + 1, sentence
                yield number, word, standard_tag(tag, spelling)

        for number, rows in itertools.groupby(numbered(), lambda row: row[0]):
            _, words, tags = zip(*rows, strict=True)
            yield Document(str(number), list(words), spans=spans_from_tags(list(tags)))


def _columns(cells: dict[str, str]) -> list[str]:
    tests = (_SENTENCE_COLUMN.fullmatch, _WORD_COLUMNS.__contains__, _TAG_COLUMNS.__contains__)
    return [next((name for name in cells if test(name.casefold())), "") for test in tests]


@DatasetReader.register("webanno")
class WebAnnoReader(DatasetReader):
    """One document, with the spans of the named-entity layer, or else of the only span layer."""

    def recognises(self, source: Source) -> bool:
        return any(line.lower().startswith("#format=webanno tsv 3") for line in source.head[:3])

    def parse(self, source: Source) -> Iterator[Document]:
        column, rows = self._column(source), []
        for number, line in source.lines():
            cells = [cell.strip() for cell in line.strip().split("\t")]
            if place := re.fullmatch(r"\d+-(\d+)(\.\d+)?", cells[0]):
                if len(cells) <= column or not re.fullmatch(r"\d+-\d+", cells[1]):
                    raise source.error(number, "it lacks the offsets or the layer's column. Export it again.")
                start, end = map(int, cells[1].split("-"))
                rows.append(
                    (start, end, _unescaped(cells[2]), cells[column], place[1] == "1", place[2] is not None)
                )
            elif line.strip() and not line.lstrip().startswith("#"):
                raise source.error(number, "it is neither a token nor a comment. Export the file again.")
        yield _document([row for row in rows if not row[5]], rows)

    def _column(self, source: Source) -> int:
        layers, first = {}, 3
        for name, *features in (
            line[6:].strip().split("|") for line in source.head if line.startswith("#T_SP=")
        ):
            features = [feature for feature in features if feature] or [""]
            layers[name] = first + (features.index("value") if "value" in features else len(features) - 1)
            first += len(features)
        chosen = [name for name in layers if name.endswith(".NamedEntity")] or list(layers)
        if len(chosen) != 1:
            raise DataError(
                f"{source.name} has {len(chosen)} span layers. Export it with that of the entities alone."
            )
        return layers[chosen[0]]


_Row = tuple[
    int, int, str, str, bool, bool
]  # Its offsets, text and labels; starts a sentence; is part of a token.


def _document(tokens: list[_Row], rows: list[_Row]) -> Document:
    """An annotation on part of a token cuts that token."""
    ranges: dict[object, tuple[int, int, str]] = {}
    for number, (start, end, _, labels, *_) in enumerate(rows):
        for position, item in enumerate(_STACKED.split(labels) if labels != "_" else []):
            label, group = _ANNOTATION.fullmatch(item).groups()  # type: ignore[union-attr]
            first, last, _ = ranges.get(key := group or (number, position), (start, end, ""))
            if label != "*":  # A span that was given no type.
                ranges[key] = min(first, start), max(last, end), _unescaped(label)
    cuts = {bound for start, end, _ in ranges.values() for bound in (start, end)}
    text, words, bounds, sentence_starts = "", list[str](), list[tuple[int, int]](), list[int]()
    for start, end, word, _, starts_sentence, _ in tokens:
        text += ("\n" if starts_sentence else " ") if bounds and start > bounds[-1][1] else ""
        sentence_starts += [len(words)] if starts_sentence else []
        units = word.encode("utf-16-le")  # Its offsets count these.
        for first, last in itertools.pairwise([start, *(i for i in range(start + 1, end) if i in cuts), end]):
            words.append(
                units[2 * (first - start) : 2 * (last - start) if last < end else None].decode(
                    "utf-16-le", "replace"
                )
            )
            bounds.append((first, last))
        text += word
    starting, ending = ({bound[side]: i + side for i, bound in enumerate(bounds)} for side in (0, 1))
    spans = [Span(starting[start], ending[end], label) for start, end, label in ranges.values()]
    return Document("1", words, text, sentence_starts=sentence_starts, spans=sorted(spans))


def _unescaped(text: str) -> str:
    return re.sub(r"\\(.)", lambda match: {"t": "\t", "n": "\n"}.get(match[1], match[1]), text)
