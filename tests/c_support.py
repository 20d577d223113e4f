"""Plans as text, and programs made of their generated code and a main of the test's own."""

import os
import shlex
import subprocess
import textwrap

import numpy as np

from conftest import require_tool

WARNINGS = ["-Wall", "-Wextra", "-Wshadow", "-Werror", "-Wno-psabi"]


def plan(body, head="sizes N", tail=""):
    function = f"plan forward {{\n{textwrap.dedent(body)}\n}}"
    return f"plait-ir 1\nmodule f\nmachine generic\n{head}\n\n{function}\n{tail}"


def for_target(text, target):
    return text.replace("machine generic", "machine scalar") if target == "c" else text


def scheduled(body, head="sizes N", tail=""):
    """A plan that only the passes on memory will change."""
    return plan(body, head + '\nstage "assign-streams"', tail)


def shell(*command, **options):
    done = subprocess.run([str(c) for c in command], capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def build(plait, text, *flags, target="cpu"):
    folder = plait.folder / f"built_{target}"
    plait.ok(
        "build", plait.write(for_target(text, target)), "-o", folder, "--target", target, "--verify", *flags
    )
    return folder


def library_sources(folder):
    return sorted(folder.glob("f*.c"))


def quiet_code(plait, text):
    """The generated C, of which neither compiler may warn."""
    folder = build(plait, text)
    for name in ("gcc", "clang"):
        flags = ["-std=c11", "-O1", "-pedantic", "-fopenmp", *WARNINGS]
        shell(require_tool(name), *flags, "-c", *library_sources(folder), cwd=folder)
    return (folder / "f.c").read_text()


def program(folder, main, *flags):
    """The generated code and that main as a program, with the sanitizers if the suite has them."""
    cc = shlex.split(os.environ.get("CC") or require_tool("cc"))
    (folder / "own_main.c").write_text(textwrap.dedent(main))
    cpp = sorted(folder.glob("*.cpp"))
    for path in cpp:
        shell(*cc, "-std=c++17", "-fopenmp", *WARNINGS, "-c", path, cwd=folder)
    objects = [*(path.with_suffix(".o") for path in cpp), *(["-lstdc++"] if cpp else [])]
    sources = ["own_main.c", *library_sources(folder)]
    shell(*cc, "-std=c11", "-fopenmp", *sources, *objects, *flags, "-o", "program", "-lm", cwd=folder)
    return folder / "program"


def agrees(plait, text, arrays=None, targets=("c", "cpu"), **defines):
    """The interpreter's results, which the targets must give too."""
    want = plait.run(text, arrays, "--threads", "3", defines=defines)
    assert want and all(np.isfinite(array).all() for array in want.values())
    for target in targets:
        got = plait.run(for_target(text, target), arrays, "--threads", "3", target=target, defines=defines)
        for name, array in want.items():
            np.testing.assert_allclose(got[name], array, rtol=1e-12, err_msg=f"{name} on {target}")
    return want
