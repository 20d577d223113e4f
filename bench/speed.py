"""Races Plait against PyTorch, eager and compiled, after checking that all compute the same."""

import functools
import math
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import torch
import torch._dynamo
from torch._inductor.cpu_vec_isa import pick_vec_isa

import by_hand
from cases import Case, Form
from libplait import Module, Tensors

ROUND_SECONDS, LEAST_CALLS = 0.1, 5
PAUSE_SECONDS = 0.25  # LLVM's OpenMP threads spin for 0.2 s after their last work
RESULT_TOLERANCE, GRADIENT_TOLERANCE = 1e-4, 1e-3

Runner = Callable[[], object]


@dataclass(frozen=True)
class Times:
    """Seconds for one call."""

    eager: float
    compiled: float
    plait: float
    by_hand: float = math.nan


def require_vector_code() -> None:
    if not pick_vec_isa():
        raise SystemExit("error: torch.compile would emit scalar code here, which is no fair baseline")


def best_call(run: Runner) -> float:
    """Small cases get hundreds of calls."""
    best, calls, deadline = math.inf, 0, time.perf_counter() + ROUND_SECONDS
    while (start := time.perf_counter()) < deadline or calls < LEAST_CALLS:
        run()
        best, calls = min(best, time.perf_counter() - start), calls + 1
    return best


def race(peers: dict[str, Sequence[Runner]], rounds: int) -> dict[str, float]:
    """The best time of each peer's best runner. They take turns, so that all meet the same noise."""
    best = dict.fromkeys(peers, math.inf)
    for _ in range(rounds):
        for name, runners in peers.items():
            for run in runners:
                time.sleep(PAUSE_SECONDS)
                best[name] = min(best[name], best_call(run))
    return best


def check(peer: str, got: Tensors, wanted: Tensors, names: Iterable[str]) -> None:
    for name in names:
        error = float((got[name].detach() - wanted[name]).norm() / wanted[name].norm())
        if not error < (GRADIENT_TOLERANCE if name.startswith("d_") else RESULT_TOLERANCE):
            raise SystemExit(f"error: '{name}' of {peer} differs from eager PyTorch by {error:.1e}")


def measure(case: Case, training: bool, rounds: int) -> Times:
    inputs = case.training_inputs() if training else case.inputs()
    names = [case.result, *(f"d_{name}" for name in case.shapes if training)]

    def in_torch(form: Form) -> Runner:
        return case.training_step(form, inputs) if training else functools.partial(form, *inputs.values())

    def outputs_of(run: Runner) -> Tensors:
        outputs = run()
        return {n: t.detach() for n, t in zip(names, outputs if isinstance(outputs, tuple) else [outputs])}

    torch._dynamo.reset()
    eager = [in_torch(form) for form in case.forms]
    compiled = [in_torch(torch.compile(form, dynamic=False, fullgraph=True)) for form in case.forms]
    module = Module(case.source, case.entry, inputs, gradients=training)
    plait = module.runner(module.allocate(inputs))
    peers: dict[str, Sequence[Runner]] = {"eager": eager, "compiled": compiled, "plait": [plait]}

    with torch.set_grad_enabled(training):
        wanted = outputs_of(eager[0])
        check(f"Plait in {case.name}", plait(), wanted, names)
        for run in (*eager[1:], *compiled):
            check(f"a PyTorch form of {case.name}", outputs_of(run), wanted, names)
        if by_hand.covers(case):
            hand = by_hand.runner(case, inputs, training)
            got = hand()
            check(f"the hand-scheduled {case.name}", got, wanted, [name for name in names if name in got])
            peers["by_hand"] = [hand]
        return Times(**race(peers, rounds))
