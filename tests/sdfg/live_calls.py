"""Run by a Python with DaCe: gives Plait DaCe's own objects, and holds its calls against NumPy's results."""

import pickle
import subprocess
import sys
from pathlib import Path
from unittest import TestCase

import dace
import numpy as np
from dace.codegen.codeobject import CodeObject

import plait

N, M = dace.symbol("N"), dace.symbol("M")
OFFSETS = np.arange(4.0)


@dace.program
def scale(alpha: dace.float32, a: dace.float64[N, M], b: dace.float64[M]):
    a[:] = alpha * a + b
    return a * 2, np.sum(a, axis=0)


@dace.program
def shift(a: dace.float64[4], gain: dace.float64 = 3):
    return gain * a + OFFSETS


sdfg = scale.to_sdfg()
before = sdfg.hash_sdfg()
compiled = plait.compile(sdfg)
assert compiled.sdfg is sdfg and sdfg.hash_sdfg() == before
assert compiled.argnames == ["alpha", "a", "b"]
for each, (rows, columns) in zip((compiled, pickle.loads(pickle.dumps(compiled))), ((3, 5), (40, 17))):
    a, b = np.ones((rows, columns)), np.arange(float(columns))
    doubled, sums = each(0.5, a, b=b, N=rows)
    assert (a == 0.5 + b).all() and (doubled == 2 * a).all() and (sums == a.sum(axis=0)).all()

pinned = plait.compile(sdfg, M=5)
assert pinned(1, np.ones((2, 5)), np.ones(5))[1].tolist() == [4] * 5
with TestCase().assertRaisesRegex(plait.InputError, r"M = 5 from plait\.compile"):
    pinned(1, np.ones((2, 6)), np.ones(6))

program = plait.compile(shift)
OFFSETS[0] = 10
assert program(np.ones(4)).tolist() == [13, 4, 5, 6]
with TestCase().assertRaisesRegex(TypeError, "default value of 'gain'"):
    program(np.ones(4), gain=1)

if hasattr(dace, "bfloat16"):

    @dace.program
    def accumulate(a: dace.bfloat16[N], b: dace.bfloat16[N]):
        b[:] = a + b
        return np.copy(a)

    threes, fours = np.full(5, 3, dace.bfloat16.type), np.full(5, 4, dace.bfloat16.type)
    copied = plait.compile(accumulate)(threes, fours)
    assert copied.dtype == fours.dtype and (fours == 7).all() and (copied == 3).all()

objects = plait.dace.generate_code(sdfg)
assert objects[0].title == "Frame" and f"__program_{sdfg.name}" in "".join(each.code for each in objects)
for each in objects:
    assert all(hasattr(each, name) for name in CodeObject.__properties__)
    Path(f"{each.name}.{each.language}").write_text(each.clean_code)
sources = [f"{each.name}.{each.language}" for each in objects if each.linkable]
subprocess.run(["cc", "-fsyntax-only", "-march=native", *sources], check=True)

sdfg.save("saved.sdfgz", compress=True)
alone = "import sys, plait; plait.compile('saved.sdfgz'); assert 'dace' not in sys.modules"
subprocess.run([sys.executable, "-c", alone], check=True)
