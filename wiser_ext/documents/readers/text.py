import itertools
from collections.abc import Iterator
from typing import Any, Literal

from wiser_ext.documents.drafts import Draft
from wiser_ext.documents.readers.base import DatasetReader, DraftReader, check_length
from wiser_ext.documents.readers.source import Source
from wiser_ext.documents.tokens.sentences import is_wrapped_prose


@DatasetReader.register("text")
class TextReader(DraftReader):
    """Unlabelled text. `documents` says what one document is.

    In a folder the default is a file, whose id is its path there. In a single file the default is a line,
    or a paragraph where the lines are those of wrapped prose, and they are numbered from 1.
    """

    def __init__(self, documents: Literal["line", "paragraph", "file"] | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.documents = documents

    def recognises(self, source: Source) -> bool:
        # Anything can be read as text, so the other formats are asked first.
        return False

    def reader_for(self, source: Source) -> DatasetReader:
        return self._reader_of_document(source) or self

    def draft(self, source: Source) -> Iterator[Draft]:
        unit = self.documents or usual_unit(source)
        for number, (line, text) in enumerate(self._texts(source, unit), start=1):
            document_id = source.name_in_folder if unit == "file" and source.name_in_folder else str(number)
            yield Draft.of_text(document_id, text.rstrip(), line)

    def _texts(self, source: Source, unit: str) -> Iterator[tuple[int, str]]:
        if unit == "line":
            yield from ((number, line) for number, line in source.lines() if line.strip())
            return
        is_whole = unit == "file"
        for _, run in itertools.groupby(source.lines(), lambda line: is_whole or bool(line[1].strip())):
            first, lines, size = 0, [], 0
            for number, line in run:
                first = first or number
                size += len(line) + 1
                check_length(size, source, first, "Split it, or pass --format text:documents=line.")
                lines.append(line)
            if (text := "\n".join(lines)).strip():
                yield first, text


def usual_unit(source: Source) -> str:
    if source.name_in_folder is not None:
        return "file"
    return "paragraph" if is_wrapped_prose(source.start) else "line"
