"""Gives a graph's results the strides of eager mode, which a decomposition may have changed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch._functorch._aot_autograd.schemas import OutputType
from torch.fx import GraphModule, Node

from .._lowering import refusal
from .layout import hints, is_dense


def eager_results(module: GraphModule) -> list[Any]:
    """The fake values that dynamo's graph returns. They come from the user's own operations."""
    results = module.graph.output_node().args[0]
    return [each.meta.get("example_value") if isinstance(each, Node) else None for each in results]


def restore_strides(module: GraphModule, expected: Sequence[Any], metadata: Any) -> None:
    """`metadata` is AOTAutograd's. A result that aliases another tensor takes its strides from that one."""
    if len(metadata.output_info) != len(expected) or any(map(_is_subclass, expected)):
        return
    output = module.graph.output_node()
    results = list(output.args[0])
    first = len(metadata.tokens) + metadata.num_mutated_inp_runtime_indices
    for index, (info, like) in enumerate(zip(metadata.output_info, expected), first):
        node = results[index]
        if info.output_type is OutputType.non_alias and _differs(node, like):
            with module.graph.inserting_before(output):
                results[index] = _restrided(node, like)
    output.args = (type(output.args[0])(results),)


def _is_subclass(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and not isinstance(value, torch._subclasses.FakeTensor)


def _differs(node: Any, like: Any) -> bool:
    if not isinstance(node, Node) or not isinstance(like, torch.Tensor) or like.layout != torch.strided:
        return False
    axes = zip(hints(like.shape), hints(like.stride()), hints(node.meta["val"].stride()))
    if like._is_view() or 0 in hints(like.shape) or not is_dense(like):
        return False
    return any(size != 1 and wanted != found for size, wanted, found in axes)


def _restrided(node: Node, like: torch.Tensor) -> Node:
    copy = node.graph.call_function(torch.ops.aten.clone.default, (node,))
    copy.meta = {**node.meta, "val": like}
    if refusal(copy) is None:
        return copy
    node.graph.erase_node(copy)
    return node
