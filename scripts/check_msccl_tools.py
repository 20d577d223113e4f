"""Runs the examples and the language tests of a checkout of msccl-tools, unchanged, on Plait's build.

PLAIT_MSCCL_TOOLS names the checkout. PLAIT_CORPUS names a folder with msccl/examples.tsv, the runs and what
msccl-tools makes of them, beside a folder with an independent checker, checks/xmlcheck.py.
"""

from __future__ import annotations

import csv
import os
import re
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("PLAIT_BUILD_DIR") or ROOT / "build").resolve()
ENVIRONMENT = {**os.environ, "PYTHONPATH": str(BUILD / "python"), "PYTHONDONTWRITEBYTECODE": "1"}

# It passes the check of msccl-tools only because that overlooks that its output is its input.
WRONG_IN_PLACE = "examples/mscclang/alltonext_forward.py"
READS_PRIVATE_STRUCTURES = "test_program_order"

PROGRAM_DRIVER = """
import runpy
from msccl.language.collectives import *
from msccl.topologies import fully_connected
globals().update({load})
collective = {collective}
topology = fully_connected(collective.num_ranks)
with MSCCLProgram("program", topology, collective, {instances}, "{protocol}", ThreadblockPolicy.{policy}):
    {call}
    XML()
"""

Row = dict[str, str]


class Mismatch(Exception):
    pass


def require(condition: object, problem: str) -> None:
    if not condition:
        raise Mismatch(problem)


def run(checkout: Path, *arguments: str, stdin: str = "") -> subprocess.CompletedProcess[str]:
    """In the checkout, where its own msccl would be found if Plait did not take its place."""
    command = [sys.executable, "-m", "plait.msccl", *arguments]
    return subprocess.run(command, cwd=checkout, env=ENVIRONMENT, input=stdin, capture_output=True, text=True)


def two_runs(checkout: Path, row: Row) -> list[subprocess.CompletedProcess[str]]:
    """Of a script. For a module of msccl.programs, one is of the checkout's file and one of Plait's own."""
    if not row["script"].startswith("msccl/"):
        return [run(checkout, row["script"], *row["arguments"].split()) for _ in range(2)]
    call, collective, settings = row["arguments"].split("; ")
    instances, protocol, policy = settings.removeprefix("instances=").split()
    module = row["script"].removesuffix(".py").replace("/", ".")
    loads = [f"runpy.run_path({row['script']!r})", f"vars(__import__({module!r}, fromlist=['*']))"]
    fields = {"collective": collective, "instances": instances, "protocol": protocol, "policy": policy}
    return [run(checkout, "-", stdin=PROGRAM_DRIVER.format(load=load, call=call, **fields)) for load in loads]


def outside_verdict(checker: Path, document: str) -> str:
    with tempfile.NamedTemporaryFile("w", suffix=".xml") as file:
        file.write(document)
        file.flush()
        done = subprocess.run([sys.executable, checker, "--split", file.name], capture_output=True, text=True)
    return (done.stdout + done.stderr).strip()


def check_row(checkout: Path, checker: Path, row: Row) -> str:
    first, second = two_runs(checkout, row)
    if row["works"] != "yes" or row["check"] != "True" or row["script"] == WRONG_IN_PLACE:
        reasons = re.findall(r"(?:error|Error): (.*)", first.stderr)
        require(first.returncode == 1 and reasons, f"status {first.returncode}, and says {first.stderr!r}")
        require(not first.stdout, "is wrong, but writes to stdout")
        return f"reported: {reasons[0][:100]}"
    require(first.returncode == 0, f"status {first.returncode}\n{first.stderr}")
    require(first.stdout == second.stdout, "two runs give different XML")
    documents = re.findall(r"<algo .*?</algo>", first.stdout, re.DOTALL)
    require(documents, "writes no XML")
    for document in documents:
        require((verdict := outside_verdict(checker, document)) == "ok", verdict)
    steps = max(document.count("<step ") for document in documents)
    counts = f"{steps} steps against {row['ops']}"
    was_sound = row["xml_verdict"] == row["xml_verdict_large_buffers"] == "ok"
    require(steps <= int(row["ops"]) or not was_sound, counts)
    return f"sound, {counts}{'' if was_sound else ' that are not'}"


def check_language_tests(checkout: Path) -> str:
    """Without the checkout's own options for pytest, which need plug-ins for coverage."""
    options = ["--quiet", "-o", "addopts=", "-p", "no:cacheprovider", "-k", f"not {READS_PRIVATE_STRUCTURES}"]
    done = run(checkout, "-m", "pytest", *options, "tests/test_language.py")
    require(done.returncode == 0, done.stdout + done.stderr)
    return done.stdout.splitlines()[-1]


def main() -> int:
    if not (os.environ.get("PLAIT_MSCCL_TOOLS") and os.environ.get("PLAIT_CORPUS")):
        print(f"error: set both variables. {__doc__}", file=sys.stderr)
        return 2
    checkout, corpus = (Path(os.environ[name]).resolve() for name in ("PLAIT_MSCCL_TOOLS", "PLAIT_CORPUS"))
    whose = run(checkout, "-", stdin="import msccl.language as language; print(language.__name__)")
    if whose.stdout != "plait.msccl.language\n":
        print(f"error: Plait is not what gets imported; run `make python`\n{whose.stderr}", file=sys.stderr)
        return 3
    with open(corpus / "msccl" / "examples.tsv", encoding="utf-8") as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    checker = corpus.parent / "checks" / "xmlcheck.py"
    checks = {
        f"{row['script']} {row['arguments']}": partial(check_row, checkout, checker, row) for row in rows
    }
    checks["tests/test_language.py"] = partial(check_language_tests, checkout)
    failures = 0
    for name, check in checks.items():
        try:
            print(f"ok      {name}: {check()}", flush=True)
        except Mismatch as problem:
            failures += 1
            print(f"FAILED  {name}: {problem}", flush=True)
    print(f"{len(checks) - failures} passed, {failures} failed")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
