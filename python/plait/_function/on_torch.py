"""Calls a program on torch tensors, directly and under autograd. What PyTorch must see as one operation, to
trace it or to hand it to a subclass, goes through operators.py."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from .._native import Argument
from ..errors import InputError, UnsupportedError
from .program import Code, Plan, Program, Trained, check_number, is_float

DTYPES = {
    "bool": torch.bool,
    "bf16": torch.bfloat16,
    **{f"f{bits}": getattr(torch, f"float{bits}") for bits in (16, 32, 64)},
    **{f"i{bits}": getattr(torch, f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"u{bits}": getattr(torch, f"uint{bits}") for bits in (8, 16, 32, 64)},
}
_CPU = torch.device("cpu")
_ORDINARY = (Tensor, torch.nn.Parameter)
_jit_is_tracing = getattr(torch._C, "_is_tracing", bool)  # the newest versions have no such tracer


def _from_numpy(parameter: Argument, value: object) -> Tensor:
    from .on_numpy import as_array, plain_copy

    array = as_array(parameter, value)
    is_shared = array.flags.writeable and array.flags.aligned and array.dtype.isnative
    if not is_shared or any(stride < 0 or stride % array.itemsize for stride in array.strides):
        if parameter.role == "inout":
            raise InputError(f"'{parameter.name}' is written, but PyTorch cannot share this array's memory")
        array = plain_copy(array)
    if array.dtype.name == "bfloat16":
        return torch.from_numpy(array.view("i2")).view(torch.bfloat16)
    return torch.from_numpy(array)


def as_tensor(parameter: Argument, value: Any) -> Tensor:
    if isinstance(value, Tensor):
        return value
    if not isinstance(value, (bool, int, float)) and hasattr(value, "__array_interface__"):
        return _from_numpy(parameter, value)
    check_number(parameter, value)
    return torch.tensor(value, dtype=DTYPES[parameter.dtype], device=_CPU)


def _require_cpu(program: Program, inputs: Sequence[Tensor]) -> None:
    for name, tensor in zip(program.parameter_names, inputs):
        if not tensor.is_cpu:
            raise InputError(f"'{name}' is on the device {tensor.device}, but Plait runs on the CPU")
        if tensor.layout != torch.strided or tensor.is_nested:
            raise InputError(f"'{name}' is sparse or nested, but Plait takes only dense tensors")


def _run(call: Callable[..., int | None], arrays: list[Any], plan: Plan, made: list[int]) -> None:
    """Puts the new tensors into the list, and copies in place of those that the code cannot read."""
    arguments, shapes = plan.code.arguments, plan.shapes
    for number in made:
        arrays[number] = torch.empty(shapes[number], dtype=DTYPES[arguments[number].dtype], device=_CPU)
    threads = torch.get_num_threads()
    while (odd := call(threads, *arrays)) is not None:
        tensor = arrays[odd]
        arrays[odd] = torch.empty(tensor.shape, dtype=tensor.dtype, device=_CPU).copy_(tensor.detach())


def run_forward(program: Program, inputs: Sequence[Tensor], trained: Trained) -> tuple[Plan, list[Tensor]]:
    """Gives the results, and with gradients then the saved values."""
    try:
        plan = program.plan(tuple([each.shape for each in inputs]), trained)
        code = plan.code
        arrays: list[Any] = [*inputs, *[None] * (len(code.arguments) - len(inputs))]
        _run(code.forward, arrays, plan, code.made)
    except (InputError, RuntimeError):
        _require_cpu(program, inputs)  # only now, to keep it off the path of a good call
        raise
    for at in program.updated:
        if arrays[at] is inputs[at]:
            torch.autograd.graph.increment_version(inputs[at])
        else:
            inputs[at].copy_(arrays[at])
    return plan, [arrays[number] for number in code.made]


def run_backward(plan: Plan, kept: Sequence[Tensor], given: Sequence[Tensor]) -> list[Tensor]:
    """From the gradient of each float result to that of each trained parameter."""
    code = plan.code
    assert code.backward
    arrays: list[Any] = list(plan.shapes)  # a shape stands for an input that is not read
    for number, tensor in zip(code.kept + code.given_gradients, (*kept, *given)):
        arrays[number] = tensor
    _run(code.backward, arrays, plan, code.made_gradients)
    return [arrays[number] for number in code.made_gradients]


def keep_for_backward(context: Any, code: Code, inputs: Sequence[Tensor], made: Sequence[Tensor]) -> None:
    tensors = [*inputs, *made]
    context.save_for_backward(*[tensors[number] for number in code.kept])


def gradients_of(
    program: Program,
    trained: Sequence[int],
    given: Sequence[Tensor],
    backward: Callable[[list[Tensor]], list[Tensor]],
) -> list[Tensor | None]:
    """Leaves out the results that have no gradient, and puts None for such parameters."""
    if torch.is_grad_enabled():
        raise UnsupportedError(
            f"'{program.name}' has no second derivative, so create_graph=True cannot pass through it"
        )
    floats = [each for each, result in zip(given, program.results) if is_float(result)]
    gradients: list[Tensor | None] = [None] * len(program.parameters)
    for at, gradient in zip(trained, backward(floats)):
        gradients[at] = gradient
    return gradients


class PlaitFunction(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, program: Program, trained: Trained, *inputs: Tensor) -> tuple[Tensor, ...]:
        context.program, context.trained = program, trained
        context.plan, made = run_forward(program, inputs, trained)
        keep_for_backward(context, context.plan.code, inputs, made)
        return tuple(made[: len(program.results)])

    @staticmethod
    def backward(context: Any, *given: Tensor) -> tuple[Tensor | None, ...]:
        backward = functools.partial(run_backward, context.plan, context.saved_tensors)
        return None, None, *gradients_of(context.program, context.trained, given, backward)


def trained_among(program: Program, inputs: Sequence[Tensor]) -> Trained:
    if not torch.is_grad_enabled():
        return ()
    trained = tuple([at for at, each in enumerate(inputs) if each.requires_grad])
    if not trained:
        return ()
    if program.updated:
        raise UnsupportedError(
            f"'{program.name}' has an inout parameter, and so no gradient: call it under torch.no_grad()"
        )
    if not program.has_float_result:
        return ()
    if program.ranks:  # all must run the same collectives, whatever each of them trains
        return tuple([at for at, each in enumerate(program.parameters) if is_float(each)])
    return trained


def _refuse_transforms(program: Program, inputs: Sequence[Tensor]) -> None:
    """They would lose their tangents or their batches without a word."""
    for tensor in inputs:
        if (
            torch._C._functorch.is_functorch_wrapped_tensor(tensor)
            or forward_ad.unpack_dual(tensor).tangent is not None
        ):
            raise UnsupportedError(
                f"'{program.name}' works under backward(), but not under torch.func or forward-mode autograd"
            )


def call(program: Program, arguments: Sequence[Any]) -> Sequence[Tensor]:
    inputs, is_watched = arguments, bool(torch._C._len_torch_dispatch_stack() or _jit_is_tracing())
    for argument in arguments:
        if type(argument) not in _ORDINARY:
            inputs = [as_tensor(*pair) for pair in zip(program.parameters, arguments)]
            is_watched = is_watched or any(type(each) not in _ORDINARY for each in inputs)
            break
    if forward_ad._current_level >= 0 or torch._C._are_functorch_transforms_active():
        _refuse_transforms(program, inputs)
    if is_watched:
        from .operators import call_operator

        return call_operator(program, list(inputs))
    if trained := trained_among(program, inputs):
        results: Sequence[Tensor] = PlaitFunction.apply(program, trained, *inputs)
        return results
    return run_forward(program, inputs, ())[1]
