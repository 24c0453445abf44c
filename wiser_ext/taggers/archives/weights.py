"""Tensors in safetensors files, with our format's stamp."""

import json
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch

from wiser_ext.core.errors import DataError
from wiser_ext.core.storage import Format, atomic_path
from wiser_ext.taggers.networks.eight_bits import packed, unpacked

WEIGHTS_FORMAT = Format("wiser weights", 2)
Weights = dict[str, torch.Tensor]


_STEPS = ":steps"  # Ends the name of the steps of a matrix that is stored in 8 bits.


def all_weights(model: torch.nn.Module) -> Weights:
    """They are no copies, unless the model is on another device."""
    return {name: tensor.detach().cpu() for name, tensor in model.state_dict().items()}


def copy_weights(model: torch.nn.Module) -> Weights:
    """Those that training may change. A transformer's frozen ones would be most of each checkpoint."""
    frozen = _frozen_weights(model)
    return {
        name: tensor.detach().to("cpu", copy=True).contiguous()
        for name, tensor in model.state_dict().items()
        if name not in frozen
    }


def restore_weights(model: torch.nn.Module, weights: Weights) -> None:
    """Puts back what `copy_weights` gave."""
    model.load_state_dict(_frozen_weights(model) | weights)


def _frozen_weights(model: torch.nn.Module) -> Weights:
    return {
        name: weight.detach()
        for name, weight in model.named_parameters()
        if ".transformer_model." in name and not weight.requires_grad
    }


def save_tensors(path: Path, tensors: Weights, stored_as: Format, **content: Any) -> None:
    stored = {}
    for name, tensor in tensors.items():
        if in_eight_bits := packed(tensor):
            stored[name], stored[name + _STEPS] = in_eight_bits
        else:
            stored[name] = tensor.clone(memory_format=torch.contiguous_format)  # Tied ones share memory.
    with atomic_path(path) as temporary:
        temporary.write_bytes(
            safetensors.torch.save(stored, {"wiser": json.dumps(stored_as.stamp() | content)})
        )


def load_tensors(path: Path, stored_as: Format) -> tuple[Weights, dict[str, Any]]:
    try:
        with safetensors.safe_open(path, "pt") as file:
            content = json.loads((file.metadata() or {}).get("wiser", "null"))
            stored_as.verify(content, path)
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        for name in [name for name in tensors if name + _STEPS in tensors]:
            tensors[name] = unpacked(tensors[name], tensors.pop(name + _STEPS))
        return tensors, content
    except (OSError, ValueError, RuntimeError, IndexError, safetensors.SafetensorError) as error:
        raise DataError(f"{path} is missing or damaged ({error}). Restore it, or train again.") from None
