"""Keeps eager mode's meaning when an input that the graph mutates shares memory with another.

A graph is always compiled for separate inputs. Dynamo does not guard on that, so each call checks it, and
the rare call with overlapping inputs runs the user's operations one by one.
"""

from __future__ import annotations

import collections
import operator
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._guards import detect_fake_mode

OVERLAP_NOTE = "a mutated input overlaps another input, so PyTorch runs such calls operation by operation"

_byte_count = operator.attrgetter("nbytes")


def separated(inputs: Sequence[Any]) -> list[Any]:
    """The example inputs, with a storage of its own for each tensor that shares one."""
    storages = [torch._C._storage_address(each) if _has_memory(each) else None for each in inputs]
    counts = collections.Counter(storages)
    return [
        _stand_in(value) if storage is not None and counts[storage] > 1 else value
        for value, storage in zip(inputs, storages)
    ]


def _stand_in(tensor: torch.Tensor) -> torch.Tensor:
    mode = detect_fake_mode()
    context = torch._guards.TracingContext.get().tensor_to_context.get(tensor)
    source = context.tensor_source if context else None
    fake = mode.from_tensor(tensor, symbolic_context=context, source=source, trace=False)
    with mode, mode.shape_env.suppress_guards(), torch.enable_grad():
        size = fake.untyped_storage().nbytes() // fake.element_size()
        base = torch.empty(size, dtype=fake.dtype, device=fake.device)
        twin = base.as_strided(fake.shape, fake.stride(), fake.storage_offset()).detach()
        twin.requires_grad_(fake.requires_grad)
        # Only a tensor that is no leaf may be mutated where autograd sees it.
        return twin if fake.is_leaf else _NoLeaf.apply(twin)


class _NoLeaf(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, tensor: torch.Tensor) -> torch.Tensor:
        return torch.empty(0, dtype=tensor.dtype, device=tensor.device).set_(
            tensor.untyped_storage(), tensor.storage_offset(), tensor.shape, tensor.stride()
        )


def guard_overlap(
    compiled: Callable[..., Any],
    eager: Callable[..., Any],
    inputs: Sequence[Any],
    mutated: Sequence[bool],
    tell: Callable[[str], None],
) -> Callable[..., Any]:
    """`compiled`, but `eager` for calls in which an input that is `mutated` overlaps another."""
    numbers = [number for number, each in enumerate(inputs) if _has_memory(each)]
    written = [mutated[number] for number in numbers]
    if len(numbers) < 2 or not any(written):
        return compiled

    def run(*arguments: Any) -> Any:
        if _overlap([arguments[number] for number in numbers], written):
            tell(OVERLAP_NOTE)
            return eager(*arguments)
        return compiled(*arguments)

    return run


def warn(note: str) -> None:
    warnings.warn(f"plait: {note}", stacklevel=3)


def _has_memory(value: Any) -> bool:
    if type(value) not in (torch.Tensor, torch.nn.Parameter):
        return False
    return bool(value.layout == torch.strided and not value.is_meta and torch._C._has_storage(value))


def _overlap(tensors: list[torch.Tensor], written: list[bool]) -> bool:
    """Compares the ranges of addresses, so tensors that interleave count as overlapping."""
    # An optimiser's step has hundreds of tensors, so the usual case runs no loop in Python.
    starts = list(map(torch.Tensor.data_ptr, tensors))
    span = _byte_count if all(map(torch.Tensor.is_contiguous, tensors)) else _span
    ends = list(map(operator.add, starts, map(span, tensors)))
    if all(map(operator.le, sorted(ends), sorted(starts)[1:])):
        return False

    end_of_any = end_of_written = 0
    for start, end, is_written in sorted(zip(starts, ends, written)):
        if start == end:
            continue
        if start < (end_of_any if is_written else end_of_written):
            return True
        end_of_any = max(end_of_any, end)
        if is_written:
            end_of_written = end
    return False


def _span(tensor: torch.Tensor) -> int:
    if tensor.is_contiguous():
        return int(tensor.nbytes)
    last = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride()))
    return int((last + 1) * tensor.itemsize)
