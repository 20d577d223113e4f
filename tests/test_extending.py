"""The examples of a program's own pass and own target, built against the public header and run."""

import runpy
import subprocess

import numpy as np
import pytest

from conftest import ROOT
from test_cli import build_example

LANGUAGES = [("cc", "c"), ("c++", "c++")]


@pytest.mark.parametrize("name", ["own_pass", "own_target"])
def test_the_examples_are_short(name):
    assert len((ROOT / "examples" / f"{name}.c").read_text().splitlines()) < 150


@pytest.mark.parametrize(("compiler", "language"), LANGUAGES)
def test_an_own_pass_runs_where_it_is_placed(plait, compiler, language):
    program = build_example(plait, "own_pass", compiler, language)
    done = subprocess.run([program], env=plait.env, capture_output=True, text=True, check=True)
    count, values, passes = done.stdout.splitlines()
    assert count == "divisions replaced: 1"
    assert 3 / 10 != 3 * 0.1 and values == f"a tenth of 3: {3 / 10:.17g}, then {3 * 0.1:.17g}"
    assert " inline use-reciprocals form-fma " in passes and passes.count("form-fma") == 1


def generate_python(plait, source, compiler="cc", language="c"):
    program = build_example(plait, "own_target", compiler, language)
    command = [program, plait.write(source), plait.folder / "out"]
    return subprocess.run(command, env=plait.env, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(("compiler", "language"), LANGUAGES)
def test_an_own_target_agrees_with_the_interpreter(plait, compiler, language):
    source = """fn gate(x: f32[B, 40], w: f32[3, 40]) -> (y: f32[B, 3], total: f32[3]) {
        z[b, h] = sum[c](x[b, c] * w[h, c])
        top[b] = max[h](z[b, h])
        y[b, h] = exp(z[b, h] - top[b]) / sum[k](exp(z[b, k] - top[b]))
        total[h] = sum[b](y[b, h])
    }"""
    done = generate_python(plait, source, compiler, language)
    assert done.returncode == 0, done.stderr
    random = np.random.default_rng(0)
    inputs = {"x": random.random((21, 40), np.float32), "w": random.random((3, 40), np.float32)}
    expected = plait.run(source, inputs, target="interp")
    results = {name: np.full_like(array, np.nan) for name, array in expected.items()}
    runpy.run_path(str(plait.folder / "out" / "program.py"))["run"]({"B": 21, **inputs, **results})
    for name, array in expected.items():
        np.testing.assert_allclose(results[name], array, rtol=1e-4)


def test_an_own_target_refuses_at_the_source_line(plait):
    done = generate_python(plait, "fn f(x: f32[B]) -> (y: f32[B]) {\n    y[b] = erf(x[b])\n}")
    assert done.returncode == 1 and ":2:5: error: the Python target has no 'erf'" in done.stderr
    assert not (plait.folder / "out").exists()
