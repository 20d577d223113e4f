"""Random programs against the interpreter and against finite differences.

PLAIT_SEEDS=START:END gives each test that range of seeds in place of its own.
"""

import os
import shlex
import subprocess

import numpy as np
import pytest
from terms import FLOATS

from conftest import BUILD, HANG_SECONDS
from programs import generate

MACHINES = ("scalar", "avx2", "avx512bf16", "neon")
TOLERANCES = {"f64": 1e-10, "f32": 1e-4}  # of the largest element, by the type that is computed in
ROUNDINGS = {"bf16": 2**-7, "f16": 2**-10}  # of each element: the two may round to neighbours
STEPS = (1e-6, 1e-7, 1e-8)  # a shorter one steps clear of a jump that the first crosses


def seeds(start, end):
    chosen = os.environ.get("PLAIT_SEEDS")
    return pytest.mark.parametrize(
        "seed", range(*map(int, chosen.split(":"))) if chosen else range(start, end)
    )


def shown(program):
    print(program)  # pytest shows this if the test fails
    return program


def assert_agrees(program, name, actual, expected, where):
    term, message = program.outputs[name], f"{name}, {where}"
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype), message
    if term.type not in FLOATS:
        np.testing.assert_array_equal(actual, expected, err_msg=message)
        return
    actual, expected = actual.astype(np.float64), expected.astype(np.float64)
    assert np.isfinite(expected).all(), message
    rtol, atol = ROUNDINGS.get(term.type, 0), TOLERANCES[program.precision] * np.abs(expected).max(initial=1)
    np.testing.assert_allclose(actual, expected, *((0, 0) if term.exact else (rtol, atol)), err_msg=message)


def assert_every_pass_keeps_the_results(plait, program, *variants):
    source, inputs, outputs = (
        plait.write(program.source),
        plait.save(program.inputs),
        plait.folder / "stages.npz",
    )
    sizes = [f"{name}={value}" for name, value in program.sizes.items()]
    expected = {}
    for flags in variants:
        command = [
            BUILD / "tests" / "unit" / "run_every_pass",
            source,
            inputs,
            outputs,
            *flags,
            *MACHINES,
            *sizes,
        ]
        done = subprocess.run(command, capture_output=True, text=True, timeout=HANG_SECONDS, check=False)
        assert done.returncode == 0, f"{flags} {done.stderr}"
        with np.load(outputs) as stages:
            for key, array in stages.items():
                stage, name = key.split("/")
                assert_agrees(program, name, array, expected.setdefault(name, array), f"{flags} {stage}")
    assert expected.keys() == program.outputs.keys()


@seeds(0, 40)
def test_every_pass_keeps_the_results(plait, seed):
    assert_every_pass_keeps_the_results(plait, shown(generate(seed, large=seed % 16 == 0)), [], ["--grad"])


@seeds(300_001, 300_025)
def test_every_pass_keeps_the_new_values_of_inout_parameters(plait, seed):
    assert_every_pass_keeps_the_results(plait, shown(generate(seed, large=seed % 16 == 0, inout=True)), [])


def assert_generated_code_agrees(plait, program, native, grad):
    compiler = os.environ.get("CC") or "cc"
    strict = f"{shlex.quote(compiler) if os.path.isfile(compiler) else compiler} -Wall -Wextra -Werror"

    def run(target, threads):
        env = {"CC": strict, "OMP_NUM_THREADS": threads, "OMP_WAIT_POLICY": "passive"}
        return plait.run(program.source, program.inputs, entry="main", target=target, grad=grad, env=env)

    expected = run("interp", 1)
    assert expected.keys() == program.outputs.keys()
    for threads in (1, 3) if native == "cpu" else (1,):
        first, second = run(native, threads), run(native, threads)
        for name in expected:
            assert_agrees(program, name, first[name], expected[name], f"{threads} threads")
            assert first[name].tobytes() == second[name].tobytes(), f"{name} varies on {threads} threads"


@seeds(100_000, 100_010)
@pytest.mark.parametrize("native", ["c", "cpu"])
def test_generated_code_agrees_with_the_interpreter(plait, native, seed):
    assert_generated_code_agrees(plait, shown(generate(seed, large=seed % 2 == 0)), native, grad=True)


@seeds(400_000, 400_004)
def test_generated_code_overwrites_inout_parameters_like_the_interpreter(plait, seed):
    assert_generated_code_agrees(plait, shown(generate(seed, large=True, inout=True)), "cpu", grad=False)


def central_difference(plait, program, name, direction, step):
    """The slope of the sum of d_RESULT * RESULT."""

    def results(distance):
        inputs = {**program.inputs, name: program.inputs[name] + distance * direction}
        return plait.run(program.source, inputs, entry="main")

    ahead, behind = results(step), results(-step)
    floats = [result for result in ahead if f"d_{result}" in program.inputs]
    return sum(np.vdot(program.inputs[f"d_{y}"], ahead[y] - behind[y]) for y in floats) / (2 * step)


@seeds(200_000, 200_080)
def test_gradients_agree_with_central_differences(plait, seed):
    program = shown(generate(seed, smooth=True))
    outputs = plait.run(program.source, program.inputs, entry="main", grad=True)
    random = np.random.default_rng(seed)
    for name in (name for name in program.inputs if f"d_{name}" in program.outputs):
        gradient = outputs[f"d_{name}"]
        direction = random.uniform(-1, 1, gradient.shape)
        slope = pytest.approx(np.vdot(gradient, direction), abs=1e-5 * max(np.linalg.norm(gradient), 0.1))
        differences = (central_difference(plait, program, name, direction, step) for step in STEPS)
        assert any(difference == slope for difference in differences), f"d_{name} gives the slope {slope}"
