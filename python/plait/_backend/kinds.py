"""Sorts the nodes of an AOTAutograd graph by how they will be run.

Such a graph is functional but for its last nodes, which copy new values into the mutated inputs.
"""

from __future__ import annotations

import enum
import operator
from collections.abc import Iterator

import torch
from torch.fx import Graph, Node
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols

from .._lowering import Refusal, is_view, refusal
from .layout import expression, is_dense

aten = torch.ops.aten


class Kind(enum.Enum):
    INPUT = enum.auto()
    # The next three have no place in the schedule: whoever needs one repeats it.
    SIZE = enum.auto()  # an integer formula of the inputs' sizes
    VIEW = enum.auto()
    FILL = enum.auto()  # a tensor made from no other, such as zeros or arange
    FUSED = enum.auto()  # computed by a region
    WRITE = enum.auto()  # a copy into an input, which a region does by overwriting it
    TORCH = enum.auto()  # run by PyTorch


ALLOCATIONS = {aten.empty.memory_format, aten.empty_strided.default}
_SIZE_QUERIES = {aten.sym_size.int, aten.sym_stride.int, aten.sym_numel.default}
# Their meaning depends on where the elements of the argument lie in its storage.
_STORAGE_READERS = {"as_strided", "as_strided_copy", "as_strided_scatter"}
_RANDOM_STATE_OPERATORS = {"run_and_save_rng_state", "run_with_rng_state"}


def is_operation(node: Node) -> bool:
    """Whether a node makes or changes tensors, unlike getitem, arithmetic on sizes and assertions."""
    if node.op != "call_function" or node.target is operator.getitem:
        return False
    return mutates(node) or bool(tensors_of(node))


def tensors_of(node: Node) -> list[torch.Tensor]:
    value = node.meta.get("val")
    values = value if isinstance(value, (tuple, list)) else [value]
    return [each for each in values if isinstance(each, torch.Tensor)]


def mutates(node: Node) -> bool:
    return isinstance(node.target, torch._ops.OpOverload) and bool(node.target._schema.is_mutable)


def aliases_operand(node: Node) -> bool:
    """Whether a node may share memory with its first argument, even in a way that Plait does not know."""
    if node.target is operator.getitem:
        return aliases_operand(node.args[0])
    if not isinstance(node.target, torch._ops.OpOverload):
        return False
    return bool(node.target.is_view) or node.target is aten._unsafe_view.default


def aliases(node: Node) -> Iterator[Node]:
    """The node, and all the views of it."""
    pending = [node]
    while pending:
        base = pending.pop()
        yield base
        pending += [user for user in base.users if aliases_operand(user) and user.args[0] is base]


class Kinds:
    """`of[node]` for each node but the output, and `refusals[node]` for each operation that PyTorch runs."""

    def __init__(self, graph: Graph) -> None:
        self.of: dict[Node, Kind] = {}
        self.refusals: dict[Node, Refusal] = {}
        self._position = {node: position for position, node in enumerate(graph.nodes)}
        self._sources: dict[Node, dict[Node, None]] = {}
        for node in graph.nodes:
            if node.op != "output":
                self.of[node] = self._classify(node)
            self._sources[node] = self._find_sources(node)

    def sources(self, node: Node) -> list[Node]:
        """The values that a node reads, looking through views and sizes."""
        return list(self._sources[node])

    def is_last_use(self, node: Node) -> bool:
        """Whether a mutation is a copy into an input that nothing reads afterwards, so that it can wait."""
        if node.target is not aten.copy_.default or node.args[0].op != "placeholder":
            return False
        readers = (user for alias in (*aliases(node.args[0]), node) for user in alias.users)
        return all(user.op == "output" or self._position[user] <= self._position[node] for user in readers)

    def _find_sources(self, node: Node) -> dict[Node, None]:
        sources: dict[Node, None] = {}
        for operand in node.all_input_nodes:
            kind = self.of[operand]
            if kind in (Kind.VIEW, Kind.FILL):
                sources.update(self._sources[operand])
            if kind not in (Kind.VIEW, Kind.SIZE):
                sources[operand] = None
        return sources

    def _classify(self, node: Node) -> Kind:
        if node.op in ("placeholder", "get_attr"):
            return Kind.INPUT
        if node.target is operator.getitem:
            kind = self.of[node.args[0]]
            return kind if kind in (Kind.VIEW, Kind.FUSED) else Kind.TORCH
        if not is_operation(node):
            return Kind.SIZE if _is_size(node) else Kind.TORCH

        refused = self._write_refusal(node) if mutates(node) else _refusal(node)
        if refused is not None:
            self.refusals[node] = refused
            return Kind.TORCH
        if mutates(node):
            return Kind.WRITE
        if is_view(node):
            return Kind.VIEW
        reads_tensors = any(tensors_of(operand) for operand in node.all_input_nodes)
        return Kind.FUSED if reads_tensors or not isinstance(node.meta["val"], torch.Tensor) else Kind.FILL

    def _write_refusal(self, node: Node) -> Refusal | None:
        if not self.is_last_use(node):
            return _by_design("PyTorch updates part of a tensor in place, which is cheaper than rewriting it")
        target, value = (operand.meta["val"] for operand in node.args[:2])
        if not _is_plain(target) or not _is_plain(value):
            return _by_design("Plait writes only plain tensors on the CPU")
        if not is_dense(target) or not _same_type(value, target):
            return _by_design("PyTorch copies the new value into an input that has gaps, or another type")
        if any(self.of[alias] is Kind.TORCH for alias in aliases(node.args[0])):
            return _by_design("PyTorch copies the new value into an input that it also holds a view of")
        return None


def _is_size(node: Node) -> bool:
    value = node.meta.get("val")
    if isinstance(node.target, torch._ops.OperatorBase) and node.target not in _SIZE_QUERIES:
        return False
    # A size that depends on data is taken from the operation that finds it, so that assertions on it stay.
    return isinstance(value, torch.SymInt) and not free_unbacked_symbols(value.node._expr)


def _same_type(a: torch.Tensor, b: torch.Tensor) -> bool:
    return bool(a.dtype == b.dtype and list(map(expression, a.shape)) == list(map(expression, b.shape)))


def _is_plain(tensor: torch.Tensor) -> bool:
    if tensor.device.type != "cpu" or tensor.layout != torch.strided or tensor.is_neg():
        return False
    return tensor.dtype in _WRITABLE_TYPES and tensor.dim() <= 8


_WRITABLE_TYPES = {
    *(torch.float64, torch.float32, torch.bfloat16, torch.float16, torch.bool),
    *(torch.int8, torch.int16, torch.int32, torch.int64, torch.uint8),
}


def _by_design(reason: str) -> Refusal:
    return Refusal(reason, "", by_design=True)


def _refusal(node: Node) -> Refusal | None:
    if isinstance(node.target, torch._ops.HigherOrderOperator):
        if node.target.name() in _RANDOM_STATE_OPERATORS:
            return _by_design("random numbers come from PyTorch's generator")
        return Refusal(
            "PyTorch runs a higher-order operator, with everything inside it",
            "move it out of the compiled function, or write it with torch.where",
        )
    if getattr(node.target, "namespace", None) == "plait":
        return _by_design("it is one of Plait's own operators, which is compiled by itself")
    refused = refusal(node)
    if refused is not None and aliases_operand(node):
        return _by_design("PyTorch makes this view, which moves no data")
    if refused is None and not is_view(node) and _needs_exact_storage(node):
        return Refusal(
            "its result has gaps or an offset in its storage, and as_strided reads that storage",
            "use slices in place of as_strided",
        )
    return refused


def _needs_exact_storage(node: Node) -> bool:
    """A region's results are dense and start their storage."""
    value = node.meta["val"]
    if not isinstance(value, torch.Tensor):
        return False
    readers = (user for alias in aliases(node) for user in alias.users)
    if not any(getattr(user.target, "_opname", None) in _STORAGE_READERS for user in readers):
        return False
    offset = value.storage_offset()
    return not (is_dense(value) and isinstance(offset, int) and offset == 0)
