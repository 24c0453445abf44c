"""A distribution over one sequence's tags, held as the marginals of a Markov chain."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from wiser_ext.core.spans import Span, split_tag
from wiser_ext.core.tag_set import TagSet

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
        whole, start = cls.independent(labels, unary), 0
        for part in parts:
            whole.pairwise[start : start + len(part.pairwise)] = part.pairwise
            start += len(part.unary)
        return whole

    def cut(self, start: int, end: int) -> "Posterior":
        """The marginals of tokens `start` to `end`, of which there is at least one."""
        return Posterior(self.labels, self.unary[start:end], self.pairwise[start : end - 1])

    def convert(self, tag_set: TagSet) -> "Posterior":
        """Exact marginals of the same spans in `tag_set`, from marginals over IO tags.

        A BIO or BILUO tag also says whether the tokens beside it have its type. In a Markov chain the
        token before a pair depends only on the pair's first token, and the token after only on its second.
        """
        if self.labels == tag_set.tags:
            return self
        own_types = [split_tag(label)[1] for label in self.labels]
        types = [split_tag(tag)[1] for tag in tag_set.tags]
        same_type = np.equal.outer(np.array(own_types), np.array(types)).astype(float)  # (own K, K)
        unary = self.unary @ same_type  # P(the token has this tag's type)
        pairwise = same_type.T @ self.pairwise @ same_type
        if not tag_set.marks_beginnings:
            return Posterior(tag_set.tags, unary, pairwise)

        repeated = np.diagonal(pairwise, axis1=1, axis2=2)  # P(both tokens have this tag's type)
        nothing = np.zeros((1, len(tag_set)))
        type_before = _ratio(np.concatenate([nothing, repeated]), unary)
        type_after = _ratio(np.concatenate([repeated, nothing]), unary)
        is_outside = tag_set.at_positions("O")
        # The chance that the neighbour on each side is as the tag says, given the token's type.
        left = np.where(is_outside, 1, np.where(tag_set.allowed_starts, 1 - type_before, type_before))
        right = np.where(is_outside, 1, np.where(tag_set.allowed_ends, 1 - type_after, type_after))
        if not tag_set.marks_ends:
            right = np.ones_like(right)
        # IO tags read a run of one type as one entity, so no entity starts right after one of its type.
        splits_a_run = np.equal.outer(np.array(types), np.array(types)) & ~tag_set.continuations & ~is_outside
        possible = tag_set.allowed_transitions & ~splits_a_run
        return Posterior(
            tag_set.tags, unary * left * right, pairwise * possible * left[:-1, :, None] * right[1:, None, :]
        )

    def path_probability(self, path: NDArray[np.int64], start: int = 0) -> float:
        """The probability that the tokens from `start` on have the tags `path`."""
        steps = np.arange(start, start + len(path) - 1)
        onward = _ratio(self.pairwise[steps, path[:-1], path[1:]], self.unary[steps, path[:-1]])
        return float(self.unary[start, path[0]] * onward.prod())

    def span_probability(self, span: Span, path: NDArray[np.int64], tag_set: TagSet) -> float:
        """The probability that the span's tokens have their tags in `path`, and no neighbour extends it."""
        inside = path[span.start : span.end]
        first, last = inside[0], inside[-1]
        probability = self.path_probability(inside, span.start)
        if span.start > 0:
            extended = self.pairwise[span.start - 1, :, first] @ tag_set.continuations[:, first]
            probability *= 1 - float(_ratio(extended, self.unary[span.start, first]))
        if span.end < len(self.unary):
            extended = self.pairwise[span.end - 1, last] @ tag_set.continuations[last]
            probability *= 1 - float(_ratio(extended, self.unary[span.end - 1, last]))
        return probability


def _ratio(part: Probabilities, whole: Probabilities) -> Probabilities:
    """A conditional probability, which is 0 where the condition is impossible."""
    return np.minimum(part / np.where(whole > 0, whole, 1), 1)
