"""The C compiler and the cache of what it builds, as the command uses them."""

import os
import shlex
import shutil
import stat
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from conftest import require_tool

SOURCE = "fn scale(x: f32[B], by = 2.0) -> (y: f32[B]) { y[b] = by * x[b] }"
NOBODY = 65534


class Rig:
    """An empty cache, and a compiler that counts the libraries that it links."""

    def __init__(self, plait):
        self.plait = plait
        self.source = plait.write(SOURCE)
        self.root = plait.folder / 'it\'s a "cache" $HOME; *'
        self.private = self.root / f"user-{os.geteuid()}"
        self.log = plait.folder / "links"
        self.log.touch()
        self.compiler = plait.folder / "my tools" / "cc"
        self.compiler.parent.mkdir()
        self.install_compiler()
        (plait.folder / "tmp").mkdir()
        plait.env.update(PLAIT_CACHE_DIR=self.root, CC=self.compiler, TMPDIR=plait.folder / "tmp")

    def install_compiler(self, first=""):
        self.compiler.write_text(
            f"#!/bin/sh\nPATH={shlex.quote(os.environ['PATH'])}\n{first}\n"
            f'case "$*" in *-shared*) echo >>{shlex.quote(str(self.log))} ;; esac\n'
            f'exec {os.environ.get("CC") or "cc"} "$@"\n'
        )
        self.compiler.chmod(0o755)

    @property
    def builds(self):
        return len(self.log.read_text())

    def entries(self):
        return set(self.private.glob("*.so"))

    def run(self, by=2, rows=3, target="c", **env):
        """Checks the result, and returns the diagnostics."""
        x = np.arange(rows, dtype=np.float32)
        inputs = self.plait.save({"x": x})
        output = inputs.with_suffix(".out.npz")
        flags = ["--target", target, f"-Dby={by}", "-i", inputs, "-o", output]
        done = self.plait.ok("run", self.source, *flags, env=env)
        with np.load(output) as stored:
            np.testing.assert_array_equal(stored["y"], by * x)
        return done.stderr

    def new_entry(self, **options):
        before = self.entries()
        self.run(**options)
        (entry,) = self.entries() - before
        return entry

    def fails(self, status=3, target="c", **env):
        return self.plait.run_fails(self.source, target=target, status=status, env=env)

    def assert_runs_without_cache(self, cause, **env):
        notes = self.run(**env)
        assert "note: compiled without the cache" in notes and cause in notes
        assert not list((self.plait.folder / "tmp").iterdir())


@pytest.fixture
def rig(plait):
    return Rig(plait)


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_a_new_batch_size_hits_and_a_new_constant_misses(rig):
    assert rig.run() == ""
    rig.run(rows=1000)
    assert rig.builds == 1
    rig.run(by=3)
    assert rig.builds == 2
    assert {path.name for path in set(rig.private.iterdir()) - rig.entries()} == {"locks"}


def test_another_compiler_or_its_arguments_miss(rig):
    rig.run()
    rig.install_compiler("# a newer release")
    rig.run()
    rig.run(CC=f"'{rig.compiler}' -DEXTRA")
    assert rig.builds == 3


def test_the_compiler_behind_a_launcher_is_in_the_key(rig):
    launched = f"env {shlex.quote(str(rig.compiler))}"
    rig.run(CC=launched)
    rig.run(CC=launched)
    rig.install_compiler("# a newer release")
    rig.run(CC=launched)
    assert rig.builds == 2


def test_one_of_sixteen_processes_builds(rig):
    with ThreadPoolExecutor(16) as pool:
        assert set(pool.map(lambda _: rig.run(target="cpu"), range(16))) == {""}
    assert rig.builds == 1


def test_processes_that_evict_each_other_all_succeed(rig):
    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(lambda each: rig.run(by=2 + each % 3, PLAIT_CACHE_MAX_MB=0), range(6))) == {""}


DAMAGE = {
    "emptied": lambda whole: b"",
    "truncated": lambda whole: whole[: len(whole) // 2],
    "extended": lambda whole: whole + b"\0",
    "one bit": lambda whole: whole[:5000] + bytes([whole[5000] ^ 1]) + whole[5001:],
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_entry_is_rebuilt(rig, damage):
    entry = rig.new_entry()
    entry.write_bytes(DAMAGE[damage](entry.read_bytes()))
    assert rig.run() == rig.run() == ""
    assert rig.builds == 2


def test_an_entry_under_another_name_is_rebuilt(rig):
    shutil.copyfile(rig.new_entry(by=3), rig.new_entry(by=2))
    rig.run(by=2)
    assert rig.builds == 3


@pytest.mark.parametrize("make", [os.mkdir, os.mkfifo])
def test_what_is_in_an_entrys_way_is_replaced(rig, make):
    entry = rig.new_entry()
    entry.unlink()
    make(entry)
    assert rig.run() == ""
    assert entry.is_file()


def test_all_is_private_whatever_the_umask(rig):
    rig.plait.ok("run", rig.source, "--target", "c", umask=0)
    assert [mode(path) for path in (rig.root, rig.private, *rig.entries())] == [0o700] * 3


@pytest.mark.parametrize("permissions", [0o755, 0o1777], ids=oct)
def test_the_root_may_be_readable_or_sticky(rig, permissions):
    rig.root.mkdir()
    rig.root.chmod(permissions)
    assert rig.run() == rig.run() == ""
    assert (rig.builds, mode(rig.root), mode(rig.private)) == (1, permissions, 0o700)


def open_to_all(path):
    path.chmod(0o777)


def give_away(path):
    if os.geteuid() != 0:
        pytest.skip("needs root, to give a file to another user")
    os.chown(path, NOBODY, NOBODY)


@pytest.mark.parametrize("expose", [open_to_all, give_away])
def test_an_entry_that_others_control_is_rebuilt(rig, expose):
    entry = rig.new_entry()
    expose(entry)
    rig.run()
    assert (rig.builds, mode(entry), entry.stat().st_uid) == (2, 0o700, os.geteuid())


@pytest.mark.parametrize("expose", [open_to_all, give_away])
@pytest.mark.parametrize("depth", range(3), ids=["private", "root", "above"])
def test_a_folder_that_others_control_is_not_used(rig, expose, depth):
    folder = rig.new_entry().parents[depth]
    expose(folder)
    rig.assert_runs_without_cache(str(folder))
    assert rig.builds == 2


def test_a_cache_that_cannot_be_made_gives_a_note(rig):
    rig.root.write_text("a file in the way")
    rig.assert_runs_without_cache("Not a directory")
    rig.assert_runs_without_cache("HOME", PLAIT_CACHE_DIR=None, XDG_CACHE_HOME=None, HOME=None)


def test_a_full_cache_disk_gives_a_note(rig):
    rig.install_compiler('case "$*" in */user-*) echo "No space left on device"; exit 1 ;; esac')
    rig.assert_runs_without_cache("disk space")


def test_the_default_folder_follows_xdg(rig):
    home = rig.plait.folder / "home"
    rig.run(PLAIT_CACHE_DIR=None, HOME=home, XDG_CACHE_HOME=home / "xdg")
    assert list(home.glob("xdg/plait/*/*.so")) and not (home / ".cache").exists()
    rig.run(PLAIT_CACHE_DIR="", HOME=home, XDG_CACHE_HOME="relative")
    assert list(home.glob(".cache/plait/*/*.so"))


def test_the_least_recently_used_entry_goes_first(rig):
    first, second = rig.new_entry(by=3), rig.new_entry(by=5)
    os.utime(first, (1000, 1000))
    os.utime(second, (2000, 2000))
    rig.run(by=3)
    third = rig.new_entry(by=7, PLAIT_CACHE_MAX_MB=2.5 * first.stat().st_size / 2**20)
    assert rig.entries() == {first, third}


def test_stale_scratch_folders_are_swept(rig):
    stale, busy = rig.private / "build-stale", rig.private / "build-busy"
    for folder in (rig.root, rig.private, stale, busy):
        folder.mkdir(mode=0o700)
    (stale / "half.o").touch()
    os.utime(stale, (1000, 1000))
    rig.run()
    assert busy.exists() and not stale.exists()


@pytest.mark.parametrize("limit", ["lots", "-1", "5 GB", "nan"])
def test_a_bad_limit_is_named(rig, limit):
    assert f"PLAIT_CACHE_MAX_MB is '{limit}'" in rig.fails(status=2, PLAIT_CACHE_MAX_MB=limit)


def test_no_compiler(rig):
    assert "install gcc or clang" in rig.fails(CC=None, PATH=rig.plait.folder)
    assert "CC is 'absent-cc -O2'" in rig.fails(CC="absent-cc -O2")
    rig.run(target="interp", CC=None, PATH=rig.plait.folder)


def test_clang_is_found_when_it_is_the_only_one(rig):
    rig.compiler.rename(rig.compiler.with_name("clang"))
    rig.run(CC=None, PATH=rig.compiler.parent)
    assert rig.builds == 1


def test_clang_builds_and_its_openmp_unloads(rig):
    assert rig.run(target="cpu", rows=1 << 20, CC=require_tool("clang"), OMP_NUM_THREADS=2) == ""


def test_no_openmp(rig):
    rig.install_compiler('case "$*" in *-fopenmp*) echo "unsupported option"; exit 1 ;; esac')
    message = rig.fails(target="cpu")
    assert "has no OpenMP" in message and "libomp-dev" in message
    rig.run(target="c")


@pytest.mark.parametrize(
    "script, words",
    [("echo broken; exit 1", "broken"), ("exit 0", "cannot build"), ("kill -KILL $$", "signal 9")],
)
def test_a_broken_compiler_leaves_nothing_behind(rig, script, words):
    rig.install_compiler(script)
    assert words in rig.fails()
    assert [path.name for path in rig.private.iterdir()] == ["locks"]


def test_a_warning_is_a_note(rig):
    rig.install_compiler("echo 'warning: mind the gap' >&2")
    assert "note: the C compiler warned:\nwarning: mind the gap" in rig.run()
