"""Makes traced results have the strides of eager mode.

Strides decide which views are possible, the order in which dropout draws, and what the caller gets. They can
go wrong in two ways: a decomposition has its own, and for a few operations PyTorch traces the wrong ones.
"""

from __future__ import annotations

import contextvars
import functools
from collections.abc import Callable
from typing import Any

import torch
from torch._prims_common import compute_elementwise_output_logical_to_physical_perm
from torch.fx.experimental.proxy_tensor import disable_proxy_modes_tracing
from torch.utils._pytree import tree_leaves, tree_map

from .._lowering import decompositions
from .layout import axis_order, hints, is_dense

aten = torch.ops.aten


def _elementwise(result: torch.Tensor, *operands: Any) -> torch.Tensor:
    tensors = [each.expand(result.shape) for each in operands if isinstance(each, torch.Tensor)]
    order, _ = compute_elementwise_output_logical_to_physical_perm(*tensors)
    return torch.empty_permuted(result.shape, order, device=result.device)


def _contiguous(result: torch.Tensor, *_operands: Any) -> torch.Tensor:
    return torch.empty(result.shape, device=result.device)


# For each operation that PyTorch traces wrongly, what gives a tensor with the right strides.
_MISTRACED: dict[Any, Callable[..., torch.Tensor]] = {
    aten.copysign.Tensor: _elementwise,
    aten.floor_divide.default: _elementwise,
    aten.heaviside.default: _elementwise,
    aten.logaddexp.default: _elementwise,
    aten.logaddexp2.default: _elementwise,
    aten.xlogy.Tensor: _elementwise,
    aten.log_sigmoid_forward.default: _contiguous,
    aten.pow.Scalar: _contiguous,
}

_being_traced: contextvars.ContextVar[Any] = contextvars.ContextVar("being_traced", default=None)


@functools.cache
def decompositions_with_eager_strides() -> dict[Any, Callable[..., Any]]:
    table: dict[Any, Callable[..., Any]] = {each: functools.partial(_unchanged, each) for each in _MISTRACED}
    return {
        operation: functools.partial(_with_eager_strides, operation, decompose)
        for operation, decompose in {**table, **decompositions()}.items()
    }


def _unchanged(operation: Any, *args: Any, **kwargs: Any) -> Any:
    """Traces the operation as itself. The tracer asks for its decomposition once more, and is refused."""
    if _being_traced.get() is operation:
        return NotImplemented
    token = _being_traced.set(operation)
    try:
        return operation(*args, **kwargs)
    finally:
        _being_traced.reset(token)


def _with_eager_strides(operation: Any, decompose: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    results = decompose(*args, **kwargs)
    tensors = [each for each in tree_leaves((args, kwargs, results)) if isinstance(each, torch.Tensor)]
    if results is NotImplemented or operation.is_view or any(x.layout != torch.strided for x in tensors):
        return results
    if all(axis_order(each) == sorted(axis_order(each)) for each in tensors):
        return results
    with disable_proxy_modes_tracing():
        if operation in _MISTRACED:
            expected = tree_map(lambda each: _MISTRACED[operation](each, *args), results)
        else:
            expected = operation(*args, **kwargs)
    models = iter(tree_leaves(expected))
    return tree_map(lambda result: _restrided(result, next(models)), results)


def _restrided(result: Any, model: Any) -> Any:
    if result is None or model is None or 0 in hints(result.shape) or result.dim() != model.dim():
        return result
    if not is_dense(model) or (is_dense(result) and axis_order(result) == axis_order(model)):
        return result
    strides: list[Any] = [1] * result.dim()
    stride = 1
    for axis in reversed(axis_order(model)):
        strides[axis] = stride
        stride = stride * result.shape[axis]
    return aten.copy(
        aten.empty_strided(result.shape, strides, dtype=result.dtype, device=result.device), result
    )
