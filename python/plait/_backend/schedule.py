"""Cuts a graph into regions, and orders them among the nodes that PyTorch runs.

Nodes are placed in the graph's order, so values live about as long as in eager mode. PyTorch's nodes keep
their order among themselves, and with it the stream of random numbers. One region at a time is open.
PyTorch's nodes pass it until one needs its results, which closes it. A closed region still takes nodes that
need nothing from after it.
"""

from __future__ import annotations

import collections
import math
import operator
from collections.abc import Hashable, Iterator

from torch.fx import Graph, Node

from .kinds import ALLOCATIONS, Kind, Kinds, mutates, tensors_of
from .layout import byte_count

# Well below the language's limit of 100,000 operations, and few enough to compile in seconds.
MAX_REGION_NODES = 1500
# Starting the C compiler takes about as long as compiling this many nodes.
_MODULE_COST_IN_NODES = 40
# A node sinks if what it reads is at most this much larger than what it writes.
_SINK_SLACK = 1.25


class Step:
    """A region, or one node that PyTorch runs."""

    def __init__(self, is_region: bool, nodes: list[Node]) -> None:
        self.is_region = is_region
        self.nodes = nodes
        self.position = math.inf


def schedule(graph: Graph, kinds: Kinds) -> list[Step]:
    return _Scheduler(graph, kinds).run()


class _Scheduler:
    def __init__(self, graph: Graph, kinds: Kinds) -> None:
        self.nodes: list[Node] = list(graph.nodes)
        self.kinds = kinds
        self.steps: list[Step] = []
        self.open: Step | None = None
        self.home: dict[Node, Step] = {}
        # Nothing moves across a mutation whose result may still be read.
        self.barrier = 0
        self.readers: dict[Node, list[Node]] = collections.defaultdict(list)
        for node in self.nodes:
            if kinds.of.get(node) not in (Kind.VIEW, Kind.SIZE):
                for source in kinds.sources(node):
                    self.readers[source].append(node)

    def run(self) -> list[Step]:
        *body, output = self.nodes
        pure = next((index for index, node in enumerate(body) if mutates(node)), len(body))
        for node in body[:pure]:
            self._place(node)
        for node in reversed(body[:pure]):
            self._sink(node)
        for node in body[pure:]:
            self._place(node)
        self._store_fills(output)
        self._close()

        for node in body:
            if node in self.home:
                self.home[node].nodes.append(node)
        return [part for step in self.steps for part in self._parts(step)]

    def _place(self, node: Node) -> None:
        kind = self.kinds.of[node]
        if kind is Kind.TORCH:
            self._place_in_torch(node)
        elif kind is Kind.FUSED and node.target is operator.getitem:
            self.home[node] = self.home[node.args[0]]
        elif kind is Kind.FUSED:
            self.home[node] = self._region_after(self._stored_sources(node))
        elif kind is Kind.WRITE:
            readers = [reader for reader in self.readers[node.args[0]] if reader is not node]
            self.home[node] = self._region_after(self._stored_sources(node) + readers)

    def _place_in_torch(self, node: Node) -> None:
        self._store_fills(node)
        homes = [self.home[source] for source in self.kinds.sources(node) if source in self.home]
        if mutates(node) or self.open in homes:
            self._close()
        self.home[node] = self._append(Step(False, []))
        if mutates(node) and not self.kinds.is_last_use(node):
            self.barrier = len(self.steps)

    def _store_fills(self, reader: Node) -> None:
        """A fill is stored only for PyTorch or the caller."""
        for source in self.kinds.sources(reader):
            if self.kinds.of[source] is not Kind.FILL or source in self.home:
                continue
            if source.target in ALLOCATIONS:
                self.home[source] = self._append(Step(False, []))
            else:
                self.home[source] = self._region_after(self._stored_sources(source))

    def _stored_sources(self, node: Node) -> list[Node]:
        return [source for source in self.kinds.sources(node) if self.kinds.of[source] is not Kind.FILL]

    def _region_after(self, nodes: list[Node]) -> Step:
        steps = [self.home[node] for node in nodes if node in self.home]
        latest = max(steps, key=lambda step: step.position, default=None)
        if latest is not None and latest.is_region and latest.position >= self.barrier:
            return latest
        if self.open is None:
            self.open = Step(True, [])
        return self.open

    def _append(self, step: Step) -> Step:
        step.position = len(self.steps)
        self.steps.append(step)
        return step

    def _close(self) -> None:
        if self.open is not None:
            self._append(self.open)
            self.open = None

    def _sink(self, node: Node) -> None:
        """Moves a node into the one region that reads it, unless that keeps more memory alive."""
        if self.kinds.of[node] is not Kind.FUSED or node.target is operator.getitem:
            return
        if any(user.target is operator.getitem for user in node.users):
            return
        homes = {self.home.get(reader) for reader in self.readers[node]}
        home = homes.pop() if len(homes) == 1 else None
        if home is None or not home.is_region or home is self.home[node]:
            return
        if sum(map(_bytes, self._stored_sources(node))) <= _SINK_SLACK * _bytes(node):
            self.home[node] = home

    def _parts(self, step: Step) -> Iterator[Step]:
        if not step.is_region:
            yield step
            return
        for nodes in _without_repeats(step.nodes, self._components(step.nodes)):
            for chunk in _chunks(nodes):
                yield Step(True, chunk)

    def _components(self, nodes: list[Node]) -> list[list[Node]]:
        """The groups of nodes that can run in any order."""
        leader = {node: node for node in nodes}

        def find(node: Node) -> Node:
            while leader[node] is not node:
                leader[node] = leader[leader[node]]
                node = leader[node]
            return node

        for node in nodes:
            before = self._stored_sources(node)
            if self.kinds.of[node] is Kind.WRITE:
                before += self.readers[node.args[0]]
            for other in before:
                if other in leader:
                    leader[find(other)] = find(node)
        components: dict[Node, list[Node]] = collections.defaultdict(list)
        for node in nodes:
            components[find(node)].append(node)
        return list(components.values())


def _bytes(node: Node) -> int:
    return sum(map(byte_count, tensors_of(node)))


def _without_repeats(nodes: list[Node], components: list[list[Node]]) -> list[list[Node]]:
    """Makes a region of each component with many twins, as in an optimiser's step: they share a module."""
    if len(components) == 1:
        return components
    twins: dict[Hashable, list[list[Node]]] = collections.defaultdict(list)
    for component in components:
        signature = tuple(
            (node.target, *(str(each.shape) for each in tensors_of(node))) for node in component
        )
        twins[signature].append(component)
    repeated = [
        component
        for group in twins.values()
        if (len(group) - 1) * len(group[0]) >= _MODULE_COST_IN_NODES
        for component in group
    ]
    taken = {node for component in repeated for node in component}
    if len(nodes) - len(taken) <= MAX_REGION_NODES:
        return [*repeated, [node for node in nodes if node not in taken]]
    # It will be cut anyway, so best between components.
    return [*repeated, [node for component in components if component[0] not in taken for node in component]]


def _chunks(nodes: list[Node]) -> list[list[Node]]:
    """Cuts a list that is too long for one region, keeping each getitem with its tuple."""
    chunks: list[list[Node]] = []
    chunk_of: dict[Node, list[Node]] = {}
    for node in nodes:
        if node.target is operator.getitem:
            chunk_of[node.args[0]].append(node)
            continue
        if not chunks or len(chunks[-1]) >= MAX_REGION_NODES:
            chunks.append([])
        chunks[-1].append(node)
        chunk_of[node] = chunks[-1]
    return chunks
