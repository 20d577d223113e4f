"""`program.buffers[rank][buffer][index]`: the traced contents, as Chunk, ReduceChunk or None."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, Optional

from .. import _native
from ..errors import ProgramError
from ._names import Buffer
from ._values import Chunk, ReduceChunk, Value, terms_of
from ._views import ListView

MAX_TERMS = 1 << 24

Labels = Optional[Sequence[Sequence[Any]]]  # a custom collective's own object for each input chunk


def value_of(labels: Labels, ref: _native.Ref, offset: int = 0) -> Value | None:
    terms = ref.contributions(offset)
    count = sum(times for _, _, times in terms)
    if count > MAX_TERMS:
        raise ProgramError(f"{ref} holds a sum of more than {MAX_TERMS} terms, too many for a ReduceChunk")
    if count == 1:
        rank, index, _ = terms[0]
        if labels is None:
            return Chunk(rank, index, ref.get_dst_rank(offset), ref.get_dst_index(offset))
        label: Value = labels[rank][index]
        return label
    chunks: list[Chunk] = []
    for rank, index, times in terms:
        chunks += terms_of(Chunk(rank, index) if labels is None else labels[rank][index]) * times
    return ReduceChunk(ref.rank, chunks) if terms else None


class BufferView(ListView[Optional[Value]]):
    @property
    def chunks(self) -> list[Value | None]:
        return list(self)

    def instance_size(self) -> int:
        return len(self)


class RankBuffers(Mapping[Hashable, BufferView]):
    """The buffers of one rank: those that are declared, and the slices that it has written."""

    def __init__(
        self, chunks: _native.Chunks, labels: Labels, rank: int, declared: dict[Hashable, int]
    ) -> None:
        self._chunks, self._labels, self._rank, self._declared = chunks, labels, rank, declared

    def declare(self, name: Hashable) -> None:
        self._declared.setdefault(name, 0)

    def _length(self, name: Hashable) -> int:
        declared = self._declared.get(name, 0)
        if name is Buffer.input or name is Buffer.output:
            return declared
        return max(declared, self._chunks.length(self._rank, name))

    def __getitem__(self, name: Hashable) -> BufferView:
        if name not in self._declared and not self._length(name):
            raise KeyError(name)
        return BufferView(
            lambda: self._length(name),
            lambda index: value_of(self._labels, self._chunks.ref(self._rank, name, index)),
        )

    def __iter__(self) -> Iterator[Hashable]:
        return (
            name for name in dict.fromkeys([*self._declared, *self._chunks.buffer_names()]) if name in self
        )

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return repr(dict(self))
