"""Reshapes, written with // and %: that they cost no division and no fusion, and that results stay right.

PLAIT_SEEDS=START:END gives the random programs that range of seeds.
"""

import os
import random
import re

import numpy as np
import pytest

SEEDS = range(*map(int, os.environ.get("PLAIT_SEEDS", "0:10").split(":")))
INDICES = "ijklm"


def plan_after(plait, source, last_pass, *flags):
    text = plait.ok("opt", plait.write(source), "--until", last_pass, "--verify", *flags).stdout
    return text[text.index("plan forward") :]


MERGED_ROWS = """
    fn f(x: f32[B * T, 512], w: f32[8, 512], u: f32[B], v: f32[T]) -> (p: f32[B * T, 8], y: f32[B * T, 512]) {
        z[b, t, c < 512] = x[b * T + t, c] * u[b] + v[t]
        p[r < B * T, h] = sum[c](z[r // T, r % T, c] * w[h, c])
        q = tanh(p)
        y[r < B * T, c] = z[r // T, r % T, c] * q[r, c // 64]
    }"""


@pytest.mark.parametrize("sizes", [[], ["-DB=3", "-DT=40"]], ids=["at run time", "pinned"])
def test_rows_that_are_merged_and_parted_again_share_a_kernel(plait, sizes):
    assert not re.search("//|%", plan_after(plait, MERGED_ROWS, "split-axes", *sizes))
    assert plan_after(plait, MERGED_ROWS, "fuse-rows", *sizes).count("kernel ") == 1


@pytest.mark.parametrize(("B", "T"), [(0, 5), (5, 0), (1, 1), (3, 19)])
def test_merged_rows_of_any_run_time_sizes(plait, B, T):
    normal = np.random.default_rng(0).standard_normal
    x, w, u, v = (normal(shape, np.float32) / 4 for shape in ((B * T, 512), (8, 512), B, T))
    z = x * np.repeat(u, T)[:, None] + np.tile(v, B)[:, None]
    got = plait.run(MERGED_ROWS, {"x": x, "w": w, "u": u, "v": v}, target="cpu")
    np.testing.assert_allclose(got["p"], z @ w.T, atol=1e-4)
    np.testing.assert_allclose(got["y"], z * np.repeat(np.tanh(z @ w.T), 64, 1), atol=1e-4)


def test_short_last_axes_stay_merged_and_need_no_division(plait):
    source = (
        "fn f(x: f32[B, 5, 7, 7]) -> (y: f32[B]) { y[b] = sum[k < 245](x[b, k // 49, k // 7 % 7, k % 7]) }"
    )
    assert "k < 49" in plan_after(plait, source, "split-axes")
    loads = re.findall(r"\bx\[.*?\]", plan_after(plait, source, "lower-memlets"))
    assert loads and not re.search("//|%", "".join(loads))


def test_a_variable_of_a_plan_may_be_negative(plait):
    text = """plait-ir 1\nmodule f\nmachine scalar\n\nplan forward {
        output y: i64[4]
        loop t = -2..2 { map (i < 1) { y[t + 2 + i] = i64(min(t, 3) % 4) } }
    }"""
    split = plait.ok("opt", plait.write(text), "-p", "split-axes").stdout
    assert plait.run(split)["y"].tolist() == [2, 3, 0, 1]


class Program:
    """Each value holds the same elements, under a shape that groups the same factors in its own way."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.sizes = {"B": self.random.choice([1, 3, 5]), "T": self.random.choice([1, 2, 19, 32])}
        factors = [str(self.random.choice([2, 3, 4, 16, 33])) for _ in range(3)]
        shape = [["B", "T"], factors[:1], factors[1:]]
        x = np.random.default_rng(seed).standard_normal(self.extents(shape))
        self.inputs = {"x": x, "b": np.zeros(self.sizes["B"]), "t": np.zeros(self.sizes["T"])}
        self.values, self.lines = [("x", shape, x)], []

    def extents(self, shape):
        return [int(np.prod([int(self.sizes.get(factor, factor)) for factor in axis])) for axis in shape]

    def element(self, value, shape):
        """The value's element at the indices, as if it had that shape."""
        name, own, _ = value
        offset = "0"
        for index, axis in zip(INDICES, shape):
            offset = f"({offset}) * {' * '.join(axis)} + {index}"
        inner = [" * ".join(sum(own[at + 1 :], ["1"])) for at in range(len(own))]
        parts = [f"({offset}) // ({step}) % ({' * '.join(axis)})" for step, axis in zip(inner, own)]
        return f"{name}[{', '.join(INDICES[: len(own)] if own == shape else parts)}]"

    def regrouped(self, shape):
        groups = []
        for factor in sum(shape, []):
            if groups and self.random.random() < 0.5:
                groups[-1].append(factor)
            else:
                groups.append([factor])
        return groups

    def define(self, shape, formula, array, indices=INDICES):
        name = f"v{len(self.values)}"
        ranges = ", ".join(f"{index} < {' * '.join(axis)}" for index, axis in zip(indices, shape))
        self.lines.append(f"{name}[{ranges}] = {formula}")
        self.values.append((name, shape, array))

    def mix(self):
        last, other = self.values[-1], self.random.choice(self.values)
        shape = self.regrouped(last[1])
        a, b = (value[2].reshape(self.extents(shape)) for value in (last, other))
        self.define(
            shape, f"tanh({self.element(last, shape)}) + {self.element(other, shape)}", np.tanh(a) + b
        )

    def transpose(self):
        _, shape, array = last = self.values[-1]
        order = self.random.sample(range(len(shape)), len(shape))
        moved = [shape[at] for at in order]
        self.define(
            moved,
            f"2 * {self.element(last, shape)}",
            2 * array.transpose(order),
            [INDICES[at] for at in order],
        )

    def along_an_axis(self):
        name, shape, array = self.values[-1]
        at = self.random.randrange(len(shape))
        index, extent, own = INDICES[at], " * ".join(shape[at]), ", ".join(INDICES[: len(shape)])
        formula, result = self.random.choice(
            [
                (f"sum[z]({name}[{own.replace(index, 'z')}]) / 64", array.sum(at, keepdims=True) / 64),
                (f"{name}[{own.replace(index, f'{extent} - 1 - {index}')}]", np.flip(array, at)),
                (f"{name}[{own.replace(index, f'({index} + 1) % ({extent})')}]", np.roll(array, -1, at)),
                (
                    f"{name}[{own.replace(index, f'{index} // 2')}]",
                    array.take(np.arange(array.shape[at]) // 2, at),
                ),
            ]
        )
        self.define(shape, f"{name}[{own}] - {formula}", array - result)

    def loop(self):
        name, shape, array = self.values[-1]
        self.lines.append(f"repeat 2 {{ {name} = sin({name}) }}")
        self.values[-1] = (name, shape, np.sin(np.sin(array)))

    def finish(self):
        self.mix()
        for _ in range(self.random.randint(2, 6)):
            self.random.choice([self.mix, self.mix, self.transpose, self.along_an_axis, self.loop])()
        results = {value[0]: value for value in (self.random.choice(self.values[1:]), self.values[-1])}
        typed = {name: f"{name}: f64[{', '.join(map(' * '.join, shape))}]" for name, shape, _ in self.values}
        signature = f"fn f({typed['x']}, b: f64[B], t: f64[T]) -> ({', '.join(map(typed.get, results))})"
        return "\n".join([f"{signature} {{", *self.lines, "}"]), {name: v[2] for name, v in results.items()}


@pytest.mark.parametrize("seed", SEEDS)
def test_random_reshapes(plait, seed):
    program = Program(seed)
    source, wanted = program.finish()
    print(source)
    inputs = {**program.inputs, **{f"d_{name}": np.cos(array) for name, array in wanted.items()}}
    defines = program.sizes if seed % 2 else {}
    got = plait.run(source, inputs, target="cpu", grad=True, defines=defines)
    wanted["d_x"] = plait.run(source, inputs, grad=True, defines=defines)["d_x"]
    for name, array in wanted.items():
        np.testing.assert_allclose(got[name], array, rtol=1e-9, atol=1e-9, err_msg=name)


WINDOWS = """
    fn f(x: f32[B, H // 4 * 4, W // 3], h: u8[H, 0], w: u8[W, 0]) -> (y: f32[B, H // 4, W // 3]) {
        z[b, i < H // 4, j] = sum[k < 4](x[b, 4 * i + k, j])
        y[b, i, j] = z[b, i, j] - max[k](z[b, k, j])
    }"""


def test_offsets_divide_no_sizes(plait):
    def places(last_pass):
        return "".join(re.findall(r"\b[xy]\[.*?\]", plan_after(plait, WINDOWS, last_pass)))

    assert "//" in places("lower-memlets")
    assert "//" not in places("name-strides")
    x = np.random.default_rng(0).standard_normal((3, 8, 19), np.float32)
    sizes = {"h": np.zeros((11, 0), np.uint8), "w": np.zeros((58, 0), np.uint8)}
    z = x.reshape(3, 2, 4, 19).sum(2)
    got = plait.run(WINDOWS, {"x": x, **sizes}, target="cpu")
    np.testing.assert_allclose(got["y"], z - z.max(1, keepdims=True), atol=1e-5)
