"""A transformer's linear layers, made quicker to run and to tune."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch
from torch import nn

from wiser_ext.documents.encoders.int8 import Int8Product

# A low-rank change needs about ten times the rate of the weights themselves. Under Adam, factors that are
# so much smaller and count so much more get that from the same rate.
_GAIN = 10.0
_FEWEST_WEIGHTS_FOR_INT8 = 100_000

_is_int8 = ContextVar("is_int8", default=False)
_one_measures = threading.Lock()


class QuickLinear(nn.Linear):
    """It rounds weights that stand still to bf16 only once, and may be tuned by a low-rank change.

    That change is `up @ down` (Hu et al. 2022). It spares the gradient and the update of the weights.
    """

    def __init__(self, layer: nn.Linear, rank: int | None = None) -> None:
        super().__init__(layer.in_features, layer.out_features, layer.bias is not None, device="meta")
        self.weight = layer.weight
        self.bias = layer.bias
        self.is_low_rank = rank is not None and layer.weight.requires_grad
        if rank is not None and self.is_low_rank:
            self.weight.requires_grad_(False)
            self.down = nn.Parameter(torch.randn(rank, self.in_features) / self.in_features**0.5 / _GAIN)
            self.up = nn.Parameter(torch.zeros(self.out_features, rank))
        self._kept: tuple[object, torch.Tensor] | None = None
        self._int8: tuple[object, Int8Product] | None = None

    @property
    def lacks_int8(self) -> bool:
        """Whether it is large enough to gain from int8, and has not been rounded since it last changed."""
        is_large = self.weight.numel() >= _FEWEST_WEIGHTS_FOR_INT8
        return is_large and (self._int8 is None or self._int8[0] != _state_of(self.parameters()))

    def round_to_int8(self, usual_inputs: torch.Tensor) -> None:
        product = Int8Product(self.changed_weight(), self.bias, usual_inputs.flatten(0, -2))
        self._int8 = _state_of(self.parameters()), product

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        if self._int8 is not None and _is_int8.get():
            return self._int8[1](inputs)
        if not torch.is_grad_enabled():
            return nn.functional.linear(inputs, self._rounded(with_change=self.is_low_rank), self.bias)
        self._int8 = None  # A fused optimizer changes weights without a trace.
        if self.weight.requires_grad:
            self._kept = None
            return super().forward(inputs)
        outputs = nn.functional.linear(inputs, self._rounded(with_change=False), self.bias)
        if not self.is_low_rank:
            return outputs
        narrow = nn.functional.linear(inputs, self.down).flatten(0, -2)
        return torch.addmm(outputs.flatten(0, -2), narrow, self.up.T, alpha=_GAIN**2).view_as(outputs)

    def changed_weight(self) -> torch.Tensor:
        weight = self.weight.detach()
        if not self.is_low_rank:
            return weight
        with torch.autocast(weight.device.type, enabled=False):
            return torch.addmm(weight, self.up.detach(), self.down.detach(), alpha=_GAIN**2)

    def _rounded(self, with_change: bool) -> torch.Tensor:
        """To the precision that autocast asks for."""
        device = self.weight.device.type
        dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else self.weight.dtype
        sources = [self.weight, self.up, self.down] if with_change else [self.weight]
        state = dtype, _state_of(sources)
        kept = self._kept
        if kept is None or kept[0] != state:
            weight = self.changed_weight() if with_change else self.weight.detach()
            kept = self._kept = state, weight.to(dtype)
        return kept[1]


def quicken_linear_layers(transformer: nn.Module, rank: int | None = None) -> None:
    """With `rank`, the layers that are not frozen get a low-rank change, and only that is tuned."""
    _replace(transformer, nn.Linear, lambda layer: QuickLinear(layer, rank))


@contextmanager
def in_int8(transformer: nn.Module, run_on_a_probe: Callable[[], object]) -> Iterator[None]:
    """In it, this thread's products are in int8, and give no gradient. The probe shows their usual inputs."""
    with _one_measures:
        layers = (layer for layer in transformer.modules() if isinstance(layer, QuickLinear))
        hooks = [
            layer.register_forward_pre_hook(lambda layer, given: layer.round_to_int8(*given))
            for layer in layers
            if layer.lacks_int8
        ]
        try:
            if hooks:
                run_on_a_probe()
        finally:
            for hook in hooks:
                hook.remove()
    earlier = _is_int8.set(True)
    try:
        yield
    finally:
        _is_int8.reset(earlier)


def restore_linear_layers(transformer: nn.Module) -> None:
    """Puts plain layers with the changed weights in their place, for an export."""

    def plain(layer: QuickLinear) -> nn.Linear:
        linear = nn.Linear(layer.in_features, layer.out_features, layer.bias is not None, device="meta")
        linear.weight = nn.Parameter(layer.changed_weight())
        linear.bias = layer.bias
        return linear

    _replace(transformer, QuickLinear, plain)


def _state_of(weights: Iterable[torch.Tensor]) -> list[tuple[int, int]]:
    """It changes when any of them does."""
    return [(weight.data_ptr(), weight._version) for weight in weights]


def _replace(transformer: nn.Module, kind: type, new_layer: Callable[..., nn.Module]) -> None:
    for parent in list(transformer.modules()):
        for name, child in parent.named_children():
            if type(child) is kind:
                setattr(parent, name, new_layer(child))
