"""What `plait build` writes: it compiles cleanly, runs on each instruction set, and text stays text."""

import re
import subprocess

import numpy as np
import pytest

from conftest import ROOT, require_tool

STRICT = ["-std=c11", "-O2", "-ffp-contract=off", "-Wall", "-Wextra", "-Wshadow", "-Werror"]
AVX2 = ["-mavx2", "-mfma", "-mf16c"]
AVX512 = [*AVX2, "-mavx512f", "-mavx512vl", "-mavx512bw", "-mavx512dq", "-mavx512bf16"]

# Something of everything that an instruction set has its own code for, with a ragged tail on every axis.
MIXED = """
import mhc
fn f(x: f32[B, 3, 75], phi: f32[15, 225], alpha: f32[3], bias: f32[15], weight: f32[75],
     a: bf16[B, 150], w: bf16[7, 150], h: f16[B, 37], d: f64[B, 37], at: i32[B, 37])
    -> (out: f32[B, 3, 75], dots: f32[B, 7], narrow: bf16[B, 150], halves: f16[B, 37], wide: f64[B, 37],
        rounded: f32[B, 37], top: i64[B], picked: f32[B, 37], counts: f32[2]) {
    out = mhc_layer(x, phi, alpha, bias, weight)
    dots[b, j] = sum[c](a[b, c] * w[j, c])
    narrow = tanh(a) * 3
    halves = sqrt(abs(h)) + cos(h) + atan2(h, 2)
    wide = log(1 + exp(d)) + floor(d) + min(d, 0.25) + tanh(d) + erf(d) + sin(d) + pow(2 + d, d)
    rounded = floor(h * 4) + 10 * ceil(h * 4) + 100 * round(h * 4) + 1000 * trunc(h * 4)
    top[b] = argmax[c](h[b, c])
    picked[b, c] = select(h[b, c] > 0, weight[at[b, c] + c], -1)
    counts[at[b, c]] += h[b, c]
}
"""
C_TYPES = {"f32": np.float32, "f64": np.float64, "f16": np.float16, "i32": np.int32, "i64": np.int64}


def shell(*command, **options):
    done = subprocess.run(
        [str(part) for part in command], capture_output=True, text=True, check=False, **options
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def build(plait, source, *flags):
    folder = plait.folder / "built"
    plait.ok("build", plait.write(source), "-o", folder, *flags)
    return folder


def kernel_sources(folder):
    return [path for path in sorted(folder.glob("*.c")) if path.name != "main.c"]


def declared_arrays(folder, rows):
    """Each function's arguments, from the header's comments: (direction, name, type, shape)."""
    functions = []
    for comment in re.findall(r"/\* Arrays.*?\*/", (folder / "f.h").read_text(), re.S):
        lines = re.findall(r"\*   (in|out) +(\w+): (\w+)\[(.*?)\]", comment)
        shapes = [[rows if e == "B" else int(e) for e in line[3].split(", ") if e] for line in lines]
        functions.append([(*line[:3], shape) for line, shape in zip(lines, shapes, strict=True)])
    return functions


def to_bytes(array, kind):
    return (array.view(np.uint32) >> 16).astype(np.uint16) if kind == "bf16" else array


def from_file(path, kind, shape):
    if kind == "bf16":
        return (np.fromfile(path, np.uint16).astype(np.uint32) << 16).view(np.float32).reshape(shape)
    return np.fromfile(path, C_TYPES[kind]).reshape(shape)


def random_array(random, kind, shape):
    if kind == "i32":
        return random.integers(0, 2, shape).astype(np.int32)
    values = random.standard_normal(shape) / 4
    return (np.round(values * 64) / 64).astype(np.float32) if kind == "bf16" else values.astype(C_TYPES[kind])


def file_harness(functions, rows):
    """A main that reads each input from a file of its name, and writes each output to one."""
    lines, seen = ["#include <stdio.h>", "#include <stdlib.h>", '#include "f.h"', "int main(void) {"], set()
    lines.append(f"f_state *state = f_init({rows}, 2);")
    for call, arguments in zip(("f_run", "f_backward"), functions, strict=True):
        writes = []
        for direction, name, kind, shape in arguments:
            size = int(np.prod(shape)) * int(re.sub(r"\D", "", kind)) // 8
            if name not in seen:
                lines.append(f"void *{name} = malloc({size});")
                move = f'fread({name}, {size}, 1, fopen("{name}", "rb"))' if direction == "in" else None
                lines.append(f"if (!{move}) return 2;" if move else "")
                seen.add(name)
            if direction == "out":
                writes.append(f'fwrite({name}, {size}, 1, fopen("{name}", "wb"));')
        lines += [f"if ({call}(state, {rows}, {', '.join(a[1] for a in arguments)})) return 3;", *writes]
    return "\n".join([*lines, "}"])


def agrees_with_interpreter(plait, machine, compiler, runner=()):
    rows, random = 21, np.random.default_rng(7)
    folder = build(plait, MIXED, "--grad", "--machine", machine)
    functions = declared_arrays(folder, rows)
    made = {name for function in functions for direction, name, *_ in function if direction == "out"}
    inputs = {}
    for _, name, kind, shape in (argument for function in functions for argument in function):
        if name not in made and name not in inputs:
            inputs[name] = random_array(random, kind, shape)
            to_bytes(inputs[name], kind).tofile(folder / name)
    (folder / "harness.txt").write_text(file_harness(functions, rows))
    sources = [*kernel_sources(folder), "-xc", "harness.txt"]
    shell(*compiler, *STRICT, "-O1", "-Wno-psabi", "-fopenmp", *sources, "-o", "program", "-lm", cwd=folder)
    shell(*runner, folder / "program", cwd=folder)
    kinds = {name: kind for function in functions for _, name, kind, _ in function}
    for name, want in plait.run(MIXED, inputs, grad=True).items():
        tolerance = {"bf16": 1e-2, "f16": 2e-3, "f64": 1e-13}.get(kinds[name], 2e-5)
        got = from_file(folder / name, kinds[name], want.shape)
        np.testing.assert_allclose(got, want, rtol=0, atol=tolerance * np.abs(want).max(), err_msg=name)
    return "".join(path.read_text() for path in kernel_sources(folder))


@pytest.mark.parametrize("machine", ["neon", "neonbf16"])
def test_neon_under_qemu(plait, machine):
    compiler = [require_tool("aarch64-linux-gnu-gcc"), "-march=armv8.2-a+bf16"]
    runner = [
        require_tool("qemu-aarch64", "qemu-aarch64-static"),
        "-cpu",
        "max",
        "-L",
        "/usr/aarch64-linux-gnu",
    ]
    code = agrees_with_interpreter(plait, machine, compiler, runner)
    assert "vfmaq_f32" in code and ("vbfdotq_f32" in code) == (machine == "neonbf16")


def test_avx512_on_a_model_of_its_intrinsics(plait):
    code = agrees_with_interpreter(
        plait, "avx512bf16", [require_tool("gcc"), "-I", ROOT / "tests/avx512_model"]
    )
    assert "_mm512_dpbf16_ps" in code


def test_generic_vectors(plait):
    agrees_with_interpreter(plait, "generic", [require_tool("cc")])


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize(
    ("machine", "flags"), [("scalar", ["-pedantic"]), ("avx2", AVX2), ("avx512bf16", AVX512)]
)
def test_no_warnings_with_the_real_headers(plait, compiler, machine, flags):
    compiler = require_tool(compiler)
    if machine != "scalar" and "x86_64" not in shell(compiler, "-dumpmachine"):
        pytest.skip("needs a compiler for x86-64")
    target = "c" if machine == "scalar" else "cpu"
    folder = build(plait, MIXED, "--target", target, "--machine", machine, "--instrument")
    shell(compiler, *STRICT, *flags, "-Wno-psabi", "-fopenmp", "-c", *folder.glob("*.c"), cwd=folder)


@pytest.mark.parametrize("target", ["c", "cpu"])
def test_the_cmake_file_builds_a_sample_that_runs(plait, target):
    source = "fn f(x: f32[B, 50]) -> (y: f32[B]) {\n    y[b] = sum[c](x[b, c] * x[b, c])\n}"
    folder = build(plait, source, "--target", target, "--grad")
    shell(require_tool("cmake"), "-S", folder, "-B", folder / "build")
    shell("cmake", "--build", folder / "build")
    printed = dict(re.findall(r"(\w+) sums to (\S+)", shell(folder / "build/f_sample", 3)))
    x = (np.arange(150) * 37 % 101 + 1) / 128
    assert float(printed["y"]) == pytest.approx((x * x).sum()) and "d_x" in printed
    assert ":2: y[b] = sum[c](x[b, c] * x[b, c]) */" in (folder / "f.c").read_text()


COUNTING_MAIN = """
#include <stdio.h>
#include <stdlib.h>
#include "f.h"
void *__real_malloc(size_t), *__real_calloc(size_t, size_t);
static int allocations;
void *__wrap_malloc(size_t n) { return allocations++, __real_malloc(n); }
void *__wrap_calloc(size_t n, size_t m) { return allocations++, __real_calloc(n, m); }
static float x[900 * 64], y[900];
int main(void) {
    f_state *state = f_init(500, 2);
    int at_init = allocations, refused = 0;
    for (int rows = 0; rows <= 500; rows++) refused += f_run(state, rows, x, y) != 0;
    int status = f_run(state, 900, x, y);
    printf("%d %d %d %s", at_init, allocations, refused, f_error(state, status));
    f_exit(state);
}
"""


def test_runs_allocate_nothing_and_refuse_sizes_past_init(plait):
    source = """fn f(x: f32[B, 64]) -> (y: f32[B]) {
        s[b] = sum[c](exp(x[b, c]))
        y[b] = s[b] / sum[k](s[k])
    }"""
    folder = build(plait, source)
    (folder / "main.c").write_text(COUNTING_MAIN)
    wrap = "-Wl,--wrap=malloc,--wrap=calloc"
    shell(
        require_tool("cc"),
        "-march=native",
        "-fopenmp",
        wrap,
        *folder.glob("*.c"),
        "-o",
        folder / "run",
        "-lm",
    )
    assert shell(folder / "run").startswith("1 1 0 the sizes are negative or larger")


AWKWARD = (
    "int float errno stdout NAN INT64_MAX expf f32x8 min_i64 size_t threads state workspace part x_ lane"
)


@pytest.mark.parametrize("entry", ["main", "math", "double"])
def test_names_that_c_uses_stay_the_users(plait, entry):
    names = AWKWARD.split()
    parameters = ", ".join(f"{name}: f32[status, 9]" for name in names)
    source = f"fn {entry}({parameters}) -> (new: f32[status, 9]) {{ new = exp({' + '.join(names)}) }}"
    arrays = {name: np.full((3, 9), 1 / len(names), np.float32) for name in names}
    np.testing.assert_allclose(plait.run(source, arrays, target="cpu")["new"], np.e, rtol=1e-5)
    folder = build(plait, source, "--target", "c")
    shell(require_tool("cc"), *STRICT, "-I.", *folder.glob("*.c"), "-o", "sample", "-lm", cwd=folder)
    shell(require_tool("c++"), "-fsyntax-only", "-xc++", *folder.glob("*.h"))


def test_comments_and_file_names_cannot_become_code(plait):
    source = """fn f(x: f32[4], at: i32[B]) -> (y: f32[B]) {
        y[b] = x[at[b]] # */ #error ??/ /* %n "é" \\
    }"""
    path = plait.write(source, 'a*" %s ??).plait')
    folder = build(plait, path, "--target", "c")
    shell(require_tool("cc"), *STRICT, "-trigraphs", *folder.glob("*.c"), "-o", "sample", "-lm", cwd=folder)
    arrays = {"x": np.ones(4, np.float32), "at": np.array([1, 9], np.int32)}
    assert re.search(r'a\*" %s \?\?\).plait:2:\d+: error: .*9', plait.run_fails(path, arrays, target="c"))
