import re
from collections.abc import Iterator
from typing import Any, Literal

from wiser_ext.data.document import Document
from wiser_ext.data.readers.base import DatasetReader
from wiser_ext.data.readers.source import Source


@DatasetReader.register("text")
class TextReader(DatasetReader):
    """Unlabelled text. `documents` says what one document is; they are numbered from 1."""

    def __init__(self, documents: Literal["line", "paragraph", "file"] = "line", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.documents = documents

    def recognises(self, source: Source) -> bool:
        # Anything can be read as text, so the other formats are asked first.
        return False

    def parse(self, source: Source) -> Iterator[Document]:
        separator = {"line": r"\n", "paragraph": r"\n\s*\n", "file": r"(?!)"}[self.documents]
        texts = [text.rstrip() for text in re.split(separator, source.text) if text.strip()]
        for number, text in enumerate(texts, start=1):
            yield self.tokenizer.tokenize(str(number), text)
