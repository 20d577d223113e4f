"""The files that the option `debug` keeps: a new folder for each graph."""

from __future__ import annotations

import itertools
from pathlib import Path

from torch.fx import GraphModule

from .region import Region
from .report import GraphReport


def keep_sources(root: Path, module: GraphModule, wrapper: str, report: GraphReport) -> Path:
    folder = _new_folder(root, report.direction)
    _write(folder / "fx_graph.py", module.print_readable(print_output=False, include_stride=True))
    _write(folder / "wrapper.py", wrapper)
    _write(folder / "report.txt", f"{report}\n")
    for number, region in enumerate(report.regions):
        region.save(folder / f"region_{number}.plait")
    return folder


def keep_modules(folder: Path, regions: list[Region]) -> None:
    for number, region in enumerate(regions):
        module = region.kernel.module
        _write(folder / f"region_{number}.ir", module.ir())
        _write(folder / f"region_{number}.txt", module.explanation())
        for name, text in module.files().items():
            _write(folder / f"region_{number}" / name, text)


def _new_folder(root: Path, direction: str) -> Path:
    root.mkdir(parents=True, exist_ok=True)
    numbers = itertools.count()
    while True:
        folder = root / f"{direction}_{next(numbers)}"
        try:
            folder.mkdir()
        except FileExistsError:
            continue
        return folder


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
