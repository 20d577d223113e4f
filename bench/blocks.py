"""Races torch.compile's backends "plait" and "inductor" on common blocks, forward + backward.

Plait runs in strict mode, so none of its time is PyTorch's kernels'.
"""

import argparse
import statistics
import sys
from collections.abc import Callable

import torch
import torch._dynamo
from torch import Tensor

from block_cases import BLOCKS, Block, Results
from options import parse_cases
from report import Figure, milliseconds, print_row, processor_name, start_table
from speed import check, race, require_vector_code

EACH_AT_LEAST, MEAN_AT_LEAST = 0.9, 1.2

Step = Callable[[], dict[str, Tensor]]


def as_tuple(results: Results) -> tuple[Tensor, ...]:
    return results if isinstance(results, tuple) else (results,)


def training_step(block: Block, function: Callable[..., Results]) -> Step:
    """Each peer gets equal inputs of its own. A result's gradient has the layout of the eager result."""
    torch.manual_seed(0)
    seeds = [torch.randn_like(result) for result in as_tuple(block.function(*block.inputs()))]
    inputs = block.inputs()
    learned = [tensor for tensor in inputs if tensor.requires_grad]

    def step() -> dict[str, Tensor]:
        results = as_tuple(function(*inputs))
        gradients = torch.autograd.grad(results, learned, seeds) if learned else ()
        named = {f"result {number}": result.detach() for number, result in enumerate(results)}
        return named | {f"d_{number}": gradient for number, gradient in enumerate(gradients)}

    return step


def checked_steps(block: Block) -> dict[str, Step]:
    torch._dynamo.reset()
    forms = {
        "eager": block.function,
        "inductor": torch.compile(block.function, dynamic=False, fullgraph=True),
        "plait": torch.compile(
            block.function, dynamic=False, fullgraph=True, backend="plait", options={"strict": True}
        ),
    }
    steps = {peer: training_step(block, form) for peer, form in forms.items()}
    wanted = steps["eager"]()
    for peer in ("inductor", "plait"):
        check(f"{peer} in {block.name}", steps[peer](), wanted, wanted)
    return steps


def measure(block: Block, rounds: int) -> Figure:
    times = race({peer: [step] for peer, step in checked_steps(block).items()}, rounds)
    figure = Figure(block.name, block.size, times["inductor"] / times["plait"], at_least=EACH_AT_LEAST)
    print_row([block.name, block.size, *map(milliseconds, times.values()), *figure.cells()])
    return figure


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5, help="turns that each peer gets (default: 5)")
    parser.add_argument("--strict", action="store_true", help="fail if a bar is missed")
    blocks = {f"blocks-{block.name}": block for block in BLOCKS}
    options = parse_cases(parser, "blocks", blocks)
    require_vector_code()
    print(f"{processor_name()}, {torch.get_num_threads()} threads, PyTorch {torch.__version__}")
    start_table(
        "Common blocks through torch.compile, forward + backward, f32 (ms)",
        ["Block", "Size", "Eager", "Inductor", "Plait", "Inductor / Plait", "Bar"],
    )
    figures = [measure(blocks[name], options.rounds) for name in options.cases]
    if len(figures) == len(BLOCKS):
        mean = statistics.geometric_mean(figure.ratio for figure in figures)
        figures.append(Figure("geometric mean", "", mean, at_least=MEAN_AT_LEAST))
        print_row([figures[-1].what, "", "", "", "", *figures[-1].cells()])
    met = sum(figure.met for figure in figures)
    print(f"\n{met} of {len(figures)} bars met.")
    return 1 if options.strict and met < len(figures) else 0


if __name__ == "__main__":
    sys.exit(main())
