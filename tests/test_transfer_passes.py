"""Transfers in plans: their text and checker, and what each pass does. unit/test_ranks.c runs them."""

import re
import textwrap

import pytest


def plan(body, ranks=2):
    header = f"plait-ir 1\nmodule f\nsizes B\nranks {ranks}\nmachine avx2\n"
    return f"{header}\nplan forward {{\n{textwrap.dedent(body)}\n}}\n"


def after(plait, text, passes):
    result = plait.ok("opt", plait.write(text), "-p", passes, "--verify").stdout
    return re.sub(r" @[-0-9:]+", "", result[result.index("plan forward") :])


def outline(text):
    """The function's own statements: each kernel by what it stores, and each transfer by its output."""
    lines = re.findall(
        r"^    (?:kernel[^\0]*?(\w+)\[[^\n=]*\] \+?= "
        r"|\w+_\w+ (\w+) = .*?( stream 1)?$|((?:record|wait) \d+))",
        text,
        re.M,
    )
    return [kernel or event or f"{'queue' if queued else 'send'} {to}" for kernel, to, queued, event in lines]


SPLIT = """
    input x: f32[B, 4096]
    input skip: f32[B, 4096] replicated
    output y: f32[B, 4096] replicated
    temp total: f32[B // 2 + B % 2, 4096]
    temp mine: f32[B // 2 + B % 2, 4096]
    reduce_scatter total = sum x uneven
    map (b < B // 2 + B % 2, c < 4096) {
        mine[b, c] = total[b, c] * skip[b + B // 2 * select(b < B // 2, _rank, 1), c]
    }
    all_gather y = mine uneven"""

PRODUCER = """
    input x: f32[{rows}, 4096]
    output y: f32[{rows}, 4096]
    temp t: f32[{rows}, 4096]
    map (b < {rows}, c < 4096) {{ t[b, c] = {value} }}
    all_reduce y = sum t {flag}"""


def producer(rows="B", value="exp(x[b, c])", flag=""):
    return plan(PRODUCER.format(rows=rows, value=value, flag=flag))


def test_transfers_and_events_read_back(plait):
    lines = [
        "reduce_scatter t = max x to 4 from B count 2 stride B * 4 stream 1",
        "record B % 2 stream 1",
        "wait B % 2",
        "all_to_all y = t",
    ]
    text = after(
        plait, plan("input x: f32[B, 8]\noutput y: f32[8]\ntemp t: f32[8]\n" + "\n".join(lines)), "validate"
    )
    assert [line.strip() for line in text.splitlines()[4:-1]] == lines


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("kernel k { all_reduce y = sum x }", "must stand outside kernels"),
        ("map (i < 2) { wait 0 }", "must stand outside kernels"),
        ("all_gather y = x", "cannot give"),
        ("all_reduce x = sum y", "cannot be written"),
        ("all_reduce y = sum y", "both an operand and the result"),
        ("all_gather y = x uneven to 0 from 0 count 1", "cannot be uneven"),
        ("all_reduce y = sum x to 0 from 0 count 1.0", "must be of type index"),
        ("all_reduce y = sum x stream 2", "a stream"),
        ("record 64 stream 1", "from 0 to 63"),
    ],
)
def test_the_checker_refuses(plait, statement, message):
    text = plan(f"input x: f32[8]\noutput y: f32[8]\n{statement}")
    assert message in plait.fails("opt", plait.write(text), "-p", "validate")


def test_lower_transfers_gives_an_uneven_transfer_a_call_for_its_remainder(plait):
    text = after(plait, plan(SPLIT), "lower-transfers")
    assert "reduce_scatter total = sum x to 0 from 0 count B // 2 * 4096\n" in text
    assert "all_reduce total = sum x to B // 2 * 4096 from B // 2 * 8192 count B % 2 * 4096\n" in text
    assert "all_gather y = mine to 0 from 0 count B // 2 * 4096\n" in text
    assert re.search(r"map \(i < B % 2, .*\n.*y\[.*\] = mine\[", text)


def test_pipeline_receives_into_two_tiles_and_gathers_in_place(plait):
    text = after(plait, plan(SPLIT), "pipeline")
    height = int(re.search(r"map \(b < min\(\w+, (\d+)\)", text)[1])
    assert f"temp total: f32[{2 * height}, 4096]" in text and "mine" not in text
    assert re.search(r"all_gather y = y .* stride B // 2 \* 4096 stream 1", text)
    assert "select" not in re.search(r"y\[.*", text)[0]
    loop = text[text.index("loop tile") :]
    assert re.findall(r"reduce_scatter|record|wait|map|all_gather", loop) == [
        *("reduce_scatter", "record", "wait", "map", "all_gather"),
        *("record", "wait"),
    ]


def test_pipeline_keeps_whole_what_is_read_later(plait):
    body = SPLIT.replace("temp total", "output z: f32[4096]\n    temp total").replace(
        "all_gather",
        "map (b < B // 2 + B % 2, c < 4096) { z[c] += total[b, c] * mine[b, c] fresh }\n    all_gather",
    )
    text = after(plait, plan(body), "pipeline")
    assert "temp total: f32[B // 2 + B % 2, 4096]" in text or "temp total: f32[B % 2 + B // 2, 4096]" in text
    assert "all_gather y = mine" in text and text.index("z[c] +=") > text.rindex("wait")


def test_pipeline_takes_a_producer_with_its_all_reduce(plait):
    text = after(plait, producer(), "pipeline")
    assert re.search(r"loop tile[^\0]*y\[.*\] = exp[^\0]*all_reduce y = sum y .* stream 1", text)


def test_pipeline_receives_all_rows_first_for_work_that_mixes_them(plait):
    text = after(plait, plan(SPLIT.replace("total[b, c] *", "total[0, c] *")), "pipeline")
    assert text.index("reduce_scatter total = sum x uneven") < text.index("loop")


@pytest.mark.parametrize("text", [producer(rows="2"), producer(flag="whole")], ids=["one tile", "kept whole"])
def test_pipeline_leaves_alone(plait, text):
    assert "loop" not in after(plait, text, "pipeline")


def test_pipeline_can_be_switched_off(plait):
    source = plait.write(plan(SPLIT))
    assert "pipelined in tiles of" in plait.ok("explain", source).stdout
    assert "pipelined" not in plait.ok("explain", source, "--no-pipeline").stdout


def test_a_transfer_neither_cuts_a_kernel_nor_loses_its_operand(plait):
    text = plan("""
        input x: f32[B]
        output y: f32[B]
        output z: f32[B]
        temp t: f32[B]
        map (b < B) { t[b] = x[b] }
        all_reduce y = sum t
        map (b < B) { z[b] = exp(x[b]) }""")
    result = after(plait, text, "inline,fuse-rows,dead-stores")
    assert result.count("kernel") == 1 and result.index("t[", result.index("kernel")) < result.index(
        "all_reduce"
    )


def test_fusion_leaves_a_product_free_to_overlap_a_transfer(plait):
    text = plan("""
        input g: f32[B, 64]
        input w: f32[64, 64]
        output y: f32[B, 64]
        temp t: f32[B, 64]
        temp u: f32[B, 64]
        map (b < B, h < 64, c < 64) { u[b, h] += g[b, c] * w[h, c] fresh }
        all_reduce t = sum g
        map (b < B, h < 64) { y[b, h] = t[b, h] + u[b, h] }""")
    result = after(plait, text, "fuse-rows,assign-streams")
    assert outline(result) == ["queue t", "record 0", "u", "wait 0", "y"]


def streams(*statements):
    """Letters are tensors: `a <- b` is an all-reduce, and `a = b` a kernel."""
    lines = []
    for number, statement in enumerate(statements):
        to, how, source = statement.split()
        kernel = f"kernel k{number} {{ map (i < 64) {{ {to}[i] = {source}[i] }} }}"
        lines.append(kernel if how == "=" else f"all_reduce {to} = sum {source}")
    temps = sorted({statement[0] for statement in statements})
    return plan("\n".join(["input x: f32[64]", *(f"temp {name}: f32[64]" for name in temps), *lines]))


@pytest.mark.parametrize(
    ("statements", "wanted"),
    [
        (["a <- x", "b = a"], ["send a", "b"]),
        (["a <- x", "b = x", "c = a"], ["queue a", "record 0", "b", "wait 0", "c"]),
        (["a <- x", "c = a", "b = x"], ["queue a", "record 0", "b", "wait 0", "c"]),
        (["a <- x", "c = a", "b = c"], ["send a", "c", "b"]),
        (["a <- x", "b <- a", "c = x"], ["queue a", "queue b", "record 0", "c", "wait 0"]),
        (
            ["a <- x", "b <- x", "c = x", "d = a", "e = b"],
            ["queue a", "record 0", "queue b", "record 1", "c", "wait 0", "d", "wait 1", "e"],
        ),
        (["a = x", "b <- a", "c = a", "a = x"], ["a", "queue b", "record 0", "c", "wait 0", "a"]),
    ],
)
def test_assign_streams(plait, statements, wanted):
    assert outline(after(plait, streams(*statements), "assign-streams")) == wanted


def test_explain_names_the_kernel_that_overlaps_a_transfer(plait):
    text = plan("""
        input x: f32[B, 64]
        input g: f32[64]
        output y: f32[64]
        output z: f32[B, 64]
        all_reduce y = sum g
        map (b < B, c < 64) { z[b, c] = exp(x[b, c]) }""")
    assert (
        "runs on the stream of transfers, beside kernel forward_1"
        in plait.ok("explain", plait.write(text)).stdout
    )


def test_a_queued_transfer_keeps_its_input_until_the_wait(plait):
    def offsets(passes):
        text = after(plait, streams("a = x", "b <- a", "c = x", "d = b"), passes)
        return dict(re.findall(r"allocate (\w) at (\d+)", text))

    at_once, queued = offsets("lower-allocations"), offsets("assign-streams,lower-allocations")
    assert at_once["c"] == at_once["a"]
    assert queued["c"] not in (queued["a"], queued["b"])
