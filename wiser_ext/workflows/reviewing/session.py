"""What people do in a review: ask for a sentence, answer it, take that back or skip it.

An `annotator` is the name of the person who does it, or None for one who has given none.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from wiser_ext.answers.answer import DISPUTED, SEARCHED, SETTLED, Annotation, Answer, new_answer
from wiser_ext.answers.schema import Schema
from wiser_ext.core.errors import WiserError
from wiser_ext.documents.document import Document
from wiser_ext.documents.renaming import renamed_attributes, renamed_relation_type, renamed_relations
from wiser_ext.sequences.marks import Marks
from wiser_ext.sequences.spans import Span
from wiser_ext.workflows.reviewing import showing_phrases
from wiser_ext.workflows.reviewing.background import Background
from wiser_ext.workflows.reviewing.files import Review
from wiser_ext.workflows.reviewing.loop import Asker, Loop, Question
from wiser_ext.workflows.reviewing.marking import Said, annotations_and_relations
from wiser_ext.workflows.reviewing.mix import SENTENCES
from wiser_ext.workflows.reviewing.notes import REVEALED, SKIPPED, LeftOut, Notes, kind_for
from wiser_ext.workflows.reviewing.sentences import PHRASE_ID, USES_ID, Sentence, digest_of
from wiser_ext.workflows.reviewing.showing import shown, version_of

_SECONDS_TO_LEARN_EARLIER_ANSWERS = 4


class Conflict(Exception):
    """The sentence has been answered elsewhere since the page showed it."""


class Given(NamedTuple):
    """What a person has given for a passage. Spans count the characters of `alone`."""

    passage: Sentence
    alone: Document
    earlier: Sequence[Answer]  # Their own that it goes over.
    seen: Sequence[Answer]  # Those, or else the colleagues' that they were shown there.
    said: Said
    suggested: Sequence[Span] | None = None
    types: Sequence[str] | None = None  # Those that were checked, if not the same as in the other passages.


class Session:
    """It serves one request at a time."""

    def __init__(self, review: Review, seed: int) -> None:
        self.answers = review.answers
        self.notes = Notes(review.answers)
        self.screens = review.screens
        self.sentences = review.sentences()
        self.is_whole = review.is_whole
        self._review = review
        self._rules = review.rules()
        self._seed = seed
        self._start_loop()
        self.background.has_started.wait(_SECONDS_TO_LEARN_EARLIER_ANSWERS if self._loop.answers else 0)

    @property
    def schema(self) -> Schema:
        """It is read for each request, since another tab or `wiser types` may have changed it."""
        return self._review.schema_file.read(self.sentences.model.tag_set.entity_types, self._with_structure)

    def change_types(self, change: Callable[[Schema], Schema]) -> None:
        self._review.schema_file.change(
            change, self.sentences.model.tag_set.entity_types, self._with_structure
        )
        self.loop_for(self._loop.asker.name)

    def loop_for(self, annotator: str | None) -> Loop:
        """The loop with the answers as they are now, turned to this person."""
        schema = self.schema
        if schema.new_names != self.sentences.new_names:  # All that was learned has the earlier names.
            self.background.stop()
            self._start_loop()
        self._loop.tell(self.answers.current, schema)
        digests = self.notes.listed(kind_for(SKIPPED, annotator), kind_for(REVEALED, annotator))
        self._loop.asker = Asker(annotator, LeftOut(digests, self.screens.of_colleagues(annotator)))
        self.background.wake()
        return self._loop

    def find(self, sentence_id: str) -> Sentence:
        """For the id of several uses, it is the first."""
        return self.find_all(sentence_id)[0]

    def find_all(self, question_id: str) -> list[Sentence]:
        """The one passage that an id names, or the uses that it lists."""
        ids = question_id.removeprefix(USES_ID).split(",")
        passages = list(filter(None, map(self.sentences.with_id, ids)))
        if len(passages) < len(ids):
            raise WiserError("The text no longer has this sentence. Reload the page.")
        return passages

    def next(
        self, annotator: str | None, rechecks_only: bool = False, kind: str = SENTENCES
    ) -> dict[str, Any] | None:
        """`kind` is that of `Loop.next`."""
        with self.screens.locked_for(annotator):
            loop = self.loop_for(annotator)
            kind = SENTENCES if loop.schema.has_structure else kind
            at_random = None if self.is_whole else False
            question = loop.next_recheck() if rechecks_only else loop.next(at_random, kind)
            if question is None:
                return None
            if question.phrases:
                self.screens.show(annotator, "asked", [phrase.sentence for phrase in question.phrases])
                return showing_phrases.asked(loop, question)
            asked = question.sentence
            sentence = loop.standing.whole_answer(loop.in_its_window(question).sentence, annotator)
            self.screens.show(annotator, "asked", self.sentences.within(sentence))
        if not self.is_whole and question.types is None:
            # One from the text's start alone is not drawn at random, and must not count in the score.
            question = question._replace(chosen=DISPUTED)
        return shown(loop, question._replace(sentence=sentence), may_encode=sentence != asked)

    def sentence(
        self, annotator: str | None, sentence_id: str, join: int = 0, wider_id: str | None = None
    ) -> dict[str, Any]:
        """A `join` of -1 or 1 takes in the sentence before or after. An answer always opens whole.

        A phrase opens as just its words. `wider_id` widens it to a longer phrase, or to its sentence.
        """
        loop = self.loop_for(annotator)
        places = self.find_all(sentence_id)
        sentence = given = places[0]
        other = self.sentences.neighbour(given, join) if join else None
        if wider_id:
            other = self.find(wider_id)
        if other and other.row == given.row:
            sentence = self.sentences.part(
                given.row, min(given.start, other.start), max(given.end, other.end)
            )
        if sentence_id.startswith(USES_ID):
            opened = showing_phrases.opened_uses(loop, places)
        elif (wider_id or sentence_id).startswith(PHRASE_ID):
            if wider_id:
                sentence = showing_phrases.with_whole_spans(loop, sentence)
            opened = showing_phrases.opened_phrase(loop, sentence)
        else:
            sentence = loop.standing.whole_answer(sentence, annotator)
            opened = shown(loop, Question(sentence, SEARCHED), may_encode=True)
        with self.screens.locked_for(annotator):
            self.screens.show(annotator, "opened", self._sentences_of([sentence, *places[1:]]))
        offsets = self.sentences.stored_document(sentence.row).token_offsets
        return opened | {"shift": offsets[given.start][0] - offsets[sentence.start][0]}

    def save(
        self,
        annotator: str | None,
        passage: Sentence,
        said: Said,
        chosen: str,
        types: Sequence[str] | None = None,
        suggested: Sequence[Span] | None = None,
    ) -> str | None:
        """Saves a person's answer on any range of a document, and gives the range's new version.

        Spans count the characters of `sentences.alone(passage)`. `types` are those that the person has
        checked, if not all. The answer goes over the person's own earlier ones, and over no colleague's.
        """
        with self.answers.locked():
            standing = self.loop_for(annotator).standing
            earlier = standing.answers_on(passage, annotator)
            seen = earlier or standing.answers_shown_on(passage, annotator, types)
            given = Given(passage, self.sentences.alone(passage), earlier, seen, said, suggested)
            self.save_all(annotator, [given], chosen, types)
        return version_of(self.loop_for(annotator), passage)

    def save_all(
        self, annotator: str | None, passages: Sequence[Given], chosen: str, types: Sequence[str] | None
    ) -> list[Answer]:
        """Saves an answer on each passage in one write, or none if one of them is refused."""
        schema = self.schema
        types = schema.names if types is None else types
        answers = []
        for passage, alone, earlier, seen, said, suggested, own_types in passages:
            checked = [
                schema.new_names.get(name, name) for name in (types if own_types is None else own_types)
            ]
            present = _in_present_names(said, schema)
            marks, relations = annotations_and_relations(present.marks)
            if not {mark.type for mark in marks} <= set(schema.names):
                raise WiserError("A span has a type that the task lacks. Add the type first.")
            # Only another settled answer can change what the person has settled.
            is_settled = bool(earlier) and earlier[-1].is_settled and earlier[-1].letters == passage.key
            try:
                answer = new_answer(
                    alone,
                    marks,
                    {*checked, *(mark.type for mark in marks)} & set(schema.names),
                    self.sentences.place_of(passage),
                    None if suggested is None else _annotations(suggested, schema),
                    [answer.id for answer in seen],
                    annotator,
                    relations,
                    present.relation_types,
                    chosen=SETTLED if is_settled else chosen,
                )
            except ValueError:
                raise WiserError("Spans must start and end at a letter of the sentence.") from None
            answers.append(answer)
        self.answers.add(*answers)
        return answers

    def unchanged(self, annotator: str | None, sentence_id: str, seen: str | None) -> Sentence:
        """The sentence, if it still has the version that the page showed. Lock the answers to keep it so."""
        places = self.find_all(sentence_id)
        if version_of(self.loop_for(annotator), *places) != seen:
            raise Conflict
        return places[0]

    def take_back(self, annotator: str | None, sentence: Sentence) -> str | None:
        """Undoes the person's last answer on a sentence, so that it is as before. Gives its new version."""
        for last in self.loop_for(annotator).standing.answers_on(sentence, annotator)[-1:]:
            self.answers.take_back(last)
        return version_of(self.loop_for(annotator), sentence)

    def skip(self, annotator: str | None, sentence_id: str | None, is_skipped: bool) -> None:
        """Without an id, it is about all that are skipped.

        A sentence's copies are skipped with it, and a phrase stands for its sentence.
        """
        kind = kind_for(SKIPPED, annotator)
        if sentence_id is None:
            digests = self.notes.listed(kind)
        elif sentence_id.startswith((PHRASE_ID, USES_ID)):
            digests = list({digest_of(part.key) for part in self._sentences_of(self.find_all(sentence_id))})
        else:
            sentence = self.find(sentence_id)
            digests = [digest_of(part.key) for part in {sentence, *self.sentences.within(sentence)}]
        self.notes.note(kind, sorted(digests), is_skipped)

    def _sentences_of(self, passages: Sequence[Sentence]) -> list[Sentence]:
        """The single sentences that they lie in."""
        wholes = (self.sentences.around(row, start, end) for _, row, start, end in passages)
        return [sentence for whole in wholes for sentence in self.sentences.within(whole)]

    def _with_structure(self, schema: Schema) -> Schema:
        """The schema with the attributes, relations and overlaps that the gold and the rules bring."""
        return self._rules.added_to(self.sentences.structure_in_gold.added_to(schema))

    def _start_loop(self) -> None:
        schema = self.schema
        self.sentences.new_names = schema.new_names
        review = self._review
        self._loop = Loop(
            self.sentences, review.encoder, self._seed, annotator=review.annotator, rules=self._rules
        )
        self._loop.tell(self.answers.current, schema)
        self.background = Background(self._loop, self._review.device)


def _in_present_names(said: Said, schema: Schema) -> Said:
    """A tab may still know earlier names, and attributes or relation types that have been removed."""
    new_names = schema.new_names
    spans = set(said.marks.spans)
    if any(head == tail or not {head, tail} <= spans for head, tail, _ in said.marks.relations or []):
        raise WiserError("A relation must join two of the sentence's spans.")
    marks = said.marks.moved(lambda span: span._replace(label=new_names.get(span.label, span.label)))
    attributes = {
        span: renamed_attributes(span.label, chosen, new_names) for span, chosen in marks.attributes.items()
    }
    relations = renamed_relations(marks.relations or [], new_names)
    checked = list(filter(None, (renamed_relation_type(name, new_names) for name in said.relation_types)))
    return Said(Marks(marks.spans, attributes, relations), checked)


def _annotations(spans: Sequence[Span], schema: Schema) -> list[Annotation]:
    """A tab may still know a type by its earlier name."""
    return [Annotation(start, end, schema.new_names.get(label, label)) for start, end, label in sorted(spans)]
