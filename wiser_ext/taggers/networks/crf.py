"""A linear-chain CRF, with the expected negative log-likelihood of Safranchik, Luo and Bach (2020)."""

from typing import Any

import numpy as np
import torch
from torch import nn

from wiser_ext.core.errors import WiserError
from wiser_ext.sequences.chain import Chain, Floats, Ints, kernel, offsets_of
from wiser_ext.sequences.tag_set import TagSet
from wiser_ext.taggers.networks.batched_chain import BatchedChain


class ConditionalRandomField(nn.Module):
    """Takes (B, T, K) emissions and a (B, T) mask. Every sequence has a token, and padding follows them.

    If `constrained`, paths that the scheme forbids have no probability, in the loss and in decoding.
    A CPU runs the compiled kernels, and any other device runs torch operations on the whole batch.
    """

    forbidden_starts: torch.Tensor
    forbidden_ends: torch.Tensor
    forbidden_transitions: torch.Tensor

    def __init__(self, tag_set: TagSet, constrained: bool = True, include_start_end: bool = True) -> None:
        super().__init__()
        self.transitions = nn.Parameter(torch.zeros(len(tag_set), len(tag_set)))
        self.start_transitions = nn.Parameter(torch.zeros(len(tag_set)), requires_grad=include_start_end)
        self.end_transitions = nn.Parameter(torch.zeros(len(tag_set)), requires_grad=include_start_end)
        self._barriers = []
        for name in ("starts", "ends", "transitions"):
            forbidden = ~getattr(tag_set, f"allowed_{name}") & constrained
            self.register_buffer(f"forbidden_{name}", torch.from_numpy(forbidden), persistent=False)
            self._barriers.append(np.where(forbidden, -np.inf, 0))

    def expected_nll(
        self, emissions: torch.Tensor, mask: torch.Tensor, unary: torch.Tensor, pairwise: torch.Tensor
    ) -> torch.Tensor:
        """(B,) log Z less the expected score under marginals of shape (B, T, K) and (B, T - 1, K, K).

        Only the sum of a sequence's pairwise marginals counts, so they may come added up, as (B, 1, K, K).
        """
        _check_mask(mask)
        emissions = emissions.to(self.transitions.dtype)
        if not _is_compiled(emissions):
            return self._batched_expected_nll(emissions, mask, unary, pairwise)
        weights = (self.start_transitions, self.end_transitions, self.transitions)
        return _CompiledExpectedNll.apply(emissions, *weights, self._chain(emissions, mask), unary, pairwise)

    def chain(self, emissions: torch.Tensor, mask: torch.Tensor) -> Chain | BatchedChain:
        """For decoding and marginals, which come without padding."""
        _check_mask(mask)
        emissions = emissions.detach().to(self.transitions.dtype)
        return (
            self._chain(emissions, mask) if _is_compiled(emissions) else self._batched_chain(emissions, mask)
        )

    def _chain(self, emissions: torch.Tensor, mask: torch.Tensor) -> Chain:
        weights = (self.start_transitions, self.end_transitions, self.transitions)
        start, end, transitions = (
            _array(w) + barrier for w, barrier in zip(weights, self._barriers, strict=True)
        )
        offsets = offsets_of(mask.numpy().sum(axis=1))
        unary = _unpadded(_array(emissions), offsets, start, end)
        return Chain(unary, transitions[None], np.zeros(len(unary), np.int64), offsets)

    def _batched_chain(self, emissions: torch.Tensor, mask: torch.Tensor) -> BatchedChain:
        start = self.start_transitions.masked_fill(self.forbidden_starts, -torch.inf)
        end = self.end_transitions.masked_fill(self.forbidden_ends, -torch.inf)
        transitions = self.transitions.masked_fill(self.forbidden_transitions, -torch.inf)
        return BatchedChain(_with_ends(emissions, mask, start, end), transitions, mask)

    def _batched_expected_nll(
        self, emissions: torch.Tensor, mask: torch.Tensor, unary: torch.Tensor, pairwise: torch.Tensor
    ) -> torch.Tensor:
        scores = _with_ends(emissions, mask, self.start_transitions, self.end_transitions)
        expected_unary = (scores * unary.masked_fill(~mask[..., None], 0)).sum(dim=(1, 2))
        expected_pairs = pairwise.masked_fill(~mask[:, 1 : 1 + pairwise.shape[1], None, None], 0).sum(dim=1)
        expected_transitions = (self.transitions * expected_pairs).sum(dim=(1, 2))
        return self._batched_chain(emissions, mask).log_partition() - expected_unary - expected_transitions


def _check_mask(mask: torch.Tensor) -> None:
    flags = mask.cpu().numpy()
    if not flags[:, :1].all() or (flags[:, 1:] > flags[:, :-1]).any():
        raise WiserError(
            "A CRF's mask must be true from each sequence's first token to its last. "
            "Put all padding at the end."
        )


def _is_compiled(emissions: torch.Tensor) -> bool:
    return emissions.is_cpu


def _array(tensor: torch.Tensor) -> np.ndarray:
    return np.ascontiguousarray(tensor.detach().numpy())


def _with_ends(
    emissions: torch.Tensor, mask: torch.Tensor, start: torch.Tensor, end: torch.Tensor
) -> torch.Tensor:
    positions = torch.arange(mask.shape[1], device=mask.device)[None, :, None]
    last = mask.sum(dim=1)[:, None, None] - 1
    scores = emissions.masked_fill(~mask[..., None], 0)
    return scores + torch.where(positions == 0, start, 0) + torch.where(positions == last, end, 0)


class _CompiledExpectedNll(torch.autograd.Function):
    """The gradient is the model's marginals less the target's, so forward-backward gives it with the loss."""

    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> torch.Tensor:
        *scores, chain, unary, pairwise = arguments
        arrays, lengths = list(map(_array, scores)), chain.offsets[1:] - chain.offsets[:-1]
        sequences = np.arange(len(lengths))
        log_partition, *marginals = chain.summed_marginals(sequences.repeat(lengths), len(lengths))
        targets = (_array(target).astype(arrays[0].dtype, copy=False) for target in (unary, pairwise))
        expected, *ctx.gradients = _against_targets(*arrays, chain.offsets, *marginals, *targets)
        ctx.last_tokens = sequences, lengths - 1
        return torch.from_numpy((log_partition - expected).astype(arrays[0].dtype))

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        (unary, pairs), scale = ctx.gradients, gradient.numpy()[:, None, None]
        unary = unary * scale
        found = (
            unary,
            unary[:, 0].sum(axis=0),
            unary[ctx.last_tokens].sum(axis=0),
            (pairs * scale).sum(axis=0),
        )
        return *map(torch.from_numpy, found), None, None, None


@kernel
def _unpadded(emissions: np.ndarray, offsets: Ints, start: Floats, end: Floats) -> Floats:
    unary = np.empty((offsets[-1], emissions.shape[2]))
    for row in range(len(emissions)):
        first, length = offsets[row], offsets[row + 1] - offsets[row]
        for t in range(length):
            for k in range(emissions.shape[2]):
                ends = (start[k] if t == 0 else 0.0) + (end[k] if t == length - 1 else 0.0)
                unary[first + t, k] = emissions[row, t, k] + ends
    return unary


@kernel
def _against_targets(
    emissions: np.ndarray,
    start: np.ndarray,
    end: np.ndarray,
    transitions: np.ndarray,
    offsets: Ints,
    unary: Floats,
    pairs: Floats,
    target_unary: np.ndarray,
    target_pairwise: np.ndarray,
) -> tuple[Floats, np.ndarray, np.ndarray]:
    """(B,) the targets' expected scores, and the marginals less the targets: (B, T, K) and (B, K, K)."""
    size, _, num_tags = emissions.shape
    expected, unary_gaps = np.zeros(size), np.zeros_like(emissions)
    pair_gaps = np.zeros((size, num_tags * num_tags), emissions.dtype)
    flat_targets = target_pairwise.reshape(size, target_pairwise.shape[1], num_tags * num_tags)
    for row in range(size):
        first, length, score = offsets[row], offsets[row + 1] - offsets[row], 0.0
        for t in range(length):
            for k in range(num_tags):
                score += np.float64(target_unary[row, t, k]) * emissions[row, t, k]
                unary_gaps[row, t, k] = unary[first + t, k] - target_unary[row, t, k]
        for t in range(min(length - 1, flat_targets.shape[1])):
            for pair in range(num_tags * num_tags):
                pair_gaps[row, pair] += flat_targets[row, t, pair]
        for i in range(num_tags):
            score += target_unary[row, 0, i] * start[i] + target_unary[row, length - 1, i] * end[i]
            for j in range(num_tags):
                score += pair_gaps[row, i * num_tags + j] * transitions[i, j]
                pair_gaps[row, i * num_tags + j] = pairs[row, i, j] - pair_gaps[row, i * num_tags + j]
        expected[row] = score
    return expected, unary_gaps, pair_gaps.reshape(size, num_tags, num_tags)
