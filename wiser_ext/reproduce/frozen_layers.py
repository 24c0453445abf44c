"""Taggers that share their frozen layers and are scored on the same batches need those layers only once."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import nn

_outputs: dict[bytes, Any] = {}


@contextmanager
def remembering_frozen_layers(model: nn.Module) -> Iterator[None]:
    """For inference with a BERT-like encoder, whose frozen layers all come from one pretrained model."""
    stacks = [module for name, module in model.named_modules() if name.endswith("_model.encoder.layer")]
    frozen = [
        layer
        for stack in stacks[:1]
        for layer in stack.children()
        if not any(parameter.requires_grad for parameter in layer.parameters())
    ]
    key = b""

    def forward(layer: nn.Module, hidden: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
        nonlocal key
        if layer is frozen[0]:
            key = hashlib.sha1(hidden.float().cpu().numpy().tobytes()).digest() + bytes([len(frozen)])
        if key in _outputs:
            return _outputs[key]
        output = type(layer).forward(layer, hidden, *args, **kwargs)
        if layer is frozen[-1]:
            _outputs[key] = output
        return output

    for layer in frozen:
        layer.forward = partial(forward, layer)
    try:
        yield
    finally:
        for layer in frozen:
            del layer.forward
