"""Custom collectives: the user's own buffers, check and aliases."""

from itertools import permutations

import pytest
from msccl_support import INPUT, OUTPUT, compiled, new_program, sound, steps, this_line, traced

from plait import ProgramError
from plait.msccl import XML, AllGather, AllReduce, AllToAll, Check, Chunk, Collective, ReduceChunk, chunk
from plait.msccl.language.routines import allgather_ring_inplace, allreduce_ring_inplace


class Shift(Collective):
    """Each rank but the last passes its input to the next."""

    def init_buffers(self):
        last = self.num_ranks - 1
        self.given = [None if rank == last else Chunk(100 + rank, 7, rank + 1, 0) for rank in range(last + 1)]
        return [{INPUT: [given], OUTPUT: [None]} for given in self.given]

    def check(self, prog):
        late = [
            rank
            for rank in range(1, self.num_ranks)
            if prog.buffers[rank][OUTPUT][0] is not self.given[rank - 1]
        ]
        print(f"waiting: {late}")
        return not late


def shift(senders):
    for sender in senders:
        part = chunk(sender, INPUT, 0)
        part.copy(part.get_dst_rank(), OUTPUT, part.get_dst_index())


def test_the_users_own_objects_travel(capsys):
    def body():
        assert chunk(2, INPUT, 0) is None
        assert (chunk(1, INPUT, 0).get_origin_rank(), chunk(1, INPUT, 0).get_origin_index()) == (101, 7)
        shift([0, 1])

    assert compiled(Shift(3, 1, False), body, instances=2).get("coll") == "custom"
    assert capsys.readouterr() == ("waiting: []\n", "")  # once, for the one check that was asked for


def test_the_complaints_of_a_false_check_go_to_stderr(capsys):
    program = new_program(Shift(3, 1, False))
    with program:
        shift([0])
        assert Check() is False
        XML()
    out, err = capsys.readouterr()
    assert out == "" and err.count("waiting: [2]") == 1 and "Shift.check() is false" in err
    assert program.lower().num_steps == 2
    with pytest.raises(ProgramError, match="waiting"):
        program.generate_xml()


def test_in_place_the_output_is_the_input(capsys):
    assert not traced(Shift(3, 1, True), lambda: shift([0, 1])).check()
    assert "pass inplace=False" in capsys.readouterr().err
    root = compiled(Shift(3, 1, True), lambda: shift([1, 0]))
    assert root.get("inplace") == "1"


class Prefix(Collective):
    """Rank r gets the sum of ranks 0 to r, in the second of two output chunks."""

    def init_buffers(self):
        return [{INPUT: [Chunk(rank, 0)], OUTPUT: [None, None]} for rank in range(self.num_ranks)]

    def check(self, prog):
        wanted = Chunk(0, 0)
        for rank in range(1, self.num_ranks):
            wanted = wanted.reduce(-1, Chunk(rank, 0))
            assert prog.buffers[rank][OUTPUT][-1] == wanted, f"rank {rank} is off"
        return True


def prefix_sums(ranks):
    total = chunk(0, INPUT, 0)
    for rank in range(1, ranks):
        total = chunk(rank, INPUT, 0).copy(rank, OUTPUT, 1).reduce(total)


def test_sums_are_seen_with_their_repeats_and_the_schedule_keeps_them(capsys):
    assert not steps(compiled(Prefix(4, 1, False), lambda: prefix_sums(4)), kind="rrs")
    program = traced(
        Prefix(3, 1, False), lambda: (prefix_sums(3), chunk(2, OUTPUT, 1).reduce(chunk(0, INPUT, 0)))
    )
    assert program.buffers[2][OUTPUT][1] == ReduceChunk(2, [Chunk(rank, 0) for rank in (0, 0, 1, 2)])
    assert not program.check()
    assert "AssertionError: rank 2 is off" in capsys.readouterr().err


class OwnGather(Collective):
    """An all-gather in place, which says by itself where the input lies."""

    def init_buffers(self):
        ranks = range(self.num_ranks)
        return [
            {INPUT: [Chunk(rank, 0)], OUTPUT: [Chunk(rank, 0) if at == rank else None for at in ranks]}
            for rank in ranks
        ]

    def get_buffer_index(self, rank, buffer, index):
        return (OUTPUT, rank + index) if buffer is INPUT else (buffer, index)

    def check(self, prog):
        wanted = [Chunk(rank, 0) for rank in range(self.num_ranks)]
        return all(buffers[OUTPUT] == wanted for buffers in prog.buffers)


def test_get_buffer_index_is_honoured():
    def body():
        for sender, receiver in permutations(range(3), 2):
            own = chunk(sender, INPUT, 0)
            assert (own.buffer, own.index) == (OUTPUT, sender) and chunk(sender, own.buffer, own.index) == own
            assert own.copy(receiver, INPUT, 0).index == sender

    assert compiled(OwnGather(3, 1, True), body).get("nchunksperloop") == "3"


def test_a_subclass_with_a_weaker_check_is_a_custom_collective(capsys):
    class ToFirst(AllReduce):
        def check(self, prog):
            return prog.buffers[0][OUTPUT][0] == ReduceChunk(0, [Chunk(0, 0), Chunk(1, 0)])

    root = compiled(ToFirst(2, 1, True), lambda: chunk(0, INPUT, 0).reduce(chunk(1, INPUT, 0)))
    assert root.get("coll") == "custom" and 'coll="custom"' in capsys.readouterr().err


@pytest.mark.parametrize(
    "base, body", [(AllReduce, allreduce_ring_inplace), (AllGather, allgather_ring_inplace)]
)
def test_a_subclass_that_still_does_the_standard_collective_keeps_its_name(base, body):
    class Fussy(base):
        def check(self, prog):
            return super().check(prog) and "forbidden" not in prog.buffers[0]

    factor = 3 if base is AllReduce else 1
    same = traced(base(3, factor, True), lambda: body(3), 2).generate_xml()
    assert traced(Fussy(3, factor, True), lambda: body(3), 2).generate_xml() == same
    assert not traced(Fussy(3, factor, True), lambda: body(2)).check()
    assert not traced(
        Fussy(3, factor, True), lambda: (body(3), chunk(0, INPUT, 0).copy(0, "forbidden"))
    ).check()


def test_an_inherited_check_goes_by_the_users_labels():
    class Reversed(AllToAll):
        def init_buffers(self):
            return [{**buffers, INPUT: buffers[INPUT][::-1]} for buffers in super().init_buffers()]

    def body():
        for rank in range(2):
            for part in chunk(rank, INPUT, 0, 2).split(2):
                assert part.get_dst_rank() == 1 - part.index
                part.copy(part.get_dst_rank(), OUTPUT, part.get_dst_index())

    assert compiled(Reversed(2, 1, False), body).get("coll") == "custom"


def test_a_collective_without_a_check_says_so(capsys):
    class Unchecked(Shift):
        check = Collective.check

    sound(traced(Unchecked(3, 1, False), lambda: shift([0])).generate_xml())
    assert capsys.readouterr().err.count("the result is not checked") == 1


@pytest.mark.parametrize(
    "buffers, inplace, problem",
    [
        (None, False, "must return a dict"),
        ([{INPUT: [Chunk(0, 0)]}], False, "each of the 2 ranks"),
        ([{INPUT: [None], OUTPUT: [Chunk(0, 0)]}] * 2, False, r"output\[0\] of rank 0, but only the input"),
        ([{INPUT: [Chunk(0, 0)], OUTPUT: [Chunk(0, 1)]}] * 2, True, "the same chunk"),
        ([{INPUT: [], OUTPUT: [None]}] * 2, False, "number of input chunks"),
    ],
)
def test_buffers_that_no_call_could_have(buffers, inplace, problem):
    collective = Collective(2, 1, inplace)
    collective.init_buffers = lambda: buffers
    with pytest.raises(ProgramError, match=problem):
        new_program(collective)


class Uneven(Collective):
    """Rank 0 gathers one chunk from itself and two from rank 1, which has an output of one."""

    def init_buffers(self):
        return [
            {INPUT: [Chunk(0, 0)], OUTPUT: [None] * 3},
            {INPUT: [Chunk(1, 0), Chunk(1, 1)], OUTPUT: [None]},
        ]

    def check(self, prog):
        return list(prog.buffers[0][OUTPUT]) == [Chunk(0, 0), Chunk(1, 0), Chunk(1, 1)]


@pytest.mark.parametrize(("rank", "buffer"), [(1, OUTPUT), (0, INPUT)])
def test_a_write_past_a_shorter_buffer_is_wrong(capsys, rank, buffer):
    program = new_program(Uneven(2, 1, False))
    with program:
        chunk(0, INPUT, 0).copy(0, OUTPUT, 0).copy(1, OUTPUT, 0).copy(1, "spare", 9)
        both = chunk(1, INPUT, 0, 2).copy(0, OUTPUT, 1)
        assert Check()
        _, place = both.copy(rank, buffer, 0), this_line()
        assert not Check()
    assert f"{place} error: {buffer.name}[1] of rank {rank} is out of range" in capsys.readouterr().err
    with pytest.raises(ProgramError, match="a length of 1"):
        program.generate_xml()
