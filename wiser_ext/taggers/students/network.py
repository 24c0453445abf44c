"""The student in torch, for training. B sentences of up to T tokens."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from wiser_ext.core.progress import with_progress
from wiser_ext.documents.document import Document
from wiser_ext.sequences.chain import Ints
from wiser_ext.sequences.tag_set import TagSet
from wiser_ext.taggers.networks.crf import ConditionalRandomField
from wiser_ext.taggers.networks.data_loader import BucketSampler, DataLoader
from wiser_ext.taggers.networks.sequence_encoders import QuickDropout
from wiser_ext.taggers.students.inputs import Inputs, Lexicon

_WIDTH, _HIDDEN = 128, 64
_DROPOUT, _WORD_DROPOUT, _FEATURE_DROPOUT = 0.2, 0.05, 0.3
_BATCH_SIZE, _RATE, _WARM_UP, _LARGEST_GRADIENT = 16, 4e-3, 0.05, 50.0
_EPOCHS, _FEWEST_STEPS, _MOST_STEPS = 8, 600, 20_000


class Target(NamedTuple):
    sentence: Document
    paths: Ints  # (draws, T) from the teacher's posterior. Each visit takes one.


class Network(nn.Module):
    def __init__(self, lexicon: Lexicon, vectors: torch.Tensor, tag_set: TagSet) -> None:
        super().__init__()
        self.vectors = vectors * math.sqrt(vectors.shape[1]) / 4
        self.projection = nn.Linear(vectors.shape[1], _WIDTH, bias=False)
        self.features = nn.Parameter(0.05 * torch.randn(len(lexicon.features), _WIDTH))
        self.flags = nn.Parameter(0.3 * torch.randn(lexicon.num_flags, _WIDTH))
        # Two, each with its padding at the end, since torch is far slower on packed sequences.
        self.lstms = nn.ModuleList(nn.LSTM(_WIDTH, _HIDDEN, batch_first=True) for _ in range(2))
        self.to_tags, self.dropout = nn.Linear(2 * _HIDDEN, len(tag_set)), QuickDropout(_DROPOUT)
        self.crf = ConditionalRandomField(tag_set, include_start_end=False)

    def forward(self, inputs: Inputs) -> tuple[torch.Tensor, torch.Tensor]:
        """(B, T, K) scores and their (B, T) mask."""
        words, flags, rows, weights, word_offsets, offsets = map(torch.from_numpy, inputs)
        used, rows = rows.unique(return_inverse=True)
        pieces, features = used[used < len(self.vectors)], used[used >= len(self.vectors)] - len(self.vectors)
        table = torch.cat([self.projection(self.vectors[pieces]), self.features.index_select(0, features)])
        if self.training:  # New words have no features, and new terms must be known by their flags.
            weights = weights * ((rows < len(pieces)) | (torch.rand(len(rows)) >= _FEATURE_DROPOUT))
        vectors = nn.functional.embedding_bag(
            rows, table, word_offsets[:-1], mode="sum", per_sample_weights=weights
        )
        tokens = vectors.index_select(0, words)
        if self.training:
            tokens = tokens * (torch.rand(len(tokens), 1) >= _WORD_DROPOUT)
        tokens = self.dropout(tokens + self.flags.index_select(0, flags))
        steps = torch.arange(int(offsets.diff().max()))
        mask = steps < offsets.diff()[:, None]
        orders = (offsets[:-1, None] + steps) * mask, (offsets[1:, None] - 1 - steps) * mask
        onward, backward = (
            lstm(nn.functional.embedding(order, tokens))[0]
            for lstm, order in zip(self.lstms, orders, strict=True)
        )
        mirrored = (offsets.diff()[:, None] - 1 - steps).clamp(min=0)[..., None].expand_as(backward)
        return self.to_tags(self.dropout(torch.cat([onward, backward.gather(1, mirrored)], dim=2))), mask

    @torch.no_grad()
    def folded(self) -> dict[str, np.ndarray]:
        """The weights of a `Student`, with the projection in the table and the biases in the flags."""
        lstms = [dict(lstm.named_parameters()) for lstm in self.lstms]
        from_word, biases, from_hidden = (
            torch.stack([own["weight_ih_l0"].T for own in lstms]),
            torch.stack([own["bias_ih_l0"] + own["bias_hh_l0"] for own in lstms]),
            torch.stack([own["weight_hh_l0"].T for own in lstms]),
        )
        weights = {
            "table": torch.cat([self.projection(self.vectors), self.features]),
            "from_word": from_word,
            "from_flag": self.flags @ from_word + biases[:, None],
            "from_hidden": from_hidden,
            "to_tags": self.to_tags.weight.T.reshape(2, _HIDDEN, -1),
            "tag_bias": self.to_tags.bias,
            "transitions": self.crf.transitions,
        }
        return {name: np.ascontiguousarray(tensor.detach().numpy()) for name, tensor in weights.items()}


def trained_weights(
    targets: Sequence[Target], lexicon: Lexicon, vectors: torch.Tensor, tag_set: TagSet
) -> dict[str, np.ndarray]:
    """The loss on draws from a posterior is an unbiased estimate of its expected negative log-likelihood."""
    steps = min(max(_EPOCHS * len(targets) // _BATCH_SIZE, min(_FEWEST_STEPS, 3 * len(targets))), _MOST_STEPS)
    loader = DataLoader(batch_sampler=BucketSampler(_BATCH_SIZE), batches_per_epoch=steps)
    batches, random = loader.epoch([one.paths.shape[1] for one in targets], 0, 0), np.random.default_rng(0)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        network = Network(lexicon, vectors, tag_set)
        optimizer = torch.optim.AdamW(network.parameters(), fused=True)
        for step, batch in enumerate(with_progress(batches, "Training the student", later=0), start=1):
            optimizer.param_groups[0]["lr"] = _RATE * min(step / (_WARM_UP * steps), 1 - (step - 1) / steps)
            scores, mask = network(lexicon.inputs([targets[i].sentence for i in batch]))
            path = torch.zeros(mask.shape, dtype=torch.long)
            path[mask] = torch.from_numpy(
                np.concatenate([random.choice(targets[i].paths) for i in batch])
            ).long()
            unary = nn.functional.one_hot(path, len(tag_set)).float()
            loss = network.crf.expected_nll(scores, mask, unary, unary[:, :-1, :, None] * unary[:, 1:, None])
            loss.sum().backward()
            nn.utils.clip_grad_norm_(network.parameters(), _LARGEST_GRADIENT)
            optimizer.step()
            optimizer.zero_grad()
    return network.folded()
