"""The student's tokens: one regular expression, so that tagging needs no spaCy."""

import re
from collections.abc import Collection

from wiser_ext.documents.document import Document
from wiser_ext.documents.tokens.finer_tokens import UNSPACED, as_read, joined_over_hyphens
from wiser_ext.documents.tokens.sentences import sentence_starts
from wiser_ext.documents.tokens.tokenizers import SpacyTokenizer, Tokenizer

# Punctuation and symbols. Letters cannot be listed instead, since \w leaves out vowel signs.
_MARKS = (
    r"!-/:-@\[-`{-~\xa1-\xa9\xab\xac\xae-\xb1\xb4\xb6-\xb8\xbb\xbf\xd7\xf7\u0589\u05be\u060c\u061b\u061f\u06d4"
    r"\u0964\u0965\u1361-\u1368\u2010-\u205e\u20a0-\u20cf\u2122\u2190-\u2bff\u3001-\u3020\uff01-\uff0f"
    r"\uff1a-\uff20\uff3b-\uff40\uff5b-\uff65\U0001f000-\U0001faff"
)
TOKEN = re.compile(rf"[^\s{_MARKS}{UNSPACED}]+|\S")


class StudentTokenizer(Tokenizer):
    """A run of letters and digits is a token, and so is any other character.

    Records that count tokens and list none are read with the `teachers` tokenizer.
    """

    def __init__(
        self,
        language: str,
        stop_words: Collection[str],
        teachers: Tokenizer | None = None,
        reads_one_case: bool = True,
    ) -> None:
        self._reads_one_case = reads_one_case  # Students of the first version ended no sentence in such text.
        self.language, self._stop_words = language, frozenset(stop_words)
        self._for_records = (teachers or SpacyTokenizer(language)).for_records()

    def tokenize(self, document_id: str, text: str) -> Document:
        matches = list(TOKEN.finditer(text))
        tokens, offsets = list(map(re.Match.group, matches)), list(map(re.Match.span, matches))
        if len(joined := joined_over_hyphens(text, offsets)) < len(offsets):
            tokens, offsets = [as_read(text[start:end]) for start, end in joined], joined
        starts = sentence_starts(text, tokens, offsets, self._stop_words, self._reads_one_case)
        return Document(document_id, tokens, text, offsets, starts)

    def for_records(self) -> Tokenizer:
        return self._for_records
