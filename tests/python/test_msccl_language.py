"""The calls of plait.msccl on standard collectives, their errors, and the views of what they make."""

import copy
import gc
import pickle
import sys
import weakref
from itertools import product

import numpy as np
import pytest
from msccl_support import (
    INPUT,
    MANUAL,
    OUTPUT,
    compiled,
    new_program,
    output_of,
    sound,
    steps,
    this_line,
    traced,
)

import plait
from conftest import BUILD
from plait import PlaitError, ProgramError, UsageError
from plait.msccl import (
    XML,
    AllGather,
    AllReduce,
    AllToAll,
    Broadcast,
    Buffer,
    Check,
    Chunk,
    ChunkRef,
    Gather,
    HCCLProgram,
    Instruction,
    MSCCLProgram,
    Print,
    Reduce,
    ReduceChunk,
    ReduceScatter,
    Ref,
    Scatter,
    chunk,
    fully_connected,
    ir_to_xml,
)
from plait.msccl.language.routines import allgather_ring_inplace, allreduce_ring_inplace
from plait.msccl.programs.allreduce_a100_ring import allreduce_ring
from plait.msccl.programs.allreduce_allpairs import allreduce_allpairs
from plait.msccl.programs.alltoall_a100_8kp1 import alltoall_three_step
from plait.msccl.programs.alltoall_a100_yifan import alltoall_hierarchical


def address(ref):
    return ref.rank, ref.buffer, ref.index, ref.size


def test_the_version_is_the_librarys():
    assert plait.__version__ in output_of(BUILD / "plait", "--version")


def test_references_split_group_and_compare():
    with new_program(AllReduce(2, 6, True)):
        whole = chunk(rank=1, buffer=OUTPUT, index=np.int64(0), size=6)
        parts = whole.split(num=3)
        assert [address(part) for part in parts] == [(1, INPUT, start, 2) for start in (0, 2, 4)]
        assert parts[2].group(other=parts[1]).group(parts[0]) == whole != parts[0]
        assert len({whole, *parts, *whole.split(3)}) == 4 and isinstance(whole, Ref)
        assert parts[0].reduce(other_chunkref=parts[1]) is parts[0]
        assert parts[0].contributions(1) == [(1, 1, 1), (1, 3, 1)]


def test_a_reference_is_an_address(capsys):
    with new_program(AllToAll(3, 2, False)):
        pair = chunk(2, INPUT, 2, 2)
        assert (pair.get_origin_rank(), pair.get_origin_index(1)) == (2, 3)
        assert (pair.get_dst_rank(), pair.get_dst_index(index=1)) == (1, 5)
        chunk(0, INPUT, 5).copy(2, INPUT, 3)
        pair.print_chunk_info(1)
    assert capsys.readouterr().out == "Chunk(origin_rank=0, origin_index=5, dst_rank=2, dst_index=1)\n"


@pytest.mark.parametrize("name", ["input", ("a", 1), 7, Buffer.scratch, "\udc80<&>\0"])
def test_any_hashable_names_scratch(name):
    program = new_program(AllReduce(2, 2, True))
    with program:
        assert address(chunk(0, INPUT, 1).copy(1, name, 2)) == (1, name, 2, 1)
        assert address(chunk(0, INPUT, 0, 2).copy(1, name)) == (1, name, 3, 2)
        assert address(chunk(1, name, 3).copy(0)) == (0, name, 3, 1)
        assert chunk(1, name, 0) is None
    assert program.buffers[1][name] == [None, None, Chunk(0, 1), Chunk(0, 0), Chunk(0, 1)]
    assert list(program.buffers[1]) == [INPUT, OUTPUT, name]


def test_names_that_print_alike_are_different_slices():
    with new_program(AllReduce(2, 2, True)):
        chunk(0, INPUT, 0).copy(0, 1)
        chunk(0, INPUT, 1).copy(0, "1")
        assert [chunk(0, name, 0).get_origin_index() for name in (1, "1")] == [0, 1]


def test_a_peers_input_in_an_all_gather_in_place_is_the_senders_part():
    with new_program(AllGather(3, 2, True)):
        assert address(chunk(2, INPUT, 1).copy(0, INPUT, 1)) == (0, OUTPUT, 5, 1)


@pytest.mark.parametrize(
    "call, problem",
    [
        (lambda: chunk(2, INPUT, 0), "no rank 2"),
        (lambda: chunk(0, INPUT, -1), "out of range"),
        (lambda: chunk(0, INPUT, 1, 2), "out of range"),
        (lambda: chunk(0, INPUT, 1 << 62), "out of range"),
        (lambda: chunk(0, INPUT, 0, 0), "size"),
        (lambda: chunk(0, "typo", 0), r"'typo'\[0\] of rank 0 is read"),
        (lambda: chunk(0, INPUT, 0).copy(1 << 32), "no rank 4294967296"),
        (lambda: chunk(0, INPUT, 0).copy(1, ch=-2), "ch must be"),
        (lambda: chunk(0, INPUT, 0).reduce(chunk(1, OUTPUT, 1)), r"output\[1\] of rank 1 is read"),
        (lambda: chunk(0, INPUT, 0, 2).split(0), "cannot split"),
        (lambda: chunk(0, INPUT, 0, 2).split(1 << 40), "cannot split"),
        (lambda: chunk(0, INPUT, 0).get_dst_rank(1), "offset 1"),
    ],
)
def test_a_wrong_call_is_an_error_that_quotes_its_line(call, problem):
    with new_program(AllReduce(2, 2, False)), pytest.raises(AssertionError, match=problem) as caught:
        call()
    error = pickle.loads(pickle.dumps(caught.value))
    assert isinstance(error, PlaitError) and (error.path, error.line) == (
        __file__,
        call.__code__.co_firstlineno,
    )
    assert "(lambda: chunk(" in error.text and "lambda" not in error.message


@pytest.mark.parametrize(
    "call, kind, problem",
    [
        (lambda: chunk(0, INPUT), TypeError, "missing its argument 'index'"),
        (lambda: chunk(0, INPUT, 0, 1, 2), TypeError, "at most 4"),
        (lambda: chunk(0, INPUT, 0, rank=0), TypeError, "multiple values for argument 'rank'"),
        (lambda: chunk(0, INPUT, 0).copy(1, channel=0), TypeError, "unexpected keyword argument 'channel'"),
        (lambda: chunk(0, INPUT, 0.0), TypeError, "float"),
        (lambda: chunk(0, INPUT, 1 << 70), OverflowError, "too"),
        (lambda: chunk(0, [], 0), TypeError, "unhashable"),
        (lambda: chunk(0, INPUT, 0).reduce(1), TypeError, "takes a reference"),
        (lambda: chunk(0, INPUT, 0).group(None), TypeError, "takes a reference"),
        (lambda: Ref(), TypeError, "cannot be made directly"),
    ],
)
def test_wrong_arguments(call, kind, problem):
    with new_program(AllReduce(2, 2, False)), pytest.raises(kind, match=problem):
        call()


def test_using_the_none_of_an_unwritten_chunk_is_explained(capsys):
    with pytest.raises(AttributeError), new_program(AllGather(2, 1, False)):
        nothing, place = chunk(1, OUTPUT, 0), this_line()
        nothing.copy(0)
    assert f"{place} error: output[0] of rank 1 is read" in capsys.readouterr().err


def test_each_of_many_call_sites_keeps_its_own_line():
    lines = [
        f"try: chunk(0, INPUT, {9 + at})\nexcept ProgramError as error: found.append(error.line)"
        for at in range(700)
    ]
    found = []
    with new_program(AllReduce(2, 1, True)):
        for padding in ("", "\n"):
            exec(padding + "\n".join(lines), {**globals(), "found": found})
    assert found == [*range(1, 1400, 2), *range(2, 1401, 2)]


@pytest.mark.parametrize(
    "arguments, problem",
    [
        ((AllReduce(2, 1, True), 1, "ll"), "no protocol 'll'"),
        ((AllReduce(3, 1, True), 1), "has only 2"),
        ((AllReduce(2, 0, True), 1), "chunk factor"),
        ((AllReduce(10**9, 1, True), 1), "number of ranks"),
        ((AllReduce(2, 1 << 26, True), 1), "limit"),
        ((Broadcast(2, 1, True, root=2), 1), "root"),
    ],
)
def test_a_program_that_cannot_be(arguments, problem):
    with pytest.raises(ProgramError, match=problem):
        MSCCLProgram("test", fully_connected(2), *arguments)


def test_blocks_do_not_nest_and_calls_need_one():
    for call in (Check, XML, lambda: chunk(0, INPUT, 0)):
        with pytest.raises(RuntimeError, match="with MSCCLProgram"):
            call()
    other = new_program(AllReduce(2, 1, True))
    with new_program(AllReduce(2, 1, True)) as given:
        with pytest.raises(UsageError, match="cannot nest"), other:
            pass
        with pytest.raises(UsageError, match="different programs"):
            chunk(0, INPUT, 0).reduce(other.get_ref(1, INPUT, 0))
    with HCCLProgram("named", fully_connected(2), AllReduce(2, 1, True), 1) as program:
        assert (given, program.name, program.num_ranks) == (None, "named", 2)


def test_a_program_is_freed_at_once_and_a_reference_outlives_it():
    name = frozenset("slice")
    gc.disable()
    try:
        before = sys.getrefcount(name)
        program = traced(AllReduce(2, 1, True), lambda: chunk(0, INPUT, 0).copy(1, name))
        program.lower()
        kept, watched = program.get_ref(1, name, 0), weakref.ref(program)
        del program
        assert watched() is None and kept.copy(0).get_origin_rank() == 0
        del kept
        assert sys.getrefcount(name) == before
    finally:
        gc.enable()


def test_chunks_and_sums_compare_by_origin():
    one, two = Chunk(0, 1, 5, 5), Chunk(1, 0)
    assert one == Chunk(0, 1) != two and hash(one) == hash(Chunk(0, 1)) and one < two
    total = one.reduce(3, two)
    assert total == ReduceChunk(-1, [two, one]) and hash(total) == hash(two.reduce(0, one))
    assert total.reduce(0, one) != total != one and one.reduce(0, total) == total.reduce(0, one)


def test_a_sum_too_long_to_list_is_refused():
    program = new_program(AllReduce(2, 1, True))
    with program:
        for step in range(60):
            chunk(step % 2, INPUT, 0).reduce(chunk(1 - step % 2, INPUT, 0))
    with pytest.raises(ProgramError, match="too many"):
        program.buffers[0][INPUT][0]


def test_the_lowered_program_shows_the_steps_of_its_xml():
    program = traced(AllReduce(3, 9, True), lambda: allreduce_allpairs(3), 2, threadblock_policy=MANUAL)
    lowered = program.lower()
    root = sound(ir_to_xml(lowered, dependence_nop=False))
    assert (lowered.name, lowered.collective, lowered.inplace, lowered.protocol) == (
        "test",
        "allreduce",
        True,
        "Simple",
    )
    assert lowered.num_steps == len(steps(root)) and lowered.gpus[-1].rank == 2 and len(lowered.gpus[1:]) == 2
    for gpu, element in zip(lowered.gpus, root):
        blocks = [(block.send, block.recv, block.channel) for block in gpu.threadblocks]
        assert blocks == [tuple(int(block.get(key)) for key in ("send", "recv", "chan")) for block in element]
        ops = [op for block in gpu.threadblocks for op in block.ops]
        assert len(ops) == len(steps(root, gpu.rank))
        for op, step in zip(ops, steps(root, gpu.rank)):
            assert op.inst is Instruction(step["type"])
            waits = [(str(other.tb), str(other.step)) for other in op.depends]
            assert (waits or [("-1", "-1")]) == [(step["depid"], step["deps"])]
            for ref, side in ((op.src, "src"), (op.dst, "dst")):
                if ref:
                    place = Buffer(step[f"{side}buf"]), int(step[f"{side}off"]), int(step["cnt"])
                    assert ref == ChunkRef(gpu.rank, *place)
    with pytest.raises(IndexError):
        lowered.gpus[3]


@pytest.mark.parametrize("fusion, kinds", [(True, ["rcs", "rrs", "rrcs"]), (False, [])])
def test_fusion_is_an_option(fusion, kinds):
    root = compiled(AllReduce(4, 4, True), lambda: allreduce_ring_inplace(4), instr_fusion=fusion)
    assert {step["type"] for step in steps(root)} - {"s", "r", "rrc", "nop"} == set(kinds)


def test_a_wrong_program_lowers_but_gives_no_xml_even_unchecked(capsys):
    program = traced(AllGather(2, 1, True), lambda: chunk(0, INPUT, 0).copy(1), check_xml=False)
    lowered = program.lower()
    assert not lowered.verdict and lowered.verdict.word == "wrong-result" and lowered.num_steps == 2
    for write in (program.generate_xml, lowered.xml, lambda: ir_to_xml(lowered)):
        with pytest.raises(ProgramError, match=r"output\[1\]"):
            write()
    out, err = capsys.readouterr()
    assert (out, err) == ("", lowered.verdict.text)


def test_lowering_follows_later_transfers_and_options():
    program = traced(AllGather(2, 1, True), lambda: chunk(0, INPUT, 0).copy(1))
    before = program.lower()
    with program:
        chunk(1, INPUT, 0).copy(0)
    assert (before.num_steps, program.lower().num_steps) == (2, 4)
    program.instances, program.max_bytes = 3, 4096
    root = sound(program.generate_xml())
    assert len(steps(root)) == 12 and root.get("maxBytes") in ("4096", "4097")


def test_contradictory_hints_raise_even_in_a_wrong_program():
    with new_program(AllGather(3, 1, True), threadblock_policy=MANUAL):
        for peer in (1, 2):
            chunk(0, INPUT, 0).copy(peer, sendtb=4)
        with pytest.raises(ProgramError, match="threadblock 4"):
            XML()


def test_a_runtimes_limit_is_an_error_only_for_xml():
    options = {"threadblock_policy": MANUAL, "runtime": "rccl"}
    program = traced(AllReduce(40, 40, True), lambda: allreduce_ring(40, 1), **options)
    assert program.lower().verdict
    with program, pytest.raises(ProgramError, match="64"):
        XML()


def test_the_name_stays_text():
    program = MSCCLProgram('a"<b>&', fully_connected(2), AllGather(2, 1, True), 1)
    with program:
        allgather_ring_inplace(2)
    assert [child.tag for child in sound(program.generate_xml())] == ["gpu", "gpu"]


def test_what_print_writes_compiles_to_the_same_steps(capsys, tmp_path):
    program = traced(AllToAll(4, 1, False), lambda: (alltoall_hierarchical(2, 2), Print()))
    (tmp_path / "printed.plait").write_text(capsys.readouterr().out)
    output_of(BUILD / "plait", "build", tmp_path / "printed.plait", "--target", "msccl", "-o", tmp_path)
    assert steps(sound(next(tmp_path.glob("*.xml")).read_text())) == steps(sound(program.generate_xml()))


@pytest.mark.parametrize("inplace", [False, True])
@pytest.mark.parametrize("kind", [Broadcast, Reduce, Gather, Scatter])
def test_rooted_collectives(kind, inplace):
    def body():
        for rank in (2, 0, 1):
            if kind is Reduce and rank != 2:
                chunk(2, OUTPUT, 0).reduce(chunk(rank, INPUT, 0))
            elif kind in (Reduce, Gather):
                chunk(rank, INPUT, 0).copy(2, OUTPUT, rank if kind is Gather else 0)
            else:
                chunk(2, INPUT, rank if kind is Scatter else 0).copy(rank, OUTPUT, 0)

    program = traced(kind(3, 1, inplace, root=2), body, runtime="azure")
    assert sound(program.generate_xml(), "--root", 2).get("coll") == kind.__name__.lower()
    assert program.collective.check(program)


@pytest.mark.parametrize(
    "collective, body, policy",
    [
        (AllReduce(5, 5, True), lambda: allreduce_ring(5, 2), "manual"),
        (AllReduce(3, 9, True), lambda: allreduce_allpairs(3), "manual"),
        (AllToAll(9, 1, False), lambda: alltoall_hierarchical(3, 3), "auto"),
        (AllToAll(8, 1, False), lambda: alltoall_three_step(4, 2), "auto"),
        (AllToAll(6, 2, False), lambda: alltoall_three_step(3, 2, 2), "auto"),
        (AllToAll(6, 1, False), lambda: alltoall_three_step(3, 2, 1, 2), "auto"),
        (AllGather(5, 1, True), lambda: allgather_ring_inplace(5, ch=3), "auto"),
    ],
)
def test_the_ready_made_algorithms(collective, body, policy):
    assert compiled(collective, body, threadblock_policy=policy).get("coll") == collective.name


def test_routines_work_on_a_part_of_the_ranks_and_chunks():
    program = traced(AllReduce(5, 4, True), lambda: allreduce_ring_inplace(3, gpu_offset=2, index_offset=1))
    for rank, index in product(range(5), range(4)):
        summed = ReduceChunk(-1, [Chunk(member, index) for member in (2, 3, 4)])
        assert program.buffers[rank][OUTPUT][index] == (summed if rank >= 2 and index else Chunk(rank, index))


@pytest.mark.parametrize("inplace", [False, True])
@pytest.mark.parametrize("kind", [AllReduce, AllGather, ReduceScatter, AllToAll])
def test_get_buffer_index_agrees_with_the_library(kind, inplace):
    collective = kind(3, 2, inplace)
    program = new_program(collective)
    for rank, buffer in product(range(3), (INPUT, OUTPUT)):
        assert program.buffers[rank][buffer] == collective.init_buffers()[rank][buffer]
        ref = program.get_ref(rank, buffer, 1)
        assert collective.get_buffer_index(rank, buffer, 1) == (ref.buffer, ref.index)


def test_a_table_of_references_can_be_copied():
    with new_program(AllReduce(2, 1, True)):
        held = {rank: [chunk(rank, INPUT, 0)] for rank in (0, 1)}
        copy.deepcopy(held)[0][0].reduce(copy.copy(held[1][0])).copy(1)
        assert Check()
