"""Operations on single elements: those in the tables of formulas.py, and those that need a rule.

Operands are converted to their common type and then to the type that eager mode computes it in. The result is
rounded once, at the end of the operation.
"""

from __future__ import annotations

import math
import re
from typing import Any

import torch
from torch._prims_common import ELEMENTWISE_TYPE_PROMOTION_KIND, elementwise_dtypes

from .formulas import FMOD, LOGIC, ON_ANY_TYPE, ON_BITS, ON_BOOLS, ON_FLOATS, ON_NUMBERS, TESTS
from .rules import Operation, RefusedError, rule
from .values import Operand, Value, computed, constant, convert, formula, widen

# Arguments with the names of Plait's functions go by others in formulas.
_RENAMED = {"min": "low", "max": "high"}

# Eager mode takes a scalar in these places at full precision, beside a tensor of bf16 or f16.
_UNROUNDED_OTHER = {"mul", "div", "true_divide", "floor_divide"}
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
    if op.dtype == torch.bool:
        raise _unsupported_type(op.dtype)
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
    return evaluate(op, f"grad_output * select(self_or_result > 0, scale, input_scale * ({slope}))", op.dtype)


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
    if op.dtype == torch.bool:
        raise _unsupported_type(op.dtype)
    if isinstance(exponent, Value) or exponent > _MAX_INTEGER_POWER:
        return _by_squaring(op, _operand(op, "x", op.dtype), _operand(op, "exponent", op.dtype))
    if exponent < 0:
        raise RefusedError("PyTorch raises no integer to a negative constant", "convert the base to a float")
    return evaluate(op, f"x ** {int(exponent)}", op.dtype)


def _by_squaring(op: Operation, x: Value, exponent: Value) -> Value:
    """Takes the exponent's bits from the highest down. A negative power is 0, unless the base is 1 or -1."""
    bits = torch.iinfo(op.dtype).bits

    def step(power: Value, turn: str) -> Value:
        template = f"T(power * power * select(((exponent >> T({bits - 1} - {turn})) & 1) != 0, x, 1))"
        return formula(template, power=power, exponent=exponent, x=x)

    power = op.body.repeat(constant(1, op.dtype, op.shape), str(bits), step)
    return formula(
        "select(exponent >= 0 or x == 1 or x == -1, power, 0)", power=power, exponent=exponent, x=x
    )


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
        return evaluate(op, FMOD, op.dtype)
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
    rest = op.body.keep(evaluate(op, FMOD, op.dtype), "rest")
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
