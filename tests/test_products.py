"""Large matrix products: what call-blas recognises, calls of a CBLAS, and the packed tiles without one."""

import ctypes.util
import os
import shlex
import subprocess

import numpy as np
import pytest

from conftest import require_tool

# Logs each call, and stops at any that breaks the rules of the BLAS.
STRICT_BLAS = r"""
#include <stdio.h>
#include <stdlib.h>
#define AT(p, by_rows, i, j, ld) p[(by_rows) ? (long)(i) * ld + (j) : (long)(j) * ld + (i)]
#define GEMM(name, T) \
void name(int order, int ta, int tb, int m, int n, int k, T alpha, const T *a, int lda, const T *b, int ldb, \
          T beta, T *c, int ldc) { \
    const int rows = order == 101, ra = (ta == 111) == rows, rb = (tb == 111) == rows; \
    if (m < 1 || n < 1 || k < 1 || lda < (ra ? k : m) || ldb < (rb ? n : k) || ldc < (rows ? n : m)) \
        abort(); \
    printf("%s %d %d %d\n", #name, m, n, k); \
    for (int i = 0; i < m; i++) for (int j = 0; j < n; j++) { \
        double sum = 0; \
        for (int l = 0; l < k && alpha != 0; l++) sum += AT(a, ra, i, l, lda) * AT(b, rb, l, j, ldb); \
        AT(c, rows, i, j, ldc) = alpha * sum + (beta == 0 ? 0 : beta * AT(c, rows, i, j, ldc)); \
    } \
}
GEMM(cblas_sgemm, float)
GEMM(cblas_dgemm, double)
"""


def compile_library(folder, source):
    folder.mkdir(exist_ok=True)
    path = folder / "libstrict.so"
    command = [*shlex.split(os.environ.get("CC") or "cc"), "-O2", "-shared", "-fPIC", "-xc", "-", "-o", path]
    subprocess.run(command, input=source, text=True, check=True)
    return path


@pytest.fixture(scope="module")
def strict_blas(tmp_path_factory):
    return compile_library(tmp_path_factory.mktemp("blas") / "it's a, $folder", STRICT_BLAS)


@pytest.fixture
def openblas():
    return "on" if ctypes.util.find_library("openblas") else pytest.skip("needs OpenBLAS")


def plan(body, sizes="M, N, K", machine="generic"):
    sizes = f"sizes {sizes}\n" if sizes else ""
    return f"plait-ir 1\nmodule f\n{sizes}machine {machine}\n\nplan forward {{\n{body}\n}}\n"


def random_arrays(dtype=np.float64, **shapes):
    rng = np.random.default_rng(1)
    return {name: np.asarray(rng.standard_normal(shape), dtype) for name, shape in shapes.items()}


def run(plait, text, arrays, blas, *flags, target="cpu"):
    """The outputs, and the calls that the strict BLAS logged."""
    output = plait.folder / "out.npz"
    arguments = plait.arguments(text, arrays, "--verify", "-o", output, *flags, target=target)
    done = plait.ok("run", *arguments, env={"PLAIT_BLAS": blas})
    with np.load(output) as stored:
        return dict(stored), [line for line in done.stdout.splitlines() if line.startswith("cblas_")]


def after_call_blas(plait, text, blas):
    return plait.ok("opt", plait.write(text), "-p", "call-blas", "--verify", env={"PLAIT_BLAS": blas}).stdout


def assert_close(got, want):
    tolerance = 1e-4 if got.dtype == np.float32 else 1e-11
    np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance)


PRODUCT = "map (i < M, j < N, k < K) { c[i, j] += a[i, k] * b[k, j] fresh }"
PLAIN = "input a: T[M, K]\ninput b: T[K, N]\noutput c: T[M, N]\n" + PRODUCT

SCALED = """
input a: f64[M, K]
input b: f64[K, N]
input alpha: f64[]
input beta: f64[]
inout c: f64[M, N]
temp scaled: f64[M, K]
temp product: f64[M, N]
temp old: f64[M, N]
map (i < M, k < K) { scaled[i, k] = alpha[] * a[i, k] }
map (i < M, j < N, k < K) { product[i, j] += scaled[i, k] * b[k, j] fresh }
map (i < M, j < N) { old[i, j] = beta[] * c[i, j] }
map (j < N, i < M) { c[i, j] = old[i, j] - product[i, j] }
"""

# Each has the number of gemm statements that it must give.
FORMS = {
    "transposed operands": (
        "input a: f64[K, M]\ninput b: f64[N, K]\noutput c: f64[M, N]\n"
        "map (k < K, j < N, i < M) { c[i, j] += b[j, k] * 2.0_f64 * -a[k, i] fresh }",
        1,
    ),
    "transposed result": (
        "input a: f64[M, K]\ninput b: f64[K, N]\ninout c: f64[N, M]\n"
        "map (i < M, j < N, k < K) { c[j, i] += a[i, k] * b[k, j] }",
        1,
    ),
    "windows": (
        "input a: f64[2 * M + 1, K + 3]\ninput b: f64[K, N + 2]\ninout c: f64[M + 1, N + 5]\n"
        "map (i < M, j < N, k < K) { c[i + 1, j + 2] += a[2 * i + 1, k + 3] * b[k, j + 1] fresh }",
        1,
    ),
    "strided and reversed": (
        "input a: f64[M, 2 * K]\ninput b: f64[K, N]\ninout c: f64[M, 2 * N]\n"
        "map (i < M, j < N, k < K) { c[i, 2 * j] += a[i, 2 * k] * b[K - 1 - k, j] }",
        1,
    ),
    "sliding window": (
        "input a: f64[M + K]\ninput b: f64[K, N]\noutput c: f64[M, N]\n"
        "map (i < M, j < N, k < K) { c[i, j] += a[i + k] * b[k, j] fresh }",
        1,
    ),
    "batched": (
        "input a: f64[2, M, K]\ninput b: f64[2, K, N]\noutput c: f64[2, M, N]\n"
        "map (n < 2, i < M, j < N, k < K) { c[n, i, j] += a[n, i, k] * b[n, k, j] fresh }",
        1,
    ),
    "two axes of rows": (
        "input a: f64[2, M, K]\ninput b: f64[K, N]\noutput c: f64[2, M, N]\n"
        "map (n < 2, i < M, j < N, k < K) { c[n, i, j] += a[n, i, k] * b[k, j] fresh }",
        1,
    ),
    "two sums apart": (
        "input a: f64[2, M, K]\ninput b: f64[2, K, N]\ninout c: f64[M, N]\n"
        "map (n < 2, i < M, j < N, k < K) { c[i, j] += a[n, i, k] * b[n, k, j] fresh }",
        1,
    ),
    "scalings": (SCALED, 1),
    "an operand that changes after it is scaled": (
        "input b: f64[K, N]\ninout a: f64[M, K]\noutput c: f64[M, N]\ntemp t: f64[M, K]\n"
        "map (i < M, k < K) { t[i, k] = 2.0_f64 * a[i, k] }\nmap (i < M, k < K) { a[i, k] = 1.0_f64 }\n"
        "map (i < M, j < N, k < K) { c[i, j] += t[i, k] * b[k, j] fresh }",
        1,
    ),
    "a result that replaces an operand": (
        "input b: f64[K, K]\ninput unused: f64[N]\ninout a: f64[M, K]\ntemp t: f64[M, K]\n"
        "map (i < M, j < K, k < K) { t[i, j] += a[i, k] * b[k, j] fresh }\n"
        "map (i < M, j < K) { a[i, j] = a[i, j] + t[i, j] }",
        1,
    ),
    "rows that meet in the result": (
        "input a: f64[M, K]\ninput b: f64[K, N]\ninout c: f64[M + N]\n"
        "map (i < M, j < N, k < K) { c[i + j] += a[i, k] * b[k, j] }",
        None,
    ),
    "a third operand": (PLAIN.replace("T[", "f64[").replace("* b[k, j]", "* b[k, j] * b[k, 0]"), 0),
    "a maximum": (PLAIN.replace("T[", "f64[").replace("+=", "max="), 0),
    "integers": (PLAIN.replace("T[", "i32["), 0),
}
LARGE = {"M": 110, "N": 101, "K": 97}


@pytest.mark.parametrize("form", FORMS)
def test_the_interpreter_agrees_before_and_after(plait, form, strict_blas):
    body, gemms = FORMS[form]
    before = plan(body)
    after = after_call_blas(plait, before, strict_blas)
    assert gemms is None or after.count("gemm ") == gemms
    want, got = plait.run(before, defines=LARGE), plait.run(after, None, "--threads", 2, defines=LARGE)
    for name, array in want.items():
        assert_close(got[name], array)


@pytest.mark.parametrize(
    "form, by_blas",
    [
        ("transposed operands", True),
        ("transposed operands", False),
        ("transposed result", True),
        ("windows", True),
        ("windows", False),
        ("two sums apart", False),
        ("strided and reversed", False),
        ("sliding window", False),
    ],
)
def test_generated_code_agrees_with_the_interpreter(plait, form, by_blas, strict_blas):
    text = plan(FORMS[form][0])
    defines = [f"-D{name}={value}" for name, value in LARGE.items()]
    no_blas_takes_it = form in {"strided and reversed", "sliding window"}
    got, calls = run(
        plait, text, None, strict_blas if by_blas or no_blas_takes_it else "off", *defines, "--threads", 2
    )
    assert bool(calls) == by_blas
    for name, array in plait.run(text, defines=LARGE).items():
        assert_close(got[name], array)


def test_scalings_leave_no_temporary(plait, strict_blas):
    text = after_call_blas(plait, plan(SCALED), strict_blas)
    assert "scaled[" not in text and "product[" not in text


def test_factors_of_zero_keep_nans(plait, strict_blas):
    arrays = random_arrays(a=(50, 50), b=(50, 50), c=(50, 50), alpha=(), beta=())
    arrays["a"][3, 4] = arrays["c"][5, 6] = np.nan
    for factor in ("alpha", "beta"):
        given = {**arrays, factor: np.array(0.0)}
        got, calls = run(plait, plan(SCALED), given, strict_blas)
        assert len(calls) == (factor == "beta")
        assert_close(got["c"], given["beta"] * given["c"] - given["alpha"] * given["a"] @ given["b"])


def test_only_large_sizes_reach_the_blas(plait, strict_blas):
    text = plan(PLAIN.replace("T[", "f32["))
    large = [(50, 60, 70, 1), (300, 1, 300, 1), (1, 700, 700, 2)]
    for m, n, k, threads in [*large, (3, 4, 5, 2), (1, 700, 700, 1), (0, 50, 50, 2), (50, 50, 0, 2)]:
        called = (m, n, k, threads) in large
        arrays = random_arrays(np.float32, a=(m, k), b=(k, n))
        got, calls = run(plait, text, arrays, strict_blas, "--threads", threads)
        assert calls == [f"cblas_sgemm {m} {n} {k}"] * called
        assert_close(got["c"], arrays["a"] @ arrays["b"])


def test_a_batch_of_products_too_small_for_the_threads_stays_a_nest(plait, strict_blas):
    arrays = random_arrays(a=(2, 64, 64), b=(2, 64, 64))
    for threads, count in [(1, 2), (2, 0)]:
        got, calls = run(plait, plan(FORMS["batched"][0]), arrays, strict_blas, "--threads", threads)
        assert len(calls) == count
        assert_close(got["c"], arrays["a"] @ arrays["b"])


def test_known_sizes_leave_no_branch(plait, strict_blas):
    def with_size(size):
        body = PLAIN.replace("T[", "f64[").translate({ord(name): size for name in "MNK"})
        return after_call_blas(plait, plan(body, sizes=""), strict_blas)

    assert "gemm " in with_size("200") and "if " not in with_size("200") and "map " not in with_size("200")
    assert "gemm " not in with_size("4")


GEMM = """
input a: f64[M, K]
input b: f64[K, N]
input f: f64[2]
inout c: f64[M, N]
gemm c[0] strides [N, 1] = a[0] strides [K, 1], b[0] strides [N, 1] extents [M, N, K] factors [f[0], f[1]]
"""


@pytest.mark.parametrize("target, by_blas", [("cpu", True), ("cpu", False), ("c", True), ("c", False)])
def test_a_written_gemm_takes_any_sizes_and_factors(plait, target, by_blas, strict_blas):
    text = plan(GEMM, machine="scalar" if target == "c" else "generic")
    for (m, n, k), beta in [
        ((7, 9, 300), 0.5),
        ((5, 1, 1), 0),
        ((4, 3, 0), 2),
        ((0, 3, 3), 1),
        ((3, 0, 3), 1),
    ]:
        arrays = {**random_arrays(a=(m, k), b=(k, n), c=(m, n)), "f": np.array([1.5, beta])}
        want = 1.5 * arrays["a"] @ arrays["b"] + beta * arrays["c"]
        if beta == 0:
            arrays["c"][:] = np.nan
        got, calls = run(plait, text, arrays, strict_blas if by_blas else "off", target=target)
        assert bool(calls) == (by_blas and m * n * k > 0)
        assert_close(got["c"], want)


def host_plan(plait, body):
    (cpu,) = [each for each in plait.json("targets")["targets"] if each["name"] == "cpu"]
    (machine,) = [each["name"] for each in cpu["machines"] if each["default"]]
    return plan(body, machine=machine)


@pytest.mark.parametrize("dtype", ["f32", "f64"])
def test_tiles_cover_ragged_blocks_and_panels_alike_on_any_threads(plait, dtype):
    text = host_plan(plait, PLAIN.replace("T[", f"{dtype}["))
    arrays = random_arrays(np.dtype(f"float{dtype[1:]}"), a=(61, 520), b=(520, 1100))
    one, many = (run(plait, text, arrays, "off", "--threads", threads)[0]["c"] for threads in (1, 5))
    assert_close(one, arrays["a"].astype(np.float64) @ arrays["b"])
    np.testing.assert_array_equal(one, many)
    assert "from packed panels" in plait.ok("explain", plait.write(text), env={"PLAIT_BLAS": "off"}).stdout


def test_openblas_is_shared_out_among_the_threads(plait, openblas):
    text = host_plan(plait, PLAIN.replace("T[", "f64["))
    for (m, n, k), threads in [
        ((300, 70, 90), 3),
        ((70, 300, 90), 2),
        ((150, 170, 90), 4),
        ((33, 17, 9000), 6),
    ]:
        arrays = random_arrays(a=(m, k), b=(k, n))
        assert_close(
            run(plait, text, arrays, openblas, "--threads", threads)[0]["c"], arrays["a"] @ arrays["b"]
        )


def test_a_product_inside_a_map_over_the_cores(plait, openblas):
    body = """
    input a: f64[4, M, K]
    input b: f64[K, N]
    output c: f64[4, M, N]
    kernel batch {
        map (n < 4) cores {
            gemm c[n * M * N] strides [N, 1] = a[n * M * K] strides [K, 1], b[0] strides [N, 1] extents [M, N, K] factors [1.0_f64, 0.0_f64]
        }
    }"""  # noqa: E501
    arrays = random_arrays(a=(4, 80, 90), b=(90, 70))
    for blas in (openblas, "off"):
        assert_close(run(plait, plan(body), arrays, blas, "--threads", 2)[0]["c"], arrays["a"] @ arrays["b"])


LAYER = """fn layer(x: f32[512, 512], w: f32[512, 512]) -> (y: f32[512, 512]) {
    y[b, h] = sum[c](x[b, c] * w[h, c])
}"""


def test_a_tensor_program_calls_a_blas_only_if_asked(plait, strict_blas):
    unasked = plait.ok("explain", plait.write(LAYER), env={"PLAIT_BLAS": None}).stdout
    assert "no BLAS: this program calls one only with --blas on" in unasked
    asked = plait.ok("explain", plait.write(LAYER), env={"PLAIT_BLAS": strict_blas}).stdout
    assert f"by the BLAS {strict_blas}" in asked


def test_a_blas_is_found_by_its_name(plait, strict_blas):
    env = {"PLAIT_BLAS": "strict", "LD_LIBRARY_PATH": f"/nowhere::{strict_blas.parent}"}
    assert f"by the BLAS {strict_blas}" in plait.ok("explain", plait.write(LAYER), env=env).stdout


@pytest.mark.parametrize("choice", ["absent", "/no/such/libblas.so"])
def test_a_missing_blas_that_was_asked_for(plait, choice):
    assert choice in plait.run_fails(LAYER, target="cpu", status=3, env={"PLAIT_BLAS": choice})


def test_a_library_that_is_no_blas_and_then_becomes_one(plait):
    text, folder = plan(GEMM), plait.folder / "library"
    env = {"PLAIT_BLAS": plait.write("not a library", "libtext.so")}
    sizes = {"M": 2, "N": 2, "K": 2}
    assert "cannot be linked" in plait.run_fails(text, target="cpu", defines=sizes, status=3, env=env)
    env = {"PLAIT_BLAS": compile_library(folder, "int nothing;")}
    assert "is no CBLAS" in plait.run_fails(text, target="cpu", defines=sizes, status=3, env=env)
    arrays = random_arrays(a=(2, 2), b=(2, 2), c=(2, 2), f=2)
    assert run(plait, text, arrays, compile_library(folder, STRICT_BLAS))[1] == ["cblas_dgemm 2 2 2"]


def test_the_generated_cmake_file_links_the_blas(plait, openblas):
    cmake, out = require_tool("cmake"), plait.folder / "out"
    plait.ok("build", plait.write(LAYER), "--target", "c", "-o", out, env={"PLAIT_BLAS": openblas})
    assert "cblas_sgemm" in (out / "layer.c").read_text()
    for command in (["-S", out, "-B", out / "build"], ["--build", out / "build"]):
        subprocess.run([cmake, *command], check=True, capture_output=True)


def test_cxx_that_calls_a_blas_gets_one(plait, openblas):
    require_tool("c++")
    body = """input x: f64[3]
    output y: f64[1]
    foreign (read_pointer p = x[0], element q = y[0]) "q = cblas_ddot(3, p, 1, p, 1);"
    """
    text, arrays = plan(body, sizes="", machine="scalar"), {"x": np.array([1.0, 2.0, 3.0])}
    assert run(plait, text, arrays, None, target="c")[0]["y"].tolist() == [14]
    assert "calls a BLAS" in plait.run_fails(text, arrays, "--blas", "off", target="c", status=3)
    plait.ok("build", plait.write(text), "--target", "c", "-o", "out")
    assert "CBLAS_LIBRARY" in (plait.folder / "out" / "CMakeLists.txt").read_text()
