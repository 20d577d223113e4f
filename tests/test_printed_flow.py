"""Jumps, timers and awkward names in generated code."""

import re

import numpy as np
import pytest

from c_support import agrees, build, plan, program, quiet_code, scheduled, shell

JUMPS = """
    output y: i64[N]
    output z: i64[]
    z[] = 0
    loop i = 0..N { y[i] = 0 }
    loop i = 0..N {
        if i == 2 { jump next }
        if i == 7 { jump done }
        loop j = 0..N {
            if j == 3 { jump inner }
            if i + j == 5 { jump next }
            if i + j == 8 { jump last }
            y[i] = y[i] + i64(j + 1)
        }
        label inner
        let twice: i64 = y[i] * 2_i64
        y[i] = twice
        label next
    }
    label unused
    label done
    z[] = 100
    label last
    if z[] == 0_i64 { jump int }
    label again
    let seen: i64 = z[]
    z[] = seen + 3_i64
    label int
    z[] = z[] + 1_i64
    if z[] < 10_i64 { jump again }
"""


def test_jumps_are_breaks_and_continues_where_they_can_be(plait):
    text = scheduled(JUMPS)
    for size in (2, 9):
        agrees(plait, text, N=size)
    code = quiet_code(plait, text)
    assert (code.count("break;"), code.count("continue;")) == (2, 1)
    assert re.findall(r"goto (\w+);", code) == ["next", "last", "int_", "again"]


def test_a_jump_backwards_keeps_apart_what_its_loop_carries(plait):
    body = """
        output y: f64[N]
        temp carried: f64[N]
        temp later: f64[N]
        temp after: f64[N]
        temp turn: i64[]
        turn[] = 0
        loop i = 0..N { carried[i] = f64(i) }
        label again
        loop i = 0..N { y[i] = carried[i] + f64(turn[]) }
        loop i = 0..N { later[i] = y[i] * 2.0 }
        loop i = 0..N { y[i] = later[i] }
        turn[] = turn[] + 1_i64
        if turn[] < 3_i64 { jump again }
        loop i = 0..N { after[i] = y[i] + 1.0 }
        loop i = 0..N { y[i] = after[i] }"""
    assert agrees(plait, scheduled(body), N=4)["y"].tolist() == [5, 7, 9, 11]
    code = quiet_code(plait, scheduled(body))
    assert re.search(r"double \*after = \(double \*\)(carried|later);", code)
    assert "double *restrict carried" in code and "double *restrict later" in code


NAMES = (
    "__return __return_ u__return I gamma y1 j0 int state threads worker class new fmod signgam "
    "plait_room omp_get_thread_num seconds_now f_timer _a linux st_mtime PLAIT_GENERATED_f_H"
)


def test_any_name_stays_the_users(plait):
    names = NAMES.split()
    inputs = "\n".join(f"input {name}: f64[N]" for name in names)
    total = " + ".join(f"{name}[index] * {weight}.0" for weight, name in enumerate(names, 1))
    text = scheduled(f"""{inputs}
        output status: f64[N]
        timed "t" {{
            kernel k {{ map (index < N) cores {{
                let room = index(I[index])
                create rooms: f64[room + 1]
                rooms[0] = {total}
                status[index] = rooms[0] % 1000.0
            }} }}
        }}""")
    agrees(plait, text, {name: np.full(3, float(at)) for at, name in enumerate(names)})
    quiet_code(plait, text)


def test_comments_and_checks_name_the_part(plait):
    head = """sizes N\nsource 1 "dir/a.sdfg" part "state '*/ s', node 3" """
    text = plan('output y: f64[]\ny[] = 1.0 @0:0\ncheck N < 2, N, "{} is too many" @0:0', head)
    assert "/* a.sdfg: state '* / s', node 3 */" in quiet_code(plait, text)
    main = """
        #include <stdio.h>
        #include "f.h"
        int main(void) {
            double y;
            f_state *state = f_init(5, 1);
            fputs(f_error(state, f_run(state, 5, &y)), stdout);
            f_exit(state);
        }"""
    assert shell(program(build(plait, text), main)) == "a.sdfg: state '*/ s', node 3: 5 is too many"


@pytest.mark.parametrize("target", ["c", "cpu"])
def test_timers_count_every_turn_of_every_thread(plait, target):
    text = scheduled("""
        output y: f64[N]
        timed "all \\"of\\" it */" {
            loop t = 0..2 {
                kernel k { map (i < N) cores { timed "inner" { y[i] = f64(i + t) } } }
            }
            timed "inner" { y[0] = 5.0 }
        }
        if N < 0 { timed "never" { y[0] = 6.0 } }""")
    main = """
        #include <stdio.h>
        #include "f.h"
        const char *f_timer(const f_state *state, int number, double *seconds, int64_t *count);
        static double y[5000];
        int main(void) {
            f_state *state = f_init(5000, 4);
            if (f_run(state, 5000, y) || f_run(state, 10, y)) return 1;
            double seconds;
            int64_t count;
            const char *name;
            for (int at = 0; (name = f_timer(state, at, &seconds, &count)); at++)
                printf("%s|%lld|%d\\n", name, (long long)count, seconds > 0);
            f_exit(state);
        }"""
    printed = shell(program(build(plait, text, target=target), main))
    assert printed.splitlines() == ['all "of" it */|2|1', "inner|10022|1", "never|0|0"]


def test_a_comparison_that_a_narrow_type_decides_gives_no_warning(plait):
    text = scheduled(
        "input x: u8[N]\noutput y: bool[N]\nloop i = 0..N { y[i] = 0 <= index(x[i]) & index(x[i]) < 200 }"
    )
    assert agrees(plait, text, {"x": np.array([0, 255], np.uint8)}, targets=["c"])["y"].tolist() == [
        True,
        False,
    ]
    quiet_code(plait, text)
