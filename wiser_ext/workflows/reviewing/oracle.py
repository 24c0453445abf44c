"""Runs a review without a person: a file's gold answers, or the sentences are only listed."""

import bisect
from collections.abc import Iterator, Sequence
from pathlib import Path

from wiser_ext.answers.answer import Answer, annotations_of, new_answer
from wiser_ext.answers.letters import Letters, TextIndex
from wiser_ext.core.errors import WiserError
from wiser_ext.core.paths import StrPath
from wiser_ext.core.progress import with_progress
from wiser_ext.documents.document import Document
from wiser_ext.documents.encoders.devices import on_device
from wiser_ext.documents.output_guard import check_output
from wiser_ext.documents.readers import read_documents
from wiser_ext.documents.renaming import with_renamed_gold
from wiser_ext.learner.vectors import SentenceEncoder
from wiser_ext.sequences.spans import Span, without_overlaps
from wiser_ext.workflows.reviewing.files import Review, reader_like
from wiser_ext.workflows.reviewing.loop import Asker, Loop, Question
from wiser_ext.workflows.reviewing.queue import ONE_RANDOM_IN
from wiser_ext.workflows.reviewing.sentences import Sentence, Sentences

_SHORTEST_PART = (
    30  # A shorter text has gold only as a whole sentence, since it may be part of quite another.
)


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
    loop = Loop(review.sentences(), review.encoder, seed)
    loop.tell(review.answers.current, types=[])
    listed_keys = set[str]()
    loop.asker = Asker(left_out=listed_keys)
    listed: list[Document] = []
    with on_device(review.device):
        while len(listed) < budget:
            loop.catch_up()
            question = loop.next(at_random=len(listed) % ONE_RANDOM_IN == 1)
            if question is None:
                break
            listed_keys.add(question.sentence.key)
            alone = loop.sentences.alone(question.sentence)
            spans = loop.suggested(question.sentence)
            listed.append(alone.replace(predicted_spans=spans, metadata={"chosen": question.chosen}))
    return listed


def simulate_review(
    serialization_dir: StrPath,
    oracle: StrPath,
    budget: int,
    corrections: StrPath | None = None,
    seed: int = 0,
    annotator: str | None = None,
) -> Path:
    """Adds simulated corrections to a file: gold answers for the sentences that a person would be shown.

    Args:
        serialization_dir: A task, or the folder of `label` or `train`.
        oracle: A file with gold for sentences of the folder's training or dev split.
        budget: How many records to add.
        corrections: The file to add them to. The default is the one that the config names.
        seed: Of the random choice.
        annotator: The name to answer under. The sentences are then those of one member of a team.

    Returns:
        That file.

    Examples:
        >>> len(read_documents(simulate_review("runs/demo", "data/sample/dev.jsonl", 10, "simulated.jsonl")))
        10
    """
    review = Review(serialization_dir, corrections, annotator=annotator)
    check_output(review.corrections, [oracle])
    sentences = review.sentences(["train", "dev"])
    gold = read_documents(oracle, reader=reader_like(review.config))
    gold = [with_renamed_gold(document, sentences.new_names) for document in gold]
    types = review.schema_file.read([*sentences.types, *types_in(gold)]).names
    earlier = review.answers.current
    simulation = Simulation(sentences, review.encoder, gold, seed, earlier, types, review.annotator)
    try:
        with on_device(review.device):
            for answer in simulation.answers(budget, colleagues=review if annotator else None):
                review.answers.add(answer)
    finally:
        review.screens.release()
    return review.corrections


def types_in(gold: Sequence[Document]) -> list[str]:
    return sorted({span.label for document in gold for span in document.spans or []})


class Simulation:
    """A person who knows the gold, and looks for all of `types`. The default is the gold's and the rules'."""

    def __init__(
        self,
        sentences: Sentences,
        encoder: SentenceEncoder | None,
        gold: Sequence[Document],
        seed: int,
        earlier: Sequence[Answer] = (),
        types: Sequence[str] | None = None,
        annotator: str | None = None,
    ) -> None:
        self.gold = Gold(sentences, gold)
        self._given = list(earlier)
        self._types = sorted({*sentences.types, *types_in(gold)}) if types is None else types
        known = {sentence for sentence in sentences.all if self.gold.source_of(sentence)}
        # Where the training text has most of the gold, the dev split stays unseen.
        in_train = set(filter(sentences.is_in_first_split, known))
        self._asked = in_train if 2 * len(in_train) > len(known) else known
        self.loop = Loop(sentences, encoder, seed, self._asked.__contains__, annotator)
        self.loop.tell(self._given, self._types)

    def answers(self, budget: int, colleagues: Review | None = None) -> Iterator[Answer]:
        """Others may be answering in `colleagues` meanwhile. Each answer is then to be added there."""
        loop = self.loop
        loop.catch_up()
        left = sum(1 for _ in loop.unanswered()) + sum(1 for _ in loop.rechecks())
        if left < budget:
            raise WiserError(
                f"The oracle has gold for only {left} sentences of the folder that are not corrected yet. "
                "Lower --budget, or give the file that the folder was labelled from."
            )
        for _ in with_progress(range(budget), "Answering"):
            question = loop.next() if colleagues is None else self._next_beside(colleagues)
            if question is None:
                raise WiserError("Colleagues have answered the rest of the sentences. Lower --budget.")
            suggested = loop.suggested(question.sentence)
            # As in the page, the last answer is learned while the person reads this sentence.
            loop.catch_up()
            answer = self._answer(question, suggested)
            if colleagues is None:
                self._given = [*self._given, answer]
                loop.tell(self._given, self._types)
            yield answer

    def _next_beside(self, colleagues: Review) -> Question | None:
        loop = self.loop
        annotator = loop.asker.name
        with colleagues.screens.locked_for(annotator):
            loop.tell(colleagues.answers.current, self._types)
            loop.asker = Asker(annotator, colleagues.screens.of_colleagues(annotator))
            question = loop.next()
            colleagues.screens.show(annotator, "asked", [question.sentence] if question else [])
        return question

    def _answer(self, question: Question, suggested: Sequence[Span]) -> Answer:
        sentence = question.sentence
        annotator = self.loop.asker.name
        types = question.types or self._types
        passage = self.loop.sentences.alone(sentence)
        spans = [span for span in self.gold.spans_in(sentence) if span.label in types]
        return new_answer(
            passage,
            annotations_of(passage, spans),
            types,
            self.loop.sentences.place_of(sentence),
            annotations_of(passage, [span for span in suggested if span.label in types]),
            [answer.id for answer in self.loop.standing.answers_on(sentence, annotator)],
            annotator,
            chosen=question.chosen,
            simulated=True,
        )


class Gold:
    """Finds a sentence's gold: in the same document if the file has that, and otherwise by its text."""

    def __init__(self, sentences: Sentences, documents: Sequence[Document]) -> None:
        self._sentences = sentences
        labelled = [
            Letters.of(document, with_gold=True) for document in documents if document.spans is not None
        ]
        self._index = TextIndex(labelled)
        self._by_digest = {letters.digest: letters for letters in reversed(labelled)}
        self._by_digest_and_id = {(letters.digest, letters.id): letters for letters in labelled}

    def source_of(self, sentence: Sentence) -> tuple[Letters, int] | None:
        """A labelled document, and the letter at which the sentence starts in it."""
        document = self._sentences.letters[sentence.row]
        same = self._by_digest_and_id.get((document.digest, document.id)) or self._by_digest.get(
            document.digest
        )
        if same is not None:
            return same, self._sentences.letter_range(sentence)[0]
        if source := next(self._index.sentences_that_are(sentence.key), None):
            return source
        if len(sentence.key) < _SHORTEST_PART:
            return None
        return next(((other, starts[0]) for other, starts in self._index.uses_of(sentence.key)), None)

    def spans_in(self, sentence: Sentence) -> list[Span]:
        """Each takes all the sentence's tokens that it touches."""
        source = self.source_of(sentence)
        if source is None:
            return []
        labelled, first = source
        letters = self._sentences.letters[sentence.row]
        start, end = self._sentences.letter_range(sentence)
        bounds = letters.bounds[sentence.start : sentence.end + 1]
        spans = []
        for span in labelled.gold or []:
            left = max(labelled.bounds[span.start] - first + start, start)
            right = min(labelled.bounds[span.end] - first + start, end)
            if left < right:
                spans.append(
                    Span(bisect.bisect_right(bounds, left) - 1, bisect.bisect_left(bounds, right), span.label)
                )
        return without_overlaps(spans)
