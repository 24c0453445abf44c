"""The suite's tasks, which have no rules, and how a model is scored on them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from wiser_ext.core.config.loading import Config, load_config
from wiser_ext.core.config.sections import with_tokenizer_version
from wiser_ext.core.paths import data_root
from wiser_ext.documents.document import Document
from wiser_ext.documents.mentions import gold_in_characters
from wiser_ext.documents.readers import read_documents
from wiser_ext.documents.tokens.tokenizers import NEWEST_VERSION
from wiser_ext.documents.writers.lines import json_line, write_lines
from wiser_ext.sequences.metrics import SpanScorer
from wiser_ext.sequences.spans import Span
from wiser_ext.tasks.task import Origin, Task
from wiser_ext.workflows.init import init
from wiser_ext.workflows.reviewing.files import reader_like

SUITE = ("politics", "cancer-genetics", "german-legal", "wnut17", "science", "meddocan", "japanese-wiki")
_WITH_STRUCTURE = ("litbank", "negex", "wet-lab")


def split_of(task: str, split: str) -> Path:
    collection = "structure" if task in _WITH_STRUCTURE else "suite"
    return data_root() / collection / task / f"{split}.jsonl.gz"


def new_task(task: str, folder: Path, overrides: Any = None) -> Config:
    """What `wiser init` makes of the pool's raw text."""
    if not Task(folder).config_file.exists():
        texts = (json_line({"text": document.text}) for document in read_documents(split_of(task, "pool")))
        write_lines(texts, folder / "pool.jsonl")
        init(folder, folder / "pool.jsonl")
    return with_tokenizer_version(load_config(Origin.of(folder).as_written(), overrides), NEWEST_VERSION)


def read_split(task: str, split: str, config: Config) -> list[Document]:
    return read_documents(split_of(task, split), reader=reader_like(config))


def f1_in_characters(predicted: Sequence[list[Span]], documents: Sequence[Document]) -> float:
    """In percent. Spans are compared in characters, so that no tokenizer has a say."""
    scorer = SpanScorer()
    for spans, document in zip(predicted, documents, strict=True):
        scorer.add(spans, gold_in_characters(document))
    return 100 * scorer.f1
