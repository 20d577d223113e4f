"""Turns a small update of a large input, such as a cache of keys and values, back into a write in place.

AOTAutograd traces `cache[position] = key` as a changed copy of the whole cache, which it then copies back.
"""

from __future__ import annotations

from torch.fx import Graph, Node
from torch.utils._pytree import tree_leaves

from .kinds import aliases, aten, tensors_of
from .layout import byte_count

# Below this, rewriting all of an input costs less than a call of PyTorch and a cut in the region.
_LARGE_BYTES = 1 << 16
_SMALL_SHARE = 1 / 4

_IN_PLACE = {
    aten.index_put.default: aten.index_put_.default,
    aten.index_copy.default: aten.index_copy_.default,
    aten.index_add.default: aten.index_add_.default,
    aten.scatter.src: aten.scatter_.src,
    aten.scatter_add.default: aten.scatter_add_.default,
}
_THROUGH_VIEW = {aten.slice_scatter.default: aten.slice.Tensor, aten.select_scatter.default: aten.select.int}


def restore_updates(graph: Graph) -> None:
    for write in graph.find_nodes(op="call_function", target=aten.copy_.default):
        target, value = write.args[:2]
        updates = []
        while _is_small_update(value):
            updates.append(value)
            value = value.args[0]
        if target.op == "placeholder" and value is target and updates and _can_share_memory(updates, write):
            write.replace_all_uses_with(target)
            graph.erase_node(write)
            for update in reversed(updates):
                _write_in_place(update)


def _is_small_update(node: Node) -> bool:
    if node.target not in _IN_PLACE and node.target not in _THROUGH_VIEW:
        return False
    whole = byte_count(node.meta["val"])
    part = sum(byte_count(each) for operand in node.all_input_nodes[1:] for each in tensors_of(operand))
    return whole >= _LARGE_BYTES and part <= _SMALL_SHARE * whole


def _can_share_memory(updates: list[Node], write: Node) -> bool:
    """Whether each old value is dead after its update, and the last new one is not also a result."""
    position = {node: at for at, node in enumerate(write.graph.nodes)}
    for update in updates:
        old = set(aliases(update.args[0]))
        readers = {user for alias in old for user in alias.users} - {write}
        if any(position[user] > position[update] for user in readers):
            return False
        if not old.isdisjoint(each for each in tree_leaves(update.args[1:]) if isinstance(each, Node)):
            return False
    return not any(user.op == "output" for alias in aliases(updates[0]) for user in alias.users)


def _write_in_place(update: Node) -> None:
    target = update.args[0]
    if update.target in _IN_PLACE:
        update.target = _IN_PLACE[update.target]
        update.meta["val"] = target.meta["val"]
        return
    graph, part = update.graph, update.args[1]
    with graph.inserting_before(update):
        view = graph.call_function(_THROUGH_VIEW[update.target], (target, *update.args[2:]), update.kwargs)
        write = graph.call_function(aten.copy_.default, (view, part))
    view.meta = {**update.meta, "val": part.meta["val"]}
    write.meta = dict(view.meta)
    update.replace_all_uses_with(target)
    graph.erase_node(update)
