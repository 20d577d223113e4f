"""Views, as maps from their subscripts to those of their base. Strides play no part."""

from __future__ import annotations

import operator
from collections.abc import Collection, Sequence

from torch.fx import Node

from .index import ZERO, Index
from .rules import RULES, Operation, rule, rule_name
from .sizes import Size, at_least, from_start
from .values import Subscripts, Value, constant

DIVIDING_DEPTH = 12  # a reshape that merges axes repeats its subscript for each of them


def is_view(node: Node) -> bool:
    """Whether the node is a view of its first argument, of a kind that `Source` can look through."""
    if node.target is operator.getitem:
        return False
    name = rule_name(node.target)
    return name is not None and RULES[name].__module__ == __name__


def axis_of(dim: int, rank: int) -> int:
    return dim % max(rank, 1)


def replaced(items: Sequence[Size], axis: int, *new: Size) -> tuple[Size, ...]:
    """A shape or subscripts, with any number of items in the place of one."""
    return (*items[:axis], *new, *items[axis + 1 :])


def reshape(x: Value, shape: Sequence[Size]) -> Value:
    old_axes = [axis for axis, size in enumerate(x.shape) if size != 1]
    new_axes = [axis for axis, size in enumerate(shape) if size != 1]
    same = []
    for end in (0, -1):
        while old_axes and new_axes and x.shape[old_axes[end]] == shape[new_axes[end]]:
            same.append((old_axes.pop(end), new_axes.pop(end)))

    def place(subscripts: Subscripts) -> Subscripts:
        old = [ZERO] * x.rank
        for old_axis, new_axis in same:
            old[old_axis] = subscripts[new_axis]
        flat = ZERO
        for axis in new_axes:
            flat = flat * shape[axis] + subscripts[axis]
        flat = flat.rejoined()
        for axis in reversed(old_axes):
            flat, old[axis] = (ZERO, flat) if axis == old_axes[0] else flat.divide(x.shape[axis])
        return old

    if 0 in x.shape:
        return constant(0, x.dtype, tuple(shape))
    return x.viewed(shape, place, DIVIDING_DEPTH if len(old_axes) > 1 else 1)


def permute(x: Value, axes: Sequence[int]) -> Value:
    inverse = sorted(range(x.rank), key=axes.__getitem__)
    return x.viewed([x.shape[axis] for axis in axes], lambda at: [at[axis] for axis in inverse])


def narrow(x: Value, axis: int, start: Size, length: Size, step: Size = 1) -> Value:
    return x.viewed(replaced(x.shape, axis, length), lambda at: replaced(at, axis, at[axis] * step + start))


def insert_axis(x: Value, axis: int) -> Value:
    return x.viewed((*x.shape[:axis], 1, *x.shape[axis:]), lambda at: replaced(at, axis))


def drop_axes(x: Value, axes: Collection[int]) -> Value:
    """Without these axes, which have length 1."""
    return reshape(x, [size for axis, size in enumerate(x.shape) if axis not in axes])


def slice_start(start: Size | None, length: Size) -> Size:
    return 0 if start is None else at_least(from_start(start, length), 0)


@rule("view", "_unsafe_view", "_reshape_alias", "squeeze", "squeeze.dim", "squeeze.dims", "unsqueeze")
def _view(op: Operation, x: Value) -> Value:
    return reshape(x, op.shape)


@rule("alias", "detach")
def _alias(op: Operation, x: Value) -> Value:
    return x


@rule("expand")
def _expand(op: Operation, x: Value) -> Value:
    return x.expanded(op.shape)


@rule("permute")
def _permute(op: Operation, x: Value, dims: list[int]) -> Value:
    return permute(x, [axis_of(dim, x.rank) for dim in dims])


@rule("t", "transpose")
def _transpose(op: Operation, x: Value, dim0: int = 0, dim1: int = -1) -> Value:
    first, second = axis_of(dim0, x.rank), axis_of(dim1, x.rank)
    return permute(x, [{first: second, second: first}.get(axis, axis) for axis in range(x.rank)])


@rule("slice")
def _slice(op: Operation, x: Value, dim: int, start: Size | None, step: Size) -> Value:
    axis = axis_of(dim, x.rank)
    return narrow(x, axis, slice_start(start, x.shape[axis]), op.shape[axis], step)


@rule("select")
def _select(op: Operation, x: Value, dim: int, index: Size) -> Value:
    axis = axis_of(dim, x.rank)
    position = Index(offset=from_start(index, x.shape[axis]))
    return x.viewed(op.shape, lambda at: (*at[:axis], position, *at[axis:]))


@rule("diagonal")
def _diagonal(op: Operation, x: Value, offset: int, dim1: int, dim2: int) -> Value:
    starts = {axis_of(dim1, x.rank): max(-offset, 0), axis_of(dim2, x.rank): max(offset, 0)}

    def place(at: Subscripts) -> Subscripts:
        others = iter(at)
        return [at[-1] + starts[axis] if axis in starts else next(others) for axis in range(x.rank)]

    return x.viewed(op.shape, place)


@rule("unfold")
def _unfold(op: Operation, x: Value, dimension: int, step: int) -> Value:
    axis = axis_of(dimension, x.rank)
    return x.viewed(op.shape, lambda at: replaced(at[:-1], axis, at[axis] * step + at[-1]))
