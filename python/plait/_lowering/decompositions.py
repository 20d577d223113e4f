"""The operations that AOTAutograd rewrites into others before the graph is cut into forward and backward.

An operation with a rule of its own traces faster, so one is decomposed only if it has none, or if the pieces
let the backward pass keep less.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch._decomp import get_decompositions

from .nodes import memory_order

aten = torch.ops.aten

# PyTorch's own decompositions of these are used as they are.
FROM_PYTORCH = """
    _log_softmax _log_softmax_backward_data
    native_group_norm native_group_norm_backward
    native_batch_norm_backward _native_batch_norm_legit _native_batch_norm_legit_functional
    _native_batch_norm_legit_no_training _weight_norm_interface
    binary_cross_entropy_with_logits soft_margin_loss soft_margin_loss_backward
    glu glu_backward _prelu_kernel_backward logit logit_backward heaviside deg2rad rad2deg
    split split_with_sizes unsafe_split unsafe_split_with_sizes unbind
    diag_embed trace addr linspace linalg_cross rot90 pixel_shuffle pixel_unshuffle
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


def _dropout(x: torch.Tensor, p: float, train: bool | None) -> Any:
    """Only the mask comes from PyTorch, drawn as eager mode draws it."""
    if train is False or x.device.type != "cpu" or not x.dtype.is_floating_point:
        return NotImplemented
    mask = aten.bernoulli.p(_filled_like(x, None, dtype=torch.bool), 1 - p)
    return aten.native_dropout_backward(x, mask, 0.0 if p == 1 else 1 / (1 - p)), mask


OWN: dict[Any, Callable[..., Any]] = {
    aten.full_like.default: _filled_like,
    aten.zeros_like.default: functools.partial(_filled_like, value=0),
    aten.ones_like.default: functools.partial(_filled_like, value=1),
    aten.empty_like.default: functools.partial(_filled_like, value=None),
    aten.new_full.default: _filled,
    aten.new_zeros.default: functools.partial(_filled, value=0),
    aten.new_ones.default: functools.partial(_filled, value=1),
    aten.new_empty.default: functools.partial(_filled, value=None),
    aten.native_dropout.default: _dropout,
}


@functools.cache
def decompositions() -> dict[Any, Callable[..., Any]]:
    """The table to give AOTAutograd."""
    return {**get_decompositions([getattr(aten, name) for name in FROM_PYTORCH.split()]), **OWN}
