"""The choice of algorithm: by the simulator, by name, and from `plait tune`."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from rank_support import ALGORITHMS, LIBRARY


@pytest.fixture
def path(plait, tmp_path):
    """The tuning file, which is this test's own."""
    plait.env["PLAIT_TUNING"] = str(tmp_path / "folder" / "tuning.json")
    return tmp_path / "folder" / "tuning.json"


def choice(plait, size, kind="allreduce", ranks=2, **env):
    return plait.json("run", "--collective", kind, "-n", ranks, "--bytes", size, env=env)["algorithm"]


def tune(plait, size, kind="allreduce", ranks=2):
    return plait.json("tune", "--collective", kind, "-n", ranks, "--bytes", size)


def hand_tuned(plait, path, change=lambda job: None):
    """A file that gives calls of 1 to 4 KiB to an algorithm that the simulator never takes for two ranks."""
    tune(plait, 8)
    content = json.loads(path.read_text())
    (job,) = content["jobs"]
    job["choices"] = [
        {"collective": "allreduce", "min_bytes": 1025, "max_bytes": 4096, "algorithm": "binomial_allreduce"}
    ]
    change(job)
    path.write_text(json.dumps(content, indent=2))


def test_names_override_the_simulator_and_the_file(plait, path):
    hand_tuned(plait, path)
    named = {"PLAIT_ALGORITHM": "bruck_allgather, hierarchical_allreduce"}
    assert choice(plait, "2K", **named) == "hierarchical_allreduce"
    assert choice(plait, "2K", "allgather", **named) == "bruck_allgather"
    assert choice(plait, "2K", "alltoall", **named) == choice(plait, "2K", "alltoall")
    assert (
        plait.json("run", LIBRARY, "-e", "ring_allreduce", "-n2", env=named)["algorithm"] == "ring_allreduce"
    )


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ("ring", "names 'ring', but the library's algorithms are ring_allreduce,"),
        ("ring_reduce,binomial_reduce", "both"),
    ],
)
def test_wrong_names(plait, names, message):
    error = plait.fails("run", "--collective=allreduce", "-n3", env={"PLAIT_ALGORITHM": names}, status=2)
    assert message in error and error.count("error:") == 1


def test_the_file_serves_its_sizes(plait, path):
    hand_tuned(plait, path)
    taken = [choice(plait, size) == "binomial_allreduce" for size in (1024, 1028, 4096, 4100)]
    assert taken == [False, True, True, False]
    assert choice(plait, "2K", PLAIT_TUNING="off") != "binomial_allreduce"


@pytest.mark.parametrize("key", ["processor", "ranks", "hosts", "crowded"])
def test_the_file_serves_only_its_own_kind_of_job(plait, path, key):
    hand_tuned(plait, path, lambda job: job.update({key: not job[key] if key == "crowded" else job[key] * 2}))
    assert choice(plait, "2K") != "binomial_allreduce"


def test_tuning_is_kept_in_the_cache_and_used(plait, tmp_path):
    plait.env.update(PLAIT_CACHE_DIR=str(tmp_path / "cache"), PLAIT_TUNING="")
    simulated = {size: choice(plait, size) for size in (2048, 4096)}
    result = plait.json("tune", "-n2", "--collective=allreduce", "--min-bytes=2K", "--max-bytes=4K")
    assert result["path"] == str(tmp_path / "cache" / f"user-{os.geteuid()}" / "tuning.json")
    assert {size["bytes"]: size["simulated"] for size in result["sizes"]} == simulated
    assert result["changed"] == sum(size["chosen"] != size["simulated"] for size in result["sizes"])
    for size in result["sizes"]:
        assert set(size["seconds"]) == {name for name, kind in ALGORITHMS.items() if kind == "allreduce"}
        assert size["seconds"][size["chosen"]] <= 1.05 * min(size["seconds"].values())
        assert choice(plait, size["bytes"]) == size["chosen"]


def test_without_a_collective_all_with_a_choice_are_tuned(plait, path):
    printed = plait.ok("tune", "-n2", "--bytes=64").stdout
    assert "of 6 sizes" in printed and printed.endswith(f"Wrote {path}\n")
    tuned = {each["collective"] for each in json.loads(path.read_text())["jobs"][0]["choices"]}
    assert tuned == set(ALGORITHMS.values()) - {"gather", "scatter"}


def test_runs_that_finish_together_keep_each_others_choices(plait, path):
    hand_tuned(plait, path)
    runs = [(kind, ranks) for kind in ("broadcast", "reduce", "allreduce") for ranks in (1, 2)]
    with ThreadPoolExecutor(len(runs)) as pool:
        list(pool.map(lambda run: tune(plait, 64, *run), runs))
    jobs = json.loads(path.read_text())["jobs"]
    kept = [(each["collective"], job["ranks"], each["max_bytes"]) for job in jobs for each in job["choices"]]
    assert sorted(kept) == sorted([("allreduce", 2, 4096)] + [(*run, 64) for run in runs])
    assert os.listdir(path.parent) == [path.name]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"plait_tuning": 1', '"plait_tuning": 2', "newer Plait"),
        ('"hosts": 1', '"hosts": ]', "not valid JSON"),
        ('"hosts": 1', '"hosts": "1"', "whole number"),
        ("binomial_allreduce", "magic\\u001b", "'magic?', which is no allreduce of the library"),
        ("binomial_allreduce", "ring_allgather", "which is no allreduce"),
        ('"allreduce"', '"custom"', "standard collective"),
        ("4096", "-1", "number of bytes"),
    ],
)
def test_a_damaged_file_is_an_error_with_a_way_out(plait, path, old, new, message):
    hand_tuned(plait, path)
    line = path.read_text().split(old)[0].count("\n") + 1
    path.write_text(damaged := path.read_text().replace(old, new))
    for command in ("run", "tune"):
        error = plait.fails(command, "--collective=allreduce", "-n2")
        assert error.startswith(f"{path}:{line}:") and message in error and "delete this file" in error
    assert path.read_text() == damaged


@pytest.mark.parametrize(
    ("words", "env", "message"),
    [
        ("tune", {}, "give a number of ranks"),
        ("tune f.plait", {}, "cannot tune a function"),
        ("tune f.plait -e f --grad -D n=4", {}, "cannot tune a function"),
        ("tune -n 2", {"PLAIT_TUNING": "off"}, "no file to tune"),
    ],
)
def test_wrong_usage(plait, words, env, message):
    assert message in plait.fails(*words.split(), env=env, status=2)


def test_a_job_on_several_hosts_has_its_own_entry(plait, path, mpi):
    env = {"PLAIT_TUNING": str(path), "PLAIT_SHARED_MEMORY": "0"}
    done = mpi.run(2, plait.command, "tune", "--collective=reduce", "--bytes=64", env=env)
    assert done.returncode == 0 and "2 ranks on 2 hosts" in done.stdout, done.stderr
    assert [job["hosts"] for job in json.loads(path.read_text())["jobs"]] == [2]
