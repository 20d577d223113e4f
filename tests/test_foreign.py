"""Foreign statements: C++ that passes through to the generated code."""

import ctypes.util
import json
import subprocess

import numpy as np
import pytest

from c_support import build, for_target, plan, program, scheduled, shell
from conftest import require_tool

HEAD = """sizes N\nsource 1 "a.sdfg" part "state 's', node 3" """


def quoted(*lines):
    return json.dumps("\n".join(lines))


GLOBAL = quoted(
    "#include <atomic>", "#define worker 0", "#define i 1", "double twice(double v) { return 2 * v; }"
)
INIT = quoted("if (N == 13) throw 13;", "__state->table.assign(N, 0.5); // to the end of the line")
EXIT = quoted(r'printf("%d calls\n", __state->calls.load());')
INTERFACE = f"""
interface {{
    symbol N: i32
    array x: f64 position 1
    array y: f64 position 2
    foreign global {GLOBAL}
    foreign state "std::atomic<int> calls; std::vector<double> table;"
    foreign init {INIT}
    foreign exit {EXIT}
}}
"""


def test_state_threads_and_exceptions(plait):
    code = quoted(
        "__state->calls++;",
        'if (a < 0) throw std::domain_error("100% negative");',
        "b = twice(a) + __state->table[at];",
    )
    body = f"""
        input x: f64[N]
        output y: f64[N]
        kernel k {{ map (i < N) cores {{
            foreign (value a = x[i], element b = y[i], value at = i) {code} @0:0
        }} }}
        loop i = 1..N {{
            foreign (read_pointer p = x[i], pointer q = y[i],
                     value class = i < 2) "q[0] += q[-1] + min(p[-1], 1);"
        }}"""
    main = r"""
        #include <stdio.h>
        #include "f.h"
        int main(void) {
            double x[] = {0, 1, 2, -1}, y[4];
            if (f_init(13, 1)) return 1;
            f_state *state = f_init(4, 3);
            int status = f_run(state, 4, x, y);
            printf("%d %s\n", status, f_error(state, status));
            x[3] = 3;
            status = f_run(state, 4, x, y);
            printf("%d %g %g %g %g\n", status, y[0], y[1], y[2], y[3]);
            f_exit(state);
        }"""
    folder = build(plait, scheduled(body, HEAD, INTERFACE))
    assert shell(program(folder, main)).splitlines() == [
        "-4 a.sdfg: state 's', node 3: the C++ code threw an exception: 100% negative",
        "0 0.5 3 8.5 16",
        "8 calls",
    ]
    assert "f_foreign_loop1" in (folder / "f.c").read_text(), "the loop makes one call, not one for each turn"


def test_the_prelude_and_the_types(plait):
    code = quoted(
        "static_assert(std::is_same_v<decltype(a), dace::float32> && std::is_same_v<decltype(o), bool &>);",
        "o = n % 2;",
        "if (!f) { b = -e; return; }",
        "b = dace::math::pow(n, 2) + max(a, 1, 2.5) + int_ceil(n, 2) + omp_get_thread_num();",
    )
    text = plan(f"""
        input x: f32[N]
        input flags: bool[N]
        output y: f64[N]
        output odd: bool[N]
        map (i < N) {{
            foreign (value a = x[i], value f = flags[i], value n = i32(i), value e = exp(x[i] * 0.0),
                     element b = y[i], element o = odd[i]) {code}
        }}""")
    arrays = {"x": np.array([1, 7, 2, 3], np.float32), "flags": np.array([1, 1, 0, 1], bool)}
    got = plait.run(for_target(text, "c"), arrays, target="c")
    assert got["y"].tolist() == [2.5, 9, -1, 14] and got["odd"].tolist() == [False, True, False, True]


@pytest.mark.skipif(not ctypes.util.find_library("openblas"), reason="needs OpenBLAS")
def test_the_cblas_needs_no_include(plait):
    code = quoted("cblas_domatcopy(CblasRowMajor, CblasTrans, 2, 3, cblas_ddot(2, a, 1, a, 3), a, 3, b, 2);")
    text = plan(
        f"""
        input x: f64[2, 3]
        output y: f64[3, 2]
        foreign (read_pointer a = x[0], pointer b = y[0]) {code}""",
        "",
    )
    x = np.arange(6.0).reshape(2, 3)
    np.testing.assert_array_equal(plait.run(text, {"x": x}, "--blas", "on", target="cpu")["y"], 3 * x.T)


def test_a_compilers_error_names_the_node(plait):
    text = plan(r"output y: f64[]" + "\n" + r'foreign (element b = y[0]) "b = 1;\nb = missing;" @0:0', HEAD)
    source = build(plait, text) / "f_foreign.cpp"
    done = subprocess.run(
        [require_tool("c++"), "-std=c++17", "-fsyntax-only", source],
        capture_output=True,
        text=True,
        check=False,
    )
    assert "a.sdfg: state 's', node 3:2:5: error" in done.stderr
    lines = source.read_text().splitlines()
    returns = [(at, line) for at, line in enumerate(lines, 2) if line.endswith('"f_foreign.cpp"')]
    assert returns and all(line.startswith(f"#line {at} ") for at, line in returns)


def test_narrow_floats_are_refused(plait):
    text = plan('output y: f16[]\nforeign (element b = y[0]) "b = 1;"')
    assert "C++ cannot take 'b'" in plait.fails("build", plait.write(text), "-o", "out")
