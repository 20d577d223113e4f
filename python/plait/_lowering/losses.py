"""Losses, and their backward forms."""

from __future__ import annotations

import torch

from .elementwise import evaluate
from .gathers import gather
from .reductions import count_of
from .rules import Operation, rule
from .sizes import Size
from .values import Value, computed, constant, convert, formula, positions, size_value, widen
from .views import insert_axis, reshape

NONE, MEAN, SUM = range(3)  # PyTorch's numbers for `reduction`

# The loss of one element, and its derivative.
ELEMENT_LOSSES = {
    "mse_loss": ("(x - target) ** 2", "2 * (x - target)"),
    "smooth_l1_loss": (
        "select(abs(x - target) < beta, 0.5 * (x - target) ** 2 / beta, abs(x - target) - 0.5 * beta)",
        "select(x - target <= -beta, -1, select(x - target >= beta, 1, (x - target) / beta))",
    ),
    "huber_loss": (
        "select(abs(x - target) < delta, 0.5 * (x - target) ** 2, delta * (abs(x - target) - 0.5 * delta))",
        "clamp(x - target, -delta, delta)",
    ),
}


def _reduced(op: Operation, losses: Value, reduction: int) -> Value:
    if reduction == NONE:
        return losses
    return reshape(op.body.reduce("mean" if reduction == MEAN else "sum", losses, range(losses.rank)), ())


@rule(*ELEMENT_LOSSES)
def _element_loss(op: Operation, reduction: int) -> Value:
    return _reduced(op, evaluate(op, ELEMENT_LOSSES[op.name][0], op.dtype), reduction)


@rule(*(f"{name}_backward" for name in ELEMENT_LOSSES))
def _element_loss_backward(op: Operation, x: Value, grad_output: Value, reduction: int) -> Value:
    slope = evaluate(op, ELEMENT_LOSSES[op.name.removesuffix("_backward")][1], op.dtype)
    grad = convert(grad_output, slope.dtype)
    if reduction == MEAN:
        count = convert(count_of(x, set(range(x.rank))), slope.dtype)
        grad = op.body.keep(formula("grad / count", grad=grad, count=count), "scale")
    return formula("slope * grad", slope=slope, grad=grad)


@rule("binary_cross_entropy")
def _binary_cross_entropy(op: Operation, weight: Value | None, reduction: int) -> Value:
    in_range = evaluate(op, "x >= 0 and x <= 1 and target >= 0 and target <= 1", op.dtype, torch.bool)
    op.body.require(in_range, "probability")
    template = "((target - 1) * max(log1p(-x), -100) - target * max(log(x), -100))"
    return _reduced(op, evaluate(op, f"{template} * weight" if weight else template, op.dtype), reduction)


@rule("binary_cross_entropy_backward")
def _binary_cross_entropy_backward(op: Operation, x: Value, weight: Value | None, reduction: int) -> Value:
    template = "grad_output * (x - target) / max((1 - x) * x, 1e-12)"
    slope = evaluate(op, f"{template} * weight" if weight else template, op.dtype)
    return (
        formula("slope / count", slope=slope, count=count_of(x, set(range(x.rank))))
        if reduction == MEAN
        else slope
    )


def _targets(op: Operation, x: Value, target: Value, ignore_index: Size) -> tuple[int, Value, Value]:
    """The axis of the classes and, with length 1 there, which targets count and their classes (or 0)."""
    axis = min(x.rank - 1, 1)
    target = insert_axis(convert(target, torch.int64), axis) if x.rank > 1 else reshape(target, [1])
    counts = formula("target != ignored", torch.bool, target=target, ignored=size_value(ignore_index))
    classes = formula("select(counts, i64(target), 0)", torch.int64, counts=counts, target=target)
    classes = op.body.keep(classes, "class")
    op.body.require_within(classes, x.shape[axis], "classes")
    return axis, counts, classes


def _weights(weight: Value | None, classes: Value, dtype: torch.dtype) -> Value:
    if weight is None:
        return constant(1, dtype)
    return convert(gather(reshape(weight, weight.shape[-1:]), classes.shape, lambda _: [classes]), dtype)


@rule("nll_loss_forward", "nll_loss2d_forward")
def _nll_loss(
    op: Operation, x: Value, target: Value, weight: Value | None, reduction: int, ignore_index: Size
) -> tuple[Value, Value]:
    axis, counts, classes = _targets(op, x, target, ignore_index)
    dtype = computed(op.dtype)
    picked = widen(gather(x, classes.shape, lambda at: [*at[:axis], classes, *at[axis + 1 :]]))
    weights = _weights(weight, classes, dtype)
    losses = formula("select(counts, -picked * weights, 0)", picked=picked, weights=weights, counts=counts)
    if reduction == NONE and x.rank > 1:
        return reshape(losses, op.shape), constant(0, dtype)
    counted = formula("select(counts, weights, 0)", weights=weights, counts=counts)
    total, total_weight = _reduced(op, losses, SUM), _reduced(op, counted, SUM)
    return formula(
        "total / weight", total=total, weight=total_weight
    ) if reduction == MEAN else total, total_weight


@rule("nll_loss_backward", "nll_loss2d_backward")
def _nll_loss_backward(
    op: Operation,
    grad_output: Value,
    x: Value,
    target: Value,
    weight: Value | None,
    reduction: int,
    ignore_index: Size,
    total_weight: Value,
) -> Value:
    axis, counts, classes = _targets(op, x, target, ignore_index)
    dtype = computed(op.dtype)
    grad = convert(grad_output, dtype)
    grad = reshape(grad, classes.shape if reduction == NONE else ())
    if reduction == MEAN:
        grad = formula("grad / total", grad=grad, total=convert(total_weight, dtype))
    weights = _weights(weight, classes, dtype)
    slope = formula("select(counts, -grad * weights, 0)", grad=grad, weights=weights, counts=counts)
    return formula(
        "select(position == classes, slope, 0)",
        slope=op.body.keep(slope, "slope"),
        position=positions(op.shape, axis),
        classes=classes,
    )
