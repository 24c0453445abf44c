"""Taggers that share their frozen layers need to run those only once on each sentence."""

import itertools
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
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
    frozen = list(itertools.takewhile(_is_frozen, layers))
    if not frozen:
        yield
        return
    model = (transformer.config.name_or_path, len(frozen))
    rows: list[tuple[int, ...]] = []  # The pieces of the batch that is running, without padding.

    def replace_layers(_: nn.Module, __: object, given: dict[str, Any]) -> None:
        lengths = given["attention_mask"].sum(dim=1).tolist()
        rows[:] = [
            tuple(row[:length]) for row, length in zip(given["input_ids"].tolist(), lengths, strict=True)
        ]
        if given.get("output_hidden_states") or not all((model, row) in _outputs for row in rows):
            return
        states = pad_sequence([_outputs[model, row] for row in rows], batch_first=True)
        stand_in = _Remembered(states.to(given["input_ids"].device), _returns_tuples[type(frozen[-1])])
        for number in range(len(frozen)):
            layers[number] = stand_in

    def restore_layers(*_: object) -> None:
        """Between calls the model is whole, so that its weights are saved under their own names."""
        for number, layer in enumerate(frozen):
            layers[number] = layer

    def remember(layer: nn.Module, _: object, output: Any) -> None:
        _returns_tuples[type(layer)] = isinstance(output, tuple)
        states = output[0] if isinstance(output, tuple) else output
        for row, row_states in zip(rows, states.cpu(), strict=True):
            _outputs.setdefault((model, row), row_states[: len(row)].clone())

    with (
        transformer.register_forward_pre_hook(replace_layers, with_kwargs=True),
        transformer.register_forward_hook(restore_layers, always_call=True),
        frozen[-1].register_forward_hook(remember),
    ):
        yield


def _is_frozen(layer: nn.Module) -> bool:
    return not any(weight.requires_grad for weight in layer.parameters())


class _Remembered(nn.Module):
    """Stands in for the frozen layers during one call, and gives what the last of them gave before."""

    def __init__(self, states: torch.Tensor, as_tuple: bool) -> None:
        super().__init__()
        self._output = (states,) if as_tuple else states

    def forward(self, *_: object, **__: object) -> Any:
        return self._output
