"""A run's folder. Its meta.json lists the files that it may replace, and what each step was made from."""

import json
import logging
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from wiser_ext.answers.located import LOCATED_FILE
from wiser_ext.core.config.earlier_formats import unlisted_outputs
from wiser_ext.core.config.loading import Config
from wiser_ext.core.config.registry import registering_modules
from wiser_ext.core.errors import WiserError
from wiser_ext.core.manifest import Manifest, claim, discard
from wiser_ext.core.paths import StrPath, absolute, expand_path, relative_path
from wiser_ext.core.storage import (
    LOCK,
    PARTIAL_SUFFIX,
    Format,
    atomic_path,
    flush,
    locked,
    read_json,
    remove_leftovers,
    scratch_folder,
    write_json,
)
from wiser_ext.core.version import VERSION
from wiser_ext.documents.shard_store import clear_shards
from wiser_ext.documents.terms.concepts import CONCEPTS_FILE
from wiser_ext.learner.model import LEARNER_FILE
from wiser_ext.rules.stored import FILES_FOLDER, RULES_FILE
from wiser_ext.tasks.task import Origin, Task

logger = logging.getLogger(__name__)

FORMAT = Format("wiser run", 2)
ARCHIVE, CONFIG, METRICS, LABEL_MODEL = "model.tar.gz", "config.json", "metrics.json", "label_model.json"
LABELS, SHARDS = "labels", ".wiser.shards"
MADE_FROM = "made_from.json"
_RULE_OUTPUTS = ("rules.json", RULES_FILE, CONCEPTS_FILE, LEARNER_FILE, LOCATED_FILE, MADE_FROM)
LABEL_OUTPUTS = (METRICS, LABEL_MODEL, "train.parquet", "dev.parquet", "test.parquet", *_RULE_OUTPUTS)
_FOLLOWS_THE_DATA = re.compile(
    r"\w*dataset_reader\.(corrections|tokenizer|entity_types|schema|renamed_types)"
)
_INNER_FOLDERS = (LABELS, "vocabulary", "corrections", "round_[0-9]*", "round_[0-9]*/labels")

# A digest of each thing that a step is made from, under a name that a message can use.
Inputs = Mapping[str, str]


class Run:
    """The folder of `wiser label`, `wiser train`, `wiser distil` or `allennlp train`."""

    def __init__(self, folder: StrPath) -> None:
        self.folder = Path(folder)
        self.archive, self.metrics_file = self.folder / ARCHIVE, self.folder / METRICS

    @property
    def command(self) -> object:
        """What made it: "label", "train", "distil" or "allennlp". None for any other folder."""
        if (meta := self._meta).get("format") == FORMAT.name:
            return meta.get("command")
        has_files = (self.folder / CONFIG).exists() and (self.folder / "out.log").exists()
        return "allennlp" if list(meta) == ["version"] and has_files else None

    @property
    def config(self) -> Config:
        """As it was when the run last started."""
        config = read_json(self.folder / CONFIG) if (self.folder / CONFIG).exists() else {}
        return config if isinstance(config, dict) else {}

    @property
    def labels(self) -> Path | None:
        """The folder with its label model."""
        return next((f for f in (self.folder, self.folder / LABELS) if (f / LABEL_MODEL).exists()), None)

    @property
    def origin(self) -> Origin | None:
        """The user's own config, if it is still there, with the changes that the command made to it."""
        if isinstance(record := self._meta.get("origin"), dict):
            file = Path(relative_path(self.folder.resolve() / record["config"], "."))
            return Origin(file, record["overrides"]) if file.is_file() else None
        task = Task.at(relative_path(self.folder.resolve().parent, "."))
        is_its_run = task is not None and self.folder.resolve().name in (task.labels.name, task.tagger.name)
        return Origin(task.config_file) if task and is_its_run else None

    @property
    def working_folder(self) -> Path:
        """That of the command, from which the config's relative paths start."""
        folder = self.folder.resolve() / self._meta.get("working_folder", Path.cwd())
        return folder.resolve() if folder.is_dir() else Path.cwd()

    @property
    def corrections_file(self) -> Path | None:
        """The one that the user's config names now, since a task may have moved."""
        config = self.config
        if (origin := self.origin) and origin.file:
            with suppress(WiserError):
                config = Origin(absolute(origin.file), origin.overrides).as_written()
        reader = config.get("dataset_reader")
        name = reader.get("corrections") if isinstance(reader, dict) else None
        return self.working_folder / expand_path(name) if isinstance(name, str) else None

    @property
    def packages(self) -> list[str]:
        """The modules that registered the user's own classes."""
        return list(self._meta.get("packages", []))

    @property
    def is_first_version(self) -> bool:
        return self.command == "train" and self._meta.get("format_version") == 1

    @property
    def has_no_digests(self) -> bool:
        """Whether an earlier release trained here, and did not record what from."""
        return self.command == "train" and "steps" not in self._meta

    def is_current(self, step: str, inputs: Inputs) -> bool:
        """Whether the step was begun from just these inputs. If it has to be repeated, the log says why."""
        earlier = self._meta.get("steps", {}).get(step)
        if earlier is not None and (
            changed := [name for name in inputs if inputs[name] != earlier.get(name)]
        ):
            logger.info("Repeating %s, because of a change in %s.", step, " and in ".join(changed))
        return bool(earlier == inputs)

    def record(self, step: str, inputs: Inputs | None) -> None:
        if "steps" in self._meta:
            self._update(steps=self._meta["steps"] | {step: inputs})

    def discard_weights(self) -> None:
        """All that training has made, but for the result, which stays until a new one is whole."""
        kept = (ARCHIVE, METRICS, CONFIG, "out.log")
        self._discard(lambda name: name not in kept and not name.startswith(f"{LABELS}/"))

    def discard_labels(self) -> None:
        self._discard(lambda name: name.startswith(f"{LABELS}/"))

    @contextmanager
    def training(
        self, origin: Origin, config: Config, inputs: Iterable[Path], recover: bool, force: bool
    ) -> Iterator[None]:
        """Starts a run or goes on with one, keeps other runs out, and copies the log to `out.log`."""
        self._check_can_train(origin, config, recover, force)
        with locked(self.folder), (manifest := self._manifest()).recording():
            _check_inputs_survive(manifest, inputs)
            for inner in (path for pattern in _INNER_FOLDERS for path in self.folder.glob(pattern)):
                remove_leftovers(inner)
            # With --recover, a run of an earlier release goes on as one, with the defaults that it had.
            if not (recover and self.has_no_digests):
                if self.has_no_digests and not force:
                    logger.info(
                        "Repeating every step, because an earlier release did not record their inputs."
                    )
                steps = {} if force else self._meta.get("steps", {})
                self._start("train", origin, manifest, steps=steps)
            elif "files" not in self._meta:
                self._update(files=sorted(manifest.files))
            if force:
                for folder in (self.folder, self.folder / LABELS):
                    clear_shards(folder / SHARDS)
                self._discard(lambda name: name == "out.log")
            for name in (ARCHIVE, METRICS):
                manifest.check(self.folder / name)
            write_json(self.folder / CONFIG, config)
            with _logging_to(self.folder / "out.log"):
                yield

    @contextmanager
    def labelling(
        self, origin: Origin, config: Config, splits: Iterable[str], inputs: Iterable[Path], force: bool
    ) -> Iterator[Path]:
        """Gives a place to write to. What is in the folder stays until all new files are written."""
        self._check_can_label(splits, inputs, force)
        with (
            locked(self.folder),
            (manifest := self._manifest()).recording(),
            staged_labels(self.folder) as staging,
        ):
            if force:
                clear_shards(self.folder / SHARDS)
            yield staging
            write_json(staging / CONFIG, config)
            if self.command not in (None, "label"):
                clear_shards(self.folder / LABELS / SHARDS)
                self._discard(lambda _: True)
            self._start("label", origin, manifest)

    @contextmanager
    def distilling(self, inputs: Iterable[Path], force: bool) -> Iterator[None]:
        """An earlier student stays until the new one is whole."""
        self._check_is_folder()
        if self.command is None:
            self._check_is_empty()
        elif self.command != "distil":
            raise WiserError(f"{self.folder} holds a run that is no student's. Choose another folder.")
        with locked(self.folder), (manifest := self._manifest()).recording():
            _check_inputs_survive(manifest, inputs)
            steps = {} if force else self._meta.get("steps", {})
            meta = {"version": VERSION, "command": "distil", "files": sorted(manifest.files), "steps": steps}
            self._write_meta(FORMAT.stamp() | meta)
            for name in (ARCHIVE, METRICS):
                manifest.check(self.folder / name)
            if force:
                clear_shards(self.folder / SHARDS)
            yield

    def adding_files(self) -> AbstractContextManager[None]:
        """For a file that is written into a finished run's folder, or into its folder of labels."""
        run = next(
            (one for one in (self, Run(self.folder.parent)) if one.command in ("train", "label")), None
        )
        return nullcontext() if run is None else run._manifest().recording()

    @property
    def _meta(self) -> dict[str, Any]:
        try:
            meta = read_json(self.folder / "meta.json")
        except WiserError:
            return {}
        return meta if isinstance(meta, dict) else {}

    def _start(self, command: str, origin: Origin, manifest: Manifest, **more: Any) -> None:
        meta = FORMAT.stamp() | {"version": VERSION, "command": command, "files": sorted(manifest.files)}
        if origin.file is not None and origin.file.resolve() == (self.folder / CONFIG).resolve():
            more |= {key: self._meta[key] for key in ("origin", "working_folder") if key in self._meta}
        else:
            file = origin.file and relative_path(origin.file, self.folder)
            more["origin"] = {"config": file or CONFIG, "overrides": origin.overrides if file else {}}
            more["working_folder"] = relative_path(".", self.folder)
        self._write_meta(meta | {"packages": registering_modules()} | more)

    def _update(self, **changes: Any) -> None:
        self._write_meta(self._meta | changes)

    def _write_meta(self, meta: Mapping[str, Any]) -> None:
        with atomic_path(self.folder / "meta.json", recorded=False) as temporary:
            temporary.write_text(json.dumps(meta, indent=2) + "\n")

    def _manifest(self) -> Manifest:
        def save(files: list[str]) -> None:
            if self._meta.get("format") == FORMAT.name:
                self._update(files=files)

        listed = self._meta.get("files") if self.command else []
        files = listed if isinstance(listed, list) else unlisted_outputs(self.folder, self.command)
        # The list is a file that anyone may have edited.
        inside = [
            name
            for name in files
            if isinstance(name, str)
            and (self.folder / name).parent.resolve().is_relative_to(self.folder.resolve())
        ]
        return Manifest(self.folder, inside, save)

    def _discard(self, is_stale: Callable[[str], bool]) -> None:
        # A file that marks others as whole goes before them.
        order = ("first_stage", "training_state", METRICS, "weights_", "best")
        names = filter(is_stale, self._manifest().files)
        for name in sorted(
            names, key=lambda name: [not Path(name).name.startswith(start) for start in order]
        ):
            discard(self.folder / name)

    def _check_is_folder(self) -> None:
        if self.folder.exists() and not self.folder.is_dir():
            raise WiserError(f"{self.folder} is a file. Name a folder for the run.")

    def _check_is_empty(self) -> None:
        entries = self.folder.iterdir() if self.folder.exists() else []
        if any(entry.name not in (LOCK, SHARDS) and entry.suffix != PARTIAL_SUFFIX for entry in entries):
            raise WiserError(
                f"{self.folder} holds files that no run made. Nothing was deleted. Choose a new folder."
            )

    def _check_can_label(self, splits: Iterable[str], inputs: Iterable[Path], force: bool) -> None:
        """Labels may replace earlier labels, and may lie beside the user's files if no name clashes."""
        self._check_is_folder()
        if self.command is None:
            if (self.folder / "meta.json").exists():
                raise WiserError(
                    f"{self.folder / 'meta.json'} exists, and no run made it. Choose another folder."
                )
        elif self.command != "label" and not force:
            raise WiserError(
                f"{self.folder} holds a training run. Choose another folder, or pass --force to delete it."
            )
        elif not force:
            FORMAT.verify(self._meta, self.folder)
        manifest = self._manifest()
        for name in (METRICS, LABEL_MODEL, *(f"{split}.parquet" for split in splits), *_RULE_OUTPUTS, CONFIG):
            manifest.check(self.folder / name)
        _check_inputs_survive(manifest, inputs)

    def _check_can_train(self, origin: Origin, config: Config, recover: bool, force: bool) -> None:
        if recover and force:
            raise WiserError("--recover goes on with a run, and --force starts it again. Pass one of them.")
        self._check_is_folder()
        if self.command is None:
            self._check_is_empty()
        if self.command is None or force:
            return
        if self.command != "train":
            maker = "`allennlp train`" if self.command == "allennlp" else f"`wiser {self.command}`"
            raise WiserError(
                f"{self.folder} was made by {maker}, so `wiser train` cannot go on from it. Pass --force."
            )
        FORMAT.verify(self._meta, self.folder)
        changed = _differences(self.config, config, "") if self.config else []
        if not (changed := [place for place in changed if not _FOLLOWS_THE_DATA.match(place)]):
            return
        if recover and (self.has_no_digests or not self._is_made_by(origin, config) or origin.task is None):
            raise WiserError(
                f"--recover needs the config that {self.folder} was started with, but this one differs at: "
                f"{', '.join(changed)}. Undo that, or leave out --recover to repeat what has changed."
            )
        if not self._is_made_by(origin, config):
            raise WiserError(
                f"{self.folder} holds an earlier run of another experiment, which differs at: "
                f"{', '.join(changed[:5])}. Choose another folder, or pass --force to replace it."
            )

    def _is_made_by(self, origin: Origin, config: Config) -> bool:
        """By the same config file, or by one for the same text where the file is not known."""
        files = [one.resolve() for one in (origin.file, self.origin and self.origin.file) if one]
        if len(files) == 2 and not any(file.name == CONFIG for file in files):
            return files[0] == files[1]
        names = [Path(str(one.get("train_data_path"))).name for one in (config, self.config)]
        return names[0] == names[1]


@contextmanager
def staged_labels(folder: Path) -> Iterator[Path]:
    """A place to write to. `metrics.json` goes first and returns last, so it marks a whole set of files."""
    with scratch_folder(folder) as staging:
        yield staging
        new = {path.relative_to(staging) for path in staging.rglob("*") if path.is_file()}
        for name in new:
            flush(staging / name)
            claim(folder / name)
        (folder / METRICS).unlink(missing_ok=True)
        earlier = [*(folder / FILES_FOLDER).rglob("*"), *(folder / name for name in LABEL_OUTPUTS)]
        for path in earlier:
            if path.relative_to(folder) not in new:
                discard(path)
        for name in sorted(new, key=lambda name: name == Path(METRICS)):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (staging / name).replace(folder / name)


class _RunLog(logging.FileHandler):
    def handleError(self, record: logging.LogRecord) -> None:
        """A full disk is reported by the next write that matters."""


@contextmanager
def _logging_to(path: Path) -> Iterator[None]:
    claim(path)
    handler, ours = _RunLog(path, encoding="utf-8"), logging.getLogger("wiser_ext")
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    level = ours.level
    ours.setLevel(min(ours.getEffectiveLevel(), logging.INFO))
    ours.addHandler(handler)
    try:
        yield
    finally:
        ours.removeHandler(handler)
        ours.setLevel(level)
        handler.close()


def _differences(old: object, new: object, place: str) -> list[str]:
    if not isinstance(old, dict) or not isinstance(new, dict):
        return [] if old == new else [place.lstrip(".")]
    keys = sorted({*old, *new})
    return [
        found
        for key in keys
        for found in _differences(old.get(key, ...), new.get(key, ...), f"{place}.{key}")
    ]


def _check_inputs_survive(manifest: Manifest, inputs: Iterable[Path]) -> None:
    outputs = {(manifest.folder / name).resolve() for name in manifest.files}
    for path in inputs:
        if any(output.is_relative_to(path.resolve()) for output in outputs):
            raise WiserError(
                f"This run reads {path}, and would delete it. Choose another folder for the run."
            )
