"""Huawei's CloudMatrix 384, as HCCLang names it: 48 nodes, whose NPUs all reach each other by switches."""

from ...errors import InputError
from .topology import Topology, built_in

__all__ = ["cm384", "cm384_full"]

_NODES = 48


def _npus_per_node(split_die: bool) -> int:
    return 16 if split_die else 8


def cm384(num_npus: int = 128, split_die: bool = False) -> Topology:
    """Whole nodes of it, with links of one lane. With `split_die`, each of an NPU's two dies is a rank."""
    per_node = _npus_per_node(split_die)
    nodes, rest = divmod(num_npus, per_node)
    if rest or not 1 <= nodes <= _NODES:
        raise InputError(
            f"num_npus must be a multiple of {per_node} up to {_NODES * per_node}, not {num_npus}"
        )
    name = f"CM384_Slice_{num_npus}NPU_{nodes}Nodes_{'SplitDie' if split_die else 'Normal'}"
    return built_in(f"switch:{num_npus:d}", name)


def cm384_full(split_die: bool = False) -> Topology:
    return cm384(_NODES * _npus_per_node(split_die), split_die)
