"""Keeps a file's tokens in the cache, so that reading it again needs no spaCy."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager

from wiser_ext.core.cache import Cache, content_key
from wiser_ext.data.document import Document
from wiser_ext.data.readers import DatasetReader
from wiser_ext.data.tokenizers import ScispacyTokenizer, SpacyTokenizer, Tokenizer


class _Remembering(Tokenizer):
    def __init__(self, tokenizer: Tokenizer, known: dict[str, list[list[int]]]) -> None:
        self._tokenizer = tokenizer
        self._known = known
        self.used: dict[str, list[list[int]]] = {}

    def tokenize(self, document_id: str, text: str) -> Document:
        key = hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:32]
        if key not in self._known:
            document = self._tokenizer.tokenize(document_id, text)
            bounds = [bound for pair in document.token_offsets for bound in pair]
            self._known[key] = [bounds, document.sentence_starts]
        bounds, sentence_starts = self.used[key] = self._known[key]
        offsets = list(zip(bounds[::2], bounds[1::2], strict=True))
        return Document(
            document_id, [text[start:end] for start, end in offsets], text, offsets, sentence_starts
        )


@contextmanager
def remembering_tokens(reader: DatasetReader, path: str) -> Iterator[None]:
    tokenizer = reader.tokenizer
    if not isinstance(tokenizer, SpacyTokenizer) or type(tokenizer) not in (
        SpacyTokenizer,
        ScispacyTokenizer,
    ):
        yield  # Nothing tells when a user's own class has changed.
        return
    cache, key = Cache("tokens"), content_key(tokenizer.identity(), path)
    known = json.loads(bytes(cache.get(key) or b"{}"))
    stored = set(known)
    reader.tokenizer = remembering = _Remembering(tokenizer, known)
    try:
        yield
    finally:
        reader.tokenizer = tokenizer
    if remembering.used.keys() != stored:
        cache.put(key, json.dumps(remembering.used).encode())
