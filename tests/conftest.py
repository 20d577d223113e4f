"""Fixtures that run the built command on source text and NumPy arrays, and helpers that skip.

def test_double(plait):
    source = "fn double(x: f32[B]) -> (y: f32[B]) { y[b] = 2 * x[b] }"
    assert plait.run(source, {"x": np.ones(3, np.float32)}, target="c")["y"].tolist() == [2, 2, 2]
    assert "error:" in plait.fails("check", plait.write("fn broken("), status=1)
"""

import functools
import itertools
import json
import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from mpi_support import found_mpis

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("PLAIT_BUILD_DIR") or ROOT / "build").resolve()
TARGETS = ("interp", "c", "cpu")
HANG_SECONDS = 300
CORPUS = Path(os.environ["PLAIT_CORPUS"]).resolve() if os.environ.get("PLAIT_CORPUS") else None

# The package as it was just built, ahead of any installed copy.
sys.path.insert(0, str(BUILD / "python"))


def require_tool(*names):
    """The path of the first of these programs that is installed. Skips the test if none is."""
    for name in names:
        if path := shutil.which(name):
            return path
    pytest.skip(f"needs {' or '.join(names)}")


@functools.cache
def outside_checker():
    """verdict(path, split) of a checker of MSCCL XML that is not Plait's, or None if there is none."""
    if CORPUS and (path := CORPUS.parent / "checks" / "xmlcheck.py").is_file():
        return runpy.run_path(str(path))["verdict"]
    return None


class Plait:
    """The command, run in a folder of the test's own. Sources are text or a Path."""

    def __init__(self, folder, cache):
        self.command = BUILD / "plait"
        self.folder = folder
        self.env = {**os.environ, "PLAIT_CACHE_DIR": str(cache)}
        self._numbers = itertools.count()

    def __call__(self, *arguments, env=None, **options):
        """The finished process, whatever its status. A variable set to None in `env` is removed."""
        merged = {
            name: str(value) for name, value in {**self.env, **(env or {})}.items() if value is not None
        }
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "cwd": self.folder, **options}
        command = [str(part) for part in (self.command, *arguments)]
        return subprocess.run(
            command,
            env=merged,
            encoding="utf-8",
            errors="replace",
            timeout=HANG_SECONDS,
            check=False,
            **options,
        )

    def ok(self, *arguments, **options):
        """The finished process, which must have succeeded."""
        done = self(*arguments, **options)
        assert done.returncode == 0, f"exit status {done.returncode}\n{done.stderr}"
        return done

    def fails(self, *arguments, status=1, **options):
        """The diagnostics of a command that must end with this status."""
        done = self(*arguments, **options)
        assert done.returncode == status, f"exit status {done.returncode}\n{done.stderr}"
        assert "Sanitizer" not in done.stderr and "runtime error:" not in done.stderr, done.stderr
        return done.stderr

    def json(self, *arguments, **options):
        return json.loads(self.ok(*arguments, "--json", **options).stdout)

    def write(self, source, name=None):
        """A file that holds the text or bytes. A Path is passed through."""
        if isinstance(source, Path):
            return source
        path = self.folder / (name or f"source{next(self._numbers)}.plait")
        path.write_bytes(source if isinstance(source, bytes) else source.encode())
        return path

    def save(self, arrays):
        path = self.folder / f"inputs{next(self._numbers)}.npz"
        np.savez(path, **arrays)
        return path

    def arguments(self, source, arrays=None, *flags, entry=None, target="interp", grad=False, defines=None):
        """What follows the command's name, for ok() or fails()."""
        arguments = [self.write(source), "--target", target, *flags]
        arguments += ["-i", self.save(arrays)] if arrays is not None else []
        arguments += ["-e", entry] if entry else []
        arguments += ["--grad"] if grad else []
        return arguments + [f"-D{name}={value}" for name, value in (defines or {}).items()]

    def run(self, source, arrays=None, *flags, env=None, **options):
        """The outputs of `plait run` by name, with the IR checked after each pass. See arguments()."""
        output = self.folder / f"outputs{next(self._numbers)}.npz"
        self.ok("run", *self.arguments(source, arrays, *flags, **options), "--verify", "-o", output, env=env)
        with np.load(output) as stored:
            return dict(stored)

    def run_fails(self, source, arrays=None, *flags, status=1, env=None, **options):
        """The diagnostics of a `plait run` that must end with this status."""
        return self.fails("run", *self.arguments(source, arrays, *flags, **options), status=status, env=env)


@pytest.fixture(scope="session")
def cache_folder(tmp_path_factory):
    """Shared by the whole suite, so that equal programs compile once, and never the user's own."""
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def plait(tmp_path, cache_folder):
    if not (BUILD / "plait").is_file():
        pytest.fail(f"{BUILD / 'plait'} is missing: run make, or set PLAIT_BUILD_DIR")
    return Plait(tmp_path, cache_folder)


@pytest.fixture(params=TARGETS)
def target(request):
    """Runs the test once for each target."""
    return request.param


@pytest.fixture(scope="session")
def corpus():
    """A folder of MSCCL XML with known verdicts."""
    if not (CORPUS and (CORPUS / "msccl").is_dir()):
        pytest.skip("needs PLAIT_CORPUS")
    return CORPUS / "msccl"


@pytest.fixture(scope="session")
def outside_verdict():
    return outside_checker() or pytest.skip("needs checks/xmlcheck.py beside PLAIT_CORPUS")


def pytest_itemcollected(item):
    """So that `-m "not outside"` leaves out the tests whose needs cannot be installed."""
    if {"corpus", "outside_verdict"} & set(item.fixturenames):
        item.add_marker("outside")


@pytest.fixture(params=found_mpis(BUILD) or [None], ids=lambda mpi: mpi.name if mpi else "none")
def mpi(request):
    """Runs the test once for each MPI that the build found. See mpi_support.py."""
    return request.param or pytest.skip("needs Open MPI or MPICH")
