"""A trained model writes the posterior dataset that a smaller one trains on."""

import hashlib
import logging
from collections.abc import Iterator
from pathlib import Path

from wiser_ext.core.groups import in_groups
from wiser_ext.core.progress import Heartbeat
from wiser_ext.core.storage import write_json
from wiser_ext.documents.document import Document
from wiser_ext.documents.posterior_dataset import write_posterior_dataset
from wiser_ext.documents.terms.concepts import CONCEPTS_FILE
from wiser_ext.documents.values.declared import VALUES_FILE
from wiser_ext.documents.writers import jsonl_lines
from wiser_ext.taggers.inference.base import BaseTagger
from wiser_ext.taggers.teacher import taught, teachers_digest
from wiser_ext.tasks.experiment import Experiment
from wiser_ext.tasks.run import METRICS
from wiser_ext.tasks.staging import staged_labels
from wiser_ext.tasks.supervision import Teacher

logger = logging.getLogger(__name__)

_DOCUMENTS_AT_ONCE = 500


def teachers_inputs(
    experiment: Experiment, teacher: Teacher, tagger: BaseTagger, with_test: bool
) -> dict[str, str]:
    """Digests of what the teacher's labels are made from."""
    texts = hashlib.sha256()
    for split in experiment.given_paths(with_test):
        for line in jsonl_lines(experiment.stream(split)):
            texts.update(f"{split} {line}".encode())
    return {
        "the teacher": teachers_digest(teacher.archive, tagger),
        "the text": texts.hexdigest(),
    }


def write_teachers_labels(
    experiment: Experiment, teacher: Teacher, tagger: BaseTagger, with_test: bool, folder: Path
) -> None:
    logger.info("The teacher %s labels the training text.", teacher.archive)
    with staged_labels(folder) as staging:
        for split in experiment.given_paths(with_test):
            documents = experiment.stream(split)
            write_posterior_dataset(
                _labelled(tagger, documents, split == "train"),
                staging / f"{split}.parquet",
                experiment.tokenizer_settings,
            )
        tagger.concepts.save(staging / CONCEPTS_FILE)
        tagger.value_types.save(staging / VALUES_FILE)
        write_json(staging / METRICS, {"teacher": teacher.archive})


def _labelled(tagger: BaseTagger, documents: Iterator[Document], is_training: bool) -> Iterator[Document]:
    """Other splits are scored on their gold, and need the teacher only where they have none."""
    heartbeat = Heartbeat()
    done = 0
    for group in in_groups(documents, _DOCUMENTS_AT_ONCE):
        is_needed = is_training or any(document.spans is None for document in group)
        if is_needed:
            yield from taught(tagger, group)
        else:
            yield from (document.replace(tag_votes={}, link_votes={}) for document in group)
        done += len(group)
        heartbeat.log("Documents labelled: %d", done)
