"""Three steps for AllToAll(num_nodes * gpus_per_node, instances, inplace=False)."""

from itertools import permutations, product

from ..language import Buffer, chunk


def alltoall_three_step(
    num_nodes: int, gpus_per_node: int, instances: int = 1, ib_connections: int = 1
) -> None:
    """What one node has for another is gathered on one GPU, crosses to one GPU there, and is scattered."""

    def gateway(node: int, other: int) -> int:
        """The other nodes are dealt out to a node's GPUs in turn."""
        return node * gpus_per_node + (other - (other > node)) % gpus_per_node

    for rank, turn, other in product(range(num_nodes * gpus_per_node), range(instances), range(num_nodes)):
        node, first = rank // gpus_per_node, other * gpus_per_node
        if other != node:
            part = chunk(rank, Buffer.input, first * instances + turn * gpus_per_node, gpus_per_node)
            part.copy(gateway(node, other), (node, other), ch=2 * turn)
            continue
        for peer in range(first, first + gpus_per_node):
            part = chunk(rank, Buffer.input, peer * instances + turn)
            part.copy(peer, Buffer.output, part.get_dst_index(), ch=2 * turn)

    for node, other in permutations(range(num_nodes), 2):
        gathered = chunk(gateway(node, other), (node, other), 0, gpus_per_node * gpus_per_node * instances)
        for connection, message in enumerate(gathered.split(ib_connections)):
            # With one connection, neighbouring GPUs take different channels, and so different adapters.
            channel = connection if ib_connections > 1 else message.rank % 2
            arrived = message.copy(gateway(other, node), (node, other), ch=channel)
            run = instances // ib_connections if instances % ib_connections == 0 else 1  # all for one rank
            for part in arrived.split(arrived.size // run):
                part.copy(part.get_dst_rank(), Buffer.output, part.get_dst_index(), ch=2 * connection + 1)
