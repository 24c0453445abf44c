"""Builds a reader from a config section, which also says where the training labels come from."""

from collections.abc import Mapping
from typing import Any

from wiser_ext.core.config.recipe import check
from wiser_ext.core.errors import ConfigError
from wiser_ext.documents.readers.base import DatasetReader
from wiser_ext.documents.tokens.tokenizers import NEWEST_VERSION, SpacyTokenizer

_TOKENIZER_VERSION = "tokenizer_version"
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
    return reader
