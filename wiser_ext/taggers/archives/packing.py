"""Makes `model.tar.gz`. It holds what tagging reads, with no path of this machine, and nothing else."""

import logging
import shutil
import tarfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from wiser_ext.core.config.earlier_formats import FORMAT_FILE
from wiser_ext.core.config.loading import Config, map_strings
from wiser_ext.core.config.sections import model_section, with_tokenizer_version
from wiser_ext.core.errors import WiserError
from wiser_ext.core.paths import DATA_VARIABLE, expand_path, private_scratch
from wiser_ext.core.storage import atomic_path, read_json, write_json
from wiser_ext.core.version import VERSION
from wiser_ext.documents.readers.sections import shared_section
from wiser_ext.documents.tagger_inputs.vocabulary import Vocabulary
from wiser_ext.documents.terms.concepts import CONCEPTS_FILE, Concepts
from wiser_ext.documents.tokens.tokenizers import NEWEST_VERSION
from wiser_ext.documents.values.declared import VALUES_FILE, ValueTypes
from wiser_ext.rules.sharing import copy_for_sharing
from wiser_ext.rules.stored import RULES_FILE
from wiser_ext.taggers.archives.archive import FORMAT, WEIGHTS
from wiser_ext.taggers.archives.layout import HERE, RULES_FOLDER
from wiser_ext.taggers.archives.readable import announce_readable
from wiser_ext.taggers.archives.weights import WEIGHTS_FORMAT, all_weights, save_tensors
from wiser_ext.taggers.networks.embedders import Embedding
from wiser_ext.taggers.networks.model import Model
from wiser_ext.tasks.run import CONFIG, LABEL_MODEL

logger = logging.getLogger(__name__)

_KEPT_SECTIONS = ("dataset_reader", "validation_dataset_reader", "data_loader", "validation_data_loader")
_ONLY_FOR_TRAINING = ("initializer", "pretrained_file", "token", "cache_dir")
_KNOWN_PACKAGES = {"wiser_ext", "torch", "transformers"}
_MODEL_KEYS = ("model_name", "pipeline", "spacy_model")
# What a model's folder may hold beside the model.
_BESIDE_A_MODEL = shutil.ignore_patterns(
    *(".*", "checkpoint-*", "runs", "logs", "*.md", "*.csv", "*.jsonl", "*.log", "*.py", "training_args.bin")
)


class Packing:
    """All of an archive but its weights. It is made before training, so that a failure shows early."""

    def __init__(self, model: Model, config: Config, labels: Path | None) -> None:
        self._scratch = private_scratch()
        self.folder = self._scratch.path
        self._model = model
        config = with_tokenizer_version(config, NEWEST_VERSION)
        self.config = {key: config[key] for key in _KEPT_SECTIONS if config.get(key) is not None}
        for key in ("dataset_reader", "validation_dataset_reader"):
            if key in self.config:
                self.config[key] = reader_section(self.config[key])
        self.config["model"] = self._model_section(config)
        self.config = with_copies(
            _without(self.config, _ONLY_FOR_TRAINING), self.folder, "assets/models", True
        )
        vocabulary_in_use(model).save(self.folder / "vocabulary")
        if labels is not None:
            Concepts.load(labels / CONCEPTS_FILE).save(self.folder / CONCEPTS_FILE)
            ValueTypes.load(labels / VALUES_FILE).save(self.folder / VALUES_FILE)
        if labels is not None and model.reads_votes and (labels / RULES_FILE).exists():
            pack_rules(labels, self.folder / RULES_FOLDER)

    def write(
        self,
        path: Path,
        others: Mapping[str, Path] | None = None,
        when_whole: Callable[[], None] = lambda: None,
    ) -> None:
        """With the model's weights as they are now, or else with `others` as members in their place."""
        write_json(self.folder / CONFIG, self.config)
        meta = FORMAT.stamp() | {"version": VERSION, "labels": self._model.tag_set.tags}
        write_json(self.folder / ("meta.json" if others is None else FORMAT_FILE), meta)
        if others is None:
            save_tensors(self.folder / WEIGHTS, all_weights(self._model), WEIGHTS_FORMAT)
        files = {
            file.relative_to(self.folder).as_posix(): file
            for file in self.folder.rglob("*")
            if file.is_file()
        }
        files |= others or {}
        # Weights hardly compress, so the fastest level loses little.
        with atomic_path(path) as temporary:
            with (
                temporary.open("wb") as file,
                tarfile.open(path.name, "w:gz", file, compresslevel=1, dereference=True) as archive,
            ):
                for name in sorted(files):
                    archive.add(files[name], name, filter=_without_owner)
            when_whole()
        logger.info("The archive holds:\n  %s", "\n  ".join(sorted(files)))
        announce_readable(self.folder, self._model, self.config["dataset_reader"])

    def _model_section(self, config: Config) -> Any:
        section = model_section(config)
        sections = section["text_field_embedder"].get("token_embedders", {})
        for number, (key, embedder) in enumerate(self._model.text_field_embedder.embedders.items()):
            try:
                embedder.save_assets(self.folder / "assets")
                changes = embedder.archived(self.folder / "assets" / f"embedder_{number}")
            except (TypeError, ValueError, AttributeError) as error:
                raise WiserError(
                    f"The embedder '{key}' cannot be saved, so it is not trained: {error}"
                ) from error
            for name, value in changes.items():
                is_path = isinstance(value, Path)
                sections[key][name] = HERE + value.relative_to(self.folder).as_posix() if is_path else value
        return section


def vocabulary_in_use(model: Model) -> Vocabulary:
    """Without the words that no embedder looks up. Readers count them even for a tagger on a transformer."""
    packages = {type(module).__module__.partition(".")[0] for module in model.modules()}
    if not packages <= _KNOWN_PACKAGES:  # A class of the user's may read any namespace.
        return model.vocab
    return model.vocab.only({module.namespace for module in model.modules() if isinstance(module, Embedding)})


def pack_rules(labels: Path, folder: Path) -> None:
    content = read_json(labels / RULES_FILE)
    for entry in content["rules"]:
        # UMLS's licence forbids passing its files on, so each machine has its own.
        if (config := entry.get("config") or {}).get("type") == "umls" and DATA_VARIABLE not in config.get(
            "folder", ""
        ):
            config.pop("folder", None)
        if entry["kind"] == "stock":
            entry["config"] = with_copies(config, folder, "models")
    content |= with_copies({"spacy_model": content["spacy_model"]}, folder, "models")
    copy_for_sharing(content, labels, folder)
    shutil.copyfile(labels / LABEL_MODEL, folder / LABEL_MODEL)


def reader_section(section: Any) -> Any:
    if not isinstance(section, dict):
        return section
    reader = dict(shared_section(section))
    if reader.get("token_indexers"):  # Only AllenNLP's own indexers read a model's name.
        reader["token_indexers"] = _without(reader["token_indexers"], ("model_name",))
    return reader


def _without(value: Any, keys: tuple[str, ...]) -> Any:
    if not isinstance(value, dict):
        return value
    # An embedder or an indexer may have any key as its name.
    kept = (
        key for key, item in value.items() if key not in keys or (key == "token" and isinstance(item, dict))
    )
    return {key: _without(value[key], keys) for key in kept}


def with_copies(config: Any, root: Path, inner: str, with_files: bool = False) -> Any:
    """Copies the local models that the config names, and names the copies. A user's class may name a file."""

    def copied(key: str, name: str) -> str:
        if name.startswith(HERE) or not (key in _MODEL_KEYS or (with_files and Path(name).is_absolute())):
            return name
        source = expand_path(name)
        if not (source.is_dir() if key in _MODEL_KEYS else source.is_file()):
            return name
        target = root / inner / str(len(list((root / inner).glob("*")))) / source.resolve().name
        target.parent.mkdir(parents=True)
        if source.is_dir():
            shutil.copytree(source, target, ignore=_BESIDE_A_MODEL, copy_function=shutil.copyfile)
        else:
            shutil.copyfile(source, target)
        return HERE + target.relative_to(root).as_posix()

    return map_strings(config, copied)


def _without_owner(member: tarfile.TarInfo) -> tarfile.TarInfo:
    """Archives are shared, and should not tell who made them."""
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member
