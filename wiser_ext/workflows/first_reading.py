"""How a text is read before any config says how: in its own language, with an encoder that knows it."""

import logging

from wiser_ext.core.paths import StrPath
from wiser_ext.documents.document import Document
from wiser_ext.documents.readers import read_documents
from wiser_ext.documents.readers.auto import AutoReader
from wiser_ext.documents.tokens.languages import ENGLISH, checked_language, detect_language
from wiser_ext.documents.tokens.tokenizers import SpacyTokenizer

logger = logging.getLogger(__name__)


def read_in_its_language(
    path: StrPath, format: str | None, language: str | None
) -> tuple[list[Document], str]:
    """The documents and their language, which is detected unless it is given."""
    documents = read_documents(path, format)
    if language is None:
        language = detect_language(document.text for document in documents)
        logger.info("The text's language is taken for '%s'. To change that, pass --language.", language)
    language = checked_language(language)
    if language != ENGLISH:
        documents = read_documents(path, format, AutoReader(SpacyTokenizer(language)))
    return documents, language


def encoder_for(language: str) -> str:
    return "FacebookAI/roberta-base" if language == ENGLISH else "FacebookAI/xlm-roberta-base"
