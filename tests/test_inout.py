"""Parameters that are `inout`: their values, where they are written in place, and what is refused."""

import subprocess

import numpy as np
import pytest

ADAM = """
fn adam(p: inout f32[N], m: inout f32[N], v: inout f32[N], g: f32[N], rate: f32) {
    m = 0.9 * m + 0.1 * g
    v = 0.99 * v + 0.01 * g * g
    p = p - rate * m / (sqrt(v) + 1e-3)
}
"""

# A body over a, b: inout f32[B, 40] and s: inout f32[40, 40]; its values; the arguments that need a copy.
CASES = {
    "nothing": ("", lambda a, b, s: {}, ""),
    "pointwise": ("a = tanh(a) + b; b = a * b", lambda a, b, s: {"a": (t := np.tanh(a) + b), "b": t * b}, ""),
    "rows": ("a[i, j] = a[i, j] - max[k](a[i, k])", lambda a, b, s: {"a": a - a.max(1, keepdims=True)}, ""),
    "columns": ("a[i, j] = a[i, j] - max[k](a[k, j])", lambda a, b, s: {"a": a - a.max(0)}, ""),
    "swap": ("t = a; a = b; b = t", lambda a, b, s: {"a": b, "b": a}, "ab"),
    "same": ("a = exp(a); b = a", lambda a, b, s: {"a": np.exp(a), "b": np.exp(a)}, "b"),
    "shift": ("a[i, j < 40] = a[i, (j + 1) % 40]", lambda a, b, s: {"a": np.roll(a, -1, 1)}, "a"),
    "reverse": ("a[i < B, j] = a[B - 1 - i, j] + 1", lambda a, b, s: {"a": a[::-1] + 1}, "a"),
    "transpose": ("s[i, j] = s[j, i]", lambda a, b, s: {"s": s.T}, "s"),
    "product": ("a[i, j] = sum[k](a[i, k] * s[k, j])", lambda a, b, s: {"a": a @ s}, "a"),
    "replaced": ("b[i, j] = sum[k](a[i, k] * s[k, j])", lambda a, b, s: {"b": a @ s}, ""),
    "read_later": (
        "old = a; a = exp(a); b[i < B, j] = old[B - 1 - i, j] + a[B - 1 - i, j]",
        lambda a, b, s: {"a": np.exp(a), "b": (a + np.exp(a))[::-1]},
        "a",
    ),
    "loop": ("repeat 3 { a = a / 2 + b }", lambda a, b, s: {"a": a / 8 + 1.75 * b}, ""),
}


def floats(**shapes):
    random = np.random.default_rng(0)
    return {name: random.uniform(0, 1, shape).astype(np.float32) for name, shape in shapes.items()}


def case_source(body):
    return f"fn f(a: inout f32[B, 40], b: inout f32[B, 40], s: inout f32[40, 40]) {{ {body} }}"


@pytest.mark.parametrize("target", ["interp", "cpu"])
@pytest.mark.parametrize("case", CASES)
def test_the_new_values_come_from_the_old_ones(plait, target, case):
    body, reference, _ = CASES[case]
    given = floats(a=(1001, 40), b=(1001, 40), s=(40, 40))
    got = plait.run(case_source(body), given, target=target, env={"OMP_WAIT_POLICY": "passive"})
    assert list(got) == list(given)
    for name, want in {**given, **reference(**given)}.items():
        np.testing.assert_allclose(got[name], want, rtol=1e-5, atol=1e-6, err_msg=name)


@pytest.mark.parametrize("case", CASES)
def test_only_what_needs_a_copy_gets_one(plait, case):
    body, _, copied = CASES[case]
    remarks = plait.json("explain", plait.write(case_source(body)))["remarks"]
    assert "".join(each["subject"] for each in remarks if each["text"].startswith("copied from")) == copied


def test_an_optimiser_step_is_one_kernel_without_a_workspace(plait, target):
    given = floats(p=1003, m=1003, v=1003, g=1003, rate=())
    got = plait.run(ADAM, given, target=target)
    m, v = 0.9 * given["m"] + 0.1 * given["g"], 0.99 * given["v"] + 0.01 * given["g"] ** 2
    want = {"p": given["p"] - given["rate"] * m / (np.sqrt(v) + 1e-3), "m": m, "v": v}
    assert list(got) == list(want)
    for name, array in want.items():
        np.testing.assert_allclose(got[name], array, atol=1e-5)
    plan = plait.ok("opt", plait.write(ADAM), "--until", "lower-allocations").stdout
    assert plan.count("kernel ") == 1 and "temp " not in plan


def test_a_call_gives_the_new_values_first_and_leaves_its_arguments_alone(plait):
    source = """
    fn grow(by: f32, inout: inout f32[N]) -> (total: f32) { total = sum[i](inout[i]); inout += by }
    fn f(x: f32[N]) -> (y: f32[N], before: f32, same: f32[N]) { y, before = grow(2, x); same = x }
    """
    got = plait.run(source, {"x": np.float32([1, 2])}, entry="f")
    assert {name: array.tolist() for name, array in got.items()} == {"y": [3, 4], "before": 3, "same": [1, 2]}


def test_scalars_narrow_floats_scatters_and_empty_tensors(plait, target):
    source = """fn f(step: inout i32, h: inout bf16[N], seen: inout i64[4], at: i32[N], none: inout f32[M])
        -> (y: f32[N]) {
        step += 1; y = h; h = h + 0.001 + step; seen[at[i]] += 1; none = none + 1
    }"""
    given = {"step": np.int32(1), "h": np.float32([1, 2, 3]), "seen": np.arange(4), "at": np.int32([3, 0, 3])}
    got = plait.run(source, {**given, "none": np.float32([])}, target=target)
    want = {"step": 2, "h": [3, 4, 5], "seen": [1, 1, 2, 5], "none": [], "y": [1, 2, 3]}
    assert {name: array.tolist() for name, array in got.items()} == want


def test_on_ranks(plait, target):
    source = """fn f(w: inout replicated f32[B, C], g: inout f32[B, C], h: inout f32[B, C]) {
        w = w - 0.5 * all_reduce(g); h = all_reduce(h); g = g * 2 + w
    }"""
    given = floats(w=(301, 256), g=(3, 301, 256), h=(3, 301, 256))
    got = plait.run(source, given, "-n3", target=target)
    w = given["w"] - 0.5 * given["g"].sum(0)
    for name, want in {"w": w, "g": 2 * given["g"] + w, "h": [given["h"].sum(0)] * 3}.items():
        np.testing.assert_allclose(got[name], want, atol=1e-5, err_msg=name)
    differing = plait.write("fn f(w: replicated inout f32[N], g: f32[N]) { w += g }")
    assert "may differ between the ranks" in plait.fails("check", differing, "-n2")


def test_bench_checks_it_and_build_gives_a_sample_that_runs(plait):
    source = plait.write(ADAM.replace("v = 0.99 * v", "v = 0.99 * abs(v)"))
    checks = plait.json("bench", source, "--check", "--repeat", "3")["checks"]
    assert [(check["name"], check["ok"]) for check in checks] == [(name, True) for name in "pmv"]
    plait.ok("build", source, "--target", "c", "-o", "out")
    folder = plait.folder / "out"
    assert "inout p: f32[N]" in (folder / "adam.h").read_text()
    subprocess.run(
        ["cc", "-Wall", "-Werror", *folder.glob("*.c"), "-lm", "-o", folder / "sample"], check=True
    )
    lines = subprocess.run(
        [folder / "sample"], check=True, capture_output=True, text=True
    ).stdout.splitlines()
    assert [line.split()[0] for line in lines] == ["p", "m", "v"]


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("fn f(x: f32[N]) -> (y: inout f32[N]) { y = x }", "a result cannot be inout"),
        ("fn f(x: f32[N]) { x = x + 1 }", "expected '->'"),
        ("fn f(x: inout inout f32[N]) { }", "unknown type 'inout'"),
        ("fn f(x: inout f32[N]) -> (x: f32[N]) { }", "declared twice"),
        ("fn f(x: inout f32[N]) { x = sum[i](x[i]) }", "the inout parameter 'x' is declared f32[N]"),
        ("fn f(x: inout i32[N]) { x = x / 2 }", "convert it with i32(...)"),
    ],
)
def test_wrong_programs(plait, source, words):
    assert words in plait.fails("check", plait.write(source))


def test_gradients_are_refused_at_the_parameter(plait):
    message = plait.run_fails(ADAM, grad=True)
    assert ":2:9: error: 'adam' has no gradient, since it overwrites 'p'" in message


@pytest.mark.parametrize(
    ("level", "lines", "words"),
    [
        ("graph", "inout p: f32[]", "'p' has no update"),
        ("graph", "input p: f32[]; temp t: f32[]; update p = t", "is not inout"),
        ("graph", "inout p: f32[]; temp t: f32[]; update p = t; update p = t", "has an update already"),
        ("graph", "inout p: f32[]; temp t: f32[]; update p = t", "read before it is defined"),
        ("graph", "inout p: f32[]; temp t: f64[]; update p = t; t[] = 1.0_f64", "a temporary of that type"),
        ("graph", "inout p: f32[]; update p = p", "a temporary of that type"),
        ("graph", "inout p: f32[]; temp t: f32[]; update p = t; p[] = 1.0", "cannot be written in a graph"),
        ("plan", "inout p: f32[]; temp t: f32[]; update p = t", "'p' has an update"),
        ("plan", "inout p: f32[] saved", "cannot be inout"),
    ],
)
def test_wrong_ir(plait, level, lines, words):
    text = f"plait-ir 1\nmodule m\n{level} forward {{\n{lines}\n}}\n"
    assert words in plait.fails("opt", plait.write(text, "wrong.ir"))
