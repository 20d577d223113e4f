"""Manifold-constrained hyper-connections for PyTorch, compiled from the standard library's `mhc`.

Form A is the self-contained `MHCLayer` and its operators. Form B is `hc_pre`, `hc_post` and `hc_head`, which
DeepSeek-V4 puts around its sublayers. They are different functions.
"""

from .connection import HyperConnection, HyperHead
from .layer import MHCLayer, MHCResidualWrapper, create_mhc_layer, replace_residual_with_mhc
from .ops import (
    compute_rms,
    fused_rmsnorm_matmul,
    hc_head,
    hc_post,
    hc_pre,
    hc_split_sinkhorn,
    rmsnorm,
    sinkhorn_knopp,
    stream_aggregate,
    stream_distribute_mix_add,
)

__all__ = [
    "HyperConnection",
    "HyperHead",
    "MHCLayer",
    "MHCResidualWrapper",
    "compute_rms",
    "create_mhc_layer",
    "fused_rmsnorm_matmul",
    "hc_head",
    "hc_post",
    "hc_pre",
    "hc_split_sinkhorn",
    "replace_residual_with_mhc",
    "rmsnorm",
    "sinkhorn_knopp",
    "stream_aggregate",
    "stream_distribute_mix_add",
]
