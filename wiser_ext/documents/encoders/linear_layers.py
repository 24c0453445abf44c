"""A transformer's linear layers, made quicker to run and to tune."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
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

    def lacks_int8(self, is_training: bool) -> bool:
        """Whether it would gain from int8, and has not been rounded since it last changed."""
        if self.weight.numel() < _FEWEST_WEIGHTS_FOR_INT8 or (is_training and self.weight.requires_grad):
            return False
        return self._int8 is None or self._int8[0] != _state_of(self._sources(with_change=not is_training))

    def round_to_int8(self, usual_inputs: torch.Tensor, is_training: bool) -> None:
        weight = self.weight.detach() if is_training else self.changed_weight()
        state = _state_of(self._sources(with_change=not is_training))
        self._int8 = state, Int8Product(weight, usual_inputs.flatten(0, -2), is_training)

    def forget_floats(self) -> None:
        self._kept = None

    def start_epoch(self) -> None:
        """Its usual inputs have moved. They are measured anew, as in a run that is resumed here."""
        if self.is_low_rank:
            self._int8 = None

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        is_training = torch.is_grad_enabled()
        # A fused optimizer changes weights without a trace.
        if is_training and self.weight.requires_grad:
            self._kept = self._int8 = None
            return super().forward(inputs)
        if is_training and self.is_low_rank and not _is_int8.get():
            self._int8 = None
        if self._int8 is not None and _is_int8.get():
            outputs = self._int8[1](inputs, self.bias)
        else:
            outputs = nn.functional.linear(inputs, self._rounded(with_change=not is_training), self.bias)
        if not (is_training and self.is_low_rank):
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
        state = dtype, _state_of(self._sources(with_change))
        kept = self._kept
        if kept is None or kept[0] != state:
            weight = self.changed_weight() if with_change else self.weight.detach()
            kept = self._kept = state, weight.to(dtype)
        return kept[1]

    def _sources(self, with_change: bool) -> list[torch.Tensor]:
        return [self.weight, self.up, self.down] if with_change and self.is_low_rank else [self.weight]


def quicken_linear_layers(transformer: nn.Module, rank: int | None = None) -> None:
    """With `rank`, the layers that are not frozen get a low-rank change, and only that is tuned."""
    _replace(transformer, nn.Linear, lambda layer: QuickLinear(layer, rank))


def quick_layers(transformer: nn.Module) -> list[QuickLinear]:
    return [layer for layer in transformer.modules() if isinstance(layer, QuickLinear)]


@contextmanager
def in_int8(transformer: nn.Module, run_on_a_probe: Callable[[], object]) -> Iterator[None]:
    """In it, this thread multiplies weights that stand still in int8. The probe shows their usual inputs."""
    with _one_measures:
        is_training = torch.is_grad_enabled()
        if layers := [layer for layer in quick_layers(transformer) if layer.lacks_int8(is_training)]:
            with _without_dropout(transformer), torch.no_grad(), ExitStack() as hooks:
                for layer in layers:
                    hooks.enter_context(
                        layer.register_forward_pre_hook(
                            lambda layer, given: layer.round_to_int8(*given, is_training)
                        )
                    )
                run_on_a_probe()
            for layer in layers:
                layer.forget_floats()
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


@contextmanager
def _without_dropout(transformer: nn.Module) -> Iterator[None]:
    was_training = transformer.training
    transformer.eval()
    try:
        yield
    finally:
        transformer.train(was_training)


def _state_of(weights: Iterable[torch.Tensor]) -> list[tuple[int, int]]:
    """It changes when any of them does."""
    return [(weight.data_ptr(), weight._version) for weight in weights]


def _replace(transformer: nn.Module, kind: type, new_layer: Callable[..., nn.Module]) -> None:
    for parent in list(transformer.modules()):
        for name, child in parent.named_children():
            if type(child) is kind:
                setattr(parent, name, new_layer(child))
