"""A text's language, and what follows from it."""

import functools
import re
import unicodedata
from collections.abc import Iterable

from wiser_ext.core.cache import Cache, content_key
from wiser_ext.core.errors import ConfigError
from wiser_ext.core.version import VERSION

ENGLISH, ANY_LANGUAGE = "en", "xx"
_SAMPLE_CHARACTERS, _FEWEST_WORDS = 5000, 4
_ENGLISH_WORDS = frozenset("the and of with that this for from have has were it she they you are is".split())
_SHARE_OF_COMMON_WORDS = 0.08
_LATIN = re.compile(r"[A-Za-zÀ-ɏ]")
_SPACYS_CODES = {"no": "nb", "nn": "nb"}


def detect_language(texts: Iterable[str]) -> str:
    """English, unless the start of the text is clearly in another. A list of names is in none."""
    sample = ""
    for text in texts:
        if len(sample := f"{sample} {text[: _SAMPLE_CHARACTERS // 5]}") >= _SAMPLE_CHARACTERS:
            break
    # The classifier knows each language only as it is usually written: not in capitals, and not decomposed.
    sample = " ".join(
        word.lower() if word.isupper() else word for word in unicodedata.normalize("NFC", sample).split()
    )
    words = re.findall(r"[^\W\d_]+", sample.lower())
    is_latin = 2 * len(_LATIN.findall(sample)) >= sum(map(len, words))
    english = sum(word in _ENGLISH_WORDS for word in words)
    if is_latin and (len(words) < _FEWEST_WORDS or english >= _SHARE_OF_COMMON_WORDS * len(words)):
        return ENGLISH
    # The libraries take seconds to load.
    cache, key = Cache("languages"), content_key(VERSION, sample)
    if (code := cache.get_decoded(key, bytes.decode)) is None:
        cache.put(key, (code := _classified(sample, words, is_latin)).encode())
    return code


def _classified(sample: str, words: list[str], is_latin: bool) -> str:
    import py3langid

    code = py3langid.classify(sample)[0]
    code = _SPACYS_CODES.get(code, code)
    if not is_latin:
        return code if _is_known(code) and code != ENGLISH else ANY_LANGUAGE
    common = stop_words(code) - stop_words(ENGLISH) if _is_known(code) else ()
    return code if sum(word in common for word in words) >= _SHARE_OF_COMMON_WORDS * len(words) else ENGLISH


def checked_language(code: str) -> str:
    """For a code such as "de" or "pt-BR"."""
    code = re.split("[-_]", code.strip().lower())[0]
    if not _is_known(code := _SPACYS_CODES.get(code, code)):
        raise ConfigError(
            f"'{code}' is no language that spaCy knows. Give a code such as de, or xx for any other.",
            "language",
        )
    return code


@functools.cache
def stop_words(language: str) -> frozenset[str]:
    from spacy.util import get_lang_class

    return frozenset(get_lang_class(language).Defaults.stop_words)


def _is_known(code: str) -> bool:
    try:
        stop_words(code)
    except ImportError:
        return False
    return True
