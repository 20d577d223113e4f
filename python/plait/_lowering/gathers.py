"""Gathers, and the scatters that are their gradients.

Each index is checked against the axis that the user indexed. Plait's own check would be against the tensor
behind the views, which may be longer.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Union

import torch

from .index import Index
from .rules import Operation, RefusedError, rule
from .sizes import Shape, Size
from .values import (
    Operand,
    Subscripts,
    Value,
    broadcast_shape,
    computed,
    constant,
    convert,
    formula,
    positions,
    size_value,
)
from .views import axis_of, narrow, replaced, reshape

# From the subscripts of a gathered tensor to those of its source. A value among them is read at the former.
Address = Callable[[Subscripts], Sequence[Union[Index, Value]]]


def _place(address: Address) -> Callable[[Subscripts], Subscripts]:
    return lambda at: [
        Index.of(each.operand_at(at)) if isinstance(each, Value) else each for each in address(at)
    ]


def gather(x: Value, shape: Shape, address: Address) -> Value:
    place = _place(address)
    return Value(x.dtype, shape, lambda at: x.at(place(at)))


def _checked(op: Operation, index: Value, length: Size, wraps: bool = False) -> Value:
    if index.dtype not in (torch.int64, torch.int32):
        raise RefusedError(
            "the size of what a mask selects depends on data", "use torch.where or masked_fill"
        )
    if 0 in index.shape:
        return index
    if length == 0:
        raise RefusedError("it indexes an empty axis", "check the shapes")
    if wraps:
        template = "select(index < 0, index + length, index)"
        index = formula(template, index=convert(index, torch.int64), length=size_value(length))
    return op.body.require_within(index, length)


def _with_axes(x: Value) -> Value:
    """PyTorch indexes a tensor with no axes as one of one element."""
    return x if x.rank else reshape(x, [1])


def _whole_slices(op: Operation, shape: Shape, dim: int, index: Value) -> tuple[Shape, Address]:
    """The shape and the address of `x.index_select(dim, index)`."""
    axis = axis_of(dim, len(shape))
    index = _checked(op, _with_axes(index), shape[axis])
    index = reshape(index, [*index.shape, *[1] * (len(shape) - axis - 1)])
    return replaced(shape, axis, index.shape[0]), lambda at: replaced(at, axis, index)


def _single_elements(op: Operation, shape: Shape, dim: int, index: Value) -> tuple[Shape, Address]:
    """The same for `x.gather(dim, index)`."""
    axis = axis_of(dim, len(shape))
    index = _checked(op, _with_axes(index), shape[axis])
    return index.shape, lambda at: replaced(at, axis, index)


def _advanced(op: Operation, shape: Shape, indices: list[Value | None]) -> tuple[Shape, Address]:
    """The same for `x[indices]`. The axes of the indices take the place of those indexed, or else lead."""
    given = {axis: _checked(op, each, shape[axis], wraps=True) for axis, each in enumerate(indices) if each}
    common = broadcast_shape([each.shape for each in given.values()])
    others = [size for axis, size in enumerate(shape) if axis not in given]
    first = min(given) if max(given) - min(given) < len(given) else 0
    trailing = [1] * (len(others) - first)
    aligned = {axis: reshape(each, [*each.shape, *trailing]) for axis, each in given.items()}

    def address(at: Subscripts) -> list[Index | Value]:
        rest = iter([*at[:first], *at[first + len(common) :]])
        return [aligned[axis] if axis in aligned else next(rest) for axis in range(len(shape))]

    return (*others[:first], *common, *others[first:]), address


def _add_at(op: Operation, x: Value, address: Address, source: Value) -> Value:
    if 0 in source.shape:
        return x
    added = op.body.scatter(x.shape, _place(address), source)
    return added if x.number == 0 else formula("added + x", added=added, x=x)


def _fill_at(op: Operation, x: Value, shape: Shape, address: Address, value: Operand) -> Value:
    if 0 in shape:
        return x
    hits = op.body.scatter(x.shape, _place(address), constant(1, torch.int64, shape))
    return formula("select(hits > 0, value, x)", x=x, value=op.checked(value, x.dtype), hits=hits)


def _corner(x: Value, shape: Shape) -> Value:
    """A scatter reads only as much of its source as its index has."""
    return _with_axes(x).viewed(shape, lambda at: at)


@rule("embedding")
def _embedding(op: Operation, weight: Value, indices: Value) -> Value:
    return gather(weight, op.shape, _rows(_checked(op, indices, weight.shape[0])))


def _rows(indices: Value) -> Address:
    rows = reshape(indices, [*indices.shape, 1])
    return lambda at: [rows, at[-1]]


@rule("embedding_dense_backward")
def _embedding_backward(
    op: Operation, grad_output: Value, indices: Value, padding_idx: Size, scale_grad_by_freq: bool
) -> Value:
    indices = _checked(op, indices, op.shape[0])
    if padding_idx != -1:
        grad_output = formula(
            "select(index == padding, 0, grad)",
            grad=grad_output,
            index=reshape(indices, [*indices.shape, 1]),
            padding=size_value(padding_idx),
        )
    total = _add_at(op, constant(0, op.dtype, op.shape), _rows(indices), grad_output)
    if not scale_grad_by_freq:
        return total
    ones = constant(1, computed(op.dtype), (*indices.shape, 1))
    uses = _add_at(op, constant(0, ones.dtype, (op.shape[0], 1)), _rows(indices), ones)
    return formula("total / max(uses, 1)", total=total, uses=uses)


@rule("index_select", "gather")
def _select(op: Operation, x: Value, dim: int, index: Value) -> Value:
    x, addressing = _with_axes(x), _whole_slices if op.name == "index_select" else _single_elements
    return reshape(gather(x, *addressing(op, x.shape, dim, index)), op.shape)


@rule("index", "_unsafe_index")
def _index(op: Operation, x: Value, indices: list[Value | None]) -> Value:
    return gather(x, *_advanced(op, x.shape, indices))


@rule("index_add")
def _index_add(op: Operation, x: Value, dim: int, index: Value, source: Value, alpha: Operand) -> Value:
    x, source = _with_axes(x), _with_axes(source)
    if alpha != 1:
        source = formula("source * alpha", source=source, alpha=op.checked(alpha, computed(x.dtype)))
    return reshape(_add_at(op, x, _whole_slices(op, x.shape, dim, index)[1], source), op.shape)


@rule("index_fill.int_Scalar", "index_fill.int_Tensor")
def _index_fill(op: Operation, x: Value, dim: int, index: Value, value: Operand) -> Value:
    x = _with_axes(x)
    indices = [*[None] * axis_of(dim, x.rank), index]
    return reshape(_fill_at(op, x, *_advanced(op, x.shape, indices), value), op.shape)


@rule("unfold_backward")
def _unfold_backward(op: Operation, grad_in: Value, dim: int, step: int) -> Value:
    zeros = _with_axes(constant(0, op.dtype, op.shape))
    axis, windows = axis_of(dim, zeros.rank), grad_in if op.shape else reshape(grad_in, [1, *grad_in.shape])
    return reshape(
        _add_at(op, zeros, lambda at: replaced(at[:-1], axis, at[axis] * step + at[-1]), windows), op.shape
    )


@rule("scatter_add")
def _scatter_add(op: Operation, x: Value, dim: int, index: Value, src: Value) -> Value:
    if 0 in index.shape:
        return x
    x = _with_axes(x)
    shape, address = _single_elements(op, x.shape, dim, index)
    return reshape(_add_at(op, x, address, _corner(src, shape)), op.shape)


FEW_WRITES = 8  # to each row, as in the gradient of a maximum: they become a chain of choices
_LAST_WRITE = "where indices repeat, the last write must win"


@rule("scatter.src", "scatter.value")
def _scatter(
    op: Operation, x: Value, dim: int, index: Value, src: Value | None = None, value: Operand = 0
) -> Value:
    if 0 in index.shape:
        return x
    x, axis = _with_axes(x), axis_of(dim, x.rank)
    shape, address = _single_elements(op, x.shape, dim, index)
    writes = shape[axis]
    if shape == replaced(x.shape, axis, writes) and isinstance(writes, int) and writes <= FEW_WRITES:
        result, source = x, op.checked(value, x.dtype).expanded(shape) if src is None else _corner(src, shape)
        for write in range(writes):
            place, new = (narrow(each, axis, write, 1) for each in (_with_axes(index), source))
            here = positions(x.shape, axis)
            result = formula("select(here == place, new, old)", old=result, new=new, here=here, place=place)
    elif src is None:
        result = _fill_at(op, x, shape, address, value)
    else:
        raise RefusedError(_LAST_WRITE, "use scatter_add on zeros")
    return reshape(result, op.shape)


@rule("index_put", "_unsafe_index_put")
def _index_put(
    op: Operation, x: Value, indices: list[Value | None], values: Value, accumulate: bool
) -> Value:
    single = all(size == 1 for size in values.shape)
    *skipped, mask = indices
    if single and mask and mask.dtype == torch.bool and not any(skipped):
        mask = reshape(mask, [*mask.shape, *[1] * (x.rank - len(skipped) - mask.rank)])
        template = "select(mask, x + new, x)" if accumulate else "select(mask, new, x)"
        kind = torch.int32 if accumulate and x.dtype == torch.bool else None
        return formula(template, kind, x=x, new=convert(reshape(values, ()), x.dtype), mask=mask)
    shape, address = _advanced(op, x.shape, indices)
    if accumulate:
        return _add_at(
            op, x, address, reshape(values, values.shape[-len(shape) :] if shape else ()).expanded(shape)
        )
    if not single:
        raise RefusedError(_LAST_WRITE, "use index_add, or index_put with accumulate=True, on zeros")
    return _fill_at(op, x, shape, address, reshape(values, ()))
