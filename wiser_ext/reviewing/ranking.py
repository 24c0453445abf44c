"""Chooses the sentences of a folder to correct, and can answer in a person's place from a file with gold."""

import itertools
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from wiser_ext.core.errors import WiserError
from wiser_ext.core.paths import StrPath, expand_path
from wiser_ext.corrections.records import (
    Correction,
    append_records,
    matches_in,
    read_corrections,
    record_of,
)
from wiser_ext.documents.document import Document
from wiser_ext.documents.output_guard import check_output
from wiser_ext.documents.parts import part_of
from wiser_ext.documents.readers import read_documents
from wiser_ext.reviewing.files import Review
from wiser_ext.reviewing.queue import Doubts, Sentence, conflicts_in, doubt_of, ranked, sentences_of
from wiser_ext.runs.run import Run
from wiser_ext.sequences.spans import Span
from wiser_ext.workflows.workbench import Labels, open_labels

if TYPE_CHECKING:
    from wiser_ext.inference.network_tagger import Tagger


def rank_sentences(
    serialization_dir: StrPath, budget: int, corrections: StrPath | None = None, seed: int = 0
) -> list[Document]:
    """The sentences to correct first: by turns one that rules, text and tagger dispute, and a random one.

    Args:
        serialization_dir: A task, or the folder of `label` or `train`.
        budget: How many to give.
        corrections: A file of sentences that are corrected already, and are left out.
        seed: Of the random choice.

    Returns:
        Each sentence with the label model's spans, and with "disputed" or "random" as `metadata["chosen"]`.

    Examples:
        >>> [sentence.metadata["chosen"] for sentence in rank_sentences("runs/demo", 2)]
        ['disputed', 'random']
    """
    review = Review(serialization_dir, corrections)
    labels = open_labels(review.run)
    queue = ranked(sentences_of(labels.train), doubts_of(review, labels), keys_in(review.corrections), seed)
    return [one.alone().replace(metadata={"chosen": one.chosen}) for one in itertools.islice(queue, budget)]


def simulate_review(
    serialization_dir: StrPath,
    oracle: StrPath,
    budget: int,
    corrections: StrPath | None = None,
    seed: int = 0,
) -> Path:
    """Adds simulated corrections to a file: gold answers for the sentences that a person would be shown.

    Args:
        serialization_dir: A task, or the folder of `label` or `train`.
        oracle: A file with gold for sentences of the folder's training or dev split.
        budget: How many records to add.
        corrections: The file to add them to. The default is the one that the config names.
        seed: Of the random choice.

    Returns:
        That file.

    Examples:
        >>> len(read_documents(simulate_review("runs/demo", "data/sample/dev.jsonl", 10, "simulated.jsonl")))
        10
    """
    review = Review(serialization_dir, corrections)
    target, labels = review.corrections, open_labels(review.run)
    check_output(target, [oracle])
    gold = [document for document in read_documents(oracle) if document.spans is not None]
    doubts = doubts_of(review, labels)
    append_records(target, simulated_records(labels, gold, budget, keys_in(target), seed, doubts))
    return target


def simulated_records(
    labels: Labels, gold: Sequence[Document], budget: int, done: Collection[str], seed: int, doubts: Doubts
) -> list[dict[str, object]]:
    sentences = sentences_of(labels.train + labels.dev)
    answers = _answers(sentences, gold)
    if len(left := answers.keys() - done) < budget:
        raise WiserError(
            f"The oracle has gold for only {len(left)} sentences of the folder that are not corrected yet. "
            "Lower --budget, or give the file that the folder was labelled from."
        )
    queue = ranked({key: sentences[key] for key in answers}, doubts, done, seed)
    return [
        record_of(*one[:3], answers[one.key], chosen=one.chosen, simulated=True)
        for one in itertools.islice(queue, budget)
    ]


def keys_in(corrections: StrPath | None) -> set[str]:
    if corrections is None or not expand_path(corrections).exists():
        return set()
    return {correction.key for correction in read_corrections(corrections)}


def doubts_of(review: Review, labels: Labels) -> Doubts:
    """A task's tagger helps, as does that of the run under review."""
    if not (review.has_tagger and Run(review.tagger).archive.exists()):
        return doubts_by(None)
    from wiser_ext.inference.network_tagger import load_archive

    tagger = load_archive(review.tagger, without_rules=True)  # It is the second opinion.
    return doubts_by(tagger if tagger.tag_set.entity_types == labels.model.tag_set.entity_types else None)


def doubts_by(tagger: "Tagger | None") -> Doubts:
    """From the rules' conflicts, the label model's own doubt, and the tagger's dissent."""

    def doubts(sentences: Sequence[Document]) -> list[np.ndarray]:
        found = [np.maximum(doubt_of(sentence, sentence), conflicts_in(sentence)) for sentence in sentences]
        if tagger is None:
            return found
        by_tagger = map(doubt_of, sentences, tagger.predict(sentences, marginals=True))
        return [0.75 * first + 0.25 * second for first, second in zip(by_tagger, found, strict=True)]

    return doubts


def _answers(sentences: dict[str, Sentence], gold: Sequence[Document]) -> dict[str, list[Span]]:
    """Each sentence's gold, wherever the oracle has its text."""
    asked = {key: Correction(sentence.alone(), 0) for key, sentence in sentences.items()}
    found = {key: sentence[:3] for key, sentence in sentences_of(gold).items() if key in asked}
    for match in matches_in([one for key, one in asked.items() if key not in found], gold):
        found.setdefault(match.key, (gold[match.document], match.start, match.end))
    answers = {}
    for key, (document, start, end) in found.items():
        part = part_of(
            document.replace(predicted_spans=document.spans, tag_votes={}, link_votes={}), start, end
        )
        answers[key] = Correction(part.replace(spans=part.predicted_spans), 0).spans_on(
            asked[key].document.tokens
        )
    return answers
