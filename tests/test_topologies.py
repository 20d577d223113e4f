"""Topologies from specs, JSON and nvidia-smi, seen through the file that `--save-topology` writes."""

import json

import pytest


def saved(plait, spec, *flags):
    plait.ok("sim", "--topology", spec, *flags, "--save-topology", "saved.json")
    return json.loads((plait.folder / "saved.json").read_text(encoding="utf-8"))


def refused(plait, spec, *flags, status=1):
    return plait.fails("sim", "--topology", spec, *flags, "--save-topology", "saved.json", status=status)


def lanes_of(topology):
    return {
        frozenset((cable["from"], cable["to"])): cable.get("lanes", 1) for cable in topology.get("cables", [])
    }


def pairs(*both):
    return {frozenset(pair): 1 for pair in both}


@pytest.mark.parametrize(
    ("spec", "cables"),
    [
        ("ring:4", pairs((0, 1), (1, 2), (2, 3), (3, 0))),
        ("ring:2", pairs((0, 1))),
        ("ring:1", {}),
        ("line:ranks=3", pairs((0, 1), (1, 2))),
        ("star:4", pairs((0, 1), (0, 2), (0, 3))),
        ("amd4", pairs((0, 1), (0, 2), (1, 3), (2, 3))),
    ],
)
def test_builtin_cables(plait, spec, cables):
    assert lanes_of(saved(plait, spec)) == cables


@pytest.mark.parametrize(("name", "widths"), [("DGX-1", [1, 1, 2, 2]), ("amd8", [5, 5, 5, 5, 6, 6, 6])])
def test_every_gpu_of_a_machine_has_the_same_links(plait, name, widths):
    lanes = lanes_of(saved(plait, name))
    for gpu in range(8):
        assert sorted(width for pair, width in lanes.items() if gpu in pair) == widths


def test_ranks_come_from_n(plait):
    assert saved(plait, "fully_connected", "-n", 16384)["meshes"] == [{"ranks": "0-16383"}]
    cluster = saved(plait, "switch:nodes=4,nics=2,nic-bandwidth=100Gb/s,latency=0.5us", "-n", 32)
    assert (cluster["ranks"], cluster["latency"]) == (8, "500 ns")
    assert cluster["cluster"] == {"nodes": 4, "nics": 2, "bandwidth": "12.5 GB/s", "latency": "5 us"}
    assert saved(plait, "dgx-a100:nodes=auto", "-n", 20)["cluster"]["nodes"] == 3


@pytest.mark.parametrize(
    ("spec", "status", "words"),
    [
        ("torus:8", 2, "neither a file nor a built-in topology; those are fully-connected"),
        ("ring", 2, "needs a number of ranks"),
        ("ring:1000000000", 2, "from 1 to 16384"),
        ("ring:8,lanecy=1us", 2, "no parameter 'lanecy'; it has ranks, latency"),
        ("ring:8,bandwidth=25", 2, "with a unit"),
        ("ring:8,bandwidth=25gb/s", 2, "25 GB/s (bytes) or 200 Gb/s (bits)"),
        ("ring:8,bandwidth=0GB/s", 2, "must be from 1 B/s"),
        ("ring:8,latency=nan us", 2, "must be from 0 s"),
        ("ring:8,ranks=4", 2, "given twice"),
        ("ring:8,nics=2", 2, "without 'nodes'"),
        ("ring:8,nodes=2,nics=9", 1, "cannot use 9"),
        ("ring:16384,nodes=2", 1, "not 32768"),
        ("dgx1:4", 2, "has 8 ranks"),
        ("missing.json", 1, "missing.json"),
    ],
)
def test_wrong_specs(plait, spec, status, words):
    assert words in refused(plait, spec, status=status)


def test_too_few_ranks_suggests_a_cluster(plait):
    assert "with 'nodes=2' it has enough" in refused(plait, "dgx1", "-n", 16)


BY_HAND = """{
  "plait_topology": 1, "name": "caf\u00e9 \\"box\\"", "ranks": 6, "comment": "two sockets",
  "bandwidth": "200 Gb/s", "latency": "2 \u00b5s", "memory_bandwidth": "1 TB/s",
  "cables": [{"from": 0, "to": [1, "2"], "lanes": 2}, {"from": 4, "to": 5, "one_way": true, "latency": 0}],
  "meshes": [{"ranks": "3 - 4"}],
  "switches": [{"bandwidth": "16GB/s", "shared": [{"name": "bus", "from": "0-2", "bandwidth": "1 GiB/s"}]}],
  "shared": [{"from": 0, "to": "5,1-2", "one_way": true}],
  "cluster": {"nodes": 2}
}"""


def test_a_file_reads_back_as_it_was_saved(plait):
    first = saved(plait, plait.write(BY_HAND, "box.json"))
    assert first["name"] == 'caf\u00e9 "box"'
    assert first["cables"][1:] == [
        {"from": 0, "to": 2, "lanes": 2},
        {"from": 4, "to": 5, "latency": "0 ns", "one_way": True},
    ]
    assert first["switches"][0]["shared"] == [
        {"name": "bus", "from": "0-2", "to": "3-5", "bandwidth": "1.073741824 GB/s"}
    ]
    assert first["shared"] == [{"from": "0", "to": "1-2,5", "bandwidth": "25 GB/s", "one_way": True}]
    assert saved(plait, plait.write(json.dumps(first), "again.txt")) == first
    assert saved(plait, plait.write(BY_HAND.replace("\n", "\r\n").encode("utf-16"), "wide.json")) == first
    assert saved(plait, "box.json:nodes=5")["cluster"] == {**first["cluster"], "nodes": 5}


@pytest.mark.parametrize(
    ("old", "new", "line", "points_at", "words"),
    [
        (
            '"ranks": 6',
            '"ranks": 1000000000',
            2,
            "1000000000",
            "'ranks' must be a whole number from 1 to 16384",
        ),
        ('topology": 1', 'topology": 2', 2, "2,", "the only version"),
        ('"lanes": 2', '"lane": 2', 4, "2}", "'cables[0].lane' is not a known key"),
        ('"lanes": 2', '"lanes": "2"', 4, '"2"}', "must be a number"),
        ('[1, "2"]', '[1, "9"]', 4, '"9"', "'cables[0].to[1]' names rank 9"),
        ('"from": 4, "to": 5', '"from": 2, "to": 0', 4, '{"from": 2', "second cable"),
        ('"to": 5', '"to": 4', 4, '{"from": 4', "to itself"),
        ('"3 - 4"', '"4-3"', 5, '"4-3"', "must list ranks"),
        ('"16GB/s"', "16", 6, "16,", "'switches[0].bandwidth' must be a number with a unit"),
        ('"bandwidth": "200 Gb/s", ', "", 4, '{"from": 0', 'needs "bandwidth"'),
        ('{"bandwidth": "16', '{"ranks": "1-5", "bandwidth": "16', 6, '{"name"', "not among 1-5"),
        ('"nodes": 2}', '"nodes": 2, "nodes": 3}', 8, '": 3', "duplicate"),
        ('"nodes": 2}', '"nodes": 2,}', 8, "}", "not valid JSON"),
    ],
)
def test_errors_in_a_file_have_places(plait, old, new, line, points_at, words):
    text = BY_HAND.replace(old, new)
    heading = refused(plait, plait.write(text, "box.json").name).splitlines()[0]
    path, found_line, column = heading.split(":")[:3]
    assert (path, int(found_line)) == ("box.json", line) and words in heading
    assert text.splitlines()[line - 1][int(column) - 1 :].startswith(points_at)


def smi(gpus, cell, nics=()):
    """The table as nvidia-smi prints it. `nics` has a function of the GPU for each NIC."""
    names = [f"GPU{gpu}" for gpu in range(gpus)] + [f"NIC{nic}" for nic in range(len(nics))]
    lines = ["\t\x1b[4m" + "\t".join([*names, "CPU Affinity", "NUMA Affinity", "GPU NUMA ID"]) + "\x1b[0m"]
    for gpu in range(gpus):
        cells = [" X " if gpu == other else cell(gpu, other) for other in range(gpus)] + [
            nic(gpu) for nic in nics
        ]
        socket = 2 * gpu // gpus
        lines.append(
            "\t".join([names[gpu], *cells, ["0-15,32-47", "16-31,48-63"][socket], str(socket), "", "N/A"])
        )
    for number, nic in enumerate(nics):
        others = [" X " if number == other else "SYS" for other in range(len(nics))]
        lines.append("\t".join([names[gpus + number], *map(nic, range(gpus)), *others]))
    return "\n".join([*lines, "", "Legend:", "", "  X    = Self", "  NV#  = # NVLinks", ""])


def pcie_tree(one, other):
    return {1: "PIX", 2: "PHB", 3: "SYS"}[(one ^ other).bit_length()]


def bridged_pairs(one, other):
    return "NV4" if one ^ other == 1 else "SYS"


PEER_ACCESS = "\tGPU0\tGPU1\n GPU0\tX\tOK\n GPU1\tOK\tX\n"
PASTES = {
    "spaces": lambda text: text.replace("\x1b[4m", "").replace("\x1b[0m", "").expandtabs(),
    "single spaces": lambda text: "\n".join(" ".join(line.split()) for line in text.splitlines()),
    "lost escapes": lambda text: text.replace("\x1b", ""),
    "shown escapes": lambda text: text.replace("\x1b", "^["),
    "no-break spaces": lambda text: text.replace("\t", "\u00a0 "),
    "prompt and fence": lambda text: f"GPU0 is slow:\n```\nme@box:~$ nvidia-smi topo -m\n{text}```\n",
    "log": lambda text: "".join(f"[12:00:01] INFO: {line}\n" for line in text.splitlines()),
    "markdown": lambda text: text.replace("\t", " | ").replace("\n", "\n|---|---|\n", 1),
    "commas": lambda text: text.replace("\t", ","),
    "double spacing": lambda text: text.replace("\n", "\n\n"),
    "peer access too": lambda text: PEER_ACCESS + text + PEER_ACCESS,
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
}


@pytest.mark.parametrize("paste", PASTES)
def test_a_table_reads_however_it_was_pasted(plait, paste):
    text = smi(4, bridged_pairs, [lambda gpu: "PXB" if gpu < 2 else "SYS"])
    wanted = saved(plait, plait.write(text, "topo.txt"))
    assert lanes_of(wanted) == {frozenset((0, 1)): 4, frozenset((2, 3)): 4}
    assert saved(plait, plait.write(PASTES[paste](text), "topo.txt")) == wanted


@pytest.mark.parametrize(
    ("gpus", "links", "parameters", "is_switch"),
    [
        (8, 12, "", True),
        (16, 6, "", True),
        (4, 18, "", True),
        (4, 4, "", False),
        (4, 6, "", False),
        (4, 6, ":nvswitch=yes", True),
        (8, 12, ":nvswitch=no", False),
    ],
)
def test_a_switch_is_told_from_direct_links(plait, gpus, links, parameters, is_switch):
    plait.write(smi(gpus, lambda *_: f"NV{links}"), "topo.txt")
    found = saved(plait, "topo.txt" + parameters)
    assert found.get("switches") == ([{"ranks": f"0-{gpus - 1}", "lanes": links}] if is_switch else None)
    assert list(lanes_of(found).values()) == ([] if is_switch else [links] * (gpus * (gpus - 1) // 2))


def shared_in(topology):
    return [(link["name"], link["from"], link["bandwidth"]) for link in topology["switches"][0]["shared"]]


def test_bridges_and_sockets_are_shared(plait):
    plait.write(smi(8, pcie_tree), "topo.txt")
    assert shared_in(saved(plait, "topo.txt:pcie-bandwidth=32GB/s")) == [
        *[("PCIe bridge", f"{gpu}-{gpu + 1}", "32 GB/s") for gpu in (0, 2, 4, 6)],
        *[("socket", gpus, "20 GB/s") for gpus in ("0-3", "4-7")],
    ]


def test_cores_tell_the_socket_where_nvlinks_hide_it(plait):
    plait.write(smi(4, bridged_pairs), "topo.txt")
    assert shared_in(saved(plait, "topo.txt")) == [("socket", "0-1", "20 GB/s"), ("socket", "2-3", "20 GB/s")]
    only = saved(plait, "topo.txt:only=nvlink")
    assert "switches" not in only and len(only["cables"]) == 2


def test_one_gpu(plait):
    assert saved(plait, plait.write(smi(1, pcie_tree), "topo.txt"))["ranks"] == 1


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda text: text.replace("PHB", "FOO", 1), "topo.txt:2:14: error: expected NV#, PIX"),
        (lambda text: text.replace("PHB", "SYS", 1), "topo.txt:4:6: error: this differs"),
        (lambda text: text[: text.index("\nGPU3")], "topo.txt:4:1: error: the row of GPU3 should follow"),
        (lambda text: text.replace("\tPHB", "\nPHB", 1), "ends before the column of GPU2"),
        (lambda text: text.replace("\tGPU3", "", 1), "no column for GPU3"),
        (lambda text: text.replace("\tGPU2", "", 1), "no column for GPU2"),
        (lambda text: text.split("\n", 1)[1], "lacks its heading"),
        (lambda text: text + text, "second table"),
        (lambda text: PEER_ACCESS, "this is no topology"),
        (lambda text: "", "this is no topology"),
    ],
)
def test_a_damaged_table_is_refused(plait, spoil, words):
    assert words in refused(plait, plait.write(spoil(smi(4, pcie_tree)), "topo.txt").name)
