"""What is not supported is refused by name, and what is damaged with its place. Nothing crashes."""

import copy
import json
import random
import re

import pytest

from sdfg_builder import SUM, Region, Sdfg, code, subset


def doubler(text="y = 2 * x", **options):
    """State 'work' has the tasklet 0, the map 1 and 2, and the access nodes 3 and 4."""
    sdfg = Sdfg(a="float64[N]", b="float64[N]")
    sdfg.state("work").tasklet(text, {"x": "a[i]"}, {"y": "b[i]"}, over={"i": "0:N"}, **options)
    return sdfg


def change(sdfg, path, value):
    """Sets what the path leads to, or removes it if the value is `...`."""
    *steps, last = [int(step) if step.isdigit() else step for step in path.split("/")]
    for step in steps:
        sdfg = sdfg[step]
    if value is ...:
        del sdfg[last]
    else:
        sdfg[last] = value


ARRAY = "attributes/_arrays/a"
NODE, EDGE = "nodes/0/nodes", "nodes/0/edges"
MEMLET = f"{EDGE}/1/attributes/data/attributes"
CHANGES = [
    (f"{ARRAY}/type", "Stream", 3, "'a' is a stream"),
    (f"{ARRAY}/type", "Structure", 3, "'a' is a structure"),
    (f"{ARRAY}/type", "ArrayReference", 3, "'a' is a reference"),
    (f"{ARRAY}/attributes/dtype", "complex128", 3, "complex128"),
    (f"{ARRAY}/attributes/dtype", {"type": "vector", "dtype": "float32"}, 3, "vector type"),
    ("attributes/symbols/x", {"type": "callback"}, 0, "'x' is a callback"),
    (f"{NODE}/0/attributes/code/language", "MLIR", 0, "tasklets in MLIR"),
    (f"{NODE}/1/type", "ConsumeEntry", 1, "consume scopes"),
    (f"{NODE}/1/attributes/schedule", "FPGA_Device", 1, "FPGA_Device"),
    (
        f"{NODE}/0",
        {"type": "LibraryNode", "classpath": "dace.libraries.mpi.nodes.Reduce"},
        0,
        "mpi.nodes.Reduce",
    ),
    (f"{NODE}/0/type", "Gadget", 0, "'Gadget'"),
    (f"{NODE}/3/attributes/data", "c", 3, "no container 'c'"),
    (f"{NODE}/3/attributes/data", 3, 3, "'data' must be a string"),
    (f"{NODE}/3/attributes/data", "b", 0, "a memlet of 'a' is on a path that accesses 'b'"),
    (f"{NODE}/0/scope_entry", "4", 0, "'scope_entry' is node 4"),
    (f"{NODE}/1/attributes/params", ["i", "j"], 1, "2 parameters and 1 ranges"),
    (f"{NODE}/1/attributes/range", subset("0:K"), 1, "no symbol, connector or container 'K'"),
    (f"{NODE}/1/attributes/range", subset("0:N:0"), 1, "step of a range cannot be 0"),
    (f"{NODE}/1/attributes/range", subset("0:2**62*8"), 1, "does not fit in 64 bits"),
    (f"{NODE}/1/attributes/range", subset("0:((N + 1)**64)**64"), 1, "more than 2000 operations|64 bits"),
    (f"{NODE}/0/attributes/in_connectors", {}, 0, "no input connector 'x'"),
    (f"{EDGE}/1/dst", "9", 1, "names node 9, which does not exist"),
    (f"{EDGE}/3/dst", "3", "[0-3]", "on a cycle"),
    (f"{EDGE}/2/dst", "4", 2, "no map's entry leads to this exit"),
    (f"{EDGE}/1/src_connector", "OUT_z", 1, "'OUT_z' does not go on"),
    (f"{MEMLET}/subset", subset("i, 0"), 0, "'a' has 1 axes, but a memlet gives it 2"),
    (f"{MEMLET}/subset", subset("N"), 0, "outside axis 0 of 'a'"),
    (f"{MEMLET}/subset", subset("0:N"), 0, "'x' has several elements"),
    (f"{MEMLET}/wcr", "lambda a: a", 0, "two parameters"),
]


@pytest.mark.parametrize(("path", "value", "node", "message"), CHANGES)
def test_errors_name_the_state_and_the_node(plait, path, value, node, message):
    sdfg = doubler()
    change(sdfg, path, value)
    assert re.search(f"error: state 'work', node {node}: .*({message})", sdfg.error(plait))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y = 2 *", "expected a value, at character 8"),
        ("y = z", "no symbol, connector or container 'z'"),
        ("y = gamma(x)", "gamma() with 1 argument is not supported"),
        ("y = x & 1", "bits of real numbers"),
        ("y = 1j * x", "complex numbers"),
        ("break", "inside a loop"),
        ("import os", "`import` is not supported"),
        ("if x:\n    y = 1\n  y = 2", "indentation"),
        pytest.param("y = " + "(" * 50_000 + "x", "nests more than 250 deep", id="brackets"),
        pytest.param("y = " + "(0 < " * 60 + "x" + " < 1)" * 60, "too long", id="chains"),
        pytest.param("y = x" + " + x" * 50_000, "more than 1000 operations deep", id="terms"),
    ],
)
def test_bad_code(plait, text, message):
    error = doubler(text).error(plait)
    assert "state 'work', node 0: " in error and message in error


def test_code_that_doubles_on_every_line_stays_small(plait):
    assert len(doubler("t = x\n" + "t = t * t + t\n" * 200 + "y = t").plan(plait)) < 400_000


def test_bad_control_flow(plait):
    sdfg = doubler()
    sdfg.state("lost", after=None)
    assert "state 'lost': no path leads here" in sdfg.error(plait)
    sdfg.edge(*sdfg["nodes"], when="missing > 0")
    assert "the edge from state 'work' to 'lost': there is no symbol" in sdfg.error(plait)
    sdfg["edges"][0]["dst"] = "7"
    assert "state 'work': an edge names block 7" in sdfg.error(plait)
    sdfg = doubler()
    sdfg.leave("Break")
    assert "block 'break': a break must be inside a loop" in sdfg.error(plait)
    region = sdfg = doubler()
    for _ in range(120):
        region = region.add(Region())
    assert "nests more than 100 deep" in sdfg.error(plait)


def test_an_error_in_a_nested_sdfg_has_both_places(plait):
    sdfg = Sdfg(a="float64[N]")
    sdfg.state("outer").nested(doubler(), {"a": "a[0:N]"}, {"b": "a[0:N]"}, {})
    assert "state 'work', node 1 in state 'outer', node 0: the symbol 'N' has no value" in sdfg.error(plait)


def test_a_view_cannot_change_the_type(plait):
    sdfg = Sdfg(a="float64[N]", b="int64[N]")
    sdfg.container("v", "int64[N]", "ArrayView")
    state = sdfg.state()
    view = state.access("v")
    state.edge(state.access("a"), view, "a[0:N]", enters="views")
    state.edge(view, state.access("b"), "v[0:N]")
    assert "'v' reinterprets f64 as i64" in sdfg.error(plait)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        pytest.param(json.dumps(doubler())[:700], "not valid JSON", id="truncated"),
        pytest.param('{"a": ' * 100_000, "not valid JSON", id="deep"),
        pytest.param('{"type": "Memlet"}', "not an SDFG", id="other"),
    ],
)
def test_other_json(plait, text, message):
    assert message in plait.fails("check", plait.write(text, "other.sdfg"))


def varied():
    """Some of everything."""
    sdfg = Sdfg({"k": "int32"}, a="float64[N, M]", b="float64[N]", at="int32[N]")
    sdfg.container("v", "float64[N]", "ArrayView", strides=["M"])
    sdfg.container("t", "float64[k + 1]")
    loop = sdfg.loop("k = 0", "k < M and at[0] > 0", "k = k + 1")
    state = loop.state()
    source, view = state.access("a"), state.access("v")
    state.edge(source, view, "a[0:N, k]", enters="views")
    state.nested(doubler(), {"a": "v[0:N]"}, {"b": "b[0:N]"}, {"N": "N"}, nodes={"a": view})
    then, otherwise = loop.branches("b[0] > 1", None, assign={"j": "at[k]"})
    then.leave("Break")
    otherwise.state().copy("a", "t", "a[j, 0:k + 1]")
    otherwise.state().library(
        "standard.nodes.Reduce", {"x": "t[0:k + 1]"}, {"y": "b[0]"}, wcr=SUM, identity="0"
    )
    sdfg.state().library("blas.nodes.MatMul", {"_a": "b[0:N]", "_b": "a[0:N, 0:M]"}, {"_c": "a[0, 0:M]"})
    text = "s = 0.0\nfor n in range(3):\n  if n < w: s += x[n]\ny = s"
    sdfg.state().tasklet(
        text, {"x": "a[i, 0:M]", "w": "at[i]"}, {"y": ("b[0]", {"wcr": SUM})}, over={"i": "0:N"}
    )
    return json.loads(json.dumps(sdfg))


def places(value):
    keys = value.keys() if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from places(value[key])


def damage(sdfg, chance):
    """Removes a value, or puts junk or a value from a like place in its stead."""
    everywhere = list(places(sdfg))
    owner, key = chance.choice(everywhere)
    alike = [other[name] for other, name in everywhere if name == key]
    junk = [None, -1, 2**40, 0.5, True, "", "0", "-1", "N - M", "a", "t[0]", "1 +", [], {}, [[]], code("k")]
    if chance.random() < 0.15:
        del owner[key]
    else:
        owner[key] = copy.deepcopy(chance.choice(alike if chance.random() < 0.6 else junk))


def test_random_damage_never_crashes(plait):
    plait.ok("check", plait.write(json.dumps(varied()), "whole.sdfg"))
    statuses = []
    for seed in range(250):
        sdfg = varied()
        damage(sdfg, random.Random(seed))
        done = plait("opt", plait.write(json.dumps(sdfg), "damaged.sdfg"), "--until", "validate")
        assert done.returncode in (0, 1), f"seed {seed}: {done.stderr}"
        assert "Sanitizer" not in done.stderr and "runtime error:" not in done.stderr, done.stderr
        assert done.returncode == 0 or "error: " in done.stderr
        statuses.append(done.returncode)
    assert 50 < sum(statuses) < 200
