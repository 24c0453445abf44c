"""Hashes that stand for words of the user's text in a shared model. They match, but cannot be read."""

import hashlib
from collections.abc import Iterable


class TakenTerm(str):
    """A term that was taken from the user's text, and not from a list of theirs. Only its hash is stored."""


def salt_for(words: Iterable[str]) -> str:
    """A salt that differs from list to list, and is the same when a run is repeated."""
    return word_hash("\n".join(sorted(words)), "")


def word_hash(word: str, salt: str, size: int = 8) -> str:
    """A hash of `size` bytes, in hexadecimal."""
    return hashlib.blake2b(f"{salt} {word}".encode(errors="surrogatepass"), digest_size=size).hexdigest()
