"""A model with the reader that feeds it: tags text and scores examples."""

import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import torch

from wiser_ext.core.progress import with_progress
from wiser_ext.data.document import Document
from wiser_ext.data.example_file import lengths_of
from wiser_ext.data.examples import Example, cut_examples
from wiser_ext.data.readers import DatasetReader
from wiser_ext.data.tokenizers import as_documents
from wiser_ext.models.batch import Batch
from wiser_ext.models.metrics import TaggingMetrics
from wiser_ext.models.model import Model, Output, Prediction
from wiser_ext.parallel.process_group import SINGLE_PROCESS, ProcessGroup
from wiser_ext.sequences.posterior import Posterior
from wiser_ext.sequences.spans import Span
from wiser_ext.tagging.data_loader import DataLoader
from wiser_ext.tagging.labeller import Labeller

_DOCUMENTS_AT_ONCE = 1000


class _Tagged(NamedTuple):
    spans: list[Span]
    confidences: list[float]
    posterior: Posterior | None


class Tagger:
    def __init__(self, model: Model, reader: DatasetReader, loader: DataLoader) -> None:
        self.model = model
        self.reader = reader
        self._loader = loader
        self.labeller: Labeller | None = None  # If the model reads votes.
        self.files: list[Path] = []  # That it was loaded from.

    def tag(self, text: str) -> Document:
        """Tokenises and tags one text."""
        return self.predict([text])[0]

    def predict(self, documents: Sequence[Document | str], marginals: bool = False) -> list[Document]:
        """Copies of the documents with predicted spans and their confidences. Gold plays no part."""
        given = as_documents(documents, self.reader.tokenizer)
        parts = list(self.examples_of(document.replace(spans=None) for document in given))
        examples = [example for part in parts for example in part]
        found = {
            position: _Tagged(
                prediction.spans, prediction.confidences, prediction.posterior if marginals else None
            )
            for position, prediction in self.predict_examples(examples)
        }
        in_order = (found[position] for position in range(len(examples)))
        return [
            self._annotated(document, [(example.start, next(in_order)) for example in part], marginals)
            for document, part in zip(given, parts, strict=True)
        ]

    def examples_of(self, documents: Iterable[Document]) -> Iterator[list[Example]]:
        """For each document, with its gold, and with the rules' votes if the model reads them."""
        remaining, has_votes = iter(documents), self.labeller is not None
        while group := list(itertools.islice(remaining, _DOCUMENTS_AT_ONCE)):
            for document in self.labeller.label(group) if self.labeller else group:
                yield list(cut_examples(document, self.reader.split_sentences, False, has_votes))

    def predict_examples(self, examples: Sequence[Example]) -> Iterator[tuple[int, Prediction]]:
        """Each with its position. They come in the order of their lengths."""
        costs = zip(*(embedder.input_lengths(examples) for embedder in self.model.embedders), strict=True)
        batches = self._loader.evaluation_batches(list(map(max, costs)), spares_padding=True)
        for positions, output in self._outputs(examples, batches, self.model.new_metrics(), "Tagging"):
            yield from zip(positions, output.predictions, strict=True)

    def score(
        self, examples: Sequence[Example], group: ProcessGroup = SINGLE_PROCESS, strict: bool = False
    ) -> dict[str, float]:
        """The model's metrics, and its mean loss per batch."""
        metrics = self.model.new_metrics(strict)
        batches = group.share(self._loader.evaluation_batches(lengths_of(examples)))
        outputs = self._outputs(examples, batches, metrics, "Scoring")
        own = [float(output.loss) for _, output in outputs if output.loss is not None]
        losses = [loss for part in group.gather(own) for loss in part]
        metrics.pool(group.gather)
        return metrics.values() | ({"loss": sum(losses) / len(losses)} if losses else {})

    def batch(self, examples: Sequence[Example]) -> Batch:
        return Batch.collate(examples, self.reader.token_indexers, self.model.vocab)

    def _outputs(
        self,
        examples: Sequence[Example],
        batches: Sequence[list[int]],
        metrics: TaggingMetrics,
        description: str,
    ) -> Iterator[tuple[list[int], Output]]:
        self.model.eval()
        for positions in with_progress(batches, description):
            batch = self.batch([examples[position] for position in positions])
            with torch.no_grad():
                output = self.model(dataclasses.replace(batch, metrics=metrics))
            yield positions, output

    def _annotated(self, document: Document, parts: list[tuple[int, _Tagged]], marginals: bool) -> Document:
        posteriors = [part.posterior for _, part in parts if part.posterior is not None]
        return document.replace(
            predicted_spans=[
                Span(first + start, first + end, label)
                for first, part in parts
                for start, end, label in part.spans
            ],
            predicted_confidences=[confidence for _, part in parts for confidence in part.confidences],
            posterior=Posterior.joined(self.model.tag_set.tags, posteriors) if marginals else None,
        )
