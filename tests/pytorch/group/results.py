"""What each collective computes, against the same done in one process."""

import functools
import itertools
import warnings

import pytest
import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as functional
from harness import new_gloo_group, same, through_gloo, values, without_gloo
from torch._subclasses import FakeTensorMode
from torch.distributed import ReduceOp

REAL = [torch.float32, torch.float64, torch.float16, torch.bfloat16, torch.int8, torch.int16, torch.int32]
REAL += [torch.int64, torch.uint8, torch.uint16, torch.uint32, torch.uint64]
EVERY = [*REAL, torch.bool, torch.complex64, torch.complex128, torch.float8_e4m3fn]
REDUCERS = {
    ReduceOp.SUM: torch.sum,
    ReduceOp.PRODUCT: torch.prod,
    ReduceOp.MIN: torch.amin,
    ReduceOp.MAX: torch.amax,
    ReduceOp.AVG: torch.mean,
}


def misaligned(tensor):
    memory = torch.frombuffer(
        bytearray(tensor.nbytes + 8), dtype=tensor.dtype, count=tensor.numel(), offset=1
    )
    return memory.view(tensor.shape).copy_(tensor)


# Each gives an equal tensor that lies otherwise in memory.
LAYOUTS = [
    torch.clone,
    lambda tensor: tensor.mT.contiguous().mT,
    lambda tensor: torch.stack([tensor, tensor], -1)[..., 1],
    lambda tensor: torch._neg_view(-tensor),
    lambda tensor: torch.cat([tensor, tensor])[len(tensor) :],
    misaligned,
]


def reduced(op, ranks, shape, dtype):
    wide = torch.complex128 if dtype.is_complex else torch.float64
    return REDUCERS[op](torch.stack([values(rank, shape, dtype).to(wide) for rank in range(ranks)]), 0).to(
        dtype
    )


def exchange_all(rank, ranks, shape, dtype=torch.float32, lay=torch.clone, async_op=False):
    """Each collective that only moves data, in each of its forms."""

    def call(collective, *arguments):
        work = collective(*arguments, async_op=async_op)
        assert work.wait() if async_op else work is None

    def blank(like):
        return lay(values(99, like.shape, dtype))

    shares = [values(each, shape, dtype) for each in range(ranks)]
    for root in (0, ranks - 1):
        call(dist.broadcast, got := lay(shares[rank]), root)
        same(got, shares[root])
    call(dist.all_gather, got := [blank(share) for share in shares], lay(shares[rank]))
    same(torch.stack(got), torch.stack(shares))
    call(dist.all_gather_single, got := blank(torch.stack(shares)), lay(shares[rank]))
    same(got, torch.stack(shares))

    sent = [values(each, (ranks, *shape), dtype) for each in range(ranks)]
    wanted = torch.stack([each[rank] for each in sent])
    call(dist.all_to_all_single, got := blank(wanted), given := lay(sent[rank]))
    same(got, wanted)
    same(given, sent[rank])
    call(dist.all_to_all, got := [blank(share) for share in shares], [lay(each) for each in sent[rank]])
    same(torch.stack(got), wanted)


def reduce_all(rank, ranks, shape, dtype=torch.float32, lay=torch.clone, op=ReduceOp.SUM):
    close = functools.partial(torch.testing.assert_close, check_stride=False)
    compare = close if op == ReduceOp.AVG and dtype.is_signed else same
    dist.all_reduce(got := lay(values(rank, shape, dtype)), op)
    compare(got, reduced(op, ranks, shape, dtype))
    whole, wanted = values(rank, (ranks, *shape), dtype), reduced(op, ranks, (ranks, *shape), dtype)[rank]
    dist.reduce_scatter_single(got := lay(values(99, shape, dtype)), given := lay(whole), op)
    compare(got, wanted)
    same(given, whole)
    dist.reduce_scatter(got := lay(values(99, shape, dtype)), [lay(each) for each in whole], op)
    compare(got, wanted)


def check_every_type_and_reduction(rank, ranks):
    assert dist.get_backend() == dist.group.WORLD.name() == "plait"
    with without_gloo():
        for dtype in EVERY:
            exchange_all(rank, ranks, (5, 7), dtype)
        for dtype, op in itertools.product(REAL, REDUCERS):
            reduce_all(rank, ranks, (5, 7), dtype, op=op)
        for op in (ReduceOp.SUM, ReduceOp.PRODUCT, ReduceOp.MIN, ReduceOp.MAX):
            reduce_all(rank, ranks, (5, 7), torch.bool, op=op)
        for op in (ReduceOp.SUM, ReduceOp.AVG):
            reduce_all(rank, ranks, (5, 7), torch.complex64, op=op)


def check_every_size(rank, ranks):
    with without_gloo():
        for shape in [(), (0,), (3, 0), (1,), (2,) * 10, (100_003,)]:
            exchange_all(rank, ranks, shape, async_op=True)
            reduce_all(rank, ranks, shape)


def check_ranks_may_lay_their_tensors_out_differently(rank, ranks):
    with without_gloo():
        for first in range(len(LAYOUTS)):
            lay = LAYOUTS[(first + rank) % len(LAYOUTS)]
            exchange_all(rank, ranks, (4, 3), lay=lay, async_op=bool(first % 2))
            reduce_all(rank, ranks, (4, 3), lay=lay)
        dist.all_gather_single(got := torch.empty(ranks, 4), torch.tensor(float(rank)).expand(4))
        same(got, torch.arange(float(ranks))[:, None].expand(ranks, 4))


def check_inputs_may_overlap_outputs(rank, ranks):
    shares = [values(each, (2000,)) for each in range(ranks)]
    for place in (rank, 0):
        whole = torch.zeros(ranks, 2000)
        dist.all_gather_single(whole, whole[place].copy_(shares[rank]))
        same(whole, torch.stack(shares))
        whole = values(rank, (ranks, 2000))
        dist.reduce_scatter_single(whole[place], whole)
        same(whole[place], reduced(ReduceOp.SUM, ranks, (ranks, 2000), torch.float32)[rank])
    for shift in (0, 1):
        memory = torch.zeros(ranks + 1, 2000)
        dist.all_to_all_single(memory[shift:][:ranks], memory[:ranks].copy_(values(rank, (ranks, 2000))))
        same(
            memory[shift:][:ranks], torch.stack([values(each, (ranks, 2000))[rank] for each in range(ranks)])
        )


def check_parameters_and_inference_tensors(rank, ranks):
    wanted = reduced(ReduceOp.SUM, ranks, (4, 3), torch.float32)
    for lay in LAYOUTS[:2]:
        parameter = torch.nn.Parameter(lay(values(rank, (4, 3))))
        version = parameter._version
        with torch.inference_mode():
            frozen = lay(values(rank, (4, 3)))
        with without_gloo():
            for tensor in (parameter, frozen):
                dist.all_reduce(tensor, async_op=True).get_future().wait()
                same(tensor, wanted)
        assert parameter._version == version


def check_coalesced_calls(rank, ranks):
    sizes = (3, 0, 50)
    sums = [reduced(ReduceOp.SUM, ranks, (ranks, size), torch.float32) for size in sizes]
    wholes = [values(rank, (ranks, size)) for size in sizes]
    shares = [torch.empty(size) for size in sizes]
    gathered = [torch.empty(ranks, size) for size in sizes]
    with without_gloo(), warnings.catch_warnings(action="ignore", category=FutureWarning):
        for collective, lists in [
            (dist.reduce_scatter_single, (shares, wholes)),
            (dist.all_gather_single, (gathered, shares)),
            (dist.all_reduce, (wholes,)),
        ]:
            with dist._coalescing_manager(async_ops=True) as manager:
                for arguments in zip(*lists):
                    collective(*arguments)
            manager.wait()
        by_rank = [[torch.empty(size) for size in sizes] for _ in range(ranks)]
        dist.all_gather_coalesced(by_rank, shares, async_op=True).wait()
        dist.all_reduce_coalesced(shares, ReduceOp.MAX)
    for at, total in enumerate(sums):
        for got in (wholes[at], gathered[at], torch.stack([each[at] for each in by_rank])):
            same(got, total)
        same(shares[at], total.amax(0))


def check_short_forms_of_the_methods(rank, ranks):
    group = dist.group.WORLD
    tensor, shares = torch.tensor([rank + 1.0]), [torch.zeros(1) for _ in range(ranks)]
    with without_gloo():
        group.allgather(shares, tensor).wait()
        group.allreduce([tensor], ReduceOp.MAX).wait()
        work = group.allreduce(tensor=tensor)
        assert work.wait() and work.is_completed() and tensor.item() == ranks * ranks
        group.reduce_scatter(tensor, shares).wait()
        group.broadcast(tensor, 1).wait()
        group.barrier().wait()
    assert tensor.item() == 2 * ranks
    group.reduce(tensor, 0, ReduceOp.SUM).wait()
    group.gather(shares if rank == 0 else [], tensor if rank == 0 else torch.tensor([0.0]), 0).wait()
    group.scatter(tensor, shares[::-1] if rank == 0 else [], 0).wait()
    assert tensor.item() == (2 * ranks * ranks if rank == ranks - 1 else 0)


def check_objects(rank, ranks):
    with without_gloo():
        dist.all_gather_object(gathered := [None] * ranks, {"rank": "x" * rank})
        dist.broadcast_object_list(told := [rank, "word" * rank], 1)
    assert gathered == [{"rank": "x" * each} for each in range(ranks)] and told == [1, "word"]
    dist.scatter_object_list(got := [None], gathered if rank == 0 else None)
    dist.gather_object(got[0], back := [None] * ranks if rank == 1 else None, 1)
    assert rank != 1 or back == gathered


def check_functional_collectives(rank, ranks):
    group = dist.group.WORLD
    everyone = torch.stack([values(each, (ranks, 2 * ranks)) for each in range(ranks)])
    own, total = everyone[rank], everyone.sum(0)
    with without_gloo():
        same(functional.all_reduce(own, "max", group).wait(), everyone.amax(0))
        same(functional.all_reduce(own * 1j, "sum", group).wait(), total * 1j)
        same(functional.broadcast(own, 1, group).wait(), everyone[1])
        same(functional.all_gather_single(own, 1, group) + 0, torch.cat(list(everyone), 1))
        same(functional.reduce_scatter_single(own, "sum", 1, group) + 0, total.chunk(ranks, 1)[rank])
        same(functional.all_to_all_single(own, None, None, group) + 0, everyone[:, rank])
        for got in functional.all_reduce_coalesced([own, own.double()], "sum", group):
            same(got.float() + 0, total)
        unawaited = functional.all_reduce(own, "sum", group)
        dist.all_reduce(unawaited if rank else unawaited.wait())
        same(unawaited + 0, ranks * total)
        leaf = own.clone().requires_grad_()
        functional.all_gather_single_autograd(leaf, 0, group).square().sum().backward()
        same(leaf.grad + 0, 2 * ranks * own)


def check_sub_groups(rank, ranks):
    for members in ([0, ranks - 1], [1], [ranks - 1, 1, 0]):
        group = dist.new_group(members, sort_ranks=False)
        if rank in members:
            with without_gloo(group):
                dist.all_gather_single(got := torch.empty(len(members)), torch.tensor([float(rank)]), group)
                dist.broadcast(told := torch.tensor(rank), members[-1], group)
            assert got.tolist() == members and told == members[-1]
            dist.destroy_process_group(group)
    assert dist.get_backend(new_gloo_group()) == "gloo"


def check_uneven_all_to_all(rank, ranks):
    """In the first case only the last rank can see that it is uneven; in the second, each sends evenly."""
    cases = [lambda i, j: 2 + (i == j == ranks - 1), lambda i, j: i, lambda i, j: (i + 2 * j) % 3]
    for rows, lay in zip(cases, LAYOUTS):
        sent = [values(10 * rank + j, (rows(rank, j), 2), torch.int16) for j in range(ranks)]
        wanted = [values(10 * i + rank, (rows(i, rank), 2), torch.int16) for i in range(ranks)]
        splits = [[len(each) for each in pieces] for pieces in (wanted, sent)]
        if len({*splits[0], *splits[1]}) == 1:
            splits = []
        with through_gloo():
            dist.all_to_all_single(got := lay(0 * torch.cat(wanted)), lay(torch.cat(sent)), *splits)
        same(got, torch.cat(wanted))
        dist.all_to_all(got := [0 * each for each in wanted], sent, async_op=True).wait()
        same(torch.cat(got), torch.cat(wanted))
    with without_gloo():
        splits = [[1] * ranks] * 2 if rank else []
        dist.all_to_all_single(got := torch.empty(ranks), torch.full((ranks,), float(rank)), *splits)
    assert got.tolist() == list(range(ranks))


def check_what_goes_to_gloo(rank, ranks):
    everyone = [values(each, (4, 3), torch.int32) for each in range(ranks)]
    for lay in LAYOUTS[:3]:
        with through_gloo():
            dist.all_reduce(got := lay(everyone[rank]), ReduceOp.BXOR)
        same(got, functools.reduce(torch.bitwise_xor, everyone))
        dist.reduce(got := lay(everyone[rank]), 1)
        assert rank != 1 or torch.equal(got, sum(everyone))
        pieces = [lay(0 * each) for each in everyone] if rank == 1 else None
        dist.gather(lay(everyone[rank]), pieces, 1)
        dist.scatter(got := lay(0 * everyone[0]), pieces and pieces[::-1], 1)
        same(got, everyone[-1 - rank])
    with torch.inference_mode():
        dist.scatter(got := torch.empty(1), list(torch.arange(ranks * 1.0)[:, None]) if rank == 0 else None)
    assert got.item() == rank
    with through_gloo():
        dist.all_reduce(got := everyone[rank].float().to_sparse())
    same(got.to_dense(), sum(everyone).float())
    dist.reduce_scatter(got := torch.empty(rank + 1), [torch.ones(each + 1) for each in range(ranks)])
    assert got.tolist() == [ranks] * (rank + 1)


def check_send_and_receive(rank, ranks):
    after, before = (rank + 1) % ranks, (rank - 1) % ranks
    got = torch.empty(1)
    moves = [dist.P2POp(dist.isend, torch.tensor([float(rank)]), after), dist.P2POp(dist.irecv, got, before)]
    for work in dist.batch_isend_irecv(moves):
        work.wait()
    assert got.item() == before
    if rank == 1:
        dist.send(torch.tensor([7.0]), 0)
    assert rank != 0 or (dist.recv(got) == 1 and got.item() == 7)


def check_fake_tensors_move_nothing(rank, ranks):
    if rank == 0:
        with FakeTensorMode():
            dist.all_reduce(torch.ones(3))
        dist.all_reduce(torch.ones(3, device="meta"))
    exchange_all(rank, ranks, (3,))


def check_wrong_arguments_leave_the_group_usable(rank, ranks):
    one, many = torch.ones(2), torch.ones(2 * ranks)
    for words, call, *arguments in [
        (f"needs {ranks} x 2 elements", dist.all_gather_single, torch.ones(5), one),
        (f"needs {ranks} x 2 elements", dist.reduce_scatter_single, one, torch.ones(5)),
        ("one type, not torch.float32 and torch.float64", dist.all_gather_single, many.double(), one),
        (f"needs {ranks} outputs", dist.all_gather, [one], one),
        (f"needs {ranks} inputs", dist.reduce_scatter, one, [one]),
        (f"needs {ranks} inputs", dist.all_to_all, [one] * ranks, [one]),
        ("cannot split the 7 rows of its input evenly", dist.all_to_all_single, many, torch.ones(7)),
        ("rows of its output into", dist.all_to_all_single, many, many, [1] * ranks),
        ("along the first axis", dist.all_to_all_single, many, torch.tensor(1.0)),
        ("an average needs numbers", dist.all_reduce, one.bool(), ReduceOp.AVG),
        ("the group's ranks are 0 to", dist.group.WORLD.broadcast, one, ranks),
    ]:
        with pytest.raises(RuntimeError, match=words):
            call(*arguments)
    reduce_all(rank, ranks, (3,))
