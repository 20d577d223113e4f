"""The scripts behind make: set-up, with a mock package manager, and the check of includes."""

import os
import shutil
import subprocess
import sys

import pytest

from conftest import ROOT


@pytest.fixture
def setup(tmp_path):
    """Runs the script on a machine whose compiler finds no zlib until `apt-get` has done what it is given."""

    def run(on_install):
        tools = {
            "cc": f'case "$*" in *-lz*) test -e "{tmp_path}/zlib" ;; esac',
            "apt-get": f'cd "{tmp_path}"; echo "$*" >>calls; if [ "$1" = install ]; then {on_install}; fi',
            "sudo": '"$@"',
        }
        for name, script in tools.items():
            (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
            (tmp_path / name).chmod(0o755)
        env = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
        return subprocess.run([ROOT / "scripts/setup.sh", "build"], env=env, capture_output=True, text=True)

    return run


def test_only_what_is_missing_is_installed_and_only_once(setup, tmp_path):
    assert setup("touch zlib").returncode == setup("touch zlib").returncode == 0
    calls = (tmp_path / "calls").read_text().splitlines()
    assert calls == ["update -qq", "install -y --no-install-recommends zlib1g-dev"]


def test_what_cannot_be_installed_is_named(setup):
    done = setup("exit 100")
    assert done.returncode == 3
    assert "lacks zlib" in done.stderr and "zlib1g-dev" in done.stderr


@pytest.mark.parametrize(
    "folder, header, allowed",
    [("ir", "base/vec.h", True), ("ir", "driver/native.h", False), ("plan", "tensor/passes.h", False)],
)
def test_includes_point_down(tmp_path, folder, header, allowed):
    scripts = shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    (tmp_path / "src" / folder).mkdir(parents=True)
    (tmp_path / "src" / folder / "a.c").write_text(f'#include "{header}"\n')
    done = subprocess.run([sys.executable, scripts / "check_includes.py"], capture_output=True, text=True)
    assert (done.returncode == 0, "a.c:1: error" not in done.stderr) == (allowed, allowed)
