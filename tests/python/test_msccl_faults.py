"""Programs that msccl-tools compiles to bad XML, crashes on or wrongly accepts, and their right outcomes."""

from itertools import permutations, product

import pytest
from msccl_support import (
    INPUT,
    MANUAL,
    OUTPUT,
    compiled,
    new_program,
    python,
    sound,
    steps,
    this_line,
    traced,
)

from plait import ProgramError
from plait.msccl import (
    XML,
    AllGather,
    AllReduce,
    AllToAll,
    Check,
    Chunk,
    Print,
    ReduceScatter,
    chunk,
    create_scratch,
)
from plait.msccl.programs.allreduce_allpairs import allreduce_allpairs


def swap_sums(size=1):
    """A right all-reduce in place on two ranks."""
    chunk(1, INPUT, 0, size).reduce(chunk(0, INPUT, 0, size)).copy(0)


def spread(ranks, owners, size=1, **hints):
    """The owners' part of an all-gather in place, sent directly."""
    for owner, rank in product(owners, range(ranks)):
        if rank != owner:
            chunk(owner, OUTPUT, owner * size, size).copy(rank, **hints)


# ---- Right programs, whose XML must be right too ----


def test_a_remote_reduce_adds_to_the_local_accumulator():
    def body():
        totals = [chunk(rank, INPUT, rank).copy(rank, OUTPUT, 0) for rank in range(4)]
        for rank, peer in permutations(range(4), 2):
            totals[rank].reduce(chunk(peer, INPUT, rank))

    adds = steps(compiled(ReduceScatter(4, 1, False), body), kind="rrc")
    assert len(adds) == 12 and sum((add["srcbuf"], add["srcoff"]) == ("o", "0") for add in adds) >= 8


def test_a_sum_that_is_partly_overwritten_is_still_stored():
    def body():
        returned = chunk(0, INPUT, 0, 3).reduce(chunk(1, INPUT, 0, 3)).copy(1)
        returned.split(3)[1].copy(0)

    assert not steps(compiled(AllReduce(2, 3, True), body), kind="rrs")


def test_a_forwarded_chunk_is_stored_at_the_local_offset_of_its_slice():
    def body():
        kept = chunk(0, INPUT, 0).copy(0, "first")
        hops = [chunk(2, INPUT, 0).copy(0, "relay")]
        hops.append(hops[0].copy(1, "relay"))
        for hop in hops:
            hop.copy(hop.rank, OUTPUT, 2)
        for rank in (1, 2):
            kept.copy(rank, OUTPUT, 0, ch=1)
        spread(3, [1], ch=1)

    assert steps(compiled(AllGather(3, 1, True), body), rank=0, kind="rcs")


@pytest.mark.parametrize("interleaved", [True, False])
@pytest.mark.parametrize("instances", [2, 3])
def test_instances_of_narrow_and_wide_transfers_do_not_overlap(instances, interleaved):
    def body():
        for part in chunk(1, INPUT, 0, 3).split(3):
            part.reduce(chunk(0, INPUT, part.index))
        chunk(1, INPUT, 0, 3).copy(0)

    root = compiled(AllReduce(2, 3, True), body, instances, interleaved_replication=interleaved)
    assert root.get("nchunksperloop") == str(3 * instances)


def gather_by_doubling(ranks, **hints):
    for width in (1 << bit for bit in range(ranks.bit_length() - 1)):
        for rank in range(ranks):
            chunk(rank, OUTPUT, rank - rank % width, width).copy(rank ^ width, **hints)


def test_instances_of_doubling_and_of_all_pairs():
    compiled(AllGather(8, 1, True), lambda: gather_by_doubling(8), 2)
    compiled(
        AllReduce(4, 16, True), lambda: allreduce_allpairs(4), 2, protocol="LL", threadblock_policy=MANUAL
    )


def test_instances_of_an_all_to_all_that_are_not_interleaved():
    def body():
        for sender, receiver in product(range(3), repeat=2):
            chunk(sender, INPUT, receiver).copy(receiver, OUTPUT, sender)

    assert (
        compiled(AllToAll(3, 1, False), body, 2, interleaved_replication=False).get("nchunksperloop") == "6"
    )


def test_an_all_to_all_in_place_orders_a_read_of_the_input_before_a_write_of_the_output():
    def body():
        for low, high in ((0, 1), (0, 2), (1, 2)):
            spare = chunk(low, INPUT, high).copy(low, "spare")
            chunk(high, INPUT, low).copy(low, OUTPUT, high)
            spare.copy(high, OUTPUT, low)

    compiled(AllToAll(3, 1, True), body)


def test_a_wait_is_not_hoisted_over_the_reduce_that_it_depends_on():
    def body():
        for index in range(2):
            term = chunk(0, INPUT, index)
            for _ in range(6 * index):  # so that it is sent only after the first sum has come back
                term = term.copy(0, "detour", sendtb=7)
            total = chunk(1, INPUT, index).reduce(term.copy(1, "terms", sendtb=7, recvtb=3), sendtb=5)
            total.copy(0, sendtb=3, recvtb=7)

    compiled(AllReduce(2, 2, True), body, threadblock_policy=MANUAL, dependence_nop=True)


def test_two_manual_threadblocks_cannot_share_a_connection():
    def body():
        for index in range(2):
            chunk(1, INPUT, index).reduce(chunk(0, INPUT, index), sendtb=10 + index, recvtb=0, ch=0)
        chunk(1, INPUT, 0, 2).copy(0, sendtb=0, recvtb=10, ch=0)

    program = traced(AllReduce(2, 2, True), body, threadblock_policy=MANUAL)
    assert program.check()
    with pytest.raises(ProgramError, match="channel 0") as caught:
        program.lower()
    assert caught.value.path == __file__


def along(ranks, index, summing):
    for sender, receiver in zip(ranks, ranks[1:]):
        part = chunk(sender, INPUT, index)
        chunk(receiver, INPUT, index).reduce(part) if summing else part.copy(receiver)


def test_automatic_threadblocks_never_share_a_connection():
    def body():
        along([1, 0, 2], 0, summing=True)
        along([2, 1, 0], 0, summing=False)
        along([2, 1], 1, summing=True)
        along([0, 1], 1, summing=True)
        along([1, 0, 2], 1, summing=False)

    compiled(AllReduce(3, 2, True), body, protocol="LL")


def test_sends_that_would_fill_both_connections_are_reordered():
    def body():
        for rank, index in product(range(2), range(5)):
            chunk(rank, INPUT, index).copy(1 - rank, OUTPUT, 5 * rank + index, sendtb=0, recvtb=0)

    root = compiled(AllGather(2, 5, True), body, threadblock_policy=MANUAL)
    assert [len(gpu) for gpu in root] == [1, 1] and len(steps(root)) == 20


def test_wide_exchanges_in_one_threadblock_deadlock_at_no_size():
    def body():
        for rank in range(2):
            chunk(rank, INPUT, 0, 4).copy(1 - rank, sendtb=0, recvtb=0)

    root = compiled(AllGather(2, 4, True), body, threadblock_policy=MANUAL)
    assert [len(gpu) for gpu in root] == [1, 1]


def test_a_count_over_the_limit_is_split():
    root = compiled(AllGather(2, 150, True), lambda: spread(2, [0, 1], 150))
    counts = [int(step["cnt"]) for step in steps(root, rank=0, kind="s")]
    assert sum(counts) == 150 and max(counts) <= 71


@pytest.mark.parametrize(
    "runtime, spelling",
    [
        (None, "reduce_scatter"),
        ("microsoft", "reduce_scatter"),
        ("azure", "reducescatter"),
        ("rccl", "reducescatter"),
    ],
)
def test_each_runtime_gets_its_attributes_and_spelling(runtime, spelling):
    def body():
        for rank in range(2):
            chunk(rank, OUTPUT, 0).reduce(chunk(1 - rank, INPUT, rank))

    root = compiled(ReduceScatter(2, 1, True), body, runtime=runtime)
    assert root.get("coll") == spelling and {"minBytes", "maxBytes"} <= set(root.attrib)
    assert runtime == "microsoft" or root.get("outofplace") == "0"


def test_destroying_the_callers_input_is_a_warning(capsys):
    def body():
        total = chunk(1, INPUT, 0).reduce(chunk(0, INPUT, 0))
        for rank in range(2):
            total.copy(rank, OUTPUT)

    program = traced(AllReduce(2, 1, False), body)
    sound(program.generate_xml())
    assert program.lower().verdict.overwrites_input
    assert f"{__file__}:{body.__code__.co_firstlineno + 1}: warning:" in capsys.readouterr().err


def test_a_tree_whose_flows_cross_gets_threadblocks():
    def body():
        for path in ([3, 2], [0, 1, 2]):
            along(path, 0, summing=True)
        along([2, 0, 1, 3], 0, summing=False)

    compiled(AllReduce(4, 1, True), body)


def test_forwarding_a_pair_of_which_one_was_overwritten():
    def body():
        chunk(2, INPUT, 1).copy(2, "twice", sendtb=9).copy(2, "twice", sendtb=9)
        pair = chunk(2, "twice", 0, 2).copy(1, OUTPUT, 4, sendtb=0, recvtb=0)
        chunk(2, INPUT, 0).copy(1, OUTPUT, 4, sendtb=0, recvtb=0)
        pair.copy(0, sendtb=0, recvtb=0)
        for owner, rank in ((0, 1), (0, 2), (1, 0), (1, 2)):
            chunk(owner, INPUT, 0, 2).copy(rank, sendtb=20 + rank, recvtb=30 + owner, ch=2)

    compiled(AllGather(3, 2, True), body, threadblock_policy=MANUAL)


def test_a_first_operation_that_is_a_local_reduce_is_kept():
    program = traced(AllReduce(2, 2, True), lambda: chunk(1, INPUT, 1).reduce(chunk(1, INPUT, 0)).copy(0))
    kinds = [[str(op.inst) for block in gpu.threadblocks for op in block.ops] for gpu in program.lower().gpus]
    assert [sorted(each) for each in kinds] == [["r"], ["re", "s"]]


def test_a_long_chain_names_the_step_limit_or_compiles_without_limits():
    def body():
        moving = chunk(0, INPUT, 0)
        for _ in range(1000):
            moving = moving.copy(0, "chain")
        chunk(1, INPUT, 0).reduce(moving).copy(0)

    assert len(steps(compiled(AllReduce(2, 1, True), body, runtime="none"))) >= 1000
    program = traced(AllReduce(2, 1, True), body, threadblock_policy=MANUAL)
    assert program.lower().verdict
    with pytest.raises(ProgramError, match="steps.*256|256.*steps"):
        program.generate_xml()


def test_xml_twice_is_the_same_text(capsys):
    with new_program(AllReduce(2, 1, True)):
        swap_sums()
        XML()
        first = capsys.readouterr().out
        XML()
    assert capsys.readouterr().out == first and len(steps(sound(first))) == 3


def test_the_bytes_do_not_depend_on_hashes_or_addresses(tmp_path):
    script = """if True:
        from plait.msccl import *
        from plait.msccl.programs.alltoall_a100_yifan import alltoall_hierarchical
        with MSCCLProgram("two steps", fully_connected(8), AllToAll(8, 1, False), 2):
            alltoall_hierarchical(2, 4)
            XML()"""
    (text,) = {python(tmp_path, "-c", script, env={"PYTHONHASHSEED": str(seed)}).stdout for seed in range(3)}
    sound(text)


# ---- Calls ----


def test_create_scratch_and_print_work(capsys):
    program = new_program(AllReduce(2, 1, True))
    with program:
        create_scratch(1, "spare")
        assert program.buffers[1]["spare"] == [] and "spare" not in program.buffers[0]
        chunk(1, INPUT, 0).reduce(chunk(0, INPUT, 0).copy(1, "spare")).copy(0)
        Print()
    text = capsys.readouterr().out
    assert text.count(".copy(") == 2 and text.count(".reduce(") == 1 and "spare" in text


@pytest.mark.parametrize("query", ["get_dst_rank", "get_dst_index", "get_origin_rank", "get_origin_index"])
def test_a_sum_has_no_origin_or_destination(query):
    with new_program(AllReduce(2, 1, True)), pytest.raises(ProgramError, match="holds a sum"):
        getattr(chunk(1, INPUT, 0).reduce(chunk(0, INPUT, 0)), query)()


def test_an_all_gather_that_holds_a_sum_is_false(capsys):
    with new_program(AllGather(2, 1, True)):
        spread(2, [0, 1])
        chunk(0, OUTPUT, 1).reduce(chunk(0, OUTPUT, 0))
        assert Check() is False
    assert "rank 0" in capsys.readouterr().err


def test_a_doubled_contribution_is_named_on_stderr_and_gives_no_xml(capsys):
    with new_program(AllReduce(3, 1, True)):
        along([0, 1, 2], 0, summing=True)
        culprit = chunk(2, INPUT, 0).reduce(chunk(0, INPUT, 0)) and this_line()
        along([2, 1, 0], 0, summing=False)
        assert Check() is False
        XML()
    out, err = capsys.readouterr()
    assert out == "" and culprit in err and "twice" in err and "rank 0" in err


def test_a_copy_without_an_index_keeps_the_sources():
    with new_program(AllGather(2, 3, False)):
        assert chunk(0, INPUT, 1).copy(1, OUTPUT).index == 1
        assert chunk(1, OUTPUT, 1).get_origin_index() == 1 and chunk(1, OUTPUT, 5) is None


def test_a_copy_onto_itself_returns_the_reference_and_does_nothing():
    def body():
        own = chunk(1, INPUT, 0)
        assert own.copy(1, OUTPUT, 0) == own == own.copy(1)
        swap_sums()

    assert not steps(compiled(AllReduce(2, 1, True), body), kind="cpy")


@pytest.mark.parametrize(
    "call, problem",
    [
        (lambda: chunk(1, INPUT, 3).group(chunk(1, INPUT, 0, 2)), "gap"),
        (lambda: chunk(1, INPUT, 0, 3).reduce(chunk(0, INPUT, 0, 2)), "sizes are 2 and 3"),
        (lambda: chunk(1, INPUT, 0, 3).copy(1, INPUT, 1), "overlap"),
    ],
)
def test_a_call_that_has_no_clear_meaning_is_an_error_at_its_line(call, problem):
    program = new_program(AllReduce(2, 4, True))
    with program, pytest.raises(ProgramError, match=problem) as caught:
        call()
    assert (caught.value.path, caught.value.line) == (__file__, call.__code__.co_firstlineno)
    assert program.buffers[1][INPUT] == [Chunk(1, index) for index in range(4)]


def test_a_peers_output_in_a_reduce_scatter_in_place_is_its_own_part():
    with new_program(ReduceScatter(3, 2, True)):
        landed = chunk(0, INPUT, 5).copy(2, OUTPUT, 1)
        assert (landed.rank, landed.buffer, landed.index) == (2, INPUT, 5)
