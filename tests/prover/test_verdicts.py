"""Each kind of fault in a small schedule: its verdict, and a story that points at the right lines."""

import re

import pytest
from xml_schedules import algo, gpu, step, tb, text


def check(plait, root, *flags):
    """The verdict, and the story as pairs of a note and the line that it quotes."""
    done = plait("check", plait.write(text(root), "f.xml"), *flags)
    assert done.returncode == (done.stdout != "ok\n"), done.stderr
    return done.stdout.strip(), re.findall(r"note: (.*)\n(.*)", done.stderr)


def alone(*blocks, **attributes):
    return algo(gpu(*blocks, scratch=4), **{"chunks": 4, **attributes})


def pair(first, second, **attributes):
    return algo(
        gpu(tb(*first, send=1, recv=1)), gpu(tb(*second, send=0, recv=0)), **{"chunks": 4, **attributes}
    )


COPY = ("cpy", "i0", "o0")


@pytest.mark.parametrize(
    ("root", "words"),
    [
        (alone(tb(send=0)), "sends to its own rank"),
        (alone(tb(recv=7)), "receives from rank 7, but the ranks are 0 to 0"),
        (alone(tb(chan=1), nchannels=1), "uses channel 1, but the schedule has 1 channel"),
        (algo(gpu(tb(send=1), tb(send=1)), gpu()), "on channel 0, and so does threadblock 0"),
        (alone(tb(step("s", "i0"))), "no peer to send to"),
        (alone(tb(step("r", dst="o0"))), "no peer to receive from"),
        (alone(tb(step("cpy", "i3", "s0", 2))), "reads input[3..5], but that buffer has 4 chunks"),
        (alone(tb(step("cpy", "i0", "s-1"))), "writes scratch[-1]"),
        (alone(tb(step("cpy", "i1", "o1", 10**30))), "but that buffer has 4 chunks"),
        (alone(tb(step(*COPY, count=0))), "must move at least one"),
        (alone(tb(step("nop"))), "each need a dependency"),
        (alone(tb(step("nop", wait=(0, 0)), step(*COPY))), "step 1 (cpy) waits for nothing"),
        (alone(tb(step(*COPY, wait=(1, 0)))), "threadblock 1 step 0, which does not exist"),
        (alone(tb(step(*COPY, wait=(0, -1)))), "step -1, which does not exist"),
        (pair([step("s", "i0")], []), "nothing receives what rank 0"),
        (pair([step("s", "i0", count=2)], [step("r", dst="o0")]), "sends 2 chunks, but rank 1"),
        (
            alone(tb(*(step(*COPY, count=1 << 24) for _ in range(17))), chunks=1 << 24),
            "limit of 268435456 chunks",
        ),
    ],
)
def test_malformed(plait, root, words):
    verdict, _ = check(plait, root)
    assert verdict.startswith("malformed: ") and words in verdict


def test_a_wait_lasts_until_a_later_step_publishes(plait):
    def schedule(publishes):
        writer = tb(step("cpy", "i0", "s0"), step("cpy", "i1", "s1", publishes=publishes))
        return alone(writer, tb(step("cpy", "s1", "o0", wait=(0, 0))))

    assert check(plait, schedule(True))[0] == "ok"
    verdict, [(note, line)] = check(plait, schedule(False))
    assert verdict.startswith("deadlock: ") and "never signals" in verdict
    assert "publishes" in note and 'dstoff="0"' in line and 'dstbuf="s"' in line


def test_a_step_that_waits_for_itself(plait):
    verdict, _ = check(plait, alone(tb(step(*COPY, wait=(0, 0), publishes=True))))
    assert verdict.startswith("deadlock: ") and "its own threadblock" in verdict


@pytest.mark.parametrize(("proto", "slots"), [("Simple", 2), ("LL", 8), ("LL128", 8)])
def test_a_connection_holds_a_few_messages(plait, proto, slots):
    def schedule(sends):
        ranks = [[step(kind, "i0", "o0") for kind in "s" * sends + "r" * sends] for _ in range(2)]
        return pair(*ranks, proto=proto)

    assert check(plait, schedule(slots))[0] == "ok"
    verdict, story = check(plait, schedule(slots + 1))
    assert verdict.startswith("deadlock: 2 threadblocks") and len(story) == 2
    assert all("room to send" in note and f's="{slots}"' in line for note, line in story)


def test_a_cycle_leaves_out_bystanders_and_its_own_middle(plait):
    ring = [
        tb(step("rcs", dst="o0", publishes=True), send=(r + 1) % 40, recv=(r - 1) % 40) for r in range(40)
    ]
    gpus = [gpu(tb(step("cpy", "o0", "o1", wait=(1, 0))), block) for block in ring]
    done = plait("check", plait.write(text(algo(*gpus, chunks=2)), "f.xml"))
    assert done.stdout.startswith("deadlock: 40 threadblocks") and "30 more threadblocks" in done.stderr
    assert re.findall(r"note: rank (\d+) threadblock (\d)", done.stderr) == [
        (str(rank), "1") for rank in (0, 39, 38, 37, 36, 5, 4, 3, 2, 1)
    ]


@pytest.mark.parametrize("broken", [None, 0, 150, 299])
def test_order_passes_along_a_chain_of_waits(plait, broken):
    """Each link is needed by the last block, which overwrites what all the others read."""
    links = [(-1, -1) if block - 1 == broken else (block - 1, 0) for block in range(301)]
    steps = [step("cpy", "i0", f"o{block}", wait=links[block], publishes=True) for block in range(300)]
    verdict, story = check(
        plait, alone(*map(tb, [*steps, step("cpy", "i1", "i0", wait=links[300])]), chunks=300)
    )
    if broken is None:
        assert verdict == "ok"
    else:
        assert verdict.startswith("race: ") and verdict.endswith("on input[0]")
        assert sorted(note.split()[-2] for note, _ in story) == ["reads", "writes"]


@pytest.mark.parametrize(("answer", "word"), [(["r", "s"], "ok"), (["s", "r"], "race")])
def test_order_passes_through_messages(plait, answer, word):
    """Rank 0 receives into what another of its blocks sends, which is safe if the peer receives first."""
    asker = gpu(tb(step("s", "i0"), send=1), tb(step("r", dst="i0"), recv=1))
    peer = gpu(tb(*(step(kind, "i0", "o0") for kind in answer), send=0, recv=0))
    assert check(plait, algo(asker, peer))[0].startswith(word)


def test_a_step_races_with_itself(plait):
    assert "overlap in part" in check(plait, alone(tb(step("cpy", "i0", "o1", 2)), inplace=1))[0]
    assert check(plait, alone(tb(step("cpy", "i0", "o1", 2))))[0] == "ok"


def test_both_placements_are_judged(plait):
    def schedule(outofplace):
        return algo(gpu(), coll="allreduce", inplace=1, outofplace=outofplace)

    assert check(plait, schedule(0))[0] == "ok"
    verdict, story = check(plait, schedule(1))
    assert "output[0] of rank 0 is never written" in verdict and "out of place" in story[-1][0]


def test_a_read_before_the_write_names_both(plait):
    verdict, [(note, line)] = check(plait, alone(tb(step("cpy", "s1", "o0", 2), step("cpy", "i0", "s0", 4))))
    assert (
        verdict
        == "wrong-result: rank 0 threadblock 0 step 0 (cpy) reads scratch[1], which nothing has written"
    )
    assert "only later" in note and 's="1"' in line


def test_a_sum_that_doubles_itself_is_told_at_its_first_doubling(plait):
    steps = [step("re", "i0", "i0", publishes=True) for _ in range(200)]
    verdict, story = check(plait, algo(gpu(tb(*steps)), coll="allreduce", inplace=1))
    assert verdict.startswith("wrong-result: ") and "too often: input 0 of rank 0 (at least " in verdict
    assert [re.search(r' s="(\d+)"', line)[1] for _, line in story] == ["0", "199"]


def rooted(coll, root):
    """On two ranks, out of place, with one chunk to a share."""
    other = 1 - root
    ranks = {
        "broadcast": ([step(*COPY), step("s", "i0")], [step("r", dst="o0")]),
        "reduce": ([step("rrc", "i0", "o0")], [step("s", "i0")]),
        "gather": ([step("cpy", "i0", f"o{root}"), step("r", dst=f"o{other}")], [step("s", "i0")]),
        "scatter": ([step("cpy", f"i{root}", "o0"), step("s", f"i{other}")], [step("r", dst="o0")]),
    }[coll]
    return pair(ranks[root], ranks[other], coll=coll, chunks=2 if coll in ("gather", "scatter") else 1)


@pytest.mark.parametrize("coll", ["broadcast", "reduce", "gather", "scatter"])
def test_the_root_is_the_flag_or_the_attribute_or_zero(plait, coll):
    assert check(plait, rooted(coll, 0))[0] == "ok"
    schedule = rooted(coll, 1)
    assert "only the root, rank 0, has an" in check(plait, schedule)[0]
    assert check(plait, schedule, "--root", 1)[0] == "ok"
    schedule.set("root", "1")
    assert check(plait, schedule)[0] == "ok"
    assert check(plait, schedule, "--root", 0)[0].startswith("malformed")


@pytest.mark.parametrize(
    ("coll", "position", "change", "words"),
    [
        ("broadcast", 0, {"srcbuf": "o"}, "reads output[0], which nothing has written"),
        ("reduce", 0, {"type": "r"}, "output[0] of rank 0 lacks input 0 of rank 0"),
        ("gather", 1, {"dstoff": "0"}, "holds input 0 of rank 1, but should hold input 0 of rank 0"),
        ("scatter", 1, {"srcoff": "0"}, "rank 1 holds input 0 of rank 0, but should hold input 1 of rank 0"),
    ],
)
def test_rooted_results_are_checked(plait, coll, position, change, words):
    schedule = rooted(coll, 0)
    schedule[0][0][position].attrib.update(change)
    verdict, _ = check(plait, schedule)
    assert verdict.startswith("wrong-result: ") and words in verdict


def test_in_place_only_the_root_of_a_broadcast_has_data(plait):
    backwards = pair([step("r", dst="o0")], [step("s", "i0")], coll="broadcast", chunks=1, inplace=1)
    assert "nothing has written" in check(plait, backwards)[0]
    assert check(plait, backwards, "--root", 1)[0] == "ok"
