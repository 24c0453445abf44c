"""A model with the reader that feeds it: tags text and scores examples."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import torch

from wiser_ext.core.config.loading import Config, Overrides, load_config
from wiser_ext.core.config.recipe import check
from wiser_ext.core.config.sections import model_section, reads_votes
from wiser_ext.core.errors import DataError
from wiser_ext.core.groups import in_groups
from wiser_ext.core.parallel.process_group import SINGLE_PROCESS, ProcessGroup
from wiser_ext.core.paths import StrPath, find_file
from wiser_ext.core.progress import with_progress
from wiser_ext.documents.document import Document
from wiser_ext.documents.encoders.devices import Device, choose_device
from wiser_ext.documents.readers import DatasetReader
from wiser_ext.documents.readers.sections import build_reader, tagging_section
from wiser_ext.documents.tagger_inputs.example_file import ExampleFile, lengths_of
from wiser_ext.documents.tagger_inputs.examples import Example
from wiser_ext.documents.tagger_inputs.vocabulary import Vocabulary
from wiser_ext.documents.terms.concepts import CONCEPTS_FILE, Concepts
from wiser_ext.documents.values.declared import VALUES_FILE, ValueTypes
from wiser_ext.learner.held_out import HeldOut
from wiser_ext.taggers.archives.archive import ALLENNLP_WEIGHTS, WEIGHTS, Archive
from wiser_ext.taggers.archives.weights import WEIGHTS_FORMAT, load_tensors, restore_weights
from wiser_ext.taggers.inference.base import DOCUMENTS_AT_ONCE, BaseTagger, Tagged, unanswered_examples
from wiser_ext.taggers.inference.labeller import Labeller
from wiser_ext.taggers.inference.shipped_structure import structure_in
from wiser_ext.taggers.networks.batch import Batch
from wiser_ext.taggers.networks.data_loader import DataLoader
from wiser_ext.taggers.networks.metrics import TaggingMetrics
from wiser_ext.taggers.networks.model import Model, Output, Prediction
from wiser_ext.taggers.networks.transformer import TransformerEmbedder

_DEFAULT_BATCH_SIZE = 32


class Tagger(BaseTagger):
    def __init__(self, model: Model, reader: DatasetReader, loader: DataLoader) -> None:
        super().__init__(reader)
        self.model, self.tag_set, self._loader = model, model.tag_set, loader
        self.config: Config = {}  # Of the archive that it was loaded from.
        self.archive: Archive | None = None

    def _tag_examples(self, examples: list[Example], marginals: bool, with_vectors: bool) -> list[Tagged]:
        tagged = {
            position: Tagged(
                prediction.spans,
                prediction.confidences,
                prediction.posterior if marginals else None,
                prediction.vectors if with_vectors else None,
            )
            for position, prediction in self.predict_examples(examples)
        }
        return [tagged[position] for position in range(len(examples))]

    def evaluate(self, documents: Iterable[Document], strict: bool) -> dict[str, float]:
        has_earlier_names = self.answers.new_names.keys() & set(self.tag_set.entity_types)
        if (has_earlier_names or self.structure or self.keeps_spans) and not strict:
            return super().evaluate(documents, strict)  # The network alone does not give the result.
        examples = ExampleFile(
            example
            for group in in_groups(documents, DOCUMENTS_AT_ONCE)
            for example in unanswered_examples(group, self.reader, self.labeller, self.answers)
        )
        return self.score(examples, strict=strict, per_type=True) if examples else {}

    def predict_examples(self, examples: Sequence[Example]) -> Iterator[tuple[int, Prediction]]:
        """Each with its position. They come in the order of their lengths."""
        costs = zip(*(embedder.input_lengths(examples) for embedder in self.model.embedders), strict=True)
        batches = self._loader.evaluation_batches(list(map(max, costs)), spares_padding=True)
        for positions, output in self._outputs(examples, batches, self.model.new_metrics(), "Tagging"):
            yield from zip(positions, output.predictions, strict=True)

    def score(
        self,
        examples: Sequence[Example],
        group: ProcessGroup = SINGLE_PROCESS,
        strict: bool = False,
        per_type: bool = False,
    ) -> dict[str, float]:
        """The model's metrics, and its mean loss per batch."""
        metrics = self.model.new_metrics(strict, per_type)
        batches = group.share(self._loader.evaluation_batches(lengths_of(examples)))
        outputs = self._outputs(examples, batches, metrics, "Scoring")
        own = [float(output.loss) for _, output in outputs if output.loss is not None]
        losses = [loss for part in group.gather(own) for loss in part]
        metrics.pool(group.gather)
        return metrics.values() | ({"loss": sum(losses) / len(losses)} if losses else {})

    def transformer_and_tokenizer(self) -> tuple[Any, Any] | None:
        found = (one for one in self.model.embedders if isinstance(one, TransformerEmbedder))
        return next((embedder.transformer_and_tokenizer() for embedder in found), None)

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


def load_archive(
    archive: StrPath,
    cuda_device: Device = -1,
    overrides: Overrides = None,
    batch_size: int | None = None,
    weights_file: StrPath | None = None,
    *,
    trust_rules: bool = False,
    without_rules: bool = False,
) -> Tagger:
    device = choose_device(cuda_device, "--cuda-device")
    source = Archive(archive)
    config, folder = load_config(source.config, overrides), source.folder
    uses_rules = reads_votes(config) and not without_rules
    labeller = Labeller.in_model(folder, trust_rules, cuda_device) if uses_rules else None
    recipe = check(Model, model_section(config), "model")
    model = recipe.build(vocab=Vocabulary.load(folder / "vocabulary"), assets=folder / "assets")
    try:
        model.load_state_dict(source.weights())
        if weights_file is not None:
            restore_weights(model, load_tensors(find_file(weights_file), WEIGHTS_FORMAT)[0])
    except RuntimeError as error:
        raise DataError(
            f"The weights in {archive} do not fit the model that its config describes. {error}"
        ) from None
    for name in (WEIGHTS, ALLENNLP_WEIGHTS):  # The folder stays for what is loaded late.
        (folder / name).unlink(missing_ok=True)
    tagger = tagger_for(model.to(device), config, batch_size)
    tagger.labeller, tagger.archive, tagger.config = labeller, source, config
    tagger.structure = structure_in(folder)
    tagger.held_out = lambda: HeldOut.load(source.folder)  # The folder lasts as long as `source`.
    tagger.concepts = Concepts.load(folder / CONCEPTS_FILE)
    tagger.value_types = ValueTypes.load(folder / VALUES_FILE)
    tagger.files = [source.path.absolute(), *([find_file(weights_file).absolute()] if weights_file else [])]
    return tagger


def tagger_for(model: Model, config: Config, batch_size: int | None = None) -> Tagger:
    """A trained model, with the reader and the batch size that it was validated with."""
    reader = build_reader(config.get("dataset_reader"), "dataset_reader")
    if config.get("validation_dataset_reader"):
        indexers = reader.token_indexers
        reader = build_reader(tagging_section(config), "validation_dataset_reader")
        reader.token_indexers = indexers
    loader = config.get("validation_data_loader") or config.get("data_loader") or {}
    trained_size = loader.get("batch_size") or (loader.get("batch_sampler") or {}).get("batch_size")
    return Tagger(model, reader, DataLoader(int(batch_size or trained_size or _DEFAULT_BATCH_SIZE)))
