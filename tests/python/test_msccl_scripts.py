"""Whole processes: `python -m plait.msccl`, exit statuses, the output streams, examples and the benchmark."""

import json
import os
import pty
import re

import pytest
from msccl_support import python, sound, steps, write

from conftest import ROOT

RUNNER = ("-m", "plait.msccl")
OLD_IMPORTS = "from msccl.language.collectives import *; from msccl.topologies import *\n"
NEW_IMPORTS = "from plait.msccl import *\n"
START = """
program = MSCCLProgram("pair", ring(2), AllGather(2, 1, True), 1)
def send(rank): chunk(rank, Buffer.input, 0).copy(1 - rank)
"""


@pytest.fixture(params=["runner", "plain"])
def script(request, tmp_path):
    """Runs statements that follow START, in either way of running a script."""

    def run(text):
        by_runner = request.param == "runner"
        write(tmp_path / "script.py", OLD_IMPORTS if by_runner else NEW_IMPORTS, START, text + "\n")
        return python(tmp_path, *(RUNNER if by_runner else ()), "script.py")

    return run


def test_stdout_holds_the_xml_and_what_the_script_prints(script):
    done = script("with program: send(0); send(1); print('before'); XML(); print(Check())")
    before, *xml, after = done.stdout.splitlines()
    assert (done.returncode, done.stderr, before, after) == (0, "", "before", "True")
    assert len(steps(sound("\n".join(xml)))) == 4


@pytest.mark.parametrize(
    "text",
    [
        "with program: send(0); Check(); XML()",
        "with program: send(0); XML()",
        "with program: send(0); Check()",
        "with program: send(0)",
        "with program: send(0); XML(); send(1)",
        "with program: send(0); raise SystemExit(0)",
        "with program: send(0)\nraise SystemExit",
        "with program: send(0)\ntry: program.generate_xml()\nexcept AssertionError: pass",
        "try:\n with program: send(0); assert Check()\nexcept AssertionError: pass",
        "with program: send(0)\nwith MSCCLProgram('one', ring(1), AllGather(1, 1, True), 1): pass",
    ],
)
def test_a_wrong_program_fails_the_process_and_tells_its_story_once(script, text):
    done = script(text)
    assert (done.returncode, done.stdout) == (1, "")
    assert (
        len(re.findall(r"script.py:\d+: error: .*output\[1\]", done.stderr)) == 1 and "'pair'" in done.stderr
    )


@pytest.mark.parametrize(
    "text",
    [
        "with program: send(0); assert not Check(); send(1)",
        "with program: send(0); program.lower(); send(1)",
        "with program: send(0)\nwith program: send(1)",
        "with program: send(0)\nprogram.discard()",
        "try:\n with program: send(0); send(7)\nexcept AssertionError: pass",
    ],
)
def test_what_ends_right_or_is_given_up_is_no_failure(script, text):
    done = script(text)
    assert (done.returncode, done.stdout) == (0, "") and "exiting" not in done.stderr


def test_a_failing_process_still_shuts_down_in_order(tmp_path):
    early = "import atexit; atexit.register(print, 'handler'); log = open('log', 'w'); log.write('kept')\n"
    done = python(tmp_path, write(tmp_path / "a.py", early, NEW_IMPORTS, START, "with program: send(0)"))
    assert (done.returncode, done.stdout, (tmp_path / "log").read_text()) == (1, "handler\n", "kept")


@pytest.mark.parametrize("runner", [("-m", "pytest", "-p", "no:cacheprovider"), ("-m", "unittest")])
@pytest.mark.parametrize("by_runner", [False, True])
def test_a_wrong_program_in_a_test_does_not_fail_the_test_run(tmp_path, runner, by_runner):
    test = """
        import unittest
        class Test(unittest.TestCase):
            def test_half(self):
                with MSCCLProgram("half", ring(2), AllGather(2, 1, True), 1):
                    XML()
                    assert not Check()
    """
    write(tmp_path / "test_half.py", OLD_IMPORTS if by_runner else NEW_IMPORTS, test)
    done = python(tmp_path, *(RUNNER if by_runner else ()), *runner, "test_half.py")
    assert done.returncode == 0 and re.search("1 passed|Ran 1 test", done.stdout + done.stderr)


@pytest.mark.parametrize("target", [("tools/show.py",), ("link.py",), ("-m", "tools.show")])
def test_the_script_sees_what_python_would_show_it(tmp_path, target):
    text = """
        import __main__, json, pickle, sys
        class Local: pass
        pickle.dumps(Local())
        print(json.dumps([sys.argv, sys.path, __name__, __file__, vars(__main__) is globals(), __package__]))
        sys.exit(5)
    """
    (tmp_path / "link.py").symlink_to(write(tmp_path / "tools" / "show.py", text))
    arguments = (*target, "--runtime", "x", "-m", "--", "--help")
    plain, ours = python(tmp_path, *arguments), python(tmp_path, *RUNNER, *arguments)
    assert (ours.returncode, json.loads(ours.stdout)) == (5, json.loads(plain.stdout))


def test_a_script_may_be_a_folder_or_standard_input(tmp_path):
    text = OLD_IMPORTS + START + "with program: send(0); send(1); XML()"
    write(tmp_path / "app" / "__main__.py", text)
    folder, piped = python(tmp_path, *RUNNER, "app"), python(tmp_path, *RUNNER, "-", input=text)
    assert folder.stdout == piped.stdout and sound(piped.stdout).get("name") == "pair"


def test_options_override_the_script(tmp_path):
    write(
        tmp_path / "a.py", OLD_IMPORTS, START, "program.max_bytes = 5\nwith program: send(0); send(1); XML()"
    )
    done = python(tmp_path, *RUNNER, "--runtime", "rccl", "--min-bytes=1.5kB", "--max-bytes", "16MiB", "a.py")
    root = sound(done.stdout)
    assert (root.get("minBytes"), root.get("maxBytes")) == ("1500", str(16 << 20))


@pytest.mark.parametrize(
    "arguments, problem",
    [
        ((), "name a script"),
        (("absent.py",), "cannot read 'absent.py'"),
        (("-m", "absent"), "absent"),
        (("--runtime", "nccl", "a.py"), "rccl"),
        (("--max-bytes", "-1", "a.py"), "not a size"),
        (("--max-bytes", "99999999999T", "a.py"), "too large"),
    ],
)
def test_wrong_usage(tmp_path, arguments, problem):
    done = python(tmp_path, *RUNNER, *arguments)
    assert (
        (done.returncode, done.stdout) == (2, "")
        and problem in done.stderr
        and "Traceback" not in done.stderr
    )


def test_an_error_shows_the_scripts_lines_and_none_of_plaits(tmp_path):
    path = write(tmp_path / "a.py", OLD_IMPORTS, START, "with program:\n    send(2)\n")
    done = python(tmp_path, *RUNNER, "a.py")
    assert done.returncode == 1 and done.stderr.startswith(f"{path}:3: error: there is no rank 2")
    assert re.findall(r"^\S+:\d+: note.*", done.stderr, re.MULTILINE) == [f"{path}:5: note: called from here"]
    for text in ("1 / 0", "def broken(:"):
        path.write_text(text)
        assert python(tmp_path, *RUNNER, path).stderr == python(tmp_path, path).stderr != ""


def test_every_module_and_name_that_scripts_import(tmp_path):
    write(tmp_path / "msccl" / "__init__.py", "raise SystemExit('the wrong msccl')")
    text = """
        import msccl.topologies.nvidia, hcclang.language, plait.msccl
        from msccl.language.routines import *
        from msccl.collectives import *
        from msccl.topologies.distributed import *
        from msccl.language.chunk import Chunk, ReduceChunk
        from msccl.language.ir import Buffer
        from msccl.programs import allreduce_a100_ring, allreduce_allpairs
        from msccl.programs.alltoall_a100_8kp1 import alltoall_three_step
        from msccl.programs.alltoall_a100_yifan import alltoall_hierarchical
        from hcclang.topologies import cm384, cm384_full, generic
        from hcclang.topologies.generic import hierarchical_ring, multi_ring
        MSCCLProgram, Check, XML, Print, Instruction, ThreadblockPolicy, Ref, AllToAll, line, amd8
        assert Collective is plait.msccl.Collective and chunk is hcclang.language.chunk is plait.msccl.chunk
        assert msccl.topologies.nvidia.dgx1().num_nodes() == 8 and allreduce_a100_ring.chunk is chunk
        try: msccl.init("ndv4", 1)
        except NotImplementedError as error: print(error)
    """
    done = python(tmp_path, *RUNNER, write(tmp_path / "a.py", text))
    assert done.returncode == 0 and "ready-made plans" in done.stdout, done.stderr


def test_an_hcclang_script_is_proved_but_not_transpiled(tmp_path):
    text = """
        from hcclang.language import HCCLProgram, Check
        from hcclang.language.collectives import AllGather
        from hcclang.language.routines import allgather_ring_inplace
        from hcclang.runtime.hcclize import *
        from hcclang.topologies.generic import ring
        with HCCLProgram(name="r", topo=ring(4), collective=AllGather(4, 1, True), instances=1) as program:
            allgather_ring_inplace(program.num_ranks)
            print(Check())
        config = HcclCodeGenConfig(CollectiveType.ALLGATHER, TopologyType.RING, "out", "", program.name, 4, 0)
        try: transpile_dsl_to_hccl(program, "out")
        except NotImplementedError: DSLToHcclTranspiler(config).transpile_program(program.lower())
    """
    done = python(tmp_path, *RUNNER, write(tmp_path / "a.py", text))
    assert (done.returncode, done.stdout) == (1, "True\n") and "does not write HCCL code" in done.stderr


def test_hcclang_has_its_names_at_the_top_and_in_its_parts(tmp_path):
    text = """
        from hcclang import *
        from hcclang.language.buffer import Buffer as Same
        print(Same is Buffer, HCCLProgram.__name__, ring(4).num_nodes(), cm384().num_nodes())
        DSLToHcclTranspiler(None)._analyze_communication_pattern(None)
    """
    done = python(tmp_path, *RUNNER, write(tmp_path / "a.py", text))
    assert done.stdout == "True HCCLProgram 4 128\n" and "does not write HCCL code" in done.stderr


def test_the_aliases_exist_only_when_asked_for(tmp_path):
    write(tmp_path / "msccl" / "__init__.py", "mine = True")
    late = python(
        tmp_path, "-c", "import plait.msccl, msccl; assert msccl.mine; plait.msccl.install_aliases()"
    )
    assert "another msccl is already imported" in late.stderr
    twice = (
        NEW_IMPORTS + "install_aliases(); install_aliases(); import msccl; print(msccl.language.XML is XML)"
    )
    assert python(tmp_path, "-c", twice).stdout == "True\n"


SLOW_TRACE = """
import time
with program:
    time.sleep(0.6)
    own = chunk(0, Buffer.input, 0)
    for _ in range(70000): own.copy(0, "spare", 0)
    send(0); send(1)
"""


def test_progress_shows_only_on_a_terminal(tmp_path):
    path = write(tmp_path / "a.py", NEW_IMPORTS, START, SLOW_TRACE)
    ours, theirs = pty.openpty()
    done = python(tmp_path, path, stderr=theirs)
    os.close(theirs)
    shown = os.read(ours, 4096).decode()
    os.close(ours)
    assert (
        done.returncode == 0
        and "tracing: 65536" in shown
        and shown.endswith("\x1b[K\r")
        and "\n" not in shown
    )
    assert python(tmp_path, path).stderr == ""


def test_the_examples(tmp_path):
    ring = python(tmp_path, ROOT / "examples" / "ring_allreduce.py", 5)
    assert (ring.returncode, ring.stderr) == (0, "") and len(steps(sound(ring.stdout))) == 5 * 9
    halo = python(tmp_path, ROOT / "examples" / "halo_exchange.py")
    assert (halo.returncode, halo.stderr) == (0, "") and halo.stdout.startswith("ok: 24 steps\n")
    assert "1 GiB" in halo.stdout


def test_the_benchmark_says_that_it_has_no_peer(tmp_path):
    command = (ROOT / "bench" / "collectives.py", "collective-ring-128", "--rounds", 1, "--strict")
    done = python(tmp_path, *command, env={"PLAIT_MSCCL_TOOLS": ""})
    assert done.returncode == 1 and "Not compared with msccl-tools" in done.stdout
    assert re.search(r"\| collective-ring-128 \| Plait \| [0-9.]+ \| [0-9,]+ \| 32,640 \|", done.stdout)
