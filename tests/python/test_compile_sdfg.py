"""plait.compile and plait.dace on what has an interface: DaCe's way of calling, on the arrays' own memory."""

import functools
import gzip
import os
import pickle
import subprocess
import sys
import threading
from types import SimpleNamespace

import numpy as np
import pytest

import plait
import plait.dace
from conftest import BUILD, require_tool
from interface_plans import AXPY, COUNTER, COUNTS, PLACE, STRIDED, TOTAL

X = np.arange(12.0).reshape(3, 4)
X.flags.writeable = False


@pytest.fixture(autouse=True)
def _own_cache(cache_folder, monkeypatch):
    monkeypatch.setenv("PLAIT_CACHE_DIR", str(cache_folder))


compiled = functools.cache(plait.compile)


def test_arrays_change_in_place_and_one_compile_serves_all_sizes():
    axpy = compiled(AXPY)
    for rows, columns in ((3, 4), (0, 2), (50, 127)):
        x, y = np.ones((rows, columns)), np.zeros((rows, columns))
        sums = axpy(2, x, y=y, steps=1, not_in_the_sdfg=7)
        assert (y == 3).all() and sums.tolist() == [3 * columns] * rows + [0]
    assert axpy.argnames == ["a", "x", "y"]


@pytest.mark.parametrize("two", [2, 2.0, np.float32(2), np.uint64(2), np.int8(2), np.array(2), np.array(2.0)])
def test_any_number_that_fits_will_do(two):
    y = np.zeros((3, 4))
    compiled(AXPY)(two, X, y, steps=two, M=3, N=np.int64(4))
    np.testing.assert_array_equal(y, 2 * X + 2)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"N": 5}, ValueError, "N = 5 is given"),
        ({"M": -1}, ValueError, "0 or more"),
        ({"steps": 256}, ValueError, "does not hold 256"),
        ({"steps": 0.5}, ValueError, "does not hold 0.5"),
        ({"steps": 2**64}, ValueError, "does not hold"),
        ({"steps": -(2**63) - 1}, ValueError, "does not hold"),
        ({"a": np.ones(1)}, TypeError, "takes a number"),
        ({"a": "2"}, TypeError, "takes a number"),
        ({"a": None}, TypeError, "takes a number"),
        ({"a": ...}, KeyError, "missing its argument 'a'"),
        ({"y": ...}, KeyError, "missing its argument 'y'"),
        ({"x": 1.0}, TypeError, "takes an array"),
        ({"x": None}, TypeError, "takes an array"),
        ({"x": X.astype(np.float32)}, ValueError, "f32, but f64 is wanted"),
        ({"x": X.astype(complex)}, ValueError, "complex128, but f64 is wanted"),
        ({"x": X.ravel()}, ValueError, "has 2 axes"),
        ({"y": X.copy().tolist()}, TypeError, "not a list"),
        ({"y": X}, ValueError, "read-only"),
        ({"y": np.lib.stride_tricks.as_strided(np.zeros(4), (3, 4), (0, 8))}, plait.UsageError, "overlap"),
    ],
)
def test_wrong_arguments_are_refused_before_anything_runs(change, error, message):
    y = np.zeros((3, 4))
    keywords = {"a": 2, "x": X, "y": y, "steps": 1, **change}
    with pytest.raises(error, match=message) as raised:
        compiled(AXPY)(**{name: value for name, value in keywords.items() if value is not ...})
    assert isinstance(raised.value, plait.PlaitError) and not y.any()


def test_positionals_are_counted():
    with pytest.raises(ValueError, match="multiple values for 'a'"):
        compiled(AXPY)(2, X, X.copy(), a=2, steps=1)
    with pytest.raises(TypeError, match="takes 3 positional"):
        compiled(AXPY)(2, X, X.copy(), 1)


def test_a_written_array_may_not_overlap_another():
    both = np.ones((4, 4))
    for x in (both[1:], both[:0:-1]):
        with pytest.raises(plait.UsageError, match="'y' overlaps 'x'"):
            compiled(AXPY)(2, x, both[:3], steps=0)
    assert (both == 1).all()


@pytest.mark.parametrize(
    "make",
    [
        np.asfortranarray,
        lambda values: np.repeat(values, 2, axis=1)[:, ::2],
        lambda values: values[::-1].copy()[::-1],
        lambda values: values.astype(">f8"),
        lambda values: np.frombuffer(bytearray(b"." + values.tobytes()), offset=1).reshape(3, 4),
    ],
    ids=["fortran", "every other", "reversed", "swapped", "misaligned"],
)
def test_arrays_that_lie_otherwise_mean_their_elements(make):
    y = make(X + 1)
    compiled(AXPY)(2, make(X), y, steps=0)
    np.testing.assert_array_equal(y, 3 * X + 1)


def random_view(random, shape):
    """Of an array of its own, with the axes in any order, and with gaps, forwards or backwards."""
    order, steps = random.permutation(2), random.choice([1, 1, 2, -1, -3], 2)
    whole = random.random([3 * shape[axis] + 2 for axis in order]).transpose(order)
    return whole, lambda of: of[:: steps[0], :: steps[1]][: shape[0], : shape[1]]


def test_any_layout_changes_its_own_elements_and_no_others():
    random = np.random.default_rng(0)
    for _ in range(300):
        shape = random.integers(0, 4, 2)
        (xs, x_in), (ys, y_in) = random_view(random, shape), random_view(random, shape)
        want = ys.copy()
        y_in(want)[...] += x_in(xs)
        offsets = compiled(STRIDED)(x_in(xs), y_in(ys)) - x_in(xs)
        np.testing.assert_array_equal(ys, want)
        assert (offsets.round() == offsets.round().max(initial=0)).all()


def test_lists_and_broadcasts_can_be_read():
    y = np.zeros((3, 4))
    compiled(AXPY)(1, X.tolist(), y, steps=0)
    compiled(AXPY)(1, np.broadcast_to(X[0], (3, 4)), y, steps=0)
    np.testing.assert_array_equal(y, X + X[0])


def test_symbols_are_read_from_strides_and_results_have_their_own():
    x, padded = np.zeros((9, 4), order="F"), np.full((3, 7), -1.0)
    x[:3] = X
    result = compiled(STRIDED)(x[:3], padded[:, :4])
    np.testing.assert_array_equal(result, X + 9)
    np.testing.assert_array_equal(padded, np.hstack([X - 1, np.full((3, 3), -1)]))
    assert result.strides == (8, 24)


def test_results_are_new_or_given_and_come_in_the_order_of_their_numbers():
    given = np.zeros(2, np.int32)
    first, second = compiled(COUNTS)(K=2), compiled(COUNTS)(K=2, __return_3=given)
    assert [each.tolist() for each in first] == [[at, at] for at in range(11)]
    assert second[3] is given and given[0] == 3 and not np.shares_memory(first[0], second[0])
    with pytest.raises(plait.InputError, match=r"no array determines it.*plait\.compile\(\.\.\., K=8\)"):
        compiled(COUNTS)()


def test_constants_bind_every_call(tmp_path):
    path = tmp_path / "f.sdfgz"
    path.write_bytes(gzip.compress(AXPY.encode()))
    axpy = pickle.loads(pickle.dumps(plait.compile(path, steps=5, N=4)))
    assert axpy(0, X, np.zeros((3, 4))).tolist() == [20, 20, 20, 0]
    with pytest.raises(plait.InputError, match="steps = 5 from plait.compile"):
        axpy(0, X, np.zeros((3, 4)), steps=6)


def test_what_is_kept_outlives_calls_failures_and_threads_but_not_its_shape():
    total, ones = plait.compile(TOTAL), np.ones(3, np.int64)

    def add_often():
        for _ in range(200):
            total(ones)

    threads = [threading.Thread(target=add_often) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    with pytest.raises(plait.InputError):
        total(ones, N=4)
    assert total(ones).tolist() == [801] * 3
    assert total(ones[:2]).tolist() == [1, 1]
    total.finalize()
    assert total(ones[:2]).tolist() == [1, 1]
    assert total.timers["adding"].stops == 803 and total.timers["adding"].seconds > 0


COUNTING = """
import sys, numpy, plait
counter, x = plait.compile(sys.argv[1]), numpy.zeros(1, numpy.int64)
counter(x)
try:
    counter(-x)
except plait.InputError as error:
    print("below zero" in str(error))
counter(x)
print(x[0])
counter.finalize()
counter(x)
print(x[0])
"""


def test_the_state_of_cpp_outlives_an_exception_until_it_is_finalized():
    require_tool("c++")
    env = {**os.environ, "PYTHONPATH": str(BUILD / "python")}
    if "LD_PRELOAD" in env:  # ASan passes on C++ exceptions only if their library is there when it starts
        env["LD_PRELOAD"] += " libstdc++.so.6"
    printed = subprocess.check_output(
        [sys.executable, "-c", COUNTING, COUNTER], env=env, text=True, timeout=300
    )
    assert printed.split() == ["True", "12", "11"]


def test_ranks_are_those_of_a_running_mpi(monkeypatch):
    x = np.zeros(2, np.int64)
    assert compiled(PLACE)(x) is None and x.tolist() == [0, 1]
    world = SimpleNamespace(Get_rank=lambda: 2, Get_size=lambda: 5)
    mpi = SimpleNamespace(Is_initialized=lambda: True, Is_finalized=lambda: False, COMM_WORLD=world)
    monkeypatch.setitem(sys.modules, "mpi4py.MPI", mpi)
    compiled(PLACE)(x)
    assert x.tolist() == [2, 6]


def test_code_objects_have_the_frame_first():
    objects = plait.dace.generate_code(AXPY)
    frame = objects[0]
    assert (frame.name, frame.language, frame.title, frame.linkable) == ("f", "c", "Frame", True)
    assert frame.clean_code == frame.code and frame.target.target_name == "cpu"
    assert {"CallHeader", "SampleMain"} <= {each.title for each in objects if not each.linkable}


def test_options_reach_the_library():
    for option in ("blas", "units", "builder", "target"):
        with pytest.raises(plait.PlaitError, match="no such"):
            plait.dace.compile(AXPY, **{option: "no such"})
    with pytest.raises(plait.InputError, match="not an SDFG"):
        plait.dace.generate_code("fn f(x: f32[B]) -> (y: f32[B]) { y[b] = x[b] }")
    with pytest.raises(TypeError, match="text, a path or a dace.SDFG"):
        plait.compile(object())
