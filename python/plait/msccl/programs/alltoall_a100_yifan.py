"""Two steps for AllToAll(num_nodes * gpus_per_node, 1, inplace=False)."""

from itertools import product

from ..language import Buffer, chunk


def alltoall_hierarchical(num_nodes: int, gpus_per_node: int) -> None:
    """A node's g-th GPU collects what the node has for the g-th GPU of another, and sends it at once."""
    gpus = range(gpus_per_node)
    for node in range(num_nodes):
        first = node * gpus_per_node
        others = [(node + distance) % num_nodes for distance in range(1, num_nodes)]
        for other in others:
            bundle = f"copy_{other}"
            for source, collector in product(gpus, gpus):
                part = chunk(first + source, Buffer.input, other * gpus_per_node + collector)
                part.copy(first + collector, bundle)
        for other, collector in product(others, gpus):
            # Channels 0 and 1 are left to the node; pairs of nodes share out the next sixteen.
            channel = 2 + 2 * ((node + other) % 8) + (first + collector) % 2
            whole = chunk(first + collector, f"copy_{other}", 0, gpus_per_node)
            whole.copy(other * gpus_per_node + collector, Buffer.output, first, ch=channel)
    for first in range(0, num_nodes * gpus_per_node, gpus_per_node):
        for sender, receiver in product(range(first, first + gpus_per_node), repeat=2):
            chunk(sender, Buffer.input, receiver).copy(receiver, Buffer.output, sender)
