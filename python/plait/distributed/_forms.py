"""Turns any form of a ProcessGroup method, such as `allreduce(tensor)`, into the full one: lists of tensors,
and then options. A subclass's method hides all of PyTorch's overloads."""

from __future__ import annotations

from datetime import timedelta
from typing import Any

import torch.distributed as dist
from torch import Tensor
from torch._C import _distributed_c10d as c10d

Arguments = tuple[Any, ...]

# The type of each method's options, and the names of the parameters before them.
FULL_FORMS: dict[str, tuple[type, tuple[str, ...]]] = {
    "allreduce": (c10d.AllreduceOptions, ("tensors",)),
    "allreduce_coalesced": (c10d.AllreduceCoalescedOptions, ("tensors",)),
    "broadcast": (c10d.BroadcastOptions, ("tensors",)),
    "allgather": (c10d.AllgatherOptions, ("output_tensors", "input_tensors")),
    "allgather_coalesced": (c10d.AllgatherOptions, ("output_lists", "input_list")),
    "allgather_into_tensor_coalesced": (c10d.AllgatherOptions, ("outputs", "inputs")),
    "reduce_scatter": (c10d.ReduceScatterOptions, ("output_tensors", "input_tensors")),
    "reduce_scatter_tensor_coalesced": (c10d.ReduceScatterOptions, ("outputs", "inputs")),
    "alltoall": (c10d.AllToAllOptions, ("output_tensors", "input_tensors")),
    "alltoall_base": (c10d.AllToAllOptions, ("output", "input", "output_split_sizes", "input_split_sizes")),
    "barrier": (c10d.BarrierOptions, ()),
    "reduce": (c10d.ReduceOptions, ("tensors",)),
    "gather": (c10d.GatherOptions, ("output_tensors", "input_tensors")),
    "scatter": (c10d.ScatterOptions, ("output_tensors", "input_tensors")),
}


class _Listener(dist.ProcessGroup):  # type: ignore[misc]
    """For these methods, PyTorch itself turns a short form into a call of the full one."""

    def _note(self, *arguments: Any) -> dist.Work:
        self.arguments = arguments
        return dist.Work()

    allreduce = allreduce_coalesced = broadcast = allgather = reduce_scatter = alltoall_base = barrier = _note


def _rooted(options: Any, root: int, timeout: timedelta | None) -> Any:
    options.rootRank = root
    if timeout is not None:
        options.timeout = timeout
    return options


def _reduce(
    tensor: Tensor, root: int, op: Any = dist.ReduceOp.SUM, timeout: timedelta | None = None
) -> Arguments:
    options = _rooted(c10d.ReduceOptions(), root, timeout)
    options.reduceOp = op
    return [tensor], options


def _gather(
    output_tensors: list[Tensor], input_tensor: Tensor, root: int, timeout: timedelta | None = None
) -> Arguments:
    outputs = [output_tensors] if output_tensors else []
    return outputs, [input_tensor], _rooted(c10d.GatherOptions(), root, timeout)


def _scatter(
    output_tensor: Tensor, input_tensors: list[Tensor], root: int, timeout: timedelta | None = None
) -> Arguments:
    inputs = [input_tensors] if input_tensors else []
    return [output_tensor], inputs, _rooted(c10d.ScatterOptions(), root, timeout)


_SHORT_FORMS: dict[str, Any] = {"reduce": _reduce, "gather": _gather, "scatter": _scatter}


def full_form(method: str, arguments: Arguments, keywords: dict[str, Any]) -> Arguments:
    options_type, names = FULL_FORMS[method]
    given = {"opts": options_type(), **dict(zip((*names, "opts"), arguments)), **keywords}
    fits = set(given) == {*names, "opts"} and len(arguments) + len(keywords) <= len(given)
    has_lists = not any(
        isinstance(value, Tensor) for name, value in given.items() if name.endswith("tensors")
    )
    if fits and has_lists and isinstance(given["opts"], options_type):
        return tuple(given[name] for name in (*names, "opts"))
    if method in vars(_Listener):
        listener = _Listener(0, 1)
        getattr(dist.ProcessGroup, method)(listener, *arguments, **keywords)
        return listener.arguments
    if method in _SHORT_FORMS:
        return tuple(_SHORT_FORMS[method](*arguments, **keywords))
    raise TypeError(f"{method}() takes {', '.join(names)} and {options_type.__name__}")
