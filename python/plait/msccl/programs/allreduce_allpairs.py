"""All pairs for AllReduce(size, size * size, inplace=True), with manual threadblocks."""

from itertools import permutations

from ..language import Buffer, chunk


def allreduce_allpairs(size: int) -> None:
    """Rank r sums the r-th share of `size` chunks, each chunk in another threadblock, and sends it to all."""
    pairs = list(permutations(range(size), 2))
    for rank, owner in pairs:
        chunk(rank, Buffer.input, owner * size, size).copy(owner, "scratch", sendtb=owner, recvtb=rank)
    for owner in range(size):
        for arrival in range(size - 1):
            for column in range(size):
                term = chunk(owner, "scratch", arrival * size + column)
                chunk(owner, Buffer.input, owner * size + column).reduce(term, sendtb=column)
    for owner, rank in pairs:
        total = chunk(owner, Buffer.input, owner * size, size)
        total.copy(rank, Buffer.input, owner * size, sendtb=rank, recvtb=owner)
