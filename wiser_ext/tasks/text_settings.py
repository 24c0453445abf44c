"""Writes into a config what its data says of tokens and types, so that its datasets and models keep that."""

import contextlib
import itertools
import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from wiser_ext.core.config.loading import Config
from wiser_ext.core.config.sections import has_default_tokenizer, language_of, with_tokenizer_version
from wiser_ext.core.errors import WiserError
from wiser_ext.documents.document import Document
from wiser_ext.documents.parts import by_tokens
from wiser_ext.documents.posterior_dataset import with_datasets_tokenizer
from wiser_ext.documents.readers.sections import build_reader
from wiser_ext.documents.readers.source import find_source
from wiser_ext.documents.tokens.languages import ENGLISH, detect_language
from wiser_ext.documents.tokens.splitting import with_cuts
from wiser_ext.documents.tokens.tokenizers import (
    NEWEST_VERSION,
    SpacyTokenizer,
    Tokenizer,
    WhitespaceTokenizer,
)
from wiser_ext.sequences.spans import Span
from wiser_ext.tasks.answer_files import answers_of, with_schema
from wiser_ext.tasks.earlier_tasks import with_gold_as_answers

logger = logging.getLogger(__name__)

_DOCUMENTS_TO_DETECT_FROM, _TOKENS_OF_GOLD = 200, 500_000


def with_settings_from_data(config: Config) -> Config:
    if not isinstance(config.get("dataset_reader"), dict):
        return _with_text_settings(config)
    config = _with_text_settings(with_gold_as_answers(config))
    if not config["dataset_reader"].keys() & {"corrections", "schema"}:
        return config
    return with_schema(config, build_reader(config["dataset_reader"], "dataset_reader").tokenizer)


def _with_text_settings(config: Config) -> Config:
    config = with_tokenizer_version(with_datasets_tokenizer(config), NEWEST_VERSION)
    section = config.get("dataset_reader")
    if (
        not (isinstance(section, dict) and has_default_tokenizer(section))
        or section["tokenizer_version"] not in range(3, NEWEST_VERSION + 1)  # Earlier ones take no settings.
    ):
        return config
    given = section["tokenizer"] if isinstance(section.get("tokenizer"), dict) else {}
    found: dict[str, Any] = {}
    # A mistake is reported by the step that it belongs to, with its place.
    with contextlib.suppress(WiserError, KeyError, TypeError), _quietly():
        if "language" not in given and (language := _language(config)) != ENGLISH:
            found["language"] = language
        reader = section | {"tokenizer": given | found}
        marked = list(_marked_by_people(reader, config["train_data_path"]))
        for key, words in (
            ("split_words", set(_split_words(marked))),
            ("abbreviations", _abbreviations(marked)),
        ):
            if words:
                found[key] = sorted({*given.get(key, []), *words})
    if "language" in found:
        logger.info(
            "The text's language is taken for '%s'. To change that, set the tokenizer's language.",
            found["language"],
        )
    if settings := given | found:
        config = config | {"dataset_reader": section | {"tokenizer": settings}}
        other = config.get("validation_dataset_reader")
        if isinstance(other, dict) and "tokenizer" not in other:
            config["validation_dataset_reader"] = other | {"tokenizer": settings}
    return config


def _language(config: Config) -> str:
    if find_source(config["train_data_path"]).is_fifo():
        return language_of(config)
    reader = build_reader(config["dataset_reader"], "dataset_reader")
    drafts = itertools.islice(
        reader.drafts(config["train_data_path"].partition("#")[0]), _DOCUMENTS_TO_DETECT_FROM
    )
    return detect_language(draft.finish(_UNCUT).text for draft in drafts)


class _Uncut(WhitespaceTokenizer):
    def for_records(self) -> Tokenizer:
        return SpacyTokenizer().for_records()


_UNCUT = _Uncut()


def _marked_by_people(section: dict[str, Any], train: str) -> Iterator[Document]:
    """The gold that this run trains on, and the corrections, with our own tokens."""
    reader, rules = build_reader(section, "dataset_reader"), section.get("rules") or []
    has_gold_rule = any(
        isinstance(r, dict) and r.get("type") == "partial_labels" and r.get("path") == train for r in rules
    )
    asks_for_labelling = rules or section.get("label_model") or section.get("teacher")
    uses_gold = section.get("use_gold") or section.get("learn_from_gold") or has_gold_rule
    if (uses_gold or not asks_for_labelling) and not find_source(train).is_fifo():
        yield from next(by_tokens(reader.stream(train), _TOKENS_OF_GOLD), [])
    for answer in answers_of(section, reader.tokenizer).current:
        ranges = [Span(mark.start, mark.end, mark.type) for mark in answer.annotations]
        yield reader.tokenizer.tokenize("", answer.passage.text).replace(unaligned_spans=ranges)


def _split_words(documents: Iterable[Document]) -> Iterator[str]:
    """The tokens that a span starts or ends in, with bars at those places."""
    for document in documents:
        if document.splittable and document.unaligned_spans:
            finer = with_cuts(document, (bound for span in document.unaligned_spans for bound in span[:2]))
            parts = iter(finer.token_offsets)
            for _, end in document.token_offsets:
                own = [next(parts)]
                while own[-1][1] < end:
                    own.append(next(parts))
                if len(own) > 1 and "|" not in document.text[own[0][0] : end]:
                    yield "|".join(document.text[first:last] for first, last in own)


def _abbreviations(documents: Iterable[Document]) -> set[str]:
    """The words with a full stop after which a span goes on, unless more often a sentence does end there."""
    balance = Counter[str]()
    for document in (one for one in documents if one.splittable):
        spans = [document.character_range(span) for span in document.spans or []]
        spans += [span[:2] for span in document.unaligned_spans]
        for i in document.sentence_starts:
            if i > 1 and document.tokens[i - 1] in ".!?":
                is_inside = any(start < document.token_offsets[i][0] < end for start, end in spans)
                balance["".join(document.tokens[i - 2 : i])] += 1 if is_inside else -1
    return {word for word, count in balance.items() if count > 0}


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """The files are read again later, and speak then."""
    ours = logging.getLogger("wiser_ext")
    level = ours.level
    ours.setLevel(logging.ERROR)
    try:
        yield
    finally:
        ours.setLevel(level)
