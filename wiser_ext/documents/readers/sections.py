"""Builds a reader from a config section, which also says where the training labels come from."""

from collections.abc import Mapping
from typing import Any

from wiser_ext.core.config.recipe import check
from wiser_ext.core.errors import ConfigError
from wiser_ext.documents.readers.base import DatasetReader
from wiser_ext.documents.tokens.hashed_tokenizer import with_hashed_words
from wiser_ext.documents.tokens.tokenizers import NEWEST_VERSION, SpacyTokenizer

_TOKENIZER_VERSION = "tokenizer_version"
_WHERE_TEXTS_ARE = ("type", "text_column", "id_column", "documents")
# The arguments of `tasks.supervision.Supervision`.
SUPERVISION_KEYS = """rules exclude_rules label_model grid_search entity_types spacy_model use_gold
    corrections schema renamed_types learn_from_gold teacher""".split()


def build_reader(section: Any, place: str) -> DatasetReader:
    """The reader alone. Its rule modules are not run, and need not exist."""
    reader = check(DatasetReader, section, place, shared_with=(*SUPERVISION_KEYS, _TOKENIZER_VERSION)).build()
    # Not a key of the tokenizer's own section, since a user's reader need not take one.
    if isinstance(section, Mapping) and _TOKENIZER_VERSION in section:
        if section[_TOKENIZER_VERSION] not in range(1, NEWEST_VERSION + 1):
            raise ConfigError(f"should be from 1 to {NEWEST_VERSION}.", f"{place}.{_TOKENIZER_VERSION}")
        if isinstance(reader.tokenizer, SpacyTokenizer):
            reader.tokenizer.version = section[_TOKENIZER_VERSION]
    vars(reader)["_section"] = shared_section(section)
    return reader


def section_of(reader: DatasetReader) -> dict[str, Any]:
    """The `shared_section` that a reader was built from."""
    section = vars(reader).get("_section") or {}
    return {"type": section} if isinstance(section, str) else dict(section)


def shared_section(section: Any) -> Any:
    """A reader's section as a model keeps it: without the sources of its labels, or words of its text."""
    if not isinstance(section, dict):
        return section
    return with_hashed_words({key: value for key, value in section.items() if key not in SUPERVISION_KEYS})


def tagging_section(config: Mapping[str, Any]) -> Any:
    """The section of the reader with which a trained tagger reads new text."""
    training, validation = (
        {"type": section} if isinstance(section, str) else section
        for section in (config.get("dataset_reader"), config.get("validation_dataset_reader"))
    )
    if not isinstance(training, dict) or not isinstance(validation, dict) or not validation:
        return validation or training
    # These two hold no gold, so the reader of the gold cannot say where their texts are.
    if validation.get("type", "auto") == "auto" and training.get("type") in ("table", "text"):
        return validation | {key: training[key] for key in _WHERE_TEXTS_ARE if key in training}
    return validation
