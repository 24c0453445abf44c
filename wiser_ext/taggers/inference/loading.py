"""Opens any kind of model. torch is imported only for one that needs it."""

from pathlib import Path
from typing import Any

from wiser_ext.core.config.loading import Overrides
from wiser_ext.core.errors import WiserError
from wiser_ext.core.paths import StrPath, expand_path, find_file
from wiser_ext.documents.encoders.devices import Device
from wiser_ext.documents.terms.concepts import CONCEPTS_FILE, Concepts
from wiser_ext.rules.stored import FILES_FOLDER, RULES_FILE
from wiser_ext.taggers.inference.base import BaseTagger
from wiser_ext.taggers.inference.current_learner import learners_files
from wiser_ext.taggers.inference.student_tagger import STUDENT_GRAPH, OnnxStudentTagger, StudentTagger
from wiser_ext.taggers.students.student import is_student
from wiser_ext.tasks.run import ARCHIVE, CONFIG, LABEL_MODEL
from wiser_ext.tasks.task import Task

ONNX_SETTINGS = "wiser_onnx.json"
# The file that tells each kind of folder, and those that the kind needs.
_LABELS = (LABEL_MODEL, RULES_FILE, CONFIG, CONCEPTS_FILE)
_HUGGING_FACE = "model.safetensors"


def load_tagger(
    archive: StrPath,
    cuda_device: Device = -1,
    overrides: Overrides = None,
    batch_size: int | None = None,
    weights_file: StrPath | None = None,
    *,
    trust_rules: bool = False,
    without_rules: bool = False,
) -> BaseTagger:
    """Opens a model for tagging. It needs none of the files that it was made from.

    Args:
        archive: A `model.tar.gz` of either trainer, a task, or a folder that another command wrote.
        cuda_device: The GPU's number, "mps" for Apple's, or -1 for the CPU.
        overrides: Changes to the archive's config, by dotted keys.
        batch_size: Sequences per batch. The default is that of training.
        weights_file: The weights of another epoch or round of the run.
        trust_rules: Let the Python rules that it holds run. They can do whatever a program can.
        without_rules: Tag without the rules that the tagger was scored with.

    Returns:
        A tagger, with `tag(text)` and `predict(documents)`.

    Examples:
        >>> document = load_tagger("runs/demo").tag("She takes aspirin for pain.")
        >>> document.text_of(document.predicted_spans[0])
        'aspirin'
    """
    folder, files = model_path(archive), model_files(archive)
    if is_student(files[0]):
        if cuda_device != -1 or overrides or weights_file:
            raise WiserError(
                "A student runs on the CPU. Leave out --cuda-device, --overrides and --weights-file."
            )
        return (OnnxStudentTagger if len(files) > 1 else StudentTagger)(files[0])
    if files[0].name == ARCHIVE or not folder.is_dir():
        from wiser_ext.taggers.inference.network_tagger import load_archive

        return load_archive(
            archive,
            cuda_device,
            overrides,
            batch_size,
            weights_file,
            trust_rules=trust_rules,
            without_rules=without_rules,
        )
    if cuda_device != -1 or overrides or weights_file:
        raise WiserError(
            f"--cuda-device, --overrides and --weights-file are for archives, and {folder} holds none."
        )
    tagger: BaseTagger
    if (folder / ONNX_SETTINGS).exists():
        from wiser_ext.taggers.inference.onnx_tagger import OnnxTagger

        tagger = OnnxTagger(folder, trust_rules, without_rules)
    else:
        from wiser_ext.taggers.inference.other_taggers import HuggingFaceTagger, RuleTagger

        if without_rules and files[0].name == LABEL_MODEL:
            raise WiserError(f"{folder} holds rules and no tagger. Leave out --without-rules, or train one.")
        tagger = RuleTagger(folder, trust_rules) if files[0].name == _LABELS[0] else HuggingFaceTagger(folder)
    tagger.files, tagger.concepts = files, Concepts.load(folder / CONCEPTS_FILE)
    return tagger


def as_tagger(model: StrPath | BaseTagger, **options: Any) -> BaseTagger:
    if not isinstance(model, BaseTagger):
        return load_tagger(model, **options)
    if options:
        raise WiserError(f"This tagger is loaded already. Pass {', '.join(options)} to load_tagger.")
    return model


def model_path(model: StrPath) -> Path:
    """A task stands for its tagger."""
    return task.tagger if (task := Task.at(model)) else expand_path(model)


def model_files(model: StrPath) -> list[Path]:
    """All that the model is read from."""
    path = model_path(model).absolute()
    if Task.at(model) and not (path / ARCHIVE).exists():
        raise WiserError(f"{model} has no tagger yet. Run: wiser train {model}")
    if (path / STUDENT_GRAPH).exists():
        return [find_file(path / ARCHIVE), path / STUDENT_GRAPH]
    if path.is_dir() and not (path / ARCHIVE).exists():
        if (path / _LABELS[0]).exists():
            files = (*(path / name for name in _LABELS), *sorted((path / FILES_FOLDER).rglob("*")))
            return [file for file in (*files, *learners_files(path)) if file.is_file()]
        if (path / ONNX_SETTINGS).exists() or (path / _HUGGING_FACE).exists():
            return sorted(file for file in path.rglob("*") if file.is_file())
    return [find_file(model_path(model) / ARCHIVE if path.is_dir() else model).absolute()]
