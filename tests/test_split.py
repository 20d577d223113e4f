"""The pass that splits an all-reduce around row-wise work."""

import re

import numpy as np
import pytest

from conftest import ROOT
from ranks_model import Model, all_reduce, calls, graph_text, rmsnorm

SPLIT, WHOLE = ["reduce_scatter", "all_gather"], ["all_reduce"]

COMBINE = Model(
    ROOT / "examples" / "combine.plait",
    lambda partial, skip, weight: {"y": rmsnorm(all_reduce(partial) + skip, weight)},
    entry="combine",
)


def combine_inputs(ranks, rows):
    return COMBINE.inputs(ranks, {"partial": (rows, 24), "skip": (rows, 24), "weight": (24,)}, np.float32)


@pytest.mark.parametrize("ranks", [2, 3, 4])
@pytest.mark.parametrize("grad", [False, True])
def test_any_number_of_rows(plait, target, ranks, grad):
    for rows in (0, 1, ranks, 3 * ranks - 1):
        COMBINE.check(plait, ranks, combine_inputs(ranks, rows), grad=grad, target=target, tolerance=1e-4)


@pytest.mark.parametrize("rows", [6, 7])
def test_split_equals_whole(plait, target, rows):
    inputs, options = combine_inputs(2, rows), {"target": target, "tolerance": 1e-4, "defines": {"B": rows}}
    split = COMBINE.check(plait, 2, inputs, grad=True, **options)
    for name, whole in COMBINE.check(plait, 2, inputs, "--no-split", grad=True, **options).items():
        np.testing.assert_allclose(split[name], whole, rtol=1e-4, atol=1e-5, err_msg=name)


def test_combine_runs_the_halves_of_its_ring_and_copies_nothing(plait):
    text = graph_text(plait, COMBINE.source, "-DB=512", "-DC=4096", entry="combine")
    assert re.findall(r"^algorithm (\w+)", text, re.MULTILINE) == ["ring_scatter", "ring_gather"]
    assert "sum partial by ring_scatter @" in text and "all_gather y = y_share by ring_gather @" in text
    assert set(re.findall(r"temp \w+: f32\[(\d+)", text)) == {"256"}


def test_the_split_is_explained_and_can_be_turned_off(plait):
    arguments = [COMBINE.source, "-e", "combine", "-n", 2, "-DC=64"]
    assert "total: all-reduce split into the two halves of 'ring'" in plait.ok("explain", *arguments).stdout
    assert calls(plait, COMBINE.source, "--no-split", entry="combine") == [WHOLE]


@pytest.mark.parametrize("until", ["dead-values", "split-all-reduce", "drop-algorithms"])
def test_stored_ir_goes_on(plait, until):
    arguments = [COMBINE.source, "-e", "combine", "-n", 3, "-DC=24", "--until", until]
    stored = plait.write(plait.ok("opt", *arguments).stdout, "stored.ir")
    inputs = combine_inputs(3, 7)
    assert calls(plait, stored, ranks=3, entry="combine") == [SPLIT]
    np.testing.assert_allclose(
        plait.run(stored, inputs, "-n", 3)["y"], COMBINE.results(3, inputs)["y"], atol=1e-5
    )


HEAD = """
import collectives
fn f(x: f32[B, 8], r: replicated f32[B, 8], w: replicated f32[8, 32], k: replicated i64[B],
     own: f32[8]) -> """
ROWS = "(y: replicated f32[B, 8])"

# What follows that head: its calls, and for one that stays whole the reason that is given.
DECISIONS = {
    ROWS + "{ y = tanh(all_reduce(x, max) + r) }": (SPLIT, ""),
    ROWS + "{ y = all_reduce(x) * all_reduce(x * x) }": (["reduce_scatter", *SPLIT], ""),
    ROWS + "{ y = r; repeat 3 { y = tanh(all_reduce(x * y)) } }": (SPLIT, ""),
    ROWS + "{ y = all_reduce(x); repeat 3 { y[b, c] = y[b, c] / sum[j](y[b, j]) } }": (SPLIT, ""),
    "(y: replicated f32) { t = all_reduce(x); y = sum[b, c](t[b, c] * r[b, c]) }": (
        ["reduce_scatter", "all_reduce"],
        "",
    ),
    "(y: f32[B]) { t = all_reduce(x); y[b] = r[b, i64(abs(t[b, 0]))] }": (
        ["reduce_scatter", "all_reduce", "all_gather"],
        "",
    ),
    ROWS + "{ y = all_reduce(x) }": (WHOLE, "no row-wise work"),
    ROWS + "{ y = tanh(all_reduce(x, split = false)) }": (WHOLE, "split = false"),
    ROWS + "{ y = tanh(all_reduce(x, binomial_allreduce)) }": (
        WHOLE,
        "'binomial_allreduce' is not a reduce-scatter",
    ),
    ROWS + "{ t = all_reduce(x); y[b, c] = t[k[b], c] }": (WHOLE, "no row-wise work"),
    ROWS + "{ t = all_reduce(x); y[b, c] = t[b, c] + t[B - 1 - b, c] }": (WHOLE, "no row-wise work"),
    "(y: f32[B, 8]) { y = all_reduce(x) * own }": (WHOLE, "no row-wise work on replicated values"),
    "(y: f32[B, 8]) { y = all_reduce(x) * rank }": (WHOLE, "no row-wise work on replicated values"),
    "(y: f32[B, 8], t: f32[B, 8]) { t = all_reduce(x); y = tanh(t) }": (WHOLE, "needed whole"),
    "(y: f32[B, 8], z: f32[B, 8]) { t = all_reduce(x); y = tanh(t); z = exp(t) }": (WHOLE, "several results"),
    "(y: f32[B, 32]) { t = all_reduce(x); y[b, h] = sum[c](t[b, c] * w[c, h]) }": (WHOLE, "may be larger"),
}


@pytest.mark.parametrize("rest", DECISIONS)
def test_decisions(plait, rest):
    expected, reason = DECISIONS[rest]
    assert calls(plait, HEAD + rest) == [expected]
    assert reason in plait.ok("explain", plait.write(HEAD + rest), "-n", 2).stdout
    shapes = {"x": (5, 8), "r": (5, 8), "w": (8, 32), "own": (8,)}
    inputs = {**Model(HEAD + rest, None).inputs(3, shapes, np.float32), "k": np.array([4, 0, 2, 2, 1])}
    split = plait.run(HEAD + rest, inputs, "-n", 3)
    for name, whole in plait.run(HEAD + rest, inputs, "-n", 3, "--no-split").items():
        np.testing.assert_allclose(split[name], whole, rtol=1e-3, atol=1e-4, err_msg=name)


@pytest.mark.parametrize(
    ("algorithm", "ranks"),
    [
        ("ring_allreduce(inplace = false)", 3),
        ("allpairs_two_phase_allreduce", 3),
        ("allpairs_two_phase_allreduce(inplace = false)", 4),
        ("halving_doubling_allreduce", 4),
        ("hierarchical_allreduce(per_node = 2)", 4),
        ("shifted", 3),
    ],
)
def test_halves_of_other_algorithms(plait, algorithm, ranks):
    source = f"""
    import collectives
    collective shifted: allreduce(chunks = 2 * ranks, inplace = true) {{
        for i in 0..2 * ranks {{
            c = chunk(i % ranks, input, i)
            for step in 1..ranks {{ c = chunk((i + step) % ranks, input, i).reduce(c) }}
            for step in 0..ranks - 1 {{ c = c.copy((i + step) % ranks, input, i) }}
        }}
    }}
    fn f(x: f64[B, C]) -> (y: replicated f64[B, C]) {{ y = tanh(all_reduce(x, {algorithm})) }}"""
    assert calls(plait, source, ranks=ranks) == [SPLIT]
    subject = Model(source, lambda x: {"y": np.tanh(all_reduce(x))})
    subject.check(plait, ranks, subject.inputs(ranks, {"x": (11, 5)}))


def stack_model(x, up, weight):
    for _ in range(2):
        x = rmsnorm(x + all_reduce(np.tanh(x @ up)), weight)
    return {"y": x}


def test_layers_are_split_in_both_directions(plait, target):
    source = """
    fn layer(x: f64[B, C], up: f64[C, C], weight: f64[C]) -> (y: f64[B, C]) {
        partial[b, c] = tanh(sum[k](x[b, k] * up[k, c]))
        z = x + all_reduce(partial)
        y[b, c] = weight[c] * z[b, c] * rsqrt(mean[k](z[b, k] * z[b, k]) + 1e-5)
    }
    fn f(x: replicated f64[B, C], up: f64[C, C], weight: replicated f64[C]) -> (y: replicated f64[B, C]) {
        y = layer(layer(x, up, weight), up, weight)
    }"""
    forward, backward = calls(plait, source, "--grad", "-DC=16")
    assert forward == SPLIT + SPLIT
    assert [call for call in backward if call != "all_reduce"] == ["all_gather", *SPLIT, *SPLIT]
    subject = Model(source, stack_model)
    inputs = subject.inputs(3, {"x": (8, 16), "up": (16, 16), "weight": (16,)})
    subject.check(plait, 3, inputs, grad=True, target=target)
