"""The trace of a custom collective: the user's objects label the input chunks, and their check() judges.

The lowered schedule is then proved to leave in every input and output chunk just what check() saw there.
"""

from __future__ import annotations

import contextlib
import io
import os
import traceback
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from .. import _native, _terminal
from ..errors import ProgramError
from ._collectives import Collective, is_inherited, standard_named_like
from ._names import AREAS, Buffer
from ._trace import Place, Trace
from ._verdict import Verdict

MAX_COMPLAINTS = 20

Declared = Sequence[Mapping[Hashable, Sequence[Any]]]
Lengths = list[dict[Hashable, int]]


def _declared_buffers(collective: Collective) -> Declared:
    declared = collective.init_buffers()
    try:
        ranks = [dict(declared[rank]) for rank in range(collective.num_ranks)]
    except (TypeError, ValueError, LookupError):
        raise ProgramError(
            f"{type(collective).__name__}.init_buffers() must return a dict of buffers"
            f" for each of the {collective.num_ranks} ranks"
        ) from None
    return ranks


def _place_inputs(collective: Collective, declared: Declared) -> tuple[list[list[Any]], Lengths]:
    """The user's object, or None, for each input chunk of each rank; and how long its buffers really are."""
    lengths: Lengths = [{Buffer.input: 0, Buffer.output: 0} for _ in declared]
    given: list[dict[int, Any]] = [{} for _ in declared]
    for rank, buffers in enumerate(declared):
        for name, values in buffers.items():
            for position, value in enumerate(values):
                buffer, index = collective.get_buffer_index(rank, name, position)
                if buffer is Buffer.input or buffer is Buffer.output:
                    buffer = Buffer.input if collective.inplace else buffer
                    lengths[rank][buffer] = max(lengths[rank][buffer], index + 1)
                if value is None:
                    continue
                if buffer is not Buffer.input or index < 0:
                    problem = "only the input holds data at the start, unless the collective is in place"
                elif given[rank].setdefault(index, value) != value:
                    problem = f"that is the same chunk as one that holds {given[rank][index]}"
                else:
                    continue
                raise ProgramError(
                    f"{type(collective).__name__}.init_buffers() puts {value} in"
                    f" {getattr(name, 'name', name)}[{position}] of rank {rank}, but {problem}"
                )
    if collective.inplace:
        lengths = [dict.fromkeys(own, own[Buffer.input]) for own in lengths]
    inputs = _longest(lengths, Buffer.input)
    return [[row.get(index) for index in range(inputs)] for row in given], lengths


def _longest(lengths: Lengths, buffer: Buffer) -> int:
    return max((own[buffer] for own in lengths), default=0)


def _expects_two_buffers(collective: Collective, declared: Declared) -> bool:
    return (
        bool(collective.inplace)
        and is_inherited(collective, "get_buffer_index", Collective)
        and any(
            Buffer.output in buffers and buffers.get(Buffer.input) is not buffers[Buffer.output]
            for buffers in declared
        )
    )


class CustomTrace(Trace):
    def __init__(self, name: str, collective: Collective, place: Place, **settings: object) -> None:
        declared = _declared_buffers(collective)
        labels, self._lengths = _place_inputs(collective, declared)
        inputs, outputs = _longest(self._lengths, Buffer.input), _longest(self._lengths, Buffer.output)
        self._uneven = any(own != self._lengths[0] for own in self._lengths)
        given = bytes(label is not None for row in labels for label in row)
        options = _native.new_options(**settings)
        chunks = _native.new_custom_chunks(
            name, collective.num_ranks, inputs, outputs, collective.inplace, given, options, AREAS
        )
        lengths = [{buffer: len(values) for buffer, values in buffers.items()} for buffers in declared]
        super().__init__(chunks, place, labels, lengths)
        chunks.labels = labels
        if not is_inherited(collective, "get_buffer_index", Collective):
            chunks.translate = collective.get_buffer_index
        self._claimed = standard_named_like(collective)
        if self._claimed or self._uneven:
            chunks.journal = []
        self._name, self._collective, self._place, self._settings = name, collective, place, settings
        self._class_name = type(collective).__name__
        self._sizes = (inputs, outputs)
        self._two_buffers = _expects_two_buffers(collective, declared)
        self._warnings: set[str] = set()

    def _placed(self, kind: str, text: str) -> str:
        return f"{self._place[0]}:{self._place[1]}: {kind}: {text}"

    def _warn(self, text: str) -> None:
        if text not in self._warnings:
            self._warnings.add(text)
            _terminal.report(self._placed("warning", text))

    def _overrun(self) -> Verdict | None:
        """The library gives all ranks the longest buffers, so a copy can pass the end of a shorter one."""
        for path, line, _, _, (rank, buffer, index), size, _ in self.chunks.journal:
            if isinstance(buffer, Buffer) and index + size > self._lengths[rank].get(buffer, index + size):
                summary = (
                    f"{buffer.name}[{index + size - 1}] of rank {rank} is out of range:"
                    f" {self._class_name}.init_buffers() gives it a length of {self._lengths[rank][buffer]}"
                )
                place = (os.fsdecode(path), line)
                return Verdict("wrong-result", summary, f"{place[0]}:{line}: error: {summary}\n", *place)
        return None

    def judge(self, program: Any, *, asked: bool) -> Verdict:
        if self._uneven and (overrun := self._overrun()) is not None:
            return overrun
        printed = io.StringIO()
        try:
            with contextlib.redirect_stdout(printed):
                answer = self._collective.check(program)
        except Exception as error:
            frames = error.__traceback__.tb_next if error.__traceback__ else None
            story = "".join(traceback.format_exception(type(error), error, frames))
            return self._rejection(f"raises {type(error).__name__}", printed.getvalue(), story)
        if answer is not None and not answer:
            return self._rejection("is false", printed.getvalue())
        if asked:
            print(printed.getvalue(), end="")
        if answer is None:
            self._warn(f"{self._class_name}.check() returns None, so the result is not checked")
        return Verdict("ok")

    def _rejection(self, outcome: str, complaints: str, story: str = "") -> Verdict:
        summary = f"the result of {self._name!r} is wrong: {self._class_name}.check() {outcome}"
        lines = complaints.splitlines()
        if len(lines) > MAX_COMPLAINTS:
            lines[MAX_COMPLAINTS:] = [f"and {len(lines) - MAX_COMPLAINTS} more lines"]
        lines = [self._placed("error", summary), *(f"  {line}" for line in lines + story.splitlines())]
        if self._two_buffers:
            hint = (
                "the collective is in place, so its output is its input, but init_buffers() gives two"
                " separate buffers; if they are meant to be separate, pass inplace=False"
            )
            lines.append(self._placed("note", hint))
        return Verdict("wrong-result", summary, "\n".join(lines) + "\n", *self._place)

    def to_lower(self, verdict: Verdict) -> _native.Chunks:
        if verdict and self._claimed:
            if standard := self._as_standard():
                return standard
            self._warn(
                f"{self._class_name} is named {self._collective.name!r}, but the program does not do"
                ' that collective, so its XML has coll="custom"'
            )
        self.chunks.expect_traced()
        return self.chunks

    def _as_standard(self) -> _native.Chunks | None:
        """The same transfers as the standard collective that the name claims, if they do implement it."""
        claimed = self._claimed
        assert claimed

        def address(rank: int, buffer: Hashable, index: int) -> tuple[int, Hashable, int]:
            return rank, claimed._holder if claimed.inplace and buffer in AREAS[:2] else buffer, index

        try:
            chunks = claimed._new_chunks(self._name, **self._settings)
            chunks.at(*self._place)
            for path, line, reduces, source, target, size, hints in self.chunks.journal:
                chunks.replay(path, line, reduces, address(*source), address(*target), size, hints)
        except ProgramError:
            return None
        same_size = max(chunks.length(claimed.root, buffer) for buffer in AREAS[:2]) == max(self._sizes)
        return chunks if same_size and Verdict(**chunks.check()) else None
