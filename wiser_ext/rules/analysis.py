"""spaCy's view of a document, for rules. The pipeline runs only if a rule reads what it sets."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from wiser_ext.core.cache import Cache, content_key
from wiser_ext.core.paths import folder_stamp
from wiser_ext.data.document import Document
from wiser_ext.data.tokenizers import load_pipeline

if TYPE_CHECKING:
    from spacy.language import Language
    from spacy.tokens import Doc
    from spacy.vocab import Vocab

DEFAULT_PIPELINE = "en_core_web_sm"


class Analyser:
    def __init__(self, pipeline: str = DEFAULT_PIPELINE) -> None:
        self.pipeline = pipeline
        self._cache = Cache("spacy")

    def plain(self, document: Document) -> "Doc":
        """The document's own tokens and sentences, with no linguistic features."""
        return _to_spacy(document, self._plain_vocab)

    def analysed(self, document: Document) -> "Doc":
        """The same, after the pipeline has run."""
        from spacy.tokens import DocBin

        key = content_key(self._identity, document.tokens, document.token_offsets, document.sentence_starts)
        if (cached := self._cache.get(key)) is not None:
            return next(iter(DocBin().from_bytes(bytes(cached)).get_docs(self._nlp.vocab)))
        doc = self._nlp(_to_spacy(document, self._nlp.vocab))
        # DocBin holds neither tensors nor extensions, which a pipeline's own components may have set.
        if not doc.user_data:
            self._cache.put(key, DocBin(docs=[doc]).to_bytes())
        return doc

    @cached_property
    def _nlp(self) -> "Language":
        return load_pipeline(self.pipeline)

    @cached_property
    def _identity(self) -> list[object]:
        # A pipeline in a folder can be trained again and keep its version.
        changes = folder_stamp(Path(self.pipeline))
        return [self.pipeline, self._nlp.meta["version"], self._nlp.pipe_names, changes]

    @cached_property
    def _plain_vocab(self) -> "Vocab":
        if self.pipeline == DEFAULT_PIPELINE:
            return load_pipeline("blank:en").vocab  # So that simple rules work without the download.
        return self._nlp.vocab


def _to_spacy(document: Document, vocab: "Vocab") -> "Doc":
    from spacy.tokens import Doc

    offsets, starts = document.token_offsets, set(document.sentence_starts)
    return Doc(
        vocab,
        words=[token or " " for token in document.tokens],
        spaces=[i + 1 < len(offsets) and offsets[i + 1][0] > end for i, (_, end) in enumerate(offsets)],
        sent_starts=[i in starts for i in range(len(offsets))],
    )
