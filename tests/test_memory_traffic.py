"""Schedules that save trips to memory or keep vectors whole: their plans, and their values."""

import re

import numpy as np
import pytest

ENV = {"OMP_WAIT_POLICY": "passive"}


def plan_of(plait, source, until, machine="avx512", **defines):
    flags = [f"-D{name}={value}" for name, value in defines.items()]
    return plait.ok("opt", plait.write(source), "--until", until, "--machine", machine, *flags).stdout


def run_unspecialised(plait, source, arrays):
    """From the text of its plan, in which every size stays a run-time size."""
    plan = plait.ok("opt", plait.write(source), "--until", "lower-memlets").stdout
    return plait.run(plan, arrays, target="cpu", env=ENV)


def whole_numbers(*shape):
    return np.random.default_rng(sum(shape)).integers(-8, 8, shape).astype(np.float32)


SCALE = "fn f(x: f32[B, C]) -> (y: f32[B, C], h: bf16[B, C]) { y = 2 * x; h = x + 1 }"


def test_only_large_results_are_stored_past_the_caches(plait):
    assert "streams" not in plan_of(plait, SCALE, "stream-stores", B=64, C=1024)
    assert "streams" not in plan_of(plait, SCALE, "stream-stores", "neon", B=4096, C=1024)
    assert "streams .true" in plan_of(plait, SCALE, "stream-stores", B=4096, C=1024)
    assert "<= B * 4096" in plan_of(plait, SCALE, "stream-stores", C=1024)


@pytest.mark.parametrize("columns", [1024, 1001])
def test_streamed_rows_may_start_anywhere(plait, columns):
    x = whole_numbers(2700, columns)
    got = plait.run(SCALE, {"x": x}, target="cpu", env=ENV)
    assert (got["y"] == 2 * x).all() and (got["h"] == x + 1).all()


def test_a_large_result_that_its_kernel_reads_is_still_streamed(plait):
    source = """fn f(x: f32[A, B, C]) -> (h: f32[A, B, C], y: f32[A, B, C]) {
        h = x + 1
        y[a, b, c < C] = h[a, b, C - 1 - c] - max[k](h[a, b, k])
    }"""
    assert re.search(r"^ *h\[.* streams", plan_of(plait, source, "stream-stores", A=3, B=700, C=1000), re.M)
    x = whole_numbers(3, 700, 1000)
    got = plait.run(source, {"x": x}, target="cpu", env=ENV)
    assert (got["h"] == x + 1).all() and (got["y"] == x[..., ::-1] - x.max(2, keepdims=True)).all()


def test_zeros_that_a_scatter_adds_to_stay_in_cache(plait):
    source = "fn f(x: f32[B, C], at: i32[B, C]) -> (y: f32[B, C]) { y[b, at[b, c]] += x[b, c] }"
    assert "streams" not in plan_of(plait, source, "stream-stores", B=4096, C=1024)


def test_large_work_does_not_follow_a_scalar_onto_one_core(plait):
    source = "fn f(x: f32[B, 512], s: f32) -> (y: f32[B, 512]) { t = exp(s); y = x * t }"
    assert " cores" in plan_of(plait, source, "fuse-rows")


def test_a_norm_and_its_column_sum_share_a_kernel_at_run_time_sizes(plait):
    source = """fn f(x: f32[A, B, C]) -> (y: f32[A, B, C], top: f32[A, B], total: f32[C]) {
        top[a, b] = max[c](x[a, b, c]) + 1
        y[a, b, c] = x[a, b, c] - top[a, b]
        total[c] = sum[a, b](y[a, b, c])
    }"""
    assert plan_of(plait, source, "fuse-rows").count("kernel ") == 2  # the second merges the parts
    x = whole_numbers(3, 50, 37)
    got = run_unspecialised(plait, source, {"x": x})
    assert (got["total"] == (x - x.max(2, keepdims=True) - 1).sum((0, 1))).all()


def test_positions_are_compared_in_whole_vectors(plait):
    source = """fn f(x: f32[B, C], k: i64[B]) -> (hot: f32[B, C], upper: f32[B, C]) {
        hot[b, c] = select(i64(c) == k[b], x[b, c], 9)
        upper[b, c] = select(k[b] < c, x[b, c], select(c <= b, 9, 10))
    }"""
    plan = plan_of(plait, source, "lower-tasklets", C=100)
    assert "lane(8)" not in plan and "i32(lane(16))" in plan
    k = np.array([-(2**63), -1, 0, 15, 16, 17, 99, 100, 2**32 + 3, 2**63 - 1])
    x, (b, c) = whole_numbers(10, 100), np.indices((10, 100))
    got = plait.run(source, {"x": x, "k": k}, target="cpu")
    assert (got["hot"] == np.where(c == k[b], x, 9)).all()
    assert (got["upper"] == np.where(k[b] < c, x, np.where(c <= b, 9, 10))).all()


@pytest.mark.parametrize("kind", ["f32", "f64", "bf16"])
def test_interleaved_pairs_need_no_conditions(plait, kind):
    source = """fn f(x: T[B, 2 * C]) -> (swapped: T[B, 2 * C], pairs: T[B, C, 2]) {
        swapped[b, c] = select(c % 2 == 0, x[b, c // 2 * 2 + 1], -x[b, c // 2 * 2])
        pairs[b, c, p] = select(p < 1, x[b, 2 * c + 1], -x[b, 2 * c])
    }""".replace("T[", f"{kind}[")
    assert not re.search(r"select\([cp]|% 2", plan_of(plait, source, "write-out-phases", C=70))
    x = whole_numbers(5, 140)
    got = plait.run(source, {"x": x}, target="cpu")
    want = np.stack([x[:, 1::2], -x[:, ::2]], -1)
    assert (got["pairs"] == want).all() and (got["swapped"] == want.reshape(5, 140)).all()


def test_ranges_are_cut_at_run_time_sizes(plait):
    source = """fn f(x: f32[B, N], z: f32[B, M]) -> (y: f32[B, N + M + 3], total: f32[B]) {
        y[b, i < N + M + 3] = select(i < N, x[b, i], select(i < N + M, z[b, i - N], 7))
        total[b] = sum[i < N](select(i >= M, x[b, i - M], 1))
    }"""
    assert "select(i" not in plan_of(plait, source, "split-ranges")
    for n, m in [(1, 1), (40, 3), (3, 40), (16, 16)]:
        x, z = whole_numbers(2, n), whole_numbers(2, m)
        got = run_unspecialised(plait, source, {"x": x, "z": z})
        assert (got["y"] == np.concatenate([x, z, np.full((2, 3), 7)], 1)).all()
        assert (got["total"] == x[:, : max(n - m, 0)].sum(1) + min(n, m)).all()


def test_the_parts_of_a_concatenation_are_stored_as_they_are_computed(plait):
    source = """fn f(x: f32[B, 100]) -> (y: f32[B, 200]) {
        a = exp(x); b = tanh(a)
        y[i, k < 200] = select(k < 100, a[i, k], b[i, k - 100])
    }"""
    assert "temp " not in plan_of(plait, source, "dead-stores")
    x = whole_numbers(50, 100) / 4
    want = np.concatenate([np.exp(x), np.tanh(np.exp(x))], 1)
    np.testing.assert_allclose(plait.run(source, {"x": x}, target="cpu")["y"], want, rtol=1e-6)


def test_a_group_of_channels_stays_in_one_tile(plait):
    source = """fn f(x: f32[8, 32, 10, 64, 64]) -> (y: f32[8, 32, 10, 64, 64]) {
        e = exp(x)
        of_channel[b, g, c] = sum[h, w](e[b, g, c, h, w])
        y[b, g, c, h, w] = e[b, g, c, h, w] / max[k](of_channel[b, g, k])
    }"""
    plan = plan_of(plait, source, "fuse-rows")
    assert plan.count("kernel ") == 1 and "temp e: f32[1, 10, 64, 64] shared" in plan


def test_a_transposition_goes_by_small_squares(plait):
    source = (
        "fn f(x: f32[A, B, C], z: f32[A, C, B]) -> (y: f32[A, B, C]) { y[a, b, c] = x[a, b, c] + z[a, c, b] }"
    )
    assert re.search(
        r"loop c_panel .* step 32 .*\n *loop row", plan_of(plait, source, "vectorise", B=300, C=205)
    )
    x, z = whole_numbers(2, 300, 205), whole_numbers(2, 205, 300)
    assert (plait.run(source, {"x": x, "z": z}, target="cpu", env=ENV)["y"] == x + z.transpose(0, 2, 1)).all()


def test_tiles_of_an_inner_axis_are_prefetched(plait):
    source = "fn f(x: f32[A, 500, 300]) -> (y: f32[A, 500, 300]) { y = exp(x) }"
    assert re.search(
        r"prefetch x\[outer \* 150000 \+ first \* 300 .* 4800", plan_of(plait, source, "prefetch")
    )


@pytest.mark.parametrize("axis", [0, 1])
def test_a_concatenation_of_many_parts_reads_one_at_a_time(plait, axis):
    parts = {f"x{k}": whole_numbers(70, 100) + k for k in range(12)}
    index, length = ("i", 70) if axis == 0 else ("j", 100)
    formula = ""
    for k in reversed(range(12)):
        element = f"x{k}[i, j]".replace(index, f"{index} - {k * length}")
        formula = element if k == 11 else f"select({index} < {(k + 1) * length}, {element}, {formula})"
    want = np.concatenate(list(parts.values()), axis)
    parameters, (rows, columns) = ", ".join(f"{name}: f32[70, 100]" for name in parts), want.shape
    source = (
        f"fn f({parameters}) -> (y: f32[{rows}, {columns}]) {{ y[i < {rows}, j < {columns}] = {formula} }}"
    )
    assert not re.search(r"y\[.*select", plan_of(plait, source, "unswitch"))
    assert (plait.run(source, parts, target="cpu", env=ENV)["y"] == want).all()
