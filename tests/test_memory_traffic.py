"""Schedules that save trips to memory or keep vectors whole: each is seen in the plan, and gives right values."""

import numpy as np
import pytest

ENV = {"OMP_WAIT_POLICY": "passive"}


def plan_of(plait, source, until, machine="avx512", **defines):
    flags = [f"-D{name}={value}" for name, value in defines.items()]
    return plait.ok("opt", plait.write(source), "--until", until, "--machine", machine, *flags).stdout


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
    x = whole_numbers(2200, columns)
    got = plait.run(SCALE, {"x": x}, target="cpu", env=ENV)
    assert (got["y"] == 2 * x).all() and (got["h"] == x + 1).all()
