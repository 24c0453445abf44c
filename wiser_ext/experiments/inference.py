"""Opens an archive, and scores or tags files with it."""

import logging
from pathlib import Path

from wiser_ext.core.config import Config, Overrides, load_config
from wiser_ext.core.errors import DataError
from wiser_ext.core.paths import StrPath, find_file
from wiser_ext.core.recipe import check
from wiser_ext.core.storage import write_json
from wiser_ext.data.document import Document
from wiser_ext.data.example_file import ExampleFile
from wiser_ext.data.examples import cut_examples
from wiser_ext.data.output_guard import check_output
from wiser_ext.data.readers import any_format, read_documents
from wiser_ext.data.vocabulary import Vocabulary
from wiser_ext.data.writers import write_documents
from wiser_ext.experiments.supervision import build_reader
from wiser_ext.models import Model
from wiser_ext.training.archive import archived_config, find_archive, read_weights, unpacked
from wiser_ext.training.checkpoints import WEIGHTS_FORMAT, load_tensors
from wiser_ext.training.configs import model_section
from wiser_ext.training.data_loader import DataLoader
from wiser_ext.training.tagger import Tagger
from wiser_ext.training.trainer import choose_device

logger = logging.getLogger(__name__)

_DEFAULT_BATCH_SIZE = 32


def load_tagger(
    archive: StrPath,
    cuda_device: int = -1,
    overrides: Overrides = None,
    batch_size: int | None = None,
    weights_file: StrPath | None = None,
) -> Tagger:
    """Opens an archive of `wiser train` or `allennlp train`. Its rules and data are not needed."""
    device = choose_device(cuda_device, "--cuda-device")
    with unpacked(archive) as folder:
        config = load_config(archived_config(folder), overrides)
        recipe = check(Model, model_section(config), "model")
        model = recipe.build(vocab=Vocabulary.load(folder / "vocabulary"), assets=folder / "assets")
        weights = (
            read_weights(folder)
            if weights_file is None
            else load_tensors(find_file(weights_file), WEIGHTS_FORMAT)[0]
        )
        try:
            model.load_state_dict(weights)
        except RuntimeError as error:
            raise DataError(
                f"The weights in {archive} do not fit the model that its config describes. {error}"
            ) from None
    tagger = tagger_for(model.to(device), config, batch_size)
    tagger.files = [
        find_archive(archive).absolute(),
        *([find_file(weights_file).absolute()] if weights_file else []),
    ]
    return tagger


def tagger_for(model: Model, config: Config, batch_size: int | None = None) -> Tagger:
    """A trained model, with the reader and the batch size that it was validated with."""
    reader = training_reader = build_reader(config.get("dataset_reader"), "dataset_reader")
    if config.get("validation_dataset_reader"):
        reader = build_reader(config["validation_dataset_reader"], "validation_dataset_reader")
        reader.token_indexers = training_reader.token_indexers
    loader = config.get("validation_data_loader") or config.get("data_loader") or {}
    trained_size = loader.get("batch_size") or (loader.get("batch_sampler") or {}).get("batch_size")
    return Tagger(model, reader, DataLoader(int(batch_size or trained_size or _DEFAULT_BATCH_SIZE)))


def evaluate(
    archive: StrPath | Tagger,
    input_file: StrPath,
    output_file: StrPath | None = None,
    format: str | None = None,
    *,
    strict: bool = False,
) -> dict[str, float]:
    """Scores the tagger on all the gold in a file of any format.

    Ill-formed tags are read as conlleval reads them. With `strict` they give no entity.
    """
    tagger = archive if isinstance(archive, Tagger) else load_tagger(archive)
    check_output(output_file, [input_file, *tagger.files])
    documents = any_format(format, tagger.reader).stream(input_file)
    examples = ExampleFile(
        example
        for document in documents
        if document.spans is not None
        for example in cut_examples(document, tagger.reader.split_sentences, use_posterior=False)
    )
    if not examples:
        raise DataError(f"{input_file} has no gold to score against. To tag it, use `wiser predict`.")
    metrics = tagger.score(examples, strict=strict)
    logger.info(
        "Scored strictly: an ill-formed tag sequence gives no entity."
        if strict
        else "Scored as conlleval does: an ill-formed tag sequence still gives an entity."
    )
    if output_file is not None:
        write_json(Path(output_file), metrics)
    return metrics


def predict(
    archive: StrPath | Tagger,
    input_file: StrPath,
    output_file: StrPath | None = None,
    format: str | None = None,
    marginals: bool = False,
) -> list[Document]:
    """Tags a file of any format. The output is JSONL, unless its ending names another format."""
    tagger = archive if isinstance(archive, Tagger) else load_tagger(archive)
    check_output(output_file, [input_file, *tagger.files])
    documents = tagger.predict(read_documents(input_file, format, tagger.reader), marginals)
    if output_file is not None:
        write_documents(documents, output_file, default_format="jsonl")
    return documents
