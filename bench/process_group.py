"""Races the process group "plait" against Gloo, through torch.distributed on two ranks that it starts itself.

Results are checked first, the groups take turns, and each call follows a write of its input. A call's time is
that of the slower rank. Gloo gets the better of its settings, and a bar is held against the lower of two
ratios: that of the best calls, and that of the medians of the best rounds.
"""

import argparse
import math
import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
import torch.distributed as dist
from torch import Tensor
from torch.distributed import ProcessGroup as Group

from options import parse_cases
from report import Figure, print_row, processor_name, start_table

RANKS, ROUND_SECONDS, LEAST_CALLS, MOST_CALLS = 2, 0.03, 5, 1000
KI, MI = 1 << 10, 1 << 20
BARS = {8: 10, 256: 10, 4 * KI: 10, 16 * KI: 10, 64 * KI: 10, MI: 0, 16 * MI: 3}


@dataclass(frozen=True)
class Collective:
    """`run` takes a tensor of the case's size, room for as much, and a share of that; it gives the result."""

    run: Callable[[Tensor, Tensor, Tensor, Group], Tensor]
    sizes: tuple[int, ...] = (4 * KI, 16 * MI)


def all_reduce(whole: Tensor, room: Tensor, share: Tensor, group: Group) -> Tensor:
    dist.all_reduce(whole, group=group)
    return whole


def all_reduce_async(whole: Tensor, room: Tensor, share: Tensor, group: Group) -> Tensor:
    dist.all_reduce(whole, group=group, async_op=True).wait()
    return whole


def all_gather(whole: Tensor, room: Tensor, share: Tensor, group: Group) -> Tensor:
    dist.all_gather_single(room, share, group)
    return room


def reduce_scatter(whole: Tensor, room: Tensor, share: Tensor, group: Group) -> Tensor:
    dist.reduce_scatter_single(share, whole, group=group)
    return share


def all_to_all(whole: Tensor, room: Tensor, share: Tensor, group: Group) -> Tensor:
    dist.all_to_all_single(room, whole, group=group)
    return room


def broadcast(whole: Tensor, room: Tensor, share: Tensor, group: Group) -> Tensor:
    dist.broadcast(whole, 0, group)
    return whole


CASES = {
    "process-group-all-reduce": Collective(all_reduce, tuple(BARS)),
    "process-group-async-all-reduce": Collective(all_reduce_async),
    "process-group-all-gather": Collective(all_gather),
    "process-group-reduce-scatter": Collective(reduce_scatter),
    "process-group-all-to-all": Collective(all_to_all),
    "process-group-broadcast": Collective(broadcast),
}


class Runner:
    """One collective of one size, on any group."""

    def __init__(self, collective: Collective, size: int) -> None:
        generator = torch.Generator().manual_seed(dist.get_rank())
        self.run, self.data = collective.run, torch.randn(size // 4, generator=generator)
        self.buffers = torch.empty(size // 4), torch.empty(size // 4), torch.empty(size // 4 // RANKS)
        self.written = self.buffers[2 if collective.run is all_gather else 0]
        self.data = self.data[: len(self.written)]

    def result(self, group: Group) -> Tensor:
        for buffer in self.buffers:
            buffer.fill_(math.nan)
        self.written.copy_(self.data)
        return self.run(*self.buffers, group).clone()

    def times(self, group: Group, calls: int) -> Tensor:
        seconds, (whole, room, share) = [], self.buffers
        for _ in range(calls):
            self.written.copy_(self.data)
            start = time.perf_counter()
            self.run(whole, room, share, group)
            seconds.append(time.perf_counter() - start)
        slower = torch.tensor(seconds, dtype=torch.float64)
        dist.all_reduce(slower, dist.ReduceOp.MAX)
        return slower


def gloo_with_one_thread() -> Group:
    options = dist.ProcessGroupGloo._Options()
    options._devices, options._threads = [dist.ProcessGroupGloo.create_device(interface="lo")], 1
    group = dist.new_group(backend="gloo")
    store = dist.PrefixStore("one thread", group.get_group_store())
    backend = dist.ProcessGroupGloo(store, dist.get_rank(), RANKS, options)
    group._register_backend(torch.device("cpu"), Group.BackendType.CUSTOM, backend)
    return group


def race(runner: Runner, peers: dict[str, list[Group]], rounds: int) -> dict[str, tuple[float, float]]:
    """Each peer's best call and best median. With two ranks, all sums have the same bits."""
    groups = [(name, group) for name, each in peers.items() for group in each]
    results = [runner.result(group) for _, group in groups]
    if not all(torch.equal(result, results[0]) for result in results):
        raise SystemExit("error: Plait and Gloo give different results")
    usual = [float(runner.times(group, LEAST_CALLS).median()) for _, group in groups]
    best = dict.fromkeys(peers, (math.inf, math.inf))
    for _ in range(rounds):
        for (name, group), seconds in zip(groups, usual):
            times = runner.times(group, min(max(int(ROUND_SECONDS / seconds), LEAST_CALLS), MOST_CALLS))
            best[name] = min(best[name][0], float(times.min())), min(best[name][1], float(times.median()))
    return best


def size_text(size: int) -> str:
    return f"{size // MI} Mi" if size >= MI else f"{size // KI} Ki" if size >= KI else str(size)


def run_rank(options: argparse.Namespace) -> int:
    dist.init_process_group("plait")
    if dist.get_rank():
        sys.stdout = open(os.devnull, "w")  # noqa: SIM115
    peers = {"gloo": [dist.new_group(backend="gloo"), gloo_with_one_thread()], "plait": [dist.group.WORLD]}
    print(f"# The process group against Gloo, in PyTorch {torch.__version__}\n")
    print(f"{processor_name()}, {RANKS} ranks, f32, {options.rounds} rounds.")
    columns = ["Gloo, best", "Gloo, median", "Plait, best", "Plait, median", "Speed-up", "Bar"]
    start_table("Microseconds for a call", ["Collective", "Bytes", *columns])
    figures = []
    for case in options.cases:
        for size in CASES[case].sizes:
            best = race(Runner(CASES[case], size), peers, options.rounds)
            ratio = min(theirs / ours for theirs, ours in zip(best["gloo"], best["plait"]))
            cells = [f"{ratio:.2f}", ""]
            if CASES[case].run is all_reduce and BARS[size]:
                figures.append(Figure(case, "", ratio, at_least=BARS[size]))
                cells = figures[-1].cells()
            times = [f"{1e6 * seconds:.1f}" for seconds in (*best["gloo"], *best["plait"])]
            print_row([case.removeprefix("process-group-"), size_text(size), *times, *cells])
    met = sum(figure.met for figure in figures)
    print(f"\n{met} of {len(figures)} bars met.")
    fails = options.strict and met < len(figures) and dist.get_rank() == 0
    dist.destroy_process_group()
    return int(fails)


def launch() -> int:
    build = Path(os.environ.get("PLAIT_BUILD_DIR") or Path(__file__).resolve().parents[1] / "build")
    paths = os.pathsep.join(filter(None, [str(build / "python"), os.getenv("PYTHONPATH")]))
    env = {**os.environ, "PYTHONPATH": paths, "OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"}
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    return subprocess.run(
        [*torchrun, f"--nproc-per-node={RANKS}", *sys.argv], env=env, check=False
    ).returncode


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--strict", action="store_true", help="fail if a bar is missed")
    options = parse_cases(parser, "process-group", CASES)
    return run_rank(options) if dist.is_torchelastic_launched() else launch()


if __name__ == "__main__":
    sys.exit(main())
