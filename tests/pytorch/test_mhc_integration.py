"""plait.mhc in PyTorch's machinery: the dispatcher, compilers, autocast, copies, casts and training."""

import copy
import io
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from mhc_support import C, N, assert_equal, assert_near, form_b_operands, leaves, results_and_gradients
from torch import nn
from torch.autograd import forward_ad
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.checkpoint import checkpoint
from transformer import Transformer, train

import plait
from plait import mhc

BF16, F32 = torch.bfloat16, torch.float32


class BothForms(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.site, self.head = mhc.HyperConnection(nn.Linear(C, C), C), mhc.HyperHead(C)
        self.wrapper, self.static = mhc.MHCResidualWrapper(C), mhc.MHCLayer(C, use_dynamic_h=False)

    def forward(self, x):
        u = self.head(self.site(x))
        return self.wrapper(u, self.static(x.flatten(0, -3))[:, 0].view(u.shape))


def step(model, x, run=None):
    (x,) = leaves([x])
    return results_and_gradients(model if run is None else run, [x], [x, *model.parameters()])


def streams(*leading):
    return form_b_operands(leading)[0]


def samples():
    x, *parameters = form_b_operands()
    y, h, mix, weight = torch.randn(5, C), torch.randn(5, N), torch.rand(5, N, N), torch.randn(C).bfloat16()
    return {
        "hc_pre": (x.bfloat16(), *parameters, 20, 1e-6, 1e-6),
        "hc_post": (y, x, h, mix),
        "hc_head": (*form_b_operands(head=True), 1e-6, 1e-6),
        "hc_split_sinkhorn": (torch.randn(5, 8), parameters[1], torch.randn(8), 2, 3, 0.01),
        "sinkhorn_knopp": (torch.rand(5, 3, 3), 35, 0.1),
        "rmsnorm": (y.bfloat16(), weight, 1e-5),
        "compute_rms": (y.bfloat16(), 1e-8),
        "fused_rmsnorm_matmul": (y.bfloat16().unsqueeze(1), y.bfloat16()),
        "stream_aggregate": (x, h),
        "stream_distribute_mix_add": (y.bfloat16(), h, mix, x),
        "mhc_layer_dynamic": (x, *parameters, weight, 20, 1e-8, 1e-5),
        "mhc_layer_static": (x, h[0], h[1], mix[0], weight, 20, 1e-8, 1e-5),
    }


def with_gradients(values):
    return tuple(each.clone().requires_grad_() if torch.is_tensor(each) else each for each in values)


def test_every_operator_has_a_sample():
    names = {name for name in torch._C._dispatch_get_all_op_names() if name.startswith("plait::")}
    assert {name for name in names if name.endswith("_forward")} == {
        f"plait::{name}_forward" for name in samples()
    }


@pytest.mark.parametrize("name", samples())
def test_opcheck(name):
    torch.library.opcheck(getattr(torch.ops.plait, name).default, with_gradients(samples()[name]))


def test_opcheck_without_gradients_and_of_the_two_halves():
    values = samples()["hc_pre"]
    torch.library.opcheck(torch.ops.plait.hc_pre.default, values)
    torch.library.opcheck(torch.ops.plait.hc_pre_forward.default, with_gradients(values))
    outputs = torch.ops.plait.hc_pre_forward(*values)
    torch.library.opcheck(torch.ops.plait.hc_pre_backward.default, (*values, outputs[3:], outputs[:3]))


@pytest.mark.parametrize("backend", ["inductor", "plait"])
def test_compiles_to_one_graph_for_all_counts_of_tokens(backend):
    torch._dynamo.reset()
    model = BothForms()
    compiled = torch.compile(model, backend=backend, fullgraph=True, dynamic=True)
    for x, stance in ((streams(2, 3), "default"), (streams(5, 7), "fail_on_recompile")):
        with torch.compiler.set_stance(stance):
            assert_near(step(model, x, compiled), step(model, x), 5e-3)  # form A rounds inside


def test_whatever_observes_a_call_sees_the_operator():
    x, *parameters = form_b_operands()
    wanted, seen = mhc.hc_pre(x, *parameters), []

    def record(_, function, types, args=(), kwargs=None):
        seen.append(function)
        return function(*args, **(kwargs or {}))

    for base, hook in ((TorchDispatchMode, "__torch_dispatch__"), (TorchFunctionMode, "__torch_function__")):
        seen.clear()
        with torch.inference_mode(), type("Mode", (base,), {hook: record})():
            got = mhc.hc_pre(x, *parameters)
        assert torch.ops.plait.hc_pre.default in seen
        assert_equal(got, wanted)
    with torch.profiler.profile() as profile:
        mhc.hc_pre(x, *parameters)
    assert "plait::hc_pre" in {event.name for event in profile.events()}
    subclass = type("Subclass", (torch.Tensor,), {})
    assert type(mhc.hc_pre(x.as_subclass(subclass), *parameters)[0]) is subclass
    assert_equal(torch.vmap(lambda token: mhc.hc_pre(token, *parameters))(x), wanted)


def test_an_exported_program_can_be_saved():
    model, x, file = BothForms(), streams(2, 3), io.BytesIO()
    shapes = [{1: torch.export.Dim.DYNAMIC}]
    torch.export.save(torch.export.export(model, (x,), dynamic_shapes=shapes), file)
    file.seek(0)
    assert_equal(torch.export.load(file).module()(streams(2, 9)), model(streams(2, 9)))


def test_autocast_narrows_only_the_sublayer():
    site, x = BothForms().site, streams(5)

    def by_hand(x):
        u, post, comb = mhc.hc_pre(x, site.fn, site.scale, site.base)
        return mhc.hc_post(torch.autocast("cpu")(site.sublayer)(u).float(), x, post, comb)

    assert_equal(step(site, x, torch.autocast("cpu")(site)), step(site, x, by_hand))
    layer = mhc.MHCLayer(C)
    assert_equal(step(layer, x, torch.autocast("cpu")(layer)), step(layer, x))


@pytest.mark.parametrize("reentrant", [False, True])
def test_activation_checkpointing(reentrant):
    site = BothForms().site
    plain, recomputed = leaves([streams(5), streams(5)])
    site(plain).square().sum().backward()
    checkpoint(site, recomputed, use_reentrant=reentrant).square().sum().backward()
    assert_equal(recomputed.grad, plain.grad)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_a_model_that_has_run_can_be_copied(duplicate):
    model, x = BothForms(), streams(5)
    wanted = step(model, x)
    twin = duplicate(model)
    assert_equal(step(twin, x), wanted)
    assert twin.bfloat16().site.fn.dtype == F32


@pytest.mark.parametrize("dtype", [BF16, torch.float16, torch.float64])
def test_coefficients_and_their_gradients_stay_f32_when_the_model_is_cast(dtype):
    model = BothForms()
    model(streams(5)).sum().backward()
    before = {name: (each.clone(), each.grad.clone()) for name, each in model.named_parameters()}
    for name, each in model.to(dtype).named_parameters():
        follows = "sublayer" in name or "rmsnorm_weight" in name
        assert_equal((each, each.grad), tuple(old.to(dtype if follows else F32) for old in before[name]))


def test_other_devices_can_hold_a_model_but_not_run_it():
    model = BothForms().to("meta", BF16)
    assert (model.site.fn.device.type, model.site.fn.dtype) == ("meta", F32)
    for x, name in ((streams(5).to("meta"), "x"), (streams(5), "hc_fn")):
        with pytest.raises(
            plait.UnsupportedError, match=f"only on the CPU, and '{name}' is on the device 'meta'"
        ):
            model(x)
    model.to_empty(device="cpu").float().load_state_dict(BothForms().state_dict())
    assert_equal(model(streams(5)), BothForms()(streams(5)))


def test_derivatives_that_do_not_exist_are_refused():
    x, *parameters = leaves(form_b_operands())
    (d_x,) = torch.autograd.grad(mhc.hc_pre(x, *parameters)[0].sum(), x, create_graph=True)
    with pytest.raises(plait.UnsupportedError, match="no second derivative of hc_pre"):
        (d_x.square().sum() + x.sum()).backward()
    x, *parameters = form_b_operands()
    with forward_ad.dual_level(), pytest.raises(NotImplementedError, match="jvp"):
        mhc.hc_pre(forward_ad.make_dual(x, x), *parameters)


def test_an_input_that_changed_before_the_backward_pass_is_noticed():
    x, *parameters = leaves(form_b_operands())
    x = x + 0
    u = mhc.hc_pre(x, *parameters)[0]
    x.zero_()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        u.sum().backward()


def test_threads_share_the_kernels():
    model, batches = BothForms(), [streams(count) for count in range(1, 9)]
    with ThreadPoolExecutor(4) as pool:
        assert_equal(list(pool.map(lambda x: step(model, x), batches)), [step(model, x) for x in batches])


def test_a_transformer_trains_to_the_losses_of_plain_pytorch():
    wanted, got = train(Transformer(width=C)), train(Transformer(mhc, width=C))
    assert len(got) == 200 and got[-1] < got[0] / 3
    assert got == pytest.approx(wanted, abs=1e-3)


def train_on_rank(rank, folder):
    torch.set_num_threads(1)
    torch.distributed.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=2)
    model = nn.parallel.DistributedDataParallel(Transformer(mhc, width=C))
    torch.save(train(model, 20, rank=rank, ranks=2), f"{folder}/{rank}")
    torch.distributed.destroy_process_group()


def test_two_ranks_train_as_one_process_does(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    wanted = train(Transformer(mhc, width=C), 20)
    torch.multiprocessing.spawn(train_on_rank, (tmp_path,), nprocs=2)
    got = torch.tensor([torch.load(tmp_path / str(rank)) for rank in range(2)]).mean(0)
    assert got.tolist() == pytest.approx(wanted, abs=1e-4)
