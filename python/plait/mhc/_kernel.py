"""A function of the library `mhc` at fixed inner sizes, on torch tensors with any leading dimensions."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from itertools import starmap
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch._C._dynamo.guards import _empty_strided_cpu  # type: ignore[attr-defined, unused-ignore]
from torch._prims_common import make_contiguous_strides_for

from .. import _native

_DTYPES = {"f32": torch.float32, "bf16": torch.bfloat16}
_FORWARD, _BACKWARD = 1 << _native.FORWARD, 1 << _native.BACKWARD
_MOST_AXES = 8  # of an array that a module is given

Shape = tuple[int, ...]


class _Buffer(NamedTuple):
    has_rows: bool
    inner: Shape
    dtype: torch.dtype

    def shape(self, leading: Sequence[int]) -> Shape:
        return (*leading, *self.inner) if self.has_rows else self.inner


class Kernel:
    """The first `batched` inputs have one row for each token, and `shapes` leaves that axis out.

    Making one runs no C compiler, so tracing needs none. The first run does.
    """

    def __init__(
        self, entry: str, batched: int, shapes: dict[str, Shape], constants: dict[str, Any], gradients: bool
    ) -> None:
        def with_rows(rows: int) -> dict[str, Sequence[int]]:
            return {
                name: (rows, *shape) if at < batched else shape
                for at, (name, shape) in enumerate(shapes.items())
            }

        self._module = functools.partial(
            _native.Module,
            "import mhc",
            entry=entry,
            constants=constants,
            gradients=gradients,
            shapes=with_rows(1),
        )
        module = self._module(target="interp", load=False)
        arguments = module.arguments
        empty, single = module.shapes(with_rows(0)), module.shapes(with_rows(1))
        # A module's arguments are the inputs, the outputs, the seeds and the gradients, in that order.
        self.buffers = [
            _Buffer(none != one, one[1:] if none != one else one, _DTYPES[argument.dtype])
            for argument, none, one in zip(arguments, empty, single)
        ]
        # The results, and then what is saved for the gradients.
        self.outputs = [each for each, its in zip(self.buffers, arguments) if its.written_by & _FORWARD]
        self.gradients = [each for each, its in zip(self.buffers, arguments) if its.written_by & _BACKWARD]
        self.unused_forward = [None] * (len(arguments) - len(shapes) - len(self.outputs))
        # The numbers of the outputs that the backward function reads.
        self.kept = [at for at in range(len(self.outputs)) if arguments[len(shapes) + at].read_by & _BACKWARD]

    @functools.cached_property
    def calls(self) -> list[_native._Call]:
        module = self._module()
        functions = (_native.FORWARD, _native.BACKWARD) if self.gradients else (_native.FORWARD,)
        return [module.bind(function, merge_leading=True) for function in functions]


class Launch:
    """A kernel at given leading dimensions, with all that need not be worked out for each call."""

    def __init__(self, kernel: Kernel, leading: Shape) -> None:
        def layouts(buffers: Sequence[_Buffer]) -> list[tuple[Shape, Shape, torch.dtype]]:
            shapes = [each.shape(leading) for each in buffers]
            return [(s, make_contiguous_strides_for(s), each.dtype) for s, each in zip(shapes, buffers)]

        self._kernel, self._leading = kernel, len(leading)
        self._outputs, self._gradients = layouts(kernel.outputs), layouts(kernel.gradients)
        self._has_too_many_axes = any(len(each.shape(leading)) > _MOST_AXES for each in kernel.buffers)

    def forward(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        outputs = [*starmap(_empty_strided_cpu, self._outputs)]
        self._run(_native.FORWARD, [*inputs, *outputs, *self._kernel.unused_forward])
        return outputs

    def backward(
        self, inputs: Sequence[Tensor], kept: Sequence[Tensor], seeds: Sequence[Tensor]
    ) -> list[Tensor]:
        gradients = [*starmap(_empty_strided_cpu, self._gradients)]
        outputs = map(dict(zip(self._kernel.kept, kept)).get, range(len(self._outputs)))
        self._run(_native.BACKWARD, [*inputs, *outputs, *seeds, *gradients])
        return gradients

    def _run(self, function: int, arrays: list[Any]) -> None:
        if self._has_too_many_axes:
            arrays = [
                array.flatten(0, self._leading - 1) if array is not None and each.has_rows else array
                for array, each in zip(arrays, self._kernel.buffers)
            ]
        call, threads = self._kernel.calls[function], torch.get_num_threads()
        while (at := call(threads, *arrays)) is not None:
            arrays[at] = arrays[at].new_empty(arrays[at].shape).copy_(arrays[at])
