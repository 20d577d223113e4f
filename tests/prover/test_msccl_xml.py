"""Reading and writing MSCCL XML: spellings, dialects, the runtimes' limits, and bad files."""

import json
import random
import re
import xml.etree.ElementTree as ET

import pytest
from xml_schedules import algo, gpu, random_schedule, step, tb, text

from conftest import ROOT

COPY = ("cpy", "i0", "o0")
SMALL = text(algo(gpu(tb(step(*COPY))), coll="allreduce"))
NO_END = str(2**63 - 1)


def build(plait, source, *flags):
    source = plait.write(text(source), "f.xml") if ET.iselement(source) else source
    return plait("build", source, "--target", "msccl", "-o", "out", *flags)


def written(plait, source, *flags):
    """The file's text, and the diagnostics."""
    done = build(plait, source, *flags)
    assert done.returncode == 0, done.stderr
    return (plait.folder / done.stdout.strip()).read_text(), done.stderr


def header(plait, source, *flags):
    return ET.fromstring(written(plait, source, *flags)[0]).attrib


def library(entry, *flags):
    return ROOT / "lib" / "collectives.plait", "-e", entry, "-n", 4, *flags


# ---- Reading ----


@pytest.mark.parametrize(
    ("declared", "encoding"),
    [("UTF-8", "utf-8-sig"), ("UTF-16", "utf-16"), ("ISO-8859-1", "latin-1"), ("windows-1252", "cp1252")],
)
def test_a_declared_encoding(plait, declared, encoding):
    xml = f"<?xml version='1.0' encoding='{declared}'?>\r\n<!-- é -->" + SMALL.replace("test", "café")
    assert header(plait, plait.write(xml.encode(encoding), "f.xml"))["name"] == "café"


def test_order_and_unknown_elements_do_not_matter(plait):
    sender = gpu(
        tb(step("cpy", "i0", "s0", publishes=True)), tb(step("s", "s0", wait=(0, 0)), send=1), scratch=1
    )
    root = algo(sender, gpu(tb(step("r", dst="o0"), recv=0)))
    plain, _ = written(plait, root)
    for node in (root, sender):
        node[:] = reversed(node)
    sender.insert(1, ET.fromstring("<extra><tb/><step/></extra>"))
    root.append(ET.fromstring("<tb><step/></tb>"))
    sender[0][0].attrib.update(dstoff=str(10**30), note="anything")
    assert written(plait, root)[0] == plain


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("</algo>\n", "", 7, "ends before its elements are closed"),
        ("</tb>", "</gpu>", 5, "mismatched tag"),
        ("</algo>", "</algo><algo/>", 7, "junk after"),
        ('cnt="1"', 'cnt="1" cnt="1"', 4, "duplicate attribute"),
        ("test", "&unknown;", 1, "undefined entity"),
        ("<algo", '<!DOCTYPE a [<!ENTITY b "c">]><algo', 1, "DOCTYPE"),
        ("algo", "html", 1, "the root element is <html>"),
        ('ngpus="1"', 'ngpus="1000000000"', 1, "limit of 16384, not 1000000000"),
        ('ngpus="1"', 'ngpus="16384"', 1, "the file has 1 <gpu> element"),
        ('nchunksperloop="1"', f'nchunksperloop="{10**30}"', 1, f"not {10**30}"),
        ('nchunksperloop="1"', 'nchunksperloop="60000000"', 1, "the limit is 67108864"),
        ('s_chunks="0"', 's_chunks="4000000000"', 2, "scratch of all ranks passes the limit"),
        ('ngpus="1" coll="allreduce"', 'ngpus="2" coll="alltoall"', 1, "to divide nchunksperloop"),
        ("allreduce", "alltoallv", 1, "unsupported collective 'alltoallv'"),
        ('"allreduce"', '"reduce" root="1"', 1, "the root must be from 0 to 0"),
        ("Simple", "Fast", 1, "unknown protocol 'Fast'"),
        ('<gpu id="0"', '<gpu id="1"', 2, "ids must be 0 to 0"),
        ("</tb>", '</tb><tb id="0" send="-1" recv="-1" chan="0"/>', 5, "so has the one on line 3"),
        (' s="0"', ' s="1"', 4, "this is step 0 of its threadblock"),
        ("cpy", "ra", 4, "no runtime runs"),
        ("cpy", "copy", 4, "unknown step type 'copy'"),
        ('srcbuf="i"', 'srcbuf="input"', 4, "srcbuf must be i, o or s"),
        ('cnt="1"', 'cnt="1.5"', 4, "whole number in decimal, not '1.5'"),
        (' hasdep="0"', "", 4, "lacks the attribute 'hasdep'"),
    ],
)
def test_a_bad_file_is_refused_at_its_line(plait, old, new, line, words):
    done = plait("check", plait.write(SMALL.replace(old, new), "f.xml"))
    assert done.returncode == 1 and done.stdout.startswith("malformed: ") and words in done.stdout
    assert re.search(rf"f\.xml:{line}:\d+: error: ", done.stderr)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('s_chunks="0"', 's_chunks="010"', "octal"),
        ('s_chunks="0"', 's_chunks="-1"', "negative"),
        ('hasdep="0"', 'hasdep="2"', "taken as 0"),
        ('i_chunks="0"', 'i_chunks="3"', "i_chunks should be 1"),
        ('outofplace="1"', 'outofplace="0"', "would never use"),
        ('maxBytes="0"', 'maxBytes="0" nthreads="100"', "multiple of 32"),
        ('maxBytes="0"', 'maxBytes="1GB"', "no size in bytes"),
        ('minBytes="0" maxBytes="0"', 'minBytes="9" maxBytes="8"', "no call lies between"),
    ],
)
def test_what_a_runtime_reads_otherwise_is_a_warning(plait, old, new, words):
    done = plait.ok("check", plait.write(SMALL.replace(old, new), "f.xml"))
    assert done.stdout == "ok\n" and re.search(f"warning: .*{words}", done.stderr)


def test_the_example_in_the_manual(plait):
    (example,) = re.findall(r"```xml\n(.*?)```", (ROOT / "docs" / "msccl-xml.md").read_text(), re.DOTALL)
    done = plait.ok("check", plait.write(example, "f.xml"))
    assert (done.stdout, done.stderr) == ("ok\n", "")


# ---- Dialects ----


@pytest.mark.parametrize(
    ("outofplace", "max_bytes", "expected"),
    [
        (1, 1000, {"microsoft": "1001", "portable": "1000", "rccl": "1000"}),
        (None, 1000, {"microsoft": "1000", "portable": "999", "azure": "999"}),
        (None, None, {"microsoft": str(128 << 20), "rccl": str((128 << 20) - 1)}),
        (1, 0, {"microsoft": NO_END, "portable": NO_END, "none": NO_END, "azure": "0", "rccl": "0"}),
        (None, NO_END, {"microsoft": NO_END, "rccl": "0"}),
    ],
)
def test_a_range_keeps_its_meaning(plait, outofplace, max_bytes, expected):
    root = algo(
        gpu(tb(step(*COPY))), coll="allreduce", outofplace=outofplace, minBytes=64, maxBytes=max_bytes
    )
    for runtime, figure in expected.items():
        attributes = header(plait, root, "--runtime", runtime)
        assert (attributes["minBytes"], attributes["maxBytes"]) == ("64", figure)
        assert attributes.get("outofplace") == (None if runtime == "microsoft" else "1")


@pytest.mark.parametrize(
    ("scratch", "least", "mebibytes"), [(1, 0, 4096), (5, 0, 512), (999, 0, 128), (4, 1 << 30, 2048)]
)
def test_microsoft_is_not_asked_for_endless_scratch(plait, scratch, least, mebibytes):
    root = algo(gpu(scratch=scratch), chunks=4, minBytes=least)
    xml, notes = written(plait, root)
    assert f'maxBytes="{mebibytes << 20}"' in xml and f"up to {mebibytes} MiB" in notes
    assert header(plait, root, "--runtime", "none")["maxBytes"] == NO_END


@pytest.mark.parametrize(("runtime", "kept"), [("portable", "256"), ("microsoft", "256"), ("rccl", None)])
def test_a_number_of_threads_is_kept_where_it_has_a_meaning(plait, runtime, kept):
    source = plait.write(SMALL.replace("<algo", '<algo nthreads="256"'), "f.xml")
    assert header(plait, source, "--runtime", runtime).get("nthreads") == kept


def test_each_runtime_has_its_collectives(plait):
    for runtime, spelling in {"portable": "reduce_scatter", "azure": "reducescatter"}.items():
        assert header(plait, *library("ring_reducescatter", "--runtime", runtime))["coll"] == spelling
    assert "--runtime microsoft" in build(plait, algo(gpu()), "--runtime", "rccl").stderr
    refused = build(plait, *library("binomial_gather", "--runtime", "microsoft"))
    assert (
        refused.returncode == 1 and "has no gather" in refused.stderr and "--runtime rccl" in refused.stderr
    )
    assert re.search("warning: .* has no scatter", written(plait, *library("binomial_scatter"))[1])


@pytest.mark.parametrize("entry", ["binomial_gather", "binomial_scatter"])
def test_gather_and_scatter_count_one_share(plait, entry):
    flags = ("--root", 2, "--runtime", "rccl", "--min-bytes", 401, "--max-bytes", 4003)
    xml, warnings = written(plait, *library(entry, *flags))
    wanted = {"nchunksperloop": "1", "minBytes": "101", "maxBytes": "1000", "root": "2"}
    assert wanted.items() <= ET.fromstring(xml).attrib.items() and "root is rank 2" in warnings
    assert written(plait, plait.write(xml, "f.xml"), "--runtime", "rccl")[0] == xml
    whole = plait.ok("check", plait.write(xml.replace('nchunksperloop="1"', 'nchunksperloop="4"'), "f.xml"))
    assert whole.stdout == "ok\n" and "would misread" in whole.stderr


@pytest.mark.parametrize(
    ("name", "kept"),
    [("\"/><a b='&", "\"/><a b='&"), ("a\nb\x7f", "a?b?"), ("€" * 99, "€" * 85), ("&" * 99, "&" * 51)],
)
def test_a_name_stays_a_short_value(plait, name, kept):
    xml, _ = written(plait, algo(gpu(), name=name))
    assert ET.fromstring(xml).get("name") == kept and len(xml.split('"')[1].encode()) <= 255


def test_what_is_written_reads_back_the_same(plait):
    meaningful = ("s", "type", "cnt", "depid", "deps", "hasdep")
    sound = 0
    for seed in range(60):
        root = random_schedule(random.Random(seed))
        done = build(plait, root, "--runtime", "none")
        if done.returncode:
            assert json.loads(plait("check", "f.xml", "--bytes", 1 << 50, "--json").stdout)["verdict"] != "ok"
            continue
        sound += 1
        xml = (plait.folder / done.stdout.strip()).read_text()
        for before, after in zip(root.iter("step"), ET.fromstring(xml).iter("step")):
            used = [
                side + part
                for side in ("src", "dst")
                for part in ("buf", "off")
                if after.get(side + "off") != "-1"
            ]
            assert all(before.get(name) == after.get(name) for name in (*meaningful, *used))
        assert written(plait, plait.write(xml, "again.xml"), "--runtime", "none")[0] == xml
    assert sound > 10


# ---- Limits ----


def copies(count):
    return tb(*(step("cpy", "i0", "o0") for _ in range(count)))


def waits_for(block):
    return algo(
        gpu(*(tb() for _ in range(block)), tb(step(*COPY, publishes=True)), tb(step(*COPY, wait=(block, 0))))
    )


def with_elements(count):
    """Sixteen threadblocks, each with its own chunk."""
    steps = [step("cpy", "i0", f"o{number % 16}") for number in range(count - 18)]
    return algo(gpu(*(tb(*steps[block::16]) for block in range(16))), chunks=16)


def with_peers(count, side):
    return algo(gpu(*(tb(**{side: peer + 1}) for peer in range(count))), *(gpu() for _ in range(count)))


@pytest.mark.parametrize(
    ("words", "make", "limits"),
    [
        (
            "steps per threadblock",
            lambda n: algo(gpu(copies(n)), inplace=1),
            {"portable": 256, "azure": 64, "rccl": 64},
        ),
        (
            "threadblocks per rank",
            lambda n: algo(gpu(*(tb() for _ in range(n))), inplace=1),
            {"microsoft": 216, "azure": 1024, "rccl": 64},
        ),
        (
            "channels",
            lambda n: algo(gpu(tb(chan=n - 1)), inplace=1),
            {"portable": 32, "azure": 32, "rccl": 128},
        ),
        ("peers per channel", lambda n: with_peers(n, "send"), {"portable": 32}),
        ("peers per channel", lambda n: with_peers(n, "recv"), {"portable": 32}),
        (
            "chunks per step (cnt)",
            lambda n: algo(gpu(tb(step(*COPY, count=n))), chunks=n),
            {"portable": 71, "rccl": 71},
        ),
        (
            "the offset of a chunk",
            lambda n: algo(gpu(tb(step("cpy", f"i{n}", "o0"))), chunks=n + 1),
            {"portable": 32767},
        ),
        (
            "the offset of a chunk",
            lambda n: algo(gpu(tb(step("cpy", "i0", f"o{n}"))), chunks=n + 1),
            {"portable": 32767},
        ),
        ("the threadblock of a dependency (depid)", waits_for, {"portable": 127}),
        ("XML elements per rank", with_elements, {"portable": 4095}),
        ("children of one XML element", lambda n: algo(*(gpu() for _ in range(n))), {"portable": 1024}),
    ],
)
def test_each_limit_is_met_exactly(plait, words, make, limits):
    for runtime, limit in limits.items():
        at, past = make(limit), make(limit + 1)
        if runtime in ("azure", "rccl"):  # they have no custom collectives
            at.set("coll", "allreduce")
            past.set("coll", "allreduce")
        written(plait, at, "--runtime", runtime)
        done = build(plait, past, "--runtime", runtime)
        assert done.returncode == 1 and re.search(r"f\.xml:\d+:\d+: error: ", done.stderr)
        assert (
            f"limit on {words}: it needs {limit + 1}, " in done.stderr and f"allows {limit};" in done.stderr
        )
        written(plait, past, "--runtime", re.search(r"--runtime (\w+)", done.stderr)[1])


@pytest.mark.parametrize(
    ("reduces", "words"),
    [
        ([("i4", 1), ("i6", 2)], "counts differ"),
        ([("i4", 1)] * 17, "only 16"),
        ([("i4", 1), ("i0", 1)], "reads what that one writes"),
    ],
)
def test_reduces_that_would_merge_wrongly(plait, reduces, words):
    root = algo(gpu(tb(*(step("re", src, "o0", count) for src, count in reduces))), chunks=8, inplace=1)
    done = build(plait, root)
    assert done.returncode == 1 and re.search(f"error: .*{words}", done.stderr)
    assert re.search(f"warning: .*{words}", plait.ok("check", "f.xml").stderr)
    root[0][0][-2].set("hasdep", "1")
    assert "would merge" not in written(plait, root)[1]
