"""Runs mpi4py's buffer collectives, and writes a digest of each result to FOLDER/RANK."""

import hashlib
import sys
from pathlib import Path

import numpy as np
from mpi4py import MPI

world = MPI.COMM_WORLD
random = np.random.default_rng(world.rank)


def results(comm, dtype, count):
    def numbers(shares):
        return random.integers(1, 4, shares * count).astype(dtype)

    for op in (MPI.SUM, MPI.PROD) if dtype == "c16" else (MPI.SUM, MPI.PROD, MPI.MIN, MPI.MAX):
        comm.Allreduce(numbers(1), out := numbers(1), op)
        yield out
        comm.Allreduce(MPI.IN_PLACE, out := numbers(1), op)
        yield out
        comm.Reduce_scatter_block(numbers(comm.size), out := numbers(1), op)
        yield out
        comm.Reduce_scatter_block(MPI.IN_PLACE, out := numbers(comm.size), op)
        yield out[:count]
    for call, shares in ((comm.Allgather, 1), (comm.Alltoall, comm.size)):
        call(numbers(shares), out := numbers(comm.size))
        yield out
        call(MPI.IN_PLACE, out := numbers(comm.size))
        yield out
    comm.Bcast(out := numbers(1), comm.size - 1)
    yield out


lines = []
for comm in (world, world.Split(world.rank % 2, -world.rank), world.Dup()):
    for dtype in ("f4", "f8", "i8", "u1", "c16"):
        for count in (0, 1, 7, 10007):
            lines += [hashlib.sha256(out).hexdigest() for out in results(comm, dtype, count)]
    lines.append(
        repr((comm.allgather(world.rank), comm.bcast({"rank": world.rank}), comm.allreduce(world.rank)))
    )
(Path(sys.argv[1]) / str(world.rank)).write_text("\n".join(lines))
