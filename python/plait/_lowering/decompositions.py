"""The operations that AOTAutograd rewrites into others before the graph is cut into forward and backward.

An operation with a rule of its own traces faster, so one is decomposed only if it has none, or if the pieces
let the backward pass keep less.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable
from typing import Any

import torch
from torch._decomp import get_decompositions

from .layers import LAYERS
from .nodes import hint, memory_order

aten = torch.ops.aten

# PyTorch's own decompositions of these are used as they are.
FROM_PYTORCH = """
    _log_softmax _log_softmax_backward_data
    native_batch_norm_backward _native_batch_norm_legit _native_batch_norm_legit_functional
    _native_batch_norm_legit_no_training
    binary_cross_entropy_with_logits soft_margin_loss soft_margin_loss_backward
    glu glu_backward _prelu_kernel_backward logit logit_backward heaviside sinc logaddexp2 deg2rad rad2deg
    split unsafe_split unbind
    diag_embed addr linspace linalg_cross rot90 pixel_shuffle pixel_unshuffle
"""


def _filled(x: torch.Tensor, size: Any, value: Any, **options: Any) -> Any:
    """A new tensor with the type and device of `x`, unless the options say otherwise."""
    if x.layout != torch.strided or options.get("layout") not in (None, torch.strided):
        return NotImplemented
    options = {"dtype": options.get("dtype") or x.dtype, "device": options.get("device") or x.device}
    return aten.empty.memory_format(size, **options) if value is None else aten.full(size, value, **options)


def _filled_like(x: torch.Tensor, value: Any, memory_format: Any = None, **options: Any) -> Any:
    """Takes only the shape and the strides from `x`, so that the graph neither reads it nor saves it."""
    if x.layout != torch.strided:
        return NotImplemented
    if memory_format in (torch.channels_last, torch.channels_last_3d):
        order = (0, *range(2, x.dim()), 1)
    else:
        order = tuple(range(x.dim())) if memory_format == torch.contiguous_format else memory_order(x)
    result = _filled(x, [x.shape[axis] for axis in order], value, **options)
    if result is NotImplemented or list(order) == sorted(order):
        return result
    return result.permute([order.index(axis) for axis in range(x.dim())])


def _empty_strided(x: torch.Tensor, size: Any, stride: Any, **options: Any) -> Any:
    dtype, device = options.get("dtype") or x.dtype, options.get("device") or x.device
    return aten.empty_strided(size, stride, dtype=dtype, device=device)


def _split(x: torch.Tensor, split_sizes: list[int], dim: int = 0) -> Any:
    ends = list(itertools.accumulate(split_sizes))
    if not ends or min(map(hint, split_sizes)) < 0 or hint(ends[-1]) != hint(x.shape[dim]):
        return NotImplemented  # PyTorch reports the mistake
    torch._check(ends[-1] == x.shape[dim])
    return [aten.slice.Tensor(x, dim, end - size, end) for size, end in zip(split_sizes, ends)]


def _dropout(x: torch.Tensor, p: float, train: bool | None) -> Any:
    """Only the mask comes from PyTorch, drawn as eager mode draws it."""
    if train is False or x.device.type != "cpu" or not x.dtype.is_floating_point:
        return NotImplemented
    mask = aten.bernoulli.p(_filled_like(x, None, dtype=torch.bool), 1 - p)
    return aten.native_dropout_backward(x, mask, 0.0 if p == 1 else 1 / (1 - p)), mask


# Operations on lists of tensors, as optimisers use them.
FOR_EACH = """
    abs add addcdiv addcmul clamp_max clamp_min copy div exp lerp log maximum minimum mul neg norm pow
    reciprocal rsqrt sign sqrt sub zero
"""


def _for_each(name: str, *arguments: Any, **options: Any) -> list[torch.Tensor]:
    operation = {
        "addcdiv": lambda x, a, b, value=1: aten.addcdiv(x, a, b, value=value),
        "addcmul": lambda x, a, b, value=1: aten.addcmul(x, a, b, value=value),
        "maximum": aten.clamp_min,
        "minimum": aten.clamp_max,
        "norm": lambda x, ord=2, dtype=None: aten.linalg_vector_norm(x, ord, dtype=dtype),
    }.get(name) or getattr(aten, name)
    columns = [each if isinstance(each, (list, tuple)) else itertools.repeat(each) for each in arguments]
    return [operation(*row, **options) for row in zip(*columns)]


def _for_each_table() -> dict[Any, Callable[..., Any]]:
    packets = {name: getattr(aten, f"_foreach_{name}") for name in FOR_EACH.split()}
    return {
        getattr(packet, overload): functools.partial(_for_each, name)
        for name, packet in packets.items()
        for overload in packet.overloads()
        if not overload.endswith("out") and not (name.startswith("addc") and overload == "Tensor")
    }


OWN: dict[Any, Callable[..., Any]] = {
    aten.full_like.default: _filled_like,
    aten.zeros_like.default: functools.partial(_filled_like, value=0),
    aten.ones_like.default: functools.partial(_filled_like, value=1),
    aten.empty_like.default: functools.partial(_filled_like, value=None),
    aten.new_full.default: _filled,
    aten.new_zeros.default: functools.partial(_filled, value=0),
    aten.new_ones.default: functools.partial(_filled, value=1),
    aten.new_empty.default: functools.partial(_filled, value=None),
    aten.new_empty_strided.default: _empty_strided,
    aten.split_with_sizes.default: _split,
    aten.unsafe_split_with_sizes.default: _split,
    aten.trace.default: lambda x: x.diagonal().sum(),
    aten.native_dropout.default: _dropout,
}


@functools.cache
def decompositions() -> dict[Any, Callable[..., Any]]:
    """The table to give AOTAutograd."""
    return {
        **get_decompositions([getattr(aten, name) for name in FROM_PYTORCH.split()]),
        **_for_each_table(),
        **LAYERS,
        **OWN,
    }
