"""The trace and the page that `plait sim` writes. The page is also run in a browser."""

import html
import json
import re
import subprocess

import pytest

from conftest import HANG_SECONDS, ROOT, require_tool

LIBRARY = ROOT / "lib" / "collectives.plait"
HOSTILE = "</script><img src=x onerror=document.title='run'><!--<script>\"\\"

# At 4000 bytes, each of a ring's six hops is 1 us of sending and 2 us of latency.
RING = [LIBRARY, "-e", "ring_allreduce", "-n", 4, "--topology", "ring:bandwidth=1GB/s,latency=2us"]


def written(plait, flag, *arguments, size=4000):
    plait.ok("sim", *arguments, "--bytes", size, flag, "timeline")
    return (plait.folder / "timeline").read_text(encoding="utf-8")


def test_the_trace_has_a_slice_for_each_step_and_an_arrow_for_each_message(plait):
    text = written(plait, "--trace", *RING)
    assert text == written(plait, "--trace", *RING)
    events = json.loads(text)["traceEvents"]
    names = {event["pid"]: event["args"]["name"] for event in events if event["name"] == "process_name"}
    assert list(names.values()) == [f"rank {rank}" for rank in range(4)]
    threads = {(event["pid"], event["tid"]) for event in events if event["name"] == "thread_name"}
    slices = [event for event in events if event["ph"] == "X"]
    assert {(event["pid"], event["tid"]) for event in slices} == threads
    assert sorted(event["ts"] for event in slices if event["dur"] == 1) == sorted([0, 3, 6, 9, 12, 15] * 4)
    assert all("collectives.plait:" in event["args"]["source"] for event in slices)
    assert sorted(event["ts"] for event in slices if event["cat"] == "critical") == [0, 3, 6, 9, 12, 15, 18]

    starts, ends = ({event["id"]: event for event in events if event["ph"] == phase} for phase in "sf")
    assert len(starts) == 24 and starts.keys() == ends.keys()
    for number, start in starts.items():
        assert (ends[number]["ts"] - start["ts"], (ends[number]["pid"] - start["pid"]) % 4) == (3, 1)


def hostile_arguments(plait):
    """A schedule whose name, file name and source lines all try to be markup, on a topology that does too."""
    step = '<step s="0" type="{}" srcbuf="i" srcoff="0" dstbuf="o" dstoff="0" cnt="1" '
    step += 'depid="-1" deps="-1" hasdep="0"/>'
    gpus = [
        f'<gpu id="{rank}" i_chunks="1" o_chunks="1" s_chunks="0"><tb id="0" {peers} chan="0">\n'
        f"<!-- </script><img src=x> -->{step.format(kind)}\n</tb></gpu>"
        for rank, peers, kind in [(0, 'send="1" recv="-1"', "s"), (1, 'send="-1" recv="0"', "r")]
    ]
    xml = f'<algo name="{html.escape(HOSTILE)}" proto="LL" nchannels="1" nchunksperloop="1" ngpus="2" '
    xml += 'coll="custom" inplace="0">\n' + "\n".join(gpus) + "</algo>"
    topology = {
        "plait_topology": 1,
        "name": HOSTILE + "\x1b[2J",
        "ranks": 2,
        "bandwidth": "1 GB/s",
        "latency": "1 us",
    }
    path = plait.write(json.dumps({**topology, "switches": [{}]}), "topology.json")
    return [plait.write(xml, "<img src=y>.xml"), "--topology", path]


def test_names_stay_text_in_the_files_and_on_the_terminal(plait):
    arguments = hostile_arguments(plait)
    assert json.loads(written(plait, "--trace", *arguments))["otherData"]["schedule"] == HOSTILE
    page = written(plait, "--html", *arguments)
    assert "<img" not in page and "<!--" not in page and page.count("</script>") == 2
    assert not re.search(r"https?:|\bhref=|url\(", page)
    assert "\x1b" not in plait.ok("sim", *arguments).stdout


def test_a_page_of_too_many_steps_is_refused_and_the_old_one_kept(plait):
    old = plait.write("old", "page.html")
    error = plait.fails("sim", LIBRARY, "-e", "ring_allreduce", "-n", 390, "--bytes", 4096, "--html", old)
    assert "a page holds at most 300000" in error and old.read_text() == "old"


# Uses the page as a reader would, and leaves what it saw in the document.
PROBE = """<script>
const seen = {errors: window.errors, title: document.title, images: document.images.length};
for (const id of ["name", "topology", "predicted", "path", "legend", "notice"])
  seen[id] = byId(id).textContent;
const origin = canvas.getBoundingClientRect();
const [left, top_, width, height] = boxOf(criticalPath[0]);
const over = {clientX: origin.left + left + width / 2, clientY: origin.top + top_ + height / 2};
seen.pixel = [...pen.getImageData(left + 2.5, top_ + height / 2, 1, 1).data];
canvas.dispatchEvent(new PointerEvent("pointermove", over));
seen.details = byId("details").hidden ? null : byId("details").innerText;
canvas.dispatchEvent(new WheelEvent("wheel", {...over, deltaY: -300}));
byId("time-in").click();
seen.zoom = (timeAxis.most - timeAxis.least) / (timeAxis.high - timeAxis.low);
byId("reset").click();
seen.reset = (timeAxis.most - timeAxis.least) / (timeAxis.high - timeAxis.low);
document.body.replaceChildren(element("output", JSON.stringify(seen)));
</script></body>"""
CATCH_ERRORS = "<body><script>window.errors = []; onerror = (message) => errors.push(message)</script>"


def in_browser(plait, *arguments, **options):
    browser = require_tool("chromium", "chromium-browser", "google-chrome")
    page = (
        written(plait, "--html", *arguments, **options)
        .replace("<body>", CATCH_ERRORS)
        .replace("</body>", PROBE)
    )
    flags = [
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--disable-background-networking",
        "--window-size=1400,900",
    ]
    flags.append("--host-resolver-rules=MAP * ~NOTFOUND")
    command = [browser, *flags, f"--user-data-dir={plait.folder / 'profile'}", "--dump-dom"]
    command.append(plait.write(page, "probed.html").as_uri())
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=HANG_SECONDS, check=True)
    seen = json.loads(html.unescape(re.search("<output>(.*)</output>", done.stdout)[1]))
    assert seen["errors"] == []
    return seen


def test_the_page_draws_explains_and_zooms(plait):
    seen = in_browser(plait, *RING)
    assert seen["predicted"].startswith("18 \u00b5s") and seen["path"] == "7 steps33% sending, 67% latency"
    assert seen["pixel"] == [0x4C, 0x8F, 0xDD, 255] and seen["notice"] == ""
    assert "receive, add and send" in seen["legend"]
    assert "1000 B to rank" in seen["details"] and "Arrives at 3 \u00b5s" in seen["details"]
    line = int(re.search(r"collectives.plait:(\d+)", seen["details"])[1])
    assert LIBRARY.read_text(encoding="utf-8").splitlines()[line - 1].strip() in seen["details"]
    assert (seen["zoom"], seen["reset"]) == pytest.approx((2 * 2.71828, 1), rel=1e-4)


def test_names_stay_text_in_the_browser(plait):
    seen = in_browser(plait, *hostile_arguments(plait))
    assert (seen["name"], seen["title"], seen["images"]) == (HOSTILE, f"{HOSTILE}: timeline", 0)
    assert HOSTILE in seen["topology"] and "<img src=y>.xml:3" in seen["details"]
    assert "</script><img src=x>" in seen["details"]


def test_the_page_says_what_it_leaves_out(plait):
    seen = in_browser(plait, LIBRARY, "-e", "direct_alltoall", "-n", 128)
    assert "16,256 messages in view are too dense" in seen["notice"]
