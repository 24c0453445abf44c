"""The answers and the schema that a config names."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from wiser_ext.answers.file import DEFAULT_FILE, Answers
from wiser_ext.answers.schema_file import SchemaFile
from wiser_ext.core.config.loading import Config
from wiser_ext.core.paths import expand_path, find_file
from wiser_ext.documents.tag_spellings import UNTYPED
from wiser_ext.documents.tokens.tokenizers import Tokenizer

logger = logging.getLogger(__name__)


def answers_of(reader: Mapping[str, Any], tokenizer: Tokenizer | None = None) -> Answers:
    """The file of the default name need not be there yet."""
    name = reader.get("corrections")
    if not isinstance(name, str):
        return Answers(None)
    return Answers(expand_path(name) if Path(name).name == DEFAULT_FILE else find_file(name), tokenizer)


def schema_file_of(reader: Mapping[str, Any], tokenizer: Tokenizer | None = None) -> SchemaFile | None:
    """None for a config that names neither answers nor a schema."""
    answers = answers_of(reader, tokenizer)
    name = reader.get("schema")
    if isinstance(name, str):
        return SchemaFile(answers, reader, expand_path(name))
    return None if answers.path is None else SchemaFile(answers, reader)


def with_schema(config: Config, tokenizer: Tokenizer) -> Config:
    """The config with the types and their earlier names written out, so that workers need no other file."""
    reader = config["dataset_reader"]
    schema_file = schema_file_of(reader, tokenizer)
    if schema_file is None:
        return config
    schema = schema_file.read()
    reader = {key: value for key, value in reader.items() if key != "renamed_types"}
    new_names = dict(schema.new_names)
    if schema.is_closed:
        reader["entity_types"] = schema.names
        if schema.default_type is not None and len(schema.types) + len(new_names) > 1:
            new_names.setdefault(UNTYPED, new_names.get(schema.default_type, schema.default_type))
    if new_names:
        reader["renamed_types"] = new_names
    return config | {"dataset_reader": reader}


def warn_of_stray_answers(answers: Answers) -> None:
    if answers.path is not None and not answers.path.exists() and Path(DEFAULT_FILE).exists():
        logger.warning(
            "The %s in the working folder is not read, since the config names %s. If it belongs to this "
            "task, move it there.",
            DEFAULT_FILE,
            answers.path,
        )
