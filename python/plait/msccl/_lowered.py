"""What lower() returns: views of a schedule that stays in the library."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from .. import _native
from ..errors import ProgramError
from ._names import AREAS, Buffer, Instruction
from ._verdict import Verdict
from ._views import ListView

_SENDS, _RECEIVES = ("s", "rcs", "rrs", "rrcs"), ("r", "rcs", "rrs", "rrc", "rrcs")
_READS, _WRITES = ("s", "rrs", "rrc", "rrcs", "cpy", "re"), ("r", "rcs", "rrc", "rrcs", "cpy", "re")


@dataclass(frozen=True)
class ChunkRef:
    rank: int
    buffer: Buffer
    index: int
    size: int


@dataclass(frozen=True)
class Op:
    """One step, as in the XML. Both addresses are on its own rank; one that it does not use is None."""

    inst: Instruction
    rank: int
    tb: int
    step: int
    channel: int
    src: ChunkRef | None
    dst: ChunkRef | None
    _schedule: _native.Schedule = field(repr=False)

    @property
    def depends(self) -> list[Op]:
        """The step that it waits for, if any. Further waits are on the nops before it."""
        threadblock, step = self._schedule.instruction(self.rank, self.tb, self.step)[4]
        return [] if threadblock < 0 else [_threadblock(self._schedule, self.rank, threadblock).ops[step]]

    def cnt(self) -> int:
        address = self.src or self.dst
        return address.size if address else 0

    def is_send(self) -> bool:
        return self.inst.value in _SENDS

    def is_recv(self) -> bool:
        return self.inst.value in _RECEIVES

    def is_fused(self) -> bool:
        return self.is_send() and self.is_recv()

    def is_local(self) -> bool:
        return self.inst in (Instruction.copy, Instruction.reduce)


@dataclass(frozen=True)
class Threadblock:
    channel: int
    send: int  # a peer, or -1
    recv: int
    ops: Sequence[Op] = field(repr=False)


@dataclass(frozen=True)
class Gpu:
    rank: int
    input_chunks: int
    output_chunks: int
    scratch_chunks: int
    threadblocks: Sequence[Threadblock] = field(repr=False)


def _threadblock(schedule: _native.Schedule, rank: int, number: int) -> Threadblock:
    send, recv, channel, step_count = schedule.threadblock(rank, number)

    def op(step: int) -> Op:
        kind, src, dst, count, _ = schedule.instruction(rank, number, step)
        source = ChunkRef(rank, AREAS[src[0]], src[1], count) if kind in _READS else None
        target = ChunkRef(rank, AREAS[dst[0]], dst[1], count) if kind in _WRITES else None
        return Op(Instruction(kind), rank, number, step, channel, source, target, schedule)

    return Threadblock(channel, send, recv, ListView(lambda: step_count, op))


def _gpu(schedule: _native.Schedule, rank: int) -> Gpu:
    info = schedule.info()
    count, scratch = schedule.rank(rank)
    threadblocks = ListView(lambda: count, lambda number: _threadblock(schedule, rank, number))
    return Gpu(rank, info["input_chunks"], info["output_chunks"], scratch, threadblocks)


class Program:
    """A lowered program, with the prover's verdict on it."""

    def __init__(
        self, schedule: _native.Schedule, name: str, collective: str, inplace: bool, verdict: Verdict
    ) -> None:
        info = schedule.info()
        self._schedule = schedule
        self.name, self.collective, self.inplace, self.verdict = name, collective, inplace, verdict
        self.protocol: str = info["protocol"]
        self.num_channels: int = info["channels"]
        self.num_steps: int = info["step_count"]
        self.gpus: Sequence[Gpu] = ListView(lambda: int(info["ranks"]), lambda rank: _gpu(schedule, rank))

    def _sound_schedule(self) -> _native.Schedule:
        if not self.verdict:
            raise ProgramError(self.verdict.summary, self.verdict.text, self.verdict.path, self.verdict.line)
        return self._schedule

    def xml(self) -> str:
        """Raises ProgramError unless it is sound and within the limits of its runtime."""
        return self._sound_schedule().xml()

    def __repr__(self) -> str:
        return f"<Program {self.name!r}: {len(self.gpus)} ranks, {self.num_steps} steps, {self.verdict.word}>"
