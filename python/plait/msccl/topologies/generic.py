"""Topologies of any size."""

from collections.abc import Iterator

from ...errors import InputError
from .topology import Switch, Topology, built_in, from_links

__all__ = [
    "Topology",
    "fully_connected",
    "hierarchical_ring",
    "hub_and_spoke",
    "line",
    "multi_ring",
    "ring",
    "star",
]


def fully_connected(num_nodes: int) -> Topology:
    return built_in(f"fully-connected:{num_nodes:d}", f"FullyConnected(n={num_nodes})")


def ring(num_nodes: int) -> Topology:
    return built_in(f"ring:{num_nodes:d}", f"Ring(n={num_nodes})")


def line(num_nodes: int) -> Topology:
    return built_in(f"line:{num_nodes:d}", f"Line(n={num_nodes})")


def hub_and_spoke(num_nodes: int) -> Topology:
    """All ranks are linked, but each sends and receives through one lane."""

    def ports() -> Iterator[Switch]:
        for rank in range(num_nodes):
            peers = [*range(rank), *range(rank + 1, num_nodes)]
            yield from (([rank], peers, 1, f"node_{rank}_out"), (peers, [rank], 1, f"node_{rank}_in"))

    return built_in(f"hub-and-spoke:{num_nodes:d}", f"HubAndSpoke(n={num_nodes})", ports)


def star(num_nodes: int, non_blocking: bool = True) -> Topology:
    """Rank 0 is linked to all others. In a blocking star, those links share one lane each way."""
    name = f"Star(n={num_nodes})"
    if non_blocking:
        return built_in(f"star:{num_nodes:d}", name)

    def centre() -> list[Switch]:
        points = list(range(1, num_nodes))
        return [([0], points, 1, "to_points"), (points, [0], 1, "from_points")]

    return built_in(f"blocking-star:{num_nodes:d}", name, centre)


def _rings(name: str, ranks: int, size: int, joined: bool) -> Topology:
    def are_neighbours(one: int, other: int, count: int) -> bool:
        return one != other and (one - other) % count in (1, count - 1)

    def link(src: int, dst: int) -> int:
        (src_ring, src_seat), (dst_ring, dst_seat) = divmod(src, size), divmod(dst, size)
        if src_ring == dst_ring:
            return int(are_neighbours(src_seat, dst_seat, size))
        return int(joined and src_seat == dst_seat and are_neighbours(src_ring, dst_ring, ranks // size))

    return from_links(name, ranks, link)


def _divided(num_nodes: int, divisor: int, name: str) -> int:
    if num_nodes < 1 or divisor < 1 or num_nodes % divisor:
        raise InputError(
            f"num_nodes must be a positive multiple of {name}, but they are {num_nodes} and {divisor}"
        )
    return num_nodes // divisor


def multi_ring(num_nodes: int, num_rings: int) -> Topology:
    """Rings of consecutive ranks, with no link between them."""
    size = _divided(num_nodes, num_rings, "num_rings")
    return _rings(f"MultiRing(n={num_nodes},rings={num_rings})", num_nodes, size, joined=False)


def hierarchical_ring(num_nodes: int, nodes_per_level: int) -> Topology:
    """Rings of consecutive ranks, in which the ranks at each position form a further ring."""
    groups = _divided(num_nodes, nodes_per_level, "nodes_per_level")
    return _rings(f"HierarchicalRing(n={num_nodes},groups={groups})", num_nodes, nodes_per_level, joined=True)
