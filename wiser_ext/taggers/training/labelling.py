"""The generative step of a training run, under either trainer."""

from pathlib import Path

from wiser_ext.core.errors import RuleError
from wiser_ext.core.parallel.pool import Workers
from wiser_ext.core.paths import relative_path
from wiser_ext.documents.document import Document
from wiser_ext.documents.encoders.devices import on_device
from wiser_ext.documents.parts import by_tokens
from wiser_ext.posteriors.step import RunLabels, write_labels
from wiser_ext.rules.base import name_of
from wiser_ext.rules.stored import HOW_TO_DECLARE, python_rules
from wiser_ext.rules.structure import StructureRule
from wiser_ext.taggers.inference.labeller import Labeller
from wiser_ext.taggers.inference.loading import load_tagger
from wiser_ext.taggers.training.teachers_labels import teachers_inputs, write_teachers_labels
from wiser_ext.tasks.experiment import Experiment
from wiser_ext.tasks.run import LABELS, METRICS, Run

_TEACHING = "the teacher's labelling"
_TOKENS_TO_TRY = 20_000


def label_for_training(
    experiment: Experiment,
    run: Run,
    with_test: bool,
    workers: Workers = Workers(),
    recover: bool = False,
    milestone_folder: Path | None = None,
) -> RunLabels | None:
    """Gives None if the config needs no labels.

    Rules and the label model run every time: they are quick beside training, and may read anything.
    """
    folder = run.folder / LABELS
    is_whole = (folder / METRICS).exists()
    teacher = experiment.supervision.teacher
    if teacher is not None:
        tagger = load_tagger(teacher.archive, trust_rules=teacher.trust_rules)
        inputs = teachers_inputs(experiment, teacher, tagger, with_test)
        if not (run.is_current(_TEACHING, inputs) and is_whole):
            run.record(_TEACHING, None)
            write_teachers_labels(experiment, teacher, tagger, with_test, folder)
            run.record(_TEACHING, inputs)
        return RunLabels(folder)
    run.record(_TEACHING, None)
    if not experiment.needs_labelling():
        run.discard_labels()
        return None
    return write_labels(experiment, with_test, folder, workers, recover, milestone_folder)


def check_rules_travel(experiment: Experiment, labels: Path) -> None:
    """Runs the stored Python rules in an empty folder, where they must vote as they do in the project."""
    supervision = experiment.supervision
    in_python = python_rules(supervision.loaded_rules)
    names = [name_of(rule) for rule in in_python if not isinstance(rule, StructureRule)]
    if not names:
        return
    documents = next(by_tokens(experiment.stream("train"), _TOKENS_TO_TRY), [])
    with on_device(experiment.cuda_device):
        in_project = supervision.try_rules(documents)
    try:
        labeller = Labeller(labels, trust_rules=True, cuda_device=experiment.cuda_device)
        in_archive = labeller.rules.apply(documents)
    except RuleError as error:
        fix = "" if "cannot be stored" in str(error) or HOW_TO_DECLARE in str(error) else f" {HOW_TO_DECLARE}"
        raise RuleError(
            f"The tagger reads the rules' votes, and its archive could not run them. {error}{fix}"
        ) from None
    opened_directly = {read.path for read in labeller.rules.reads if read.reader is None}
    outside = sorted(opened_directly & supervision.project_files())
    if outside:
        raise RuleError(
            f"Python rules name {', '.join(relative_path(path, '.') for path in outside[:5])} by a path of "
            f"this machine, which an archive must not read. {HOW_TO_DECLARE}"
        )
    for document, copy in zip(in_project, in_archive, strict=True):
        _check_same_votes(document, copy, names)


def _check_same_votes(in_project: Document, in_archive: Document, rules: list[str]) -> None:
    project_votes = in_project.tag_votes | in_project.link_votes
    archive_votes = in_archive.tag_votes | in_archive.link_votes
    for rule in rules:
        if project_votes.get(rule) != archive_votes.get(rule):
            raise RuleError(
                f"Away from your project, the rule '{rule}' votes differently on document '{in_project.id}', "
                f"so an archive would not give the spans that are scored. {HOW_TO_DECLARE} "
                "Keep what a rule learns in its own attributes, and use no random numbers."
            )
