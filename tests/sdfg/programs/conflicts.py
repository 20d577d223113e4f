"""Write-conflict resolution and reductions."""

import dace
import numpy as np

from cases import K, M, N, below, case, f32, f64, i32, i64


def each_kind(a, total, product, least, most):
    total += a.sum()
    product *= (1 + a / 64).prod(axis=1)
    least[:] = np.minimum(least, a.min(axis=0))
    most[:] = np.maximum(most, a.max(axis=1))


@case(each_kind, also="optimised")
@dace.program
def conflict_kinds(a: f64[N, M], total: f64[1], product: f64[N], least: f64[M], most: f64[N]):
    for i, j in dace.map[0:N, 0:M]:
        with dace.tasklet:
            x << a[i, j]
            s >> total(1, lambda p, q: p + q)[0]
            t >> product(1, lambda p, q: p * q)[i]
            u >> least(1, lambda p, q: min(p, q))[j]
            v >> most(1, lambda p, q: max(p, q))[i]
            s = x
            t = 1 + x / 64
            u = x
            v = x


def each_bit(a, bits):
    bits[0] &= np.bitwise_and.reduce(a | 21)
    bits[1] |= np.bitwise_or.reduce(a & 42)
    bits[2] ^= np.bitwise_xor.reduce(a)


@case(each_bit)
@dace.program
def conflict_bits(a: i32[N], bits: i32[3]):
    for i in dace.map[0:N]:
        with dace.tasklet:
            x << a[i]
            s >> bits(1, lambda p, q: p & q)[0]
            t >> bits(1, lambda p, q: p | q)[1]
            u >> bits(1, lambda p, q: p ^ q)[2]
            s = x | 21
            t = x & 42
            u = x


def largest_magnitude(a, out):
    rows = np.vstack([a, out])
    out[:] = rows[np.abs(rows).argmax(axis=0), range(len(out))]


@case(largest_magnitude)
@dace.program
def conflict_custom(a: f64[N, M], out: f64[M]):
    for i, j in dace.map[0:N, 0:M]:
        with dace.tasklet:
            x << a[i, j]
            y >> out(1, lambda old, new: new if new * new > old * old else old)[j]
            y = x


@case(also="raw optimised", inputs={"bins": below("M")})
@dace.program
def histogram(bins: i32[N], weights: f64[N], counts: i64[M], sums: f64[M]):
    for i in dace.map[0:N]:
        counts[bins[i]] += 1
        sums[bins[i]] += weights[i]


@case(also="optimised")
@dace.program
def product_by_conflicts(a: f32[N, K], b: f32[K, M], c: f32[N, M]):
    for i, j, k in dace.map[0:N, 0:M, 0:K]:
        c[i, j] += a[i, k] * b[k, j]


@case()
@dace.program
def conditional_sum(a: f64[N], total: f64[1]):
    for i in dace.map[0:N]:
        if a[i] > 0:
            total[0] += a[i]


@case()
@dace.program
def overlapping_sums(a: f64[N], taps: f64[K], out: f64[N + K]):
    for i, k in dace.map[0:N, 0:K]:
        out[i + k] += a[i] * taps[k]


@case(also="raw optimised")
@dace.program
def reduce_axes(a: f64[N, M, K]):
    return np.sum(a, axis=(0, 2)), np.min(a, axis=1), np.mean(a, axis=2), np.max(a[1:, 2, :])


@case()
@dace.program
def reduce_integers(a: i32[N, M], flags: dace.bool_[N, K]):
    return np.max(a, axis=0), np.sum(a), np.logical_or.reduce(flags, axis=1)


def onto_old_values(a, out):
    out += a.sum(axis=0)


@case(onto_old_values)
@dace.program
def reduce_without_identity(a: f64[N, M], out: f64[M]):
    dace.reduce(lambda p, q: p + q, a, out, axis=0)
