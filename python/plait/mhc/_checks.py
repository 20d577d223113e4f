"""What the operators ask of their operands. torch.compile traces through all of it."""

from __future__ import annotations

import torch
from torch import Tensor

from ..errors import InputError, UnsupportedError

_F32, _BF16 = torch.float32, torch.bfloat16


class OperandError(InputError, RuntimeError, AssertionError):
    """A wrong shape, type or count. Its bases are what callers of mHC's other implementations catch."""


def _converted(dtype: torch.dtype, name: str, tensor: Tensor) -> Tensor:
    if not isinstance(tensor, Tensor):
        raise TypeError(f"'{name}' must be a torch.Tensor, not {type(tensor).__name__}")
    if not tensor.is_cpu:
        raise UnsupportedError(
            f"plait.mhc runs only on the CPU, and '{name}' is on the device '{tensor.device}'; "
            "move the module and its inputs with .cpu()"
        )
    if not tensor.is_floating_point():
        raise OperandError(f"'{name}' must hold floats, not {tensor.dtype}")
    return tensor.to(dtype)


def f32(name: str, tensor: Tensor) -> Tensor:
    is_ready = isinstance(tensor, Tensor) and tensor.dtype is _F32 and tensor.is_cpu
    return tensor if is_ready else _converted(_F32, name, tensor)


def bf16(name: str, tensor: Tensor) -> Tensor:
    is_ready = isinstance(tensor, Tensor) and tensor.dtype is _BF16 and tensor.is_cpu
    return tensor if is_ready else _converted(_BF16, name, tensor)


def streams(name: str, tensor: Tensor) -> Tensor:
    """Form B's results have the type of its streams, so no other type may pass for one of its two."""
    if isinstance(tensor, Tensor) and tensor.dtype in (_BF16, _F32) and tensor.is_cpu:
        return tensor
    _converted(_F32, name, tensor)  # raises for what is no tensor, or on another device
    raise OperandError(f"'{name}' must be float32 or bfloat16, not {tensor.dtype}")


def count(name: str, value: int, least: int) -> int:
    if value < least:
        raise OperandError(f"{name} must be at least {least}, not {value}")
    return value
