"""`wiser train`: from a config to an archive. A step is reused only if all its inputs are unchanged."""

import logging
from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from wiser_ext.core.config.loading import Overrides
from wiser_ext.core.errors import DataError
from wiser_ext.core.parallel.pool import Workers
from wiser_ext.core.parallel.process_group import ProcessGroup
from wiser_ext.core.paths import StrPath
from wiser_ext.core.storage import read_json, scratch_folder
from wiser_ext.documents.output_guard import check_output
from wiser_ext.documents.tagger_inputs.vocabulary import Vocabulary
from wiser_ext.posteriors.step import RunLabels
from wiser_ext.taggers.inference.network_tagger import Tagger
from wiser_ext.taggers.training.corpus import Corpus
from wiser_ext.taggers.training.estimate import with_estimate
from wiser_ext.taggers.training.held_out import store_held_out
from wiser_ext.taggers.training.labelling import check_rules_travel, label_for_training
from wiser_ext.taggers.training.outputs import Outputs
from wiser_ext.taggers.training.plan import Plan, seed_everything
from wiser_ext.taggers.training.relabelling import relabel
from wiser_ext.taggers.training.rounds import RelabellingTrainer
from wiser_ext.taggers.training.stages import Stages, train_in_stages
from wiser_ext.taggers.training.structure import StructureLessons, scores_with_structure
from wiser_ext.taggers.training.trainer import Job
from wiser_ext.tasks.run import Run
from wiser_ext.tasks.run_starts import training_in
from wiser_ext.tasks.task import Origin

logger = logging.getLogger(__name__)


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
    run = Run(origin.folder_for(serialization_dir, "train"))
    # Under `torchrun` every process takes all the steps, and the primary one writes the files.
    group = ProcessGroup.launched()

    # The config is read and checked.
    completed = origin.complete()
    plan = Plan.from_config(completed.config, completed.answers, group)
    inputs = plan.input_files()
    plan.experiment.check_inputs()
    check_output(run.folder, inputs)

    with group.connected(plan.trainer.device), ExitStack() as stack:
        plan.check_model()
        taking_folder = training_in(run, origin, completed.config, inputs, recover, force)
        group.on_primary(lambda: stack.enter_context(taking_folder))

        # Text becomes votes, labels and examples.
        scratch = group.on_primary(lambda: stack.enter_context(scratch_folder(run.folder)))
        corpus = _labelled_corpus(plan, run, scratch, Workers(workers, scheduler), recover, group)
        stages = _stages_of(corpus)
        lessons = StructureLessons.of(corpus)

        # A tagger is built for them.
        plan, stages = _scaled_to_gold(plan, stages)
        job = _new_job(plan, corpus, stages, run.folder, group)
        outputs = group.kept_on_primary(
            lambda: Outputs.prepare(run, plan, stages, job, corpus.labels_folder, lessons)
        )
        if dry_run:
            return {}
        if group.on_primary(lambda: outputs.are_current()):
            logger.info("Nothing has changed, so the tagger in %s stands.", run.archive)
            return dict(read_json(run.metrics_file))

        # It is trained, scored and stored.
        metrics = train_in_stages(plan.trainer, job, stages, plan.experiment.settings.evaluate_on_test)
        if lessons is not None:
            job.tagger.structure = lessons.fit(job.tagger)
            metrics |= scores_with_structure(job.tagger, corpus)
        group.on_primary(lambda: store_held_out(job.tagger, corpus.labels_folder, outputs.packing.folder))
        is_nested = lessons is not None and lessons.teacher.schema.is_nested
        metrics = with_estimate(metrics, corpus.metrics_of_labels(), is_nested)
        group.on_primary(lambda: outputs.write(metrics, job.tagger.structure))
    return metrics


def _labelled_corpus(
    plan: Plan, run: Run, scratch: Path, workers: Workers, recover: bool, group: ProcessGroup
) -> Corpus:
    """Runs the rules, the label model and the learner, if the experiment has them."""
    experiment = plan.experiment
    with_votes = experiment.settings.tagger_reads_votes
    # Relabelling learns from all answers, so its first stage is repeated after any of them.
    for_milestone = None if isinstance(plan.trainer, RelabellingTrainer) else scratch

    def write_labels() -> RunLabels | None:
        labels = label_for_training(experiment, run, experiment.uses_test, workers, recover, for_milestone)
        if labels is not None and with_votes:
            check_rules_travel(experiment, labels.folder)
        return labels

    labels = group.on_primary(write_labels)
    if labels is None:
        return Corpus(experiment, experiment.uses_test, None, with_votes)
    return Corpus(experiment, experiment.uses_test, labels.folder, with_votes, labels.at_milestone)


def _stages_of(corpus: Corpus) -> Stages:
    splits = corpus.examples()
    answered = corpus.answered()
    return Stages.share_out(splits, answered, corpus.examples_of(answered), corpus.answers_behind_labels())


def _scaled_to_gold(plan: Plan, stages: Stages) -> tuple[Plan, Stages]:
    """Fits the network and its steps to the amount of gold, if `model.auto_scale` asks for that."""
    if not plan.auto_scale:
        return plan, stages
    gold = sum(example.is_gold for example in stages.first)
    is_all_gold = gold == len(stages.first)
    if "steps" in plan.auto_scale and gold and not is_all_gold:
        # The first stage takes a fixed number of steps, so it may see only some of the gold.
        stages = stages.with_gold_in_last()
    return plan.scaled_to(gold + len(stages.answers), is_all_gold), stages


def _new_job(plan: Plan, corpus: Corpus, stages: Stages, folder: Path, group: ProcessGroup) -> Job:
    """Builds an untrained tagger, and gives it the first stage's data."""
    if plan.start is not None:
        vocab = Vocabulary.load(plan.start.folder / "vocabulary")
    else:
        vocab = plan.build_vocabulary(stages.splits, stages.answers_with_news())
    seed = group.gather(seed_everything(plan.experiment.settings.seeds))[0]
    model = plan.new_model(vocab)
    is_untrained = plan.start is None and model.initializer is None
    if is_untrained and model.scores_votes_directly and stages.has_few_votes():
        model.start_from_outside()
    tagger = Tagger(model, plan.experiment.reader, plan.validation_loader)
    tagger.labeller = corpus.labeller
    _check_types(tagger.tag_set.entity_types, corpus, stages)
    has_label_model = stages.first[0].posterior and corpus.has_votes()
    return Job(
        tagger=tagger,
        train=stages.first,
        validation=stages.splits.get("dev", []),
        loader=plan.loader,
        folder=folder,
        seed=seed,
        relabel=partial(relabel, corpus, group) if has_label_model else None,
        group=group,
    )


def _check_types(types: list[str], corpus: Corpus, stages: Stages) -> None:
    """Refuses data without any entity, and answers with a type that the tagger lacks."""
    experiment = corpus.experiment
    has_entities = any(example.spans for example in stages.last) or corpus.marks_entities()
    if not (types and has_entities):
        raise DataError(
            f"No rule, gold or correction marks an entity in {experiment.settings.paths['train']}, "
            "so there is nothing to learn. Add rules, or correct some sentences with `wiser review`."
        )
    problem = "the tagger that training starts from has no type '{}'."
    experiment.answers.check_types(types, experiment.renamed_types, problem)
