"""The library that `plait build` writes for an SDFG stands in for DaCe's."""

import json
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

from conftest import CORPUS, require_tool
from mpi_support import succeeded
from sdfg_programs import FORMS, VERSIONS, files_of, run_with_dace

CALLER = Path(__file__).with_name("dace_caller.py")
WARNINGS = ["-Wall", "-Wextra", "-Wshadow", "-Werror"]
COMPILER = (os.environ.get("CC") or "cc").split()


def shell(*command, **options):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=300, **options)


def built(plait, source, *flags, target="c"):
    source = plait.write(source)
    folder = plait.folder / f"{source.stem}-{target}"
    plait.ok("build", source, "--target", target, "-o", folder, *flags)
    return folder


def sources_of(folder):
    return [path for path in sorted(folder.glob("*.c")) if path.name != "main.c"]


def run_caller(plait, source, body, *flags, env=None):
    """A C program of these statements, on the library of the source."""
    folder = built(plait, source, *flags)
    (header,) = folder.glob("*.h")
    includes = f'#include <assert.h>\n#include <stdlib.h>\n#include "{header}"\n'
    main = plait.write(f"{includes}int main(void) {{\n{body}\nreturn 0;\n}}\n", "caller.c")
    command = [
        *COMPILER,
        "-std=c11",
        "-pedantic",
        *WARNINGS,
        main,
        *sources_of(folder),
        "-lm",
        "-o",
        "caller",
    ]
    succeeded(shell(*command, cwd=plait.folder))
    return succeeded(shell("./caller", cwd=plait.folder, env={**os.environ, **(env or {})}))


def module(sizes, plan, interface):
    return (
        f"plait-ir 1\nmodule f\nsizes {sizes}\nplan forward {{\n{plan}\n}}\ninterface {{\n{interface}\n}}\n"
    )


GATHER = module(
    "M, N",
    """input x: f64[N]
    input at: i32[M]
    input Scale: f32[]
    input negate: bool[]
    input shift: i64[]
    output __return: f64[M]
    temp first: f64[M]
    loop i = 0..M {
        check at[i] >= 0_i32 & index(at[i]) < N, index(at[i]), "{} is outside x"
        first[i] = x[index(at[i])] * f64(Scale[]) + f64(shift[])
    }
    loop i = 0..M { __return[i] = select(negate[], -first[M - 1 - i], first[M - 1 - i]) }""",
    """symbol M: i32
    symbol N: i32 unused
    symbol P: i32 = 4
    scalar Scale: f32
    array __return: f64
    array at: i32
    scalar negate: bool
    symbol shift: i64
    array x: f64""",
)


def test_the_order_is_daces_and_a_call_may_outgrow_init(plait):
    body = """
    void *(*init)(int, int, int64_t) = __dace_init_f;
    void (*program)(void *, double *, int *, double *, int, int, float, bool, int64_t) = __program_f;
    static double x[] = {1, 2, 3}, y[5000];
    static int at[5000] = {2, 1};
    void *handle = init(1, 4, 0);
    program(handle, y, at, x, 2, 4, 10, false, 5);
    assert(y[0] == 25 && y[1] == 35 && y[2] == 0);
    program(handle, y, at, x, 5000, 4, 2, true, 0);
    assert(y[0] == -2 && y[4999] == -6);
    assert(__dace_exit_f(handle) == 0);"""
    assert run_caller(plait, GATHER, body).stderr == ""


def test_failures_are_told_on_stderr_and_by_exit(plait):
    body = """
    double x[] = {1}, y[] = {0};
    assert(!__dace_init_f(-1, 4, 0) && !__dace_init_f(1, 5, 0) && __dace_exit_f(NULL) == 1);
    void *handle = __dace_init_f(1, 4, 0);
    __program_f(handle, y, (int[]){0}, x, 1, 3, 1, false, 0);
    assert(y[0] == 0 && __dace_exit_f(handle) == 1);
    handle = __dace_init_f(1, 4, 0);
    __program_f(handle, y, (int[]){-7}, x, 1, 4, 1, false, 0);
    __program_f(handle, y, (int[]){0}, x, 1, 4, 1, false, 0);
    assert(y[0] == 1 && __dace_exit_f(handle) == 1);"""
    lines = run_caller(plait, GATHER, body).stderr.splitlines()
    ends = [
        "the size M is negative",
        *["P differs from the value that was compiled in"] * 2,
        "-7 is outside x",
    ]
    assert len(lines) == len(ends)
    assert all(line.startswith("f: error: ") and line.endswith(end) for line, end in zip(lines, ends)), lines


HOLDING = module(
    "N",
    """input a: f64[N]
    inout flags: u8[N]
    inout kept: f64[N]
    inout lent: f64[N]
    output total: f64[N]
    map (i < N) { kept[i] += a[i]; flags[i] = 1_u8; lent[i] = -a[i]; total[i] = kept[i] }""",
    "symbol N: i32\narray a: f64\nexternal flags: u8\nkept kept: f64\nexternal lent: f64\narray total: f64",
)


def test_arrays_that_outlive_a_call(plait):
    body = """
    double a[] = {1, 2, 3}, total[3], memory[4];
    void *handle = __dace_init_f(2), *other = __dace_init_f(3);
    assert(__dace_get_external_memory_size_CPU_Heap(handle, 3) == sizeof memory);
    __dace_set_external_memory_CPU_Heap(handle, (char *)memory, 3);
    __program_f(handle, a, total, 2);
    __program_f(handle, a, total, 3);
    assert(total[0] == 2 && total[1] == 4 && total[2] == 3 && memory[3] == -3 && ((char *)memory)[2] == 1);
    assert(__dace_exit_f(handle) == 0);
    __program_f(other, a, total, 1);
    __dace_set_external_memory_CPU_Heap(other, (char *)memory, 1);
    __program_f(other, a, total, 3);
    assert(total[0] == 2);
    __program_f(other, a, total, 1);
    assert(total[0] == 1 && __dace_exit_f(other) == 1);"""
    assert run_caller(plait, HOLDING, body).stderr.count("was lent for flags") == 2


TIMED = module(
    "N",
    'inout a: f64[N]\nloop t = 0..N { timed "a \\"b\\" %s\\\\\\n@" { map (i < N) { a[i] += 1.0_f64 } } }',
    "symbol N: i32\narray a: f64",
)
TWO_CALLS = """
    double a[3] = {0};
    void *handle = __dace_init_f(3);
    __program_f(handle, a, 3);
    __program_f(handle, a, 2);
    assert(a[0] == 5 && __dace_exit_f(handle) == 0);"""


def test_each_call_leaves_a_report_of_its_own(plait):
    run_caller(plait, TIMED, TWO_CALLS, env={"PLAIT_REPORT_DIR": "new/folder"})
    reports = [json.loads(path.read_text()) for path in sorted(plait.folder.glob("new/folder/report-*.json"))]
    events = [
        (event["name"], event["args"]["count"]) for report in reports for event in report["traceEvents"]
    ]
    assert events == [('a "b" %s\\\n@', 3), ('a "b" %s\\\n@', 2)]


def test_a_report_that_cannot_be_written_is_a_warning(plait):
    assert (
        "warning: no report" in run_caller(plait, TIMED, TWO_CALLS, env={"PLAIT_REPORT_DIR": "caller"}).stderr
    )


def test_a_map_is_dealt_out_over_the_ranks_of_mpi(plait, mpi):
    folder = built(plait, files_of("over_ranks", "simplified", "1").sdfg)
    main = """#include <mpi.h>
    #include "over_ranks.h"
    int main(void) {
        double a[] = {1, 2, 3, 4, 5}, b[5] = {0};
        over_ranksHandle_t handle = __dace_init_over_ranks(5);
        __program_over_ranks(handle, a, b, 5);
        int rank = 0, wrong = 0;
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
        for (int at = 0; at < 5; at++) wrong |= b[at] != (at % 2 == rank ? 2 * a[at] : 0);
        return __dace_exit_over_ranks(handle) || wrong;
    }\n"""
    sources = [plait.write(main, "caller.c"), *sources_of(folder)]
    mpi.ok(2, mpi.compile(sources, plait.folder / "caller", f"-I{folder}", "-Wl,--no-as-needed", "-lm"))


@pytest.mark.parametrize("name, target", [("cpp_tasklet", "cpu"), ("transposes", "cpu"), ("external", "c")])
def test_the_cmake_file_builds_the_library_and_a_sample(plait, name, target):
    folder = built(plait, files_of(name, "simplified", "2").sdfg, target=target)
    flags = [f"-DCMAKE_{language}_FLAGS={' '.join(WARNINGS + COMPILER[1:])}" for language in ("C", "CXX")]
    require_tool("c++")
    succeeded(shell(require_tool("cmake"), "-S", folder, "-B", folder / "build", *flags))
    succeeded(shell("cmake", "--build", folder / "build"))
    assert (folder / "build" / f"lib{name}.so").is_file()
    assert re.search(r"sums to [1-9]", succeeded(shell(folder / "build" / f"{name}_sample")).stdout)


def parameters(text):
    """[(C type, name)], without what makes no difference to a caller."""
    spellings = {"int": "int32_t", "short": "int16_t", "char": "int8_t", "dace::uint": "uint32_t"}
    words = [item.replace("__restrict__", "").replace("*", " * ").split() for item in text.split(",")]
    return [(spellings.get(each[0], each[0]), *each[1:]) for each in words if len(each) > 1]


def assert_same_signatures(plait, sdfg, theirs):
    """The order of the names shows in the types, and in the names that Plait need not respell."""
    (header,) = built(plait, sdfg).glob("*.h")
    text = header.read_text()
    ours = {
        "init": re.search(r"__dace_init_\w+\((.*?)\);", text, re.S)[1],
        "program": re.search(r"__program_\w+\(\w+ state(.*?)\);", text, re.S)[1],
    }
    for function, listed in ours.items():
        found, expected = parameters(listed), parameters(theirs[function])
        assert [each[:-1] for each in found] == [each[:-1] for each in expected], (sdfg, listed, theirs)
        assert all(b[-1] in a[-1] for a, b in zip(found, expected)), (sdfg, listed, theirs)


@pytest.mark.parametrize("version", VERSIONS)
def test_the_programs_have_daces_signatures(plait, version):
    for files in (files_of(name, form, version) for name, forms in FORMS.items() for form in forms):
        assert_same_signatures(plait, files.sdfg, json.loads(files.signatures.read_text()))


def ask_dace(plait, version, *jobs):
    jobs = json.dumps([list(map(str, job)) for job in jobs])
    return run_with_dace(version, CALLER, jobs, folder=plait.folder).stdout


@pytest.mark.outside
@pytest.mark.parametrize("version", VERSIONS)
def test_the_corpus_has_daces_signatures(plait, version):
    if not CORPUS:
        pytest.skip("needs PLAIT_CORPUS")
    paths = [path for path in CORPUS.glob("sdfg/*.sdfgz") if path.stem.endswith("_v1") == (version == "1")]
    signatures = json.loads(ask_dace(plait, version, ["signatures", *paths]))
    assert signatures
    for path, theirs in signatures.items():
        assert_same_signatures(plait, Path(path), theirs)


def shared_library(plait, sdfg, target):
    """Without the sanitizers, since it is for programs that have none."""
    folder = built(plait, sdfg, *(["--machine", "generic"] if target == "cpu" else []), target=target)
    library = folder / f"lib{sdfg.name.split('.')[0]}.so"
    succeeded(shell("cc", "-shared", "-fPIC", "-fopenmp", *sources_of(folder), "-lm", "-o", library))
    return library


@pytest.mark.parametrize("version", VERSIONS)
def test_dace_calls_the_library(plait, version):
    require_tool("c++")
    names = [
        "gather_rows",
        "several_results",
        "fortran_order",
        "free_symbols",
        "booleans",
        "external",
        "timers",
    ]
    programs = {name: files_of(name, "simplified", version) for name in names}
    calls = [
        ["call", each.sdfg, shared_library(plait, each.sdfg, "cpu"), each.inputs]
        for each in programs.values()
    ]
    ask_dace(plait, version, *calls)
    for name, files in programs.items():
        with np.load(plait.folder / f"{name}.npz") as results:
            files.check(results)
    report = json.loads((plait.folder / "timers.timers.json").read_text())
    assert report["counts"]["SDFG timers"] == 1 and "SDFG timers" in report["table"]
    assert {count for name, count in report["counts"].items() if name.startswith("Map ")} == {3}


def test_a_program_on_daces_header_links_to_the_library(plait):
    sdfg = files_of("broadcasts", "simplified", "1").sdfg
    library, runtime = shared_library(plait, sdfg, "c"), ask_dace(plait, "1", ["headers", sdfg]).split()[-1]
    main = """#include "include/broadcasts.h"
    int main() {
        float a[] = {1, 2}, b[] = {10, 20, 30}, c[] = {2, 3}, y[6];
        broadcastsHandle_t handle = __dace_init_broadcasts(2, 3, 1);
        __program_broadcasts(handle, y, a, b, c, 2, 3, 1, 0.5f);
        return __dace_exit_broadcasts(handle) || y[0] != 21.5f || y[5] != 95.5f;
    }\n"""
    command = [require_tool("c++"), f"-I{runtime}", plait.write(main, "caller.cpp"), library, "-o", "caller"]
    succeeded(shell(*command, cwd=plait.folder))
    succeeded(shell("./caller", cwd=plait.folder))


def test_the_header_serves_cpp(plait):
    header = built(plait, GATHER) / "f.h"
    succeeded(shell(require_tool("c++"), "-x", "c++", "-pedantic", *WARNINGS, "-fsyntax-only", header))
