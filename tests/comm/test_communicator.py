"""The communicator on one host: results, disagreements, and ranks that stall, leave or are killed.

The scenarios are in the C files beside this one. Those on threads are also the check under ThreadSanitizer.
"""

import csv
import os
import random
import resource
import secrets
import subprocess
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest

from conftest import BUILD, HANG_SECONDS, require_tool

PROGRAM = BUILD / "tests" / "comm" / "comm_scenario"
BAD_USAGE, RANK_FAILED = 2, 4
ALLREDUCE, ALLGATHER, BROADCAST, REDUCE = 0, 1, 4, 5
KILLS = int(os.environ.get("PLAIT_KILLS", "100"))


@pytest.fixture(autouse=True)
def _no_tuning(monkeypatch, tmp_path):
    monkeypatch.setenv("PLAIT_CACHE_DIR", str(tmp_path))


@pytest.fixture(params=["threads", "processes"])
def kind(request):
    return request.param


def run(*arguments):
    command = [PROGRAM, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=HANG_SECONDS, check=False)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def reports(text):
    """Each rank's status and message."""
    lines = (line.split(" ", 2) for line in text.splitlines())
    return {int(rank): (int(status), message) for rank, status, message in lines}


@pytest.fixture
def start():
    """Starts one rank as a process of its own, and kills it after the test."""
    started = []

    def start_rank(job, rank, ranks, *scenario, within=(), **options):
        command = [*within, PROGRAM, f"{job}:{rank}", str(ranks), *scenario]
        started.append(
            subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)
        )
        return started[-1]

    yield start_rank
    for process in started:
        process.kill()
        process.communicate()


# ---- Results ----


@pytest.mark.parametrize("ranks", range(1, 9))
def test_every_library_algorithm(kind, ranks):
    run(kind, ranks, "library")


def test_every_valid_file_of_a_standard_collective(corpus):
    with (corpus / "MANIFEST.tsv").open() as manifest:
        paths = [
            corpus / row["file"]
            for row in csv.DictReader(manifest, delimiter="\t")
            if row["expected"] == "ok"
        ]
    roots = {path: ElementTree.parse(path).getroot() for path in paths}
    standard = [path for path in paths if roots[path].get("coll") != "custom"]
    assert len(standard) > 30
    for path in standard:
        run("processes", roots[path].get("ngpus"), "files", path)


@pytest.mark.parametrize("ranks", [2, 3, 8])
def test_ranks_choose_placement_and_buffers_for_themselves(kind, ranks):
    run(kind, ranks, "mixed", 400)


@pytest.mark.parametrize("ranks", [2, 5, 8])
@pytest.mark.parametrize("scenario", ["groups", "same_bits", "heap"])
def test_scenario(kind, ranks, scenario):
    run(kind, ranks, scenario)


@pytest.mark.parametrize("ranks", [2, 3])
def test_long_buffers_with_an_awkward_count(ranks):
    run("processes", ranks, "lengthy")


@pytest.mark.parametrize("thread", ["0", "1"])
def test_queued_calls_run_in_order(kind, thread, monkeypatch):
    monkeypatch.setenv("PLAIT_COMM_THREAD", thread)
    run(kind, 3, "queued")


@pytest.mark.parametrize("buffers", ["private", "own"])
def test_more_elements_than_an_int_holds(buffers):
    if os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE") < 7 << 30:
        pytest.skip("needs 7 GiB of memory")
    run("processes", 2, "huge", buffers)


def test_two_jobs_do_not_meet(start):
    jobs = [secrets.token_hex(), secrets.token_hex()]
    ranks = [
        start(job, rank, 2, "mixed", str(200 + 50 * at)) for rank in (1, 0) for at, job in enumerate(jobs)
    ]
    assert [rank.wait(HANG_SECONDS) for rank in ranks] == [0] * 4


# ---- Faults ----


@pytest.mark.parametrize("ranks", [2, 5])
@pytest.mark.parametrize("buffers", ["private", "own"])
@pytest.mark.parametrize(
    ("collective", "count", "field", "value", "words"),
    [
        (ALLREDUCE, 100, "count", 101, "called allreduce (sum) of 101 f32"),
        (ALLREDUCE, 100, "count", 0, "called allreduce (sum) of 0 f32"),
        (ALLREDUCE, 2, "count", 200000, "of 200000 f32"),
        (ALLREDUCE, 100, "type", 3, "of 100 i32"),
        (ALLREDUCE, 100, "reduction", 3, "allreduce (max)"),
        (ALLREDUCE, 100, "collective", ALLGATHER, "called allgather of 100 f32"),
        (ALLREDUCE, 100, "algorithm", "double_binary_tree_allreduce", "different algorithms"),
        (BROADCAST, 100, "root", 1, "with root 1"),
        (BROADCAST, 100, "count", 50, "broadcast of 50"),
        (REDUCE, 100, "collective", BROADCAST, "called broadcast"),
    ],
)
def test_all_ranks_hear_of_a_disagreement(kind, ranks, buffers, collective, count, field, value, words):
    heard = reports(run(kind, ranks, "differ", buffers, collective, count, field, value))
    assert sorted(heard) == list(range(ranks))
    for status, message in heard.values():
        assert status == BAD_USAGE and words in message and str(ranks - 1) in message


@pytest.mark.parametrize(
    ("field", "value", "words"),
    [
        ("input", 0, "input is NULL"),
        ("input", 4, "overlap"),
        ("type", 99, "no such element type"),
        ("count", -1, "negative"),
    ],
)
def test_a_wrong_argument_on_one_rank_hangs_no_other(kind, field, value, words):
    heard = reports(run(kind, 3, "differ", "private", ALLREDUCE, 100, field, value))
    assert heard[2][0] == BAD_USAGE and words in heard[2][1]
    assert heard[0] == heard[1] == (RANK_FAILED, f"rank 2 failed: {heard[2][1]}")


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ("stall", "timed out after 0.2 s: rank 3 has not begun call 2"),
        ("leave", "rank 3 has freed its communicator, and the others go on"),
        ("abort", "rank 3 aborted: 100% out of patience"),
    ],
)
def test_a_deserter_is_named(kind, how, message):
    heard = reports(run(kind, 4, "desert", how))
    assert [heard[rank] for rank in range(3)] == [(RANK_FAILED, message)] * 3


def litter(job):
    return set(os.listdir("/dev/shm")), job in Path("/proc/net/unix").read_text()


def test_random_kills_leave_no_hang_and_no_litter(start):
    chance = random.Random(1)
    for _ in range(KILLS):
        job, count = secrets.token_hex(16), chance.randint(2, 5)
        before = litter(job)
        ranks = [start(job, rank, count, "endless") for rank in range(count)]
        assert [rank.stdout.readline() for rank in ranks] == ["running\n"] * count
        time.sleep(chance.uniform(0, 0.03))
        victim = chance.randrange(count)
        everyone = chance.random() < 0.1
        for rank in ranks if everyone else [ranks[victim]]:
            rank.kill()
        deadline = time.monotonic() + 2
        outputs = [rank.communicate(timeout=max(deadline - time.monotonic(), 0.01))[0] for rank in ranks]
        if not everyone:
            expected = (RANK_FAILED, f"rank {victim} (process {ranks[victim].pid}) has died")
            assert reports("".join(outputs)) == {rank: expected for rank in range(count) if rank != victim}
        assert litter(job) == before


def test_a_death_is_seen_where_ranks_have_the_same_process_id(start):
    """As in containers that share a network: each rank is the first process of its own namespace."""
    apart = [require_tool("unshare"), "--pid", "--kill-child"]
    if subprocess.run([*apart, "true"], capture_output=True, check=False).returncode:
        pytest.skip("needs the right to make process namespaces")
    job = secrets.token_hex(16)
    ranks = [start(job, rank, 2, "endless", within=apart) for rank in range(2)]
    assert [rank.stdout.readline() for rank in ranks] == ["running\n"] * 2
    ranks[1].kill()
    assert reports(ranks[0].communicate(timeout=2)[0]) == {0: (RANK_FAILED, "rank 1 (process 1) has died")}


@pytest.mark.parametrize(
    ("members", "words"),
    [
        ([(0, 3), (1, 3)], "timed out after 1 s: rank 2 has not joined"),
        ([(1, 2)], "timed out after 1 s: rank 0 has not joined"),
        ([(0, 2), (1, 3)], "rank 0 expects 2 ranks, and rank 1 expects 3"),
        ([(0, 3), (1, 3), (1, 3)], "two ranks joined as rank 1"),
    ],
)
def test_a_job_that_cannot_form_says_why(start, monkeypatch, members, words):
    monkeypatch.setenv("PLAIT_TIMEOUT", "1")
    job = secrets.token_hex(16)
    for rank in [start(job, rank, ranks, "heap") for rank, ranks in members]:
        assert words in rank.communicate(timeout=HANG_SECONDS)[1]


def test_a_limit_on_file_size_is_explained(start):
    rank = start(
        "limited", 0, 1, "heap", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 30,) * 2)
    )
    assert "ulimit -f unlimited" in rank.communicate(timeout=HANG_SECONDS)[1]
