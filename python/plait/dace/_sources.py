"""Takes an SDFG in any of its forms, and hands it to the library."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, Protocol, Union

from .. import _native
from .._function import described
from .._function.program import Constant, in_terms_of_python


class _Sdfg(Protocol):
    def to_json(self) -> Any: ...


class _Program(Protocol):
    def to_sdfg(self) -> Any: ...


Source = Union[str, "os.PathLike[str]", _Sdfg, _Program]


class Request(NamedTuple):
    text: bytes
    path: Path | str | None
    entry: str | None
    constants: dict[str, Constant]
    target: str = "cpu"
    blas: str | None = None
    units: str | None = None
    builder: str | None = None
    sdfg: Any = None  # DaCe's objects, if the text was made from them
    program: Any = None

    def module(self, *, load: bool) -> _native.Module:
        with in_terms_of_python():
            module = _native.Module(
                self.text,
                self.path,
                entry=self.entry,
                constants=self.constants,
                target=self.target,
                load=load,
                blas=self.blas,
                units=self.units,
                builder=self.builder,
            )
        for note in module.notes:
            warnings.warn(note.rstrip("\n"), RuntimeWarning, stacklevel=1)
        return module


def _serialised(source: object) -> tuple[str, Any, Any]:
    """The JSON, the SDFG and its program. Whoever has one of DaCe's objects has imported DaCe."""
    dace = sys.modules.get("dace")
    program = source if dace and isinstance(source, dace.frontend.python.parser.DaceProgram) else None
    sdfg = program.to_sdfg() if program else source
    if not (dace and isinstance(sdfg, dace.SDFG)):
        raise TypeError(f"the source must be text, a path or a dace.SDFG, not {type(source).__name__}")
    return dace.serialize.dumps(sdfg.to_json()), sdfg, program


def request_for(
    source: Source,
    entry: str | None,
    constants: Mapping[str, Constant] | None,
    target: str = "cpu",
    blas: str | None = None,
    units: str | int | None = None,
    builder: str | None = None,
) -> Request:
    source, sdfg, program = (
        (source, None, None) if isinstance(source, (str, os.PathLike)) else _serialised(source)
    )
    text, path, entry, values = described(source, entry, dict(constants or {}))
    name = path if sdfg is None else f"<SDFG {sdfg.name}>"
    return Request(
        text, name, entry, values, target, blas, None if units is None else str(units), builder, sdfg, program
    )
