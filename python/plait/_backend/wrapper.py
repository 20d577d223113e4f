"""Writes the straight-line Python function that runs a schedule, freeing each value after its last use."""

from __future__ import annotations

import dataclasses
import math
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import sympy
import torch
from torch._C._dynamo.guards import _empty_strided_cpu
from torch.fx import GraphModule, Node
from torch.utils._sympy.printers import PythonPrinter

from .._lowering import Parameter, Program
from ..errors import InputError, InternalError
from .kinds import ALLOCATIONS, Kind, Kinds
from .layout import dense_strides, expression, repeated_axes, symbols_of
from .region import Region, without_repeats

aten = torch.ops.aten

# These reach the same kernels without the microseconds that a call through torch.ops takes.
_DIRECT_CALLS = {
    aten.mm.default: torch.mm,
    aten.bmm.default: torch.bmm,
    aten.addmm.default: torch.addmm,
    aten.t.default: torch.t,
    aten.permute.default: torch.permute,
    aten.transpose.int: torch.transpose,
    aten.unsqueeze.default: torch.unsqueeze,
    aten.expand.default: torch.Tensor.expand,
    aten.detach.default: torch.detach,
    # A kernel's result may have other strides than were traced, and then has no such view.
    aten.view.default: torch.reshape,
    aten._unsafe_view.default: torch.reshape,
}


@dataclasses.dataclass
class _Statement:
    text: str
    defines: list[str]
    uses: set[str]
    # It is left out if nothing uses what it defines.
    optional: bool


class Wrapper:
    """Takes the steps in order. A value's variable has its node's name, and a size's its symbol's."""

    def __init__(self, module: GraphModule, kinds: Kinds) -> None:
        self._kinds = kinds
        self._statements: list[_Statement] = []
        self._defined: set[Node] = set()
        self._sizes: dict[Any, str] = {}
        self._constants: dict[int, str] = {}
        self._uses: set[str] = set()
        self._globals: dict[str, Any] = {
            "math": math,
            "torch": torch,
            "_empty": _empty_strided_cpu,
            "_without_repeats": without_repeats,
            "_InputError": InputError,
        }

        inputs = [node for node in module.graph.nodes if node.op == "placeholder"]
        names = [node.name for node in inputs]
        self._emit(f"[{', '.join(names)}] = _arguments\n_arguments.clear()", names)
        self._emit("_threads = torch.get_num_threads()", ["_threads"], optional=True)
        for node in inputs:
            self._define(node)
        for node in module.graph.find_nodes(op="get_attr"):
            self._assign(node, self._constant(operator.attrgetter(node.target)(module)), optional=True)

    def add_torch(self, node: Node) -> None:
        self._apply_views(node.all_input_nodes)
        self._assign(node, self._call(node))

    def add_region(self, number: int, nodes: list[Node], program: Program) -> None:
        for parameter in program.parameters:
            if parameter.kind == "output":
                self._allocate(parameter.node, parameter.order)
        arguments = ", ".join(["_threads", *map(self._argument, program.parameters)])
        self._uses.add("_threads")
        self._emit(
            "try:\n"
            f"    if (_refused := _call_{number}({arguments})) is not None:\n"
            f"        _region_{number}.call_with_copies(_refused, {arguments})\n"
            "except _InputError as _error:\n"
            f"    raise _region_{number}.failure(_error) from None"
        )
        for node in nodes:
            if self._kinds.of[node] is Kind.WRITE:
                self._assign(node, self._value(node.args[0]), optional=True)

    def finish(self, output: Node) -> str:
        self._apply_views(output.all_input_nodes)
        self._emit(f"return {self._value(output.args[0])}")
        lines = [line for text in _with_deletions(self._statements) for line in text.split("\n")]
        return "def run(_arguments):\n" + "".join(f"    {line}\n" for line in lines)

    def load(self, text: str, regions: list[Region]) -> Callable[[list[Any]], Any]:
        for number, region in enumerate(regions):
            self._globals[f"_region_{number}"] = region
            self._globals[f"_call_{number}"] = region.call
        exec(compile(text, "<plait wrapper>", "exec"), self._globals)
        run: Callable[[list[Any]], Any] = self._globals.pop("run")
        return run

    def _emit(self, text: str, defines: Iterable[str] = (), optional: bool = False) -> None:
        """Adds a statement, which uses the variables that have been printed since the last."""
        self._statements.append(_Statement(text, list(defines), self._uses, optional))
        self._uses = set()

    def _assign(self, node: Node, value: str, optional: bool = False) -> None:
        self._emit(f"{node.name} = {value}", [node.name], optional)
        self._define(node)

    def _define(self, node: Node) -> None:
        """Notes the node's variable, and the sizes that it is the first to tell."""
        self._defined.add(node)
        value = node.meta.get("val")
        if isinstance(value, torch.SymInt):
            self._define_size(value, node.name, node)
        elif isinstance(value, torch.Tensor) and value.layout == torch.strided:
            for axis in range(value.dim()):
                self._define_size(value.size(axis), f"{node.name}.size({axis})", node)
            if self._kinds.of[node] in (Kind.INPUT, Kind.TORCH):
                for axis in range(value.dim()):
                    self._define_size(value.stride(axis), f"{node.name}.stride({axis})", node)

    def _define_size(self, size: Any, text: str, node: Node) -> None:
        formula = expression(size)
        unknown = symbols_of(formula) - self._sizes.keys()
        if len(unknown) != 1:
            return
        (symbol,) = unknown
        if formula != symbol:
            step, rest = sympy.diff(formula, symbol), formula.subs(symbol, 0)
            if not step.is_Integer or step == 0 or sympy.expand(step * symbol + rest - formula) != 0:
                return
            text = f"({text} - ({self._size(rest)})) // {step}"
        self._uses.add(node.name)
        self._sizes[symbol] = symbol.name
        self._emit(f"{symbol.name} = {text}", [symbol.name], optional=True)

    def _apply_views(self, nodes: list[Node]) -> None:
        """PyTorch makes a view when it first needs it, so that the view aliases its base as in eager mode."""
        pending = nodes[::-1]
        while pending:
            node = pending[-1]
            if node in self._defined or self._kinds.of[node] is not Kind.VIEW:
                pending.pop()
            elif node.args[0] not in self._defined and self._kinds.of[node.args[0]] is Kind.VIEW:
                pending.append(node.args[0])
            else:
                self._assign(node, self._call(node))

    def _allocate(self, node: Node, order: Sequence[int]) -> None:
        value = node.meta["val"]
        shape = self._tuple(map(expression, value.shape))
        strides = self._tuple(dense_strides(value, order))
        self._assign(node, f"_empty({shape}, {strides}, {self._value(value.dtype)})")

    def _argument(self, parameter: Parameter) -> str:
        if parameter.kind == "size":
            return f"_empty(({self._size(parameter.size)}, 0), (1, 1), torch.uint8)"
        node: Node = parameter.node
        value = self._value(node)
        if parameter.kind == "scalar":
            return f"_empty((), (), {self._value(parameter.dtype)}).fill_({value})"
        if parameter.kind == "input" and (axes := repeated_axes(node.meta["val"])):
            return f"_without_repeats({value}, {axes})"
        return value

    def _call(self, node: Node) -> str:
        if node.target is operator.getitem:
            return f"{self._value(node.args[0])}[{self._value(node.args[1])}]"
        # A checkpoint passes a random operation to another, which sets the generator.
        arguments = [self._value(self._function(node, argument)) for argument in node.args]
        arguments += [f"{name}={self._value(argument)}" for name, argument in node.kwargs.items()]
        return f"{self._constant(self._function(node, node.target))}({', '.join(arguments)})"

    def _function(self, node: Node, value: Any) -> Any:
        """What the node calls in place of this value, if it is an operation."""
        if value is aten.bernoulli.p and self._kinds.sources(node)[-1].target in ALLOCATIONS:
            return _draw_mask
        return _DIRECT_CALLS.get(value, value) if value is node.target else value

    def _value(self, value: Any) -> str:
        if isinstance(value, Node):
            if self._kinds.of[value] is Kind.SIZE:
                return self._size(expression(value.meta["val"]))
            self._uses.add(value.name)
            return str(value.name)
        if isinstance(value, torch.SymInt):
            return self._size(expression(value))
        if isinstance(value, list):
            return f"[{', '.join(map(self._value, value))}]"
        if isinstance(value, tuple):
            return f"({''.join(self._value(each) + ', ' for each in value).rstrip(' ')})"
        if isinstance(value, dict):
            return "{" + ", ".join(f"{self._value(k)}: {self._value(v)}" for k, v in value.items()) + "}"
        if value is None or type(value) in (bool, int) or (type(value) is float and math.isfinite(value)):
            return repr(value)
        return self._constant(value)

    def _constant(self, value: Any) -> str:
        if id(value) not in self._constants:
            label = (
                str(value) if isinstance(value, torch.dtype) else str(getattr(value, "__name__", "constant"))
            )
            label = "".join(letter if letter.isascii() and letter.isalnum() else "_" for letter in label)
            name = self._constants[id(value)] = f"_{len(self._constants)}_{label}"
            self._globals[name] = value
        return self._constants[id(value)]

    def _size(self, formula: Any) -> str:
        for symbol in symbols_of(formula):
            if symbol not in self._sizes:
                raise InternalError(f"no input of the graph tells the size {symbol}")
            self._uses.add(self._sizes[symbol])
        return str(formula if isinstance(formula, int) else PythonPrinter().doprint(formula))

    def _tuple(self, formulas: Iterable[Any]) -> str:
        return f"({''.join(self._size(each) + ', ' for each in formulas).rstrip(' ')})"


def _draw_mask(like: torch.Tensor, *args: Any, **kwargs: Any) -> torch.Tensor:
    """Eager dropout draws in the order of its input's memory. The traced aten.bernoulli would not."""
    return torch.empty_like(like).bernoulli_(*args, **kwargs).contiguous()


def _with_deletions(statements: list[_Statement]) -> list[str]:
    *body, last = statements
    live = set(last.uses)
    texts = [last.text]
    for statement in reversed(body):
        if statement.optional and live.isdisjoint(statement.defines):
            continue
        if dead := sorted({*statement.uses, *statement.defines} - live):
            texts.append(f"del {', '.join(dead)}")
        texts.append(statement.text)
        live |= statement.uses
    return texts[::-1]
