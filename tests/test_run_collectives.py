"""`plait run` and `plait bench` on collectives, against NumPy."""

import numpy as np
import pytest

from rank_support import (
    ALGORITHMS,
    LIBRARY,
    REDUCERS,
    ROOTED,
    assert_same,
    expected,
    input_for,
    run_collective,
)

KINDS = sorted(set(ALGORITHMS.values()))
AWKWARD_COUNTS = (1, 7, 1021, 0, 20011, 3, 257, 4099)
SCAN = """
collective scan: custom(inputs = 1, outputs = 2) {
    for rank in 0..ranks { chunk(rank, input, 0).copy(rank, output, 1) }
    for rank in 1..ranks {
        sum = chunk(rank - 1, input, 0).copy(rank, output, 0)
        if rank > 1 { sum.reduce(chunk(rank - 1, output, 0)) }
        expect(sum, [chunk(before, input, 0) for before in 0..rank])
    }
}

collective pass_half: custom(inputs = 2, inplace = true) {
    for rank in 0..ranks {
        expect(chunk(rank, input, 0).copy((rank + 1) % ranks, input, 1), chunk(rank, input, 0))
    }
}
"""


# ---- run ----


@pytest.mark.parametrize("name", ALGORITHMS)
def test_every_algorithm_of_the_library(plait, name):
    kind = ALGORITHMS[name]
    for ranks in range(2, 9):
        turn = ranks + list(ALGORITHMS).index(name)
        given = input_for(kind, ranks, AWKWARD_COUNTS[turn % len(AWKWARD_COUNTS)])
        root = turn * 5 // 2 % ranks if kind in ROOTED else 0
        got = run_collective(plait, given, LIBRARY, "-e", name, "-n", ranks, "--root", root)
        assert_same(got, expected(kind, given, root=root), (ranks, root))


def test_every_valid_file_of_the_corpus(plait, corpus):
    tried = 0
    for path in sorted((corpus / "valid").glob("*.xml")):
        proof = plait.json("check", path)["proofs"][0]
        if (kind := proof["collective"]) == "custom":
            continue
        large = 70001 // proof["ranks"]
        for count in (5, large) if proof["ranks"] <= 8 else (large,):
            given = input_for(kind, proof["ranks"], count)
            assert_same(run_collective(plait, given, path), expected(kind, given), (path.name, count))
        tried += 1
    assert tried > 30


@pytest.mark.parametrize("kind", KINDS)
def test_the_automatic_choice_keeps_trailing_axes(plait, kind):
    for ranks in (1, 3):
        given = input_for(kind, ranks, 2, trailing=(5, 3), dtype=np.int16)
        assert_same(run_collective(plait, given, "--collective", kind, "-n", ranks), expected(kind, given))


@pytest.mark.parametrize("dtype", ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"])
def test_types_and_reductions(plait, dtype):
    given = np.random.default_rng(1).integers(0, 9 if dtype != "?" else 2, (3, 77)).astype(dtype)
    for op in REDUCERS:
        got = run_collective(plait, given, "--collective=allreduce", "-n3", "--op", op)
        assert_same(got, expected("allreduce", given, op), op)


def test_average_bf16_and_scalars(plait):
    given = np.array([1, 2.001, 3, 4], np.float32)
    got = run_collective(plait, given, "--collective=allreduce", "-n4", "--op=avg", "--type=bf16")
    assert_same(got, np.full(4, 2.5, np.float32))
    assert_same(run_collective(plait, given, "--collective=allgather", "-n4"), np.tile(given, (4, 1)))


def test_custom_collectives(plait):
    source, given = plait.write(SCAN), input_for("custom", 4, 6, trailing=(3,))
    got = run_collective(plait, given, source, "-e", "scan", "-n", 4)
    assert_same(got, np.concatenate([given.cumsum(0, np.int32) - given, given], axis=1))
    got = run_collective(plait, given, source, "-e", "pass_half", "-n", 4)
    assert_same(got, np.concatenate([given[:, :3], np.roll(given[:, :3], 1, 0)], axis=1))


def test_every_target_uses_the_communicator(plait, target):
    given = input_for("allreduce", 2, 9)
    got = run_collective(
        plait, given, LIBRARY, "-e", "ring_allreduce", "-n", 2, "--target", target, "--instances=2"
    )
    assert_same(got, expected("allreduce", given))


def test_random_input_follows_the_seed(plait):
    def gathered(*flags):
        plait.ok("run", "--collective=allgather", "-n3", "--bytes=120", "--type=f64", *flags, "-o", "out.npz")
        return np.load(plait.folder / "out.npz")["output"]

    first = gathered()
    assert first.shape == (3, 15) and len(set(first[0])) == 15 and (first == first[0]).all()
    assert (gathered("--seed=0") == first).all() and not np.isin(gathered("--seed=1"), first).any()
    result = plait.json("run", LIBRARY, "-e", "ring_allreduce", "-n", 2)
    assert (result["ranks"], result["algorithm"], result["outputs"][0]["shape"]) == (
        2,
        "ring_allreduce",
        [2, 1024],
    )
    assert plait.ok("run", LIBRARY, "-e", "ring_allreduce", "-n", 4).stdout.count("output") == 1


@pytest.mark.parametrize(
    ("arrays", "flags", "message"),
    [
        ({"x": np.ones((2, 4))}, [], "the array 'input' is missing; there is x"),
        (
            {"input": np.ones((3, 4))},
            [],
            "'input' is f64[3, 4], but its first axis is for the ranks, and must be 2",
        ),
        ({"input": np.float32(1)}, [], "first axis"),
        ({"input": np.ones((2, 3, 2))}, [], "second axis, which must be a multiple of 2"),
        ({"input": np.ones((2, 4))}, ["--type=i32"], "has type f64, but --type wants i32"),
        ({"input": np.array([["a", "b"]] * 2)}, [], "input"),
    ],
)
def test_wrong_arrays(plait, arrays, flags, message):
    path = plait.save(arrays)
    error = plait.fails("run", "--collective=reducescatter", "-n2", "-i", path, *flags, "-o", "out.npz")
    assert error.startswith(f"{path}: error: ") and message in error
    assert not (plait.folder / "out.npz").exists()


def test_a_wrong_collective_does_not_run(plait):
    source = plait.write("collective lazy: allreduce(inplace = true) { chunk(0, input, 0).copy(1) }")
    for command in ("run", "bench"):
        done = plait(command, source, "-n", 2)
        assert (done.returncode, done.stdout) == (1, "") and "error:" in done.stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("run --collective allreduce", "give a number of ranks"),
        ("run --collective allreduce -n 257", "at most 256"),
        ("run --collective custom -n 2", "one of allreduce,"),
        ("run --collective allreduce -n 2 --type f128", "one of bool,"),
        ("run --collective allreduce -n 2 --op xor", "one of sum,"),
        ("run --collective allreduce -n 2 --op average --type bool", "average"),
        ("run --collective allgather -n 2 --op max", "reduces nothing"),
        ("run --collective allreduce -n 2 --root 1", "allreduce has none"),
        ("run --collective reduce -n 2 --root 2", "from 0 to 1"),
        ("run --collective allreduce -n 2 --grad", "--grad is for functions"),
        ("run --collective allreduce -n 2 --instances 2", "the algorithm of a file"),
        ("run --collective allreduce -n 2 --target msccl", "not 'msccl'"),
        ("run f.plait --collective allreduce -n 2", "no file"),
        ("run f.plait -n 2 --op max", "--op is for collectives"),
        ("bench --collective allgather -n 4 --max-bytes 8", "too few"),
        ("bench --collective allreduce -n 2 --min-bytes 2K --max-bytes 1K", "above"),
        ("bench --collective allreduce -n 2 --bytes 2K --max-bytes 4K", "not both"),
    ],
)
def test_wrong_usage(plait, words, message):
    plait.write("fn same(x: f32[B]) -> (y: f32[B]) { y = x }", "f.plait")
    error = plait.fails(*words.split(), status=2)
    assert message in error and error.count("error:") == 1


# ---- bench ----


def test_the_table(plait):
    flags = ("--collective=allreduce", "-n2", "--min-bytes=16K", "--max-bytes=64K", "--repeat=2", "--op=max")
    lines = plait.ok("bench", *flags).stdout.splitlines()
    heading = "# size count type redop root" + " time algbw busbw #wrong" * 2 + " algorithm"
    assert heading in [" ".join(line.split()) for line in lines]
    rows = [line.split() for line in lines if not line.startswith("#")]
    assert [row[:5] for row in rows] == [
        [str(4 * n), str(n), "f32", "max", "-1"] for n in (4096, 8192, 16384)
    ]
    for size, *_, time, algbw, _, wrong, _, _, _, wrong_in_place, name in rows:
        assert float(algbw) == pytest.approx(int(size) / float(time) / 1e3, rel=0.02, abs=0.01)
        assert (wrong, wrong_in_place, ALGORITHMS[name]) == ("0", "0", "allreduce")
    assert lines[-2] == "# Out of bounds values : 0 OK" and lines[-1].startswith("# Avg bus bandwidth")


@pytest.mark.parametrize("buffers", [[], ["--own-buffers"]])
@pytest.mark.parametrize("kind", KINDS)
def test_results_and_bus_bandwidth(plait, kind, buffers):
    root = ["--root=2"] if kind in ROOTED else []
    result = plait.json(
        "bench", "--collective", kind, "-n3", "--max-bytes=256K", "--repeat=1", *root, *buffers
    )
    factor = {"allreduce": 4 / 3, "broadcast": 1, "reduce": 1}.get(kind, 2 / 3)
    shares = 3 if factor == 2 / 3 else 1
    timings = [size[placement] for size in result["sizes"] for placement in ("out_of_place", "in_place")]
    assert all(size["bytes"] == 4 * shares * size["count"] > 0 for size in result["sizes"])
    assert all(
        each["wrong"] == 0 and each["busbw"] == pytest.approx(factor * each["algbw"]) for each in timings
    )
    assert result["average_busbw"] == pytest.approx(np.mean([each["busbw"] for each in timings]))


@pytest.mark.parametrize("type_name", ["bool", "i8", "u64", "f16", "bf16", "f64"])
def test_the_check_holds_in_every_type(plait, type_name):
    for op in [*REDUCERS, "average"][: 4 if type_name == "bool" else 5]:
        flags = (
            "-e",
            "ring_reducescatter",
            "-n7",
            "--bytes=70K",
            "--repeat=1",
            "--type",
            type_name,
            "--op",
            op,
        )
        assert plait.json("bench", LIBRARY, *flags)["wrong"] == 0


def test_a_custom_collective_is_timed_but_not_checked(plait):
    result = plait.json("bench", plait.write(SCAN), "-e", "scan", "-n", 2, "--bytes", "1K")
    (size,) = result["sizes"]
    assert size["out_of_place"]["seconds"] > 0
    assert (size["count"], size["in_place"], size["out_of_place"]["wrong"], result["wrong"]) == (
        128,
        None,
        None,
        None,
    )


def test_buffers_beyond_memory_are_refused(plait):
    assert "out of memory" in plait.fails("bench", "--collective=allreduce", "-n2", "--bytes=100T", status=3)
