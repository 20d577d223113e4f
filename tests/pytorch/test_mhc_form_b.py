"""Form B of plait.mhc, against plain PyTorch in f64 and against the DeepSeek-V4 modules of transformers."""

import mmap
import types

import pytest
import torch
from mhc_support import (
    C,
    N,
    assert_equal,
    assert_matches,
    assert_near,
    form_b_operands,
    leaves,
    results_and_gradients,
)
from torch import nn
from transformer import Plain

from plait import _native, mhc

BF16, F32 = torch.bfloat16, torch.float32
WIDE = 3584  # enough work in one token for a second schedule


def post_operands(leading=(5,), n=N, channels=C, dtype=F32):
    """The matrices are far from symmetric, so that a missing transpose shows."""
    x = form_b_operands(leading, n, channels, dtype)[0]
    return [
        torch.randn(*leading, channels).to(dtype),
        x,
        torch.rand(*leading, n),
        torch.randn(*leading, n, n),
    ]


@pytest.fixture
def threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


@pytest.mark.parametrize(("n", "channels", "dtype"), [(N, C, F32), (N, C, BF16), (3, 1, F32)])
def test_pre_and_post_with_any_leading_dimensions(n, channels, dtype):
    """In bf16 too, the gates, the matrix and the parameters' gradients have the accuracy of f32."""
    for leading in ((5,), (), (0,), (2, 0), (3, 1, 13), (2, 1, 1, 1, 1, 1, 3)):
        u, post, comb, *_ = assert_matches(
            mhc.hc_pre, Plain.hc_pre, form_b_operands(leading, n, channels, dtype)
        )
        out, *_ = assert_matches(mhc.hc_post, Plain.hc_post, post_operands(leading, n, channels, dtype))
        assert (u.dtype, post.dtype, comb.dtype, out.dtype) == (dtype, F32, F32, dtype)


@pytest.mark.parametrize("dtype", [F32, BF16])
def test_head(dtype):
    out, *_ = assert_matches(mhc.hc_head, Plain.hc_head, form_b_operands((2, 9), dtype=dtype, head=True))
    assert out.dtype == dtype


def test_split_with_constants_of_its_own():
    _, _, scale, base = form_b_operands(n=2)
    assert_matches(
        lambda *tensors: mhc.hc_split_sinkhorn(*tensors, 2, 3, 0.01),
        lambda *tensors: Plain.hc_split_sinkhorn(*tensors, 2, 3, 0.01),
        [torch.randn(2, 9, 8), scale, base],
    )


def test_one_compile_serves_every_count_of_tokens_and_threads(monkeypatch, threads):
    """Both schedules, with and without gradients, give a token the same bits in any batch."""
    x, *parameters = form_b_operands((37,), channels=WIDE, dtype=BF16)
    whole = assert_matches(mhc.hc_pre, Plain.hc_pre, [x, *parameters])[:3]
    mhc.hc_pre(x, *parameters)
    monkeypatch.delattr(_native, "Module")
    for count in (1, 2, 5):
        threads(count)
        for tokens in (0, 1, 2, 3, 7, 8, 16, 17):
            wanted = [each[:tokens] for each in whole]
            assert_equal(list(mhc.hc_pre(x[:tokens], *parameters)), wanted)
            assert_equal(assert_matches(mhc.hc_pre, Plain.hc_pre, [x[:tokens], *parameters])[:3], wanted)


@pytest.mark.parametrize("size", [30, 1e4, 1e30])
def test_extreme_logits_give_finite_results(size):
    x, fn, scale, base = form_b_operands((64,))
    got = results_and_gradients(mhc.hc_pre, leaves([x, fn, scale * size, base]))
    assert all(each.isfinite().all() for each in got)
    assert got[2].min() >= 0 and got[2].sum(-2).max() <= 1 + 1e-6


def test_streams_of_zeros_and_of_nan_keep_to_their_token():
    x, *parameters = form_b_operands()
    x[1], x[3, 2, 7] = 0, torch.nan
    torch.testing.assert_close(
        mhc.hc_pre(x, *parameters), Plain.hc_pre(x, *parameters), rtol=1e-4, atol=1e-5, equal_nan=True
    )


def test_offsets_past_32_bits():
    """The tokens are pages that were never written, which all map the kernel's page of zeros."""
    n, channels = 8, 2**16
    tokens = 2**31 // (n * channels) + 1
    memory = mmap.mmap(-1, 2 * tokens * n * channels, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    x = torch.frombuffer(memory, dtype=BF16).view(tokens, n * channels)
    x[-1] = 3
    rms = mhc.compute_rms(x, 0.0)
    assert (rms[-1], rms[:-1].max()) == (3, 0)


def test_strided_broadcast_and_misaligned_operands():
    x, fn, scale, base = form_b_operands((2, 3))
    x = x[:, :, :1].expand_as(x)
    odd = torch.frombuffer(bytearray(1 + 4 * len(base)), dtype=F32, offset=1).copy_(base)
    strided = [x, fn.T.contiguous().T, scale.repeat_interleave(2)[::2], odd]
    assert_matches(mhc.hc_pre, Plain.hc_pre, strided)


def test_the_sublayer_may_have_another_type_than_the_streams():
    f, x, post, comb = post_operands()
    for mixed in ([f.bfloat16(), x], [f, x.bfloat16()]):
        assert assert_matches(mhc.hc_post, Plain.hc_post, [*mixed, post, comb])[0].dtype == mixed[1].dtype


def test_modules_load_and_match_those_of_transformers():
    v4 = pytest.importorskip("transformers.models.deepseek_v4.modeling_deepseek_v4")
    config = types.SimpleNamespace(
        hc_mult=N, hidden_size=C, hc_sinkhorn_iters=20, hc_eps=1e-6, rms_norm_eps=1e-6
    )
    site, head = v4.DeepseekV4HyperConnection(config), v4.DeepseekV4HyperHead(config)
    x = form_b_operands((2, 3))[0]
    for parameter in (*site.parameters(), *head.parameters()):
        nn.init.normal_(parameter, std=0.1 if parameter.dim() == 2 else 1)

    def theirs(x):
        post, comb, u = site(x)
        return head(post.unsqueeze(-1) * u.tanh().unsqueeze(-2) + comb.mT @ x)

    ours = nn.Sequential(mhc.HyperConnection(nn.Tanh(), C), mhc.HyperHead(C))
    ours[0].load_state_dict(site.state_dict())
    ours[1].load_state_dict(head.state_dict())
    (x,) = leaves([x])
    assert_near(
        results_and_gradients(ours, [x], [x, *ours.parameters()]),
        results_and_gradients(theirs, [x], [x, *site.parameters(), *head.parameters()]),
    )


@pytest.mark.parametrize("assign", [False, True])
def test_modules_load_the_names_of_a_bf16_checkpoint(assign):
    x, *parameters = form_b_operands()
    parameters = [each.bfloat16() for each in parameters]
    checkpoint = dict(zip(("hc_ffn_fn", "hc_ffn_scale", "hc_ffn_base"), parameters))
    site = mhc.HyperConnection(nn.Identity(), C, prefix="hc_ffn_")
    site.load_state_dict(checkpoint, assign=assign)
    assert_equal(dict(site.state_dict()), {name: each.float() for name, each in checkpoint.items()})
    u, post, comb = mhc.hc_pre(x, *parameters)
    assert_equal(site(x), mhc.hc_post(u, x, post, comb))
    assert set(mhc.HyperHead(C, prefix="hc_head_").state_dict()) == {
        "hc_head_fn",
        "hc_head_base",
        "hc_head_scale",
    }


def test_a_connection_passes_on_arguments_and_further_results():
    class Sublayer(nn.Module):
        def forward(self, u, factor, *, note):
            return u * factor, note

    site, x = mhc.HyperConnection(Sublayer(), C), form_b_operands()[0]
    u, post, comb = mhc.hc_pre(x, site.fn, site.scale, site.base)
    assert_equal(site(x, 3, note=7), (mhc.hc_post(u * 3, x, post, comb), 7))


X, FN, SCALE, BASE = form_b_operands((2, 3))
F, _, POST, COMB = post_operands((2, 3))
MISTAKES = {
    "float32 or bfloat16": lambda: mhc.hc_pre(X.double(), FN, SCALE, BASE),
    "too few dimensions": lambda: mhc.hc_pre(X[0, 0, 0], FN, SCALE, BASE),
    "'hc_fn'": lambda: mhc.hc_pre(X, FN.T, SCALE, BASE),
    "'hc_scale'": lambda: mhc.hc_pre(X, FN, BASE, SCALE),
    "iters": lambda: mhc.hc_pre(X, FN, SCALE, BASE, 0),
    "'residual' must have the leading dimensions of 'f'": lambda: mhc.hc_post(
        F.transpose(0, 1), X, POST, COMB
    ),
    "'post'": lambda: mhc.hc_post(F, X, POST.unsqueeze(-1), COMB),
    "'comb'": lambda: mhc.hc_post(F, X, POST, COMB[..., :3]),
    "hc_head.*'hc_fn'": lambda: mhc.hc_head(X, FN, SCALE, BASE),
    "hc_mult": lambda: mhc.HyperHead(C, 0),
}


@pytest.mark.parametrize("text", MISTAKES)
def test_mistakes_name_the_operand(text):
    with pytest.raises(ValueError, match=text):
        MISTAKES[text]()
