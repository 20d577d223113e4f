"""Clusters of copies of one machine, with a link between every two ranks of different copies."""

from collections.abc import Iterable, Iterator

from .topology import Switch, Topology, from_links

__all__ = ["Topology", "distributed_fully_connected", "distributed_hub_and_spoke"]


def _cluster(kind: str, machine: Topology, copies: int, remote: float, uplinks: Iterable[Switch]) -> Topology:
    size = machine.num_nodes()
    inside = [[machine.link(src, dst) for dst in range(size)] for src in range(size)]

    def link(src: int, dst: int) -> float:
        return inside[src % size][dst % size] if src // size == dst // size else remote

    def moved(ranks: Iterable[int], copy: int) -> list[int]:
        return [copy * size + rank for rank in ranks]

    switches: list[Switch] = [
        (moved(senders, copy), moved(receivers, copy), lanes, f"copy_{copy}_{name}_local")
        for senders, receivers, lanes, name in machine.switches
        for copy in range(copies)
    ]
    name = f"Distributed{kind}(local={machine.name},copies={copies},bw={remote})"
    return from_links(name, size * copies, link, [*switches, *uplinks])


def distributed_fully_connected(local_topology: Topology, num_copies: int, remote_bw: float) -> Topology:
    return _cluster("FullyConnected", local_topology, num_copies, remote_bw, ())


def distributed_hub_and_spoke(local_topology: Topology, num_copies: int, remote_bw: float) -> Topology:
    """All that leaves a copy shares `remote_bw` lanes, and so does all that enters it."""
    size = local_topology.num_nodes()

    def uplinks() -> Iterator[Switch]:
        for copy in range(num_copies):
            first, end = copy * size, (copy + 1) * size
            own, others = list(range(first, end)), [*range(first), *range(end, num_copies * size)]
            yield own, others, remote_bw, f"copy_{copy}_out_remote"
            yield others, own, remote_bw, f"copy_{copy}_in_remote"

    return _cluster("HubAndSpoke", local_topology, num_copies, remote_bw, uplinks())
