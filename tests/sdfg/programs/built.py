"""SDFGs that only DaCe's API can make."""

import dace
import numpy as np

from cases import M, N, case, f64, fixed, i32


def sdfg_with(**arrays):
    sdfg = dace.SDFG("built")
    for name, shape in arrays.items():
        sdfg.add_array(name, shape, f64)
    return sdfg


def add_map(state, ranges, reads, code, writes, **options):
    inputs, outputs = ({name: dace.Memlet(text) for name, text in side.items()} for side in (reads, writes))
    state.add_mapped_tasklet("work", ranges, inputs, code, outputs, external_edges=True, **options)


def two_entries(a, entry):
    for turn in range(int(entry != 0), 7):
        a[:] = a * 0.5 if turn % 2 else a + turn


@case(two_entries, inputs={"entry": fixed(1)})
def irreducible():
    sdfg = sdfg_with(a=[N])
    sdfg.add_scalar("entry", i32)
    start, add, halve, end = (sdfg.add_state(name) for name in ("start", "add", "halve", "end"))
    add_map(add, {"i": "0:N"}, {"x": "a[i]"}, "y = x + turn", {"y": "a[i]"})
    add_map(halve, {"i": "0:N"}, {"x": "a[i]"}, "y = x * 0.5", {"y": "a[i]"})
    sdfg.add_edge(start, add, dace.InterstateEdge("entry == 0", {"turn": "0"}))
    sdfg.add_edge(start, halve, dace.InterstateEdge("entry != 0", {"turn": "1"}))
    sdfg.add_edge(add, halve, dace.InterstateEdge("turn < 6", {"turn": "turn + 1"}))
    sdfg.add_edge(add, end, dace.InterstateEdge("turn >= 6"))
    sdfg.add_edge(halve, add, dace.InterstateEdge(assignments={"turn": "turn + 1"}))
    return sdfg


def every_third_from_the_end(a, b):
    b[::-3] = 2 * a[::-3]


@case(every_third_from_the_end)
def falling_map():
    sdfg = sdfg_with(a=[N], b=[N])
    ranges = {"i": dace.subsets.Range([(N - 1, 0, -3)])}
    options = {"schedule": dace.ScheduleType.Sequential}
    add_map(sdfg.add_state(), ranges, {"x": "a[i]"}, "y = 2 * x", {"y": "b[i]"}, **options)
    return sdfg


def plus_row_number(a, b):
    b[:] = a + np.arange(1, len(a) + 1)[:, None]


@case(plus_row_number)
def counted_from_one():
    sdfg = sdfg_with(b=[N, M])
    sdfg.add_array("a", [N, M], f64, offset=[-1, -1])
    ranges = {"i": "1:N+1", "j": "1:M+1"}
    add_map(sdfg.add_state(), ranges, {"x": "a[i, j]"}, "y = x + i", {"y": "b[i - 1, j - 1]"})
    return sdfg


def weighted(a, b):
    b[:] = a * np.resize([0.5, -1, 4], len(a)) + 7


@case(weighted)
def constants():
    sdfg = sdfg_with(a=[N], b=[N])
    sdfg.add_constant("weights", np.array([0.5, -1, 4]))
    sdfg.add_constant("bias", 7)
    add_map(sdfg.add_state(), {"i": "0:N"}, {"x": "a[i]"}, "y = x * weights[i % 3] + bias", {"y": "b[i]"})
    return sdfg


def block_copies(a, b, c):
    b[1:5, 0:6:2] = a[2:6, 3:6]
    c[:12] = a[:3, 1:5].ravel()


@case(block_copies)
def copies():
    sdfg = sdfg_with(a=[N, M], b=[N, M], c=[N])
    state = sdfg.add_state()
    source = state.add_read("a")
    state.add_nedge(source, state.add_write("b"), dace.Memlet("a[2:6, 3:6]", other_subset="1:5, 0:6:2"))
    state.add_nedge(source, state.add_write("c"), dace.Memlet("a[0:3, 1:5]", other_subset="0:12"))
    return sdfg


def sorted_and_scaled(a, b):
    b[:] = np.sort(a, axis=1) * 3


@case(sorted_and_scaled)
def cpp_tasklet():
    sdfg = sdfg_with(a=[N, M], b=[N, M])
    sdfg.append_global_code("#include <algorithm>\nstatic double factor;")
    sdfg.append_init_code("factor = 3;")
    code = "std::transform(x, x + M, y, [](double v) { return v * factor; });\nstd::sort(y, y + M);"
    options = {"language": dace.Language.CPP}
    add_map(sdfg.add_state(), {"i": "0:N"}, {"x": "a[i, 0:M]"}, code, {"y": "b[i, 0:M]"}, **options)
    return sdfg


def first_call(a, total):
    total[:] = a


@case(first_call)
def running_total():
    """Each call adds to what the calls before it left."""
    sdfg = sdfg_with(a=[N], total=[N])
    sdfg.add_transient("kept", [N], f64, lifetime=dace.AllocationLifetime.Persistent)
    add = sdfg.add_state()
    add_map(add, {"i": "0:N"}, {"x": "a[i]", "old": "kept[i]"}, "y = old + x", {"y": "kept[i]"})
    for node in add.data_nodes():
        node.setzero = node.data == "kept"
    add_map(sdfg.add_state_after(add), {"i": "0:N"}, {"x": "kept[i]"}, "y = x", {"y": "total[i]"})
    return sdfg
