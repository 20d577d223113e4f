"""Programs built on functions with collectives: generated code, and the example that trains."""

import re
import subprocess

import numpy as np
import pytest

from conftest import BUILD, HANG_SECONDS, ROOT, require_tool

COMBINE = ROOT / "examples" / "combine.plait"
SANITIZERS = re.search(r"^PLAIT_SANITIZE:\w+=(.*)", (BUILD / "CMakeCache.txt").read_text(), re.M)[1]
FLAGS = ["-Wall", "-Wextra", "-Werror", *([f"-fsanitize={SANITIZERS}"] if SANITIZERS else [])]


def finished(*command, status=0, env=None):
    done = subprocess.run(
        [str(part) for part in command], capture_output=True, text=True, timeout=HANG_SECONDS, env=env
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    finished(require_tool("cmake"), "--install", BUILD, "--prefix", folder)
    return folder


def sample_of(plait, prefix, source, entry, *flags):
    folder = plait.folder / "generated"
    plait.ok("build", plait.write(source), "-e", entry, "-o", folder, *flags)
    settings = [f"-DCMAKE_PREFIX_PATH={prefix}", f"-DCMAKE_C_FLAGS={' '.join(FLAGS)} -pedantic"]
    finished("cmake", "-S", folder, "-B", folder / "build", *settings)
    finished("cmake", "--build", folder / "build")
    return next((folder / "build").glob("*_sample"))


def filled(*shape, shift=0):
    return (((np.arange(np.prod(shape)) + shift) * 37 % 101 + 1) / 128).reshape(shape)


@pytest.mark.parametrize("target", ["c", "cpu"])
def test_the_sample_starts_its_ranks(plait, prefix, target):
    sample = sample_of(plait, prefix, COMBINE, "combine", "-n", 3, "-DC=4096", "--target", target, "--grad")
    for rows, thread in [(1, "0"), (101, "0"), (101, "1")]:
        x = sum(filled(rows, 4096, shift=rank) for rank in range(3)) + filled(rows, 4096)
        y = filled(4096) * x / np.sqrt((x * x).mean(axis=1, keepdims=True) + 1e-5)
        printed = finished(sample, rows, env={**plait.env, "PLAIT_COMM_THREAD": thread}).stdout
        (found,) = re.findall(r"^y sums to (.*)", printed, re.M)
        assert float(found) == pytest.approx(y.sum(), rel=1e-5)


def test_a_check_that_fails_on_one_rank_ends_every_rank(plait, prefix):
    """The names are also those of the communicator's API and of the generated code."""
    source = """fn plait_comm(comm: f32[B], this_rank: f32[N]) -> (peers: replicated f32[B]) {
        picked[b] = this_rank[i32(comm[b] * 10)]
        peers = all_reduce(picked)
    }"""
    sample = sample_of(plait, prefix, source, "plait_comm", "-n", 2, "--target", "c")
    assert "peers sums to" in finished(sample, 1, 3, env=plait.env).stdout
    done = finished(sample, 1, 2, status=1, env=plait.env)
    assert done.stderr.count("subscript 2 is out of range") == 2 and not done.stdout


def test_code_without_collectives_needs_no_communicator(plait):
    source = plait.write("fn twice(x: f32[B]) -> (y: f32[B]) { y = 2 * x }")
    plait.ok("build", source, "-n", 2, "-o", "with")
    plait.ok("build", source, "-o", "without")
    for path in (plait.folder / "without").iterdir():
        assert path.read_text() == (plait.folder / "with" / path.name).read_text()


@pytest.mark.parametrize("target", ["c", "cpu"])
def test_data_parallel_training_lowers_the_loss(plait, target):
    program = plait.folder / "train"
    library = [f"-I{ROOT / 'include'}", f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-lplait"]
    finished(require_tool("cc"), *FLAGS, ROOT / "examples" / "train_data_parallel.c", *library, "-o", program)
    printed = finished(program, ROOT / "examples" / "data_parallel_mhc.plait", target, env=plait.env).stdout
    losses = [float(loss) for loss in re.findall(r"loss (.*)", printed)]
    assert len(losses) == 6 and losses == sorted(losses, reverse=True) and losses[-1] < losses[0] / 4
    batches, weights = zip(*re.findall(r"x\[0\] = (.*), phi\[0\] = (.*)", printed), strict=True)
    assert len(batches) == len(set(batches)) == 2 and len(set(weights)) == 1
