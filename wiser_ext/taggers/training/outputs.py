"""What a training run leaves in its folder. A stage is reused only if all its inputs are unchanged."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from wiser_ext.core.cache import content_key
from wiser_ext.core.manifest import discard
from wiser_ext.core.storage import write_json
from wiser_ext.documents.terms.concepts import CONCEPTS_FILE
from wiser_ext.documents.values.declared import VALUES_FILE
from wiser_ext.learner.structure.model import STRUCTURE_FILE, Structure
from wiser_ext.taggers.archives.layout import RULES_FOLDER
from wiser_ext.taggers.archives.packing import Packing, vocabulary_in_use
from wiser_ext.taggers.training.digests import digest_classes, digest_examples, digest_files, digest_weights
from wiser_ext.taggers.training.plan import Plan
from wiser_ext.taggers.training.rounds import RelabellingTrainer
from wiser_ext.taggers.training.stages import Stages
from wiser_ext.taggers.training.structure import StructureLessons
from wiser_ext.taggers.training.trainer import Job
from wiser_ext.tasks.run import Inputs, Run

logger = logging.getLogger(__name__)

# The steps' names in meta.json and in the log.
_FIRST = "the first stage of training"
_LAST = "the last stage and the archive"


@dataclass(frozen=True)
class Outputs:
    """The archive that a run is about to write. Only the primary process has this."""

    run: Run
    packing: Packing
    last_inputs: Inputs

    @classmethod
    def prepare(
        cls,
        run: Run,
        plan: Plan,
        stages: Stages,
        job: Job,
        labels: Path | None,
        lessons: StructureLessons | None,
    ) -> "Outputs":
        """Packs all but the weights, and deletes the checkpoints that were made from other inputs."""
        model = job.tagger.model
        packing = Packing(model, plan.archive_config, labels)
        first_inputs = _inputs_of_first_stage(plan, stages, job, packing)
        if not run.is_current(_FIRST, first_inputs):
            run.record(_FIRST, None)
            run.discard_weights()
            run.record(_LAST, None)
            run.record(_FIRST, first_inputs)
        vocabulary_in_use(model).save(run.folder / "vocabulary")
        if stages.last:
            packing.config["model"]["entity_bias"] = 0  # The answers make up for what the rules miss.
        last_inputs = _inputs_of_last_stage(plan, stages, first_inputs, packing)
        if lessons is not None:
            last_inputs = {**last_inputs, "the attributes, relations or inner spans": lessons.digest()}
        return cls(run, packing, last_inputs)

    def are_current(self) -> bool:
        """Whether the folder holds the very archive that this run would write."""
        is_whole = self.run.archive.exists() and self.run.metrics_file.exists()
        return self.run.is_current(_LAST, self.last_inputs) and is_whole

    def write(self, metrics: dict[str, Any], structure: Structure | None) -> None:
        """Writes the archive, with the model's weights as they are now, and its metrics."""
        run = self.run
        run.record(_LAST, None)
        if structure is not None:
            structure.save(self.packing.folder / STRUCTURE_FILE)
        # The earlier scores go at the last moment, and never stand beside the new archive.
        self.packing.write(run.archive, when_whole=lambda: discard(run.metrics_file))
        write_json(run.metrics_file, metrics)
        run.record(_LAST, self.last_inputs)
        run.discard_training_states()
        logger.info("The tagger is in %s.", run.archive)


def _inputs_of_first_stage(plan: Plan, stages: Stages, job: Job, packing: Packing) -> Inputs:
    trainer = plan.trainer
    seeds = plan.experiment.settings.seeds
    model = job.tagger.model
    if seeds.pytorch is None:  # Its random weights would differ at every start.
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            model = plan.new_model(model.vocab)
    text, labels = digest_examples(job.train)
    files = digest_files([packing.folder / "vocabulary", *trainer.input_files()])
    # Relabelling fits the learner again, so its rounds depend on the answers too.
    answers = digest_examples(stages.last) if isinstance(trainer, RelabellingTrainer) else None
    assets = digest_files([packing.folder / "assets"])
    parts = [*model.modules(), trainer, *vars(trainer).values(), *job.tagger.reader.token_indexers.values()]
    return {
        "the training text": content_key(text, files),
        "the labels": content_key(labels, answers),
        "the validation data": content_key(digest_examples(job.validation)),
        "the config": content_key(plan.trainer_sections() | packing.config, list(seeds), job.group.size),
        "the encoder or the first weights": content_key(digest_weights(model), assets),
        "your own classes": digest_classes(parts),
    }


def _inputs_of_last_stage(plan: Plan, stages: Stages, first_inputs: Inputs, packing: Packing) -> Inputs:
    test = digest_examples(stages.splits.get("test", []))
    values = packing.folder.glob(VALUES_FILE)
    return {
        "the first stage": content_key(first_inputs),
        "the corrections": content_key(digest_examples(stages.last)),
        "the rules": digest_files([packing.folder / RULES_FOLDER, packing.folder / CONCEPTS_FILE, *values]),
        "the test data": content_key(plan.experiment.settings.evaluate_on_test, test),
    }
