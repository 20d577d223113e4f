"""`msccl.language.collectives`. A star import passes on the whole language too."""

# ruff: noqa: F401, F403
# mypy: implicit-reexport

from .._collectives import (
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
from . import *
