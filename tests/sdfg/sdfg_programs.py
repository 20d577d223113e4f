"""The programs in programs/, as DaCe 1.0 and 2.0 serialise them. Without DaCe, their tests skip."""

import ast
import fcntl
import functools
import hashlib
import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = Path(__file__).resolve().parent / "programs"
VERSIONS = ("1", "2")


def listed_forms():
    """{name: its forms}, read from the programs' text, since this Python need not have DaCe."""
    forms = {}
    for path in sorted(PROGRAMS.glob("*.py")):
        for node in ast.parse(path.read_text()).body:
            for call in getattr(node, "decorator_list", [])[:1]:
                if isinstance(call, ast.Call) and ast.unparse(call.func) == "case":
                    also = [keyword.value.value for keyword in call.keywords if keyword.arg == "also"]
                    forms[node.name] = ["simplified", *"".join(also).split()]
    return forms


FORMS = listed_forms()


@dataclass(frozen=True)
class Serialised:
    sdfg: Path
    inputs: Path
    outputs: Path
    signatures: Path  # JSON: the parameters of DaCe's "init" and "program"

    def check(self, results):
        """Every array of the reference must be among the results, with its type, shape and values."""
        with np.load(self.outputs) as stored:
            for name, expected in stored.items():
                assert (results[name].dtype, results[name].shape) == (expected.dtype, expected.shape), name
                if expected.dtype.kind != "f":
                    np.testing.assert_array_equal(results[name], expected, name)
                    continue
                bound = 64 * np.finfo(expected.dtype).eps * np.abs(expected).max(initial=1)
                np.testing.assert_allclose(results[name], expected, 0, bound, False, name)


@functools.cache
def find_dace(version):
    command = [ROOT / "scripts" / "find_dace.sh", version]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False).stdout.strip()


def dace_python(version):
    """A Python with that major version of DaCe, "1" or "2". Skips the test if there is none."""
    reason = f"needs DaCe {version}: run `scripts/setup.sh dace`, or set PLAIT_DACE{version}_PYTHON"
    return find_dace(version) or pytest.skip(reason)


def run_with_dace(version, *arguments, folder, env=None):
    """DaCe keeps its settings and its cache in the folder, and runs without the sanitizers' variables."""
    own = {"DACE_CONFIG": str(folder / "dace.conf"), "PYTHONHASHSEED": "0", "PYTHONDONTWRITEBYTECODE": "1"}
    kept = {name: value for name, value in os.environ.items() if name not in ("LD_PRELOAD", "CC", "CXX")}
    command = [dace_python(version), *map(str, arguments)]
    done = subprocess.run(
        command, cwd=folder, env={**kept, **own, **(env or {})}, capture_output=True, text=True, timeout=1800
    )
    assert done.returncode == 0, f"exit status {done.returncode}\n{done.stdout}{done.stderr}"
    return done


@functools.cache
def serialised_folder(version):
    """Under the top-level build folder, so that all builds share it, and named for all that it depends on."""
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(PROGRAMS.glob("*.py"))))
    release = "import importlib.metadata as m; print(m.version('dace'))"
    digest.update(subprocess.check_output([dace_python(version), "-c", release]))
    parent = ROOT / "build" / "sdfg-programs"
    folder = parent / f"dace{version}-{digest.hexdigest()[:16]}"
    parent.mkdir(parents=True, exist_ok=True)
    with open(parent / f"dace{version}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.is_dir():
            for stale in parent.glob(f"dace{version}-*"):
                shutil.rmtree(stale)
            partial = Path(tempfile.mkdtemp(prefix=f"dace{version}-", dir=parent))
            files = [f"{name}.{form}" for name, forms in FORMS.items() for form in forms]
            run_with_dace(version, PROGRAMS / "serialise.py", partial, *files, folder=partial)
            partial.rename(folder)
    return folder


def files_of(name, form, version):
    ends = (f"{form}.sdfgz", "in.npz", "out.npz", f"{form}.json")
    return Serialised(*(serialised_folder(version) / f"{name}.{end}" for end in ends))
