"""Plait as the code generator of DaCe's SDFGs. DaCe itself is needed only to make one."""

from __future__ import annotations

from collections.abc import Mapping

from ._code import CodeObject, code_objects
from ._compiled import CompiledSDFG, Timer
from ._sources import Source, request_for

__all__ = ["CodeObject", "CompiledSDFG", "Timer", "compile", "generate_code"]


def compile(
    sdfg: Source,
    constants: Mapping[str, bool | int | float] | None = None,
    *,
    target: str = "cpu",
    blas: str | None = None,
    units: str | int | None = None,
    builder: str | None = None,
) -> CompiledSDFG:
    """What `plait.compile` gives for an SDFG, with the options that the command has under the same names.

    `sdfg` is a `dace.SDFG`, a `@dace.program` with type annotations, a path, or JSON.
    `constants` pins symbols.
    """
    return CompiledSDFG(request_for(sdfg, None, constants, target, blas, units, builder))


def generate_code(
    sdfg: Source,
    validate: bool = True,
    *,
    constants: Mapping[str, bool | int | float] | None = None,
    target: str = "cpu",
    blas: str | None = None,
    units: str | int | None = None,
) -> list[CodeObject]:
    """The files that `plait build` writes, the frame first. It needs no C compiler.

    `validate` is DaCe's parameter, and changes nothing: an SDFG is checked as it is read.
    """
    return code_objects(request_for(sdfg, None, constants, target, blas, units, None))
