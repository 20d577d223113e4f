"""What a run costs beside its steady speed: the wait for first gradients, peak memory, and more tokens."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import first_step
from cases import mhc
from libplait import BUILD, Module, save
from report import Figure
from speed import race

# A child's peak starts from its parent's size, so the parent must be a small process and not this one.
PRINT_PEAK_KIB = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
MIB = 1 << 20


def numbers_from(command: Sequence[object], environment: dict[str, str]) -> list[float]:
    output = subprocess.check_output([str(part) for part in command], env=environment, text=True)
    return [float(word) for word in output.splitlines()[-1].split()]


def untuned_environment() -> dict[str, str]:
    """Without what was set for PyTorch's sake."""
    return {
        name: value for name, value in os.environ.items() if not name.startswith(("MALLOC_", "LD_PRELOAD"))
    }


def cold_start(peer: str) -> list[float]:
    environment = untuned_environment() if peer == "plait" else dict(os.environ)
    with tempfile.TemporaryDirectory() as empty:
        caches = {"PLAIT_CACHE_DIR": empty, "TORCHINDUCTOR_CACHE_DIR": empty}
        return numbers_from([sys.executable, first_step.__file__, peer], environment | caches)


def startup() -> list[Figure]:
    case = first_step.CASE
    whole, own = cold_start("plait")
    theirs = min(cold_start(str(form))[0] for form in range(len(case.forms)))
    return [
        Figure(
            f"First gradients of {case.name} with empty caches, torch.compile / Plait",
            f"{theirs:.2f} s / {whole:.2f} s",
            theirs / whole,
            at_least=4,
        ),
        Figure(
            "Plait's own passes / its whole wait", f"{own:.3f} s / {whole:.2f} s", own / whole, at_most=0.1
        ),
    ]


def memory() -> list[Figure]:
    case = mhc(1024, 4, 4096)
    inputs = case.training_inputs()
    payload = 2 * sum(tensor.nbytes for tensor in inputs.values())  # each input has an output of its shape
    with tempfile.TemporaryDirectory() as folder:
        source, result = Path(folder, "in.npz"), Path(folder, "out.npz")
        save(inputs, source)
        run = [BUILD / "plait", "run", case.source, "-e", case.entry, "--grad", "-i", source, "-o", result]
        peak = (
            1024 * numbers_from([sys.executable, "-S", "-c", PRINT_PEAK_KIB, *run], untuned_environment())[0]
        )
    what = f"Peak memory of `plait run --grad` on {case.name} / its arguments, results and gradients"
    return [Figure(what, f"{peak / MIB:.0f} MiB / {payload / MIB:.0f} MiB", peak / payload, at_most=1.2)]


def scaling(rounds: int) -> list[Figure]:
    """Both sizes are too large for the processor's caches, so that only the number of tokens differs."""
    few, many = mhc(2048, 4, 1024), mhc(20480, 4, 1024)
    figures = []
    for mode, training in (("Forward", False), ("Training", True)):
        inputs = {case.name: case.training_inputs() if training else case.inputs() for case in (few, many)}
        module = Module(few.source, few.entry, inputs[few.name], gradients=training)
        best = race({name: [module.runner(module.allocate(each))] for name, each in inputs.items()}, rounds)
        long, short = best[many.name], best[few.name]
        measured = f"{1e3 * long:.1f} ms / {1e3 * short:.2f} ms"
        figures.append(Figure(f"{mode}, {many.name} / {few.name}", measured, long / short, at_most=12))
    return figures
