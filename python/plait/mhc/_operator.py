"""Registers a function of the standard library with PyTorch's dispatcher, as three operators.

`plait::NAME` gives the results. When they need gradients it calls `NAME_forward`, which also gives what the
compiler chose to save, and later `NAME_backward`. They use the lowest level of torch.library, because at
one token the wrappers of `custom_op` would take longer than the kernels.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from ..errors import InputError, UnsupportedError
from ._checks import OperandError
from ._kernel import Kernel, Shape

_library = torch.library.Library("plait", "FRAGMENT")
_below_autograd = torch._C._AutoDispatchBelowAutograd


def _is_differentiated(tensors: Sequence[Tensor]) -> bool:
    # A forward-mode tangent must reach the autograd function too, which refuses it.
    has_tangents = forward_ad._current_level >= 0
    return bool(has_tangents or (torch.is_grad_enabled() and torch._C._any_requires_grad(*tensors)))


class Operator:
    """`batched` and `shared` name the tensors with and without an axis of tokens, as the library does.

    `entries` gives the library's function for each type of the first tensor.
    """

    def __init__(
        self,
        name: str,
        entries: dict[torch.dtype, str],
        batched: str,
        shared: str = "",
        constants: str = "",
        results: int = 1,
    ) -> None:
        self.name, self.results, self._entries = name, results, entries
        self._tensors, self._batched = f"{batched} {shared}".split(), len(batched.split())
        self.inputs = len(self._tensors)
        self._constants = [each.split()[1] for each in constants.split(",") if each]
        self._kernel = functools.lru_cache(maxsize=256)(self._new_kernel)

        parameters = ", ".join(filter(None, [*(f"Tensor {each}" for each in self._tensors), constants]))
        returns = "Tensor" if results == 1 else f"({', '.join(['Tensor'] * results)})"
        self.call = _define(name, f"({parameters}) -> {returns}", self._run, self._fake, self._differentiate)
        self.forward = _define(
            f"{name}_forward",
            f"({parameters}) -> Tensor[]",
            lambda *values: self.kernel(values, True).forward(values[: self.inputs]),
            lambda *values: self._fake_kernel(values, True).new_outputs(values[0]),
            lambda *values: list(_apply(_Forward, self, *values)),
        )
        self.backward = _define(
            f"{name}_backward",
            f"({parameters}, Tensor[] kept, Tensor[] seeds) -> Tensor[]",
            lambda *values: self.kernel(values[:-2], True).backward(values[: self.inputs], *values[-2:]),
            lambda *values: self._fake_kernel(values[:-2], True).new_gradients(values[0]),
            lambda *values: list(_apply(_Backward, self, values, *values[: self.inputs], *values[-1])),
        )

    def kernel(self, values: Sequence[Any], gradients: bool) -> Kernel:
        batched, inputs = self._batched, self.inputs
        shapes = [each.shape[1:] for each in values[:batched]]
        shapes += [each.shape for each in values[batched:inputs]]
        if type(values[0]) is not Tensor:  # tracing, where only the rows may stay symbolic
            shapes = [tuple(map(int, shape)) for shape in shapes]
        return self._kernel(values[0].dtype, gradients, tuple(shapes), *values[inputs:])

    def _new_kernel(
        self, dtype: torch.dtype, gradients: bool, shapes: Sequence[Shape], *constants: float
    ) -> Kernel:
        if dtype not in self._entries:
            raise OperandError(f"{self.name} does not take '{self._tensors[0]}' as {dtype}")
        try:
            return Kernel(
                self._entries[dtype],
                self._batched,
                dict(zip(self._tensors, map(tuple, shapes))),
                dict(zip(self._constants, constants)),
                gradients,
            )
        except InputError as error:
            raise OperandError(f"{self.name}: {error.message}") from None

    def _fake_kernel(self, values: Sequence[Any], gradients: bool) -> Kernel:
        kernel = self.kernel(values, gradients)
        for each in values[1 : self._batched]:
            torch._check(each.shape[0] == values[0].shape[0], lambda: f"{self.name}: the tokens differ")
        return kernel

    def _as_results(self, outputs: Sequence[Tensor]) -> Tensor | tuple[Tensor, ...]:
        return outputs[0] if self.results == 1 else tuple(outputs[: self.results])

    def _run(self, *values: Any) -> Tensor | tuple[Tensor, ...]:
        return self._as_results(self.kernel(values, False).forward(values[: self.inputs]))

    def _fake(self, *values: Any) -> Tensor | tuple[Tensor, ...]:
        return self._as_results(self._fake_kernel(values, False).new_outputs(values[0]))

    def _differentiate(self, *values: Any) -> Any:
        if _is_differentiated(values[: self.inputs]):
            return self._as_results(_apply(_Forward, self, *values))
        with _below_autograd():
            return self.call(*values)


def _define(
    name: str, schema: str, run: Callable[..., Any], fake: Callable[..., Any], autograd: Callable[..., Any]
) -> Callable[..., Any]:
    _library.define(name + schema, tags=(torch.Tag.pt2_compliant_tag,))
    _library.impl(name, run, "CPU")
    _library.impl(name, autograd, "Autograd")
    torch.library.register_fake(f"plait::{name}", fake, lib=_library)
    operator: Callable[..., Any] = getattr(torch.ops.plait, name).default
    return operator


def _apply(function: Any, *values: Any) -> tuple[Tensor, ...]:
    outputs: tuple[Tensor, ...] = function.apply(*values)
    return outputs


class _Forward(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, operator: Operator, *values: Any) -> tuple[Tensor, ...]:
        with _below_autograd():
            outputs = operator.forward(*values)
        ctx.operator, ctx.constants = operator, values[operator.inputs :]
        kept = [outputs[number] for number in operator.kernel(values, True).kept]
        ctx.save_for_backward(*values[: operator.inputs], *kept)
        ctx.mark_non_differentiable(*outputs[operator.results :])
        return tuple(outputs)

    @staticmethod
    def backward(ctx: Any, *seeds: Tensor) -> tuple[Tensor | None, ...]:
        operator, saved = ctx.operator, ctx.saved_tensors
        inputs, kept = saved[: operator.inputs], saved[operator.inputs :]
        gradients = operator.backward(*inputs, *ctx.constants, kept, seeds[: operator.results])
        return None, *gradients, *[None] * len(ctx.constants)


class _Backward(torch.autograd.Function):  # type: ignore[misc]
    """Makes a second derivative fail, where it would otherwise silently be zero."""

    @staticmethod
    def forward(ctx: Any, operator: Operator, values: Sequence[Any], *_sources: Tensor) -> tuple[Tensor, ...]:
        ctx.operator = operator
        with _below_autograd():
            return tuple(operator.backward(*values))

    @staticmethod
    def backward(ctx: Any, *_seeds: Tensor) -> None:
        raise UnsupportedError(f"plait.mhc has no second derivative of {ctx.operator.name}")
