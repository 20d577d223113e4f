"""The command on what has an interface: where symbols come from, what it writes, and what it refuses."""

import gzip

import numpy as np
import pytest

from interface_plans import AXPY, COUNTS, PLACE, STRIDED, TOTAL

X = np.arange(12.0).reshape(3, 4)
INPUTS = {"a": 2, "steps": 1, "x": X, "y": -X}


def without(*names):
    return {name: value for name, value in INPUTS.items() if name not in names}


def test_every_array_is_written_back_and_results_start_as_zeros(plait, target):
    got = plait.run(AXPY, {**INPUTS, "M": 3, "N": np.uint16(4)}, target=target)
    assert sorted(got) == ["__return", "x", "y"]
    np.testing.assert_array_equal(got["x"], X)
    np.testing.assert_array_equal(got["y"], X + 1)
    assert got["__return"].tolist() == [10, 26, 42, 0]


def test_values_come_from_defines_too_and_need_no_note(plait):
    arguments = plait.arguments(AXPY, without("a", "steps"), defines={"a": 0.5, "steps": 7, "N": 4})
    assert plait.ok("run", *arguments, "-o", "out.npz").stderr == ""
    np.testing.assert_array_equal(np.load(plait.folder / "out.npz")["y"], 7 - X / 2)


@pytest.mark.parametrize(
    ("inputs", "defines", "message"),
    [
        ({**INPUTS, "N": 5}, {}, "wants [3, 5], as N = 5 is given"),
        ({**INPUTS, "y": X[:2]}, {}, "as M = 3 from 'x'"),
        (INPUTS, {"M": 2}, "M = 2 from -D"),
        (INPUTS, {"steps": 2}, "steps = 1 is given, but steps = 2 from -D"),
        ({**INPUTS, "M": -3}, {}, "'M' is a size, so it must be 0 or more, not -3"),
        ({**INPUTS, "steps": 256}, {}, "'steps' is u8, which does not hold 256"),
        ({**INPUTS, "steps": -1}, {}, "does not hold -1"),
        ({**INPUTS, "steps": 1.5}, {}, "does not hold 1.5"),
        (
            {**INPUTS, "x": np.ones((1, 200)), "y": np.ones((1, 200))},
            {},
            "'N' is i8, which does not hold 200",
        ),
        ({**INPUTS, "a": [1.0, 2.0]}, {}, "'a' has shape [2], but it is a scalar"),
        ({**INPUTS, "x": X.astype(int)}, {}, "has type i64, but f64 is wanted"),
        (without("a"), {}, "the scalar 'a' is missing"),
        (without("steps"), {}, "the symbol 'steps' is missing"),
        (without("y"), {}, "the array 'y' is missing"),
    ],
)
def test_inputs_that_disagree_are_refused(plait, inputs, defines, message):
    assert message in plait.run_fails(AXPY, inputs, "-o", "out.npz", defines=defines)
    assert not (plait.folder / "out.npz").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("run --grad", "an SDFG has no gradients"),
        ("run -DQ=1", "no free symbol or scalar 'Q'; it has M, N, a, steps"),
        ("run -DN=four", "must be a number"),
        ("run -DN=-1", "0 or more"),
        ("run -DN=128", "does not hold 128"),
        ("run -e g", "there is no entry 'g'"),
        ("explain --dot", "imported as a plan"),
    ],
)
def test_wrong_usage(plait, words, message):
    assert message in plait.fails(*words.split(), plait.write(AXPY), status=2)


def test_a_size_that_no_array_gives_has_to_be_passed(plait):
    assert "no array determines it" in plait.run_fails(COUNTS, {})
    assert plait.run(COUNTS, {"K": 2})["__return_10"].tolist() == [10, 10]


def test_random_inputs_follow_the_seed(plait):
    first, again, other = (plait.run(AXPY, None, "--seed", seed, defines={"M": 5}) for seed in (1, 1, 2))
    assert first["y"].shape == (5, 8)
    np.testing.assert_array_equal(first["y"], again["y"])
    assert not np.array_equal(first["y"], other["y"])


@pytest.mark.parametrize(("given", "apart"), [({}, 3), ({"L": 7}, 7)])
def test_files_hold_strided_arrays_in_c_order(plait, target, given, apart):
    got = plait.run(STRIDED, {"x": X, "y": 2 * X, **given}, target=target)
    np.testing.assert_array_equal(got["y"], 3 * X)
    np.testing.assert_array_equal(got["__return"], X + apart)


def test_strides_that_lose_elements_are_refused(plait):
    assert "different elements in one place" in plait.run_fails(STRIDED, {"x": X, "y": X, "L": 2})


def test_random_inputs_are_packed_tightly(plait):
    got = plait.run(STRIDED, defines={"M": 11})
    np.testing.assert_array_equal(got["__return"], got["x"] + 11)


def test_what_is_kept_starts_as_zeros_and_is_not_written_back(plait):
    assert {name: each.tolist() for name, each in plait.run(TOTAL, {"x": [1, 2]}).items()} == {
        "__return": [1, 2],
        "x": [1, 2],
    }


def test_run_and_bench_show_timers(plait):
    assert "adding" in plait.ok("run", plait.write(TOTAL)).stdout
    (timer,) = plait.json("bench", plait.write(TOTAL), "--repeat", 5, "--check")["timers"]
    assert (timer["name"], timer["count"]) == ("adding", 1) and timer["seconds"] > 0


@pytest.mark.parametrize(
    ("flags", "x", "want"),
    [
        ((), [10, 20], [10, 21]),
        (("-n", 2), [10, 20], [[10, 22], [11, 22]]),
        (("-n", 2), [[10, 20], [30, 40]], [[10, 22], [31, 42]]),
    ],
)
def test_ranks_share_an_array_that_has_no_axis_for_them(plait, flags, x, want):
    assert plait.run(PLACE, {"x": x}, *flags)["x"].tolist() == want


PACKED = gzip.compress(b"\xef\xbb\xbf" + AXPY.replace("\n", "\r\n").encode())


@pytest.mark.parametrize(
    "content",
    [PACKED, PACKED + bytes(100), gzip.compress(AXPY[:50].encode()) + gzip.compress(AXPY[50:].encode())],
    ids=["bom", "padded", "members"],
)
def test_gzip_is_known_by_its_content(plait, content):
    assert plait.ok("opt", plait.write(content)).stdout.count("position") == 3


@pytest.mark.parametrize(
    "content",
    [PACKED[:2], PACKED[:-20], PACKED[:-8] + bytes(8), PACKED + b"more"],
    ids=["magic", "short", "checksum", "tail"],
)
def test_damaged_gzip_is_refused(plait, content):
    assert "the gzip data is damaged" in plait.fails("check", plait.write(content, "f.sdfgz"))


def test_inflation_has_a_limit(plait):
    assert "limit of 64 MiB" in plait.fails("check", plait.write(gzip.compress(b" " * (1 << 20)) * 65))
