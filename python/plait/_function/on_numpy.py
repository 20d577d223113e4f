"""Calls a program on NumPy arrays."""

from __future__ import annotations

import functools
import importlib
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._native import Argument
from ..errors import InputError, UnavailableError
from .program import Program, check_number

Array = Any  # NumPy's own annotations differ too much between its versions


@functools.cache
def numpy_dtype(name: str) -> np.dtype[Any]:
    if name != "bf16":
        return np.dtype(bool if name == "bool" else f"{name[0]}{int(name[1:]) // 8}")
    try:
        dtype: np.dtype[Any] = np.dtype(importlib.import_module("ml_dtypes").bfloat16)
    except ImportError:
        raise UnavailableError("NumPy has no bf16: install ml_dtypes, or pass torch tensors") from None
    return dtype


def as_array(parameter: Argument, value: object) -> Array:
    if isinstance(value, np.ma.MaskedArray):
        raise TypeError(f"'{parameter.name}' is a masked array, whose mask Plait would ignore")
    if isinstance(value, np.ndarray):
        return np.asarray(value)
    number = value.item() if isinstance(value, np.generic) else value
    check_number(parameter, number)
    return np.array(number, numpy_dtype(parameter.dtype))


def _exportable(parameter: Argument, array: Array) -> Array:
    """The buffer protocol has no bf16, so such an array goes as its bits."""
    if (parameter.dtype == "bf16") != (array.dtype.name == "bfloat16"):
        raise InputError(f"'{parameter.name}' has type {array.dtype}, but {parameter.dtype} is wanted")
    return array.view(np.uint16) if parameter.dtype == "bf16" else array


def plain_copy(array: Array) -> Array:
    return np.array(array, array.dtype.newbyteorder("="), order="C")


def call(program: Program, arguments: Sequence[Any]) -> list[Array]:
    inputs = list(arguments)
    for at, parameter in enumerate(program.parameters):
        if type(inputs[at]) is not np.ndarray:
            inputs[at] = as_array(parameter, inputs[at])
        if parameter.dtype == "bf16" or inputs[at].dtype.kind == "V":
            inputs[at] = _exportable(parameter, inputs[at])
    code, shapes = program.plan(tuple([each.shape for each in inputs]), ())
    arrays, results = inputs.copy(), []
    for number in code.made:
        dtype = code.arguments[number].dtype
        results.append(np.empty(shapes[number], numpy_dtype(dtype)))
        arrays.append(results[-1].view(np.uint16) if dtype == "bf16" else results[-1])
    torch = sys.modules.get("torch")
    threads = 0 if torch is None else torch.get_num_threads()
    while (odd := code.forward(threads, *arrays)) is not None:
        arrays[odd] = plain_copy(arrays[odd])
    for at in program.updated:
        if arrays[at] is not inputs[at]:
            inputs[at][...] = arrays[at]
    return results
