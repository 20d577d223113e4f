"""`hcclang.runtime.hcclize`. Scripts can import and configure it, but Plait does not write HCCL code."""

from dataclasses import dataclass
from enum import Enum

from ...errors import UnsupportedError
from .._lowered import Program

_NO_TARGET = (
    "this version of Plait does not write HCCL code; it can prove the program, and write it as MSCCL XML"
)


class CollectiveType(Enum):
    ALLGATHER = "allgather"
    ALLREDUCE = "allreduce"
    ALLTOALL = "alltoall"
    BROADCAST = "broadcast"
    REDUCE = "reduce"
    REDUCESCATTER = "reducescatter"


class TopologyType(Enum):
    RING = "ring"
    TREE = "tree"
    MESH = "mesh"
    MULTI_RING = "multi_ring"
    HIERARCHICAL_RING = "hierarchical_ring"


@dataclass
class HcclCodeGenConfig:
    collective: CollectiveType
    topology: TopologyType
    output_dir: str
    template_dir: str
    algorithm_name: str
    num_ranks: int
    num_steps: int


class DSLToHcclTranspiler:
    def __init__(self, config: HcclCodeGenConfig) -> None:
        self.config = config

    def transpile_program(self, program: Program) -> dict[str, str]:
        raise UnsupportedError(_NO_TARGET)

    def _analyze_communication_pattern(self, program: Program) -> dict[str, object]:
        """Private in HCCLang, but its examples call it before they transpile."""
        raise UnsupportedError(_NO_TARGET)


def transpile_dsl_to_hccl(program: object, output_dir: str, **kwargs: object) -> dict[str, str]:
    raise UnsupportedError(_NO_TARGET)
