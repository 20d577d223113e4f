"""Topologies made from another."""

from .topology import Topology, from_links

__all__ = ["Topology", "binarize_topology", "reverse_topology"]


def reverse_topology(topology: Topology) -> Topology:
    """Every link and switch points the other way."""
    switches = [(to, away, lanes, f"{name}_reversed") for away, to, lanes, name in topology.switches]
    return from_links(
        f"Reverse{topology.name}", topology.num_nodes(), lambda src, dst: topology.link(dst, src), switches
    )


def binarize_topology(topology: Topology) -> Topology:
    """Every link has one lane, and nothing is shared."""
    return from_links(
        f"Binarized{topology.name}", topology.num_nodes(), lambda src, dst: int(topology.link(src, dst) > 0)
    )
