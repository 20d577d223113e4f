"""The ProcessGroup itself. What it does not override, such as send and recv, PyTorch gives to its Gloo."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor
from torch._C import _distributed_c10d as c10d
from torch.distributed._functional_collectives import AsyncCollectiveTensor

from .. import _native
from . import _calls
from ._dynamo import untraced
from ._forms import FULL_FORMS, full_form
from ._queue import CallQueue
from ._staging import NUMBER_TYPES
from ._transport import ALL_REDUCE, Transport

EXIT_SECONDS = 2.0  # that a process which ends gives its queued calls
_NO_TIME = timedelta(0)
_REAL_TYPES = NUMBER_TYPES - {torch.bool}

Method = Callable[..., dist.Work]


def _install(gloo: dist.ProcessGroupGloo, group: dist.ProcessGroup) -> dist.ProcessGroup:
    group._register_backend(torch.device("cpu"), dist.ProcessGroup.BackendType.GLOO, gloo)
    group._set_default_backend(dist.ProcessGroup.BackendType.GLOO)
    return group


def _connect_gloo(store: dist.Store, rank: int, ranks: int, timeout: timedelta) -> dist.ProcessGroup:
    return _install(dist.ProcessGroupGloo(store, rank, ranks, timeout), dist.ProcessGroup(store, rank, ranks))


@untraced
def _end(calls: CallQueue, transport: Transport, seconds: float | None) -> None:
    if not calls.close(seconds):
        transport.comm.abort("it ended before its queued calls")
        calls.close(seconds)
    transport.close()


class _Foreign(Exception):
    """A tensor has no memory of this process's own: it is fake, a wrapper, or on another device."""


def _own(operand: Any, found: list[Tensor]) -> Any:
    """A copy of the lists in an argument, whose tensors are added to `found`."""
    if not isinstance(operand, Tensor):
        return [_own(each, found) for each in operand] if isinstance(operand, (list, tuple)) else operand
    if type(operand) is not Tensor:
        if isinstance(operand, AsyncCollectiveTensor):
            return _own(operand.wait(), found)
        if type(operand).__torch_dispatch__ is not Tensor.__torch_dispatch__:
            raise _Foreign
    if not operand.is_cpu:
        raise _Foreign
    found.append(operand)
    return operand


def _is_usual(tensor: Tensor, options: Any) -> bool:
    return bool(
        type(tensor) is Tensor
        and tensor.is_cpu
        and tensor.dtype in _REAL_TYPES
        and tensor.layout is torch.strided
        and not tensor.is_nested
        and options.timeout <= _NO_TIME
    )


def _collective(plan: Callable[..., _calls.Plan]) -> Method:
    """The method of the same name as `plan`. Its first argument holds its results."""
    name = plan.__name__
    options_type, operands = FULL_FORMS[name]

    def method(self: Group, *arguments: Any, **keywords: Any) -> dist.Work:
        if keywords or len(arguments) != len(operands) + 1 or not isinstance(arguments[-1], options_type):
            arguments = full_form(name, arguments, keywords)
        return self._submit(name, plan, arguments)

    return method


def _single(coalesced: str) -> Method:
    def method(self: Group, output: Tensor, input: Tensor, opts: Any = None) -> dist.Work:
        return getattr(self, coalesced)([output], [input], *([] if opts is None else [opts]))

    return method


@untraced
class Group(dist.ProcessGroup):  # type: ignore[misc]
    def __init__(
        self, store: dist.Store, rank: int, ranks: int, timeout: timedelta, comm: _native.Communicator
    ) -> None:
        super().__init__(rank, ranks)  # a subclass cannot pass the store
        self._store = store
        gloo = dist.ProcessGroupGloo(dist.PrefixStore("direct", store), rank, ranks, timeout)
        _install(gloo, self)
        self._plain = _install(
            gloo, dist.ProcessGroup(store, rank, ranks)
        )  # the same, with nothing overridden
        connect = partial(_connect_gloo, dist.PrefixStore("queued", store), rank, ranks)
        self._transport = Transport(comm, ranks, timeout, connect)
        self._calls = CallQueue()
        self._finalizer = weakref.finalize(self, _end, self._calls, self._transport, EXIT_SECONDS)

    def _submit(self, name: str, plan: Callable[..., _calls.Plan], arguments: tuple[Any, ...]) -> dist.Work:
        options = arguments[-1]
        results: list[Tensor] = []
        try:
            operands = [_own(each, [] if at else results) for at, each in enumerate(arguments[:-1])]
        except _Foreign:
            return getattr(self._plain, name)(*arguments)
        call = plan(self._transport, *operands, options)
        if isinstance(call, _calls.ForGloo):
            words = _calls.describe(name, call.alike, options)
            call = partial(self._transport.hand_over, words, name, operands, results, options)
        if (timeout := options.timeout) > _NO_TIME:
            call = partial(self._transport.within, timeout, call)
        return self._calls.start(call, results) if options.asyncOp else self._calls.run(call)

    def allreduce(self, *arguments: Any, **keywords: Any) -> dist.Work:
        """A small all-reduce takes less time than planning it, so the usual one skips that."""
        if len(arguments) == 2 and type(options := arguments[1]) is c10d.AllreduceOptions and not keywords:
            tensors = arguments[0]
            reduction = _calls.REDUCTIONS.get(hash(options.reduceOp))
            if len(tensors) == 1 and reduction is not None and _is_usual(tensors[0], options):
                call = partial(self._transport.transfer, ALL_REDUCE, tensors[0], tensors[0], reduction)
                return self._calls.start(call, [tensors[0]]) if options.asyncOp else self._calls.run(call)
        return self._any_allreduce(*arguments, **keywords)

    _any_allreduce = _collective(_calls.allreduce)
    allreduce_coalesced = _collective(_calls.allreduce_coalesced)
    broadcast = _collective(_calls.broadcast)
    barrier = _collective(_calls.barrier)
    reduce = _collective(_calls.reduce)
    gather = _collective(_calls.gather)
    scatter = _collective(_calls.scatter)
    allgather = _collective(_calls.allgather)
    allgather_coalesced = _collective(_calls.allgather_coalesced)
    reduce_scatter = _collective(_calls.reduce_scatter)
    alltoall = _collective(_calls.alltoall)

    # These have an older name and a newer one.
    alltoall_base = all_to_all_single = _collective(_calls.alltoall_base)
    allgather_into_tensor_coalesced = all_gather_single_coalesced = _collective(
        _calls.allgather_into_tensor_coalesced
    )
    reduce_scatter_tensor_coalesced = reduce_scatter_single_coalesced = _collective(
        _calls.reduce_scatter_tensor_coalesced
    )
    _allgather_base = all_gather_single = _single("allgather_into_tensor_coalesced")
    _reduce_scatter_base = reduce_scatter_single = _single("reduce_scatter_tensor_coalesced")

    def bind(self, module: _native.Module, function: int) -> Callable[..., int | None]:
        """As Module.bind(), for a function that runs on this group's ranks."""
        bound = module.bind(function, comm=self._transport.comm)

        def call(*arguments: Any) -> int | None:
            answers: list[int | None] = []
            self._calls.run(lambda: answers.append(bound(*arguments)))
            return answers[0]

        return call

    def getBackendName(self) -> str:
        return "plait"

    def get_group_store(self) -> dist.Store:
        return self._store

    def set_timeout(self, timeout: timedelta) -> None:
        super().set_timeout(timeout)
        self._transport.set_timeout(timeout)

    def abort(self) -> None:
        self._transport.comm.abort("its process group was aborted")
        self._finalizer()
        super().abort()

    def shutdown(self) -> None:
        _end(self._calls, self._transport, None)
        super().shutdown()
