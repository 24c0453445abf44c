"""Importing this package registers the stock readers."""

from wiser_ext.data.readers import bioc, conll, jsonl, posterior, pubtator, semeval, srl, text, wrench  # noqa: F401
from wiser_ext.data.readers.auto import read_documents
from wiser_ext.data.readers.base import DatasetReader
from wiser_ext.data.readers.source import Source

__all__ = ["DatasetReader", "Source", "read_documents"]
