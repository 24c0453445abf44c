"""The processes that `torchrun` or `accelerate launch` starts, each with a copy of the model."""

import datetime
import importlib
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar, cast

import torch
import torch.distributed as distributed

from wiser_ext.core.errors import WiserError

T = TypeVar("T")

# The others wait while the primary process labels. If a process dies, its launcher stops the rest.
_PATIENCE = datetime.timedelta(days=14)


@dataclass(frozen=True)
class ProcessGroup:
    """Every process makes the same calls in the same order. A group of one needs no launcher."""

    rank: int = 0
    size: int = 1
    local_rank: int = 0

    @classmethod
    def launched(cls) -> "ProcessGroup":
        if not {"RANK", "WORLD_SIZE", "MASTER_ADDR"} <= os.environ.keys():
            return cls()
        return cls(*(int(os.environ.get(name, 0)) for name in ("RANK", "WORLD_SIZE", "LOCAL_RANK")))

    @contextmanager
    def connected(self, device: torch.device) -> Iterator[None]:
        if self.size == 1 or distributed.is_initialized():
            yield
            return
        if device.type == "cuda":
            torch.cuda.set_device(device)
        # An optimiser would import it later, and its default arguments would then hold the group for good.
        # The threads of a group that outlives `destroy_process_group` can abort the process as it exits.
        importlib.import_module("torch.distributed.nn")
        distributed.init_process_group(
            "cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo", timeout=_PATIENCE
        )
        try:
            yield
        finally:
            distributed.destroy_process_group()

    @property
    def is_primary(self) -> bool:
        return self.rank == 0

    def share(self, items: Sequence[T]) -> Sequence[T]:
        return items[self.rank :: self.size]

    def gather(self, own: T) -> list[T]:
        values = [own] * self.size
        if self.size > 1:
            distributed.all_gather_object(values, own)
        return values

    def on_primary(self, function: Callable[[], T]) -> T:
        """Only the primary process, which writes the files, calls it. All get its result or its error."""
        if self.size == 1:
            return function()
        outcome: list[Any] = [None]
        try:
            outcome = [function() if self.is_primary else None]
        except (WiserError, OSError) as error:
            outcome = [error]
        distributed.broadcast_object_list(outcome)
        if isinstance(outcome[0], Exception):
            raise outcome[0]
        return outcome[0]

    def kept_on_primary(self, function: Callable[[], T]) -> T:
        """As `on_primary`, but the others get None. So the result serves only in later `on_primary` calls."""
        results: list[T] = []
        self.on_primary(lambda: results.append(function()))
        return results[0] if self.is_primary else cast(T, None)

    def broadcast_weights(self, model: torch.nn.Module) -> None:
        if self.size > 1:
            for tensor in model.state_dict().values():
                distributed.broadcast(tensor, 0)

    def reseed_each(self) -> None:
        """Each gets its own dropout. It follows from the primary's generator, which a checkpoint holds."""
        if self.size > 1:
            torch.manual_seed(self.on_primary(lambda: int(torch.randint(2**62, ()))) + self.rank)

    def add_gradients(self, model: torch.nn.Module) -> None:
        """In one message. A parameter that no process has used keeps having no gradient."""
        if self.size == 1:
            return
        trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
        parts = [(torch.zeros_like(one) if one.grad is None else one.grad).flatten() for one in trained]
        flat = torch.cat([*parts, parts[0].new_tensor([one.grad is not None for one in trained])])
        distributed.all_reduce(flat)
        *sums, uses = flat.split([*map(len, parts), len(trained)])
        for parameter, total, is_used in zip(trained, sums, uses.tolist(), strict=True):
            parameter.grad = total.view_as(parameter) if is_used else None


SINGLE_PROCESS = ProcessGroup()
