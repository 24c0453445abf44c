"""What the learner sees of a span and of a pair of spans. No feature is particular to a language or a field.

A stored model holds the features' hashes, so a change to a feature needs a new version of its format.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from wiser_ext.learner.structure.softmax import ABSENT, Hashes, Inputs, Singles
from wiser_ext.learner.structure.span_table import EDGE, Keys, SpanTable, keys_of
from wiser_ext.sequences.chain import Ints

# The size of each kind of feature, beside a token's vector of length 1.
_BIAS = 1.0
_VOTE = 2.0
_KIND = 0.5
_PLACE = 0.2
_WORD = 0.25
_NEARBY_WORD = 0.35
_SPAN_VECTOR = 1.5
_CONTEXT_VECTOR = 1.5
_PRODUCT = 8.0
_PAIR_DIMENSIONS = 128

_MIXER = np.uint64(0x9E3779B97F4A7C15)  # Any odd number with well-mixed bits would do.
_WORDS_BEFORE, _WORDS_AFTER, _WORDS_INSIDE, _WORDS_BETWEEN = 12, 6, 4, 10
_DISTANCES = np.array([1, 2, 3, 4, 6, 9, 14, 22])
_COMMAS, _STOPS = ",，、،", ";；:："
_OPENING, _CLOSING = "([（", ")]）"


class Features:
    """Collects the features of some things. Each is a combination of values, which is hashed."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._hashes: list[Hashes] = []
        self._sizes: list[float] = []

    def add(self, name: str, size: float, *values: Any, where: Any = True) -> None:
        """The larger a feature's size, the sooner it is learned."""
        key = mixed(np.full(self._count, keys_of([name])[0]), *values)
        self._hashes.append(np.where(where, key >> np.uint64(32), ABSENT).astype(np.uint32))
        self._sizes.append(size)

    def add_votes(self, rules: list[str], votes: NDArray[np.int16]) -> None:
        for rule, column in zip(rules, votes.T, strict=True):
            self.add(f"rule {rule}", _VOTE, column, where=column != 0)

    def inputs(self, *vectors: Singles) -> Inputs:
        return Inputs(np.stack(self._hashes, axis=1), np.array(self._sizes, np.float32), np.hstack(vectors))


def mixed(key: Keys, *values: Any) -> Keys:
    """A key for each combination of these whole numbers."""
    for value in (*values, np.zeros(1, np.uint64)):
        key = (key ^ (key >> np.uint64(29))) * _MIXER + value.astype(np.uint64, copy=False)
    return key


def span_inputs(table: SpanTable, spans: Ints, features: Features) -> Inputs:
    """For an attribute: the span's words, and those around it in its sentence."""
    starts, ends = table.starts[spans], table.ends[spans]
    first, last = table.sentence_starts[spans], table.sentence_ends[spans]
    features.add("bias", _BIAS)
    features.add("type", _WORD, table.types[spans])
    for step in range(_WORDS_INSIDE):
        word = table.word_at(ends - 1 - step, starts, ends)
        features.add("inside", _WORD, word, where=word != EDGE)
    before = [table.word_at(starts - 1 - step, first, last) for step in range(_WORDS_BEFORE)]
    after = [table.word_at(ends + step, first, last) for step in range(_WORDS_AFTER)]
    for side, words in (("before", before), ("after", after)):
        features.add(f"just {side}", _WORD, words[0])
        features.add(f"two just {side}", _WORD, words[0], words[1])
        for word in words:
            features.add(side, _NEARBY_WORD, word, where=word != EDGE)
    features.add("neighbours", _WORD, before[0], after[0])
    room = [np.searchsorted(_DISTANCES, count, "right") // 2 for count in (starts - first, last - ends)]
    features.add("room before", _KIND, room[0])
    features.add("room", _KIND, *room)
    for step in range(3):
        word = table.word_at(first + step, first, starts)
        features.add("opening", _NEARBY_WORD, word, where=word != EDGE)
    return features.inputs(
        _SPAN_VECTOR * table.mean_vectors(starts, ends), _CONTEXT_VECTOR * table.mean_vectors(first, last)
    )


class PairLayout:
    """What lies around and between the spans of a table, counted so that any pair can look it up."""

    def __init__(self, table: SpanTable) -> None:
        self._table = table
        is_of_type = table.type_numbers[:, None] == np.arange(len(table.type_names))
        self._type_counts = _running_sums(is_of_type)  # (S + 1, types)
        self._next_spans = np.searchsorted(table.starts, table.ends)  # The first that starts after each.
        self._own_places = np.searchsorted(table.starts, table.starts)

    def spans_between(self, heads: Ints, tails: Ints) -> tuple[Ints, Ints]:
        """The number of the first span that starts between the two, and the end of those."""
        end = self._own_places[np.maximum(heads, tails)]
        return np.minimum(self._next_spans[np.minimum(heads, tails)], end), end

    def count_like(self, spans: Ints, first: Ints, end: Ints) -> Ints:
        """How many of the spans from `first` to `end` have the type of each of `spans`."""
        types = self._table.type_numbers[spans]
        return self._type_counts[end, types] - self._type_counts[first, types]

    def are_nearest(self, heads: Ints, tails: Ints) -> NDArray[np.bool_]:
        between = self.spans_between(heads, tails)
        return self.count_like(heads, *between) + self.count_like(tails, *between) == 0


def pair_inputs(table: SpanTable, heads: Ints, tails: Ints, features: Features) -> Inputs:
    """For a relation: the two spans, their order and distance, and the words and spans between them."""
    layout = PairLayout(table)
    left, right = np.minimum(heads, tails), np.maximum(heads, tails)
    gap_end = table.starts[right]
    gap_start = np.minimum(table.ends[left], gap_end)
    overlap = (table.ends[left] > gap_end) * np.where(table.ends[left] > table.ends[right], 1, 2)
    order = (heads < tails) + 2 * overlap
    head_type, tail_type = table.types[heads], table.types[tails]
    kind = mixed(head_type, tail_type, order)
    head_kind, tail_kind = mixed(head_type, order), mixed(tail_type, order)
    views = {"pair": kind, "head": head_kind, "tail": tail_kind, "order": order}

    def add(name: str, size: float, *values: Any, by: str = "pair order", where: Any = True) -> None:
        """Alone, and together with the spans' types."""
        for view in by.split():
            features.add(f"{name} by {view}", size, views[view], *values, where=where)

    features.add("bias", _BIAS)
    features.add("types", _KIND, head_type, tail_type)
    add("kind", _KIND, by="pair head tail order")

    first, end = layout.spans_between(heads, tails)
    like_head = np.minimum(layout.count_like(heads, first, end), 2)
    like_tail = np.minimum(layout.count_like(tails, first, end), 2)
    distance = np.searchsorted(_DISTANCES, gap_end - gap_start, "right")
    add("distance", _PLACE, distance, by="pair head order")
    add("spans between", _PLACE, np.minimum(end - first, 5), by="pair head order")
    add("like the head", _PLACE, like_head, by="pair head order")
    add("like the tail", _PLACE, like_tail, by="pair tail")
    add("like either", _PLACE, like_head, like_tail, by="pair")
    features.add("sentences", _KIND, table.first_sentences[right] - table.last_sentences[left])

    # Rivals: a span of the head's type beyond the tail, and one of the tail's type beyond the head.
    opening = np.searchsorted(table.first_sentences, table.first_sentences[left])
    closing = np.searchsorted(table.first_sentences, table.first_sentences[right], "right")
    for name, span, other in (("head", heads, tails), ("tail", tails, heads)):
        beyond = np.where(
            other == right,
            layout.count_like(span, right + 1, closing),
            layout.count_like(span, opening, left),
        )
        add(f"rival of the {name}", _PLACE, beyond > 0, like_head > 0, by=f"pair {name}")

    units = _Units(table)
    first_unit, end_unit = units.places[gap_start], units.places[gap_end]
    count = end_unit - first_unit
    between = [units.at(first_unit + step, first_unit, end_unit) for step in range(_WORDS_BETWEEN // 2)]
    backwards = [units.at(end_unit - 1 - step, first_unit, end_unit) for step in range(_WORDS_BETWEEN // 2)]
    add("all between", _PLACE, *between, where=count <= len(between))
    add("first between", _WORD, between[0])
    add("last between", _WORD, backwards[0])
    add("first two between", _WORD, *between[:2], by="head")
    add("last two between", _WORD, *backwards[:2], by="tail")
    is_free = like_head == 0
    for step in range(len(between)):
        add("between", _NEARBY_WORD, between[step], by="order", where=step < count)
        add("between", _NEARBY_WORD, backwards[step], by="order", where=step + len(between) < count)
    marks = units.marks[gap_end] - units.marks[gap_start]
    add("commas", _WORD, np.minimum(marks[:, 0], 2), marks[:, 1] > 0, by="head order")
    add("brackets", _WORD, np.minimum(marks[:, 2], 2), np.minimum(marks[:, 3], 2))

    for name, span, partner in (("head", heads, "tail"), ("tail", tails, "head")):
        starts, ends = table.starts[span], table.ends[span]
        sentence = units.places[table.sentence_starts[span]], units.places[table.sentence_ends[span]]
        before = units.at(units.places[starts] - 1, *sentence)
        after = units.at(units.places[ends], *sentence)
        word = units.word_before(span)
        add(f"{name} starts", _WORD, table.words[starts], by="order")
        add(f"{name} ends", _WORD, table.words[ends - 1], by=f"order {partner}")
        add(f"before the {name}", _WORD, before, by=f"pair {name}")
        add(f"after the {name}", _WORD, after, by=f"pair {name}")
        add(f"word before the {name}", _WORD, word, is_free, by=f"order {partner}")
    features.add("both words", _WORD, table.words[table.ends[heads] - 1], table.words[table.ends[tails] - 1])
    features.add("head and lead", _WORD, table.words[table.ends[heads] - 1], units.word_before(tails))

    vectors = table.mean_vectors(table.starts, table.ends, _PAIR_DIMENSIONS)
    return features.inputs(
        _SPAN_VECTOR * vectors[heads],
        _SPAN_VECTOR * vectors[tails],
        _PRODUCT * vectors[heads] * vectors[tails],
        _CONTEXT_VECTOR * table.mean_vectors(gap_start, gap_end, _PAIR_DIMENSIONS),
    )


class _Units:
    """The text with each span replaced by its type, so that "20 mg of" and "1 g of" look alike."""

    def __init__(self, table: SpanTable) -> None:
        self._table = table
        count = len(table.words)
        depths = np.bincount(table.starts, minlength=count + 1) - np.bincount(table.ends, minlength=count + 1)
        is_outside = depths.cumsum()[:count] == 0
        is_kept = is_outside.copy()
        is_kept[table.starts] = True
        keys = table.words.copy()
        keys[table.starts] = mixed(table.types)
        self._keys = keys[is_kept]
        self.places = _running_sums(is_kept)  # (T + 1,) how many units come before each token.
        self._last_words = np.r_[-1, np.maximum.accumulate(np.where(is_outside, np.arange(count), -1))]
        kinds = [np.isin(table.words, keys_of(marks)) for marks in (_COMMAS, _STOPS, _OPENING, _CLOSING)]
        self.marks = _running_sums(np.stack(kinds, axis=1) & is_outside[:, None])

    def at(self, places: Ints, first: Ints, end: Ints) -> Keys:
        return np.where((first <= places) & (places < end), self._keys.take(places, mode="clip"), EDGE)

    def word_before(self, spans: Ints) -> Keys:
        """The last word before each span that is in no span, such as a preposition."""
        starts = self._table.starts[spans]
        return self._table.word_at(self._last_words[starts], self._table.sentence_starts[spans], starts)


def _running_sums(values: NDArray[np.bool_]) -> Ints:
    """With a row of zeros first, so that a difference of two rows counts a range."""
    return np.concatenate([np.zeros((1, *values.shape[1:]), np.int64), values.cumsum(axis=0)])
