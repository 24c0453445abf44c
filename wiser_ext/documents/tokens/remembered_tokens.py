"""Keeps a shard's tokens in the cache, so that reading it again needs no spaCy."""

import hashlib
import json

from wiser_ext.core.cache import Cache, content_key, is_filling
from wiser_ext.documents.document import Document
from wiser_ext.documents.drafts import Draft
from wiser_ext.documents.tokens.finer_tokens import as_read
from wiser_ext.documents.tokens.tokenizers import ScispacyTokenizer, SpacyTokenizer, Tokenizer


class _Remembering(Tokenizer):
    def __init__(self, tokenizer: SpacyTokenizer, known: dict[str, list[list[int]]]) -> None:
        self._tokenizer = tokenizer
        self._known = known
        self.used: dict[str, list[list[int]]] = {}

    def for_records(self) -> Tokenizer:
        return self._tokenizer.for_records()

    def tokenize(self, document_id: str, text: str) -> Document:
        key = hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:32]
        if key not in self._known:
            document = self._tokenizer.tokenize(document_id, text)
            bounds = [bound for pair in document.token_offsets for bound in pair]
            self._known[key] = [bounds, document.sentence_starts]
        bounds, sentence_starts = self.used[key] = self._known[key]
        offsets = list(zip(bounds[::2], bounds[1::2], strict=True))
        tokens, is_finer = [text[start:end] for start, end in offsets], self._tokenizer.version > 2
        tokens = list(map(as_read, tokens)) if is_finer else tokens
        return Document(document_id, tokens, text, offsets, sentence_starts, splittable=is_finer)


def with_remembered_tokens(drafts: list[Draft], tokenizer: Tokenizer, place: object) -> list[Document]:
    # Nothing tells when a user's own class has changed.
    is_built_in = type(tokenizer) in (SpacyTokenizer, ScispacyTokenizer)
    if not isinstance(tokenizer, SpacyTokenizer) or not is_built_in or not is_filling():
        return [draft.finish(tokenizer) for draft in drafts]
    cache, key = Cache("tokens"), content_key(tokenizer.identity(), place)
    known = cache.get_decoded(key, json.loads) or {}
    stored, remembering = set(known), _Remembering(tokenizer, known)
    documents = [draft.finish(remembering) for draft in drafts]
    if remembering.used.keys() != stored:
        cache.put(key, json.dumps(remembering.used).encode())
    return documents
