"""Softmax and layer norm, with their backward forms. The other norms are decomposed."""

from __future__ import annotations

from .reductions import axes_of, centred, count_of
from .rules import Operation, rule
from .sizes import Size
from .values import Operand, Value, computed, convert, formula, widen
from .views import reshape


@rule("_softmax", "_safe_softmax")
def _softmax(op: Operation, x: Value, dim: int) -> Value:
    x, axes = widen(convert(x, op.dtype)), axes_of(dim, x.rank)
    top = op.body.reduce("max", x, axes, "top")
    powers = op.body.keep(formula("exp(x - top)", x=x, top=top), "exp")
    scale = op.body.keep(formula("1 / total", total=op.body.reduce("sum", powers, axes, "total")), "scale")
    template = "select(top == -inf, 0, powers * scale)" if op.name == "_safe_softmax" else "powers * scale"
    return formula(template, powers=powers, scale=scale, top=top)


@rule("_softmax_backward_data")
def _softmax_backward(op: Operation, grad_output: Value, output: Value, dim: int) -> Value:
    grad, y = widen(grad_output), widen(output)
    inner = op.body.reduce("sum", formula("grad * y", grad=grad, y=y), axes_of(dim, y.rank), "inner")
    return formula("y * (grad - inner)", y=y, grad=grad, inner=inner)


@rule("native_layer_norm")
def _layer_norm(
    op: Operation,
    x: Value,
    normalized_shape: list[Size],
    weight: Value | None,
    bias: Value | None,
    eps: Operand,
) -> tuple[Value, Value, Value]:
    x, axes = widen(x), set(range(x.rank - len(normalized_shape), x.rank))
    mean, squares = centred(op, x, axes)
    count, eps = count_of(x, axes), convert(eps, x.dtype)
    rstd = op.body.keep(
        formula("rsqrt(squares / count + eps)", squares=squares, count=count, eps=eps), "rstd"
    )
    affine = {name: convert(each, x.dtype) for name, each in (("weight", weight), ("bias", bias)) if each}
    template = "(x - mean) * rstd" + " * weight" * ("weight" in affine) + " + bias" * ("bias" in affine)
    return formula(template, x=x, mean=mean, rstd=rstd, **affine), mean, rstd


@rule("native_layer_norm_backward")
def _layer_norm_backward(
    op: Operation,
    grad_out: Value,
    x: Value,
    normalized_shape: list[Size],
    mean: Value,
    rstd: Value,
    weight: Value | None,
    output_mask: list[bool],
) -> tuple[Value | None, ...]:
    body, dtype, outer = op.body, computed(x.dtype), x.rank - len(normalized_shape)
    axes, rows = set(range(outer, x.rank)), range(outer)
    grad, x, mean, rstd = (convert(each, dtype) for each in (grad_out, x, mean, rstd))
    normal = body.keep(formula("(x - mean) * rstd", x=x, mean=mean, rstd=rstd), "normal")
    results: list[Value | None] = [None] * 3
    if output_mask[0]:
        scaled = (
            grad if weight is None else formula("grad * weight", grad=grad, weight=convert(weight, dtype))
        )
        scaled = body.keep(scaled, "scaled")
        shift = body.reduce("mean", scaled, axes, "shift")
        slope = body.reduce("mean", formula("scaled * normal", scaled=scaled, normal=normal), axes, "slope")
        template = "(scaled - shift - normal * slope) * rstd"
        results[0] = formula(template, scaled=scaled, shift=shift, normal=normal, slope=slope, rstd=rstd)
    for at, term in ((1, formula("grad * normal", grad=grad, normal=normal)), (2, grad)):
        if output_mask[at]:
            results[at] = reshape(body.reduce("sum", term, rows), x.shape[outer:])
    return tuple(results)
