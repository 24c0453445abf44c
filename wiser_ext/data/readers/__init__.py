"""Importing this package registers the stock readers."""

from wiser_ext.data.readers import conll, jsonl, posterior, pubtator, semeval, text  # noqa: F401
from wiser_ext.data.readers.auto import read_documents
from wiser_ext.data.readers.base import DatasetReader, Source

__all__ = ["DatasetReader", "Source", "read_documents"]
