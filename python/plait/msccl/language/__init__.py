"""`msccl.language` and `hcclang.language`. There is no __all__: a star import takes all that is here."""

# ruff: noqa: F401
# mypy: implicit-reexport

# Scripts get these from the star import too, and so some use them without importing them.
import functools
import heapq
import sys
from collections import defaultdict
from dataclasses import dataclass, field
from enum import Enum

from ..._native import Ref, chunk
from .._lowered import ChunkRef, Gpu, Op, Program, Threadblock
from .._names import Buffer, Instruction, ThreadblockPolicy
from .._program import XML, Check, HCCLProgram, MSCCLProgram, Print, _curr, create_scratch, ir_to_xml
from .._values import Chunk, ReduceChunk
