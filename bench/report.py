"""Markdown tables of figures, each with its bar and whether it was met."""

import math
import platform
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Figure:
    """A ratio with one bar."""

    what: str
    measured: str
    ratio: float
    at_least: float = 0
    at_most: float = math.inf

    @property
    def met(self) -> bool:
        return self.at_least <= self.ratio <= self.at_most

    def cells(self) -> list[str]:
        bar = f"≥ {self.at_least:g}" if self.at_least else f"≤ {self.at_most:.3g}"
        return [f"{self.ratio:.2f}", f"{bar}: {'met' if self.met else '**missed**'}"]


def processor_name() -> str:
    found = re.search(r"^model name\s*:\s*(.+)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return found[1] if found else platform.machine()


def print_row(cells: Sequence[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def start_table(title: str, columns: Sequence[str]) -> None:
    print(f"\n## {title}\n")
    print_row(columns)
    print_row(["---"] * len(columns))


def milliseconds(seconds: float) -> str:
    return f"{1e3 * seconds:.3f}" if seconds < 1e-3 else f"{1e3 * seconds:.2f}"
