"""The generative step of a training run, under either trainer."""

import logging
from pathlib import Path

from wiser_ext.core.errors import RuleError
from wiser_ext.core.parallel.pool import Workers
from wiser_ext.core.paths import relative_path
from wiser_ext.documents.encoders.devices import on_device
from wiser_ext.documents.parts import by_tokens
from wiser_ext.posteriors.step import write_labels
from wiser_ext.rules.base import name_of
from wiser_ext.rules.stored import HOW_TO_DECLARE, python_rules
from wiser_ext.taggers.inference.labeller import Labeller
from wiser_ext.taggers.training.teacher import teachers_inputs, write_teachers_labels
from wiser_ext.tasks.experiment import Experiment
from wiser_ext.tasks.run import LABELS, METRICS, Run

logger = logging.getLogger(__name__)

_TEACHING = "the teacher's labelling"
_TOKENS_TO_TRY = 20_000


def label_for_training(
    experiment: Experiment, run: Run, with_test: bool, workers: Workers = Workers(), recover: bool = False
) -> Path | None:
    """Gives the folder of the labels, or None if the config needs none.

    Rules and the label model run every time: they are quick beside training, and may read anything.
    """
    folder = run.folder / LABELS
    is_whole = (folder / METRICS).exists()
    if is_whole and run.has_no_digests:
        return folder  # Only --recover leaves them there.
    if (teacher := experiment.supervision.teacher) is not None:
        inputs = teachers_inputs(experiment, teacher, with_test)
        if not (run.is_current(_TEACHING, inputs) and is_whole):
            run.record(_TEACHING, None)
            write_teachers_labels(experiment, teacher, with_test, folder)
            run.record(_TEACHING, inputs)
        return folder
    run.record(_TEACHING, None)
    if not experiment.needs_labelling():
        run.discard_labels()
        return None
    metrics = write_labels(experiment, with_test, folder, workers, recover).metrics
    if (score := metrics.get("validation_f1-measure-overall")) is not None:
        logger.info("The labels' own F1 on the validation data is %.4f.", score)
    return folder


def check_rules_travel(experiment: Experiment, labels: Path) -> None:
    """Runs the stored Python rules in an empty folder, where they must vote as they do in the project."""
    supervision = experiment.supervision
    if not (names := list(map(name_of, python_rules(supervision.loaded_rules)))):
        return
    documents = next(by_tokens(experiment.stream("train"), _TOKENS_TO_TRY), [])
    with on_device(experiment.cuda_device):
        expected = supervision.try_rules(documents)
    try:
        labeller = Labeller(labels, trust_rules=True, cuda_device=experiment.cuda_device)
        found = labeller.rules.apply(documents)
    except RuleError as error:
        fix = "" if "cannot be stored" in str(error) or HOW_TO_DECLARE in str(error) else f" {HOW_TO_DECLARE}"
        raise RuleError(
            f"The tagger reads the rules' votes, and its archive could not run them. {error}{fix}"
        ) from None
    own = {read.path for read in labeller.rules.reads if read.reader is None}
    if outside := sorted(own & supervision.project_files()):
        raise RuleError(
            f"Python rules name {', '.join(relative_path(path, '.') for path in outside[:5])} by a path of "
            f"this machine, which an archive must not read. {HOW_TO_DECLARE}"
        )
    for here, there in zip(expected, found, strict=True):
        votes, others = here.tag_votes | here.link_votes, there.tag_votes | there.link_votes
        for rule in (rule for rule in names if votes.get(rule) != others.get(rule)):
            raise RuleError(
                f"Away from your project, the rule '{rule}' votes differently on document '{here.id}', so an "
                "archive would not give the spans that are scored. "
                f"{HOW_TO_DECLARE} Keep what a rule learns in "
                "its own attributes, and use no random numbers."
            )
