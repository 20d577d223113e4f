"""The table of rules, and how one is applied to a node.

A rule takes an `Operation`, and then those arguments of the aten schema that it names; `self` and `input` are
called `x`. Tensors and run-time scalars arrive as `Value`s, and arguments of type int as sizes. It returns a
`Value`, or a tuple with one for each result, which is then converted to the type in the node's meta.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch.fx import Node

from .body import Body
from .nodes import SYMBOLIC, memory_order, shape_of, size_of
from .sizes import Shape
from .values import Operand, Value, constant, convert, fits

Rule = Callable[..., Any]
RuleT = TypeVar("RuleT", bound=Rule)

RULES: dict[str, Rule] = {}

# The overloads that a rule serves if it is given the bare name of an operation.
_PLAIN_OVERLOADS = {"default", "Tensor", "Scalar", "Tensor_Tensor", "Tensor_Scalar", "Scalar_Tensor", "int"}

LEAVE_TO_PYTORCH = "move it out of the compiled function, or turn strict mode off to let PyTorch run it"
NOTHING_TO_DO = "nothing needs to change"


@dataclass(frozen=True)
class Refusal:
    """Why a node stays with PyTorch."""

    reason: str
    advice: str = LEAVE_TO_PYTORCH
    by_design: bool = False


class RefusedError(Exception):
    def __init__(self, reason: str, advice: str = LEAVE_TO_PYTORCH, by_design: bool = False) -> None:
        super().__init__(reason)
        self.refusal = Refusal(reason, advice, by_design)


def rule(*names: str) -> Callable[[RuleT], RuleT]:
    """Registers a rule for aten operations, each named as `add` or `sum.dim_IntList`, or with a namespace."""

    def register(function: RuleT) -> RuleT:
        RULES.update(dict.fromkeys(names, function))
        return function

    return register


def rule_name(target: Any) -> str | None:
    """The key in `RULES` of a node's target."""
    if not isinstance(target, torch._ops.OpOverload):
        return None
    full: str = str(target).removeprefix("aten.")
    packet, _, overload = full.rpartition(".")
    if full in RULES:
        return full
    return packet if packet in RULES and overload in _PLAIN_OVERLOADS else None


def results_of(node: Node) -> list[Any]:
    value = node.meta["val"]
    return list(value) if isinstance(value, (tuple, list)) else [value]


class Operation:
    """One node, as its rule sees it."""

    def __init__(self, node: Node, body: Body, value_of: Callable[[Node], Value]) -> None:
        self.node, self.body, self._value_of = node, body, value_of
        self.name: str = node.target.overloadpacket.__name__
        self.results = results_of(node)
        self.arguments: dict[str, Any] = {}
        self._sizes: set[str] = set()
        for at, (name, schema_name, default, is_size) in enumerate(_schema(node.target)):
            self.arguments[name] = (
                node.args[at] if at < len(node.args) else node.kwargs.get(schema_name, default)
            )
            if is_size:
                self._sizes.add(name)

    @property
    def dtype(self) -> torch.dtype:
        """Of the first result."""
        return self.results[0].dtype

    @property
    def shape(self) -> Shape:
        """Of the first result."""
        return shape_of(self.results[0])

    def __getitem__(self, name: str) -> Any:
        return self._translated(self.arguments[name], name in self._sizes)

    def fake(self, name: str) -> Any:
        """An argument as PyTorch traced it."""
        argument = self.arguments[name]
        return argument.meta["val"] if isinstance(argument, Node) else argument

    def checked(self, operand: Operand, dtype: torch.dtype) -> Value:
        """Converts a scalar for which eager mode raises an error if it does not fit."""
        if not isinstance(operand, Value) and not fits(operand, dtype):
            raise RefusedError(f"{operand} does not fit {dtype}", "use a number in the range of that type")
        return convert(operand, dtype)

    def apply(self) -> tuple[Value | None, ...]:
        """Writes the statements, and gives the value of each result."""
        function = RULES[rule_name(self.node.target) or ""]
        tensors = [each.meta["val"] for each in self.node.all_input_nodes]
        largest = max((t for t in tensors if isinstance(t, torch.Tensor)), key=torch.Tensor.dim, default=None)
        self.body.begin(self.name.strip("_"), () if largest is None else memory_order(largest))
        if all(fake is not None and 0 in shape_of(fake) for fake in self.results):
            return tuple(self._finished(None, fake) for fake in self.results)
        given = function(self, **{name: self[name] for name in _wanted(function) if name in self.arguments})
        values = given if isinstance(given, tuple) else (given,)
        return tuple(self._finished(value, fake) for value, fake in zip(values, self.results))

    def _finished(self, value: Value | None, fake: Any) -> Value | None:
        if fake is None:
            return None
        shape = shape_of(fake)
        if 0 in shape:
            return constant(0, fake.dtype, shape)
        if value is None:
            return None
        return self.body.keep(convert(value.expanded(shape), fake.dtype), order=memory_order(fake))

    def _translated(self, argument: Any, is_size: bool) -> Any:
        if isinstance(argument, (list, tuple)):
            return [self._translated(each, is_size) for each in argument]
        if not isinstance(argument, Node):
            return argument
        fake = argument.meta["val"]
        if is_size:
            return size_of(fake)
        return self._value_of(argument) if isinstance(fake, (torch.Tensor, *SYMBOLIC)) else fake


@functools.cache
def _schema(target: Any) -> list[tuple[str, str, Any, bool]]:
    """For each argument: its name for rules, its own name, its default, and whether it holds sizes."""
    return [
        (
            "x" if each.name in ("self", "input") else each.name,
            each.name,
            each.default_value,
            "int" in str(each.type),
        )
        for each in target._schema.arguments
    ]


@functools.cache
def _wanted(function: Rule) -> list[str]:
    return list(inspect.signature(function).parameters)[1:]
