"""The operators of both forms. Each converts its operands, and calls a custom operator of the same name."""

from __future__ import annotations

import torch
from torch import Tensor

from ._checks import OperandError, bf16, count, f32, streams
from ._operator import Operator

_F32, _BF16 = torch.float32, torch.bfloat16


def _in_both_types(entry: str) -> dict[torch.dtype, str]:
    return {_F32: entry, _BF16: f"{entry}_bf16"}


_sinkhorn_knopp = Operator("sinkhorn_knopp", {_F32: "sinkhorn_knopp"}, "inp", "", "int iters, float eps").call
_rmsnorm = Operator("rmsnorm", {_BF16: "rmsnorm_bf16"}, "inp", "weight", "float eps").call
_compute_rms = Operator("compute_rms", {_BF16: "compute_rms_bf16"}, "x", "", "float eps").call
_project = Operator("fused_rmsnorm_matmul", {_BF16: "project_bf16"}, "x", "phi").call
_stream_aggregate = Operator("stream_aggregate", {_F32: "stream_aggregate_bf16"}, "inp h_pre").call
_stream_distribute_mix_add = Operator(
    "stream_distribute_mix_add", {_BF16: "stream_distribute_mix_add_bf16"}, "y h_post mix x"
).call

_PARAMETERS = "hc_fn hc_scale hc_base"
_hc_pre = Operator(
    "hc_pre",
    _in_both_types("hc_pre"),
    "x",
    _PARAMETERS,
    "int iters, float eps, float norm_eps",
    results=3,
    inner=2,
).call
_hc_post = Operator("hc_post", _in_both_types("hc_post"), "f residual post comb", inner=1).call
_hc_head = Operator(
    "hc_head", _in_both_types("hc_head"), "x", _PARAMETERS, "float eps, float norm_eps", inner=2
).call
_hc_split_sinkhorn = Operator(
    "hc_split_sinkhorn",
    {_F32: "hc_split_sinkhorn"},
    "z",
    "hc_scale hc_base",
    "int n, int iters, float eps",
    results=3,
    inner=1,
).call


# ---- Form A ----


def sinkhorn_knopp(inp: Tensor, num_iters: int = 20, eps: float = 1e-8) -> Tensor:
    """Normalises the rows and then the columns of non-negative matrices [B, n, n], `num_iters` times.

    A row or column whose sum is at most `eps` is left as it is. The result is f32.
    """
    out: Tensor = _sinkhorn_knopp(f32("inp", inp), count("num_iters", num_iters, 0), eps)
    return out


def rmsnorm(inp: Tensor, weight: Tensor, eps: float = 1e-5) -> Tensor:
    """[B, C] over its root mean square, times `weight` [C]. Operands and result are rounded to bf16."""
    out: Tensor = _rmsnorm(bf16("inp", inp), bf16("weight", weight), eps)
    return out


def stream_aggregate(inp: Tensor, H_pre_raw: Tensor) -> Tensor:
    """The sum of the streams [B, n, C], weighted by the sigmoid of `H_pre_raw` [B, n], as bf16 [B, C]."""
    out: Tensor = _stream_aggregate(f32("inp", inp), f32("H_pre_raw", H_pre_raw))
    return out


def stream_distribute_mix_add(y_norm: Tensor, H_post_raw: Tensor, M: Tensor, x_inp: Tensor) -> Tensor:
    """`2 * sigmoid(H_post_raw[i]) * bf16(y_norm) + (M @ x_inp)[i]` for each stream, as f32 [B, n, C]."""
    out: Tensor = _stream_distribute_mix_add(
        bf16("y_norm", y_norm), f32("H_post_raw", H_post_raw), f32("M", M), f32("x_inp", x_inp)
    )
    return out


def compute_rms(x_flat: Tensor, eps: float = 1e-8) -> Tensor:
    """`sqrt(mean(bf16(x_flat) ** 2) + eps)` of each row of [B, K], as f32 [B]. It has no gradient."""
    out: Tensor = _compute_rms(bf16("x_flat", x_flat).detach(), eps)
    return out


def fused_rmsnorm_matmul(x_flat: Tensor, phi_concat: Tensor) -> Tensor:
    """[B, K] times the transpose of [H, K], rounded to bf16 and given as f32. It normalises nothing."""
    x = bf16("x_flat", x_flat)
    if x.dim() != 2:
        raise OperandError(f"'x_flat' must be [tokens, channels], not {list(x.shape)}")
    out: Tensor = _project(x.unsqueeze(1), bf16("phi_concat", phi_concat))
    return out.float()


# ---- Form B ----


def hc_pre(
    x: Tensor,
    hc_fn: Tensor,
    hc_scale: Tensor,
    hc_base: Tensor,
    iters: int = 20,
    eps: float = 1e-6,
    norm_eps: float = 1e-6,
) -> tuple[Tensor, Tensor, Tensor]:
    """From the streams [..., n, C], a sublayer's input `u` [..., C], and `post` and `comb` for `hc_post`.

    `hc_fn` is [n * (n + 2), n * C], `hc_scale` [3] and `hc_base` [n * (n + 2)]. `u` has the type of `x`,
    while `post` [..., n] and `comb` [..., n, n] are f32.
    """
    tensors = streams("x", x), f32("hc_fn", hc_fn), f32("hc_scale", hc_scale), f32("hc_base", hc_base)
    out: tuple[Tensor, Tensor, Tensor] = _hc_pre(*tensors, count("iters", iters, 1), eps, norm_eps)
    return out


def hc_post(f: Tensor, residual: Tensor, post: Tensor, comb: Tensor) -> Tensor:
    """The new streams, in the type of `residual`: `post[j] * f + sum(comb[i, j] * residual[i] for i)`."""
    dtype = streams("residual", residual).dtype
    post, comb = f32("post", post), f32("comb", comb)
    out: Tensor
    if getattr(f, "dtype", None) == dtype:
        out = _hc_post(streams("f", f), residual, post, comb)
    else:  # as under autocast; neither is rounded to suit the other
        out = _hc_post(f32("f", f), residual.float(), post, comb).to(dtype)
    return out


def hc_head(
    x: Tensor, hc_fn: Tensor, hc_scale: Tensor, hc_base: Tensor, eps: float = 1e-6, norm_eps: float = 1e-6
) -> Tensor:
    """Collapses the streams [..., n, C] to [..., C]. `hc_fn` is [n, n * C], `hc_scale` [1], `hc_base` [n]."""
    tensors = streams("x", x), f32("hc_fn", hc_fn), f32("hc_scale", hc_scale), f32("hc_base", hc_base)
    out: Tensor = _hc_head(*tensors, eps, norm_eps)
    return out


def hc_split_sinkhorn(
    z: Tensor, hc_scale: Tensor, hc_base: Tensor, hc_mult: int = 4, iters: int = 20, eps: float = 1e-6
) -> tuple[Tensor, Tensor, Tensor]:
    """From a normalised projection [..., n * (n + 2)], the gates `pre` and `post` and the matrix `comb`."""
    tensors = f32("z", z), f32("hc_scale", hc_scale), f32("hc_base", hc_base)
    out: tuple[Tensor, Tensor, Tensor] = _hc_split_sinkhorn(
        *tensors, count("hc_mult", hc_mult, 1), count("iters", iters, 1), eps
    )
    return out
