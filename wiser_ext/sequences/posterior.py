"""A distribution over one sequence's tags, held as the marginals of a Markov chain."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from wiser_ext.sequences.chain import Floats, kernel
from wiser_ext.sequences.spans import OUTSIDE, split_tag
from wiser_ext.sequences.tag_set import TagSet

Probabilities = NDArray[np.floating]


@dataclass(frozen=True, eq=False)
class Posterior:
    labels: list[str]  # K tag names
    unary: Probabilities  # (T, K)
    pairwise: Probabilities  # (T - 1, K, K): row t is tokens t and t + 1

    @classmethod
    def independent(cls, labels: list[str], unary: Probabilities) -> "Posterior":
        return cls(labels, unary, unary[:-1, :, None] * unary[1:, None, :])

    @classmethod
    def certain(cls, tag_set: TagSet, path: NDArray[np.int64]) -> "Posterior":
        return cls.independent(tag_set.tags, np.eye(len(tag_set))[path])

    @classmethod
    def joined(cls, labels: list[str], parts: list["Posterior"]) -> "Posterior":
        """One posterior over sequences that follow each other and are independent."""
        unary = np.concatenate([np.zeros((0, len(labels))), *(part.unary for part in parts)])
        whole, start = cls.independent(labels, unary.astype(np.float32)), 0  # As a dataset stores them.
        for part in parts:
            whole.pairwise[start : start + len(part.pairwise)] = part.pairwise
            start += len(part.unary)
        return whole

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
        pairwise = self.pairwise
        for t, chance in enumerate(chances):
            sums = (pairwise[t - 1][paths[:, t - 1]] if t else self.unary[:1]).cumsum(axis=1)
            paths[:, t] = (sums > chance * sums[:, -1:]).argmax(axis=1)
        return paths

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
        begun = _membership([tag.replace("I-", "B-", 1) if tag[0] == "I" else tag for tag in bio.tags], bio)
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
