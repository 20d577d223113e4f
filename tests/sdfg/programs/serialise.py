"""Writes NAME.FORM.sdfgz, NAME.in.npz and NAME.out.npz of the cases, and DaCe's C signature of each SDFG."""

import argparse
import importlib
import inspect
import json
import sys
import traceback
import warnings
import zlib
from pathlib import Path

import dace
import numpy as np
from dace.transformation.auto.auto_optimize import auto_optimize

from cases import CASES, as_plain_python


def random_array(random, shape, dtype):
    if dtype.kind == "f":
        return random.uniform(-1, 1, shape)
    if dtype.kind == "b":
        return random.integers(0, 2, shape)
    return random.integers(0 if dtype.kind == "u" else -100, 100, shape)


def inputs_of(name, sdfg, symbols):
    random = np.random.default_rng(zlib.crc32(name.encode()))
    arrays = {}
    for key, data in sorted(sdfg.arrays.items()):
        if data.transient or key.startswith("__return"):
            continue
        extents = () if isinstance(data, dace.data.Scalar) else data.shape
        shape = tuple(int(dace.symbolic.evaluate(extent, symbols)) for extent in extents)
        dtype, special = data.dtype.as_numpy_dtype(), CASES[name].inputs.get(key)
        values = special(random, shape, symbols) if special else random_array(random, shape, dtype)
        arrays[key] = np.broadcast_to(values, shape).astype(dtype, order="C")
    return arrays


def outputs_of(name, sdfg, inputs, symbols):
    reference = CASES[name].reference or as_plain_python(CASES[name].program, symbols)
    outputs = {key: array.copy() for key, array in inputs.items() if array.ndim}
    known = {**symbols, **{key: array[()] for key, array in inputs.items()}, **outputs}
    results = reference(**{key: known[key] for key in inspect.signature(reference).parameters})
    keys = sorted(key for key in sdfg.arrays if key.startswith("__return"))
    for key, result in zip(keys, results if isinstance(results, tuple) else [results]):
        outputs[key] = np.atleast_1d(result).astype(sdfg.arrays[key].dtype.as_numpy_dtype(), order="C")
    return outputs


def save_arrays(name, sdfg, sizes, folder):
    symbols = {**sizes, **CASES[name].symbols}
    inputs = inputs_of(name, sdfg, symbols)
    needed = sdfg.free_symbols | {str(s) for key in inputs for s in sdfg.arrays[key].free_symbols}
    values = {key: sdfg.symbols.get(key, dace.int32).type(symbols[key]) for key in needed}
    np.savez(folder / f"{name}.in.npz", **inputs, **values)
    np.savez(folder / f"{name}.out.npz", **outputs_of(name, sdfg, inputs, symbols))


def signatures_of(sdfg):
    """As in the generated code, which is printed after expansion. The SDFG is spoiled."""
    sdfg.expand_library_nodes()
    return {"init": sdfg.init_signature(), "program": sdfg.signature()}


def save(name, form, sizes, folder):
    sdfg = CASES[name].sdfg(simplify=form != "raw")
    sdfg.name = name
    if form == "simplified":
        save_arrays(name, sdfg, sizes, folder)
    if form == "optimised":
        auto_optimize(sdfg, dace.DeviceType.CPU)
    sdfg.save(str(folder / f"{name}.{form}.sdfgz"), hash=False, compress=True)
    (folder / f"{name}.{form}.json").write_text(json.dumps(signatures_of(sdfg)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("files", nargs="+", metavar="NAME.FORM")
    parser.add_argument("--sizes", type=int, nargs=3, default=[37, 11, 6], metavar=("N", "M", "K"))
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for path in sorted(Path(__file__).parent.glob("*.py")):
        if path.name != Path(__file__).name:
            importlib.import_module(path.stem)
    failed = False
    for file in options.files:
        try:
            save(*file.split("."), dict(zip("NMK", options.sizes)), options.folder)
        except Exception:
            print(f"{file}: {traceback.format_exc()}", file=sys.stderr)
            failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
