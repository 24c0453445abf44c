"""Gold with a token on each row: spreadsheets with a column for the sentence."""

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
from wiser_ext.sequences.spans import spans_from_tags

_WORD_COLUMNS = ("word", "words", "token", "tokens")
_TAG_COLUMNS = ("tag", "tags", "label", "labels", "ner", "ner_tag", "ner_tags")
_SENTENCE_COLUMN = re.compile(r"sent(ence)?[ _-]*(#|id|idx|no\.?|nr\.?|num(ber)?)?")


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
                if not sentence and last is None:
                    raise source.error(
                        line, f"the first word has nothing under {columns[0]!r}. Number the sentences."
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
