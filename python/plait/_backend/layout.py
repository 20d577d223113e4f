"""What the strides of a fake tensor say about its memory.

Nothing here adds a guard. Symbolic strides are judged by their hints, so the answers are only expectations:
a region checks the real strides of its arguments on every call.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import optimization_hint

# Stands in for a size that depends on data.
_UNKNOWN_SIZE = 1024


def hints(sizes: Sequence[Any]) -> list[int]:
    return [optimization_hint(size, _UNKNOWN_SIZE) for size in sizes]


def expression(size: Any) -> Any:
    """An int as it is, and a SymInt as a sympy expression."""
    return size.node.expr if isinstance(size, torch.SymInt) else size


def byte_count(tensor: torch.Tensor) -> int:
    return math.prod(hints(tensor.shape)) * int(tensor.dtype.itemsize)


def axis_order(tensor: torch.Tensor) -> list[int]:
    """The axes longer than 1, from the outermost in memory to the innermost."""
    shape, strides = hints(tensor.shape), hints(tensor.stride())
    return sorted((axis for axis, size in enumerate(shape) if size != 1), key=lambda axis: -strides[axis])


def is_dense(tensor: torch.Tensor) -> bool:
    """Whether the elements fill their memory, without gaps or repeats, in some order of the axes."""
    shape, strides = hints(tensor.shape), hints(tensor.stride())
    expected = 1
    for axis in reversed(axis_order(tensor)):
        if strides[axis] != expected:
            return 0 in shape
        expected *= shape[axis]
    return True


def repeated_axes(tensor: torch.Tensor) -> tuple[int, ...]:
    """The axes along which the tensor is a broadcast."""
    axes = enumerate(zip(map(expression, tensor.shape), map(expression, tensor.stride())))
    return tuple(axis for axis, (size, stride) in axes if stride == 0 and size not in (0, 1))


def dense_strides(tensor: torch.Tensor, order: Sequence[int]) -> list[Any]:
    """Strides for a tensor of this shape that is dense in `order`, as expressions.

    Where any stride would do, the fake tensor's is kept: PyTorch derives later results' strides from it.
    """
    shape = [expression(size) for size in tensor.shape]
    strides = [expression(stride) for stride in tensor.stride()]
    known = set().union(*map(symbols_of, shape))
    strides = [stride if symbols_of(stride) <= known else 1 for stride in strides]
    if 0 in shape:
        return strides
    stride = 1
    for axis in reversed(order):
        if shape[axis] != 1:
            strides[axis] = stride
            stride *= shape[axis]
    return strides


def symbols_of(size: Any) -> set[Any]:
    return set(getattr(size, "free_symbols", ()))
