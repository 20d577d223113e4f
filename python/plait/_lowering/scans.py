"""Running sums and products. Floats accumulate in f64, as they do in eager mode."""

from __future__ import annotations

import torch

from .assembly import choice, overlay
from .body import Body
from .index import Index
from .rules import Operation, RefusedError, rule
from .sizes import size_text
from .values import MAX_RANK, Subscripts, Value, constant, convert, formula
from .views import axis_of, insert_axis, narrow, replaced, reshape

BLOCK = 16  # elements; each costs this many operations, but all are independent and so can be vectors
LENGTH_BITS = 48  # no axis is longer

# By the operation: the reducer, its operator and its identity.
_KINDS = {"cumsum": ("sum", "+", 0), "cumprod": ("prod", "*", 1)}


@rule(*_KINDS)
def _scan(op: Operation, x: Value, dim: int) -> Value:
    x = convert(convert(x, op.dtype), torch.float64 if op.dtype.is_floating_point else torch.int64)
    if not x.rank:
        return x
    axis = axis_of(dim, x.rank)
    if not isinstance(x.shape[axis], int):
        return _by_doubling(op.body, op.name, x, axis)
    if x.shape[axis] > BLOCK and sum(size != 1 for size in x.shape) == MAX_RANK:
        raise RefusedError(f"it needs an axis more than the limit of {MAX_RANK}", "merge some axes")
    return _by_blocks(op.body, op.name, x, axis, "<=")


def _by_blocks(body: Body, kind: str, x: Value, axis: int, reach: str) -> Value:
    """Scans the totals of the blocks, and then each block. If `reach` is `<`, an element omits itself."""
    reducer, operator, identity = _KINDS[kind]
    length = x.shape[axis]
    if length <= BLOCK:
        nothing = constant(identity, x.dtype, replaced(x.shape, axis, length, length))
        terms = choice(lambda at: f"{at[axis + 1]} {reach} {at[axis]}", insert_axis(x, axis), nothing)
        return reshape(body.reduce(reducer, terms, [axis + 1], "within"), x.shape)
    count = -(-length // BLOCK)
    if length % BLOCK:
        padding = constant(identity, x.dtype, replaced(x.shape, axis, count * BLOCK))
        x = body.keep(overlay(padding, x, axis, 0), "padded")
    blocks = reshape(x, replaced(x.shape, axis, count, BLOCK))
    totals = reshape(body.reduce(reducer, blocks, [axis + 1], "totals"), replaced(x.shape, axis, count))
    before = insert_axis(_by_blocks(body, kind, totals, axis, "<"), axis + 1)
    within = _by_blocks(body, kind, blocks, axis + 1, reach)
    scanned = body.keep(formula(f"before {operator} within", before=before, within=within), "blocks")
    return narrow(reshape(scanned, x.shape), axis, 0, length)


def _by_doubling(body: Body, kind: str, x: Value, axis: int) -> Value:
    """For a dynamic length: combines each element with the one 1, 2, 4, ... places back."""

    def step(old: Value, turn: str) -> Value:
        def element(at: Subscripts) -> str:
            back = Index.of(f"max(min({at[axis]} - (1 << {turn}), {at[axis]}), 0)")
            here, there = old.operand_at(at), old.operand_at(replaced(at, axis, back))
            return f"select({at[axis]} < 1 << {turn}, {here}, {there} {_KINDS[kind][1]} {here})"

        return Value(old.dtype, old.shape, element)

    # The logarithm of the length, rounded up to a multiple of 4. A step too many changes nothing.
    length = size_text(x.shape[axis])
    steps = " + ".join(f"select({length} > {2**bits}, 4, 0)" for bits in range(0, LENGTH_BITS, 4))
    return body.repeat(x, steps, step)
