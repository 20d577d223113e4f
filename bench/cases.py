"""The workloads: for each, Plait's source, the same function in PyTorch, its inputs and its bars."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch.nn import functional

from libplait import ROOT, Tensors

NORM_EPS, SINKHORN_EPS, SINKHORN_ITERATIONS = 1e-5, 1e-8, 20

Form = Callable[..., torch.Tensor]


@dataclass(frozen=True)
class Case:
    name: str
    source: Path
    entry: str
    forms: tuple[Form, ...]  # ways to write it in PyTorch, of which the fastest counts
    shapes: dict[str, tuple[int, ...]]  # of the parameters; the result has the first one's
    result: str
    bars: tuple[float, float] = (1.0, 1.0)  # least speed-up over torch.compile, forward and in training

    def inputs(self) -> Tensors:
        """The parameters, seeded and of ordinary magnitudes."""
        torch.manual_seed(0)
        spread = {"phi": 0.02, "alpha": 0.1, "weight": 0.1}
        centre = {"alpha": 0.5, "weight": 1.0}
        return {
            name: torch.randn(shape).mul_(spread.get(name, 1.0)).add_(centre.get(name, 0.0))
            for name, shape in self.shapes.items()
        }

    def training_inputs(self) -> Tensors:
        """The parameters, then the gradient of the result."""
        return {**self.inputs(), f"d_{self.result}": torch.randn(next(iter(self.shapes.values())))}

    def training_step(self, form: Form, inputs: Tensors) -> Callable[[], tuple[torch.Tensor, ...]]:
        """Gives the result, then the gradient of each parameter."""
        leaves = [inputs[name].detach().requires_grad_() for name in self.shapes]
        seed = inputs[f"d_{self.result}"]

        def step() -> tuple[torch.Tensor, ...]:
            result = form(*leaves)
            return result, *torch.autograd.grad(result, leaves, seed)

        return step


def inverse_rms(rows: torch.Tensor) -> torch.Tensor:
    return torch.rsqrt(rows.square().mean(-1, keepdim=True) + NORM_EPS)


def mhc_parts(
    x: torch.Tensor, phi: torch.Tensor, alpha: torch.Tensor, bias: torch.Tensor, weight: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    """What the layer adds to the streams, and the matrix that mixes them."""
    n = x.shape[1]
    tokens = x.flatten(1)
    logits = (functional.linear(tokens, phi) * inverse_rms(tokens)).split([n, n, n * n], dim=1)
    offsets = bias.split([n, n, n * n])
    pre, post, res = (alpha[part] * logits[part] + offsets[part] for part in range(3))
    mix = res.exp().unflatten(1, (n, n))
    for axis in (2, 1) * SINKHORN_ITERATIONS:
        mix = mix / (mix.sum(axis, keepdim=True) + SINKHORN_EPS)
    total = (pre.sigmoid().unsqueeze(2) * x).sum(1)
    branch = functional.rms_norm(total, weight.shape, weight, NORM_EPS)
    return 2 * post.sigmoid().unsqueeze(2) * branch.unsqueeze(1), mix


def mhc_with_matmul(x: torch.Tensor, *parameters: torch.Tensor) -> torch.Tensor:
    added, mix = mhc_parts(x, *parameters)
    return added + torch.bmm(mix, x)


def mhc_unrolled(x: torch.Tensor, *parameters: torch.Tensor) -> torch.Tensor:
    out, mix = mhc_parts(x, *parameters)
    for stream in range(x.shape[1]):
        out = out + mix[:, :, stream].unsqueeze(2) * x[:, stream].unsqueeze(1)
    return out


def layernorm(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
    return functional.layer_norm(x, weight.shape, weight, bias, NORM_EPS)


def softmax(x: torch.Tensor) -> torch.Tensor:
    return torch.softmax(x, dim=-1)


def swiglu(gate: torch.Tensor, up: torch.Tensor) -> torch.Tensor:
    return functional.silu(gate) * up


def mhc(tokens: int, n: int, channels: int, bars: tuple[float, float] = (1.0, 1.0)) -> Case:
    rows = n * (n + 2)
    shapes: dict[str, tuple[int, ...]] = {
        "x": (tokens, n, channels),
        "phi": (rows, n * channels),
        "alpha": (3,),
        "bias": (rows,),
        "weight": (channels,),
    }
    forms = (mhc_with_matmul, mhc_unrolled)
    return Case(
        f"mhc-n{n}-{tokens}x{channels}", ROOT / "lib/mhc.plait", "mhc_layer", forms, shapes, "out", bars
    )


def blocks(rows: int, channels: int) -> list[Case]:
    full, row = (rows, channels), (channels,)
    shapes: dict[Form, dict[str, tuple[int, ...]]] = {
        layernorm: {"x": full, "weight": row, "bias": row},
        softmax: {"x": full},
        swiglu: {"gate": full, "up": full},
    }
    return [
        Case(f"{form.__name__}-{rows}x{channels}", ROOT / "lib/nn.plait", form.__name__, (form,), each, "y")
        for form, each in shapes.items()
    ]


CASES = [
    mhc(64, 4, 256, bars=(3.0, 3.0)),
    mhc(512, 4, 1024, bars=(1.6, 2.3)),
    mhc(2048, 4, 1024, bars=(1.6, 2.3)),
    mhc(1024, 4, 4096, bars=(1.6, 2.3)),
    mhc(512, 8, 1000),
    mhc(512, 4, 1000),
    mhc(512, 8, 1024),
    *blocks(4096, 1024),
    *blocks(512, 4096),
]
