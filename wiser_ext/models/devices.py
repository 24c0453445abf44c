"""Where a model runs."""

import torch

from wiser_ext.core.errors import ConfigError


def choose_device(cuda_device: int | None, place: str) -> torch.device:
    """-1 is the CPU, and None is the first GPU if there is one."""
    if cuda_device is None:
        cuda_device = 0 if torch.cuda.is_available() else -1
    if cuda_device >= torch.cuda.device_count():
        raise ConfigError(
            f"there is no GPU {cuda_device}: torch sees {torch.cuda.device_count()}. Use -1.", place
        )
    return torch.device("cpu") if cuda_device < 0 else torch.device("cuda", cuda_device)
