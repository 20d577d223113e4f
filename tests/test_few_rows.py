"""The second schedule for few heavy rows: when it is made, and that each side of the branch is right."""

import re

import numpy as np
import pytest

PROJECTION = """fn f(x: f32[B, 12000], w: f32[24, 12000]) -> (y: f32[B, 24], total: f32[24]) {
    y[b, h] = tanh(sum[c](x[b, c] * w[h, c]) / 100)
    repeat 3 { y[b, h] = y[b, h] / (1 + mean[k](y[b, k] * y[b, k])) }
    total[h] = sum[b](y[b, h] * (b + 1)) + B
}"""
SOFTMAX = """fn f(x: f32[B, 300000]) -> (y: f32[B, 300000]) {
    top[b] = max[c](x[b, c])
    e[b, c] = exp(x[b, c] - top[b])
    y[b, c] = e[b, c] / sum[k](e[b, k])
}"""
CHAIN = """fn f(x: f32[B, 300000]) -> (y: f32[B, 300000]) {
    y = x
    y[b, c] = exp(y[b, 299999 - c])
    y[b, c] = y[b, c] / sum[k](y[B - 1 - b, k])
    y[b, c] = tanh(y[B - 1 - b, c]) * sum[k](y[b, k])
    y[b, c] = y[b, c] / sum[k](y[B - 1 - b, k])
    y[b, c] = tanh(y[B - 1 - b, c]) * sum[k](y[b, k])
    y[b, c] = y[b, c] / sum[k](y[B - 1 - b, k])
}"""


def projection(x, w):
    y = np.tanh(x @ w.T / 100)
    for _ in range(3):
        y = y / (1 + (y * y).mean(1, keepdims=True))
    return {"y": y, "total": np.arange(1, len(x) + 1) @ y + len(x)}


def softmax(x):
    return {"y": np.exp(x) / np.exp(x).sum(1, keepdims=True)}


def explained(plait, source, *flags):
    return plait.ok("explain", plait.write(source), "--verify", *flags).stdout


def condition(plait, source, *flags):
    found = re.search(r"for few rows, which runs if (.*)", explained(plait, source, *flags))
    return found and found[1]


def test_rows_are_few_while_the_threads_would_lack_them(plait):
    assert condition(plait, PROJECTION) == "B < min(_threads * 4, 17)"
    assert condition(plait, SOFTMAX) == "B < min(_threads, 8)"


def test_one_schedule_is_enough_for_light_rows_known_rows_or_one_core(plait):
    assert not condition(plait, PROJECTION.replace("12000", "1000"))
    assert not condition(plait, PROJECTION, "-DB=2")
    assert not condition(plait, PROJECTION, "--target", "c")


def test_workers_that_share_a_weights_rows_sum_in_private(plait):
    source = """fn f(x: f32[B, 12000], w: f32[24, 12000]) -> (y: f32[B, 24]) {
        y[b, h] = sum[c](x[b, c] * w[h, c])
    }"""
    assert "y_sums: shared by the stages of a tile" in explained(plait, source)
    random = np.random.default_rng(0)
    x, w = (random.standard_normal((rows, 12000), np.float32) for rows in (5, 24))
    got = plait.run(
        source, {"x": x, "w": w}, "--threads", 5, target="cpu", env={"OMP_WAIT_POLICY": "passive"}
    )
    np.testing.assert_allclose(got["y"], x.astype(np.float64) @ w.T, atol=1e-3)


def test_large_results_are_streamed_inside_the_branch(plait):
    assert "y: stored past the caches" in explained(plait, SOFTMAX, "--machine", "avx512")


def test_temporaries_inside_a_schedule_still_share_memory(plait):
    buffers = re.findall(r"global, as f32\[B, 300000\](, in the memory)?", explained(plait, CHAIN))
    assert condition(plait, CHAIN) and any(buffers)


@pytest.mark.parametrize(
    ("source", "reference", "width", "counts"),
    [
        (PROJECTION, projection, 12000, (0, 1, 2, 5, 11, 12, 16, 17)),
        (SOFTMAX, softmax, 300000, (0, 1, 2, 7, 8)),
    ],
    ids=["shared operand", "long axis"],
)
def test_both_schedules_give_the_results(plait, source, reference, width, counts):
    random = np.random.default_rng(0)
    for rows in counts:
        inputs = {"x": random.standard_normal((rows, width), np.float32)}
        inputs |= {"w": random.standard_normal((24, width), np.float32)} if "w:" in source else {}
        wanted = reference(*(each.astype(np.float64) for each in inputs.values()))
        for threads in (3, 8):
            got = plait.run(
                source, inputs, "--threads", threads, target="cpu", env={"OMP_WAIT_POLICY": "passive"}
            )
            for name, array in wanted.items():
                np.testing.assert_allclose(got[name], array, atol=2e-5 * np.abs(array).max(initial=0))
