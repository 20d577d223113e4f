"""Builds and calls a hand-scheduled mHC layer (n = 4) from the C file that PLAIT_BY_HAND names.

The file is not part of Plait. With sizes as long and arrays as float *, it defines
    forward(B, C, x, phi, alpha, bias, weight, out, saved)
    backward(B, C, x, phi, alpha, bias, weight, saved, d_out, d_x, d_phi, d_weight)
"""

import ctypes
import functools
import os
import shlex
import subprocess
from collections.abc import Callable

import torch

from cases import Case
from libplait import BUILD, Tensors

FLAGS = ["-O3", "-march=native", "-ffp-contract=fast", "-fopenmp", "-shared", "-fPIC", "-w"]
STREAMS, TILE, SAVED_PER_TOKEN = 4, 16, 25


@functools.cache
def library() -> ctypes.CDLL:
    path = BUILD / "bench" / "by_hand.so"
    compiler = shlex.split(os.environ.get("CC") or "cc")
    subprocess.run([*compiler, *FLAGS, os.environ["PLAIT_BY_HAND"], "-o", str(path), "-lm"], check=True)
    return ctypes.CDLL(str(path))


def covers(case: Case) -> bool:
    if not os.environ.get("PLAIT_BY_HAND") or case.entry != "mhc_layer":
        return False
    tokens, n, channels = case.shapes["x"]
    return n == STREAMS and tokens % TILE == 0 and channels % TILE == 0


def runner(case: Case, inputs: Tensors, training: bool) -> Callable[[], Tensors]:
    tokens, _, channels = case.shapes["x"]
    outputs = {"out": torch.zeros(case.shapes["x"])}
    if training:
        outputs |= {f"d_{name}": torch.zeros(case.shapes[name]) for name in ("x", "phi", "weight")}
    tensors = {**inputs, **outputs, "saved": torch.zeros(tokens, SAVED_PER_TOKEN)}

    def bind(name: str, *rest: str) -> Callable[[], object]:
        pointers = [ctypes.c_void_p(tensors[each].data_ptr()) for each in (*case.shapes, *rest)]
        return functools.partial(library()[name], ctypes.c_long(tokens), ctypes.c_long(channels), *pointers)

    calls = [bind("forward", "out", "saved")]
    if training:
        calls.append(bind("backward", "saved", "d_out", "d_x", "d_phi", "d_weight"))

    def run() -> Tensors:
        for call in calls:
            call()
        return tensors

    return run
