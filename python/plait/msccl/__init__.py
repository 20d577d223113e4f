"""Collective algorithms in MSCCLang, lowered and proved by Plait (docs/msccl-python.md).

New code imports everything from here. `python -m plait.msccl SCRIPT` runs code that imports msccl or hcclang.
"""

from .._native import Ref, chunk
from . import topologies
from ._aliases import install_aliases
from ._collectives import (
    AllGather,
    AllReduce,
    AllToAll,
    Broadcast,
    Collective,
    Gather,
    Reduce,
    ReduceScatter,
    Scatter,
)
from ._lowered import ChunkRef, Gpu, Op, Program, Threadblock
from ._names import Buffer, Instruction, ThreadblockPolicy
from ._program import XML, Check, HCCLProgram, MSCCLProgram, Print, create_scratch, ir_to_xml
from ._simulation import Crossover, Prediction, Simulation, save_timeline, simulate
from ._values import Chunk, ReduceChunk
from ._verdict import Verdict
from .topologies import *  # noqa: F403

__all__ = [
    "AllGather",
    "AllReduce",
    "AllToAll",
    "Broadcast",
    "Buffer",
    "Check",
    "Chunk",
    "ChunkRef",
    "Collective",
    "Crossover",
    "Gather",
    "Gpu",
    "HCCLProgram",
    "Instruction",
    "MSCCLProgram",
    "Op",
    "Prediction",
    "Print",
    "Program",
    "Reduce",
    "ReduceChunk",
    "ReduceScatter",
    "Ref",
    "Scatter",
    "Simulation",
    "Threadblock",
    "ThreadblockPolicy",
    "Verdict",
    "XML",
    "chunk",
    "create_scratch",
    "install_aliases",
    "ir_to_xml",
    "save_timeline",
    "simulate",
]
__all__ += topologies.__all__
