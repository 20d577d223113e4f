"""libplait_mpi.so under programs that know only MPI. The report shows who served each call."""

import importlib.util
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from conftest import BUILD
from mpi_support import found_mpis, report_of, succeeded

CALLS = ("Allreduce", "Reduce_scatter_block", "Allgather", "Alltoall", "Bcast")
APART = {"PLAIT_SHARED_MEMORY": 0}


def interposed(mpi, ranks, scenario, env=None, **options):
    env = {"LD_PRELOAD": mpi.preload, "PLAIT_MPI_REPORT": 1, **(env or {})}
    return mpi.ok(ranks, mpi.folder / "unmodified", scenario, env=env, **options)


def taken(**calls):
    return Counter({(call, "Plait"): count for call, count in calls.items()})


@pytest.mark.parametrize(
    "scenario, ranks, expected",
    [
        ("reductions", 2, taken(Allreduce=103, Reduce_scatter_block=103)),
        ("datatypes", 3, taken(Allgather=22, Alltoall=22, Bcast=22)),
        ("kinds", 2, taken(Allgather=6, Alltoall=6, Bcast=6)),
        ("bottom", 2, taken(Allgather=2, Bcast=1)),
        ("overlap", 3, taken(Allgather=2, Allreduce=1)),
        ("progress", 2, taken(Allreduce=2)),
        ("threads", 2, taken(Allreduce=450)),
        ("attributes", 2, taken(Allreduce=2)),
        ("reuse", 3, taken(Allreduce=4) + Counter({("Allreduce", "one rank"): 2})),
    ],
)
def test_plait_serves_it_on_every_rank(mpi, scenario, ranks, expected):
    done = interposed(mpi, ranks, scenario)
    assert [report_of(done, rank) for rank in range(ranks)] == [expected] * ranks


@pytest.mark.parametrize("scenario", ["reductions", "datatypes", "progress"])
def test_across_hosts(mpi, scenario):
    done = interposed(mpi, 3, scenario, hosts="aba")
    assert "0 on one host, 1 across hosts" in done.stderr
    assert {who for _, who in report_of(done)} == {"Plait"}


def test_large_counts(mpi):
    done = interposed(mpi, 2, "large-counts")
    expected = Counter() if "before MPI 4" in done.stdout else taken(**dict.fromkeys(CALLS, 1))
    assert report_of(done, 0) == report_of(done, 1) == expected
    assert expected or mpi.is_open_mpi


def test_what_it_does_not_cover_goes_to_mpi(mpi):
    reasons = {"operation": 2, "datatype": 2, "no data": 1, "one rank": 1, "intercommunicator": 1}
    expected = {("Allreduce", reason): count for reason, count in reasons.items()}
    expected |= {("Bcast", "no data"): 1, ("Bcast", "intercommunicator"): 1}
    done = interposed(mpi, 3, "passing")
    assert [report_of(done, rank) for rank in range(3)] == [expected] * 3


def test_invalid_arguments_get_the_errors_of_mpi(mpi):
    report = report_of(interposed(mpi, 2, "invalid"))
    assert report["Allreduce", "Plait"] == 2 and sum(report.values()) == 9


def test_of_many_communicators_only_the_first_and_the_busy_are_set_up(mpi):
    report = report_of(interposed(mpi, 2, "many"))
    assert report == {("Allreduce", "Plait"): 64 + 44, ("Allreduce", "many communicators"): 1436 + 256}


def test_set_up_that_fails_on_one_rank_is_given_up_by_all(mpi):
    done = interposed(mpi, 2, "set-up")
    assert (
        report_of(done, 0)
        == report_of(done, 1)
        == {("Allreduce", "set-up failed"): 2, ("Allreduce", "Plait"): 1}
    )
    assert done.stderr.count("plait: warning: a communicator is left to MPI: rank 1") == 1


@pytest.mark.parametrize("env", [{}, APART], ids=["one host", "two hosts"])
def test_faults_reach_the_error_handler(mpi, env):
    errors = interposed(mpi, 2, "disagreement", env).stderr
    assert errors.count("plait: error: MPI_Allreduce on rank") == 2 and "262144" in errors.replace(",", "")
    errors = interposed(mpi, 2, "stall", {**env, "PLAIT_TIMEOUT": 1}).stderr
    assert "plait: error: MPI_Allreduce on rank 1 of 2" in errors and "rank 0" in errors.split("of 2")[1]


def test_unread_messages_never_reach_the_program(mpi):
    assert "plait: error" in interposed(mpi, 2, "strays", {**APART, "PLAIT_TIMEOUT": 1}).stderr


def test_it_is_silent_unless_asked(mpi):
    assert "plait" not in interposed(mpi, 2, "bottom", {"PLAIT_MPI_REPORT": 0}).stderr


def test_it_exports_only_names_of_mpi(mpi):
    command = ["nm", "--dynamic", "--defined-only", "--portability", mpi.folder / "libplait_mpi.so"]
    lines = succeeded(subprocess.run(command, capture_output=True, text=True)).stdout.splitlines()
    names = {line.split()[0].removesuffix("_c") for line in lines if not line.startswith("_")}
    assert names == {f"MPI_{name}" for name in (*CALLS, "Init", "Init_thread")}


def test_the_default_is_beside_the_library(mpi):
    assert (BUILD / "libplait_mpi.so").resolve().parent == found_mpis(BUILD)[0].folder


def other_family(mpi):
    others = [other for other in found_mpis(BUILD) if other.is_open_mpi != mpi.is_open_mpi]
    return others[0] if others else pytest.skip("needs both Open MPI and MPICH")


def assert_refused(done, mpi):
    assert done.returncode != 0 and "ignal 11" not in done.stdout + done.stderr
    assert "but the program uses" in done.stderr and f"mpi/{mpi.name.split('-')[0]}" in done.stderr


def test_the_wrong_library_says_so(mpi):
    done = mpi.run(1, mpi.folder / "unmodified", "bottom", env={"LD_PRELOAD": other_family(mpi).preload})
    assert_refused(done, mpi)


@pytest.fixture(scope="module")
def mpi_of_python():
    if not importlib.util.find_spec("mpi4py"):
        pytest.skip("needs mpi4py")
    script = "import mpi4py; mpi4py.rc.initialize = False; from mpi4py import MPI; print(MPI.get_vendor()[0])"
    vendor = succeeded(subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)).stdout
    fitting = [mpi for mpi in found_mpis(BUILD) if mpi.is_open_mpi == ("Open MPI" in vendor)]
    return fitting[0] if fitting else pytest.skip("needs a build for the MPI of mpi4py")


def test_mpi4py_gets_the_same_results(mpi_of_python, tmp_path):
    mpi, ranks = mpi_of_python, 4

    def run(name, **env):
        (tmp_path / name).mkdir()
        done = mpi.ok(
            ranks, sys.executable, Path(__file__).with_name("buffer_collectives.py"), tmp_path / name, env=env
        )
        return done, [(tmp_path / name / str(rank)).read_text() for rank in range(ranks)]

    _, theirs = run("without")
    done, ours = run("with", LD_PRELOAD=mpi.preload, PLAIT_MPI_REPORT=1)
    assert ours == theirs and len(set(ours[0].split())) > 500
    report = report_of(done)
    assert all(report[call, "Plait"] >= 3 * 5 * 3 for call in CALLS)
    assert {who for _, who in report} == {"Plait", "no data", "datatype"}
    assert "on one host, 0 across hosts" in done.stderr


def test_the_wrong_library_says_so_in_python(mpi_of_python):
    env = {"LD_PRELOAD": other_family(mpi_of_python).preload}
    assert_refused(
        mpi_of_python.run(1, sys.executable, "-c", "from mpi4py import MPI", env=env), mpi_of_python
    )
