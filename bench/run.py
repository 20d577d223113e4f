"""Measures Plait against PyTorch and prints Markdown. Start it with `make bench BENCH_FLAGS='...'`."""

import argparse
import os
import sys
from collections.abc import Callable

import torch

import by_hand
import costs
import speed
from cases import CASES, Case
from libplait import BUILD
from report import Figure, milliseconds, print_row, processor_name, start_table


def speed_table(cases: list[Case], training: bool, rounds: int) -> list[Figure]:
    any_by_hand = any(map(by_hand.covers, cases))
    columns = ["Case", "Eager", "torch.compile", "Plait", "Speed-up", "Bar"]
    columns += ["By hand", "Plait / by hand", "Bar"] if any_by_hand else []
    start_table(f"{'Forward and backward' if training else 'Forward'}, in milliseconds", columns)
    figures = []
    for case in cases:
        times = speed.measure(case, training, rounds)
        figures.append(Figure(case.name, "", times.compiled / times.plait, at_least=case.bars[training]))
        row = [
            case.name,
            *map(milliseconds, (times.eager, times.compiled, times.plait)),
            *figures[-1].cells(),
        ]
        if by_hand.covers(case):
            figures.append(Figure(case.name, "", times.plait / times.by_hand, at_most=1.2))
            row += [milliseconds(times.by_hand), *figures[-1].cells()]
        print_row(row + [""] * (len(columns) - len(row)))
    return figures


def cost_table(measures: list[Callable[[], list[Figure]]]) -> list[Figure]:
    start_table("Start-up, memory and scaling", ["What", "Measured", "Ratio", "Bar"])
    figures = []
    for measure in measures:
        for figure in measure():
            print_row([figure.what, figure.measured, *figure.cells()])
            figures.append(figure)
    return figures


def parse_options() -> argparse.Namespace:
    names = [*(case.name for case in CASES), "startup", "memory", "scaling"]
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog=f"cases: {', '.join(names)}",
    )
    parser.add_argument("cases", nargs="*", help="parts of the names of the cases to run (default: all)")
    parser.add_argument("--only", choices=["forward", "training"], help="time just one of the two")
    parser.add_argument("--rounds", type=int, default=5, help="turns that each peer gets (default: 5)")
    parser.add_argument("--strict", action="store_true", help="fail if a bar is missed")
    options = parser.parse_intermixed_args()
    for part in options.cases:
        if not any(part in name for name in names):
            parser.error(f"no case has '{part}' in its name")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    if "MALLOC_MMAP_MAX_" not in os.environ:
        parser.error("start it with `make bench` or scripts/bench.sh, which give PyTorch its full speed")
    options.cases = {name for name in names if any(part in name for part in options.cases or [""])}
    return options


def main() -> int:
    options = parse_options()
    (BUILD / "bench").mkdir(exist_ok=True)
    speed.require_vector_code()
    print(f"# Plait against PyTorch {torch.__version__}\n")
    print(f"{processor_name()}, {torch.get_num_threads()} threads, f32, best of {options.rounds} rounds.")

    figures = []
    cases = [case for case in CASES if case.name in options.cases]
    for mode in ("forward", "training"):
        if cases and options.only in (None, mode):
            figures += speed_table(cases, mode == "training", options.rounds)
    measures: dict[str, Callable[[], list[Figure]]] = {
        "startup": costs.startup,
        "memory": costs.memory,
        "scaling": lambda: costs.scaling(options.rounds),
    }
    if chosen := [measure for name, measure in measures.items() if name in options.cases]:
        figures += cost_table(chosen)

    met = sum(figure.met for figure in figures)
    print(f"\n{met} of {len(figures)} bars met.")
    return 1 if options.strict and met < len(figures) else 0


if __name__ == "__main__":
    sys.exit(main())
