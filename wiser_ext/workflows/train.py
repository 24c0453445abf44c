"""`wiser train`: from a config to an archive. A step is reused only if all its inputs are unchanged."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import torch

from wiser_ext.core.cache import content_key
from wiser_ext.core.config.earlier_formats import with_first_defaults, with_stored_tokenizer
from wiser_ext.core.config.loading import Overrides
from wiser_ext.core.config.sections import reads_votes
from wiser_ext.core.errors import DataError
from wiser_ext.core.manifest import discard
from wiser_ext.core.parallel.pool import Workers
from wiser_ext.core.parallel.process_group import ProcessGroup
from wiser_ext.core.paths import StrPath
from wiser_ext.core.storage import read_json, write_json
from wiser_ext.documents.output_guard import check_output
from wiser_ext.documents.parts import key_of
from wiser_ext.documents.tagger_inputs.example_file import ExampleFile
from wiser_ext.documents.tagger_inputs.examples import Example
from wiser_ext.documents.tagger_inputs.vocabulary import Vocabulary
from wiser_ext.documents.terms.concepts import CONCEPTS_FILE
from wiser_ext.sequences.metrics import with_prefix
from wiser_ext.taggers.archives.archive import Archive, starting_archive, weights_in, with_model_of
from wiser_ext.taggers.archives.layout import RULES_FOLDER
from wiser_ext.taggers.archives.packing import Packing, vocabulary_in_use
from wiser_ext.taggers.archives.weights import WEIGHTS_FORMAT, copy_weights, load_tensors, save_tensors
from wiser_ext.taggers.inference.loading import model_files
from wiser_ext.taggers.inference.network_tagger import Tagger
from wiser_ext.taggers.networks import Model
from wiser_ext.taggers.training.corpus import Corpus
from wiser_ext.taggers.training.corrections import train_on_corrections
from wiser_ext.taggers.training.digests import digest_classes, digest_examples, digest_files, digest_weights
from wiser_ext.taggers.training.estimate import score_on_answers, with_estimate
from wiser_ext.taggers.training.labelling import check_rules_travel, label_for_training
from wiser_ext.taggers.training.plan import Plan, seed_everything
from wiser_ext.taggers.training.relabelling import relabel
from wiser_ext.taggers.training.rounds import RelabellingTrainer
from wiser_ext.taggers.training.scaling import scaled
from wiser_ext.taggers.training.trainer import Job, Trainer
from wiser_ext.tasks.run import METRICS, Inputs, Run
from wiser_ext.tasks.task import Origin

logger = logging.getLogger(__name__)

FIRST_STAGE = "first_stage.safetensors"
_FIRST, _LAST = "the first stage of training", "the last stage and the archive"


def train(
    config: StrPath | Mapping[str, Any],
    serialization_dir: StrPath | None = None,
    overrides: Overrides = None,
    recover: bool = False,
    force: bool = False,
    dry_run: bool = False,
    *,
    corrections: StrPath | None = None,
    workers: int = 1,
    scheduler: str | None = None,
) -> dict[str, Any]:
    """Runs an experiment, from its rules to `model.tar.gz`. Run again, it repeats only what has changed.

    Args:
        config: A task's folder, the path of a jsonnet experiment, or a dictionary.
        serialization_dir: The folder to write to. The default is the task's `tagger`.
        overrides: Changes to the config, by dotted keys.
        recover: Refuse a config that is not the one which the run was started with.
        force: Repeat every step, and replace a run of another experiment.
        dry_run: Stop before the first epoch, with the labels and the vocabulary written.
        corrections: A file of corrected sentences, in place of the one that the config names.
        workers: So many processes share the shards.
        scheduler: The address of a dask cluster that shares them.

    Returns:
        The run's metrics, under AllenNLP's names.

    Examples:
        >>> train("configs/sample/bilstm_crf.jsonnet", "runs/tagger", {"trainer.num_epochs": 1})["epoch"]
        0
    """
    origin = Origin.of(config, overrides, corrections)
    training = Training(origin, Run(origin.folder_for(serialization_dir, "train")), recover)
    run, group = training.run, training.group
    with group.connected(training.plan.trainer.device), ExitStack() as stack:
        training.plan.check_model(**training.assets)
        group.on_primary(
            lambda: stack.enter_context(
                run.training(origin, training.config, training.inputs, recover, force)
            )
        )
        training.label(Workers(workers, scheduler))
        training.build_tagger()
        if dry_run:
            return {}
        if group.on_primary(training.is_finished):
            logger.info("Nothing has changed, so the tagger in %s stands.", run.archive)
            return dict(read_json(run.metrics_file))
        metrics = training.fit()
        group.on_primary(lambda: training.write_archive(metrics))
    return metrics


class Training:
    """The steps of one run. Every process takes them all, and the primary one writes the files."""

    def __init__(self, origin: Origin, run: Run, recover: bool) -> None:
        self.run, self.group, self._recover = run, ProcessGroup.launched(), recover
        is_earlier = recover and run.has_no_digests
        self.config = origin.as_written() if is_earlier else origin.load()
        self._start = Archive(start) if (start := starting_archive(self.config)) else None
        self.assets = {"assets": self._start.folder / "assets"} if self._start else {}
        given = with_first_defaults(self.config) if recover and run.is_first_version else self.config
        self._settings = with_model_of(self._start, with_stored_tokenizer(given) if is_earlier else given)
        self.plan = Plan.from_config(self._settings, self.group)
        self._experiment = experiment = self.plan.experiment
        self.inputs = [
            *experiment.data_files(experiment.uses_test).values(),
            *self.plan.trainer.input_files(),
        ]
        if self._start is not None:
            self.inputs.append(self._start.path)
        if experiment.supervision.teacher is not None:
            self.inputs += model_files(experiment.supervision.teacher.archive)
        experiment.check_inputs()
        check_output(run.folder, self.inputs)

    def label(self, workers: Workers) -> None:
        experiment, with_votes = self._experiment, reads_votes(self._settings)

        def write() -> Path | None:
            folder = label_for_training(experiment, self.run, experiment.uses_test, workers, self._recover)
            if folder is not None and with_votes and not self.run.has_no_digests:
                check_rules_travel(experiment, folder)
            return folder

        self._corpus = Corpus(experiment, experiment.uses_test, self.group.on_primary(write), with_votes)
        self._examples = self._corpus.examples()
        self._answered = self._corpus.answered()
        self._corrected = self._corpus.examples_of(self._answered)

    def build_tagger(self) -> None:
        vocab, experiment, corpus = self._vocabulary(), self._experiment, self._corpus
        train, dev = self._share_out_stages(), self._examples.get("dev", [])
        seed = self.group.gather(seed_everything(experiment))[0]
        tagger = Tagger(self._new_model(vocab), experiment.reader, self.plan.validation_loader)
        tagger.labeller = corpus.labeller
        self._check_types(tagger.model)
        refit = partial(relabel, corpus, self.group) if train[0].posterior and corpus.has_votes() else None
        self._job = Job(tagger, train, dev, self.plan.loader, self.run.folder, seed, refit, self.group)
        self.group.on_primary(self._begin_first_stage)

    def is_finished(self) -> bool:
        is_whole = self.run.archive.exists() and self.run.metrics_file.exists()
        return self.run.is_current(_LAST, self._last_inputs) and is_whole

    def fit(self) -> dict[str, Any]:
        job, trainer = self._job, self.plan.trainer
        metrics = {}
        if self._has_entities:
            metrics = first_stage(trainer, job, keeps=bool(self._corrected))
            metrics |= score_on_answers(job.tagger, self._drawn)
        if self._corrected:
            metrics |= train_on_corrections(trainer, job, self._corrected)
        if self._experiment.evaluate_on_test and self._examples.get("test"):
            metrics |= with_prefix("test", job.tagger.score(self._examples["test"], self.group))
        folder = self._corpus.labels_folder
        return with_estimate(metrics, read_json(folder / METRICS) if folder else {})

    def write_archive(self, metrics: dict[str, Any]) -> None:
        self.run.record(_LAST, None)
        if self._corrected:
            self._packing.config["model"]["entity_bias"] = 0
        # The earlier scores go at the last moment, and never stand beside the new archive.
        self._packing.write(self.run.archive, when_whole=lambda: discard(self.run.metrics_file))
        write_json(self.run.metrics_file, metrics)
        self.run.record(_LAST, self._last_inputs)
        logger.info("The tagger is in %s.", self.run.archive)

    def _share_out_stages(self) -> Sequence[Example]:
        """Gives the first stage's examples. Random answers wait for the last, so they can score the first."""
        train = self._examples["train"]
        self._drawn = [
            pair for pair in zip(self._answered, self._corrected, strict=True) if pair[0].is_random
        ]
        keys = {key_of(example.tokens) for _, example in self._drawn}
        if self._drawn:
            train = ExampleFile(one for one in train if key_of(one.tokens) not in keys) or train
        wanted = self.plan.model.arguments.get("auto_scale")
        if wanted and self._start is None:
            gold = sum(example.is_gold for example in train)
            self._settings = scaled(
                self._settings, gold + len(self._corrected), gold == len(train), self.plan.trainer.device.type
            )
            self.plan = self.plan.with_network_of(self._settings)
            if "steps" in wanted and 0 < gold < len(train):  # The first stage may see only some of it.
                self._corrected = [*self._corrected, *(example for example in train if example.is_gold)]
        return train

    def _vocabulary(self) -> Vocabulary:
        if self._start is not None:
            return Vocabulary.load(self._start.folder / "vocabulary")
        if self.run.has_no_digests and (self.run.folder / FIRST_STAGE).exists():
            return Vocabulary.load(self.run.folder / "vocabulary")
        if self.run.has_no_digests:  # Its checkpoints have their rows in the order of counting.
            self.plan.vocabulary.sorts_words = False
        return self.plan.build_vocabulary(
            self._examples, _with_news(self._corrected, self._examples["train"])
        )

    def _new_model(self, vocab: Vocabulary) -> Model:
        model = self.plan.model.build(vocab=vocab, **self.assets)
        if self._start is not None:
            model.load_state_dict(self._start.weights())
        else:
            model.prepare_for_training()
        if model.initializer is not None:
            model.initializer.apply(model, weights_in)
        return model

    def _begin_first_stage(self) -> None:
        model = self._job.tagger.model
        self._packing = Packing(model, self._settings, self._corpus.labels_folder)
        self._first_inputs = self._inputs_of_first_stage(model)
        if not self.run.has_no_digests and not self.run.is_current(_FIRST, self._first_inputs):
            self.run.record(_FIRST, None)
            self.run.discard_weights()
            self.run.record(_LAST, None)
            self.run.record(_FIRST, self._first_inputs)
        vocabulary_in_use(model).save(self.run.folder / "vocabulary")

    def _inputs_of_first_stage(self, model: Model) -> Inputs:
        experiment, trainer, folder = self._experiment, self.plan.trainer, self._packing.folder
        if experiment.pytorch_seed is None:  # Its random weights would differ at every start.
            with torch.random.fork_rng(devices=[]):
                torch.manual_seed(0)
                model = self._new_model(model.vocab)
        settings = {key: self._settings.get(key) for key in ("trainer", "distributed")} | self._packing.config
        if isinstance(settings["trainer"], dict):
            settings["trainer"] = {k: v for k, v in settings["trainer"].items() if not k.endswith("_path")}
        seeds = [experiment.random_seed, experiment.numpy_seed, experiment.pytorch_seed]
        text, labels = digest_examples(self._job.train)
        parts = [
            *model.modules(),
            trainer,
            *vars(trainer).values(),
            *experiment.reader.token_indexers.values(),
        ]
        return {
            "the training text": content_key(
                text, digest_files([folder / "vocabulary", *trainer.input_files()])
            ),
            "the labels": content_key(
                labels, digest_examples(self._corrected) if isinstance(trainer, RelabellingTrainer) else None
            ),
            "the validation data": content_key(digest_examples(self._job.validation)),
            "the config": content_key(settings, seeds, self.group.size),
            "the encoder or the first weights": content_key(
                digest_weights(model), digest_files([folder / "assets"])
            ),
            "your own classes": digest_classes(parts),
        }

    @cached_property
    def _last_inputs(self) -> Inputs:
        folder = self._packing.folder
        return {
            "the first stage": content_key(self._first_inputs),
            "the corrections": content_key(digest_examples(self._corrected)),
            "the rules": digest_files([folder / RULES_FOLDER, folder / CONCEPTS_FILE]),
            "the test data": content_key(
                self._experiment.evaluate_on_test, digest_examples(self._examples.get("test", []))
            ),
        }

    @cached_property
    def _has_entities(self) -> bool:
        """Without any, the first stage would only teach that there are none."""
        return not self._corrected or any(example.spans for example in self._examples["train"])

    def _check_types(self, model: Model) -> None:
        experiment, types = self._experiment, model.tag_set.entity_types
        if not types or not (
            any(example.spans for example in self._corrected) or self._corpus.marks_entities()
        ):
            raise DataError(
                f"No rule, gold or correction marks an entity in {experiment.train_data_path}, "
                "so there is nothing to learn. Add rules, or correct some sentences with `wiser review`."
            )
        problem = "the tagger that training starts from has no type '{}'."
        experiment.answers.check_types(types, experiment.renamed_types, problem)


def _with_news(corrected: Sequence[Example], train: Sequence[Example]) -> list[Example]:
    """Those with a word or a type that the training text lacks. Others leave the vocabulary as it is."""
    words = {word for example in corrected for word in example.tokens}
    types = {span.label for example in corrected for span in example.spans or []}
    if corrected:
        for example in train:
            words.difference_update(example.tokens)
            types.difference_update(span.label for span in example.spans or [])
            types.difference_update(
                tag[2:] for tag in (example.posterior.labels if example.posterior else ())
            )
    return [
        example
        for example in corrected
        if words & {*example.tokens} or types & {span.label for span in example.spans or []}
    ]


def first_stage(trainer: Trainer, job: Job, keeps: bool) -> dict[str, Any]:
    """Trains on the corpus, unless that is done. With `keeps`, the weights stay for the last stage."""
    model, path = job.tagger.model, job.folder / FIRST_STAGE
    if path.exists():
        logger.info("The first stage of training is done, and is not repeated.")
        weights, content = load_tensors(path, WEIGHTS_FORMAT)
        model.to(trainer.device).load_state_dict(weights)
        return dict(content["metrics"])
    metrics = trainer.train(job)
    if keeps:
        job.group.on_primary(lambda: save_tensors(path, copy_weights(model), WEIGHTS_FORMAT, metrics=metrics))
    return metrics
