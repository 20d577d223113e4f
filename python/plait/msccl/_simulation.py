"""Predicted times of lowered programs on a topology (docs/simulation.md)."""

from __future__ import annotations

import os
from array import array
from collections.abc import Iterable
from dataclasses import dataclass

from .. import _native, _terminal
from ..errors import UsageError
from ._lowered import Program
from .topologies.topology import Topology, native_topology


@dataclass(frozen=True)
class Prediction:
    """At one size. Programs are known by their places in the list that was given."""

    bytes: int
    seconds: tuple[float | None, ...]  # None where a program deadlocks
    ranking: tuple[int, ...]  # fastest first
    lower_bound: float | None  # a custom collective has none


@dataclass(frozen=True)
class Crossover:
    """From this size on, another program is the fastest."""

    bytes: int
    before: int
    after: int


@dataclass(frozen=True)
class Simulation:
    predictions: list[Prediction]
    crossovers: list[Crossover]
    table: str

    def __str__(self) -> str:
        return self.table


def _known(seconds: float) -> float | None:
    return None if seconds < 0 else seconds


def simulate(programs: Iterable[Program], topology: Topology, sizes: Iterable[int] = ()) -> Simulation:
    """Predicts and ranks lowered programs. The sizes are in bytes; by default, from 1 KiB to 1 GiB."""
    predictions, crossovers, table = _native.simulate(
        tuple(program._sound_schedule() for program in programs),
        native_topology(topology),
        array("q", list(sizes)).tobytes(),
        _native.new_options(listener=_terminal.listen),
    )
    return Simulation(
        [
            Prediction(size, tuple(map(_known, seconds)), ranking, _known(bound))
            for size, seconds, ranking, bound in predictions
        ],
        [Crossover(*crossover) for crossover in crossovers],
        table,
    )


def save_timeline(program: Program, topology: Topology, size: int, path: str | os.PathLike[str]) -> None:
    """Writes when each step runs in a call of `size` bytes: a page for .html, a Perfetto trace for .json."""
    suffix = os.path.splitext(path)[1].lower()
    if suffix not in (".html", ".json"):
        raise UsageError(f"the name of a timeline must end in .html or .json, unlike {os.fspath(path)!r}")
    options = _native.new_options(listener=_terminal.listen)
    _native.save_timeline(
        program._sound_schedule(),
        native_topology(topology),
        size,
        suffix == ".html",
        os.fsencode(path),
        options,
    )
