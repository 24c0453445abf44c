"""A model as a teacher, whether of `wiser distil` or of a config that names one."""

from collections.abc import Sequence

from wiser_ext.core.cache import content_key
from wiser_ext.core.paths import StrPath
from wiser_ext.core.user_files import file_stamp
from wiser_ext.documents.document import Document
from wiser_ext.sequences.posterior import Posterior
from wiser_ext.sequences.spans import without_overlaps
from wiser_ext.sequences.tag_set import TagSet
from wiser_ext.taggers.inference.base import BaseTagger
from wiser_ext.taggers.inference.loading import model_files


def teachers_digest(archive: StrPath, teacher: BaseTagger) -> str:
    """It changes with all that the teacher's spans depend on, beside the text."""
    return content_key([file_stamp(str(file)) for file in (*teacher.files, *model_files(archive))])


def taught(teacher: BaseTagger, documents: Sequence[Document]) -> list[Document]:
    """The documents with the teacher's spans, and with the posterior that a student is to learn.

    The doubts of a label model that has had no answers are not calibrated, so its spans count as certain.
    """
    tagged = teacher.predict(documents, marginals=teacher.is_calibrated)
    return [
        document.replace(tag_votes={}, link_votes={}, posterior=document.posterior or _certain(document))
        for document in tagged
    ]


def _certain(document: Document) -> Posterior:
    spans = without_overlaps(document.predicted_spans or [])
    tag_set = TagSet(sorted({span.label for span in spans}), "BIO")
    return Posterior.certain(tag_set, tag_set.encode(spans, len(document.tokens)))
