"""What the tests of plait.msccl share: building programs, judging their XML, and running scripts."""

import os
import subprocess
import sys
import tempfile
import textwrap
from xml.etree import ElementTree

from conftest import BUILD, HANG_SECONDS, outside_checker
from plait.msccl import Buffer, MSCCLProgram, ThreadblockPolicy, fully_connected

INPUT, OUTPUT = Buffer.input, Buffer.output
MANUAL = ThreadblockPolicy.manual
KNOWN_OUTSIDE = ("allreduce", "allgather", "reduce_scatter", "reducescatter", "alltoall", "custom")


def new_program(collective, instances=1, **options):
    return MSCCLProgram("test", fully_connected(collective.num_ranks), collective, instances, **options)


def traced(collective, body, instances=1, **options):
    program = new_program(collective, instances, **options)
    with program:
        body()
    return program


def output_of(*command):
    """Of a program that does not load the extension, and so needs no sanitizer loaded for it."""
    env = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
    done = subprocess.run(
        list(map(str, command)), env=env, capture_output=True, text=True, timeout=HANG_SECONDS
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def sound(xml, *flags):
    """The root element of XML that, read back, is sound with one message to a chunk."""
    root = ElementTree.fromstring(xml)
    with tempfile.NamedTemporaryFile("w", suffix=".xml") as file:
        file.write(xml)
        file.flush()
        size = int(root.get("nchunksperloop")) << 24
        assert output_of(BUILD / "plait", "check", file.name, "--bytes", size, *flags).startswith("ok")
        if (verdict := outside_checker()) and root.get("coll") in KNOWN_OUTSIDE:
            assert verdict(file.name, split=True) == "ok"
    return root


def compiled(collective, body, instances=1, **options):
    """The root element of the XML of a program that must be right."""
    program = traced(collective, body, instances, **options)
    assert program.check()
    return sound(program.generate_xml())


def steps(root, rank=None, kind=None):
    gpus = [gpu for gpu in root if rank is None or gpu.get("id") == str(rank)]
    return [step.attrib for gpu in gpus for step in gpu.iter("step") if kind in (None, step.get("type"))]


def this_line():
    """How a diagnostic names the caller's line."""
    caller = sys._getframe(1)
    return f"{caller.f_code.co_filename}:{caller.f_lineno}:"


def python(folder, *arguments, env=None, **options):
    """The finished process of a Python that finds the package."""
    env = {**os.environ, "PYTHONPATH": str(BUILD / "python"), "PLAIT_BUILD_DIR": str(BUILD), **(env or {})}
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, env=env, text=True, timeout=HANG_SECONDS, **options)
    assert "Sanitizer" not in (done.stderr or "") and "runtime error:" not in (done.stderr or ""), done.stderr
    return done


def write(path, *parts):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(textwrap.dedent(part).lstrip("\n") for part in parts))
    return path
