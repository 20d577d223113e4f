"""Collective calls in functions, and their gradients, against a NumPy model of all ranks."""

import numpy as np
import pytest

from conftest import ROOT
from ranks_model import (
    OPERATIONS,
    Model,
    all_gather,
    all_reduce,
    all_to_all,
    calls,
    graph_text,
    rank_like,
    reduce_scatter,
    rmsnorm,
)

every_count = pytest.mark.parametrize("ranks", [1, 2, 3, 4])
some_counts = pytest.mark.parametrize(
    ("target", "ranks"), [("interp", 1), ("interp", 4), ("c", 2), ("cpu", 3)]
)

FOUR_CALLS = Model(
    """
    fn f(x: f64[B, C]) -> (a: replicated f64[B, C], g: replicated f64[ranks * B, C], s: f64[B // ranks, C],
                           t: f64[B, C], again: f64[B, C], columns: f64[B, C // ranks],
                           wide: f64[B, C * ranks]) {
        a = all_reduce(x)
        g = all_gather(x)
        s = reduce_scatter(x, mean)
        t = all_to_all(x * rank)
        again = all_gather(tanh(s)) * x
        columns = reduce_scatter(x, axis = 1)
        wide = all_gather(all_to_all(x, axis = 1), axis = 1)
    }""",
    lambda x: {
        "a": all_reduce(x),
        "g": all_gather(x),
        "s": reduce_scatter(x, "mean"),
        "t": all_to_all(x * rank_like(x)),
        "again": all_gather(np.tanh(reduce_scatter(x, "mean"))) * x,
        "columns": reduce_scatter(x, axis=1),
        "wide": all_gather(all_to_all(x, axis=1), axis=1),
    },
)


@every_count
def test_the_four_calls_and_their_gradients(plait, target, ranks):
    FOUR_CALLS.check(plait, ranks, FOUR_CALLS.inputs(ranks, {"x": (2 * ranks, 12)}), grad=True, target=target)


def test_no_rows(plait, target):
    FOUR_CALLS.check(plait, 2, FOUR_CALLS.inputs(2, {"x": (0, 12)}), grad=True, target=target)


@pytest.mark.parametrize("op", OPERATIONS)
@pytest.mark.parametrize("dtype", ["f64", "i32", "bool"])
def test_operations(plait, op, dtype):
    result = "f32" if op == "mean" and dtype != "f64" else "f64" if dtype == "f64" else "i64"
    source = f"fn f(x: {dtype}[B]) -> (y: replicated {result}[B]) {{ y = all_reduce(x, op = {op}) }}"
    x = (
        np.random.default_rng(0)
        .integers(0, 3, (3, 20))
        .astype({"f64": "f8", "i32": "i4", "bool": "?"}[dtype])
    )
    Model(source, lambda x: {"y": all_reduce(x, op)}).check(plait, 3, {"x": x}, tolerance=1e-6)


def test_calls_among_indices(plait, target):
    source = """
    fn total(v: f64) -> (t: replicated f64) { t = all_reduce(v) }
    fn f(x: f64[B, C]) -> (y: f64[B, C], z: f64[B, ranks * C]) {
        y[b, c] = x[b, c] / total(sum[k](exp(x[b, k] - all_reduce(max[j](detach(x[b, j])), max))))
        z[b, k] = all_gather(x[b])[k]
    }"""

    def model(x):
        top = all_reduce(x.max(axis=2, keepdims=True), "max")
        return {"y": x / all_reduce(np.exp(x - top).sum(axis=2, keepdims=True)), "z": all_gather(x, axis=1)}

    subject = Model(source, model)
    subject.check(plait, 3, subject.inputs(3, {"x": (4, 5)}), target=target)


def test_rank_in_subscripts_and_ranges(plait, target):
    source = """
    fn f(v: replicated f64[ranks * S]) -> (mine: f64[S], before: f64, left: f64, hot: f64[ranks]) {
        mine[i] = v[rank * S + i]
        before = sum[i < rank * S](v[i])
        left = select(rank > 0, v[rank * S - 1], 0)
        hot[rank] += v[0]
    }"""

    def model(v):
        mine = v[0].reshape(3, -1)
        before = np.cumsum(mine.sum(axis=1)) - mine.sum(axis=1)
        return {
            "mine": mine,
            "before": before,
            "left": np.append(0, mine[:-1, -1]),
            "hot": np.eye(3) * v[0, 0],
        }

    subject = Model(source, model)
    subject.check(plait, 3, subject.inputs(3, {"v": (12,)}), grad=True, target=target)


def test_the_new_names_are_not_reserved(plait):
    plait.write("fn all_gather(a: f64[ranks]) -> (b: f64[ranks]) { b = a + ranks }", "own.plait")
    source = """
    import "own.plait"
    fn all_reduce(a: f64[N]) -> (b: f64[N]) { b = 2 * a }
    fn f(x: f64[ranks], replicated: f64, rank = 10) -> (y: f64[ranks]) {
        y = all_gather(all_reduce(x)) + rank + replicated
    }
    fn g(x: f64[N]) -> (y: f64[N]) { y[rank] += x[rank] }"""
    x = np.arange(3.0)
    assert plait.run(source, {"x": x, "replicated": np.float64(100)}, entry="f")["y"].tolist() == [
        113,
        115,
        117,
    ]
    assert plait.run(source, {"x": x}, entry="g")["y"].tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    "algorithm",
    ["ring_allreduce", "collectives.binomial_allreduce", "algorithm = ring_allreduce(inplace = false)"],
)
def test_named_algorithms(plait, target, algorithm):
    source = f"""
    import collectives
    fn f(x: f64[B]) -> (y: replicated f64[B], z: f64[B]) {{
        y = all_reduce(x, {algorithm}, op = mean)
        z = all_to_all(all_gather(reduce_scatter(x, ring_reducescatter), bruck_allgather), bruck_alltoall)
    }}"""
    subject = Model(source, lambda x: {"y": all_reduce(x, "mean"), "z": all_to_all(all_reduce(x))})
    subject.check(plait, 3, subject.inputs(3, {"x": (6,)}), grad=True, target=target)


# ---- Gradients ----


def loops_model(x, w, steps):
    y, s = x, w
    for t in range(3):
        for _ in range(2):
            y = np.tanh(y * w[:, None] + all_reduce(y, "mean"))
        step = steps[:, t, None]
        s = np.sin(s + step * all_reduce(y.mean(axis=1) * s * step))
    return {"y": y, "s": s}


LOOPS = Model(
    """
    fn f(x: f64[B, C], w: replicated f64[C], steps: replicated f64[3])
        -> (y: f64[B, C], s: replicated f64[C]) {
        y = x
        s = w
        repeat t in 0..3 {
            repeat 2 { y = tanh(y * w + all_reduce(y, mean)) }
            s[c] = sin(s[c] + steps[t] * all_reduce(mean[b](y[b, c] * s[c] * steps[t])))
        }
    }""",
    loops_model,
)


@some_counts
def test_gradients_through_loops(plait, target, ranks):
    inputs = LOOPS.inputs(ranks, {"x": (5, 4), "w": (4,), "steps": (3,)})
    LOOPS.check(plait, ranks, inputs, grad=True, target=target)


@pytest.mark.parametrize("steps", [0, 1, 4])
def test_a_loop_of_run_time_length(plait, steps):
    source = """
    fn f(x: f64[T, C], w: replicated f64[C]) -> (y: replicated f64[C]) {
        y = w
        repeat t in 0..T { y = sin(y * all_reduce(x[t] * y)) }
    }"""

    def model(x, w):
        for t in range(steps):
            w = np.sin(w * all_reduce(x[:, t] * w))
        return {"y": w}

    subject = Model(source, model)
    subject.check(plait, 2, subject.inputs(2, {"x": (steps, 3), "w": (3,)}), grad=True)


HEAD = "fn f(x: f32[B, 8], w: replicated f32[8]) -> "

# What follows that head, and the calls of its backward function.
BACKWARD_CALLS = {
    "(y: replicated f32[B, 8]) { y = exp(all_reduce(x)) * w }": [],
    "(y: replicated f32[ranks * B, 8]) { y = exp(all_gather(x)) * w }": [],
    "(y: f32[B // ranks, 8]) { y = exp(reduce_scatter(x)) }": ["all_gather"],
    "(y: f32[B, 8]) { y = exp(all_to_all(x)) }": ["all_to_all"],
    "(y: f32[ranks * B, 8]) { y = all_gather(x) * rank }": ["reduce_scatter"],
    "(y: f32[8]) { y = w }": ["all_reduce"],
    "(y: f32[B, 8], z: f32[B, 8]) { e = exp(w); y = x * w + e; z = sin(x + w) * e }": ["all_reduce"],
    "(y: f32[B, 8]) { y = x; repeat 5 { y = tanh(y * w) } }": ["all_reduce"],
    "(y: replicated f32[8]) { y = w; repeat t in 0..5 { y = sin(y + all_reduce(x[0] * t)) } }": [],
    "(y: f32[B, 8]) { y = x * all_reduce(detach(x), max) }": [],
}


@pytest.mark.parametrize("rest", BACKWARD_CALLS)
def test_backward_makes_only_the_calls_that_it_must(plait, rest):
    assert calls(plait, HEAD + rest, "--grad", "--no-split")[1] == BACKWARD_CALLS[rest]


def test_a_gradient_is_summed_where_it_is_smallest(plait):
    source = """
    fn f(x: f32[4], w: replicated f32[4, 4096], v: replicated f32[4096]) -> (y: f32[4]) {
        y[i] = x[i] * sum[c](w[i, c] * v[c])
    }"""
    assert calls(plait, source, "--grad")[1] == ["all_reduce"]


# ---- The other graph passes ----


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("y = all_reduce(x) + all_reduce(x)", 1),
        ("y = all_reduce(x) + all_reduce(x, max)", 2),
        ("unused = all_reduce(x); y = x", 0),
    ],
)
def test_equal_calls_merge_and_unused_ones_go(plait, body, expected):
    assert len(calls(plait, f"fn f(x: f32[B]) -> (y: f32[B]) {{ {body} }}", "--no-split")[0]) == expected


def test_an_invariant_call_leaves_its_loop(plait):
    text = graph_text(plait, "fn f(x: f32[B]) -> (y: f32[B]) { y = x; repeat 4 { y = y * all_reduce(x) } }")
    assert text.index("    all_reduce ") < text.index("    repeat ")


# ---- The examples ----


def mlp_model(x, up, down, weight):
    inner = x @ up.transpose(0, 2, 1)
    partial = (inner / (1 + np.exp(-inner))) @ down.transpose(0, 2, 1)
    return {"y": rmsnorm(x + all_reduce(partial), weight)}


@some_counts
def test_tensor_parallel_mlp(plait, target, ranks):
    subject = Model(ROOT / "examples" / "tensor_parallel_mlp.plait", mlp_model, entry="mlp")
    inputs = subject.inputs(
        ranks, {"x": (7, 16), "up": (5, 16), "down": (16, 5), "weight": (16,)}, np.float32
    )
    subject.check(plait, ranks, inputs, grad=True, target=target, tolerance=1e-4)


def test_data_parallel_step_equals_one_rank_with_all_batches(plait):
    source = ROOT / "examples" / "data_parallel_mhc.plait"
    shapes = {
        "x": (3, 2, 8),
        "target": (3, 2, 8),
        "phi": (8, 16),
        "alpha": (3,),
        "bias": (8,),
        "weight": (8,),
    }
    inputs = {**Model(source, None, "mhc_loss").inputs(2, shapes, np.float32), "d_loss": np.float32(1)}
    joined = {**inputs, **{name: inputs[name].reshape(1, 6, 2, 8) for name in ("x", "target")}}
    apart = plait.run(source, inputs, "-n", 2, grad=True, target="c")
    for name, expected in plait.run(source, joined, "-n", 1, grad=True).items():
        np.testing.assert_allclose(apart[name].ravel(), expected.ravel(), rtol=1e-3, atol=1e-5, err_msg=name)
