"""A model with the reader that feeds it: tags text and scores examples."""

import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Sequence

import torch

from wiser_ext.config.loading import Config
from wiser_ext.core.progress import with_progress
from wiser_ext.data.document import Document
from wiser_ext.data.example_file import ExampleFile, lengths_of
from wiser_ext.data.examples import Example
from wiser_ext.data.readers import DatasetReader
from wiser_ext.models.batch import Batch
from wiser_ext.models.metrics import TaggingMetrics
from wiser_ext.models.model import Model, Output, Prediction
from wiser_ext.parallel.process_group import SINGLE_PROCESS, ProcessGroup
from wiser_ext.tagging.archive import Archive
from wiser_ext.tagging.base import BaseTagger, Tagged
from wiser_ext.tagging.data_loader import DataLoader


class Tagger(BaseTagger):
    def __init__(self, model: Model, reader: DatasetReader, loader: DataLoader) -> None:
        super().__init__(reader)
        self.model, self.tag_set, self._loader = model, model.tag_set, loader
        self.config: Config = {}  # Of the archive that it was loaded from.
        self.archive: Archive | None = None

    def _tag_examples(self, examples: list[Example], marginals: bool) -> list[Tagged]:
        found = {
            position: Tagged(
                prediction.spans, prediction.confidences, prediction.posterior if marginals else None
            )
            for position, prediction in self.predict_examples(examples)
        }
        return [found[position] for position in range(len(examples))]

    def evaluate(self, documents: Iterable[Document], strict: bool) -> dict[str, float]:
        examples = ExampleFile(itertools.chain.from_iterable(self.examples_of(documents)))
        return self.score(examples, strict=strict) if examples else {}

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
