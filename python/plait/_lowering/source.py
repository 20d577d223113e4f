"""`Source`: the text of one Plait function, from the nodes of an FX graph."""

from __future__ import annotations

import operator
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import sympy
import torch
from torch.fx import Node

from .body import Body, stored
from .nodes import memory_order, shape_of, size_of, source_line
from .rules import Operation
from .sizes import Shape, Size, UnwritableSizeError, size_text
from .values import TYPE_NAMES, Value, constant, size_value

MAX_COMMENT = 120  # characters
_SYMBOL = re.compile(r"\{(\w+)\}")


@dataclass(frozen=True)
class Parameter:
    """An argument of the function, and what to pass for it.

    | kind                 | Pass                                                                  |
    | input, output, inout | the tensor of `node`, dense when only the axes in `order` are taken   |
    | scalar               | the number that `node` gives, in a tensor of `dtype` with no axes     |
    | size                 | an empty tensor of `dtype` and of shape (`size`, 0)                   |
    """

    kind: Literal["input", "output", "inout", "scalar", "size"]
    name: str
    dtype: torch.dtype
    shape: Shape  # as declared
    node: Node | None = None
    order: tuple[int, ...] = ()  # leaves out axes of length 1
    size: Size = None
    result: Node | None = None  # what an inout receives

    def declaration(self) -> str:
        shape = f"[{', '.join(map(size_text, self.shape))}]" if self.shape else ""
        return f"{self.name}: {'inout ' * (self.kind == 'inout')}{TYPE_NAMES[self.dtype]}{shape}"


class Program(NamedTuple):
    text: str
    parameters: tuple[Parameter, ...]  # in the order of the module's arguments


def scalar_type(fake: Any) -> torch.dtype:
    if isinstance(fake, (torch.SymBool, bool)):
        return torch.bool
    return torch.int64 if isinstance(fake, (torch.SymInt, int)) else torch.float64


class Source:
    """Declare the inputs, add nodes in the order of the graph, declare the outputs, and finish.

    The text depends on neither the names of nodes nor those of symbols, so equal regions share a module.
    """

    def __init__(self, name: str = "region") -> None:
        self._name = name
        self._body = Body()
        self._values: dict[Node, Any] = {}
        self._inputs: dict[Node, Parameter] = {}
        self._outputs: list[Parameter] = []
        self._symbols: dict[str, Any] = {}
        self._comments: dict[int, str] = {}  # by the line that they precede

    def input(self, node: Node, order: Sequence[int] | None = None, repeated: Collection[int] = ()) -> None:
        """A tensor that is dense in `order`. Along the axes in `repeated`, one element stands for all."""
        parameter = self._tensor("input", f"in{len(self._inputs)}", node, order, repeated)
        self._inputs[node] = parameter
        shape = shape_of(node.meta["val"])
        if 0 in shape:
            self._values[node] = constant(0, parameter.dtype, shape)
        else:
            self._values[node] = stored(parameter.name, parameter.dtype, shape, parameter.order)

    def add(self, node: Node) -> None:
        """A node for which `refusal` gives None. A view or a constant writes nothing."""
        if node.target is operator.getitem:
            self._values[node] = self._values[node.args[0]][node.args[1]]
            return
        self._note_symbols([each.meta.get("val") for each in (node, *node.all_input_nodes)])
        first_line = len(self._body.lines)
        values = Operation(node, self._body, self._value_of).apply()
        self._values[node] = values if isinstance(node.meta["val"], (tuple, list)) else values[0]
        line = source_line(node)
        if line and len(self._body.lines) > first_line:
            self._comments[first_line] = re.sub(r"[^ -~]", "?", line[:MAX_COMMENT])

    def output(self, node: Node, order: Sequence[int] | None = None) -> None:
        """A result, dense in `order`, with the value of any node that was added or declared."""
        parameter = self._tensor("output", f"out{len(self._outputs)}", node, order)
        self._outputs.append(parameter)
        self._body.define(parameter.name, self._values[node], parameter.order)

    def overwrite(self, target: Node, node: Node) -> None:
        """Leaves the node's value in an input of the same shape and type. All nodes read the old one."""
        self._inputs[target] = replace(self._inputs[target], kind="inout", result=node)

    def finish(self) -> Program:
        lines = self._body.lines + self._write_backs()
        inputs = list(self._inputs.values())
        code = "\n".join([each.declaration() for each in inputs + self._outputs] + lines)
        names = {name: f"S{at}" for at, name in enumerate(dict.fromkeys(_SYMBOL.findall(code)))}
        carriers, constants = self._size_carriers(names)

        def renamed(text: str) -> str:
            return _SYMBOL.sub(lambda found: names[found[1]], text) if names else text

        parameters = [renamed(each.declaration()) for each in inputs]
        parameters += [f"{each.name}: u8[{each.name.removeprefix('size_')}, 0]" for each in carriers]
        results = ", ".join(renamed(each.declaration()) for each in self._outputs)
        text = [
            f"fn {self._name}({', '.join(parameters + constants)})"
            + (f" -> ({results})" if results else "")
            + " {"
        ]
        last_comment = None
        for at, line in enumerate(lines):
            if self._comments.get(at, last_comment) != last_comment:
                last_comment = self._comments[at]
                text.append(f"    # {last_comment}")
            text.append(f"    {renamed(line)}")
        return Program("\n".join([*text, "}", ""]), (*inputs, *carriers, *self._outputs))

    def _tensor(
        self,
        kind: Literal["input", "output"],
        name: str,
        node: Node,
        order: Sequence[int] | None,
        repeated: Collection[int] = (),
    ) -> Parameter:
        fake = node.meta["val"]
        self._note_symbols([fake])
        shape = shape_of(fake)
        order = memory_order(fake) if order is None else order
        axes = tuple(axis for axis in order if shape[axis] != 1 and axis not in repeated)
        return Parameter(kind, name, fake.dtype, tuple(shape[axis] for axis in axes), node, axes)

    def _note_symbols(self, fakes: Sequence[Any]) -> None:
        for fake in fakes:
            if isinstance(fake, (tuple, list)):
                self._note_symbols(fake)
            elif isinstance(fake, torch.Tensor):
                self._note_symbols(fake.shape)
            elif isinstance(fake, torch.SymInt):
                self._symbols.update((symbol.name, symbol) for symbol in fake.node.expr.free_symbols)

    def _value_of(self, node: Node) -> Value:
        if node not in self._values and not isinstance(node.meta["val"], torch.Tensor):
            self._values[node] = self._scalar(node)
        value: Value = self._values[node]
        return value

    def _scalar(self, node: Node) -> Value:
        """A formula of sizes if it is one, and otherwise a parameter."""
        fake = node.meta["val"]
        if isinstance(fake, torch.SymInt) and all(each.is_positive for each in fake.node.expr.free_symbols):
            try:
                return size_value(size_of(fake))
            except UnwritableSizeError:
                pass
        parameter = Parameter("scalar", f"in{len(self._inputs)}", scalar_type(fake), (), node)
        self._inputs[node] = parameter
        return stored(parameter.name, parameter.dtype, (), ())

    def _write_backs(self) -> list[str]:
        """Assigning to a parameter hides its old value, so all the new values are named first."""
        body = Body()
        changed = [each for each in self._inputs.values() if each.result is not None]
        for each in changed:
            body.define(f"new_{each.name}", self._values[each.result], each.order)
        return body.lines + [f"{each.name} = new_{each.name}" for each in changed]

    def _size_carriers(self, names: dict[str, str]) -> tuple[list[Parameter], list[str]]:
        """Parameters for the symbols that are no input's axis. One that may be negative takes two."""
        axes = {size for each in self._inputs.values() for size in each.shape}
        sizes, constants = {}, []
        for symbol, name in ((self._symbols[own], name) for own, name in names.items()):
            if symbol in axes:
                continue
            if symbol.is_nonnegative:
                sizes[name] = symbol
            else:
                sizes[f"{name}_above"], sizes[f"{name}_below"] = sympy.Max(symbol, 0), sympy.Max(-symbol, 0)
                constants.append(f"{name} = {name}_above - {name}_below")
        carriers = [
            Parameter("size", f"size_{name}", torch.uint8, (size, 0), size=size)
            for name, size in sizes.items()
        ]
        return carriers, constants
