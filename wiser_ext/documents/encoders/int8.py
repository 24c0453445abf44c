"""A linear layer's product in 8-bit integers, which takes a processor about half the time.

Each row of the inputs is rounded by itself, so a word's result does not depend on its batch.
"""

from functools import cached_property
from typing import Any

import numpy as np
import torch

from wiser_ext.sequences.chain import kernel

_LARGEST_WEIGHT = 63  # With larger ones, sums overflow on processors that lack VNNI.
_STEPS_OF_AN_INPUT = 255
# A transformer has a few inputs that are always far larger than the others, and would leave those few steps.
# This power of their size is moved into the weights (Xiao et al. 2023).
_SMOOTHING = 0.25
# The output's scale, zero, type and activation.
_AS_PLAIN_FLOATS: tuple[object, ...] = (1.0, 0, torch.float32, "none", [], "")


class Int8Product:
    """A weight that stands still. `usual` are rows of inputs, which show where each column lies."""

    def __init__(self, weight: torch.Tensor, usual: torch.Tensor, is_for_training: bool = False) -> None:
        centre = usual.median(dim=0).values
        sizes = usual.square().mean(dim=0).sqrt().clamp(min=1e-3) ** _SMOOTHING
        smoothed = weight * sizes
        self._weight = weight if is_for_training else None
        self._steps = smoothed.abs().amax(dim=1).clamp(min=1e-30) / _LARGEST_WEIGHT
        whole = smoothed.div_(self._steps[:, None]).round_()
        self._packed = torch.ops.onednn.qlinear_prepack(whole.to(torch.int8), None)
        self._zeros = torch.zeros(len(weight), dtype=torch.long)
        self._centre = centre.numpy()
        self._factors = (1 / sizes).numpy()
        self._row_sums = (whole.sum(dim=1) * self._steps).numpy()
        self._at_centre = weight @ centre

    def __call__(self, inputs: torch.Tensor, bias: torch.Tensor | None = None) -> torch.Tensor:
        return _WithGradient.apply(inputs, bias, self)

    @cached_property
    def transposed(self) -> "Int8Product":
        """It gives the inputs' gradient, which bears rounding as well as they do (Wortsman et al. 2023)."""
        assert self._weight is not None
        around_zero = torch.tensor([[-1.0], [0.0], [1.0]]).expand(3, len(self._weight))
        return Int8Product(self._weight.T.contiguous(), around_zero)

    def multiply(self, inputs: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
        rows = inputs.detach().flatten(0, -2).contiguous().numpy()
        whole, lows, steps = _rounded(rows, self._centre, self._factors)
        products = torch.ops.onednn.qlinear_pointwise(
            torch.from_numpy(whole), 1.0, 0, self._packed, self._steps, self._zeros, None, *_AS_PLAIN_FLOATS
        )
        added = self._at_centre if bias is None else self._at_centre + bias.detach()
        _scale_back(products.numpy(), lows, steps, self._row_sums, added.numpy())
        return products.unflatten(0, inputs.shape[:-1])


class _WithGradient(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, inputs: torch.Tensor, bias: torch.Tensor | None, product: Int8Product
    ) -> torch.Tensor:
        context.product = product
        return product.multiply(inputs, bias)

    @staticmethod
    def backward(context: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        (of_outputs,) = gradients
        needs_inputs, needs_bias, _ = context.needs_input_grad
        of_inputs = context.product.transposed.multiply(of_outputs, None) if needs_inputs else None
        of_bias = of_outputs.flatten(0, -2).sum(dim=0) if needs_bias else None
        return of_inputs, of_bias, None


@kernel
def _rounded(
    rows: np.ndarray, centre: np.ndarray, factors: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each smoothed row becomes its lowest number, and whole multiples of its step above that."""
    count, width = rows.shape
    whole = np.empty((count, width), np.uint8)
    lows = np.empty(count, np.float32)
    steps = np.empty(count, np.float32)
    smoothed = np.empty(width, np.float32)
    # The bits of floats of one sign are in the order of their sizes, and integers are compared many at once.
    as_signed = smoothed.view(np.int32)
    as_unsigned = smoothed.view(np.uint32)
    bounds = np.empty(2, np.float32)
    for row in range(count):
        for column in range(width):
            smoothed[column] = (rows[row, column] - centre[column]) * factors[column]
        highest = np.int32(0)
        lowest = np.uint32(1 << 31)
        for column in range(width):
            highest = max(highest, as_signed[column])
            lowest = max(lowest, as_unsigned[column])
        bounds.view(np.uint32)[0] = lowest
        bounds.view(np.int32)[1] = highest
        low = lows[row] = bounds[0]
        steps[row] = max(bounds[1] - low, 1e-20) / _STEPS_OF_AN_INPUT
        per_step = np.float32(1) / steps[row]
        for column in range(width):
            whole[row, column] = np.int32((smoothed[column] - low) * per_step + np.float32(0.5))
    return whole, lows, steps


@kernel
def _scale_back(
    products: np.ndarray, lows: np.ndarray, steps: np.ndarray, row_sums: np.ndarray, bias: np.ndarray
) -> None:
    for row in range(len(products)):
        step = steps[row]
        low = lows[row]
        for column in range(len(bias)):
            products[row, column] = products[row, column] * step + low * row_sums[column] + bias[column]
