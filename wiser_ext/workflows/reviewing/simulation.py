"""A review in which gold answers the loop's sentences."""

import math
from collections import ChainMap
from collections.abc import Iterator, Sequence

from wiser_ext.answers.answer import Answer, annotations_of, new_answer
from wiser_ext.answers.schema import Schema
from wiser_ext.answers.structure_in_use import StructureInUse
from wiser_ext.core.errors import WiserError
from wiser_ext.core.progress import with_progress
from wiser_ext.documents.document import Document
from wiser_ext.documents.renaming import with_renamed_gold
from wiser_ext.documents.structure import relations_of
from wiser_ext.learner.vectors import SentenceEncoder
from wiser_ext.sequences.marks import Marks
from wiser_ext.sequences.spans import Span
from wiser_ext.sequences.verdict import Verdict
from wiser_ext.workflows.reviewing.files import Review
from wiser_ext.workflows.reviewing.gold import Gold
from wiser_ext.workflows.reviewing.loop import Asker, Loop, Question
from wiser_ext.workflows.reviewing.mix import SENTENCES
from wiser_ext.workflows.reviewing.rechecks import unchecked_details
from wiser_ext.workflows.reviewing.sentences import Sentence, Sentences

# Gold does not wait for a suggestion, so the structure is fitted more seldom than for a person.
_SHARE_BEFORE_A_FIT = 1.0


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
                self.next_question(budget - answered)
                if colleagues is None
                else self._next_beside(colleagues, budget - answered)
            )
            if question is None:
                raise WiserError("Colleagues have answered the rest of the sentences. Lower --budget.")
            answered += len(loop.sentences.within(question.sentence)) if question.types is None else 1
            suggested = loop.suggested(question.sentence).predicted_spans or []
            # As in the page, the last answer is learned while the person reads this sentence.
            loop.catch_up()
            answer = self.answer(question, suggested, self.gold.marks_in(question.sentence))
            if colleagues is None:
                self.tell([answer])
            yield answer

    def tell(self, answers: Sequence[Answer]) -> None:
        self._given = [*self._given, *answers]
        self.loop.tell(self._given, self._schema)

    def skip(self, passage: Sentence) -> None:
        self._exhausted[passage.key] = None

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
                self.skip(sentence)

    def next_question(self, most_sentences: float = math.inf, kind: str = SENTENCES) -> Question | None:
        self._pass_over_idle_rechecks()
        question = self.loop.next(kind=kind)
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
            question = self.next_question(most_sentences)
            asked = loop.sentences.within(question.sentence) if question else []
            colleagues.screens.show(annotator, "asked", asked)
        return question

    def answer(self, question: Question, suggested: Sequence[Span], marks: Marks) -> Answer:
        sentence = question.sentence
        annotator = self.loop.asker.name
        # As in the page, a recheck is for the new types alone only in a flat task.
        types = question.types if question.types and not self._schema.has_structure else self._schema.names
        passage = self.loop.sentences.alone(sentence)
        marks = marks.moved(lambda span: span if span.label in types else None)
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
