"""The sentences that answers stand on, which are what a model learns from."""

import bisect
import itertools
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from wiser_ext.answers.in_force import GOLD, Claim
from wiser_ext.answers.letters import Letters
from wiser_ext.answers.located import Located
from wiser_ext.documents.document import Document
from wiser_ext.documents.parts import parts_of
from wiser_ext.documents.structure import with_verdict_as_gold
from wiser_ext.sequences.spans import Span
from wiser_ext.sequences.verdict import CheckedTypes, Verdict, includes

MOST_GOLD_LETTERS = 250_000
_LONGEST_PASSAGE = 400  # Tokens. A longer answer teaches sentence by sentence, as gold does.

# Some documents, each with a function that builds it. Few of them are ever built.
Shard = Sequence[tuple[Letters, Callable[[], Document]]]


@dataclass(frozen=True, eq=False)
class AnsweredSentence:
    sentence: Document  # With the verdict on it, and the marked spans as gold.
    answer: int  # The number of the first answer on it, or GOLD.
    letters: Letters | None = None  # Its document, unless the answer has lost its place.
    start: int = 0  # Its first token there.
    is_random: bool = False
    # Those that were checked when it was drawn. It was no chance that it came up again for another type.
    drawn_types: CheckedTypes = None

    @property
    def is_gold(self) -> bool:
        return self.answer == GOLD

    @property
    def as_drawn(self) -> Document:
        """The sentence with the gold that a score may count."""
        return self.sentence.replace(spans=self.of_drawn_types(self.sentence.spans or []))

    def of_drawn_types(self, spans: Iterable[Span]) -> list[Span]:
        return [span for span in spans if includes(self.drawn_types, span.label)]


def answered_sentences(
    located: Located,
    letters: Letters,
    claims: Sequence[Claim],
    document: Callable[[], Document],
    gold_share: float = 0.0,
) -> list[AnsweredSentence]:
    """Those of one document, which is built only if it has any. Of its gold, a random share is taken."""
    teaching = [claim for claim in claims if claim.teaches and (claim.answer != GOLD or gold_share)]
    if not teaching:
        return []
    verdict = located.verdict_of(claims, letters)
    bounds = letters.sentences_around(_kept_together(verdict, letters, teaching))
    chosen = {}
    for (start, end), touching in _claims_by_sentence(bounds, letters, teaching):
        by_people = [claim for claim in touching if claim.answer != GOLD]
        if by_people or chance_of(letters.tokens[start:end]) < gold_share:
            # An answer on a few of its words does not say how the sentence came up.
            on_all_of_it = [claim for claim in by_people if _spans_tokens(claim, letters, start, end)]
            chosen[start, end] = min(on_all_of_it or by_people or touching, key=lambda claim: claim.answer)
    if not chosen:
        return []
    parts = parts_of(document().replace(verdict=verdict), list(chosen))
    sentences = []
    for part, ((start, end), claim) in zip(parts, chosen.items(), strict=True):
        if part.verdict:
            is_whole = _spans_tokens(claim, letters, start, end)
            is_random = claim.answer != GOLD and located.answers[claim.answer].is_random and is_whole
            sentence = with_verdict_as_gold(part)
            if verdict.relation_ranges:  # A relation's window counts sentences.
                sentence.sentence_starts = _sentence_starts_in(letters, start, end, part.verdict)
            sentences.append(AnsweredSentence(sentence, claim.answer, letters, start, is_random, claim.types))
    return sentences


def gold_share_of(located: Located) -> float:
    """How much of the gold the learner takes. A linear model gains little from more, and a person waits."""
    by_document = (claims for copies in located.claims.values() for claims in copies.values())
    # A document counts once, however many people have labelled it.
    letters = sum(
        max((claim.end for claim in claims if claim.answer == GOLD), default=0) for claims in by_document
    )
    return min(MOST_GOLD_LETTERS / letters, 1.0) if letters else 0.0


def sentences_alone(located: Located, numbers: Iterable[int]) -> list[AnsweredSentence]:
    """These answers on their own passages, which no rule has seen."""
    sentences = []
    for passage, claims in located.alone(numbers):
        verdict = located.verdict_of(claims, Letters.of(passage))
        starts = (
            passage.without_breaks_in(verdict.all_spans).sentence_starts if verdict.relation_ranges else [0]
        )
        sentence = with_verdict_as_gold(passage.replace(verdict=verdict, sentence_starts=starts))
        sentences.append(AnsweredSentence(sentence, claims[0].answer))
    return sentences


def sentences_in(
    located: Located, texts: Iterable[Iterable[Shard]], gold_share: float = 0.0
) -> list[AnsweredSentence]:
    """A sentence for every answer, in order.

    The first text is the located one. An answer that is not in it may be in another, or else stands alone.
    """
    own_text, *other_texts = texts
    sentences: list[AnsweredSentence] = []
    for shard in own_text:
        for letters, document in shard:
            sentences += answered_sentences(
                located, letters, located.own_claims(letters), document, gold_share
            )
    lost = set(located.lost)
    for shard in itertools.takewhile(lambda _: lost, itertools.chain(*other_texts)):
        all_claims = located.claims_on([letters for letters, _ in shard])
        for (letters, document), claims in zip(shard, all_claims, strict=True):
            of_lost_answers = [claim._replace(teaches=True) for claim in claims if claim.answer in lost]
            lost.difference_update(claim.answer for claim in of_lost_answers)
            sentences += answered_sentences(located, letters, of_lost_answers, document)
    return in_order([*sentences, *sentences_alone(located, sorted(lost))])


def in_order(sentences: Iterable[AnsweredSentence]) -> list[AnsweredSentence]:
    """Gold first, and then in the order in which they were answered."""
    return sorted(sentences, key=lambda answered: answered.answer)


def _kept_together(verdict: Verdict, letters: Letters, claims: Sequence[Claim]) -> list[Span]:
    """The runs of tokens that a lesson must hold whole.

    They are the spans, the relations, and the passages in which a person has looked for relations. Gold has
    looked for them in a whole document, which is too long for a lesson.
    """
    runs = verdict.all_spans
    for head, tail, label in verdict.relations:
        runs.append(Span(min(head.start, tail.start), max(head.end, tail.end), label))
    for claim in claims:
        said = claim.structure
        if said and said.relation_types and claim.answer != GOLD:
            start, end = letters.tokens_touching(said.start, said.end)
            if end - start <= _LONGEST_PASSAGE:
                runs.append(Span(start, end, ""))
    return runs


def _sentence_starts_in(letters: Letters, start: int, end: int, verdict: Verdict) -> list[int]:
    """Where the sentences of these tokens start, counted from the first. None starts inside a span."""
    starts = letters.sentence_starts
    later = starts[bisect.bisect_right(starts, start) : bisect.bisect_left(starts, end)]
    inside = {token for span in verdict.all_spans for token in range(span.start + 1, span.end)}
    return [0, *(token - start for token in later if token - start not in inside)]


def _spans_tokens(claim: Claim, letters: Letters, start: int, end: int) -> bool:
    return claim.start <= letters.bounds[start] and letters.bounds[end] <= claim.end


def _claims_by_sentence(
    bounds: Sequence[tuple[int, int]], letters: Letters, claims: Sequence[Claim]
) -> Iterator[tuple[tuple[int, int], list[Claim]]]:
    waiting = sorted(claims, key=lambda claim: claim.start, reverse=True)
    touching: list[Claim] = []
    for start, end in bounds:
        while waiting and waiting[-1].start < letters.bounds[end]:
            touching.append(waiting.pop())
        touching = [claim for claim in touching if claim.end > letters.bounds[start]]
        if touching:
            yield (start, end), touching


def chance_of(tokens: Sequence[str]) -> float:
    """A number from 0 to 1 that looks random, and is the same in every run."""
    return zlib.crc32(" ".join(tokens).encode(errors="replace")) / 2**32
