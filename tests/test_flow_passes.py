"""The passes on control flow, from IR text: the form that they leave, with the same results and failures."""

import re
import textwrap

import numpy as np
import pytest

COUNTING = "raise-control-flow,forward-scalars,count-loops"
GUARDING = COUNTING + ",guard-subscripts"
VECTORS = "input p: i32[]\ninput x: f64[N]\ninout y: f64[M]\n"


def plan(body, declarations=VECTORS):
    header = "plait-ir 1\nmodule f\nsizes N, M\nunguarded\n"
    return f"{header}plan forward {{\n{declarations}{textwrap.dedent(body)}\n}}\n"


def vectors(n=7, m=7, p=2, **more):
    return {"p": np.int32(p), "x": np.arange(1.0, n + 1), "y": np.ones(m), **more}


def after(plait, text, passes, *inputs):
    """The statements after the passes, which must compute what the text does for each of the inputs."""
    result = plait.ok("opt", plait.write(text), "-p", passes, "--verify").stdout
    for arrays in inputs:
        want, got = plait.run(text, arrays), plait.run(result, arrays)
        for name, array in want.items():
            np.testing.assert_array_equal(got[name], array)
    return re.sub(r" @[-0-9:]+", "", result[result.index("plan forward") :])


def keywords(text, depth):
    """The first word of each statement that is so many blocks deep, but for the declarations."""
    words = re.findall(rf"^{' ' * 4 * depth}(\w+)", text, re.MULTILINE)
    return [word for word in words if word not in ("input", "inout", "output", "temp")]


def counting(first, test, update, dtype="i32", body=""):
    return plan(f"""
        temp i: {dtype}[]
        i[] = {dtype}({first})
        while {test} {{
            y[0] = y[0] * 0.5_f64 + f64(i[])
            {body}
            i[] = {dtype}({update})
        }}
        label out
        y[1] = f64(i[])""")


@pytest.mark.parametrize(
    "text",
    [
        counting("0", "i[] < i32(N)", "i[] + 1_i32"),
        counting("p[]", "i[] <= i32(N)", "i[] + 3_i32"),
        counting("i64(N) - 1_i64", "-1_i64 < i[]", "i[] + -1_i64", "i64"),
        counting("N", "!(i[] < p[] - 4_i32)", "i[] - 2_i32"),
        counting("0", "i[] != i32(N)", "1_i32 + i[]"),
        counting("N", "i[] != 0_i32", "i[] - 1_i32"),
        counting("1", "i[] * 2_i32 < i32(N)", "i[] + 1_i32"),
        counting("0", "i[] < i32(N)", "i[] + i32(M) + 1_i32"),
        counting("0", "i[] < i32(x[0])", "i[] + 1_i32"),
        counting("0", "i[] < u32(p[])", "i[] + 1_u32", "u32"),
        counting("0", "i[] < u64(N)", "i[] + 1_u64", "u64"),
        counting("10", "i[] < 200_u8", "i[] + 50_u8", "u8"),
        counting("0", "i[] < i32(N)", "i[] + 1_i32", body="if 3.0_f64 < y[0] { jump out }"),
    ],
    ids=range(13),
)
def test_a_loop_that_counts_gets_bounds(plait, text):
    result = after(plait, text, COUNTING, vectors(), vectors(n=1, p=9))
    assert "loop " in result and "while" not in result and "check" not in result


@pytest.mark.parametrize(
    "text",
    [
        counting("1", "i[] < i32(N)", "i[] * 2_i32"),
        counting("0", "f64(i[]) < y[0] + 4.0_f64 - y[0]", "i[] + 1_i32"),
        counting("0", "i[] < i32(y[2])", "i[] + 1_i32", body="y[2] = 5.0_f64"),
        counting("0", "i[] < i32(N)", "i[] + 1_i32", body="if y[0] < 1.0_f64 { i[] = i[] + 1_i32 }"),
        counting("0", "i[] < 250_u8", "i[] + 100_u8", "u8"),  # it wraps, and ends on a later round
        counting("0", "i[] < i32(N)", "i[] - p[]", body="if y[0] < -9.0_f64 { jump out }"),
    ],
    ids=range(6),
)
def test_other_loops_stay_whiles(plait, text):
    assert "while" in after(plait, text, COUNTING, vectors())


def test_a_step_that_never_arrives_is_an_error(plait):
    text = counting("0", "i[] < i32(N)", "i[] + p[]")
    assert "while" not in after(plait, text, COUNTING, vectors(p=3), vectors(n=0, p=0))
    assert "never reaches its end in steps of 0" in plait.run_fails(text, vectors(p=0), target="c")


def test_a_second_counter_follows_the_first(plait):
    text = plan("""
        temp i: i32[]
        temp k: i64[]
        i[] = 0_i32; k[] = 1_i64
        while i[] < p[] { y[index(k[])] = x[index(i[])]; k[] = k[] + 2_i64; i[] = i[] + 1_i32 }""")
    assert re.search(r"y\[(i_\d+) \* 2 \+ 1\] = x\[\1\]", after(plait, text, COUNTING, vectors(p=3)))


def test_nothing_stands_between_the_maps_of_a_loop(plait):
    text = plan("""
        temp i: i32[]
        i[] = 1_i32
        while i[] < i32(N) {
            let a: i64 = i64(i[])
            map (j < index(a)) { y[j] = y[j] + x[index(a) - j] }
            let b: i64 = i64(i[]) + i64(p[])
            create t: f64[index(b)]
            map (j < index(b)) { t[j] = y[j] }
            map (j < index(b)) { y[j] = t[j] * 2.0_f64 }
            i[] = i[] + 1_i32
        }""")
    result = after(plait, text, GUARDING, vectors(m=9))
    assert keywords(result, 2) == ["create", "map", "map", "map"]
    assert "temp i" not in result


def test_narrow_symbols_wrap(plait):
    text = plan("""
        temp s: u8[]
        s[] = u8(p[]) + 255_u8
        y[index(s[])] = x[index(u8(i32(N) * 37_i32))]""")
    after(plait, text, GUARDING, vectors())


def test_tensor_programs_keep_their_wrapping_arithmetic(plait):
    text = counting("0", "i[] < i32(N)", "i[] + 1_i32").replace("unguarded\n", "")
    assert "while" in after(plait, text, GUARDING)


def test_a_state_machine_becomes_loops_and_branches(plait):
    text = plan("""
        temp i: i32[]
        i[] = 0_i32
        label guard
        if !(i[] < i32(N)) { jump done }
        if i[] < i32(N) { jump body }
        jump end
        label odd
        y[1] = y[1] + x[index(i[])]
        jump join
        label done
        y[3] = f64(i[])
        jump end
        label body
        if x[index(i[])] == 3.0_f64 { i[] = i[] + 1_i32; jump guard }
        if i[] % 2_i32 == 1_i32 { jump odd }
        if i[] % 2_i32 != 1_i32 { jump even }
        jump end
        label join
        y[2] = y[2] + y[0]
        i[] = i[] + 1_i32
        jump guard
        label even
        y[0] = y[0] * 2.0_f64
        jump join
        label end""")
    result = after(plait, text, COUNTING, vectors())
    assert "loop " in result and "else" in result
    assert not re.search("while|jump|label", result)


def test_a_cycle_with_two_entries_keeps_its_jumps_but_not_those_of_its_loops(plait):
    text = plan("""
        temp i: i32[]
        if 2_i32 < p[] { jump second }
        label first
        y[0] = y[0] + 1.0_f64
        label second
        i[] = 0_i32
        label inner
        if i[] < i32(N) { y[1] = y[1] + x[index(i[])]; i[] = i[] + 1_i32; jump inner }
        if y[1] < 100.0_f64 { jump first }""")
    result = after(plait, text, COUNTING, vectors(), vectors(p=3))
    assert "jump first" in result and "jump second" in result
    assert "loop " in result and "inner" not in result


def test_a_way_out_may_use_the_variables_of_its_loop(plait):
    text = plan("""
        label again
        let v: f64 = y[0] * 2.0_f64
        if 9.0_f64 < v { y[1] = v; jump end }
        y[0] = v
        jump again
        label end""")
    assert "jump again" not in after(plait, text, "raise-control-flow", vectors())


STATES = 2000


@pytest.mark.parametrize(
    "state",
    [
        "if y[0] < {n}.0_f64 {{ y[1] = y[1] + 1.0_f64; jump s{next} }}\ny[2] = y[2] + 1.0_f64",
        "if y[0] == {n}.0_f64 {{ jump s{last} }}\ny[1] = y[1] + 1.0_f64",
        "y[0] = y[0] + 1.0_f64\nif y[0] % 7.0_f64 == 0.0_f64 {{ jump s{previous} }}",
        "y[0] = y[0] + 1.0_f64\nif y[0] % 97.0_f64 == 0.0_f64 & y[0] < 9000.0_f64 {{ jump s{scattered} }}",
    ],
    ids=["diamonds", "returns", "nested", "tangled"],
)
def test_thousands_of_states(plait, state):
    states = (
        f"label s{n}\n"
        + state.format(n=n, next=n + 1, previous=max(n - 1, 0), scattered=n * 1237 % STATES, last=STATES)
        for n in range(STATES)
    )
    text = plan("\n".join(states) + f"\nlabel s{STATES}")
    after(plait, text, GUARDING, {**vectors(), "y": np.full(3, 900.0)})


SQUARE = "input p: i32[]\ninout a: f64[N, N]\ninout y: f64[M]\n"


@pytest.mark.parametrize(
    "body",
    [
        "map (i < N - 2, j < N - 2) { a[i + 1, j + 1] = a[i + 2, j] }",
        "loop i = 0..N { loop j = i + 1..N { loop k = i + 1..j { a[i, j] = a[i, k] + a[k + 1, j] } } }",
        "loop i = 0..N { map (j < i) { a[i, i - j - 1] = a[N - 1 - j, j] } }",
        "map (i < N) { if i != 0 & i + 1 < N { a[i, 0] = a[i - 1, 1] + a[i + 1, 2] } }",
        "map (i < N) { if i == 0 | i == N - 1 { } else { a[i, 0] = a[i - 1, 1] + a[i + 1, 1] } }",
        "map (t < (N + 31) // 32) { map (i < min(32, N - t * 32)) { a[t * 32 + i, 0] = 1.0_f64 } }",
        "map (i < (N + 1) // 2) { a[i * 2, (i + 1) % N] = 1.0_f64 }",
        "map (i < N, j < N) { a[i * N + j] = 1.0_f64 }",
        "map (k < N * N) { a[k // N, k % N] = 1.0_f64 }",
        "loop i = 0..M { if N <= i { jump out }; a[i, i] = y[i] }; label out",
        "let k: i32 = p[]; if 0_i32 <= k & k < i32(M) { y[index(k)] = 1.0_f64 }",
    ],
    ids=range(11),
)
def test_ranges_and_conditions_prove_subscripts(plait, body):
    result = after(plait, plan(body, SQUARE), GUARDING)
    assert "check" not in result and "stray" not in result


@pytest.mark.parametrize(
    ("body", "passing", "failing", "message"),
    [
        ("map (i < N) { y[i] = x[i] }", {"n": 7}, {"n": 8}, "7 is out of range along axis 0 of 'y'"),
        ("loop t = 0..index(p[]) { map (i < N) { y[i] = x[i] } }", {"n": 9, "p": 0}, {"n": 9}, "7 is"),
        ("map (i < N) { map (j < i - 4) { y[i + j] += x[i] } }", {"n": 6}, {"n": 7}, "7 is"),
        ("map (i < N) { if 5 < i { y[i - 7] = x[i] } }", {"n": 6}, {"n": 7}, "-1 is"),
        ("map (i < N) { y[6 + i * index(p[])] = x[i] }", {"p": -1}, {"p": -2}, "-6 is"),
        ("loop i = 1..N step 3 { y[i + 2] = x[i] }", {"n": 7}, {"n": 8}, "9 is"),
        ("map (i < N) { y[i // 2] += x[i] }", {"n": 14}, {"n": 15}, "7 is"),
        ("map (i < N) { y[i % M] += x[i] }", {"n": 0, "m": 0}, {"m": 0}, "its size is 0"),
        ("map (i < N, j < index(p[])) { y[i] += x[i] fresh }", {"p": 0}, {"n": 8, "p": 0}, "7 is"),
    ],
    ids=range(9),
)
def test_an_exact_check_stands_before_all_loops(plait, body, passing, failing, message):
    text = plan(body)
    result = after(plait, text, GUARDING, vectors(**passing))
    assert keywords(result, 1).count("check") == result.count("check") > 0 and "stray" not in result
    assert "out of range" in plait.run_fails(text, vectors(**failing))
    guarded = plait.ok("opt", plait.write(text), "-p", GUARDING).stdout
    assert message in plait.run_fails(guarded, vectors(**failing))


GATHER = plan(
    """
    temp t: f64[M]
    map (i < M) { t[i] = x[index(at[i])] }
    map (i < M) { y[i] = t[i] * 2.0_f64 }""",
    "input at: i64[M]\n" + VECTORS,
)


def test_an_indirect_subscript_is_checked_after_the_maps(plait):
    result = after(plait, GATHER, GUARDING, vectors(m=3, at=np.array([6, 0, 2])))
    assert keywords(result, 1) == ["stray", "check", "map", "map", "check"]


@pytest.mark.parametrize(
    "stray", [np.int64(7), np.int64(-(2**63)), np.int32(-1), np.uint32(2**31), np.int8(-3)], ids=str
)
def test_an_indirect_subscript_is_reported(plait, stray):
    text = GATHER.replace("at: i64", f"at: {stray.dtype.kind}{8 * stray.itemsize}")
    error = plait.run_fails(text, vectors(m=3, at=np.array([6, stray, 2], stray.dtype)), target="c")
    assert f"subscript {stray} is out of range along axis 0 of 'x'" in error


def test_an_empty_array_is_not_read(plait):
    assert "its size is 0" in plait.run_fails(GATHER, vectors(n=0, m=1, at=np.array([0])), target="c")
    assert plait.run(GATHER, vectors(n=0, m=0, at=np.zeros(0, np.int64)), target="c")["y"].size == 0


def test_loaded_bounds_are_checked_once_for_each_row(plait):
    text = plan(
        """map (i < M) {
            let first: i64 = at[i]
            map (j < index(at[i + 1] - first)) { y[i] += x[index(first) + j] }
        }""",
        "input at: i64[M + 1]\n" + VECTORS,
    )
    result = after(plait, text, GUARDING, vectors(m=3, at=np.array([0, 7, -5, -5])))
    assert re.search(r"y\[i\] \+= x\[index\(first\) \+ j\]", result)
    assert "subscript 7 is" in plait.run_fails(text, vectors(m=2, at=np.array([0, 3, 9])), target="c")


def test_a_search_in_a_map_ends_at_its_fault(plait):
    text = plan("""
        map (i < M) {
            create k: i64[]
            k[] = i64(i)
            while x[index(k[])] < f64(p[]) { k[] = k[] + 1_i64 }
            y[i] = f64(k[])
        }""")
    assert plait.run(text, vectors(m=3, p=7), target="c")["y"].tolist() == [6, 6, 6]
    assert "subscript 7 is" in plait.run_fails(text, vectors(m=3, p=8), target="c")


def test_scalars_become_variables_unless_two_functions_write_them(plait):
    text = plan("""
        temp s: f64[]
        temp total: f64[]
        s[] = 1.0_f64
        total[] = 0.0_f64
        loop t = 0..3 {
            s[] = s[] * 2.0_f64
            kernel scale { map (i < N) { create u: f64[]; u[] = x[i] * s[]; total[] += u[] } }
        }
        y[0] = total[]""")
    result = after(plait, text, "keep-scalars", vectors())
    assert re.findall(r"(?:temp|create) (\w+)", result) == ["total"]


@pytest.mark.parametrize(("other", "kept"), [("y[k]", True), ("y[k + 1]", False), ("y[index(p[])]", False)])
def test_an_updated_element_is_kept_if_no_other_access_meets_it(plait, other, kept):
    text = plan(f"loop i = 0..M {{ loop k = 0..i {{ y[i] = y[i] * 0.5_f64 + {other} }} }}")
    assert ("set " in after(plait, text, "keep-scalars", vectors())) == kept
