"""DaCe's side of bench/sdfg.py. It runs in a Python that has DaCe, and prints one line of JSON.

sdfg_dace.py version
sdfg_dace.py generate ROUNDS FILE...           the least processor time of generate_code() for each
sdfg_dace.py build default|auto FILE FOLDER    compiles it there
"""

import json
import sys
import time

import dace
import networkx
from dace.libraries.blas.environments import OpenBLAS
from dace.transformation.auto.auto_optimize import auto_optimize


def keep_start_among_dominators() -> None:
    """NetworkX 3.6 leaves the start out of this mapping, and DaCe 2.0.0a6 looks it up."""
    dominators = networkx.immediate_dominators
    networkx.immediate_dominators = lambda graph, start: {start: start, **dominators(graph, start)}


def generation_seconds(path: str, rounds: int) -> float:
    sdfg = dace.SDFG.from_file(path)
    times = []
    for _ in range(rounds + 1):  # the first call imports modules and fills caches
        start = time.process_time()
        sdfg.generate_code()
        times.append(time.process_time() - start)
    return min(times)


def build(variant: str, path: str, folder: str) -> str:
    # DaCe's own default is to expand products into loops; here both variants get the BLAS that Plait has.
    dace.Config.set("library", "blas", "default_implementation", value="OpenBLAS")
    OpenBLAS.headers = [name for name in OpenBLAS.headers if name != "lapacke.h"]  # no kernel calls LAPACK
    sdfg = dace.SDFG.from_file(path)
    if variant == "auto":
        auto_optimize(sdfg, dace.DeviceType.CPU, find_fast_library_fn=lambda _: ["OpenBLAS"])
    sdfg.build_folder = folder
    sdfg.compile(return_program_handle=False)
    return str(sdfg.name)


def main(job: str, *words: str) -> object:
    if dace.__version__.startswith("2.0.0a"):
        keep_start_among_dominators()
    if job == "generate":
        return [generation_seconds(path, int(words[0])) for path in words[1:]]
    return build(*words) if job == "build" else dace.__version__


if __name__ == "__main__":
    print(f"\n{json.dumps(main(*sys.argv[1:]))}")
