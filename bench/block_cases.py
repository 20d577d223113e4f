"""Ten common blocks of neural networks, as PyTorch's users write them, at the sizes of well-known models."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import torch
import torch.nn.functional as F  # noqa: N812
from torch import Tensor

Results: TypeAlias = Tensor | tuple[Tensor, ...]


@dataclass(frozen=True)
class Block:
    """The inputs that require gradients get them. A block without any updates its inputs."""

    name: str
    size: str
    function: Callable[..., Results]
    inputs: Callable[[], list[Tensor]]


def learned(*shape: int) -> Tensor:
    return torch.randn(shape).requires_grad_()


def rmsnorm_residual(x: Tensor, residual: Tensor, weight: Tensor) -> Results:
    hidden = x + residual
    return weight * (hidden * torch.rsqrt(hidden.pow(2).mean(-1, keepdim=True) + 1e-6)), hidden


def layernorm_residual(x: Tensor, residual: Tensor, weight: Tensor, bias: Tensor) -> Results:
    return F.layer_norm(x + residual, x.shape[-1:], weight, bias)


def masked_softmax(scores: Tensor, hidden: Tensor) -> Results:
    return (scores * 64**-0.5).masked_fill(hidden, float("-inf")).softmax(-1)


def cross_entropy(logits: Tensor, labels: Tensor) -> Results:
    return F.cross_entropy(logits, labels)


def swiglu(projected: Tensor) -> Results:
    gate, up = projected.chunk(2, dim=-1)
    return F.silu(gate) * up


def bias_gelu(x: Tensor, bias: Tensor) -> Results:
    return F.gelu(x + bias)


def rotary(q: Tensor, k: Tensor, cos: Tensor, sin: Tensor) -> Results:
    def rotate(x: Tensor) -> Tensor:
        first, second = x.chunk(2, dim=-1)
        return x * cos + torch.cat((-second, first), dim=-1) * sin

    return rotate(q.transpose(1, 2)), rotate(k.transpose(1, 2))


def adam_step(p: Tensor, grad: Tensor, m: Tensor, v: Tensor, step: Tensor) -> Results:
    step += 1
    m.lerp_(grad, 0.1)
    v.mul_(0.999).addcmul_(grad, grad, value=0.001)
    denominator = (v / (1 - 0.999**step)).sqrt() + 1e-8
    p.sub_(1e-3 / (1 - 0.9**step) * m / denominator)
    return p, m, v


def groupnorm_silu(x: Tensor, weight: Tensor, bias: Tensor) -> Results:
    return F.silu(F.group_norm(x, 32, weight, bias))


def embedding_layernorm(
    ids: Tensor, words: Tensor, positions: Tensor, weight: Tensor, bias: Tensor
) -> Results:
    return F.layer_norm(F.embedding(ids, words) + positions, weight.shape, weight, bias)


BLOCKS = (
    Block(
        "rmsnorm-residual",
        "4 x 512 x 2048",
        rmsnorm_residual,
        lambda: [learned(4, 512, 2048), learned(4, 512, 2048), learned(2048)],
    ),
    Block(
        "layernorm-residual",
        "8 x 512 x 768",
        layernorm_residual,
        lambda: [learned(8, 512, 768), learned(8, 512, 768), learned(768), learned(768)],
    ),
    Block(
        "masked-softmax",
        "2 x 12 x 512 x 512",
        masked_softmax,
        lambda: [learned(2, 12, 512, 512), torch.ones(512, 512, dtype=torch.bool).triu(1)],
    ),
    Block(
        "cross-entropy",
        "512 x 32000",
        cross_entropy,
        lambda: [learned(512, 32000), torch.randint(32000, (512,))],
    ),
    Block("swiglu", "2 x 512 x 11264", swiglu, lambda: [learned(2, 512, 2 * 5632)]),
    Block("bias-gelu", "4 x 512 x 3072", bias_gelu, lambda: [learned(4, 512, 3072), learned(3072)]),
    Block(
        "rotary",
        "2 x 512 x 32 x 128, and 8 heads of keys",
        rotary,
        lambda: [
            learned(2, 512, 32, 128),
            learned(2, 512, 8, 128),
            torch.randn(512, 128),
            torch.randn(512, 128),
        ],
    ),
    Block(
        "adam-step",
        "2048 x 2048",
        adam_step,
        lambda: [*(torch.randn(2048, 2048) for _ in range(3)), torch.rand(2048, 2048), torch.tensor(10.0)],
    ),
    Block(
        "groupnorm-silu",
        "4 x 320 x 64 x 64",
        groupnorm_silu,
        lambda: [learned(4, 320, 64, 64), learned(320), learned(320)],
    ),
    Block(
        "embedding-layernorm",
        "8 x 512 x 768, of 30522 words",
        embedding_layernorm,
        lambda: [
            torch.randint(30522, (8, 512)),
            learned(30522, 768),
            learned(512, 768),
            learned(768),
            learned(768),
        ],
    ),
)
