"""Sizes, which are integers or sympy expressions, and their text.

A symbol is written `{name}`. `Source` gives it its final name once the whole text is known, so that the text
does not depend on PyTorch's numbering.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable
from typing import Any

import sympy

Size = Any  # an int, or a sympy expression with at least one symbol
Shape = tuple[Size, ...]

_OPERATORS = {"FloorDiv": "//", "CleanDiv": "//", "Mod": "%", "PythonMod": "%"}


class UnwritableSizeError(Exception):
    """A size is made with a function that Plait's language lacks."""


def plain(size: Size) -> Size:
    """The size as a sum of products, in which equal sizes look alike, or as an int."""
    return size if isinstance(size, int) else _expanded(size)


@functools.lru_cache(maxsize=4096)
def _expanded(size: Size) -> Size:
    size = sympy.expand(size)
    return int(size) if size.is_Integer else size


def product(sizes: Iterable[Size]) -> Size:
    return plain(math.prod(sizes))


def never_negative(size: Size) -> bool:
    size = plain(size)
    return size >= 0 if isinstance(size, int) else bool(size.is_nonnegative)


def exact_quotient(size: Size, divisor: Size) -> Size | None:
    """None unless the division leaves nothing, whatever the symbols are."""
    if isinstance(size, int) and isinstance(divisor, int):
        return None if size % divisor else size // divisor
    return _symbolic_quotient(size, divisor)


@functools.lru_cache(maxsize=4096)
def _symbolic_quotient(size: Size, divisor: Size) -> Size | None:
    quotient = sympy.factor_terms(size) / sympy.factor_terms(divisor)
    return plain(quotient) if quotient.is_integer else None


def from_start(position: Size, length: Size) -> Size:
    """A position of which a negative one counts from the end."""
    if never_negative(position):
        return position
    if never_negative(-position - 1):
        return plain(position + length)
    return sympy.Piecewise((position + length, position < 0), (position, True))


def at_least(size: Size, low: Size) -> Size:
    if never_negative(size - low):
        return size
    return low if never_negative(low - size) else sympy.Max(size, low, evaluate=False)


def size_text(size: Size) -> str:
    """Text that binds like a sum, or tighter."""
    return str(size) if isinstance(size, int) else _symbolic_text(size)


def factor_text(size: Size) -> str:
    """Text that can stand beside any operator."""
    text = size_text(size)
    return f"({text})" if " " in text or text.startswith("-") else text


@functools.lru_cache(maxsize=4096)
def _symbolic_text(size: Size) -> str:
    kind, parts = type(size).__name__, size.args
    if size.is_Integer:
        return str(size)
    if size.is_Symbol:
        return f"{{{size.name}}}"
    if size.is_Add:
        return " + ".join(map(size_text, size.as_ordered_terms())).replace("+ -", "- ")
    if size.is_Mul:
        return " * ".join(map(factor_text, parts))
    if kind in ("Pow", "PowByNatural") and parts[1].is_Integer and parts[1] > 0:
        return " * ".join([factor_text(parts[0])] * int(parts[1]))
    if kind in _OPERATORS:
        return f"{factor_text(parts[0])} {_OPERATORS[kind]} {factor_text(parts[1])}"
    if kind in ("Min", "Max"):
        return functools.reduce(lambda a, b: f"{kind.lower()}({a}, {b})", map(size_text, parts))
    if kind == "Piecewise" and len(parts) == 2 and parts[0].cond.is_Relational:
        test = parts[0].cond
        condition = f"{size_text(test.lhs)} {test.rel_op} {size_text(test.rhs)}"
        return f"select({condition}, {size_text(parts[0].expr)}, {size_text(parts[1].expr)})"
    raise UnwritableSizeError(size)
