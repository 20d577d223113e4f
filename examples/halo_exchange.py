"""A custom collective: each rank of a ring gets a chunk from both neighbours. Prints its predicted times."""

from typing import Any

from plait.msccl import Buffer, Chunk, Collective, MSCCLProgram, chunk, open_topology, simulate

LEFT, RIGHT = 0, 1


class Halo(Collective):
    """A rank's input is its left edge and its right edge. Its output is the edges that face them."""

    def init_buffers(self) -> Any:
        return [
            {Buffer.input: [Chunk(rank, LEFT), Chunk(rank, RIGHT)], Buffer.output: [None, None]}
            for rank in range(self.num_ranks)
        ]

    def check(self, prog: Any) -> bool:
        count = self.num_ranks
        return all(
            prog.buffers[rank][Buffer.output]
            == [Chunk((rank - 1) % count, RIGHT), Chunk((rank + 1) % count, LEFT)]
            for rank in range(count)
        )


ranks = 6
topology = open_topology(f"ring:{ranks},latency=2us")
program = MSCCLProgram("halo", topology, Halo(ranks, chunk_factor=2, inplace=False), instances=1)
with program:
    for rank in range(ranks):
        chunk(rank, Buffer.input, LEFT).copy((rank - 1) % ranks, Buffer.output, RIGHT)
        chunk(rank, Buffer.input, RIGHT).copy((rank + 1) % ranks, Buffer.output, LEFT)

lowered = program.lower()
print(f"{lowered.verdict.word}: {lowered.num_steps} steps")
print(simulate([lowered], topology, sizes=[1 << 10, 1 << 20, 1 << 30]))
