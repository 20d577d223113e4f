"""Seeded random general plans as IR text, in the NumPy style and the loops of imported SDFGs.

Every subscript is in range for sizes from LEAST_SIZE on, and the iterations of a map meet only in reducers.
Integer plans have exact results. Float plans branch only on inputs and indices, so rounding changes no path.
"""

import dataclasses
import re

import numpy as np
from plan_expressions import READ, SCRATCH, WRITTEN, ArrayWriter, Index, Scope, View, whole

LEAST_SIZE = 4


@dataclasses.dataclass(frozen=True)
class Plan:
    source: str
    inputs: dict
    sizes: dict
    exact: bool

    def __str__(self):
        return f"{self.source}# sizes {self.sizes}"


class Writer(ArrayWriter):
    def store(self, scope):
        value = self.value(scope)
        if scope.reduced and self.chance(0.4):
            view, operator = self.pick(scope.reduced)
            self.emit(f"{self.place(scope, view)} {operator} {value}")
            return
        target = self.place(scope, self.pick(scope.writable))
        if self.chance(0.05):
            self.emit(
                f"if {self.pick(['{0} < {1}', '{1} < {0}']).format(target, value)} {{ {target} = {value} }}"
            )
        elif self.chance(0.1):
            self.emit(f"{target} += {value}")
        elif self.type == "i16" and self.chance(0.4):
            promoted = self.combined(f"i32({target})", f"i32({value}) * {self.pick([1, 9999])}_i32")
            self.emit(f"{target} = i16{promoted}")
        else:
            self.emit(f"{target} = {self.combined(target, value) if self.chance(0.5) else value}")

    def with_variable(self, scope):
        name = self.name("v")
        self.emit(f"let {name}: {self.type} = {self.value(scope)}")
        self.statements(dataclasses.replace(scope, values=(*scope.values, name)))

    def with_scalar(self, scope):
        view = whole(self.temporary(scope, []), ())
        if self.chance(0.2):
            sides = [f"{{ {view.name}[] = {self.value(scope)} }}" for _ in range(2)]
            self.emit(f"if {self.condition(scope)} {' else '.join(sides)}")
        else:
            self.emit(f"{view.name}[] = {self.constant(0) if self.chance(0.4) else self.value(scope)}")
        if scope.depth < self.deepest and self.chance(0.5):
            self.loop(dataclasses.replace(scope, writable=(view,)))
        self.statements(scope.owning(view))
        self.emit(f"{self.place(scope, self.pick(scope.writable))} = {view.name}[]")

    def with_row(self, scope):
        size, at = self.pick("NM"), self.name("e")
        view = whole(self.temporary(scope, [size]), (size,))
        with self.block(self.pick([f"map ({at} < {size})", f"loop {at} = 0..{size}"])):
            self.emit(f"{view.name}[{at}] = {self.value(scope.deeper(Index(at, size)))}")
        self.statements(scope.owning(view))

    def loop(self, scope):
        size, name = self.pick("NNM"), self.name("j")
        below, above = self.pick([(0, 0), (0, 0), (1, 0), (0, 1), (1, 1), (2, 1)])
        begin, end = str(below), f"{size} - {above}"
        outer = [index.text for index in scope.indices if index.size == size]
        if outer and self.chance(0.5):
            at = self.pick(outer)
            begin, end, below, above = self.pick([(begin, at, below, 1), (f"{at} + 1", end, 1, above)])
        elif outer and size == "N" and self.chance(0.2):
            begin, below = f"index(at[{outer[-1]}])", 0
        tail = self.pick([""] * 8 + [" step 2", " on one_thread"])
        inside, leaves = scope.deeper(Index(name, size, below, above)), self.chance(0.06)
        with self.block(f"loop {name} = {begin}..{end}{tail}"):
            self.statements(inside)
            if leaves:
                self.emit(f"if {self.condition(inside)} {{ jump after_{name} }}")
                self.statements(inside)
        if leaves:
            self.emit(f"label after_{name}")

    def steps(self, scope):
        name = self.name("n")
        if self.chance(0.6):
            with self.block(f"loop {name} = 0..2"):
                self.statements(scope, 3)
            return
        self.emit(f"create {name}: i32[]; {name}[] = 0_i32")
        jumps = self.chance(0.4)
        with self.block("if .true" if jumps else f"while {name}[] < 2_i32"):
            if jumps:
                self.emit(f"label again_{name}")
            self.statements(scope)
            self.emit(f"{name}[] = {name}[] + 1_i32")
            if jumps:
                self.emit(f"if {name}[] < 2_i32 {{ jump again_{name} }}")

    def branch(self, scope):
        with self.block(f"if {self.condition(scope)}"):
            self.statements(scope)
            if self.chance(0.4):
                self.lines.append("    " * (self.indent - 1) + "} else {")
                self.statements(scope)

    def border(self, scope):
        """A neighbour is in range only under the condition."""
        index = self.pick(scope.indices)
        near = Index(f"({index.text} - 1)", index.size)
        with self.block(f"if {index.text} {self.pick(['> 0', '!= 0', '>= 1'])}"):
            self.store(dataclasses.replace(scope, indices=(*scope.indices, near)))

    def timed(self, scope):
        with self.block('timed "part"' if not scope.depth else "if .true"):
            self.statements(scope)

    def parallel(self, scope):
        """Each iteration owns one row, column or element of a few tensors, and may reduce into another."""
        size, name = self.pick("NM"), self.name("p")
        views = [view for view in scope.writable if size in view.sizes]
        if not views:
            return
        span, owned = self.span(scope, size), {}
        axes, position = [f"{name} < {span.extent}"], name
        if self.chance(0.25):
            axes, position = [f"{name} < ({span.extent}) // 2", f"{name}h < 2"], f"{name} * 2 + {name}h"
            self.random.shuffle(axes)
        position = f"({self.pick(span.starts)} + {position})"
        for view in self.random.choices(views, k=2):
            at = view.sizes.index(size)
            pattern = view.pattern.format(*(position if n == at else "{}" for n in range(len(view.sizes))))
            owned[view.name] = View(view.name, view.sizes[:at] + view.sizes[at + 1 :], pattern)
        shared = [view for view in scope.writable if view.name not in owned]
        sums = [(self.pick(shared), self.pick(["+=", "+=", "min="]))] if shared and self.chance(0.4) else []
        changed = {*owned, *(view.name for view, _ in sums)}
        readable = (*(view for view in scope.readable if view.name not in changed), *owned.values())
        inside = scope.deeper(
            Index(position, size),
            readable=readable,
            writable=tuple(owned.values()),
            reduced=(*scope.reduced, *sums),
            in_map=True,
        )
        with self.block(f"map ({', '.join(axes)}){self.pick([''] * 3 + [' on threads'])}"):
            self.statements(inside)

    def statements(self, scope, most=2):
        kinds = [self.store] * (6 if scope.depth else 1) + [self.array_statement] * 3
        kinds += [self.border] * 2 if scope.indices else []
        if self.indent < 6:
            kinds += [self.with_variable, self.with_scalar, self.with_scalar, self.branch]
            if scope.depth < self.deepest:
                kinds += [self.loop] * 4 + [self.parallel] * 2 + [self.with_row]
            if not scope.depth:
                kinds += [self.steps, self.timed] if self.chance(0.3) else [self.steps]
        for _ in range(self.random.randint(1, most)):
            if len(self.lines) < 80:
                self.pick(kinds)(scope)

    def source(self):
        writable = tuple(whole(*item) for item in {**WRITTEN, **SCRATCH}.items())
        self.emit("map (a < N) { w[a] = q[a] }; map (a < N, b < M) { W[a, b] = P[a, b] }; u[] = c[]")
        for _ in range(2):
            self.statements(Scope(writable + tuple(whole(*item) for item in READ.items()), writable))
        if self.chance(0.7):
            self.emit("map (a < N, b < M) { B[a, b] = B[a, b] + W[a, b] + w[a] + u[] }")
        shapes = {"input": READ, "inout": WRITTEN, "temp": SCRATCH}
        heads = ["input at: i32[N]"]
        for role, tensors in shapes.items():
            heads += [f"{role} {name}: {self.type}[{', '.join(sizes)}]" for name, sizes in tensors.items()]
        heads += [f"temp {name}: {self.type}[{shape}]" for name, shape in self.temporaries.items()]
        body = "\n".join([*(f"    {head}" for head in heads), *self.lines])
        guards = "unguarded\n" if self.chance(0.4) else ""
        return f"plait-ir 1\nmodule main\nsizes N, M\n{guards}\nplan forward {{\n{body}\n}}\n"


def generate(seed, large=False):
    """A large plan has fewer loops around each other, and sizes that fill vectors and several threads."""
    writer = Writer(seed, deepest=2 if large else 3)
    source, numbers = writer.source(), np.random.default_rng(seed)
    least, most = (200, 420) if large else (LEAST_SIZE, 14)
    sizes = {name: int(numbers.integers(least, most)) for name in "NM"}
    if writer.chance(0.25):  # the sizes are compiled in
        source = re.sub(r"\b[NM]\b", lambda size: str(sizes[size[0]]), source.replace("sizes N, M\n", ""))
    inputs = {"at": numbers.integers(0, sizes["N"], sizes["N"]).astype(np.int32)}
    for name, axes in {**READ, **WRITTEN}.items():
        shape = [sizes[axis] for axis in axes]
        values = numbers.uniform(-1, 1, shape) if writer.type == "f64" else numbers.integers(-9, 10, shape)
        inputs[name] = np.asarray(values, f"{writer.type[0]}{int(writer.type[1:]) // 8}")
    return Plan(source, inputs, sizes, exact=writer.type != "f64")
