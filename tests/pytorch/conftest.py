"""These tests import PyTorch freely: without it, each file is skipped unread.

The processes that they start find the package as it was just built, with its entry points. Compiled code is
kept in the build folder unless PLAIT_CACHE_DIR names another.
"""

import importlib.util
import os
import types
from pathlib import Path

import pytest

BUILD = Path(os.environ.get("PLAIT_BUILD_DIR") or Path(__file__).resolve().parents[2] / "build").resolve()

os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(BUILD / "python"), os.getenv("PYTHONPATH")]))
os.environ.setdefault("PLAIT_CACHE_DIR", str(BUILD / "cache"))


@pytest.mark.sanitize
@pytest.mark.skip(reason="needs PyTorch: run `scripts/setup.sh torch`, or set PLAIT_TORCH_PYTHON")
def unread():
    pass


class SkippedFile(pytest.Module):
    def _getobj(self):
        return types.ModuleType(self.path.stem)

    def collect(self):
        return [pytest.Function.from_parent(self, name="all", callobj=unread)]


def pytest_pycollect_makemodule(module_path, parent):
    return None if importlib.util.find_spec("torch") else SkippedFile.from_parent(parent, path=module_path)
