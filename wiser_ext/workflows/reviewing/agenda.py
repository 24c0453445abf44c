"""The coming questions of each kind, by what they teach for each second."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

from wiser_ext.answers.answer import DISPUTED, EVERY_USE, PHRASE, RARE_TYPE
from wiser_ext.learner.doubts import Doubt, doubts_in, vector_of
from wiser_ext.learner.evidence import Evidence
from wiser_ext.learner.model import Learner
from wiser_ext.workflows.reviewing.minutes import (
    SECONDS_FOR_A_KEY,
    SECONDS_FOR_A_SCREEN,
    SECONDS_FOR_A_WORD,
    SECONDS_TO_MARK,
    WORDS_AROUND_A_PHRASE,
)
from wiser_ext.workflows.reviewing.sentences import Sentence
from wiser_ext.workflows.reviewing.worth import Offer, Worth, weight_of

# After an answer, the most doubtful sentences are looked at again, and a part of the others in turn.
_MOST_DOUBTFUL = 80
_TURNS = 4
_MOST_DOUBTS = 800
_PLANNED = {PHRASE: 24, DISPUTED: 6, EVERY_USE: 3, RARE_TYPE: 24}
_FEWEST_USES = 3
_MOST_USES = 6
_FEW_MENTIONS = 5  # A type with fewer is rare.
_SECONDS_FOR_AN_ERROR = (SECONDS_TO_MARK + SECONDS_FOR_A_KEY) / 2  # About half are mended by one key.


class PlacedDoubt(NamedTuple):
    sentence: Sentence
    doubt: Doubt


class Planned(NamedTuple):
    """A question, by the doubts that it is for. That about a phrase is built around the first."""

    doubts: Sequence[PlacedDoubt]
    worth: float  # For each second.


class Agenda:
    """`plan` only ever replaces `by_kind`, so another thread may read that meanwhile."""

    def __init__(self, may_choose: Callable[[Sentence], bool]) -> None:
        """A sentence that may not be chosen is kept for the random draws, and gives only phrases."""
        self.by_kind: Mapping[str, Sequence[Planned]] = {}
        self._may_choose = may_choose
        self._doubts: dict[Sentence, list[Doubt]] = {}
        self._looked_at: dict[Sentence, Evidence] = {}
        self._turn = 0

    def plan(
        self,
        open_sentences: Mapping[Sentence, Evidence],
        answered: Sequence[Evidence],
        learner: Learner,
        is_new: bool,
    ) -> None:
        """`is_new` says that no earlier doubt holds."""
        marked = [(span, evidence) for evidence in answered for span in evidence.sentence.spans or []]
        mentions = Counter(span.label for span, _ in marked)
        self._look_again(open_sentences, learner, is_new)
        placed = [
            PlacedDoubt(sentence, doubt) for sentence, doubts in self._doubts.items() for doubt in doubts
        ]
        placed.sort(key=lambda item: -weight_of(item.doubt, mentions))
        rare_types = [name for name in learner.tag_set.entity_types if mentions[name] < _FEW_MENTIONS]
        by_kind: dict[str, Sequence[Planned]] = {RARE_TYPE: self._of_rare_types(placed, rare_types)}
        placed = placed[:_MOST_DOUBTS]
        if placed:
            crf = learner.crf
            worth = Worth(
                [weight_of(doubt, mentions) for _, doubt in placed],
                [
                    vector_of(doubt.start, doubt.end, open_sentences[sentence], crf)
                    for sentence, doubt in placed
                ],
                [vector_of(span.start, span.end, evidence, crf) for span, evidence in marked[-_MOST_DOUBTS:]],
            )
            for kind, offers in self._offers(placed).items():
                best = worth.best_first(offers, _PLANNED[kind])
                by_kind[kind] = [
                    Planned([placed[doubt] for doubt in offers[number].doubts], rate) for number, rate in best
                ]
        self.by_kind = by_kind

    def _look_again(
        self, open_sentences: Mapping[Sentence, Evidence], learner: Learner, is_new: bool
    ) -> None:
        doubts = {
            sentence: self._doubts[sentence]
            for sentence, evidence in open_sentences.items()
            if not is_new and self._looked_at.get(sentence) is evidence
        }
        self._turn = (self._turn + 1) % _TURNS
        most_doubtful = sorted(doubts, key=lambda sentence: -_greatest(doubts[sentence]))[:_MOST_DOUBTFUL]
        unknown = (sentence for sentence in open_sentences if sentence not in doubts)
        due = list(dict.fromkeys([*most_doubtful, *list(doubts)[self._turn :: _TURNS], *unknown]))
        doubts.update(
            zip(due, doubts_in([open_sentences[sentence] for sentence in due], learner), strict=True)
        )
        self._doubts = doubts
        self._looked_at = dict(open_sentences)

    def _offers(self, placed: Sequence[PlacedDoubt]) -> dict[str, list[Offer]]:
        by_sentence = defaultdict(list)
        by_guess = defaultdict(list)
        for number, (sentence, doubt) in enumerate(placed):
            by_sentence[sentence].append(number)
            if guess := doubt.readings[0].span:
                by_guess[self._looked_at[sentence].sentence.text_of(guess), guess.label].append(number)

        def offer(numbers: Sequence[int], words: float) -> Offer:
            errors = sum(placed[number].doubt.chance_of_error for number in numbers)
            return Offer(
                numbers, SECONDS_FOR_A_SCREEN + SECONDS_FOR_A_WORD * words + _SECONDS_FOR_AN_ERROR * errors
            )

        phrases = []
        for number, (sentence, doubt) in enumerate(placed):
            others = [other for other in by_sentence[sentence] if other != number]
            near = [other for other in others if _are_near(doubt, placed[other].doubt)]
            phrases.append(offer([number, *near], _words_to_read(sentence, doubt)))
        whole_sentences = [
            offer(numbers, sentence.end - sentence.start)
            for sentence, numbers in by_sentence.items()
            if self._may_choose(sentence)
        ]
        of_one_string = (
            numbers[:_MOST_USES] for numbers in by_guess.values() if len(numbers) >= _FEWEST_USES
        )
        uses = [
            offer(numbers, sum(_words_to_read(*placed[number]) for number in numbers))
            for numbers in of_one_string
        ]
        return {PHRASE: phrases, DISPUTED: whole_sentences, EVERY_USE: uses}

    def _of_rare_types(self, placed: Sequence[PlacedDoubt], rare_types: Collection[str]) -> list[Planned]:
        """The phrases that are likeliest to be of such a type, each string once."""

        def chance(item: PlacedDoubt) -> float:
            return sum(chance for span, chance in item.doubt.readings if span and span.label in rare_types)

        by_words: dict[tuple[str, ...], Planned] = {}
        for item in sorted(filter(chance, placed), key=chance, reverse=True)[: _PLANNED[RARE_TYPE]]:
            tokens = self._looked_at[item.sentence].sentence.tokens
            by_words.setdefault(
                tuple(tokens[item.doubt.start : item.doubt.end]), Planned([item], chance(item))
            )
        return list(by_words.values())


def _greatest(doubts: Sequence[Doubt]) -> float:
    return max((doubt.chance_of_error for doubt in doubts), default=0.0)


def _are_near(doubt: Doubt, other: Doubt) -> bool:
    """Whether a question about the first takes in the other too."""
    reach = WORDS_AROUND_A_PHRASE // 2 - 1
    return other.start < doubt.end + reach and doubt.start - reach < other.end


def _words_to_read(sentence: Sentence, doubt: Doubt) -> int:
    return min(doubt.end - doubt.start + WORDS_AROUND_A_PHRASE, sentence.end - sentence.start)
