"""NumPy's part in calling an SDFG: results, and arrays that the library cannot take as they are."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from .._function.on_numpy import Array, numpy_dtype, plain_copy
from .._native import Argument
from ..errors import ArgumentError, InputError


def _strided_zeros(dtype: np.dtype[Any], shape: tuple[int, ...], strides: tuple[int, ...]) -> Array:
    elements = 0 if 0 in shape else 1 + sum((extent - 1) * stride for extent, stride in zip(shape, strides))
    return np.ndarray(
        shape, dtype, np.zeros(elements, dtype), strides=[each * dtype.itemsize for each in strides]
    )


def result_maker(argument: Argument) -> Callable[..., Array]:
    dtype = numpy_dtype("u16" if argument.dtype == "bf16" else argument.dtype)
    return (
        functools.partial(_strided_zeros, dtype)
        if argument.has_strides
        else functools.partial(np.zeros, dtype=dtype)
    )


def as_declared(argument: Argument, result: Any) -> Any:
    """The buffer protocol has no bf16, so such an array has gone as its bits."""
    is_bits = argument.dtype == "bf16" and isinstance(result, np.ndarray)
    return result.view(numpy_dtype("bf16")) if is_bits else result


def usable(argument: Argument, value: Any) -> tuple[Array, Array | None]:
    """An array for the value, and the array that is to get its elements afterwards, if any."""
    name, is_written = argument.name, bool(argument.written_by)
    if isinstance(value, list):
        if is_written:
            raise ArgumentError(f"'{name}' is written, so it takes an array, not a list")
        return np.array(value, numpy_dtype(argument.dtype)), None
    if not hasattr(value, "__array_interface__"):
        raise ArgumentError(
            f"'{name}' is {argument.declaration}, so it takes an array in this process's memory, "
            f"not {type(value).__name__}"
        )
    array = value if isinstance(value, np.ndarray) else np.asarray(value)
    if array.dtype.newbyteorder("=") != numpy_dtype(argument.dtype):
        raise InputError(f"'{name}' has type {array.dtype}, but {argument.dtype} is wanted")
    if is_written and not array.flags.writeable:
        raise InputError(f"'{name}' is written, but is read-only")
    if argument.dtype == "bf16":
        array = array.view(np.uint16)
    if array is not value and array.dtype.isnative and array.flags.aligned:
        return array, None
    return plain_copy(array), array if is_written else None
