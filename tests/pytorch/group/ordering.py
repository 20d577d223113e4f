"""Calls with async_op: they do not wait for other ranks, and they take effect in order."""

import threading
import time
from datetime import timedelta

import pytest
import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as functional
from harness import same, values
from torch.distributed import ReduceOp


def check_a_call_returns_before_the_others_have_made_it(rank, ranks):
    """The others wait for a message that rank 0 sends only afterwards."""
    tensor, bits, word = torch.ones(3), torch.tensor([1 << rank]), torch.zeros(1)
    if rank:
        dist.recv(word, 0)
    works = [
        dist.all_reduce(tensor, async_op=True),
        dist.all_reduce(bits, ReduceOp.BOR, async_op=True),
        dist.all_to_all_single(torch.empty(ranks), torch.ones(ranks), async_op=True),
        dist.barrier(async_op=True),
    ]
    future = works[0].get_future()
    if rank == 0:
        with pytest.raises(RuntimeError, match="timed out after 0.05 s"):
            works[0].wait(timedelta(seconds=0.05))
        assert not future.done() and not any(work.is_completed() for work in works)
        for other in range(1, ranks):
            dist.send(word, other)
    while not works[-1].is_completed():
        time.sleep(0.001)
    assert future.wait()[0] is tensor and tensor.tolist() == [ranks] * 3 and bits == 2**ranks - 1


def check_groups_do_not_wait_for_each_other(rank, ranks):
    groups, tensors = [dist.new_group(), dist.new_group()], [torch.ones(2), torch.full((3,), 2.0)]
    order = (0, 1) if rank else (1, 0)
    for work in [dist.all_reduce(tensors[at], group=groups[at], async_op=True) for at in order]:
        work.wait()
    assert torch.cat(tensors).tolist() == [ranks] * 2 + [2 * ranks] * 3


def check_plait_and_gloo_keep_one_order(rank, ranks):
    """Each call works on the result of the one before, and only some ranks wait in between."""
    tensor, wanted = (
        values(rank, (300, 100), torch.int64).T,
        [values(r, (300, 100), torch.int64).T for r in range(ranks)],
    )
    for step in range(12):
        op = (ReduceOp.SUM, ReduceOp.BXOR)[step % 2]
        dist.all_reduce(tensor, op, async_op=(step + rank) % 5 != 0)
        total = wanted[0]
        for each in wanted[1:]:
            total = total ^ each if step % 2 else total + each
        wanted = [total] * ranks
    dist.barrier()
    same(tensor, wanted[0])


def check_a_callback_may_make_and_await_calls(rank, ranks):
    """Its calls come before those that were queued meanwhile, or the sizes would not match."""

    def again(future):
        return dist.all_reduce(future.value()[0][:1], async_op=True).get_future().wait()[0]

    time.sleep(0.02 * rank)
    futures = [
        dist.all_reduce(torch.ones(size), async_op=True).get_future().then(again) for size in range(2, 30)
    ]
    assert [future.wait().item() for future in futures] == [ranks * ranks] * 28


def check_a_graph_may_wait_for_a_call_that_was_made_outside_it(rank, ranks):
    with functional.allow_inflight_collective_as_graph_input_ctx():
        time.sleep(0.05 * rank)
        dist.all_reduce(tensor := torch.ones(1), async_op=True)
        assert functional.wait_tensor(tensor).item() == ranks


def check_threads_may_share_a_group(rank, ranks):
    totals = []

    def add():
        for step in range(50):
            work = dist.all_reduce(tensor := torch.ones(100), async_op=bool(step % 2))
            if work:
                work.wait()
            totals.append(tensor.sum().item())

    threads = [threading.Thread(target=add) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert totals == [100 * ranks] * 150


def check_destroying_finishes_what_is_queued_and_leaves_nothing(rank, ranks):
    def shared_files():
        with open("/proc/self/maps") as maps:
            return {line.split()[4] for line in maps if "memfd:plait" in line}

    files, threads = shared_files(), threading.active_count()
    group, tensor = dist.new_group(), torch.ones(1)
    time.sleep(0.05 * rank)
    dist.all_reduce(tensor, group=group, async_op=True)
    assert shared_files() > files
    dist.destroy_process_group(group)
    assert tensor.item() == ranks and shared_files() <= files and threading.active_count() <= threads
    with pytest.raises(RuntimeError, match="has been destroyed"):
        group.allreduce(tensor).wait()
