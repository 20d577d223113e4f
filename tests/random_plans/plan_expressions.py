"""What a random plan may use at each point, its expressions, and its statements in NumPy style."""

import contextlib
import dataclasses
import itertools
import random

WRITTEN = {"A": ("N", "M"), "B": ("N", "M"), "C": ("N", "N"), "x": ("N",), "y": ("N",), "z": ("M",), "s": ()}
READ = {"P": ("N", "M"), "q": ("N",), "r": ("M",), "c": ()}
SCRATCH = {"w": ("N",), "W": ("N", "M"), "u": ()}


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


class ExpressionWriter:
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


class ArrayWriter(ExpressionWriter):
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
