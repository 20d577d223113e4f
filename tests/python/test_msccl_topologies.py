"""Topologies in Python, how they reach the library, and predictions on them."""

import json
from itertools import permutations

import pytest
from msccl_support import INPUT, traced

from plait import InputError, PlaitError, ProgramError, UnavailableError, UsageError
from plait.msccl import AllGather, AllReduce, MSCCLProgram, chunk, save_timeline, simulate
from plait.msccl import topologies as made
from plait.msccl.language.routines import allgather_ring_inplace, allreduce_ring_inplace

SMI = "\tGPU0\tGPU1\tGPU2\nGPU0\t X \tNV2\tSYS\nGPU1\tNV2\t X \tNV1\nGPU2\tSYS\tNV1\t X \n"
ONE_WAY = made.Topology("one way", [[0, 0, 1], [3, 0, 0], [0, 1, 0]], [([0, 1], [1, 2], 2, "bus")])


class Chain:
    """Not a Topology, but it has all that the language asks of one."""

    def num_nodes(self):
        return 3

    def link(self, src, dst):
        return dst == src + 1


def usable_links(topology):
    ranks = topology.num_nodes()
    program = MSCCLProgram("probe", topology, AllReduce(ranks, 1, True), 1)
    found = set()
    for src, dst in permutations(range(ranks), 2):
        try:
            program.get_ref(src, INPUT, 0).copy(dst)
            found.add((src, dst))
        except AssertionError as error:
            assert isinstance(error, PlaitError) and f"no link from rank {src} to rank {dst}" in str(error)
    return found


@pytest.mark.parametrize(
    "topology, from_first",
    [
        (made.fully_connected(3), [0, 1, 1]),
        (made.ring(5), [0, 1, 0, 0, 1]),
        (made.line(3), [0, 1, 0]),
        (made.star(4), [0, 1, 1, 1]),
        (made.star(3, non_blocking=False), [0, 1, 1]),
        (made.hub_and_spoke(3), [0, 1, 1]),
        (made.dgx1(), [0, 2, 1, 1, 2, 0, 0, 0]),
        (made.dgx_a100(), [0] + [12] * 7),
        (made.amd4(), [0, 1, 1, 0]),
        (made.amd8(), [0, 5, 6, 6, 5, 6, 5, 5]),
        (made.nvlink_only(SMI), [0, 2, 0]),
        (made.multi_ring(8, 2), [0, 1, 0, 1, 0, 0, 0, 0]),
        (made.hierarchical_ring(8, 2), [0, 1, 1, 0, 0, 0, 1, 0]),
        (made.cm384(16), [0] + [1] * 15),
        (made.distributed_fully_connected(made.line(3), 2, 4), [0, 1, 0, 4, 4, 4]),
        (made.distributed_hub_and_spoke(ONE_WAY, 2, 4), [0, 3, 0, 4, 4, 4]),
        (ONE_WAY, [0, 3, 0]),
        (made.reverse_topology(ONE_WAY), [0, 0, 1]),
        (made.binarize_topology(ONE_WAY), [0, 1, 0]),
        (Chain(), [0, 1, 0]),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_transfers_need_the_links_that_a_topology_shows(topology, from_first):
    ranks = range(topology.num_nodes())
    assert [topology.link(0, dst) for dst in ranks] == from_first
    assert usable_links(topology) == {pair for pair in permutations(ranks, 2) if topology.link(*pair)}
    if isinstance(topology, made.Topology):
        assert [row[0] for row in topology.links] == from_first
        assert list(topology.destinations(0)) == [dst for dst in ranks if from_first[dst]]


def test_switches():
    assert made.hub_and_spoke(3).switches[2:4] == [
        ([1], [0, 2], 1, "node_1_out"),
        ([0, 2], [1], 1, "node_1_in"),
    ]
    assert [switch[:3] for switch in made.reverse_topology(ONE_WAY).switches] == [([1, 2], [0, 1], 2)]
    cluster = made.distributed_hub_and_spoke(ONE_WAY, 2, 4)
    assert [switch[:3] for switch in cluster.switches[1:3]] == [
        ([3, 4], [4, 5], 2),
        ([0, 1, 2], [3, 4, 5], 4),
    ]
    assert len(list(ONE_WAY.bandwidth_constraints())) == 4 and made.ring(4).switches == []


def test_a_changed_matrix_counts():
    topology = made.fully_connected(3)
    topology.links[2][0] = 0
    assert set(permutations(range(3), 2)) - usable_links(topology) == {(0, 2)}


def test_a_large_topology_is_not_spelled_out():
    topology = made.fully_connected(16384)
    with MSCCLProgram("wide", topology, AllReduce(16384, 1, True), 1):
        assert chunk(16383, INPUT, 0).copy(5).rank == 5
    assert topology.link(9, 16000) == 1 and "links" not in vars(topology)
    assert made.cm384_full(split_die=True).num_nodes() == 768


@pytest.mark.parametrize(
    "make, problem",
    [
        (lambda: made.fully_connected(10**9), "16384"),
        (lambda: made.multi_ring(7, 2), "multiple"),
        (lambda: made.cm384(12), "multiple of 8"),
        (lambda: made.nvlink_only("nonsense"), "nvidia-smi"),
        (lambda: made.open_topology("rign:4"), "rign"),
        (lambda: made.Topology("t", [[0]], [([0], [0], 0, "dead")]), "must be positive"),
        (lambda: usable_links(made.Topology("t", [[0, 1], [1]])), "not 2 by 2"),
        (lambda: usable_links(made.Topology("t", [[0, 1], [1, 0]], [([0], [5], 1, "far")])), "5"),
    ],
)
def test_a_wrong_topology(make, problem):
    with pytest.raises((InputError, UsageError), match=problem):
        make()


def test_without_nvidia_smi(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(UnavailableError, match="pass its text"):
        made.nvlink_only()


def test_a_prediction_uses_the_topologys_figures():
    ring = traced(AllReduce(4, 4, True), lambda: allreduce_ring_inplace(4)).lower()
    topology = made.open_topology("ring:latency=5us,bandwidth=1GB/s", 4)
    (prediction,) = simulate([ring], topology, [4_000_000]).predictions
    assert prediction.seconds[0] == pytest.approx(6 * (5e-6 + 1e-3), rel=0.01)
    assert prediction.bytes == 4_000_000 and 0 < prediction.lower_bound <= prediction.seconds[0]


def gather_directly():
    for sender, receiver in permutations(range(4), 2):
        chunk(sender, INPUT, 0).copy(receiver)


def test_programs_are_ranked_and_must_be_right_and_linked():
    bodies = (lambda: allgather_ring_inplace(4), gather_directly, lambda: allgather_ring_inplace(3))
    ring, direct, wrong = (traced(AllGather(4, 1, True), body).lower() for body in bodies)
    simulation = simulate([ring, direct], made.fully_connected(4))
    assert {prediction.ranking for prediction in simulation.predictions} == {(1, 0)}
    assert simulation.crossovers == [] and "1 GiB" in str(simulation)
    with pytest.raises(ProgramError, match="output"):
        simulate([wrong], made.ring(4))
    with pytest.raises(InputError, match="link"):
        simulate([direct], made.ring(4))


def test_timelines(tmp_path):
    lowered = traced(AllGather(4, 1, True), gather_directly).lower()
    for name in ("trace.json", "page.html"):
        save_timeline(lowered, made.hub_and_spoke(4), 1 << 20, tmp_path / name)
    assert len(json.loads((tmp_path / "trace.json").read_text())["traceEvents"]) >= lowered.num_steps
    assert "<html" in (tmp_path / "page.html").read_text()
    with pytest.raises(UsageError, match=".html or .json"):
        save_timeline(lowered, made.hub_and_spoke(4), 1 << 20, tmp_path / "page.txt")
