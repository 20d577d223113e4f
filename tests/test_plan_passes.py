"""Each pass on plans by itself: what it does to IR text, and that the interpreter's results stay the same."""

import re
import textwrap

import numpy as np
import pytest

UP_TO_FUSION = "validate,infer-types,expand-library,infer-types,copy-to-map,form-fma,unroll-short,inline"


def plan(body, machine="avx2"):
    sizes = "sizes B\n" if "B" in body else ""
    return f"plait-ir 1\nmodule f\n{sizes}machine {machine}\n\nplan forward {{\n{textwrap.dedent(body)}\n}}\n"


def bare(text):
    """The function alone, without positions."""
    return re.sub(r" @[-0-9:]+", "", text[text.index("plan forward") :])


def interpreted(plait, text):
    return plait.run(plait.write(text), None, "--threads", "3", defines={"B": 37} if "sizes" in text else {})


def after(plait, text, passes, compare=True):
    """The text after the passes, which must compute what it did before."""
    result = plait.ok("opt", plait.write(text), "-p", passes, "--verify").stdout
    if compare:
        want, got = interpreted(plait, text), interpreted(plait, result)
        for name, array in want.items():
            assert np.isfinite(array).all()
            np.testing.assert_allclose(got[name], array, rtol=1e-4, atol=1e-4 * np.abs(array).max())
    return bare(result)


def lowered(plait, source, machine="avx2"):
    done = plait.ok("opt", plait.write(source), "--machine", machine, "--until", "lower-graph")
    return done.stdout


def test_lower_graph_keeps_products_and_fills_before_scatters(plait):
    text = lowered(
        plait,
        """fn f(x: f32[B, 40], w: f32[24, 40], at: i32[B]) -> (y: f32[B, 24], z: f32[2, 40]) {
            y[b, h] = sum[c](x[b, c] * w[h, c])
            z[at[b], c] += x[b, c]
        }""",
    )
    assert "matmul y = x, w transposed" in text
    assert re.search(r"fill z\w* = 0.0", text)


def test_validate_refuses_a_store_to_an_input(plait):
    text = plan("input x: f32[B]\nmap (b < B) { x[b] = 1.0 }")
    assert "'x'" in plait.fails("opt", plait.write(text), "-p", "validate")


def test_infer_types_settles_auto_and_converts(plait):
    text = plan("""
        input x: bf16[B]
        output y: i32[B]
        temp t: auto[B]
        map (b < B) { let v: auto = x[b] * 2.0; t[b] = v + 1.0_f64 }
        map (b < B) { y[b] = t[b] }""")
    result = after(plait, text, "infer-types", compare=False)
    assert "auto" not in result
    assert "temp t: f64[B]" in result and "let v: f32" in result and "y[b] = i32(t[b])" in result


def test_infer_types_sums_narrow_floats_in_f32(plait):
    text = plan("output y: bf16[]\nmap (i < 70000) { y[] += 1.0 fresh }", "generic")
    result = plait.ok("opt", plait.write(text), "-p", "infer-types").stdout
    assert "temp y_wide: f32[]" in result
    assert plait.run(plait.write(result), None, target="cpu")["y"] == 70144


def test_infer_types_names_a_buffer_that_is_read_first(plait):
    text = plan("output y: f32[]\ntemp t: auto[]\ny[] = t[]\nt[] = 1.0")
    assert "'t' is read before" in plait.fails("opt", plait.write(text), "-p", "infer-types")


def test_expand_library(plait):
    text = plan("""
        input a: f32[5, B]
        input b: f32[7, 5]
        output y: f32[B, 7]
        output top: f32[7]
        output ones: f32[3]
        matmul y = a transposed, b transposed
        reduce top = max y over (0)
        fill ones = 1.0""")
    result = after(plait, text, "expand-library")
    assert result.count("map (") == 3 and not re.search("matmul|reduce|fill", result)


def test_copy_to_map(plait):
    text = plan("""
        input x: f32[B, 3]
        output y: f64[2, B, 3]
        loop t = 0..2 { copy y[t] = x }""")
    result = after(plait, text, "copy-to-map")
    assert "copy" not in result and "f64(x[" in result


@pytest.mark.parametrize(("machine", "count"), [("avx2", 1), ("scalar", 0)])
def test_form_fma_joins_sums_but_never_differences(plait, machine, count):
    body = """
        input x: f32[B]
        output y: f32[B]
        map (b < B) { y[b] = (x[b] * 3.0 + 1.0) / (x[b] * x[b] - 99.0) }"""
    assert after(plait, plan(body, machine), "form-fma").count("fma(") == count


def test_unroll_short_writes_out_only_short_reductions(plait):
    text = plan("""
        input x: f32[B, 4]
        input z: f32[B, 9]
        output y: f32[B]
        output w: f32[B]
        map (b < B, i < 4) { y[b] += x[b, i] fresh }
        map (b < B, i < 9) { w[b] += z[b, i] fresh }""")
    result = after(plait, text, "unroll-short")
    assert "y[b] = x[b, 0] + x[b, 1] + x[b, 2] + x[b, 3]" in result and "w[b] += z[b, i] fresh" in result


def test_inline_takes_cheap_values_and_leaves_broadcast_ones(plait):
    text = plan("""
        input x: f32[B, 64]
        output y: f32[B, 64]
        temp cheap: f32[B, 64]
        temp dear: f32[B]
        map (b < B, c < 64) { cheap[b, c] = x[b, c] * 3.0 }
        map (b < B) { dear[b] = exp(x[b, 0]) }
        map (b < B, c < 64) { y[b, c] = cheap[b, 63 - c] + dear[b] }""")
    assert "y[b, c] = x[b, 63 - c] * 3.0 + dear[b]" in after(plait, text, "inline")


@pytest.mark.parametrize(("read", "inlined"), [("y[b, c]", True), ("y[b, 7 - c]", False)])
def test_inline_updates_in_place_only_where_that_is_safe(plait, read, inlined):
    text = plan(f"""
        input x: f32[B, 8]
        output y: f32[B, 8]
        temp next: f32[B, 8]
        map (b < B, c < 8) {{ y[b, c] = x[b, c] }}
        loop t = 0..3 {{
            map (b < B, c < 8) {{ next[b, c] = {read} * 0.5 + x[b, c] }}
            map (b < B, c < 8) {{ y[b, c] = next[b, c] }}
        }}""")
    assert ("next" not in after(plait, text, "inline")) == inlined


def test_inline_respects_a_write_in_between(plait):
    text = plan("""
        input x: f32[B]
        output y: f32[B]
        output z: f32[B]
        temp old: f32[B]
        map (b < B) { y[b] = x[b] }
        map (b < B) { old[b] = y[b] + 1.0 }
        map (b < B) { y[b] = 5.0 }
        map (b < B) { z[b] = old[b] }""")
    assert "z[b] = old[b]" in after(plait, text, "inline")


SOFTMAX = """fn f(x: f32[B, 300]) -> (y: f32[B, 300]) {
    e[b, c] = exp(x[b, c])
    total[b] = sum[c](e[b, c])
    y[b, c] = e[b, c] / total[b]
}"""


def test_fuse_rows_makes_one_kernel_with_buffers_of_one_tile(plait):
    result = after(plait, lowered(plait, SOFTMAX), f"{UP_TO_FUSION},fuse-rows")
    assert result.count("kernel ") == 1 and "temp e: f32[16, 300] shared" in result


def test_fuse_rows_splits_where_rows_meet_and_says_why(plait):
    source = """fn f(x: f32[B, 300]) -> (y: f32[B, 300]) {
        total[c] = sum[b](x[b, c] * x[b, c])
        y[b, c] = x[b, c] / total[c]
    }"""
    result = after(plait, lowered(plait, source), f"{UP_TO_FUSION},fuse-rows")
    assert result.count("kernel ") == 3 and "total_parts" in result
    assert "'total' from more than its own row" in plait.ok("explain", plait.write(source)).stdout


def test_fuse_rows_does_not_tile_a_large_operand_by_columns(plait):
    source = """fn f(x: f32[B, 300], w: f32[300]) -> (y: f32[B, 300]) {
        scale = exp(w)
        y = x * scale
    }"""
    assert after(plait, lowered(plait, source), f"{UP_TO_FUSION},fuse-rows").count("kernel ") == 2


def test_fuse_rows_keeps_a_neighbouring_row_apart(plait):
    source = """fn f(x: f32[B, 40]) -> (y: f32[B - 1, 40]) {
        e[b, c] = exp(x[b, c])
        y[b < B - 1, c] = e[b + 1, c] - e[b, c]
    }"""
    assert after(plait, lowered(plait, source), f"{UP_TO_FUSION},fuse-rows").count("kernel ") == 2


def test_fuse_rows_takes_inner_rows_when_the_first_are_large(plait):
    source = SOFTMAX.replace("B, 300", "B, 70, 300").replace("[b", "[b, s")
    result = after(plait, lowered(plait, source), f"{UP_TO_FUSION},fuse-rows")
    assert result.count("kernel ") == 1 and "temp e: f32[16, 300] shared" in result


def test_fuse_rows_splits_the_long_axis_of_few_rows(plait):
    source = "fn f(x: f32[2, 200000], unused: f32[B]) -> (y: f32[2]) { y[b] = sum[c](x[b, c] * x[b, c]) }"
    assert "y_parts" in after(plait, lowered(plait, source), f"{UP_TO_FUSION},fuse-rows")


def test_fuse_stages_shrinks_buffers_to_one_row(plait):
    result = after(plait, lowered(plait, SOFTMAX), f"{UP_TO_FUSION},fuse-rows,fuse-stages")
    assert "temp e: f32[300] local" in result and "temp total: f32[] local" in result


def test_merge_maps_joins_a_sweep_with_its_sum_but_not_with_the_sums_reader(plait):
    result = after(plait, lowered(plait, SOFTMAX), f"{UP_TO_FUSION},fuse-rows,fuse-stages,merge-maps")
    assert result.count("map (c < 300)") == 2


def test_lay_out_puts_the_rows_of_tiny_matrices_last(plait):
    source = """fn f(x: f32[B, 3, 5]) -> (y: f32[B, 3, 5]) {
        y = x
        repeat 4 { y[b, i, j] = y[b, i, j] / (1 + sum[k](y[b, k, j] * y[b, k, j])) }
    }"""
    result = after(plait, lowered(plait, source), f"{UP_TO_FUSION},fuse-rows,fuse-stages,lay-out")
    assert re.search(r"temp y\w*: f32\[3, 5, \d+\] shared", result)


CONTRACTION = """
    input x: {0}[B, 100]
    input w: {0}[24, 100]
    output y: f32[B, 24]
    map (b < B, h < 24, c < 100) {{ y[b, h] += x[b, c] * w[h, c] fresh }}"""


@pytest.mark.parametrize(("machine", "lanes", "sums"), [("avx2", 8, 12), ("avx512", 16, 24), ("neon", 4, 24)])
def test_vectorise_fills_the_registers_with_a_block_of_sums(plait, machine, lanes, sums):
    result = after(plait, plan(CONTRACTION.format("f32"), machine), "vectorise")
    block = re.search(rf"(?: *let \w+: f32x{lanes} = 0.0\n)+", result).group()
    assert block.count("let") == sums
    assert "map" not in result and ("masked" in result) == (100 % lanes != 0)


@pytest.mark.parametrize(("machine", "used"), [("avx512bf16", True), ("neonbf16", True), ("avx512", False)])
def test_vectorise_uses_bf16_dot_products_where_they_exist(plait, machine, used):
    assert ("dot_pairs" in after(plait, plan(CONTRACTION.format("bf16"), machine), "vectorise")) == used


def test_vectorise_runs_on_across_short_rows(plait):
    text = plan("input x: f32[B, 3]\noutput y: f32[B, 3]\nmap (b < B, i < 3) { y[b, i] = x[b, i] + 1.0 }")
    assert "y[i + lane(8)] = x[i + lane(8)] + 1.0" in after(plait, text, "vectorise")


def test_split_ranges_leaves_no_condition_or_clamp(plait):
    source = """fn f(x: f32[B, 50], z: f32[B, 30]) -> (y: f32[B, 80], total: f32[B]) {
        y[b, i < 80] = select(i < 50, x[b, i], z[b, i - 50])
        total[b] = sum[i](x[b, i] * select(i > 1, x[b, i - 2], 1) + select(i <= 48, x[b, i + 1], 0))
    }"""
    result = after(plait, lowered(plait, source), "split-ranges")
    assert result.count("map (") == 5 and not re.search(r"select|min\(|max\(", result)


@pytest.mark.parametrize(("width", "packed"), [(512, True), (500, False)])
def test_pack_copies_only_operands_whose_rows_clash(plait, width, packed):
    source = f"""fn f(x: f32[B, 300], w: f32[300, {width}]) -> (y: f32[B, {width}]) {{
        y[b, n] = sum[k](x[b, k] * w[k, n])
    }}"""
    assert ("w_packed" in after(plait, lowered(plait, source), f"{UP_TO_FUSION},fuse-rows,pack")) == packed


def test_pack_leaves_an_operand_whose_vectors_run_across_the_rows(plait):
    source = """fn f(x: f32[24, 512], w: f32[24, 24], v: f32[256, 24]) -> (y: f32[512, 256]) {
        h[b, m] = tanh(sum[k](x[k, b] * w[m, k]))
        y[b, c] = sum[m](h[b, m] * v[c, m])
    }"""
    passes = f"{UP_TO_FUSION},fuse-rows,fuse-stages,lay-out,pack"
    assert "x_packed" not in after(plait, lowered(plait, source), passes)


def test_prefetch_reaches_for_the_next_tile(plait):
    result = after(plait, lowered(plait, SOFTMAX), f"{UP_TO_FUSION},fuse-rows,fuse-stages,vectorise,prefetch")
    assert re.search(
        r"prefetch x\[first \* 300 \+ select\(first \+ 16 < last, row \* 300 .* 4800, 0\)", result
    )


def test_lower_tasklets(plait):
    text = plan("input x: f32[B]\noutput y: f32[B]\nmap (b < B) { y[b] = sigmoid(x[b]) + x[b] // 0.3 }")
    result = after(plait, text, "lower-tasklets")
    assert "1.0 / (1.0 + exp(-x[b])) + floor(x[b] / 0.3)" in result


def test_share_values_hoists_forwards_and_minds_stores(plait):
    text = plan("""
        input x: f32[8]
        output y: f32[8]
        output z: f32[8]
        temp t: f32[8]
        y[0] = 1.0
        loop i = 1..8 {
            t[i] = exp(x[0]) * x[i]
            y[i] = y[0] + t[i]
            y[0] = y[0] * 0.5
        }
        loop i = 0..8 { z[i] = y[0] }""")
    result = after(plait, text, "share-values")
    assert result.index("exp(x[0])") < result.index("loop i = 1") and result.count("t[i]") == 1
    assert "t[i]" not in after(plait, text, "share-values,dead-stores")


def test_share_values_keeps_a_load_inside_a_loop_that_may_not_run(plait):
    text = plan("input x: f32[B]\noutput y: f32[B]\nloop b = 0..B { y[b] = x[0] }")
    result = after(plait, text, "share-values")
    assert result.index("x[0]") > result.index("loop b")


def test_dead_stores_takes_the_sums_that_fed_them(plait):
    text = plan("""
        input x: f32[B]
        output y: f32[]
        temp t: f32[]
        let total = 0.0
        loop b = 0..B { set total = total + x[b] }
        t[] = total
        y[] = 1.0""")
    result = after(plait, text, "dead-stores")
    assert "loop" not in result and "total" not in result


CHAIN = plan("""
    input x: f32[B]
    output y: f32[B]
    temp first: f32[B]
    temp second: f32[B]
    temp third: f32[B]
    loop b = 0..B { first[b] = x[b] + 1.0 }
    loop b = 0..B { second[b] = first[B - 1 - b] * 2.0 }
    loop b = 0..B { third[b] = second[B - 1 - b] + 3.0 }
    loop b = 0..B { y[b] = third[B - 1 - b] }""")


def test_allocations_share_memory_only_between_lifetimes_that_are_apart(plait):
    result = after(plait, CHAIN, "analyse-allocation,lower-allocations")
    offsets = dict(re.findall(r"allocate (\w+) at (.*)", result))
    assert offsets["first"] == offsets["third"] != offsets["second"] and offsets["second"].endswith("* 64")


def test_lower_memlets_gives_offsets(plait):
    text = plan("""
        input x: f32[B, 5, 3]
        output y: f32[]
        y[] = 0.0
        loop b = 0..B { y[] += x[b, 4, 1] }""")
    assert "y[0] = y[0] + x[b * 15 + 13]" in after(plait, text, "lower-memlets")


def test_split_files_parts_large_kernels_and_keeps_small_ones_together(plait):
    def units(*arguments):
        return set(
            re.findall(r"unit (\d+)", plait.ok("opt", *arguments, "--grad", "--until", "split-files").stdout)
        )

    mhc = "import mhc\nfn f(x: f32[B, 4, 64], phi: f32[24, 256], a: f32[3], bias: f32[24], w: f32[64])"
    assert len(units(plait.write(f"{mhc} -> (y: f32[B, 4, 64]) {{ y = mhc_layer(x, phi, a, bias, w) }}"))) > 1
    assert units(plait.write(SOFTMAX)) == {"1"}


def test_analyses_are_kept_until_a_pass_spoils_them(plait):
    def computed(passes):
        steps = plait.json("opt", plait.write(CHAIN), "-p", passes, "--time-passes")["steps"]
        return [step["name"] for step in steps if step["kind"] == "analysis"]

    assert computed("collect-metadata,lower-memlets,split-files") == ["metadata"]
    assert computed("collect-metadata,dead-stores,split-files") == ["metadata", "uses", "metadata"]
    assert computed("analyse-allocation,lower-allocations") == ["allocation"]


@pytest.mark.parametrize(
    ("passes", "message"),
    [("state-struct", "lower-allocations"), ("emit-c", "state-struct"), ("simplify", "takes a graph")],
)
def test_a_pass_out_of_its_order_says_what_it_needs(plait, passes, message):
    assert message in plait.fails("opt", plait.write(CHAIN), "-p", passes, status=2)


def test_every_stage_of_the_text_compiles_on_to_the_same_results(plait):
    want = plait.run(SOFTMAX, None)["y"]
    for stage in ("lower-graph", "inline", "fuse-stages", "vectorise", "lower-allocations", "split-files"):
        text = plait.ok("opt", plait.write(SOFTMAX), "--until", stage).stdout
        np.testing.assert_allclose(plait.run(plait.write(text), None, target="cpu")["y"], want, rtol=1e-5)


def test_branches_and_while_loops_run_on_every_target(plait, target):
    text = plan(
        """
        input x: f32[B]
        output steps: i64[B]
        map (b < B) {
            let v = abs(x[b]) + 0.001
            let count = 0_i64
            while v < 100.0 {
                if count % 2_i64 == 0_i64 { set v = v * 2.0 } else { set v = v * 3.0 }
                set count = count + 1_i64
            }
            steps[b] = count
        }""",
        "generic" if target == "cpu" else "scalar",
    )
    got = plait.run(plait.write(text), {"x": np.array([1, 20, 200], np.float32)}, target=target)
    assert got["steps"].tolist() == [6, 2, 0]
