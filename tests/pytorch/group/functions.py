"""Functions of Plait's language that call collectives, on a process group."""

import copy
import pickle
from pathlib import Path

import pytest
import torch
import torch.distributed as dist
import torch.nn.functional as F
from harness import new_gloo_group, same, values, without_gloo
from torch.testing import assert_close

import plait.distributed

MLP = Path(__file__).resolve().parents[3] / "examples" / "tensor_parallel_mlp.plait"
GATHER = "fn gather(x: f32[B]) -> (y: f32[ranks * B]) { own[b] = x[b] + rank\n y = all_gather(own) }"


def check_a_tensor_parallel_function_and_its_gradients(rank, ranks):
    def reference(x, up, down, weight):
        return F.rms_norm(x + F.silu(x @ up.T) @ down.T, weight.shape, weight, eps=1e-5)

    def own(x, up, down, weight):
        return x, up.chunk(ranks)[rank], down.chunk(ranks, 1)[rank], weight

    mlp = plait.distributed.compile(None, MLP)
    torch.manual_seed(0)
    for function, rows in [(mlp, 7), (mlp, 1), (torch.compile(mlp, backend="aot_eager", fullgraph=True), 4)]:
        whole = [torch.randn(shape, requires_grad=True) for shape in [(rows, 16), (24, 16), (16, 24), (16,)]]
        shares = [each.detach().requires_grad_() for each in own(*whole)]
        wanted, upstream = reference(*whole), torch.randn(rows, 16)
        with without_gloo():
            got = function(*shares)
            gradients = torch.autograd.grad(got, shares, upstream)
        assert_close(
            (got, gradients),
            (wanted, own(*torch.autograd.grad(wanted, whole, upstream))),
            rtol=1e-4,
            atol=1e-4,
        )


def check_a_function_takes_its_turn_among_the_calls(rank, ranks):
    gather, tensor = copy.deepcopy(plait.distributed.compile(dist.group.WORLD, GATHER)), values(rank, (3,))
    wanted = torch.cat([sum(values(each, (3,)) for each in range(ranks)) + each for each in range(ranks)])
    gather(tensor)
    dist.all_reduce(tensor, async_op=True)
    same(gather(tensor), wanted)
    assert gather(tensor.numpy()).tolist() == wanted.tolist()
    with pytest.raises(TypeError, match="cannot be pickled"):
        pickle.dumps(gather)
    with pytest.raises(plait.PlaitError, match="the ranks disagree"):
        gather(torch.ones(1 + rank))


def check_a_function_needs_a_group_of_plait(rank, ranks):
    with pytest.raises(plait.UnsupportedError, match='this one is "gloo"'):
        plait.distributed.compile(new_gloo_group(), GATHER)
    first = dist.new_group([0])
    if rank:
        with pytest.raises(plait.UsageError, match="not a process group that this rank is a member of"):
            plait.distributed.compile(first, GATHER)
    else:
        same(plait.distributed.compile(first, GATHER)(torch.ones(2)), torch.ones(2))
    with pytest.raises(plait.UsageError, match="'all_reduce' needs .* plait.distributed.compile"):
        plait.compile("fn total(x: f32[B]) -> (y: f32[B]) { y = all_reduce(x) }")(torch.ones(2))
