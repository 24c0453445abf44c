"""Runs a review without a person: a file's gold answers, or the sentences are only listed."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from wiser_ext.answers.records import Correction, append_records, matches_in, read_corrections, record_of
from wiser_ext.core.errors import WiserError
from wiser_ext.core.paths import StrPath
from wiser_ext.core.progress import with_progress
from wiser_ext.documents.document import Document
from wiser_ext.documents.encoders.devices import on_device
from wiser_ext.documents.output_guard import check_output
from wiser_ext.documents.parts import key_of, part_of
from wiser_ext.documents.readers import read_documents
from wiser_ext.documents.records import from_record
from wiser_ext.documents.tokens.tokenizers import WhitespaceTokenizer
from wiser_ext.learner.vectors import SentenceEncoder
from wiser_ext.workflows.reviewing.files import Review, reader_like
from wiser_ext.workflows.reviewing.loop import Loop
from wiser_ext.workflows.reviewing.queue import ONE_RANDOM_IN
from wiser_ext.workflows.reviewing.sentences import Sentences


def rank_sentences(
    serialization_dir: StrPath, budget: int, corrections: StrPath | None = None, seed: int = 0
) -> list[Document]:
    """The sentences to correct next: by turns one that is most in doubt, and a random one.

    Args:
        serialization_dir: A task, or the folder of `label` or `train`.
        budget: How many to give.
        corrections: A file of sentences that are corrected already. They are learned from, and left out.
        seed: Of the random choice.

    Returns:
        Each sentence with its suggested spans, and with "disputed" or "random" as `metadata["chosen"]`.

    Examples:
        >>> [sentence.metadata["chosen"] for sentence in rank_sentences("runs/demo", 2)]
        ['disputed', 'random']
    """
    review = Review(serialization_dir, corrections)
    loop, listed = Loop(Sentences(review.labels_to_show), review.encoder, seed), list[Document]()
    loop.tell(_corrections_in(review.corrections))
    loop.skipped = keys = set[str]()
    with on_device(review.device):
        while len(listed) < budget:
            loop.catch_up()
            if (found := loop.next(at_random=len(listed) % ONE_RANDOM_IN == 1)) is None:
                break
            keys.add(found[0].key)
            alone, spans = loop.sentences.alone(found[0]), loop.suggested(found[0])
            listed.append(alone.replace(predicted_spans=spans, metadata={"chosen": found[1]}))
    return listed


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
    check_output(review.corrections, [oracle])
    gold = read_documents(oracle, reader=reader_like(review.config))
    simulation = Simulation(
        review.labels_to_show, review.encoder, gold, seed, _corrections_in(review.corrections)
    )
    with on_device(review.device):
        for record in simulation.records(budget):
            append_records(review.corrections, [review.with_new_types(record)])
    return review.corrections


class Simulation:
    def __init__(
        self,
        labels: Path,
        encoder: SentenceEncoder | None,
        gold: Sequence[Document],
        seed: int,
        answered: Mapping[str, Correction],
    ) -> None:
        sentences = Sentences(labels, ["train", "dev"])
        self.gold, self._answered = _gold_of(sentences, gold), answered
        # Where the training text has most of the gold, the dev split stays unseen.
        in_train = {key for key in self.gold if sentences.is_in_first_split(sentences.by_key[key])}
        self.asked = in_train if 2 * len(in_train) > len(self.gold) else set(self.gold)
        self.loop = Loop(sentences, encoder, seed, self.asked)
        self.loop.tell(answered)

    def records(self, budget: int) -> Iterator[dict[str, Any]]:
        loop = self.loop
        if (left := loop.count_waiting()) < budget:
            raise WiserError(
                f"The oracle has gold for only {left} sentences of the folder that are not corrected yet. "
                "Lower --budget, or give the file that the folder was labelled from."
            )
        loop.catch_up()
        for _ in with_progress(range(budget), "Answering"):
            found = loop.next()
            assert found is not None
            (sentence, chosen), suggested = found, loop.suggested(found[0])
            # As in the page, the last answer is learned while the person reads this sentence.
            loop.catch_up()
            alone = loop.sentences.alone(sentence)
            spans = self.gold[sentence.key].spans_on(alone.tokens)
            record = record_of(alone, spans, chosen=chosen, suggested=suggested, simulated=True)
            correction = Correction(from_record(record, "", WhitespaceTokenizer()), 0)
            self._answered = {**self._answered, sentence.key: correction}
            loop.tell(self._answered)
            yield record


def _corrections_in(path: Path) -> dict[str, Correction]:
    return {one.key: one for one in read_corrections(path)} if path.exists() else {}


def _gold_of(sentences: Sentences, documents: Sequence[Document]) -> dict[str, Correction]:
    """For each sentence whose text the oracle has, also if it cuts that into other sentences."""
    gold = [
        one.replace(predicted_spans=one.spans, tag_votes={}, link_votes={}, posterior=None)
        for one in documents
        if one.spans is not None
    ]
    places: dict[str, tuple[Document, int, int]] = {}
    for document in gold:
        for start, end in document.sentences():
            if (key := key_of(document.tokens[start:end])) in sentences.by_key:
                places.setdefault(key, (document, start, end))
    others = [one for key, one in sentences.by_key.items() if key not in places]
    for match in matches_in([Correction(Document("", [one.key]), 0) for one in others], gold):
        places.setdefault(match.key, (gold[match.document], match.start, match.end))
    parts = {key: part_of(*place) for key, place in places.items()}
    return {key: Correction(part.replace(spans=part.predicted_spans), 0) for key, part in parts.items()}
