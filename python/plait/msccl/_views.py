"""A read-only list whose items are made when they are asked for."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar, overload

Item = TypeVar("Item")


class ListView(Sequence[Item]):
    def __init__(self, length: Callable[[], int], item: Callable[[int], Item]) -> None:
        self._length, self._item = length, item

    def __len__(self) -> int:
        return self._length()

    @overload
    def __getitem__(self, index: int) -> Item: ...
    @overload
    def __getitem__(self, index: slice) -> list[Item]: ...
    def __getitem__(self, index: int | slice) -> Item | list[Item]:
        if isinstance(index, slice):
            return [self._item(at) for at in range(len(self))[index]]
        if not -len(self) <= index < len(self):
            raise IndexError(f"there is no item {index} in a list of {len(self)}")
        return self._item(index % len(self))

    def __iter__(self) -> Iterator[Item]:
        return map(self._item, range(len(self)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, (list, ListView)) and list(self) == list(other)

    def __repr__(self) -> str:
        return repr(list(self))
