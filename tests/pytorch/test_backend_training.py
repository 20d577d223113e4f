"""Training through the backend: whole models, optimisers, autocast, dropout and checkpoints."""

import copy

import pytest
import torch
import torch.nn.functional as F  # noqa: N812
import transformer
from backend_support import assert_like_eager, compiled, fresh_dynamo  # noqa: F401
from torch import nn
from torch.utils.checkpoint import checkpoint

import plait

PRODUCTS = {"aten.mm.default", "aten.addmm.default", "aten.bmm.default"}


def parameters(*shapes):
    return [torch.randn(shape, requires_grad=True) for shape in shapes]


def assert_same_gradients(model, reference, **tolerance):
    got, want = ({name: each.grad for name, each in one.named_parameters()} for one in (model, reference))
    torch.testing.assert_close(got, want, **tolerance)


def test_a_transformer_with_mhc_residuals_follows_eager_modes_loss_curve():
    want = transformer.train(transformer.Transformer())
    got = transformer.train(compiled(transformer.Transformer()))
    assert len(got) == 200
    assert want[-1] < want[0] / 3
    torch.testing.assert_close(got, want, atol=0, rtol=1e-3)


@pytest.mark.parametrize("family", ["Llama", "GPT2"])
def test_a_hugging_face_model_matches_eager_mode_and_is_compiled(family):
    transformers = pytest.importorskip("transformers")
    common = {"vocab_size": 96, "bos_token_id": 0, "eos_token_id": 1, "use_cache": False}
    common |= {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
    if family == "Llama":
        config = transformers.LlamaConfig(intermediate_size=48, num_key_value_heads=2, **common)
        model = transformers.LlamaForCausalLM(config)
    else:
        model = transformers.GPT2LMHeadModel(transformers.GPT2Config(n_positions=16, **common))
        model.loss_type = "ForCausalLM"
    reference, tokens = copy.deepcopy(model), torch.randint(96, (2, 12))

    results = []
    for run in compiled(model), reference:
        torch.manual_seed(1)
        results.append(run(tokens, labels=tokens))
        results[-1].loss.backward()
    torch.testing.assert_close(results[0].logits, results[1].logits)
    assert_same_gradients(model, reference)

    # Products count on neither side. Attention and dropout's masks count against Plait.
    explanation = plait.explain(model, tokens, labels=tokens)
    taken = sum(name not in PRODUCTS for region in explanation.regions for name in region.operations)
    left = sum(fallback.operation not in PRODUCTS for fallback in explanation.fallbacks)
    assert [graph.direction for graph in explanation.graphs] == ["forward", "backward"]
    assert taken >= 0.9 * (taken + left), explanation


def test_a_convolutional_block_updates_its_statistics():
    model = nn.Sequential(nn.Conv2d(3, 4, 3, bias=False), nn.BatchNorm2d(4), nn.ReLU(inplace=True))
    model = model.to(memory_format=torch.channels_last)
    reference, x = copy.deepcopy(model), torch.randn(2, 3, 6, 6, requires_grad=True)
    assert_like_eager(reference, compiled(model, target="interp"), x)
    torch.testing.assert_close(model.state_dict(), reference.state_dict())


@pytest.mark.parametrize("foreach", [False, True])
def test_an_optimisers_step_overwrites_its_state(foreach):
    weights = parameters((3, 5), (5,), *[(4, 4)] * 4)
    references = copy.deepcopy(weights)
    ours, theirs = (torch.optim.AdamW(each, lr=0.1, foreach=foreach) for each in (weights, references))
    step = compiled(ours.step, fullgraph=False, target="interp")
    for _ in range(3):
        for weight, reference in zip(weights, references):
            weight.grad = reference.grad = torch.randn_like(weight)
        step()
        theirs.step()
    torch.testing.assert_close(weights, references)

    regions = plait.explain(ours.step).regions
    assert sum(region.source.count("inout") for region in regions) == 4 * len(weights)
    assert not any("->" in region.source for region in regions)
    assert len({region.source for region in regions}) < len(regions)


@pytest.mark.parametrize("inside", [False, True])
def test_autocast(inside):
    def block(x, w, v):
        hidden = F.gelu(F.linear(F.layer_norm(x, (16,)), w))
        return hidden, F.mse_loss(hidden @ v, x), hidden.softmax(-1)

    def cast(function):
        return torch.autocast("cpu", dtype=torch.bfloat16)(function)

    candidate = compiled(cast(block), target="interp") if inside else cast(compiled(block, target="interp"))
    x, w, v = (torch.randn(shape).div(4).requires_grad_() for shape in [(8, 16), (24, 16), (24, 16)])
    assert_like_eager(cast(block), candidate, x, w, v, atol=0.1, rtol=0.03)
    assert [each.dtype for each in candidate(x, w, v)] == [torch.bfloat16, torch.float32, torch.bfloat16]


def generator_after(function, *args):
    torch.manual_seed(3)
    result = function(*args)
    if result.requires_grad:
        result.sum().backward()
    return torch.get_rng_state()


@pytest.mark.parametrize("differentiable", [False, True])
def test_random_numbers_are_those_of_eager_mode(differentiable):
    def function(x):
        torch.rand(3)
        y = F.dropout(x, 0.3) - F.dropout(x, 0.3) + torch.randn_like(x)
        y = F.dropout(y.transpose(0, 1).sin(), 0.5)
        y = F.dropout1d(F.dropout(y * 2, 0.2, inplace=True), 0.2)
        return F.scaled_dot_product_attention(y, y, y, dropout_p=0.1)

    x, candidate = torch.randn(4, 5, 6, requires_grad=differentiable), compiled(function, target="interp")
    assert_like_eager(function, candidate, x, atol=1e-4, rtol=1e-4)
    assert generator_after(candidate, x).equal(generator_after(function, x))


def saved_bytes(function, *args):
    sizes = []

    def pack(tensor):
        sizes.append(tensor.nbytes)
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(pack, lambda tensor: tensor):
        function(*args)
    return sum(sizes)


def test_a_checkpoint_saves_less_and_repeats_its_dropout():
    def block(x, w):
        return F.dropout((x @ w).sin() @ w.t(), 0.25).tanh()

    def plain(x, w):
        return block(block(x, w), w)

    def checkpointed(x, w):
        return checkpoint(block, checkpoint(block, x, w, use_reentrant=False), w, use_reentrant=False)

    x, w = (torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in [(200, 4), (4, 50)])
    candidate = compiled(checkpointed, target="interp")
    assert_like_eager(plain, candidate, x, w)
    assert generator_after(candidate, x, w).equal(generator_after(plain, x, w))
    assert saved_bytes(candidate, x, w) < saved_bytes(compiled(plain, target="interp"), x, w) / 2


def test_a_compiled_function_inside_a_checkpoint():
    def block(x):
        return F.dropout(x.sin(), 0.5).exp()

    inner = compiled(block, target="interp")
    assert_like_eager(block, lambda x: checkpoint(inner, x, use_reentrant=False), *parameters((5, 3)))


def test_a_second_derivative_is_refused():
    (x,) = parameters((5,))
    y = compiled(lambda x: (x**3).sum(), target="interp")(x)
    with pytest.raises(RuntimeError, match="double backward"):
        (slope,) = torch.autograd.grad(y, x, create_graph=True)
        (slope.sum() + x.sum()).backward()


def test_a_graph_that_is_retained_gives_its_gradient_again():
    (x,) = parameters((5, 3))
    y = compiled(lambda x: x.sin().softmax(-1)[:, 0].sum(), target="interp")(x)
    first, second = (torch.autograd.grad(y, x, retain_graph=True) for _ in range(2))
    torch.testing.assert_close(first, second)
