"""The library of algorithms through the command, with its XML judged by a checker that is not Plait's."""

import re

import pytest

from conftest import ROOT

LIBRARY = ROOT / "lib" / "collectives.plait"
KINDS = dict(re.findall(r"^collective (\w+)\(.*\):\s+(\w+)\(", LIBRARY.read_text(), re.MULTILINE))
ROOTED = ("broadcast", "reduce", "gather", "scatter")


def test_the_command_proves_every_algorithm(plait):
    lines = plait.ok("check", LIBRARY, "-n", 7, "--root", 5).stdout.splitlines()
    assert lines[0].split()[0] == "ok"
    assert [line.split()[0] for line in lines[1:] if "proved" in line] == list(KINDS)


@pytest.mark.parametrize("protocol", ["Simple", "LL", "LL128"])
@pytest.mark.parametrize("name", [name for name, kind in KINDS.items() if kind not in ROOTED])
def test_the_outside_checker_accepts(plait, outside_verdict, name, protocol):
    for ranks, instances in [(1, 1), (2, 1), (3, 2), (5, 1), (8, 2), (12, 1), (16, 1)]:
        for inplace in ("true", "false"):
            flags = ["-n", ranks, f"-Dinplace={inplace}", "--protocol", protocol, "--instances", instances]
            plait.ok("build", LIBRARY, "-e", name, *flags, "--target", "msccl", "-o", "out")
            assert outside_verdict(str(plait.folder / "out" / f"{name}.xml"), split=True) == "ok", flags


def test_a_collective_uses_procedures_of_a_file_and_of_the_library(plait):
    plait.write("proc backwards() { return reversed(0..ranks) }", "orders.plait")
    source = """
        import collectives
        import "orders.plait"
        collective c: allgather {
            print("ring:", orders.backwards())
            for i in 0..ranks { pass_around(backwards(), chunk(i, input, 0).copy(i, output, i)) }
        }"""
    done = plait.ok("check", plait.write(source), "-n", 3)
    assert done.stdout.split()[0] == "ok"
    assert ":5:13: note: ring: [2, 1, 0]" in done.stderr


def test_a_name_in_two_imports_must_be_qualified(plait):
    plait.write("proc peers(rank) { return [] }", "mine.plait")
    source = 'import collectives\nimport "mine.plait"\ncollective c: allreduce { x = peers(0) }'
    assert "write 'mine.peers'" in plait.fails("check", plait.write(source), "-n", 1)


def test_a_requirement_explains_itself(plait):
    error = plait.fails("check", LIBRARY, "-e", "hierarchical_allreduce", "-n", 6, "-Dper_node=4")
    assert "cannot run on 6 ranks: they do not make whole nodes of 4" in error


def test_threadblocks_pair_up_until_every_wait_can_name_its_target(plait):
    plait.ok(
        "build", LIBRARY, "-e", "allpairs_two_phase_allreduce", "-n", 128, "--target", "msccl", "-o", "out"
    )
    waits = re.findall(
        r'depid="(\d+)"', (plait.folder / "out" / "allpairs_two_phase_allreduce.xml").read_text()
    )
    assert 100 < max(map(int, waits)) <= 127
