"""Random functions with collectives, against NumPy and finite differences.

PLAIT_SEEDS=START:END gives a range of seeds in place of the usual one.
"""

import os
import random
from collections import namedtuple

import numpy as np
import pytest

from conftest import TARGETS
from ranks_model import Model, all_gather, all_reduce, all_to_all, rank_like, reduce_scatter

COLUMNS = 12  # which 1 to 4 ranks divide
SEEDS = range(*map(int, os.environ.get("PLAIT_SEEDS", "0:60").split(":")))

# The text of a value of shape [B, C] from a and b, its model, and whether it is replicated if those are as
# given. `v` has the parameters.
Step = namedtuple("Step", "text model replicated", defaults=[lambda a, b: a])
both, always, never = (lambda a, b: a and b), (lambda a, b: True), (lambda a, b: False)

ROW_WISE = [
    Step("{y} = tanh({a} + {b})", lambda a, b, v: np.tanh(a + b), both),
    Step("{y} = sin({a} * {b})", lambda a, b, v: np.sin(a * b), both),
    Step("{y} = {a} * g", lambda a, b, v: a * v["g"][:, None]),
    Step("{y} = {a}", lambda a, b, v: a),
    Step(
        "{y}[b, c] = {a}[b, c] * rsqrt(1 + sum[k]({b}[b, k] ** 2))",
        lambda a, b, v: a / np.sqrt(1 + (b * b).sum(axis=2, keepdims=True)),
        both,
    ),
    Step("{y}[b, c] = sum[k]({a}[b, k] * w[k, c]) / 4", lambda a, b, v: a @ v["w"] / 4),
    Step("{y}[b, c] = cos({a}[b, c] + b)", lambda a, b, v: np.cos(a + np.arange(a.shape[1])[:, None])),
]
OTHERS = [
    Step(
        "{y}[b, c] = {a}[b, c] + sum[k]({b}[k, c]) / 8", lambda a, b, v: a + b.sum(1, keepdims=True) / 8, both
    ),
    Step("{y}[b, c] = {a}[B - 1 - b, c] - {b}[b, c]", lambda a, b, v: a[:, ::-1] - b, both),
    Step("{y} = cos({a} + rank)", lambda a, b, v: np.cos(a + rank_like(a)), never),
    Step("{y} = all_to_all({a}, axis = 1)", lambda a, b, v: all_to_all(a, 1), never),
    Step(
        "{y} = all_gather(sin(reduce_scatter({a}, axis = 1)), axis = 1)",
        lambda a, b, v: all_gather(np.sin(reduce_scatter(a, axis=1)), 1),
        always,
    ),
]
SUMS = [
    Step("{y} = all_reduce({a} * x, mean)", lambda a, b, v: all_reduce(a * v["x"], "mean"), always),
    Step("{y} = all_reduce(sin({a}), ring_allreduce)", lambda a, b, v: all_reduce(np.sin(a)), always),
]


class Generator:
    """Writes statements. Each comes with a function that does the same to a dict of values."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.count = 0

    def operand(self, names):
        return names[-1] if self.random.random() < 0.6 else self.random.choice(names)

    def assignment(self, names):
        step = self.random.choice(self.random.choices([ROW_WISE, OTHERS, SUMS], [6, 2, 3])[0])
        self.count += 1
        y, a, b = f"t{self.count}", self.operand(names), self.operand(names)
        names.append(y)

        def run(values, replicated):
            values[y] = step.model(values[a], values[b], values)
            replicated[y] = step.replicated(replicated[a], replicated[b])

        return step.text.format(y=y, a=a, b=b), run

    def loop(self, names, depth):
        self.count += 1
        y, start, times = f"t{self.count}", self.operand(names), self.random.choice([2, 3])
        names.append(y)
        inner = list(names)
        text, body = self.block(inner, self.random.randint(1, 3), depth + 1)

        def run(values, replicated):
            values[y], replicated[y] = values[start], replicated[start]
            for _ in range(times):
                body(values, replicated)
                values[y] = np.tanh(values[inner[-1]])
                replicated[y] &= replicated[inner[-1]]

        return f"{y} = {start}\nrepeat {times} {{\n{text}\n{y} = tanh({inner[-1]})\n}}", run

    def block(self, names, length, depth=0):
        statements = [
            self.loop(names, depth) if depth < 2 and self.random.random() < 0.15 else self.assignment(names)
            for _ in range(length)
        ]

        def run(values, replicated):
            for _, statement in statements:
                statement(values, replicated)

        return "\n".join(text for text, _ in statements), run


@pytest.mark.parametrize("seed", SEEDS)
def test_random_function(plait, seed):
    generator = Generator(seed)
    choose = generator.random
    ranks, rows = choose.choice([1, 2, 2, 3, 3, 4]), choose.choice([0, 1, 2, 5, 6, 7, 12])
    names = ["r", "x"]
    text, body = generator.block(names, choose.randint(3, 10))
    results = {"y": names[-1], **({"z": choose.choice(names)} if choose.random() < 0.4 else {})}
    replicated = {"r": True, "x": False}

    def model(**values):
        body(values, replicated)
        return {result: values[name] for result, name in results.items()}

    shapes = {"x": (rows, COLUMNS), "r": (rows, COLUMNS), "g": (COLUMNS,), "w": (COLUMNS, COLUMNS)}
    model(**{name: np.zeros((ranks, *shape)) for name, shape in shapes.items()})  # finds what is replicated
    declared = ", ".join(
        f"{result}: {'replicated ' if replicated[name] and choose.random() < 0.8 else ''}f64[B, C]"
        for result, name in results.items()
    )
    source = (
        "import collectives\n"
        f"fn f(x: f64[B, C], r: replicated f64[B, C], g: replicated f64[C], w: replicated f64[C, C])"
        f" -> ({declared}) {{\n"
        f"{text}\n" + "".join(f"{result} = {name}\n" for result, name in results.items()) + "}"
    )
    print(source)  # pytest shows this if the test fails
    subject = Model(source, model)
    inputs = subject.inputs(ranks, shapes, seed=seed)
    defines = {"B": rows} if choose.random() < 0.3 else {}
    targets = TARGETS if seed % 6 == 0 else ["interp"]  # the C compiler takes most of the time
    for target in targets:
        subject.check(plait, ranks, inputs, grad=True, target=target, defines=defines)
    subject.check(plait, ranks, inputs, target=targets[-1], defines=defines)
