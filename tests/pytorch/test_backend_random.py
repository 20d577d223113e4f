"""Seeded programs that mix views, mutation, broadcasts and PyTorch's own calls, against eager mode.

PLAIT_TEST_PROGRAMS=START:STOP runs other seeds.
"""

import os
import random

import pytest
import torch
from backend_support import assert_like_eager, compiled, fresh_dynamo, twin  # noqa: F401

SEEDS = range(*map(int, os.environ.get("PLAIT_TEST_PROGRAMS", "0:16").split(":")))
# No size is a product or a sum of others, so a program that runs with the first runs with the second too.
SIZES = [(5, 7, 11), (7, 11, 17)]

VIEWS = [
    "{a}.transpose(0, -1)",
    "{a}.movedim(0, -1)",
    "{a}[1:]",
    "{a}[..., ::2]",
    "{a}[..., 1]",
    "{a}[-1]",
    "{a}.unsqueeze(1)",
    "{a}[..., :1]",
    "{a}.flatten()",
    "{a}.expand_as({b})",
    "{a}.diagonal()",
    "{a}.chunk(2, -1)[1]",
    "{a}.contiguous()",
]
VALUES = [
    "{a} + {b}",
    "{a} * {b}",
    "{a} - {b} * 0.5",
    "torch.where({a} > 0, {b}, -{a})",
    "{a}.tanh()",
    "{a}.clone()",
    "{a}.sum(0)",
    "{a}.mean(-1, keepdim=True)",
    "{a}.softmax(-1)",
    "{a} / {a}.shape[0]",
    "{a} + torch.arange({a}.shape[-1])",
    "torch.cat([{a}, {b}], -1)",
    "torch.full_like({a}, 2.0)",
    "{a} @ {b}",
    "{a} + torch.rand({a}.shape, dtype={a}.dtype)",
]
MUTATIONS = ["{a}.mul_(0.5)", "{a}.add_({b} * 1)", "{a}.copy_({b} + 1)", "{a}.zero_()", "{a}.clamp_(min=0.1)"]
LAYOUTS = [
    lambda shape: random_tensor(shape),
    lambda shape: random_tensor(shape[::-1]).permute(*reversed(range(len(shape)))),
    lambda shape: random_tensor((*shape[:-1], shape[-1] + 3))[..., 2:-1],
    lambda shape: random_tensor(shape[1:]).expand(shape),
]


def random_tensor(shape):
    return torch.randn(shape, dtype=torch.float64)


class Program:
    def __init__(self, seed):
        choose = random.Random(seed)
        self.dynamic = seed % 4 >= 2
        self.differentiable = seed % 2 == 1
        self.axes = [choose.choice([(0, 1, 2), (0, 1, 2), (1, 2), (2, 1), (2,)]) for _ in range(3)]
        self.layouts = choose.choices(LAYOUTS, [4, 2, 2, 1], k=3)
        self.lines, self.names = [], ["x", "y", "z"]
        while len(self.lines) < 10:
            self._try_line(choose)
        results = dict.fromkeys([self.names[-1], *choose.sample(self.names[3:], min(3, len(self.names) - 3))])
        self.text = self._text(self.lines, results)

    def inputs(self, sizes):
        tensors = [layout([sizes[axis] for axis in axes]) for layout, axes in zip(self.layouts, self.axes)]
        return [twin(each).requires_grad_(self.differentiable and at < 2) for at, each in enumerate(tensors)]

    def _try_line(self, choose):
        """Keeps a line if eager mode can run and differentiate the program with it."""
        (forms,) = choose.choices([VIEWS, VALUES, MUTATIONS], [3, 4, 2])
        line = choose.choice(forms).format(a=choose.choice(self.names[-5:]), b=choose.choice(self.names))
        new = [] if forms is MUTATIONS else [f"v{len(self.lines)}"]
        lines = [*self.lines, " = ".join([*new, line])]
        function = define(self._text(lines, self.names + new))
        try:
            for sizes in SIZES:
                inputs = self.inputs(sizes)
                results = function(*inputs)
                if any(each.numel() > 20000 or repeats(each) and each._version for each in results):
                    return
                if self.differentiable:
                    sum(each.sum() for each in results).backward()
        except (RuntimeError, IndexError):
            return
        self.lines, self.names = lines, self.names + new

    @staticmethod
    def _text(lines, results):
        return "\n    ".join(["def program(x, y, z):", *lines, f"return {', '.join(results)},"])


def repeats(tensor):
    """PyTorch leaves undefined what a write to memory that a broadcast repeats does."""
    return any(stride == 0 and size > 1 for size, stride in zip(tensor.shape, tensor.stride()))


def define(text):
    scope = {"torch": torch}
    exec(text, scope)
    return scope["program"]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_program_follows_eager_mode(seed):
    program = Program(seed)
    print(program.text, [(each.shape, each.stride()) for each in program.inputs(SIZES[0])], sep="\n")
    function = define(program.text)
    candidate = compiled(function, dynamic=program.dynamic, target="interp" if seed % 5 else "cpu")
    for sizes in SIZES if program.dynamic else SIZES[:1]:
        assert_like_eager(function, candidate, *program.inputs(sizes))
