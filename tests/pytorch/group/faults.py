"""Ranks that disagree, stall, are interrupted, lie on other hosts, or die."""

import os
import signal
import threading
import warnings
from datetime import timedelta
from unittest import mock

import pytest
import torch
import torch.distributed as dist
from harness import without_gloo
from torch.distributed import ReduceOp
from torch.nn.parallel import DistributedDataParallel

import plait


def check_different_calls_are_errors_on_all_ranks(rank, ranks):
    def reducing(size=4, dtype=torch.int32, op=ReduceOp.SUM):
        return lambda group: dist.all_reduce(torch.ones(size, dtype=dtype), op, group)

    def exchanging(rows, splits=None):
        return lambda group: dist.all_to_all_single(torch.ones(rows), torch.ones(rows), splits, splits, group)

    def broadcasting(root):
        return lambda group: dist.broadcast(torch.ones(1), root, group)

    for words, first, others in [
        (r"of 5 i32, and rank \d called allreduce \(sum\) of 4 i32", reducing(5), reducing()),
        ("of 4 f32, and", reducing(dtype=torch.float32), reducing()),
        (r"rank 0 called allreduce \(max\)", reducing(op=ReduceOp.MAX), reducing()),
        ("rank 0 called barrier", dist.barrier, reducing()),
        ("with root 0, and .* with root 1", broadcasting(0), broadcasting(1)),
        ("rank 0 called .* goes to Gloo", reducing(op=ReduceOp.BOR), reducing()),
        (r"rank 0 called allreduce \(bor\) of 5", reducing(5, op=ReduceOp.BOR), reducing(op=ReduceOp.BOR)),
        ("rank 0 sends 8 bytes to rank 1, which expects 4", exchanging(2 * ranks), exchanging(ranks)),
    ]:
        group = dist.new_group()
        for _ in range(2):
            with pytest.raises(plait.PlaitError, match=f"the ranks disagree.*{words}"):
                (others if rank else first)(group)
        dist.destroy_process_group(group)


def check_an_error_reaches_the_work_and_its_future(rank, ranks):
    work = dist.all_reduce(torch.ones(1 + rank), async_op=True)
    for awaited in (work.get_future().then(lambda future: future.value()), work):
        with pytest.raises(RuntimeError, match="the ranks disagree"):
            awaited.wait()
    assert work.is_completed() and not work.is_success()


def check_time_outs_name_the_rank(rank, ranks):
    brief = timedelta(seconds=0.2)
    groups = [dist.new_group(), dist.new_group()]
    groups[0].set_timeout(brief)
    if rank == 0:
        with pytest.raises(plait.RankFailedError, match="timed out after 0.2 s: rank 1 has not begun"):
            dist.all_reduce(torch.ones(1), group=groups[0])
        with pytest.raises(plait.RankFailedError, match="timed out after 0.2 s: rank 1 has not begun"):
            dist.barrier(groups[1], timeout=brief)
        with pytest.raises(plait.RankFailedError, match="timed out after 0.2 s: rank 1 has not joined"):
            dist.new_group([0, 1], timeout=brief, use_local_synchronization=True)
    dist.barrier()


def check_ctrl_c_ends_a_wait(rank, ranks):
    """If this thread runs the call, the others are told. If the group's thread does, the call goes on."""
    groups, tensor = [dist.new_group(), dist.new_group()], torch.ones(1)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if rank == 0:
        work = dist.all_reduce(tensor, group=groups[1], async_op=True)
        for wait in (lambda: dist.barrier(groups[0]), lambda: work.wait(timedelta(hours=1))):
            with pytest.raises(KeyboardInterrupt):
                threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
                wait()
    dist.barrier()
    with pytest.raises(plait.RankFailedError, match="rank 0 aborted: it was interrupted"):
        dist.barrier(groups[0])
    assert (work if rank == 0 else dist.all_reduce(tensor, group=groups[1], async_op=True)).wait()
    assert tensor.item() == ranks


def check_abort_ends_the_calls_of_all(rank, ranks):
    group = dist.new_group()
    work = rank and dist.barrier(group, async_op=True)
    dist.barrier()
    if rank == 0:
        return group.abort()
    with pytest.raises(plait.RankFailedError, match="rank 0 aborted"):
        work.wait()


def check_a_forked_child_leaves_the_group_alone(rank, ranks):
    dist.barrier(async_op=True).wait()
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child = os.fork()
    if not child:
        status = 1
        try:
            dist.barrier()
        except plait.UsageError as error:
            dist.group.WORLD._finalizer()  # as at the end of a program
            status = "child of a fork" not in str(error)
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0
    dist.barrier()


def check_a_group_that_spans_hosts_is_gloo_and_says_so_once(rank, ranks):
    with (
        mock.patch.dict(os.environ, PLAIT_HOST=f"host {rank // 2}"),
        warnings.catch_warnings(record=True) as said,
    ):
        warnings.simplefilter("always")
        spanning, also, within = dist.new_group(), dist.new_group([1, 2]), dist.new_group([0, 1])
    assert [f"{ranks} ranks on 2 hosts, so Gloo" in str(each.message) for each in said] == [True] * (
        rank == 0
    )
    assert isinstance(spanning._get_backend(torch.device("cpu")), dist.ProcessGroupGloo)
    assert type(spanning) is dist.ProcessGroup and (rank == 0 or type(also) is dist.ProcessGroup)
    model = DistributedDataParallel(torch.nn.Linear(1, 1), process_group=spanning)
    model(torch.tensor([3.0 * rank])).backward()
    assert model.module.weight.grad.item() == 1.5 * (ranks - 1)
    if rank < 2:
        with without_gloo(within):
            dist.all_reduce(tensor := torch.ones(1), group=within)
        assert tensor.item() == 2


def check_a_killed_rank_is_named(rank, ranks):
    """It must come last."""
    groups = [dist.new_group() for _ in range(2)]
    model = DistributedDataParallel(torch.nn.Linear(1, 1))
    dist.barrier()
    if rank == 1:
        os.kill(os.getpid(), signal.SIGKILL)
    for call in (
        lambda: dist.all_reduce(torch.ones(1), group=groups[0]),
        lambda: dist.reduce(torch.ones(1), 0, group=groups[1]),
        lambda: model(torch.ones(1)).backward(),
    ):
        with pytest.raises(RuntimeError, match=r"rank 1 \(process \d+\) has died"):
            call()
