"""Small plans with an interface, as IR text. The command and Python treat them as they do SDFGs."""

import textwrap


def plan(sizes, body, interface):
    header = f"plait-ir 1\nmodule f\n{f'sizes {sizes}' if sizes else ''}\nunguarded\n"
    return (
        f"{header}\nplan forward {{{textwrap.dedent(body)}}}\n\ninterface {{{textwrap.dedent(interface)}}}\n"
    )


# y += a * x + steps, and the sums of its rows with one more element that is never written.
AXPY = plan(
    "M, N",
    """
    input a: f64[]
    input steps: u8[]
    input x: f64[M, N]
    inout y: f64[M, N]
    output __return: f64[M + 1]
    map (i < M, j < N) { y[i, j] = y[i, j] + a[] * x[i, j] + f64(steps[]) }
    map (i < M, j < N) { __return[i] += y[i, j] }
    """,
    """
    symbol M: i32
    symbol N: i8
    array __return: f64
    scalar a: f64 position 1
    symbol steps: u8
    array x: f64 position 2
    array y: f64 position 3
    """,
)

# Columns of x lie L apart; the result is in Fortran's order, and y's rows are padded.
STRIDED = plan(
    "L, M, N",
    """
    input x: f64[L * N]
    inout y: f64[M * (N + 3)]
    output __return: f64[M * N]
    map (i < M, j < N) {
        y[i * (N + 3) + j] = y[i * (N + 3) + j] + x[i + L * j]
        __return[i + M * j] = x[i + L * j] + f64(L)
    }
    """,
    """
    symbol L: i32
    symbol M: i32
    symbol N: i32
    array __return: f64[M, N] strides [1, M]
    array x: f64[M, N] strides [1, L] position 1
    array y: f64[M, N] strides [N + 3, 1] position 2
    """,
)

# Adds x to a total that outlives the call.
TOTAL = plan(
    "N",
    """
    input x: i64[N]
    inout total: i64[N]
    output __return: i64[N]
    timed "adding" {
        map (i < N) { total[i] = total[i] + x[i] }
    }
    map (i < N) { __return[i] = total[i] }
    """,
    """
    symbol N: i32
    array __return: i64
    kept total: i64
    array x: i64 position 1
    """,
)

# Its C++ counts calls in its state, from 10, and throws on a negative number.
COUNTER = plan(
    "",
    """
    inout x: i64[1]
    foreign (element y = x[0]) "if (y < 0) throw std::runtime_error(\\"below zero\\"); y = ++__state->calls;"
    """,
    """
    array x: i64 position 1
    foreign global "#include <stdexcept>"
    foreign state "int calls;"
    foreign init "__state->calls = 10;"
    """,
)

# Tells each process where it stands.
PLACE = plan(
    "me, all",
    """
    inout x: i64[2]
    x[0] = x[0] + i64(me)
    x[1] = x[1] + i64(all)
    """,
    """
    ranks all: i32
    rank me: i32
    array x: i64 position 1
    """,
)

# K is in no input's shape.
COUNTS = plan(
    "K",
    "".join(f"\noutput __return_{at}: i32[K]" for at in range(11))
    + "".join(f"\nmap (i < K) {{ __return_{at}[i] = {at} }}" for at in range(11))
    + "\n",
    "\nsymbol K: i32\n"
    + "".join(sorted(f"array __return_{at}\0: i32\n" for at in range(11))).replace("\0", ""),
)
