"""What the command and Python do with DaCe's own files and objects, beyond what IR text can show."""

import gzip
import os
from pathlib import Path

import numpy as np
import pytest

from conftest import BUILD
from sdfg_programs import VERSIONS, files_of, run_with_dace


@pytest.fixture
def steps():
    return files_of("time_steps", "simplified", "2")


def run_time_sizes(plait, *arguments):
    lines = plait.ok("opt", *arguments).stdout.splitlines()
    return "".join(line.removeprefix("sizes ") for line in lines if line.startswith("sizes "))


def test_inputs_pin_the_sizes_that_do_not_only_lead(plait, steps):
    assert run_time_sizes(plait, steps.sdfg) == "M, N"
    assert run_time_sizes(plait, steps.sdfg, "-i", steps.inputs) == "N"
    assert run_time_sizes(plait, steps.sdfg, "-DN=9") == "M"


def test_symbols_may_be_inferred_or_defined(plait, steps):
    with np.load(steps.inputs) as stored:
        arrays = {name: stored[name] for name in "uv"}
    steps.check(plait.run(steps.sdfg, arrays, defines={"STEPS": 5}, target="cpu"))
    assert "the symbol 'STEPS' is missing" in plait.run_fails(steps.sdfg, arrays)
    assert "as N = 1 from -D" in plait.run_fails(steps.sdfg, arrays, defines={"N": 1})


def test_the_content_decides_and_every_command_takes_it(plait, steps):
    text = gzip.decompress(steps.sdfg.read_bytes()).decode().replace("},", "},\r\n")
    path = plait.write(text.encode("utf-16"), "named.plait")
    assert plait.ok("check", path).stdout == "ok\n"
    assert "kernel" in plait.ok("explain", path).stdout
    assert all(each["ok"] for each in plait.json("bench", path, "--check", "--repeat", 1)["checks"])
    assert "CMakeLists.txt" in plait.json("build", path, "-o", "out")["files"]
    assert "no gradients" in plait.fails("run", path, "--grad", status=2)


def test_its_ir_text_runs_as_it_does(plait, steps):
    with np.load(steps.inputs) as stored:
        steps.check(plait.run(plait.ok("opt", steps.sdfg).stdout, dict(stored), target="cpu"))


def assert_dealt_out(b, ranks):
    for rank in range(ranks):
        assert b[rank].tolist() == [2 * at if at % ranks == rank else -1 for at in range(7)]


SPREAD = {"a": np.arange(7.0), "b": np.full(7, -1.0)}


def test_ranks_share_a_map_that_is_scheduled_for_mpi(plait, target):
    path = files_of("over_ranks", "simplified", "2").sdfg
    assert_dealt_out(plait.run(path, SPREAD, "-n", 3, target=target)["b"], 3)
    assert_dealt_out([plait.run(path, SPREAD, target=target)["b"]], 1)


def test_so_do_the_processes_of_mpiexec(plait, mpi):
    path, output = files_of("over_ranks", "simplified", "2").sdfg, plait.folder / "out.npz"
    cache = {"PLAIT_CACHE_DIR": plait.env["PLAIT_CACHE_DIR"]}
    done = mpi.run(2, plait.command, "run", path, "-i", plait.save(SPREAD), "-o", output, env=cache)
    assert done.returncode == 0, done.stderr
    assert_dealt_out(np.load(output)["b"], 2)


@pytest.mark.parametrize("version", VERSIONS)
def test_python_takes_daces_objects(version, tmp_path, cache_folder):
    env = {"PYTHONPATH": str(BUILD / "python"), "PLAIT_CACHE_DIR": str(cache_folder)}
    if sanitizer := (BUILD / "python" / "preload.txt").read_text().strip():
        options = f"{os.environ.get('ASAN_OPTIONS', '')}:detect_leaks=0"
        env |= {"LD_PRELOAD": f"{sanitizer} libstdc++.so.6", "ASAN_OPTIONS": options}
    run_with_dace(version, Path(__file__).with_name("live_calls.py"), folder=tmp_path, env=env)
