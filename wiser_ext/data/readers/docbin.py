import zlib
from collections.abc import Iterator
from typing import Any

from wiser_ext.core import limits
from wiser_ext.core.errors import DataError
from wiser_ext.data.document import Document
from wiser_ext.data.mentions import Mention, set_gold
from wiser_ext.data.readers.base import DatasetReader
from wiser_ext.data.readers.source import Source


@DatasetReader.register("docbin")
class DocBinReader(DatasetReader):
    """spaCy's .spacy files. A document's entities are its gold, if they are set."""

    def recognises(self, source: Source) -> bool:
        try:
            return b"\xa7version" in zlib.decompressobj().decompress(source.first_bytes[:4096], 32)
        except zlib.error:
            return False

    def parse(self, source: Source) -> Iterator[Document]:
        from spacy.tokens import DocBin
        from spacy.vocab import Vocab

        try:
            _check_unpacked_size(source)
            docs = list(DocBin(store_user_data=True).from_bytes(source.content).get_docs(Vocab()))
        except (ValueError, KeyError, TypeError, IndexError, AssertionError, zlib.error) as error:
            raise DataError(f"{source.name} is not a whole DocBin ({error}). Copy it again.") from None
        for number, doc in enumerate(docs, start=1):
            yield _document(doc, str(doc.user_data.get("id", number)))


def _check_unpacked_size(source: Source) -> None:
    unpacker, size = zlib.decompressobj(), 0
    for start in range(0, len(source.content), 2**14):
        if (
            size := size + len(unpacker.decompress(source.content[start : start + 2**14]))
        ) > limits.WHOLE_FILE_BYTES:
            raise DataError(
                f"{source.name} unpacks to more than {limits.WHOLE_FILE_BYTES >> 30} GiB. Split it."
            )


def _document(doc: Any, document_id: str) -> Document:
    words = [token for token in doc if not token.text.isspace()]
    document = Document(
        document_id, [t.text for t in words], doc.text, [(t.idx, t.idx + len(t)) for t in words]
    )
    for token in doc:
        if token.is_sent_start:
            document.start_sentence_at(token.idx)
    if len(doc) and doc.has_annotation("ENT_IOB"):
        set_gold(document, [Mention(e.start_char, e.end_char, e.label_, e.text) for e in doc.ents])
    return document
