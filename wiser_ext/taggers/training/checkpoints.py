"""Saves a run after each epoch: weights in one file, and all else that it needs to go on in another."""

import random
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch

from wiser_ext.core.config.bounds import Count
from wiser_ext.core.config.registry import Registrable
from wiser_ext.core.manifest import discard
from wiser_ext.core.storage import Format
from wiser_ext.taggers.archives.weights import (
    WEIGHTS_FORMAT,
    Weights,
    copy_weights,
    load_tensors,
    restore_weights,
    save_tensors,
)

STATE_FORMAT = Format("wiser training state", 1)


@dataclass
class History:
    """What a run has done so far."""

    epochs: int = 0
    best_epoch: int = 0
    seconds: float = 0.0
    scores: list[float] = field(default_factory=list)
    metrics: dict[str, Any] = field(default_factory=dict)


class Checkpointer(Registrable):
    """Keeps the latest epochs, and the weights of the best one."""

    default_type = "default"

    def __init__(self, keep_most_recent_by_count: Count | None = 2) -> None:
        self._keep = keep_most_recent_by_count

    def save(
        self,
        folder: Path,
        history: History,
        model: torch.nn.Module,
        optimizer: torch.optim.Optimizer,
        scaler: Any,
    ) -> None:
        epoch = history.epochs - 1
        save_tensors(_weights_path(folder, epoch), copy_weights(model), WEIGHTS_FORMAT)
        tensors = {
            f"optimizer.{index}.{name}": tensor.detach().cpu().contiguous()
            for index, state in optimizer.state_dict()["state"].items()
            for name, tensor in state.items()
            if tensor is not None
        }
        tensors["random.cpu"] = torch.get_rng_state()
        device = next(model.parameters()).device
        if device.type == "cuda":
            tensors["random.cuda"] = torch.cuda.get_rng_state(device)
        # Written last: an epoch counts as done only when this file is there.
        save_tensors(
            _state_path(folder, epoch),
            tensors,
            STATE_FORMAT,
            history=asdict(history),
            scaler=scaler.state_dict(),
            python_random=random.getstate(),
            numpy_random=[np.asarray(part).tolist() for part in np.random.get_state()],
        )
        first_kept = history.epochs - self._keep if self._keep else 0
        for old in range(first_kept):
            discard(_state_path(folder, old))
            if old != history.best_epoch:
                discard(_weights_path(folder, old))

    def restore(
        self, folder: Path, model: torch.nn.Module, optimizer: torch.optim.Optimizer, scaler: Any
    ) -> tuple[History, Weights] | None:
        """Puts the run back as it was after its last whole epoch, and gives its history and best weights."""
        epochs = [
            int(path.stem.rpartition("_")[2]) for path in folder.glob(_state_path(folder, "[0-9]*").name)
        ]
        if not epochs:
            return None
        tensors, content = load_tensors(_state_path(folder, max(epochs)), STATE_FORMAT)
        history = History(**content["history"])
        restore_weights(model, load_tensors(_weights_path(folder, max(epochs)), WEIGHTS_FORMAT)[0])
        state: dict[int, Weights] = {}
        for key, tensor in tensors.items():
            if key.startswith("optimizer."):
                _, index, name = key.split(".", 2)
                state.setdefault(int(index), {})[name] = tensor
        optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
        if content["scaler"]:
            scaler.load_state_dict(content["scaler"])
        torch.set_rng_state(tensors["random.cpu"])
        device = next(model.parameters()).device
        if "random.cuda" in tensors and device.type == "cuda":
            torch.cuda.set_rng_state(tensors["random.cuda"], device)
        version, words, gaussian = content["python_random"]
        random.setstate((version, tuple(words), gaussian))
        np.random.set_state(tuple(content["numpy_random"]))
        return history, load_tensors(_weights_path(folder, history.best_epoch), WEIGHTS_FORMAT)[0]


Checkpointer.register("default")(Checkpointer)


def _weights_path(folder: Path, epoch: int) -> Path:
    return folder / f"weights_epoch_{epoch}.safetensors"


def _state_path(folder: Path, epoch: int | str) -> Path:
    return folder / f"training_state_epoch_{epoch}.safetensors"
