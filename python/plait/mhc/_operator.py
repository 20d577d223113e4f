"""Registers a function of the standard library with PyTorch's dispatcher, as three operators.

`plait::NAME` gives the results. When they need gradients it calls `NAME_forward`, which also gives what the
compiler chose to save, and later `NAME_backward`. They use the lowest level of torch.library, because at
one token the wrappers of `custom_op` would take longer than the kernels. For the same reason a call that
nothing observes or differentiates goes straight to its kernel.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from operator import attrgetter, eq
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad, profiler

from ..errors import InputError, UnsupportedError
from ._checks import OperandError
from ._kernel import Kernel, Launch, Shape

_library = torch.library.Library("plait", "FRAGMENT")
_below_autograd = torch._C._AutoDispatchBelowAutograd
_thread_keys = torch._C._dispatch_tls_local_include_set
_USUAL_KEYS = (
    torch._C.DispatchKeySet(torch.DispatchKey.BackendSelect).add(torch.DispatchKey.ADInplaceOrView).raw_repr()
)
_PLAIN_TYPES = frozenset((Tensor, torch.nn.Parameter))
_shape_of = attrgetter("shape")


def _is_differentiated(tensors: Sequence[Tensor]) -> bool:
    # A forward-mode tangent must reach the autograd function too, which refuses it.
    has_tangents = forward_ad._current_level >= 0
    return bool(has_tangents or (torch.is_grad_enabled() and torch._C._any_requires_grad(*tensors)))


def _is_observed(tensors: Sequence[Tensor]) -> bool:
    """By a subclass, a mode, a tracer, a transform or the profiler, which all must see the operator."""
    return bool(
        not _PLAIN_TYPES.issuperset(map(type, tensors))
        or _thread_keys().raw_repr() & ~_USUAL_KEYS
        or torch._C._is_torch_function_mode_enabled()
        or profiler._is_profiler_enabled
    )


class Operator:
    """`batched` and `shared` name the tensors with and without tokens, as the library does.

    `entries` gives the library's function for each type of the first tensor. With `inner`, that tensor has so
    many axes after any number of leading ones; without, it has one leading axis.
    """

    def __init__(
        self,
        name: str,
        entries: dict[torch.dtype, str],
        batched: str,
        shared: str = "",
        constants: str = "",
        *,
        results: int = 1,
        inner: int | None = None,
    ) -> None:
        self.name, self.results, self._entries, self._inner = name, results, entries, inner
        self._tensors, self._batched = f"{batched} {shared}".split(), len(batched.split())
        self.inputs = len(self._tensors)
        self._constants = [each.split()[1] for each in constants.split(",") if each]
        self._kernel = functools.lru_cache(maxsize=256)(self._new_kernel)
        self._launch = functools.lru_cache(maxsize=1024)(self._new_launch)

        parameters = ", ".join(filter(None, [*(f"Tensor {each}" for each in self._tensors), constants]))
        returns = "Tensor" if results == 1 else f"({', '.join(['Tensor'] * results)})"
        self._operator = _define(
            name,
            f"({parameters}) -> {returns}",
            lambda *values: self._as_results(self._run(values, False)),
            lambda *values: self._as_results(self._fake(values, False)),
            self._differentiate,
        )
        self.forward = _define(
            f"{name}_forward",
            f"({parameters}) -> Tensor[]",
            lambda *values: self._run(values, True),
            lambda *values: self._fake(values, True),
            lambda *values: list(_apply(_Forward, self, *values)),
        )
        self.backward = _define(
            f"{name}_backward",
            f"({parameters}, Tensor[] kept, Tensor[] seeds) -> Tensor[]",
            self._run_backward,
            lambda *values: [each.new_empty(each.shape) for each in values[: self.inputs]],
            lambda *values: list(_apply(_Backward, self, values, *values[: self.inputs], *values[-1])),
        )

    def call(self, *values: Any) -> Any:
        """The tensors, which must be on the CPU, and then the constants."""
        inputs = values[: self.inputs]
        if torch.compiler.is_compiling() or _is_differentiated(inputs) or _is_observed(inputs):
            return self._operator(*values)
        launch = self._launch(inputs[0].dtype, False, values[self.inputs :], *map(_shape_of, inputs))
        return self._as_results(launch.forward(inputs))

    def _leading(self, shapes: Sequence[Shape]) -> Shape:
        first = shapes[0]
        count = 1 if self._inner is None else len(first) - self._inner
        if not 0 <= count <= len(first):
            raise OperandError(f"{self.name}: '{self._tensors[0]}' has too few dimensions: {list(first)}")
        for name, shape in zip(self._tensors[1 : self._batched], shapes[1:]):
            self._require_leading(name, shape, first[:count])
        return tuple(first[:count])

    def _require_leading(self, name: str, shape: Shape, leading: Shape) -> None:
        """While tracing, a comparison may be one that only the run can decide."""

        def message() -> str:
            wanted = f"the leading dimensions of '{self._tensors[0]}', {list(leading)}"
            return f"{self.name}: '{name}' must have {wanted}, but is {list(shape)}"

        for holds in (len(shape) >= len(leading), *map(eq, shape, leading)):
            torch._check_with(OperandError, holds, message)

    def _resolve(
        self, dtype: torch.dtype, gradients: bool, shapes: Sequence[Shape], constants: Sequence[float]
    ) -> tuple[Kernel, Shape]:
        """Only the leading dimensions may stay symbolic."""
        leading = self._leading(shapes)
        inner = [shape[len(leading) :] if at < self._batched else shape for at, shape in enumerate(shapes)]
        return self._kernel(
            dtype, gradients, tuple(tuple(map(int, each)) for each in inner), *constants
        ), leading

    def _new_kernel(
        self, dtype: torch.dtype, gradients: bool, shapes: Sequence[Shape], *constants: float
    ) -> Kernel:
        if dtype not in self._entries:
            raise OperandError(f"{self.name} does not take '{self._tensors[0]}' as {dtype}")
        named = dict(zip(self._tensors, shapes)), dict(zip(self._constants, constants))
        try:
            return Kernel(self._entries[dtype], self._batched, *named, gradients)
        except InputError as error:
            raise OperandError(f"{self.name}, for a single token: {error.message}") from None

    def _new_launch(
        self, dtype: torch.dtype, gradients: bool, constants: Sequence[float], *shapes: Shape
    ) -> Launch:
        return Launch(*self._resolve(dtype, gradients, shapes, constants))

    def resolve(self, values: Sequence[Any], gradients: bool) -> tuple[Kernel, Shape]:
        shapes = [each.shape for each in values[: self.inputs]]
        return self._resolve(values[0].dtype, gradients, shapes, values[self.inputs :])

    def _fake(self, values: Sequence[Any], gradients: bool) -> list[Tensor]:
        kernel, leading = self.resolve(values, gradients)
        return [values[0].new_empty(each.shape(leading), dtype=each.dtype) for each in kernel.outputs]

    def _run(self, values: Sequence[Any], gradients: bool) -> list[Tensor]:
        inputs, constants = values[: self.inputs], values[self.inputs :]
        return self._launch(inputs[0].dtype, gradients, constants, *map(_shape_of, inputs)).forward(inputs)

    def _run_backward(self, *values: Any) -> list[Tensor]:
        inputs, constants = values[: self.inputs], values[self.inputs : -2]
        launch = self._launch(inputs[0].dtype, True, constants, *map(_shape_of, inputs))
        return launch.backward(inputs, *values[-2:])

    def _as_results(self, outputs: Sequence[Tensor]) -> Tensor | tuple[Tensor, ...]:
        return outputs[0] if self.results == 1 else tuple(outputs[: self.results])

    def _differentiate(self, *values: Any) -> Any:
        if _is_differentiated(values[: self.inputs]):
            return self._as_results(_apply(_Forward, self, *values))
        with _below_autograd():
            return self._operator(*values)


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
        kept = [outputs[number] for number in operator.resolve(values, True)[0].kept]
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
