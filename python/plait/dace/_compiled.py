"""A compiled SDFG. The extension takes the arguments as they come; only unusual ones pass through here."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from .. import _native
from .._function.program import in_terms_of_python
from ..errors import ArgumentError, InputError, PlaitError
from ._sources import Request

_LAUNCHERS = (("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"), ("PMI_RANK", "PMI_SIZE"))


class Timer(NamedTuple):
    """Totals over all calls so far."""

    seconds: float
    stops: int


class CompiledSDFG:
    """An SDFG that is called as DaCe's compiled one is. `plait.compile` makes one."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._module = request.module(load=True)
        self._arguments = arguments = self._module.arguments
        self._call = self._module.bind_sdfg(tuple(map(_maker, arguments)))
        self._most_positional = max((each.position for each in arguments), default=0)
        self._from_mpi = {each.name: each.passing for each in arguments if each.passing in ("rank", "ranks")}
        self._has_extras = bool(self._from_mpi) or request.program is not None
        self._results = [each for each in arguments if each.role == "output"]
        self._returns_bf16 = any(each.dtype == "bf16" for each in self._results)
        results = [each.name for each in self._results]
        self._is_single = results == ["__return"]
        self._order = sorted(range(len(results)), key=lambda at: (len(results[at]), results[at]))
        self.__name__ = self._module.entry

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        """Changes the arrays in place, and gives `__return`, a tuple of `__return_0` and so on, or None."""
        if len(arguments) > self._most_positional:
            raise ArgumentError(
                f"{self.__name__}() takes {self._most_positional} positional arguments, "
                f"but was given {len(arguments)}"
            )
        if self._has_extras:
            keywords = self._with_extras(keywords)
        try:
            results = self._call(arguments, keywords)
            if isinstance(results, int):
                results = self._call_with_copies(results, list(arguments), keywords)
        except PlaitError:
            with in_terms_of_python():
                raise
        if self._returns_bf16:
            from ._arrays import as_declared

            results = tuple(map(as_declared, self._results, results))
        if self._is_single:
            return results[0]
        return tuple([results[at] for at in self._order]) if results else None

    def _with_extras(self, keywords: dict[str, Any]) -> dict[str, Any]:
        if self._from_mpi:
            job = dict(zip(("rank", "ranks"), _place_in_job()))
            keywords = {**{name: job[passing] for name, passing in self._from_mpi.items()}, **keywords}
        program = self._request.program
        if program is None:
            return keywords
        for name in keywords:
            if name in program.default_args and name not in self.argnames:
                raise ArgumentError(f"DaCe has built the default value of '{name}' into the SDFG")
        return {**program.__sdfg_closure__(), **keywords}

    def _call_with_copies(self, odd: int, arguments: list[Any], keywords: dict[str, Any]) -> tuple[Any, ...]:
        from ._arrays import usable

        written: dict[int, tuple[Any, Any]] = {}
        results: int | tuple[Any, ...] = odd
        while isinstance(results, int):
            argument = self._arguments[results]
            if results in written:
                raise InputError(f"'{argument.name}' is not an array that Plait can use")
            is_positional = 0 < argument.position <= len(arguments)
            holder: Any = arguments if is_positional else keywords
            key = argument.position - 1 if is_positional else argument.name
            written[results] = usable(argument, holder[key])
            holder[key] = written[results][0]
            results = self._call(tuple(arguments), keywords)
        for copy, original in written.values():
            if original is not None:
                original[...] = copy
        return results

    @property
    def argnames(self) -> list[str]:
        """The arguments that may be given by position, in order."""
        return [
            each.name for each in sorted(self._arguments, key=lambda each: each.position) if each.position
        ]

    @property
    def sdfg(self) -> Any:
        """The `dace.SDFG` that was compiled, or None if it came as a file or as text."""
        return self._request.sdfg

    @property
    def timers(self) -> dict[str, Timer]:
        """The timers that are set in the SDFG, by the place that each measures."""
        return {name: Timer(seconds, stops) for name, seconds, stops in self._module.timers()}

    def explain(self) -> str:
        """What the passes decided, as `plait explain` shows it."""
        return self._module.explanation()

    def finalize(self) -> None:
        """Runs the SDFG's exit code and frees what it keeps between calls. The next call starts afresh."""
        self._module.reset()

    def __reduce__(self) -> tuple[type[CompiledSDFG], tuple[Request]]:
        return CompiledSDFG, (self._request._replace(sdfg=None),)

    def __repr__(self) -> str:
        given = [
            each for each in self._arguments if each.role != "output" and each.name not in self._from_mpi
        ]
        given.sort(key=lambda each: (not each.position, each.position))
        heading = ", ".join(f"{each.name}: {each.declaration}" for each in given)
        return f"<plait.dace.CompiledSDFG {self.__name__}({heading})>"


def _maker(argument: _native.Argument) -> Callable[..., Any] | None:
    if argument.role != "output":
        return None
    from ._arrays import result_maker

    return result_maker(argument)


@functools.cache
def _place_from_launcher() -> tuple[int, int]:
    for rank, ranks in _LAUNCHERS:
        if rank in os.environ and ranks in os.environ:
            return int(os.environ[rank]), int(os.environ[ranks])
    return 0, 1


def _place_in_job() -> tuple[int, int]:
    """This process's rank, and the number of ranks. The code sends nothing, so MPI need not be started."""
    mpi = sys.modules.get("mpi4py.MPI")
    if mpi is not None and mpi.Is_initialized() and not mpi.Is_finalized():
        return mpi.COMM_WORLD.Get_rank(), mpi.COMM_WORLD.Get_size()
    return _place_from_launcher()
