"""Examples as padded tensors: B sequences of up to T tokens."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import torch

from wiser_ext.documents.tagger_inputs.examples import Example
from wiser_ext.documents.tagger_inputs.indexers import TokenIndexer
from wiser_ext.documents.tagger_inputs.vocabulary import Vocabulary
from wiser_ext.sequences.posterior import Posterior
from wiser_ext.sequences.tag_set import TagSet
from wiser_ext.taggers.networks.metrics import TaggingMetrics

Tensors = Mapping[str, torch.Tensor]


@dataclass(frozen=True)
class Batch:
    examples: Sequence[Example]
    indexed: Mapping[str, Tensors]  # What each token indexer made, by its key.
    metrics: TaggingMetrics | None = None  # What counts its predictions, in place of the model's own.

    @classmethod
    def collate(
        cls, examples: Sequence[Example], indexers: Mapping[str, TokenIndexer], vocab: Vocabulary
    ) -> "Batch":
        sentences = [example.tokens for example in examples]
        indexed = {
            key: {name: torch.from_numpy(array) for name, array in indexer.index(sentences, vocab).items()}
            for key, indexer in indexers.items()
        }
        return cls(examples, indexed)

    def mask(self, device: torch.device) -> torch.Tensor:
        """(B, T) true on tokens and false on padding."""
        lengths = torch.tensor([len(example) for example in self.examples])
        return (torch.arange(int(lengths.max())) < lengths[:, None]).to(device)

    def targets(
        self,
        tag_set: TagSet,
        device: torch.device,
        uses_posterior: bool = True,
        sums_pairs: bool = False,
        completed: Iterable[Example] | None = None,
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """(B, T, K) unary and (B, T - 1, K, K) pairwise marginals, zero on padding. Gold is one-hot.

        With `sums_pairs`, each sequence's pairwise marginals are added up in one row: (B, 1, K, K).
        `completed` are the same examples with other targets.
        """
        size, length, num_tags = len(self.examples), max(map(len, self.examples)), len(tag_set)
        unary = torch.zeros(size, length, num_tags)
        pairwise = torch.zeros(size, min(length - 1, 1) if sums_pairs else length - 1, num_tags, num_tags)
        for row, example in enumerate(completed or self.examples):
            if example.posterior is not None and (uses_posterior or example.spans is None):
                target = example.posterior.convert(tag_set)
            else:
                target = Posterior.certain(tag_set, tag_set.encode(example.spans or [], len(example)))
            unary.numpy()[row, : len(example)] = target.unary
            if sums_pairs:
                pairwise.numpy()[row] = target.summed_pairs()
            else:
                pairwise.numpy()[row, : len(example) - 1] = target.pairwise
        return unary.to(device), pairwise.to(device)
