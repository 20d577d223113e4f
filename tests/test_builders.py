"""Translation units, their objects in the cache, and the two builders."""

import os
import shlex
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from conftest import require_tool


def program(first="y[b] += x[b, c] fresh", last="2.0", heading=""):
    return f"""plait-ir 1
{heading}
module steps
sizes B
plan forward {{
    input x: f32[B, 40]
    output w: f32[B]
    temp y: f32[B]
    temp z: f32[B]
    kernel first {{ map (b < B, c < 40) {{ {first} }} }}
    kernel middle {{ map (b < B, c < 40) {{ z[b] += x[b, c] fresh }} }}
    kernel last {{ map (b < B) {{ w[b] = y[b] + z[b] * {last} }} }}
}}"""


class Rig:
    """An empty cache in an awkward place, and a compiler that lists the sources that it is given."""

    def __init__(self, plait, builder):
        self.plait = plait
        self.root = plait.folder / 'it\'s a "cache" $HOME; *'
        self.log = plait.folder / "compiled"
        self.log.touch()
        self.compiler = plait.folder / 'my "own" tool\'s; $dir' / "cc"
        self.compiler.parent.mkdir()
        self.install_compiler()
        self.temporary = plait.folder / "tmp"
        self.temporary.mkdir()
        plait.env.update(PLAIT_CACHE_DIR=self.root, CC=self.compiler, TMPDIR=self.temporary)
        plait.env.update(PLAIT_BUILDER=builder, PLAIT_UNITS="kernel")

    def install_compiler(self, first=""):
        self.compiler.write_text(
            f"#!/bin/sh\nPATH={shlex.quote(os.environ['PATH'])}\n{first}\n"
            'for word; do case "$word" in\n'
            f'*.c) basename "$word" >>{shlex.quote(str(self.log))} ;; esac; done\n'
            f'exec {os.environ.get("CC") or "cc"} "$@"\n'
        )
        self.compiler.chmod(0o755)

    def compiled(self):
        """The sources since the last call."""
        names = sorted(self.log.read_text().split())
        self.log.write_text("")
        return names

    def run(self, factor=3, env=None, **changes):
        x = np.arange(120, dtype=np.float32).reshape(3, 40)
        got = self.plait.run(program(**changes), {"x": x}, target="c", env=env)
        np.testing.assert_array_equal(got["w"], factor * x.sum(axis=1))

    def leftovers(self):
        return [*self.temporary.iterdir(), *self.root.glob("*/build-*")]


@pytest.fixture(params=["direct", "cmake"])
def rig(plait, request):
    if request.param == "cmake":
        require_tool("cmake")
    return Rig(plait, request.param)


ALL_UNITS = ["steps.c", "steps_2.c", "steps_3.c", "steps_4.c"]


@pytest.mark.parametrize("units, files", [("one", 1), ("auto", 1), ("kernel", 4), ("1", 4), ("9" * 30, 1)])
def test_the_user_chooses_the_units(plait, units, files):
    plait.ok("build", plait.write(program()), "-o", "out", "--target", "c", env={"PLAIT_UNITS": units})
    assert len(list(plait.folder.glob("out/steps*.c"))) == files


def test_a_size_gives_units_in_between(plait):
    plait.ok("build", plait.write(program()), "-o", "out", "--target", "c", env={"PLAIT_UNITS": 24})
    assert 1 < len(list(plait.folder.glob("out/steps*.c"))) < 4


def test_variables_are_numbered_within_their_unit(plait):
    """A kernel's new variables must not rename those of the next."""
    source = """fn f(x: f32[B, 64], v: f32[T, 64]) -> (y: f32[B], z: f32[T]) {
        y[b] = sum[c](%s)
        z[t] = sum[c](exp(v[t, c]) * exp(v[t, c]))
    }"""
    units = []
    for term in ("x[b, c]", "exp(x[b, c]) / (exp(x[b, c]) + 1)"):
        plait.ok("build", plait.write(source % term, "f.plait"), "-o", "out", env={"PLAIT_UNITS": "kernel"})
        units.append({path.read_text() for path in plait.folder.glob("out/f_*.c")})
    assert len(units[0]) == 2 and len(units[0] & units[1]) == 1


@pytest.mark.parametrize(
    "variable, value",
    [("PLAIT_UNITS", "0"), ("PLAIT_UNITS", "-3"), ("PLAIT_UNITS", "2 k"), ("PLAIT_BUILDER", "make")],
)
def test_a_bad_choice_is_named(plait, variable, value):
    message = plait.run_fails(program(), target="c", status=2, env={variable: value})
    assert variable in message and f"'{value}'" in message


def test_changing_one_kernel_compiles_one_unit(rig):
    rig.run()
    assert rig.compiled() == ALL_UNITS
    rig.run(4, last="3.0", heading="# lines\n# that move\n# all others")
    assert rig.compiled() == ["steps_4.c"]
    rig.run(4, first="y[b] += x[b, c] * 2.0 fresh")
    assert rig.compiled() == ["steps_2.c"]
    assert not rig.leftovers()


def test_the_builders_share_objects_and_rebuild_damaged_ones(plait):
    require_tool("cmake")
    rig = Rig(plait, "cmake")
    rig.run()
    rig.compiled()
    for library in rig.root.glob("*/*.so"):
        library.unlink()
    damaged = next(rig.root.glob("*/*.o"))
    damaged.write_bytes(damaged.read_bytes()[1:])
    rig.run(env={"PLAIT_BUILDER": "direct"})
    assert len(rig.compiled()) == 1


def test_objects_count_towards_the_limit(plait):
    rig = Rig(plait, "direct")
    rig.run(env={"PLAIT_CACHE_MAX_MB": 0})
    assert [path.name for path in rig.root.glob("*/*")] == ["locks"]


def test_builds_at_once_share_and_evict_objects(rig):
    def run(factor):
        rig.run(1 + factor, last=f"{factor}.0", env={"PLAIT_CACHE_MAX_MB": 0.02})

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(run, [2, 3, 3]))
    assert not rig.leftovers()


def test_a_broken_compiler_is_reported_alike(rig):
    rig.install_compiler("echo broken >&2; exit 1")
    message = rig.plait.run_fails(program(), target="c", status=3)
    assert "cannot build even an empty library" in message and "broken" in message
    assert not rig.leftovers()


def test_a_warning_is_a_note_without_the_builders_chatter(rig):
    rig.install_compiler("case \"$*\" in *-shared*) echo 'warning: mind the gap' >&2 ;; esac")
    done = rig.plait.ok("run", rig.plait.write(program()), "--target", "c", env={"PLAIT_UNITS": "one"})
    assert done.stderr.rstrip().endswith("compiler warned:\nwarning: mind the gap")


def test_cmake_that_is_missing_or_broken(plait):
    rig = Rig(plait, "cmake")
    tools = plait.folder / "tools"
    tools.mkdir()
    assert "needs cmake" in plait.run_fails(program(), target="c", status=3, env={"PATH": tools})
    for name in ("cmake", "make"):
        (tools / name).write_text("#!/bin/sh\necho out of order; exit 1\n")
        (tools / name).chmod(0o755)
    message = plait.run_fails(program(), target="c", status=3, env={"PATH": tools, "PLAIT_UNITS": "one"})
    assert "CMake failed" in message and "out of order" in message
    assert not rig.leftovers()


def test_kernels_on_the_cores_run_from_units_of_their_own(plait):
    source = "fn f(x: f32[B, 64]) -> (y: f32[B, 64]) { y[b, c] = 2 * x[b, c] }"
    x = np.arange(640, dtype=np.float32).reshape(10, 64)
    np.testing.assert_array_equal(plait.run(source, {"x": x}, "--units", "kernel", target="cpu")["y"], 2 * x)
