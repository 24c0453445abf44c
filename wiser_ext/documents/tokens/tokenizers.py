"""Cuts raw text into tokens and sentences, keeping character offsets."""

import copy
import functools
import importlib.metadata
import itertools
import re
import sys
import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, cast

from wiser_ext.core.cache import is_filling
from wiser_ext.core.config.registry import Registrable
from wiser_ext.core.errors import ConfigError, DataError, abridge
from wiser_ext.core.paths import folder_stamp
from wiser_ext.core.version import VERSION
from wiser_ext.documents.document import Document
from wiser_ext.documents.tokens.finer_tokens import as_read, finer_parts, joined_over_hyphens
from wiser_ext.documents.tokens.languages import stop_words
from wiser_ext.documents.tokens.sentences import sentence_starts
from wiser_ext.documents.tokens.word_breaks import follows_short_form, word_parts

if TYPE_CHECKING:
    from spacy.language import Language
    from spacy.vocab import Vocab

_one_at_a_time = threading.Lock()  # Another thread may be loading a pipeline afresh.
NEWEST_VERSION = 4
_NEED_PACKAGES = ("ja", "ko", "th", "vi")
_UNSPACED_LANGUAGES = ("zh", *_NEED_PACKAGES)
_COMMON_WORDS, _MOST_WORDS = 4000, 300_000
_MOST_REMEMBERED, _LONGEST_REMEMBERED = 50_000, 40
_LONGEST_CUT = 500  # A longer word is noise.
_PLAIN_WORD = re.compile(r"(\(?)([^\W\d_]+)([,;:)]|(?<=[a-z]{2})\.|)")  # spaCy is not needed for it.
_BETWEEN_SPACES = re.compile(r"\S+")
# spaCy strips marks off a word one at a time, and would take minutes over a long run of them.
_LONG_WORD = re.compile(r"(?<!\S)(?=\S{500})\S*")


class Tokenizer(Registrable):
    """Cuts a text into tokens and sentences. A subclass implements `tokenize`.

    Examples:
        >>> Tokenizer.by_name("spacy")().tokenize("1", "It works.").tokens
        ['It', 'works', '.']
    """

    default_type = "spacy"

    def tokenize(self, document_id: str, text: str) -> Document:
        raise NotImplementedError

    def for_records(self) -> "Tokenizer":
        """For a record that counts tokens and lists none. Its offsets must mean the same in every release."""
        return self


@Tokenizer.register("whitespace")
class WhitespaceTokenizer(Tokenizer):
    """For text that is tokenised already. Each line is a sentence."""

    def tokenize(self, document_id: str, text: str) -> Document:
        offsets = [match.span() for match in re.finditer(r"\S+", text)]
        starts = [i for i in range(1, len(offsets)) if "\n" in text[offsets[i - 1][1] : offsets[i][0]]]
        return Document(document_id, text.split(), text, offsets, starts)


@Tokenizer.register("spacy")
class SpacyTokenizer(Tokenizer):
    """spaCy's rules for `language`, which need no download, or else an installed `pipeline`.

    Each character of `split_at` is a token of its own, wherever it stands. Each of `split_words`, such as
    "anti|aspirin", is cut at its bars. No sentence ends with one of `abbreviations`, such as "Vit.".
    docs/data.md says what each `version` adds to spaCy's tokens.
    """

    def __init__(
        self,
        language: str = "en",
        pipeline: str | None = None,
        split_at: str = "",
        split_words: list[str] | None = None,
        abbreviations: list[str] | None = None,
    ) -> None:
        self._abbreviations = set(abbreviations or [])
        self._part = re.compile(f"[^{re.escape(split_at)}]+|." if split_at else ".+", re.DOTALL)
        self._split_words = {word.replace("|", ""): word.split("|") for word in split_words or []}
        self._has_own_cuts = bool(split_words) or any(map(str.isalnum, split_at))
        self.language, self._pipeline = language, pipeline
        self._known: dict[str, list[tuple[str, int, int]]] = {}
        self.version = 1 if pipeline else NEWEST_VERSION

    @property
    def pipeline(self) -> str:
        # spaCy's rules for these need other packages, and would decide where a name can end.
        language = "xx" if self.version > 2 and self.language in _UNSPACED_LANGUAGES else self.language
        return self._pipeline or f"blank:{language}"

    def tokenize(self, document_id: str, text: str) -> Document:
        if self.version > 2:
            return self._finer(document_id, text)
        with self._pipeline_in_use() as nlp:
            found = [(t.text, t.idx, t.is_sent_start) for t in nlp(_LONG_WORD.sub(_masked, text))]
        offsets: list[tuple[int, int]] = []
        sentence_starts = []
        for word, start, starts_sentence in found:
            if starts_sentence or word.count("\n") > 1:
                sentence_starts.append(len(offsets))
            if word.isalnum() and self._part.fullmatch(word):
                offsets.append((start, start + len(word)))
            elif not word.isspace():
                for piece in (
                    word_parts(text, start, start + len(word))
                    if self.version > 1
                    else [(start, start + len(word))]
                ):
                    offsets += [part.span() for part in self._part.finditer(text, *piece)]
        tokens = [text[start:end] for start, end in offsets]
        starts = [
            i
            for i in sentence_starts
            if i < len(tokens) and not (self.version > 1 and follows_short_form(text, offsets[i][0]))
        ]
        return Document(document_id, tokens, text, offsets, starts)

    def _finer(self, document_id: str, text: str) -> Document:
        """What stands between two spaces is cut once, and remembered."""
        tokens: list[str] = []
        offsets: list[tuple[int, int]] = []
        if len(self._known) > _MOST_REMEMBERED:
            self._known = {}
        known = self._known
        for match in _BETWEEN_SPACES.finditer(text):
            key = match[0]
            start, end = match.span()
            if key[-1] == "." and text[end : end + 2].lstrip().islower():
                key += " a"  # A full stop before a small letter is cut differently.
            if (parts := known.get(key)) is None:
                parts = self._parts_of(key, end - start)
                if len(key) <= _LONGEST_REMEMBERED:
                    known[key] = parts
            for token, first, last in parts:
                tokens.append(token)
                offsets.append((start + first, start + last))
        if len(joined := joined_over_hyphens(text, offsets)) < len(offsets):
            tokens, offsets = [as_read(text[start:end]) for start, end in joined], joined
        starts = sentence_starts(
            text, tokens, offsets, stop_words(self.language), reads_one_case=self.version > 3
        )
        if self._abbreviations:
            starts = [i for i in starts if "".join(tokens[max(i - 2, 0) : i]) not in self._abbreviations]
        return Document(document_id, tokens, text, offsets, starts, splittable=True)

    def _parts_of(self, text: str, length: int) -> list[tuple[str, int, int]]:
        """The tokens of the word that the text starts with."""
        plain = _PLAIN_WORD.fullmatch(text, 0, length)
        if plain and self._special_cases.isdisjoint((plain[0], plain[2], f"{plain[2]}.")):
            words = [plain.span(group) for group in (1, 2, 3) if plain[group]]
        else:
            with self._pipeline_in_use() as nlp:
                words = [
                    (t.idx, t.idx + len(t)) for t in nlp.tokenizer(_LONG_WORD.sub(_masked, text[:length]))
                ]
        offsets: list[tuple[int, int]] = []
        for start, end in words:
            word = text[start:end]
            if word.isascii() and ((word.isalnum() and not self._has_own_cuts) or len(word) > _LONGEST_CUT):
                offsets.append((start, end))
                continue
            for first, last in finer_parts(word, cuts_decomposed=self.version > 3):
                for piece in word_parts(text, start + first, start + last):
                    for part in self._part.finditer(text, *piece):
                        lengths = map(len, self._split_words.get(part[0], [part[0]]))
                        offsets += itertools.pairwise(itertools.accumulate(lengths, initial=part.start()))
        return [(as_read(text[start:end]), start, end) for start, end in offsets]

    @cached_property
    def _special_cases(self) -> set[str]:
        with self._pipeline_in_use() as nlp:
            return set(getattr(nlp.tokenizer, "rules", None) or ())

    @contextmanager
    def _pipeline_in_use(self) -> Iterator["Language"]:
        with _one_at_a_time:
            if is_overgrown(self._nlp.vocab):
                del self._nlp
                _blank_pipeline.cache_clear()
            # In tagging, words past the common ones are forgotten, so that a server's memory stays level.
            forgets = not is_filling() and self.pipeline.startswith("blank:")
            with (
                self._nlp.memory_zone() if forgets and len(self._nlp.vocab) > _COMMON_WORDS else nullcontext()
            ):
                yield self._nlp

    def for_records(self) -> Tokenizer:
        return self if self.version == 1 else self._first_version

    @cached_property
    def _first_version(self) -> "SpacyTokenizer":
        first = copy.copy(self)
        first.version = 1
        if self.language in _UNSPACED_LANGUAGES:
            vars(first).pop("_nlp", None)
        return first

    def identity(self) -> list[object]:
        """Changes whenever the tokens may."""
        return [
            VERSION,
            type(self).__name__,
            self._part.pattern,
            self.version,
            self.language,
            self._split_words,
            sorted(self._abbreviations),
            pipeline_identity(self.pipeline),
            _version("scispacy"),
        ]

    @cached_property
    def _nlp(self) -> "Language":
        if self.pipeline.startswith("blank:"):
            return _blank_pipeline(self.pipeline)
        nlp = load_pipeline(self.pipeline)
        if not any("token.is_sent_start" in nlp.get_pipe_meta(name).assigns for name in nlp.pipe_names):
            nlp.add_pipe("sentencizer")
        return nlp


@Tokenizer.register("scispacy")
class ScispacyTokenizer(SpacyTokenizer):
    """scispaCy's rules for biomedical text, which need no model."""

    def __init__(self) -> None:
        super().__init__("en")
        self.version = 1

    @cached_property
    def _nlp(self) -> "Language":
        try:
            from scispacy.custom_tokenizer import combined_rule_tokenizer
        except ImportError:
            raise ConfigError(
                "The tokenizer 'scispacy' needs its package. Run: pip install scispacy"
            ) from None
        nlp = load_pipeline(self.pipeline)
        with warnings.catch_warnings(action="ignore", category=FutureWarning):  # About its own patterns.
            nlp.tokenizer = combined_rule_tokenizer(nlp)
        nlp.add_pipe("sentencizer")
        return nlp


def as_documents(items: Iterable[Document | str], tokenizer: Tokenizer) -> list[Document]:
    """Each string is tokenised as a text, and numbered by its place from 1."""
    listed = list(items) if isinstance(items, Iterable) and not isinstance(items, str | bytes) else [items]
    for item in listed:
        if not isinstance(item, Document | str):
            raise DataError(f"Expected a text or a Document, and got {abridge(item)}. Pass strings.")
    return [
        tokenizer.tokenize(str(number), item) if isinstance(item, str) else cast(Document, item)
        for number, item in enumerate(listed, start=1)
    ]


def _masked(run: re.Match[str]) -> str:
    """Of the same length, with the inside of each stretch of marks as letters, which stay one token."""
    return re.sub(
        r"(?:[^\W_]{0,2}[\W_]){200,}+", lambda m: m[0][:9] + "x" * (len(m[0]) - 18) + m[0][-9:], run[0]
    )


def is_overgrown(vocab: "Vocab") -> bool:
    """spaCy keeps every word that it has seen, so on a long run a pipeline is loaded afresh now and then."""
    return len(vocab) > _MOST_WORDS


def pipeline_identity(name: str) -> list[object]:
    """Found without importing spaCy, which takes seconds. One in a folder can change and keep its version."""
    return [name, _version("spacy"), _version(name), folder_stamp(Path(name))]


@functools.cache
def _version(package: str) -> str | None:
    try:
        return importlib.metadata.version(package)
    except (importlib.metadata.PackageNotFoundError, ValueError):
        return None


@functools.cache
def _blank_pipeline(name: str) -> "Language":
    """Tokenizers share it, since it takes a fifth of a second to make and a command has several of them."""
    nlp = load_pipeline(name)
    nlp.add_pipe("sentencizer")
    return nlp


def load_pipeline(name: str) -> "Language":
    """An installed spaCy pipeline, a folder that holds one, or `blank:LANGUAGE`. Nothing is downloaded."""
    import spacy

    try:
        language = name.removeprefix("blank:")
        # These languages' own tokenizers need other packages, and ours has cut the text already.
        plain = {"nlp": {"tokenizer": {"@tokenizers": "spacy.Tokenizer.v1"}}}
        nlp = (
            spacy.blank(language, config=plain)
            if language != name and language in _NEED_PACKAGES
            else spacy.load(name)
        )
    except OSError:
        raise ConfigError(
            f"The spaCy pipeline '{name}' is not installed. Run: {sys.executable} -m spacy download {name}"
        ) from None
    except ImportError as error:
        raise ConfigError(f"spaCy cannot load '{name}'. Check the language code. {error}") from None
    nlp.max_length = sys.maxsize
    return nlp
