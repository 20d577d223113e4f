"""Matrix products that are small or skinny. The others stay with PyTorch's BLAS."""

from __future__ import annotations

import torch

from .rules import Operation, RefusedError, rule
from .sizes import Size
from .values import Operand, Value, computed, convert, formula
from .views import insert_axis, reshape

SKINNY = 32  # a product with a side this short is bound by memory, and gains from fusion
SMALL = 64**3  # multiplications; below this, the call of a library costs more than it saves


def suits_plait(rows: Size, inner: Size, columns: Size) -> bool:
    """A dynamic size counts as large, since one compiled graph serves all its values."""
    static = [size for size in (rows, inner, columns) if isinstance(size, int)]
    return min(static, default=SKINNY + 1) <= SKINNY or len(static) == 3 and rows * inner * columns <= SMALL


def _product(op: Operation, left: Value, right: Value) -> Value:
    if left.rank == 1:
        left = insert_axis(left, 0)
    if right.rank == 1:
        right = insert_axis(right, 1)
    if not suits_plait(*left.shape[-2:], right.shape[-1]):
        raise RefusedError(
            "large products run in PyTorch's own kernels", "nothing needs to change", by_design=True
        )
    if op.dtype == torch.bool:
        raise RefusedError("it has no translation for torch.bool", "convert the operands to numbers")
    dtype = computed(op.dtype) if op.dtype.is_floating_point else torch.int64
    left, right = (
        insert_axis(convert(left, dtype), left.rank),
        insert_axis(convert(right, dtype), right.rank - 2),
    )
    op.body.begin(op.name, ())
    return reshape(op.body.reduce("sum", formula("a * b", a=left, b=right), [left.rank - 2]), op.shape)


@rule("mm", "bmm", "mv", "dot", "vdot")
def _multiply(op: Operation) -> Value:
    return _product(op, *(op[name] for name in op.arguments))


@rule("addmm", "baddbmm", "addmv")
def _multiply_and_add(op: Operation, x: Value, beta: Operand, alpha: Operand) -> Value:
    product = _product(op, *(op[name] for name in list(op.arguments)[1:3]))
    template = "product" if alpha == 1 else "alpha * product"
    if beta != 0:  # or else even a NaN in x is ignored
        template += " + x" if beta == 1 else " + beta * x"
    operands = {
        name: convert(each, product.dtype) for name, each in (("x", x), ("alpha", alpha), ("beta", beta))
    }
    return formula(template, product=product, **operands)
