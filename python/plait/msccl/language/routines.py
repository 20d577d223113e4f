"""Rings over `gpus` consecutive ranks from `gpu_offset`, on as many chunks from `index_offset`.

A star import passes on the language, the collectives and the topologies too.
"""

# ruff: noqa: F403

from ..topologies import *
from . import Buffer, chunk
from .collectives import *


def _ring_from(first: int, gpus: int, gpu_offset: int) -> list[int]:
    return [gpu_offset + (first + hop) % gpus for hop in range(gpus)]


def allgather_ring_inplace(gpus: int, gpu_offset: int = 0, index_offset: int = 0, ch: int = 0) -> None:
    """Passes each rank's first input chunk round the ring."""
    for member in range(gpus):
        owner, *others = _ring_from(member, gpus, gpu_offset)
        moving = chunk(owner, Buffer.input, 0)
        for rank in others:
            moving = moving.copy(rank, Buffer.output, index_offset + member, ch=ch)


def allreduce_ring_inplace(gpus: int, gpu_offset: int = 0, index_offset: int = 0, ch: int = 0) -> None:
    """Sums each chunk in one turn of the ring, and hands the sum out in a second."""
    for member in range(gpus):
        ring, index = _ring_from(member, gpus, gpu_offset), index_offset + member
        total = chunk(ring[0], Buffer.input, index)
        for rank in ring[1:]:
            total = chunk(rank, Buffer.input, index).reduce(total, ch=ch)
        for rank in ring[:-1]:
            total = total.copy(rank, Buffer.input, index, ch=ch)
