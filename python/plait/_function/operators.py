"""Every program as a call of two operators of PyTorch, so that torch.compile keeps it in its graph."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from . import on_torch
from .formulas import Size, traced_shapes
from .program import Code, Program

# A graph names a program only by its token, and may outlive the Function.
_traced: dict[str, Program] = {}


def _program(token: str) -> Program:
    return _traced.setdefault(token, Program.by_token[token])


def _fakes(like: Tensor, code: Code, shapes: Sequence[Sequence[Size]], numbers: list[int]) -> list[Tensor]:
    return [like.new_empty(shapes[at], dtype=on_torch.DTYPES[code.arguments[at].dtype]) for at in numbers]


def _split(program: Program, extents: Sequence[Size]) -> tuple[tuple[Size, ...], ...]:
    """The shapes of the parameters, which travel as one list."""
    rest = iter(extents)
    return tuple(tuple(next(rest) for _ in range(each.rank)) for each in program.parameters)


@torch.library.custom_op("plait::function", mutates_args=())
def _forward(token: str, inputs: list[Tensor], trained: list[int]) -> list[Tensor]:
    """Gives the results, and then either the saved values or the new values of the inout parameters."""
    program, inputs = Program.by_token[token], inputs.copy()
    for at in program.updated:
        inputs[at] = inputs[at].clone(memory_format=torch.contiguous_format)
    return on_torch.run_forward(program, inputs, tuple(trained))[1] + [inputs[at] for at in program.updated]


@_forward.register_fake
def _fake_forward(token: str, inputs: list[Tensor], trained: list[int]) -> list[Tensor]:
    program = _program(token)
    code, shapes = traced_shapes(program, [each.shape for each in inputs], tuple(trained))
    return _fakes(inputs[0], code, shapes, [*code.made, *program.updated])


@torch.library.custom_op("plait::function_backward", mutates_args=())
def _backward(
    token: str, trained: list[int], extents: list[int], kept: list[Tensor], given: list[Tensor]
) -> list[Tensor]:
    program = Program.by_token[token]
    return on_torch.run_backward(program.plan(_split(program, extents), tuple(trained)), kept, given)


@_backward.register_fake
def _fake_backward(
    token: str, trained: list[int], extents: list[int], kept: list[Tensor], given: list[Tensor]
) -> list[Tensor]:
    program = _program(token)
    code, shapes = traced_shapes(program, _split(program, extents), tuple(trained))
    return _fakes(given[0], code, shapes, code.made_gradients)


def _setup_context(ctx: Any, inputs: tuple[str, list[Tensor], list[int]], output: list[Tensor]) -> None:
    token, tensors, ctx.trained = inputs
    ctx.program = Program.by_token[token]
    ctx.extents = [extent for each in tensors for extent in each.shape]
    code, _ = traced_shapes(ctx.program, [each.shape for each in tensors], tuple(ctx.trained))
    ctx.mark_non_differentiable(*output[len(ctx.program.results) :])
    on_torch.keep_for_backward(ctx, code, tensors, output)


def _differentiate(ctx: Any, given: list[Tensor]) -> tuple[None, list[Tensor | None], None]:
    def backward(floats: list[Tensor]) -> list[Tensor]:
        made: list[Tensor] = _backward(
            ctx.program.token, ctx.trained, ctx.extents, list(ctx.saved_tensors), floats
        )
        return made

    return None, on_torch.gradients_of(ctx.program, ctx.trained, given, backward), None


_forward.register_autograd(_differentiate, setup_context=_setup_context)


def call_operator(program: Program, inputs: list[Tensor]) -> list[Tensor]:
    trained = list(on_torch.trained_among(program, inputs))
    read = inputs if trained else [each.detach() for each in inputs]
    made: list[Tensor] = _forward(program.token, read, trained)
    count = len(program.results)
    for at, value in zip(program.updated, made[count:]):
        inputs[at].copy_(value)
    return made[:count]


@torch.compiler.disable
def _call_outside_graph(program: Program, arguments: Sequence[Any]) -> Sequence[Any]:
    return program.runner_for(torch, arguments)(program, arguments)


def call_traced(program: Program, arguments: Sequence[Any]) -> Sequence[Any]:
    """Dynamo reads this function and those that it calls. NumPy arrays break the graph."""
    is_tensor = [isinstance(each, Tensor) for each in arguments]
    if any(is_tensor) and all(isinstance(each, (Tensor, bool, int, float)) for each in arguments):
        return call_operator(
            program, [on_torch.as_tensor(*pair) for pair in zip(program.parameters, arguments)]
        )
    results: Sequence[Any] = _call_outside_graph(program, arguments)
    return results
