"""`msccl.topologies` and `hcclang.topologies`."""

from .amd import amd4, amd8
from .ascend import cm384, cm384_full
from .distributed import distributed_fully_connected, distributed_hub_and_spoke
from .generic import fully_connected, hierarchical_ring, hub_and_spoke, line, multi_ring, ring, star
from .nvidia import dgx1, dgx_a100, nvlink_only
from .topology import Topology, open_topology
from .transformers import binarize_topology, reverse_topology

__all__ = [
    "Topology",
    "amd4",
    "amd8",
    "binarize_topology",
    "cm384",
    "cm384_full",
    "dgx1",
    "dgx_a100",
    "distributed_fully_connected",
    "distributed_hub_and_spoke",
    "fully_connected",
    "hierarchical_ring",
    "hub_and_spoke",
    "line",
    "multi_ring",
    "nvlink_only",
    "open_topology",
    "reverse_topology",
    "ring",
    "star",
]
