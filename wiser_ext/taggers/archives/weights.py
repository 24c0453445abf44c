"""Tensors in safetensors files, with our format's stamp."""

import json
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch

from wiser_ext.core.errors import DataError
from wiser_ext.core.storage import Format, atomic_path

WEIGHTS_FORMAT = Format("wiser weights", 1)
Weights = dict[str, torch.Tensor]


def copy_weights(model: torch.nn.Module) -> Weights:
    return {
        name: tensor.detach().to("cpu", copy=True).contiguous() for name, tensor in model.state_dict().items()
    }


def save_tensors(path: Path, tensors: Weights, stored_as: Format, **content: Any) -> None:
    with atomic_path(path) as temporary:
        temporary.write_bytes(
            safetensors.torch.save(tensors, {"wiser": json.dumps(stored_as.stamp() | content)})
        )


def load_tensors(path: Path, stored_as: Format) -> tuple[Weights, dict[str, Any]]:
    try:
        with safetensors.safe_open(path, "pt") as file:
            content = json.loads((file.metadata() or {}).get("wiser", "null"))
            stored_as.verify(content, path)
            return {name: file.get_tensor(name).clone() for name in file.keys()}, content  # noqa: SIM118
    except (OSError, ValueError, safetensors.SafetensorError) as error:
        raise DataError(f"{path} is missing or damaged ({error}). Restore it, or train again.") from None
