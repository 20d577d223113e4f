"""What a chunk holds, as objects for a custom collective to put in its buffers and to compare."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import Union


@dataclass(order=True, unsafe_hash=True)
class Chunk:
    """An input chunk. Two are equal if they have the same origin. A destination rank of -1 is every rank."""

    origin_rank: int
    origin_index: int
    dst_rank: int = field(default=-1, compare=False)
    dst_index: int = field(default=-1, compare=False)

    def reduce(self, dst: int, chunk: Value) -> ReduceChunk:
        return ReduceChunk(dst, [self, *terms_of(chunk)])


@dataclass(eq=False)
class ReduceChunk:
    """A sum. Two are equal if they have the same terms, each as often."""

    creation_rank: int
    chunks: list[Chunk]

    def reduce(self, dst: int, chunk: Value) -> ReduceChunk:
        return ReduceChunk(self.creation_rank, [*self.chunks, *terms_of(chunk)])

    def sort(self) -> None:
        self.chunks.sort()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ReduceChunk) and Counter(self.chunks) == Counter(other.chunks)

    def __hash__(self) -> int:
        return hash(frozenset(Counter(self.chunks).items()))


Value = Union[Chunk, ReduceChunk]


def terms_of(value: Value) -> list[Chunk]:
    if value is None:
        raise TypeError("cannot reduce with None, which stands for an unwritten chunk")
    return value.chunks if isinstance(value, ReduceChunk) else [value]
