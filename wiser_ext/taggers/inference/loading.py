"""Opens any kind of model. torch is imported only for one that needs it."""

import dataclasses
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Literal

from wiser_ext.answers.declared_values import declared_values
from wiser_ext.answers.located import LOCATED_FILE, Located
from wiser_ext.core.config.loading import Overrides
from wiser_ext.core.errors import WiserError
from wiser_ext.core.paths import StrPath, expand_path, find_file
from wiser_ext.core.scratch import Scratch
from wiser_ext.documents.encoders.devices import Device
from wiser_ext.documents.terms.concepts import CONCEPTS_FILE, Concepts
from wiser_ext.documents.values.declared import VALUES_FILE, ValueTypes
from wiser_ext.learner.held_out import HELD_OUT_FILE, HeldOut
from wiser_ext.learner.model import LEARNER_FILE
from wiser_ext.learner.structure.model import STRUCTURE_FILE
from wiser_ext.posteriors.current import CurrentTask, stored_answers
from wiser_ext.rules.stored import FILES_FOLDER, RULES_FILE
from wiser_ext.taggers.inference.base import BaseTagger
from wiser_ext.taggers.inference.student_tagger import STUDENT_GRAPH, OnnxStudentTagger, StudentTagger
from wiser_ext.taggers.students.student import is_student
from wiser_ext.tasks.run import ARCHIVE, CONFIG, FILE_VOTES, LABEL_MODEL, Run
from wiser_ext.tasks.task import Task

ONNX_SETTINGS = "wiser_onnx.json"
_LABELS = (
    LABEL_MODEL,
    RULES_FILE,
    CONFIG,
    CONCEPTS_FILE,
    VALUES_FILE,
    LEARNER_FILE,
    STRUCTURE_FILE,
    LOCATED_FILE,
    FILE_VOTES,
    HELD_OUT_FILE,
)
_HUGGING_FACE = "model.safetensors"

Kind = Literal["archive", "student", "onnx student", "labels", "onnx", "transformers"]


@dataclass(frozen=True)
class StoredModel:
    """A model on disk, with the answers that stand in whatever it gives. Workers can load it from this."""

    kind: Kind
    path: Path
    files: list[Path]
    answers: Located = field(default_factory=Located)
    is_tasks_own: bool = False  # Whether its Python rules are those of a task, which run with no flag.
    value_types: ValueTypes | None = None  # Those that stand in for the ones that it was packed with.


def load_tagger(
    archive: StrPath,
    cuda_device: Device = -1,
    overrides: Overrides = None,
    batch_size: int | None = None,
    weights_file: StrPath | None = None,
    *,
    trust_rules: bool = False,
    without_rules: bool = False,
    given_spans: bool = False,
) -> BaseTagger:
    """Opens a model for tagging. An archive needs none of the files that it was made from.

    A task's folders give what the task knows now: its answers stand, and its `labels` follow its rules.

    Args:
        archive: A `model.tar.gz` of either trainer, a task, or a folder that another command wrote.
        cuda_device: The GPU's number, "mps" for Apple's, or -1 for the CPU.
        overrides: Changes to the archive's config, by dotted keys.
        batch_size: Sequences per batch. The default is that of training.
        weights_file: The weights of another epoch or round of the run.
        trust_rules: Let the Python rules that it holds run. They can do whatever a program can.
        without_rules: Tag without the rules that the tagger was scored with.
        given_spans: Keep each document's own spans, and only add their attributes, relations, ids and values.

    Returns:
        A tagger, with `tag(text)` and `predict(documents)`.

    Examples:
        >>> document = load_tagger("runs/demo").tag("She takes aspirin for pain.")
        >>> document.text_of(document.predicted_spans[0])
        'aspirin'
    """
    model, scratch = current_model(archive)
    tagger = load_model(
        model,
        cuda_device,
        overrides,
        batch_size,
        weights_file,
        trust_rules=trust_rules,
        without_rules=without_rules,
        given_spans=given_spans,
    )
    tagger.scratch = scratch
    return tagger


def current_model(name: StrPath | StoredModel, holds_out: bool = False) -> tuple[StoredModel, Scratch | None]:
    """The model that a path stands for now. If it had to be fitted, it lies in the scratch folder."""
    if isinstance(name, StoredModel):
        return name, None
    folder = model_path(name).absolute()
    task = Task.that_made(folder)
    current = partial(dataclasses.replace, value_types=value_types_of_run(folder))
    if task is None or folder.resolve() != task.labels:
        return current(find_model(name), answers=answers_of_run(folder)), None
    scratch = CurrentTask(task, Run(folder)).labels(holds_out)
    labels = scratch.path if scratch else folder
    return current(find_model(labels), answers=stored_answers(labels), is_tasks_own=True), scratch


def answers_of_run(folder: Path) -> Located:
    """Those of its task as they are now, or else those that it was made with. A file has none."""
    if task := Task.that_made(folder):
        return CurrentTask(task, Run(folder)).answers()
    labels = Run(folder).labels
    return stored_answers(labels) if labels else Located()


def value_types_of_run(folder: Path) -> ValueTypes | None:
    """Returns those of its task's schema as it is now, or else those in the folder. A file has none."""
    task = Task.that_made(folder)
    if task is not None and task.schema_file.exists():
        return declared_values(task.schema_file)
    return ValueTypes.load(folder / VALUES_FILE) if (folder / VALUES_FILE).exists() else None


def find_model(name: StrPath) -> StoredModel:
    """Tells the kind of a file or a folder."""
    path = model_path(name).absolute()
    if Task.at(name) and not (path / ARCHIVE).exists():
        raise WiserError(f"{name} has no tagger yet. Run: wiser train {name}")
    if (path / STUDENT_GRAPH).exists():
        return StoredModel("onnx student", path / ARCHIVE, [find_file(path / ARCHIVE), path / STUDENT_GRAPH])
    if path.is_dir() and not (path / ARCHIVE).exists():
        if (path / LABEL_MODEL).exists():
            files = [*(path / file for file in _LABELS), *sorted((path / FILES_FOLDER).rglob("*"))]
            return StoredModel("labels", path, [file for file in files if file.is_file()])
        if (path / ONNX_SETTINGS).exists() or (path / _HUGGING_FACE).exists():
            kind: Kind = "onnx" if (path / ONNX_SETTINGS).exists() else "transformers"
            return StoredModel(kind, path, sorted(file for file in path.rglob("*") if file.is_file()))
    file = find_file(model_path(name) / ARCHIVE if path.is_dir() else name).absolute()
    return StoredModel("student" if is_student(file) else "archive", file, [file])


def load_model(
    model: StoredModel,
    cuda_device: Device = -1,
    overrides: Overrides = None,
    batch_size: int | None = None,
    weights_file: StrPath | None = None,
    *,
    trust_rules: bool = False,
    without_rules: bool = False,
    given_spans: bool = False,
) -> BaseTagger:
    """It only loads. The options are those of `load_tagger`."""
    tagger: BaseTagger
    path = expand_path(model.path)  # On a cluster's worker, that leads to its copy.
    if model.kind == "archive":
        from wiser_ext.taggers.inference.network_tagger import load_archive

        tagger = load_archive(
            path,
            cuda_device,
            overrides,
            batch_size,
            weights_file,
            trust_rules=trust_rules,
            without_rules=without_rules,
        )
    elif cuda_device != -1 or overrides or weights_file:
        problem = "A student runs on the CPU" if "student" in model.kind else f"{path} holds no archive"
        raise WiserError(f"{problem}. Leave out --cuda-device, --overrides and --weights-file.")
    elif model.kind == "student":
        tagger = StudentTagger(path)
    elif model.kind == "onnx student":
        tagger = OnnxStudentTagger(path)
    else:
        tagger = _load_folder(model.kind, path, trust_rules or model.is_tasks_own, without_rules)
        tagger.files = model.files
        tagger.concepts = Concepts.load(path / CONCEPTS_FILE)
        tagger.held_out = partial(HeldOut.load, path)
    tagger.answers = model.answers
    tagger.keeps_spans = given_spans
    if model.value_types is not None:
        tagger.value_types = model.value_types
    return tagger


def _load_folder(kind: Kind, folder: Path, trust_rules: bool, without_rules: bool) -> BaseTagger:
    if kind == "onnx":
        from wiser_ext.taggers.inference.onnx_tagger import OnnxTagger

        return OnnxTagger(folder, trust_rules, without_rules)
    from wiser_ext.taggers.inference.other_taggers import HuggingFaceTagger, RuleTagger

    if kind == "transformers":
        return HuggingFaceTagger(folder)
    if without_rules:
        raise WiserError(
            "A folder of labels holds rules and no tagger. Leave out --without-rules, or train one."
        )
    return RuleTagger(folder, trust_rules)


def as_tagger(model: StrPath | BaseTagger, **options: Any) -> BaseTagger:
    if not isinstance(model, BaseTagger):
        return load_tagger(model, **options)
    if options:
        raise WiserError(f"This tagger is loaded already. Pass {', '.join(options)} to load_tagger.")
    return model


def model_path(model: StrPath) -> Path:
    """A task stands for its tagger."""
    return task.tagger if (task := Task.at(model)) else expand_path(model)


def is_quick_student(model: StrPath) -> bool:
    """Unlike `find_model`, this accepts the folder of labels that a task has yet to make."""
    path = model_path(model)
    archive = path / ARCHIVE if path.is_dir() else path
    return archive.is_file() and is_student(archive)


def model_files(model: StrPath | StoredModel) -> list[Path]:
    """All that the model is read from. What a task gives also depends on the task's own files."""
    if isinstance(model, StoredModel):
        return model.files
    folder = model_path(model)
    task = Task.that_made(folder)
    if task is None:
        return find_model(model).files
    is_unlabelled = folder.resolve() == task.labels and not (folder / LABEL_MODEL).exists()
    return [*([] if is_unlabelled else find_model(model).files), *task.own_files]
