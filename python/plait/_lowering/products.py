"""Matrix products that are small or skinny. The others stay with PyTorch's BLAS."""

from __future__ import annotations

import torch

from .nodes import memory_order
from .rules import NOTHING_TO_DO, Operation, RefusedError, rule
from .sizes import Size
from .values import Operand, Value, computed, convert, formula
from .views import insert_axis, reshape

SKINNY = 32  # a product with a side this short is bound by memory, and gains from fusion
SKINNY_BF16 = 8  # PyTorch multiplies bf16 in pairs in any layout, and Plait only along rows
SMALL = 64**3  # multiplications; below this, the call of a library costs more than it saves


def _at_most(size: Size, limit: int) -> bool:
    """A dynamic size counts as large, since one compiled graph serves all its values."""
    return isinstance(size, int) and size <= limit


def suits_plait(rows: Size, inner: Size, columns: Size, dtype: torch.dtype, along_rows: bool) -> bool:
    """`along_rows`: the inner axis is the contiguous one of the right operand, as in `linear`."""
    if _at_most(rows * inner * columns, SMALL):
        return True
    if along_rows and inner != 1 and _at_most(inner, SKINNY):  # vectors would be mostly summed across
        return _at_most(columns, SKINNY)
    limit = SKINNY_BF16 if dtype == torch.bfloat16 and not along_rows else SKINNY
    return any(_at_most(size, limit) for size in (rows, inner, columns))


def _product(op: Operation, left_name: str, right_name: str) -> Value:
    left, right = op[left_name], op[right_name]
    along_rows = right.rank == 1 or memory_order(op.fake(right_name))[-1] == right.rank - 2
    if left.rank == 1:
        left = insert_axis(left, 0)
    if right.rank == 1:
        right = insert_axis(right, 1)
    if not suits_plait(left.shape[-2], left.shape[-1], right.shape[-1], op.dtype, along_rows):
        raise RefusedError("large products run in PyTorch's own kernels", NOTHING_TO_DO, by_design=True)
    if op.dtype == torch.bool and left.shape[-1] != 0:
        raise RefusedError("PyTorch does not multiply matrices of bools", "convert the operands to numbers")
    dtype = computed(op.dtype) if op.dtype.is_floating_point else torch.int64
    left, right = (
        insert_axis(convert(left, dtype), left.rank),
        insert_axis(convert(right, dtype), right.rank - 2),
    )
    op.body.begin(op.name, ())
    return reshape(op.body.reduce("sum", formula("a * b", a=left, b=right), [left.rank - 2]), op.shape)


@rule("mm", "bmm", "mv", "dot", "vdot")
def _multiply(op: Operation) -> Value:
    return _product(op, *op.arguments)


@rule("addmm", "baddbmm", "addmv")
def _multiply_and_add(op: Operation, x: Value, beta: Operand, alpha: Operand) -> Value:
    product = _product(op, *list(op.arguments)[1:3])
    template = "product" if alpha == 1 else "alpha * product"
    if beta != 0:  # or else even a NaN in x is ignored
        template += " + x" if beta == 1 else " + beta * x"
    operands = {
        name: convert(each, product.dtype) for name, each in (("x", x), ("alpha", alpha), ("beta", beta))
    }
    return formula(template, product=product, **operands)
