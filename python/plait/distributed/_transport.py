"""Carries out a call that has been checked: through the communicator, or through Gloo."""

from __future__ import annotations

import array
import struct
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from .. import _native
from ..errors import UsageError
from ._queue import Call
from ._staging import (
    NUMBER_TYPES,
    Operand,
    bytes_of,
    flat_view,
    is_dense,
    packed,
    room_for,
    unobserved,
    unpack,
)

ALL_REDUCE, ALL_GATHER, REDUCE_SCATTER, ALL_TO_ALL, BROADCAST = range(5)  # PlaitCollective

# Before a call that may go to Gloo, each rank sends a ballot: the call in words, and a number. Ballots are
# the only u64 that is gathered, so a rank that makes any other call disagrees with them.
BALLOT = struct.Struct("120sq")
BALLOT_CALL = f"allgather of {BALLOT.size // 8} u64"
UNEVEN = -1
MAX_AXES = 8  # of an array that the extension reads

_MOVED_TYPES = NUMBER_TYPES - {torch.uint64}


def _numbers_of(dense: Tensor, collective: int) -> Tensor:
    if dense.is_complex():
        return flat_view(torch.view_as_real(dense))
    reduces = collective in (ALL_REDUCE, REDUCE_SCATTER)
    return flat_view(dense) if reduces or dense.dtype in _MOVED_TYPES else bytes_of(dense)


class Transport:
    def __init__(
        self,
        comm: _native.Communicator,
        ranks: int,
        timeout: timedelta,
        connect_gloo: Callable[[timedelta], dist.ProcessGroup],
    ) -> None:
        self.comm, self.ranks, self._connect_gloo = comm, ranks, connect_gloo
        self._gloo: dist.ProcessGroup | None = None
        self.set_timeout(timeout)

    def set_timeout(self, timeout: timedelta) -> None:
        self._timeout = timeout
        self.comm.set_timeout(timeout.total_seconds() or -1)
        if self._gloo is not None:
            self._gloo.set_timeout(timeout)

    def within(self, timeout: timedelta, call: Call) -> None:
        usual = self._timeout
        self.set_timeout(timeout)
        try:
            call()
        finally:
            self.set_timeout(usual)

    def close(self) -> None:
        self.comm.close()
        self._gloo = None

    # ---- The communicator ----

    def _run(self, collective: int, source: object, target: object, detail: int = 0) -> bool:
        try:
            return self.comm.run(collective, source, target, detail)
        except UsageError as error:
            raise _in_plain_words(error) from None

    def barrier(self) -> None:
        try:
            self.comm.barrier()
        except UsageError as error:
            raise _in_plain_words(error) from None

    def transfer(self, collective: int, source: Operand, target: Operand, detail: int) -> None:
        """`detail` is the reduction or the root."""
        is_plain = (
            isinstance(source, Tensor)
            and isinstance(target, Tensor)
            and source.dtype in _MOVED_TYPES
            and max(source.ndim, target.ndim) <= MAX_AXES
        )
        if is_plain and self._run(collective, source, target, detail):
            return

        def run(given: Tensor, taken: Tensor) -> bool:
            return self._run(
                collective, _numbers_of(given, collective), _numbers_of(taken, collective), detail
            )

        self._stage(run, source, target)

    def _stage(self, run: Callable[[Tensor, Tensor], bool], source: Operand, target: Operand) -> None:
        """`run` takes dense tensors, and may refuse them if they overlap."""
        with unobserved(target):
            try:
                given = source if is_dense(source) else packed(source)
                taken = given if target is source else target if is_dense(target) else room_for(target)
                if not run(given, taken) and not run(packed(given), taken):
                    raise UsageError("the communicator cannot read the memory of these tensors")
            except BaseException as error:
                # Otherwise this rank's next call would meet the one that the others are still in.
                self.comm.abort(str(error) or type(error).__name__)
                raise
            if taken is not target:
                unpack(taken, target)

    def _gather_words(self, collective: int, words: array.array[int], count: int) -> array.array[int]:
        gathered = array.array("Q", bytes(8 * count))
        self._run(collective, words, gathered)
        return gathered

    def _vote(self, call: str, number: int = 0) -> set[int]:
        """The numbers of all ranks, once they are known to be in the same call."""
        own = array.array("Q", BALLOT.pack(call.encode(), number))
        ballots = list(BALLOT.iter_unpack(self._gather_words(ALL_GATHER, own, len(own) * self.ranks)))
        for rank, (text, _) in enumerate(ballots):
            if text != ballots[0][0]:
                first, other = (each.rstrip(b"\0").decode() for each in (ballots[0][0], text))
                raise self._fail(f"the ranks disagree: rank 0 called {first}, and rank {rank} called {other}")
        return {each for _, each in ballots}

    def _fail(self, reason: str) -> UsageError:
        self.comm.abort(reason)
        return UsageError(reason)

    # ---- All-to-all, which one rank alone cannot tell to be even ----

    def all_to_all(
        self, source: Operand, target: Operand, sent: list[int], received: list[int], kind: str
    ) -> None:
        """`sent` and `received` are bytes for each rank, and `kind` names the type."""
        shares = self._vote(f"alltoall of {kind}", sent[0] if len({*sent, *received}) == 1 else UNEVEN)
        if len(shares) == 1 and UNEVEN not in shares:
            return self.transfer(ALL_TO_ALL, source, target, 0)
        self._compare_splits(sent, received)

        def run(given: Tensor, taken: Tensor) -> bool:
            if given.untyped_storage() is taken.untyped_storage():
                given = packed(given)
            options = dist.AllToAllOptions()
            self._connected().alltoall_base(bytes_of(taken), bytes_of(given), received, sent, options).wait()
            return True

        self._stage(run, source, target)

    def _compare_splits(self, sent: list[int], received: list[int]) -> None:
        """Gloo would end the process if a message were longer than expected, and say nothing if shorter."""
        ranks = self.ranks
        splits = self._gather_words(ALL_GATHER, array.array("Q", sent + received), 2 * ranks * ranks)
        for sender in range(ranks):
            for receiver in range(ranks):
                given, wanted = (
                    splits[2 * ranks * sender + receiver],
                    splits[(2 * receiver + 1) * ranks + sender],
                )
                if given != wanted:
                    raise self._fail(
                        f"the ranks disagree in an all-to-all: rank {sender} sends {given} bytes to rank "
                        f"{receiver}, which expects {wanted}"
                    )

    # ---- Gloo ----

    def _connected(self) -> dist.ProcessGroup:
        """Gloo pairs calls by their order. The one behind the group also takes calls that PyTorch's C++ makes
        past the queue, so queued calls have another, from the first that needs it."""
        if self._gloo is None:
            self._gloo = self._connect_gloo(self._timeout)
        return self._gloo

    def hand_over(
        self, call: str, method: str, operands: Sequence[Any], results: list[Tensor], options: Any
    ) -> None:
        """Gloo ignores the strides of most tensors, so it gets dense ones."""
        self._vote(call)
        copies: dict[int, Tensor] = {}

        def dense(operand: Any) -> Any:
            if isinstance(operand, (list, tuple)):
                return [dense(each) for each in operand]
            if operand.layout != torch.strided or is_dense(operand):
                return operand
            return copies.setdefault(id(operand), packed(operand).view(operand.shape))

        with unobserved(results):
            getattr(self._connected(), method)(*dense(operands), options).wait()
            for result in results:
                if id(result) in copies:
                    unpack(copies[id(result)].view(-1), result)


def _in_plain_words(error: UsageError) -> UsageError:
    return UsageError(error.message.replace(BALLOT_CALL, "an all-to-all or a collective that goes to Gloo"))
