"""A program being traced by the library, for a standard collective. _custom.py has the other kind."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

from .. import _native
from ._buffers import Labels, RankBuffers, value_of
from ._collectives import StandardCollective
from ._names import AREAS
from ._verdict import Verdict

Place = tuple[str, int]


class Trace:
    def __init__(
        self, chunks: _native.Chunks, place: Place, labels: Labels, lengths: Sequence[dict[Hashable, int]]
    ) -> None:
        self.chunks = chunks
        self.buffers = [RankBuffers(chunks, labels, rank, declared) for rank, declared in enumerate(lengths)]
        chunks.at(*place)
        chunks.show = lambda ref, offset: print(value_of(labels, ref, offset))

    def judge(self, program: Any, *, asked: bool) -> Verdict:
        """Of the result so far. `asked` is false where the script itself did not call for it."""
        return Verdict(**self.chunks.check())

    def to_lower(self, verdict: Verdict) -> _native.Chunks:
        return self.chunks


def standard_trace(name: str, collective: StandardCollective, place: Place, **settings: object) -> Trace:
    chunks = collective._new_chunks(name, **settings)
    lengths: list[dict[Hashable, int]] = [
        {buffer: chunks.length(rank, buffer) for buffer in AREAS[:2]} for rank in range(collective.num_ranks)
    ]
    return Trace(chunks, place, None, lengths)
