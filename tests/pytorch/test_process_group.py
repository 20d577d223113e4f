"""The process group "plait" under torchrun. PyTorch is slow to start, so a launch runs many checks: those of
the modules in group/, each of which is reported as a test."""

import functools
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
HANG_SECONDS = 900
LAUNCHES = {3: ("results", "ordering", "faults"), 2: ("functions", "training")}
KILLED = ("faults.check_a_killed_rank_is_named", 1)


def run(command, **variables):
    paths = os.pathsep.join([os.environ["PYTHONPATH"], str(HERE)])
    env = {**os.environ, "PYTHONPATH": paths, "OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo", **variables}
    with subprocess.Popen(
        command, env=env, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as job:
        try:
            return job.communicate(timeout=HANG_SECONDS)[0], job.returncode
        finally:
            job.terminate()  # which torchrun passes on


@pytest.fixture(scope="module")
def launch(tmp_path_factory):
    @functools.cache
    def outcomes(ranks):
        """A shell notes each rank's status, since torchrun would end all ranks when one is killed."""
        folder = tmp_path_factory.mktemp("ranks")
        torchrun = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", "--no-python"]
        shell = ["sh", "-c", '"$@"; echo $? >"$0/status.$RANK"', folder]
        rank = [sys.executable, HERE / "group" / "harness.py", folder, *LAUNCHES[ranks]]
        output, _ = run([sys.executable, *torchrun, f"--nproc-per-node={ranks}", *shell, *rank])
        return {path.name: path.read_text() for path in folder.iterdir()}, output

    return outcomes


def checks():
    for ranks, modules in LAUNCHES.items():
        for module in modules:
            for name in re.findall(r"^def (check_\w+)", (HERE / "group" / f"{module}.py").read_text(), re.M):
                yield pytest.param(ranks, f"{module}.{name}", id=name.removeprefix("check_"))


@pytest.mark.parametrize(("ranks", "check"), list(checks()))
def test_on_all_ranks(launch, ranks, check):
    outcomes, output = launch(ranks)
    alive = [rank for rank in range(ranks) if (check, rank) != KILLED]
    ends = {rank: outcomes.get(f"{check}.{rank}", f"did not get this far:\n{output}") for rank in alive}
    if set(ends.values()) != {"passed"}:
        pytest.fail("\n".join(f"rank {rank}: {end}" for rank, end in ends.items()), pytrace=False)


@pytest.mark.parametrize(("ranks", "statuses"), [(3, [0, 128 + signal.SIGKILL, 0]), (2, [0, 0])])
def test_ranks_end_cleanly(launch, ranks, statuses):
    outcomes, output = launch(ranks)
    assert [int(outcomes[f"status.{rank}"]) for rank in range(ranks)] == statuses, output


ENDS_WITH_A_CALL_QUEUED = """
import sys, threading
import plait.distributed
assert "torch" not in sys.modules
import torch.distributed as dist
assert "plait" not in dist.Backend.backend_list
plait.distributed.register()
dist.init_process_group("cpu:gloo", store=dist.HashStore(), rank=0, world_size=1)
assert dist.group.WORLD.name() == "gloo", "a group that does not ask for Plait has changed"
dist.destroy_process_group()

store, groups = dist.HashStore(), []
create = dist.Backend._plugins["PLAIT"].creator_fn
other = threading.Thread(target=lambda: groups.append(create(store, 1, 2, dist.default_pg_timeout)))
other.start()
own = create(store, 0, 2, dist.default_pg_timeout)
other.join()
groups[0]._finalizer.detach()
own.barrier().get_future().add_done_callback(lambda future: print("over", flush=True))
"""


def test_registering_by_hand_and_ending_with_a_call_that_nobody_matches():
    output, status = run([sys.executable, "-c", ENDS_WITH_A_CALL_QUEUED], TORCH_DEVICE_BACKEND_AUTOLOAD="0")
    assert (output, status) == ("over\n", 0)
