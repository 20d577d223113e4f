"""The text that the lowering writes: its subscripts, its run-time sizes, its names and its comments."""

import random

import pytest
import torch
import torch.nn.functional as F
from lowering_support import assert_same, check, flat, record, run, trace, translate


def random_view(generator, shape):
    """A function, for tensors of that shape."""
    axis = generator.randrange(len(shape))
    kind = generator.choice(["reshape", "reshape", "permute", "slice", "flip", "pad"])
    if kind == "reshape":
        left, sizes = torch.Size(shape).numel(), []
        for _ in range(generator.randrange(4)):
            sizes.append(generator.choice([size for size in range(1, left + 1) if left % size == 0]))
            left //= sizes[-1]
        return lambda x: x.reshape(*sizes, left)
    if kind == "permute":
        order = generator.sample(range(len(shape)), len(shape))
        return lambda x: x.permute(order)
    if kind == "slice":
        part = slice(generator.randrange(shape[axis] // 2 + 1), None, generator.choice([1, 1, 2, 3]))
        return lambda x: x[(slice(None),) * axis + (part,)]
    return (lambda x: x.flip(axis)) if kind == "flip" else (lambda x: F.pad(x, (1, 1)))


def test_random_chains_of_views():
    generator = random.Random(0)
    for _ in range(150):
        start = torch.arange(144.0).view(generator.choice([(4, 6, 6), (12, 12), (2, 3, 24)]))
        steps, x = [], start
        for _ in range(6):
            steps.append(random_view(generator, x.shape))
            x = steps[-1](x)

        def chain(x, steps=steps):
            for step in steps:
                x = step(x)
            return x

        check(chain, start, tracer=record, exact=True)


def test_long_chains_of_views_stay_small():
    def function(x):
        for _ in range(40):
            x = x.view(4, 6, 25).permute(2, 0, 1).reshape(-1)
        for _ in range(500):
            x = x[1:]
        return [x]

    inputs = [torch.arange(600)]
    module = record(function, inputs)
    assert len(translate(module).text) < 50_000
    assert_same(run(module, inputs), function(*inputs))


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_reshape_that_is_undone_leaves_no_division(dynamic):
    def function(x):
        heads = x.flatten().view(x.shape).flatten(0, 1).unflatten(0, x.shape[:2]).transpose(0, 1)
        return heads.flatten(1).view(heads.shape) + 1, x.flatten(1)[:, : x.shape[2]] + 1

    text = translate(trace(function, [torch.ones(3, 4, 5)], dynamic)).text
    assert "//" not in text and "%" not in text


def test_axes_of_length_one_and_broadcast_axes_are_left_out():
    text = translate(trace(lambda x: x.expand(7, -1, -1, -1).exp().sum(0), [torch.ones(1, 5, 1, 3)])).text
    assert "in0: f32[5, 3]" in text and "exp_1[j < 5, k < 3] = exp(in0[j, k])" in text


@pytest.mark.parametrize(
    "function",
    [
        lambda x: (x.view(-1)[1:], x[-1], x[:, -2:], x[1:-1, ::2], x.T.reshape(x.shape), x.repeat(2, 2)),
        lambda x: (x * x.shape[0], x / (x.shape[1] - 0.5), x + (x.shape[0] - x.shape[1]) // 2, x.var(1)),
        lambda x: (
            x[:, : x.shape[1] // 2],
            x[x.shape[0] // 2 :].sum(0),
            F.pad(x, (x.shape[0], 1)),
            x.roll(1, 0),
        ),
        lambda x: (
            torch.arange(x.shape[0] - 1, x.numel()),
            x.tril(x.shape[1] - x.shape[0]),
            x.cumsum(0),
            x.argmax(),
        ),
        lambda x: (torch.cat([x, x[1:] * 2, x]), x.slice_scatter(x[:2] * 2, 0, -2), x[torch.tensor([-1, 0])]),
    ],
)
def test_one_text_serves_other_sizes(function):
    module = trace(flat(function), [torch.ones(7, 9)], dynamic=True)
    for shape in [(7, 9), (18, 4), (5, 5)]:
        x = torch.randn(shape, generator=torch.Generator().manual_seed(0))
        assert_same(run(module, [x]), flat(function)(x))


def test_run_time_integers_of_either_sign():
    def function(x, number):
        return x * number, x.tril(number), x.roll(number, 1), x.new_full((number + 9,), number)

    compiled = torch.compile(
        function, backend="plait", dynamic=True, options={"strict": True, "target": "interp"}
    )
    x = torch.arange(20).view(4, 5)
    for number in (2, -2, 3, -7, 0, 6):
        assert_same(compiled(x, number), function(x, number))


def test_run_time_floats():
    """PyTorch turns them into tensors after tracing, with operations such as true_divide."""

    def function(x, number):
        return x * (1 / number) + number, x / number, x.clamp(max=number), x.add(x, alpha=number)

    options = {"strict": True, "target": "interp"}
    compiled = torch.compile(function, backend="plait", dynamic=True, options=options)
    x = torch.linspace(-3, 3, 20)
    for number in (2.5, -0.1):
        assert_same(compiled(x, number), function(x, number))


def test_equal_layers_give_equal_text():
    def layer(x):
        return F.layer_norm(x, x.shape[1:]).softmax(0) * x.shape[0]

    first = trace(layer, [torch.ones(3, 4)], dynamic=True)
    second = trace(lambda unused, x: layer(x), [torch.ones(5, 6), torch.ones(7, 8)], dynamic=True)
    second.graph.erase_node(next(iter(second.graph.nodes)))
    for node in second.graph.nodes:
        node.name += "_other"
    assert translate(first).text == translate(second).text


def test_the_users_line_stays_a_comment():
    inputs = [torch.ones(3)]
    module = trace(lambda x: [x + 1], inputs)
    for node in module.graph.nodes:
        node.meta["stack_trace"] = (
            '  File "/a/b\r}.py", line 12, in f\n    y = x + 1  # {s0} é \0 */ ??/ \\\n'
        )
    assert "    # b?}.py:12: y = x + 1  # {s0} ? ? */ ??/ \\\n" in translate(module).text
    assert_same(run(module, inputs, "c"), [inputs[0] + 1])
