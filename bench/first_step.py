"""Prints the seconds from source to first gradients. costs.py runs it in a fresh process for each peer."""

import sys
import time

import torch
import torch._dynamo
import torch._inductor.compile_fx  # torch.compile would import these late, and imports are not to count

from cases import mhc
from libplait import Module, function
from speed import require_vector_code

CASE = mhc(512, 4, 1024)


def with_plait() -> tuple[float, float]:
    """The whole time, and that of Plait's own passes."""
    inputs = CASE.training_inputs()
    function("compile")  # loads the library
    start = time.perf_counter()
    module = Module(CASE.source, CASE.entry, inputs, gradients=True)
    module.runner(module.allocate(inputs))()
    return time.perf_counter() - start, module.own_seconds()


def with_torch(form: int) -> float:
    inputs = CASE.training_inputs()
    start = time.perf_counter()
    CASE.training_step(torch.compile(CASE.forms[form], dynamic=False), inputs)()
    seconds = time.perf_counter() - start
    require_vector_code()
    return seconds


if __name__ == "__main__":
    print(*(with_plait() if sys.argv[1] == "plait" else [with_torch(int(sys.argv[1]))]))
