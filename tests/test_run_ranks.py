"""The command's ranks: functions on them, how they are started, and how they fail."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

from rank_support import LIBRARY, SHIFTED_SUM, assert_same, expected, input_for, stored

PATIENCE = 30
LOOKUP = (
    "fn pick(x: f32[N], at: i32[B]) -> (y: replicated f32[B]) {\n own[b] = x[at[b]]\n y = all_reduce(own)\n}"
)


def shifted_inputs(ranks):
    rng = np.random.default_rng(ranks)
    shapes = {"x": (ranks, 5, 3), "shift": (3,), "d_total": (5, 3), "d_own": (ranks, 5, 3)}
    return {name: rng.integers(-9, 9, shape).astype(np.float32) for name, shape in shapes.items()}


def assert_shifted(got, given):
    x, shift, d_total, d_own = given.values()
    assert list(got) == ["total", "own", "d_x", "d_shift"]
    assert_same(got["own"], x * shift)
    assert_same(got["total"], (x * shift).sum(0) + shift)
    assert_same(got["d_x"], (d_total + d_own) * shift)
    assert_same(got["d_shift"], ((d_total + d_own) * x).sum((0, 1)) + d_total.sum(0))


# ---- Functions ----


@pytest.mark.parametrize("ranks", [1, 3])
def test_arrays_have_a_rank_axis_unless_replicated(plait, target, ranks):
    given = shifted_inputs(ranks)
    assert_shifted(plait.run(SHIFTED_SUM, given, "-n", ranks, grad=True, target=target), given)


def test_a_function_without_collectives_runs_on_each_rank(plait):
    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    assert_same(plait.run("fn f(x: f32[B]) -> (y: f32[B]) { y[b] = 2 * x[b] }", {"x": x}, "-n2")["y"], 2 * x)


def test_random_inputs_differ_unless_replicated(plait):
    source = "fn f(x: f32[B], w: replicated f32[B]) -> (a: f32[B], b: f32[B]) {\n a = x\n b = w\n}"
    got = plait.run(source, None, "-n2")
    assert (got["a"][0] != got["a"][1]).all() and (got["b"][0] == got["b"][1]).all()


def test_only_one_rank_speaks(plait):
    given = {**shifted_inputs(3), "x": np.ones((3, 5, 3))}
    done = plait.ok("run", *plait.arguments(SHIFTED_SUM, given, "-n3"))
    assert [line.split()[0] for line in done.stdout.splitlines()] == ["total", "own"]
    assert done.stderr.count("'x' is converted") == done.stderr.count("'d_own' is ignored") == 1


@pytest.mark.parametrize("command", ["run", "check", "explain"])
def test_a_missing_rank_axis(plait, command):
    plait.ok(command, *plait.arguments(SHIFTED_SUM, shifted_inputs(2), "-n2"))
    error = plait.fails(command, *plait.arguments(SHIFTED_SUM, shifted_inputs(2), "-n3"))
    assert ":2:" in error and "'x' has shape [2, 5, 3]" in error and "leading axis of 3" in error


def test_the_compiler_runs_once(plait, tmp_path):
    def compiles(ranks):
        log = tmp_path / f"log{ranks}"
        wrapper = plait.write(f'#!/bin/sh\necho >> "{log}"\nexec cc "$@"\n', f"cc{ranks}")
        wrapper.chmod(0o755)
        env = {"CC": wrapper, "PLAIT_CACHE_MAX_MB": 0, "PLAIT_CACHE_DIR": tmp_path / "own"}
        plait.run(SHIFTED_SUM, None, "-n", ranks, target="c", env=env)
        return len(log.read_text())

    assert compiles(4) == compiles(2)


def test_bench_checks_and_times_on_ranks(plait):
    arguments = plait.arguments(SHIFTED_SUM, None, "-n2", "--check", grad=True, target="cpu")
    result = plait.json("bench", *arguments)
    assert result["ranks"] == 2 and result["forward_backward"]["runs"] >= 3
    assert [check["ok"] for check in result["checks"]] == [True] * 4


def test_the_cores_are_shared_out(plait):
    def heading(*flags, threads=None):
        arguments = plait.arguments(SHIFTED_SUM, None, "-n2", "--repeat=1", *flags)
        return plait.ok("bench", *arguments, env={"OMP_NUM_THREADS": threads}).stdout.splitlines()[0]

    assert f" {max(1, len(os.sched_getaffinity(0)) // 2)} thread" in heading()
    assert "3 threads each" in heading("--threads=3")
    assert "thread" not in heading(threads=3)


# ---- Failures ----


def failing_lookup(plait):
    """Only rank 2 has a subscript out of range."""
    given = {"x": np.ones((3, 4), np.float32), "at": np.array([[0], [1], [4]], np.int32)}
    plait.write(b"old", "out.npz")
    return ["run", *plait.arguments(LOOKUP, given), "-o", plait.folder / "out.npz", "--json"]


def assert_rank_two_failed(plait, done):
    assert done.returncode == 1, done.stderr
    assert done.stderr.count("error:") == 1 and ".plait:2:" in done.stderr and "on rank 2" in done.stderr
    error = json.loads(done.stdout)["error"]
    assert (error["rank"], error["status"], error["line"]) == (2, 1, 2)
    assert (plait.folder / "out.npz").read_bytes() == b"old"


def test_the_first_failure_is_reported_once(plait):
    assert_rank_two_failed(plait, plait(*failing_lookup(plait), "-n3"))


def test_failed_writes_are_errors(plait):
    arguments = ("run", "--collective=allreduce", "-n2")
    assert "cannot write" in plait.fails(*arguments, "-o", "missing/out.npz")
    with open("/dev/full", "w") as full:
        assert "standard output" in plait.fails(*arguments, stdout=full, status=3)


def is_running(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)
    return condition()


@pytest.fixture
def long_job(plait, request):
    """The command, in a group of its own, and its three ranks, once all have joined."""
    words = ["bench", "--collective=allreduce", "-n3", "--repeat=5000"]
    env = {**plait.env, "PLAIT_TIMEOUT": getattr(request, "param", str(PATIENCE))}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    # A shell starts its background jobs with interrupts ignored, and their children inherit that.
    group = {"start_new_session": True, "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen([plait.command, *words], env=env, **group, **pipes) as job:
        try:
            assert job.stdout.readline().startswith("#")
            children = Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split()
            assert len(children) == 3
            yield job, [int(child) for child in children]
            assert eventually(lambda: not any(map(is_running, children)))
        finally:
            job.kill()


def test_a_killed_rank_is_named(long_job):
    job, ranks = long_job
    os.kill(ranks[1], signal.SIGKILL)
    assert job.communicate(timeout=PATIENCE)[1] == "error: rank 1 was killed by signal 9 (Killed)\n"
    assert job.returncode == 3


@pytest.mark.parametrize("long_job", ["3"], indirect=True)
def test_a_stalled_rank_meets_the_time_out(long_job):
    job, ranks = long_job
    os.kill(ranks[2], signal.SIGSTOP)
    error = job.communicate(timeout=PATIENCE)[1]
    assert job.returncode == 3 and error.count("error:") == 1 and "rank 2" in error


def test_ranks_die_with_the_command(long_job):
    long_job[0].kill()
    assert long_job[0].wait(PATIENCE) == -signal.SIGKILL


def test_an_interrupt_ends_all_quietly(long_job):
    job, _ = long_job
    os.killpg(job.pid, signal.SIGINT)
    assert (job.communicate(timeout=PATIENCE)[1], job.returncode) == ("", -signal.SIGINT)


def test_a_closed_pipe_ends_all_quietly(long_job):
    job, _ = long_job
    job.stdout.close()
    assert (job.wait(PATIENCE), job.stderr.read()) == (-signal.SIGPIPE, "")


# ---- mpiexec ----


def under(mpi, plait, ranks, *arguments, **env):
    return mpi.run(
        ranks, plait.command, *arguments, env={"PLAIT_CACHE_DIR": plait.env["PLAIT_CACHE_DIR"], **env}
    )


@pytest.mark.parametrize("shared_memory", ["0", "1"])
def test_a_collective_joins_the_job(plait, mpi, shared_memory):
    given, output = input_for("alltoall", 3, 1021), plait.folder / "out.npz"
    flags = ("-e", "bruck_alltoall", "-i", plait.save({"input": given}), "-o", output, "--json")
    done = under(mpi, plait, 3, "run", LIBRARY, *flags, PLAIT_SHARED_MEMORY=shared_memory)
    assert done.returncode == 0 and json.loads(done.stdout)["ranks"] == 3, done.stderr
    assert_same(stored(output)["output"], expected("alltoall", given))


def test_a_function_joins_the_job(plait, mpi):
    given, output = shifted_inputs(2), plait.folder / "out.npz"
    done = under(
        mpi, plait, 2, "run", *plait.arguments(SHIFTED_SUM, given, "-n2", "-o", output, grad=True, target="c")
    )
    assert done.returncode == 0, done.stderr
    assert_shifted(stored(output), given)


def test_failures_in_the_job_are_reported_once(plait, mpi):
    assert_rank_two_failed(plait, under(mpi, plait, 3, *failing_lookup(plait)))
    done = under(mpi, plait, 2, "run", "--collective=allreduce", "-n3")
    assert done.returncode == 2 and done.stderr.count("job of mpiexec with 2 processes") == 1


def test_an_input_that_one_rank_lacks_stops_all(plait, mpi):
    here = plait.save({"input": np.ones((2, 3))})
    words = [plait.command, "run", "--collective=allreduce", "-i"]
    done = mpi.launch("-n", 1, *words, here, ":", "-n", 1, *words, plait.folder / "gone.npz")
    assert (done.returncode, done.stderr.count("error:")) == (1, 1)
    assert "gone.npz" in done.stderr and "on rank 1" in done.stderr


def test_a_job_without_its_library_does_not_run_apart(plait, tmp_path):
    arguments = ("run", "--collective=allreduce")
    env = {"OMPI_COMM_WORLD_SIZE": 2, "PLAIT_MPI_LIBRARY": tmp_path / "none.so"}
    assert "none.so" in plait.fails(*arguments, env=env, status=3)
    alone = plait.write(plait.command.read_bytes(), "plait")
    alone.chmod(0o755)
    plait.command = alone
    assert "built without MPICH" in plait.fails(*arguments, env={"PMI_SIZE": 2}, status=3)
    assert plait.json(*arguments, env={"PMI_SIZE": 1})["ranks"] == 1
