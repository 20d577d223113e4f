"""A function of the library `mhc` at fixed inner sizes, on torch tensors with any number of rows."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .. import _native
from ..errors import InputError
from ._checks import OperandError

_DTYPES = {"f32": torch.float32, "bf16": torch.bfloat16}
_FORWARD, _BACKWARD = 1 << _native.FORWARD, 1 << _native.BACKWARD

Shape = tuple[int, ...]


class _Buffer(NamedTuple):
    has_rows: bool
    shape: Shape  # after the rows
    dtype: torch.dtype

    def allocate(self, like: Tensor, rows: int) -> Tensor:
        return like.new_empty((rows, *self.shape) if self.has_rows else self.shape, dtype=self.dtype)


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
        self._arguments = module.arguments
        empty, single = module.shapes(with_rows(0)), module.shapes(with_rows(1))
        self._buffers = [
            _Buffer(none != one, one[1:] if none != one else one, _DTYPES[argument.dtype])
            for argument, none, one in zip(self._arguments, empty, single)
        ]
        self._inputs = len(shapes)
        self._outputs = [at for at, each in enumerate(self._arguments) if each.written_by & _FORWARD]
        self._gradients = [at for at, each in enumerate(self._arguments) if each.written_by & _BACKWARD]
        self._seeds = [
            at for at, each in enumerate(self._arguments) if at >= self._inputs and not each.written_by
        ]
        # Which of the forward function's outputs the backward one reads.
        self.kept = [
            number for number, at in enumerate(self._outputs) if self._arguments[at].read_by & _BACKWARD
        ]

    @functools.cached_property
    def _calls(self) -> list[_native._Call]:
        module = self._module()
        functions = (_native.FORWARD, _native.BACKWARD) if self._gradients else (_native.FORWARD,)
        return [module.bind(function) for function in functions]

    def new_outputs(self, first: Tensor) -> list[Tensor]:
        """The results, and then what is saved for the gradients."""
        rows = first.shape[0]
        return [self._buffers[at].allocate(first, rows) for at in self._outputs]

    def new_gradients(self, first: Tensor) -> list[Tensor]:
        rows = first.shape[0]
        return [self._buffers[at].allocate(first, rows) for at in self._gradients]

    def forward(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        outputs = self.new_outputs(inputs[0])
        arrays = self._arrays(inputs)
        for at, output in zip(self._outputs, outputs):
            arrays[at] = output
        self._run(_native.FORWARD, arrays)
        return outputs

    def backward(
        self, inputs: Sequence[Tensor], kept: Sequence[Tensor], seeds: Sequence[Tensor]
    ) -> list[Tensor]:
        gradients = self.new_gradients(inputs[0])
        arrays = self._arrays(inputs)
        places = [*(self._outputs[number] for number in self.kept), *self._seeds, *self._gradients]
        for at, tensor in zip(places, [*kept, *seeds, *gradients], strict=True):
            arrays[at] = tensor
        self._run(_native.BACKWARD, arrays)
        return gradients

    def _arrays(self, inputs: Sequence[Tensor]) -> list[Any]:
        return [*inputs, *[None] * (len(self._arguments) - self._inputs)]

    def _run(self, function: int, arrays: list[Any]) -> None:
        call, threads = self._calls[function], torch.get_num_threads()
        try:
            while (at := call(threads, *arrays)) is not None:
                arrays[at] = arrays[at].new_empty(arrays[at].shape).copy_(arrays[at])
        except InputError as error:
            raise OperandError(error.message) from None
