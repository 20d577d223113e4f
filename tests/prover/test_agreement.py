"""The prover against outside evidence: a corpus with known verdicts, and an independent checker.

PLAIT_MUTANTS sets how many schedules each of the seeded tests tries."""

import collections
import csv
import json
import os
import random
import xml.etree.ElementTree as ET

import pytest
from xml_schedules import mutate, random_schedule

from conftest import ROOT

MUTANTS = int(os.environ.get("PLAIT_MUTANTS", "200"))
WORDS = {"ok", "malformed", "deadlock", "race", "wrong-result"}
HUGE_CALL = 1 << 50  # every chunk is a message


def word_of(plait, path, *flags):
    done = plait("check", path, *flags)
    word = done.stdout.split(":")[0].strip()
    assert done.returncode == (word != "ok") and "Sanitizer" not in done.stderr, done.stderr
    return word


def compare(plait, outside_verdict, make):
    """The verdicts that were met."""
    met = collections.Counter()
    for seed in range(MUTANTS):
        path = plait.write(ET.tostring(make(random.Random(seed))), "mutant.xml")
        for flags in ((), ("--bytes", HUGE_CALL)):
            theirs = outside_verdict(str(path), split=bool(flags))
            word = theirs.split(":")[0]
            assert word_of(plait, path, *flags) == word, f"seed {seed} {flags}: {theirs}"
            met[word] += 1
            if word == "malformed":
                break
    return set(met)


def test_the_corpus_gets_its_verdicts(plait, corpus):
    with open(corpus / "MANIFEST.tsv") as manifest:
        expected = {row["file"]: row["expected"] for row in csv.DictReader(manifest, delimiter="\t")}
    assert set(expected.values()) == WORDS
    assert {name: word_of(plait, corpus / name) for name in expected} == expected


@pytest.mark.parametrize(
    ("name", "mebibytes"),
    [("lang_allgather_recursive_doubling_8_1", 8), ("rccl_allreduce-allpairs-8n-simple", 256)],
)
def test_published_files_deadlock_at_known_sizes(plait, corpus, name, mebibytes):
    assert (
        plait.json("check", corpus / "valid" / f"{name}.xml")["proofs"][0]["deadlocks_above"]
        == mebibytes << 20
    )


def test_mutants_of_the_corpus(plait, corpus, outside_verdict):
    files = [
        ET.parse(path).getroot() for path in sorted(corpus.glob("*/*.xml")) if path.stat().st_size < 20000
    ]
    assert compare(plait, outside_verdict, lambda rng: mutate(rng, rng.choice(files))) == WORDS


def test_mutants_of_the_library(plait, outside_verdict):
    entries = [
        "ring_allreduce",
        "allpairs_two_phase_allreduce",
        "halving_reducescatter",
        "doubling_allgather",
    ]
    entries += [
        "bruck_alltoall",
        "two_step_alltoall",
        "double_binary_tree_allreduce",
        "hierarchical_allreduce",
    ]
    files = []
    for entry in entries:
        flags = ("-e", entry, "-n", 4, "--target", "msccl", "-o", "out")
        plait.ok("build", ROOT / "lib" / "collectives.plait", *flags)
        files.append(ET.parse(plait.folder / "out" / f"{entry}.xml").getroot())
    assert compare(plait, outside_verdict, lambda rng: mutate(rng, rng.choice(files))) == WORDS


def test_random_schedules(plait, outside_verdict):
    assert compare(plait, outside_verdict, random_schedule) == {"ok", "deadlock", "race"}


def test_the_size_that_deadlocks_is_the_first(plait):
    """At every smaller size where a message takes one chunk fewer, the schedule must still pass."""
    met = set()
    for seed in range(MUTANTS):
        root = random_schedule(random.Random(seed))
        path = plait.write(ET.tostring(root), "random.xml")
        result = json.loads(plait("check", path, "--json").stdout)
        if not result["ok"]:
            continue
        edges = [(2 << 20) // chunks * int(root.get("nchunksperloop")) for chunks in (4, 3, 2)]
        first = next(
            (edge for edge in edges if word_of(plait, path, "--bytes", edge + 1) == "deadlock"), None
        )
        assert result["proofs"][0]["deadlocks_above"] == first, f"seed {seed}"
        assert not first or word_of(plait, path, "--bytes", first) == "ok"
        met.add(first and edges.index(first))
    assert met == {None, 0, 1, 2}
