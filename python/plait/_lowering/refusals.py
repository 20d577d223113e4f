"""Whether a node can be lowered, and if not, why. The answer comes from trying its rule."""

from __future__ import annotations

import operator
from typing import Any

import torch
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols

from .body import Body, stored
from .nodes import shape_of
from .rules import NOTHING_TO_DO, Operation, Refusal, RefusedError, results_of, rule_name
from .sizes import UnwritableSizeError, size_text
from .source import scalar_type
from .values import MAX_RANK, TYPE_NAMES, Value

# By a part of the operation's name.
_BY_DESIGN = {
    "convolution": "convolutions run in PyTorch's own kernels",
    "attention": "attention runs in PyTorch's own kernels",
    "_mm": "this product runs in PyTorch's own kernels",
    "addbmm": "this product runs in PyTorch's own kernels",
    "mkldnn_rnn": "recurrent layers run in PyTorch's own kernels",
}


def refusal(node: Node) -> Refusal | None:
    """None if `Source.add` takes the node. An item of a tuple gets the answer of the tuple."""
    if node.target is operator.getitem and isinstance(node.args[0], Node):
        return refusal(node.args[0])
    if rule_name(node.target) is None:
        return _without_rule(node.target)
    try:
        for fake in results_of(node):
            if fake is not None:
                _check_tensor(fake)
        operands = {each: _stand_in(each.meta["val"]) for each in node.all_input_nodes}
        Operation(node, Body(), operands.__getitem__).apply()
    except RefusedError as error:
        return error.refusal
    except UnwritableSizeError as error:
        return Refusal(f"the size {error} has no formula in integers", "compile with dynamic=False")
    return None


def _without_rule(target: Any) -> Refusal:
    if not isinstance(target, torch._ops.OpOverload):
        return Refusal("it is not an aten operation")
    reason = next((text for part, text in _BY_DESIGN.items() if part in target.__name__), None)
    if target.namespace == "aten" and reason:
        return Refusal(reason, NOTHING_TO_DO, by_design=True)
    if torch.Tag.nondeterministic_seeded in target.tags:
        return Refusal("random numbers come from PyTorch's generator", NOTHING_TO_DO, by_design=True)
    return Refusal("Plait has no translation for this operation")


def _check_tensor(fake: Any) -> None:
    if not isinstance(fake, torch.Tensor):
        raise RefusedError("it gives something other than a tensor")
    if fake.device.type != "cpu":
        raise RefusedError(f"Plait runs on the CPU, and a tensor is on {fake.device}", "move it with .cpu()")
    if fake.layout != torch.strided or fake.is_nested:
        raise RefusedError("a tensor is not dense", "convert it with .to_dense()")
    if fake.dtype not in TYPE_NAMES:
        raise RefusedError(
            f"the type {fake.dtype} is not supported", "convert to a real or signed type first"
        )
    if fake.is_neg():
        raise RefusedError("a tensor is negated lazily", "call .resolve_neg() on it first")
    if fake.dim() > MAX_RANK:
        raise RefusedError(f"a tensor has {fake.dim()} axes, and the limit is {MAX_RANK}", "merge some axes")
    if any(not isinstance(size, int) and free_unbacked_symbols(size) for size in fake.shape):
        raise RefusedError("a size depends on data", "keep the size fixed, and mask with torch.where")
    for size in shape_of(fake):
        size_text(size)


def _stand_in(fake: Any) -> Value:
    if isinstance(fake, (torch.SymInt, torch.SymFloat, torch.SymBool, int, float)):
        return stored("operand", scalar_type(fake), (), ())
    _check_tensor(fake)
    return stored("operand", fake.dtype, shape_of(fake), range(fake.dim()))
