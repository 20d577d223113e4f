"""Measures Plait against DaCe on the SDFG corpus, generating code and running it, and prints Markdown.

Start it with `make bench BENCH_FLAGS=sdfg`. PLAIT_CORPUS names the corpus, PLAIT_DACE_PYTHON a Python that
can run DaCe, and PLAIT_DACE a checkout of DaCe to use in place of that Python's own. DaCe's libraries are
built once, in PLAIT_DACE_CACHE or else in the build folder.
"""

from __future__ import annotations

import argparse
import ctypes as c
import multiprocessing
import os
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from options import parse_cases
from report import Figure, milliseconds, print_row, processor_name, start_table
from sdfg_cases import case_of
from sdfg_peer import VARIANTS, Dace, PeerError
from sdfg_race import race

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("PLAIT_BUILD_DIR") or ROOT / "build").resolve()
GENERATE, RUN = "sdfg-generate", "sdfg-run-"
LEAST_SECONDS = 0.01

Times = dict[str, dict[str, float]]  # by program and contestant


def plait_generation_seconds(path: Path) -> float:
    """From the file's name to the text of the sources, with all memory freed again."""
    library = c.CDLL(str(BUILD / "libplait.so"))
    library.plait_source_read.restype = library.plait_generate.restype = c.c_void_p
    source, module = c.c_void_p(), c.c_void_p()
    start = time.process_time()
    if library.plait_source_read(bytes(path), c.byref(source)) or library.plait_generate(
        source, None, c.byref(module)
    ):
        sys.exit(f"error: Plait generates no code for {path}; `plait build` says why")
    library.plait_module_free(module)
    library.plait_source_free(source)
    return time.process_time() - start


def measure_generation(dace: Dace, paths: list[Path], rounds: int) -> list[Figure]:
    own = [min(plait_generation_seconds(path) for _ in range(rounds + 1)) for path in paths]
    peer = dace.ask("generate", rounds, *paths)
    start_table(
        "Generating code, in milliseconds of processor time",
        ["Program", "Plait, with loading", "DaCe's generate_code()", "Speed-up"],
    )
    rows = [*zip((path.stem for path in paths), own, peer), ("**all**", sum(own), sum(peer))]
    for name, mine, theirs in rows:
        print_row([name, milliseconds(mine), milliseconds(theirs), f"{theirs / mine:.1f}"])
    return [Figure(GENERATE, f"speed-up over all {len(paths)} programs", sum(peer) / sum(own), at_least=10)]


def measure_program(dace: Dace, version: str, path: Path, rounds: int) -> dict[str, float]:
    libraries = {"default": dace.library(version, path, "default")}
    try:
        libraries["auto"] = dace.library(version, path, "auto")
    except PeerError as error:
        print(f"auto_optimize fails on {path.stem}: {str(error).strip().splitlines()[-1]}", file=sys.stderr)
    # A process for each, so that none inherits another's heap.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        times = process.submit(race, path, libraries, rounds).result()
    if "plait" not in times:
        sys.exit(f"error: Plait's results for {path.stem} differ from DaCe's")
    cells = [milliseconds(times["plait"]) + ("" if min(times.values()) >= LEAST_SECONDS else " (short)")]
    for variant in VARIANTS:
        if variant in times:
            cells += [milliseconds(times[variant]), f"{times[variant] / times['plait']:.2f}"]
        else:
            cells += ["wrong results" if variant in libraries else "does not build", "-"]
    case = case_of(path.stem)
    sizes = " ".join(
        f"{name}={value}" for name, value in case.values.items() if name not in ("alpha", "beta")
    )
    print_row([path.stem + (" (maps)" if case.in_maps else ""), sizes, *cells])
    return times


def mean_speed_up(times: Times, variant: str, which: str, bar: float) -> list[Figure]:
    ratios = [each[variant] / each["plait"] for each in times.values() if variant in each]
    measured = f"geometric mean of the speed-ups over {VARIANTS[variant]}, {len(ratios)} programs{which}"
    return [Figure("sdfg-run", measured, statistics.geometric_mean(ratios), at_least=bar)] if ratios else []


def measure_runs(dace: Dace, version: str, paths: list[Path], rounds: int) -> list[Figure]:
    start_table(
        f"Running on {os.environ.get('OMP_NUM_THREADS', 'all')} threads, in milliseconds",
        ["Program", "Sizes", "Plait", "DaCe's default", "Speed-up", "auto_optimize", "Speed-up"],
    )
    times = {path.stem: measure_program(dace, version, path, rounds) for path in paths}
    in_maps = {name: each for name, each in times.items() if case_of(name).in_maps}
    return mean_speed_up(times, "auto", "", 1) + mean_speed_up(in_maps, "default", " marked (maps)", 2)


def main() -> int:
    corpus, python = os.environ.get("PLAIT_CORPUS"), os.environ.get("PLAIT_DACE_PYTHON")
    paths = sorted(Path(corpus).resolve().glob("sdfg/*.sdfgz")) if corpus else []
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"cases: {GENERATE}, {RUN}PROGRAM")
    parser.add_argument("--rounds", type=int, default=3, help="turns that each side gets (default: 3)")
    parser.add_argument("--strict", action="store_true", help="fail if a bar is missed or cannot be judged")
    print("# SDFGs: Plait against DaCe\n")
    if not paths or not python:
        print("**Not measured**: set PLAIT_CORPUS to a folder with sdfg/*.sdfgz, and PLAIT_DACE_PYTHON.")
        return int(parser.parse_known_args()[0].strict)
    options = parse_cases(parser, "sdfg", [GENERATE, *(RUN + path.stem for path in paths)])
    checkout, cache = os.environ.get("PLAIT_DACE"), os.environ.get("PLAIT_DACE_CACHE")
    dace = Dace(
        python, checkout and os.path.abspath(checkout), Path(cache or BUILD / "bench" / "dace").resolve()
    )
    version = dace.ask("version")
    print(f"{processor_name()}, DaCe {version}, best of {options.rounds} rounds.", flush=True)

    figures = measure_generation(dace, paths, options.rounds) if GENERATE in options.cases else []
    if chosen := [path for path in paths if RUN + path.stem in options.cases]:
        figures += measure_runs(dace, version, chosen, options.rounds)
    start_table("Bars", ["Case", "What", "Figure", "Bar"])
    for figure in figures:
        print_row([figure.what, figure.measured, *figure.cells()])
    met = sum(figure.met for figure in figures)
    print(f"\n{met} of {len(figures)} bars met.")
    return 1 if options.strict and met < len(figures) else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except PeerError as failure:
        sys.exit(f"{failure}\nerror: DaCe failed")
