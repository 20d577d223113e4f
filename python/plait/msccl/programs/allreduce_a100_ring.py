"""A ring for AllReduce(size, size, inplace=True), with manual threadblocks."""

from ..language import Buffer, chunk


def allreduce_ring(size: int, channels: int) -> None:
    """Chunk i starts on rank i, and travels on channel i % channels, which has a threadblock of its own."""
    data = Buffer.input
    for hop in range(2 * (size - 1)):
        summing = hop < size - 1
        for index in range(size):
            sender, receiver, lane = (index + hop) % size, (index + hop + 1) % size, index % channels
            if summing:
                chunk(receiver, data, index).reduce(chunk(sender, data, index), lane, lane, lane)
            else:
                chunk(sender, data, index).copy(receiver, data, index, lane, lane, lane)
