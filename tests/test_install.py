"""The installed command, library, header, and the files by which other builds find them."""

import os
import re
import shlex
import subprocess

import pytest

from conftest import BUILD, ROOT, require_tool

PROGRAM = r"""
#include <plait/plait.h>
#include <stdio.h>
#include <string.h>

int main(void) {
    const char *text = "fn twice(x: f32[B]) -> (y: f32[B]) { y[b] = 2 * x[b] }";
    float x[] = {1, 2}, y[2];
    const int64_t shape[] = {2};
    const PlaitTensor arguments[] = {{x, shape, 1, PLAIT_F32}, {y, shape, 1, PLAIT_F32}};
    PlaitSource *source = NULL;
    PlaitModule *module = NULL;
    const PlaitError *error = plait_source_from_text(NULL, text, strlen(text), &source);
    if (!error) error = plait_compile(source, NULL, &module);
    if (!error) error = plait_call(module, PLAIT_FORWARD, arguments, 2, 0);
    if (error)
        fputs(error->text, stdout);
    else
        printf("%s %g %g\n", plait_version(), y[0], y[1]);
    plait_error_free(error);
    plait_module_free(module);
    plait_source_free(source);
    return 0;
}
"""
HEADER = (ROOT / "include/plait/plait.h").read_text()
VERSION = re.search(r'#define PLAIT_VERSION "(.+)"', HEADER)[1]


def output_of(*command, **env):
    env = {name: str(value) for name, value in {**os.environ, **env}.items()}
    done = subprocess.run([str(part) for part in command], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An installation that was moved afterwards."""
    folder = tmp_path_factory.mktemp("install")
    output_of("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(scope="module")
def libraries(prefix):
    return next(prefix.rglob("libplait.so")).parent


def test_the_command_stands_alone(prefix):
    assert VERSION in output_of(prefix / "bin/plait", "--version")


def test_the_library_exports_the_api_and_nothing_else(libraries):
    symbols = output_of("nm", "--dynamic", "--defined-only", "--portability", libraries / "libplait.so")
    exported = {line.split()[0] for line in symbols.splitlines() if not line.startswith("_")}
    headers = "".join(path.read_text() for path in ROOT.glob("include/plait/*.h") if path.name != "mpi.h")
    assert exported == set(re.findall(r"^PLAIT_API [^(]*\b(plait_\w+)\(", headers, re.MULTILINE))


def test_pkg_config(libraries, tmp_path, cache_folder):
    def ask(*questions):
        tool = require_tool("pkg-config")
        return shlex.split(output_of(tool, *questions, "plait", PKG_CONFIG_PATH=libraries / "pkgconfig"))

    assert ask("--modversion") == [VERSION]
    (tmp_path / "main.c").write_text(PROGRAM)
    compiler = [*shlex.split(os.environ.get("CC") or "cc"), "-std=c99", "-pedantic", "-Wall", "-Werror"]
    output_of(*compiler, tmp_path / "main.c", "-o", tmp_path / "main", *ask("--cflags", "--libs"))
    printed = output_of(tmp_path / "main", LD_LIBRARY_PATH=libraries, PLAIT_CACHE_DIR=cache_folder)
    assert printed == f"{VERSION} 2 4\n"


def test_cmake_package(prefix, tmp_path, cache_folder):
    (tmp_path / "main.c").write_text(PROGRAM)
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.18)\nproject(user C)\n"
        f"find_package(plait {VERSION} REQUIRED)\n"
        "add_executable(main main.c)\ntarget_link_libraries(main plait::plait)\n"
    )
    output_of("cmake", "-S", tmp_path, "-B", tmp_path / "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    output_of("cmake", "--build", tmp_path / "build")
    assert output_of(tmp_path / "build/main", PLAIT_CACHE_DIR=cache_folder) == f"{VERSION} 2 4\n"
