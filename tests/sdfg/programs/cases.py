"""What makes a DaCe program a test case: its forms, its inputs and its NumPy reference.

The files beside this one run only in a Python that has DaCe. The tests find their cases by reading them: each
function at the top of a file whose first decorator is `@case(...)` is one.
"""

import types
from dataclasses import dataclass
from typing import Callable, Optional

import dace
import numpy as np
from dace.frontend.python.parser import DaceProgram

N, M, K = (dace.symbol(name) for name in "NMK")
f32, f64, i32, i64 = dace.float32, dace.float64, dace.int32, dace.int64

CASES = {}


@dataclass
class Case:
    program: object  # a @dace.program, or a function that builds an SDFG
    reference: Optional[Callable]
    inputs: dict
    symbols: dict
    adjust: Optional[Callable]

    def sdfg(self, simplify):
        if isinstance(self.program, DaceProgram):
            sdfg = self.program.to_sdfg(simplify=simplify)
        else:
            sdfg = self.program()
        if self.adjust:
            self.adjust(sdfg)
        return sdfg


def case(reference=None, *, also="", inputs=None, adjust=None, **symbols):
    """Without a reference, the program's own text runs as plain Python on NumPy arrays.

    also: the forms beside "simplified" that every run of the tests takes, of "raw" and "optimised".
    inputs: for an argument that needs certain values, a function of a generator, its shape and the symbols.
    adjust: changes the SDFG before it is saved.
    symbols: values that this case needs, whatever the sizes of the others.
    """

    def register(program):
        function = program.f if isinstance(program, DaceProgram) else program
        CASES[function.__name__] = Case(program, reference, inputs or {}, symbols, adjust)
        return program

    return register


def below(symbol):
    """Subscripts into an axis of that length."""
    return lambda random, shape, symbols: random.integers(0, symbols[symbol], shape)


def between(low, high):
    return lambda random, shape, symbols: random.integers(low, high, shape)


def fixed(value):
    return lambda random, shape, symbols: value


class PlainMap:
    def __getitem__(self, ranges):
        if isinstance(ranges, slice):
            return range(ranges.start or 0, ranges.stop, ranges.step or 1)
        return [(first, *np.atleast_1d(rest)) for first in self[ranges[0]] for rest in self.rest(ranges[1:])]

    def rest(self, ranges):
        return self[ranges if len(ranges) > 1 else ranges[0]]


def as_plain_python(program, symbols):
    """The program's function, with numbers for its symbols and with no part of DaCe behind it."""
    names = dict(program.f.__globals__)
    names.update(symbols, dace=types.SimpleNamespace(map=PlainMap()))
    names.update(f32=np.float32, f64=np.float64, i32=np.int32, i64=np.int64)
    for name, value in list(names.items()):
        if isinstance(value, DaceProgram):
            names[name] = types.FunctionType(value.f.__code__, names)
    return types.FunctionType(program.f.__code__, names)
