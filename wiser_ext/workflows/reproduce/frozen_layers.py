"""Taggers that share their frozen layers need to run those only once on each sentence."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import nn
from torch.nn.utils.rnn import pad_sequence

# By the model's name, the number of its frozen layers, and a row of pieces.
_outputs: dict[tuple[object, ...], torch.Tensor] = {}
_returns_tuples: dict[type, bool] = {}  # It depends on the version of transformers.


@contextmanager
def remembering_frozen_layers(model: nn.Module) -> Iterator[None]:
    """It has an effect on BERT-like encoders without dropout."""
    with ExitStack() as stack:
        for name, module in model.named_modules():
            has_dropout = any(isinstance(part, nn.Dropout) and part.p for part in module.modules())
            if name.endswith("transformer_model") and hasattr(module, "encoder") and not has_dropout:
                stack.enter_context(_remembering(module))
        yield


@contextmanager
def _remembering(transformer: Any) -> Iterator[None]:
    layers = getattr(transformer.encoder, "layer", [])
    frozen = [layer for layer in layers if not any(weight.requires_grad for weight in layer.parameters())]
    model = (transformer.config.name_or_path, len(frozen))
    lengths: list[int] = []
    keys: list[tuple[object, ...]] = []

    def note_rows(_: nn.Module, __: object, given: dict[str, torch.Tensor]) -> None:
        lengths[:] = given["attention_mask"].sum(dim=1).tolist()
        keys[:] = [(*model, *row[:n]) for row, n in zip(given["input_ids"].tolist(), lengths, strict=True)]

    def forward(layer: nn.Module, hidden: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
        if all(key in _outputs for key in keys):
            if layer is frozen[-1]:
                hidden = pad_sequence([_outputs[key] for key in keys], batch_first=True).to(hidden.device)
            return (hidden,) if _returns_tuples[type(layer)] else hidden
        output = type(layer).forward(layer, hidden, *args, **kwargs)
        _returns_tuples[type(layer)] = is_tuple = isinstance(output, tuple)
        if layer is frozen[-1]:
            rows = (output[0] if is_tuple else output).cpu()
            for key, row, length in zip(keys, rows, lengths, strict=True):
                _outputs.setdefault(key, row[:length].clone())
        return output

    with transformer.register_forward_pre_hook(note_rows, with_kwargs=True):
        for layer in frozen:
            layer.forward = partial(forward, layer)
        try:
            yield
        finally:
            for layer in frozen:
                del layer.forward
