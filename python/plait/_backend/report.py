"""What was compiled, what was not and why: the result of explain(), and the error of strict mode."""

from __future__ import annotations

import collections
import dataclasses
import os
import re
from collections.abc import Iterable
from pathlib import Path

from torch.fx import Node

from .._lowering import Program, source_line
from ..errors import UnsupportedOperationError
from .kinds import Kinds, aliases_operand, is_operation, tensors_of

_PLACE = re.compile(r"(.+?):(\d+): ")


@dataclasses.dataclass(frozen=True)
class Fallback:
    """An operation that PyTorch runs. Strict mode allows it only if that is `by_design`."""

    operation: str
    types: tuple[str, ...]
    line: str | None
    reason: str
    advice: str
    by_design: bool

    def error(self, direction: str) -> UnsupportedOperationError:
        where = " in the backward pass" if direction == "backward" else ""
        message = f"Plait cannot compile {self.operation}({', '.join(self.types)}){where}: {self.reason}"
        text = "\n  ".join(filter(None, [message, self.line and f"at {self.line}", f"try: {self.advice}"]))
        place = _PLACE.match(self.line or "")
        error = UnsupportedOperationError(message, text, *((place[1], int(place[2])) if place else ()))
        error.operation, error.types, error.advice = self.operation, self.types, self.advice
        return error


@dataclasses.dataclass(frozen=True)
class RegionReport:
    """Operations that became one Plait function. Views, which compute nothing, are not listed."""

    operations: tuple[str, ...]
    lines: tuple[str, ...]
    source: str = dataclasses.field(repr=False)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the function as a file that `plait build` takes."""
        Path(path).write_text(self.source, encoding="utf-8")


@dataclasses.dataclass(frozen=True)
class GraphReport:
    direction: str
    regions: tuple[RegionReport, ...]
    fallbacks: tuple[Fallback, ...]

    @property
    def compiled(self) -> int:
        return sum(len(region.operations) for region in self.regions)

    def __str__(self) -> str:
        lines = [
            f"{self.direction}: {_count(self.compiled, 'operation')} in "
            f"{_count(len(self.regions), 'region')}, {len(self.fallbacks)} left to PyTorch"
        ]
        lines += [f"  region {at}: {_tally(region.operations)}" for at, region in enumerate(self.regions)]
        for each, times in collections.Counter(self.fallbacks).items():
            label = "by design" if each.by_design else "unsupported"
            repeats = f" x{times}" if times > 1 else ""
            lines.append(f"  {label}: {each.operation}({', '.join(each.types)}){repeats}: {each.reason}")
            if each.line:
                lines.append(f"      at {each.line}")
            if not each.by_design:
                lines.append(f"      try: {each.advice}")
        return "\n".join(lines)


@dataclasses.dataclass
class Explanation:
    """What plait.explain() found. Printing it gives a report."""

    graphs: list[GraphReport] = dataclasses.field(default_factory=list)
    notes: list[str] = dataclasses.field(default_factory=list)

    @property
    def regions(self) -> list[RegionReport]:
        return [region for graph in self.graphs for region in graph.regions]

    @property
    def fallbacks(self) -> list[Fallback]:
        return [fallback for graph in self.graphs for fallback in graph.fallbacks]

    @property
    def compiled(self) -> int:
        """The number of operations in regions."""
        return sum(graph.compiled for graph in self.graphs)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def __str__(self) -> str:
        graphs = list(map(str, self.graphs)) or ["torch.compile found no operations on tensors"]
        return "\n".join([*graphs, *(f"note: {note}" for note in self.notes)])


def describe_region(nodes: list[Node], program: Program) -> RegionReport:
    operations = [node for node in nodes if is_operation(node)]
    lines = dict.fromkeys(filter(None, map(source_line, operations)))
    return RegionReport(tuple(map(_name, operations)), tuple(lines), program.text)


def describe_fallbacks(kinds: Kinds) -> tuple[Fallback, ...]:
    return tuple(
        Fallback(_name(node), _types(node), source_line(node), why.reason, why.advice, why.by_design)
        for node, why in kinds.refusals.items()
        if not (why.by_design and aliases_operand(node))
    )


def _name(node: Node) -> str:
    return str(node.target if hasattr(node.target, "namespace") else node.target.__name__)


def _types(node: Node) -> tuple[str, ...]:
    operands = [tensor for operand in node.all_input_nodes for tensor in tensors_of(operand)]
    return tuple(
        f"{str(tensor.dtype).removeprefix('torch.')}[{', '.join(map(str, tensor.shape))}]"
        + ("" if tensor.device.type == "cpu" else f" on {tensor.device}")
        for tensor in operands or tensors_of(node)
    )


def _tally(names: Iterable[str]) -> str:
    counts = collections.Counter(name.removeprefix("aten.").removesuffix(".default") for name in names)
    return ", ".join(name if times == 1 else f"{name} x{times}" for name, times in counts.items())


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
