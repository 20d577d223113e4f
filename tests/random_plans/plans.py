"""Seeded random general plans as IR text, in the NumPy style and the loops of imported SDFGs.

Every subscript is in range for sizes from LEAST_SIZE on, and the iterations of a map meet only in reducers.
Integer plans have exact results. Float plans branch only on inputs and indices, so rounding changes no path.
"""

import contextlib
import dataclasses
import itertools
import random

import numpy as np

LEAST_SIZE = 4
WRITTEN = {"A": ("N", "M"), "B": ("N", "M"), "C": ("N", "N"), "x": ("N",), "y": ("N",), "z": ("M",), "s": ()}
READ = {"P": ("N", "M"), "q": ("N",), "r": ("M",), "c": ()}
SCRATCH = {"w": ("N",), "W": ("N", "M"), "u": ()}


@dataclasses.dataclass(frozen=True)
class Plan:
    source: str
    inputs: dict
    sizes: dict
    exact: bool

    def __str__(self):
        return f"{self.source}# sizes {self.sizes}"


@dataclasses.dataclass(frozen=True)
class Index:
    """An expression that has room for that many steps down and up in an axis of that size."""

    text: str
    size: str
    below: int = 0
    above: int = 0


@dataclasses.dataclass(frozen=True)
class View:
    """A tensor, of whose subscripts `pattern` leaves open those with the given sizes."""

    name: str
    sizes: tuple
    pattern: str

    def at(self, subscripts):
        return f"{self.name}[{self.pattern.format(*subscripts)}]"


@dataclasses.dataclass(frozen=True)
class Span:
    """The extent of a slice, and the starts that keep it inside an axis of that size."""

    extent: str
    size: str
    starts: tuple
    varies: bool = False


@dataclasses.dataclass(frozen=True)
class Scope:
    readable: tuple
    writable: tuple
    reduced: tuple = ()  # pairs of a view and its operator
    indices: tuple = ()
    values: tuple = ()
    depth: int = 0
    in_map: bool = False

    def deeper(self, *indices, **changes):
        return dataclasses.replace(self, indices=self.indices + indices, depth=self.depth + 1, **changes)

    def owning(self, view):
        return dataclasses.replace(
            self, readable=(*self.readable, view, view), writable=(*self.writable, view)
        )


def whole(name, sizes):
    return View(name, sizes, ", ".join("{}" for _ in sizes))


class Writer:
    def __init__(self, seed, deepest):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.type = self.pick(["f64", "f64", "f64", "i64", "i32", "i16"])
        self.deepest = deepest
        self.lines, self.indent, self.numbers = [], 1, itertools.count()
        self.temporaries = {}  # name to shape

    def chance(self, probability):
        return self.random.random() < probability

    def name(self, stem):
        return f"{stem}{next(self.numbers)}"

    def emit(self, line):
        self.lines.append("    " * self.indent + line)

    @contextlib.contextmanager
    def block(self, head):
        self.emit(head + " {")
        self.indent += 1
        yield
        self.indent -= 1
        self.emit("}")

    def temporary(self, scope, extents, varies=False, taken=()):
        """Often one that was used before, as in an SDFG whose states share their transients."""
        shape = ", ".join(extents)
        if varies or scope.in_map or self.chance(0.1):
            name = self.name("t")
            self.emit(f"create {name}: {self.type}[{shape}]")
            return name
        busy = {*taken, *(view.name for view in scope.readable)}
        free = [name for name, other in self.temporaries.items() if other == shape and name not in busy]
        name = self.pick(free) if free and self.chance(0.6) else self.name("t")
        self.temporaries[name] = shape
        return name

    # ---- Expressions ----

    def constant(self, value=None):
        if value is None:
            value = self.pick([0.5, -0.25, 0.75] if self.type == "f64" else [2, -3, 5])
        return f"{float(value)}_f64" if self.type == "f64" else f"{value}_{self.type}"

    def subscript(self, scope, size, unlike=()):
        indices = [index for index in scope.indices if index.size == size]
        if not indices or self.chance(0.06):
            return self.pick(["0", "1", "3", f"{size} - 1"])
        others = [index for index in indices if index.text not in unlike]
        index = self.pick((others or indices)[-2:])
        if self.chance(0.75):
            return index.text
        if size == "N" and self.chance(0.2):
            return f"index(at[{index.text}])"
        if self.chance(0.15):
            return f"{size} - 1 - ({index.text})"
        return f"{index.text} + {self.random.randint(-index.below, index.above)}"

    def place(self, scope, view):
        subscripts = []
        for size in view.sizes:
            subscripts.append(self.subscript(scope, size, subscripts))
        if view == whole(view.name, ("N", "M")) and self.chance(0.05):
            return f"{view.name}[({subscripts[0]}) * M + {subscripts[1]}]"
        return view.at(subscripts)

    def given(self, scope):
        return self.place(scope, whole(*self.pick(list(READ.items()))))

    def combined(self, first, second):
        form = self.pick(["{} + {}", "{} + {}", "{} - {}", "max({}, {})", "min({}, {})"])
        return f"({form.format(first, second)})"

    def value(self, scope, depth=2):
        if depth and self.chance(0.3):
            return f"{self.value(scope, depth - 1)} * {self.pick([self.constant(), self.given(scope)])}"
        if depth and self.chance(0.5):
            return self.combined(self.value(scope, depth - 1), self.value(scope, depth - 1))
        if scope.values and self.chance(0.5):
            return self.pick(scope.values)
        return self.place(scope, self.pick(scope.readable))

    def condition(self, scope):
        if scope.indices and self.chance(0.5):
            index, other = self.pick(scope.indices), self.pick(scope.indices)
            bound = self.pick(["0", "2", f"{index.size} - 2", "M", other.text])
            test = f"{index.text} {self.pick(['<', '<=', '>', '>=', '==', '!=', '% 2 <'])} {bound}"
            return f"({test}) {self.pick('&|')} ({self.condition(scope)})" if self.chance(0.3) else test
        tested = self.given(scope) if self.type == "f64" else self.value(scope, 1)
        return f"{tested} < {self.constant(0)}"

    # ---- NumPy style ----

    def span(self, scope, size):
        indices = [index for index in scope.indices if index.size == size]
        if indices and self.chance(0.4):
            at = self.pick(indices).text
            forms = [(at, ("0", "1")), (f"{at} + 1", ("0",)), (f"{size} - ({at})", ("0", at))]
            extent, starts = self.pick([*forms, (f"{at} - 2", ("0", "2"))])
            return Span(extent, size, starts, varies=True)
        less = self.pick([0, 0, 1, 2])
        return Span(f"{size} - {less}" if less else size, size, tuple(map(str, range(less + 1))))

    def sliced(self, scope, view, axes):
        """A place that runs along as many of the axes, pairs of a name and a span, as the view can take."""
        left, subscripts = list(axes), []
        for size in view.sizes:
            fitting = [axis for axis in left if axis[1].size == size]
            if not fitting:
                subscripts.append(self.subscript(scope, size))
                continue
            name, span = axis = self.pick(fitting)
            left.remove(axis)
            position = f"{span.extent} - 1 - {name}" if self.chance(0.05) else name
            subscripts.append(f"{self.pick(span.starts)} + {position}")
        return view.at(subscripts)

    def sweep(self, axes, store):
        heads = ", ".join(f"{name} < {span.extent}" for name, span in axes)
        self.emit(f"map ({heads}) {{ {store} }}" if axes else store)

    def array(self, scope, axes, taken, depth):
        """Emits one map for each operator, and gives the element that holds the result."""
        if not depth or self.chance(0.2):
            return self.sliced(scope, self.pick(scope.readable), axes)
        inner = [(self.name("k"), self.span(scope, self.pick("NM")))]
        reduces = len(axes) + scope.depth < self.deepest and self.chance(0.3)
        inside = axes + inner if reduces else axes
        value = self.array(scope, inside, taken, depth - 1)
        if self.chance(0.35):
            value += " * " + self.sliced(scope, whole(*self.pick(list(READ.items()))), inside)
        elif not reduces and self.chance(0.8):
            value = self.combined(value, self.array(scope, axes, taken, depth - 1))
        varies = any(span.varies for _, span in axes)
        taken.append(self.temporary(scope, [span.extent for _, span in axes], varies, taken))
        element = f"{taken[-1]}[{', '.join(name for name, _ in axes)}]"
        if not reduces:
            self.sweep(axes, f"{element} = {value}")
        elif self.chance(0.4):
            self.sweep(inside, f"{element} += {value} fresh")
        else:
            self.sweep(axes, f"{element} = {self.constant(self.pick([0, 0, 0, 1]))}")
            self.sweep(inside, f"{element} {self.pick(['+=', '+=', 'max='])} {value}")
        return element

    def array_statement(self, scope):
        view = self.pick(scope.writable)
        sizes = [size for size in view.sizes if self.chance(0.8)][: self.deepest - scope.depth]
        axes = [(self.name("e"), self.span(scope, size)) for size in sizes]
        taken, target = [], self.sliced(scope, view, axes)
        result = self.array(scope, axes, taken, self.pick([1, 2, 2, 3]))
        if not taken:
            return
        self.sweep(axes, f"{target} = {self.combined(target, result) if self.chance(0.3) else result}")
        if self.chance(0.15):
            self.sweep(axes, f"{self.sliced(scope, view, axes)} = {result}")

    # ---- Loop style ----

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
        return f"plait-ir 1\nmodule main\nsizes N, M\n\nplan forward {{\n{body}\n}}\n"


def generate(seed, large=False):
    """A large plan has fewer loops around each other, and sizes that fill vectors and several threads."""
    writer = Writer(seed, deepest=2 if large else 3)
    source, numbers = writer.source(), np.random.default_rng(seed)
    least, most = (200, 420) if large else (LEAST_SIZE, 14)
    sizes = {name: int(numbers.integers(least, most)) for name in "NM"}
    inputs = {"at": numbers.integers(0, sizes["N"], sizes["N"]).astype(np.int32)}
    for name, axes in {**READ, **WRITTEN}.items():
        shape = [sizes[axis] for axis in axes]
        values = numbers.uniform(-1, 1, shape) if writer.type == "f64" else numbers.integers(-9, 10, shape)
        inputs[name] = np.asarray(values, f"{writer.type[0]}{int(writer.type[1:]) // 8}")
    return Plan(source, inputs, sizes, exact=writer.type != "f64")
