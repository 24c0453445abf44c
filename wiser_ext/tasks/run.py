"""A run's folder. Its meta.json lists the files that it may replace, and what each step was made from."""

import json
import logging
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import Any

from wiser_ext.answers.located import LOCATED_FILE
from wiser_ext.core.config.earlier_formats import unlisted_outputs
from wiser_ext.core.config.loading import Config
from wiser_ext.core.errors import WiserError
from wiser_ext.core.manifest import Manifest, discard
from wiser_ext.core.paths import StrPath, absolute, expand_path, relative_path
from wiser_ext.core.storage import Format, atomic_path, read_json
from wiser_ext.documents.terms.concepts import CONCEPTS_FILE
from wiser_ext.documents.values.declared import VALUES_FILE
from wiser_ext.learner.held_out import HELD_OUT_FILE
from wiser_ext.learner.model import LEARNER_FILE
from wiser_ext.learner.structure.model import STRUCTURE_FILE
from wiser_ext.rules.stored import RULES_FILE
from wiser_ext.tasks.task import Origin, Task

logger = logging.getLogger(__name__)

FORMAT = Format("wiser run", 2)

ARCHIVE = "model.tar.gz"
CONFIG = "config.json"
FILE_VOTES = "file_votes.json"
LABEL_MODEL = "label_model.json"
LABELS = "labels"
LOG = "out.log"
MADE_FROM = "made_from.json"
META = "meta.json"
METRICS = "metrics.json"
SHARDS = ".wiser.shards"

RULE_OUTPUTS = (
    "rules.json",
    RULES_FILE,
    CONCEPTS_FILE,
    VALUES_FILE,
    LEARNER_FILE,
    STRUCTURE_FILE,
    LOCATED_FILE,
    FILE_VOTES,
    MADE_FROM,
    HELD_OUT_FILE,
)
LABEL_OUTPUTS = (METRICS, LABEL_MODEL, "train.parquet", "dev.parquet", "test.parquet", *RULE_OUTPUTS)
# Files are deleted in this order of their names' starts. One that marks others as whole goes before them.
_ORDER_OF_DELETION = ("first_stage", "training_state", METRICS, "weights_", "best")

# A digest of each thing that a step is made from, under a name that a message can use.
Inputs = Mapping[str, str]


class Run:
    """The folder of `wiser label`, `wiser train`, `wiser distil` or `allennlp train`."""

    def __init__(self, folder: StrPath) -> None:
        self.folder = Path(folder)
        self.archive = self.folder / ARCHIVE
        self.metrics_file = self.folder / METRICS

    @property
    def meta(self) -> dict[str, Any]:
        """The content of its meta.json, which is empty if that file is missing or damaged."""
        try:
            meta = read_json(self.folder / META)
        except WiserError:
            return {}
        return meta if isinstance(meta, dict) else {}

    @property
    def command(self) -> object:
        """What made it: "label", "train", "distil" or "allennlp". None for any other folder."""
        meta = self.meta
        if meta.get("format") == FORMAT.name:
            return meta.get("command")
        has_files = (self.folder / CONFIG).exists() and (self.folder / LOG).exists()
        return "allennlp" if list(meta) == ["version"] and has_files else None

    @property
    def config(self) -> Config:
        """The config as it was when the run last started."""
        config = read_json(self.folder / CONFIG) if (self.folder / CONFIG).exists() else {}
        return config if isinstance(config, dict) else {}

    @property
    def labels(self) -> Path | None:
        """The folder with its label model, if it has one."""
        for folder in (self.folder, self.folder / LABELS):
            if (folder / LABEL_MODEL).exists():
                return folder
        return None

    @property
    def origin(self) -> Origin | None:
        """The user's own config, if it is still there, with the changes that the command made to it."""
        folder = self.folder.resolve()
        record = self.meta.get("origin")
        if isinstance(record, dict):
            file = Path(relative_path(folder / record["config"], "."))
            return Origin(file, record["overrides"]) if file.is_file() else None
        task = Task.at(relative_path(folder.parent, "."))
        if task is not None and folder.name in (task.labels.name, task.tagger.name):
            return Origin(task.config_file)
        return None

    @property
    def working_folder(self) -> Path:
        """The folder that the command was run in, from which the config's relative paths start."""
        folder = self.folder.resolve() / self.meta.get("working_folder", Path.cwd())
        return folder.resolve() if folder.is_dir() else Path.cwd()

    @property
    def corrections_file(self) -> Path | None:
        """The file of answers that the user's config names now, since a task may have moved."""
        config = self.config
        origin = self.origin
        if origin and origin.file:
            with suppress(WiserError):
                config = Origin(absolute(origin.file), origin.overrides).as_written()
        reader = config.get("dataset_reader")
        name = reader.get("corrections") if isinstance(reader, dict) else None
        return self.working_folder / expand_path(name) if isinstance(name, str) else None

    @property
    def packages(self) -> list[str]:
        """The modules that registered the user's own classes."""
        return list(self.meta.get("packages", []))

    def is_current(self, step: str, inputs: Inputs) -> bool:
        """Whether the step was begun from just these inputs. If it has to be repeated, the log says why."""
        earlier = self.meta.get("steps", {}).get(step)
        if earlier is None:
            return False
        changed = [name for name in inputs if inputs[name] != earlier.get(name)]
        if changed:
            logger.info("Repeating %s, because of a change in %s.", step, " and in ".join(changed))
        return bool(earlier == inputs)

    def record(self, step: str, inputs: Inputs | None) -> None:
        """Notes what a step is made from, or forgets it. The folder of `allennlp train` keeps no record."""
        meta = self.meta
        if "steps" in meta:
            self.write_meta(meta | {"steps": meta["steps"] | {step: inputs}})

    def write_meta(self, meta: Mapping[str, Any]) -> None:
        with atomic_path(self.folder / META, recorded=False) as temporary:
            temporary.write_text(json.dumps(meta, indent=2) + "\n")

    def manifest(self) -> Manifest:
        """The list of the files that the run has written, which alone it may replace or delete."""

        def save(files: list[str]) -> None:
            meta = self.meta
            if meta.get("format") == FORMAT.name:
                self.write_meta(meta | {"files": files})

        listed = self.meta.get("files") if self.command else []
        files = listed if isinstance(listed, list) else unlisted_outputs(self.folder, self.command)
        # The list is a file that anyone may have edited.
        inside = [name for name in files if isinstance(name, str) and self._holds(name)]
        return Manifest(self.folder, inside, save)

    def adding_files(self) -> AbstractContextManager[None]:
        """Lists the files that are written into a finished run's folder, or into its folder of labels."""
        for run in (self, Run(self.folder.parent)):
            if run.command in ("train", "label"):
                return run.manifest().recording()
        return nullcontext()

    def discard(self, is_stale: Callable[[str], bool]) -> None:
        """Deletes those of its own files whose names are stale."""
        for name in sorted(filter(is_stale, self.manifest().files), key=_turn_to_be_deleted):
            discard(self.folder / name)

    def discard_weights(self) -> None:
        """Deletes all that training has made, but for the result, which stays until a new one is whole."""
        kept = (ARCHIVE, METRICS, CONFIG, LOG)
        self.discard(lambda name: name not in kept and not name.startswith(f"{LABELS}/"))

    def discard_training_states(self) -> None:
        """They are only for going on after an interruption, and are twice as large as the weights."""
        self.discard(lambda name: Path(name).name.startswith("training_state_epoch_"))

    def discard_labels(self) -> None:
        self.discard(lambda name: name.startswith(f"{LABELS}/"))

    def _holds(self, name: str) -> bool:
        return (self.folder / name).parent.resolve().is_relative_to(self.folder.resolve())


def _turn_to_be_deleted(name: str) -> int:
    for turn, start in enumerate(_ORDER_OF_DELETION):
        if Path(name).name.startswith(start):
            return turn
    return len(_ORDER_OF_DELETION)
