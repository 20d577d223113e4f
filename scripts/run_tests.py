"""Runs the unit tests and the end-to-end tests of a finished build, and ends with their totals."""

import argparse
import os
import re
import subprocess
import sys
from dataclasses import dataclass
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


def run_end_to_end_tests() -> Totals:
    report = BUILD / "pytest.xml"
    report.unlink(missing_ok=True)
    command = [sys.executable, "-m", "pytest", "--quiet", "-rfEs", f"--junitxml={report}"]
    status = subprocess.run(command, cwd=ROOT, check=False).returncode
    cases = ElementTree.parse(report).iter("testcase") if report.exists() else []
    outcomes = [{child.tag for child in case} & {"failure", "error", "skipped"} for case in cases]
    return totals_of(status, len(outcomes), outcomes.count(set()), outcomes.count({"skipped"}))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-skips", action="store_true", help="fail if any test is skipped")
    parser.add_argument("--cc", help="the C compiler for generated code, if not the one that built Plait")
    options = parser.parse_args()
    if options.cc:
        os.environ["CC"] = options.cc
    # LeakSanitizer misjudges the thread-local storage of LLVM's OpenMP, when loaded late, and crashes.
    os.environ["ASAN_OPTIONS"] = f"intercept_tls_get_addr=0:{os.environ.get('ASAN_OPTIONS', '')}"

    unit, whole = run_unit_tests(), run_end_to_end_tests()
    total = Totals(unit.passed + whole.passed, unit.failed + whole.failed, unit.skipped + whole.skipped)
    print(f"\nUnit tests:       {unit}\nEnd-to-end tests: {whole}\nTotal:            {total}", flush=True)
    if total.skipped and options.no_skips:
        print("error: no test may be skipped in this run", file=sys.stderr)
        return 1
    return 1 if total.failed else 0


if __name__ == "__main__":
    sys.exit(main())
