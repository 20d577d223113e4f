"""The tensors of a random program, their input data, and ways to subscript them."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
from terms import FLOATS, INTEGERS, NARROW, Formulas, Term

SHORT = (1, 2, 3, 4, 4, 5, 7, 8)
LONG = (16, 17, 24, 33, 48, 64, 100, 257, 1100)
MANY_PARAMETERS = 6


@dataclass(frozen=True)
class Size:
    text: str
    extent: int

    @property
    def fixed(self):
        return self.text.isdigit()


def fixed(extent):
    return Size(str(extent), extent)


def volume(sizes):
    """An empty axis counts as one, since tensors without that axis still take room."""
    return math.prod(max(size.extent, 1) for size in sizes)


@dataclass(frozen=True)
class Index:
    name: str
    size: Size


def ranges(indices):
    return ", ".join(f"{index.name} < {index.size.text}" for index in indices)


@dataclass(frozen=True)
class Tensor:
    element: Term  # its text is the tensor's name
    shape: tuple

    @property
    def name(self):
        return self.element.text

    def declaration(self, name=None):
        shape = f"[{', '.join(size.text for size in self.shape)}]" if self.shape else ""
        return f"{name or self.name}: {self.element.type}{shape}"

    def at(self, subscripts):
        names = [each if isinstance(each, str) else each.name for each in subscripts]
        return replace(self.element, text=f"{self.name}[{', '.join(names)}]" if names else self.name)


def numpy_type(type):
    """NumPy has no bf16, so files hold it as float32."""
    if type in ("bool", "bf16"):
        return {"bool": np.bool_, "bf16": np.float32}[type]
    return np.dtype(f"{type[0]}{int(type[1:]) // 8}")


def random_floats(data, type, shape, coarse):
    """Within [-2, 2]. Coarse ones are multiples of 1/16, which every type holds, and often tie."""
    values = data.integers(-32, 33, shape) / 16 if coarse else data.uniform(-2, 2, shape)
    return np.asarray(values, numpy_type(type))


class Tensors(Formulas):
    """Adds parameters as formulas ask for them."""

    def __init__(self, random, smooth):
        super().__init__(random, smooth)
        self.data = np.random.default_rng(random.getrandbits(32))
        self.parameters, self.inputs, self.visible = [], {}, []

    def add_parameter(self, element, shape, values):
        tensor = Tensor(replace(element, text=f"x{len(self.parameters)}"), tuple(shape))
        self.parameters.append(tensor)
        self.inputs[tensor.name] = values
        return tensor

    def parameter(self, shape, type=None, coarse=None):
        type, extents = type or self.pick(*self.float_types), [size.extent for size in shape]
        if type in FLOATS:
            coarse = not self.smooth and (type in NARROW or self.chance(0.6) if coarse is None else coarse)
            values = random_floats(self.data, type, extents, coarse)
            return self.add_parameter(Term("", type, 2, True, 4 if coarse else None), shape, values)
        limit = 2 if type == "bool" else self.pick(10, 2**63)
        values = self.data.integers(0 if type == "bool" else -limit, limit, extents)
        return self.add_parameter(Term("", type), shape, np.asarray(values).astype(numpy_type(type)))

    def positions(self, indices, size):
        """A subscript for an axis of that size, read from a new parameter."""
        types = [type for type in INTEGERS if np.iinfo(numpy_type(type)).max >= size.extent]
        type = self.pick(*types)
        values = self.data.integers(0, size.extent, [index.size.extent for index in indices])
        shape = [index.size for index in indices]
        return (
            self.add_parameter(Term("", type), shape, np.asarray(values, numpy_type(type))).at(indices).text
        )

    def recent(self, tensors):
        """Mostly the last, so that statements form chains."""
        return tensors[-min(1 + int(self.random.expovariate(0.8)), len(tensors))]

    def irregular_subscript(self, size, indices):
        """In range for an axis that is not empty."""
        choices = [str(self.random.randrange(size.extent)) if size.fixed else f"{size.text} - 1"]
        for index in indices:
            name, room = index.name, size.extent - index.size.extent
            choices += [self.pick(f"({name} * 3 + 1) % {size.text}", f"min({name} // 2, {size.text} - 1)")]
            if room >= 0:
                choices += [f"{name} + {self.random.randint(0, room)}", f"{size.text} - 1 - {name}"]
            if room >= index.size.extent:
                choices += [f"2 * {name} + 1"] * 2
        return self.pick(*choices)

    def subscripts(self, tensor, indices, irregular):
        """None if the indices do not fit the tensor."""
        unused, chosen = list(indices), []
        for size in tensor.shape:
            fitting = [index for index in unused or indices if index.size == size]
            if fitting:
                chosen.append(fitting[0] if self.chance(0.8) else self.pick(*fitting))
                unused = [index for index in unused if index != chosen[-1]]
            elif irregular and size.extent:
                chosen.append(self.irregular_subscript(size, indices))
            else:
                return None
        return chosen

    def leaf(self, indices, types, exact=False):
        irregular = self.chance(0.1)
        loads = [
            tensor.at(subscripts)
            for tensor in self.parameters + self.visible
            if tensor.element.type in types and (tensor.element.exact or not exact)
            if (subscripts := self.subscripts(tensor, indices, irregular)) is not None
        ]
        if loads and (len(self.parameters) >= MANY_PARAMETERS or self.chance(0.7)):
            return self.recent(loads) if self.chance(0.5) else self.pick(*loads)
        some = [index for index in indices if self.chance(0.6)][-4:]
        type = None if types is FLOATS else self.pick(*types)
        return self.parameter([index.size for index in some], type).at(some)
