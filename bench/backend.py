"""Races torch.compile's two backends, Inductor and Plait, on an mHC layer in plain PyTorch.

PLAIT_MHC_PEERS may name a Python file whose function layer(xp, sigmoid, x, phi, alpha, bias, weight) then
replaces the layer of cases.py. It is run with its global MIX set to "matmul" and to "unrolled".
"""

import argparse
import ast
import dataclasses
import functools
import os
import subprocess
import sys
import tempfile
import time
import types
from pathlib import Path

import torch
import torch._dynamo

import speed
from cases import Case, Form, mhc
from options import parse_cases
from report import Figure, milliseconds, print_row, processor_name, start_table

BACKENDS = ("inductor", "plait")
SHAPES = [(64, 256), (512, 1024), (2048, 1024), (1024, 4096)]
SPEED_BAR, START_BAR = 2.0, 1.5
START = "backend-startup"


def outside_form(path: str, mix: str) -> Form:
    """The file is a script, so all of it but that function is left out."""
    tree = ast.parse(Path(path).read_text())
    tree.body = [node for node in tree.body if isinstance(node, ast.FunctionDef) and node.name == "layer"]
    module = sys.modules[f"layer_{mix}"] = types.ModuleType(f"layer_{mix}")
    vars(module)["MIX"] = mix
    exec(compile(tree, path, "exec"), vars(module))
    return functools.partial(module.layer, torch, torch.sigmoid)


def layer(tokens: int, channels: int) -> Case:
    case = dataclasses.replace(mhc(tokens, 4, channels), name=f"backend-{tokens}x{channels}")
    if path := os.environ.get("PLAIT_MHC_PEERS"):
        return dataclasses.replace(case, forms=tuple(outside_form(path, m) for m in ("matmul", "unrolled")))
    return case


def compiled(form: Form, backend: str) -> Form:
    options = {"strict": True} if backend == "plait" else None
    result: Form = torch.compile(form, backend=backend, options=options, dynamic=False, fullgraph=True)
    return result


def training_times(case: Case, rounds: int) -> dict[str, float]:
    inputs = case.training_inputs()
    names = [case.result, *(f"d_{name}" for name in case.shapes)]
    wanted = {name: t.detach() for name, t in zip(names, case.training_step(case.forms[0], inputs)())}
    torch._dynamo.reset()
    peers = {b: [case.training_step(compiled(form, b), inputs) for form in case.forms] for b in BACKENDS}
    for backend, steps in peers.items():
        for step in steps:
            speed.check(f"{backend} in {case.name}", dict(zip(names, step())), wanted, names)
    return speed.race(dict(peers), rounds)


def speed_table(cases: list[Case], rounds: int) -> list[Figure]:
    start_table("Forward and backward, in milliseconds", ["Case", "Inductor", "Plait", "Speed-up", "Bar"])
    figures: list[Figure] = []
    for case in cases:
        times = training_times(case, rounds)
        figures.append(Figure(case.name, "", times["inductor"] / times["plait"], at_least=SPEED_BAR))
        print_row([case.name, *map(milliseconds, times.values()), *figures[-1].cells()])
    return figures


def print_first_steps(backend: str, form: int) -> None:
    """The seconds for a tiny function, which pays for imports and probes, and then those for the layer."""
    case = layer(512, 1024)
    step = case.training_step(compiled(case.forms[form], backend), case.training_inputs())
    start = time.perf_counter()
    compiled(lambda x: x.sin().sum(), backend)(torch.ones(64, requires_grad=True)).backward()
    ready = time.perf_counter()
    step()
    print(ready - start, time.perf_counter() - ready)
    speed.require_vector_code()


def first_steps(backend: str, form: int) -> list[float]:
    with tempfile.TemporaryDirectory() as empty:
        caches = {"PLAIT_CACHE_DIR": empty, "TORCHINDUCTOR_CACHE_DIR": empty, "TMPDIR": empty}
        program = f"import backend; backend.print_first_steps({backend!r}, {form})"
        output = subprocess.check_output(
            [sys.executable, "-c", program], env=os.environ | caches, cwd=Path(__file__).parent, text=True
        )
    return [float(word) for word in output.splitlines()[-1].split()]


def start_table_of_first_steps() -> list[Figure]:
    columns = ["Function", "Inductor", "Plait", "Speed-up", "Bar"]
    start_table("The first step in a new process with empty caches, in seconds", columns)
    figures: list[Figure] = []
    for form, mixing in enumerate(("a matrix product", "written out")):
        (theirs_first, theirs), (ours_first, ours) = (first_steps(backend, form) for backend in BACKENDS)
        if not figures:
            print_row(["a tiny one, first", f"{theirs_first:.1f}", f"{ours_first:.1f}", "", ""])
        figures.append(Figure(START, "", theirs / ours, at_least=START_BAR))
        print_row([f"then the layer, mixing {mixing}", f"{theirs:.1f}", f"{ours:.1f}", *figures[-1].cells()])
    return figures


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5, help="turns that each peer gets (default: 5)")
    parser.add_argument("--strict", action="store_true", help="fail if a bar is missed")
    cases = [layer(*shape) for shape in SHAPES]
    options = parse_cases(parser, "backend", [*(case.name for case in cases), START])
    speed.require_vector_code()
    print(f"# The backend against Inductor of PyTorch {torch.__version__}\n")
    print(f"{processor_name()}, {torch.get_num_threads()} threads, f32, best of {options.rounds} rounds.")
    chosen = [case for case in cases if case.name in options.cases]
    figures = speed_table(chosen, options.rounds) if chosen else []
    figures += start_table_of_first_steps() if START in options.cases else []
    met = sum(figure.met for figure in figures)
    print(f"\n{met} of {len(figures)} bars met.")
    return 1 if options.strict and met < len(figures) else 0


if __name__ == "__main__":
    sys.exit(main())
