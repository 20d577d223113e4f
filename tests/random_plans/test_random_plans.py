"""Random general plans: every pass, and the generated code, against the interpreter.

PLAIT_SEEDS=START:END gives each test that range of seeds in place of its own.
"""

import os
import re
import subprocess

import numpy as np
import pytest
from plan_expressions import WRITTEN
from plans import generate

from conftest import BUILD, HANG_SECONDS

TOLERANCE = 1e-9  # of the largest element of any result


def seeds(start, end):
    chosen = os.environ.get("PLAIT_SEEDS")
    return pytest.mark.parametrize(
        "seed", range(*map(int, chosen.split(":"))) if chosen else range(start, end)
    )


def plan_with_finite_results(plait, seed, large):
    """The first plan from that seed on whose recurrences stay in range, and the interpreter's results."""
    while True:
        plan = generate(seed, large)
        print(plan)  # pytest shows this if the test fails
        expected = plait.run(plan.source, plan.inputs)
        if plan.exact or all((np.abs(array) < 1e12).all() for array in expected.values()):
            assert expected.keys() == WRITTEN.keys()
            return plan, expected
        seed += 1 << 32


def assert_agrees(plan, name, actual, expected, where):
    if plan.exact:
        np.testing.assert_array_equal(actual, expected[name], err_msg=f"{name}, {where}")
        return
    largest = max(np.abs(array).max() for array in expected.values())
    np.testing.assert_allclose(actual, expected[name], 0, TOLERANCE * largest, err_msg=f"{name}, {where}")


@seeds(0, 100)
def test_every_pass_keeps_the_results(plait, seed):
    plan, expected = plan_with_finite_results(plait, seed, large=False)
    outputs = plait.folder / "stages.npz"
    command = [BUILD / "tests" / "unit" / "run_every_pass", plait.write(plan.source), plait.save(plan.inputs)]
    command += [outputs, "avx2" if seed % 4 else "scalar", *(f"{n}={v}" for n, v in plan.sizes.items())]
    done = subprocess.run(command, capture_output=True, text=True, timeout=HANG_SECONDS, check=False)
    assert done.returncode == 0, done.stderr
    with np.load(outputs) as stages:
        assert len(stages) >= len(expected)
        for key, array in stages.items():
            stage, name = key.split("/")
            assert_agrees(plan, name, array, expected, stage)


def with_maps_backwards(text):
    """The interpreter runs a map in order, which would hide iterations that depend on one another."""
    lines, open_maps = [], []
    for line in text.splitlines():
        indent = len(line) - len(line.lstrip())
        open_maps = [(depth, axes) for depth, axes in open_maps if depth < indent]
        head = re.match(r" *map \((.*)\)", line)
        for _, axes in reversed(open_maps):
            for name, extent in axes:
                line = re.sub(rf"\b{name}\b", f"(({extent}) - 1 - {name})", line)
        if head:
            open_maps.append((indent, re.findall(r"(?:^|, )(\w+) < (.*?)(?=, \w+ < |$)", head[1])))
        lines.append(line)
    return "\n".join(lines)


@seeds(200_000, 200_100)
def test_the_iterations_of_maps_may_run_in_any_order(plait, seed):
    plan, expected = plan_with_finite_results(plait, seed, large=False)
    text = plait.ok("opt", plait.write(plan.source), "--target", "c", "--until", "forward-copies").stdout
    for name, array in plait.run(with_maps_backwards(text), plan.inputs).items():
        assert_agrees(plan, name, array, expected, "backwards")


def own_machine(plait):
    text = plait.ok(
        "opt", plait.write("fn f(x: f32[4]) -> (y: f32[4]) { y[i] = x[i] }"), "--until", "validate"
    )
    return re.search(r"^machine (\w+)", text.stdout, re.MULTILINE)[1]


@seeds(100_000, 100_009)
def test_generated_code_agrees_with_the_interpreter(plait, seed):
    plan, expected = plan_with_finite_results(plait, seed, large=seed % 3 == 0)
    env = {"OMP_NUM_THREADS": 3, "OMP_WAIT_POLICY": "passive"}
    target = "c" if seed % 3 == 1 else "cpu"
    source = (
        plan.source
        if target == "c"
        else plan.source.replace("\n\n", f"\nmachine {own_machine(plait)}\n\n", 1)
    )
    first, second = (plait.run(source, plan.inputs, target=target, env=env) for _ in range(2))
    for name in expected:
        assert_agrees(plan, name, first[name], expected, target)
        assert first[name].tobytes() == second[name].tobytes(), f"{name} varies from run to run"
