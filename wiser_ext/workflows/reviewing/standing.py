"""The answers as they stand on a review's sentences. A new answer changes only its document."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from wiser_ext.answers.answer import Answer
from wiser_ext.answers.differences import Difference, Pieces
from wiser_ext.answers.in_force import GOLD, Claim, in_force
from wiser_ext.answers.letters import Letters, characters_of
from wiser_ext.answers.located import Located, Search
from wiser_ext.answers.sentences import (
    AnsweredSentence,
    answered_sentences,
    gold_share_of,
    in_order,
    sentences_alone,
)
from wiser_ext.documents.document import Document
from wiser_ext.sequences.marks import Marks
from wiser_ext.sequences.spans import Span
from wiser_ext.sequences.verdict import Verdict, includes
from wiser_ext.workflows.reviewing.answered_document import (
    AnsweredDocument,
    Visit,
    is_by,
    runs_in,
    with_own_on_top,
)
from wiser_ext.workflows.reviewing.marking import marks_of
from wiser_ext.workflows.reviewing.mix import ON_A_FEW_WORDS
from wiser_ext.workflows.reviewing.sentences import Sentence, Sentences
from wiser_ext.workflows.reviewing.stretches import StretchedDocument, in_stretches
from wiser_ext.workflows.reviewing.team import is_shared


class Standing:
    """A method that takes an `annotator` tells only what that person may see. None is one without a name."""

    def __init__(self, sentences: Sentences) -> None:
        self._sentences = sentences
        self._search = Search([])
        self._search.look_in(sentences.index)
        self._rows = {
            (letters.digest, letters.id): row for letters, row in reversed(sentences.row_of.items())
        }
        self._by_row: dict[int, AnsweredDocument] = {}
        self._lost: list[AnsweredSentence] = []
        self._told: Sequence[Answer] | None = None
        self._gold_share = 0.0
        self._answered_by: dict[str | None, set[Sentence]] = {}
        self.located = Located()
        self.sentences: Sequence[AnsweredSentence] = []  # What the learner learns from.
        self.answered: set[Sentence] = set()  # The single sentences that anybody has answered in full.
        self.hidden: set[Sentence] = set()  # Those of the share, whose answers teach nothing here.

    def tell(self, answers: Sequence[Answer]) -> None:
        """Takes all the answers so far. A sentence whose verdict is unchanged stays the same object."""
        if answers is self._told:
            return
        self._search.follow(answers, self._sentences.index)
        extended = None if self._told is None else self._search.result_after(self.located)
        if extended is None:
            self._start_again(self._search.result(self._sentences.new_names))
        else:
            self._extend(*extended)
        taught = [answered for document in self._by_row.values() for answered in document.taught]
        if (current := in_order([*taught, *self._lost])) != self.sentences:
            self.sentences = current
        self._told = answers

    def has_colleagues_of(self, annotator: str | None) -> bool:
        """Whether anybody else has answered, or the gold has several annotators."""
        in_gold = (document.has_colleagues for document in self._by_row.values())
        return bool(self._answered_by.keys() - {annotator}) or any(in_gold)

    @property
    def rows_with_colleagues(self) -> set[int]:
        """The documents in which what one person sees may differ from what is learned."""
        return {row for row, document in self._by_row.items() if document.has_colleagues or document.hidden}

    @property
    def lost_count(self) -> int:
        return len(self._lost)

    def answered_by(self, annotator: str | None) -> set[Sentence]:
        return self._answered_by.get(annotator, set())

    def history_of(self, annotator: str | None, with_phrases: bool = True) -> list[str]:
        """The ids of the passages that the person has answered, in the order of their first answers.

        Without `with_phrases`, a phrase is listed as its sentence.
        """
        visits = [
            visit for document in self._by_row.values() for visit in document.history_by.get(annotator, ())
        ]
        visits.sort(key=lambda visit: visit.answer)
        ids = ((with_phrases and self._phrase_id_of(visit)) or visit.sentence_id for visit in visits)
        return list(dict.fromkeys(ids))

    def phrases_by_annotator(self) -> dict[str | None, set[str]]:
        """The ids of the answered phrases whose sentences nobody has answered in full."""
        phrases = defaultdict(set)
        for document in self._by_row.values():
            for annotator, visits in document.history_by.items():
                for visit in visits:
                    if (phrase_id := self._phrase_id_of(visit)) and visit.sentence not in self.answered:
                        phrases[annotator].add(phrase_id)
        return phrases

    def disputed(self) -> dict[Sentence, list[Difference]]:
        """In the order of the text."""
        documents = (self._by_row[row] for row in sorted(self._by_row))
        return {passage: places for document in documents for passage, places in document.disputed.items()}

    def sentence_of(self, answered: AnsweredSentence) -> Sentence | None:
        """None for an answer that has lost its place."""
        if answered.letters is None:
            return None
        end = answered.start + len(answered.sentence.tokens)
        return self._sentences.part(self._sentences.row_of[answered.letters], answered.start, end)

    def has_gold(self, sentence: Sentence) -> bool:
        return self._sentences.letters[sentence.row].gold is not None

    def answers_on(self, sentence: Sentence, annotator: str | None) -> list[Answer]:
        """The person's own answers that touch it, with the one that has the last word last."""
        claims = self.all_claims_on(sentence)
        numbers = dict.fromkeys(claim.answer for claim in claims if is_by(claim, annotator))
        return [self.located.answers[number] for number in numbers]

    def answers_shown_on(
        self, sentence: Sentence, annotator: str | None, types: Sequence[str] | None
    ) -> list[Answer]:
        """Those on just this passage whose marks of these types the person is shown."""
        numbers = dict.fromkeys(
            claim.answer
            for claim in self.claims_on(sentence, annotator)
            if claim.answer != GOLD and (types is None or any(includes(claim.types, name) for name in types))
        )
        answers = (self.located.answers[number] for number in numbers)
        return [answer for answer in answers if answer.letters == sentence.key]

    def types_unchecked_by(
        self, annotator: str | None, sentence: Sentence, types: Sequence[str]
    ) -> list[str]:
        """For a sentence that the person has answered."""
        verdict = self._by_row[sentence.row].verdict_by[annotator]
        if verdict.covers(sentence.start, sentence.end, types):
            return []
        return [name for name in types if not verdict.covers(sentence.start, sentence.end, [name])]

    def all_claims_on(self, sentence: Sentence) -> list[Claim]:
        """Also those in the share, which no annotator is to see before they have answered."""
        document = self._by_row.get(sentence.row)
        return self._touching(sentence, document.claims) if document else []

    def claims_on(self, sentence: Sentence, annotator: str | None) -> list[Claim]:
        """Where the person has answered, they see their own answer in place of a colleague's."""
        claims = self._touching(sentence, self.claims_in_document(sentence.row, annotator))
        return with_own_on_top(claims, annotator)

    def claims_in_document(self, row: int, annotator: str | None) -> Sequence[Claim]:
        document = self._by_row.get(row)
        return document.claims_seen_by(annotator) if document else []

    def verdict_on(self, sentence: Sentence, annotator: str | None) -> Verdict:
        claims = self.claims_on(sentence, annotator)
        if not claims:
            return Verdict()
        return in_force(claims, self._sentences.letters[sentence.row]).cut(sentence.start, sentence.end)

    def marks_by(self, claims: Sequence[Claim], sentence: Sentence, alone: Document) -> Marks:
        """What these claims mark in it, to the character, which its tokens may be too coarse for."""
        start, end = self._sentences.letter_range(sentence)
        claims = [_with_marks_in(claim, start, end) for claim in claims]
        verdict = Pieces(self._sentences.letters[sentence.row], claims).in_force(claims)
        letters = Letters.of(alone)
        return marks_of(verdict.cut(start, end)).moved(
            lambda mark: Span(*characters_of(alone, letters, mark.start, mark.end), mark.label)
        )

    def whole_answer(self, sentence: Sentence, annotator: str | None) -> Sentence:
        """The sentence, widened until it cuts no answer of the person's, and nothing that they see."""
        document = self._by_row.get(sentence.row)
        if document is None:
            return sentence
        letters = self._sentences.letters[sentence.row]
        claims = document.claims_seen_by(annotator)
        while True:
            start, end = self._sentences.letter_range(sentence)
            ranges = [(start, end)]
            for claim in self._touching(sentence, claims):
                ranges += [claim[1:3]] if is_by(claim, annotator) else runs_in(claim)
            ranges = [(first, last) for first, last in ranges if first < end and start < last]
            tokens = letters.tokens_touching(min(ranges)[0], max(last for _, last in ranges))
            widened = self._sentences.around(sentence.row, *tokens)
            if widened == sentence:
                return sentence
            sentence = widened

    def _phrase_id_of(self, visit: Visit) -> str | None:
        """What an edit of the text has left of a sentence's answer is no phrase."""
        chosen = self.located.answers[visit.answer].notes.get("chosen")
        return visit.phrase_id if chosen in ON_A_FEW_WORDS else None

    def _touching(self, sentence: Sentence, claims: Sequence[Claim]) -> list[Claim]:
        start, end = self._sentences.letter_range(sentence)
        return [claim for claim in claims if claim.start < end and start < claim.end]

    def _start_again(self, located: Located) -> None:
        self._gold_share = gold_share_of(located)
        by_row = {}
        for digest, copies in located.claims.items():
            for document_id, claims in copies.items():
                if claims:
                    row = self._rows[digest, document_id]
                    by_row[row] = self._document(located, row, claims)
        teaching = [
            number
            for number in located.lost
            if located.answers[number].annotator is None or not is_shared(located.answers[number].letters)
        ]
        self._lost = _with_earlier_objects(sentences_alone(located, teaching), self._lost)
        self.located = located
        self._by_row = by_row
        self._answered_by = {}
        self.answered = set()
        self.hidden = set()
        self._count(list(by_row.values()))

    def _extend(self, located: Located, changed: Sequence[Letters]) -> None:
        rows = dict.fromkeys(self._rows[letters.digest, letters.id] for letters in changed)
        documents = {
            row: self._document(located, row, located.own_claims(self._sentences.letters[row]))
            for row in rows
        }
        self.located = located
        self._by_row = self._by_row | documents
        self._count(list(documents.values()))

    def _count(self, documents: Sequence[AnsweredDocument]) -> None:
        for document in documents:
            self.hidden |= document.hidden
            for annotator, sentences in document.answered_by.items():
                self._answered_by.setdefault(annotator, set()).update(sentences)
                self.answered |= sentences

    def _document(self, located: Located, row: int, claims: Sequence[Claim]) -> AnsweredDocument:
        known = self._by_row.get(row)
        if known and known.claims == claims:
            return known
        groups = in_stretches(claims, self._sentences.letters[row])
        if len(groups) == 1:
            return self._worked_out(located, row, claims)
        unchanged = known.stretches if isinstance(known, StretchedDocument) else []
        by_claims = {tuple(stretch.claims): stretch for stretch in unchanged}
        stretches = [by_claims.get(group) or self._worked_out(located, row, group) for group in groups]
        return StretchedDocument(self._sentences, row, claims, stretches)

    def _worked_out(self, located: Located, row: int, claims: Sequence[Claim]) -> AnsweredDocument:
        known = self._by_row.get(row)
        document = partial(self._sentences.document, row)
        answered = answered_sentences(
            located, self._sentences.letters[row], claims, document, self._gold_share
        )
        starts = {sentence.start for sentence in answered}
        earlier = [sentence for sentence in known.taught if sentence.start in starts] if known else []
        answered = _with_earlier_objects(answered, earlier)
        return AnsweredDocument(self._sentences, row, claims, answered)


def _with_earlier_objects(
    current: Sequence[AnsweredSentence], earlier: Sequence[AnsweredSentence]
) -> list[AnsweredSentence]:
    known = {_identity(answered): answered for answered in earlier}
    return [known.get(_identity(answered), answered) for answered in current]


def _identity(answered: AnsweredSentence) -> tuple[object, ...]:
    sentence = answered.sentence
    place = answered.letters or sentence.text
    return place, answered.start, len(sentence.tokens), sentence.verdict, answered.is_random, answered.is_gold


def _with_marks_in(claim: Claim, start: int, end: int) -> Claim:
    """The claim with only the marks that touch these letters. Gold has those of a whole document."""
    return claim._replace(marks=tuple(mark for mark in claim.marks if mark[0] < end and start < mark[1]))
