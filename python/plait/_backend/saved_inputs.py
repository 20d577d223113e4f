"""Saves a copy for the backward pass, in place of an input that the forward pass mutates.

The partitioner takes every input for a constant. It may save one and compute from it again in the backward
pass, which would then see the new value: the gradients would be wrong, or autograd would refuse them.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from torch._guards import detect_fake_mode
from torch.fx import Graph, Node

from .kinds import aliases, aten, mutates


def written_inputs(graph: Graph) -> set[str]:
    """An input has the same name in the forward and in the backward graph."""
    return {write.all_input_nodes[0].name for write in filter(mutates, graph.nodes)}


def save_old_values(graph: Graph, metadata: Any, written_by_backward: Collection[str]) -> None:
    """`metadata` is AOTAutograd's. The backward pass needs the very tensor that it writes, not a copy."""
    output = graph.output_node()
    results, tokens = list(output.args[0]), len(metadata.tokens)
    inputs = graph.find_nodes(op="placeholder")
    changing = {
        alias
        for node, info in zip(inputs[tokens:], metadata.input_info)
        if (info.mutates_data or info.mutates_storage_metadata) and node.name not in written_by_backward
        for alias in aliases(node)
    }
    for at in range(tokens + metadata.num_forward, len(results)):
        if results[at] in changing:
            results[at] = _copy(results[at], after=inputs[-1] if results[at] in inputs else results[at])
    output.args = (tuple(results),)


def _copy(node: Node, after: Node) -> Node:
    with node.graph.inserting_after(after):
        copy = node.graph.call_function(aten.clone.default, (node,))
    with detect_fake_mode():
        copy.meta["val"] = aten.clone.default(node.meta["val"])
    return copy
