"""plait.compile, and the callable that it gives. It imports NumPy and PyTorch only for their arrays."""

from __future__ import annotations

import inspect
import numbers
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import InputError
from .program import Constant, Program

if TYPE_CHECKING:
    from ..dace import CompiledSDFG
    from ..dace._sources import Source


class Function:
    """A function of Plait's language, on NumPy arrays or torch tensors. `plait.compile` makes one."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self.__name__ = program.name

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        """Gives the result, a tuple if there are several, or None if there is none."""
        program = self._program
        if keywords or len(arguments) != len(program.parameters):
            arguments = _in_order(program, arguments, keywords)
        torch = sys.modules.get("torch")
        if torch is not None and torch.compiler.is_compiling():
            from .operators import call_traced

            results = call_traced(program, arguments)
        else:
            results = program.runner_for(torch, arguments)(program, arguments)
        return results[0] if len(results) == 1 else tuple(results) or None

    @property
    def __signature__(self) -> inspect.Signature:
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        return inspect.Signature([inspect.Parameter(each.name, kind) for each in self._program.parameters])

    def __repr__(self) -> str:
        return f"<plait.Function {self._program.heading()}>"


def _in_order(program: Program, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[Any, ...]:
    names = program.parameter_names
    if len(arguments) > len(names):
        raise TypeError(f"{program.heading()} takes {len(names)} arguments, but was given {len(arguments)}")
    for name in keywords:
        if name in names[: len(arguments)]:
            raise TypeError(f"{program.name}() got multiple values for '{name}'")
        if name not in names:
            raise TypeError(f"{program.heading()} has no parameter '{name}'; plait.compile() sets constants")
    for name in names[len(arguments) :]:
        if name not in keywords:
            raise TypeError(f"{program.heading()} is missing its argument '{name}'")
    return (*arguments, *[keywords[name] for name in names[len(arguments) :]])


def _constant(name: str, value: object) -> Constant:
    if isinstance(value, bool):
        return value
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, numbers.Real):
        return float(value)
    raise TypeError(f"the constant '{name}' must be a bool, an int or a float, not {type(value).__name__}")


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def described(
    source: str | os.PathLike[str], entry: str | None, constants: dict[str, Constant]
) -> tuple[bytes, Path | None, str | None, dict[str, Constant]]:
    """What a Program is made from."""
    values = {name: _constant(name, value) for name, value in constants.items()}
    if isinstance(source, str) and ("{" in source or "\n" in source):
        return source.encode(), None, entry, values
    path = Path(source).absolute()
    return _read(path), path, entry, values


def compile(source: Source, entry: str | None = None, **constants: Constant) -> Function | CompiledSDFG:
    """Makes a callable of a function in Plait's language, or of an SDFG.

    `source` is the text of a program or the path of a file; a string with a brace or a newline is text.
    `entry` names the function if there are several. Each keyword sets a constant or pins a size.

    The syntax and the signature are checked now. The body is compiled at the first call, and again for new
    values of the sizes that do not only lead a shape.

    An SDFG may also be a `dace.SDFG` or a `@dace.program`. It is compiled now, for all values of the symbols
    that no keyword pins, and is called as DaCe's compiled one is.
    """
    if not isinstance(source, (str, os.PathLike)):
        from ..dace import CompiledSDFG
        from ..dace._sources import request_for

        return CompiledSDFG(request_for(source, entry, constants))
    description = described(source, entry, constants)
    program = Program(*description)
    if not program.declared.is_sdfg:
        return Function(program)
    from ..dace import CompiledSDFG
    from ..dace._sources import Request

    return CompiledSDFG(Request(*description))
