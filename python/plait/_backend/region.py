"""One region: its Plait source, its compiled module, and the rare paths of a call."""

from __future__ import annotations

import re
import warnings
import weakref
from collections.abc import Sequence

import torch
from torch.fx import Node

from .. import _native
from .._lowering import Program, Source
from ..errors import InputError, InternalError, PlaitError
from .kinds import Kind, Kinds, tensors_of
from .layout import repeated_axes

_FORWARD = 0
_COMMENT = re.compile(r"# (.*)")


def translate(nodes: list[Node], stored: set[Node], kinds: Kinds) -> Program:
    """The source of a region that computes `nodes`, and gives those of them that are in `stored`."""
    source = Source()
    known: set[Node] = set()

    def declare_operands(node: Node) -> None:
        pending = node.all_input_nodes[::-1]
        while pending:
            operand = pending[-1]
            floats = kinds.of[operand] in (Kind.VIEW, Kind.FILL)
            if operand in known or not tensors_of(operand):
                pending.pop()
            elif floats and (
                unknown := [x for x in operand.all_input_nodes if tensors_of(x) and x not in known]
            ):
                pending += unknown
            else:
                known.add(operand)
                if floats:
                    source.add(operand)
                else:
                    source.input(operand, repeated=repeated_axes(operand.meta["val"]))

    for node in nodes:
        declare_operands(node)
        if kinds.of[node] is not Kind.WRITE and node not in known:
            source.add(node)
            known.add(node)
    for node in nodes:
        if kinds.of[node] is Kind.WRITE:
            source.overwrite(node.args[0], node.args[1])
        elif node in stored:
            source.output(node)
    return source.finish()


def code_of(program: Program) -> str:
    """The source, with blank lines for the comments that quote the user's code."""
    return _COMMENT.sub("", program.text)


class Kernel:
    """A compiled source, which all the regions with that source share."""

    def __init__(self, text: str, target: str) -> None:
        self.module = _native.Module(text, "region.plait", target=target)
        for note in self.module.notes:
            warnings.warn(note.rstrip("\n"), RuntimeWarning, stacklevel=1)


_kernels: weakref.WeakValueDictionary[tuple[str, str], Kernel] = weakref.WeakValueDictionary()


def kernel_for(text: str, target: str) -> Kernel:
    kernel = _kernels.get((text, target))
    if kernel is None:
        kernel = _kernels[text, target] = Kernel(text, target)
    return kernel


class CheckError(InputError, IndexError, RuntimeError):
    """A stray index, or an integer divided by zero. For these, eager mode raises one class or the other."""


class Region:
    """`call(threads, *tensors)` runs it, or returns the number of a tensor that has other strides."""

    def __init__(self, kernel: Kernel, program: Program) -> None:
        self.kernel = kernel
        self._text = program.text
        self._overwritten = [parameter.kind == "inout" for parameter in program.parameters]
        self._orders = [
            parameter.order if parameter.kind in ("input", "output", "inout") else None
            for parameter in program.parameters
        ]
        self.call = kernel.module.bind(_FORWARD, self._orders)

    def call_with_copies(self, refused: int | None, threads: int, *tensors: torch.Tensor) -> None:
        arguments = list(tensors)
        copied: list[int] = []
        while refused is not None:
            if refused in copied:
                raise InternalError(f"a region refused the dense copy of its argument {refused}")
            copied.append(refused)
            arguments[refused] = _dense_copy(tensors[refused], self._orders[refused])
            refused = self.call(threads, *arguments)
        for number in copied:
            if self._overwritten[number]:
                tensors[number].detach().copy_(arguments[number])

    def failure(self, error: PlaitError) -> CheckError:
        lines = _COMMENT.findall("\n".join(self._text.split("\n")[: error.line]))
        return CheckError(error.message + (f"\n  at {lines[-1]}" if lines else ""))


def _dense_copy(tensor: torch.Tensor, order: Sequence[int] | None) -> torch.Tensor:
    order = range(tensor.dim()) if order is None else order
    layout = [*(axis for axis in range(tensor.dim()) if axis not in order), *order]
    return torch.empty_permuted(tensor.shape, layout, dtype=tensor.dtype, device="cpu").copy_(tensor.detach())


def without_repeats(tensor: torch.Tensor, axes: Sequence[int]) -> torch.Tensor:
    """One slice of a tensor that was traced as broadcast along these axes."""
    for axis in axes:
        first = tensor.narrow(axis, 0, min(tensor.size(axis), 1))
        if tensor.stride(axis) != 0 and not torch.allclose(tensor, first, rtol=0, atol=0, equal_nan=True):
            raise InternalError(f"a tensor with the strides {tensor.stride()} was traced as a broadcast")
        tensor = first
    return tensor
