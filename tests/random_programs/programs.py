"""Seeded random programs in Plait's language, with inputs."""

from __future__ import annotations

import math
import random
import re
from dataclasses import dataclass, replace

from tensors import LONG, SHORT, Index, Size, Tensor, Tensors, fixed, random_floats, ranges, volume
from terms import (
    FLOATS,
    INTEGERS,
    NARROW,
    TAME,
    Term,
    add,
    cast,
    multiply,
    on_grid,
    one_of,
    rounded,
    shrink,
    wide_type,
    within,
)

MAX_RANK = 4
MAX_LOOP_DEPTH = 2
MAX_FACTORS = 300  # the rounding errors of factors near 1 do not cancel


@dataclass
class Program:
    seed: int
    source: str  # its entry is `main`
    inputs: dict  # the parameters, and d_RESULT for each float result
    sizes: dict
    outputs: dict  # a Term for each result and each gradient
    precision: str  # the narrowest type that it computes in

    def __str__(self):
        return f"seed {self.seed}, sizes {self.sizes}\n{self.source}"


def indices_over(sizes, letters="abcd"):
    return [Index(letter, size) for letter, size in zip(letters, sizes)]


def sizes_of(indices):
    return tuple(index.size for index in indices)


def words(lines):
    return set(re.findall(r"\w+", "\n".join(lines)))


def block(head, lines):
    return [head + " {", *("    " + line for line in lines), "}"]


def function(name, parameters, results, lines):
    return "\n".join(block(f"fn {name}({', '.join(parameters)}) -> ({', '.join(results)})", lines)) + "\n"


class Generator(Tensors):
    """Each kind of statement takes a tensor to build on, and gives False if that one does not suit it."""

    def __init__(self, seed, large, smooth):
        super().__init__(random.Random(seed), smooth)
        self.large = large
        self.work = (
            160_000 if large else self.pick(500, 2000, 8000)
        )  # roughly the most iterations of a statement
        self.lines, self.functions, self.counters, self.run_time = [], [], [], {}
        self.names = 0

    def new_size(self, beside):
        room = self.work // volume(beside)
        extents = [extent for extent in self.pick(SHORT, LONG) if extent <= room]
        extents = extents or [extent for extent in SHORT if extent <= room] or [1]
        return fixed(0 if self.chance(0.02) else self.pick(*extents))

    def add_first_parameter(self, rows):
        """Its axes choose their extents in any order, so that each has its turn at being long."""
        shape = []
        for _ in range(self.pick(1, 2, 2, 2, 3, 3, 4)):
            shape.insert(self.random.randint(0, len(shape)), self.new_size([*shape, fixed(4)]))
        shape[0] = Size(rows, 0 if self.chance(0.04) else shape[0].extent)
        if self.large:
            shape[0] = Size(rows, max(self.random.randint(30_000, 60_000) // volume(shape[1:]), 2))
        self.run_time[rows] = self.parameter(shape)
        self.visible.append(self.run_time[rows])

    def new_name(self):
        self.names += 1
        return f"t{self.names}"

    def define(self, indices, term):
        if term.type in FLOATS:
            term = within(term, TAME)
        name = self.new_name()
        self.lines.append(f"{name}[{ranges(indices)}] = {term.text}" if indices else f"{name} = {term.text}")
        self.visible.append(Tensor(replace(term, text=name), sizes_of(indices)))
        return True

    def around(self, term, indices, depth):
        return self.grow(term, self.counters + indices, depth)

    def maybe_shuffled(self, items, probability):
        return self.random.sample(items, len(items)) if self.chance(probability) else list(items)

    def split(self, indices):
        """Those to keep and those to reduce: mostly the last, sometimes the rows or several."""
        kind = self.random.random()
        count = self.random.randint(1, len(indices))
        reduced = (
            indices[-1:] if kind < 0.5 else indices[:1] if kind < 0.65 else self.random.sample(indices, count)
        )
        return [index for index in indices if index not in reduced], reduced

    # ---- Statements ----

    def pointwise(self, source):
        indices = indices_over(source.shape)
        term = source.at(indices)
        if len(indices) < MAX_RANK and self.chance(0.25):
            indices.insert(
                self.random.randint(min(1, len(indices)), len(indices)),
                Index("e", self.new_size(source.shape)),
            )
        term = self.around(term, indices, self.pick(0, 1, 2, 3, 4))
        return self.define(
            self.maybe_shuffled(indices, 0.15), self.recast(term) if self.chance(0.1) else term
        )

    def whole_tensors(self, source):
        fitting = [t for t in self.floats() if t.shape == source.shape[len(source.shape) - len(t.shape) :]]
        term = within(self.pick(add, multiply)(source.element, self.pick(*fitting).element), TAME)
        name, condition = self.new_name(), self.pick("true", "2 < 1")
        self.lines += block(f"if {condition}", [f"{name} = {term.text}"])[:-1]
        self.lines += block("} else", [f"{name} = -{term.text}"])
        self.visible.append(Tensor(replace(term, text=name), source.shape))
        return True

    def total(self, term, reduced, where=None):
        count = volume(sizes_of(reduced))
        text = f"sum[{where or ranges(reduced)}]({term.text})"
        total = shrink(on_grid(text, term.bound * count, term.bits or 0, term), math.sqrt(count))
        return replace(total, bound=max(total.bound, 1)) if total.bound <= TAME else self.squashed(total)

    def squashed(self, term):
        """Sums are mostly far below their bound, and dividing by that would leave little to compare."""
        if term.exact and self.chance(0.5):
            return replace(one_of(f"clamp({term.text}, -4, 4)", term), bound=4)
        return rounded(f"(4 * tanh({term.text} / 4))", 4, term)

    def reduce(self, term, reduced):
        head, count = f"[{ranges(reduced)}]", math.prod(index.size.extent for index in reduced)
        kind = self.pick("sum", "sum", "sum", "mean", "max", "min", "prod")
        if kind == "prod" and count <= MAX_FACTORS:
            if count > 4:
                term = rounded(f"(1 + {within(term, 1 / count).text})", 1, term)
            return rounded(f"prod{head}({within(term, 1.5).text})", 6, term)
        if kind in ("sum", "prod") or not count:
            return self.total(term, reduced)
        if kind == "mean":
            return rounded(f"mean{head}({term.text})", term.bound, term)
        text = f"{kind}{head}({term.text})"
        return one_of(text if self.is_safe_at_jumps(term) else f"detach({text})", term)

    def reduction(self, source):
        if not source.shape:
            return False
        indices = indices_over(source.shape)
        kept, reduced = self.split(indices)
        term = self.reduce(self.around(source.at(indices), indices, self.pick(0, 0, 1, 2)), reduced)
        return self.define(self.maybe_shuffled(kept, 0.1), self.around(term, kept, self.pick(0, 1)))

    def normalisation(self, source):
        """A reduction that is broadcast back over its own operand."""
        if not self.reduction(source):
            return False
        indices = indices_over(source.shape)
        statistic = self.visible[-1].at(self.subscripts(self.visible[-1], indices, False))
        element = source.at(indices)
        quotient = rounded(
            f"({element.text} / ({statistic.text} ** 2 + 1))", element.bound, element, statistic
        )
        term = self.pick(quotient, add(element, statistic, "-"), multiply(element, statistic))
        return self.define(indices, self.around(within(term, TAME), indices, self.pick(0, 1)))

    def extreme_of_rounded_values(self, source):
        """Whatever finds the extreme must round as whatever looks for it. In f64, near ties are too rare."""
        if not source.shape or not source.shape[-1].extent:
            return False
        indices = indices_over(source.shape)
        x, y, z = (
            self.parameter(sizes_of(some), "f64", False).at(some) for some in (indices, indices[-1:], indices)
        )
        text = f"{self.pick('max', 'min')}[{ranges(indices[-1:])}]({x.text} * {y.text} + {z.text})"
        return self.define(indices[:-1], rounded(text, 6, x))

    def second_operand(self, indices, reduced):
        indices = self.maybe_shuffled(indices, 0.6)
        for tensor in self.floats()[::-1] if self.chance(0.5) else []:
            if len(tensor.shape) == len(indices) and (found := self.subscripts(tensor, indices, False)):
                return tensor.at(found)
        if len(reduced) == 2 and all(index.size.fixed for index in reduced) and self.chance(0.6):
            others, (outer, inner) = [index for index in indices if index not in reduced], reduced
            flat = self.parameter([*sizes_of(others), fixed(outer.size.extent * inner.size.extent)])
            return flat.at([*others, f"{outer.name} * {inner.size.text} + {inner.name}"])
        return self.parameter(sizes_of(indices)).at(indices)

    def contraction(self, source):
        if not source.shape:
            return False
        indices = indices_over(source.shape)
        kept, reduced = self.split(indices)
        batch = kept[:1] if self.chance(0.3) else []
        if len(batch + reduced) >= MAX_RANK:
            return False
        known = [
            size
            for tensor in self.floats()
            for size in tensor.shape
            if volume([size, *source.shape]) <= self.work
        ]
        free = [Index("e", self.pick(*known) if known and self.chance(0.3) else self.new_size(source.shape))]
        operands = self.maybe_shuffled(
            [source.at(indices), self.second_operand(batch + free + reduced, reduced)], 0.3
        )
        kept.insert(self.pick(len(kept), len(kept), self.random.randint(0, len(kept))), *free)
        return self.define(
            kept, self.around(self.total(multiply(*operands), reduced), kept, self.pick(0, 0, 1))
        )

    def along_an_axis(self, source):
        """Slices, padding, concatenation, windows, running sums and gathers."""
        if not source.shape:
            return False
        indices, axis = indices_over(source.shape), self.random.randrange(len(source.shape))
        size, i = source.shape[axis], indices[axis].name

        def element(subscript):
            return source.at([*indices[:axis], subscript, *indices[axis + 1 :]])

        def longer(by):
            return fixed(size.extent + by) if size.fixed else Size(f"({size.text} + {by})", size.extent + by)

        def padded(position):
            inside = element(position)
            return one_of(f"select({position} >= 0 and {position} < {size.text}, {inside.text}, 0.5)", inside)

        kind = self.pick("slice", "pad", "join", "window", "running", "gather", "gather")
        if not size.extent:
            return False
        if kind == "slice":
            indices[axis] = Index(i, fixed(self.random.randint(1, size.extent)))
            term = element(self.irregular_subscript(size, [indices[axis], *self.counters]))
        elif kind == "pad":
            indices[axis], term = Index(i, longer(3)), padded(f"{i} - 1")
        elif kind == "join":
            indices[axis], first = Index(i, longer(2)), element(i)
            second = self.parameter([fixed(2)]).at([f"{i} - {size.text}"])
            term = one_of(f"select({i} < {size.text}, {first.text}, {second.text})", first, second)
        elif kind == "window":
            taps = [Index("e", fixed(3))]
            term = self.total(multiply(padded(f"{i} + e - 1"), self.parameter([fixed(3)]).at(taps)), taps)
        elif kind == "running":
            if volume([size, *source.shape]) > self.work:
                return False
            term = self.total(element("e"), [Index("e", size)], where=f"e in 0..{i} + 1")
        else:
            indices[axis] = Index(i, self.new_size(sizes_of(indices[:axis] + indices[axis + 1 :])))
            term = element(self.positions(self.pick(indices[: axis + 1], [indices[axis]]), size))
        return self.define(indices, self.around(term, indices, self.pick(0, 0, 1)))

    def reshape(self, source):
        if len(source.shape) < 2 or not all(size.fixed and size.extent for size in source.shape[-2:]):
            return False
        (outer, inner), others = source.shape[-2:], indices_over(source.shape[:-2])
        flat = Index("e", fixed(outer.extent * inner.extent))
        self.define([*others, flat], source.at([*others, f"e // {inner.text}", f"e % {inner.text}"]))
        if self.chance(0.5):
            pair = [Index("e", inner), Index("f", outer)]
            self.define(others + pair, self.visible[-1].at([*others, f"e * {outer.text} + f"]))
        return True

    def scatter(self, source):
        if not source.shape:
            return False
        indices, axis = indices_over(source.shape), self.random.randrange(len(source.shape))
        size = self.new_size(source.shape[:axis] + source.shape[axis + 1 :])
        if not size.extent:
            return False
        target = [*indices[:axis], Index(indices[axis].name, size), *indices[axis + 1 :]]
        zero = Term(f"{self.real}(0)", self.real, 0, True, 0)
        self.define(target, zero if self.chance(0.6) else self.number(target, 0))
        start, term = self.visible.pop(), self.around(source.at(indices), indices, self.pick(0, 1))
        where = [index.name for index in indices]
        if self.chance(0.6):
            where[axis] = self.positions(self.pick(indices, [indices[axis]]), size)
        else:
            where[axis] = f"({where[axis]} * {self.pick(1, 2, 3)} + 1) % {size.text}"
        # The indices of a scatter take their ranges from the source.
        self.lines.append(f"{start.name}[{', '.join(where)}] += {term.text}")
        summed = on_grid("", term.bound * volume([source.shape[axis]]), term.bits or 0, term)
        total = Tensor(replace(add(start.element, summed), text=start.name), start.shape).at(target)
        return self.define(target, total if total.bound <= TAME else self.squashed(total))

    def discrete(self, source):
        indices = indices_over(source.shape)
        kept, reduced = self.split(indices) if indices else ([], [])
        kind = self.pick("integers", "integers", "truths", "reduce", "reduce", "position", "quantify")
        if kind == "integers" or not reduced:
            return self.define(indices, self.integer(self.counters + indices, 2))
        if kind == "truths":
            return self.define(indices, self.truth(self.counters + indices, 1))
        if kind == "quantify":
            text = f"{self.pick('any', 'all')}[{ranges(reduced)}]({self.truth(indices, 1).text})"
            return self.define(kept, Term(text, "bool"))
        if kind == "reduce":
            reducer = self.pick("sum", "prod", "min", "max")
            text = f"{reducer}[{ranges(reduced)}]({self.integer(indices, 1).text})"
            return self.define(kept, cast(Term(text, "i64"), self.pick(*INTEGERS)))
        term = source.at(indices) if self.is_safe_at_jumps(source.element) else self.safe_number(indices, 1)
        text = f"{self.pick('argmax', 'argmin')}[{ranges(indices[-1:])}]({term.text})"
        return self.define(indices[:-1], Term(text, "i64"))

    def start_carry(self, source):
        indices = indices_over(source.shape)
        if source.element.type not in FLOATS:
            self.define(indices, source.at(indices))
            return self.visible[-1]
        self.define(indices, cast(within(source.at(indices), 2), wide_type(source.element)))
        self.visible[-1] = Tensor(rounded(self.visible[-1].name, 2, source.element), source.shape)
        return self.visible[-1]

    def update_carry(self, carry):
        indices, type = indices_over(carry.shape), carry.element.type
        old, reachable = carry.at(indices).text, self.counters + indices
        if type in FLOATS:
            news = self.number(reachable, 1)
            if self.chance(0.3):  # as a recurrence reads its sequence
                steps = [*indices[:1], *self.counters[self.pick(0, -1) :][: self.pick(1, 2)], *indices[1:3]]
                news = add(news, self.parameter(sizes_of(steps)).at(steps))
            for tensor in self.floats()[-1:]:
                if (found := self.subscripts(tensor, reachable, True)) is not None:
                    news = add(news, tensor.at(found))
            text = self.pick("{old} / 2 + tanh({news})", "sin({old} + {news})", "tanh({news})")
            text = text.format(old=old, news=within(news, 4).text)
        else:
            text = f"i64({old}) * 3 + {self.integer(reachable, 1).text}"
        self.lines.append(f"{carry.name}{f'[{ranges(indices)}]' if indices else ''} = {type}({text})")

    def repeat(self, source):
        if len(self.counters) == MAX_LOOP_DEPTH:
            return False
        few_rows = [t.shape[0] for t in self.run_time.values() if t.shape[0].extent <= 5]
        count = self.pick(
            *few_rows, *map(fixed, (0, 1, 2, 2, 3, 3) if self.counters else (0, 1, 2, 3, 3, 4, 5))
        )
        others = [self.pick(*self.visible)] if self.chance(0.4) else []
        carries = [self.start_carry(tensor) for tensor in [*others, source]]
        outer_lines, outer_visible, outer_work = self.lines, list(self.visible), self.work
        counter = Index(f"step{len(self.counters)}", count)
        self.lines, self.work = [], max(self.work // volume([count]), 1)
        self.counters.append(counter)
        self.statements(self.pick(0, 1, 1, 2))
        for carry in self.maybe_shuffled(carries, 0.5):
            self.update_carry(carry)
        self.counters.pop()
        head = f"{counter.name} in 0..{count.text}" if counter.name in words(self.lines) else count.text
        self.lines = outer_lines + block(f"repeat {head}", self.lines)
        self.visible, self.work = outer_visible, outer_work
        return True

    def call(self, _source):
        """Moves a few statements to a function of their own."""
        if self.counters:
            return False
        outer_lines, before = self.lines, list(self.visible)
        self.lines = []
        self.statements(self.pick(1, 2))
        lines, results = self.lines, self.visible[len(before) :][-2:]
        needed = words(lines) | {tensor.name for tensor in self.run_time.values()}
        arguments = [tensor for tensor in dict.fromkeys(self.parameters + before) if tensor.name in needed]
        name = f"part{len(self.functions)}"
        declarations = [[tensor.declaration() for tensor in tensors] for tensors in (arguments, results)]
        self.functions.append(function(name, *declarations, lines))
        targets, passed = (", ".join(tensor.name for tensor in tensors) for tensors in (results, arguments))
        self.lines, self.visible = [*outer_lines, f"{targets} = {name}({passed})"], before + results
        return True

    def element_call(self, source):
        """A function of scalars, with a reduction and a constant of its own, applied to each element."""
        indices, name, type = (
            indices_over(source.shape),
            f"wave{len(self.functions)}",
            wide_type(source.element),
        )
        body = ["w = sum[k < terms](sin(v + k)) / terms"]
        self.functions.append(function(name, [f"v: {type}", "terms = 2"], [f"w: {type}"], body))
        text = f"{name}({source.at(indices).text}{self.pick('', ', terms = 3')})"
        return self.define(indices, rounded(text, 1, source.element))

    # ---- The whole program ----

    def floats(self):
        return [tensor for tensor in self.visible if tensor.element.type in FLOATS]

    def statements(self, count):
        weights = {
            self.pointwise: 12,
            self.reduction: 5,
            self.normalisation: 7,
            self.contraction: 10,
            self.along_an_axis: 7,
            self.scatter: 3,
            self.discrete: 4,
            self.repeat: 5,
            self.call: 2,
            self.whole_tensors: 2,
            self.reshape: 2,
            self.element_call: 1,
            self.extreme_of_rounded_values: 1,
        }
        while count:
            (statement,) = self.random.choices(list(weights), list(weights.values()))
            count -= statement(self.recent(self.floats()))

    def result(self, tensor):
        """Only here is an inexact value rounded to a narrow type, where no later step can magnify that."""
        if tensor.element.type not in FLOATS or self.chance(0.8):
            return tensor
        return Tensor(replace(tensor.element, type=self.pick(*self.float_types[-4:])), tensor.shape)

    def overwrite_parameters(self):
        """Gives the parameters that become inout, each with its new value. Some of these are made early."""
        updates = {}
        for parameter in self.random.sample(self.parameters, min(len(self.parameters), self.pick(1, 2, 4))):
            type, indices = parameter.element.type, indices_over(parameter.shape)
            if type not in FLOATS:
                continue
            fitting = [t for t in self.floats() + self.parameters if t.shape == parameter.shape]
            source = self.pick(*(t for t in fitting if t.element.type in FLOATS))
            if self.chance(0.6):
                own = parameter.at(self.subscripts(parameter, indices, True) or indices)
                self.define(indices, self.around(add(own, source.at(indices)), indices, self.pick(0, 1, 2)))
                source = self.visible[-1]
                self.statements(self.pick(0, 0, 1))
            updates[parameter] = source
        return updates

    def program(self, seed, inout):
        for rows in self.pick("B", "B", "B", "BT"):
            self.add_first_parameter(rows)
        self.statements(self.random.randint(1, 7))
        updates = self.overwrite_parameters() if inout else {}
        read = words(line.partition("=")[2] for line in self.lines)
        results = [
            self.result(t)
            for t in self.visible
            if t.name not in read or t is self.visible[-1] or self.chance(0.1)
        ]
        results = {f"y{number}": tensor for number, tensor in enumerate(results)}
        self.lines += [f"{name} = {tensor.name}" for name, tensor in results.items()]
        declared = [tensor.declaration(name) for name, tensor in results.items()]
        self.lines += [f"next_{old.name} = {new.name}" for old, new in updates.items()]
        self.lines += [f"{old.name} = next_{old.name}" for old in updates]
        parameters = [
            t.declaration().replace(": ", ": inout " if t in updates else ": ") for t in self.parameters
        ]
        main = function("main", parameters, declared, self.lines)
        outputs = {name: tensor.element for name, tensor in results.items()}
        outputs |= {old.name: replace(new.element, type=old.element.type) for old, new in updates.items()}
        for tensor in self.parameters:
            if tensor.element.type in FLOATS and not inout:
                outputs[f"d_{tensor.name}"] = replace(tensor.element, exact=False)
        for name, tensor in results.items():
            if (type := tensor.element.type) in FLOATS:
                extents = [size.extent for size in tensor.shape]
                self.inputs[f"d_{name}"] = random_floats(self.data, type, extents, type in NARROW)
        sizes = {name: tensor.shape[0].extent for name, tensor in self.run_time.items()}
        return Program(seed, "\n".join([*self.functions, main]), self.inputs, sizes, outputs, self.real)


def generate(seed, large=False, smooth=False, inout=False):
    """A large program has enough rows to be worth several threads. See Formulas for `smooth`.

    One with `inout` parameters has no gradients.
    """
    return Generator(seed, large, smooth).program(seed, inout)
