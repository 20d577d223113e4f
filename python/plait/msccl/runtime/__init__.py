"""`hcclang.runtime`."""

from .hcclize import (
    CollectiveType,
    DSLToHcclTranspiler,
    HcclCodeGenConfig,
    TopologyType,
    transpile_dsl_to_hccl,
)

__all__ = [
    "CollectiveType",
    "DSLToHcclTranspiler",
    "HcclCodeGenConfig",
    "TopologyType",
    "transpile_dsl_to_hccl",
]
