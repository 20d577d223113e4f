"""Checks the arguments of each collective, and decides what carries it out.

Each function takes the arguments of ProcessGroup's method of the same name, and starts nothing. Its decision
rests only on what all ranks pass alike.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple, Union

import torch
from torch import Tensor
from torch.distributed import ReduceOp

from ..errors import UsageError
from ._queue import Call
from ._staging import NUMBER_TYPES, Operand, tensors_of
from ._transport import ALL_GATHER, ALL_REDUCE, BROADCAST, REDUCE_SCATTER, Transport

SUM, AVERAGE = 0, 4  # of PlaitReduction

# The hash of a ReduceOp is its number, and much quicker to get than through `op`.
REDUCTIONS = {
    hash(ReduceOp(getattr(ReduceOp, name))): reduction
    for reduction, name in enumerate(["SUM", "PRODUCT", "MIN", "MAX", "AVG"])
}


class ForGloo(NamedTuple):
    """A call that the communicator does not cover."""

    alike: Sequence[Tensor]  # those of its tensors whose sizes and types all ranks have in common


Plan = Union[Call, ForGloo]


def _can_move(tensor: Tensor) -> bool:
    return bool(tensor.layout is torch.strided and not tensor.is_quantized and not tensor.is_nested)


def _reduction_of(tensors: Sequence[Tensor], options: Any) -> int | None:
    """None if the communicator cannot do it."""
    reduction = REDUCTIONS.get(hash(options.reduceOp))
    for tensor in tensors:
        adds_parts = tensor.dtype not in NUMBER_TYPES and tensor.is_complex() and reduction in (SUM, AVERAGE)
        if not (tensor.dtype in NUMBER_TYPES or adds_parts) or not _can_move(tensor):
            return None
        if reduction == AVERAGE and tensor.dtype is torch.bool:
            raise UsageError("an average needs numbers, and the tensor is torch.bool")
    return reduction


def _require_one_type(name: str, *operands: Operand) -> None:
    types = {tensor.dtype for operand in operands for tensor in tensors_of(operand)}
    if len(types) > 1:
        raise UsageError(f"{name} needs tensors of one type, not {' and '.join(sorted(map(str, types)))}")


def _require_shares(name: str, ranks: int, whole: Operand, share: Tensor) -> None:
    _require_one_type(name, whole, share)
    count = sum(tensor.numel() for tensor in tensors_of(whole))
    if count != ranks * share.numel():
        raise UsageError(
            f"{name} on {ranks} ranks needs {ranks} x {share.numel()} elements in all, not {count}"
        )


def _require_length(name: str, what: str, items: Sequence[object], length: int) -> None:
    if len(items) != length:
        raise UsageError(f"{name} needs {length} {what}, not {len(items)}")


def _is_even(tensors: Sequence[Tensor]) -> bool:
    return len({tensor.numel() for tensor in tensors}) == 1


def _in_turn(
    transport: Transport, collective: int, pairs: Sequence[tuple[Tensor, Tensor]], detail: int
) -> None:
    for source, target in pairs:
        transport.transfer(collective, source, target, detail)


def allreduce(transport: Transport, tensors: list[Tensor], options: Any) -> Plan:
    reduction = _reduction_of(tensors, options)
    if reduction is None or len(tensors) != 1:
        return ForGloo(tensors)
    return partial(transport.transfer, ALL_REDUCE, tensors[0], tensors[0], reduction)


def allreduce_coalesced(transport: Transport, tensors: list[Tensor], options: Any) -> Plan:
    reduction = _reduction_of(tensors, options)
    if reduction is None:
        return ForGloo(tensors)
    return partial(_in_turn, transport, ALL_REDUCE, [(tensor, tensor) for tensor in tensors], reduction)


def broadcast(transport: Transport, tensors: list[Tensor], options: Any) -> Plan:
    root = options.rootRank
    if not 0 <= root < transport.ranks:
        raise UsageError(f"broadcast from rank {root}: the group's ranks are 0 to {transport.ranks - 1}")
    if len(tensors) != 1 or not _can_move(tensors[0]):
        return ForGloo(tensors)
    return partial(transport.transfer, BROADCAST, tensors[0], tensors[0], root)


def allgather(transport: Transport, outputs: list[list[Tensor]], inputs: list[Tensor], options: Any) -> Plan:
    if len(inputs) != 1 or len(outputs) != 1 or not all(map(_can_move, inputs + outputs[0])):
        return ForGloo(inputs)
    _require_length("all_gather", "outputs, one for each rank", outputs[0], transport.ranks)
    if not _is_even(outputs[0]):
        return ForGloo(outputs[0])
    _require_shares("all_gather", transport.ranks, outputs[0], inputs[0])
    return partial(transport.transfer, ALL_GATHER, inputs[0], outputs[0], 0)


def allgather_into_tensor_coalesced(
    transport: Transport, outputs: list[Tensor], inputs: list[Tensor], options: Any
) -> Plan:
    _require_length("all_gather", "outputs, one for each input", outputs, len(inputs))
    if not all(map(_can_move, inputs + outputs)):
        return ForGloo(inputs)
    for whole, share in zip(outputs, inputs):
        _require_shares("all_gather", transport.ranks, whole, share)
    return partial(_in_turn, transport, ALL_GATHER, list(zip(inputs, outputs)), 0)


def allgather_coalesced(
    transport: Transport, outputs: list[list[Tensor]], inputs: list[Tensor], options: Any
) -> Plan:
    """There is a list of outputs for each rank, with a tensor for each input."""
    _require_length("all_gather", "lists of outputs, one for each rank", outputs, transport.ranks)
    for each in outputs:
        _require_length("all_gather", "outputs in a list, one for each input", each, len(inputs))
    columns = [[each[at] for each in outputs] for at in range(len(inputs))]
    if not all(_is_even(column) and all(map(_can_move, column)) for column in [*columns, *zip(inputs)]):
        return ForGloo(inputs)
    for column, share in zip(columns, inputs):
        _require_shares("all_gather", transport.ranks, column, share)
    return partial(_in_turn, transport, ALL_GATHER, list(zip(inputs, columns)), 0)


def reduce_scatter(
    transport: Transport, outputs: list[Tensor], inputs: list[list[Tensor]], options: Any
) -> Plan:
    if len(inputs) != 1 or len(outputs) != 1:
        return ForGloo([tensor for each in inputs for tensor in each])
    _require_length("reduce_scatter", "inputs, one for each rank", inputs[0], transport.ranks)
    reduction = _reduction_of(outputs + inputs[0], options)
    if reduction is None or not _is_even(inputs[0]):
        return ForGloo(inputs[0])
    _require_shares("reduce_scatter", transport.ranks, inputs[0], outputs[0])
    return partial(transport.transfer, REDUCE_SCATTER, inputs[0], outputs[0], reduction)


def reduce_scatter_tensor_coalesced(
    transport: Transport, outputs: list[Tensor], inputs: list[Tensor], options: Any
) -> Plan:
    _require_length("reduce_scatter", "outputs, one for each input", outputs, len(inputs))
    for share, whole in zip(outputs, inputs):
        _require_shares("reduce_scatter", transport.ranks, whole, share)
    reduction = _reduction_of(outputs + inputs, options)
    if reduction is None:
        return ForGloo(inputs)
    return partial(_in_turn, transport, REDUCE_SCATTER, list(zip(inputs, outputs)), reduction)


def _bytes_by_rank(ranks: int, tensor: Tensor, splits: Sequence[int], what: str) -> list[int]:
    if tensor.dim() == 0:
        raise UsageError(f"all_to_all splits its {what} along the first axis, and it has none")
    rows = tensor.shape[0]
    if not splits and rows % ranks:
        raise UsageError(f"all_to_all cannot split the {rows} rows of its {what} evenly among {ranks} ranks")
    splits = [int(split) for split in splits] or [rows // ranks] * ranks
    _require_length("all_to_all", f"sizes for the splits of its {what}", splits, ranks)
    if sum(splits) != rows or min(splits) < 0:
        raise UsageError(f"all_to_all cannot split the {rows} rows of its {what} into {splits}")
    return [split and split * tensor.nbytes // rows for split in splits]


def _require_exchangeable(inputs: Operand, outputs: Operand) -> str:
    """Gives the name of the type."""
    _require_one_type("all_to_all", inputs, outputs)
    tensors = tensors_of(inputs) + tensors_of(outputs)
    if not all(map(_can_move, tensors)):
        raise UsageError("all_to_all takes no sparse, quantised or nested tensors")
    return str(tensors[0].dtype)


def alltoall_base(
    transport: Transport,
    output: Tensor,
    input: Tensor,
    output_splits: Sequence[int],
    input_splits: Sequence[int],
    options: Any,
) -> Plan:
    kind = _require_exchangeable(input, output)
    sent = _bytes_by_rank(transport.ranks, input, input_splits, "input")
    received = _bytes_by_rank(transport.ranks, output, output_splits, "output")
    return partial(transport.all_to_all, input, output, sent, received, kind)


def alltoall(transport: Transport, outputs: list[Tensor], inputs: list[Tensor], options: Any) -> Plan:
    _require_length("all_to_all", "inputs, one for each rank", inputs, transport.ranks)
    _require_length("all_to_all", "outputs, one for each rank", outputs, transport.ranks)
    kind = _require_exchangeable(inputs, outputs)
    sent, received = ([tensor.nbytes for tensor in tensors] for tensors in (inputs, outputs))
    return partial(transport.all_to_all, inputs, outputs, sent, received, kind)


def barrier(transport: Transport, options: Any) -> Plan:
    return transport.barrier


def reduce(transport: Transport, tensors: list[Tensor], options: Any) -> Plan:
    return ForGloo(tensors)


def gather(transport: Transport, outputs: list[list[Tensor]], inputs: list[Tensor], options: Any) -> Plan:
    return ForGloo(inputs)


def scatter(transport: Transport, outputs: list[Tensor], inputs: list[list[Tensor]], options: Any) -> Plan:
    return ForGloo(outputs)


def describe(name: str, alike: Sequence[Tensor], options: Any) -> str:
    """A call that goes to Gloo, in the words of the communicator's messages."""
    reduction = f" ({options.reduceOp.op.name.lower()})" if hasattr(options, "reduceOp") else ""
    types = " and ".join(sorted({str(tensor.dtype) for tensor in alike}))
    sparse = " sparse" if any(tensor.is_sparse for tensor in alike) else ""
    root = f" with root {options.rootRank}" if hasattr(options, "rootRank") else ""
    return f"{name}{reduction} of {sum(tensor.numel() for tensor in alike)}{sparse} {types}{root}"
