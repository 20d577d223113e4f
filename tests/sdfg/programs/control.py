"""Loops, branches and calls."""

import dace
import numpy as np

from cases import K, M, N, between, case, f64, fixed, i32, i64

STEPS = dace.symbol("STEPS")


@case(also="raw")
@dace.program
def break_and_continue(a: f64[N], out: f64[2]):
    out[:] = 0
    for i in range(N):
        if a[i] < -0.5:
            continue
        if out[0] > 2:
            break
        out[0] += a[i]
        out[1] = i


@case()
@dace.program
def inner_break(a: f64[N, M], first: i32[N]):
    for i in range(N):
        first[i] = -1
        for j in range(M):
            if a[i, j] > 0.8:
                first[i] = j
                break


@case(also="raw")
@dace.program
def early_return(a: f64[N], b: f64[N]):
    for i in range(N):
        if a[i] > 0.9:
            return a[i] * 2
        b[i] = a[i]
    b[:] = -1
    return a[0] * 3


@case(also="raw", inputs={"start": fixed(27)})
@dace.program
def collatz(start: i64, steps: i64[1]):
    value = start
    steps[0] = 0
    while value != 1:
        if value % 2 == 0:
            value = value // 2
        else:
            value = 3 * value + 1
        steps[0] += 1


@case(also="optimised")
@dace.program
def until_converged(a: f64[N], rounds: i32[1]):
    rounds[0] = 0
    largest = np.max(np.abs(a))
    while largest > 0.01:
        a[:] = a * 0.5
        largest = np.max(np.abs(a))
        rounds[0] += 1


@case(also="optimised")
@dace.program
def branches_in_map(a: f64[N, M], b: f64[N, M]):
    for i, j in dace.map[0:N, 0:M]:
        if a[i, j] > 0.5:
            b[i, j] = 1
        elif j > 0 and a[i, j] < -0.5:
            b[i, j] = a[i, j - 1]
        else:
            b[i, j] *= 2


@case()
@dace.program
def loop_in_map(a: f64[N, M], b: f64[N, M]):
    for i in dace.map[0:N]:
        running = 0.0
        for j in range(M):
            running = 0.5 * running + a[i, j]
            b[i, j] = running


@case(inputs={"keys": between(0, 50)})
@dace.program
def insertion_sort(keys: i32[N]):
    for i in range(1, N):
        j = i
        while j > 0:
            if keys[j - 1] <= keys[j]:
                break
            held = keys[j] + 0
            keys[j] = keys[j - 1]
            keys[j - 1] = held
            j -= 1


@dace.program
def scale_row(row: f64[M], factor: f64):
    row *= factor


@dace.program
def norm_of(row: f64[M]):
    return np.sqrt(np.sum(row * row))


@dace.program
def normalise_row(row: f64[M]):
    scale_row(row, 3.0)
    row /= norm_of(row)


@case(also="raw optimised")
@dace.program
def nested_calls(a: f64[N, M], b: f64[M, K]):
    for i in dace.map[0:N]:
        normalise_row(a[i])
    for k in range(K):
        b[:, k] += a[0]


@case(also="raw")
@dace.program
def growing_temporary(a: f64[N], out: f64[N]):
    for i in range(1, N):
        squares = a[:i] * a[:i]
        out[i] = np.sum(squares)


@case(also="optimised", STEPS=5)
@dace.program
def time_steps(u: f64[N, M], v: f64[N, M]):
    for step in range(STEPS):
        v[1:-1, 1:-1] = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
        if step % 2 == 0:
            u[1:-1, 1:-1] = v[1:-1, 1:-1]
        else:
            u[0, :] += 1


@case(also="optimised")
@dace.program
def several_results(a: f64[N, M], b: f64[M]):
    shifted = a - b
    return shifted, np.sum(shifted, axis=0), np.max(a)
