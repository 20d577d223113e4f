"""Decompositions of the class loss and of group norm.

As single operations, they would make the backward pass save a tensor as large as their input. In pieces, it
saves a few numbers for each row and computes the rest again.
"""

from __future__ import annotations

import math
from typing import Any

import torch
from torch import Tensor

from .losses import MEAN, NONE
from .values import computed

aten = torch.ops.aten


def _classes(x: Tensor, target: Tensor, ignore_index: int) -> tuple[int, Tensor, Tensor]:
    """The axis of the classes and, with length 1 there, which targets count and their classes (or 0)."""
    axis = min(x.dim() - 1, 1)
    target = (target.unsqueeze(axis) if x.dim() > 1 else target.reshape(1)).long()
    counts = target != ignore_index
    return axis, counts, target * counts


def nll_loss(x: Tensor, target: Tensor, weight: Tensor | None, reduction: int, ignore_index: int) -> Any:
    fitting = x.shape[:1] + x.shape[2:] if x.dim() > 1 else ()
    if not x.dim() or target.shape != fitting or target.dtype not in (torch.int64, torch.uint8):
        return NotImplemented  # PyTorch reports the mistake
    axis, counts, classes = _classes(x, target, ignore_index)
    if weight is not None and (weight.shape != x.shape[axis : axis + 1] or weight.dtype != x.dtype):
        return NotImplemented
    wide = computed(x.dtype)
    losses, weights = -x.gather(axis, classes).to(wide), counts.to(wide)
    if weight is not None:
        weights = torch.where(counts, weight[classes].to(wide), weights)
        losses = losses * weights
    losses = losses.masked_fill(~counts, 0)
    if reduction == NONE and x.dim() > 1:
        return losses.squeeze(axis).to(x.dtype), x.new_zeros(())
    total, total_weight = losses.sum(), weights.sum()
    return (total / total_weight if reduction == MEAN else total).to(x.dtype), total_weight.to(x.dtype)


def nll_loss_backward(
    grad: Tensor,
    x: Tensor,
    target: Tensor,
    weight: Tensor | None,
    reduction: int,
    ignore_index: int,
    total_weight: Tensor,
) -> Tensor:
    axis, counts, classes = _classes(x, target, ignore_index)
    slope = -(grad.reshape(classes.shape) if reduction == NONE else grad)
    if reduction == MEAN:
        slope = slope / total_weight
    if weight is not None:
        slope = slope * weight[classes]
    positions = torch.arange(x.shape[axis], device=x.device).view(-1, *[1] * (x.dim() - axis - 1))
    return torch.where(positions == classes, torch.where(counts, slope, 0), 0)


def _in_groups(x: Tensor, groups: int) -> Tensor:
    return x.to(computed(x.dtype)).unflatten(1, (groups, x.shape[1] // groups))


def _by_channel(parameter: Tensor, grouped: Tensor) -> Tensor:
    return parameter.to(grouped.dtype).reshape(*grouped.shape[1:3], *[1] * (grouped.dim() - 3))


def group_norm(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    _n: int,
    _c: int,
    _area: int,
    groups: int,
    eps: float,
) -> Any:
    if x.dim() < 2 or x.shape[1] % groups:
        return NotImplemented  # PyTorch reports the mistake
    grouped = _in_groups(x, groups)
    variance, mean = torch.var_mean(grouped, list(range(2, grouped.dim())), correction=0, keepdim=True)
    rstd = torch.rsqrt(variance + eps)
    y = (grouped - mean) * rstd
    if weight is not None:
        y = y * _by_channel(weight, grouped)
    if bias is not None:
        y = y + _by_channel(bias, grouped)
    kept = next(each.dtype for each in (weight, bias, x) if each is not None)
    return y.to(x.dtype).flatten(1, 2), mean.flatten(1).to(kept), rstd.flatten(1).to(kept)


def group_norm_backward(
    grad: Tensor,
    x: Tensor,
    mean: Tensor,
    rstd: Tensor,
    weight: Tensor | None,
    _n: int,
    _c: int,
    _area: int,
    groups: int,
    wanted: list[bool],
) -> Any:
    grad, grouped, kept = _in_groups(grad, groups), _in_groups(x, groups), mean.dtype
    mean, rstd = (each.to(grouped.dtype).reshape(*each.shape, *[1] * (x.dim() - 1)) for each in (mean, rstd))
    normal, image = (grouped - mean) * rstd, list(range(3, grouped.dim()))
    slopes, shifts = (each.sum(image, keepdim=True) if image else each for each in (grad * normal, grad))
    by_weight, by_bias = (each.sum(0).flatten().to(kept) for each in (slopes, shifts))
    if weight is not None:
        weight = _by_channel(weight, grouped)
        grad, slopes, shifts = grad * weight, slopes * weight, shifts * weight
    slope, shift = (each.sum(2, keepdim=True) / math.prod(grouped.shape[2:]) for each in (slopes, shifts))
    by_x = ((grad - shift - normal * slope) * rstd).to(x.dtype).flatten(1, 2)
    return tuple(each if asked else None for each, asked in zip((by_x, by_weight, by_bias), wanted))


LAYERS = {
    aten.nll_loss_forward.default: nll_loss,
    aten.nll_loss2d_forward.default: nll_loss,
    aten.nll_loss_backward.default: nll_loss_backward,
    aten.nll_loss2d_backward.default: nll_loss_backward,
    aten.native_group_norm.default: group_norm,
    aten.native_group_norm_backward.default: group_norm_backward,
}
