"""Form A's modules: the self-contained layer, and the wrapper that puts it in place of a residual sum."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn

from ..errors import InputError
from ._checks import OperandError, bf16, count, f32
from ._module import KeepsF32
from ._operator import Operator

_CONSTANTS = "int iters, float sinkhorn_eps, float norm_eps"
_dynamic = Operator(
    "mhc_layer_dynamic", {torch.float32: "mhc_layer_dynamic_bf16"}, "x", "phi alpha bias weight", _CONSTANTS
).call
_static = Operator(
    "mhc_layer_static", {torch.float32: "mhc_layer_static_bf16"}, "x", "h_pre h_post h_res weight", _CONSTANTS
).call


class MHCLayer(KeepsF32):
    """Streams [B, expansion_rate, hidden_dim] to the same in f32, around a sublayer that is an RMSNorm.

    With `use_dynamic_h` each token has gates and a mixing matrix of its own; without, all share them.
    """

    phi_pre: nn.Parameter
    phi_post: nn.Parameter
    phi_res: nn.Parameter
    b_pre: nn.Parameter
    b_post: nn.Parameter
    b_res: nn.Parameter
    alpha_pre: nn.Parameter
    alpha_post: nn.Parameter
    alpha_res: nn.Parameter
    H_pre: nn.Parameter
    H_post: nn.Parameter
    H_res: nn.Parameter

    def __init__(
        self,
        hidden_dim: int,
        expansion_rate: int = 4,
        num_sinkhorn_iters: int = 20,
        sinkhorn_eps: float = 1e-8,
        rmsnorm_eps: float = 1e-5,
        use_dynamic_h: bool = True,
        alpha_init: float = 0.01,
    ) -> None:
        super().__init__()
        self.hidden_dim = count("hidden_dim", hidden_dim, 1)
        self.expansion_rate = n = count("expansion_rate", expansion_rate, 1)
        self.num_sinkhorn_iters = count("num_sinkhorn_iters", num_sinkhorn_iters, 0)
        self.sinkhorn_eps, self.rmsnorm_eps = sinkhorn_eps, rmsnorm_eps
        self.use_dynamic_h, self.alpha_init = use_dynamic_h, alpha_init
        self.rmsnorm_weight = nn.Parameter(torch.empty(hidden_dim, dtype=torch.bfloat16))
        parts = {"pre": (n,), "post": (n,), "res": (n, n)}
        if use_dynamic_h:
            for part in parts:
                self.add_f32(f"phi_{part}", n * n if part == "res" else n, n * hidden_dim)
        for part, shape in parts.items():
            self.add_f32(f"b_{part}" if use_dynamic_h else f"H_{part}", *shape)
        if use_dynamic_h:
            for part in parts:
                self.add_f32(f"alpha_{part}")
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.ones_(self.rmsnorm_weight)
        for name in self._f32_names:
            parameter = getattr(self, name)
            if name.startswith("phi_") or name == "H_res":
                nn.init.normal_(parameter).detach().mul_(self.alpha_init if name == "H_res" else 0.02)
            else:
                nn.init.constant_(parameter, self.alpha_init if name.startswith("alpha_") else 0)

    def forward(self, x: Tensor) -> Tensor:
        x = f32("x", x)
        if x.shape[1:] != (self.expansion_rate, self.hidden_dim):
            raise OperandError(
                f"'x' must be [tokens, expansion_rate={self.expansion_rate}, hidden_dim={self.hidden_dim}], "
                f"not {list(x.shape)}"
            )
        weight = bf16("rmsnorm_weight", self.rmsnorm_weight)
        constants = self.num_sinkhorn_iters, self.sinkhorn_eps, self.rmsnorm_eps
        out: Tensor
        if self.use_dynamic_h:
            phi = f32("phi", torch.cat([self.phi_pre, self.phi_post, self.phi_res]))
            alpha = f32("alpha", torch.stack([self.alpha_pre, self.alpha_post, self.alpha_res]))
            bias = f32("b", torch.cat([self.b_pre, self.b_post, self.b_res.flatten()]))
            out = _dynamic(x, phi, alpha, bias, weight, *constants)
        else:
            logits = f32("H_pre", self.H_pre), f32("H_post", self.H_post), f32("H_res", self.H_res)
            out = _static(x, *logits, weight, *constants)
        return out

    def extra_repr(self) -> str:
        names = "hidden_dim", "expansion_rate", "num_sinkhorn_iters", "use_dynamic_h"
        return ", ".join(f"{name}={getattr(self, name)}" for name in names)


class MHCResidualWrapper(nn.Module):  # type: ignore[misc]
    """Stands for `residual + branch_output`: makes streams of them, and averages what an `MHCLayer` gives.

    Stream 0 is the residual and 1 the branch. Stream i after those is the residual times 0.1 ** (i - 1) in
    the mode "decay", or zeros in "zero". A single stream is the sum of the two.
    `use_post_norm` has no effect.
    """

    def __init__(
        self,
        hidden_dim: int,
        expansion_rate: int = 4,
        residual_mode: str = "decay",
        use_post_norm: bool = True,
        **mhc_kwargs: Any,
    ) -> None:
        super().__init__()
        self.hidden_dim, self.expansion_rate, self.residual_mode = hidden_dim, expansion_rate, residual_mode
        self.use_post_norm = use_post_norm
        self.mhc = MHCLayer(hidden_dim, expansion_rate, **mhc_kwargs)

    def _streams(self, residual: Tensor, branch: Tensor) -> list[Tensor]:
        if self.residual_mode not in ("decay", "zero"):
            raise InputError(f"residual_mode must be 'decay' or 'zero', not {self.residual_mode!r}")
        if self.expansion_rate == 1:
            return [residual + branch]
        powers = range(1, self.expansion_rate - 1)
        if self.residual_mode == "zero":
            return [residual, branch, *[torch.zeros_like(residual)] * len(powers)]
        return [residual, branch, *(residual * 0.1**power for power in powers)]

    def forward(self, residual: Tensor, branch_output: Tensor) -> Tensor:
        """Both are [..., hidden_dim], and so is the f32 result."""
        if residual.shape != branch_output.shape or residual.shape[-1:] != (self.hidden_dim,):
            raise OperandError(
                f"'residual' and 'branch_output' must both be [..., hidden_dim={self.hidden_dim}], "
                f"not {list(residual.shape)} and {list(branch_output.shape)}"
            )
        x = torch.stack(self._streams(residual, branch_output.to(residual.dtype)), -2)
        out: Tensor = self.mhc(x.reshape(-1, self.expansion_rate, self.hidden_dim))
        return out.mean(1).view(residual.shape)

    def extra_repr(self) -> str:
        return f"residual_mode={self.residual_mode!r}"


def create_mhc_layer(
    hidden_dim: int,
    expansion_rate: int = 4,
    num_sinkhorn_iters: int = 20,
    sinkhorn_eps: float = 1e-8,
    rmsnorm_eps: float = 1e-5,
    use_dynamic_h: bool = True,
    alpha_init: float = 0.01,
) -> MHCLayer:
    return MHCLayer(
        hidden_dim, expansion_rate, num_sinkhorn_iters, sinkhorn_eps, rmsnorm_eps, use_dynamic_h, alpha_init
    )


def replace_residual_with_mhc(hidden_dim: int, expansion_rate: int = 4, **kwargs: Any) -> MHCResidualWrapper:
    return MHCResidualWrapper(hidden_dim, expansion_rate, **kwargs)
