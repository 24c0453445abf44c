"""A distribution over one sequence's tags, held as the marginals of a Markov chain."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from wiser_ext.sequences.chain import Floats, kernel
from wiser_ext.sequences.spans import OUTSIDE, split_tag
from wiser_ext.sequences.tag_set import TagSet

Probabilities = NDArray[np.floating]

# With more tags, which is over 20 types in BIO, a posterior is a `SpanPosterior`.
MOST_TAGS_WITH_ALL_PAIRS = 41
_TOKENS_AT_ONCE = 2000
_MOST_SCALINGS = 20
_SCALING_TOLERANCE = 1e-5


@dataclass(frozen=True, eq=False)
class Posterior:
    labels: list[str]  # K tag names
    unary: Probabilities  # (T, K)
    pairwise: Probabilities  # (T - 1, K, K): row t is tokens t and t + 1

    @classmethod
    def independent(cls, labels: list[str], unary: Probabilities) -> "Posterior":
        if len(labels) > MOST_TAGS_WITH_ALL_PAIRS:
            return SpanPosterior.independent(labels, unary)
        return Posterior(labels, unary, unary[:-1, :, None] * unary[1:, None, :])

    @classmethod
    def certain(cls, tag_set: TagSet, path: NDArray[np.int64]) -> "Posterior":
        return cls.independent(tag_set.tags, (path[:, None] == np.arange(len(tag_set))).astype(float))

    @classmethod
    def joined(cls, labels: list[str], parts: list["Posterior"]) -> "Posterior":
        """One posterior over sequences that follow each other and are independent."""
        tables = [np.zeros((0, len(labels))), *(part.unary for part in parts)]
        whole = cls.independent(labels, np.concatenate(tables, dtype=np.float32))  # As a dataset stores them.
        start = 0
        for part in parts:
            whole.kept_pairs[start : start + len(part.kept_pairs)] = part.kept_pairs
            start += len(part.unary)
        return whole

    @property
    def kept_pairs(self) -> Probabilities:
        """The pairwise marginals from which all others follow, with a row for each two neighbours."""
        return self.pairwise

    def with_tokens(self, is_changed: NDArray[np.bool_], rows: Probabilities) -> "Posterior":
        """A copy with other unary marginals for some tokens, which become independent of their neighbours."""
        unary = self.unary.copy()
        unary[is_changed] = rows
        pairs = self.kept_pairs.copy()
        touched = np.flatnonzero(is_changed[:-1] | is_changed[1:])
        pairs[touched] = self._independent_pairs(unary[touched], unary[touched + 1])
        return self._with(unary, pairs)

    def renamed(self, new_labels: list[str]) -> "Posterior":
        """With a new name for each tag. Tags that get the same name are merged."""
        labels, merging = _merging(new_labels)
        return Posterior(labels, self.unary @ merging, merging.T @ self.pairwise @ merging)

    def _independent_pairs(self, earlier: Probabilities, later: Probabilities) -> Probabilities:
        return earlier[:, :, None] * later[:, None, :]

    def _with(self, unary: Probabilities, kept_pairs: Probabilities) -> "Posterior":
        return Posterior(self.labels, unary, kept_pairs)

    def cut(self, start: int, end: int) -> "Posterior":
        """The marginals of tokens `start` to `end`."""
        return Posterior(self.labels, self.unary[start:end], self.pairwise[start : max(end - 1, start)])

    def has_length(self, length: int) -> bool:
        return (len(self.unary), len(self.pairwise)) == (length, max(length - 1, 0))

    def draw(self, count: int, random: np.random.Generator) -> NDArray[np.int64]:
        """(count, T) paths."""
        paths, chances = (
            np.zeros((count, len(self.unary)), np.int64),
            random.random((len(self.unary), count, 1)),
        )
        rows_of = self._pair_rows()
        for t, chance in enumerate(chances):
            sums = (rows_of(t - 1, paths[:, t - 1]) if t else self.unary[:1]).cumsum(axis=1)
            paths[:, t] = (sums > chance * sums[:, -1:]).argmax(axis=1)
        return paths

    def _pair_rows(self) -> Callable[[int, NDArray[np.int64]], Probabilities]:
        """A function that gives `pairwise[token, tags]`."""
        pairwise = self.pairwise
        return lambda token, tags: pairwise[token, tags]

    def summed_pairs(self) -> NDArray[np.float32]:
        """(K, K) how often each tag is expected to follow each other."""
        return self.pairwise.astype(np.float32, copy=False).sum(axis=0)

    def unary_in(self, tag_set: TagSet) -> Probabilities:
        """The unary marginals of `convert`."""
        return self.convert(tag_set).unary

    def expected(self, by_pair: Probabilities) -> Probabilities:
        """(T - 1,) the expectation of a (K, K) function of each two neighbours' tags."""
        return self.pairwise.reshape(-1, by_pair.size) @ by_pair.ravel().astype(self.pairwise.dtype)

    def convert(self, tag_set: TagSet) -> "Posterior":
        """Exact marginals of the same spans in `tag_set`, from marginals over the tags of any scheme.

        A BIO or BILUO tag also says whether the tokens beside it are in its entity. In a Markov chain the
        token before a pair depends only on the pair's first token, and the token after only on its second.
        """
        if self.labels == tag_set.tags and (not tag_set.marks_beginnings or self._is_whole(tag_set)):
            return self
        bio = tag_set.as_bio
        unary, pairwise = self._in_bio(bio)
        if not tag_set.marks_ends:
            tags = _membership(
                [_as_bio(tag) if tag_set.marks_beginnings else _as_io(tag) for tag in bio.tags], tag_set
            )
            return Posterior(tag_set.tags, unary @ tags, tags.T @ pairwise @ tags)
        same = [bio.index[_as_bio(tag)] for tag in tag_set.tags]
        goes_on = ratio((pairwise * bio.continuations).sum(axis=2), unary[:-1])
        goes_on = np.vstack([goes_on, np.zeros(len(bio))])[:, same]
        right = np.where(tag_set.allowed_ends, 1 - goes_on, goes_on)
        pairs = pairwise[:, same][:, :, same] * tag_set.allowed_transitions * right[1:, None, :]
        return Posterior(tag_set.tags, unary[:, same] * right, pairs)

    def _is_whole(self, tag_set: TagSet) -> bool:
        """Whether it neither starts nor ends inside an entity."""
        return not (
            self.unary[:1, ~tag_set.allowed_starts].any() or self.unary[-1:, ~tag_set.allowed_ends].any()
        )

    def _in_bio(self, bio: TagSet) -> tuple[Probabilities, Probabilities]:
        if all(split_tag(label)[0] in "OI" for label in self.labels):
            tags = _membership(list(map(_as_io, self.labels)), bio.as_io)
            pairs = np.concatenate(
                [np.zeros((1, tags.shape[1], tags.shape[1])), tags.T @ self.pairwise @ tags]
            )
            unary, pairwise = with_beginnings(self.unary @ tags, pairs, np.arange(len(pairs)) == 0)
            return unary, pairwise[1:]
        tags = _membership(list(map(_as_bio, self.labels)), bio)
        unary, pairwise = self.unary @ tags, tags.T @ self.pairwise @ tags
        # A sequence that was cut out of a longer one may start inside an entity.
        begun = _membership(list(map(_as_first, bio.tags)), bio)
        unary[:1], pairwise[:1] = unary[:1] @ begun, begun.T @ pairwise[:1]
        return unary, pairwise


class SparsePosterior(Posterior):
    """For many tags. It keeps the pairwise marginals that are not next to 0, and expands them when asked."""

    cells: NDArray[np.int64]  # In order: positions in the flattened `pairwise`.
    values: Probabilities

    def __init__(
        self, labels: list[str], unary: Probabilities, cells: NDArray[np.int64], values: Probabilities
    ) -> None:
        vars(self).update(labels=labels, unary=unary, cells=cells, values=values)

    @property
    def pairwise(self) -> Probabilities:
        pairwise = np.zeros((max(len(self.unary) - 1, 0), len(self.labels), len(self.labels)), np.float32)
        pairwise.flat[self.cells] = self.values
        return pairwise

    def cut(self, start: int, end: int) -> "SparsePosterior":
        size = len(self.labels) ** 2
        kept = slice(*np.searchsorted(self.cells, [start * size, (end - 1) * size]))
        return SparsePosterior(
            self.labels, self.unary[start:end], self.cells[kept] - start * size, self.values[kept]
        )

    def has_length(self, length: int) -> bool:
        bounds = np.r_[-1, self.cells, max(length - 1, 0) * len(self.labels) ** 2]
        return (
            len(self.unary) == length
            and len(self.cells) == len(self.values)
            and bool(np.all(np.diff(bounds) > 0))
        )

    def expected(self, by_pair: Probabilities) -> Probabilities:
        rows, pairs = np.divmod(self.cells, by_pair.size)
        return np.bincount(rows, self.values * by_pair.flat[pairs], max(len(self.unary) - 1, 0)).astype(float)


class SpanPosterior(Posterior):
    """For very many tags, or where only spans matter. It keeps just the pairs in which an entity goes on.

    Those give every span its exact probability. Where no entity goes on, neighbours count as independent.
    """

    continuing: Probabilities  # (T - 1, C): for the tag set's `continuing_pairs`

    def __init__(self, labels: list[str], unary: Probabilities, continuing: Probabilities) -> None:
        vars(self).update(labels=labels, unary=unary, continuing=continuing)

    @classmethod
    def independent(cls, labels: list[str], unary: Probabilities) -> "SpanPosterior":
        earlier, later = _tag_set_of(tuple(labels)).continuing_pairs
        return cls(labels, unary, unary[:-1, earlier] * unary[1:, later])

    @property
    def tag_set(self) -> TagSet:
        return _tag_set_of(tuple(self.labels))

    @property
    def kept_pairs(self) -> Probabilities:
        return self.continuing

    @property
    def pairwise(self) -> Probabilities:
        leaving, entering = self._other_pairs()
        pairwise = np.empty((len(leaving), len(self.labels), len(self.labels)), np.float32)
        np.multiply(leaving[:, :, None], entering[:, None, :], out=pairwise, casting="same_kind")
        pairwise[:, *self.tag_set.continuing_pairs] = self.continuing
        return pairwise

    def cut(self, start: int, end: int) -> "SpanPosterior":
        return self._with(self.unary[start:end], self.continuing[start : max(end - 1, start)])

    def has_length(self, length: int) -> bool:
        shape = (max(length - 1, 0), self.tag_set.continuing_pairs.shape[1])
        return len(self.unary) == length and self.continuing.shape == shape

    def summed_pairs(self) -> NDArray[np.float32]:
        leaving, entering = self._other_pairs()
        sums = leaving.T @ entering
        sums[*self.tag_set.continuing_pairs] = self.continuing.sum(axis=0)
        return sums.astype(np.float32)

    def expected(self, by_pair: Probabilities) -> Probabilities:
        expected = self.continuing @ by_pair[*self.tag_set.continuing_pairs].astype(self.continuing.dtype)
        by_other_pair = by_pair * ~self.tag_set.continuations
        for start in range(0, len(expected), _TOKENS_AT_ONCE):
            end = start + _TOKENS_AT_ONCE
            leaving, entering = self.cut(start, end + 1)._other_pairs()
            expected[start:end] += ((leaving @ by_other_pair) * entering).sum(axis=1)
        return expected

    def convert(self, tag_set: TagSet) -> Posterior:
        is_bio = tag_set.marks_beginnings and not tag_set.marks_ends
        if not (is_bio and self.tag_set.marks_beginnings and tag_set.index.keys() >= set(self.labels)):
            return super().convert(tag_set)
        earlier, later = self.tag_set.continuing_pairs
        tags = np.array([tag_set.index[label] for label in self.labels])
        # A sequence that was cut out of a longer one may start inside an entity.
        first_tags = np.array([tag_set.index[_as_first(label)] for label in self.labels])
        places = (tag_set.continuations.cumsum() - 1).reshape(len(tag_set), len(tag_set))
        unary = np.zeros((len(self.unary), len(tag_set)), self.unary.dtype)
        unary[1:, tags] = self.unary[1:]
        np.add.at(unary[:1].T, first_tags, self.unary[:1].T)
        continuing = np.zeros((len(self.continuing), tag_set.continuing_pairs.shape[1]), unary.dtype)
        continuing[1:, places[tags[earlier], tags[later]]] = self.continuing[1:]
        np.add.at(continuing[:1].T, places[first_tags[earlier], tags[later]], self.continuing[:1].T)
        return SpanPosterior(tag_set.tags, unary, continuing)

    def unary_in(self, tag_set: TagSet) -> Probabilities:
        if self.tag_set.marks_beginnings:
            return super().unary_in(tag_set)
        staying = np.pad(self.continuing, [(1, 0), (0, 0)])[: len(self.unary)]
        unary, continuing = continuing_in_bio(self.unary, staying, np.arange(len(staying)) == 0)
        return SpanPosterior(self.tag_set.as_bio.tags, unary, continuing[1:]).unary_in(tag_set)

    def renamed(self, new_labels: list[str]) -> Posterior:
        if not self.tag_set.marks_beginnings:  # Neighbours of two merged types would become one entity.
            return super().renamed(new_labels)
        labels, merging = _merging(new_labels)
        old_pairs = merging.argmax(axis=1)[self.tag_set.continuing_pairs]
        new_pairs = _tag_set_of(tuple(labels)).continuing_pairs
        is_same_pair = (old_pairs[:, :, None] == new_pairs[:, None, :]).all(axis=0)
        return SpanPosterior(labels, self.unary @ merging, self.continuing @ is_same_pair)

    def _independent_pairs(self, earlier: Probabilities, later: Probabilities) -> Probabilities:
        earlier_tags, later_tags = self.tag_set.continuing_pairs
        return earlier[:, earlier_tags] * later[:, later_tags]

    def _with(self, unary: Probabilities, kept_pairs: Probabilities) -> "SpanPosterior":
        return SpanPosterior(self.labels, unary, kept_pairs)

    def _pair_rows(self) -> Callable[[int, NDArray[np.int64]], Probabilities]:
        leaving, entering = self._other_pairs()
        earlier, later = self.tag_set.continuing_pairs

        def rows_of(token: int, tags: NDArray[np.int64]) -> Probabilities:
            rows = np.outer(leaving[token, tags], entering[token])
            row, place = np.nonzero(tags[:, None] == earlier)
            rows[row, later[place]] = self.continuing[token, place]
            return rows

        return rows_of

    def _other_pairs(self) -> tuple[Floats, Floats]:
        """Two (T - 1, K) factors. Unless j continues i, `pairwise[t, i, j]` is the product of i's and j's.

        They are scaled in turn until the pairs add up to the unary marginals. BIO tags need one turn.
        """
        ending, beginning = self.unary[:-1].astype(float), self.unary[1:].astype(float)
        for rest, tags in zip((ending, beginning), self.tag_set.continuing_pairs, strict=True):
            np.subtract.at(rest.T, tags, self.continuing.T.astype(float))
            np.maximum(rest, 0, out=rest)
        is_other = (~self.tag_set.continuations).astype(float)
        row_sums = beginning @ is_other.T
        for _ in range(_MOST_SCALINGS):
            leaving = _quotient(ending, row_sums)
            entering = _quotient(beginning, leaving @ is_other)
            row_sums = entering @ is_other.T
            if np.abs(leaving * row_sums - ending).max(initial=0) < _SCALING_TOLERANCE:
                break
        return leaving, entering


def continuing_in_bio(
    unary: Probabilities, staying: Probabilities, cuts: NDArray[np.bool_]
) -> tuple[Probabilities, Probabilities]:
    """As `with_beginnings`, from and to the marginals of only the continuing pairs."""
    goes_on = staying * ~cuts[:, None]
    begins = np.maximum(unary[:, 1:] - goes_on, 0)
    earlier = np.roll(unary[:, 1:], 1, axis=0)
    continuing = [ratio(np.roll(part, 1, axis=0), earlier) * goes_on for part in (begins, goes_on)]
    return np.hstack([unary[:, :1], begins, goes_on]), np.hstack(continuing)


def with_beginnings(
    unary: Probabilities, pairwise: Probabilities, cuts: NDArray[np.bool_]
) -> tuple[Probabilities, Probabilities]:
    """BIO marginals from IO ones. A run of one type is one entity, but no entity goes on into a `cuts` token.

    In and out, row t of the pairwise marginals is tokens t - 1 and t.
    """
    arrays = (np.ascontiguousarray(part, dtype=np.float64) for part in (unary, pairwise))
    length, size = len(unary), 2 * unary.shape[1] - 1
    bio, pairs = np.empty((length, size)), np.zeros((length, size, size))  # numpy's large pages are quicker.
    _fill_beginnings(*arrays, np.ascontiguousarray(cuts), bio, pairs)
    return bio, pairs


@kernel
def _fill_beginnings(
    unary: Floats, pairwise: Floats, cuts: NDArray[np.bool_], bio: Floats, pairs: Floats
) -> None:
    """Of K IO tags, type k has the BIO tags k (B) and k + K - 1 (I)."""
    length, num_tags = unary.shape
    size = 2 * num_tags - 1
    for t in range(length):
        bio[t, 0] = unary[t, 0]
        for k in range(1, num_tags):
            goes_on = 0.0 if cuts[t] else pairwise[t, k, k]
            bio[t, k], bio[t, k + num_tags - 1] = max(unary[t, k] - goes_on, 0.0), goes_on
        for before in range(size if t else 0):
            kind = before if before < num_tags else before - num_tags + 1
            share = min(bio[t - 1, before] / unary[t - 1, kind], 1.0) if unary[t - 1, kind] > 0 else 0.0
            for k in range(num_tags):
                continues = k == kind and k > 0 and not cuts[t]
                pairs[t, before, k + num_tags - 1 if continues else k] = share * pairwise[t, kind, k]


@lru_cache(32)
def _tag_set_of(labels: tuple[str, ...]) -> TagSet:
    return TagSet.of_tags(list(labels))


def _merging(new_labels: list[str]) -> tuple[list[str], Probabilities]:
    """The distinct labels, and an (old, new) matrix with a 1 where a tag goes."""
    labels = list(dict.fromkeys(new_labels))
    return labels, np.eye(len(labels), dtype=np.float32)[[labels.index(tag) for tag in new_labels]]


def _quotient(part: Floats, whole: Floats) -> Floats:
    return np.divide(part, whole, out=np.zeros_like(part), where=whole > 1e-100)


def _as_first(tag: str) -> str:
    """The BIO tag that it would be on a sequence's first token."""
    return tag.replace("I-", "B-", 1) if tag[0] == "I" else tag


def _as_io(tag: str) -> str:
    position, name = split_tag(tag)
    return tag if position == OUTSIDE else f"I-{name}"


def _as_bio(tag: str) -> str:
    position, name = split_tag(tag)
    return tag if position == OUTSIDE else f"{'B' if position in 'BU' else 'I'}-{name}"


def _membership(tags: list[str], tag_set: TagSet) -> Probabilities:
    """(len(tags), K) ones where they are equal. A type that the tag set lacks counts as O."""
    return np.eye(len(tag_set))[[tag_set.index.get(tag, 0) for tag in tags]]


def ratio(part: Probabilities, whole: Probabilities) -> Probabilities:
    """A conditional probability, which is 0 where the condition is impossible."""
    return np.minimum(part / np.where(whole > 0, whole, 1), 1)
