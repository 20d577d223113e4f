"""Races plait.mhc's hc_pre and hc_post, in bf16, against torch.compile of the same in plain PyTorch."""

import argparse
import functools
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
import torch._dynamo
from torch import Tensor
from torch.nn import functional

import speed
from options import parse_cases
from plait import mhc
from report import Figure, milliseconds, print_row, processor_name, start_table

STREAMS, ITERATIONS, EPS = 4, 20, 1e-6
BAR = 2.0
TOLERANCE = 1e-2  # of the norm; results and the streams' gradient are rounded to bf16

Form = Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]
Product = Callable[[Tensor, Tensor], Tensor]


@dataclass(frozen=True)
class Case:
    tokens: int
    channels: int
    training: bool

    @property
    def name(self) -> str:
        return f"form-b-{self.tokens}x{self.channels}{'-training' if self.training else ''}"

    def inputs(self) -> list[Tensor]:
        torch.manual_seed(0)
        rows = STREAMS * (STREAMS + 2)
        x = torch.randn(self.tokens, STREAMS, self.channels).bfloat16()
        parameters = 0.01 * torch.randn(rows, STREAMS * self.channels), torch.rand(3) + 0.5, torch.randn(rows)
        return [each.requires_grad_(self.training) for each in (x, *parameters)]


CASES = [Case(tokens, channels, False) for channels in (4096, 7168) for tokens in (1, 16, 2048)]
CASES += [Case(2048, channels, True) for channels in (4096, 7168)]


def product_as_sum(rows: Tensor, weight: Tensor) -> Tensor:
    """Inductor compiles this itself, where it hands `linear` to the BLAS."""
    return (rows.unsqueeze(1) * weight).sum(2)


def gates(
    x: Tensor, fn: Tensor, scale: Tensor, base: Tensor, product: Product = functional.linear
) -> tuple[Tensor, Tensor, Tensor]:
    n = STREAMS
    flat = x.flatten(1).float()
    z = product(flat, fn) * torch.rsqrt(flat.square().mean(1, keepdim=True) + EPS)
    pre = torch.sigmoid(z[:, :n] * scale[0] + base[:n]) + EPS
    post = 2 * torch.sigmoid(z[:, n : 2 * n] * scale[1] + base[n : 2 * n])
    comb = (z[:, 2 * n :] * scale[2] + base[2 * n :]).unflatten(1, (n, n)).softmax(2) + EPS
    for axis in (1, *(2, 1) * (ITERATIONS - 1)):
        comb = comb / (comb.sum(axis, keepdim=True) + EPS)
    return pre, post, comb


def with_sums(
    x: Tensor, fn: Tensor, scale: Tensor, base: Tensor, product: Product = functional.linear
) -> Tensor:
    """As DeepSeek-V4's reference code has it."""
    pre, post, comb = gates(x, fn, scale, base, product)
    u = (pre.unsqueeze(2) * x).sum(1).to(x.dtype)
    return (post.unsqueeze(2) * u.unsqueeze(1) + (comb.unsqueeze(3) * x.unsqueeze(2)).sum(1)).to(x.dtype)


def without_blas(x: Tensor, fn: Tensor, scale: Tensor, base: Tensor) -> Tensor:
    return with_sums(x, fn, scale, base, product_as_sum)


def with_matmul(x: Tensor, fn: Tensor, scale: Tensor, base: Tensor) -> Tensor:
    pre, post, comb = gates(x, fn, scale, base)
    u = (pre.unsqueeze(2) * x).sum(1).to(x.dtype)
    return (post.unsqueeze(2) * u.unsqueeze(1) + torch.bmm(comb.mT, x.float())).to(x.dtype)


def unrolled(x: Tensor, fn: Tensor, scale: Tensor, base: Tensor) -> Tensor:
    pre, post, comb = gates(x, fn, scale, base)
    streams = x.float().unbind(1)
    u = functools.reduce(torch.add, (pre[:, i, None] * streams[i] for i in range(STREAMS))).to(x.dtype)
    out = post.unsqueeze(2) * u.unsqueeze(1)
    for i in range(STREAMS):
        out = out + comb[:, i, :, None] * streams[i].unsqueeze(1)
    return out.to(x.dtype)


# The fastest counts. Each is one graph whose sublayer is the identity, so Inductor may fuse across it.
FORMS: Sequence[Form] = (with_sums, without_blas, with_matmul, unrolled)


def with_plait(x: Tensor, fn: Tensor, scale: Tensor, base: Tensor) -> Tensor:
    u, post, comb = mhc.hc_pre(x, fn, scale, base)
    return mhc.hc_post(u, x, post, comb)


def runner(case: Case, form: Form, inputs: Sequence[Tensor], seed: Tensor) -> Callable[[], Sequence[Tensor]]:
    def step() -> Sequence[Tensor]:
        out = form(*inputs)
        return out, *torch.autograd.grad(out, inputs, seed)

    return step if case.training else lambda: (form(*inputs),)


def check(peer: str, got: Sequence[Tensor], wanted: Sequence[Tensor]) -> None:
    for name, mine, right in zip(("out", "d_x", "d_fn", "d_scale", "d_base"), got, wanted):
        error = float((mine.detach().float() - right.detach().float()).norm() / right.detach().float().norm())
        if not error < TOLERANCE:
            raise SystemExit(f"error: '{name}' of {peer} differs from eager PyTorch by {error:.1e}")


def measure(case: Case, rounds: int) -> dict[str, float]:
    inputs = case.inputs()
    seed = torch.randn_like(inputs[0])
    torch._dynamo.reset()
    forms = [torch.compile(form, dynamic=False, fullgraph=True) for form in FORMS]
    peers: dict[str, Sequence[Callable[[], Sequence[Tensor]]]] = {
        "compiled": [runner(case, form, inputs, seed) for form in forms],
        "plait": [runner(case, with_plait, inputs, seed)],
    }
    with torch.set_grad_enabled(case.training):
        wanted = runner(case, with_matmul, inputs, seed)()
        for peer, runners in peers.items():
            for run in runners:
                check(f"{peer} in {case.name}", run(), wanted)
        return speed.race({**peers}, rounds)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5, help="turns that each peer gets (default: 5)")
    parser.add_argument("--strict", action="store_true", help="fail if a bar is missed")
    options = parse_cases(parser, "form-b", [case.name for case in CASES])
    if "MALLOC_MMAP_MAX_" not in os.environ:
        parser.error("start it with `make bench` or scripts/bench.sh, which give PyTorch its full speed")
    speed.require_vector_code()
    print(f"# plait.mhc against PyTorch {torch.__version__}\n")
    print(f"{processor_name()}, {torch.get_num_threads()} threads, bf16, best of {options.rounds} rounds.")
    start_table("hc_pre and hc_post, in milliseconds", ["Case", "torch.compile", "Plait", "Speed-up", "Bar"])
    figures = []
    for case in (case for case in CASES if case.name in options.cases):
        times = measure(case, options.rounds)
        figures.append(Figure(case.name, "", times["compiled"] / times["plait"], at_least=BAR))
        print_row([case.name, *map(milliseconds, times.values()), *figures[-1].cells()])
    met = sum(figure.met for figure in figures)
    print(f"\n{met} of {len(figures)} bars met.")
    return 1 if options.strict and met < len(figures) else 0


if __name__ == "__main__":
    sys.exit(main())
