"""Completes a config with what its files say, before it is read into `Settings`.

The tokenizer's settings and the types are written into the config, so that workers, datasets and models keep
them and need no other file.
"""

import dataclasses
from typing import Any, NamedTuple

from wiser_ext.answers.file import Answers
from wiser_ext.answers.schema import Schema
from wiser_ext.core.config.loading import Config
from wiser_ext.core.config.sections import has_default_tokenizer, with_tokenizer_version
from wiser_ext.core.errors import WiserError
from wiser_ext.documents.posterior_dataset import recorded_tokenizer
from wiser_ext.documents.renaming import of_types
from wiser_ext.documents.tag_spellings import UNTYPED
from wiser_ext.documents.tokens.languages import ENGLISH
from wiser_ext.documents.tokens.tokenizers import NEWEST_VERSION
from wiser_ext.tasks.earlier_tasks import with_gold_as_answers
from wiser_ext.tasks.settings import ReaderSettings
from wiser_ext.tasks.text_settings import language_of_text, words_to_cut_otherwise

_VERSIONS_WITH_SETTINGS = range(3, NEWEST_VERSION + 1)


class Completed(NamedTuple):
    config: Config
    answers: Answers  # They had to be parsed for the config, and the experiment goes on with them.


def complete(written: Config) -> Completed:
    """A mistake in the text or the reader is left for the step that reads them, which knows its place."""
    config = _in_present_form(written)
    if not isinstance(config.get("dataset_reader"), dict):
        return Completed(config, Answers(None))
    reader = ReaderSettings.read(config["dataset_reader"])
    train_path = config.get("train_data_path")
    tokenizer = _tokenizer_settings(reader)
    if tokenizer is not None and isinstance(train_path, str) and _is_buildable(reader):
        tokenizer, answers = _fit_tokenizer(tokenizer, reader, train_path)
    else:
        answers = _answers_of(reader)

    section = _with_tokenizer(reader, tokenizer).section
    schema_file = reader.schema_file(answers)
    if schema_file is not None:
        section = _with_types(section, schema_file.read())
    config = config | {"dataset_reader": section}
    validation = config.get("validation_dataset_reader")
    if tokenizer and isinstance(validation, dict) and "tokenizer" not in validation:
        config["validation_dataset_reader"] = validation | {"tokenizer": tokenizer}
    return Completed(config, answers)


def _in_present_form(config: Config) -> Config:
    """Maps what earlier releases wrote, and names the version of the tokenizer."""
    config = with_gold_as_answers(config)
    config = _with_datasets_tokenizer(config)
    return with_tokenizer_version(config, NEWEST_VERSION)


def _with_datasets_tokenizer(config: Config) -> Config:
    """A tagger must cut new text as the posterior dataset that it trains on was cut."""
    recorded = recorded_tokenizer(str(config.get("train_data_path")))
    for key in ("dataset_reader", "validation_dataset_reader"):
        section = {"type": config[key]} if isinstance(config.get(key), str) else config.get(key)
        if recorded and isinstance(section, dict) and "tokenizer" not in section:
            config = config | {key: recorded | section}
    return config


def _tokenizer_settings(reader: ReaderSettings) -> dict[str, Any] | None:
    """Those that the config gives. None stands for a tokenizer that takes no settings of ours."""
    if not has_default_tokenizer(reader.section):
        return None
    if reader.section["tokenizer_version"] not in _VERSIONS_WITH_SETTINGS:
        return None
    given = reader.section.get("tokenizer")
    return given if isinstance(given, dict) else {}


def _is_buildable(reader: ReaderSettings) -> bool:
    """AllenNLP's own readers are not, nor is a section with a mistake."""
    try:
        reader.build_reader()
    except WiserError:
        return False
    return True


def _fit_tokenizer(
    given: dict[str, Any], settings: ReaderSettings, train_path: str
) -> tuple[dict[str, Any], Answers]:
    """Adds the text's language, and the words that people's spans cut. The answers are cut to match."""
    tokenizer = dict(given)
    reader = settings.build_reader()
    if "language" not in tokenizer:
        language = language_of_text(reader, train_path)
        if language != ENGLISH:
            tokenizer["language"] = language
            reader = _with_tokenizer(settings, tokenizer).build_reader()
    answers = settings.answers(reader.tokenizer)
    gold_path = train_path if settings.trains_on_gold_in(train_path) else None
    words = words_to_cut_otherwise(reader, gold_path, answers.current)
    for key, new_words in words._asdict().items():
        if new_words:
            tokenizer[key] = sorted(new_words.union(given.get(key) or []))
    if answers.current and any(words):
        answers.use_tokenizer(_with_tokenizer(settings, tokenizer).build_reader().tokenizer)
    return tokenizer, answers


def _answers_of(reader: ReaderSettings) -> Answers:
    if reader.corrections is None:
        return Answers(None)
    return reader.answers(reader.build_reader().tokenizer)


def _with_tokenizer(reader: ReaderSettings, tokenizer: dict[str, Any] | None) -> ReaderSettings:
    if not tokenizer:
        return reader
    return dataclasses.replace(reader, section=reader.section | {"tokenizer": dict(tokenizer)})


def _with_types(section: dict[str, Any], schema: Schema) -> dict[str, Any]:
    """The reader's section, with the schema's types and their earlier names."""
    section = {key: value for key, value in section.items() if key != "renamed_types"}
    new_names = dict(schema.new_names)
    if schema.is_closed:
        section["entity_types"] = schema.names
        has_several_names = len(schema.types) + len(of_types(new_names)) > 1
        if schema.default_type is not None and has_several_names:
            new_names.setdefault(UNTYPED, new_names.get(schema.default_type, schema.default_type))
    if new_names:
        section["renamed_types"] = new_names
    return section
