"""Wrong uses of collectives, ranks and replicated values get an error that names cause and place."""

import numpy as np
import pytest

from ranks_model import graph_text

PRELUDE = """import collectives
collective lossy: allreduce(inplace = true) { chunk(0, input, 0).copy(1, input, 0) }
collective five: allreduce(ranks = 5, inplace = true) {
    for r in 1..5 { chunk(0, input, 0).reduce(chunk(r, input, 0)) }
    for r in 1..5 { chunk(0, input, 0).copy(r, input, 0) }
}
collective own_first: allreduce() {
    for r in 0..ranks {
        c = chunk(r, input, 0).copy(r, output, 0)
        for k in 1..ranks { c = c.reduce(chunk((r + k) % ranks, input, 0)) }
    }
}
fn same(a: replicated f32[N]) -> (b: f32[N]) { b = a }
fn f(x: f32[6], v: replicated f32[6], s: f32) -> (y: replicated f32[6]) {
"""

# A body, with @ where the error must point on three ranks, and what the message must say.
BODIES = {
    "t = v * 2\n@y = t + x": "it depends on 'x' (source0.plait:14), which is not declared replicated",
    "t = v * rank\n@y = exp(t)": "it depends on 'rank' (source0.plait:15)",
    "@y[i] = v[(i + rank) % 6]": "it depends on 'rank'",
    "t = all_to_all(v)\n@y = t": "it depends on all_to_all (source0.plait:15)",
    "y = v; t = v\n@repeat 2 { y = y + t; t = x }": "it depends on 'x'",
    "y = all_reduce(same(@x))": "'a' of 'same' is declared replicated",
    "y = @all_reduce()": "takes a value first",
    "y = all_reduce(x, @ring_alreduce)": "did you mean 'ring_allreduce'",
    "y = all_reduce(x, @3)": "an algorithm is the name of a collective",
    "y = all_reduce(x, @ring_allgather)": "needs an algorithm of kind allreduce",
    "y = all_reduce(x, @five)": "written for 5 ranks, not 3",
    "y = all_reduce(x, @own_first)": "adds in different orders",
    "y = all_reduce(x, ring_allreduce(@speed = 2))": "no parameter 'speed'",
    "y = all_reduce(x, ring_allreduce(@inplace = s))": "known when compiling",
    "y = all_reduce(x, op = @xor)": "must be sum, mean, prod, min or max",
    "y = all_reduce(x, sum, @max)": "'op' is given twice",
    "y = all_reduce(x, @axis = 0)": "no parameter 'axis'",
    "y = all_reduce(x, split = @1)": "must be true or false",
    "y = all_gather(x, @max)": "no parameter 'op'",
    "y = all_gather(x, axis = @1)": "from 0 to 0",
    "y = @all_gather(s)": "works along an axis",
    "y = @ring_allreduce(x)": "is an algorithm",
    "t[i < 4] = x[i]; y = @reduce_scatter(t)": "a length that the 3 ranks divide, but it is 4",
    "y = v; repeat @rank { y = y * 2 }": "can depend only on sizes and constants",
    "y = v; if @rank == 0 { y = all_reduce(x) }": "known only at run time",
    "y = all_reduce(x * x[@rank + 4])": "runs from 4 to 6: out of range",
}


def refusal(plait, body, *flags, status=1):
    path = plait.write(f"{PRELUDE}{body}\n}}")
    return plait.fails("check", path.name, "-e", "f", *flags, status=status)


@pytest.mark.parametrize("body", BODIES)
def test_wrong_body(plait, body):
    before = PRELUDE + body[: body.index("@")]
    line, column = before.count("\n") + 1, len(before) - before.rfind("\n")
    error = refusal(plait, body.replace("@", ""), "-n", 3)
    assert f":{line}:{column}: error: " in error and BODIES[body] in error, error


def test_a_named_algorithm_is_proved(plait):
    assert "the algorithm 'lossy' is wrong on 3 ranks" in refusal(plait, "y = all_reduce(x, lossy)", "-n", 3)


def test_only_sums_and_means_have_gradients(plait):
    assert "all_reduce with max has no gradient" in refusal(
        plait, "y = all_reduce(x, max)", "-n", 2, "--grad"
    )


@pytest.mark.parametrize(
    ("body", "ranks"),
    [("y = all_reduce(x)", 2), ("y = all_reduce(x, five)", 5), ("t[i < 2] = x[i]; y = all_gather(t)", 3)],
)
def test_check_finds_a_number_of_ranks(plait, body, ranks):
    done = plait.ok("check", plait.write(f"{PRELUDE}{body}\n}}"), "-e", "f")
    assert f"is checked on {ranks} ranks" in done.stderr


@pytest.mark.parametrize("body", ["y = x", "y = all_reduce(x) + x"])
def test_check_without_ranks_still_finds_differences(plait, body):
    assert "declared replicated" in refusal(plait, body)


@pytest.mark.parametrize(
    "source",
    [
        "fn f(x: f32[B]) -> (y: f32[B]) { y = all_reduce(x) }",
        "fn f(x: f32[B]) -> (y: f32[B]) { y = x * rank }",
        "fn f(x: f32[B]) -> (y: f32[ranks * B]) { y = all_gather(x) }",
        "fn f(x: f32[B]) -> (y: f32[4]) { y[rank + 1] += x[0] }",
    ],
)
def test_a_run_asks_for_ranks(plait, source):
    assert "give one with -n" in plait.run_fails(source, {"x": np.ones(4, np.float32)}, status=2)


def test_a_length_is_checked_when_running(plait, target):
    source = "fn f(x: f32[B]) -> (y: f32[B]) { y = all_to_all(x) }"
    error = plait.run_fails(source, {"x": np.ones((2, 5), np.float32)}, "-n", 2, target=target)
    assert "a length that the 2 ranks divide, but B is 5" in error


# A change to sound IR text, and what the checker must say of it.
IR_CHANGES = {
    ("ranks 2\n", ""): "needs a module with a number of ranks",
    ("all_reduce y = sum x by ring_allreduce", "all_gather y = x"): "cannot give",
    ("all_reduce y = sum x by ring_allreduce", "all_to_all y = x"): "may differ between the ranks",
    ("all_reduce y = sum", "all_to_all y ="): "is for all_reduce, not all_to_all",
    (" by ring_allreduce", " by nothing"): "no algorithm 'nothing'",
    (" by ring_allreduce", " uneven"): "cannot be uneven",
    ("x: f32[B]", "x: f32[B + _rank]"): "may use only sizes",
    ("chunk(0, input, 0).reduce(chunk(1, input, 0))", ""): "is wrong on 2 ranks",
}


@pytest.mark.parametrize("change", IR_CHANGES)
def test_wrong_ir(plait, change):
    source = (
        "import collectives\nfn f(x: f32[B]) -> (y: replicated f32[B]) { y = all_reduce(x, ring_allreduce) }"
    )
    text = graph_text(plait, source)
    assert change[0] in text
    assert IR_CHANGES[change] in plait.fails("check", plait.write(text.replace(*change), "changed.ir"))
