"""Losses of single elements, and their backward forms."""

from __future__ import annotations

import torch

from .elementwise import evaluate
from .reductions import count_of
from .rules import Operation, rule
from .values import Value, convert, formula
from .views import reshape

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
