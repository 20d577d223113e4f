"""PyTorch's ways to train on several ranks, against one process in eager mode."""

import functools
from unittest import mock

import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as functional
from harness import new_gloo_group, through_gloo, values, without_gloo
from torch import nn
from torch.distributed.algorithms.ddp_comm_hooks import default_hooks, powerSGD_hook
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard, distribute_tensor
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module
from torch.nn.parallel import DistributedDataParallel
from torch.testing import assert_close
from transformer import Transformer, train

import plait.mhc


def network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(6, 32), nn.GELU(), nn.Linear(32, 5))


def descend(model, rows=..., steps=4):
    optimiser = torch.optim.SGD(model.parameters(), lr=0.05)
    for step in range(steps):
        optimiser.zero_grad()
        model(values(step, (8, 6))[rows]).square().mean().backward()
        optimiser.step()
    return [
        (each.full_tensor() if isinstance(each, DTensor) else each).detach() for each in model.parameters()
    ]


def check_data_parallel_with_hooks(rank, ranks):
    wanted, rows = descend(network()), slice(rank, None, ranks)
    for hook, options, tolerance in [
        (None, {}, 1e-6),
        (None, {"find_unused_parameters": True, "gradient_as_bucket_view": True}, 1e-6),
        (None, {"static_graph": True}, 1e-6),
        (default_hooks.allreduce_hook, {}, 1e-6),
        (default_hooks.fp16_compress_hook, {}, 1e-3),
    ]:
        model = network()
        if rank:
            nn.init.zeros_(model[0].weight)  # rank 0's weights must win
        with without_gloo():
            model = DistributedDataParallel(model, bucket_cap_mb=1e-4, **options)
            if hook:
                model.register_comm_hook(None, hook)
            assert_close(descend(model, rows), wanted, rtol=0, atol=tolerance)


def check_a_hook_that_chains_collectives(rank, ranks):
    """PowerSGD is inexact, so it is compared with itself on Gloo, where only a single bucket is safe."""

    def trained(group, megabytes):
        model = DistributedDataParallel(network(), process_group=group, bucket_cap_mb=megabytes)
        state = powerSGD_hook.PowerSGDState(group, start_powerSGD_iter=2, min_compression_rate=0.5)
        model.register_comm_hook(state, powerSGD_hook.powerSGD_hook)
        return descend(model, slice(rank, None, ranks), steps=6)

    assert_close(trained(None, 25), trained(new_gloo_group(), 25))
    for parameter in trained(None, 1e-4):
        dist.broadcast(first := parameter.clone(), 0)
        assert_close(parameter, first)


def check_data_parallel_with_sparse_gradients_and_uneven_inputs(rank, ranks):
    model = DistributedDataParallel(nn.Embedding(4, 2, sparse=True))
    with through_gloo():
        model(torch.tensor([rank])).sum().backward()
    assert model.module.weight.grad.to_dense()[:, 0].tolist() == [0.5, 0.5, 0, 0]
    model = DistributedDataParallel(network())
    with model.join():
        descend(model, steps=2 + rank)
    dist.all_gather_object(weights := [None] * ranks, model.module[0].weight.tolist())
    assert weights[0] == weights[1]


def check_tensor_parallel(rank, ranks):
    mesh = init_device_mesh("cpu", (1, ranks), mesh_dim_names=("data", "tensor"))["tensor"]
    for rows in (Replicate(), Shard(0)):
        plan = {"0": ColwiseParallel(), "2": RowwiseParallel(output_layouts=rows, use_local_output=False)}
        model = parallelize_module(network(), mesh, plan)
        with without_gloo(mesh.get_group()):
            assert_close(descend(model), descend(network()))


def check_dtensor_redistributes(rank, ranks):
    mesh, whole = init_device_mesh("cpu", (ranks,)), values(0, (5, 7))
    placements = [Replicate(), Shard(0), Shard(1)]
    starts = [distribute_tensor(whole, mesh, [each]) for each in placements]
    for start in [*starts, DTensor.from_local(whole / ranks, mesh, [Partial()])]:
        for placement in placements:
            with without_gloo(mesh.get_group()):
                assert_close(start.redistribute(mesh, [placement]).full_tensor(), whole)


def check_fully_sharded(rank, ranks):
    model, mesh = network(), init_device_mesh("cpu", (ranks,))
    for module in (model[0], model[2], model):
        fully_shard(module, mesh=mesh)
    with without_gloo(mesh.get_group()):
        assert_close(descend(model, slice(rank, None, ranks)), descend(network()))


def check_collectives_in_a_compiled_function(rank, ranks):
    def function(x, group):
        dist.all_reduce(y := x * 2, group=group)
        return functional.all_gather_single(y + rank, 0, group) + 1

    with without_gloo():
        got = torch.compile(function, backend="aot_eager", fullgraph=True)(torch.ones(1), dist.group.WORLD)
    assert got.tolist() == [2 * ranks + each + 1 for each in range(ranks)]


def check_collectives_at_a_graph_break(rank, ranks):
    def function(x):
        dist.all_reduce(y := x * 2, async_op=True).get_future().wait()
        dist.broadcast(y := y + rank, 1)
        dist.barrier()
        return y + 1

    with without_gloo():
        assert torch.compile(function, backend="eager")(torch.ones(1)).item() == 2 * ranks + 2


@functools.cache
def eager_losses():
    return torch.tensor(train(Transformer()))


def follows_eager_losses(model, rank, ranks):
    with without_gloo():
        losses = torch.tensor(train(model, rank=rank, ranks=ranks))
        dist.all_reduce(losses, dist.ReduceOp.AVG)
    if rank == 0:
        assert len(losses) == 200 and losses[-20:].mean() < losses[0] / 3
        assert_close(losses, eager_losses(), rtol=1e-3, atol=0)


def check_transformer(rank, ranks):
    follows_eager_losses(DistributedDataParallel(Transformer()), rank, ranks)


def check_transformer_through_the_mhc_operators(rank, ranks):
    follows_eager_losses(DistributedDataParallel(Transformer(plait.mhc)), rank, ranks)


def check_transformer_through_the_backend(rank, ranks):
    """Small buckets make PyTorch cut the graph between them, and compile each piece by itself."""
    model = DistributedDataParallel(Transformer(), bucket_cap_mb=0.04)
    with mock.patch.object(dist, "_DEFAULT_FIRST_BUCKET_BYTES", 1 << 14):
        follows_eager_losses(torch.compile(model, backend="plait", options={"strict": True}), rank, ranks)
