"""Runs the unit, end-to-end and Python tests of a finished build, and ends with their totals."""

import argparse
import os
import re
import subprocess
import sys
from dataclasses import astuple, dataclass
from pathlib import Path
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
    name: str, selection: list[str], environment: dict[str, str], python: str = sys.executable
) -> Totals:
    report = BUILD / f"{name}.xml"
    report.unlink(missing_ok=True)
    # With pytest's usual capture, a sanitizer's report would be lost with the process.
    command = [python, "-m", "pytest", "--quiet", "-rfEs", f"--junitxml={report}", *selection]
    command += ["--capture=sys"] if environment else []
    status = subprocess.run(command, cwd=ROOT, env={**os.environ, **environment}, check=False).returncode
    cases = ElementTree.parse(report).iter("testcase") if report.exists() else []
    outcomes = [{child.tag for child in case} & {"failure", "error", "skipped"} for case in cases]
    return totals_of(status, len(outcomes), outcomes.count(set()), outcomes.count({"skipped"}))


def run_pytorch_tests() -> Totals:
    """In a Python without PyTorch they are skipped, each file with its reason."""
    found = subprocess.run(
        [ROOT / "scripts" / "find_torch.sh", "pytest"], stdout=subprocess.PIPE, text=True, check=False
    )
    environment = extension_environment()
    selection = ["tests/pytorch", *(["-m", "sanitize"] if environment else [])]
    return run_pytest("pytest-pytorch", selection, environment, found.stdout.strip() or sys.executable)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-skips", action="store_true", help="fail if any test is skipped")
    parser.add_argument("--cc", help="the C compiler for generated code, if not the one that built Plait")
    options = parser.parse_args()
    if options.cc:
        os.environ["CC"] = options.cc
    # LeakSanitizer misjudges the thread-local storage of LLVM's OpenMP, when loaded late, and crashes.
    os.environ["ASAN_OPTIONS"] = f"intercept_tls_get_addr=0:{os.environ.get('ASAN_OPTIONS', '')}"

    parts = {
        "Unit tests": run_unit_tests(),
        "End-to-end tests": run_pytest("pytest", ["--ignore=tests/python", "--ignore=tests/pytorch"], {}),
        "Python package": run_pytest("pytest-python", ["tests/python"], extension_environment()),
        "PyTorch": run_pytorch_tests(),
    }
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
