"""Makes a result that is a view of a mutated input a view of that input in the graph too.

AOTAutograd traces it as a view of the input's new value, and afterwards rebuilds it on the input. With
symbolic sizes it does so from the traced view's offset and strides, which are wrong for an input that is
itself a slice. A region would also store the new value twice.
"""

from __future__ import annotations

from typing import Any

from torch._functorch._aot_autograd.schemas import OutputType
from torch.fx import Graph, Node

from .kinds import aliases_operand, aten


def return_views_of_inputs(graph: Graph, metadata: Any) -> None:
    """`metadata` is AOTAutograd's. Results come in the order: tokens, new values of inputs, the user's."""
    output = graph.output_node()
    results, tokens = list(output.args[0]), len(metadata.tokens)
    inputs = graph.find_nodes(op="placeholder")[tokens:]
    writes = graph.find_nodes(op="call_function", target=aten.copy_.default)
    input_of = {write.args[1]: write.args[0] for write in writes}
    input_of.update(zip(results[tokens:], (inputs[at] for at in metadata.mutated_inp_runtime_indices)))

    for at, info in enumerate(metadata.output_info, tokens + metadata.num_mutated_inp_runtime_indices):
        if info.output_type is OutputType.alias_of_input and isinstance(results[at], Node):
            results[at] = _on_input(results[at], input_of)
    output.args = (tuple(results),)


def _on_input(result: Node, input_of: dict[Node, Node]) -> Node:
    views, base = [], result
    while base not in input_of and aliases_operand(base):
        views.append(base)
        base = base.args[0]
    if base not in input_of:
        return result
    base = input_of[base]
    for view in reversed(views):
        with view.graph.inserting_after(view):
            copy = view.graph.node_copy(view)
        copy.update_arg(0, base)
        base = copy
    return base
