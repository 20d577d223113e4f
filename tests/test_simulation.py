"""Predicted times against closed forms and cases worked out by hand, and against the lower bound."""

import json
import math
import random
import re

import numpy as np
import pytest

from conftest import ROOT

LIBRARY = ROOT / "lib" / "collectives.plait"
COLLECTIVES = [
    "allreduce",
    "allgather",
    "reducescatter",
    "alltoall",
    "broadcast",
    "reduce",
    "gather",
    "scatter",
]
SIZES = "1,1000,65536,1048576,30000000,1073741824,68719476736"
LATENCY, BANDWIDTH = 3e-6, 50e9
FIGURES = "latency=3us,bandwidth=50GB/s"


def predictions(plait, source, topology, *flags, sizes=SIZES):
    return plait.json("sim", plait.write(source), "--topology", topology, "--bytes", sizes, *flags)[
        "predictions"
    ]


# The latencies that each pays, and the buffers that it sends one after another.
CLOSED_FORMS = {
    "ring_allreduce": lambda n: (2 * (n - 1), 2 * (n - 1) / n),
    "ring_allgather": lambda n: (n - 1, (n - 1) / n),
    "ring_reducescatter": lambda n: (n - 1, (n - 1) / n),
    "doubling_allreduce": lambda n: (math.log2(n), math.log2(n)),
    "doubling_allgather": lambda n: (math.log2(n), (n - 1) / n),
    "halving_reducescatter": lambda n: (math.log2(n), (n - 1) / n),
    "halving_doubling_allreduce": lambda n: (2 * math.log2(n), 2 * (n - 1) / n),
}


@pytest.mark.parametrize("topology", ["switch", "fully-connected"])
@pytest.mark.parametrize("name", CLOSED_FORMS)
def test_closed_forms(plait, name, topology):
    for ranks in (2, 4, 8, 64, *([3, 7] if name.startswith("ring") else [])):
        hops, buffers = CLOSED_FORMS[name](ranks)
        for row in predictions(plait, LIBRARY, f"{topology}:{FIGURES}", "-e", name, "-n", ranks):
            wanted = hops * LATENCY + buffers * row["bytes"] / BANDWIDTH
            assert row["seconds"] == [pytest.approx(wanted, rel=1e-6)], (ranks, row["bytes"])


@pytest.mark.parametrize(("protocol", "factor"), [("LL", 2), ("LL128", 128 / 120)])
def test_protocols_send_more_bytes(plait, protocol, factor):
    for row in predictions(
        plait, LIBRARY, f"ring:{FIGURES}", "-e", "ring_allreduce", "-n", 8, "--protocol", protocol
    ):
        assert row["seconds"] == [pytest.approx(14 * (LATENCY + factor * row["bytes"] / 8 / BANDWIDTH))]


def schedule(ranks, *blocks, protocol="Simple"):
    """A custom collective of 8 chunks in XML. A block is (rank, send peer, receive peer, steps), and a step
    is "KIND COUNT", perhaps with "BLOCK.STEP" to wait for. Steps read the input, and write scratch of their
    own."""
    lines = [
        f'<algo name="hand" proto="{protocol}" nchannels="1" nchunksperloop="8" ngpus="{ranks}" coll="custom"'
    ]
    lines[0] += ' inplace="0" outofplace="1" minBytes="0" maxBytes="0">'
    for rank in range(ranks):
        lines.append(f'<gpu id="{rank}" i_chunks="8" o_chunks="8" s_chunks="2048">')
        written = 0
        for number, (_, send, recv, steps) in enumerate(block for block in blocks if block[0] == rank):
            lines.append(f'<tb id="{number}" send="{send}" recv="{recv}" chan="0">')
            for position, step in enumerate(steps):
                kind, count, wait = [*step.split(), "-1.-1"][:3]
                lines.append(
                    f'<step s="{position}" type="{kind}" srcbuf="i" srcoff="0" dstbuf="s" dstoff="{written}" '
                    f'cnt="{count}" depid="{wait.split(".")[0]}" deps="{wait.split(".")[1]}" hasdep="1"/>'
                )
                written += int(count)
            lines.append("</tb>")
        lines.append("</gpu>")
    return "\n".join([*lines, "</algo>\n"])


def transfers(ranks, *triples):
    """Each (sender, receiver, chunks) starts at once."""
    sends = [(source, to, -1, [f"s {count}"]) for source, to, count in triples]
    return schedule(ranks, *sends, *[(to, -1, source, [f"r {count}"]) for source, to, count in triples])


def microseconds(plait, xml, topology, size=8000):
    """At 8000 bytes and 1 GB/s, a chunk takes a microsecond."""
    if isinstance(topology, dict):
        described = {"plait_topology": 1, "bandwidth": "1 GB/s", "latency": "10 us", **topology}
        topology = plait.write(json.dumps(described), "topology.json")
    else:
        topology += ("," if ":" in topology else ":") + "bandwidth=1GB/s,latency=10us"
    return predictions(plait, plait.write(xml, "hand.xml"), topology, sizes=size)[0]["seconds"][0] * 1e6


NIC = "nodes=2,nic-bandwidth=0.5GB/s,nic-latency=20us"


@pytest.mark.parametrize(
    ("topology", "triples", "wanted"),
    [
        ("fully-connected", [(0, 1, 4), (0, 2, 4), (0, 3, 4)], 14),
        ("switch", [(0, 1, 4), (0, 2, 4), (0, 3, 4)], 22),
        ("switch", [(1, 0, 1), (2, 0, 2), (3, 0, 8)], 21),  # the port stays full as flows end
        ("switch", [(0, 1, 4), (1, 0, 4)], 14),  # the two directions are apart
        ("switch", [(1, 0, 4), (2, 0, 4), (3, 0, 4), (1, 2, 8)], 22),  # the last gets the 2/3 that is left
        ("star", [(0, 1, 4), (0, 2, 4)], 14),
        ("blocking-star", [(0, 1, 4), (0, 2, 4)], 18),
        (f"switch:{NIC}", [(0, 2, 4), (1, 3, 4)], 36),
        (f"switch:{NIC},nics=2", [(0, 2, 4), (1, 3, 4)], 28),
        (f"switch:{NIC},nics=2", [(0, 2, 4), (1, 2, 4)], 36),
        ({"ranks": 4, "switches": [{"shared": [{"from": "0-1"}]}]}, [(0, 2, 4), (1, 3, 4)], 18),
        ({"ranks": 4, "switches": [{"shared": [{"from": "0-1"}]}]}, [(0, 1, 4), (1, 3, 4)], 14),
        (
            {"ranks": 4, "cables": [{"from": 0, "to": 2}], "switches": [{"shared": [{"from": "0-1"}]}]},
            [(0, 2, 4), (1, 3, 4)],
            14,
        ),
    ],
)
def test_shared_links(plait, topology, triples, wanted):
    assert microseconds(plait, transfers(4, *triples), topology) == pytest.approx(wanted)


def fair_finish(ports, chunks):
    """When the last flow ends, with the rates worked out afresh at each end. A flow crosses two ports."""
    now, left = 0.0, chunks.astype(float)
    while len(left):
        rates = np.zeros(len(left))
        while (rising := rates == 0).any():
            counts = np.bincount(ports[rising].ravel(), minlength=ports.max() + 1)
            spare = 1 - np.bincount(ports.ravel(), np.repeat(rates, 2))
            shares = np.where(counts > 0, spare / np.maximum(counts, 1), np.inf)
            rates[rising & (shares[ports].min(axis=1) <= shares.min() * (1 + 1e-9))] = shares.min()
        step = (left / rates).min()
        now, left = now + step, left - rates * step
        ports, left = ports[left > 1e-9], left[left > 1e-9]
    return now


def uneven_exchange(ranks):
    rng = random.Random(ranks)
    return np.array(
        [(one, to, rng.randint(1, 8)) for one in range(ranks) for to in range(ranks) if one != to]
    )


def test_an_uneven_exchange_is_fair(plait):
    table = uneven_exchange(20)
    wanted = fair_finish(table[:, :2] + [0, 20], table[:, 2]) + 10
    assert microseconds(plait, transfers(20, *table), "switch") == pytest.approx(wanted, rel=0.001)


def test_a_crowded_exchange_keeps_its_busiest_port_full(plait):
    table = uneven_exchange(128)
    busiest = max(np.bincount(table[:, side], table[:, 2]).max() for side in (0, 1))
    assert 1 <= microseconds(plait, transfers(128, *table), "switch") / (busiest + 10) < 1.01


def test_a_late_flow_slows_one_under_way(plait):
    late = [(0, 2, -1, ["s 4"]), (2, -1, 0, ["r 4"]), (1, 2, 3, ["rcs 2"]), (2, 3, 1, ["rcs 2"])]
    xml = schedule(4, *late, (3, 1, -1, ["s 2"]), (3, -1, 2, ["r 2"]))
    # The relay starts at 2, when the long flow has 2 left; both end at 6, and one more hop follows.
    assert microseconds(plait, xml, {"ranks": 4, "latency": "0 s", "switches": [{}]}) == pytest.approx(8)


@pytest.mark.parametrize(("protocol", "wanted"), [("Simple", 33), ("LL", 20)])
def test_a_full_connection_holds_the_sender(plait, protocol, wanted):
    # With two slots, the third send waits for the first to arrive (11), and the fifth for the third (22).
    xml = schedule(2, (0, 1, -1, ["s 1"] * 5), (1, -1, 0, ["r 1"] * 5), protocol=protocol)
    assert microseconds(plait, xml, "line") == pytest.approx(wanted)


def test_a_step_of_many_messages_needs_its_receiver(plait):
    xml = schedule(3, (0, 1, -1, ["s 8"]), (1, 2, 0, ["s 1", "r 8"]), (2, -1, 1, ["r 1"]))
    assert microseconds(plait, xml, "line") == pytest.approx(18)
    assert microseconds(plait, xml, "line", size=80_000_000) == pytest.approx(90_010)


def test_waits_and_order_hold(plait):
    relay = [(1, -1, 0, ["r 2"]), (1, 2, -1, ["s 1", "s 3 0.0"])]
    xml = schedule(3, (0, 1, -1, ["s 2"]), *relay, (2, -1, 1, ["r 1", "r 3"]))
    assert microseconds(plait, xml, "line") == pytest.approx(2 + 10 + 3 + 10)


def test_local_work_costs_only_with_a_memory_bandwidth(plait):
    xml = schedule(2, (0, 1, -1, ["cpy 4", "s 2"]), (0, -1, -1, ["cpy 8"]), (1, -1, 0, ["rrc 2"]))
    assert microseconds(plait, xml, "line") == pytest.approx(12)
    assert microseconds(plait, xml, "line:memory-bandwidth=2GB/s") == pytest.approx(4 + 2 + 10 + 1)


def test_a_missing_link_names_its_step(plait):
    error = plait.fails("sim", plait.write(transfers(3, (0, 2, 1)), "far.xml"), "--topology", "line")
    assert re.search(r"far.xml:4:\d+: error: .*rank 0 to rank 2", error)


def exchange(count):
    return schedule(2, (0, 1, 1, [f"s {count}", f"r {count}"]), (1, 0, 0, [f"s {count}", f"r {count}"]))


def test_no_time_where_it_deadlocks(plait):
    path = plait.write(exchange(4), "exchange.xml")
    rows = predictions(plait, path, "line", sizes=f"{8 << 20},{(8 << 20) + 8}")
    assert rows[0]["seconds"][0] > 0 and rows[1]["seconds"] == [None]
    table = plait.ok("sim", path).stdout
    assert "deadlocks above 8 MiB" in table and "A custom collective has no lower bound" in table
    assert rows[0]["lower_bound"] is None
    assert "deadlocks above 8388608 bytes" in plait.fails("sim", path, "--bytes", 1 << 30)


def test_an_unsound_schedule_is_refused(plait):
    xml = schedule(2, (0, 1, 1, ["r 1", "s 1"]), (1, 0, 0, ["r 1", "s 1"]))
    assert "stuck.xml" in plait.fails("sim", plait.write(xml, "stuck.xml"))


def test_crossovers_are_found_between_the_sizes(plait):
    names = ["allpairs_one_phase_allreduce", "doubling_allreduce", "ring_allreduce"]
    flags = [part for name in names for part in ("-e", name)]
    arguments = [
        "sim",
        LIBRARY,
        *flags,
        "-n",
        8,
        "--topology",
        f"switch:{FIGURES}",
        "--bytes",
        f"1,{1 << 30}",
    ]
    found = plait.json(*arguments)
    order = [[entry["name"] for entry in found["schedules"]].index(name) for name in names]
    assert [row["ranking"] for row in found["predictions"]] == [order, order[::-1]]
    assert [(change["before"], change["after"]) for change in found["crossovers"]] == list(
        zip(order, order[1:])
    )
    # They cost a + 7S/B, 3a + 3S/B and 14a + 1.75S/B.
    for change, exact in zip(found["crossovers"], (2 / 4, 11 / 1.25)):
        assert 1 <= change["bytes"] / (exact * LATENCY * BANDWIDTH) <= 1.0051
    assert re.search(r"fastest from 1\.2\d MiB: ring_allreduce", plait.ok(*arguments).stdout)


@pytest.mark.parametrize(
    ("name", "topology", "hops", "buffers"),
    [
        ("ring_allreduce", "switch", 1, 14 / 8),
        ("ring_allreduce", "ring", 4, 14 / 16),
        ("ring_allgather", "ring", 4, 7 / 16),
        ("direct_alltoall", "fully-connected", 1, 1 / 8),
        ("direct_alltoall", "switch:nodes=2,nic-latency=3us,nic-bandwidth=50GB/s", 1, 2),
        ("ring_allreduce", "switch:nodes=4,nic-latency=3us,nic-bandwidth=5GB/s", 1, 15),
        ("ring_broadcast", "line", 7, 1),
        ("binomial_gather", "switch", 1, 7 / 8),
    ],
)
def test_lower_bounds_worked_out_by_hand(plait, name, topology, hops, buffers):
    spec = topology + ("," if ":" in topology else ":") + FIGURES
    for row in predictions(plait, LIBRARY, spec, "-e", name, "-n", 8):
        wanted = max(hops * LATENCY, LATENCY + buffers * row["bytes"] / BANDWIDTH)
        assert row["lower_bound"] == pytest.approx(wanted)


def random_topology(rng):
    """Every two ranks are linked, with uneven figures. Gives it and how many of its ranks to use."""
    size, nodes = rng.randint(2, 6), rng.choice([1, 1, 2, 3])

    def figures():
        return {
            "bandwidth": f"{rng.choice([1, 3, 10, 100])} GB/s",
            "latency": f"{rng.choice([0, 1, 2, 9])} us",
        }

    def shared():
        sides = [
            {"from": rng.sample(range(size), rng.randint(1, size - 1))} for _ in range(rng.randint(0, 2))
        ]
        return [
            {**side, "bandwidth": figures()["bandwidth"], "one_way": rng.random() < 0.5} for side in sides
        ]

    ends = [
        (one, other) for one in range(size) for other in range(size) if one != other and rng.random() < 0.3
    ]
    described = {
        "plait_topology": 1,
        "ranks": size,
        "cables": [{"from": one, "to": other, "one_way": True, **figures()} for one, other in ends],
        rng.choice(["meshes", "switches"]): [{**figures(), "shared": shared()}],
        "shared": shared(),
        "cluster": {"nodes": nodes, "nics": rng.randint(1, size), **figures()},
    }
    return json.dumps(described), max(2, size * nodes - rng.choice([0, 0, 1, 2]))


def assert_bounded(rows):
    for row in rows:
        assert all(seconds is None or seconds >= row["lower_bound"] for seconds in row["seconds"]), row
    assert rows[-1]["lower_bound"] > 0


@pytest.mark.parametrize("collective", COLLECTIVES)
def test_no_algorithm_of_the_library_beats_the_bound(plait, collective):
    rng = random.Random(collective)
    machines = [(name, 8) for name in ("switch", "fully-connected", "amd8")] + [("dgx-a100:nodes=2", 16)]
    for number in range(25):
        text, ranks = random_topology(rng)
        machines.append((plait.write(text, f"random{number}.json"), ranks))
    for topology, ranks in machines:
        root = ["--root", rng.randrange(ranks)] if collective in COLLECTIVES[4:] else []
        assert_bounded(predictions(plait, LIBRARY, topology, "--collective", collective, "-n", ranks, *root))


def test_no_file_of_the_corpus_beats_the_bound(plait, corpus):
    paths = sorted((corpus / "valid").glob("*.xml"))
    assert paths
    for path in paths:
        for topology in ("switch", "fully-connected", "switch:2,nodes=auto"):
            rows = predictions(plait, path, topology)
            if rows[0]["lower_bound"] is not None:
                assert_bounded(rows)
