"""Where compilers often go wrong: NaN, promotion, rounding, long sums, empty tensors and bad indices."""

import itertools
import math

import pytest
import torch
import torch.nn.functional as F
from lowering_support import RefusedError, assert_same, check, flat, record, run, trace, translate

import plait

NAN, INF = math.nan, math.inf
TYPES = [
    torch.bool,
    torch.uint8,
    torch.int8,
    torch.int32,
    torch.int64,
    torch.float16,
    torch.bfloat16,
    torch.float32,
    torch.float64,
]
TARGETS = ["interp", "cpu"]


@pytest.mark.parametrize("target", TARGETS)
def test_nan_passes_through_clamps_and_wins_reductions(target):
    """With a NaN at each place of a vector and of its tail, and with ties."""

    def function(x):
        clamps = [
            F.relu6(x),
            x.relu(),
            x.clamp(0, 1),
            x.clamp_min(0),
            x.maximum(x.flip(0)),
            x.minimum(x.flip(0)),
        ]
        reductions = [x.amax(1), x.amin(0), x.max(), x.max(1), x.min(0), x.argmax(1), x.argmin(1), x.argmax()]
        return clamps, reductions, x.softmax(1), x.logsumexp(1)

    x = torch.randint(3, (41, 37), generator=torch.Generator().manual_seed(0)).float()
    x.diagonal().fill_(NAN)
    x[5, 20], x[38], x[39], x[40, 3] = NAN, -INF, INF, INF
    check(function, x, target=target)


@pytest.mark.parametrize("left", TYPES, ids=str)
def test_promotion(left):
    """A tensor with axes outranks one without, and that a Python number, within each kind of type."""

    def function(x, *others):
        others = [*others, *(each[0] for each in others), True, 3, 2.5]
        return [(x + y, x * y, x < y, torch.where(x > 1, x, y)) for y in others], [
            torch.cat([x, y]) for y in others[:9]
        ]

    numbers = torch.tensor([100.3, 0, 1, 7.7, 127])
    check(
        function, numbers.flip(0).to(left), *(numbers.to(dtype) for dtype in TYPES), exact=True, tracer=record
    )


@pytest.mark.parametrize("dtype", [torch.int8, torch.uint8, torch.int32, torch.bfloat16], ids=str)
def test_products_and_reductions_keep_eager_types(dtype):
    x = torch.arange(24).view(2, 3, 4).mul(9).to(dtype)
    check(
        lambda x: (
            x @ x.mT,
            x[0] @ x[1, 0],
            x[:1, :1, :2] @ x[:1, :2, :2],
            x.sum(1),
            x.cumsum(2),
            x.amax(0),
            x.any(1),
        ),
        x,
    )


def test_scalars_that_do_not_fit():
    x = torch.tensor([0, 44, 200], dtype=torch.uint8)
    check(
        lambda x: (x + 300, x * -1, x == 300, x < -1, x.char() - 1000, x.half() * 1e6, x.float() + 1e300),
        x,
        exact=True,
    )
    check(lambda x: (x + 2**62, x == -(2**63), x.double() * 2**63), x.long(), exact=True)


@pytest.mark.parametrize("target", TARGETS)
def test_each_narrow_operation_rounds_once(target):
    def function(*tensors):
        return [((x + 0.3) * x / 7 - x * 1.01).float() / (x * x) for x in tensors]

    x = torch.randn(1000, generator=torch.Generator().manual_seed(0))
    check(function, x.bfloat16(), x.half(), target=target, exact=True)


def test_narrow_sums_accumulate_in_f32():
    def function(*tensors):
        return [
            (x.sum(), x.mean(), x.view(-1, 2).sum(0), x @ x, x.cumsum(0)[-1], x.softmax(0)[0], x.norm())
            for x in tensors
        ]

    ones = torch.ones(70000, dtype=torch.bfloat16)
    got = run(trace(flat(function), [ones, ones[:30000].half()]), [ones, ones[:30000].half()], "cpu")
    assert got[0] == 70144
    exact = flat(function)(ones.double(), ones[:30000].double())
    assert_same(got, [want.to(mine.dtype) for mine, want in zip(got, exact)], exact=True)


def test_long_sums_do_not_stall():
    """A running sum in f32 stops growing at 2^24."""

    def function(x):
        return x.sum(), x.mean(), x.view(-1, 2).sum(0), x.view(2, -1).sum(1), x @ x, (x * 0.1).sum(), x.var()

    ones = torch.ones(2**25 + 2**23)
    got = run(trace(function, [ones]), [ones], "cpu")
    count = len(ones)
    want = [count, 1, [count / 2] * 2, [count / 2] * 2, count, count * 0.1, 0]
    assert_same(got, [torch.tensor(each, dtype=torch.float32) for each in want], rtol=1e-4, atol=0)


def test_variance_and_norms_survive_a_large_mean():
    def function(x):
        return x.var(1), F.layer_norm(x, (300,)), F.group_norm(x[:, None], 1)

    x = torch.randn(3, 300, generator=torch.Generator().manual_seed(0)) + 3000
    got = run(trace(function, [x]), [x])
    assert_same(got, [each.float() for each in function(x.double())], rtol=5e-3, atol=5e-3)


@pytest.mark.parametrize("target", TARGETS)
def test_empty_tensors(target):
    def function(x, full):
        kept = x.argmin(1), x.argmin(1).view(0, 3), x.softmax(1), x.max(1), F.layer_norm(x, (3,)), x + full
        over_nothing = (
            x.sum(0),
            x.prod(0),
            x.mean(0),
            x.any(0),
            x.all(0),
            x.logsumexp(0),
            x.T @ x,
            x.norm(dim=0),
        )
        return kept, over_nothing, torch.cat([x, full[None]]), full.index_add(0, x[:, 0].long(), x[:, 0])

    check(function, torch.ones(0, 3), torch.ones(3), target=target)


INDEXING = {
    "index": (lambda x, i: x[i], True),
    "index_put": (lambda x, i: x.index_put((i,), x[0], True), True),
    "index_fill": (lambda x, i: x.index_fill(0, i, 1), True),
    "embedding": (lambda x, i: F.embedding(i, x), False),
    "index_select": (lambda x, i: x.index_select(0, i), False),
    "index_add": (lambda x, i: x.index_add(0, i, x[:1].expand(2, -1)), False),
    "gather": (lambda x, i: x.gather(0, i[:, None]), False),
    "scatter": (lambda x, i: x.scatter(0, i[None], 1), False),
    "scatter_add": (lambda x, i: x.scatter_add(0, i[None], x), False),
    "cross_entropy": (lambda x, i: F.cross_entropy(x.T, i), False),
}
# Behind the indexed axis lies a longer one, or none at all.
INDEXED = {
    "whole": lambda x: x,
    "slice": lambda x: x[1:4],
    "one": lambda x: x[2:3],
    "repeated": lambda x: x[0].expand(3, 2),
}


@pytest.mark.parametrize(("name", "view"), [*itertools.product(INDEXING, INDEXED)])
def test_stray_indices_fail_where_eager_mode_does(name, view):
    operation, wraps = INDEXING[name]
    x = torch.arange(12.0).view(6, 2)
    length = len(INDEXED[view](x))
    function = flat(lambda x, i: operation(INDEXED[view](x), i))
    module = record(function, [x, torch.tensor([0, 0])])
    for index in (length - 1, length, -1, -length, -length - 1, 2**40, -(2**63)):
        inputs = [x, torch.tensor([0, index])]
        if -length * wraps <= index < length:
            assert_same(run(module, inputs), function(*inputs))
        else:
            with pytest.raises(plait.PlaitError, match="out of range"):
                run(module, inputs)


@pytest.mark.parametrize("target", TARGETS)
def test_integer_division_by_zero_fails(target):
    def function(x, a, b, c, d):
        return x // a, x % b, x.fmod(c), x.div(d, rounding_mode="trunc")

    inputs = [torch.tensor([7, -7, 7, -7]), *(torch.tensor([2, 2, -2, -2]) for _ in range(4))]
    module = trace(function, inputs)
    assert_same(run(module, inputs, target), function(*inputs))
    for at in range(1, 5):
        with pytest.raises(plait.PlaitError, match="by_zero"):
            run(module, [*inputs[:at], torch.tensor([2, 2, 0, -2]), *inputs[at + 1 :]], target)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: F.embedding(torch.arange(9), x[:, None]),
        lambda x: x[torch.full((2,), 7)],
        lambda x: x.index_add(0, torch.ones(5).long() * 9, x),
        lambda x: x.long() // 0,
        lambda x: x.long() % torch.zeros(5).long(),
    ],
)
def test_a_stray_constant_fails_the_run_and_not_the_compilation(function):
    compiled = torch.compile(function, backend="plait", options={"strict": True, "target": "interp"})
    with pytest.raises(IndexError, match="out of range"):
        compiled(torch.ones(5))


def test_a_probability_out_of_range_fails():
    inputs = [torch.tensor([0.5, 1.5]), torch.tensor([1.0, 0.0])]
    with pytest.raises(plait.PlaitError, match="probability"):
        run(trace(lambda x, y: F.binary_cross_entropy(x, y), inputs), inputs)


@pytest.mark.parametrize(
    ("function", "reason", "by_design"),
    [
        (lambda x: x @ x, "large products", True),
        (lambda x: x[:, :24] @ x[:, :24].T, "large products", True),
        (lambda x: F.conv1d(x, x[:1, :, None]), "convolutions", True),
        (lambda x: F.scaled_dot_product_attention(*[x[None, None]] * 3), "attention", True),
        (lambda x: F.dropout(x), "random", True),
        (lambda x: torch.rand_like(x), "random", True),
        (lambda x: x.sort(), "no translation", False),
        (lambda x: x.to(torch.complex64), "complex64", False),
        (lambda x: x.to("meta"), "on meta", False),
        (lambda x: x.view(2, 2, 2, 2, 2, 2, 2, 2, -1), "9 axes", False),
        (lambda x: F.pad(x, (-1, 1), "reflect"), "negative", False),
        (lambda x: x.scatter(1, x.long(), x), "last write", False),
        (lambda x: x.half().masked_fill(x > 0, -1e9), "does not fit", False),
    ],
)
def test_refusals(function, reason, by_design):
    with pytest.raises(RefusedError) as raised:
        translate(trace(function, [torch.ones(128, 128)]))
    refusal = raised.value.args[1]
    assert reason in refusal.reason and refusal.advice and refusal.by_design == by_design


def test_the_projection_of_mhc_and_its_gradients_are_skinny():
    def function(x, weights, grad):
        return x @ weights.T, grad @ weights, grad.T @ x

    inputs = [torch.empty(512, 4096), torch.empty(24, 4096), torch.empty(512, 24)]
    assert translate(trace(function, inputs)).text.count("sum[") == 3
