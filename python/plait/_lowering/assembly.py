"""Tensors made from nothing or from pieces: fills, ranges, concatenation, padding, writes to slices."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import torch

from .index import Index
from .rules import Operation, RefusedError, rule
from .sizes import Size, from_start, never_negative, plain, product, size_text
from .values import Operand, Subscripts, Value, computed, constant, convert, formula, positions, widen
from .views import axis_of, insert_axis, narrow, replaced, reshape, slice_start


def choice(condition: Callable[[Subscripts], str], then: Value, otherwise: Value) -> Value:
    """Plait lets the condition protect the subscripts of both sides. The shape is that of `otherwise`."""

    def element(at: Subscripts) -> str:
        return f"select({condition(at)}, {then.at(at)}, {otherwise.at(at)})"

    return Value(computed(otherwise.dtype), otherwise.shape, element)


def _concatenate(pieces: list[Value], axis: int) -> Value:
    """A balanced tree of choices, so that many pieces neither nest deeply nor cost a test each."""
    if len(pieces) == 1:
        return pieces[0]
    left, right = (
        _concatenate(pieces[: len(pieces) // 2], axis),
        _concatenate(pieces[len(pieces) // 2 :], axis),
    )
    border = left.shape[axis]
    right = narrow(right, axis, -border, plain(border + right.shape[axis]))
    return choice(lambda at: f"{at[axis]} < {size_text(border)}", left, right)


def overlay(base: Value, piece: Value, axis: int, start: Size, step: Size = 1) -> Value:
    """The base, with the piece in the slice that begins at `start`. The piece may overhang."""
    length = piece.shape[axis]
    if length == 0:
        return base
    end = plain(start + (length - 1) * step + 1)

    def condition(at: Subscripts) -> str:
        tests = [f"{at[axis]} >= {size_text(start)}"] * (start != 0)
        tests += [f"{at[axis]} < {size_text(end)}"] * (end != base.shape[axis])
        tests += [f"{(at[axis] - start).divide(step)[1]} == 0"] * (step != 1)
        return " and ".join(tests) or "true"

    spread = piece.viewed(base.shape, lambda at: replaced(at, axis, (at[axis] - start).divide(step)[0]))
    return choice(condition, spread, base)


@rule("full", "scalar_tensor", "fill")
def _full(
    op: Operation, fill_value: Operand | None = None, s: Operand | None = None, value: Operand = 0
) -> Value:
    return op.checked(next(each for each in (fill_value, s, value) if each is not None), op.dtype)


@rule(
    "zeros", "ones", "zero", "_efficientzerotensor", "empty.memory_format", "empty_strided", "empty_permuted"
)
def _filled(op: Operation) -> Value:
    return constant(op.name == "ones", op.dtype)


@rule("arange", "arange.start", "arange.start_step")
def _arange(op: Operation, start: Operand = 0, step: Operand = 1) -> Value:
    here = positions(op.shape, 0)
    if start == 0 and step == 1:
        return here
    dtype = torch.float64 if op.dtype.is_floating_point else torch.int64
    here, start, step = (convert(each, dtype) for each in (here, start, step))
    return replace(
        formula("start + step * here", start=start, step=step, here=here), cheap=dtype == torch.int64
    )


@rule("eye", "eye.m")
def _eye(op: Operation) -> Value:
    return formula("row == column", torch.bool, row=positions(op.shape, 0), column=positions(op.shape, 1))


@rule("tril", "triu")
def _triangle(op: Operation, x: Value, diagonal: Size) -> Value:
    test = "<=" if op.name == "tril" else ">="
    return choice(lambda at: f"{at[-1]} {test} {at[-2] + diagonal}", x, constant(0, x.dtype, x.shape))


@rule("cat")
def _cat(op: Operation, tensors: list[Value], dim: int) -> Value:
    pieces = [convert(each, op.dtype) for each in tensors if 0 not in each.shape]
    return _concatenate(pieces, axis_of(dim, len(op.shape)))


@rule("stack")
def _stack(op: Operation, tensors: list[Value], dim: int) -> Value:
    axis = axis_of(dim, len(op.shape))
    return _cat(op, [insert_axis(each, axis) for each in tensors], axis)


@rule("slice_scatter")
def _slice_scatter(op: Operation, x: Value, src: Value, dim: int, start: Size | None, step: Size) -> Value:
    axis = axis_of(dim, x.rank)
    return overlay(x, convert(src, x.dtype), axis, slice_start(start, x.shape[axis]), step)


@rule("slice_backward")
def _slice_backward(op: Operation, grad_output: Value, dim: int, start: Size, step: Size) -> Value:
    return _slice_scatter(op, constant(0, op.dtype, op.shape), grad_output, dim, start, step)


@rule("select_scatter")
def _select_scatter(op: Operation, x: Value, src: Value, dim: int, index: Size) -> Value:
    axis = axis_of(dim, x.rank)
    position = size_text(from_start(index, x.shape[axis]))
    return choice(lambda at: f"{at[axis]} == {position}", insert_axis(convert(src, x.dtype), axis), x)


@rule("select_backward")
def _select_backward(op: Operation, grad_output: Value, dim: int, index: Size) -> Value:
    return _select_scatter(op, constant(0, op.dtype, op.shape), grad_output, dim, index)


@rule("diagonal_scatter")
def _diagonal_scatter(op: Operation, x: Value, src: Value, offset: int, dim1: int, dim2: int) -> Value:
    if 0 in src.shape:
        return x
    rows, columns = axis_of(dim1, x.rank), axis_of(dim2, x.rank)

    def place(at: Subscripts) -> Subscripts:
        along = f"min({at[rows]}, {at[columns]}), {size_text(src.shape[-1] - 1)}"
        return [
            *(each for axis, each in enumerate(at) if axis not in (rows, columns)),
            Index.of(f"min({along})"),
        ]

    return choice(
        lambda at: f"{at[columns]} == {at[rows] + offset}", convert(src, x.dtype).viewed(x.shape, place), x
    )


@rule("diagonal_backward")
def _diagonal_backward(op: Operation, grad_output: Value, offset: int, dim1: int, dim2: int) -> Value:
    return _diagonal_scatter(op, constant(0, op.dtype, op.shape), grad_output, offset, dim1, dim2)


@rule("constant_pad_nd")
def _pad(op: Operation, x: Value, pad: list[Size], value: Operand) -> Value:
    filler = op.checked(value, op.dtype)
    if 0 in x.shape:
        return filler
    for axis, before, after in zip(reversed(range(x.rank)), pad[::2], pad[1::2]):
        if before != 0 or after != 0:
            x = overlay(filler.expanded(replaced(x.shape, axis, op.shape[axis])), x, axis, before)
    return x


_BORDERS = [f"{kind}_pad{rank}d" for kind in ("reflection", "replication") for rank in (1, 2, 3)]


def _paddings(rank: int, padding: list[Size]) -> list[tuple[int, Size, Size]]:
    if not all(map(never_negative, padding)):
        raise RefusedError("the padding may be negative", "slice the tensor instead")
    return list(zip(reversed(range(rank)), padding[::2], padding[1::2]))


@rule(*_BORDERS)
def _pad_from_border(op: Operation, x: Value, padding: list[Size]) -> Value:
    step = -1 if op.name.startswith("reflection") else 0
    for axis, before, after in _paddings(x.rank, padding):
        x, last = op.body.keep(x, "part"), x.shape[axis] - 1
        pieces = [narrow(x, axis, -step * before, before, step), x, narrow(x, axis, last + step, after, step)]
        x = _concatenate([piece for piece in pieces if piece.shape[axis] != 0], axis)
    return x


@rule(*(f"{name}_backward" for name in _BORDERS))
def _pad_from_border_backward(op: Operation, grad_output: Value, padding: list[Size]) -> Value:
    grad = widen(grad_output)
    for axis, before, after in _paddings(grad.rank, padding):
        padded, length = op.body.keep(grad, "part"), op.shape[axis]
        grad = narrow(padded, axis, before, length)
        head, tail = (
            narrow(padded, axis, before - 1, before, -1),
            narrow(padded, axis, padded.shape[axis] - 1, after, -1),
        )
        for border, mirrored, edge in ((head, 1, 0), (tail, length - 1 - after, length - 1)):
            reflects = op.name.startswith("reflection")
            folded = border if reflects else op.body.reduce("sum", border, [axis], "border")
            added = overlay(
                constant(0, grad.dtype, grad.shape), folded, axis, plain(mirrored if reflects else edge)
            )
            grad = formula("grad + added", grad=grad, added=added)
    return grad


@rule("flip")
def _flip(op: Operation, x: Value, dims: list[int]) -> Value:
    for axis in {axis_of(dim, x.rank) for dim in dims if x.rank}:
        x = narrow(x, axis, x.shape[axis] - 1, x.shape[axis], -1)
    return x


@rule("roll")
def _roll(op: Operation, x: Value, shifts: list[Size], dims: list[int]) -> Value:
    if not dims or not x.rank:
        x, dims = reshape(x, [product(x.shape)]), [0]
    for shift, dim in zip(shifts, dims):
        axis = axis_of(dim, x.rank)
        length = x.shape[axis]
        moved = plain(shift % length)
        if moved != 0:
            x, stays = op.body.keep(x, "part"), plain(length - moved)
            x = _concatenate([narrow(x, axis, stays, moved), narrow(x, axis, 0, stays)], axis)
    return reshape(x, op.shape)


@rule("repeat")
def _repeat(op: Operation, x: Value, repeats: list[Size]) -> Value:
    x = reshape(x, (1,) * (len(repeats) - x.rank) + x.shape)
    return x.viewed(op.shape, lambda at: [each.divide(size)[1] for each, size in zip(at, x.shape)])
