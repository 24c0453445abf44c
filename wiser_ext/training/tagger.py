"""A model with the reader that feeds it: tags text and scores examples."""

import dataclasses
from collections.abc import Iterator, Sequence

import torch

from wiser_ext.core.posterior import Posterior
from wiser_ext.core.progress import with_progress
from wiser_ext.core.spans import Span
from wiser_ext.data.document import Document
from wiser_ext.data.examples import Example, cut_examples
from wiser_ext.data.readers import DatasetReader
from wiser_ext.models.batch import Batch
from wiser_ext.models.model import Model, Output, Prediction
from wiser_ext.training.data_loader import DataLoader


class Tagger:
    def __init__(self, model: Model, reader: DatasetReader, loader: DataLoader) -> None:
        self.model = model
        self.reader = reader
        self._loader = loader

    def tag(self, text: str) -> Document:
        """Tokenises and tags one text."""
        return self.predict([self.reader.tokenizer.tokenize("1", text)])[0]

    def predict(self, documents: Sequence[Document], marginals: bool = False) -> list[Document]:
        """Copies of the documents with predicted spans and their confidences. Gold plays no part."""
        bare = [dataclasses.replace(document, spans=None) for document in documents]
        parts = [
            list(cut_examples(document, self.reader.split_sentences, use_posterior=False))
            for document in bare
        ]
        predictions = iter(self.predict_examples([example for examples in parts for example in examples]))
        return [
            self._annotated(document, [(example, next(predictions)) for example in examples], marginals)
            for document, examples in zip(documents, parts, strict=True)
        ]

    def predict_examples(self, examples: Sequence[Example]) -> list[Prediction]:
        by_position: dict[int, Prediction] = {}
        for positions, output in self._outputs(examples, "Tagging"):
            by_position.update(zip(positions, output.predictions, strict=True))
        self.model.get_metrics(reset=True)
        return [by_position[position] for position in range(len(examples))]

    def score(self, examples: Sequence[Example]) -> dict[str, float]:
        """The model's metrics, and its mean loss per batch."""
        self.model.get_metrics(reset=True)
        losses = [
            float(output.loss) for _, output in self._outputs(examples, "Scoring") if output.loss is not None
        ]
        return self.model.get_metrics(reset=True) | ({"loss": sum(losses) / len(losses)} if losses else {})

    def batch(self, examples: Sequence[Example]) -> Batch:
        return Batch.collate(examples, self.reader.token_indexers, self.model.vocab)

    def _outputs(self, examples: Sequence[Example], description: str) -> Iterator[tuple[list[int], Output]]:
        self.model.eval()
        for positions in with_progress(
            self._loader.evaluation_batches(list(map(len, examples))), description
        ):
            with torch.no_grad():
                output = self.model(self.batch([examples[position] for position in positions]))
            yield positions, output

    def _annotated(
        self, document: Document, parts: list[tuple[Example, Prediction]], marginals: bool
    ) -> Document:
        spans, confidences, tag_set = [], [], self.model.tag_set
        for example, prediction in parts:
            for span in prediction.spans:
                spans.append(Span(span.start + example.start, span.end + example.start, span.label))
                confidences.append(prediction.posterior.span_probability(span, prediction.path, tag_set))
        posterior = (
            Posterior.joined(tag_set.tags, [part.posterior for _, part in parts]) if marginals else None
        )
        return dataclasses.replace(
            document, predicted_spans=spans, predicted_confidences=confidences, posterior=posterior
        )
