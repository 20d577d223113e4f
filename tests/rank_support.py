"""What a collective must give, by NumPy, and small programs for tests of the command's ranks."""

import re

import numpy as np

from conftest import ROOT

LIBRARY = ROOT / "lib" / "collectives.plait"
ALGORITHMS = dict(re.findall(r"^collective (\w+)\(.*?\):\s+(\w+)", LIBRARY.read_text(), re.M))
SPLITTING = ("reducescatter", "scatter", "alltoall")
ROOTED = ("broadcast", "reduce", "gather", "scatter")
REDUCERS = {"sum": np.add, "product": np.multiply, "min": np.minimum, "max": np.maximum}

SHIFTED_SUM = """
fn shifted(x: f32[B, C], shift: replicated f32[C]) -> (total: replicated f32[B, C], own: f32[B, C]) {
    own[b, c] = x[b, c] * shift[c]
    all = all_reduce(own)
    total[b, c] = all[b, c] + shift[c]
}
"""


def input_for(kind, ranks, count, trailing=(), dtype=np.int32):
    shape = (ranks, count * (ranks if kind in SPLITTING else 1), *trailing)
    return np.random.default_rng(ranks + count).integers(-(2**20), 2**20, shape).astype(dtype)


def expected(kind, given, op="sum", root=0):
    """A rank that gets no result has zeros."""
    ranks = len(given)
    if kind == "alltoall":
        return np.stack([np.concatenate([np.split(own, ranks)[to] for own in given]) for to in range(ranks)])
    if kind in ("allgather", "gather"):
        whole = np.concatenate(given)
    elif kind in ("broadcast", "scatter"):
        whole = given[root]
    else:
        whole = REDUCERS[op].reduce(given, dtype=given.dtype)
    if kind in SPLITTING:
        return np.stack(np.split(whole, ranks))
    only_root = kind in ("reduce", "gather")
    return np.stack([np.zeros_like(whole) if only_root and to != root else whole for to in range(ranks)])


def stored(path):
    with np.load(path) as arrays:
        return dict(arrays)


def run_collective(plait, given, *arguments):
    plait.ok("run", *arguments, "-i", plait.save({"input": given}), "-o", "out.npz")
    (output,) = (arrays := stored(plait.folder / "out.npz")).values()
    assert list(arrays) == ["output"]
    return output


def assert_same(got, wanted, what=""):
    assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), what
    np.testing.assert_array_equal(got, wanted, err_msg=str(what))
