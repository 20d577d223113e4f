"""As much of the C API as the benchmark needs, through ctypes, on the memory of torch tensors."""

import ctypes as c
import functools
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("PLAIT_BUILD_DIR") or ROOT / "build").resolve()
FORWARD, BACKWARD = 0, 1
DEFAULT_THREADS = 0
# In the order of PlaitType.
TYPES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 bfloat16 float32 float64".split()  # noqa: SIM905

Tensors = dict[str, torch.Tensor]


# The library's own structs may have more fields than are read here.
class Error(c.Structure):
    _fields_ = [("status", c.c_int), ("message", c.c_char_p), ("text", c.c_char_p)]


class Info(c.Structure):
    _fields_ = [
        ("entry", c.c_char_p),
        ("target", c.c_char_p),
        ("machine", c.c_char_p),
        ("function_count", c.c_int),
        ("argument_count", c.c_int),
        ("size_count", c.c_int),
    ]


class Argument(c.Structure):
    _fields_ = [("name", c.c_char_p), ("declaration", c.c_char_p), ("type", c.c_int), ("rank", c.c_int)]


class Step(c.Structure):
    _fields_ = [("name", c.c_char_p), ("kind", c.c_char_p), ("seconds", c.c_double)]


class Tensor(c.Structure):
    _fields_ = [("data", c.c_void_p), ("shape", c.POINTER(c.c_int64)), ("rank", c.c_int), ("type", c.c_int)]


@functools.cache
def function(name: str, result: Any = None) -> Any:
    found = c.CDLL(str(BUILD / "libplait.so"))[f"plait_{name}"]
    found.restype = result
    return found


def raise_on(error: Any) -> None:
    if error:
        raise RuntimeError(error.contents.text.decode())


def call(name: str, *arguments: object) -> None:
    raise_on(function(name, c.POINTER(Error))(*arguments))


def make(name: str, *arguments: object) -> c.c_void_p:
    handle = c.c_void_p()
    call(name, *arguments, c.byref(handle))
    return handle


def view(tensor: torch.Tensor) -> Tensor:
    assert tensor.is_contiguous()
    shape = (c.c_int64 * tensor.dim())(*tensor.shape)
    return Tensor(
        tensor.data_ptr(), shape, tensor.dim(), TYPES.index(str(tensor.dtype).removeprefix("torch."))
    )


def arrays_of(tensors: Tensors) -> c.c_void_p:
    arrays = make("arrays_new")
    for name, tensor in tensors.items():
        call("arrays_add", arrays, name.encode(), c.byref(view(tensor)))
    return arrays


def save(tensors: Tensors, path: Path) -> None:
    arrays = arrays_of(tensors)
    call("arrays_save", arrays, bytes(path))
    function("arrays_free")(arrays)


class Module:
    """An entry compiled for the target cpu, and for the shapes of these inputs but for their leading size."""

    def __init__(self, path: Path, entry: str, inputs: Tensors, gradients: bool) -> None:
        source, options, arrays = make("source_read", bytes(path)), make("options_new"), arrays_of(inputs)
        function("set_entry")(options, entry.encode())
        function("set_gradients")(options, c.c_bool(gradients))
        function("set_inputs")(options, arrays)
        self.handle = make("compile", source, options)
        function("options_free")(options)
        function("arrays_free")(arrays)
        function("source_free")(source)
        self.info = function("info", c.POINTER(Info))(self.handle).contents
        self.arguments = self._listed("argument", Argument)

    def _listed(self, name: str, item: Any) -> list[Any]:
        items: list[Any] = []
        while found := function(name, c.POINTER(item))(self.handle, len(items)):
            items.append(found.contents)
        return items

    def own_seconds(self) -> float:
        """What compiling took, less the C compiler."""
        return float(sum(step.seconds for step in self._listed("step", Step) if step.kind != b"build"))

    def _views(self, tensors: Tensors) -> Any:
        names = [argument.name.decode() for argument in self.arguments]
        return (Tensor * len(names))(
            *(view(tensors[name]) if name in tensors else Tensor() for name in names)
        )

    def allocate(self, inputs: Tensors) -> Tensors:
        """Every argument by name: the given inputs, and new tensors for the rest."""
        sizes = (c.c_int64 * self.info.size_count)()
        call("infer_sizes", self.handle, self._views(inputs), len(self.arguments), sizes)
        tensors = dict(inputs)
        for number, argument in enumerate(self.arguments):
            if (name := argument.name.decode()) not in tensors:
                shape = (c.c_int64 * argument.rank)()
                call("argument_shape", self.handle, number, sizes, shape)
                tensors[name] = torch.empty(tuple(shape), dtype=getattr(torch, TYPES[argument.type]))
        return tensors

    def runner(self, tensors: Tensors) -> Callable[[], Tensors]:
        """Calls forward, and then backward if there is one."""
        views, run = self._views(tensors), function("call", c.POINTER(Error))
        numbers: Sequence[int] = (FORWARD, BACKWARD)[: self.info.function_count]

        def run_all() -> Tensors:
            for number in numbers:
                raise_on(run(self.handle, number, views, len(views), DEFAULT_THREADS))
            return tensors

        return run_all
