"""MSCCL XML for tests: written step by step, drawn at random, or made by damaging another file."""

import copy
import xml.etree.ElementTree as ET

TYPES = ["s", "r", "rcs", "rrs", "rrc", "rrcs", "cpy", "re", "nop"]
READS = {"s", "rrs", "rrc", "rrcs", "cpy", "re"}
WRITES = {"r", "rcs", "rrc", "rrcs", "cpy", "re"}


def element(tag, children=(), **attributes):
    node = ET.Element(tag, {name: str(value) for name, value in attributes.items() if value is not None})
    node.extend(children)
    return node


def step(kind, src="i-1", dst="o-1", count=1, wait=(-1, -1), publishes=False):
    """Addresses are a buffer's letter and an offset: "s3"."""
    places = {"srcbuf": src[0], "srcoff": src[1:], "dstbuf": dst[0], "dstoff": dst[1:]}
    return element(
        "step", s=0, type=kind, **places, cnt=count, depid=wait[0], deps=wait[1], hasdep=+publishes
    )


def numbered(nodes, attribute):
    for number, node in enumerate(nodes):
        node.set(attribute, str(number))
    return nodes


def tb(*steps, send=-1, recv=-1, chan=0):
    return element("tb", numbered(steps, "s"), id=0, send=send, recv=recv, chan=chan)


def gpu(*blocks, scratch=0):
    return element("gpu", numbered(blocks, "id"), id=0, i_chunks=0, o_chunks=0, s_chunks=scratch)


def algo(*gpus, chunks=1, **attributes):
    """An attribute of None is left out."""
    channels = 1 + max((int(block.get("chan")) for node in gpus for block in node), default=0)
    defaults = {"name": "test", "proto": "Simple", "nchannels": channels, "nchunksperloop": chunks}
    defaults |= {
        "ngpus": len(gpus),
        "coll": "custom",
        "inplace": 0,
        "outofplace": 1 - attributes.get("inplace", 0),
    }
    return element("algo", numbered(gpus, "id"), **{**defaults, "minBytes": 0, "maxBytes": 0, **attributes})


def text(root):
    """With each tag on a line of its own."""
    root = copy.deepcopy(root)
    ET.indent(root)
    return ET.tostring(root, encoding="unicode") + "\n"


def random_schedule(rng):
    """Steps drawn in one global order, on connections without a bound. Most conflicts get a wait, and the
    rest may or may not be ordered by messages. So this gives sound schedules, races and deadlocks."""
    ranks, chunks, widest = rng.randint(2, 4), rng.randint(4, 12), rng.randint(1, 4)
    care, blocks = rng.choice([1, 0.97, 0.9, 0.7]), []
    for chan in range(rng.randint(1, 3)):
        shift = rng.randrange(1, ranks)
        for rank in range(ranks):
            send, recv = (rank + shift) % ranks, (rank - shift) % ranks
            ends = [(send, recv)] if rng.random() < 0.7 else [(send, -1), (-1, recv)]
            blocks += [(rank, tb(send=to, recv=source, chan=chan)) for to, source in ends]
    gpus = [gpu(*(block for owner, block in blocks if owner == rank)) for rank in range(ranks)]
    queues, touched = {}, [[] for _ in range(ranks)]

    def add(rank, block, may_send):
        send, recv, chan = (int(block.get(name)) for name in ("send", "recv", "chan"))
        arrived = queues.get((recv, rank, chan))
        kinds = ["r", "rrc"] * 2 if arrived else []
        if may_send:
            kinds += ["cpy", "re"] + (["s", "s"] + ["rcs", "rrs", "rrcs"] * bool(arrived)) * (send >= 0)
        kind = rng.choice(kinds)
        count = arrived.pop(0) if kind not in ("s", "cpy", "re") else rng.randint(1, widest)
        if kind.endswith("s"):
            queues.setdefault((rank, send, chan), []).append(count)
        src, dst = rng.randint(0, chunks - count), rng.randint(0, chunks - count)
        dst = src if abs(src - dst) < count else dst
        reads = set(range(src, src + count)) if kind in READS else set()
        writes = set(range(dst, dst + count)) if kind in WRITES else set()
        rivals = {
            other: node
            for other, node, read, written in touched[rank]
            if other is not block and (written & (reads | writes) or read & writes)
        }
        waits = []
        for other, node in rivals.items():
            if rng.random() < care:
                node.set("hasdep", "1")
                waits.append((other.get("id"), node.get("s")))
        block.extend(step("nop", count=0, wait=wait) for wait in waits[1:])
        block.append(step(kind, f"i{src}", f"o{dst}", count, *waits[:1]))
        numbered(block, "s")
        touched[rank].append((block, block[-1], reads, writes))

    for _ in range(rng.randint(2, 60)):
        add(*rng.choice(blocks), may_send=True)
    for rank, block in blocks:
        while queues.get((int(block.get("recv")), rank, int(block.get("chan")))):
            add(rank, block, may_send=False)
    return algo(*gpus, chunks=chunks, inplace=1)


def nudge(rng, node, name):
    node.set(name, str(int(node.get(name)) + rng.choice([-2, -1, -1, 1, 1, 2])))


def change_step(rng, rank, block, node):
    name = rng.choice(["srcoff", "dstoff"] * 3 + ["srcbuf", "dstbuf", "type", "type", "cnt", "hasdep"])
    if name in ("srcbuf", "dstbuf", "type"):
        node.set(name, rng.choice(TYPES if name == "type" else "ios"))
    else:
        nudge(rng, node, name)


def change_wait(rng, rank, block, node):
    node = rng.choice([other for other in rank.iter("step") if other.get("depid") != "-1"] or [node])
    if rng.random() < 0.6:
        node.set("depid", "-1")
    else:
        nudge(rng, node, rng.choice(["depid", "deps"]))


def add_wait(rng, rank, block, node):
    other = rng.choice([other for other in rank if len(other)])
    awaited = rng.choice(other)
    node.attrib.update(depid=other.get("id"), deps=awaited.get("s"))
    if rng.random() < 0.8:
        awaited.set("hasdep", "1")


def move_step(rng, rank, block, node):
    """Or drops it, or repeats it."""
    action = rng.choice(["move", "move", "move", "drop", "repeat"])
    if action != "repeat":
        block.remove(node)
    if action != "drop":
        block.insert(rng.randint(0, len(block)), copy.deepcopy(node))
    numbered(block, "s")


def change_block(rng, rank, block, node):
    nudge(rng, *rng.choice([(block, name) for name in ("id", "send", "recv", "chan")] + [(rank, "s_chunks")]))


def change_algo(rng, root):
    choices = {
        "inplace": "01",
        "outofplace": "01",
        "proto": ["Simple", "LL", "LL128", "simple"],
        "coll": ["allreduce", "allgather", "reduce_scatter", "reducescatter", "alltoall", "custom"],
    }
    name = rng.choice([*choices, *choices, "ngpus", "nchannels", "nchunksperloop"])
    if name in choices:
        root.set(name, rng.choice(choices[name]))
    else:
        nudge(rng, root, name)


def change_spelling(rng, root):
    node = rng.choice([root, *(rng.choice(list(root.iter(tag)) or [root]) for tag in ("gpu", "tb", "step"))])
    name, action = rng.choice(sorted(node.attrib)), rng.randrange(4)
    if action == 0:
        del node.attrib[name]
    elif action == 1:
        node.set(name, rng.choice(["", "x", "1.0", "0x1", " 1 ", "+1", "-0", "-7", "000"]))
    elif action == 2:
        node[:] = rng.sample(list(node), len(node))
    else:
        node.insert(0, element("extra", [copy.deepcopy(child) for child in node[:1]]))


def mutate(rng, root):
    """A copy with one to three edits."""
    root = copy.deepcopy(root)
    for _ in range(rng.choice([1, 1, 1, 2, 3])):
        places = [(rank, block) for rank in root for block in rank if len(block)]
        if not places or rng.random() < 0.08:
            change_algo(rng, root)
            continue
        rank, block = rng.choice(places)
        edits = [change_step, change_wait, add_wait, move_step] * 4 + [change_block]
        rng.choice(edits)(rng, rank, block, rng.choice(block))
    if rng.random() < 0.1:
        change_spelling(rng, root)
    return root
