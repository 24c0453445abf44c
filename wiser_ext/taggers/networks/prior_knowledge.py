"""The Prior Knowledge Layer: a penalty on the probability that a tagger gives to forbidden tag sequences."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import torch
from numpy.typing import NDArray

from wiser_ext.core.config.bounds import Weight
from wiser_ext.core.config.registry import Configurable
from wiser_ext.core.errors import ConfigError, suggest
from wiser_ext.sequences.tag_set import TagSet


def prior_knowledge_matrix(tag_set: TagSet) -> NDArray[np.bool_]:
    """(K, K) true where the scheme forbids the column's tag after the row's."""
    return ~tag_set.allowed_transitions


class PriorKnowledgeLayer(torch.nn.Module):
    """Holds the forbidden sequences as lists of tag indices, so cost follows their number and not K ** n."""

    def __init__(self, forbidden: Iterable[Sequence[int]]) -> None:
        super().__init__()
        distinct = sorted({tuple(sequence) for sequence in forbidden})
        self.pairs = [sequence for sequence in distinct if len(sequence) == 2]
        self._lengths = sorted(set(map(len, distinct)))
        for length in self._lengths:
            sequences = torch.tensor([sequence for sequence in distinct if len(sequence) == length])
            self.register_buffer(f"forbidden_{length}", sequences, persistent=False)

    def forward(self, probabilities: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        """The expected count of forbidden sequences under (B, T, K) word probabilities, averaged over B.

        For pairs this is the paper's `p1 @ K @ p2`, summed along the sentence.
        """
        probabilities = probabilities.masked_fill(~mask[..., None], 0)
        expected = probabilities.new_zeros(())
        for length in self._lengths:
            positions = max(probabilities.shape[1] - length + 1, 0)
            chance = probabilities.new_ones(())  # (B, positions, sequences) that one starts here
            for offset, tags in enumerate(self.get_buffer(f"forbidden_{length}").T):
                chance = chance * probabilities[:, offset : offset + positions].index_select(2, tags)
            expected = expected + chance.sum()
        return expected / len(probabilities)


@dataclass
class Matrix(Configurable):
    """`rows[i][j]` is 1 if `tags[j]` may not follow `tags[i]`."""

    tags: list[str]
    rows: list[list[Literal[0, 1]]]

    def __post_init__(self) -> None:
        if [len(row) for row in self.rows] != [len(self.tags)] * len(self.tags):
            raise ConfigError(
                f"give {len(self.tags)} rows of {len(self.tags)} values, one for each tag.", "rows"
            )


@dataclass
class PriorKnowledge(Configurable):
    """What is forbidden, and `weight`, the paper's lambda."""

    weight: Weight = 1.0
    from_scheme: bool = True
    matrix: Matrix | None = None
    forbidden_sequences: list[list[str]] = field(default_factory=list)

    def layer(self, tag_set: TagSet) -> PriorKnowledgeLayer:
        named = list(self.forbidden_sequences)
        if any(len(sequence) < 2 for sequence in named):
            raise ConfigError("each sequence needs two tags or more.", "prior_knowledge.forbidden_sequences")
        if self.matrix is not None:
            named += [[self.matrix.tags[i], self.matrix.tags[j]] for i, j in np.argwhere(self.matrix.rows)]
        if not named and not (self.from_scheme and tag_set.marks_beginnings):
            raise ConfigError(
                "it forbids nothing. Use label_encoding BIO or BILUO, or list forbidden_sequences.",
                "prior_knowledge",
            )
        if not tag_set.entity_types:  # The config is being checked, before the data has given the tags.
            return PriorKnowledgeLayer([])
        forbidden = np.argwhere(prior_knowledge_matrix(tag_set)).tolist() if self.from_scheme else []
        return PriorKnowledgeLayer(
            forbidden + [[_index(tag, tag_set) for tag in sequence] for sequence in named]
        )


def _index(tag: str, tag_set: TagSet) -> int:
    # Tasks such as part-of-speech tagging have bare tags, which are held as IO tags.
    name = tag if tag in tag_set.index or tag_set.marks_beginnings else f"I-{tag}"
    if name not in tag_set.index:
        raise ConfigError(f"the model has no tag '{tag}'. {suggest(tag, tag_set.tags)}", "prior_knowledge")
    return tag_set.index[name]
