"""Operations on single elements: tables of formulas in the names of the aten schema, and a few rules.

Operands are converted to their common type and then to the type that eager mode computes it in. The result is
rounded once, at the end of the operation.
"""

from __future__ import annotations

import math
import re
from typing import Any

import torch
from torch._prims_common import ELEMENTWISE_TYPE_PROMOTION_KIND, elementwise_dtypes

from .rules import Operation, RefusedError, rule
from .values import Operand, Value, computed, convert, formula, widen

_FMOD = "copysign(abs(x) % abs(other), x)"
_SOFTPLUS = "(max(x, 0) + log1p(exp(-abs(x))))"

ON_ANY_TYPE = {
    "maximum": "max(x, other)",
    "minimum": "min(x, other)",
    "fmax": "select(x != x or x < other, other, x)",
    "fmin": "select(x != x or x > other, other, x)",
    "clamp_min": "max(x, low)",
    "clamp_max": "min(x, high)",
}

ON_NUMBERS = {
    **dict.fromkeys(("abs", "ceil", "floor", "round", "trunc", "relu"), "{name}(x)"),
    "neg": "-x",
    "mul": "x * other",
    "sign": "T(select(x > 0, 1, select(x < 0, -1, 0)))",
    "sgn": "T(select(x > 0, 1, select(x < 0, -1, 0)))",
    "addcmul": "x + value * tensor1 * tensor2",
    "hardtanh": "clamp(x, min_val, max_val)",
    "threshold": "select(x <= threshold, value, x)",
    "threshold_backward": "select(x <= threshold, 0, grad_output)",
}

ON_FLOATS = {
    **dict.fromkeys(("exp", "expm1", "exp2", "log", "log1p", "log2", "sqrt", "rsqrt"), "{name}(x)"),
    **dict.fromkeys(("sin", "cos", "tan", "tanh", "sigmoid", "erf"), "{name}(x)"),
    "div": "x / other",
    "reciprocal": "1 / x",
    "addcdiv": "x + value * tensor1 / tensor2",
    "copysign": "copysign(x, other)",
    "frac": "x - trunc(x)",
    "log10": f"T(log(f64(x)) / {math.log(10)})",
    "atan2": "atan2(x, other)",
    "atan": "atan2(x, 1)",
    "asin": "atan2(x, sqrt((1 - x) * (1 + x)))",
    "acos": "atan2(sqrt((1 - x) * (1 + x)), x)",
    "sinh": "select(abs(x) < 20, 0.5 * (expm1(x) - expm1(-x)),"
    " sign(x) * 0.5 * exp(abs(x) / 2) * exp(abs(x) / 2))",
    "cosh": "select(abs(x) < 20, 0.5 * (exp(x) + exp(-x)), 0.5 * exp(abs(x) / 2) * exp(abs(x) / 2))",
    "atanh": "0.5 * (log1p(x) - log1p(-x))",
    "asinh": f"sign(x) * select(abs(x) > 1e9, log(abs(x)) + {math.log(2)},"
    " log1p(abs(x) + x * x / (1 + sqrt(1 + x * x))))",
    "acosh": f"select(x > 1e9, log(x) + {math.log(2)}, log1p(x - 1 + sqrt(x - 1) * sqrt(x + 1)))",
    "logaddexp": "select(x == other and abs(x) == inf, x, max(x, other) + log1p(exp(-abs(x - other))))",
    "hypot": "select(abs(x) == inf or abs(other) == inf, inf, select(x == 0 and other == 0, 0,"
    " max(abs(x), abs(other)) * sqrt(1 + (min(abs(x), abs(other)) / max(abs(x), abs(other))) ** 2)))",
    "xlogy": "select(x == 0 and other == other, 0, x * log(other))",
    "lerp": "select(abs(weight) < 0.5, x + weight * (end - x), end - (end - x) * (1 - weight))",
    "silu": "x * sigmoid(x)",
    "silu_backward": "grad_output * sigmoid(x) * (1 + x * (1 - sigmoid(x)))",
    "sigmoid_backward": "grad_output * (1 - output) * output",
    "tanh_backward": "grad_output * (1 - output * output)",
    "leaky_relu": "select(x > 0, x, x * negative_slope)",
    "leaky_relu_backward": "select(x > 0, grad_output, grad_output * negative_slope)",
    "hardtanh_backward": "select(x <= min_val or x >= max_val, 0, grad_output)",
    "hardsigmoid": "clamp(x + 3, 0, 6) / 6",
    "hardsigmoid_backward": "select(x > -3 and x < 3, grad_output / 6, 0)",
    "hardswish": "x * clamp(x + 3, 0, 6) / 6",
    "hardswish_backward": "select(x <= -3, 0, select(x < 3, grad_output * (x / 3 + 0.5), grad_output))",
    "hardshrink": "select(abs(x) <= lambd, 0, x)",
    "hardshrink_backward": "select(abs(x) <= lambd, 0, grad_out)",
    "softshrink": "select(x > lambd, x - lambd, select(x < -lambd, x + lambd, x * 0))",
    "softshrink_backward": "select(abs(x) <= lambd, 0, grad_output)",
    "softplus": "select(x * beta > threshold, x, log1p(exp(x * beta)) / beta)",
    "softplus_backward": "select(x * beta > threshold, grad_output, grad_output * sigmoid(x * beta))",
    "mish": f"x * tanh{_SOFTPLUS}",
    "mish_backward": f"grad_output * (tanh{_SOFTPLUS} + x * sigmoid(x) * (1 - tanh{_SOFTPLUS} ** 2))",
    "elu": "select(x > 0, x * scale, expm1(x * input_scale) * (alpha * scale))",
    "celu": "select(x > 0, x, expm1(x / alpha) * alpha)",
    "log_sigmoid_backward": "grad_output * sigmoid(-x)",
    "_prelu_kernel": "select(x > 0, x, x * weight)",
    "native_dropout_backward": "grad_output * mask * scale",
}

ON_BITS = {
    "bitwise_and": "x & other",
    "bitwise_or": "x | other",
    "bitwise_xor": "x ^ other",
    "bitwise_not": "~x",
}

ON_BOOLS = {"mul": "x and other", "sign": "x", "sgn": "x", "bitwise_not": "not x"}

TESTS = {
    "eq": "x == other",
    "ne": "x != other",
    "lt": "x < other",
    "le": "x <= other",
    "gt": "x > other",
    "ge": "x >= other",
    "isnan": "x != x",
    "isinf": "abs(x) == inf",
    "signbit": "copysign(1, x) < 0",
    "isposinf": "x == inf",
    "isneginf": "x == -inf",
}

LOGIC = {
    "logical_and": "x and other",
    "logical_or": "x or other",
    "logical_xor": "x != other",
    "logical_not": "not x",
}

# Arguments with the names of Plait's functions go by others in formulas.
_RENAMED = {"min": "low", "max": "high"}

# Eager mode takes a scalar in these places at full precision, beside a tensor of bf16 or f16.
_UNROUNDED_OTHER = {"mul", "div", "floor_divide"}
_ROUNDED_SCALARS = {"x", "other", "exponent", "min", "max", "min_val", "max_val", "lambd"}


def evaluate(op: Operation, template: str, dtype: torch.dtype, result: torch.dtype | None = None) -> Value:
    """The formula, on those arguments of the operation that it names, which meet in `dtype`."""
    words = set(re.findall(r"\w+", template))
    named = {_RENAMED.get(name, name): name for name in op.arguments}
    operands = {alias: _operand(op, name, dtype) for alias, name in named.items() if alias in words}
    if result is None and not dtype.is_floating_point and dtype not in (torch.int64, torch.bool):
        template = f"T({template})"
    return formula(template, result or computed(dtype), **operands)


def _is_single(operand: Operand) -> bool:
    return not isinstance(operand, Value) or all(size == 1 for size in operand.shape)


def _operand(op: Operation, name: str, dtype: torch.dtype) -> Value:
    operand, fake = op[name], op.fake(name)
    if name == "other" and op.name in _UNROUNDED_OTHER:
        rounded = not _is_single(operand)
    else:
        rounded = isinstance(fake, torch.Tensor) or name in _ROUNDED_SCALARS
    target = dtype if rounded else computed(dtype)
    return widen(convert(operand, target) if name in ("x", "other") else op.checked(operand, target))


def _unsupported_type(dtype: torch.dtype) -> RefusedError:
    return RefusedError(f"it has no translation for {dtype}", "convert the operands to a floating type")


@rule(*ON_ANY_TYPE, *ON_NUMBERS, *ON_FLOATS, *ON_BITS)
def _from_table(op: Operation) -> Value:
    if op.dtype.is_floating_point:
        tables = [ON_FLOATS, ON_NUMBERS, ON_ANY_TYPE]
    else:
        tables = [ON_BOOLS if op.dtype == torch.bool else ON_NUMBERS, ON_BITS, ON_ANY_TYPE]
    template = next((table[op.name] for table in tables if op.name in table), None)
    if template is None:
        raise _unsupported_type(op.dtype)
    return evaluate(op, template.format(name=op.name), op.dtype)


@rule(*TESTS)
def _test(op: Operation) -> Value:
    fakes = [op.fake(name) for name in op.arguments]
    _, common = elementwise_dtypes(*fakes, type_promotion_kind=ELEMENTWISE_TYPE_PROMOTION_KIND.DEFAULT)
    return evaluate(op, TESTS[op.name], common, torch.bool)


@rule(*LOGIC)
def _logic(op: Operation) -> Value:
    return evaluate(op, LOGIC[op.name], torch.bool)


@rule("add", "sub", "rsub")
def _add(op: Operation, alpha: Operand) -> Value:
    first, second = ("other", "x") if op.name == "rsub" else ("x", "other")
    if op.dtype == torch.bool:
        if op.name != "add":
            raise _unsupported_type(op.dtype)
        return evaluate(op, "x or alpha and other", op.dtype)
    scaled = second if alpha == 1 else f"alpha * {second}"
    return evaluate(op, f"{first} {'+' if op.name == 'add' else '-'} {scaled}", op.dtype)


@rule("clamp")
def _clamp(op: Operation, min: Operand | None, max: Operand | None) -> Value:
    template = "x" if min is None else "max(x, low)"
    return evaluate(op, template if max is None else f"min({template}, high)", op.dtype)


@rule("round.decimals")
def _round_to_decimals(op: Operation, x: Value, decimals: int) -> Value:
    if not op.dtype.is_floating_point:
        raise _unsupported_type(op.dtype)
    template = "round(x * power) / power" if decimals >= 0 else "round(x / power) * power"
    return formula(template, x=x, power=widen(convert(10.0 ** abs(decimals), op.dtype)))


@rule("where.self")
def _where(op: Operation, condition: Value, x: Value, other: Value) -> Value:
    x, other = convert(x, op.dtype), convert(other, op.dtype)
    return formula("select(holds, x, other)", x=x, other=other, holds=convert(condition, torch.bool))


@rule("masked_fill")
def _masked_fill(op: Operation, x: Value, mask: Value, value: Operand) -> Value:
    return _where(op, mask, op.checked(value, op.dtype), x)


@rule("_to_copy", "clone", "lift_fresh_copy")
def _copy(op: Operation, x: Value) -> Value:
    return x


@rule("prims.convert_element_type")
def _convert(op: Operation, a: Value) -> Value:
    return a


@rule("prims.fma")
def _multiply_and_add(op: Operation) -> Value:
    return evaluate(op, "a * b + c", op.dtype)


@rule("copy")
def _copy_from(op: Operation, src: Operand) -> Value:
    return convert(src, op.dtype)


@rule("nan_to_num")
def _nan_to_num(op: Operation, x: Value, nan: Any, posinf: Any, neginf: Any) -> Value:
    if not op.dtype.is_floating_point:
        return x
    largest = torch.finfo(op.dtype).max
    given = {"missing": (nan, 0.0), "high": (posinf, largest), "low": (neginf, -largest)}
    numbers = {
        name: convert(default if own is None else own, op.dtype) for name, (own, default) in given.items()
    }
    return formula(
        "select(x != x, missing, select(x == inf, high, select(x == -inf, low, x)))", x=x, **numbers
    )


@rule("gelu")
def _gelu(op: Operation, approximate: str) -> Value:
    if approximate == "tanh":  # (1 + tanh(u)) / 2 is sigmoid(2 * u), which costs less and cancels nothing
        return evaluate(op, f"x * {_GELU_GATE}", op.dtype)
    return evaluate(op, f"x * 0.5 * (1 + erf(x * {math.sqrt(0.5)}))", op.dtype)


_GELU_LINEAR = 2 * math.sqrt(2 / math.pi)
_GELU_CUBIC = _GELU_LINEAR * 0.044715
_GELU_GATE = f"sigmoid(x * ({_GELU_LINEAR} + {_GELU_CUBIC} * (x * x)))"


@rule("gelu_backward")
def _gelu_backward(op: Operation, approximate: str) -> Value:
    if approximate == "tanh":
        slope = (
            f"{_GELU_GATE} * (1 + x * (1 - {_GELU_GATE}) * ({_GELU_LINEAR} + {3 * _GELU_CUBIC} * (x * x)))"
        )
    else:
        slope = f"0.5 * (1 + erf(x * {math.sqrt(0.5)})) + x * {(2 * math.pi) ** -0.5} * exp(-0.5 * (x * x))"
    return evaluate(op, f"grad_output * ({slope})", op.dtype)


@rule("elu_backward")
def _elu_backward(op: Operation, is_result: bool) -> Value:
    slope = (
        "self_or_result + alpha * scale" if is_result else "alpha * scale * exp(self_or_result * input_scale)"
    )
    return evaluate(
        op, f"grad_output * select(self_or_result <= 0, input_scale * ({slope}), scale)", op.dtype
    )


@rule("log_sigmoid_forward")
def _log_sigmoid(op: Operation) -> tuple[Value, Value]:
    return evaluate(op, "min(x, 0) - log1p(exp(-abs(x)))", op.dtype), evaluate(op, "exp(-abs(x))", op.dtype)


@rule("bitwise_left_shift", "bitwise_right_shift", "__lshift__", "__rshift__")
def _shift(op: Operation) -> Value:
    if op.dtype.is_floating_point or op.dtype == torch.bool:
        raise RefusedError(f"it has no translation for {op.dtype}", "shift integers")
    bits = torch.iinfo(op.dtype).bits
    if op.name in ("bitwise_left_shift", "__lshift__"):
        shifted, emptied = "x << other", "0"
    else:
        shifted, emptied = "x >> other", f"x >> {bits - 1}" if op.dtype.is_signed else "0"
    return evaluate(op, f"select(other >= 0 and other < {bits}, {shifted}, {emptied})", op.dtype)


_POWERS: dict[Operand, str] = {power: f"x ** {power}" for power in (-2, -1, 0, 1, 2, 3, 4)}
_ROOTS: dict[Operand, str] = {0.5: "sqrt(x)", -0.5: "rsqrt(x)"}
_MAX_INTEGER_POWER = 64


@rule("pow")
def _pow(op: Operation, exponent: Operand) -> Value:
    if op.dtype.is_floating_point:
        roots = {} if op.dtype == torch.float16 else _ROOTS  # as in eager mode: they differ from pow at -inf
        return evaluate(op, {**_POWERS, **roots}.get(exponent, "pow(x, exponent)"), op.dtype)
    if isinstance(exponent, Value) or not 0 <= exponent <= _MAX_INTEGER_POWER or op.dtype == torch.bool:
        raise RefusedError(
            f"the exponent of an integer must be a constant from 0 to {_MAX_INTEGER_POWER}",
            "convert the base to a floating type",
        )
    return evaluate(op, f"x ** {int(exponent)}", op.dtype)


def _integer_division(op: Operation, template: str) -> Value:
    """Fails the run on a divisor of zero, where eager mode raises an error."""
    if op.dtype == torch.bool:
        raise _unsupported_type(op.dtype)
    divisor = convert(op["other"], op.dtype)
    if not divisor.number:
        op.body.require(formula("other != 0", torch.bool, other=divisor), "by_zero")
    return evaluate(op, template, op.dtype)


@rule("remainder")
def _remainder(op: Operation) -> Value:
    if op.dtype.is_floating_point:
        return evaluate(op, "x % other", op.dtype)
    return _integer_division(op, "x % other")


@rule("fmod")
def _fmod(op: Operation) -> Value:
    if op.dtype.is_floating_point:
        return evaluate(op, _FMOD, op.dtype)
    return _integer_division(op, "x % other - select(x % other != 0 and (x < 0) != (other < 0), other, 0)")


@rule("div.Tensor_mode", "div.Scalar_mode", "floor_divide")
def _rounded_division(op: Operation, rounding_mode: str | None = "floor") -> Value:
    if rounding_mode is None:
        return evaluate(op, "x / other", op.dtype)
    if not op.dtype.is_floating_point:
        towards_zero = "x // other + select(x % other != 0 and (x < 0) != (other < 0), 1, 0)"
        return _integer_division(op, "x // other" if rounding_mode == "floor" else towards_zero)
    if rounding_mode == "trunc":
        quotient = evaluate(op, "x / other", op.dtype)
        return formula("trunc(x)", x=quotient if _is_single(op["other"]) else convert(quotient, op.dtype))
    # As in Python, the quotient agrees with the exact remainder: 1 // 0.1 is 9.
    x, other = _operand(op, "x", op.dtype), _operand(op, "other", op.dtype)
    rest = op.body.keep(evaluate(op, _FMOD, op.dtype), "rest")
    whole = formula(
        "(x - rest) / other - select(rest != 0 and (rest < 0) != (other < 0), 1, 0)",
        x=x,
        other=other,
        rest=rest,
    )
    return formula(
        "select(other == 0, x / other, select(whole == 0, copysign(0, x / other),"
        " select(whole - floor(whole) > 0.5, ceil(whole), floor(whole))))",
        x=x,
        other=other,
        whole=op.body.keep(whole, "whole"),
    )
