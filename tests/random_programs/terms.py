"""Random formulas for one element, with what is known of their values.

A compiler may reorder sums and fuse products, which moves a result a little, but moves a comparison or
a rounding of that result a lot. So each term records whether it is exact: the same bits however it is
computed. Only exact terms meet operations with a jump in their value or their derivative.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

INTEGERS = ("i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64")
NARROW = ("bf16", "f16")
FLOATS = ("f32", "f64", *NARROW)
TAME = 8


@dataclass(frozen=True)
class Term:
    text: str
    type: str
    bound: float = 0  # on the magnitude of a float
    exact: bool = True
    bits: int | None = None  # if known, the float is a multiple of 2 ** -bits


def wide_type(*terms):
    return "f64" if any(term.type == "f64" for term in terms) else "f32"


def rounded(text, bound, *operands):
    return Term(text, wide_type(*operands), bound, exact=False)


def on_grid(text, bound, bits, *operands):
    """Sums and products are exact for as long as f32 holds every partial result."""
    if any(term.bits is None for term in operands) or bound * 2**bits >= 2**24:
        return rounded(text, bound, *operands)
    return Term(text, wide_type(*operands), bound, True, bits)


def bits_of(*terms):
    return [term.bits or 0 for term in terms]


def one_of(text, *terms):
    """A term whose magnitude is that of one of these."""
    bits = None if any(term.bits is None for term in terms) else max(bits_of(*terms))
    return Term(text, wide_type(*terms), max(t.bound for t in terms), all(t.exact for t in terms), bits)


def add(a, b, sign="+"):
    return on_grid(f"({a.text} {sign} {b.text})", a.bound + b.bound, max(bits_of(a, b)), a, b)


def multiply(a, b):
    return on_grid(f"({a.text} * {b.text})", a.bound * b.bound, sum(bits_of(a, b)), a, b)


def shrink(term, factor):
    """Divides by the next power of two, which rounds nothing."""
    if factor <= 1:
        return term
    shift = math.ceil(math.log2(factor))
    bits = None if term.bits is None else term.bits + shift
    return Term(f"({term.text} / {2**shift})", wide_type(term), term.bound / 2**shift, term.exact, bits)


def within(term, bound):
    return shrink(term, term.bound / bound)


def cast(term, type):
    return replace(
        term, text=f"{type}({term.text})", type=type, bound=term.bound * (1.01 if type in NARROW else 1)
    )


# Smooth functions of x and y: the formula, the bound on each operand, and the bound on the result.
SMOOTH = (
    ("exp({x})", 2, 8),
    ("exp2({x})", 2, 4),
    ("expm1({x})", 2, 7),
    ("tanh({x})", 8, 1),
    ("sigmoid({x})", 8, 1),
    ("erf({x})", 8, 1),
    ("sin({x})", 4, 1),
    ("cos({x})", 4, 1),
    ("tan({x})", 1, 2),
    ("log({x} + 3)", 2, 2),
    ("log2({x} + 3)", 2, 3),
    ("log1p({x} ** 2)", 4, 3),
    ("sqrt({x} + 3)", 2, 3),
    ("rsqrt({x} ** 2 + 1)", 4, 1),
    ("({x} ** 3)", 2, 8),
    ("({x} * 0.3)", 8, 3),
    ("({x} / 3)", 8, 3),
    ("({x} / ({y} + 3))", 2, 2),
    ("pow({x} + 2, {y})", 1, 3),
    ("atan2({x}, {y} + 3)", 2, 2),
)


class Formulas:
    """Makes terms over the leaves that a subclass supplies. With `smooth`, the program is for finite
    differences: all is f64, nothing is detached, and random inputs keep clear of the jumps."""

    def __init__(self, random, smooth):
        self.random = random
        self.smooth = smooth
        self.float_types = ("f64",) if smooth or self.chance(0.1) else ("f32",) * 6 + FLOATS
        self.real = self.float_types[0]

    def leaf(self, indices, types, exact=False):
        raise NotImplementedError

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, *choices):
        return self.random.choice(choices)

    def is_safe_at_jumps(self, term):
        return term.exact or self.smooth

    def number(self, indices, depth):
        return self.grow(self.leaf(indices, FLOATS), indices, depth)

    def safe_number(self, indices, depth):
        term = self.number(indices, depth)
        return term if self.is_safe_at_jumps(term) else self.leaf(indices, FLOATS, exact=True)

    def grow(self, term, indices, depth):
        """A formula around the term, with up to `depth` operations on the way to it."""
        for _ in range(self.random.randint(min(depth, 1), depth)):
            steps = (self.arithmetic,) * 5 + (self.function,) * 3 + (self.choice, self.kink, self.jump)
            term = within(self.pick(*steps)(term, indices, depth // 2), TAME)
        return term

    def arithmetic(self, term, indices, depth):
        kind = self.random.random()
        if kind < 0.1:
            other = term
        elif kind < 0.2:
            value = self.pick(0.25, 0.5, 1.5, 2.0, -1.0, -0.75, 0.0, 1.0)
            other = Term(f"({value})", "f32", abs(value), True, 2)
        elif kind < 0.3:
            other = self.converted_integer(indices, depth)
        else:
            other = self.number(indices, depth)
        a, b = (term, other) if self.chance(0.5) else (other, term)
        return multiply(a, b) if self.chance(0.5) else add(a, b, self.pick("+", "+", "-"))

    def function(self, term, indices, depth):
        if self.chance(0.1):
            return one_of(f"(-{term.text})", term)
        if self.chance(0.1) and not self.smooth:
            return one_of(f"detach({term.text})", term) if self.chance(0.5) else self.recast(term)
        formula, limit, bound = self.pick(*SMOOTH)
        x = within(term, limit)
        y = within(self.number(indices, depth), limit) if "{y}" in formula else x
        return rounded(formula.format(x=x.text, y=y.text), bound, x, y)

    def recast(self, term):
        type = self.pick(*self.float_types[-4:])
        return cast(term, type if term.exact or type not in NARROW else self.real)

    def choice(self, term, indices, depth):
        a, b = self.random.sample([term, self.number(indices, depth)], 2)
        return one_of(f"select({self.truth(indices, depth).text}, {a.text}, {b.text})", a, b)

    def kink(self, term, indices, depth):
        """Continuous, so it may take any operand that no gradient passes through."""
        formula = self.pick("abs({x})", "relu({x})", "max({x}, {y})", "min({y}, {x})", "clamp({x}, -1, 1)")
        other = self.safe_number(indices, depth) if "{y}" in formula else term
        result = one_of(formula.format(x=term.text, y=other.text), term, other)
        if self.is_safe_at_jumps(term):
            return result
        return add(term, one_of(f"detach({result.text})", result))

    def jump(self, term, indices, depth):
        x = term if self.is_safe_at_jumps(term) else self.safe_number(indices, depth)
        if self.chance(0.25) and (x.bits is not None or self.smooth):
            jumped = on_grid(f"({x.text} % 0.75)", x.bound + 1, max(x.bits or 0, 2), x)
        else:
            name = self.pick("floor", "ceil", "round", "trunc", "sign")
            jumped = Term(f"{name}({x.text})", wide_type(x), x.bound + 1, True, 0)
        return add(term, jumped)

    def converted_integer(self, indices, depth):
        if self.chance(0.3):
            return Term(f"{self.real}({self.truth(indices, depth).text})", self.real, 1, True, 0)
        return Term(f"({self.real}({self.integer(indices, depth).text} % 9) / 4 - 1)", self.real, 1, True, 2)

    def truth(self, indices, depth):
        kind, comparison = self.random.random(), self.pick("<", "<=", ">", ">=", "==", "!=")
        if kind < 0.15:
            return self.leaf(indices, ("bool",))
        if kind < 0.3 and depth:
            a, b = self.truth(indices, depth - 1), self.truth(indices, depth - 1)
            return Term(
                self.pick("({} and {})", "({} or not {})", "({} ^ {})").format(a.text, b.text), "bool"
            )
        if kind < 0.45 and indices:
            a, b = self.pick(*indices).name, self.pick(*[index.name for index in indices], "1", "5")
        elif kind < 0.6:
            a, b = self.integer(indices, depth).text, self.pick("0", "3", "100")
        else:
            a = self.safe_number(indices, depth).text
            b = self.safe_number(indices, 0).text if self.chance(0.5) else self.pick("0", "0.5", "-0.25")
        return Term(f"({a} {comparison} {b})", "bool")

    def integer(self, indices, depth):
        kind, type = self.random.random(), self.pick(*INTEGERS)
        if kind < 0.15 and indices:
            return Term(f"{type}({self.pick(*indices).name})", type)
        if kind < 0.25:
            return Term(f"{type}({self.safe_number(indices, depth // 2).text} * 4)", type)
        if not depth:
            return self.leaf(indices, INTEGERS)
        a, b = self.integer(indices, depth - 1), self.integer(indices, depth - 1)
        if kind < 0.35:
            formula = f"select({self.truth(indices, depth - 1).text}, {{0}}, {{1}})"
        elif kind < 0.55:
            formula = self.pick(
                "-{0}", "abs({0})", "{0} // 3", "{0} * 5 + 1", "min({0}, {1})", "max({0}, {1})"
            )
        else:
            # An element of an empty tensor counts as the constant 0, which is refused as a divisor.
            divisions = ("//", "%") if all(index.size.extent for index in indices) else ()
            formula = "{0} " + self.pick("+", "-", "*", "&", "|", "^", "<<", ">>", *divisions) + " {1}"
        type = self.pick(type, a.type)
        return Term(f"{type}({formula.format(a.text, b.text)})", type)
