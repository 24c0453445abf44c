"""The default tokenizer as it is shared. Its `split_words` and `abbreviations` come from gold and answers."""

from collections.abc import Iterator
from typing import Any

from wiser_ext.core.config.sections import has_default_tokenizer
from wiser_ext.documents.terms.hashes import salt_for, word_hash
from wiser_ext.documents.tokens.tokenizers import SpacyTokenizer, Tokenizer

_TYPE = "spacy_with_hashes"


class _HashedWords:
    """Answers the tokenizer's questions about a word from the word's hash, and the lengths of its parts."""

    def __init__(self, lengths: dict[str, list[int]], salt: str) -> None:
        self._lengths = lengths
        self._salt = salt

    def __contains__(self, word: str) -> bool:
        return word_hash(word, self._salt) in self._lengths

    def __len__(self) -> int:
        return len(self._lengths)

    def get(self, word: str, default: list[str]) -> list[str]:
        lengths = self._lengths.get(word_hash(word, self._salt)) if self._lengths else None
        return default if lengths is None else list(_cut(word, lengths))


@Tokenizer.register(_TYPE)
class HashedTokenizer(SpacyTokenizer):
    """The `spacy` tokenizer of an archive or an export, with hashes in place of its two lists of words."""

    def __init__(
        self,
        salt: str,
        split_words: dict[str, list[int]],
        abbreviations: list[str],
        language: str = "en",
        split_at: str = "",
    ) -> None:
        super().__init__(language, split_at=split_at)
        self._salt = salt
        self._has_own_cuts |= bool(split_words)
        vars(self).update(
            _split_words=_HashedWords(split_words, salt),
            _abbreviations=_HashedWords({name: [] for name in abbreviations}, salt),
        )
        self._without_words = SpacyTokenizer(language, split_at=split_at)

    def identity(self) -> list[object]:
        # The salt is a digest of both lists.
        return [*self._without_words.identity(), self.version, self._salt]


def with_hashed_words(reader: dict[str, Any]) -> dict[str, Any]:
    """A reader's section whose tokenizer cuts text alike, and lists no word."""
    tokenizer = reader.get("tokenizer")
    if not isinstance(tokenizer, dict) or not has_default_tokenizer(reader):
        return reader
    split_words = tokenizer.get("split_words") or []
    abbreviations = tokenizer.get("abbreviations") or []
    if not split_words and not abbreviations:
        return reader
    salt = salt_for([*split_words, *abbreviations])
    lengths = {
        word_hash(word.replace("|", ""), salt): list(map(len, word.split("|"))) for word in split_words
    }
    hashed = {
        "type": _TYPE,
        "salt": salt,
        "split_words": dict(sorted(lengths.items())),
        "abbreviations": sorted(word_hash(word, salt) for word in abbreviations),
    }
    kept = {key: tokenizer[key] for key in ("language", "split_at") if key in tokenizer}
    return reader | {"tokenizer": kept | hashed}


def _cut(word: str, lengths: list[int]) -> Iterator[str]:
    start = 0
    for length in lengths:
        yield word[start : start + length]
        start += length
