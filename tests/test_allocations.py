"""Where created temporaries live: in the workspace, on the stack, or in memory that grows."""

import re

import numpy as np
import pytest

from c_support import agrees, build, plan, program, quiet_code, scheduled, shell


def hoisted(plait, text):
    return plait.ok("opt", plait.write(text), "-p", "hoist-allocations", "--verify").stdout


def explained(plait, text):
    return plait.ok("explain", plait.write(text)).stdout


def row_sums(extent, storage=""):
    """Statements that fill a temporary of that extent, and add it up backwards into y[i]."""
    return f"""
        let n = {extent}
        create t: f64[2, n] {storage}
        loop k = 0..n {{ t[0, k] = f64(k + i); t[1, k] = f64(k * i) }}
        y[i] = 0.0
        loop k = 0..n {{ y[i] = y[i] + t[0, n - 1 - k] * t[n + k] }}"""


def in_order(body, declarations=""):
    return scheduled(f"{declarations}\noutput y: f64[N]\nloop i = 0..N {{ {body} }}")


def on_cores(body, declarations="", tail=""):
    return scheduled(
        f"{declarations}\noutput y: f64[N]\nkernel rows {{ map (i < N) cores {{ {body} }} }}", tail=tail
    )


COUNTS = "input counts: i64[N]"
LOADED = row_sums("index(max(counts[i], 0_i64))")


@pytest.mark.parametrize("around", [in_order, on_cores])
def test_a_shape_that_the_sizes_bound_is_in_the_workspace(plait, around):
    text = around(row_sums("N - i"))
    assert "temp t: f64[N * 2]" in hoisted(plait, text)
    agrees(plait, text, N=9)
    assert "plait_room" not in quiet_code(plait, text)


@pytest.mark.parametrize(
    ("body", "shape"),
    [
        ("loop j = i..N { create t: f64[j - i + 1]; t[0] = 1.0; y[i] = t[0] }", "N"),
        ("let n = min(index(counts[i]), N); create t: f64[n + 1]; t[0] = 1.0; y[i] = t[0]", "N + 1"),
        ("let m: i64 = i64(i); create t: f64[index(m) + 1]; t[0] = 1.0; y[i] = t[0]", "N"),
        ("loop j = i * ((N - 1) // i)..N { create t: f64[N - j]; t[0] = 1.0; y[i] = t[0] }", "N"),
        # Loads of one place are not one value.
        ("let a = index(y[0]); y[0] = 9.0; let b = index(y[0]); create t: f64[b - a]; y[i] = t[0]", None),
        ("let v = 0; set v = i; let n = v; create t: f64[n]; y[i] = t[0]", None),
        # The bound would be far more than a run needs.
        ("if i < 4 { create t: f64[i * i * i + 1]; t[0] = 1.0; y[i] = t[0] }", None),
        ("loop j = 0..1000000000000 { create t: f64[j]; y[i] = t[0]; jump out }; label out", None),
    ],
)
def test_bounds(plait, body, shape):
    found = re.search(r"temp t: f64\[(.*)\]", hoisted(plait, in_order(body, COUNTS)))
    assert (found and found[1]) == shape


@pytest.mark.parametrize("around", [in_order, on_cores])
def test_a_shape_from_data_gets_memory_that_grows(plait, around):
    text = around(LOADED, COUNTS)
    agrees(plait, text, {"counts": np.array([3, 0, 700, -2, 5, 9000, 1, 40])})
    assert "enlarges when it must" in explained(plait, text)
    quiet_code(plait, text)


@pytest.mark.parametrize("unused", ["", "unused"])
def test_a_size_that_callers_leave_out_is_no_bound(plait, unused):
    body = """
        input counts: i64[N]
        output y: f64[]
        let n = min(index(counts[0]), N)
        create t: f64[n]
        y[] = t[0]"""
    interface = f"interface {{\nsymbol N: i32 {unused}\narray counts: i64\narray y: f64\n}}"
    assert ("create t" in hoisted(plait, scheduled(body, tail=interface))) == bool(unused)


def test_a_negative_extent_takes_no_room_from_others(plait):
    text = scheduled("""
        output y: f64[N]
        temp a: f64[N]
        temp b: f64[N]
        loop i = 0..N { a[i] = 1.0 }
        create t: f64[N - 16]
        create u: f64[N - 16, N - 16]
        loop i = 0..N - 16 { t[i] = 2.0; u[i, i] = t[i] }
        loop i = 0..N { b[i] = 3.0 }
        loop i = 0..N { y[i] = a[i] + b[i] }
        loop i = 0..N - 16 { y[i] = t[i] + u[i, i] }""")
    assert agrees(plait, text, N=8, targets=["c"])["y"].tolist() == [4] * 8


GROWING_MAIN = """
    #include <stdio.h>
    #include <stdlib.h>
    #include "f.h"
    void *__real_aligned_alloc(size_t, size_t);
    static _Atomic int allocations;
    void *__wrap_aligned_alloc(size_t alignment, size_t bytes) {
        allocations++;
        return bytes > 1000000 ? NULL : __real_aligned_alloc(alignment, bytes);
    }
    static int64_t counts[64];
    static double y[64];
    static void run(f_state *state, int64_t last) {
        counts[63] = last;
        allocations = 0;
        const int status = f_run(state, 64, counts, y);
        printf("%d %d %g %s\\n", status, allocations > 0, y[1], f_error(state, status));
    }
    int main(void) {
        for (int at = 0; at < 64; at++) counts[at] = 2 * at;
        f_state *state = f_init(64, 3);
        run(state, 40000);
        run(state, 40000);
        run(state, 50000); /* twice the room is refused, but this much is not */
        run(state, 100000);
        run(state, INT64_MAX / 3);
        run(state, 7);
        f_exit(state);
    }"""


@pytest.mark.parametrize("around", [in_order, on_cores])
def test_memory_that_grows_settles_and_reports_when_it_cannot(plait, around):
    folder = build(plait, around(LOADED, COUNTS))
    printed = shell(program(folder, GROWING_MAIN, "-Wl,--wrap=aligned_alloc"))
    assert re.sub(r"source\S+ ", "", printed).splitlines() == [
        "0 1 1 ",
        "0 0 1 ",
        "0 1 1 ",
        "-3 1 1 out of memory: 't' needs 1600000 bytes",
        f"-3 1 1 out of memory: 't' needs more than {2**63 - 1} bytes",
        "0 1 1 ",
    ]


def test_the_workspace_of_an_interface_grows(plait):
    body = """
        output y: f64[]
        temp t: f64[N, N, N]
        t[N - 1, N - 1, N - 1] = f64(N)
        y[] = t[N - 1, N - 1, N - 1]"""
    text = scheduled(body, tail="interface {\nsymbol N: i64\narray y: f64 position 1\n}")
    main = """
        #include <stdio.h>
        #include "f.h"
        int main(void) {
            const int64_t sizes[] = {2, 50, INT32_MAX, -1, 3};
            double y = 0;
            f_state *state = f_init(2, 1);
            for (int at = 0; at < 5; at++) {
                const int status = f_run(state, sizes[at], &y);
                printf("%d %g %.13s|", status, y, f_error(state, status));
            }
            f_exit(state);
            return f_init(INT32_MAX, 1) != NULL;
        }"""
    printed = shell(program(build(plait, text, target="c"), main))
    assert printed == "0 2 |0 50 |-3 50 out of memory|-1 50 the sizes are|0 3 |"


@pytest.mark.parametrize(
    ("extent", "storage", "told"),
    [
        ("3", "", "on the stack"),
        ("min(i, 5)", "", "on the stack"),
        ("500", "in register", "on the stack"),
        ("500", "in gpu_shared", "on the stack"),
        ("500", "", "local to one stage"),
        ("3", "in heap", "local to one stage"),
        ("3", "in gpu_global", "since the target has no GPU"),
        ("5000", "in register", "not on the stack, which has too little room"),
        ("i", "in register", "not on the stack, since its size is not a constant"),
    ],
)
def test_storage_is_honoured(plait, extent, storage, told):
    text = on_cores(row_sums(extent, storage))
    assert told in explained(plait, text)
    on_stack = re.search(r"double t\[\d+\] = ", (build(plait, text) / "f.c").read_text())
    assert bool(on_stack) == (told == "on the stack")
    if extent in ("min(i, 5)", "5000"):
        agrees(plait, text, N=7, targets=["cpu"])


def test_a_kernel_sees_the_stack_and_the_rooms_of_its_caller(plait):
    text = scheduled(f"""{COUNTS}
        output y: f64[N]
        temp small: f64[4] in register
        loop j = 0..N {{
            let n = index(counts[j])
            create t: f64[n, 2]
            create unused: f64[n * n]
            loop k = 0..4 {{ small[k] = f64(k + j) }}
            kernel fill {{ map (i < n) cores {{ t[i, 1] = small[i % 4] }} }}
            y[j] = t[n - 1, 1]
        }}""")
    agrees(plait, text, {"counts": np.array([3, 70, 1, 9])})
    assert "unused" not in quiet_code(plait, text)


@pytest.mark.parametrize(("parts", "grows"), [("min(n, _threads)", False), ("j + 1", False), ("n", True)])
def test_workers_whose_number_varies(plait, parts, grows):
    text = scheduled(f"""{COUNTS}
        output y: f64[N, 16]
        temp tile: f64[100] shared
        loop j = 0..N {{
            loop k = 0..16 {{ y[j, k] = 0.0 }}
            let n = index(counts[j])
            create narrowed: f64[j + 1] local
            kernel tiles {{ map (part < {parts}) cores {{
                loop k = 0..100 {{ tile[k] = f64(k + part) }}
                loop k = 0..j + 1 {{ narrowed[k] = tile[k] }}
                y[j, part] = narrowed[j] + tile[99]
            }} }}
        }}""")
    agrees(plait, text, {"counts": np.array([3, 16, 1, 9])}, targets=["cpu"])
    assert ("plait_room" in quiet_code(plait, text)) == grows


def test_what_a_workers_last_loop_carries_is_kept(plait):
    text = on_cores("""
        create carried: f64[N]
        loop j = 0..3 {
            if j == 0 { carried[i] = 1.0 }
            carried[i] = carried[i] * 2.0
            y[i] = carried[i]
            create scratch: f64[N]
            scratch[i] = y[i] + 100.0
            y[i] = scratch[i]
        }""")
    assert agrees(plait, text, N=5, targets=["cpu"])["y"].tolist() == [108] * 5


def test_thread_storage_is_each_workers_own(plait):
    declared = "temp t: f64[N] in thread"
    body = "loop k = 0..N { t[k] = f64(i) }; y[i] = t[0] + t[N - 1]"
    assert "temp t: f64[N] local" in hoisted(plait, on_cores(body, declared))
    agrees(plait, on_cores(body, declared), N=300, targets=["cpu"])
    passed_on = scheduled(f"""output y: f64[N]\n{declared}
        kernel a {{ map (i < N) cores {{ t[i] = f64(i) }} }}
        kernel b {{ map (i < N) cores {{ y[i] = t[i] }} }}""")
    assert "one copy for all threads" in explained(plait, passed_on)


def test_through_the_whole_pipeline(plait):
    text = plan("""
        input x: f64[N]
        output y: f64[N]
        loop i = 0..N {
            create t: f64[i + 1]
            map (k < i + 1) { t[k] = x[i - k] * x[k] }
            map (k < i + 1) { y[i] += t[k] * t[i - k] fresh }
        }""")
    agrees(plait, text, {"x": np.arange(40.0)})


def test_offsets_stay_short_among_many_sizes(plait):
    def code(count):
        declared = "\n".join(f"temp t{k}: f64[N + {k}]" for k in range(count))
        filled = "\n".join(f"loop i = 0..N + {k} {{ t{k}[i] = f64(i + {k}) }}" for k in range(count))
        summed = "\n".join(f"y[0] = y[0] + t{k}[0] * t{k}[N + {k} - 1]" for k in range(count))
        zeros = "loop i = 0..N { y[i] = 0.0 }"
        text = scheduled(f"output y: f64[N]\n{declared}\n{filled}\n{zeros}\n{summed}")
        agrees(plait, text, N=11, targets=["c"])
        return (build(plait, text, target="c") / "f.c").read_text()

    assert len(code(80)) < 2.2 * len(code(40))
