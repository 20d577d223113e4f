"""Tasklets compute what DaCe's C++ does."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sdfg_builder import SUM, Sdfg

A = np.array([7, -7, 7, -7, 0, 6, 100], np.int32)
B = np.array([2, 2, -2, -2, 5, 3, 7], np.int32)
X = np.array([-2.5, -0.75, -1e-9, 0.0, 0.5, 1.5, 30.0])


def elementwise(plait, text, results, target="interp", version="2.0.0a6", **inputs):
    """Runs the code for each element. `results` gives the type of each output."""
    types = {name: array.dtype.name for name, array in inputs.items()} | results
    sdfg = Sdfg(version=version, **{f"all_{name}": f"{dtype}[N]" for name, dtype in types.items()})
    reads, writes = ({name: f"all_{name}[i]" for name in names} for names in (inputs, results))
    sdfg.state().tasklet(text, reads, writes, over={"i": "0:N"})
    count = len(next(iter(inputs.values())))
    arrays = inputs | {name: np.zeros(count, dtype) for name, dtype in results.items()}
    got = sdfg.run(plait, target, **{f"all_{name}": array for name, array in arrays.items()})
    return {name: got[f"all_{name}"] for name in results}


def evaluate(plait, cases, target="interp", rtol=0.0, **inputs):
    """Each expression must give its array, which also says what type it is stored as."""
    text = "\n".join(f"r{at} = {expression}" for at, expression in enumerate(cases))
    results = {f"r{at}": np.asarray(expected).dtype.name for at, expected in enumerate(cases.values())}
    got = elementwise(plait, text, results, target, **inputs)
    for at, (expression, expected) in enumerate(cases.items()):
        if rtol:
            assert_allclose(got[f"r{at}"], expected, rtol, err_msg=expression)
        else:
            assert_array_equal(got[f"r{at}"], expected, expression)


def test_integers_follow_cpp(plait, target):
    small = np.array([200, 255, 1, 0, 128, 17, 99], np.uint8)
    wide = small.astype(np.int64)
    cases = {
        "a / b": np.trunc(A / B),
        "a // b": np.trunc(A / B),
        "a % b": np.fmod(A, B),
        "py_floor(a, b)": A // B,
        "py_mod(a, b)": A % B,
        "(i - 3) / 2": np.trunc((np.arange(7) - 3) / 2),
        "s + s": 2 * wide,
        "~s": ~wide,
        "s << 4": wide << 4,
        "dace.uint8(s + s)": 2 * wide % 256,
        "a < dace.uint32(b)": A.astype(np.uint32) < B.astype(np.uint32),
        "a * 2654435761": A.astype(np.int64) * 2654435761 % 2**32,
        "a ** 3": A**3,
        "a ** b": np.where(B < 0, 0, (A.astype(np.int64) ** abs(B))).astype(np.int32),
        "-2 ** 2 + a": A - 4,
        "(a > 0) + (b > 0)": (A > 0).astype(np.int32) + (B > 0),
        "-7 < a <= 7 and not b == 2": (A > -7) & (A <= 7) & (B != 2),
        "max(a, b, 3) - Min(a, b)": np.maximum(np.maximum(A, B), 3) - np.minimum(A, B),
        "gcd(a, b) + 100 * lcm(a, b)": np.gcd(A, B) + 100 * np.lcm(A, B),
    }
    evaluate(plait, cases, target, a=A, b=B, s=small)


@pytest.mark.parametrize(("version", "expected"), [("1.0.2", np.trunc(A / B)), ("2.0.0b2", A // B)])
def test_floor_division_goes_by_the_version(plait, version, expected):
    assert_array_equal(
        elementwise(plait, "q = a // b", {"q": "int32"}, version=version, a=A, b=B)["q"], expected
    )


def test_reals_follow_cpp(plait):
    single = (X + 0.1).astype(np.float32)
    gap = np.where(X > 0, np.nan, X)
    cases = {
        "f * 0.1": single.astype(np.float64) * 0.1,
        "f * dace.float32(0.1)": (single * np.float32(0.1)).astype(np.float64),
        "f * 3": (single * np.float32(3)).astype(np.float64),
        "x ** 3": X * X * X,
        "f ** -2": 1 / (single * single),
        "x // 2": np.floor(X / 2),
        "fmod(x, 2.0)": np.fmod(X, 2),
        "dace.int32(x)": np.trunc(X),
        "decltype(f)(x)": X.astype(np.float32).astype(np.float64),
        "round(x)": np.array([-3.0, -1, 0, 0, 1, 2, 30]),
        "max(g, -1.0)": np.where(gap > -1, gap, -1),
        "fmin(g, 1.0)": np.fmin(gap, 1),
        "isnan(g)": np.isnan(gap),
        "sign(x)": np.sign(X),
        "heaviside(x, 0.5)": np.heaviside(X, 0.5),
        "floor(log2(2.0 ** (9 * i + 2)))": 9.0 * np.arange(7) + 2,
        "floor(log10(10.0 ** i))": 1.0 * np.arange(7),
    }
    evaluate(plait, cases, x=X, f=single, g=gap)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_composed_functions_are_accurate(plait, dtype):
    x = np.array([-60, -2.5, -0.75, -1e-9, 1e-20, 0.5, 1.5, 3, 9], dtype)
    unit, large = np.tanh(x / 12), np.exp(abs(x)) + dtype(1e-3)
    cases = {
        f"{name}(x)": getattr(np, name)(x) for name in ("sinh", "cosh", "cbrt", "exp2", "deg2rad", "rad2deg")
    }
    cases |= {f"math.a{name}(u)": getattr(np, f"arc{name}")(unit) for name in ("sin", "cos", "tanh")}
    cases |= {f"{name}(l)": getattr(np, name)(large) for name in ("log2", "log10")}
    cases |= {"atan(x)": np.arctan(x), "asinh(x)": np.arcsinh(x), "acosh(l)": np.arccosh(large)}
    cases |= {"hypot(l, x)": np.hypot(large, x), "ldexp(x, i)": np.ldexp(x, np.arange(len(x)))}
    cases |= {"erfc(x)": np.array([math.erfc(each) for each in x], dtype)}
    evaluate(plait, cases, rtol=16 * np.finfo(dtype).eps, x=x, u=unit, l=large)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_nextafter_is_exact(plait, dtype):
    limits = np.finfo(dtype)
    sizes = [0, limits.smallest_subnormal, limits.tiny, 2 * limits.tiny, 5 * limits.tiny, 0.3, 1, 2, 3, 1e30]
    x = np.array([*sizes, limits.max, np.inf], dtype)
    x = np.concatenate([x, -x])
    with np.errstate(over="ignore"):
        cases = {f"nextafter(x, {to})": np.nextafter(x, dtype(to)) for to in ("inf", "-inf", "1")}
    evaluate(plait, cases, x=x)


def test_functions_with_two_results(plait):
    text = "py_divmod(a, b, q, r)\nnp_frexp(x, m, e)\nnp_modf(x, whole, part)"
    types = dict.fromkeys(["q", "r", "e"], "int32") | dict.fromkeys(["m", "whole", "part"], "float64")
    got = elementwise(plait, text, types, a=A, b=B, x=X)
    assert_array_equal([got["q"], got["r"]], np.divmod(A, B))
    assert_array_equal([got["m"], got["e"]], np.frexp(X))
    assert_array_equal([got["part"], got["whole"]], np.modf(X))


STATEMENTS = """
'''A docstring.'''
steps = 0  # a comment
n = abs(a) + 1
while n != 1:
    if steps >= 12: break
    if n % 2 == 0:
        n = n >> 1
    else:
        n = 3 * n + 1
    steps += 1
total: float = 0
low, high = b, a
if low > high:
    low, high = high, low
for k in range(high, low, -2):
    if k == 3:
        continue
    for j in range(2):
        total += k * 0.5 + j
if a < 0:
    kind = 1
elif a == 0: kind = 2
else:
    kind = 3; pass
first = second = kind
out = total + 1000 * steps + 100000 * (first + second)
"""


def test_statements_run_as_in_python(plait, target):
    expected = []
    for a, b in zip(A.tolist(), B.tolist(), strict=True):
        names = {"a": a, "b": b}
        exec(STATEMENTS, names)
        expected.append(names["out"])
    assert_array_equal(elementwise(plait, STATEMENTS, {"out": "float64"}, target, a=A, b=B)["out"], expected)


def test_plain_branches_leave_one_store(plait):
    sdfg = Sdfg(a="float64[N]", b="float64[N]")
    text = "t = x * x\nif t > 1:\n    y = t\nelse:\n    y = -x"
    sdfg.state().tasklet(text, {"x": "a[i]"}, {"y": "b[i]"}, over={"i": "0:N"})
    plan = sdfg.plan(plait)
    assert "b[i] = select(" in plan and "let " not in plan


def test_guarded_loads_are_not_evaluated(plait, target):
    sdfg = Sdfg(a="float64[N]", at="int32[N]", b="float64[N]", c="float64[N]", d="bool[N]")
    text = """
        y = table[k] if 0 <= k < N else -1.0
        z = before if i > 0 else 0.0
        w = k >= N or k < 0 or table[k] > 0
    """
    inputs = {"table": "a[0:N]", "k": "at[i]", "before": ("a[i - 1]", {"dynamic": True})}
    sdfg.state().tasklet(text, inputs, {"y": "b[i]", "z": "c[i]", "w": "d[i]"}, over={"i": "0:N"})
    got = sdfg.run(plait, target, a=X, at=A, b=0 * X, c=0 * X, d=X > 99)
    assert_array_equal(got["b"], [-1, -1, -1, -1, X[0], X[6], -1])
    assert_array_equal(got["c"], [0, *X[:-1]])
    assert_array_equal(got["d"], [1, 1, 1, 1, 0, 1, 1])


def test_inputs_are_read_before_outputs_are_written(plait):
    sdfg = Sdfg(a="float64[N]")
    sdfg.state().tasklet("p = y\nq = x", {"x": "a[0]", "y": "a[1]"}, {"p": "a[0]", "q": "a[1]"})
    sdfg.state().tasklet("p[2] = 0\np[3] = x", {"x": "a[2]"}, {"p": "a[0:N]"})
    assert_array_equal(sdfg.run(plait, a=X)["a"], [X[1], X[0], 0, X[2], *X[4:]])


def test_dynamic_outputs_are_written_only_when_assigned(plait):
    sdfg = Sdfg(a="float64[N]", b="float64[N]", count="int32[1]", bins="int32[2, 3]")
    outputs = {
        "y": ("b[i]", {"dynamic": True}),
        "n": ("count[0]", {"dynamic": True, "wcr": SUM}),
        "h": ("bins[1, 0:3]", {"dynamic": True, "wcr": SUM}),
    }
    sdfg.state().tasklet(
        "if x > 0:\n  y = x\n  n = 1\n  n = 10\nh[i % 3] = 1", {"x": "a[i]"}, outputs, over={"i": "0:N"}
    )
    got = sdfg.run(
        plait, a=X, b=np.full(7, 9.0), count=np.zeros(1, np.int32), bins=np.zeros((2, 3), np.int32)
    )
    assert_array_equal(got["b"], np.where(X > 0, X, 9))
    assert got["count"].tolist() == [33] and got["bins"].tolist() == [[0, 0, 0], [3, 2, 2]]


def test_conflicts_are_resolved(plait, target):
    cases = {
        "a + b": 1 + A.sum(),
        "b * a": 0,
        "min(a, b)": -7,
        "a if a > b else b": 100,
        "a - b": 1 - A.sum(),
        "a ^ b": np.bitwise_xor.reduce(A) ^ 1,
        "2 * a + b": 2**7 + A @ 2 ** np.arange(6, -1, -1),
    }
    sdfg = Sdfg(a="int32[N]", r=f"int32[{len(cases)}]", some="bool[1]")
    for at, body in enumerate(cases):
        result = (f"r[{at}]", {"wcr": f"(lambda a, b: {body})"})
        sdfg.state().tasklet("y = x", {"x": "a[i]"}, {"y": result}, over={"i": "0:N"})
    result = ("some[0]", {"wcr": "lambda a, b: a or b"})
    sdfg.state().tasklet("y = x == 6", {"x": "a[i]"}, {"y": result}, over={"i": "0:N"})
    got = sdfg.run(plait, target, a=A, r=np.ones(len(cases), np.int32), some=np.zeros(1, bool))
    assert got["r"].tolist() == list(cases.values()) and got["some"][0]


def test_one_tasklet_hands_a_value_to_the_next(plait):
    sdfg = Sdfg(a="float64[N]")
    state = sdfg.state()
    first = state.tasklet("y = x / 2", {"x": "a[6]"}, {})
    second = state.tasklet("z = y + 1", {}, {"z": "a[0]"})
    state["nodes"][first]["attributes"]["out_connectors"] = {"y": None}
    state["nodes"][second]["attributes"]["in_connectors"] = {"y": None}
    state.edge(first, second, None, "y", "y")
    assert sdfg.run(plait, a=X)["a"][0] == 16


def test_constants(plait):
    sdfg = Sdfg(a="float64[N]")
    table = {"type": "Array", "attributes": {"dtype": "float64", "shape": ["2", "2"], "strides": ["2", "1"]}}
    sdfg["attributes"]["constants_prop"] = {
        "scale": [{"type": "Scalar", "attributes": {"dtype": "int64"}}, 3],
        "table": [table, {"type": "ndarray", "data": [[1, 2], [4, math.inf]], "dtype": "float64"}],
    }
    sdfg.state().tasklet("y = scale * table[i / 2, i % 2]", {}, {"y": "a[i]"}, over={"i": "0:scale + 1"})
    assert_array_equal(sdfg.run(plait, a=X)["a"], [3, 6, 12, math.inf, *X[4:]])


def test_cpp_sees_its_connectors_and_symbols(plait):
    sdfg = Sdfg(a="float64[N]", b="float64[N]", total="float64[1]")
    text = "y = twice(row[N - 1 - i]) + x; // K\ns = i;"
    extra = {
        "code_global": {"string_data": "static double twice(double v) { return 2 * v; }", "language": "CPP"}
    }
    outputs = {"y": "b[i]", "s": ("total[0]", {"wcr": SUM})}
    sdfg.state().tasklet(text, {"row": "a[0:N]", "x": "a[i]"}, outputs, "CPP", extra, over={"i": "0:N"})
    got = sdfg.run(plait, "c", a=X, b=0 * X, total=np.ones(1))
    assert_array_equal(got["b"], 2 * X[::-1] + X)
    assert got["total"][0] == 22
