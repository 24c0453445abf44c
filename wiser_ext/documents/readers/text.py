import itertools
from collections.abc import Iterator
from typing import Any, Literal

from wiser_ext.documents.drafts import Draft
from wiser_ext.documents.readers.base import DatasetReader, DraftReader, check_length
from wiser_ext.documents.readers.source import Source
from wiser_ext.documents.tokens.sentences import is_wrapped_prose


@DatasetReader.register("text")
class TextReader(DraftReader):
    """Unlabelled text. `documents` says what one document is; they are numbered from 1.

    The default is a line, or a paragraph where the lines are those of wrapped prose.
    """

    def __init__(self, documents: Literal["line", "paragraph", "file"] | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.documents = documents

    def recognises(self, source: Source) -> bool:
        # Anything can be read as text, so the other formats are asked first.
        return False

    def draft(self, source: Source) -> Iterator[Draft]:
        for number, (line, text) in enumerate(self._texts(source), start=1):
            yield Draft.of_text(str(number), text.rstrip(), line)

    def _texts(self, source: Source) -> Iterator[tuple[int, str]]:
        if self.documents == "line" or (self.documents is None and not is_wrapped_prose(source.start)):
            yield from ((number, line) for number, line in source.lines() if line.strip())
            return
        is_whole = self.documents == "file"
        for _, run in itertools.groupby(source.lines(), lambda line: is_whole or bool(line[1].strip())):
            first, lines, size = 0, [], 0
            for number, line in run:
                first = first or number
                check_length(size := size + len(line) + 1, source, first)
                lines.append(line)
            if (text := "\n".join(lines)).strip():
                yield first, text
