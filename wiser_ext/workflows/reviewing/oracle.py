"""Runs a review without a person: a file's gold answers, or the sentences are only listed."""

import bisect
from collections import ChainMap
from collections.abc import Iterator, Sequence
from pathlib import Path

from wiser_ext.answers.answer import Answer, annotations_of, new_answer
from wiser_ext.answers.letters import Letters, TextIndex
from wiser_ext.answers.schema import Schema
from wiser_ext.answers.structure_in_use import StructureInUse
from wiser_ext.core.errors import WiserError
from wiser_ext.core.paths import StrPath
from wiser_ext.core.progress import with_progress
from wiser_ext.documents.document import Document
from wiser_ext.documents.encoders.devices import on_device
from wiser_ext.documents.output_guard import check_output
from wiser_ext.documents.readers import read_documents
from wiser_ext.documents.renaming import with_renamed_gold
from wiser_ext.documents.structure import relations_of
from wiser_ext.learner.vectors import SentenceEncoder
from wiser_ext.sequences.marks import Marks
from wiser_ext.sequences.spans import Span, without_overlaps
from wiser_ext.sequences.verdict import Verdict, has_overlaps
from wiser_ext.workflows.reviewing.files import Review, reader_like
from wiser_ext.workflows.reviewing.loop import Asker, Loop, Question
from wiser_ext.workflows.reviewing.queue import ONE_RANDOM_IN
from wiser_ext.workflows.reviewing.rechecks import unchecked_details
from wiser_ext.workflows.reviewing.sentences import Sentence, Sentences

_SHORTEST_PART = (
    30  # A shorter text has gold only as a whole sentence, since it may be part of quite another.
)
# Gold does not wait for a suggestion, so the structure is fitted more seldom than for a person.
_SHARE_BEFORE_A_FIT = 1.0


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
    loop.tell(review.answers.current, Schema())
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
            spans = loop.suggested(question.sentence).predicted_spans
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
        budget: How many sentences to answer. Each is a record, unless a relation type has a wider window.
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
    used = [*sentences.types, *types_in(gold)]
    schema = review.schema_file.read(used)
    if (with_gold := StructureInUse(gold).added_to(schema)) != schema:
        # A few answers would not tell how wide a window is, nor which choice is the usual one.
        schema = review.schema_file.change(lambda _: with_gold, used)
    earlier = review.answers.current
    simulation = Simulation(sentences, review.encoder, gold, seed, earlier, schema, review.annotator)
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
    """A person who knows the gold, and looks for all that `schema` has.

    The default has the rules' types, and the types, attributes and relations of the gold.
    """

    def __init__(
        self,
        sentences: Sentences,
        encoder: SentenceEncoder | None,
        gold: Sequence[Document],
        seed: int,
        earlier: Sequence[Answer] = (),
        schema: Schema | None = None,
        annotator: str | None = None,
    ) -> None:
        self._given = list(earlier)
        types = sorted({*sentences.types, *types_in(gold)})
        self._schema = schema or StructureInUse(gold).added_to(Schema().knowing(types))
        if self._schema.has_structure:  # That also gives "no" to the spans that lack a rare attribute.
            gold = [with_renamed_gold(document, self._schema.new_names) for document in gold]
        self.gold = Gold(sentences, gold)
        known = {sentence for sentence in sentences.all if self.gold.source_of(sentence)}
        # Where the training text has most of the gold, the dev split stays unseen.
        in_train = set(filter(sentences.is_in_first_split, known))
        self._asked = in_train if 2 * len(in_train) > len(known) else known
        self.loop = Loop(sentences, encoder, seed, self._may_ask, annotator)
        self.loop.structuring.share_before_a_fit = _SHARE_BEFORE_A_FIT
        self.loop.tell(self._given, self._schema)
        self._exhausted: dict[str, None] = {}  # The keys of the sentences whose gold has no more to tell.
        self.loop.asker = Asker(annotator, self._exhausted)

    def answers(self, budget: int, colleagues: Review | None = None) -> Iterator[Answer]:
        """Others may be answering in `colleagues` meanwhile. Each answer is then to be added there."""
        loop = self.loop
        loop.catch_up()
        self._pass_over_idle_rechecks()
        left = sum(1 for _ in loop.unanswered()) + sum(1 for _ in loop.rechecks())
        if left < budget:
            raise WiserError(
                f"The oracle has gold for only {left} sentences of the folder that are not corrected yet. "
                "Lower --budget, or give the file that the folder was labelled from."
            )
        answered = 0
        for number in with_progress(range(budget), "Answering"):
            if number < answered:
                continue  # The last answer was on several sentences.
            question = (
                self._next(budget - answered)
                if colleagues is None
                else self._next_beside(colleagues, budget - answered)
            )
            if question is None:
                raise WiserError("Colleagues have answered the rest of the sentences. Lower --budget.")
            answered += len(loop.sentences.within(question.sentence)) if question.types is None else 1
            suggested = loop.suggested(question.sentence).predicted_spans or []
            # As in the page, the last answer is learned while the person reads this sentence.
            loop.catch_up()
            answer = self._answer(question, suggested)
            if colleagues is None:
                self._given = [*self._given, answer]
                loop.tell(self._given, self._schema)
            yield answer

    def _may_ask(self, passage: Sentence) -> bool:
        if passage in self._asked:
            return True
        parts = self.gold.sentences.within(passage)
        return self._asked.issuperset(parts) and self.gold.source_of(passage) is not None

    def _pass_over_idle_rechecks(self) -> None:
        """Gold may leave an attribute or the relations open. Asking for them again would never end."""
        if not self._schema.has_structure:
            return
        for sentence, types, _, details in list(self.loop.rechecks()):
            spans, attributes, relations = self.gold.marks_in(sentence)
            length = sentence.end - sentence.start
            in_gold = Verdict.complete(spans, length, attributes, relations)
            left_open = {
                *unchecked_details(in_gold, length, self._schema),
                *(relation.name for relation in self._schema.active_relations),
            }.difference([] if relations is None else self.gold.relation_types)
            if not types and left_open.issuperset(details):
                self._exhausted[sentence.key] = None

    def _next(self, most_sentences: int) -> Question | None:
        self._pass_over_idle_rechecks()
        question = self.loop.next()
        if question is None:
            return None
        widened = self.loop.in_its_window(question)
        return widened if len(self.loop.sentences.within(widened.sentence)) <= most_sentences else question

    def _next_beside(self, colleagues: Review, most_sentences: int) -> Question | None:
        loop = self.loop
        annotator = loop.asker.name
        with colleagues.screens.locked_for(annotator):
            loop.tell(colleagues.answers.current, self._schema)
            on_screens = colleagues.screens.of_colleagues(annotator)
            loop.asker = Asker(annotator, ChainMap(self._exhausted, dict.fromkeys(on_screens)))
            question = self._next(most_sentences)
            asked = loop.sentences.within(question.sentence) if question else []
            colleagues.screens.show(annotator, "asked", asked)
        return question

    def _answer(self, question: Question, suggested: Sequence[Span]) -> Answer:
        sentence = question.sentence
        annotator = self.loop.asker.name
        # As in the page, a recheck is for the new types alone only in a flat task.
        types = question.types if question.types and not self._schema.has_structure else self._schema.names
        passage = self.loop.sentences.alone(sentence)
        marks = self.gold.marks_in(sentence).moved(lambda span: span if span.label in types else None)
        return new_answer(
            passage,
            annotations_of(passage, marks.spans, marks.attributes),
            types,
            self.loop.sentences.place_of(sentence),
            annotations_of(passage, [span for span in suggested if span.label in types]),
            [answer.id for answer in self.loop.standing.answers_on(sentence, annotator)],
            annotator,
            relations_of(passage, marks.relations or []),
            [] if marks.relations is None else self.gold.relation_types,
            chosen=question.chosen,
            simulated=True,
        )


class Gold:
    """Finds a sentence's gold: in the same document if the file has that, and otherwise by its text."""

    def __init__(self, sentences: Sentences, documents: Sequence[Document]) -> None:
        self.sentences = sentences
        labelled = [
            Letters.of(document, with_gold=True) for document in documents if document.spans is not None
        ]
        self.relation_types = {
            relation.label for document in documents for relation in document.gold_relations or []
        }
        self._index = TextIndex(labelled)
        self._by_digest = {letters.digest: letters for letters in reversed(labelled)}
        self._by_digest_and_id = {(letters.digest, letters.id): letters for letters in labelled}

    def source_of(self, sentence: Sentence) -> tuple[Letters, int] | None:
        """A labelled document, and the letter at which the sentence starts in it."""
        document = self.sentences.letters[sentence.row]
        same = self._by_digest_and_id.get((document.digest, document.id)) or self._by_digest.get(
            document.digest
        )
        if same is not None:
            return same, self.sentences.letter_range(sentence)[0]
        if source := next(self._index.sentences_that_are(sentence.key), None):
            return source
        if len(sentence.key) < _SHORTEST_PART:
            return None
        return next(((other, starts[0]) for other, starts in self._index.uses_of(sentence.key)), None)

    def marks_in(self, sentence: Sentence) -> Marks:
        """Each span takes all the sentence's tokens that it touches."""
        source = self.source_of(sentence)
        if source is None:
            return Marks([], {}, None)
        labelled, first = source
        letters = self.sentences.letters[sentence.row]
        start, end = self.sentences.letter_range(sentence)
        bounds = letters.bounds[sentence.start : sentence.end + 1]
        places = {}
        for span in labelled.gold or []:
            left = max(labelled.bounds[span.start] - first + start, start)
            right = min(labelled.bounds[span.end] - first + start, end)
            if left < right:
                first_token = bisect.bisect_right(bounds, left) - 1
                places[span] = Span(first_token, bisect.bisect_left(bounds, right), span.label)
        if not has_overlaps(places):  # Two spans that only share a token do not nest.
            apart = without_overlaps(places.values())
            places = {span: place for span, place in places.items() if place in apart}
        said = labelled.gold_structure.get(None)
        marks = Marks(list(places), said.attributes if said else {}, said.relations if said else None)
        marks = marks.moved(places.get)
        relations = marks.relations and [link for link in marks.relations if link.head != link.tail]
        return Marks(sorted(set(marks.spans)), marks.attributes, relations)
