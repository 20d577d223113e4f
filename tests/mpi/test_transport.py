"""The communicator over MPI, by the scenarios of tests/comm: without shared memory, and on several hosts."""

import os
import re
import subprocess
import time
from collections import defaultdict
from xml.etree import ElementTree

import pytest

from conftest import BUILD, require_tool
from mpi_support import report_of, succeeded

APART = {"PLAIT_SHARED_MEMORY": 0}
BAD_USAGE, RANK_FAILED = 2, 4


def joined(mpi, hosts, *scenario, env=None):
    """`hosts` has a letter for each rank, or is a number of ranks that share no memory."""
    if isinstance(hosts, int):
        done = mpi.ok(hosts, mpi.folder / "joined", *scenario, env={**APART, **(env or {})})
    else:
        done = mpi.ok(len(hosts), mpi.folder / "joined", *scenario, env=env, hosts=hosts)
    assert f"hosts: {hosts if isinstance(hosts, int) else len(set(hosts))}\n" in done.stdout
    return done.stdout


def errors_by_rank(text):
    return {
        int(rank): (int(status), why) for rank, status, why in re.findall(r"^(\d+) (\d+) (.*)$", text, re.M)
    }


@pytest.mark.parametrize("hosts", [*range(2, 9), "aba", "abcab"])
def test_every_library_algorithm(mpi, hosts):
    joined(mpi, hosts, "library")


def test_every_valid_file_of_a_standard_collective(mpi, corpus):
    by_ranks = defaultdict(list)
    for path in sorted((corpus / "valid").glob("*.xml")):
        root = ElementTree.parse(path).getroot()
        if root.get("coll") != "custom":
            by_ranks[int(root.get("ngpus"))].append(path)
    assert sum(map(len, by_ranks.values())) > 30
    for ranks, paths in by_ranks.items():
        joined(mpi, ranks, "files", *paths)
        if ranks == 4:
            joined(mpi, "abba", "files", *paths)


@pytest.mark.parametrize(
    "scenario", [["mixed", 200], ["groups"], ["same_bits"], ["queued"]], ids=lambda words: words[0]
)
def test_scenario(mpi, scenario):
    joined(mpi, "aba", *scenario, env={"PLAIT_COMM_THREAD": 1})


@pytest.mark.parametrize(
    "hosts, collective, count, field, value, words",
    [
        (2, 0, 100, "count", 101, "101 f32"),
        ("aab", 0, 100, "count", 0, " 0 f32"),
        (3, 0, 2, "count", 200000, "200000 f32"),
        ("abb", 0, 200000, "type", 3, "200000 i32"),
        (3, 0, 100, "collective", 1, "allgather"),
        (2, 4, 100, "root", 1, "root 1"),
    ],
)
def test_all_ranks_hear_of_a_disagreement(mpi, hosts, collective, count, field, value, words):
    heard = errors_by_rank(joined(mpi, hosts, "differ", "private", collective, count, field, value))
    assert len(heard) == (hosts if isinstance(hosts, int) else len(hosts))
    assert all(status == BAD_USAGE and words in why for status, why in heard.values()), heard


@pytest.mark.parametrize(
    "how, words",
    [("stall", "timed out after 0.2 s"), ("abort", "rank 2 aborted"), ("leave", "rank 2 has freed")],
)
def test_a_rank_of_another_host_deserts(mpi, how, words):
    heard = errors_by_rank(joined(mpi, "aab", "desert", how))
    assert all(heard[rank][0] == RANK_FAILED and words in heard[rank][1] for rank in (0, 1)), heard


@pytest.fixture
def namespaces():
    """Two network namespaces, with only a veth pair between them: 10.77.0.1 and 10.77.0.2, on `wire`."""
    ip = require_tool("ip", "/usr/sbin/ip")
    names = [f"plait-test-{os.getpid()}-{side}" for side in "ab"]

    def run(*words):
        return subprocess.run([ip, *words], capture_output=True, text=True)

    if run("netns", "add", names[0]).returncode:
        pytest.skip("needs the right to make network namespaces")
    try:
        succeeded(run("netns", "add", names[1]))
        succeeded(
            run(
                "-n",
                names[0],
                "link",
                "add",
                "wire",
                "type",
                "veth",
                "peer",
                "name",
                "wire",
                "netns",
                names[1],
            )
        )
        for number, name in enumerate(names, start=1):
            succeeded(run("-n", name, "address", "add", f"10.77.0.{number}/24", "dev", "wire"))
            succeeded(run("-n", name, "link", "set", "wire", "up"))
            succeeded(run("-n", name, "link", "set", "lo", "up"))
        deadline = time.monotonic() + 10
        while not all("state UP" in run("-n", name, "link", "show", "wire").stdout for name in names):
            assert time.monotonic() < deadline
            time.sleep(0.05)
        yield ip, names
    finally:
        for name in names:
            run("netns", "delete", name)


def test_across_two_network_namespaces(mpi, namespaces, tmp_path):
    """mpiexec starts in one namespace, and reaches the other through a script that stands in for ssh.

    The two have one host name, so the script keeps Open MPI's files apart.
    """
    ip, names = namespaces
    agent = tmp_path / "agent"
    agent.write_text(
        f'#!/bin/sh\nwhile [ "${{1#-}}" != "$1" ]; do shift; done\nname={names[0]}\n'
        f'[ "$1" != 10.77.0.2 ] || name={names[1]}\nshift\n'
        f'export TMPDIR="{tmp_path}/$name"\nmkdir -p "$TMPDIR"\n'
        'export OMPI_MCA_btl_vader_backing_directory="$TMPDIR" OMPI_MCA_btl_sm_backing_directory="$TMPDIR"\n'
        f'exec {ip} netns exec $name sh -c "$*"\n'
    )
    agent.chmod(0o755)
    hosts = "10.77.0.1:2,10.77.0.2:2"
    settings = [f"OMPI_MCA_plm_rsh_agent={agent}", f"PRTE_MCA_plm_ssh_agent={agent}", "OMPI_MCA_rtc=^hwloc"]
    settings += ["OMPI_MCA_btl=self,vader,tcp", "OMPI_MCA_btl_tcp_if_include=wire"]
    settings += ["OMPI_MCA_coll=^han"]  # its own hierarchical all-reduce hangs on these two hosts
    if mpi.is_open_mpi:
        flags = ["--host", hosts, "--bind-to", "none"]
    else:
        flags = ["-hosts", hosts, "-launcher", "rsh", "-launcher-exec", agent, "-iface", "wire"]

    def run(*command):
        within = [ip, "netns", "exec", names[0], "env", *settings]
        return succeeded(mpi.launch(*flags, "-n", 4, "env", *command, within=within))

    def sent_bytes():
        command = [ip, "netns", "exec", names[1], "cat", "/sys/class/net/wire/statistics/tx_bytes"]
        return int(succeeded(subprocess.run(command, capture_output=True, text=True)).stdout)

    assert "hosts: 2\n" in run(mpi.folder / "joined", "mixed", 100).stdout
    # MPICH chooses its own way between the two: held to TCP, 4.0 hangs in MPI_Finalize even without Plait.
    assert sent_bytes() > (1 << 20 if mpi.is_open_mpi else 0)
    done = run(f"LD_PRELOAD={mpi.preload}", "PLAIT_MPI_REPORT=1", mpi.folder / "unmodified", "datatypes")
    assert "0 on one host, 1 across hosts" in done.stderr and report_of(done)["Alltoall", "Plait"] == 22


def test_an_installation_that_was_moved(mpi, tmp_path):
    succeeded(
        subprocess.run(
            ["cmake", "--install", BUILD, "--prefix", tmp_path / "first"], capture_output=True, text=True
        )
    )
    prefix = (tmp_path / "first").rename(tmp_path / "moved")
    libraries = next(prefix.rglob("libplait.so")).parent
    own = libraries / "plait" / "mpi" / mpi.name
    assert (libraries / "libplait_mpi.so").is_file() and (libraries / "libplait_comm_mpi.so").is_file()
    (tmp_path / "main.c").write_text(
        "#include <plait/mpi.h>\nint main(void) {\n"
        "    PlaitComm *comm = NULL;\n    int sum = 3;\n    MPI_Init(NULL, NULL);\n"
        "    if (plait_comm_init_mpi(MPI_COMM_WORLD, 0, &comm)) return 1;\n"
        "    if (plait_comm_all_reduce(comm, &sum, &sum, 1, PLAIT_I32, PLAIT_SUM)) return 1;\n"
        "    MPI_Finalize();\n    plait_comm_free(comm);\n    return sum != 6;\n}\n"
    )
    links = [
        f"-L{own}",
        f"-L{libraries}",
        f"-Wl,-rpath,{own}:{libraries}",
        "-lplait_comm_mpi",
        "-lplait_comm",
    ]
    program = mpi.compile([tmp_path / "main.c", *links], tmp_path / "main", f"-I{prefix}/include")
    mpi.ok(2, program, env=APART)
