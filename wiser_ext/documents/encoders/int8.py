"""A linear layer's product in 8-bit integers, which takes a processor about half the time.

Each row of the inputs is rounded by itself, so a word's result does not depend on its batch.
"""

import torch

_LARGEST_WEIGHT = 63  # With larger ones, sums overflow on processors that lack VNNI.
_STEPS_OF_AN_INPUT = 255
# A transformer has a few inputs that are always far larger than the others, and would leave those few steps.
# This power of their size is moved into the weights (Xiao et al. 2023).
_SMOOTHING = 0.25
# The output's scale, zero, type and activation.
_AS_PLAIN_FLOATS: tuple[object, ...] = (1.0, 0, torch.float32, "none", [], "")


class Int8Product:
    """`usual` are some rows of inputs. They show where each column's numbers lie."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None, usual: torch.Tensor) -> None:
        centre = usual.median(dim=0).values
        sizes = usual.square().mean(dim=0).sqrt().clamp(min=1e-3) ** _SMOOTHING
        smoothed = weight * sizes
        self._steps = smoothed.abs().amax(dim=1).clamp(min=1e-30) / _LARGEST_WEIGHT
        whole = (smoothed / self._steps[:, None]).round()
        self._packed = torch.ops.onednn.qlinear_prepack(whole.to(torch.int8), None)
        self._zeros = torch.zeros(len(weight), dtype=torch.long)
        self._factors = 1 / sizes
        self._shifts = -centre / sizes
        # What a row's lowest input adds to each output, and what is always added.
        self._added = torch.stack([whole.sum(dim=1) * self._steps, weight @ centre])
        if bias is not None:
            self._added[1] += bias

    def __call__(self, inputs: torch.Tensor) -> torch.Tensor:
        rows = torch.addcmul(self._shifts, inputs.flatten(0, -2), self._factors)
        lows = rows.amin(dim=1, keepdim=True)
        steps = (rows.amax(dim=1, keepdim=True) - lows).clamp(min=1e-20) / _STEPS_OF_AN_INPUT
        whole = rows.sub_(lows - steps / 2).div_(steps).to(torch.uint8)
        products = torch.ops.onednn.qlinear_pointwise(
            whole, 1.0, 0, self._packed, self._steps, self._zeros, None, *_AS_PLAIN_FLOATS
        )
        products.mul_(steps).addmm_(torch.cat([lows, torch.ones_like(lows)], dim=1), self._added)
        return products.unflatten(0, inputs.shape[:-1])
