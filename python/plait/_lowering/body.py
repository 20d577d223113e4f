"""The statements of a function: definitions, reductions, scatters and checks."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence

import torch

from .index import ZERO, Index
from .sizes import Shape, Size, size_text
from .values import TYPE_NAMES, Subscripts, Value, computed, formula

INDEX_NAMES = "ijklmnpqrstuvwxyz"  # no other name in a function has one letter
_INDEX = re.compile(rf"\b[{INDEX_NAMES}]\b")


def stored(name: str, dtype: torch.dtype, shape: Shape, axes: Sequence[int]) -> Value:
    """A named tensor that holds these axes of the shape, in this order, and is the same along the others."""

    def element(subscripts: Subscripts) -> str:
        return f"{name}[{', '.join(str(subscripts[axis]) for axis in axes)}]" if axes else name

    return Value(dtype, shape, element, cheap=True)


def _open(shape: Shape, axes: Sequence[int]) -> list[Index]:
    """Subscripts that have an index for each of these axes."""
    subscripts = [ZERO] * len(shape)
    for name, axis in zip(INDEX_NAMES, axes):
        subscripts[axis] = Index.of(name, shape[axis])
    return subscripts


def _ranges(subscripts: Subscripts, shape: Shape, axes: Sequence[int]) -> str:
    return f"[{', '.join(f'{subscripts[a]} < {size_text(shape[a])}' for a in axes)}]" if axes else ""


def _with_ranges(subscripts: str, lengths: dict[str, str]) -> str:
    """A scatter's indices are those on its left, where the first use of each gives its range.

    That use must be a whole subscript, or else a term that is added for the purpose.
    """
    ranged = subscripts
    for index, length in lengths.items():
        first = re.search(rf"(^|\[|, )?\b{index}\b($|\]|,)?", ranged)
        if not first or first[1] is None or first[2] is None:
            return "".join(f"0 * ({index} < {length}) + " for index, length in lengths.items()) + subscripts
        ranged = f"{ranged[: first.start(2)]} in 0..{length}{ranged[first.start(2) :]}"
    return ranged


class Body:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self._counts: Counter[str] = Counter()
        self._stem = "value"
        self._order: Sequence[int] = ()

    def begin(self, stem: str, order: Sequence[int]) -> None:
        """Sets the name, and the order of the axes in memory, for the tensors that follow."""
        self._stem, self._order = stem, order

    def define(self, name: str, value: Value, axes: Sequence[int]) -> None:
        """Gives a name to the value, with just these axes."""
        subscripts = _open(value.shape, axes)
        self.lines.append(f"{name}{_ranges(subscripts, value.shape, axes)} = {value.at(subscripts)}")

    def keep(self, value: Value, part: str = "", order: Sequence[int] | None = None) -> Value:
        """Gives the value a statement, so that each of its readers need not repeat the formula."""
        if value.cheap:
            return value
        axes = self._long_axes(value.shape, order)
        subscripts = _open(value.shape, axes)
        return self._assign(part, value.dtype, value.shape, subscripts, axes, value.at(subscripts))

    def reduce(self, reducer: str, value: Value, axes: Collection[int], part: str = "") -> Value:
        """Reduces with one of Plait's reducers. The axes stay, with length 1."""
        long_axes = self._long_axes(value.shape)
        subscripts = _open(value.shape, long_axes)
        ranges = _ranges(subscripts, value.shape, [axis for axis in long_axes if axis in axes])
        text = f"{reducer}{ranges or f'[{INDEX_NAMES[-1]} < 1]'}({value.at(subscripts)})"
        counts = reducer in ("sum", "prod") and not value.dtype.is_floating_point
        dtype = torch.int64 if counts or reducer.startswith("arg") else computed(value.dtype)
        shape = tuple(1 if axis in axes else size for axis, size in enumerate(value.shape))
        return self._assign(part, dtype, shape, subscripts, [a for a in long_axes if a not in axes], text)

    def scatter(self, shape: Shape, place: Callable[[Subscripts], Subscripts], value: Value) -> Value:
        """Zeros of that shape, with the value's element at `subscripts` added at `place(subscripts)`."""
        dtype = computed(value.dtype) if value.dtype.is_floating_point else torch.int64
        axes = [axis for axis, size in enumerate(shape) if size != 1]
        if not axes:
            return self.reduce("sum", value, range(value.rank), "added").viewed(
                shape, lambda _: [ZERO] * value.rank
            )
        name = self._name("added")
        zero = "0.0" if dtype.is_floating_point else "0"
        self.lines.append(f"{name}{_ranges(_open(shape, axes), shape, axes)} = {zero}")
        own_axes = self._long_axes(value.shape)
        subscripts = _open(value.shape, own_axes)
        target = ", ".join(str(place(subscripts)[axis]) for axis in axes)
        target = _with_ranges(
            target, {str(subscripts[axis]): size_text(value.shape[axis]) for axis in own_axes}
        )
        self.lines.append(f"{name}[{target}] += {TYPE_NAMES[dtype]}({value.at(subscripts)})")
        return stored(name, dtype, shape, axes)

    def repeat(self, value: Value, count: str, step: Callable[[Value, str], Value]) -> Value:
        """A loop that replaces the value `count` times. The step is also given the name of the counter."""
        name, turn, axes = self._name("carried"), self._name("turn"), self._long_axes(value.shape)
        carried = stored(name, value.dtype, value.shape, axes)
        self.define(name, value, axes)
        self.define(name, step(carried, turn), axes)
        self.lines[-1] = f"repeat {turn} in 0..{count} {{ {self.lines[-1]} }}"
        return carried

    def require_within(self, index: Value, length: Size, part: str = "axis") -> Value:
        """Makes the run fail unless each element is in 0..length, and gives the index to use from then on."""
        index = self.keep(self._as_data(index), "index")
        name = self._name(part)
        self.lines.append(f"{name}[i < {size_text(length)}] = false")
        load = Value(torch.bool, index.shape, lambda subscripts: f"{name}[{index.at(subscripts)}]")
        self.keep(load, "checked")  # Plait checks even a load that nothing reads
        return index

    def require(self, condition: Value, part: str) -> None:
        """Makes the run fail, with `part` in its message, unless the condition holds everywhere."""
        self.require_within(formula("select(holds, 0, 1)", torch.int64, holds=condition), 1, part)

    def _as_data(self, index: Value) -> Value:
        """A stray index that reads no tensor would be an error in the text, not in the user's data."""
        if "[" in index.at([ZERO] * index.rank):
            return index
        zero = self._name("zero")
        self.lines.append(f"{zero}[i < 1] = 0")
        return formula(f"index + {zero}[0]", torch.int64, index=index)

    def _long_axes(self, shape: Shape, order: Sequence[int] | None = None) -> list[int]:
        if order is None:
            order = self._order if len(self._order) == len(shape) else range(len(shape))
        return [axis for axis in order if shape[axis] != 1]

    def _name(self, part: str) -> str:
        stem = f"{self._stem}_{part}" if part else self._stem
        self._counts[stem] += 1
        return f"{stem}_{self._counts[stem]}"

    def _assign(
        self, part: str, dtype: torch.dtype, shape: Shape, subscripts: Subscripts, axes: list[int], text: str
    ) -> Value:
        """Leaves out the axes that the text does not use: work on a broadcast tensor is done once."""
        used = set(_INDEX.findall(text))
        axes = [axis for axis in axes if str(subscripts[axis]) in used]
        name = self._name(part)
        self.lines.append(f"{name}{_ranges(subscripts, shape, axes)} = {text}")
        return stored(name, dtype, shape, axes)
