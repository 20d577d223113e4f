"""Ranges, slices, strides and subscripts."""

import dace
import numpy as np

from cases import K, M, N, below, case, f32, f64, i32, i64


@case(also="raw")
@dace.program
def strided_map(a: f64[N, M], b: f64[N, M]):
    for i, j in dace.map[1:N:3, 2 : M - 1 : 2]:
        b[i, j] = a[i - 1, j + 1] * i - j


@case()
@dace.program
def falling_loop(a: f64[N], b: f64[N]):
    for i in range(N - 3, -1, -2):
        a[i] = 0.5 * a[i + 2] + b[N - 1 - i]


@case()
@dace.program
def strided_slices(a: f32[2 * N, M], b: f32[N, M], c: f32[3 * N]):
    b[:] = a[::2]
    b *= 2
    a[1::2] = b
    c[1::3] = b[:, 1]


@case()
@dace.program
def flipped(a: f64[N], b: f64[N, M], c: f64[N, M]):
    c[:] = np.flip(b, 0) + 1
    return np.flip(a) * a


@case(also="optimised")
@dace.program
def shifted_in_place(a: f64[N, M]):
    a[1:, :] = a[:-1, :] * 2
    a[:, :-2] += a[:, 2:] * 3


@case()
@dace.program
def triangle(a: f64[N, N], b: f64[N, N]):
    for i in dace.map[0:N]:
        for j in dace.map[0 : i + 1]:
            b[i, j] = a[j, i] + a[i, i - j]


@case(also="optimised")
@dace.program
def fortran_order(a: dace.data.Array(f64, [N, M], strides=[1, N]), b: f64[N, M]):
    b[:] = a * 2 + b
    a[1:, 2] = b[:-1, 3]


@case()
@dace.program
def padded_rows(
    a: dace.data.Array(f32, [N, M], strides=[M + 3, 1], total_size=N * (M + 3)),
    b: dace.data.Array(f32, [N], strides=[2], total_size=2 * N),
):
    for i in dace.map[0:N]:
        b[i] = a[i, 0] + a[i, M - 1]
    a[:] = a * a


@case(also="raw")
@dace.program
def reshaped(a: f64[N, M, K], b: f64[N * M, K]):
    flat = np.reshape(a, (N * M, K))
    b[:] = flat + 1
    flat[0, :] = 7
    return np.transpose(a, (2, 0, 1))


@case(also="optimised")
@dace.program
def broadcasts(a: f32[N, 1, K], b: f32[M, 1], c: f32[K], scale: f32):
    return (a + b) * c - scale


@case(also="raw", inputs={"rows": below("N")})
@dace.program
def gather_rows(table: f32[N, K], rows: i32[M], out: f32[M, K]):
    for i, k in dace.map[0:M, 0:K]:
        out[i, k] = table[rows[i], k]


@case(inputs={"order": lambda random, shape, symbols: random.permutation(shape[0])})
@dace.program
def scatter(values: f64[N], order: i64[N], out: f64[N]):
    for i in dace.map[0:N]:
        out[order[i]] = values[i] + i


@case(inputs={"starts": lambda random, shape, symbols: np.sort(random.integers(0, symbols["N"], shape))})
@dace.program
def segments(values: f64[N], starts: i32[M + 1], sums: f64[M]):
    for s in range(M):
        total = 0.0
        for k in range(starts[s], starts[s + 1]):
            total += values[k]
        sums[s] = total


@case()
@dace.program
def masked_store(a: f64[N, M], b: f64[N, M]):
    a[a > b] = 0.25
    return np.where(b < 0, a, -b)


@case(N=0)
@dace.program
def no_rows(a: f64[N, M], b: f64[N, M], columns: f64[M]):
    b[:] = a + 1
    for i in range(N):
        columns += a[i]
    columns *= 2


@case(N=2)
@dace.program
def no_interior(a: f64[N], b: f64[N]):
    for i in dace.map[2 : N - 2]:
        b[i] = a[i - 2] + a[i + 2]
    b[0] = a[1]
