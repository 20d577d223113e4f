"""Races Plait's code for one SDFG against DaCe's, after checking that all compute the same."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from sdfg_cases import Arguments, arguments_for
from sdfg_peer import Library

TURN_SECONDS = 0.1
PAUSE_SECONDS = 0.05  # the threads of OpenMP and of OpenBLAS spin for a while after their last work
SLOW_SECONDS = 1.0  # code that takes longer gets only one timed turn
TOLERANCES = {"float64": 1e-9, "float32": 1e-4}  # of the largest element; integers must be equal

Runner = Callable[[], object]


def agree(got: np.ndarray, wanted: np.ndarray) -> bool:
    if wanted.dtype.kind != "f":
        return bool(np.array_equal(got, wanted))
    return bool(np.abs(got - wanted).max() <= TOLERANCES[wanted.dtype.name] * np.abs(wanted).max())


class Arena:
    """The one set of arrays that all contestants run on."""

    def __init__(self, arguments: Arguments, reference: Runner) -> None:
        self.arrays = {name: value for name, value in arguments.items() if isinstance(value, np.ndarray)}
        before = {name: array.copy() for name, array in self.arrays.items()}
        reference()
        self.inputs = {
            name: old for name, old in before.items() if not np.array_equal(old, self.arrays[name])
        }
        self.results = {name: self.arrays[name].copy() for name in self.inputs}
        if not self.results:
            raise SystemExit("error: the reference changed no array")

    def call(self, run: Runner) -> float:
        for name, array in self.inputs.items():
            self.arrays[name][...] = array
        start = time.perf_counter()
        run()
        return time.perf_counter() - start

    def computes_the_same(self, run: Runner) -> bool:
        self.call(run)
        return all(agree(self.arrays[name], wanted) for name, wanted in self.results.items())

    def turn(self, run: Runner) -> float:
        time.sleep(PAUSE_SECONDS)
        deadline = time.perf_counter() + TURN_SECONDS
        best = self.call(run)
        while time.perf_counter() < deadline:
            best = min(best, self.call(run))
        return best


def race(path: Path, libraries: dict[str, Library], rounds: int) -> dict[str, float]:
    """The best seconds of each. One whose results are not those of DaCe's default is left out."""
    import plait

    arguments = arguments_for(path)
    runners = {variant: library.runner(arguments) for variant, library in libraries.items()}
    program = plait.compile(path)
    runners["plait"] = lambda: program(**arguments)
    arena = Arena(arguments, runners["default"])
    best = {
        name: math.inf for name, run in runners.items() if name == "default" or arena.computes_the_same(run)
    }
    for number in range(rounds):
        for name, seconds in best.items():
            if not number or seconds < SLOW_SECONDS:
                best[name] = min(seconds, arena.turn(runners[name]))
    return best
