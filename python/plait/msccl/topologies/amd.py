"""AMD's machines."""

from .topology import Topology, built_in

__all__ = ["Topology", "amd4", "amd8"]


def amd4() -> Topology:
    return built_in("amd4", "AMD4")


def amd8() -> Topology:
    return built_in("amd8", "AMD8")
