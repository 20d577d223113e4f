"""plait.compile on NumPy arrays: layouts, types, mistakes, threads, forks and a shared cache."""

import copy
import inspect
import os
import pickle
import subprocess
import sys
import textwrap
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import plait
from plait import _native

PACKAGE = str(Path(plait.__file__).parent.parent)
AFFINE = """
fn affine(x: f32[B, C], w: f32[C], shift: f32, gain = 2) -> (y: f32[B, C], total: f32) {
    y[b, c] = gain * x[b, c] * w[c] + shift
    total = sum[b, c](x[b, c])
}
"""
STEP = "fn step(p: inout f32[N], g: f32[N]) { p = p - 2 * g }"
TYPES = {"bool": "?", "f16": "f2", "f32": "f4", "f64": "f8"}
TYPES |= {f"{kind}{8 * size}": f"{kind}{size}" for kind in "iu" for size in (1, 2, 4, 8)}
W = np.array([1, -2, 3, 4], np.float32)


@pytest.fixture(autouse=True)
def own_cache(monkeypatch, cache_folder):
    monkeypatch.setenv("PLAIT_CACHE_DIR", str(cache_folder))


@pytest.fixture(scope="module")
def affine():
    return plait.compile(AFFINE)


@pytest.fixture
def compiles(monkeypatch):
    """The input shapes of each compile so far."""
    seen, module = [], _native.Module
    monkeypatch.setattr(_native, "Module", lambda *a, **k: seen.append(k["shapes"]) or module(*a, **k))
    return seen


def grid(rows=3, columns=4):
    return np.arange(rows * columns, dtype=np.float32).reshape(rows, columns)


def start_python(script, **environment):
    command = [sys.executable, "-W", "error::RuntimeWarning", "-c", textwrap.dedent(script)]
    environment = {**os.environ, "PYTHONPATH": PACKAGE, **environment}
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)


def output_of(process):
    try:
        output = process.communicate(timeout=300)[0]
    finally:
        process.kill()
    assert process.returncode == 0
    return output.strip()


def misaligned(array):
    return np.frombuffer(bytearray(b"\0" + array.tobytes()), array.dtype, offset=1).reshape(array.shape)


LAYOUTS = {
    "dense": grid(),
    "fortran": np.asfortranarray(grid()),
    "strided": grid(6, 8)[::2, ::2],
    "reversed": grid()[::-1, ::-1],
    "padded rows": grid(3, 6)[:, 1:5],
    "one row of many": grid(6)[2::9],
    "broadcast": np.broadcast_to(W, (3, 4)),
    "misaligned": misaligned(grid()),
    "read-only": np.frombuffer(grid().tobytes(), np.float32).reshape(3, 4),
    "byte-swapped": grid().astype(np.dtype(np.float32).newbyteorder()),
    "field of a record": np.rec.fromarrays([grid().astype("i1"), grid()])["f1"],
    "subclass": grid().view(np.recarray),
    "empty": grid(0),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_answer(affine, layout):
    x = LAYOUTS[layout]
    y, total = affine(x, W, 0.5)
    assert type(y) is np.ndarray and y.dtype == np.float32 and y.shape == x.shape and total.shape == ()
    assert np.array_equal(y, 2 * x * W + 0.5) and total == x.sum()


def test_a_dense_input_is_not_copied():
    total, x = plait.compile("fn total(x: f64[N]) -> (y: f64) { y = sum[i](x[i]) }"), np.ones(1 << 20)
    x.flags.writeable = False
    total(x)
    tracemalloc.start()
    try:
        assert total(x) == x.size
        assert tracemalloc.get_traced_memory()[1] < x.nbytes / 100
    finally:
        tracemalloc.stop()


def test_every_type_passes_through():
    parameters = ", ".join(f"x{name}: {name}[N]" for name in TYPES)
    results = ", ".join(f"y{name}: {name}[N]" for name in TYPES)
    body = "\n".join(f"y{name}[i] = x{name}[N - 1 - i]" for name in TYPES)
    arrays = [np.array([0, 1, 100]).astype(dtype) for dtype in TYPES.values()]
    for got, given in zip(plait.compile(f"fn f({parameters}) -> ({results}) {{ {body} }}")(*arrays), arrays):
        assert got.dtype == given.dtype and np.array_equal(got, given[::-1])


def test_numbers_stand_for_scalars_that_hold_them():
    f = plait.compile("fn f(n: u8, on: bool, s: f64) -> (y: f64) { y = select(on, n * s, 0) }")
    assert f(255, True, 0.1) == 255 * 0.1
    assert f(np.int64(2), np.bool_(True), 3) == f(np.array(2, np.uint8), True, np.float32(3)) == 6
    for arguments in [(256, True, 1), (-1, True, 1), (1.5, True, 1), (1, 1, 1)]:
        with pytest.raises(plait.InputError, match="does not hold"):
            f(*arguments)


def test_arguments_go_by_position_or_name(affine):
    assert np.array_equal(affine(grid(), shift=1, w=W)[0], 2 * grid() * W + 1)
    assert list(inspect.signature(affine).parameters) == ["x", "w", "shift"]
    assert repr(affine) == "<plait.Function affine(x: f32[B, C], w: f32[C], shift: f32[])>"
    for arguments, keywords, message in [
        ((grid(), W), {}, "missing its argument 'shift'"),
        ((grid(), W, 1, 2), {}, "takes 3 arguments, but was given 4"),
        ((grid(), W, 1), {"w": W}, "multiple values for 'w'"),
        ((grid(), W, 1), {"gain": 3}, "no parameter 'gain'"),
    ]:
        with pytest.raises(TypeError, match=message):
            affine(*arguments, **keywords)


@pytest.mark.parametrize(
    "w, error, message",
    [
        (W.astype(np.float64), plait.InputError, "'w' has type f64, but f32 is wanted"),
        (W.astype(np.complex64), plait.InputError, "'w' has a type of element that Plait lacks"),
        (W.astype(object), plait.InputError, "'w' has a type of element that Plait lacks"),
        (W[:3], plait.InputError, r"'w' has shape \[3\], but f32\[C\] wants \[4\], as C = 4 from 'x'"),
        (W[None], plait.InputError, r"'w' has shape \[1, 4\], but f32\[C\] has 1 axis"),
        (np.ma.masked_less(W, 0), TypeError, "masked"),
        (W.tolist(), TypeError, "takes an array, not list"),
        (1.0, TypeError, "not float"),
        (None, TypeError, "not NoneType"),
    ],
)
def test_a_wrong_argument_is_named(affine, w, error, message):
    with pytest.raises(error, match=message):
        affine(grid(), w, 0)


def test_a_stray_subscript_is_an_error_with_its_line():
    pick = plait.compile("fn pick(x: f32[N], at: i64[M]) -> (y: f32[M]) {\n y[m] = x[at[m]]\n}")
    with pytest.raises(plait.InputError, match="17") as caught:
        pick(W, np.array([0, 17]))
    assert caught.value.line == 2
    assert pick(W, np.array([3, 0])).tolist() == [4, 1]


def test_mistakes_in_the_source_and_the_constants_show_at_once(tmp_path):
    with pytest.raises(plait.InputError) as caught:
        plait.compile("\nfn broken(x: f32[N] {")
    assert caught.value.line == 2
    with pytest.raises(plait.InputError, match="cannot read .*absent.plait"):
        plait.compile(str(tmp_path / "absent.plait"))
    with pytest.raises(plait.UsageError, match="gian"):
        plait.compile(AFFINE, gian=3)
    with pytest.raises(plait.UsageError, match="other"):
        plait.compile(AFFINE, "other")
    with pytest.raises(TypeError, match="'gain' must be"):
        plait.compile(AFFINE, gain="3")


def test_advice_names_no_option_of_the_command():
    with pytest.raises(plait.UsageError, match=r"as in plait.compile\(..., N=8\)"):
        plait.compile("fn ramp() -> (y: f32[N]) { y[i < N] = i }")()
    with pytest.raises(plait.InputError, match=r"C = 5 from plait.compile\(\)"):
        plait.compile(AFFINE, C=5)(grid(), W, 0)
    with pytest.raises(plait.UsageError, match="choose an entry among: affine, step"):
        plait.compile(AFFINE + STEP)


def test_a_file_has_imports_entries_and_constants(tmp_path, monkeypatch):
    (tmp_path / "part.plait").write_text("fn twice(x: f32) -> (y: f32) { y = 2 * x }")
    (tmp_path / "é main.plait").write_text(
        'import "part.plait"\nfn other() -> (y: f32) { y = 1 }\n'
        "fn ramp(step = 1.0, on = false) -> (y: f32[N]) { y[i < N] = select(on, twice(f32(i)) * step, 0) }"
    )
    monkeypatch.chdir(tmp_path)
    ramp = plait.compile("é main.plait", "ramp", N=np.int64(3), step=-0.25, on=True)
    monkeypatch.chdir("/")
    for each in (ramp, pickle.loads(pickle.dumps(ramp)), copy.deepcopy(ramp)):
        assert each().tolist() == [0, -0.5, -1]


def test_ir_text_is_a_source_too():
    shapes = {"x": (3, 4), "w": (4,), "shift": ()}
    forward, both = (
        _native.Module(AFFINE, shapes=shapes, gradients=on, target="interp") for on in (False, True)
    )
    assert np.array_equal(plait.compile(forward.ir())(grid(), W, 1)[0], 2 * grid() * W + 1)
    with pytest.raises(plait.InputError, match="has a backward function"):
        plait.compile(both.ir())


def test_only_sizes_that_do_not_lead_compile_again(compiles):
    affine = plait.compile(AFFINE)
    for rows, columns in [(3, 4), (1, 4), (3, 5), (0, 4), *((rows, 5) for rows in range(1100)), (70, 4)]:
        x = grid(rows, columns)
        assert np.array_equal(affine(x, np.ones(columns, np.float32), 0)[0], 2 * x)
    assert [shapes["x"] for shapes in compiles] == [(3, 4), (3, 5)]


def test_the_body_may_need_the_sizes():
    f = plait.compile(
        "fn f(x: f32[B, C]) -> (y: f32[B]) { if C > 2 { y[b] = x[b, 2] } else { y[b] = x[b, 0] } }"
    )
    assert f(grid(2, 4)).tolist() == [2, 6] and f(grid(2, 1)).tolist() == [0, 1]


def test_inout_parameters_are_written_where_they_lie():
    step, base = plait.compile(STEP), np.zeros(8, np.float32)
    assert step(base[:4], W) is None
    step(base[::2], W)
    assert base.tolist() == [-4, 4, -2, -8, -6, 0, -8, 0]
    with pytest.raises(plait.InputError, match="'p' is written, but is read-only"):
        step(np.frombuffer(bytes(16), np.float32), W)
    with pytest.raises(plait.UsageError, match="overlaps"):
        step(base[:4], base[2:6])


def test_notes_become_warnings(monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("PLAIT_CACHE_DIR", str(tmp_path / "file" / "cache"))
    with pytest.warns(RuntimeWarning, match="compiled without the cache"):
        plait.compile(STEP)(W.copy(), W)


def test_threads_share_a_function():
    affine = plait.compile(AFFINE)

    def work(number):
        x = grid(1 + 700 * number, 4 + number % 2)
        w = np.full(x.shape[1], number, np.float32)
        return all(np.array_equal(affine(x, w, step)[0], 2 * x * w + step) for step in range(30))

    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(work, range(6)))


def test_other_threads_run_during_a_call():
    """The other thread sees the output half written. Were the GIL held, it would see only all or nothing."""
    slow = plait.compile("fn f(p: inout f64[N]) { p[i] = p[i] + 2 + sin(p[i]) }")
    p, seen, deadline = np.zeros(1 << 21), threading.Event(), time.monotonic() + 120

    def call_until_seen():
        while not seen.is_set() and time.monotonic() < deadline:
            slow(p)

    caller = threading.Thread(target=call_until_seen)
    caller.start()
    while caller.is_alive():
        if len(set(p[:: 1 << 16].copy())) > 1:
            seen.set()
    assert seen.is_set()


def test_threads_compile_at_the_same_time(tmp_path, monkeypatch):
    """Each C compiler waits until one has started for the other thread's module."""
    script = tmp_path / "cc"
    script.write_text(
        f"""#!/bin/sh
        for word; do case $word in *.c) touch "{tmp_path}/seen-$(basename "$(dirname "$word")")" ;; esac done
        for _ in $(seq 1200); do
            [ "$(ls "{tmp_path}" | grep -c seen-)" = 2 ] && exec {os.environ.get("CC", "cc")} "$@"
            sleep 0.05
        done
        exit 1"""
    )
    script.chmod(0o700)
    monkeypatch.setenv("CC", str(script))
    with ThreadPoolExecutor(2) as pool:
        results = pool.map(lambda gain: plait.compile(AFFINE, gain=gain)(grid(), W, 0)[0], [5, 6])
        assert [y[0, 1] for y in results] == [-10, -12]


def test_children_of_a_fork_keep_their_threads():
    """The parent has used OpenMP, and another of its threads is always in the library."""
    script = f"""
        import os, signal, sys, threading, numpy as np, plait
        affine, x, w = plait.compile({AFFINE!r}), np.ones((4096, 64), "f4"), np.ones(64, "f4")
        def right(rows): return (affine(x[:rows], w, 1)[0] == 3).all()
        def keep_calling():
            while not done: right(1)
        done = not right(4096)
        other = threading.Thread(target=keep_calling)
        other.start()
        statuses = []
        for _ in range(10):
            if not (child := os.fork()):
                signal.alarm(100)
                alone = len(os.listdir("/proc/self/task"))
                another = plait.compile({AFFINE!r}, gain=7)
                is_right = right(4096) and (another(x, w, 1)[0] == 8).all()
                os._exit(0 if is_right and len(os.listdir("/proc/self/task")) > alone else 1)
            statuses.append(os.waitpid(child, 0)[1] or not right(4096))
        done = True
        print(any(statuses), "torch" in sys.modules)
    """
    assert output_of(start_python(script, OMP_NUM_THREADS="2", OMP_WAIT_POLICY="passive")) == "False False"


def test_sixteen_processes_fill_one_empty_cache(tmp_path):
    """They use the standard library's arrays, so that they start together and show that NumPy is optional."""
    script = f"""
        import array, sys, plait
        module = plait._native.Module({STEP!r})
        p, g = array.array("f", [1, 2]), array.array("f", [3, 4])
        module.bind(0)(1, p, g)
        plait.compile({STEP!r})
        print(p.tolist() == [-5, -6] and not module.notes and "numpy" not in sys.modules, module.from_cache)
    """
    processes = [start_python(script, PLAIT_CACHE_DIR=str(tmp_path / "cache")) for _ in range(16)]
    assert sorted(map(output_of, processes)) == ["True False"] + ["True True"] * 15
    assert len(list((tmp_path / "cache").glob("*/*.so"))) == 1
