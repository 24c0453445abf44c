"""A transformer's linear layers, made quicker to run and to tune."""

from collections.abc import Callable

import torch
from torch import nn

# A low-rank change needs about ten times the rate of the weights themselves. Under Adam, factors that are
# so much smaller and count so much more get that from the same rate.
_GAIN = 10.0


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

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        if not torch.is_grad_enabled():
            return nn.functional.linear(inputs, self._rounded(with_change=self.is_low_rank), self.bias)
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
        state = dtype, [(source.data_ptr(), source._version) for source in sources]
        kept = self._kept
        if kept is None or kept[0] != state:
            weight = self.changed_weight() if with_change else self.weight.detach()
            kept = self._kept = state, weight.to(dtype)
        return kept[1]


def quicken_linear_layers(transformer: nn.Module, rank: int | None = None) -> None:
    """With `rank`, the layers that are not frozen get a low-rank change, and only that is tuned."""
    _replace(transformer, nn.Linear, lambda layer: QuickLinear(layer, rank))


def restore_linear_layers(transformer: nn.Module) -> None:
    """Puts plain layers with the changed weights in their place, for an export."""

    def plain(layer: QuickLinear) -> nn.Linear:
        linear = nn.Linear(layer.in_features, layer.out_features, layer.bias is not None, device="meta")
        linear.weight = nn.Parameter(layer.changed_weight())
        linear.bias = layer.bias
        return linear

    _replace(transformer, QuickLinear, plain)


def _replace(transformer: nn.Module, kind: type, new_layer: Callable[..., nn.Module]) -> None:
    for parent in list(transformer.modules()):
        for name, child in parent.named_children():
            if type(child) is kind:
                setattr(parent, name, new_layer(child))
