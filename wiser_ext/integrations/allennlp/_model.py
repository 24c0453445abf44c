"""Our models as AllenNLP's, and the predictor for them."""

from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from wiser_ext.integrations.allennlp.compat import mend
from wiser_ext.learner.structure.model import Structure
from wiser_ext.taggers.inference.shipped_structure import structure_in

mend()

import torch
from allennlp.models import Model as AllenModel
from allennlp.predictors import Predictor

from wiser_ext.core.config.earlier_formats import (
    ALLENNLP_MARK,
    FORMAT_FILE,
    is_first_version,
    with_first_defaults,
    with_stored_tokenizer,
)
from wiser_ext.core.config.loading import Config
from wiser_ext.core.config.recipe import check
from wiser_ext.core.config.sections import model_section
from wiser_ext.core.errors import ConfigError, DataError
from wiser_ext.documents.records import Record, from_record, to_record
from wiser_ext.documents.tagger_inputs.examples import Example
from wiser_ext.documents.tagger_inputs.vocabulary import LABELS, RULES, Vocabulary
from wiser_ext.integrations.allennlp._archives import KeptRules
from wiser_ext.sequences.spans import spans_from_tags
from wiser_ext.taggers.archives.archive import archived_config, weights_in
from wiser_ext.taggers.archives.layout import with_paths_in
from wiser_ext.taggers.inference.network_tagger import Tagger, tagger_for
from wiser_ext.taggers.networks import Model
from wiser_ext.taggers.networks.batch import Batch


class ModelAdapter(AllenModel):
    type_name: ClassVar[str]
    default_predictor = "wiser_tagger"
    rules: KeptRules | None = None
    structure: Structure | None = None

    def __init__(self, vocab: Any, model: Model, config: Config) -> None:
        super().__init__(vocab)
        self.config = config
        # The model's parts become this one's, so that weights and parameter patterns have the same names
        # under both trainers.
        self.__dict__.update(
            model=model, _modules=model._modules, _parameters=model._parameters, _buffers=model._buffers
        )

    @classmethod
    def from_params(
        cls, params: Any, vocab: Any, serialization_dir: str | None = None, **extras: Any
    ) -> "ModelAdapter":
        folder = Path(serialization_dir or "")
        has_config = bool(serialization_dir) and (folder / "config.json").exists()
        config = archived_config(folder) if has_config else {}
        if "ddp_accelerator" in extras and _has_counted_words(config, folder):
            _sort_words(vocab)
        entries = {
            name: list(vocab.get_index_to_token_vocabulary(name).values()) for name in vocab.get_namespaces()
        }
        given = config | {"model": {**params.as_dict(quiet=True), "type": cls.type_name}}
        is_first = has_config and is_first_version(folder)
        recipe = check(
            Model,
            with_paths_in(model_section(with_first_defaults(given) if is_first else given), folder),
            "model",
        )
        is_packed = (folder / FORMAT_FILE).exists()
        model = recipe.build(vocab=Vocabulary(entries), **{"assets": folder / "assets"} if is_packed else {})
        if "ddp_accelerator" in extras:  # Only `allennlp train` passes it.
            model.prepare_for_training()
            if model.initializer is not None:
                model.initializer.apply(model, weights_in)
            if has_config and not is_first:
                (folder / ALLENNLP_MARK).parent.mkdir(exist_ok=True)
                (folder / ALLENNLP_MARK).touch()
        adapter = cls(vocab, model, config)
        if has_config and model.reads_votes and "ddp_accelerator" not in extras:
            adapter.rules = KeptRules(folder)
        if is_packed:
            adapter.structure = structure_in(folder)
        return adapter

    def forward(
        self, tokens: Any, tags: torch.Tensor | None = None, metadata: Any = None, **_: Any
    ) -> dict[str, Any]:
        if isinstance(tokens, list):
            batch = Batch.collate([field.example for field in tokens], tokens[0].indexers, self.model.vocab)
        else:
            batch = Batch(self._examples(metadata, tags), tokens)
        loss, predictions = self.model(batch)
        output = {
            "words": [example.tokens for example in batch.examples],
            "tags": [self.model.tag_set.names(prediction.path) for prediction in predictions],
        }
        return output if loss is None else output | {"loss": loss}

    def get_metrics(self, reset: bool = False) -> dict[str, float]:
        return self.model.get_metrics(reset)

    def get_regularization_penalty(self) -> torch.Tensor | None:
        return self.model.regularization_penalty()

    def train(self, mode: bool = True) -> "ModelAdapter":
        self.model.train(mode)
        return super().train(mode)

    def _examples(self, metadata: Any, tags: torch.Tensor | None) -> list[Example]:
        """From the fields of AllenNLP's own tagging readers."""
        if metadata is None:
            raise ConfigError(
                "our models need the 'metadata' field with 'words', as 'conll2003' gives.", "dataset_reader"
            )
        sentences, names = [entry["words"] for entry in metadata], self.model.vocab.entries(LABELS)
        if tags is None:
            return [Example(words) for words in sentences]
        rows = zip(sentences, tags.tolist(), strict=True)
        return [
            Example(words, spans_from_tags([names[tag] for tag in row[: len(words)]])) for words, row in rows
        ]


def _has_counted_words(config: Config, folder: Path) -> bool:
    """Whether the vocabulary is new. The order of a stored one belongs to its weights."""
    section = config.get("vocabulary") or {}
    is_counted = isinstance(section, dict) and section.get("type", "from_instances") == "from_instances"
    return is_counted and not any(folder.glob("*.th"))


def _sort_words(vocab: Any) -> None:
    """AllenNLP lists equally rare words in the order of the text, and has no method that reorders them."""
    for namespace in vocab.get_namespaces() - {RULES}:
        entries = list(vocab.get_index_to_token_vocabulary(namespace).values())
        if vocab.is_padded(namespace):
            entries[2:] = sorted(entries[2:])  # Padding and the unknown token stay first.
            vocab._index_to_token[namespace] = dict(enumerate(entries))
            vocab._token_to_index[namespace] = {entry: index for index, entry in enumerate(entries)}


@Predictor.register("wiser_tagger")
class TaggerPredictor(Predictor):
    """Takes and gives the JSONL record, as `wiser predict` does."""

    @cached_property
    def _tagger(self) -> Tagger:
        tagger = tagger_for(self._model.model, with_stored_tokenizer(self._model.config))
        tagger.labeller = self._model.rules and self._model.rules.labeller
        tagger.structure = self._model.structure
        return tagger

    def predict_json(self, inputs: Record) -> Record:
        return self.predict_batch_json([inputs])[0]

    def predict_batch_json(self, inputs: list[Record]) -> list[Record]:
        try:
            documents = [from_record(record, "", self._tagger.reader.tokenizer) for record in inputs]
        except ValueError as error:
            raise DataError(f"An input line cannot be tagged: {error}") from None
        return [to_record(document) for document in self._tagger.predict(documents)]
