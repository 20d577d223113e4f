"""A small transformer with mHC residuals, and a seeded loop that trains it.

`Transformer()` is plain PyTorch, and `Transformer(plait.mhc)` is the same model, with the same weights, on
Plait's operators. `train()` returns the loss of each step, so that two ways to run it can be compared.
"""

import torch
import torch.nn.functional as F  # noqa: N812
from torch import nn

VOCABULARY = 32


class Plain:
    """Form B in plain PyTorch. It computes in f32, or in f64 if the streams are."""

    @staticmethod
    def _project(x, hc_fn, norm_eps):
        flat = x.flatten(-2).to(torch.promote_types(x.dtype, torch.float32))
        return F.linear(flat, hc_fn) * torch.rsqrt(flat.square().mean(-1, keepdim=True) + norm_eps)

    @staticmethod
    def hc_split_sinkhorn(z, hc_scale, hc_base, hc_mult=4, iters=20, eps=1e-6):
        n = hc_mult
        pre = torch.sigmoid(z[..., :n] * hc_scale[0] + hc_base[:n]) + eps
        post = 2 * torch.sigmoid(z[..., n : 2 * n] * hc_scale[1] + hc_base[n : 2 * n])
        comb = (z[..., 2 * n :] * hc_scale[2] + hc_base[2 * n :]).unflatten(-1, (n, n)).softmax(-1) + eps
        comb = comb / (comb.sum(-2, keepdim=True) + eps)
        for _ in range(iters - 1):
            comb = comb / (comb.sum(-1, keepdim=True) + eps)
            comb = comb / (comb.sum(-2, keepdim=True) + eps)
        return pre, post, comb

    @staticmethod
    def hc_pre(x, hc_fn, hc_scale, hc_base, iters=20, eps=1e-6, norm_eps=1e-6):
        z = Plain._project(x, hc_fn, norm_eps)
        pre, post, comb = Plain.hc_split_sinkhorn(z, hc_scale, hc_base, x.shape[-2], iters, eps)
        return (pre.unsqueeze(-1) * x).sum(-2).to(x.dtype), post, comb

    @staticmethod
    def hc_post(f, residual, post, comb):
        mixed = (comb.unsqueeze(-1) * residual.unsqueeze(-2)).sum(-3)
        return (post.unsqueeze(-1) * f.unsqueeze(-2) + mixed).to(residual.dtype)

    @staticmethod
    def hc_head(x, hc_fn, hc_scale, hc_base, eps=1e-6, norm_eps=1e-6):
        gate = torch.sigmoid(Plain._project(x, hc_fn, norm_eps) * hc_scale + hc_base) + eps
        return (gate.unsqueeze(-1) * x).sum(-2).to(x.dtype)


class Attention(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.heads = heads
        self.norm = nn.RMSNorm(width, eps=1e-6)
        self.qkv = nn.Linear(width, 3 * width, bias=False)
        self.out = nn.Linear(width, width, bias=False)

    def forward(self, u):
        q, k, v = self.qkv(self.norm(u)).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        return self.out(F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(-2))


class FeedForward(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm = nn.RMSNorm(width, eps=1e-6)
        self.up = nn.Linear(width, 4 * width, bias=False)
        self.down = nn.Linear(2 * width, width, bias=False)

    def forward(self, u):
        gate, value = self.up(self.norm(u)).chunk(2, -1)
        return self.down(F.silu(gate) * value)


def coefficients(rows, columns, scales):
    """fn, scale and base. The base is random so that no mixing matrix is symmetric."""
    return (
        nn.Parameter(0.05 * torch.randn(rows, columns)),
        nn.Parameter(torch.full((scales,), 0.5)),
        nn.Parameter(0.5 * torch.randn(rows)),
    )


class Residual(nn.Module):
    """One sublayer between hc_pre and hc_post."""

    def __init__(self, mhc, sublayer, width, streams, iters):
        super().__init__()
        self.pre, self.post, self.iters = mhc.hc_pre, mhc.hc_post, iters
        self.sublayer = sublayer
        self.fn, self.scale, self.base = coefficients(streams * (streams + 2), streams * width, 3)

    def forward(self, x):
        u, post, comb = self.pre(x, self.fn, self.scale, self.base, iters=self.iters)
        return self.post(self.sublayer(u), x, post, comb)


class Transformer(nn.Module):
    """Tokens [batch, length] to logits. `mhc` supplies hc_pre, hc_post and hc_head."""

    def __init__(self, mhc=Plain, *, layers=1, width=32, heads=2, streams=4, iters=20, seed=0):
        super().__init__()
        self.head, self.streams = mhc.hc_head, streams
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            self.embedding = nn.Embedding(VOCABULARY, width)
            sublayers = [
                each for _ in range(layers) for each in (Attention(width, heads), FeedForward(width))
            ]
            self.blocks = nn.Sequential(*(Residual(mhc, each, width, streams, iters) for each in sublayers))
            self.head_fn, self.head_scale, self.head_base = coefficients(streams, streams * width, 1)
            self.norm = nn.RMSNorm(width, eps=1e-6)
            self.logits = nn.Linear(width, VOCABULARY, bias=False)

    def forward(self, tokens):
        x = self.embedding(tokens).unsqueeze(-2).expand(-1, -1, self.streams, -1)
        u = self.head(self.blocks(x), self.head_fn, self.head_scale, self.head_base)
        return self.logits(self.norm(u))


def batches(steps, batch=8, length=16, seed=0):
    """Yields (tokens, targets): a walk through a permutation of the vocabulary, one step in ten random."""
    generator = torch.Generator().manual_seed(seed)
    following = torch.randperm(VOCABULARY, generator=generator)
    for _ in range(steps):
        noise = torch.randint(VOCABULARY, (length + 1, batch), generator=generator)
        jumps = torch.rand(length + 1, batch, generator=generator) < 0.1
        walk = [noise[0]]
        for position in range(1, length + 1):
            walk.append(torch.where(jumps[position], noise[position], following[walk[-1]]))
        sequences = torch.stack(walk, 1)
        yield sequences[:, :-1].contiguous(), sequences[:, 1:].contiguous()


def train(model, steps=200, *, rank=0, ranks=1, rate=3e-3):
    """Trains `model`, which may be compiled or distributed, and returns the loss of each step.

    A rank takes its share of each batch, so the mean of the ranks' losses is the loss of a single process.
    """
    optimiser = torch.optim.Adam(model.parameters(), lr=rate)
    losses = []
    for tokens, targets in batches(steps):
        logits = model(tokens.chunk(ranks)[rank])
        loss = F.cross_entropy(logits.flatten(0, 1).float(), targets.chunk(ranks)[rank].flatten())
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    return losses
