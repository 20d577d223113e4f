"""Dense copies of what the communicator cannot use as it lies: strided tensors, and lists of tensors."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Union

import torch
from torch import Tensor

# A list stands for its tensors laid end to end.
Operand = Union[Tensor, list[Tensor]]

_NAMES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 bfloat16 float32 float64"
NUMBER_TYPES = frozenset(getattr(torch, name) for name in _NAMES.split())


@contextlib.contextmanager
def unobserved(written: Operand) -> Iterator[None]:
    """Hides copies from autograd and from dispatch modes, which would see them on some threads only."""
    for_inference = any(tensor.is_inference() for tensor in tensors_of(written))
    with torch.inference_mode(for_inference), torch.no_grad(), torch._C._DisableTorchDispatch():
        yield


def tensors_of(operand: Operand) -> list[Tensor]:
    return operand if isinstance(operand, list) else [operand]


def is_dense(operand: Operand) -> bool:
    return (
        not isinstance(operand, list)
        and operand.is_contiguous()
        and not (operand.is_neg() or operand.is_conj())
        and operand.data_ptr() % operand.element_size() == 0
    )


def room_for(operand: Operand) -> Tensor:
    tensors = tensors_of(operand)
    return torch.empty(sum(tensor.numel() for tensor in tensors), dtype=tensors[0].dtype, device="cpu")


def _pieces(flat: Tensor, operand: Operand) -> Iterator[tuple[Tensor, Tensor]]:
    start = 0
    for tensor in tensors_of(operand):
        yield flat[start : start + tensor.numel()].view(tensor.shape), tensor
        start += tensor.numel()


def packed(operand: Operand) -> Tensor:
    """Elements go in the order of their indices, since the ranks' strides may differ."""
    flat = room_for(operand)
    for piece, tensor in _pieces(flat, operand):
        piece.copy_(tensor)
    return flat


def unpack(flat: Tensor, operand: Operand) -> None:
    # Through .data, a tensor's version stays as it does when it is written directly.
    for piece, tensor in _pieces(flat, operand):
        tensor.data.copy_(piece)


def flat_view(dense: Tensor) -> Tensor:
    return dense.as_strided([dense.numel()], [1])


def bytes_of(dense: Tensor) -> Tensor:
    return flat_view(dense).view(torch.uint8)
