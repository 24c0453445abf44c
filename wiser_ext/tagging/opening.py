"""Opens any kind of model. torch is imported only for one that needs it."""

from pathlib import Path

from wiser_ext.config.loading import Overrides
from wiser_ext.core.errors import WiserError
from wiser_ext.core.paths import StrPath, expand_path, find_file
from wiser_ext.tagging.base import BaseTagger
from wiser_ext.terms.concepts import CONCEPTS_FILE, Concepts

ARCHIVE_NAME = "model.tar.gz"
ONNX_SETTINGS = "wiser_onnx.json"
# The file that tells each kind of folder, and those that the kind needs.
_LABELS = ("label_model.json", "stored_rules.json", "config.json", CONCEPTS_FILE)
_HUGGING_FACE = "model.safetensors"


def load_tagger(
    archive: StrPath,
    cuda_device: int = -1,
    overrides: Overrides = None,
    batch_size: int | None = None,
    weights_file: StrPath | None = None,
    *,
    trust_rules: bool = False,
) -> BaseTagger:
    """Opens a model for tagging. It needs none of the files that it was made from.

    Args:
        archive: A `model.tar.gz` of either trainer, or a folder of `train`, `export` or `label`.
        cuda_device: The GPU's number, or -1 for the CPU.
        overrides: Changes to the archive's config, by dotted keys.
        batch_size: Sequences per batch. The default is that of training.
        weights_file: The weights of another epoch or round of the run.
        trust_rules: Let the Python rules that it holds run. They can do whatever a program can.

    Returns:
        A tagger, with `tag(text)` and `predict(documents)`.

    Examples:
        >>> document = load_tagger("runs/demo").tag("She takes aspirin for pain.")
        >>> document.text_of(document.predicted_spans[0])
        'aspirin'
    """
    folder, files = expand_path(archive), model_files(archive)
    if files[0].name == ARCHIVE_NAME or not folder.is_dir():
        from wiser_ext.tagging.loading import load_archive

        return load_archive(
            archive, cuda_device, overrides, batch_size, weights_file, trust_rules=trust_rules
        )
    if cuda_device >= 0 or overrides or weights_file:
        raise WiserError(
            f"--cuda-device, --overrides and --weights-file are for archives, and {folder} holds none."
        )
    tagger: BaseTagger
    if (folder / ONNX_SETTINGS).exists():
        from wiser_ext.tagging.onnx_tagger import OnnxTagger

        tagger = OnnxTagger(folder)
    else:
        from wiser_ext.tagging.other_taggers import HuggingFaceTagger, RuleTagger

        tagger = RuleTagger(folder, trust_rules) if files[0].name == _LABELS[0] else HuggingFaceTagger(folder)
    tagger.files, tagger.concepts = files, Concepts.load(folder / CONCEPTS_FILE)
    return tagger


def model_files(model: StrPath) -> list[Path]:
    """All that the model is read from."""
    path = expand_path(model).absolute()
    if path.is_dir() and not (path / ARCHIVE_NAME).exists():
        if (path / _LABELS[0]).exists():
            return [path / name for name in _LABELS if (path / name).exists()]
        if (path / ONNX_SETTINGS).exists() or (path / _HUGGING_FACE).exists():
            return sorted(file for file in path.rglob("*") if file.is_file())
    return [find_file(expand_path(model) / ARCHIVE_NAME if path.is_dir() else model).absolute()]
