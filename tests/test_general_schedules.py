"""Fusion and vectorisation of plans that no graph gives: in place, in loops, with sizes left to run time."""

import re
import textwrap

import numpy as np
import pytest


def own_machine(plait):
    cpu = next(target for target in plait.json("targets")["targets"] if target["name"] == "cpu")
    return next(machine["name"] for machine in cpu["machines"] if machine["default"])


def plan(body, machine="avx2"):
    declarations = """
        inout A: f64[N, M]
        inout B: f64[N, M]
        inout x: f64[M]
        inout y: f64[N]
    """
    text = textwrap.dedent(declarations) + textwrap.dedent(body)
    return f"plait-ir 1\nmodule f\nsizes N, M\nmachine {machine}\n\nplan forward {{{text}\n}}\n"


def inputs(rows, columns):
    random = np.random.default_rng(0)
    shapes = {"A": (rows, columns), "B": (rows, columns), "x": columns, "y": rows}
    return {name: random.uniform(0.5, 1, shape) for name, shape in shapes.items()}


def scheduled(plait, body, until="fuse-rows"):
    text = plait.ok("opt", plait.write(plan(body)), "--until", until, "--verify", "--machine", "avx2").stdout
    return re.sub(r" @[-0-9:]+", "", text)


def assert_keeps_results(plait, body, shapes=((37, 21), (1, 1), (2, 50))):
    """The last plan, in the interpreter, which also finds any subscript that is out of range."""
    last = scheduled(plait, body, "stream-stores")
    for shape in shapes:
        want, got = (plait.run(text, inputs(*shape), "--threads", "3") for text in (plan(body), last))
        for name, array in want.items():
            assert np.isfinite(array).all()
            np.testing.assert_allclose(got[name], array, rtol=1e-12, err_msg=f"{name} at {shape}")


STENCIL = """
    loop t = 0..3 {
        map (i < N - 2, j < M - 2) { B[i + 1, j + 1] = (A[i, j + 1] + A[i + 2, j + 1] + A[i + 1, j]) / 3.0 }
        map (i < N - 2, j < M - 2) { A[i + 1, j + 1] = (B[i, j + 1] + B[i + 2, j + 1] + B[i + 1, j]) / 3.0 }
    }"""
WAVEFRONT = "loop i = 1..N { map (j < M - 2) { A[i, j + 1] = (A[i - 1, j] + A[i - 1, j + 2]) * 0.5_f64 } }"
TRIANGLE = """
    temp dot: f64[]
    loop i = 0..min(N, M) {
        map (k < i) { dot[] += A[i, k] * x[k] fresh }
        x[i] = y[i] - dot[] * 0.1_f64
    }"""
BOTH_PRODUCTS = """
    map (i < N, j < M) { y[i] += A[i, j] * B[0, j] }
    map (i < N, j < M) { x[j] += A[i, j] * y[i] }"""
SOFTMAX = """
    temp top: f64[N, N, M]
    temp T: f64[N, N, M, M]
    timed "fill" { map (a < N, b < N, c < M, d < M) { T[a, b, c, d] = A[a, c] * B[b, d] } }
    map (a < N, b < N, c < M) { top[a, b, c] = y[a] }
    map (a < N, b < N, c < M, d < M) { top[a, b, c] max= T[a, b, c, d] }
    map (a < N, b < N, c < M, d < M) { x[d] += exp(T[a, b, c, d] - top[a, b, c]) }"""
PLANS = {
    "whole arrays": "map (i < N, j < M) { B[i, j] *= A[i, j] }\nmap (i < N, j < M) { y[0] += B[i, j] }",
    "stencil": STENCIL,
    "wavefront": WAVEFRONT,
    "triangle": TRIANGLE,
    "both products": BOTH_PRODUCTS,
    "two negative extents": "map (i < N - 3, j < M - 3, k < M) { B[i, k] += A[j, k] }\n"
    "temp T: f64[N, M, M]\nmap (i < N - 3, j < M - 3, k < M) { T[i, j, k] = A[i, j] * x[k] }\n"
    "map (i < N - 3, j < M - 3, k < M) { B[i, j] += T[i, j, k] }",
    "a sum whose place may not exist": "map (k < N - 2) { x[min(N - 3, M - 1)] += y[k] }",
    "rows that grow with their loop": "loop i = 0..N { map (j < min(i, M)) { x[j] += A[i, j] } }",
    "partial results of varying length": """
        loop c = 0..M { map (i < N, j < M - c) { x[c + j] += A[i, c] * A[i, c + j] } }""",
    "stores that meet across rows": "map (i < N - 1, j < M) { y[i] += A[i, j]; y[i + 1] += B[i, j] }",
    "a temporary that carries values round a loop": """
        temp T: f64[2, N]
        loop t = 0..2 {
            map (i < N) { T[t, i] = y[i] + 1.0_f64 }
            map (i < N) { y[i] = T[0, i] * y[i] }
            x[0] = y[0]
        }""",
    "a created temporary": """
        loop c = 0..M {
            map (i < N) { y[i] = y[i] * 0.5_f64 }
            create T: f64[N, c]
            map (i < N, j < c) { T[i, j] = exp(A[i, j] - y[i]) }
            map (i < N, j < c) { y[i] += T[i, j] * T[i, c - 1 - j] * 0.01_f64 }
        }""",
    "reversed": "map (i < N, j < M) { B[i, M - 1 - j] = A[i, j] + x[M - 1 - j] }",
    "a value known on one way to a label": """
        if y[0] < 2.0_f64 { jump skip }
        y[0] = x[0] * x[0]
        label skip
        A[0, 0] = x[0] * x[0]""",
    "a load behind a jump": """
        loop t = 0..4 {
            if N < 40 { jump out }
            x[0] += y[39]
        }
        label out""",
}


@pytest.mark.parametrize("name", PLANS)
def test_the_schedule_keeps_the_results(plait, name):
    lines = textwrap.dedent(PLANS[name]).strip().splitlines()
    assert_keeps_results(plait, "\n".join(sorted(lines, key=lambda line: not line.startswith("temp"))))


def test_generated_code_keeps_the_results_on_several_threads(plait):
    body = TRIANGLE + STENCIL + BOTH_PRODUCTS + "\n" + WAVEFRONT + "\n" + PLANS["reversed"]
    body += PLANS["partial results of varying length"]
    arrays = inputs(2100, 37)
    want = plait.run(plan(body), arrays)
    got = plait.run(
        plan(body, own_machine(plait)),
        arrays,
        target="cpu",
        env={"OMP_NUM_THREADS": 3, "OMP_WAIT_POLICY": "passive"},
    )
    for name, array in want.items():
        np.testing.assert_allclose(got[name], array, rtol=1e-10)


@pytest.mark.parametrize("bits", [32, 64])
def test_integer_vectors_agree_with_numpy_forwards_backwards_and_in_columns(plait, bits):
    source = f"""plait-ir 1\nmodule f\nsizes N\nmachine {own_machine(plait)}\nplan forward {{
        input a: i{bits}[N]; input b: i{bits}[N]; output back: i{bits}[N]; output columns: i{bits}[N, 3]
        map (i < N) {{ back[N - 1 - i] = max(abs(a[i]) << b[i], min(a[N - 1 - i] >> b[i], b[i])) }}
        map (i < N) {{
            columns[i, 0] = abs(a[i] * b[i] - 9_i{bits})
            columns[i, 1] = a[i] >> 2_i{bits}; columns[i, 2] = b[i]
        }}
    }}"""
    random = np.random.default_rng(0)
    a, b = (random.integers(low, high, 77, f"int{bits}") for low, high in ((-999, 999), (0, 9)))
    got = plait.run(source, {"a": a, "b": b}, target="cpu")
    np.testing.assert_array_equal(got["back"][::-1], np.maximum(abs(a) << b, np.minimum(a[::-1] >> b, b)))
    np.testing.assert_array_equal(got["columns"], np.stack([abs(a * b - 9), a >> 2, b], axis=1))


def test_workers_are_counted_from_all_run_time_sizes(plait):
    parts = re.findall(r"map \(part\w* < (.*)\) cores", scheduled(plait, STENCIL))
    assert len(parts) == 2
    assert all("N - 2" in count and "M - 2" in count and "_threads" in count for count in parts)


def test_a_short_line_in_a_loop_has_vectors_but_no_kernel(plait):
    text = scheduled(plait, TRIANGLE, "vectorise")
    assert "kernel" not in text and "lane(4)" in text


def test_both_products_with_a_matrix_take_one_sweep(plait):
    kernels = scheduled(plait, BOTH_PRODUCTS).split("kernel ")[1:]
    assert [kernel.count(" A[") for kernel in kernels] == [2, 0]


def test_costly_work_on_a_row_s_own_element_is_done_once_for_the_row(plait):
    body = "map (i < N, j < M - 1) { B[i, j] = sin(A[i, M - 2]) * x[j] }"
    text = scheduled(plait, body, "share-values")
    assert re.search(r"let \w+: f64 = sin\(.*\n\s*loop j = 0", text)
    assert_keeps_results(plait, body)


def test_the_next_row_is_fetched_during_the_second_sweep(plait):
    fetches = re.findall(r"prefetch (\w+)\[(.*)\]", scheduled(plait, BOTH_PRODUCTS, "prefetch"))
    assert [(name, "+ M" in offset) for name, offset in fetches] == [("A", True)]


@pytest.mark.parametrize(("value", "fetches"), [("A[i, j] * x[j]", True), ("A[i, j] * B[i, j]", False)])
def test_a_lone_sweep_fetches_its_next_row_only_if_it_has_one_stream(plait, value, fetches):
    text = scheduled(plait, f"map (i < N, j < M) {{ y[i] += {value} }}", "prefetch")
    assert ("prefetch A[" in text) == fetches


def test_rows_of_unknown_length_that_follow_each_other_take_one_loop(plait):
    text = scheduled(plait, "map (i < N, j < M) on one_thread { y[0] += A[i, j] }", "vectorise")
    assert "loop i" not in text and "..M * N" in text


def test_a_product_of_few_rows_is_shared_out_by_its_depth(plait):
    source = """plait-ir 1\nmodule f\nsizes N, K, M\nmachine avx2\nplan forward {
        input a: f64[N, K]; input b: f64[K, M]; output c: f64[N, M]
        map (i < N, j < M, k < K) { c[i, j] += a[i, k] * b[k, j] fresh }
    }"""
    last = plait.ok(
        "opt", plait.write(source), "--blas", "off", "--until", "stream-stores", "--verify"
    ).stdout
    assert "c_parts" in last
    random = np.random.default_rng(0)
    for rows, depth in ((3, 700), (3, 5), (17, 200)):
        a, b = random.random((rows, depth)), random.random((depth, 21))
        np.testing.assert_allclose(plait.run(last, {"a": a, "b": b}, "--threads", "3")["c"], a @ b)


def test_the_start_of_a_reduction_takes_the_rows_of_the_reduction(plait):
    assert re.search(r"temp top: f64\[\d+\] shared", scheduled(plait, SOFTMAX))
    assert_keeps_results(plait, SOFTMAX, [(3, 19)])


@pytest.mark.parametrize(
    ("body", "spread"),
    [
        ("map (i < N, j < M) on one_thread { B[i, j] = A[i, j] + x[j] }", False),
        ("loop t = 0..N on one_thread { map (i < N, j < M) { B[i, j] += A[t, j] } }", False),
        ("map (i < 4) on threads { y[i] = x[i] }", True),
        ("map (i < 4) { y[i] = x[i] }", False),
    ],
)
def test_the_users_executor_decides(plait, body, spread):
    assert ("cores" in scheduled(plait, body)) == spread
