"""A linear-chain CRF, with the expected negative log-likelihood of Safranchik, Luo and Bach (2020)."""

from typing import Any

import numpy as np
import torch
from torch import nn

from wiser_ext.core.chain import Chain, offsets_of
from wiser_ext.core.tag_set import TagSet


class ConditionalRandomField(nn.Module):
    """Takes (B, T, K) emissions and a (B, T) mask. Every sequence has a token, and padding follows them.

    If `constrained`, paths that the scheme forbids have no probability, in the loss and in decoding.
    """

    forbidden_starts: torch.Tensor
    forbidden_ends: torch.Tensor
    forbidden_transitions: torch.Tensor

    def __init__(self, tag_set: TagSet, constrained: bool = True, include_start_end: bool = True) -> None:
        super().__init__()
        self.transitions = nn.Parameter(torch.zeros(len(tag_set), len(tag_set)))
        self.start_transitions = nn.Parameter(torch.zeros(len(tag_set)), requires_grad=include_start_end)
        self.end_transitions = nn.Parameter(torch.zeros(len(tag_set)), requires_grad=include_start_end)
        for name in ("starts", "ends", "transitions"):
            forbidden = torch.from_numpy(~getattr(tag_set, f"allowed_{name}") & constrained)
            self.register_buffer(f"forbidden_{name}", forbidden, persistent=False)

    def expected_nll(
        self, emissions: torch.Tensor, mask: torch.Tensor, unary: torch.Tensor, pairwise: torch.Tensor
    ) -> torch.Tensor:
        """(B,) log Z less the expected score under marginals of shape (B, T, K) and (B, T - 1, K, K)."""
        scores = self._unary_scores(emissions, mask, self.start_transitions, self.end_transitions)
        expected_unary = (scores * unary.masked_fill(~mask[..., None], 0)).sum(dim=(1, 2))
        expected_pairs = pairwise.masked_fill(~mask[:, 1:, None, None], 0).sum(dim=1)
        expected_transitions = (self.transitions * expected_pairs).sum(dim=(1, 2))
        return self.log_partition(emissions, mask) - expected_unary - expected_transitions

    def log_partition(self, emissions: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        scores, transitions = self._constrained_scores(emissions, mask)
        if scores.device.type == "cpu":
            return _CompiledLogPartition.apply(scores, transitions, mask)
        return batched_log_partition(scores, transitions, mask)

    @torch.no_grad()
    def chain(self, emissions: torch.Tensor, mask: torch.Tensor) -> Chain:
        """The batch without its padding, for decoding and marginals."""
        return _to_chain(*self._constrained_scores(emissions, mask), mask)

    def _constrained_scores(
        self, emissions: torch.Tensor, mask: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        start = self.start_transitions.masked_fill(self.forbidden_starts, -torch.inf)
        end = self.end_transitions.masked_fill(self.forbidden_ends, -torch.inf)
        transitions = self.transitions.masked_fill(self.forbidden_transitions, -torch.inf)
        return self._unary_scores(emissions, mask, start, end), transitions

    @staticmethod
    def _unary_scores(
        emissions: torch.Tensor, mask: torch.Tensor, start: torch.Tensor, end: torch.Tensor
    ) -> torch.Tensor:
        positions = torch.arange(mask.shape[1], device=mask.device)[None, :, None]
        last = mask.sum(dim=1)[:, None, None] - 1
        scores = emissions.to(start.dtype).masked_fill(~mask[..., None], 0)
        return scores + torch.where(positions == 0, start, 0) + torch.where(positions == last, end, 0)


def batched_log_partition(
    scores: torch.Tensor, transitions: torch.Tensor, mask: torch.Tensor
) -> torch.Tensor:
    """The forward algorithm in torch operations, which stay on a GPU."""
    # A log-sum-exp over nothing but minus infinity has no gradient, and this floor is as forbidding.
    floor = torch.finfo(scores.dtype).min / 8
    scores, transitions = scores.clamp(min=floor), transitions.clamp(min=floor)
    message = scores[:, 0]
    for t in range(1, scores.shape[1]):
        onward = torch.logsumexp(message[:, :, None] + transitions, dim=1) + scores[:, t]
        message = torch.where(mask[:, t, None], onward, message)
    return torch.logsumexp(message, dim=1)


def _to_chain(scores: torch.Tensor, transitions: torch.Tensor, mask: torch.Tensor) -> Chain:
    unary = scores.detach()[mask].double().cpu().numpy()
    offsets = offsets_of(mask.sum(dim=1).tolist())
    return Chain(
        unary, transitions.detach().double().cpu().numpy()[None], np.zeros(len(unary), np.int64), offsets
    )


class _CompiledLogPartition(torch.autograd.Function):
    """The gradient of log Z is the marginals, so one run of forward-backward gives both."""

    @staticmethod
    def forward(
        ctx: Any, scores: torch.Tensor, transitions: torch.Tensor, mask: torch.Tensor
    ) -> torch.Tensor:
        chain = _to_chain(scores, transitions, mask)
        log_partition, unary, pairwise = chain.marginals()
        padded_unary = torch.zeros_like(scores)
        padded_unary[mask] = torch.from_numpy(unary).to(scores.dtype)
        pair_counts = torch.from_numpy(np.add.reduceat(pairwise, chain.offsets[:-1])).to(scores.dtype)
        ctx.save_for_backward(padded_unary, pair_counts)
        return torch.from_numpy(log_partition).to(scores.dtype)

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, None]:
        unary, pair_counts = ctx.saved_tensors
        return gradient[:, None, None] * unary, (gradient[:, None, None] * pair_counts).sum(dim=0), None
