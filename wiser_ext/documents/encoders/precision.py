"""Chooses between 32-bit floats and bf16, which is quicker where the hardware has it and slower elsewhere."""

import functools
import os
from typing import Literal, cast, get_args

from wiser_ext.core.errors import WiserError

Precision = Literal["auto", "fp32", "bf16"]


def configured(precision: Precision) -> Precision:
    """$WISER_PRECISION takes the place of "auto"."""
    if precision != "auto":
        return precision
    setting = os.environ.get("WISER_PRECISION", "").strip().lower() or "auto"
    if setting not in get_args(Precision):
        raise WiserError(f"WISER_PRECISION is '{setting}'. Set it to auto, fp32 or bf16.")
    return cast(Precision, setting)


def uses_bf16(precision: Precision, device_type: str) -> bool:
    precision = configured(precision)
    return has_bf16(device_type) if precision == "auto" else precision == "bf16"


@functools.cache
def has_bf16(device_type: str) -> bool:
    """In hardware. torch's own test for a CPU also passes where bf16 is only emulated."""
    if device_type == "cuda":
        import torch

        return torch.cuda.is_bf16_supported(including_emulation=False)
    from llvmlite.binding import get_host_cpu_features

    features = get_host_cpu_features()
    return device_type == "cpu" and any(features.get(name) for name in ("avx512bf16", "amx-bf16"))
