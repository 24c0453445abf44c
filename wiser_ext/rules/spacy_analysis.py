"""spaCy's view of a document, for rules. The pipeline runs only if a rule reads what it sets."""

import array
import hashlib
import itertools
import json
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

from wiser_ext.core.cache import Cache, content_key, is_filling
from wiser_ext.documents.document import Document
from wiser_ext.documents.parts import by_tokens
from wiser_ext.documents.tokens.tokenizers import is_overgrown, load_pipeline, pipeline_identity

if TYPE_CHECKING:
    from spacy.language import Language
    from spacy.tokens import Doc
    from spacy.vocab import Vocab

DEFAULT_PIPELINE = "en_core_web_sm"
WORD_ATTRIBUTES = (
    "lower_",
    "is_stop",
    "is_punct",
    "is_alpha",
    "is_digit",
    "is_lower",
    "is_upper",
    "is_title",
    "like_num",
)
_word_values = operator.attrgetter(*WORD_ATTRIBUTES)
_TOKENS_TO_PARSE_AT_ONCE = 2000


class Analyser:
    def __init__(self, pipeline: str = DEFAULT_PIPELINE) -> None:
        self.pipeline = pipeline
        self.identity = pipeline_identity(pipeline)
        self._cache = Cache("spacy")
        self.start(None)

    def start(self, corpus_key: str | None, documents: Sequence[Document] = ()) -> None:
        """Goes on to other documents. If they have a key, their attributes are cached as plain lists."""
        for name in ("_nlp", "_plain_vocab"):
            if (loaded := vars(self).get(name)) is not None and is_overgrown(
                getattr(loaded, "vocab", loaded)
            ):
                del vars(self)[name]
        self._corpus_key = corpus_key
        self._columns: dict[str, dict[str, list[Any]]] = {}
        self._changed: set[str] = set()
        self._by_word: dict[str, tuple[Any, ...]] = {}
        self._read_ahead = _ReadAhead(documents, self._parse)

    @contextmanager
    def set_aside(self) -> Iterator[None]:
        """Keeps what is known of the present documents while others are looked at."""
        present = self._corpus_key, self._columns, self._changed, self._read_ahead
        yield
        self._corpus_key, self._columns, self._changed, self._read_ahead = present

    def column(self, attribute: str, document_key: str) -> list[Any] | None:
        """Each token's value, if it is known already."""
        return self._by_document(attribute).get(document_key)

    def keep_columns(self, attributes: Iterable[str], document_key: str, doc: "Doc") -> None:
        for attribute in attributes:
            if document_key not in self._by_document(attribute):
                self._columns[attribute][document_key] = [getattr(token, attribute) for token in doc]
                self._changed.add(attribute)

    def keep_word_columns(self, document_key: str, words: Sequence[str]) -> None:
        """`WORD_ATTRIBUTES` are looked up once for each distinct word, and need no spaCy document."""
        for word in set(words) - self._by_word.keys():
            self._by_word[word] = _word_values(self._plain_vocab[word or " "])
        rows = list(map(self._by_word.__getitem__, words))
        for position, attribute in enumerate(WORD_ATTRIBUTES):
            self._by_document(attribute)[document_key] = list(map(operator.itemgetter(position), rows))
            self._changed.add(attribute)

    def save_columns(self) -> None:
        if self._corpus_key:
            for attribute in self._changed:
                self._cache.put(self._column_key(attribute), json.dumps(self._columns[attribute]).encode())
        self._changed.clear()

    def _by_document(self, attribute: str) -> dict[str, list[Any]]:
        if attribute not in self._columns:
            stored = self._corpus_key and self._cache.get_decoded(self._column_key(attribute), json.loads)
            self._columns[attribute] = stored or {}
        return self._columns[attribute]

    def _column_key(self, attribute: str) -> str:
        return content_key(self.identity, self._corpus_key, attribute)

    def plain(self, document: Document) -> "Doc":
        """The document's own tokens and sentences, with no linguistic features."""
        return _to_spacy(document, self._plain_vocab)

    def parsed(self, document: Document) -> "Doc":
        """The same, after the pipeline has run. A recogniser of entities at its end waits for `finished`."""
        return self._read_ahead.parsed(document)

    def _parse(self, documents: list[Document]) -> list["Doc"]:
        from spacy.tokens import DocBin

        nlp = self._nlp
        keys = [
            content_key(
                "parsed", self.identity, document.tokens, document.token_offsets, document.sentence_starts
            )
            for document in documents
        ]
        cached = [self._cache.get_decoded(key, DocBin().from_bytes) for key in keys]
        missing = [document for document, stored in zip(documents, cached, strict=True) if stored is None]
        parsed = nlp.pipe([_to_spacy(document, nlp.vocab) for document in missing], disable=self._last_step())
        docs = []
        for key, stored in zip(keys, cached, strict=True):
            doc = next(parsed if stored is None else stored.get_docs(nlp.vocab))
            # DocBin holds neither tensors nor extensions, which a pipeline's own components may have set.
            if stored is None and not doc.user_data and is_filling():
                self._cache.put(key, DocBin(docs=[doc]).to_bytes())
            docs.append(doc)
        return docs

    def finished(self, doc: "Doc") -> "Doc":
        """Few rules read entities, which take a third of a pipeline's time."""
        for name in self._last_step():
            doc = self._nlp.get_pipe(name)(doc)
        return doc

    def _last_step(self) -> list[str]:
        return [name for name in self._nlp.pipe_names[-1:] if self._nlp.get_pipe_meta(name).factory == "ner"]

    @cached_property
    def _nlp(self) -> "Language":
        return load_pipeline(self.pipeline)

    @cached_property
    def _plain_vocab(self) -> "Vocab":
        if self.pipeline == DEFAULT_PIPELINE:
            return load_pipeline("blank:en").vocab  # So that simple rules work without the download.
        return self._nlp.vocab


class _ReadAhead:
    """spaCy parses short documents twice as fast together, but a rule asks for one at a time.

    Nothing is parsed ahead for a rule that needs the parse only here and there.
    """

    def __init__(self, documents: Sequence[Document], parse: Callable[[list[Document]], list["Doc"]]) -> None:
        self._documents = documents
        self._parse = parse
        self._positions = {id(document): position for position, document in enumerate(documents)}
        self._ready: dict[int, Doc] = {}
        self._next_position = 0
        self._asked_in_a_row = 0

    def parsed(self, document: Document) -> "Doc":
        position = self._positions.get(id(document))
        if position is None:
            return self._parse([document])[0]
        self._asked_in_a_row = self._asked_in_a_row + 1 if position == self._next_position else 1
        self._next_position = position + 1
        if position not in self._ready:
            upcoming = self._documents[position : position + self._asked_in_a_row]
            batch = next(by_tokens(upcoming, _TOKENS_TO_PARSE_AT_ONCE))
            self._ready.update(enumerate(self._parse(batch), position))
        return self._ready.pop(position)


def document_key(document: Document) -> str:
    """Of all that spaCy is given."""
    offsets = array.array("q", itertools.chain(*document.token_offsets, [-1], document.sentence_starts))
    return hashlib.sha256(
        "\0".join(document.tokens).encode(errors="replace") + offsets.tobytes()
    ).hexdigest()[:32]


def _to_spacy(document: Document, vocab: "Vocab") -> "Doc":
    from spacy.tokens import Doc

    offsets, starts = document.token_offsets, set(document.sentence_starts)
    return Doc(
        vocab,
        words=[token or " " for token in document.tokens],
        spaces=[i + 1 < len(offsets) and offsets[i + 1][0] > end for i, (_, end) in enumerate(offsets)],
        sent_starts=[i in starts for i in range(len(offsets))],
    )
