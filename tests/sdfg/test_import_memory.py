"""Copies, views, nested SDFGs and library nodes address the right elements."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sdfg_builder import SUM, Sdfg

A = np.arange(24.0).reshape(4, 6)


def declared(array):
    return f"{array.dtype.name}[{', '.join(map(str, array.shape))}]"


def whole(name, array):
    return f"{name}[{', '.join(f'0:{size}' for size in array.shape)}]"


@pytest.mark.parametrize(
    ("memlet", "target", "source"),
    [
        ("a[1:3, 2] -> [0, 1:3]", np.s_[0, 1:3], np.s_[1:3, 2]),
        ("b[0:4:2, 0:6:3] -> [2:4, 0:2]", np.s_[::2, ::3], np.s_[2:4, :2]),
        ("a[0:2, 0:6] -> [0:3, 1:5]", np.s_[:3, 1:5], np.s_[:2]),
        ("a[1, 0:6] -> [1:4, 0:2]", np.s_[1:4, :2], np.s_[1]),
        ("a[3::0::-1, 5] -> [0:4, 0]", np.s_[:, 0], np.s_[::-1, 5]),
        ("a[2:4, 1:4]", np.s_[:2, :3], np.s_[2:4, 1:4]),
        ("a[1:4, 3]", np.s_[:3, 0], np.s_[1:4, 3]),
    ],
)
def test_copies(plait, memlet, target, source):
    sdfg = Sdfg(a="float64[N, M]", b="float64[N, M]")
    sdfg.state().copy("a", "b", memlet)
    expected = -A
    expected[target] = A[source].reshape(expected[target].shape)
    assert_array_equal(sdfg.run(plait, a=A, b=-A)["b"], expected)


def test_a_copy_may_overlap_and_resolve(plait, target):
    sdfg = Sdfg(a="float64[N, M]")
    sdfg.state().copy("a", "a", "a[0:N - 1, 0:M] -> [1:N, 0:M]")
    sdfg.state().copy("a", "a", ("a[0:N, 0:M - 1] -> [0:N, 1:M]", {"wcr": SUM}))
    expected = A.copy()
    expected[1:] = expected[:-1]
    expected[:, 1:] += expected[:, :-1]
    assert_array_equal(sdfg.run(plait, target, a=A)["a"], expected)


def test_a_tiled_subset(plait):
    sdfg = Sdfg(a="float64[24]", b="float64[8]")
    state = sdfg.state()
    state.copy("a", "b", "a[1:24:6] -> [0:8]")
    state["edges"][0]["attributes"]["data"]["attributes"]["subset"]["ranges"][0]["tile"] = "2"
    assert_array_equal(sdfg.run(plait, a=A.ravel(), b=np.zeros(8))["b"], A[:, 1:3].ravel())


VIEWS = [
    ("a[1:3, 2:5]", "float64[2, 3]", ["M", "1"], A[1:3, 2:5]),
    ("a[0:N, 0:M]", "float64[M, N]", ["1", "M"], A.T),
    ("a[0:N, 1:M:2]", "float64[N, 3]", ["M", "2"], A[:, 1::2]),
    ("a[0:N, 0:M]", "float64[8, 3]", ["3", "1"], A.reshape(8, 3)),
    ("a[1:N, 0:M]", "float64[1, 18]", ["18", "1"], A[1:].reshape(1, 18)),
    ("a[2, 0:M]", "float64[2, 3]", ["3", "1"], A[2].reshape(2, 3)),
    ("a[0:N, 0:N]", "float64[N, 1]", ["M + 1", "1"], A.diagonal()[:, None]),
    ("a[0:N, M - 1::0::-1]", "float64[N, M]", ["M", "-1"], A[:, ::-1]),
]


@pytest.mark.parametrize("connector", ["views", None])
@pytest.mark.parametrize(("memlet", "shape", "strides", "seen"), VIEWS)
def test_views_are_read_and_written(plait, memlet, shape, strides, seen, connector):
    sdfg = Sdfg(a="float64[N, M]", b=declared(seen))
    sdfg.container("v", shape, "ArrayView", strides=strides)
    over = {"i": f"0:{seen.shape[0]}", "j": f"0:{seen.shape[1]}"}
    state = sdfg.state()
    source, view = state.access("a"), state.access("v")
    state.edge(source, view, memlet, enters=connector)
    state.tasklet("y = x", {"x": "v[i, j]"}, {"y": "b[i, j]"}, over=over, nodes={"x": view})
    state = sdfg.state()
    target, view = state.access("a"), state.access("v")
    state.edge(view, target, memlet, leaves=connector)
    state.tasklet("y = -1", {}, {"y": "v[i, j]"}, over=over, nodes={"y": view})
    got = sdfg.run(plait, a=A, b=np.zeros(seen.shape))
    assert_array_equal(got["b"], seen)
    assert_array_equal(got["a"], np.where(np.isin(A, seen), -1, A))


def test_offsets_and_strides(plait):
    sdfg = Sdfg(b="float64[N, M]")
    sdfg.container("a", "float64[N, M]", transient=False, strides=["1", "N + 1"], offset=["-1", "-1"])
    sdfg.container("t", "float64[N, M]", strides=["1", "N"])
    sdfg.container("u", "float64[N, M]", strides=["M + 2", "1"], total_size="N*(M + 2) + 3", start_offset=3)
    sdfg.state().tasklet(
        "y = x", {"x": "a[i, j]"}, {"y": "t[i - 1, j - 1]"}, over={"i": "1:N + 1", "j": "1:M + 1"}
    )
    sdfg.state().copy("t", "u", "t[0:N, 0:M]")
    sdfg.state().copy("u", "b", "b[0:N, 0:M]")
    assert_array_equal(sdfg.run(plait, a=A, b=0 * A)["b"], A)


def running_sums(inner, read, write):
    inner.container("sum", "float64")
    inner.state().tasklet("y = 0", {}, {"y": "sum[0]"})
    loop = inner.loop("k = 0", "k < L", "k = k + 1")
    loop.state().tasklet("y = z = s + x", {"s": "sum[0]", "x": read}, {"y": "sum[0]", "z": write})
    return inner


def test_a_nested_sdfg_sees_a_squeezed_subset(plait, target):
    inner = Sdfg({"S": "int64"})
    for name in ("column", "sums"):
        inner.container(name, "float64[L]", transient=False, strides=["S"])
    sdfg = Sdfg(a="float64[N, M]", b="float64[N, M]")
    inner = running_sums(inner, "column[k]", "sums[k]")
    sdfg.state().nested(
        inner, {"column": "a[1:N, j]"}, {"sums": "b[1:N, j]"}, {"L": "N - 1", "S": "M"}, over={"j": "0:M"}
    )
    assert_array_equal(sdfg.run(plait, target, a=A, b=0 * A)["b"][1:], A[1:].cumsum(0))
    assert "a[index(k_1) + 1, j]" in sdfg.plan(plait)


def test_later_versions_nest_whole_containers(plait):
    inner = running_sums(Sdfg({"j": "int64"}, a="float64[L, M]", b="float64[L, M]"), "a[k, j]", "b[k, j]")
    sdfg = Sdfg(version="2.0.0b2", a="float64[N, M]", b="float64[N, M]")
    mapping = {"L": "N", "M": "M", "j": "j"}
    sdfg.state().nested(inner, {"a": "a[0:N, j]"}, {"b": "b[0:N, j]"}, mapping, over={"j": "0:M"})
    assert_array_equal(sdfg.run(plait, a=A, b=0 * A)["b"], A.cumsum(0))


def test_each_iteration_has_its_own_transient(plait, target):
    sdfg = Sdfg(a="float64[N, M]", b="float64[N, M]", c="float64[N, M]")
    sdfg.container("row", "float64[M]")
    for source, result in ("ab", "bc"):
        state = sdfg.state()
        (entry, leave), row = state.map({"i": "0:N"}), state.access("row")
        state.edge(state.access(source), entry, f"{source}[0:N, 0:M]", enters="IN_1")
        state.edge(entry, row, f"{source}[i, 0:M]", leaves="OUT_1")
        state.edge(row, leave, f"{result}[N - 1 - i, 0:M]", enters="IN_1")
        state.edge(leave, state.access(result), f"{result}[0:N, 0:M]", leaves="OUT_1")
    got = sdfg.run(plait, target, a=A, b=0 * A, c=0 * A)
    assert_array_equal([got["b"], got["c"]], [A[::-1], A])
    assert sdfg.plan(plait).count("create row") == 2


MATMUL = "blas.nodes.matmul.MatMul"
REDUCE = "standard.nodes.reduce.Reduce"
# The node, its properties, the shapes of its inputs, and its result from those and the old output.
LIBRARY = [
    *(
        (MATMUL, {}, {"_a": a, "_b": b}, lambda a, b, _: np.atleast_1d(a @ b))
        for a, b in [
            ((3, 4), (4, 5)),
            ((3, 4), (4,)),
            ((4,), (4, 5)),
            ((4,), (4,)),
            ((3, 1), (1, 5)),
            ((1, 4), (4, 1)),
            ((2, 3, 4), (4, 5)),
            ((2, 1, 4), (2, 4, 5)),
            ((2, 3, 4), (2, 4, 1)),
            ((3, 1, 2, 4), (2, 4, 5)),
        ]
    ),
    (MATMUL, {}, {"_a": (1, 4), "_b": (1, 4)}, lambda a, b, _: a[0] @ b.T),
    (MATMUL, {}, {"_a": (3, 1, 4), "_b": (4, 4, 1)}, lambda a, b, _: a[:, 0] @ b[..., 0]),
    (MATMUL, {"alpha": 2, "beta": 1}, {"_a": (3, 4), "_b": (4, 5)}, lambda a, b, c: 2 * a @ b + c),
    (
        "blas.nodes.batched_matmul.BatchedMatMul",
        {},
        {"_a": (2, 3, 4), "_b": (2, 4, 5)},
        lambda a, b, _: a @ b,
    ),
    (
        "blas.nodes.gemm.Gemm",
        {"transA": True, "transB": True, "alpha": 0.5, "beta": -2},
        {"_a": (4, 3), "_b": (5, 4), "_c": (5,)},
        lambda a, b, c, _: 0.5 * a.T @ b.T - 2 * c,
    ),
    (
        "blas.nodes.gemv.Gemv",
        {"transA": True, "alpha": "1/2", "beta": "3"},
        {"_A": (4, 3), "_x": (4,), "_y": (3,)},
        lambda a, x, y, _: x @ a / 2 + 3 * y,
    ),
    ("blas.nodes.dot.Dot", {"n": "3"}, {"_x": (5,), "_y": (5,)}, lambda x, y, _: x[None, :3] @ y[:3]),
    ("blas.nodes.axpy.Axpy", {"a": "2", "n": "5"}, {"_x": (5,), "_y": (5,)}, lambda x, y, _: 2 * x + y),
    ("blas.nodes.ger.Ger", {}, {"_x": (3,), "_y": (4,), "_A": (3, 4)}, lambda x, y, a, _: a + np.outer(x, y)),
    (
        "blas.nodes.einsum.Einsum",
        {"einsum_str": "bij,jb->ib"},
        {"inp_a": (2, 3, 4), "inp_b": (4, 2)},
        lambda a, b, _: np.einsum("bij,jb->ib", a, b),
    ),
    (
        "linalg.nodes.tensordot.TensorDot",
        {"left_axes": [0, 2], "right_axes": [1, 0], "permutation": [1, 0]},
        {"_left_tensor": (2, 3, 4), "_right_tensor": (4, 2, 5)},
        lambda a, b, _: np.tensordot(a, b, ([0, 2], [1, 0])).T,
    ),
    ("standard.nodes.transpose.Transpose", {}, {"_inp": (3, 4)}, lambda a, _: a.T),
    (
        "linalg.nodes.ttranspose.TensorTranspose",
        {"axes": [2, 0, 1]},
        {"x": (2, 3, 4)},
        lambda a, _: a.transpose(2, 0, 1),
    ),
    (REDUCE, {"axes": [0, 2], "wcr": SUM, "identity": "0"}, {"x": (2, 3, 4)}, lambda a, _: a.sum((0, 2))),
    (REDUCE, {"axes": [1], "wcr": SUM, "identity": 5}, {"x": (3, 1)}, lambda a, _: a.sum(1) + 5),
    (REDUCE, {"axes": [1], "wcr": SUM, "identity": "None"}, {"x": (3, 4)}, lambda a, old: a.sum(1) + old),
    (
        REDUCE,
        {"wcr": "lambda a, b: max(a, b)", "identity": -np.inf},
        {"x": (3, 4)},
        lambda a, _: a.max()[None],
    ),
    (
        REDUCE,
        {"axes": [0], "wcr": "lambda a, b: a + b * b", "identity": 0},
        {"x": (3, 4)},
        lambda a, _: (a * a).sum(0),
    ),
    ("standard.nodes.fill.node.FillLibraryNode", {"value": 2.5}, {}, lambda _: np.full((2, 3), 2.5)),
    ("standard.nodes.copy.node.CopyLibraryNode", {}, {"_cpy_in": (2, 3)}, lambda a, _: a.ravel()),
    (
        "standard.nodes.broadcast.Broadcast",
        {"dim": None},
        {"_src": (3, 1)},
        lambda a, _: np.broadcast_to(a, (2, 3, 4)),
    ),
    ("standard.nodes.broadcast.Broadcast", {"dim": 2}, {"_src": (3,)}, lambda a, _: np.stack([a, a], 1)),
    (
        "standard.nodes.cshift.CShift",
        {"dim": 2, "shift": "5", "direction": "NUMPY"},
        {"_x": (3, 4)},
        lambda a, _: np.roll(a, 5, 1),
    ),
    (
        "standard.nodes.merge_node.MergeLibraryNode",
        {},
        {"_mrg_mask": (3, 4), "_mrg_t": (4,), "_mrg_f": (3, 1)},
        lambda mask, a, b, _: np.where(mask, a, b),
    ),
    ("linalg.nodes.inv.Inv", {}, {"_ain": (5, 5)}, lambda a, _: np.linalg.inv(a)),
    ("linalg.nodes.solve.Solve", {}, {"_ain": (5, 5), "_bin": (5,)}, lambda a, b, _: np.linalg.solve(a, b)),
    ("linalg.nodes.solve.Solve", {}, {"_ain": (5, 5), "_bin": (5, 2)}, lambda a, b, _: np.linalg.solve(a, b)),
]


@pytest.mark.parametrize(("path", "properties", "shapes", "reference"), LIBRARY)
def test_library_nodes(plait, path, properties, shapes, reference):
    random = np.random.default_rng(6)
    arrays = {f"in{at}": random.integers(-3, 4, shape) / 2 for at, shape in enumerate(shapes.values())}
    expected = reference(*arrays.values(), 7.0)
    inputs = {connector: whole(name, arrays[name]) for connector, name in zip(shapes, arrays, strict=True)}
    arrays["out"] = np.full(expected.shape, 7.0)
    sdfg = Sdfg(**{name: declared(array) for name, array in arrays.items()})
    sdfg.state().library(path, inputs, {"result": whole("out", expected)}, **properties)
    assert_allclose(sdfg.run(plait, **arrays)["out"], expected, atol=1e-12)


@pytest.mark.parametrize("lower", [True, False])
def test_cholesky(plait, lower):
    matrix = A @ A.T + np.eye(4)
    sdfg = Sdfg(a="float64[N, N]")
    sdfg.state().library(
        "linalg.nodes.cholesky.Cholesky", {"_a": "a[0:N, 0:N]"}, {"_b": "a[0:N, 0:N]"}, lower=lower
    )
    factor = np.linalg.cholesky(matrix)
    assert_allclose(sdfg.run(plait, a=matrix)["a"], factor if lower else factor.T, atol=1e-11)


def test_a_product_may_replace_its_operand(plait, target):
    sdfg = Sdfg(a="float64[N, M]")
    sdfg.state().library(MATMUL, {"_a": "a[0:N, 0:N]", "_b": "a[0:N, 0:M]"}, {"_c": "a[0:N, 0:M]"})
    assert_array_equal(sdfg.run(plait, target, a=A)["a"], A[:, :4] @ A)
