"""`plait build --target mpi`: the programs are compiled and run."""

import random
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from conftest import BUILD, ROOT
from mpi_support import found_mpis, succeeded

sys.path.insert(0, str(ROOT / "tests" / "prover"))
from xml_schedules import algo, gpu, random_schedule, step, tb, text  # noqa: E402

LIBRARY = ROOT / "lib" / "collectives.plait"
ALGORITHMS = re.findall(r"^collective (\w+)", LIBRARY.read_text(), re.MULTILINE)
SCAN = """
collective exclusive_scan: custom(inputs = 1, outputs = 1, given = rank < ranks - 1) {
    for rank in 1..ranks {
        expect(chunk(rank, output, 0), [chunk(before, input, 0) for before in 0..rank])
        sum = chunk(rank - 1, input, 0).copy(rank, output, 0)
        if rank > 1 { sum.reduce(chunk(rank - 1, output, 0)) }
    }
}
"""

# A send is then over only once its receive has begun, as if MPI had no buffers at all.
UNBUFFERED = "-DMPI_Isend=MPI_Issend"


@pytest.fixture
def one_mpi():
    """Open MPI if it is there, since it yields when ranks outnumber cores."""
    mpis = sorted(found_mpis(BUILD), key=lambda mpi: not mpi.is_open_mpi)
    return mpis[0] if mpis else pytest.skip("needs Open MPI or MPICH")


def build(plait, name, source, *flags):
    plait.ok("build", plait.write(source), *flags, "--target", "mpi", "-o", name)
    return plait.folder / name


def run_samples(mpi, ranks, folders, *counts, flags=()):
    """All in one job, since starting it takes longer than they do."""
    sources = []
    for number, folder in enumerate(folders):
        [function] = folder.glob("*_mpi.c")
        renames = {function.name.replace("_mpi.c", "_run"): f"run_{number}", "main": f"sample_{number}"}
        head = "#include <mpi.h>\n" + "".join(f"#define {old} {new}\n" for old, new in renames.items())
        head += "#define MPI_Init(argc, argv) (void)0\n#define MPI_Finalize() (void)0\n"
        for path in (function, folder / "main.c"):
            sources.append(path.with_suffix(".renamed.c"))
            sources[-1].write_text(f'{head}#include "{path.name}"\n')
    numbers = range(len(folders))
    driver = folders[0] / "driver.c"
    driver.write_text(
        "#include <mpi.h>\n"
        + "".join(f"int sample_{number}(int, char **);\n" for number in numbers)
        + "int main(int argc, char **argv) {\nint status = MPI_Init(&argc, &argv);\n"
        + "".join(f"status |= sample_{number}(argc, argv);\n" for number in numbers)
        + "MPI_Finalize();\nreturn status;\n}\n"
    )
    done = mpi.ok(ranks, mpi.compile([driver, *sources], folders[0] / "samples", UNBUFFERED, *flags), *counts)
    assert done.stdout == "".join(f"count {count}: ok\n" for count in counts) * len(folders)


def test_it_builds_with_cmake_and_runs(plait, mpi):
    flags = ["-e", "ring_allreduce", "-n", 3, "--target", "mpi", "-o", "ring"]
    files = ["ring_allreduce_mpi.h", "ring_allreduce_mpi.c", "main.c", "CMakeLists.txt"]
    assert plait.json("build", LIBRARY, *flags)["files"] == files
    folder = plait.folder / "ring"
    for words in (
        ["-S", folder, "-B", folder / "b", f"-DMPI_C_COMPILER={mpi.mpicc}"],
        ["--build", folder / "b"],
    ):
        succeeded(subprocess.run(["cmake", *words], capture_output=True, text=True))
    assert mpi.ok(3, folder / "b" / "ring_allreduce_sample").stdout.count(": ok\n") == 3
    done = mpi.run(2, folder / "b" / "ring_allreduce_sample")
    assert done.returncode == 2 and "this needs 3 ranks, not 2" in done.stderr


@pytest.mark.parametrize("ranks, in_place", [(4, "true"), (6, "false")])
def test_every_library_algorithm(plait, one_mpi, ranks, in_place):
    folders = []
    for name in ALGORITHMS:
        root = ["--root", 2] if re.search("_(broadcast|reduce|gather|scatter)$", name) else []
        folders.append(build(plait, name, LIBRARY, "-e", name, "-n", ranks, f"-Dinplace={in_place}", *root))
    run_samples(one_mpi, ranks, folders, 0, 1, 48, 1001, 9600)


@pytest.mark.parametrize("ranks", [4, 8, "other"])
def test_every_valid_file(plait, one_mpi, corpus, ranks):
    sizes = {
        path: int(ElementTree.parse(path).getroot().get("ngpus"))
        for path in sorted(corpus.glob("valid/*.xml"))
    }
    for size in {ranks} if ranks != "other" else set(sizes.values()) - {4, 8}:
        paths = [path for path in sizes if sizes[path] == size]
        run_samples(one_mpi, size, [build(plait, path.stem, path) for path in paths], 5, 2304)


def test_random_schedules(plait, one_mpi):
    folders = []
    for seed in range(1000):
        schedule = random_schedule(random.Random(seed))
        arguments = ["build", plait.write(text(schedule), "random.xml"), "--target", "mpi", "-o", seed]
        if schedule.get("ngpus") == "3" and plait(*arguments).returncode == 0:
            folders.append(plait.folder / str(seed))
        if len(folders) == 20:
            break
    assert len(folders) == 20
    run_samples(one_mpi, 3, folders, 1, 3000)


def test_a_call_that_is_longer_than_an_int_takes_rounds(plait, mpi):
    names = ["ring_allreduce", "ring_reducescatter", "bruck_alltoall", "ring_allgather"]
    folders = [build(plait, name, LIBRARY, "-e", name, "-n", 2) for name in names]
    run_samples(
        mpi, 2, [*folders, build(plait, "scan", SCAN, "-n", 2)], 6, 13, 24, flags=["-DLONGEST_CHUNK=3"]
    )


@pytest.mark.parametrize("in_place", ["true", "false"])
def test_other_datatypes_and_operations(plait, mpi, in_place):
    source = LIBRARY.read_text().replace("collective ring_allreduce", "collective ring")
    folder = build(plait, "ring", source, "-e", "ring", "-n", 3, f"-Dinplace={in_place}")
    sources = [Path(__file__).with_name("odd_calls.c"), folder / "ring_mpi.c"]
    mpi.ok(3, mpi.compile(sources, folder / "odd", f"-I{folder}", UNBUFFERED))


@pytest.mark.parametrize(
    "source, flags", [(SCAN, []), (LIBRARY, ["-e", "ring_allreduce"])], ids=["custom", "standard"]
)
def test_the_sample_notices_a_wrong_result(plait, one_mpi, source, flags):
    folder = build(plait, "made", source, *flags, "-n", 3)
    run_samples(one_mpi, 3, [folder], 7)
    [function] = folder.glob("*_mpi.c")
    function.write_text(re.sub(r"(?m)^    REDUCE\(", "    COPY(", function.read_text(), count=1))
    done = one_mpi.run(3, one_mpi.compile([function, folder / "main.c"], folder / "wrong"), 7)
    assert done.returncode == 1 and "elements are wrong" in done.stdout


def swap(**attributes):
    ends = [
        gpu(tb(step("s", "i0"), step("r", dst="o0"), send=peer, recv=peer, chan=attributes.get("chan", 0)))
        for peer in (1, 0)
    ]
    return text(algo(*ends, name=attributes.get("name", "swap")))


def test_names_stay_text(plait, one_mpi):
    names = ["../*/ ??/\n#error \\", "mpi", "main", "MPI", "@ranks@ ${x}", "9é", ""]
    folders = [build(plait, f"out{at}", swap(name=name)) for at, name in enumerate(names)]
    assert all(len(list(folder.iterdir())) == 4 for folder in folders)
    run_samples(one_mpi, 2, folders, 3)


def test_the_output_repeats(plait):
    one, other = (build(plait, name, LIBRARY, "-e", "bruck_alltoall", "-n", 7) for name in "ab")
    assert all(path.read_bytes() == (other / path.name).read_bytes() for path in one.iterdir())


@pytest.mark.parametrize(
    "source, flags, status, words",
    [
        (swap(chan=40000), [], 1, "tags, which end at 32767"),
        (swap().replace('type="s"', 'type="cpy"'), [], 1, "error:"),
        (text(algo(gpu(), gpu(), chunks=1 << 21)), [], 1, "takes at most 2097152"),
        ("fn f(x: f32[B]) -> (y: f32[B]) { y[b] = x[b] }", [], 2, "takes only collectives"),
    ],
    ids=["channel", "unsound", "chunks", "function"],
)
def test_refusals_write_nothing(plait, source, flags, status, words):
    assert words in plait.fails(
        "build", plait.write(source), *flags, "--target", "mpi", "-o", "out", status=status
    )
    assert not (plait.folder / "out").exists()
