"""Values: tensors given as a formula for any element. Making one writes nothing; `Body` writes statements."""

from __future__ import annotations

import ctypes
import functools
import math
import platform
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Union

import torch

from .index import ZERO, Index
from .sizes import Shape, Size, factor_text

TYPE_NAMES = {
    torch.float64: "f64",
    torch.float32: "f32",
    torch.bfloat16: "bf16",
    torch.float16: "f16",
    torch.int64: "i64",
    torch.int32: "i32",
    torch.int16: "i16",
    torch.int8: "i8",
    torch.uint8: "u8",
    torch.bool: "bool",
}

# PyTorch leaves a float that no integer holds to the processor. Plait saturates, as Arm does.
_OVERFLOW_GIVES_LOWEST = platform.machine() in ("x86_64", "AMD64")

MAX_RANK = 8

# A longer chain of views gets a statement, or its subscripts could grow without bound.
MAX_DEPTH = 50

Subscripts = Sequence[Index]
Number = Union[bool, int, float]


@dataclass(frozen=True, eq=False)
class Value:
    dtype: torch.dtype
    shape: Shape
    element: Callable[[Subscripts], str]
    cheap: bool = False  # a view of a tensor, or a constant: not worth a statement
    number: Number | None = None  # of every element, if it is a constant
    depth: int = 0  # a measure of the views that lie between it and its base

    def at(self, subscripts: Subscripts) -> str:
        return self.element([ZERO if size == 1 else at for size, at in zip(self.shape, subscripts)])

    def operand_at(self, subscripts: Subscripts) -> str:
        """The element as text that can stand beside any operator. Extra subscripts lead, and broadcast."""
        return _bracketed(self.at(subscripts[len(subscripts) - len(self.shape) :]))

    def viewed(
        self, shape: Sequence[Size], place: Callable[[Subscripts], Subscripts], depth: int = 1
    ) -> Value:
        """The tensor of that shape whose element at `subscripts` is this one's at `place(subscripts)`."""
        depth += self.depth
        cheap = self.cheap and depth <= MAX_DEPTH
        return Value(self.dtype, tuple(shape), lambda at: self.at(place(at)), cheap, self.number, depth)

    def expanded(self, shape: Shape) -> Value:
        return self if shape == self.shape else self.viewed(shape, lambda at: at[len(shape) - self.rank :])

    @property
    def rank(self) -> int:
        return len(self.shape)


Operand = Union[Value, Number]


def _bracketed(text: str) -> str:
    depth = 0
    for character in text:
        depth += (character in "([") - (character in ")]")
        if character == " " and not depth:
            return f"({text})"
    return f"({text})" if text[0] in "-~" else text


def computed(dtype: torch.dtype) -> torch.dtype:
    """The type in which eager mode computes and accumulates."""
    return torch.float32 if dtype in (torch.bfloat16, torch.float16) else dtype


def literal(number: Number) -> str:
    if isinstance(number, bool):
        return "true" if number else "false"
    return f"i64({2**63})" if number == -(2**63) and isinstance(number, int) else repr(number)


def fits(number: Number, dtype: torch.dtype) -> bool:
    """Whether eager mode takes the number for a value of that type, where it checks."""
    if dtype == torch.bool:
        return True
    if dtype.is_floating_point:
        return not math.isfinite(number) or abs(number) <= torch.finfo(dtype).max
    low = -255 if dtype == torch.uint8 and isinstance(number, int) else torch.iinfo(dtype).min
    return bool(low <= number <= torch.iinfo(dtype).max)


def constant(number: Number, dtype: torch.dtype, shape: Shape = ()) -> Value:
    if dtype == torch.bool:
        number = bool(number)
    elif dtype.is_floating_point:
        number = float(number) if computed(dtype) == dtype else ctypes.c_float(number).value  # rounds twice
    else:
        limits = torch.iinfo(dtype)
        number = (int(number) - limits.min) % 2**limits.bits + limits.min
    text = literal(number) if dtype == torch.bool else f"{TYPE_NAMES[dtype]}({literal(number)})"
    return Value(dtype, shape, lambda _: text, cheap=True, number=number)


def size_value(size: Size) -> Value:
    text = f"i64({factor_text(size)})"
    return Value(torch.int64, (), lambda _: text, cheap=True)


def positions(shape: Shape, axis: int) -> Value:
    """Each element's subscript along an axis."""
    return Value(torch.int64, shape, lambda subscripts: f"i64({subscripts[axis]})", cheap=True)


def broadcast_shape(shapes: Sequence[Shape]) -> Shape:
    rank = max(map(len, shapes), default=0)
    columns = zip(*((1,) * (rank - len(shape)) + shape for shape in shapes))
    return tuple(next((size for size in column if size != 1), 1) for column in columns)


@functools.lru_cache(maxsize=1024)
def _pieces(template: str) -> list[str]:
    return re.split(r"\b([A-Za-z_]\w*)\b", template)


def formula(template: str, dtype: torch.dtype | None = None, /, **operands: Operand) -> Value:
    """Text in Plait's language with the operands for its names, broadcast together.

    `dtype` states the type of the text; the default is that in which the first tensor is computed. In the
    template, `T` names that type. Numbers go in as untyped literals.
    """
    tensors = {name: operand for name, operand in operands.items() if isinstance(operand, Value)}
    dtype = dtype or computed(next(iter(tensors.values())).dtype)
    fixed = {
        name: _bracketed(literal(each)) for name, each in operands.items() if not isinstance(each, Value)
    }
    fixed["T"] = TYPE_NAMES[dtype]
    pieces = [fixed.get(piece, piece) for piece in _pieces(template)]

    def element(subscripts: Subscripts) -> str:
        texts = {name: tensor.operand_at(subscripts) for name, tensor in tensors.items()}
        return "".join([texts.get(piece, piece) for piece in pieces])

    return Value(dtype, broadcast_shape([tensor.shape for tensor in tensors.values()]), element)


def convert(operand: Operand, dtype: torch.dtype) -> Value:
    """The operand in another type, as `Tensor.to` gives it."""
    if not isinstance(operand, Value):
        return constant(operand, dtype)
    if operand.dtype == dtype:
        return operand
    if computed(dtype) != dtype:  # eager mode rounds twice
        operand = convert(operand, torch.float32)
    elif operand.dtype.is_floating_point and not dtype.is_floating_point and dtype != torch.bool:
        operand = _truncated(operand, torch.int64 if dtype in (torch.int64, torch.uint8) else torch.int32)
    source, name = operand, TYPE_NAMES[dtype]
    if source.dtype == dtype:
        return source
    return Value(dtype, source.shape, lambda subscripts: f"{name}({source.at(subscripts)})")


def _truncated(value: Value, dtype: torch.dtype) -> Value:
    if not _OVERFLOW_GIVES_LOWEST:
        return formula("T(x)", dtype, x=value)
    lowest = torch.iinfo(dtype).min
    return formula("select(x < limit, T(x), lowest)", dtype, x=value, limit=-float(lowest), lowest=lowest)


def widen(value: Value) -> Value:
    return convert(value, computed(value.dtype))
