"""Measures Plait's collective compiler against msccl-tools, from Python, and prints Markdown.

Start it with `make bench BENCH_FLAGS=collective`. PLAIT_MSCCL_TOOLS names a checkout of msccl-tools.
"""

from __future__ import annotations

import argparse
import json
import os
import platform
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from options import parse_cases
from report import Figure, print_row, processor_name, start_table

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("PLAIT_BUILD_DIR") or ROOT / "build").resolve()
RUN = ROOT / "bench" / "collective_run.py"
PEER_NEEDS = {"lxml": "lxml", "z3": "z3-solver", "humanfriendly": "humanfriendly", "tabulate": "tabulate"}

RING, ALLTOALL, LARGE_RING = "collective-ring-128", "collective-alltoall-256", "collective-ring-1024"

# No runtime holds the large ring's 2,047 steps in a threadblock, so it stops at the proved schedule.
CASES = {RING: "ring 128 xml", ALLTOALL: "alltoall 256 xml", LARGE_RING: "ring 1024 lower"}


@dataclass(frozen=True)
class Result:
    seconds: float
    peak: int
    steps: int

    def cells(self) -> list[str]:
        return [f"{self.seconds:.3f}", f"{self.peak / 1e6:,.0f}", f"{self.steps:,}"]


@dataclass(frozen=True)
class Compiler:
    module: str  # what msccl.language must turn out to be
    command: list[str]
    path: Path

    def run(self, case: str) -> Result:
        environment = {**os.environ, "PYTHONPATH": str(self.path), "PYTHONDONTWRITEBYTECODE": "1"}
        command = [*self.command, str(RUN), *CASES[case].split()]
        done = subprocess.run(command, env=environment, cwd=BUILD, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{done.stderr}error: {case} failed on {self.module}")
        figures = json.loads(done.stdout)
        if figures.pop("by") != self.module:
            sys.exit(f"error: {case} did not run on {self.module}")
        return Result(**figures)


def peer_python() -> str:
    """This same Python, in an environment with what msccl-tools imports."""
    folder = BUILD / "msccl-tools-venv"
    python = folder / "bin" / "python"
    probe = [str(python), "-c", f"import {', '.join(PEER_NEEDS)}"]
    if not python.exists() or subprocess.run(probe, capture_output=True).returncode:
        print(f"Installing {', '.join(PEER_NEEDS.values())} under {folder}", file=sys.stderr)
        subprocess.run([ROOT / "scripts" / "setup.sh", "venv"], check=True, stdout=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        pip = [str(python), "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
        subprocess.run([*pip, *PEER_NEEDS.values()], check=True)
    return str(python)


def measure(cases: list[str], compilers: dict[str, Compiler], rounds: int) -> dict[tuple[str, str], Result]:
    """The least time and the highest peak of all rounds, in which the compilers take turns."""
    runs: dict[tuple[str, str], list[Result]] = {}
    for _ in range(rounds):
        for case in cases:
            for name, compiler in compilers.items():
                if name == "Plait" or case != LARGE_RING:
                    runs.setdefault((case, name), []).append(compiler.run(case))
    return {
        key: Result(min(run.seconds for run in each), max(run.peak for run in each), each[0].steps)
        for key, each in runs.items()
    }


def figures_of(results: dict[tuple[str, str], Result]) -> list[Figure]:
    own = {case: result for (case, name), result in results.items() if name == "Plait"}
    peer = {case: result for (case, name), result in results.items() if name != "Plait"}
    figures = [
        Figure(case, "speed-up", peer[case].seconds / own[case].seconds, at_least=bar)
        for case, bar in ((RING, 100), (ALLTOALL, 20))
        if case in peer
    ]
    if ALLTOALL in peer:
        share = own[ALLTOALL].peak / peer[ALLTOALL].peak
        figures.append(Figure(ALLTOALL, "peak memory, over that of msccl-tools", share, at_most=0.25))
    if LARGE_RING in own and RING in peer:
        share = own[LARGE_RING].seconds / peer[RING].seconds
        figures.append(
            Figure(LARGE_RING, "time, over that of msccl-tools on 128 ranks", share, at_most=1 / 3)
        )
    if LARGE_RING in own:
        figures.append(Figure(LARGE_RING, "peak memory in GB", own[LARGE_RING].peak / 1e9, at_most=2))
    return figures


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"cases: {', '.join(CASES)}")
    parser.add_argument("--rounds", type=int, default=3, help="turns that each compiler gets (default: 3)")
    parser.add_argument("--strict", action="store_true", help="fail if a bar is missed or cannot be judged")
    options = parse_cases(parser, "collective", CASES)
    options.checkout = os.environ.get("PLAIT_MSCCL_TOOLS")
    if options.checkout and not Path(options.checkout, "msccl", "language").is_dir():
        parser.error(f"PLAIT_MSCCL_TOOLS is '{options.checkout}', which is not a checkout of msccl-tools")
    if options.checkout and LARGE_RING in options.cases and RING not in options.cases:
        options.cases.insert(0, RING)  # its bar is set by that case
    return options


def main() -> int:
    options = parse_options()
    compilers = {
        "Plait": Compiler("plait.msccl.language", [sys.executable, "-m", "plait.msccl"], BUILD / "python")
    }
    if options.checkout:
        compilers["msccl-tools"] = Compiler(
            "msccl.language", [peer_python()], Path(options.checkout).resolve()
        )
    print(f"# Compiling collectives: {' against '.join(compilers)}\n")
    print(f"{processor_name()}, Python {platform.python_version()}, best of {options.rounds} rounds.")
    print(
        "Processor time from tracing to XML, with Plait's proof; the large ring stops at the proof.",
        flush=True,
    )
    if not options.checkout:
        print("\n**Not compared with msccl-tools**: set PLAIT_MSCCL_TOOLS to a checkout of it.", flush=True)

    results = measure(options.cases, compilers, options.rounds)
    start_table("Times", ["Case", "Compiler", "Seconds", "Peak MB", "Steps"])
    for key, result in results.items():
        print_row([*key, *result.cells()])
    if figures := figures_of(results):
        start_table("Bars", ["Case", "What", "Figure", "Bar"])
    for figure in figures:
        print_row([figure.what, figure.measured, *figure.cells()])
    met = sum(figure.met for figure in figures)
    print(f"\n{met} of {len(figures)} bars met{'' if options.checkout else '; the rest need msccl-tools'}.")
    return 1 if options.strict and (met < len(figures) or not options.checkout) else 0


if __name__ == "__main__":
    sys.exit(main())
