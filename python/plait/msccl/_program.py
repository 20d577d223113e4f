"""MSCCLProgram, and the functions that act on the one whose `with` block is running."""

from __future__ import annotations

import sys
from collections.abc import Hashable, Mapping, Sequence
from types import TracebackType
from typing import Any

from .. import _native, _terminal
from ..errors import ProgramError, UsageError
from ._buffers import BufferView
from ._collectives import Collective, StandardCollective, is_standard
from ._custom import CustomTrace
from ._failures import Standing
from ._lowered import Program
from ._names import ThreadblockPolicy
from ._trace import standard_trace
from ._verdict import Verdict
from .topologies.topology import Topology, native_topology

PROTOCOLS = ("Simple", "LL", "LL128")

overrides: dict[str, object] = {}  # from the command line: they beat what a script says
_current: _ProgramBase | None = None


class _ProgramBase:
    def __init__(
        self,
        name: str,
        topo: Topology,
        collective: Collective,
        instances: int,
        protocol: str = "Simple",
        threadblock_policy: ThreadblockPolicy = ThreadblockPolicy.auto,
        interleaved_replication: bool = True,
        instr_fusion: bool = True,
        check_xml: bool = True,
        dependence_nop: bool = False,
        *,
        runtime: str | None = None,
        min_bytes: int | None = None,
        max_bytes: int | None = None,
    ) -> None:
        if protocol not in PROTOCOLS:
            raise ProgramError(f"there is no protocol {protocol!r}; the protocols are {', '.join(PROTOCOLS)}")
        self.name, self.topo, self.collective, self.instances = name, topo, collective, instances
        self.protocol, self.threadblock_policy = protocol, ThreadblockPolicy(threadblock_policy)
        self.interleaved_replication, self.instr_fusion = interleaved_replication, instr_fusion
        self.check_xml, self.dependence_nop = check_xml, dependence_nop
        self.runtime, self.min_bytes, self.max_bytes = runtime, min_bytes, max_bytes
        self.num_ranks = collective.num_ranks

        caller = sys._getframe(1)
        place = (caller.f_code.co_filename, caller.f_lineno)
        settings = {"topology": native_topology(topo), "listener": _terminal.listen}
        if isinstance(collective, StandardCollective) and is_standard(collective):
            self._trace = standard_trace(str(name), collective, place, **settings)
        else:
            self._trace = CustomTrace(str(name), collective, place, **settings)
        self._standing = Standing(str(name))
        self._judged: tuple[int, Verdict] | None = None
        self._lowered: tuple[object, Program] | None = None

    @property
    def buffers(self) -> Sequence[Mapping[Hashable, BufferView]]:
        """What each chunk holds by now: buffers[rank][buffer][index]."""
        return self._trace.buffers

    @property
    def _version(self) -> int:
        return self._trace.chunks.transfer_count

    def _enter(self) -> None:
        global _current
        if _current is not None:
            raise UsageError(f"programs cannot nest, and the block of {_current.name!r} has not ended")
        _current = self
        _native.set_current(self._trace.chunks)

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, frames: TracebackType | None
    ) -> None:
        global _current
        _current = None
        _native.set_current(None)
        _terminal.show_progress("")
        if error is None or (isinstance(error, SystemExit) and not error.code):
            self._judge(asked=False)
            return
        self._standing.move_on(self._version)
        if isinstance(error, AttributeError) and _is_use_of_none_as_ref(error):
            try:
                self._trace.chunks.raise_unwritten()
            except ProgramError as cause:
                _terminal.report(f"{cause.text}\nnote: chunk() returned None there")

    def _judge(self, *, asked: bool) -> Verdict:
        if asked or self._judged is None or self._judged[0] != self._version:
            self._judged = (self._version, self._trace.judge(self, asked=asked))
        self._standing.settle(*self._judged)
        return self._judged[1]

    def check(self) -> bool:
        """Whether the program so far gives the right result. If it does not, stderr says why."""
        return bool(self._judge(asked=True))

    def _settings(self) -> dict[str, object]:
        return {
            "instances": self.instances,
            "protocol": self.protocol,
            "manual_threadblocks": self.threadblock_policy is ThreadblockPolicy.manual,
            "interleaved": self.interleaved_replication,
            "fusion": self.instr_fusion,
            "hoist_waits": self.dependence_nop,
            "runtime": self.runtime,
            "min_bytes": self.min_bytes,
            "max_bytes": self.max_bytes,
            **overrides,
        }

    def lower(self) -> Program:
        """Lowers and proves the program so far. A fault is not an error here, but the result's verdict."""
        settings = self._settings()
        key = (self._version, settings)
        if self._lowered is None or self._lowered[0] != key:
            self._lowered = None  # two large schedules need not be held at once
            traced = self._judge(asked=False)
            options = _native.new_options(listener=_terminal.listen, **settings)
            schedule = self._trace.to_lower(traced).lower(options)
            verdict = Verdict(**schedule.verdict()) if traced else traced
            self._standing.settle(self._version, verdict)
            lowered = Program(schedule, self.name, self.collective.name, self.collective.inplace, verdict)
            self._lowered = (key, lowered)
        return self._lowered[1]

    def generate_xml(self) -> str:
        """Raises ProgramError unless the schedule is sound and within the limits of the runtime."""
        return self.lower().xml()

    def get_ref(self, rank: int, buffer: Hashable, index: int, size: int = 1) -> _native.Ref:
        """Like chunk(), but the chunks need not be written, nor the program's block be running."""
        caller = sys._getframe(1)
        self._trace.chunks.at(caller.f_code.co_filename, caller.f_lineno)
        return self._trace.chunks.ref(rank, buffer, index, size)

    def create_scratch(self, rank: int, name: Hashable) -> None:
        """Declares an empty slice of scratch. The first copy to a slice does that too."""
        if not 0 <= rank < self.num_ranks:
            raise ProgramError(f"there is no rank {rank}: the ranks are 0 to {self.num_ranks - 1}")
        self._trace.buffers[rank].declare(name)

    def discard(self) -> None:
        """Keeps this program from failing the process, for a script that tries wrong ones on purpose."""
        self._standing.excuse()


def _is_use_of_none_as_ref(error: AttributeError) -> bool:
    return str(error).startswith("'NoneType'") and any(f"'{name}'" in str(error) for name in dir(_native.Ref))


class MSCCLProgram(_ProgramBase):
    """A chunk program, which chunk() refers to during its `with` block."""

    def __enter__(self) -> None:
        self._enter()


class HCCLProgram(_ProgramBase):
    """The same under HCCLang's name, where `with ... as program` gives the program."""

    def __enter__(self) -> HCCLProgram:
        self._enter()
        return self


def _curr() -> _ProgramBase:
    if _current is None:
        raise UsageError("there is no current program: make this call in `with MSCCLProgram(...):`")
    return _current


def Check() -> bool:
    """Whether the current program gives the right result so far. If it does not, stderr says why."""
    return _curr().check()


def XML() -> None:
    """Prints the current program's XML. For a wrong result it prints none, and the process will fail."""
    program = _curr()
    lowered = program.lower()
    if lowered.verdict.word == "wrong-result":
        program._standing.lose_output()
        _terminal.report(f"error: no XML is written for {program.name!r}, since its result is wrong")
    else:
        print(lowered.xml(), end="")


def Print() -> None:
    """Prints the current program's copies and reduces, in Plait's language."""
    print(_curr()._trace.chunks.text(), end="")


def create_scratch(rank: int, name: Hashable) -> None:
    _curr().create_scratch(rank, name)


def ir_to_xml(
    program: Program,
    old_format: Any = True,
    use_scratch: Any = True,
    pretty_print: Any = True,
    dependence_nop: Any = False,
) -> str:
    """The XML of what lower() returned. The program's own dependence_nop has placed its waits."""
    if not (old_format and use_scratch):
        raise UsageError(
            "ir_to_xml() writes only what runtimes load: old_format and use_scratch must be true"
        )
    return program.xml()
