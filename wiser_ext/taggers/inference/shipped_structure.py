"""The `Structure` of a model that is shipped. It reads that model's own word vectors."""

import heapq
from collections.abc import Iterable, Sequence
from pathlib import Path

from wiser_ext.answers.sentences import chance_of
from wiser_ext.core.progress import with_progress
from wiser_ext.documents.document import Document
from wiser_ext.documents.parts import by_tokens
from wiser_ext.learner.evidence import Evidence
from wiser_ext.learner.structure.model import STRUCTURE_FILE, Structure
from wiser_ext.taggers.inference.base import VECTORS_AT_ONCE, BaseTagger

_MOST_TOKENS_OF_LESSONS = 80_000
_WEIGHT_OF_AN_ANSWER = 4.0  # Beside a model's label.


def structure_in(folder: Path) -> Structure | None:
    """That of an unpacked archive, an export or a folder of labels. A flat model has none."""
    return Structure.load(folder / STRUCTURE_FILE) if (folder / STRUCTURE_FILE).exists() else None


def sentence_runs(document: Document, teacher: Structure | None) -> list[tuple[int, int]]:
    """The bounds of passages that are long enough for every type of relation, and cut no span."""
    relations = teacher.schema.active_relations if teacher else []
    window = max((relation.window for relation in relations), default=1)
    marked = document.verdict.spans if document.verdict else ()
    sentences = document.without_breaks_in([*marked, *(document.predicted_spans or [])]).sentences()
    runs = (sentences[first : first + window] for first in range(0, len(sentences), window))
    return [(run[0][0], run[-1][1]) for run in runs]


def sample_of(passages: Iterable[Document], teacher: Structure) -> list[Document]:
    """Some from all over the text, which alone are kept in memory.

    One without a span teaches nothing of attributes and relations, but it does of where spans lie.
    """
    kept: list[tuple[float, int, Document]] = []
    tokens = 0
    for number, passage in enumerate(passages):
        if passage.verdict and (passage.verdict.spans or teacher.nesting is not None):
            heapq.heappush(kept, (chance_of(passage.tokens), number, passage))
            tokens += len(passage.tokens)
        while tokens > _MOST_TOKENS_OF_LESSONS and len(kept) > 1:
            tokens -= len(heapq.heappop(kept)[2].tokens)
    return [passage for _, _, passage in sorted(kept)]


def fit_structure(
    tagger: BaseTagger, teacher: Structure, labelled: Sequence[Document], answered: Sequence[Document]
) -> Structure:
    """Fits one for a trained tagger, on passages with verdicts. It keeps the teacher's built-in rules."""
    passages = [*labelled, *answered]
    lessons = []
    for group in with_progress(list(by_tokens(passages, VECTORS_AT_ONCE)), "Learning the structure"):
        for passage, tagged in zip(group, tagger.evidence(group), strict=True):
            # In half precision, since the vectors of all lessons are in memory at once.
            vectors = None if tagged.vectors is None else tagged.vectors.astype("float16")
            lessons.append(Evidence(tagged.sentence.replace(verdict=passage.verdict), vectors))
    weights = [1.0] * len(labelled) + [_WEIGHT_OF_AN_ANSWER] * len(answered)
    return teacher.refitted(lessons, weights)
