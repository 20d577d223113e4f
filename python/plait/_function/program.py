"""An entry of a source with its constants: finds the module that serves given shapes, compiling if need be.

Nothing here takes a lock, so that threads compile in parallel and a fork leaves none held. Two threads that
want one module both ask for it, and the cache runs the C compiler once.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import os
import re
import warnings
import weakref
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple, Union

from .. import _native
from ..errors import InputError, PlaitError

Constant = Union[bool, int, float]
Shape = tuple[int, ...]
Trained = tuple[int, ...]  # the places of the parameters that get gradients; none for no backward function
Call = Callable[..., Union[int, None]]
Runner = Callable[["Program", Sequence[Any]], Sequence[Any]]

_MOST_REMEMBERED_SHAPES = 1024
_ADVICE = {
    "give one with -n": "compile it for a process group, with plait.distributed.compile()",
    r"as in -D (\S+)": r"as in plait.compile(..., \1)",
    "from -D": "from plait.compile()",
}
_FORWARD, _BACKWARD = 1 << _native.FORWARD, 1 << _native.BACKWARD


class Code:
    """One module. Its arguments are the parameters, the results, and with gradients the rest."""

    def __init__(
        self, module: _native.Module, gradients: bool, bind: Callable[[_native.Module, int], Call]
    ) -> None:
        self.module = module
        self.arguments = arguments = module.arguments
        self.forward = bind(module, _native.FORWARD)
        self.backward = bind(module, _native.BACKWARD) if gradients else None

        def numbers(wanted: Callable[[_native.Argument], object]) -> list[int]:
            return [number for number, argument in enumerate(arguments) if wanted(argument)]

        self.made = numbers(lambda each: each.written_by & _FORWARD and each.role != "inout")
        self.kept = numbers(lambda each: each.read_by & _BACKWARD and _in_forward(each))
        self.given_gradients = numbers(lambda each: each.read_by and not _in_forward(each))
        self.made_gradients = numbers(lambda each: each.written_by & _BACKWARD)


def _in_forward(argument: _native.Argument) -> bool:
    return bool((argument.read_by | argument.written_by) & _FORWARD)


class Plan(NamedTuple):
    """The code for one list of input shapes, and the shape of each of its arguments."""

    code: Code
    shapes: tuple[Shape, ...]


class Program:
    # An operator of PyTorch can be told only a string. A token is new in each process, so that PyTorch's
    # caches never serve a graph that was traced from another text.
    by_token: weakref.WeakValueDictionary[str, Program] = weakref.WeakValueDictionary()

    ranks = 0  # that it is compiled for; plait.distributed sets this and overrides bind()

    def __init__(
        self, text: bytes, path: Path | None, entry: str | None, constants: dict[str, Constant]
    ) -> None:
        self._source = (text, path, entry, constants)
        with in_terms_of_python():
            self.declared = _native.declare(text, path, entry, constants, self.ranks)
        self.name = self.declared.entry
        if not all(map(_in_forward, self.declared.arguments)):
            raise InputError(
                f"the IR of '{self.name}' has a backward function: plait.compile derives its own"
            )
        self.parameters = tuple(each for each in self.declared.arguments if each.read_by)
        self.parameter_names = tuple(each.name for each in self.parameters)
        self.results = tuple(each for each in self.declared.arguments if each.role == "output")
        self.updated = tuple(at for at, each in enumerate(self.parameters) if each.role == "inout")
        self.has_float_result = any(map(is_float, self.results))
        self.token = f"{self.name}-{os.urandom(8).hex()}"
        self.by_token[self.token] = self
        self._run_time_sizes: tuple[str, ...] = ()  # the first compile tells them
        self._codes: dict[tuple[Trained, Shape], Code] = {}
        self._plans: dict[tuple[Trained, tuple[Shape, ...]], Plan] = {}

    def __reduce__(self) -> tuple[type[Program], tuple[Any, ...]]:
        return Program, self._source

    def bind(self, module: _native.Module, function: int) -> Call:
        return module.bind(function)

    def heading(self) -> str:
        return f"{self.name}({', '.join(f'{each.name}: {each.declaration}' for each in self.parameters)})"

    @staticmethod
    def runner_for(torch: ModuleType | None, arguments: Sequence[object]) -> Runner:
        if torch is not None:
            for argument in arguments:
                if isinstance(argument, torch.Tensor):
                    return _runner("on_torch")
        return _runner("on_numpy")

    def plan(self, input_shapes: tuple[Shape, ...], trained: Trained) -> Plan:
        plan = self._plans.get((trained, input_shapes))
        if plan is None:
            code = self.code(input_shapes, trained)
            plan = Plan(code, code.module.shapes(input_shapes))
            if len(self._plans) >= _MOST_REMEMBERED_SHAPES:
                self._plans.clear()
            self._plans[trained, input_shapes] = plan
        return plan

    def code(self, input_shapes: Sequence[Shape], trained: Trained) -> Code:
        with in_terms_of_python():
            sizes = self.declared.sizes(input_shapes)
        code = self._codes.get((trained, self._compiled_in(sizes)))
        if code is None:
            code = self._compile(input_shapes, trained)
            self._run_time_sizes = code.module.size_names
            code = self._codes.setdefault((trained, self._compiled_in(sizes)), code)
        return code

    def _compiled_in(self, sizes: Shape) -> Shape:
        named = zip(self.declared.size_names, sizes)
        return tuple(-1 if name in self._run_time_sizes else size for name, size in named)

    def _compile(self, input_shapes: Sequence[Shape], trained: Trained) -> Code:
        text, path, entry, constants = self._source
        shapes = dict(zip(self.parameter_names, input_shapes))
        with in_terms_of_python():
            module = _native.Module(
                text,
                path,
                entry=entry,
                constants=constants,
                gradients=bool(trained),
                frozen=tuple(name for at, name in enumerate(self.parameter_names) if at not in trained),
                shapes=shapes,
                ranks=self.ranks,
            )
        for note in module.notes:
            warnings.warn(note.rstrip("\n"), RuntimeWarning, stacklevel=1)
        return Code(module, bool(trained), self.bind)


@contextlib.contextmanager
def in_terms_of_python() -> Iterator[None]:
    """The library's advice names options of the command."""
    try:
        yield
    except PlaitError as error:
        message = error.message
        for pattern, replacement in _ADVICE.items():
            message = re.sub(pattern, replacement, message)
        error.message, error.text = message, error.text.replace(error.message, message, 1)
        raise


@functools.cache
def _runner(library: str) -> Runner:
    runner: Runner = importlib.import_module(f".{library}", __package__).call
    return runner


def is_float(argument: _native.Argument) -> bool:
    return argument.dtype in ("f16", "bf16", "f32", "f64")


def check_number(parameter: _native.Argument, value: object) -> None:
    """A Python number stands for a scalar that is only read, if its type holds it."""
    name, dtype = parameter.name, parameter.dtype
    if parameter.rank or parameter.role == "inout" or not isinstance(value, (bool, int, float)):
        raise TypeError(
            f"'{name}' is {parameter.declaration}, so it takes an array, not {type(value).__name__}"
        )
    if dtype == "bool":
        fits = isinstance(value, bool)
    elif is_float(parameter):
        fits = True
    else:
        count = 1 << int(dtype[1:])
        lowest = -count // 2 if dtype[0] == "i" else 0
        fits = isinstance(value, int) and lowest <= value < lowest + count
    if not fits:
        raise InputError(f"'{name}' is {dtype}, which does not hold {value!r}")
