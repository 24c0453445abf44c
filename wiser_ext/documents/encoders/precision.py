"""Chooses between 32-bit floats and smaller numbers, which are quicker only where the hardware has them."""

import functools
import os
from typing import Literal, cast, get_args

from wiser_ext.core.errors import WiserError

Precision = Literal["auto", "fp32", "bf16", "int8"]


def configured(precision: Precision) -> Precision:
    """$WISER_PRECISION takes the place of "auto" and "int8", which both leave a choice to the machine."""
    if precision not in ("auto", "int8"):
        return precision
    setting = os.environ.get("WISER_PRECISION", "").strip().lower() or "auto"
    if setting not in get_args(Precision):
        raise WiserError(f"WISER_PRECISION is '{setting}'. Set it to auto, fp32, bf16 or int8.")
    return precision if setting == "auto" else cast(Precision, setting)


def uses_bf16(precision: Precision, device_type: str) -> bool:
    """Where int8 is asked for and cannot be used, as on a GPU, the choice is that of "auto"."""
    precision = configured(precision)
    return has_bf16(device_type) if precision in ("auto", "int8") else precision == "bf16"


def uses_int8(precision: Precision, device_type: str) -> bool:
    return configured(precision) == "int8" and device_type == "cpu" and _has_feature("avx2")


@functools.cache
def has_bf16(device_type: str) -> bool:
    """In hardware. torch's own test for a CPU also passes where bf16 is only emulated."""
    if device_type == "cuda":
        import torch

        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device_type == "cpu" and (_has_feature("avx512bf16") or _has_feature("amx-bf16"))


@functools.cache
def _has_feature(name: str) -> bool:
    from llvmlite.binding import get_host_cpu_features

    return bool(get_host_cpu_features().get(name))
