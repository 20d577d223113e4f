"""The library nodes of linear algebra."""

import dace
import numpy as np
from dace.libraries import blas

from cases import K, M, N, case, f32, f64, i32


def library_call(node, inputs, outputs):
    """An SDFG of one node, with a whole array of doubles at each connector: {connector: (name, shape)}."""
    sdfg = dace.SDFG(node.name)
    state = sdfg.add_state()
    for name, shape in dict([*inputs.values(), *outputs.values()]).items():
        sdfg.add_array(name, shape, f64)
    for connector, (name, _) in inputs.items():
        state.add_edge(state.add_read(name), None, node, connector, dace.Memlet(name))
    for connector, (name, _) in outputs.items():
        state.add_edge(node, connector, state.add_write(name), None, dace.Memlet(name))
    return sdfg


def scaled_gemm(a, b, c):
    c[:] = 0.5 * a.T @ b.T - 2 * c


@case(scaled_gemm)
def gemm_node():
    node = blas.Gemm("gemm", transA=True, transB=True, alpha=0.5, beta=-2.0)
    (addend,) = set(node.in_connectors) - {"_a", "_b"}
    inputs = {"_a": ("a", [K, N]), "_b": ("b", [M, K]), addend: ("c", [N, M])}
    return library_call(node, inputs, {"_c": ("c", [N, M])})


def scaled_gemv(a, x, y):
    y[:] = 3 * a.T @ x + y


@case(scaled_gemv)
def gemv_node():
    node = blas.Gemv("gemv", transA=True, alpha=3, beta=1)
    return library_call(node, {"_A": ("a", [N, M]), "_x": ("x", [N]), "_y": ("y", [M])}, {"_y": ("y", [M])})


@case(also="raw optimised")
@dace.program
def dots(a: f64[N, N], x: f64[N], out: f64[2]):
    out[0] = np.dot(x, x)
    out[1] = a[:, 1] @ a[2, :]


@case(also="optimised")
@dace.program
def transposes(a: f32[N, M], b: f32[N, K]):
    return a.T @ b, np.transpose(b)


@case(also="optimised")
@dace.program
def batched_products(a: f64[K, N, M], b: f64[K, M, N]):
    return a @ b


@case(also="raw")
@dace.program
def products_of_slices(a: f64[N, N], b: f64[N, M], x: f64[N]):
    b[2:, 1:] = a[2:, 1:M] @ a[1:M, 3 : M + 2]
    return x[1:] @ b[:-1, :]


@case()
@dace.program
def integer_product(a: i32[N, K], b: i32[K, M]):
    return a @ b


@case(also="optimised")
@dace.program
def attention(q: f32[N, K], k: f32[M, K], v: f32[M, K]):
    scores = q @ np.transpose(k)
    weights = np.exp(scores - np.max(scores, axis=1)[:, None])
    return (weights / np.sum(weights, axis=1)[:, None]) @ v


@case(K=0)
@dace.program
def no_depth(a: f64[N, K], b: f64[K, M], c: f64[N, M]):
    c[:] = a @ b
