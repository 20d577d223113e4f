"""Uses an installed package, for check_wheel.sh: alone and by its command, or with `numpy` or `torch`."""

import importlib.metadata
import importlib.util
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DOUBLE = "fn double(x: f32[N]) -> (y: f32[N]) { y = 2 * x }"
HALF_A_GATHER = """from msccl.language.collectives import *
from msccl.topologies import ring

with MSCCLProgram("half", ring(2), AllGather(2, 1, True), 1):
    chunk(0, Buffer.input, 0).copy(1, Buffer.output, 0)
    XML()
"""


def run(*command: object, status: int = 0) -> "subprocess.CompletedProcess[str]":
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    assert done.returncode == status, f"{command} gave {done.returncode}:\n{done.stderr}"
    return done


def check_files() -> None:
    import plait

    assert plait.__file__.startswith(sys.prefix), plait.__file__
    assert plait.__version__ == importlib.metadata.version("plait")
    files = {str(file) for file in importlib.metadata.files("plait") or []}
    sources = {
        f"plait/{path.relative_to(ROOT / 'python/plait')}" for path in ROOT.glob("python/plait/**/*.py")
    }
    assert {"plait/py.typed", "plait/_native.pyi", *sources} <= files
    outside = {
        file for file in files if not file.startswith(("plait/", f"plait-{plait.__version__}.dist-info/"))
    }
    assert outside == {"../../../bin/plait"}, outside
    assert not any(map(importlib.util.find_spec, ["msccl", "hcclang", "mhc", "numpy", "torch"]))
    assert "libplait" not in run("ldd", plait._native.__file__).stdout
    assert plait.compile(DOUBLE).__name__ == "double"


def check_msccl(folder: Path) -> None:
    assert 'coll="allreduce"' in run(sys.executable, ROOT / "examples/ring_allreduce.py", 4).stdout
    (folder / "wrong.py").write_text(HALF_A_GATHER)
    done = run(sys.executable, "-m", "plait.msccl", folder / "wrong.py", status=1)
    assert not done.stdout and "wrong.py:4" in done.stderr


def check_command(folder: Path) -> None:
    assert shutil.which("plait") == str(Path(sys.prefix) / "bin/plait")
    source = folder / "norm.plait"
    source.write_text("import mhc\nfn f(x: f32[B, 8], w: f32[8]) -> (y: f32[B, 8]) { y = rmsnorm(x, w) }")
    ring = [shutil.copy(ROOT / "lib/collectives.plait", folder), "-e", "ring_allreduce", "-n", 2]
    assert "cpu" in run("plait", "targets").stdout
    assert run("plait", "check", *ring).stdout.startswith("ok")
    assert run("plait", "sim", *ring).stdout
    assert "d_w" in run("plait", "run", source, "--grad").stdout
    assert "y" in run("plait", "run", ROOT / "examples/combine.plait", "-e", "combine", "-n", 2).stdout
    run("plait", "bench", source, "--check")
    assert run("plait", "explain", source).stdout and run("plait", "opt", source).stdout
    assert "tune" in run("plait", "tune", "--help").stdout
    run("plait", "build", source, "--target", "c", "-o", folder / "built")
    run("cc", *folder.glob("built/*.c"), "-lm", "-o", folder / "sample")
    assert run(folder / "sample").stdout


def check_numpy() -> None:
    import numpy as np

    import plait

    assert plait.compile(DOUBLE)(np.arange(3, dtype=np.float32)).tolist() == [0, 2, 4]


def check_torch() -> None:
    """Nothing here imports Plait: PyTorch has only the entry points to go by."""
    import torch
    import torch.distributed as dist

    x = torch.arange(3.0)
    assert torch.compile(lambda x: 2 * x + 1, backend="plait", options={"strict": True})(x).tolist() == [
        1,
        3,
        5,
    ]
    with tempfile.TemporaryDirectory() as folder:
        dist.init_process_group("plait", init_method=f"file://{folder}/store", rank=0, world_size=1)
        dist.all_reduce(x)
        assert dist.get_backend() == "plait" and x.tolist() == [0, 1, 2]
        dist.destroy_process_group()
    assert not Path(str(sys.modules["plait"].__file__)).is_relative_to(ROOT)


def main() -> None:
    if len(sys.argv) > 1:
        {"numpy": check_numpy, "torch": check_torch}[sys.argv[1]]()
        return
    check_files()
    with tempfile.TemporaryDirectory() as folder:
        check_msccl(Path(folder))
        check_command(Path(folder))


if __name__ == "__main__":
    main()
