"""Random algorithms through the command, with their XML judged by a checker that is not Plait's.

PLAIT_SEEDS=START:END gives that range of batches in place of the usual one.
"""

import os
from xml.etree import ElementTree

import pytest

from collectives import generate_collective

BATCH = 50
BATCHES = range(*map(int, os.environ.get("PLAIT_SEEDS", "0:20").split(":")))


def build(plait, seed):
    source, ranks = generate_collective(seed)
    path = plait.write(source, f"seed{seed}.plait")
    done = plait.ok("build", path, "-n", ranks, "--target", "msccl", "--runtime", "none", "-o", "out")
    assert "warning" not in done.stderr, seed
    return plait.folder / "out" / "random.xml"


def redundant_waits(gpu):
    """The steps whose wait follows from the rank's other waits and the order of its threadblocks."""
    waits = {
        (int(tb.get("id")), int(step.get("s"))): (int(step.get("depid")), int(step.get("deps")))
        for tb in gpu
        for step in tb
    }

    def before(step):
        seen, pending = set(), [step]
        while pending:
            if (step := pending.pop()) in waits and step not in seen:
                seen.add(step)
                pending += [(step[0], step[1] - 1), waits[step]]
        return seen

    return [
        step for step, target in waits.items() if target[0] >= 0 and target in before((step[0], step[1] - 1))
    ]


@pytest.mark.parametrize("batch", BATCHES)
def test_the_outside_checker_accepts_them_at_any_size(plait, outside_verdict, batch):
    for seed in range(batch * BATCH, (batch + 1) * BATCH):
        assert outside_verdict(str(build(plait, seed)), split=True) == "ok", seed


def test_no_wait_is_redundant(plait):
    for seed in range(BATCH):
        assert not any(map(redundant_waits, ElementTree.parse(build(plait, seed)).getroot())), seed


def test_the_output_repeats_byte_for_byte(plait):
    for seed in range(BATCH):
        assert build(plait, seed).read_bytes() == build(plait, seed).read_bytes(), seed
