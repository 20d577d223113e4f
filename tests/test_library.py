"""The standard library against references in float64 NumPy: values, and gradients by central differences."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

from conftest import ROOT

MHC, NN = ROOT / "lib/mhc.plait", ROOT / "lib/nn.plait"


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def to_bf16(x):
    bits = np.float32(x).view(np.uint32)
    return ((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000).astype(np.uint32).view(np.float32)


def softmax(x):
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


def sinkhorn_knopp(inp, iters=20):
    for axis in (-1, -2) * iters:
        total = inp.sum(axis, keepdims=True)
        inp = inp / np.where(total > 1e-8, total, 1)
    return inp


def compute_rms(x, eps=1e-8):
    return np.sqrt((x * x).mean(-1) + eps)


def rmsnorm(inp, weight):
    return inp / compute_rms(inp, 1e-5)[:, None] * weight


def flat(x):
    return x.reshape(len(x), x.shape[1] * x.shape[2])


def project(x, phi):
    return flat(x) @ phi.T


def stream_aggregate(inp, h_pre):
    return (sigmoid(h_pre)[..., None] * inp).sum(1)


def stream_distribute_mix_add(y, h_post, mix, x):
    return 2 * sigmoid(h_post)[..., None] * y[:, None] + mix @ x


def mhc_layer_static(x, h_pre, h_post, h_res, weight):
    y = rmsnorm(stream_aggregate(x, h_pre), weight)
    return stream_distribute_mix_add(y, h_post, sinkhorn_knopp(np.exp(h_res)), x)


def split(z, scale, base):
    n = math.isqrt(len(base) + 1) - 1
    h = z * np.repeat(scale, [n, n, n * n]) + base
    return h[:, :n], h[:, n : 2 * n], h[:, 2 * n :].reshape(len(z), n, n)


def mhc_layer(x, phi, alpha, bias, weight):
    z = project(x, phi) / compute_rms(flat(x), 1e-5)[:, None]
    return mhc_layer_static(x, *split(z, alpha, bias), weight)


def hc_split_sinkhorn(z, hc_scale, hc_base):
    pre, post, logits = split(z, hc_scale, hc_base)
    comb = softmax(logits) + 1e-6
    for axis in ((2, 1) * 20)[1:]:
        comb = comb / (comb.sum(axis, keepdims=True) + 1e-6)
    return {"pre": sigmoid(pre) + 1e-6, "post": 2 * sigmoid(post), "comb": comb}


def hc_pre(x, hc_fn, hc_scale, hc_base):
    gates = hc_split_sinkhorn(project(x, hc_fn) / compute_rms(flat(x), 1e-6)[:, None], hc_scale, hc_base)
    return {"u": (gates.pop("pre")[..., None] * x).sum(1), **gates}


def hc_post(f, residual, post, comb):
    return post[..., None] * f[:, None] + comb.transpose(0, 2, 1) @ residual


def hc_head(x, hc_fn, hc_scale, hc_base):
    z = project(x, hc_fn) / compute_rms(flat(x), 1e-6)[:, None]
    return ((sigmoid(z * hc_scale + hc_base) + 1e-6)[..., None] * x).sum(1)


def layernorm(x, weight, bias):
    return (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5) * weight + bias


def cross_entropy(logits, target):
    return -np.log(softmax(logits))[np.arange(len(target)), target]


# Each entry's file, reference and arguments. Axes: B tokens, n streams, C channels, K = n C, m = n (n + 2).
ENTRIES = {
    "sinkhorn_knopp": (MHC, sinkhorn_knopp, {"inp": "Bnn"}),
    "compute_rms": (MHC, compute_rms, {"x": "BK"}),
    "rmsnorm": (MHC, rmsnorm, {"inp": "BC", "weight": "C"}),
    "project": (MHC, project, {"x": "BnC", "phi": "mK"}),
    "stream_aggregate": (MHC, stream_aggregate, {"inp": "BnC", "h_pre": "Bn"}),
    "stream_distribute_mix_add": (
        MHC,
        stream_distribute_mix_add,
        {"y": "BC", "h_post": "Bn", "mix": "Bnn", "x": "BnC"},
    ),
    "mhc_layer": (MHC, mhc_layer, {"x": "BnC", "phi": "mK", "alpha": "3", "bias": "m", "weight": "C"}),
    "mhc_layer_static": (
        MHC,
        mhc_layer_static,
        {"x": "BnC", "h_pre": "n", "h_post": "n", "h_res": "nn", "weight": "C"},
    ),
    "hc_split_sinkhorn": (MHC, hc_split_sinkhorn, {"z": "Bm", "hc_scale": "3", "hc_base": "m"}),
    "hc_pre": (MHC, hc_pre, {"x": "BnC", "hc_fn": "mK", "hc_scale": "3", "hc_base": "m"}),
    "hc_post": (MHC, hc_post, {"f": "BC", "residual": "BnC", "post": "Bn", "comb": "Bnn"}),
    "hc_head": (MHC, hc_head, {"x": "BnC", "hc_fn": "nK", "hc_scale": "1", "hc_base": "n"}),
    "layernorm": (NN, layernorm, {"x": "BC", "weight": "C", "bias": "C"}),
    "softmax": (NN, softmax, {"x": "BC"}),
    "swiglu": (NN, lambda gate, up: gate * sigmoid(gate) * up, {"gate": "BC", "up": "BC"}),
    "linear": (NN, lambda x, weight, bias: x @ weight.T + bias, {"x": "BK", "weight": "mK", "bias": "m"}),
    "cross_entropy": (NN, cross_entropy, {"logits": "BC", "target": "B"}),
}


def inputs_for(entry, tokens, n, channels):
    random = np.random.default_rng([tokens, n, channels])
    sizes = {"B": tokens, "n": n, "C": channels, "K": n * channels, "m": n * (n + 2), "3": 3, "1": 1}
    arrays = {}
    for name, axes in ENTRIES[entry][2].items():
        scale = sizes["K"] ** -0.5 if axes in ("mK", "nK") else 1
        arrays[name] = np.asarray(scale * random.standard_normal([sizes[axis] for axis in axes]), np.float32)
    if entry == "sinkhorn_knopp":
        arrays["inp"] = np.exp(arrays["inp"])
    if entry == "cross_entropy":
        arrays["target"] = random.integers(channels, size=tokens)
    return arrays


def reference(entry, arrays):
    """The results by name."""
    exact = {name: a.astype(np.float64) if a.dtype.kind == "f" else a for name, a in arrays.items()}
    path, function, _ = ENTRIES[entry]
    want = function(**exact)
    names = {"compute_rms": "rms", "project": "p", "cross_entropy": "loss"}
    return want if isinstance(want, dict) else {names.get(entry, "out" if path == MHC else "y"): want}


def assert_matches(plait, entry, arrays, target="interp", defines=None):
    """Both the results, and each gradient along a random direction."""
    normal = np.random.default_rng(1).standard_normal
    want = reference(entry, arrays)
    seeds = {name: np.asarray(normal(value.shape), np.float32) for name, value in want.items()}
    given = {**arrays, **{f"d_{name}": seed for name, seed in seeds.items()}}
    got = plait.run(ENTRIES[entry][0], given, entry=entry, target=target, grad=True, defines=defines)
    for name, value in want.items():
        assert got[name].shape == value.shape
        assert_allclose(got[name], value, rtol=1e-4, atol=1e-4, equal_nan=False, err_msg=name)
    for name, value in arrays.items():
        if value.dtype.kind != "f":
            continue
        step, gradient = normal(value.shape), got[f"d_{name}"]
        ahead, behind = (reference(entry, {**arrays, name: value + by * step}) for by in (1e-6, -1e-6))
        slope = sum(((ahead[key] - behind[key]) * seed).sum() for key, seed in seeds.items()) / 2e-6
        assert abs((gradient * step).sum() - slope) <= 2e-4 * np.linalg.norm(gradient) + 1e-5, name


@pytest.mark.parametrize("path", [MHC, NN], ids=lambda path: path.stem)
def test_every_function_holds_for_any_sizes(plait, path):
    assert plait.ok("check", path).stdout.startswith("ok")


@pytest.mark.parametrize("shape", [(3, 4, 10), (2, 1, 3), (0, 3, 5)], ids=str)
@pytest.mark.parametrize("entry", ENTRIES)
def test_entry(plait, entry, shape):
    defines = {"n": shape[1]} if entry == "hc_split_sinkhorn" else None
    assert_matches(plait, entry, inputs_for(entry, *shape), defines=defines)


@pytest.mark.parametrize("entry", ["mhc_layer_static", "hc_pre", "hc_post", "hc_head", "cross_entropy"])
def test_entry_on_each_target(plait, entry, target):
    assert_matches(plait, entry, inputs_for(entry, 19, 3, 21), target)


def test_thirty_two_streams(plait):
    assert_matches(plait, "mhc_layer", inputs_for("mhc_layer", 1, 32, 2))


@pytest.mark.parametrize(("entry", "bias"), [("mhc_layer", "bias"), ("hc_pre", "hc_base")])
@pytest.mark.parametrize("logit", [100, -100])
def test_extreme_logits(plait, entry, bias, logit):
    arrays = inputs_for(entry, 2, 4, 6)
    arrays[bias][[0, 5, 8, 13]] = logit
    arrays[bias][20:] = logit
    assert_matches(plait, entry, arrays)


def test_sinkhorn_leaves_sums_below_the_threshold_alone(plait):
    inp = np.float32([[[0, 0, 0], [1, 2, 0], [3, 1, 0]], [[1e-10, 2e-10, 0], [0, 1, 1], [0, 5, 1]]])
    got = plait.run(MHC, {"inp": inp}, entry="sinkhorn_knopp", defines={"iters": 3})["out"]
    assert_allclose(got, sinkhorn_knopp(np.float64(inp), 3), rtol=1e-5)


@pytest.mark.parametrize(
    ("entry", "rounded"),
    [
        ("compute_rms", set()),
        ("rmsnorm", {"out"}),
        ("project", {"p"}),
        ("stream_aggregate", {"out"}),
        ("stream_distribute_mix_add", set()),
        ("hc_pre", {"u"}),
        ("hc_post", {"out"}),
        ("hc_head", {"out"}),
    ],
)
def test_bf16_variants_round_only_their_narrow_results(plait, entry, rounded):
    arrays = {name: to_bf16(value) for name, value in inputs_for(entry, 3, 4, 10).items()}
    wide, narrow = (plait.run(MHC, arrays, entry=name) for name in (entry, f"{entry}_bf16"))
    assert wide.keys() == narrow.keys()
    for name, value in wide.items():
        assert_allclose(narrow[name], to_bf16(value) if name in rounded else value, rtol=1e-6)


@pytest.mark.parametrize("approximate", ["false", "true"])
def test_gelu(plait, approximate):
    source = f"import nn\nfn f(x: f32[N]) -> (y: f32[N]) {{ y[i] = gelu(x[i], {approximate}) }}"
    x = np.linspace(-4, 4, 17)
    by_tanh = np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))
    want = x / 2 * (1 + (by_tanh if approximate == "true" else np.vectorize(math.erf)(x / 2**0.5)))
    assert_allclose(plait.run(source, {"x": np.float32(x)})["y"], want, atol=1e-6)
