"""The collectives that a program may implement.

The library knows the standard ones. Their methods here serve subclasses, and ask the library what goes where.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable
from typing import Any, ClassVar

from .. import _native
from ._buffers import value_of
from ._names import AREAS, Buffer
from ._values import Chunk, terms_of


class Collective:
    """The base of custom collectives, which define init_buffers() and check()."""

    def __init__(self, num_ranks: int, chunk_factor: int, inplace: bool) -> None:
        self.num_ranks = num_ranks
        self.chunk_factor = chunk_factor
        self.inplace = inplace
        self.name = "custom"

    def init_buffers(self) -> Any:
        """For each rank, a dict from Buffer.input and Buffer.output to a list of Chunk or None."""

    def check(self, prog: Any) -> bool | None:
        """Whether prog.buffers[rank][buffer][index] are as they must be at the end."""
        return None

    def get_buffer_index(self, rank: int, buffer: Hashable, index: int) -> tuple[Hashable, int]:
        """The buffer and the index that an address really means."""
        return buffer, index


class StandardCollective(Collective):
    _name: ClassVar[str]
    _holder: ClassVar[Buffer] = Buffer.input  # in place, the buffer that the other is all or part of
    _has_shares: ClassVar[bool] = False  # the other is the rank's own share of it
    root = 0

    def __init__(self, num_ranks: int, chunk_factor: int, inplace: bool) -> None:
        super().__init__(num_ranks, chunk_factor, inplace)
        self.name = self._name

    def _new_chunks(self, name: str, **settings: object) -> _native.Chunks:
        options = _native.new_options(root=self.root, **settings)
        kind = self._name.replace("_", "")
        return _native.new_chunks(name, kind, self.num_ranks, self.chunk_factor, self.inplace, options, AREAS)

    def init_buffers(self) -> Any:
        chunks = self._new_chunks(self._name)

        def contents(rank: int, buffer: Buffer) -> list[Any]:
            return [value_of(None, chunks.ref(rank, buffer, at)) for at in range(chunks.length(rank, buffer))]

        ranks = [{buffer: contents(rank, buffer) for buffer in AREAS[:2]} for rank in range(self.num_ranks)]
        if self.inplace and not self._has_shares:
            for buffers in ranks:
                buffers[Buffer.output] = buffers[Buffer.input]
        return ranks

    def check(self, prog: Any) -> bool | None:
        wanted: dict[tuple[int, int], Counter[Chunk]] = defaultdict(Counter)
        for buffers in StandardCollective.init_buffers(self):
            for given in filter(None, buffers[Buffer.input]):
                for rank in range(self.num_ranks) if given.dst_rank < 0 else [given.dst_rank]:
                    wanted[rank, given.dst_index][given] += 1
        correct = True
        for (rank, index), terms in sorted(wanted.items()):
            buffer, at = self.get_buffer_index(rank, Buffer.output, index)
            held = prog.buffers[rank][buffer][at]
            if held is None or Counter(terms_of(held)) != terms:
                print(f"output[{index}] of rank {rank} holds {held}, not the sum of {list(terms)}")
                correct = False
        return correct

    def get_buffer_index(self, rank: int, buffer: Hashable, index: int) -> tuple[Hashable, int]:
        if not self.inplace or buffer is self._holder or buffer not in AREAS[:2]:
            return buffer, index
        return self._holder, index + (rank * self.chunk_factor if self._has_shares else 0)


class AllReduce(StandardCollective):
    _name = "allreduce"


class AllGather(StandardCollective):
    _name, _holder, _has_shares = "allgather", Buffer.output, True


class ReduceScatter(StandardCollective):
    _name, _has_shares = "reduce_scatter", True


class AllToAll(StandardCollective):
    _name = "alltoall"


class RootedCollective(StandardCollective):
    def __init__(self, num_ranks: int, chunk_factor: int, inplace: bool, root: int = 0) -> None:
        super().__init__(num_ranks, chunk_factor, inplace)
        self.root = root


class Broadcast(RootedCollective):
    _name = "broadcast"


class Reduce(RootedCollective):
    _name = "reduce"


class Gather(RootedCollective):
    _name, _holder, _has_shares = "gather", Buffer.output, True


class Scatter(RootedCollective):
    _name, _has_shares = "scatter", True


def is_inherited(collective: Collective, method: str, base: type[Collective]) -> bool:
    return getattr(getattr(collective, method), "__func__", None) is getattr(base, method)


def standard_named_like(collective: Collective) -> StandardCollective | None:
    """The standard collective that this one's name claims, with its sizes."""
    for kind in (AllReduce, AllGather, ReduceScatter, AllToAll, Broadcast, Reduce, Gather, Scatter):
        if kind._name.replace("_", "") == str(collective.name).replace("_", ""):
            standard = kind(collective.num_ranks, collective.chunk_factor, collective.inplace)
            if isinstance(standard, RootedCollective):
                standard.root = getattr(collective, "root", 0)
            return standard
    return None


def is_standard(collective: Collective) -> bool:
    """False for a subclass that changes what the collective means."""
    return (
        isinstance(collective, StandardCollective)
        and collective.name == collective._name
        and all(
            is_inherited(collective, method, StandardCollective)
            for method in ("init_buffers", "check", "get_buffer_index")
        )
    )
