"""What form-nests, forward-copies and spread-maps do to general plans, and that the results stay the same."""

import re
import textwrap

import numpy as np
import pytest

SIZES = {"N": 13, "M": 9}
NORMAL = "infer-types,form-nests,forward-copies"
SPREAD = NORMAL + ",spread-maps"
ARGUMENTS = """
    input P: f64[N, M]; input q: f64[N]; input at: i32[N]
    inout A: f64[N, M]; inout C: f64[N, N]; inout x: f64[N]; inout y: f64[N]; inout s: f64[]
"""


def inputs():
    random, (n, m) = np.random.default_rng(0), SIZES.values()
    shapes = {"P": (n, m), "q": (n,), "A": (n, m), "C": (n, n), "x": (n,), "y": (n,), "s": ()}
    arrays = {name: np.asarray(random.uniform(-1, 1, shape)) for name, shape in shapes.items()}
    return {**arrays, "at": random.integers(0, 4, n).astype(np.int32)}


def plan(body):
    """The timer makes it general, as an interface does for an SDFG, whatever else it holds."""
    statements = textwrap.dedent(ARGUMENTS) + textwrap.dedent(body) + '\ntimed "general" {}'
    return f"plait-ir 1\nmodule f\nsizes N, M\nmachine avx2\n\nplan forward {{{statements}\n}}\n"


def after(plait, body, passes=NORMAL):
    """The statements after the passes, on one line. They must compute what they did before."""
    result = plait.ok("opt", plait.write(plan(body)), "-p", passes, "--verify").stdout
    want, got = (plait.run(text, inputs(), "--threads", "3") for text in (plan(body), result))
    for name, array in want.items():
        assert np.isfinite(array).all()
        np.testing.assert_allclose(got[name], array, rtol=1e-11, atol=1e-12, err_msg=name)
    lines = re.sub(r" @[-0-9:]+", "", result[result.index("plan forward") :]).splitlines()[1:-3]
    return " ".join(line.strip() for line in lines if line.split()[0] not in ("input", "inout"))


BECOMES = {
    "scalars in a map": (
        "map (i < N) { create t: f64[]; t[] = x[i] * q[i]; let v = t[] + 1.0; t[] = v * v; y[i] = t[] }",
        "map (i < N) { y[i] = (x[i] * q[i] + 1.0_f64) * (x[i] * q[i] + 1.0_f64) }",
    ),
    "maps in a map": (
        "map (i < N) { map (j < M) on threads { A[i, j] = P[i, j] } }",
        "map (i < N, j < M) on threads { A[i, j] = P[i, j] }",
    ),
    "a branch": (
        "map (i < N) { if q[i] < 0.0 { y[i] = x[i] } }",
        "map (i < N) { y[i] = select(q[i] < 0.0_f64, x[i], y[i]) }",
    ),
    "a branch at the border": (
        """loop i = 0..N { loop j = 0..M {
            if 0 < i & j < M - 1 { A[i, j] = P[i - 1, j + 1] }
        } }""",
        "map (i < N - 1, j < M - 1) { A[i + 1, j] = P[i, j + 1] }",
    ),
    "a variable that a loop does not change": (
        "loop i = 1..N { let v = exp(s[]); map (j < M) { A[i, j] = A[i - 1, j] * v } }",
        "let v_1: f64 = exp(s[]) loop i = 1..N { map (j < M) { A[i, j] = A[i - 1, j] * v_1 } }",
    ),
    "a temporary that is filled from the back": (
        "temp t: f64[N]\nmap (i < N) { t[N - 1 - i] = q[i] }; map (i < N) { y[i] = t[i] * x[i] }",
        "map (i < N) { y[i] = q[N - i - 1] * x[i] }",
    ),
    "a fill before a sum": (
        "map (k < N) { y[k] = 0.0 }; map (j < M, i < N) { y[i] += P[i, j] }",
        "map (j < M, i < N) { y[i] += P[i, j] fresh }",
    ),
    "a product in loops": (
        """temp t: f64[]
        loop i = 0..N { loop j = 0..N {
            t[] = 0.0
            loop k = 0..M { t[] = t[] + P[i, k] * A[j, k] }
            C[i, j] = t[]
        } }""",
        "map (i < N, j < N, k < M) { C[i, j] += P[i, k] * A[j, k] fresh }",
    ),
    "a difference from other elements of the same tensor": (
        "loop k = 0..N - 1 { x[N - 1] = x[N - 1] - x[k] * q[k] }",
        "map (k < N - 1) { x[N - 1] += -x[k] * q[k] }",
    ),
    "a loop over every other element": (
        "loop i = 1..N step 2 { x[i] = x[i - 1] }",
        "map (i < N // 2) { x[i * 2 + 1] = x[i * 2] }",
    ),
    "a loop over rows that are addressed by offsets": (
        "loop i = 0..N { loop j = 0..M { A[i * M + j] = A[i * M + j] * 2.0 } }",
        "map (i < N, j < M) { A[M * i + j] = A[M * i + j] * 2.0_f64 }",
    ),
    "a sum that is computed in a wider type": (
        "temp n: i16[]\nn[] = 1_i16; loop i = 0..N { n[] = i16(i32(n[]) + at[i]) }; s[] = f64(n[])",
        "temp n: i16[] n[] = 1_i16 map (i < N) { n[] += i16(at[i]) } s[] = f64(n[])",
    ),
    "a histogram": (
        "loop i = 0..N { y[index(at[i])] = y[index(at[i])] + q[i] }",
        "map (i < N) { y[index(at[i])] += q[i] }",
    ),
    "a search for the largest": (
        "loop i = 0..N { if s[] < q[i] { s[] = q[i] } }",
        "map (i < N) { s[] max= select(q[i] == q[i], q[i], -.inf_f64) }",
    ),
    "a loop that must stay on one thread": (
        "loop i = 0..N on one_thread { y[i] = x[i] }",
        "map (i < N) on one_thread { y[i] = x[i] }",
    ),
    "a recurrence down the columns": (
        "loop j = 0..M { loop i = 1..N { A[i, j] = A[i - 1, j] * P[i, j] } }",
        "loop i = 1..N { map (j < M) { A[i, j] = A[i - 1, j] * P[i, j] } }",
    ),
    "a temporary that two statements use": (
        """temp t: f64[N - 2]
        loop step = 0..3 {
            map (i < N - 2) { t[i] = x[i] + x[i + 2] }; map (i < N - 2) { y[i + 1] = t[i] }
            map (i < N - 2) { t[i] = y[i] - y[i + 2] }; map (i < N - 2) { x[i + 1] = t[i] }
        }""",
        "loop step = 0..3 { map (i < N - 2) { y[i + 1] = x[i] + x[i + 2] } "
        "map (i < N - 2) { x[i + 1] = y[i] - y[i + 2] } }",
    ),
    "a sum that is copied to a slice": (
        """temp t: f64[N]
        map (i < N, j < M) { t[i] += P[i, j] fresh }; map (i < N) { C[2, i] = t[i] }""",
        "map (i < N, j < M) { C[2, i] += P[i, j] fresh }",
    ),
}


@pytest.mark.parametrize("name", BECOMES)
def test_normal_form(plait, name):
    before, expected = BECOMES[name]
    assert after(plait, before) == expected


STAYS = {
    "a recurrence": ("loop i = 1..N { x[i] = x[i - 1] + q[i] }", "loop i"),
    "a read of what a later iteration overwrites": ("loop i = 0..N - 1 { x[i] = x[i + 1] }", "loop i"),
    "a running sum": ("loop i = 0..N { s[] = s[] + q[i]; y[i] = s[] }", "loop i"),
    "a scatter in which the last one wins": ("loop i = 0..N { y[index(at[i])] = q[i] }", "loop i"),
    "a sum and a product": ("loop i = 0..N { s[] += q[i]; s[] *= x[i] }", "loop i"),
    "a value that is carried around": (
        "temp t: f64[]\nt[] = 0.0; loop i = 0..N { y[i] = t[]; t[] = q[i] }",
        "loop i",
    ),
    "a value that is read after the loop": (
        "temp t: f64[]\nloop i = 0..N { t[] = q[i]; y[i] = t[] }; s[] = t[]",
        "loop i",
    ),
    "a loop that ends early": (
        "loop i = 0..N { if q[i] < 0.0 { jump out }; y[i] = 1.0 }; label out",
        "loop i",
    ),
    "a branch that guards a subscript": ("map (i < N) { if i * 2 < N { y[i] = x[i * 2] } }", "if i * 2 < N"),
    "a branch that keeps iterations apart": (
        "map (i < N - 1) { if i % 2 == 0 { x[i] = x[i + 1] } }",
        "if i % 2 == 0",
    ),
    "a shifted update": (
        "temp t: f64[N - 1]\nmap (i < N - 1) { t[i] = x[i + 1] + x[i] }; map (i < N - 1) { x[i + 1] = t[i] }",
        "t[i] = x[i + 1] + x[i]",
    ),
    "an update of elements that may repeat": (
        "temp t: f64[N]\nmap (i < N) { t[i] = x[index(at[i])] + 1.0 }\n"
        "map (i < N) { x[index(at[i])] = t[i] }",
        "= t[i]",
    ),
    "a temporary whose input changes before a jump back": (
        """temp t: f64[N]; temp n: i32[]
        n[] = 0_i32; map (i < N) { t[i] = x[i] * 2.0 }
        label again
        map (i < N) { y[i] = y[i] + t[i] }; map (i < N) { x[i] = y[i] }
        n[] = n[] + 1_i32; if n[] < 3_i32 { jump again }""",
        "+ t[i]",
    ),
    "a sequential map inside a free one": (
        "map (i < N) { map (j < M) on one_thread { A[i, j] = P[i, j] } }",
        "map (j < M) on one_thread",
    ),
}


@pytest.mark.parametrize("name", STAYS)
def test_what_must_stay(plait, name):
    before, kept = STAYS[name]
    assert kept in after(plait, before, NORMAL + ",inline,write-in-place")


def test_a_swap_gets_a_temporary_for_all_iterations(plait):
    result = after(plait, "map (i < N) { let old = x[i]; x[i] = y[i]; y[i] = old }")
    assert result.startswith("temp old_1: f64[N] ") and result.count("map (i < N)") == 3


def test_a_value_for_each_pair_is_held_for_one_row_only(plait):
    body = "map (i < N, j < N) { let v = exp(q[i] - q[j]); x[i] += v; y[i] += v * q[j] }"
    assert after(plait, body).startswith("map (i < N) { create v_1: f64[N] map (j < N) {")


def test_an_update_from_its_own_row_and_column_copies_only_those(plait):
    result = after(
        plait,
        """temp t: f64[N, N]
        loop k = 0..N {
            map (i < N, j < N) { t[i, j] = min(C[i, j], C[i, k] + C[k, j]) }
            map (i < N, j < N) { C[i, j] = t[i, j] }
        }""",
    )
    assert "f64[N, N]" not in result and result.count("f64[N]") == 2
    assert result.count("map (i < N, j < N)") == 1


TRIANGLE = "loop i = 0..N { loop j = 0..i + 1 { C[i, j] = C[i, j] * q[j] } }"
SEARCH = "create n: f64[]; n[] = q[i]; while n[] < 3.0 { n[] = n[] + 0.75 }"


def test_a_triangle_is_dealt_out_in_rounds_with_its_rows_as_nests(plait):
    result = after(plait, TRIANGLE, SPREAD)
    assert "cores" in result and "let rounds" in result and "map (j < i + 1) {" in result


@pytest.mark.parametrize("store", ["s[] += n[]", "y[index(at[i])] max= n[]"])
def test_iterations_that_meet_get_partial_results(plait, store):
    result = after(plait, f"map (i < N) on threads {{ {SEARCH}; {store} }}", SPREAD)
    assert "cores" in result and "_parts[part" in result


@pytest.mark.parametrize(
    "body",
    [
        f"map (i < N) on one_thread {{ {SEARCH}; y[i] = n[] }}",
        f"map (i < 5) {{ {SEARCH}; y[i] = n[] }}",
        f"loop t = 0..2 {{ x[0] = y[1]; map (i < N) {{ {SEARCH}; y[index(at[i])] += n[] }} }}",
    ],
    ids=["asked", "little work", "a large result in a loop"],
)
def test_maps_that_stay_on_one_thread(plait, body):
    result = after(plait, body, SPREAD)
    assert "cores" not in result and "loop i = 0.." in result


def test_write_in_place_minds_a_jump_back(plait):
    body = """temp t: f64[N]; temp n: i32[]
        n[] = 0_i32
        label again
        map (i < N) { t[i] = x[i] * 2.0 }
        n[] = n[] + 1_i32; if n[] < 3_i32 { jump again }
        map (i < N) { x[i] = t[i] }"""
    assert "x[i] = t[i]" in after(plait, body, "infer-types,write-in-place")
