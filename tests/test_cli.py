"""The command: its options, its handling of arrays and sizes, its reports and its exit statuses."""

import json
import os
import re
import subprocess

import numpy as np
import pytest

from conftest import BUILD, ROOT, require_tool

MHC = ROOT / "lib" / "mhc.plait"
SCALE = """
fn scale(x: f32[B, C], w: f32[C], by = 1.0) -> (y: f32[B, C]) {
    y[b, c] = x[b, c] * w[c] * by
}
"""
NORM = """
fn norm(x: f32[B, C]) -> (y: f32[B, C]) {
    y = x
    repeat 3 {
        total[b] = sum[c](y[b, c] * y[b, c])
        y[b, c] = y[b, c] / sqrt(total[b] + 1)
    }
}
"""
TWO = SCALE + "fn twice(v: f32[N]) -> (u: f32[N]) { u[i] = 2 * v[i] }\n"
COMMANDS = ("run", "build", "check", "sim", "bench", "tune", "opt", "explain", "targets")


def identity(declaration):
    return f"fn same(x: {declaration}) -> (y: {declaration}) {{ y = x }}"


def scale_inputs(rows=2, columns=3):
    x = np.arange(rows * columns, dtype=np.float32).reshape(rows, columns)
    return {"x": x, "w": np.arange(1, columns + 1, dtype=np.float32)}


# ---- Usage ----


def test_help_and_version(plait):
    assert re.fullmatch(r"plait \d+\.\d+\.\d+\n", plait.ok("--version").stdout)
    overview = plait.ok("--help").stdout
    for command in COMMANDS:
        assert f"\n  {command} " in overview
        assert f"Examples:\n  plait {command}" in plait.ok(command, "--help").stdout


def test_the_manual_has_every_option(plait):
    manual = (ROOT / "docs" / "command.md").read_text()
    for command in COMMANDS:
        for letter, name in re.findall(r"^  (-\w)?,? +(--[\w-]+)", plait.ok(command, "--help").stdout, re.M):
            assert name in manual or (letter and f"{letter} " in manual), name


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "no command"),
        ("frobnicate", "no command 'frobnicate'"),
        ("run", "no file"),
        ("run f.plait g.plait", "'g.plait' is one word too many"),
        ("run f.plait --fast", "no option '--fast'"),
        ("check f.plait --dot", "`plait check` has no option '--dot'"),
        ("run f.plait -e", "-e needs a value"),
        ("run f.plait -o --grad", "-o needs a value"),
        ("run f.plait --grad=yes", "takes no value"),
        ("run f.plait -D C", "NAME=VALUE"),
        ("run f.plait --threads 0", "from 1 to 1024"),
        ("run f.plait --threads 2x", "not '2x'"),
        ("run f.plait --seed -1", "not '-1'"),
        ("run f.plait --target gpu", "no target 'gpu'; the targets are"),
        ("run f.plait --machine z80", "no machine 'z80'"),
        ("run f.plait --dump-after nothing", "no pass 'nothing'"),
        ("opt f.plait -p simplify,nothing", "no pass 'nothing'"),
        ("opt f.plait -p simplify --until simplify", "not both"),
        ("build f.plait", "-o DIR"),
        ("build f.plait --target interp -o out", "no files"),
    ],
)
def test_wrong_usage(plait, words, message):
    plait.write(SCALE, "f.plait")
    assert message in plait.fails(*words.split(), status=2)


@pytest.mark.parametrize("name", ["gemm.sdfg", "gemm.sdfgz"])
def test_a_file_named_as_an_sdfg_is_not_taken_for_the_language(plait, name):
    assert re.match(rf".*{name}.*: error: .*JSON", plait.fails("run", plait.write("gemm", name)))


def test_a_failed_write_to_stdout_is_an_error(plait):
    with open("/dev/full", "w") as full:
        assert "standard output" in plait.fails("opt", plait.write(SCALE), stdout=full, status=3)


def test_a_failure_is_json_too(plait):
    done = plait(
        "run", plait.write("fn f(x: f32[B]) -> (y: f32[B]) {\n  y[b] = z[b]\n}", "f.plait"), "--json"
    )
    result = json.loads(done.stdout)
    assert done.returncode == 1 and result["ok"] is False
    assert (result["error"]["status"], result["error"]["line"], result["error"]["column"]) == (1, 2, 10)
    assert "f.plait:2:10: error: " in done.stderr and "y[b] = z[b]" in done.stderr
    odd_name = json.loads(plait("check", os.fsdecode(b"caf\xe9.plait"), "--json").stdout)
    assert odd_name["error"]["path"] == "caf?.plait"


# ---- Arrays and sizes ----


def test_run_gives_results_and_gradients(plait, target):
    given = {**scale_inputs(), "d_y": np.full((2, 3), 2, np.float32)}
    got = plait.run(SCALE, given, target=target, grad=True, defines={"by": 0.5})
    assert sorted(got) == ["d_w", "d_x", "y"]
    np.testing.assert_array_equal(got["y"], given["x"] * given["w"] / 2)
    np.testing.assert_array_equal(got["d_x"], np.tile(given["w"], (2, 1)))
    np.testing.assert_array_equal(got["d_w"], given["x"].sum(0))


def test_saved_values_stay_out_of_files(plait):
    assert sorted(plait.run(NORM, grad=True)) == ["d_x", "y"]


def test_no_rows(plait, target):
    given = {**scale_inputs(rows=0), "d_y": np.zeros((0, 3), np.float32)}
    got = plait.run(SCALE, given, target=target, grad=True)
    assert got["y"].shape == (0, 3) and got["d_w"].tolist() == [0, 0, 0]


def test_only_a_new_inner_size_compiles_again(plait, tmp_path):
    def from_cache(rows, columns):
        arguments = plait.arguments(source, scale_inputs(rows, columns), target="c")
        return plait.json("run", *arguments, env={"PLAIT_CACHE_DIR": tmp_path / "own"})["from_cache"]

    source = plait.write(SCALE)
    assert [from_cache(2, 3), from_cache(50, 3), from_cache(2, 4)] == [False, True, False]


@pytest.mark.parametrize(
    ("extent", "length", "n"), [("n * (n + 2)", 24, 4), ("2 * n + 1", 1, 0), ("9 - n", 2, 7)]
)
def test_a_size_is_solved_for(plait, extent, length, n):
    source = f"fn f(x: f32[{extent}]) -> (y: f32[2, n]) {{ y[i, j] = 1 }}"
    assert plait.run(source, {"x": np.zeros(length, np.float32)})["y"].shape == (2, n)


def test_a_size_without_one_solution(plait):
    source = "fn f(x: f32[{}]) -> (y: f32[2, n]) {{ y[i, j] = 1 }}"
    x = {"x": np.zeros(25, np.float32)}
    assert "no value of n" in plait.run_fails(source.format("n * (n + 2)"), x)
    assert "-D n=" in plait.run_fails(source.format("n // 2"), x, status=2)
    assert plait.run(source.format("n // 2"), x, defines={"n": 51})["y"].shape == (2, 51)


def test_a_mismatch_shows_both_shapes_and_the_origin(plait):
    message = plait.run_fails(SCALE, {**scale_inputs(), "w": np.zeros(5, np.float32)})
    assert re.search(
        r":2:\d+: error: 'w' has shape \[5\], but f32\[C\] wants \[3\], as C = 3 from 'x'", message
    )
    assert "wants [2, 7], as C = 7 from -D" in plait.run_fails(SCALE, scale_inputs(), defines={"C": 7})
    assert "has 2 axes" in plait.run_fails(SCALE, {**scale_inputs(), "x": np.zeros(3, np.float32)})
    given = {**scale_inputs(), "d_y": np.zeros((9, 3), np.float32)}
    assert "'d_y' has shape [9, 3], but f32[B, C] wants [2, 3]" in plait.run_fails(SCALE, given, grad=True)


def test_missing_and_extra_arrays(plait):
    x, w = scale_inputs().values()
    assert re.search(r"'w' is missing from .*, which has x, W\n", plait.run_fails(SCALE, {"x": x, "W": w}))
    assert "'d_y' is missing" in plait.run_fails(SCALE, scale_inputs(), grad=True)
    done = plait.ok("run", *plait.arguments(SCALE, {**scale_inputs(), "title": np.array("a run")}))
    assert "note: 'title' is ignored" in done.stderr
    assert "the array 'w'" in plait.run_fails(SCALE, {"x": x, "w": np.array(["a", "b", "c"])})


@pytest.mark.parametrize(
    ("wanted", "given", "values"),
    [
        ("f32", np.float64, [0.5, -3]),
        ("bf16", np.float32, [0.5, -3]),
        ("i32", np.int64, [-(2**31), 2**31 - 1]),
        ("u8", np.int64, [0, 255]),
        ("i64", np.uint64, [0, 2**63 - 1]),
    ],
)
def test_a_safe_conversion_gets_a_note(plait, wanted, given, values):
    arguments = plait.arguments(identity(f"{wanted}[B]"), {"x": np.array(values, given)})
    assert re.search(
        rf"note: 'x' is converted from \w+ to {wanted}\n", plait.ok("run", *arguments, "-oy.npz").stderr
    )
    assert np.load(plait.folder / "y.npz")["y"].tolist() == values


@pytest.mark.parametrize(
    ("wanted", "array", "message"),
    [
        ("f32", np.array([1], np.int64), "has type i64, but f32 is wanted"),
        ("i32", np.array([1], np.float32), "has type f32, but i32 is wanted"),
        ("bool", np.array([1], np.uint8), "has type u8, but bool is wanted"),
        ("i32", np.array([1, 2**31], np.int64), "2147483648 does not fit the wanted i32"),
        ("u64", np.array([-1], np.int8), "-1 does not fit"),
        ("i64", np.array([2**64 - 1], np.uint64), "18446744073709551615 does not fit"),
    ],
)
def test_other_conversions_are_refused(plait, wanted, array, message):
    assert message in plait.run_fails(identity(f"{wanted}[B]"), {"x": array})


def test_random_inputs(plait):
    source = plait.write("""
        fn f(x: f32[B, C], w: f32[C, C], k: i32[B]) -> (y: f32[B, C], v: f32[C, C], j: i32[B]) {
            y = x
            v = w
            j = k
        }""")
    done = plait.ok("run", *plait.arguments(source))
    assert "note: using B = 64, C = 8" in done.stderr
    assert re.match(r"y +f32\[64, 8\] +min -\S+ +mean \S+ +max \S+\n", done.stdout)
    got = plait.run(source, defines={"C": 100})
    assert got["y"].std() == pytest.approx(1, rel=0.05) and got["v"].std() == pytest.approx(0.1, rel=0.05)
    assert set(got["j"]) == {0, 1}
    np.testing.assert_array_equal(plait.run(source, defines={"C": 100, "B": 64})["y"], got["y"])
    assert (plait.run(source, None, "--seed", 1, defines={"C": 100})["y"] != got["y"]).mean() > 0.99


def test_the_summary(plait):
    arguments = plait.arguments(identity("f64[B]"), {"x": np.array([1, 2, 6, np.nan, np.inf])})
    assert plait.ok("run", *arguments).stdout.split() == ["y", "f64[5]", "1", "2", "6", "nan", "inf"]
    assert plait.json("run", *arguments)["outputs"] == [
        {"name": "y", "type": "f64", "shape": [5], "min": 1, "mean": 3, "max": 6, "not_finite": 2}
    ]


@pytest.mark.parametrize("rows", [2**40, 2**62])
def test_arrays_too_large_for_the_machine(plait, rows):
    source = plait.write(plait.ok("opt", plait.write(SCALE), "-DC=1000").stdout)
    assert "memory" in plait.run_fails(source, defines={"B": rows}, status=3)


def test_a_failed_run_leaves_the_old_output(plait, target):
    source = "fn pick(table: f32[4], at: i64[B]) -> (y: f32[B]) { y[b] = table[at[b]] }"
    old = plait.write("old", "out.npz")
    given = {"table": np.zeros(4, np.float32), "at": np.array([0, 41])}
    assert re.search(r":1:\d+: error: .*41", plait.run_fails(source, given, "-o", old, target=target))
    assert old.read_text() == "old"


# ---- What this machine has ----


def test_only_running_native_code_needs_a_c_compiler(plait, tmp_path):
    env = {"CC": tmp_path / "no-such-cc", "PLAIT_CACHE_DIR": tmp_path / "own"}
    assert "no-such-cc" in plait.run_fails(SCALE, target="cpu", env=env, status=3)
    assert plait.run(SCALE, env=env)["y"].shape == (64, 8)
    assert plait.json("build", plait.write(SCALE), "-o", "out", env=env)["files"]
    runs = {target["name"]: target["runs_here"] for target in plait.json("targets", env=env)["targets"]}
    assert runs == {"interp": True, "c": False, "cpu": False, "msccl": False, "mpi": False}


def test_a_foreign_machine_is_built_for_but_not_run(plait):
    cpu = next(target for target in plait.json("targets")["targets"] if target["name"] == "cpu")
    assert [machine["runs_here"] for machine in cpu["machines"] if machine["default"]] == [True]
    foreign = next(machine["name"] for machine in cpu["machines"] if not machine["runs_here"])
    assert re.search(rf"{foreign} +this processor cannot run", plait.ok("targets").stdout)
    assert foreign in plait.run_fails(SCALE, None, "--machine", foreign, target="cpu", status=3)
    assert plait.json("build", plait.write(SCALE), "--machine", foreign, "-o", "out")["machine"] == foreign


# ---- The other commands ----


def test_check(plait):
    assert plait.ok("check", MHC).stdout == "ok\n"
    assert plait.json("check", plait.write(TWO), "-DN=3", "-Dby=2", "--grad")["verdict"] == "ok"
    assert "'M'" in plait.fails("check", plait.write(TWO), "-DM=3", status=2)
    second_is_wrong = plait.write(TWO.replace("2 * v[i]", "v[i, i]"))
    done = plait("check", second_is_wrong)
    assert (done.returncode, done.stdout) == (1, "malformed\n") and ":5:" in done.stderr
    assert plait.ok("check", second_is_wrong, "-e", "scale").stdout == "ok\n"


def test_build(plait):
    source = plait.write(SCALE)
    done = plait.ok("build", source, "--target", "c", "-o", "a/b")
    assert "left to run time: C;" in done.stderr
    written = {str(path.relative_to(plait.folder)) for path in (plait.folder / "a/b").iterdir()}
    assert set(done.stdout.split()) == written and "a/b/CMakeLists.txt" in written
    assert not plait.ok("build", source, "--target", "c", "-o", "pinned", "-DC=4").stderr


def test_a_failed_build_leaves_the_old_files(plait):
    source, folder = plait.write(SCALE), plait.folder / "out"
    *others, last = plait.json("build", source, "-o", folder, "-DC=4")["files"]
    before = {name: (folder / name).read_text() for name in others}
    (folder / last).unlink()
    (folder / last).mkdir()
    assert last in plait.fails("build", source, "-o", folder, "-DC=5")
    assert {path.name: path.read_text() for path in folder.iterdir() if path.is_file()} == before


def test_bench(plait):
    arguments = ["bench", plait.write(NORM), "--grad", "--check", "--repeat=3", "--threads=2", "--instrument"]
    result = plait.json(*arguments)
    assert [(check["name"], check["ok"]) for check in result["checks"]] == [("y", True), ("d_x", True)]
    for times in result["forward"], result["forward_backward"]:
        assert times["runs"] == 3 and 0 < times["best_seconds"] <= times["median_seconds"]
    assert {kernel["function"] for kernel in result["kernels"] if kernel["seconds"] > 0} == {
        "forward",
        "backward",
    }
    text = plait.ok(*arguments).stdout
    assert re.search(r"d_x +f32\[64, 8\] +\S+ +ok\n", text) and "forward + backward  best" in text
    assert all(kernel["name"] in text for kernel in result["kernels"])


def test_bench_fails_when_a_result_is_off(plait):
    """The interpreter sums floats in double precision, and so keeps the 1 that f32 loses."""
    source = "fn total(x: f32[B]) -> (y: f32) { y = sum[b](x[b]) }"
    given = {"x": np.array([1e8, 1, -1e8], np.float32)}
    done = plait("bench", *plait.arguments(source, given, "--check", target="c"))
    assert done.returncode == 1 and "WRONG" in done.stdout and "best" not in done.stdout


def test_opt_prints_ir_that_reads_back_and_runs(plait, target):
    source = plait.write(SCALE)
    graph = plait.ok("opt", source, "-p", "simplify,differentiate").stdout
    assert "backward" in graph and plait.ok("opt", plait.write(graph)).stdout == graph
    plan = plait.ok("opt", source, "--target", "c", "--grad", "--until", "lower-graph").stdout
    assert 'stage "lower-graph"' in plan
    given = {**scale_inputs(), "d_y": np.ones((2, 3), np.float32)}
    assert plait.run(graph, given, target=target)["d_w"].tolist() == [3, 5, 7]
    assert plait.run(plan, given, target="c")["d_w"].tolist() == [3, 5, 7]
    assert "takes a graph" in plait.fails("opt", plait.write(plan), "-p", "simplify", status=2)
    assert "for machine 'scalar'" in plait.fails(
        "build", plait.write(plan), "--machine=avx2", "-oout", status=2
    )


def test_ir_text_refuses_what_it_is_too_late_for(plait):
    plan = plait.write(plait.ok("opt", plait.write(SCALE), "--target=c", "--until=lower-graph").stdout)
    assert "already a plan" in plait.run_fails(plan, grad=True, target="c", status=2)
    assert "cannot be specialised" in plait.fails("opt", plan, "-DC=3", status=2)
    assert "no graph to draw" in plait.fails("explain", plan, "--target=c", "--dot", status=2)
    assert "-D gives 5" in plait.run_fails(plan, scale_inputs(), defines={"B": 5})


def test_dumps_and_times_go_to_stderr(plait):
    arguments = ["run", *plait.arguments(SCALE, scale_inputs(), target="c")]
    done = plait.ok(*arguments, "--dump-after=all", "--time-passes", "--json")
    steps = json.loads(done.stdout)["steps"]
    passes = [step["name"] for step in steps if step["kind"] == "pass"]
    assert re.findall(r'^stage "(.*)"', done.stderr, re.M) == passes
    assert set(passes) <= {each["name"] for each in plait.json("opt", "--list-passes")["passes"]}
    assert {step["kind"] for step in steps} == {"front end", "pass", "analysis", "build"}
    again = plait.ok(
        *arguments, "--dump-after=lower-graph", "--dump-after=differentiate", "--time-passes"
    ).stderr
    assert re.findall(r'^stage "(.*)"', again, re.M) == ["lower-graph"]
    assert re.search(r" ms +build +cache hit\n", again) and "nothing to dump after 'differentiate'" in again


def test_explain_shows_every_remark(plait):
    arguments = ["explain", MHC, "-e", "mhc_layer", "--grad", "-Dn=4", "-DC=64"]
    remarks, text = plait.json(*arguments)["remarks"], plait.ok(*arguments).stdout
    assert {"gradient", "fused", "schedule", "buffer"} <= {remark["topic"] for remark in remarks}
    halves = dict(zip(("forward", "backward"), text.split("\nbackward of mhc_layer\n"), strict=True))
    for remark in remarks:
        assert remark["text"] in halves[remark["function"]]
        if remark["topic"] == "fused" and remark["kernel"]:
            assert f"kernel {remark['kernel']}:" in halves[remark["function"]]


def test_explain_draws_what_graphviz_reads(plait):
    drawing = plait.ok("explain", plait.write(NORM), "--grad", "--dot").stdout
    assert 'label="repeat 3"' in drawing and "fillcolor" in drawing
    laid_out = subprocess.run(
        [require_tool("dot"), "-Tjson"], input=drawing, capture_output=True, text=True, check=True
    )
    nodes = [each for each in json.loads(laid_out.stdout)["objects"] if "nodes" not in each]
    assert not laid_out.stderr and {"forward.x", "backward.d_x"} <= {node["name"] for node in nodes}
    assert all("f32[" in node["label"] for node in nodes), "an edge names a tensor that has no box"


def build_example(plait, name, compiler, language):
    sanitizers = re.search(r"^PLAIT_SANITIZE:\w+=(.+)", (BUILD / "CMakeCache.txt").read_text(), re.M)
    program = plait.folder / name
    flags = ["-Wall", "-Wextra", "-Werror", f"-I{ROOT / 'include'}", f"-L{BUILD}", f"-Wl,-rpath,{BUILD}"]
    flags += [f"-fsanitize={sanitizers[1]}"] if sanitizers else []
    source = ROOT / "examples" / f"{name}.c"
    subprocess.run(
        [require_tool(compiler), *flags, "-x", language, source, "-lplait", "-o", program], check=True
    )
    return program


@pytest.mark.parametrize(("compiler", "language"), [("cc", "c"), ("c++", "c++")])
def test_the_example_of_the_c_api(plait, compiler, language):
    program = build_example(plait, "fit_line", compiler, language)
    printed = subprocess.run([program], env=plait.env, capture_output=True, text=True, check=True).stdout
    assert printed == "w = 2.000 -3.000 0.500, loss = 0.000000\n"


@pytest.mark.parametrize(("compiler", "language"), [("cc", "c"), ("c++", "c++")])
def test_the_example_of_a_collective(plait, compiler, language):
    program = build_example(plait, "ring_allreduce", compiler, language)
    xml = subprocess.run([program, "5", "rccl"], capture_output=True, text=True, check=True).stdout
    (proof,) = plait.json("check", plait.write(xml, "ring.xml"), "--runtime", "rccl")["proofs"]
    assert (proof["verdict"], proof["collective"], proof["ranks"]) == ("ok", "allreduce", 5)
