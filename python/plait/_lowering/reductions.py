"""Reductions, arg-reductions, variances and vector norms."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Union

import torch

from .rules import Operation, RefusedError, rule
from .sizes import product
from .values import Operand, Value, computed, convert, formula, size_value, widen
from .views import axis_of, reshape

Dims = Union[Sequence[int], int, None]

_REDUCERS = {"amax": "max", "amin": "min"}


def axes_of(dims: Dims, rank: int) -> set[int]:
    """No axes, or an empty list of them, means all."""
    listed = [dims] if isinstance(dims, int) else dims
    return {axis_of(dim, rank) for dim in listed} & set(range(rank)) if listed else set(range(rank))


def count_of(x: Value, axes: set[int]) -> Value:
    """How many elements each result takes in, in the type that `x` is computed in."""
    count = product(x.shape[axis] for axis in axes)
    return convert(count if isinstance(count, int) else size_value(count), computed(x.dtype))


def centred(op: Operation, x: Value, axes: set[int]) -> tuple[Value, Value]:
    """The mean, and the sum of squares about it. Two passes cancel nothing, unlike a sum of squares."""
    mean = op.body.reduce("mean", x, axes, "mean")
    return mean, op.body.reduce("sum", formula("(x - mean) ** 2", x=x, mean=mean), axes, "squares")


@rule("sum", "sum.dim_IntList", "prod", "prod.dim_int", "mean", "mean.dim", "amax", "amin", "max", "min")
def _reduce(op: Operation, x: Value, dim: Dims = None) -> Value:
    x = convert(x, computed(op.dtype) if op.name == "mean" else op.dtype)
    return reshape(op.body.reduce(_REDUCERS.get(op.name, op.name), x, axes_of(dim, x.rank)), op.shape)


@rule("nansum")
def _nansum(op: Operation, x: Value, dim: Dims) -> Value:
    present = convert(formula("select(x != x, 0, x)", x=x) if x.dtype.is_floating_point else x, op.dtype)
    return reshape(op.body.reduce("sum", present, axes_of(dim, x.rank)), op.shape)


@rule("any", "any.dim", "any.dims", "all", "all.dim", "all.dims")
def _any_or_all(op: Operation, x: Value, dim: Dims = None) -> Value:
    axes = set() if dim == [] else axes_of(dim, x.rank)
    return reshape(op.body.reduce(op.name, convert(x, torch.bool), axes), op.shape)


@rule("count_nonzero", "count_nonzero.dim_IntList")
def _count_nonzero(op: Operation, x: Value, dim: Dims) -> Value:
    return reshape(op.body.reduce("sum", convert(x, torch.bool), axes_of(dim, x.rank)), op.shape)


@rule("argmax", "argmin")
def _position(op: Operation, x: Value, dim: int | None) -> Value:
    if dim is None:
        x = reshape(x, [product(x.shape)])
    return reshape(op.body.reduce(op.name, x, axes_of(dim, x.rank)), op.shape)


@rule("max.dim", "min.dim")
def _extreme_and_position(op: Operation, x: Value, dim: int) -> tuple[Value, ...]:
    axes = axes_of(dim, x.rank)
    extreme, position = op.body.reduce(op.name, x, axes), op.body.reduce(f"arg{op.name}", x, axes, "position")
    return reshape(extreme, op.shape), reshape(position, op.shape)


@rule("aminmax")
def _both_extremes(op: Operation, x: Value, dim: int | None) -> tuple[Value, ...]:
    return tuple(reshape(op.body.reduce(each, x, axes_of(dim, x.rank)), op.shape) for each in ("min", "max"))


@rule("var.correction", "std.correction", "var_mean.correction", "std_mean.correction")
def _variance(op: Operation, x: Value, dim: Dims, correction: Operand | None) -> tuple[Value, Value]:
    axes = axes_of(dim, x.rank)
    mean, squares = centred(op, widen(x), axes)
    template = "squares / max(count - correction, 0)"
    spread = formula(
        f"sqrt({template})" if op.name.startswith("std") else template,
        squares=squares,
        count=count_of(x, axes),
        correction=convert(1 if correction is None else correction, squares.dtype),
    )
    return reshape(spread, op.shape), reshape(mean, op.shape)


@rule("logsumexp")
def _logsumexp(op: Operation, x: Value, dim: Dims) -> Value:
    x, axes = widen(convert(x, op.dtype)), axes_of(dim, x.rank)
    top = op.body.reduce("max", x, axes, "top")
    shift = op.body.keep(formula("select(abs(top) == inf, 0, top)", top=top), "shift")
    total = op.body.reduce("sum", formula("exp(x - shift)", x=x, shift=shift), axes, "total")
    return reshape(formula("log(total) + shift", total=total, shift=shift), op.shape)


# By the order: the reducer, what it reduces, and what is made of the result.
_NORMS = {
    0: ("sum", "T(x != 0)", "total"),
    1: ("sum", "abs(x)", "total"),
    2: ("sum", "x * x", "sqrt(total)"),
    math.inf: ("max", "abs(x)", "total"),
    -math.inf: ("min", "abs(x)", "total"),
}


@rule("linalg_vector_norm")
def _vector_norm(op: Operation, x: Value, ord: Operand, dim: Dims) -> Value:
    if isinstance(ord, Value):
        raise RefusedError("the order of the norm is known only at run time", "make it a constant")
    reducer, term, root = _NORMS.get(ord, ("sum", "pow(abs(x), order)", "pow(total, 1 / order)"))
    terms = formula(term, x=widen(convert(x, op.dtype)), order=float(ord))
    total = op.body.reduce(reducer, terms, axes_of(dim, x.rank), "total")
    return reshape(formula(root, total=total, order=float(ord)), op.shape)
