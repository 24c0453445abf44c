"""Large matrices in 8 bits: each run of 64 numbers is whole multiples of a step of its own."""

import torch

_RUN = 64
_LARGEST = 127
_FEWEST_NUMBERS = 100_000
_ROWS_AT_ONCE = 256  # They then stay in the processor's cache.


def round_to_eight_bits(weight: torch.Tensor) -> None:
    """Changes a large matrix in place, so that `packed` can hold it exactly."""
    if _is_large(weight):
        for rows in weight.detach().split(_ROWS_AT_ONCE):
            rows.copy_(unpacked(*_nearest(rows)))


def packed(weight: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor] | None:
    """The multiples and the steps. It is None for a tensor that they would not give back exactly."""
    if not _is_large(weight):
        return None
    parts = []
    for rows in weight.split(_ROWS_AT_ONCE):
        parts.append(_nearest(rows))
        if not torch.equal(unpacked(*parts[-1]), rows):
            return None
    multiples, steps = zip(*parts, strict=True)
    return torch.cat(multiples), torch.cat(steps)


def unpacked(multiples: torch.Tensor, steps: torch.Tensor) -> torch.Tensor:
    runs = multiples.unflatten(1, (-1, _RUN)).float()
    return runs.mul_(steps.float()[:, :, None]).flatten(1)


def _nearest(rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    runs = rows.unflatten(1, (-1, _RUN))
    steps = (runs.abs().amax(dim=2) / _LARGEST).bfloat16()
    multiples = (runs / steps.float().clamp(min=1e-30)[:, :, None]).round().clamp(-_LARGEST, _LARGEST)
    return multiples.to(torch.int8).flatten(1), steps


def _is_large(weight: torch.Tensor) -> bool:
    is_matrix = weight.dtype == torch.float32 and weight.ndim == 2
    return is_matrix and weight.numel() >= _FEWEST_NUMBERS and weight.shape[1] % _RUN == 0
