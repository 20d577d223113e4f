"""Prints the MSCCL XML of a ring all-reduce: python ring_allreduce.py RANKS > ring.xml"""

import sys

from plait.msccl import XML, AllReduce, Buffer, MSCCLProgram, chunk, ring

ranks = int(sys.argv[1]) if len(sys.argv) > 1 else 8

with MSCCLProgram("ring", ring(ranks), AllReduce(ranks, chunk_factor=ranks, inplace=True), instances=1):
    for index in range(ranks):
        total = chunk(index, Buffer.input, index)
        for hop in range(1, ranks):
            total = chunk((index + hop) % ranks, Buffer.input, index).reduce(total)
        for hop in range(ranks - 1):
            total = total.copy((index + hop) % ranks)
    XML()
