"""Types, operators and tasklets."""

import dace
import numpy as np

from cases import M, N, between, case, f32, f64, i32, i64

SHIFT, GAIN = dace.symbol("SHIFT", i64), dace.symbol("GAIN", f64)


def nonzero(random, shape, symbols):
    return random.integers(1, 9, shape) * random.choice([-1, 1], shape)


def divided(a, b, quotient, remainder):
    """`//` and `%` in a tasklet are C's in DaCe 1.0, and Python's in 2.0."""
    remainder[:] = np.fmod(a, b) if dace.__version__ < "2" else np.mod(a, b)
    quotient[:] = (a - remainder) // b


@case(divided, inputs={"b": nonzero})
@dace.program
def tasklet_division(a: i32[N], b: i32[N], quotient: i32[N], remainder: i32[N]):
    for i in dace.map[0:N]:
        with dace.tasklet:
            x << a[i]
            y << b[i]
            q = x // y
            r = x % y
            q >> quotient[i]
            r >> remainder[i]


@case(inputs={"b": nonzero})
@dace.program
def numpy_division(a: i64[N], b: i64[N]):
    return np.floor_divide(a, b), np.mod(a, b), a / b


def clipped(a, low, high):
    scaled = 3 * a
    low[:] = np.where(scaled < -1, -1, np.where(scaled > 1, 1, scaled * scaled))
    high[:] = np.where(scaled < -1, 0, scaled) + low


@case(clipped, also="optimised")
@dace.program
def long_tasklet(a: f64[N], low: f64[N], high: f64[N]):
    for i in dace.map[0:N]:
        with dace.tasklet:
            x << a[i]
            scaled = 3 * x
            result = scaled * scaled
            if scaled < -1:
                result = -1
                scaled = 0
            elif scaled > 1:
                result = 1
            scaled += result
            first = result
            second = scaled
            first >> low[i]
            second >> high[i]


@case(inputs={"a": between(0, 256), "b": between(-30000, 30000)})
@dace.program
def small_integers(a: dace.uint8[N], b: dace.int16[N], c: dace.int8[N]):
    a[:] = a * a + a
    b[:] = b + b
    c[:] = -c * c
    return a + b


@case(inputs={"a": between(0, 2**32), "b": between(0, 2**62)})
@dace.program
def unsigned_bits(a: dace.uint32[N], b: dace.uint64[N], c: dace.uint16[N]):
    a[:] = (a ^ (a >> np.uint32(7))) * a
    b[:] = (b << np.uint64(3)) | (~b & np.uint64(255))
    c[:] = c - c * c


@case()
@dace.program
def booleans(a: f32[N], flags: dace.bool_[N], negate: dace.bool_):
    flags[:] = np.logical_or(np.logical_and(flags, a > 0), a < -0.75)
    if negate:
        flags[:] = np.logical_not(flags)
    return flags.astype(np.int32)


@case(also="optimised")
@dace.program
def conversions(a: f64[N], b: i32[N], c: f32[N]):
    c[:] = a * b
    b[:] = (a * 50).astype(np.int32)
    return c.astype(np.float64) + b


@case(also="optimised")
@dace.program
def functions(a: f64[N, M], b: f64[N, M]):
    first = np.log(np.abs(a) + 1) + np.floor(4 * b) - np.ceil(3 * a) + np.minimum(a, b) ** 3
    second = np.tan(a) * np.sign(b) + np.power(np.abs(b), a + 2) + np.arctan(a) + np.hypot(a, b)
    return first, second


@case(SHIFT=-3, GAIN=1.5)
@dace.program
def free_symbols(a: f64[N], b: f64[N]):
    for i in dace.map[3:N]:
        b[i] = GAIN * a[i + SHIFT] + SHIFT


@case()
@dace.program
def made_arrays(a: f64[N, N]):
    ramp = np.zeros((N,), dtype=np.float64)
    for i in dace.map[0:N]:
        ramp[i] = i
    return np.identity(N) * 2 + np.full((N, N), 0.5, dtype=np.float64) * a + np.multiply.outer(ramp, ramp)
