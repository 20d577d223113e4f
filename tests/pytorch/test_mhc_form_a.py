"""Form A of plait.mhc, against its formulas in f64 with the roundings of its reference implementation."""

import inspect

import pytest
import torch
from mhc_support import C, N, assert_equal, assert_matches, assert_near, leaves, results_and_gradients

from plait import mhc

BF16, F32 = torch.bfloat16, torch.float32
ROUNDED = 1e-2  # an intermediate value may round to the other neighbour


def bf(value):
    """Rounds the value, and not its gradient."""
    return value + (value.to(BF16).to(value.dtype) - value).detach()


def sinkhorn(m, iters=20, eps=1e-8):
    for axis in (-1, -2) * iters:
        total = m.sum(axis, keepdim=True)
        m = m / torch.where(total <= eps, 1, total)
    return m


def rmsnorm(x, weight, eps=1e-5):
    return bf(x) * torch.rsqrt(bf(x).square().mean(-1, keepdim=True) + eps) * bf(weight)


def aggregate(x, h_pre):
    return (h_pre.sigmoid().unsqueeze(-1) * x).sum(1)


def distribute(y, h_post, mix, x):
    return 2 * h_post.sigmoid().unsqueeze(-1) * bf(y).unsqueeze(1) + mix @ x


def layer_formula(x, p, iters=20, rounding=bf):
    if "H_pre" in p:
        pre, post, res = p["H_pre"], p["H_post"], p["H_res"]
    else:
        flat = rounding(x.flatten(1))
        r = (flat.square().mean(1, keepdim=True) + 1e-5).sqrt()
        pre, post, res = (
            (rounding(flat @ rounding(p[f"phi_{k}"]).T) * p[f"alpha_{k}"] / r).unflatten(1, p[f"b_{k}"].shape)
            + p[f"b_{k}"]
            for k in ("pre", "post", "res")
        )
    y = rmsnorm(aggregate(x, pre), p["rmsnorm_weight"])
    return distribute(y, post, sinkhorn(res.exp(), iters), x)


def trained(layer):
    """Moves the parameters far from their start, where the mixing matrix is nearly symmetric."""
    torch.manual_seed(0)
    with torch.no_grad():
        for name, parameter in layer.named_parameters():
            parameter.add_(torch.randn(parameter.shape) * (0.05 if "phi" in name else 0.7))
    return layer


def assert_layer_matches(layer, x):
    names, parameters = zip(*layer.named_parameters())
    inputs, exact = leaves([x]), leaves([x, *parameters], torch.float64)
    got = results_and_gradients(layer, inputs, [*inputs, *parameters])
    wanted = results_and_gradients(
        lambda x, *rest: layer_formula(x, dict(zip(names, rest)), layer.num_sinkhorn_iters), exact
    )
    assert got[0].dtype == F32
    assert_near(got, wanted, ROUNDED)
    # Any rounding that was left out, or added, would show in most elements.
    assert (got[0] - wanted[0]).abs().median() < 1e-6


def operands(*shapes):
    torch.manual_seed(0)
    return [torch.randn(shape) for shape in shapes]


@pytest.mark.parametrize(
    ("dynamic", "n", "channels", "iters"), [(True, N, C, 20), (False, N, C, 20), (True, 2, 12, 40)]
)
def test_the_layer(dynamic, n, channels, iters):
    layer = trained(mhc.MHCLayer(channels, n, iters, use_dynamic_h=dynamic))
    for tokens in (1, 37):
        assert_layer_matches(layer, *operands((tokens, n, channels)))
    assert layer(torch.empty(0, n, channels, dtype=BF16)).shape == (0, n, channels)


def test_the_layer_is_one_function_in_training_and_inference():
    layer, (x,) = trained(mhc.MHCLayer(C)), operands((37, N, C))
    training = layer(x)
    with torch.no_grad():
        assert_equal(layer.eval()(x), training)


@pytest.mark.parametrize("dynamic", [True, False])
def test_the_layer_stays_finite_on_extreme_logits(dynamic):
    layer = mhc.MHCLayer(C, use_dynamic_h=dynamic)
    with torch.no_grad():
        (layer.b_res if dynamic else layer.H_res).copy_(
            torch.tensor([[200, -200, 0, 89], [-200] * 4, [1e4, 1e4, -1e4, -90], [5, -60, -60, -200]])
        )
    inputs = leaves(operands((3, N, C)))
    for each in results_and_gradients(layer, inputs, [*inputs, *layer.parameters()]):
        assert each.isfinite().all()


def test_sinkhorn_takes_eps_as_a_threshold():
    matrices = operands((6, 3, 3))[0].exp()
    matrices[0, 1], matrices[1, :, 2] = 0.01, 0
    got = assert_matches(lambda m: mhc.sinkhorn_knopp(m, 35, 0.1), lambda m: sinkhorn(m, 35, 0.1), [matrices])
    assert got[0].dtype == F32


def test_the_operators():
    x, h, mix, y, weight = operands((7, N, C), (7, N), (7, N, N), (7, C), (C,))
    assert assert_matches(mhc.rmsnorm, rmsnorm, [y.bfloat16(), weight.bfloat16()])[0].dtype == BF16
    assert_equal(mhc.rmsnorm(*leaves([y, weight])), mhc.rmsnorm(*leaves([y, weight], BF16)))
    assert assert_matches(mhc.stream_aggregate, aggregate, [x, h])[0].dtype == BF16
    assert (
        assert_matches(mhc.stream_distribute_mix_add, distribute, [y.bfloat16(), h, mix, x])[0].dtype == F32
    )
    shared = [h[:1].expand(7, N), mix[:1].expand(7, N, N)]
    assert_matches(mhc.stream_distribute_mix_add, distribute, [y.bfloat16(), *shared, x])


def test_the_operators_that_upstream_keeps_in_its_ops_module():
    x, phi = operands((7, C), (5, C))
    rms = mhc.ops.compute_rms(x.requires_grad_())
    assert (rms.dtype, rms.requires_grad) == (F32, False)
    assert_near([rms], [bf(x.double()).square().mean(1).sqrt()])
    product = assert_matches(mhc.ops.fused_rmsnorm_matmul, lambda a, b: bf(a) @ bf(b).T, [x, phi], 2**-8)[0]
    assert_equal(product, product.bfloat16().float())


@pytest.mark.parametrize(("mode", "factors"), [("decay", (0.1, 0.01)), ("zero", (0, 0))])
def test_the_wrapper(mode, factors):
    wrapper = trained(mhc.replace_residual_with_mhc(C, residual_mode=mode))
    for shape in ((3, C), (3, 1, C), (2, 3, C)):
        residual, branch = operands(shape, shape)
        streams = torch.stack([residual, branch, *(residual * factor for factor in factors)], -2)
        wanted = wrapper.mhc(streams.view(-1, N, C)).mean(1).view(shape)
        assert_near([wrapper(residual, branch)], [wanted])


@torch.no_grad()
def test_the_wrapper_sums_into_a_single_stream():
    wrapper, (residual, branch) = mhc.MHCResidualWrapper(3, 1), operands((5, 3), (5, 3))
    wanted = layer_formula((residual + branch).unsqueeze(1), wrapper.mhc.state_dict())
    assert_near([wrapper(residual, branch)], [wanted.squeeze(1)], ROUNDED)


def test_signatures_are_those_of_upstream():
    def written(function):
        parameters = inspect.signature(function).parameters.values()
        return ", ".join(str(each.replace(annotation=each.empty)) for each in parameters)

    layer = (
        "hidden_dim, expansion_rate=4, num_sinkhorn_iters=20, sinkhorn_eps=1e-08, rmsnorm_eps=1e-05, "
        "use_dynamic_h=True, alpha_init=0.01"
    )
    wrapper = "hidden_dim, expansion_rate=4, residual_mode='decay', use_post_norm=True, **mhc_kwargs"
    assert written(mhc.MHCLayer) == written(mhc.create_mhc_layer) == layer
    assert written(mhc.MHCResidualWrapper) == wrapper
    assert written(mhc.sinkhorn_knopp) == "inp, num_iters=20, eps=1e-08"
    assert written(mhc.rmsnorm) == "inp, weight, eps=1e-05"
    assert written(mhc.stream_aggregate) == "inp, H_pre_raw"
    assert written(mhc.stream_distribute_mix_add) == "y_norm, H_post_raw, M, x_inp"


def test_state_is_that_of_upstream():
    def state(module):
        torch.manual_seed(0)
        return module().state_dict()

    torch.manual_seed(0)
    weight = {"rmsnorm_weight": torch.ones(8, dtype=BF16)}
    dynamic = weight | {
        f"phi_{k}": 0.02 * torch.randn(rows, 24) for k, rows in (("pre", 3), ("post", 3), ("res", 9))
    }
    dynamic |= {"b_pre": torch.zeros(3), "b_post": torch.zeros(3), "b_res": torch.zeros(3, 3)}
    dynamic |= {f"alpha_{k}": torch.tensor(0.5) for k in ("pre", "post", "res")}
    torch.manual_seed(0)
    static = weight | {"H_pre": torch.zeros(3), "H_post": torch.zeros(3), "H_res": 0.5 * torch.randn(3, 3)}
    for wanted in (dynamic, static):
        options = {"use_dynamic_h": wanted is dynamic, "alpha_init": 0.5}
        got = state(lambda options=options: mhc.create_mhc_layer(8, 3, **options))
        assert list(got) == list(wanted)
        assert_equal(dict(got), wanted)
    assert list(state(lambda: mhc.MHCResidualWrapper(8))) == [f"mhc.{name}" for name in dynamic]


ones = torch.ones
MISTAKES = {
    "not square": (RuntimeError, "'inp'", lambda: mhc.sinkhorn_knopp(ones(2, 3, 4))),
    "no batch": (RuntimeError, "'inp'", lambda: mhc.sinkhorn_knopp(ones(3, 3))),
    "a scalar": (RuntimeError, "'inp'", lambda: mhc.sinkhorn_knopp(ones(()))),
    "integers": (RuntimeError, "floats", lambda: mhc.sinkhorn_knopp(ones(2, 3, 3).long())),
    "iterations": (ValueError, "num_iters", lambda: mhc.sinkhorn_knopp(ones(2, 3, 3), -1)),
    "weight": (RuntimeError, "'weight'", lambda: mhc.rmsnorm(ones(2, 8), ones(9))),
    "tokens": (RuntimeError, "'h_pre'", lambda: mhc.stream_aggregate(*leaves([ones(2, N, C), ones(3, N)]))),
    "streams": (AssertionError, "expansion_rate=4", lambda: mhc.MHCLayer(8)(ones(2, 3, 8))),
    "channels": (AssertionError, "hidden_dim=8", lambda: mhc.MHCLayer(8)(ones(2, 4, 9))),
    "mode": (ValueError, "'half'", lambda: mhc.MHCResidualWrapper(8, 4, "half")(ones(2, 8), ones(2, 8))),
    "branch": (RuntimeError, "branch_output", lambda: mhc.MHCResidualWrapper(8)(ones(2, 8), ones(1, 8))),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_mistakes_raise_what_upstream_raises(mistake):
    kind, text, call = MISTAKES[mistake]
    with pytest.raises(kind, match=text):
        call()
