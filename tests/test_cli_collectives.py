"""The command on collectives and MSCCL XML: check, build, explain and sim, on good and bad input."""

import contextlib
import json
import os
import pty
import re
import subprocess
from xml.etree import ElementTree

import pytest

from conftest import ROOT

LIBRARY = ROOT / "lib" / "collectives.plait"
RING = """\
collective ring: allreduce(chunks = ranks, inplace = true) {
    for i in 0..ranks {
        c = chunk((i + 1) % ranks, input, i)
        for step in 2..ranks + 1 { c = chunk((i + step) % ranks, input, i).reduce(c) }
        for step in 1..ranks { c = c.copy((i + step) % ranks, input, i) }
    }
}
"""
STAR = """\
collective star(hub = 0): allreduce(inplace = true) {
    require ranks % 2 == 0, "it wants an even number"
    total = chunk(hub, input, 0)
    for r in 1..ranks { total.reduce(chunk((hub + r) % ranks, input, 0)) }
    for r in 1..ranks { total.copy((hub + r) % ranks) }
}
"""
TWICE = STAR.replace("star", "twice").replace("r in 1..ranks { total.reduce", "r in 0..ranks { total.reduce")
FAN = "collective fan: broadcast() { for r in 0..ranks { chunk(root, input, 0).copy(r, output, 0) } }\n"
DOUBLE = "fn double(x: f32[N]) -> (y: f32[N]) { y[i] = 2 * x[i] }\n"


def exchange(order=("s", "r"), count=1, name="swap", sizes='minBytes="0" maxBytes="0"', shift=0):
    """An all-gather on two ranks as XML. Each sends `count` chunks in one step."""
    lines = [
        f'<algo name="{name}" proto="Simple" nchannels="1" nchunksperloop="{2 * count}" ngpus="2" '
        f'coll="allgather" inplace="1" outofplace="0" {sizes}>'
    ]
    for rank in (0, 1):
        lines += [f'<gpu id="{rank}" i_chunks="{count}" o_chunks="{2 * count}" s_chunks="0">']
        lines += [f'<tb id="0" send="{1 - rank}" recv="{1 - rank}" chan="0">']
        for position, kind in enumerate(order):
            at = count * (rank if kind == "s" else (1 - rank + shift) % 2)
            lines += [
                f'<step s="{position}" type="{kind}" srcbuf="o" srcoff="{at}" dstbuf="o" dstoff="{at}" '
                f'cnt="{count}" depid="-1" deps="-1" hasdep="0"/>'
            ]
        lines += ["</tb>", "</gpu>"]
    return "\n".join([*lines, "</algo>", ""])


def with_second_threadblock(xml):
    """Rank 0 also writes where it receives, in no fixed order."""
    step = '<step s="0" type="cpy" srcbuf="o" srcoff="0" dstbuf="o" dstoff="1" cnt="1" '
    step += 'depid="-1" deps="-1" hasdep="0"/>'
    return xml.replace("</gpu>", f'<tb id="1" send="-1" recv="-1" chan="0">{step}</tb></gpu>', 1)


def built(plait, source, *flags):
    (path,) = plait.ok("build", source, "--target", "msccl", "-o", "out", *flags).stdout.splitlines()
    return ElementTree.parse(plait.folder / path).getroot()


# ---- check ----


@pytest.mark.parametrize(
    ("xml", "word", "quoted"),
    [
        (exchange(order=("r", "s")), "deadlock", 'type="r"'),
        (with_second_threadblock(exchange()), "race", 'type="cpy"'),
        (exchange(shift=1), "wrong-result", "<"),
        (exchange(order=("s",)), "malformed", 'type="s"'),
        (exchange().replace("</tb>", "</td>"), "malformed", "</td>"),
        (exchange().replace('ngpus="2"', 'ngpus="1000000000"'), "malformed", "1000000000"),
        (exchange()[:300], "malformed", ""),
        ("", "malformed", ""),
        (b"\x7fELF\0\0", "malformed", "binary"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "xml",
)
def test_a_fault_in_xml_is_one_line_and_a_story(plait, xml, word, quoted):
    done = plait("check", plait.write(xml, "f.xml"))
    assert done.returncode == 1 and re.fullmatch(rf"{word}: \S.*\n", done.stdout)
    assert re.match(r".*f\.xml(:\d+)*: error: ", done.stderr) and quoted in done.stderr
    result = json.loads(plait("check", "f.xml", "--json").stdout)
    assert (result["ok"], result["verdict"], result["error"]["status"]) == (False, word, 1)
    assert done.stdout == f"{word}: {result['summary']}\n"


@pytest.mark.parametrize(
    "saved",
    [
        lambda xml: xml.encode(),
        lambda xml: xml.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda xml: xml.encode("utf-16"),
        lambda xml: f"<?xml version='1.0'?>\n<!-- <algo> -->\n{xml}".replace('"', "'").encode(),
    ],
)
@pytest.mark.parametrize("name", ["f.xml", "F.XML", "no_ending"])
def test_xml_is_read_however_it_was_saved(plait, saved, name):
    done = plait.ok("check", plait.write(saved(exchange()), name), "-n", "2")
    assert (done.stdout, done.stderr) == ("ok\n", "")


def test_deadlock_depends_on_the_size(plait):
    """Four chunks need three messages, one more than fits, once each is larger than 1 MiB."""
    wide = plait.write(exchange(count=4), "wide.xml")
    done = plait.ok("check", wide)
    assert done.stdout == "ok\n" and re.search(r"warning: calls above 8 MiB .* inside", done.stderr)
    assert "outside" in plait.ok("check", wide, "--max-bytes", "8M").stderr
    assert plait.json("check", wide)["proofs"][0]["deadlocks_above"] == 8 << 20
    for size in ("8388608", "8M", "8MiB", "8 mib", "8MB", "0.5M", "8192k"):
        assert plait.ok("check", wide, "--bytes", size).stdout == "ok\n"
    for size in ("8388609", "8.5M", "9MB", "1G"):
        done = plait("check", wide, "--bytes", size)
        assert done.returncode == 1 and done.stdout.startswith("deadlock: ")
    assert "--max-bytes" in plait.fails("build", wide, "--target", "msccl", "-o", "out")
    assert not (plait.folder / "out").exists()
    assert built(plait, wide, "--max-bytes", "8M", "--runtime", "rccl").get("maxBytes") == str(8 << 20)


def test_a_wrong_program_is_told_in_its_own_lines(plait):
    done = plait("check", plait.write(TWICE, "f.plait"), "-n", "4")
    assert done.returncode == 1 and done.stdout.startswith("wrong-result: ")
    assert "f.plait:4:" in done.stderr and "total.reduce(" in done.stderr


@pytest.mark.parametrize(
    ("body", "flags", "message"),
    [
        ("chunk(0, input, 0).copy(2, scratch, 0)", ["--topology", "line"], "no link from rank 0 to rank 2"),
        ("chunk(0, scratch, 0).copy(1, input, 0)", [], "nothing has written it"),
        ("chunk(0, input, 2)", [], "out of range"),
        ("chunk(0, input, 0, 2).reduce(chunk(1, input, 0))", [], "the sizes are"),
        ('require ranks == 8, "eight only"', [], "eight only"),
    ],
)
def test_a_collective_that_does_not_trace_is_malformed(plait, body, flags, message):
    source = plait.write(f"collective c: allreduce(chunks = 2, inplace = true) {{\n{body}\n}}", "f.plait")
    done = plait("check", source, "-n", "3", *flags)
    assert done.returncode == 1 and done.stdout.startswith("malformed: ") and message in done.stdout
    assert "f.plait:2:" in done.stderr and body in done.stderr


def test_an_empty_program_is_malformed(plait):
    assert plait("check", plait.write(""), "-n", "2").stdout == "malformed: the file has no collective\n"


def test_xml_needs_its_links(plait):
    built(plait, plait.write(RING), "-n", "4")
    assert plait.ok("check", "out/ring.xml", "--topology", "ring").stdout == "ok\n"
    assert "no link from rank 3 to rank 0" in plait.fails("check", "out/ring.xml", "--topology", "line")


def test_every_entry_is_checked_and_none_is_called_proved_that_was_not(plait):
    source = plait.write(DOUBLE + RING + STAR)
    assert plait.ok("check", source, "-n", "3", "-D", "N=5", "-D", "hub=1").stdout.splitlines()[:3] == [
        "ok",
        "double  a valid function",
        "ring    proved for 3 ranks",
    ]
    result = plait.json("check", source, "-n", "3")
    assert [entry["verdict"] for entry in result["entries"]] == ["ok", "ok", None]
    assert [proof["entry"] for proof in result["proofs"]] == ["ring"]
    assert re.search(r"star +not checked: .*even number", plait.ok("check", source, "-n", "3").stdout)
    assert "star    proved for 2, 4, 6, 8, 12 and 16 ranks\n" in plait.ok("check", source).stdout
    assert "nothing was proved" in plait.fails("check", plait.write(STAR + TWICE), "-n", "3")
    assert "'spokes'" in plait.fails("check", source, "-D", "spokes=1", status=2)


def test_one_wrong_entry_spoils_the_verdict_but_not_the_others(plait):
    done = plait("check", plait.write(TWICE + RING))
    first, wrong, right = done.stdout.splitlines()
    assert done.returncode == 1 and first.startswith("wrong-result: twice: for 2 ranks, ")
    assert wrong.startswith("twice  wrong-result") and right.startswith("ring   proved for 2, 3, 4,")


def test_without_n_a_rare_number_of_ranks_is_found(plait):
    source = plait.write(STAR.replace("% 2", "% 24"))
    assert plait.ok("check", source).stdout == "ok\nstar  proved for 24 ranks\n"
    assert "give a number" in plait.fails("check", plait.write(STAR.replace("% 2", "% 2000")), status=2)


def test_the_root_is_the_one_that_was_asked_for(plait):
    assert plait.json("check", plait.write(FAN), "-n", "4", "--root", "2")["proofs"][0]["root"] == 2
    built(plait, plait.write(FAN), "-n", "4", "--root", "2", "--runtime", "rccl")
    assert plait.ok("check", "out/fan.xml", "--root", "2").stdout == "ok\n"
    assert plait("check", "out/fan.xml", "--root", "1").returncode == 1


def test_limits_are_checked_only_for_a_named_runtime(plait):
    built(plait, plait.write(RING), "-n", "40", "--runtime", "microsoft")
    assert plait.ok("check", "out/ring.xml").stdout == "ok\n"
    assert plait.ok("check", "out/ring.xml", "--runtime", "microsoft").stdout == "ok\n"
    done = plait("check", "out/ring.xml", "--runtime", "rccl")
    assert done.returncode == 1 and re.match(r"malformed: .*64", done.stdout)


def test_a_collective_without_a_postcondition_is_not_called_proved(plait):
    done = plait.ok(
        "check",
        plait.write(
            exchange(count=1).replace("allgather", "custom").replace('i_chunks="1"', 'i_chunks="2"'), "f.xml"
        ),
        "--json",
    )
    result = json.loads(done.stdout)
    assert result["proofs"][0]["result_checked"] is False
    assert "no postcondition" in done.stderr and result["warnings"] == [done.stderr]


# ---- build ----


def test_build_follows_its_flags(plait):
    source = plait.write(RING)
    plain = built(plait, source, "-n", "4")
    assert (plain.get("proto"), plain.get("ngpus"), plain.get("nchunksperloop")) == ("Simple", "4", "4")
    assert "rrs" in {step.get("type") for step in plain.iter("step")}
    flags = "--protocol ll128 --instances 2 --no-fuse --runtime azure --min-bytes 1K --max-bytes 1.5M"
    chosen = built(plait, source, "-n", "4", *flags.split())
    wanted = {"proto": "LL128", "nchunksperloop": "8", "minBytes": "1024", "maxBytes": str(3 << 19)}
    assert wanted.items() <= chosen.attrib.items()
    assert {step.get("type") for step in chosen.iter("step")} <= {"s", "r", "rrc", "nop"}
    assert built(plait, source, "--topology", "dgx-a100").get("ngpus") == "8"
    hub = built(plait, plait.write(STAR), "-n", "4", "-D", "hub=3")
    assert [len(list(gpu.iter("step"))) > 2 for gpu in hub.iter("gpu")] == [False, False, False, True]


def test_xml_is_converted_between_runtimes(plait):
    flags = ("-e", "ring_reducescatter", "-n", "4", "--runtime", "microsoft")
    assert built(plait, LIBRARY, *flags).get("coll") == "reduce_scatter"
    original = (plait.folder / "out").rename(plait.folder / "old") / "ring_reducescatter.xml"
    assert built(plait, original, "--runtime", "rccl").get("coll") == "reducescatter"
    before = original.read_bytes()
    assert "would replace" in plait.fails("build", original, "--target", "msccl", "-o", "old", status=2)
    assert original.read_bytes() == before


@pytest.mark.parametrize(("name", "file"), [("../../up", "_._.._up.xml"), ("-rf *", "_rf__.xml"), ("", None)])
def test_a_name_stays_inside_the_folder(plait, name, file):
    source = plait.write(exchange(name=name), "f.xml")
    files = plait.json("build", source, "--target", "msccl", "-o", "a/b")["files"]
    assert files == os.listdir(plait.folder / "a" / "b") and sorted(os.listdir(plait.folder)) == [
        "a",
        "f.xml",
    ]
    assert files == [file] if file else re.fullmatch(r"\w+\.xml", files[0])


def test_a_failed_build_leaves_the_old_file(plait):
    built(plait, plait.write(STAR), "-n", "4")
    before = (plait.folder / "out" / "star.xml").read_bytes()
    wrong = plait.write(TWICE.replace("twice", "star"))
    assert "total.reduce(" in plait.fails("build", wrong, "-n", "4", "--target", "msccl", "-o", "out")
    assert "RCCL" in plait.fails(
        "build", plait.write(STAR), "-n", "200", "--target=msccl", "--runtime=rccl", "-oout"
    )
    assert os.listdir(plait.folder / "out") == ["star.xml"]
    assert (plait.folder / "out" / "star.xml").read_bytes() == before


# ---- explain ----


def test_explain_shows_counts_and_steps(plait):
    source = plait.write(RING, "f.plait")
    text = plait.ok("explain", source, "-n", "4", "--show-rank", "2").stdout
    assert text.startswith("ring: allreduce on 4 ranks, in place\n")
    assert re.search(r"24  copies and reduces", text) and re.search(r"\n0 to 3 +1 +7 ", text)
    assert "receives from rank 1, sends to rank 3" in text
    assert re.search(r"rrs +send received \+ input\[\d\] +.*f\.plait:4", text)
    result = plait.json("explain", source, "-n", "4")
    assert result["lowering"]["transfers"] == 24 and [rank["steps"] for rank in result["ranks"]] == [7] * 4
    long = plait.ok("explain", source, "-n", "200").stdout
    assert "more steps" in long and len(long.splitlines()) < 300


def test_explain_shows_a_wrong_schedule_and_fails(plait):
    done = plait("explain", plait.write(exchange(order=("r", "s"), name="a&#155;2Jb"), "f.xml"))
    assert done.returncode == 1 and "deadlock: " in done.stdout and "output[1] = received" in done.stdout
    assert "\x9b" not in done.stdout + done.stderr


# ---- sim ----


def names_in(result):
    return [schedule["name"] for schedule in result["schedules"]]


def test_sim_takes_files_entries_and_sizes(plait):
    built(plait, plait.write(RING), "-n", "4", "--protocol", "LL")
    both = plait.write(DOUBLE + RING + STAR, "both.plait")
    result = plait.json(
        "sim", both.name, "out/ring.xml", "-e", "ring", "-e", "star", "--bytes", "1K,1M", "--bytes=1G"
    )
    assert names_in(result) == ["both.plait:ring", "star", "out/ring.xml"]
    assert (result["ranks"], result["topology"]["name"]) == (4, "switch")
    assert [each["bytes"] for each in result["predictions"]] == [1 << 10, 1 << 20, 1 << 30]
    assert [each["ranking"][0] == 1 for each in result["predictions"]][::2] == [True, False]
    ranged = plait.json("sim", "out/ring.xml", "--min-bytes", "1K", "--max-bytes", "5K")
    assert [each["bytes"] for each in ranged["predictions"]] == [1024, 2048, 4096, 5120]
    table = plait.ok("sim", both, "-n", "4", "-D", "hub=1").stdout
    assert all(word in table for word in ("ring", "star", "lower bound", "1 GiB"))


def test_sim_leaves_out_visibly_what_was_not_named(plait):
    source = plait.write(RING + STAR + FAN)
    flags = ("sim", source, "--collective", "allreduce")
    done = plait.ok(*flags, "-n", "3")
    assert re.search(r"'star' is left out: .*even number", done.stderr) and "star" not in done.stdout
    result = plait.json(*flags, "--topology", "ring:4")
    assert names_in(result) == ["ring"] and "no link from rank 2" in result["left_out"][0]["reason"]
    assert "no algorithm is left" in plait.fails(*flags, "--topology", "line:3")
    assert "even number" in plait.fails("sim", source, "-e", "star", "-e", "ring", "-n", "3")
    assert "no link" in plait.fails("sim", source, "-e", "ring", "--topology", "line:3")


def test_sim_predicts_nothing_for_a_wrong_algorithm(plait):
    done = plait("sim", plait.write(RING + TWICE), "-n", "4")
    assert (done.returncode, done.stdout) == (1, "") and "wrong-result" in done.stderr


def test_sim_writes_the_timeline_of_the_fastest(plait):
    flags = ("sim", plait.write(STAR + RING), "-n", "4", "--trace", "t.json")
    assert "cannot write none/t.html" in plait.fails(*flags, "--html", "none/t.html")
    assert not (plait.folder / "t.json").exists()
    result = plait.json(*flags, "--html", "t.html", "--bytes", "64M,1K")
    assert result["timeline"] == {"name": "ring", "bytes": 64 << 20}
    assert json.loads((plait.folder / "t.json").read_text())["traceEvents"]
    assert "</html>" in (plait.folder / "t.html").read_text()
    assert plait.json(*flags)["timeline"]["bytes"] == 1 << 20


def test_sim_lists_and_saves_topologies(plait):
    assert "dgx1" in [each["name"] for each in plait.json("sim", "--list-topologies")["topologies"]]
    plait.ok("sim", "--topology", "ring:5", "--save-topology", "t.json")
    source = plait.write(RING)
    saved, named = (plait.json("sim", source, "--topology", spec) for spec in ("t.json", "ring:5"))
    assert saved["ranks"] == 5 and saved["predictions"] == named["predictions"]


# ---- Usage ----


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("run c.plait", "give one with -n"),
        ("bench both.plait -e ring", "give one with -n"),
        ("opt f.xml", "no passes"),
        ("build c.plait -n 4 -o out", "--target msccl"),
        ("build c.plait -n 4 -o out --target cpu", "target 'cpu' does not take collectives"),
        ("build c.plait -o out --target msccl", "ranks"),
        ("build f.plait -o out --target msccl", "only collectives"),
        ("build both.plait -e double -o out --target msccl", "only collectives"),
        ("check both.plait -e double --root 1", "'double' is a function"),
        ("check both.plait -e rings -n 4", "ring"),
        ("check f.plait --protocol LL", "has none"),
        ("check c.plait -n 4 --grad", "gradients cannot apply"),
        ("check c.plait -n 1000000000", "from 1 to 16384"),
        ("check c.plait -n 4 --root 4", "from 0 to 3"),
        ("check c.plait -n 4 --protocol fast", "the protocols are Simple, LL, LL128"),
        ("check c.plait --runtime nccl", "no runtime 'nccl'"),
        ("check c.plait -n 4 --threadblocks some", "auto or manual"),
        ("check c.plait -n 4 --min-bytes 2M --max-bytes 1M", "above the largest"),
        ("check f.xml -n 4", "has 2 ranks, not 4"),
        ("check f.xml -e other", "this is the XML of 'swap'"),
        ("check f.xml --root 1", "allgather has none"),
        ("check f.xml --instances 2", "lowered already"),
        ("check f.xml --no-fuse", "lowered already"),
        ("check f.xml -D n=2", "lowered already"),
        ("check f.xml --bytes 0", "from 1 byte"),
        ("check f.xml --bytes 8X", "not '8X'"),
        ("check f.xml --bytes -1", "not '-1'"),
        ("check f.xml --bytes 1e9", "not '1e9'"),
        ("check f.xml --bytes 99999999999999999999T", "1024 TiB"),
        ("explain f.xml --dot", "--dot draws functions"),
        ("explain f.xml --show-rank 2", "no rank 2"),
        ("sim", "no file"),
        ("sim c.plait", "give -n"),
        ("sim f.plait -n 4", "no collective"),
        ("sim c.plait f.xml -n 2", "choose with --collective"),
        ("sim c.plait -n 4 --collective sum", "the collectives are allreduce,"),
        ("sim c.plait -n 4 -e tree", "no collective 'tree'"),
        ("sim c.plait -n 4 --bytes 1M --max-bytes 2M", "not both"),
        ("sim f.xml -n 4", "has 2 ranks, not 4"),
        ("sim f.xml --html f.xml", "would replace"),
    ],
)
def test_wrong_usage_gets_no_verdict(plait, words, message):
    for name, text in {
        "c.plait": RING,
        "f.plait": DOUBLE,
        "both.plait": DOUBLE + RING,
        "f.xml": exchange(),
    }.items():
        plait.write(text, name)
    done = plait(*words.split())
    assert (done.returncode, done.stdout) == (2, "") and message in done.stderr


# ---- Progress ----


def on_a_terminal(plait, *arguments):
    """What the command writes to stderr there."""
    terminal, child = pty.openpty()
    command = [plait.command, *arguments]
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=child, env={**plait.env, "TERM": "xterm"}
    ) as process:
        os.close(child)
        written = b""
        with contextlib.suppress(OSError):  # the end of a terminal is an error
            while piece := os.read(terminal, 4096):
                written += piece
    os.close(terminal)
    assert process.returncode == 0
    return written.decode()


def test_progress_shows_only_on_a_terminal_and_is_erased(plait):
    source, ranks = plait.write(RING), 512
    while not (written := on_a_terminal(plait, "check", source, "-n", str(ranks))):
        assert ranks < 2048
        ranks *= 2
    assert re.fullmatch(r"(\r\x1b\[K([^\r\n]+: \d+%?)?)+", written) and written.endswith("\r\x1b[K")
    assert plait.ok("check", source, "-n", str(ranks)).stderr == ""
