"""Topology: which ranks can send to which, as msccl-tools describes it, and how that reaches the library."""

from __future__ import annotations

import os
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property

from ... import _native
from ...errors import InputError

__all__ = ["Topology", "open_topology"]

Switch = tuple[Sequence[int], Sequence[int], float, str]  # senders, receivers, their shared lanes, a name


class Topology:
    """`links[dst][src]` is the number of lanes from src to dst, or 0 for no link."""

    def __init__(self, name: str, links: list[list[float]], switches: Iterable[Switch] = ()) -> None:
        self.name = name
        self.links = links
        self.switches = list(switches)
        for _, _, lanes, switch in self.switches:
            if not lanes > 0:
                raise InputError(f"the bandwidth of the switch {switch!r} must be positive, not {lanes}")

    def num_nodes(self) -> int:
        return len(self.links)

    def nodes(self) -> range:
        return range(self.num_nodes())

    def link(self, src: int, dst: int) -> float:
        return self.links[dst][src]

    def sources(self, dst: int) -> Iterator[int]:
        return (src for src in self.nodes() if self.link(src, dst) > 0)

    def destinations(self, src: int) -> Iterator[int]:
        return (dst for dst in self.nodes() if self.link(src, dst) > 0)

    def bandwidth_constraints(self) -> Iterator[Switch]:
        """Each link as a switch of its own, and then the switches."""
        for dst in self.nodes():
            yield from (([src], [dst], self.link(src, dst), f"{src}→{dst}") for src in self.sources(dst))
        yield from self.switches

    def __repr__(self) -> str:
        return f"<Topology {self.name!r}: {self.num_nodes()} ranks>"


def from_links(
    name: str, ranks: int, link: Callable[[int, int], float], switches: Iterable[Switch] = ()
) -> Topology:
    return Topology(name, [[link(src, dst) for src in range(ranks)] for dst in range(ranks)], switches)


class LibraryTopology(Topology):
    """One that the library made. Its matrix is spelled out only for a script that reads or changes it."""

    def __init__(
        self, native: _native.Topology, name: str = "", switches: Callable[[], Iterable[Switch]] = tuple
    ) -> None:
        self.name = name or native.name()
        self._native, self._switches = native, switches

    def _lanes(self, src: int, dst: int) -> float:
        lanes = self._native.lanes(src, dst)
        return int(lanes) if lanes.is_integer() else lanes

    def _links(self) -> list[list[float]]:
        return from_links(self.name, self._native.ranks(), self._lanes).links

    @cached_property
    def links(self) -> list[list[float]]:  # type: ignore[override]
        return self._links()

    @cached_property
    def switches(self) -> list[Switch]:  # type: ignore[override]
        return list(self._switches())

    def num_nodes(self) -> int:
        return len(self.links) if "links" in vars(self) else self._native.ranks()

    def link(self, src: int, dst: int) -> float:
        if "links" in vars(self):
            return self.links[dst][src]
        return self._lanes(self.nodes()[src], self.nodes()[dst])

    def _is_unchanged(self) -> bool:
        return ("links" not in vars(self) or self.links == self._links()) and (
            "switches" not in vars(self) or self.switches == list(self._switches())
        )


def built_in(spec: str, name: str, switches: Callable[[], Iterable[Switch]] = tuple) -> Topology:
    return LibraryTopology(_native.open_topology(spec.encode(), 0), name, switches)


def open_topology(spec: str | os.PathLike[str], ranks: int = 0) -> Topology:
    """A built-in topology or a file, with its latencies and bandwidths, named as in docs/topologies.md."""
    return LibraryTopology(_native.open_topology(os.fsencode(spec), ranks))


def native_topology(topology: Topology) -> _native.Topology:
    """Any object with num_nodes() and link() will do."""
    if isinstance(topology, LibraryTopology) and topology._is_unchanged():
        return topology._native
    ranks = range(topology.num_nodes())
    name = str(getattr(topology, "name", type(topology).__name__))
    try:
        lanes = array("d", (topology.link(src, dst) for src in ranks for dst in ranks))
    except IndexError:
        raise InputError(f"the links of the topology {name!r} are not {len(ranks)} by {len(ranks)}") from None
    shared = tuple(
        (array("i", senders).tobytes(), array("i", receivers).tobytes(), width, str(switch))
        for senders, receivers, width, switch in getattr(topology, "switches", ())
        if senders and receivers
    )
    return _native.topology_from_matrix(name, len(ranks), lanes.tobytes(), shared)
