"""Measures the communicator and the interposer against Open MPI and MPICH, and prints Markdown.

Start it with `make bench BENCH_FLAGS=communicator`. bench/communicator.c does the timing. PLAIT_BENCH_MPI
lists each MPI's mpicc, between colons, and PLAIT_ALLREDUCE_PEERS names a hand-written all-reduce.
"""

from __future__ import annotations

import argparse
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

from options import parse_cases
from report import Figure, print_row, processor_name, start_table

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("PLAIT_BUILD_DIR") or ROOT / "build").resolve()
FOLDER = BUILD / "bench" / "communicator"
CONDA = ROOT / "build" / "conda"
WAYS = ("private buffers", "interposer", "own buffers")
CROWDED_MOST_BYTES = 16 << 20

Times = dict[int, list[float]]  # by size: a program's columns, in microseconds


@dataclass(frozen=True)
class Case:
    collective: str
    ranks: int
    bars: tuple[float, float, float]  # by way, for the geometric mean


CASES = {
    "communicator-allreduce": Case("allreduce", 2, (2, 2, 3.5)),
    "communicator-allgather": Case("allgather", 2, (1, 1, 1)),
    "communicator-reducescatter": Case("reducescatter", 2, (1, 1, 1)),
    "communicator-alltoall": Case("alltoall", 2, (1, 1, 1)),
    "communicator-crowded": Case("allreduce", 8, (1, 1, 1)),
}


def output_of(*command: object, env: dict[str, str] | None = None) -> str:
    words = [str(word) for word in command]
    done = subprocess.run(words, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{done.stdout}{done.stderr}error: this failed: {' '.join(words)}")
    return done.stdout


def two_cores() -> list[int]:
    """Two processors that are not threads of one core, if there are such."""
    first, *others = sorted(os.sched_getaffinity(0))
    if not others:
        sys.exit("error: this benchmark needs two cores")

    def siblings(processor: int) -> str:
        path = Path(f"/sys/devices/system/cpu/cpu{processor}/topology/thread_siblings_list")
        return path.read_text() if path.exists() else str(processor)

    return [first, next((other for other in others if siblings(other) != siblings(first)), others[0])]


@dataclass(frozen=True)
class Mpi:
    name: str
    mpicc: Path

    @property
    def mpiexec(self) -> Path:
        return self.mpicc.with_name(self.mpicc.name.replace("mpicc", "mpiexec"))

    @property
    def is_open_mpi(self) -> bool:
        return self.name.startswith("openmpi")

    def title(self) -> str:
        version = re.search(r"\d+\.\d+[.\d]*", output_of(self.mpiexec, "--version"))
        return f"{'Open MPI' if self.is_open_mpi else 'MPICH'} {version[0] if version else ''}".strip()

    def times(self, ranks: int, *command: object) -> Times:
        """Two ranks get a core each. More share the two, and Open MPI then yields when it is idle."""
        cores = two_cores()
        env = {**os.environ, "OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
        env["OMPI_MCA_mpi_yield_when_idle"] = str(int(ranks > 2))
        flags = ["--oversubscribe", "--bind-to", "none"] if self.is_open_mpi else []
        if ranks == 2:
            job = [
                "-n",
                1,
                "taskset",
                "-c",
                cores[0],
                *command,
                ":",
                "-n",
                1,
                "taskset",
                "-c",
                cores[1],
                *command,
            ]
        else:
            job = ["-n", ranks, "taskset", "-c", f"{cores[0]},{cores[1]}", *command]
        rows = [line.split() for line in output_of(self.mpiexec, *flags, *job, env=env).splitlines()]
        return {int(row[0]): [float(cell) for cell in row[1:]] for row in rows if row and row[0].isdigit()}

    def measure(self, case: Case, rounds: int) -> Times:
        folder = FOLDER / "mpi" / self.name
        program = ["env", f"LD_PRELOAD={folder / 'libplait_mpi.so'}", folder / "bench_communicator"]
        sizes = [0, CROWDED_MOST_BYTES] if case.ranks > 2 else []
        return self.times(case.ranks, *program, case.collective, rounds, *sizes)

    def measure_by_hand(self, source: str) -> Times:
        program = FOLDER / "mpi" / self.name / "by_hand"
        flags = output_of(self.mpicc, "-show").split()[1:]
        flags += [f"-Wl,-rpath,{flag[2:]}" for flag in flags if flag.startswith("-L")]
        output_of(*os.environ.get("CC", "cc").split(), "-O3", "-march=native", source, "-o", program, *flags)
        return self.times(2, program)


def newest_mpis() -> list[str]:
    """conda-forge's builds are newer than most systems'. None if they cannot be had."""
    compilers = []
    for package in ("openmpi", "mpich"):
        mpicc = CONDA / package / "bin" / "mpicc"
        if not mpicc.exists() and shutil.which("micromamba"):
            print(f"Installing {package} under {CONDA}", file=sys.stderr)
            create = ["micromamba", "create", "--yes", "--quiet", "--channel", "conda-forge"]
            subprocess.run(
                [*create, "--prefix", CONDA / package, f"{package}>=5"], stdout=sys.stderr, check=False
            )
        compilers += [str(mpicc)] if mpicc.exists() else []
    return compilers if len(compilers) == 2 else []


def build_programs() -> list[Mpi]:
    named = os.environ.get("PLAIT_BENCH_MPI")
    compilers = named.split(":") if named else newest_mpis()
    if not compilers:
        subprocess.run([ROOT / "scripts" / "setup.sh", "mpi"], stdout=sys.stderr, check=False)
    print(f"Building under {FOLDER}", file=sys.stderr)
    output_of("cmake", "-S", ROOT, "-B", FOLDER, f"-DPLAIT_MPI={';'.join(compilers) or 'auto'}")
    output_of("cmake", "--build", FOLDER, "--parallel", os.cpu_count() or 1, "--target", "bench_communicator")
    rows = [line.split("\t") for line in (FOLDER / "mpi" / "found.tsv").read_text().splitlines()]
    if not rows:
        sys.exit("error: this benchmark needs Open MPI or MPICH")
    return [Mpi(name, Path(shutil.which(mpicc) or mpicc)) for name, mpicc in rows]


def size_text(size: int) -> str:
    return f"{size >> 20} Mi" if size >= 1 << 20 else f"{size >> 10} Ki" if size >= 1 << 10 else str(size)


def time_text(microseconds: float) -> str:
    return f"{microseconds:.{2 if microseconds < 10 else 1 if microseconds < 100 else 0}f}"


def race(name: str, mpis: list[Mpi], rounds: int, by_hand: str | None) -> list[Figure]:
    """At each size, Plait's times come from the run in which it took turns with the faster MPI."""
    case = CASES[name]
    runs = [mpi.measure(case, rounds) for mpi in mpis]
    hand_runs = [mpi.measure_by_hand(by_hand) for mpi in mpis] if by_hand else []
    columns = ["Bytes", *(mpi.title() for mpi in mpis), *(way.capitalize() for way in WAYS)]
    columns += ["By hand, staged", "By hand, mapped"] if hand_runs else []
    start_table(f"{case.collective}, {case.ranks} ranks on 2 cores, in microseconds", columns)
    speed_ups: dict[int, list[float]] = {}
    for size in runs[0]:
        theirs, *ours = min(run[size] for run in runs)
        speed_ups[size] = [theirs / time for time in ours]
        cells = [time_text(run[size][0]) for run in runs]
        cells += [f"{time_text(time)} ({theirs / time:.1f}×)" for time in ours]
        cells += [time_text(min(run[size][column] for run in hand_runs)) for column in (1, 2) if hand_runs]
        print_row([size_text(size), *cells])

    figures = []
    for at, (way, bar) in enumerate(zip(WAYS, case.bars)):
        by_size = {size: each[at] for size, each in speed_ups.items()}
        figures.append(Figure(name, f"{way}, geometric mean", geometric_mean(by_size.values()), at_least=bar))
        if bar > 1:
            least, size = min((ratio, size) for size, ratio in by_size.items())
            figures.append(Figure(name, f"{way}, at its worst size, {size_text(size)}", least, at_least=1))
    return figures


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"cases: {', '.join(CASES)}")
    parser.add_argument("--rounds", type=int, default=9, help="turns that each way gets (default: 9)")
    parser.add_argument("--strict", action="store_true", help="fail if a bar is missed or an MPI is lacking")
    options = parse_cases(parser, "communicator", CASES)
    options.by_hand = os.environ.get("PLAIT_ALLREDUCE_PEERS")
    if options.by_hand and not Path(options.by_hand).is_file():
        parser.error(f"PLAIT_ALLREDUCE_PEERS is '{options.by_hand}', which is not a file")
    return options


def main() -> int:
    options = parse_options()
    mpis = build_programs()
    has_both = len({mpi.is_open_mpi for mpi in mpis}) == 2
    print(f"# The communicator against {' and '.join(mpi.title() for mpi in mpis)}\n")
    print(f"{processor_name()}, f32, best of {options.rounds} rounds. Speed-ups are over the faster MPI.")
    if not has_both:
        print("\n**Only one family of MPI was found.**")

    figures = []
    for name in options.cases:
        peers = [mpi for mpi in mpis if mpi.is_open_mpi or CASES[name].ranks == 2]
        if peers:
            figures += race(
                name, peers, options.rounds, options.by_hand if name == "communicator-allreduce" else None
            )
        else:
            print(f"\n**{name} was left out**: it needs Open MPI.")
    start_table("Bars", ["Case", "What", "Speed-up", "Bar"])
    for figure in figures:
        print_row([figure.what, figure.measured, *figure.cells()])
    met = sum(figure.met for figure in figures)
    print(f"\n{met} of {len(figures)} bars met.")
    return 1 if options.strict and (met < len(figures) or not has_both) else 0


if __name__ == "__main__":
    sys.exit(main())
