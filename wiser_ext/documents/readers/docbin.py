import zlib
from collections.abc import Iterator
from typing import Any

from wiser_ext.core import limits
from wiser_ext.core.errors import DataError, suggest
from wiser_ext.documents.document import Document
from wiser_ext.documents.mentions import PREDICTED, Mention, set_gold, set_predictions
from wiser_ext.documents.readers.base import DatasetReader
from wiser_ext.documents.readers.source import Source


@DatasetReader.register("docbin")
class DocBinReader(DatasetReader):
    """spaCy's files. The gold is the entities, or else the span group `span_key`, `sc` or the only one.

    A document with tokens whose tag is missing is unlabelled, unless `all_labelled`.
    """

    def __init__(self, span_key: str | None = None, all_labelled: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.span_key = span_key
        self.all_labelled = all_labelled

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
        key = self._chosen_group(docs, source)
        for number, doc in enumerate(docs, start=1):
            document = _document(doc, str(doc.user_data.get("id", number)))
            if isinstance(metadata := doc.user_data.get("metadata"), dict):
                document.metadata = metadata
            spans = doc.ents if key is None else doc.spans.get(key, [])
            mentions = [
                Mention(s.start_char, s.end_char, s.label_ or key or "", s.text, s.kb_id_) for s in spans
            ]
            for other_key in doc.spans.keys() - {key}:
                if left_out := len(doc.spans[other_key]):
                    source.notes[f"spans of the group '{other_key}' are left out."] += left_out
            if key is not None and doc.ents:
                source.notes[f"entities beside the group '{key}' are left out."] += len(doc.ents)
            if doc.cats:
                source.notes["documents' categories are left out."] += 1
            is_whole = key in doc.spans or (
                key is None and len(doc) and all(t.ent_iob or t.is_space for t in doc)
            )
            if doc.user_data.get(PREDICTED):
                set_predictions(document, mentions)
            elif is_whole or self.all_labelled:
                set_gold(document, mentions)
            elif key is None and doc.has_annotation("ENT_IOB") and len(doc):
                source.notes[
                    "documents have tokens whose tag is missing, and count as unlabelled. "
                    "If those are no entities, pass --format docbin:all_labelled=true."
                ] += 1
            yield document

    def _chosen_group(self, docs: list[Any], source: Source) -> str | None:
        keys = sorted({key for doc in docs for key in doc.spans})
        if self.span_key is not None and self.span_key not in keys:
            raise DataError(
                f"{source.name} has no span group '{self.span_key}'. {suggest(self.span_key, keys)}"
            )
        if self.span_key is not None or not keys or any(doc.ents for doc in docs):
            return self.span_key
        if len(keys) > 1 and "sc" not in keys:
            raise DataError(
                f"{source.name} has the span groups {', '.join(keys)}. "
                "Choose one: --format docbin:span_key=NAME."
            )
        return "sc" if "sc" in keys else keys[0]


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
    return document
