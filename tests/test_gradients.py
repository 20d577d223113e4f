"""Gradients where finite differences say nothing: ties, zeros, infinities, rounding and empty axes."""

import numpy as np
import pytest

from conftest import ROOT


def f32(*values):
    return np.array(values, np.float32)


def gradient_of(plait, formula, x, target="interp"):
    """Of the sum of the formula's values, element by element."""
    source = f"fn f(x: f32[B]) -> (y: f32[B]) {{ y[b] = {formula.replace('X', 'x[b]')} }}"
    return plait.run(source, {"x": f32(*x), "d_y": np.ones(len(x), np.float32)}, grad=True, target=target)[
        "d_x"
    ]


@pytest.mark.parametrize(
    ("formula", "x", "expected"),
    [
        ("select(X > 0, sqrt(X), X)", [-1, 0, 4], [1, 1, 0.25]),
        ("select(X == 0, 0, 1 / X) + select(X > 1, log(X), 0)", [0, 2], [0, 0.25]),
        ("max(X, 1) + 2 * min(X, 2)", [0, 1, 2, 3], [2, 2.5, 2, 1]),
        ("copysign(X, -1) + copysign(3, X)", [-1, 0, 1], [1, 0, -1]),
        ("relu(X) + 2 * abs(X)", [-1, 0, 1], [-2, 0, 3]),
        ("pow(X, 2.5) + pow(X, 0.5)", [0, 4], [0, 20.25]),
        ("pow(X, X + 1)", [0, 1], [1, 2]),
        ("pow(0, X)", [0.5, 2], [0, 0]),
        ("X * detach(X) + floor(X) + round(X) + f32(i32(X)) + f32(X > 0)", [1.25], [1.25]),
        ("f32(bf16(X)) * 1.001 + f32(f64(X))", [1.001], [2.001]),
    ],
)
def test_elementwise(plait, formula, x, expected):
    np.testing.assert_allclose(gradient_of(plait, formula, x), expected, rtol=1e-6)


def test_an_unselected_infinity_stays_out(plait, target):
    formula = "select(X < 80, exp(X * X), 0) + select(X > 0, log(X), X)"
    np.testing.assert_allclose(gradient_of(plait, formula, [0, 100] * 20, target), [1, 0.01] * 20, rtol=1e-6)


@pytest.mark.parametrize(
    ("reducer", "x", "expected"),
    [
        ("max", [[1, 3, 3], [2, 2, 2], [-np.inf, 0, -1]], [[0, 3, 3], [2, 2, 2], [0, 6, 0]]),
        ("min", [[1, 3, 1], [5, 4, np.inf]], [[3, 0, 3], [0, 6, 0]]),
        ("prod", [[1, 2, 3], [2, 0, 3], [0, 5, 0]], [[36, 18, 12], [0, 36, 0], [0, 0, 0]]),
    ],
)
def test_ties_and_zeros_in_reducers(plait, reducer, x, expected):
    source = f"fn f(x: f32[B, C]) -> (y: f32[B]) {{ y[b] = {reducer}[c](x[b, c]) }}"
    outputs = plait.run(source, {"x": f32(*x), "d_y": np.full(len(x), 6, np.float32)}, grad=True)
    assert outputs["d_x"].tolist() == expected


def test_a_mean_over_no_rows_gives_zeros(plait, target):
    source = "fn f(x: f32[B, C], w: f32[C]) -> (y: f32) { y = mean[b, c](tanh(x[b, c] * w[c])) }"
    inputs = {"x": np.zeros((0, 3), np.float32), "w": f32(1, 2, 3), "d_y": np.float32(1)}
    assert plait.run(source, inputs, grad=True, target=target)["d_w"].tolist() == [0, 0, 0]


def test_narrow_gradients_are_rounded_once(plait):
    """In f16, 2048 + 1 is 2048, so a sum rounded at any step would lose the ones."""
    source = """fn f(x: f16[B]) -> (y: f32[B], z: f32[B], w: f32[B]) {
        y = x * 2048
        z = x + 1
        w = x - 1
    }"""
    inputs = {"x": np.ones(1, np.float16), "d_y": f32(1), "d_z": f32(1), "d_w": f32(1)}
    gradient = plait.run(source, inputs, grad=True)["d_x"]
    assert gradient.dtype == np.float16 and gradient.tolist() == [2050]


def test_a_narrow_result_does_not_round_the_derivative(plait):
    source = "fn f(x: f32[B]) -> (y: bf16[B]) { y = exp(x) }"
    gradient = plait.run(source, {"x": f32(1), "d_y": f32(1)}, grad=True)["d_x"]
    np.testing.assert_allclose(gradient, [np.e], rtol=1e-6)


def test_through_a_history_and_a_scattered_maximum(plait):
    """The language writes neither, but other front ends may."""
    graph = """plait-ir 1
    module m
    graph forward {
        input x: f32[]
        output tops: f32[2]
        temp all: f32[4]
        temp now: f32[]
        temp then: f32[]
        temp end: f32[]
        repeat (k < 4) {
            carry now = x next then final end history all
            then[] = now[] * x[]
        }
        for (i < 4) tops[i % 2] max= all[i]
    }
    """
    outputs = plait.run(
        plait.write(graph, "graph.ir"), {"x": np.float32(2), "d_tops": f32(1, 100)}, grad=True
    )
    assert outputs["tops"].tolist() == [8, 16] and outputs["d_x"] == 3 * 2**2 + 100 * 4 * 2**3


def test_mhc_saves_only_its_projection_and_sums_of_squares(plait):
    arguments = [
        ROOT / "lib" / "mhc.plait",
        "-e",
        "mhc_layer",
        "--grad",
        "-Dn=4",
        "-DC=64",
        "--target",
        "interp",
    ]
    done = plait.ok("run", *arguments, "-DB=2", "--dump-after", "differentiate")
    lines = [line.split(" @")[0].split() for line in (done.stdout + done.stderr).splitlines()]
    saved = [" ".join(line[2:-1]) for line in lines if line[:1] == ["output"] and line[-1] == "saved"]
    assert sorted(saved) == ["f32[2, 24]", "f32[2]", "f32[2]"]
