"""Seeded random plans of nests and loops of nests, on integers, at sizes that make some extents negative.

Every subscript is in range for sizes of at least 1, and the iterations of a map meet only in reducers.
"""

import itertools
import random
from typing import NamedTuple

import numpy as np

SIZE_SETS = (("N", "M", "K"), ("N", "M", "4"), ("N", "N", "M"), ("N", "M", "40"), ("N", "3", "K"))
EXECUTORS = ("", "", "", " on threads", " on threads", " on one_thread")


class Axis(NamedTuple):
    name: str
    size: str  # of the tensors' axes that it may address
    extent: str = ""  # a loop's counter has none: it runs from 1 to the size
    slack: int = 0  # that may be added to it


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick, self.numbers = self.random.choice, itertools.count()
        self.bits, self.sizes = self.pick([64, 32]), self.pick(SIZE_SETS)
        shapes = [self.random.choices(self.sizes, k=self.random.randint(0, 3)) for _ in range(3)]
        self.arguments = {f"a{at}": shape for at, shape in enumerate([*shapes, self.sizes[:2], self.sizes])}
        self.shapes = dict(self.arguments)

    def chance(self, probability):
        return self.random.random() < probability

    def axis(self, size, counters):
        name, outer = f"i{next(self.numbers)}", [counter.name for counter in counters if counter.size == size]
        if outer and self.chance(0.25):
            at = self.pick(outer)
            return Axis(name, size, *self.pick([(at, 1), (f"{size} - {at}", 1), (f"{at} - 2", 3)]))
        less = self.pick([0, 0, 0, 0, 1, 2, 3])
        return Axis(name, size, f"{size} - {less}", less)

    def subscript(self, size, unused, counters):
        fitting = [axis for axis in unused if axis.size == size]
        outer = [counter.name for counter in counters if counter.size == size]
        if outer and (not fitting or self.chance(0.3)):
            return f"{self.pick(outer)} - {self.pick('01')}"
        if not fitting or self.chance(0.05):
            return self.pick(["0", f"{size} - 1"])
        axis = fitting[0] if self.chance(0.85) else self.pick(fitting)
        unused.remove(axis)
        position = f"{axis.extent} - 1 - {axis.name}" if self.chance(0.07) else axis.name
        return f"{position} + {self.random.randint(0, axis.slack) if self.chance(0.3) else 0}"

    def place(self, name, axes, counters):
        """An element, and the axes that it lacks."""
        unused, shape = list(axes), self.shapes[name]
        subscripts = [self.subscript(size, unused, counters) for size in shape]
        if len(shape) == 2 and self.chance(0.05):
            subscripts = [f"({subscripts[0]}) * {shape[1]} + {subscripts[1]}"]
        return f"{name}[{', '.join(subscripts)}]", unused

    def value(self, axes, counters, names):
        value, _ = self.place(self.pick(names[-3:] if self.chance(0.6) else names), axes, counters)
        for _ in range(self.random.randint(0, 2)):
            other, _ = self.place(self.pick(names), axes, counters)
            value = self.pick(["({} + {})", "({} * {})", "max({}, {})"]).format(value, other)
        if axes and self.chance(0.1):
            return f"select({self.pick(axes).name} < {self.pick(['2', 'N - 2'])}, {value}, 3_i{self.bits})"
        return value

    def definition(self, axes, counters, live):
        """The store of a new temporary, which then joins the live ones."""
        kept, name = [axis for axis in axes if self.chance(0.75)], f"t{next(self.numbers)}"
        place, value = f"{name}[{', '.join(axis.name for axis in kept)}]", self.value(axes, counters, live)
        self.shapes[name] = [axis.size for axis in kept]
        live.append(name)
        return f"{place} = {value}" if kept == axes else f"{place} {self.pick(['+=', 'max='])} {value} fresh"

    def update(self, name, axes, counters, readable):
        place, reduced = self.place(name, axes, counters)
        value = self.value(axes, counters, readable)
        if reduced or self.chance(0.2):
            return f"{place} {self.pick(['+=', '+=', 'min='])} {value}"
        return f"{place} = {value} + {place}" if self.chance(0.4) else f"{place} = {value}"

    def nest(self, counters, live):
        sizes = self.pick([self.shapes[self.pick(live)], self.sizes[:2], self.sizes])
        axes = [self.axis(size, counters) for size in sizes[: 4 - len(counters)]]
        if self.chance(0.35):
            axes = [Axis(axis.name, axis.size, axis.size) for axis in axes]
            stores = [self.definition(axes, counters, live)]
        else:
            written = self.random.sample(live, self.pick([1, 1, 1, 2]))
            readable = [name for name in live if name not in written]
            stores = [self.update(name, axes, counters, readable) for name in written]
        if self.chance(0.2):
            self.random.shuffle(axes)
        head = ", ".join(f"{axis.name} < {axis.extent}" for axis in axes)
        return f"map ({head}){self.pick(EXECUTORS)} {{ {'; '.join(stores)} }}"

    def block(self, counters, live, count):
        lines, live = [], list(live)
        for _ in range(count):
            if len(counters) < 2 and self.chance(0.25):
                counter = Axis(f"k{next(self.numbers)}", self.pick(self.sizes))
                body = self.block([*counters, counter], live, self.random.randint(1, 3))
                lines += [f"loop {counter.name} = 1..{counter.size} {{", *body, "}"]
            else:
                lines.append(self.nest(counters, live))
        return lines


def generate(seed):
    """IR text and its inputs."""
    writer = Writer(seed)
    body = writer.block([], writer.arguments, writer.random.randint(2, 6))
    sizes = {name: writer.pick([1, 2, 3, 5, 9, 19]) for name in "NMK" if name in writer.sizes}
    head = ["plait-ir 1", "module f", f"sizes {', '.join(sizes)}", "machine avx2", "plan forward {"]
    for name, shape in writer.shapes.items():
        head.append(
            f"{'inout' if name in writer.arguments else 'temp'} {name}: i{writer.bits}[{', '.join(shape)}]"
        )
    numbers = np.random.default_rng(seed)
    inputs = {
        name: numbers.integers(-5, 6, [int(sizes.get(size, size)) for size in shape], f"int{writer.bits}")
        for name, shape in writer.arguments.items()
    }
    return "\n".join([*head, *body, "}\n"]), inputs
