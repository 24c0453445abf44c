"""Where networks run. One setting holds for the tagger and for the encoders of rules."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from wiser_ext.core.errors import ConfigError

if TYPE_CHECKING:
    import torch

# -1 is the CPU, other numbers are CUDA's GPUs, and "mps" is Apple's.
Device = Annotated[int, Field(ge=-1)] | Literal["mps"]

_cuda_device: ContextVar[Device | None] = ContextVar("cuda_device", default=None)


def choose_device(cuda_device: Device | None, place: str) -> "torch.device":
    """None is CUDA's first GPU if there is one."""
    import torch

    if cuda_device == "mps":
        if not torch.backends.mps.is_available():
            raise ConfigError("torch sees no Apple GPU. Use -1.", place)
        return torch.device("mps")
    if cuda_device is None:
        cuda_device = 0 if torch.cuda.is_available() else -1
    if cuda_device >= torch.cuda.device_count():
        raise ConfigError(
            f"there is no GPU {cuda_device}: torch sees {torch.cuda.device_count()}. Use -1.", place
        )
    return torch.device("cpu") if cuda_device < 0 else torch.device("cuda", cuda_device)


@contextmanager
def on_device(cuda_device: Device | None) -> Iterator[None]:
    """For the encoders that rules run, which users' modules make with no device."""
    token = _cuda_device.set(cuda_device)
    try:
        yield
    finally:
        _cuda_device.reset(token)


def current_device() -> "torch.device":
    return choose_device(_cuda_device.get(), "cuda_device")
