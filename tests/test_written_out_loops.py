"""Programs as a tracer leaves them, with their loops written out and with several leading axes.

PLAIT_SEEDS=START:END gives the random programs that range of seeds.
"""

import os
import random
import re

import numpy as np
import pytest

SEEDS = range(*map(int, os.environ.get("PLAIT_SEEDS", "0:8").split(":")))


def plan_after(plait, source, last_pass, *flags):
    return plait.ok("opt", plait.write(source), "--until", last_pass, "--verify", *flags).stdout


def sinkhorn(steps, rows="B"):
    indices = rows.lower()
    step = [
        f"m[{indices}, i, j] = m[{indices}, i, j] / sum[k](m[{indices}, i, k])",
        f"m[{indices}, i, j] = m[{indices}, i, j] / sum[k](m[{indices}, k, j])",
    ]
    signature = f"fn f(x: f32[{rows}, 4, 4]) -> (m: f32[{rows}, 4, 4])"
    return "\n".join([f"{signature} {{", "m = exp(x)", *step * steps, "}"])


def assert_agrees_with_the_graph(plait, source, inputs, **options):
    wanted, got = (plait.run(source, inputs, target=target, **options) for target in ("interp", "cpu"))
    for name, array in wanted.items():
        assert np.isfinite(array).all()
        np.testing.assert_allclose(got[name], array, rtol=1e-4, atol=1e-5, err_msg=name)


@pytest.mark.parametrize("flags", [[], ["--grad"]], ids=["forward", "backward"])
def test_the_plan_does_not_grow_with_the_steps(plait, flags):
    few, many = (plan_after(plait, sinkhorn(steps), "roll-loops", *flags) for steps in (20, 60))
    assert many.count("map (") == few.count("map (")


def test_values_that_only_the_next_step_reads_take_two_slots(plait):
    slots = re.findall(r"temp \w+: f32\[(\d+), B", plan_after(plait, sinkhorn(20), "roll-loops"))
    assert set(slots) <= {"2"}


@pytest.mark.parametrize("tokens", [9, 16, 50])
def test_sequences_and_their_tokens_are_both_rows(plait, tokens):
    source = sinkhorn(10, "B, T")
    plan = plan_after(plait, source, "fuse-rows", "-DB=3", f"-DT={tokens}0")
    assert "shared" in plan and not re.search(rf"\b{tokens}0\b.*shared", plan)
    normal = np.random.default_rng(0).standard_normal
    inputs = {name: normal((3, tokens, 4, 4), np.float32) for name in ("x", "d_m")}
    assert_agrees_with_the_graph(plait, source, inputs, grad=True, defines={"B": 3})


def test_tokens_that_are_mixed_stay_in_one_row(plait):
    source = """
        fn f(x: f32[B, 64, 32]) -> (y: f32[B, 64, 32]) {
            e = exp(x)
            total[b, c] = sum[t](e[b, t, c])
            y[b, t, c] = e[b, t, c] / total[b, c]
        }"""
    assert plan_after(plait, source, "fuse-rows").count("kernel ") == 1


def recurrence(seed):
    """A sweep that reads steps up to three back, then one that reads the first in some order."""
    choose = random.Random(seed)
    steps, lag = choose.randint(28, 36), choose.randint(1, 3)
    odd_one = choose.randrange(2 * steps)
    reads = ["[b, i, j]", "[b, j, i]", "[b, 3 - i, j]", "[b, 0, j]"]
    first, second, third = (choose.choice(reads) for _ in range(3))
    lines = ["v0 = x", "w0 = cos(x)"]
    for t in range(1, steps):
        lines += [
            f"s{t}[b, i] = tanh(sum[k](v{t - 1}[b, i, k]) * {0.25 if t == odd_one else 0.5})",
            f"v{t}[b, i < 4, j < 4] = sin(v{max(t - lag, 0)}{first} / 2 + s{t}[b, j] / 2 + x[b, i, j])",
        ]
    order = choose.choice([range(steps)[::-1], range(steps), [t // 2 for t in range(steps)], [-1] * steps])
    for t, earlier in enumerate(order, 1):
        other = f"v{earlier % steps}{third}"
        lines.append(f"w{t}[b, i < 4, j < 4] = tanh(w{t - 1}{second} / 2 + w{t - 1}[b, i, 1] / 4 + {other})")
    lines += [f"y = w{steps}", f"z = {choose.choice(['v{}', 'sin(v{})']).format(choose.randrange(steps))}"]
    return "\n".join(["fn f(x: f32[B, 4, 4]) -> (y: f32[B, 4, 4], z: f32[B, 4, 4]) {", *lines, "}"])


@pytest.mark.parametrize("seed", SEEDS)
def test_random_recurrences(plait, seed):
    source = recurrence(seed)
    print(source)
    assert "loop step" in plan_after(plait, source, "roll-loops")
    x = np.random.default_rng(seed).standard_normal((37, 4, 4), np.float32)
    assert_agrees_with_the_graph(plait, source, {"x": x})
