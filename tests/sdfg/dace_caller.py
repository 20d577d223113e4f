"""Runs in a Python that has DaCe, and has DaCe itself use what Plait built. See test_drop_in.py."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import dace
import numpy as np
from dace.codegen.compiled_sdfg import CompiledSDFG, ReloadableDLL

PACKAGE = Path(dace.__file__).parent


def loaded(sdfg, library):
    """DaCe opens a library through a stub of its own, which it would have built beside it."""
    stub = Path("stub.so").resolve()
    if not stub.exists():
        source = PACKAGE / "codegen" / "tools" / "dacestub.cpp"
        subprocess.run(["c++", "-shared", "-fPIC", "-fopenmp", source, "-o", stub], check=True)
    shutil.copy(stub, library.with_name(f"libdacestub_{sdfg.name}.so"))
    dll = ReloadableDLL(str(library), sdfg.name) if dace.__version__ < "2" else ReloadableDLL(library)
    return CompiledSDFG(sdfg, dll, sdfg.arg_names)


def laid_out(array, data, symbols):
    if not array.ndim:
        return array[()]
    strides = [int(dace.symbolic.evaluate(stride, symbols)) * array.itemsize for stride in data.strides]
    memory = np.zeros(int(dace.symbolic.evaluate(data.total_size, symbols)), array.dtype)
    view = np.ndarray(array.shape, array.dtype, memory, strides=strides)
    view[...] = array
    return view


def call(path, library, inputs):
    """Leaves NAME.npz, and NAME.timers.json with what DaCe reads of its report."""
    sdfg = dace.SDFG.from_file(path)
    with np.load(inputs) as stored:
        symbols = {name: array[()] for name, array in stored.items() if name not in sdfg.arrays}
        given = {name: laid_out(stored[name], sdfg.arrays[name], symbols) for name in stored.keys() - symbols}
    program = loaded(sdfg, Path(library))
    program.initialize(**given, **symbols)
    lent = {storage: np.empty(size, np.uint8) for storage, size in program.get_workspace_sizes().items()}
    for storage, memory in lent.items():
        program.set_workspace(storage, memory)
    results = program(**given, **symbols)
    program.finalize()
    names = sorted(name for name in sdfg.arrays if name.startswith("__return"))
    np.savez(f"{sdfg.name}.npz", **given, **dict(zip(names, results if len(names) > 1 else [results])))
    if sdfg.instrument == dace.InstrumentationType.Timer:
        report = sdfg.get_latest_report()
        events = {event.name: event.additional_info["count"] for event in report.events}
        Path(f"{sdfg.name}.timers.json").write_text(
            json.dumps({"counts": events, "table": report.as_csv()[0]})
        )


def write_headers(path):
    """Leaves DaCe's header and sample in include/ and sample/, and prints the folder of its own headers."""
    for code in dace.SDFG.from_file(path).generate_code():
        if not code.linkable:
            folder = Path("include" if code.language == "h" else "sample")
            folder.mkdir(exist_ok=True)
            (folder / f"{code.name}.{code.language}").write_text(code.clean_code)
    print(PACKAGE / "runtime" / "include")


def print_signatures(*paths):
    signatures = {}
    for path in paths:
        sdfg = dace.SDFG.from_file(path)
        sdfg.expand_library_nodes()
        signatures[path] = {"init": sdfg.init_signature(), "program": sdfg.signature()}
    print(json.dumps(signatures))


if __name__ == "__main__":
    dace.Config.set("compiler", "allow_view_arguments", value=True)
    for job, *arguments in json.loads(sys.argv[1]):
        {"call": call, "headers": write_headers, "signatures": print_signatures}[job](*arguments)
