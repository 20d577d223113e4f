"""Control flow, maps, and the settings and the interface of an SDFG."""

import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sdfg_builder import SUM, Region, Sdfg, subset


def tracer(**symbols):
    """An SDFG whose states can append digits to a number."""
    return Sdfg({"n": "int64", **symbols}, trace="int64[1]")


def mark(region, value, **options):
    state = region.state(**options)
    state.tasklet(f"y = 10 * x + {value}", {"x": "trace[0]"}, {"y": "trace[0]"})
    return state


def traced(plait, sdfg, target="interp", **symbols):
    return int(sdfg.run(plait, target, trace=np.zeros(1, np.int64), **symbols)["trace"][0])


def test_break_continue_and_return(plait, target):
    sdfg = tracer()
    outer = sdfg.loop("i = 1", "i < 9", "i = i + 1")
    skip, stop, leave, rest = outer.branches("i == 2", "i == n", "i == 6", None)
    skip.leave("Continue")
    stop.leave("Break")
    leave.leave("Return")
    mark(rest.add(Region("NamedRegion")), "i")
    mark(sdfg, "i")
    assert traced(plait, sdfg, target, n=4) == 134
    assert traced(plait, sdfg, target, n=0) == 1345


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [({}, 5), ({"inverted": True}, 56), ({"inverted": True, "update_before_condition": False}, 55)],
)
def test_when_a_loop_tests(plait, attributes, expected):
    sdfg = tracer()
    mark(sdfg.loop("i = 5", "i < n", "i = i + 1", attributes), "i")
    mark(sdfg, "i")
    assert traced(plait, sdfg, n=0) == expected


def test_while_loop_with_a_guarded_condition(plait, target):
    sdfg = Sdfg(a="int32[N]", found="int64[1]")
    sdfg.loop(None, "k < N and a[k] > 0", None, assign={"k": "0"}).state(assign={"k": "k + 1"})
    sdfg.state().tasklet("y = k", {}, {"y": "found[0]"})
    assert sdfg.run(plait, target, a=np.ones(5, np.int32), found=np.zeros(1, np.int64))["found"][0] == 5


def test_a_read_ahead_of_its_guard_is_excused(plait, target):
    def search(condition):
        sdfg = Sdfg({"t": "int32"}, a="int32[N]", found="int64[1]")
        sdfg.loop(None, condition, None, assign={"k": "0", "t": "a[k]"}).state(
            assign={"k": "k + 1", "t": "a[k]"}
        )
        sdfg.state().tasklet("y = k", {}, {"y": "found[0]"})
        return sdfg

    arrays = {"a": np.ones(5, np.int32), "found": np.zeros(1, np.int64)}
    assert search("k < N and t > 0").run(plait, target, **arrays)["found"][0] == 5
    assert "out of range" in plait.run_fails(search("t > 0 and k < N").file(plait), arrays, target=target)


def test_a_loop_with_two_entries(plait, target):
    sdfg = tracer()
    start = sdfg.state(assign={"left": "n", "twice": "2 * left"})
    end = mark(sdfg, "twice", after=None)
    odd, even = mark(sdfg, 1, after=start, when="n % 2 == 1"), mark(sdfg, 2, after=start)
    for source, other in ((odd, even), (even, odd)):
        sdfg.edge(source, end)
        sdfg.edge(source, other, "left > 0", {"left": "left - 1"})
    assert traced(plait, sdfg, target, n=3) == 12126
    assert traced(plait, sdfg, target, n=2) == 2124


def test_a_region_ends_where_no_edge_holds(plait):
    sdfg = tracer()
    region = sdfg.add(Region("UnstructuredControlFlow"))
    mark(region, 1)
    mark(region, 2, when="n > 0")
    mark(sdfg, 3)
    assert (traced(plait, sdfg, n=0), traced(plait, sdfg, n=1)) == (13, 123)


def test_assigned_symbols_keep_their_types(plait):
    sdfg = tracer(small="uint8", real="float32")
    mark(sdfg, "small + dace.int64(4 * real)", assign={"small": "n + 250", "real": "n / 4.0", "n": "0"})
    assert traced(plait, sdfg, n=9) == 3 + 9


def test_return_leaves_only_the_nested_sdfg(plait):
    inner = tracer()
    inner.branches("n > 1")[0].leave("Return")
    mark(inner, "n", assign={"n": "n + 5"})
    sdfg = tracer()
    loop = sdfg.loop("i = 0", "i < n", "i = i + 1")
    loop.state().nested(inner, {"trace": "trace[0]"}, {"trace": "trace[0]"}, {"n": "i", "unused": "missing"})
    mark(loop, "i")
    assert traced(plait, sdfg, n=3) == 50612


@pytest.mark.parametrize(
    ("over", "expected"),
    [
        ({"i": "1:N:3"}, range(1, 10, 3)),
        ({"i": "N - 1::2::-3"}, range(9, 1, -3)),
        ({"i": "K:N:K"}, range(4, 10, 4)),
        ({"i": "N:K"}, []),
        ({"i": "1/2*N:ceiling(2*N/3) + int_floor(K, 3)"}, range(5, 8)),
        ({"i": "Mod(N, K):IfExpr(K > 3, 2**2, Abs(-N))"}, range(2, 4)),
        ({"t": "0:N:K", "i": "t:Min(N, t + K)"}, range(10)),
    ],
)
def test_ranges(plait, over, expected):
    sdfg = Sdfg({"K": "int32"}, a="int32[N]")
    sdfg.state().tasklet("y = 1", {}, {"y": ("a[i]", {"wcr": SUM})}, over=over)
    got = sdfg.run(plait, a=np.zeros(10, np.int32), K=np.int32(4))["a"]
    assert_array_equal(got, np.bincount(np.array(expected, int), minlength=10))


def test_a_map_without_parameters_runs_once(plait):
    sdfg = Sdfg(a="int32[1]")
    state = sdfg.state()
    state.tasklet("y = 1", {}, {"y": ("a[0]", {"wcr": SUM})}, over={"i": "0:5"})
    state["nodes"][1]["attributes"] = {}
    state["edges"][-1]["attributes"]["data"]["attributes"]["subset"] = subset("None")
    assert sdfg.run(plait, a=np.zeros(1, np.int32))["a"][0] == 1


def test_a_range_read_from_data(plait):
    sdfg = Sdfg(a="int32[N]", limits="uint32[2]")
    state = sdfg.state()
    state.tasklet("y = i", {}, {"y": "a[i]"}, over={"i": "low:high"})
    entry = next(node["id"] for node in state["nodes"] if node["type"] == "MapEntry")
    for at, name in enumerate(("low", "high")):
        state.edge(state.access("limits"), entry, f"limits[{at}]", enters=name)
    got = sdfg.run(plait, a=np.zeros(6, np.int32), limits=np.array([2, 5], np.uint32))
    assert got["a"].tolist() == [0, 0, 2, 3, 4, 0]


def test_a_transient_sized_by_a_loop_spans_states(plait, target):
    sdfg = Sdfg(total="int64[1]", symbols={"n": "int64"})
    sdfg.container("row", "int64[k, k]")
    loop = sdfg.loop("k = 1", "k < n", "k = k + 1")
    loop.state().tasklet("y = i + 1", {}, {"y": "row[i, j]"}, over={"i": "0:k", "j": "0:k"})
    state = loop.branches("k != 2")[0].state()
    state.tasklet("y = x", {"x": "row[i, k - 1]"}, {"y": ("total[0]", {"wcr": SUM})}, over={"i": "0:k"})
    assert sdfg.run(plait, target, total=np.zeros(1, np.int64), n=5)["total"][0] == 1 + 6 + 10


@pytest.mark.parametrize("as_states", [False, True])
def test_a_transient_of_a_computed_size_lasts_through_a_loop(plait, as_states):
    sdfg = tracer()
    sdfg.container("row", "int64[m]")
    guard = sdfg.state(assign={"m": "n + 1"})
    if as_states:
        guard = sdfg.state(assign={"k": "0"})
        sdfg.state("end", when="k >= m")
    body = sdfg if as_states else sdfg.loop("k = 0", "k < m", "k = k + 1")
    write = body.state(**({"after": guard, "when": "k < m"} if as_states else {}))
    write.tasklet("y = k + 1", {}, {"y": "row[k]"})
    read = body.state()
    read.tasklet("y = 10 * x + r", {"x": "trace[0]", "r": "row[Max(k - 1, 0)]"}, {"y": "trace[0]"})
    if as_states:
        sdfg.edge(read, guard, assign={"k": "k + 1"})
    assert traced(plait, sdfg, n=3) == 1123


@pytest.mark.parametrize("setzero", [True, False])
def test_a_sum_starts_at_zero_each_time_that_its_state_runs(plait, setzero):
    sdfg = tracer()
    sdfg.container("sum", "int64[2]")
    state = sdfg.loop("k = 0", "k < 3", "k = k + 1").state()
    total = state.access("sum", setzero=setzero)
    if setzero:  # only the flag can zero what is also stored to
        state.tasklet("y = 7", {}, {"y": "sum[0]"}, nodes={"y": total})
    state.tasklet("y = 2", {}, {"y": ("sum[1]", {"wcr": SUM})}, nodes={"y": total})
    state.tasklet("y = 10 * x + s", {"x": "trace[0]", "s": "sum[1]"}, {"y": "trace[0]"}, nodes={"s": total})
    assert traced(plait, sdfg) == 222


def test_settings_reach_the_plan(plait):
    sdfg = Sdfg(a="float64[N]")
    sdfg.container("heap", "float64[N]", storage="CPU_Heap")
    sdfg.container("kept", "float64[K]", lifetime="Persistent")
    sdfg.container("lent", "float64[N]", lifetime="External")
    for name, schedule in (("heap", "Sequential"), ("kept", "GPU_Device"), ("lent", "MPI")):
        state = sdfg.state(name, {"instrument": "Timer" if name == "heap" else "PAPI_Counters"})
        state.tasklet("y = x", {"x": "a[i]"}, {"y": f"{name}[i]"}, over={"i": "0:N"}, schedule=schedule)
    done = plait.ok("opt", sdfg.file(plait), "--until", "validate")
    for line in ("heap: f64.N. in heap", "loop .* on one_thread", "map .* on gpu_grid", 'timed "State heap"'):
        assert re.search(line, done.stdout), line
    for line in ("inout kept: f64.K.", "kept kept", "external lent", "__dace_comm_rank"):
        assert re.search(line, done.stdout), line
    assert "state 'kept'" in done.stderr and "PAPI_Counters is left out" in done.stderr


def test_may_alias_draws_a_warning(plait):
    sdfg = Sdfg()
    sdfg.container("a", "float64[N]", transient=False, may_alias=True)
    sdfg.state().tasklet("y = 1", {}, {"y": "a[0]"})
    assert "'a' is marked may_alias" in plait.ok("check", sdfg.file(plait)).stderr


@pytest.mark.parametrize("target", ["interp", "c", "cpu"])
def test_a_transient_of_a_branch_that_is_not_taken_may_have_a_negative_size(plait, target):
    sdfg = Sdfg(a="float64[N]", b="float64[K]")
    sdfg.container("rest", "float64[N - K]")
    (longer,) = sdfg.branches("N > K")
    longer.state().tasklet("y = x", {"x": "a[i]"}, {"y": "rest[i]"}, over={"i": "0:N - K"})
    longer.state().tasklet("y = x", {"x": "rest[N - K - 1 - i]"}, {"y": "a[i]"}, over={"i": "0:N - K"})
    for count, expected in ((1, [1, 0, 2]), (9, [0, 1, 2])):
        assert sdfg.run(plait, target, a=np.arange(3.0), b=np.zeros(count))["a"].tolist() == expected


def test_the_interface_drops_what_only_sizes_arguments(plait):
    sdfg = Sdfg(
        {"k": "int32", "shift": "int32", "idle": "int32"}, a="float64[M, N]", b="float64[L]", s="float64"
    )
    sdfg.container("c", "float64[P, Q]", transient=False, strides=["1", "P"])
    loop = sdfg.loop("k = 0", "k < 2", "k = k + 1")
    loop.state().tasklet("y = x[k + shift]", {"x": "b[0:L]"}, {"y": "a[0, k]"})
    interface = sdfg.plan(plait).partition("interface {")[2]
    symbols = dict(re.findall(r"symbol (\w+): \w+( unused)?", interface))
    assert {name for name, unused in symbols.items() if not unused} == {"N", "P", "shift"}
    assert {name for name, unused in symbols.items() if unused} == {"L", "M", "Q"}
    assert "array c: f64[P, Q] strides [1, P]" in interface and "scalar s: f64 position 3" in interface


def test_undefined_sizes_are_independent(plait):
    sdfg = Sdfg({"?": "int32"}, a="float64[$?]", b="float64[$?]")
    sdfg.state().copy("a", "b", "a[0:2] -> [1:3]")
    assert sdfg.run(plait, a=np.ones(2), b=np.zeros(4))["b"].tolist() == [0, 1, 1, 0]


def test_a_scalar_argument_is_passed_by_value(plait):
    sdfg = Sdfg(s="float64", a="float64[1]")
    sdfg.state().tasklet("y = x + 1", {"x": "s[0]"}, {"y": "s[0]"})
    sdfg.state().copy("s", "a", "s[0]")
    got = sdfg.run(plait, s=2.0, a=np.zeros(1))
    assert got["a"][0] == 3 and got.get("s", 2) == 2
