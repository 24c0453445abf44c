"""Inference on a padded batch in torch operations. It stays on a GPU, and only its results are copied."""

from functools import cached_property

import torch

from wiser_ext.sequences.chain import Floats, Ints, Marginals, PickedMarginals, offsets_of


class BatchedChain:
    """From (B, T, K) scores, (K, K) transitions and a (B, T) mask. Results are laid out as a `Chain`'s."""

    def __init__(self, scores: torch.Tensor, transitions: torch.Tensor, mask: torch.Tensor) -> None:
        # A log-sum-exp over nothing but minus infinity has no gradient, and this floor is as forbidding.
        floor = torch.finfo(scores.dtype).min / 8
        self._scores, self._transitions, self._mask = (
            scores.clamp(min=floor),
            transitions.clamp(min=floor),
            mask,
        )

    @cached_property
    def offsets(self) -> Ints:
        return offsets_of(self._mask.sum(dim=1).tolist())

    def log_partition(self) -> torch.Tensor:
        """(B,)"""
        return self._forward()[1]

    def marginals(self) -> Marginals:
        return Marginals(*self._marginals(slice(None), slice(None)))

    def picked_marginals(self, pairs: Ints) -> PickedMarginals:
        """Keeps the pairwise marginals of only these (2, C) pairs."""
        earlier, later = torch.from_numpy(pairs).to(self._scores.device)
        return PickedMarginals(*self._marginals(earlier, later)[1:])

    @torch.no_grad()
    def _marginals(self, earlier: torch.Tensor | slice, later: torch.Tensor | slice) -> list[Floats]:
        """log Z, the unary marginals, and the pairwise ones at `[earlier, later]`."""
        messages, log_partition = self._forward()
        unary = messages.softmax(dim=2)
        kept = unary.new_zeros(*unary.shape[:2], *self._transitions[earlier, later].shape)
        for t in range(unary.shape[1] - 1, 0, -1):
            # (B, K, K) P(tag | the next tag), by which each token's marginal gives that before it.
            pairs = (messages[:, t - 1, :, None] + self._transitions).softmax(dim=1) * unary[:, t, None]
            unary[:, t - 1] = torch.where(self._mask[:, t, None], pairs.sum(dim=2), unary[:, t - 1])
            kept[:, t] = pairs[:, earlier, later]
        results = (log_partition, unary[self._mask], kept[self._mask])
        return [result.cpu().double().numpy() for result in results]

    @torch.no_grad()
    def viterbi(self) -> Ints:
        best, choices = self._scores[:, 0], []
        same_tag = torch.arange(best.shape[1], device=best.device)
        for t in range(1, self._scores.shape[1]):
            onward, previous = ((best - best.amax(dim=1, keepdim=True))[:, :, None] + self._transitions).max(
                dim=1
            )
            best = torch.where(self._mask[:, t, None], onward + self._scores[:, t], best)
            choices.append(torch.where(self._mask[:, t, None], previous, same_tag))
        path = [best.argmax(dim=1, keepdim=True)]
        for previous in reversed(choices):
            path.append(previous.gather(1, path[-1]))
        return torch.cat(path[::-1], dim=1)[self._mask].cpu().numpy()

    def _forward(self) -> tuple[torch.Tensor, torch.Tensor]:
        """(B, T, K) log P(tag | tokens so far), and (B,) log Z."""
        messages: list[torch.Tensor] = []
        totals = []
        for scores in self._scores.unbind(dim=1):
            if messages:
                scores = scores + torch.logsumexp(messages[-1][:, :, None] + self._transitions, dim=1)
            totals.append(scores.logsumexp(dim=1))
            messages.append(scores - totals[-1][:, None])
        return torch.stack(messages, dim=1), torch.stack(totals, dim=1).masked_fill(~self._mask, 0).sum(dim=1)
