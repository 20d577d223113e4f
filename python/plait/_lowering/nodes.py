"""What an FX node says of its value: shapes, the order of its memory, and where the user wrote it."""

from __future__ import annotations

import functools
import os
import re
from typing import Any

import torch
from torch.fx import Node

from .sizes import Shape, Size, plain

SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)

_FRAME = re.compile(r'File "(.*)", line (\d+), in .*\n?(?:[ \t]+(?!File ")(\S.*))?')
_TORCH_FOLDER = os.path.dirname(torch.__file__) + os.sep


def hint(size: Any) -> int:
    """The value of a size when the graph was traced, without adding a guard."""
    if isinstance(size, int):
        return size
    return 2 if size.node.hint is None else int(size.node.hint)


def size_of(size: Any) -> Size:
    return size if isinstance(size, int) else plain(size.node.expr)


def shape_of(fake: torch.Tensor) -> Shape:
    """Lengths of 0 and 1 are always static, as they are for a graph's inputs: they decide what broadcasts."""
    return tuple(int(size) if hint(size) < 2 else size_of(size) for size in fake.shape)


def memory_order(fake: torch.Tensor) -> tuple[int, ...]:
    """The axes from the outermost to the innermost. Those that take no memory stay where they are."""
    strides = [hint(stride) for stride in fake.stride()]
    moving = [axis for axis, size in enumerate(fake.shape) if hint(size) > 1 and strides[axis]]
    ordered = iter(sorted(moving, key=lambda axis: -strides[axis]))
    return tuple(next(ordered) if axis in moving else axis for axis in range(len(strides)))


def source_line(node: Node) -> str | None:
    """The user's innermost line, as in `model.py:12: y = f(x)`."""
    trace = node.meta.get("stack_trace")
    return _innermost_line(trace) if trace else None


@functools.lru_cache(maxsize=1024)
def _innermost_line(trace: str) -> str | None:
    frames = _FRAME.findall(trace)
    frames = [frame for frame in frames if not frame[0].startswith(_TORCH_FOLDER)] or frames
    if not frames:
        return None
    path, number, code = frames[-1]
    return f"{os.path.basename(path)}:{number}" + (f": {code.strip()}" if code else "")
