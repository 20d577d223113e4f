"""Form B's modules: the connection around a sublayer, and the head that collapses the streams."""

from __future__ import annotations

from typing import Any

from torch import Tensor, nn

from ._checks import count
from ._module import KeepsF32
from .ops import hc_head, hc_post, hc_pre


class _Coefficients(KeepsF32):
    """`fn`, `scale` and `base`, under a prefix that a checkpoint's names decide."""

    def __init__(self, hidden_dim: int, hc_mult: int, rows: int, scales: int, prefix: str) -> None:
        super().__init__()
        self.hidden_dim, self.hc_mult = count("hidden_dim", hidden_dim, 1), count("hc_mult", hc_mult, 1)
        self.prefix = prefix
        self.add_f32(f"{prefix}fn", rows, hc_mult * hidden_dim)
        self.add_f32(f"{prefix}base", rows)
        self.add_f32(f"{prefix}scale", scales)
        self.reset_parameters()

    def _coefficients(self) -> tuple[Tensor, Tensor, Tensor]:
        prefix = self.prefix
        return getattr(self, prefix + "fn"), getattr(self, prefix + "scale"), getattr(self, prefix + "base")

    def reset_parameters(self) -> None:
        fn, scale, base = self._coefficients()
        nn.init.normal_(fn, std=0.02)
        nn.init.ones_(scale)
        nn.init.zeros_(base)

    def extra_repr(self) -> str:
        return f"hidden_dim={self.hidden_dim}, hc_mult={self.hc_mult}, prefix={self.prefix!r}"


class HyperConnection(_Coefficients):
    """Runs `sublayer`, which includes its own norm, between `hc_pre` and `hc_post`.

    The parameters are `fn`, `base` and `scale` after `prefix`: "hc_attn_" and "hc_ffn_" give DeepSeek-V4's.
    """

    def __init__(
        self,
        sublayer: nn.Module,
        hidden_dim: int,
        hc_mult: int = 4,
        hc_sinkhorn_iters: int = 20,
        hc_eps: float = 1e-6,
        norm_eps: float = 1e-6,
        *,
        prefix: str = "",
    ) -> None:
        super().__init__(hidden_dim, hc_mult, hc_mult * (hc_mult + 2), 3, prefix)
        self.sublayer = sublayer
        self.hc_sinkhorn_iters = count("hc_sinkhorn_iters", hc_sinkhorn_iters, 1)
        self.hc_eps, self.norm_eps = hc_eps, norm_eps

    def forward(self, x: Tensor, *args: Any, **kwargs: Any) -> Any:
        """Streams [..., hc_mult, hidden_dim] to the same. Further arguments go to the sublayer.

        If that returns a tuple, as attention often does, its first item is replaced by the streams.
        """
        u, post, comb = hc_pre(x, *self._coefficients(), self.hc_sinkhorn_iters, self.hc_eps, self.norm_eps)
        f = self.sublayer(u, *args, **kwargs)
        if isinstance(f, tuple):
            return hc_post(f[0], x, post, comb), *f[1:]
        return hc_post(f, x, post, comb)


class HyperHead(_Coefficients):
    """`hc_head` with its parameters. The prefix "hc_head_" gives DeepSeek-V4's names."""

    def __init__(
        self,
        hidden_dim: int,
        hc_mult: int = 4,
        hc_eps: float = 1e-6,
        norm_eps: float = 1e-6,
        *,
        prefix: str = "hc_",
    ) -> None:
        super().__init__(hidden_dim, hc_mult, hc_mult, 1, prefix)
        self.hc_eps, self.norm_eps = hc_eps, norm_eps

    def forward(self, x: Tensor) -> Tensor:
        return hc_head(x, *self._coefficients(), self.hc_eps, self.norm_eps)
