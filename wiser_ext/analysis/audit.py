"""Ranks the changes that a model would make to people's labels, by the chance that each mends an error.

A model that disagrees is often wrong itself. So its odds for a change are multiplied by the chance that a
person makes the slip which the change would undo. How often each kind of slip is made is learned by EM.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from wiser_ext.core.groups import in_groups
from wiser_ext.documents.document import Document
from wiser_ext.documents.mentions import tokens_touching
from wiser_ext.sequences.chain import Chain, Floats, Ints
from wiser_ext.sequences.spans import Span
from wiser_ext.sequences.tag_set import TagSet
from wiser_ext.sequences.verdict import Verdict

MISSED, SPURIOUS, WRONG_TYPE = "missed", "spurious", "wrong type"
TOO_SHORT, TOO_LONG, WRONG_SPAN = "too short", "too long", "wrong span"
KINDS = (MISSED, SPURIOUS, WRONG_TYPE, TOO_SHORT, TOO_LONG, WRONG_SPAN)

_LEAST_CHANCE = 0.005  # A span that the model finds less likely is not suggested.
_FIRST_RATE = 0.03  # Of each kind of slip, for one mention.
_MENTIONS_OF_PRIOR = 30
_EM_STEPS = 10
_LARGEST_LOG_ODDS = 200.0
_CHANGES_AT_ONCE = 200


class Judged(NamedTuple):
    """A labelled sentence, with the scores of a model that has not seen it."""

    verdict: Verdict
    emissions: Floats  # (T, K)
    transitions: Floats  # (K, K)

    def chain(self) -> Chain:
        length = len(self.emissions)
        return Chain(
            self.emissions, self.transitions[None], np.zeros(length, np.int64), np.array([0, length])
        )


class Change(NamedTuple):
    """Some spans of a sentence, and what could stand in their place. Either may be empty."""

    given: tuple[Span, ...]
    suggested: tuple[Span, ...]

    @property
    def start(self) -> int:
        return min(span.start for span in self.given + self.suggested)

    @property
    def end(self) -> int:
        return max(span.end for span in self.given + self.suggested)

    def shifted(self, tokens: int) -> "Change":
        given, suggested = (
            tuple(Span(start + tokens, end + tokens, label) for start, end, label in spans) for spans in self
        )
        return Change(given, suggested)

    @property
    def kind(self) -> str:
        """What is wrong with the given spans, if the suggested ones are right."""
        if not self.given:
            return MISSED
        if not self.suggested:
            return SPURIOUS
        if len(self.given) > 1:
            return WRONG_SPAN
        given = self.given[0]
        suggested = self.suggested[0]
        if given[:2] == suggested[:2]:
            return WRONG_TYPE
        if given.label == suggested.label and suggested[:2] == (self.start, self.end):
            return TOO_SHORT
        if given.label == suggested.label and given[:2] == (self.start, self.end):
            return TOO_LONG
        return WRONG_SPAN


class HiddenGold:
    """The mentions of a document that one row of tags cannot hold, as they cut a token.

    The model is not told of them, so it is no error of the labels if it suggests one.
    """

    def __init__(self, document: Document) -> None:
        offsets = document.token_offsets
        self._cut = [tokens_touching(offsets, start, end) for start, end, _ in document.unaligned_spans]

    def explains(self, change: Change) -> bool:
        """The change counts the document's tokens."""
        return any(start < change.end and change.start < end for start, end in self._cut)


class Weighed(NamedTuple):
    change: Change
    log_odds: float  # The model's, for the labels with the change against those without.


class Suspect(NamedTuple):
    sentence: int  # Its number among those that were judged.
    change: Change
    score: float  # An estimate of the chance that the labels are wrong there.


# Changes that cannot be made together, so that at most one is right.
Rivals = list[Weighed]


def rival_changes(judged: Judged, tag_set: TagSet) -> list[Rivals]:
    """The changes that the model can imagine in a sentence, by place. Each stays within what was checked."""
    verdict = judged.verdict
    changes = [Change((span,), ()) for span in verdict.spans]
    # The chain cannot hold an inner span, so it is no error of the labels if the model prefers one.
    marked = {*verdict.all_spans, *verdict.disputed_spans}
    for span in likely_spans(judged.chain(), tag_set):
        if span not in marked and verdict.covers(span.start, span.end, [span.label]):
            changes.append(Change(tuple(verdict.spans_touching(span.start, span.end)), (span,)))
    return _by_place(list(map(_weighed, changes, log_odds_of(changes, judged, tag_set))))


def log_odds_of(changes: Sequence[Change], judged: Judged, tag_set: TagSet) -> list[float]:
    """The score of the tags after each change, less that before. The model fills in what was not checked."""
    length = len(judged.emissions)
    allowed = judged.verdict.allowed_tags(tag_set, length)
    path = judged._replace(emissions=np.where(allowed, judged.emissions, -np.inf)).chain().viterbi()
    before = Verdict.complete(tag_set.decode(path), length)
    log_odds = []
    for group in in_groups(changes, _CHANGES_AT_ONCE):
        paths = np.tile(path, (1 + len(group), 1))
        for changed, change in zip(paths[1:], group, strict=True):
            for start, end, _ in before.spans_touching(change.start, change.end):
                changed[start:end] = 0
            for start, end, label in change.suggested:
                changed[start] = tag_set.index[f"B-{label}"]
                changed[start + 1 : end] = tag_set.index[f"I-{label}"]
        scores = judged.emissions[np.arange(length), paths].sum(axis=1)
        scores += judged.transitions[paths[:, :-1], paths[:, 1:]].sum(axis=1)
        log_odds += (scores[1:] - scores[0]).tolist()
    return log_odds


def likely_spans(chain: Chain, tag_set: TagSet) -> Iterator[Span]:
    """Every span whose probability is at least `_LEAST_CHANCE`, for one sequence of BIO tags."""
    _, unary, pairwise = chain.marginals()
    count = len(tag_set.entity_types)
    for start, number in np.argwhere(unary[:, 1 : count + 1] >= _LEAST_CHANCE).tolist():
        tag = 1 + number
        inner_tag = tag + count
        so_far = unary[start, tag]
        end = start + 1
        while so_far >= _LEAST_CHANCE:
            goes_on = pairwise[end, tag, inner_tag] / unary[end - 1, tag] if end < len(unary) else 0.0
            if so_far * (1 - goes_on) >= _LEAST_CHANCE:
                yield Span(start, end, tag_set.entity_types[number])
            so_far *= goes_on
            tag = inner_tag
            end += 1


def ranked_suspects(sentences: Sequence[Sequence[Rivals]], type_count: int) -> list[Suspect]:
    """The best change at each place of these sentences, with the likeliest error first."""
    places = [(number, rivals) for number, sentence in enumerate(sentences) for rivals in sentence]
    if not places:
        return []
    weighed = [option for _, rivals in places for option in rivals]
    sizes = [len(rivals) for _, rivals in places]
    place_of = np.repeat(np.arange(len(places)), sizes)
    kinds = np.array([KINDS.index(option.change.kind) for option in weighed])
    odds = np.exp(np.minimum([option.log_odds for option in weighed], _LARGEST_LOG_ODDS))
    odds /= _ways_to_slip(type_count)[kinds]
    given_count = np.count_nonzero(kinds == KINDS.index(SPURIOUS))
    odds *= slip_rates(odds, kinds, place_of, given_count)[kinds]
    totals = np.bincount(place_of, odds)
    # The models are too sure of themselves. The root of their odds is nearer to the share of errors.
    scores = np.sqrt(totals) / (1 + np.sqrt(totals))
    by_place = np.split(odds, np.cumsum(sizes)[:-1])
    suspects = []
    for place in np.argsort(-totals, kind="stable").tolist():
        number, rivals = places[place]
        best = rivals[int(by_place[place].argmax())]
        suspects.append(Suspect(number, best.change, float(scores[place])))
    return suspects


def slip_rates(odds: Floats, kinds: Ints, place_of: Ints, given_count: int) -> Floats:
    """For each kind of slip, the factor that turns the model's odds into those of an error.

    For a miss it is the share of all mentions that are missed. For a wrong label it is the number of such
    labels for each right one, since the mention that it is weighed against had to be labelled rightly.
    """
    is_miss = np.array(KINDS) == MISSED
    rates = np.full(len(KINDS), _FIRST_RATE)
    for _ in range(_EM_STEPS):
        weights = odds * rates[kinds]
        chances = weights / (1 + np.bincount(place_of, weights)[place_of])
        counts = np.bincount(kinds, chances, len(KINDS))
        # Labels that are mostly wrong could not have taught the model, so at least half count as right.
        right_count = max(given_count - counts[~is_miss].sum(), given_count / 2)
        totals = np.where(is_miss, given_count + counts, right_count)
        rates = (counts + _MENTIONS_OF_PRIOR * _FIRST_RATE) / (totals + _MENTIONS_OF_PRIOR)
    return rates


def _ways_to_slip(type_count: int) -> Floats:
    """A mention can be missed in one way only, but a wrong label is one of many that were possible."""
    other_types = max(type_count - 1, 1)
    ways = {
        MISSED: 1,
        SPURIOUS: 5 * type_count,
        WRONG_TYPE: other_types,
        TOO_SHORT: 2,
        TOO_LONG: 2,
        WRONG_SPAN: 4 * other_types,
    }
    return np.array([ways[kind] for kind in KINDS], float)


def _weighed(change: Change, log_odds: float) -> Weighed:
    """A model's doubt of a long mention adds up word by word, but a person has marked it in one act.

    So a change that unmarks several words counts by their mean. Else every rare, long mention would lead.
    """
    marked = {token for start, end, _ in change.given for token in range(start, end)}
    unmarked = marked.difference(*(range(start, end) for start, end, _ in change.suggested))
    return Weighed(change, min(log_odds, log_odds / max(len(unmarked), 1)))


def _by_place(weighed: Sequence[Weighed]) -> list[Rivals]:
    """Each change joins the likeliest one that it overlaps."""
    places: dict[tuple[int, int], Rivals] = {}
    for option in sorted(weighed, key=lambda option: -option.log_odds):
        start = option.change.start
        end = option.change.end
        overlapping = ((first, last) for first, last in places if first < end and start < last)
        places.setdefault(next(overlapping, (start, end)), []).append(option)
    return list(places.values())
