"""Runs the unit, end-to-end, Python and PyTorch tests of a finished build, and ends with their totals."""

from __future__ import annotations

import argparse
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import IO
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("PLAIT_BUILD_DIR") or ROOT / "build").resolve()


@dataclass
class Totals:
    passed: int
    failed: int
    skipped: int

    def __str__(self) -> str:
        return f"{self.passed} passed, {self.failed} failed, {self.skipped} skipped"


def totals_of(status: int, started: int, passed: int, skipped: int) -> Totals:
    """A run that went wrong outside any test, as with a leak or with no tests at all, fails too."""
    failed = max(started - passed - skipped, int(status != 0 or started == 0))
    return Totals(passed, failed, skipped)


def run_unit_tests() -> Totals:
    """ctest counts programs, so the tests in them are counted from cmocka's lines in its log."""
    log = BUILD / "Testing" / "Temporary" / "LastTest.log"
    log.unlink(missing_ok=True)
    command = ["ctest", "--output-on-failure", "--timeout", "600", "--parallel", str(os.cpu_count() or 1)]
    status = subprocess.run(command, cwd=BUILD, check=False).returncode
    text = log.read_text(errors="replace") if log.exists() else ""
    skipped = sum(int(count) for count in re.findall(r"\[  SKIPPED \] (?:\S+: )?(\d+) test\(s\)", text))
    return totals_of(status, text.count("[ RUN      ]"), text.count("[       OK ]"), skipped)


def extension_environment() -> dict[str, str]:
    """Under ASan, Python's own leaks would drown the extension's, and its allocator would hide misuse."""
    if not (preload := (BUILD / "python" / "preload.txt").read_text().strip()):
        return {}
    options = f"{os.environ['ASAN_OPTIONS']}:detect_leaks=0"
    return {"LD_PRELOAD": preload, "ASAN_OPTIONS": options, "PYTHONMALLOC": "malloc"}


def run_pytest(
    name: str,
    selection: list[str],
    environment: dict[str, str],
    log: IO[str] | None = None,
    python: str = sys.executable,
) -> Totals:
    report = BUILD / f"{name}.xml"
    report.unlink(missing_ok=True)
    # With pytest's usual capture, a sanitizer's report would be lost with the process.
    command = [python, "-m", "pytest", "--quiet", "-rfEs", f"--junitxml={report}", *selection]
    command += ["--capture=sys"] if environment else []
    environment = {**os.environ, **environment}
    status = subprocess.run(
        command, cwd=ROOT, env=environment, stdout=log, stderr=log, check=False
    ).returncode
    cases = ElementTree.parse(report).iter("testcase") if report.exists() else []
    outcomes = [{child.tag for child in case} & {"failure", "error", "skipped"} for case in cases]
    return totals_of(status, len(outcomes), outcomes.count(set()), outcomes.count({"skipped"}))


def torch_python() -> str:
    """One with all that the tests need, if any has. Without PyTorch, each file is skipped and says why."""
    for modules in (["pytest", "hypothesis", "transformers", "ml_dtypes"], ["pytest", "numpy"]):
        command = [str(ROOT / "scripts" / "find_torch.sh"), *modules]
        if found := subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False).stdout.strip():
            return found
    return sys.executable


def run_package_tests(log: IO[str]) -> dict[str, Totals]:
    environment = extension_environment()
    selection = ["tests/pytorch", "--show-capture=stderr", *(["-m", "sanitize"] if environment else [])]
    parts = {"Python package": run_pytest("pytest-python", ["tests/python"], environment, log)}
    if environment:  # ASan passes on C++ exceptions only if their library is there when it starts
        environment["LD_PRELOAD"] += " libstdc++.so.6"
    return {**parts, "PyTorch": run_pytest("pytest-pytorch", selection, environment, log, torch_python())}


def run_all() -> dict[str, Totals]:
    """A run of pytest keeps about one core busy, so the package's goes on beside the command's. The tests of
    the communicator and of MPI run alone: they have deadlines, and look for leftovers in /dev/shm."""
    alone = ["tests/comm", "tests/mpi"]
    others = [f"--ignore={folder}" for folder in (*alone, "tests/python", "tests/pytorch")]
    parts = {"Unit tests": run_unit_tests(), "Communicator": run_pytest("pytest-comm", alone, {})}
    with open(BUILD / "pytest-package.log", "w+", errors="replace") as log, ThreadPoolExecutor(1) as pool:
        package = pool.submit(run_package_tests, log)
        parts["End-to-end tests"] = run_pytest("pytest", others, {})
        print(f"\nThe package's tests, from {log.name}:", flush=True)
        parts.update(package.result())
        log.seek(0)
        print(log.read())
    return parts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-skips", action="store_true", help="fail if any test is skipped")
    parser.add_argument("--cc", help="the C compiler for generated code, if not the one that built Plait")
    options = parser.parse_args()
    if options.cc:
        os.environ["CC"] = options.cc
    # LeakSanitizer misjudges the thread-local storage of LLVM's OpenMP, when loaded late, and crashes.
    os.environ["ASAN_OPTIONS"] = f"intercept_tls_get_addr=0:{os.environ.get('ASAN_OPTIONS', '')}"

    # Idle workers that spin would take the cores from the tests beside them.
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")

    parts = run_all()
    total = Totals(*map(sum, zip(*map(astuple, parts.values()))))
    print()
    for name, totals in {**parts, "Total": total}.items():
        print(f"{name + ':':18}{totals}", flush=True)
    if total.skipped and options.no_skips:
        print("error: no test may be skipped in this run", file=sys.stderr)
        return 1
    return 1 if total.failed else 0


if __name__ == "__main__":
    sys.exit(main())
