"""Importing this package registers the built-in readers."""

from wiser_ext.documents.readers import (
    bioc,
    brat,
    conll,
    conllu,
    docbin,
    doccano,
    html,
    huggingface,
    jsonl,
    label_studio,
    other_exports,
    pdf,
    posterior,
    prodigy,
    pubmed,
    pubtator,
    semeval,
    srl,
    table,
    text,
    token_tables,
    webanno,
    word,
    wrench,
)
from wiser_ext.documents.readers.auto import any_format, read_documents
from wiser_ext.documents.readers.base import DatasetReader
from wiser_ext.documents.readers.source import Source

__all__ = ["DatasetReader", "Source", "any_format", "read_documents"]
