"""Times one call of a tiny function: through plait.compile, through torch.compile, and in eager PyTorch."""

import argparse
import functools
import sys
from collections.abc import Callable

import torch

import plait
from options import parse_cases
from report import Figure, print_row, start_table
from speed import Runner, race, require_vector_code

SOURCE = "fn tiny(x: f32[B, C], w: f32[C]) -> (y: f32[B, C]) { y[b, c] = x[b, c] * w[c] + 1 }"
CASES = ("call-forward", "call-training")
CALLS = 100  # in one timing, so that reading the clock adds nothing

Form = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]


def tiny(x: torch.Tensor, w: torch.Tensor) -> torch.Tensor:
    return x * w + 1


def training_step(form: Form, x: torch.Tensor, w: torch.Tensor, d_y: torch.Tensor) -> object:
    y = form(x, w)
    return y, *torch.autograd.grad(y, (x, w), d_y)


def repeat(run: Runner) -> None:
    for _ in range(CALLS):
        run()


def measure(training: bool, rounds: int) -> dict[str, float]:
    """Microseconds for one call."""
    torch.manual_seed(0)
    x, w = torch.randn(2, 8, requires_grad=training), torch.randn(8, requires_grad=training)
    d_y = torch.randn(2, 8)
    forms: dict[str, Form] = {
        "eager": tiny,
        "compiled": torch.compile(tiny, dynamic=False, fullgraph=True),
        "plait": plait.compile(SOURCE),
    }
    runs: dict[str, Runner] = {
        name: functools.partial(training_step, form, x, w, d_y) if training else functools.partial(form, x, w)
        for name, form in forms.items()
    }
    for run in runs.values():
        torch.testing.assert_close(run(), runs["eager"]())
    times = race({name: [functools.partial(repeat, run)] for name, run in runs.items()}, rounds)
    return {name: 1e6 * seconds / CALLS for name, seconds in times.items()}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5, help="rounds of each peer (default: 5)")
    parser.add_argument("--strict", action="store_true", help="fail if a bar is missed")
    options = parse_cases(parser, "call", CASES)
    require_vector_code()
    columns = ["Case", "Eager", "torch.compile", "plait.compile", "Plait / torch.compile", "Bar"]
    start_table("The cost of a call, in microseconds", columns)
    figures = []
    for case in options.cases:
        times = measure(case == "call-training", options.rounds)
        figures.append(Figure(case, "", times["plait"] / times["compiled"], at_most=1))
        print_row([case, *(f"{time:.1f}" for time in times.values()), *figures[-1].cells()])
    return int(options.strict and not all(figure.met for figure in figures))


if __name__ == "__main__":
    sys.exit(main())
