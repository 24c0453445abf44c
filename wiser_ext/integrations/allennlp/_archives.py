"""AllenNLP's archives, which are to hold what ours do."""

import os
import shutil
from collections.abc import Callable
from functools import cached_property, wraps
from pathlib import Path
from typing import Any

from wiser_ext.core.config.earlier_formats import ALLENNLP_MARK, unhide_rules, with_stored_tokenizer
from wiser_ext.core.config.loading import Config
from wiser_ext.core.config.recipe import check
from wiser_ext.core.config.sections import model_section
from wiser_ext.core.errors import RuleError
from wiser_ext.core.paths import private_scratch
from wiser_ext.core.storage import read_json
from wiser_ext.documents.tagger_inputs.vocabulary import Vocabulary
from wiser_ext.learner.structure.model import STRUCTURE_FILE, Structure
from wiser_ext.rules.stored import RULES_FILE
from wiser_ext.taggers.archives.archive import (
    ALLENNLP_WEIGHTS,
    Archive,
    archived_config,
    starting_archive,
    weights_in,
    with_model_of,
)
from wiser_ext.taggers.archives.layout import RULES_FOLDER
from wiser_ext.taggers.archives.packing import Packing, pack_rules
from wiser_ext.taggers.inference.labeller import Labeller
from wiser_ext.taggers.inference.network_tagger import tagger_for
from wiser_ext.taggers.networks import Model
from wiser_ext.taggers.training.corpus import Corpus
from wiser_ext.taggers.training.structure import StructureLessons
from wiser_ext.tasks.completion import complete
from wiser_ext.tasks.experiment import Experiment
from wiser_ext.tasks.run import ARCHIVE, LABEL_MODEL, LABELS
from wiser_ext.tasks.settings import data_sections


class KeptRules:
    """AllenNLP deletes an unpacked archive as soon as the model is built, so its rules are copied."""

    def __init__(self, folder: Path) -> None:
        self._scratch = private_scratch()
        self._folder = self._scratch.path
        if (folder / RULES_FOLDER).is_dir():
            shutil.copytree(folder / RULES_FOLDER, self._folder / RULES_FOLDER)
        elif (folder / LABELS / RULES_FILE).exists():
            pack_rules(folder / LABELS, self._folder / RULES_FOLDER)
        else:
            unhide_rules(folder, self._folder)

    @cached_property
    def labeller(self) -> Labeller | None:
        try:
            return Labeller.in_model(self._folder, os.environ.get("WISER_TRUST_RULES") == "1")
        except RuleError as error:
            raise RuleError(
                f"{error} Those are options of `wiser`. Under `allennlp`, set WISER_TRUST_RULES=1."
            ) from None


def training_config(folder: Path) -> tuple[Config, Archive | None]:
    """Of a run, with the archive that its model starts from."""
    config = archived_config(folder)
    is_earlier = (folder / LABELS / RULES_FILE).exists() and read_json(folder / LABELS / RULES_FILE)[
        "format_version"
    ] == 1
    config = with_stored_tokenizer(config) if is_earlier else complete(config).config
    start = Archive(name) if (name := starting_archive(config)) else None
    return with_model_of(start, config), start


def corpus_of(folder: Path, experiment: Experiment, with_votes: bool) -> Corpus:
    """That of a run whose labels are written, if it needs any."""
    labels = folder / LABELS
    return Corpus(experiment, experiment.uses_test, labels if labels.exists() else None, with_votes)


def _structure_of(model: Model, config: Config, folder: Path, weights: str) -> Structure | None:
    """AllenNLP's trainer knows only the chain, so the rest is learned when its weights are final."""
    corpus = corpus_of(folder, Experiment.from_config(data_sections(config)), model.reads_votes)
    lessons = StructureLessons.of(corpus)
    if lessons is None:
        return None
    model.load_state_dict(weights_in(folder / weights))
    tagger = tagger_for(model, config)
    tagger.labeller = corpus.labeller
    return lessons.fit(tagger)


def packing_as_we_do(
    archive_model: Callable[..., str], is_ours: Callable[[Config], bool]
) -> Callable[..., str]:
    @wraps(archive_model)
    def pack(serialization_dir: str, weights: str = "best.th", **options: Any) -> str:
        folder = Path(serialization_dir)
        config, start = training_config(folder)
        if not is_ours(config) or not (folder / ALLENNLP_MARK).exists():
            return archive_model(serialization_dir, weights, **options)
        assets = {"assets": start.folder / "assets"} if start else {}
        vocab = Vocabulary.load(folder / "vocabulary")
        model = check(Model, model_section(config), "model").build(vocab=vocab, **assets)
        labels = folder / LABELS if (folder / LABELS / LABEL_MODEL).exists() else None
        named = (path for pattern in options.get("include_in_archive") or [] for path in folder.glob(pattern))
        others = [file for path in named for file in (path, *path.rglob("*")) if file.is_file()]
        others.append(folder / "vocabulary/non_padded_namespaces.txt")
        members = {
            file.relative_to(folder).as_posix(): file for file in others if not file.name.startswith(".")
        }
        members |= {ALLENNLP_WEIGHTS: folder / weights, "meta.json": folder / "meta.json"}
        packing = Packing(model, config, labels)
        if structure := _structure_of(model, config, folder, weights):
            structure.save(packing.folder / STRUCTURE_FILE)
        packing.write(folder / ARCHIVE, members)
        return str(folder / ARCHIVE)

    return pack
