"""Opens an archive as a tagger."""

from wiser_ext.config.loading import Config, Overrides, load_config
from wiser_ext.config.recipe import check
from wiser_ext.core.errors import DataError
from wiser_ext.core.paths import StrPath, find_file
from wiser_ext.data.readers.sections import build_reader
from wiser_ext.data.vocabulary import Vocabulary
from wiser_ext.encoders.devices import choose_device
from wiser_ext.models import Model
from wiser_ext.tagging.archive import ALLENNLP_WEIGHTS, WEIGHTS, Archive
from wiser_ext.tagging.configs import model_section, reads_votes
from wiser_ext.tagging.data_loader import DataLoader
from wiser_ext.tagging.labeller import Labeller
from wiser_ext.tagging.tagger import Tagger
from wiser_ext.tagging.weights import WEIGHTS_FORMAT, load_tensors
from wiser_ext.terms.concepts import CONCEPTS_FILE, Concepts

_DEFAULT_BATCH_SIZE = 32


def load_archive(
    archive: StrPath,
    cuda_device: int = -1,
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
    weights = (
        source.weights() if weights_file is None else load_tensors(find_file(weights_file), WEIGHTS_FORMAT)[0]
    )
    try:
        model.load_state_dict(weights)
    except RuntimeError as error:
        raise DataError(
            f"The weights in {archive} do not fit the model that its config describes. {error}"
        ) from None
    for name in (WEIGHTS, ALLENNLP_WEIGHTS):  # The folder stays for what is loaded late.
        (folder / name).unlink(missing_ok=True)
    tagger = tagger_for(model.to(device), config, batch_size)
    tagger.labeller, tagger.archive, tagger.config = labeller, source, config
    tagger.concepts = Concepts.load(folder / CONCEPTS_FILE)
    tagger.files = [source.path.absolute(), *([find_file(weights_file).absolute()] if weights_file else [])]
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
