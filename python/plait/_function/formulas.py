"""The shapes of a module's arguments when leading sizes are symbols, as they are while PyTorch traces."""

from __future__ import annotations

import ast
import operator
import re
from collections.abc import Callable, Sequence
from typing import Any

import torch

from .._native import Argument
from .program import Code, Program, Trained

Size = Any  # an int or a torch.SymInt

_OPERATORS: dict[type[ast.AST], Callable[[Size, Size], Size]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}
_FUNCTIONS: dict[str, Callable[[Size, Size], Size]] = {"min": torch.sym_min, "max": torch.sym_max}
_ANY_LENGTH = 2


class _NoFormula(Exception):
    """It has something that symbols cannot follow."""


def _extents(argument: Argument) -> list[ast.expr]:
    """Each word gets a prefix, since a size may be called `lambda`."""
    shape = argument.declaration[argument.declaration.index("[") :] if argument.rank else "[]"
    try:
        tree = ast.parse(re.sub(r"\b(?=[A-Za-z])", "_", shape), mode="eval").body
    except SyntaxError:
        raise _NoFormula from None
    assert isinstance(tree, ast.List)
    return tree.elts


def _value(formula: ast.expr, sizes: dict[str, Size]) -> Size:
    if isinstance(formula, ast.Constant):
        return formula.value
    if isinstance(formula, ast.Name) and formula.id[1:] in sizes:
        return sizes[formula.id[1:]]
    if isinstance(formula, ast.UnaryOp) and isinstance(formula.op, ast.USub):
        return -_value(formula.operand, sizes)
    if isinstance(formula, ast.BinOp) and type(formula.op) in _OPERATORS:
        return _OPERATORS[type(formula.op)](_value(formula.left, sizes), _value(formula.right, sizes))
    if isinstance(formula, ast.Call) and (function := _FUNCTIONS.get(ast.unparse(formula.func)[1:])):
        return function(*[_value(each, sizes) for each in formula.args])
    raise _NoFormula


def _free_sizes(program: Program) -> list[str | None]:
    """For each parameter, the size that leads it, if no compile and no equation needs that size's value."""
    leading: list[str | None] = []
    needed: set[str] = set()
    for argument in (*program.parameters, *program.results):
        extents = _extents(argument)
        name = extents[0].id[1:] if extents and isinstance(extents[0], ast.Name) else None
        leading.append(name)
        for extent in extents[1 if name or not argument.read_by else 0 :]:
            needed |= {node.id[1:] for node in ast.walk(extent) if isinstance(node, ast.Name)}
    return [None if name in needed else name for name in leading[: len(program.parameters)]]


def _with_symbols(
    program: Program, shapes: Sequence[Sequence[Size]], trained: Trained
) -> tuple[Code, list[list[Size]]]:
    symbols: dict[str, Size] = {}
    examples = []
    for name, shape in zip(_free_sizes(program), shapes):
        if name and shape:
            symbols.setdefault(name, shape[0])
            shape = (_ANY_LENGTH, *shape[1:])
        examples.append(tuple(map(int, shape)))
    code = program.code(examples, trained)
    sizes = {**dict(zip(code.module.size_names, code.module.sizes(examples))), **symbols}
    return code, [[_value(extent, sizes) for extent in _extents(each)] for each in code.arguments]


def traced_shapes(
    program: Program, shapes: Sequence[Sequence[Size]], trained: Trained
) -> tuple[Code, Sequence[Sequence[Size]]]:
    """int() of a symbol makes PyTorch trace again for another value, so only compiled-in sizes meet it."""
    if not all(isinstance(extent, int) for shape in shapes for extent in shape):
        try:
            return _with_symbols(program, shapes, trained)
        except _NoFormula:
            pass
    return program.plan(tuple(tuple(map(int, shape)) for shape in shapes), trained)
