"""Functions on ranks, in NumPy. Every value has a leading axis of ranks, even a replicated one."""

import re

import numpy as np

OPERATIONS = {"sum": np.sum, "mean": np.mean, "prod": np.prod, "min": np.min, "max": np.max}


def all_reduce(x, op="sum"):
    return np.broadcast_to(OPERATIONS[op](x, axis=0), x.shape)


def all_gather(x, axis=0):
    return np.stack([np.concatenate(list(x), axis)] * len(x))


def reduce_scatter(x, op="sum", axis=0):
    return np.stack(np.split(OPERATIONS[op](x, axis=0), len(x), axis))


def all_to_all(x, axis=0):
    parts = [np.split(sent, len(x), axis) for sent in x]
    return np.stack([np.concatenate([sent[rank] for sent in parts], axis) for rank in range(len(x))])


def rank_like(x):
    return np.arange(len(x)).reshape(-1, *[1] * (x.ndim - 1))


def rmsnorm(x, weight):
    return weight[:, None] * x / np.sqrt(np.mean(x * x, axis=-1, keepdims=True) + 1e-5)


class Model:
    """A source text, and a function from its parameters to a dict of its results. It is the last function."""

    def __init__(self, source, function, entry="f"):
        self.source, self.function, self.entry = source, function, entry
        text = source if isinstance(source, str) else source.read_text()
        self.replicated = set(re.findall(r"(\w+): replicated", text[text.index(f"fn {entry}(") :]))

    def inputs(self, ranks, shapes, dtype=np.float64, seed=0):
        random = np.random.default_rng(seed)
        return {
            name: random.normal(size=shape if name in self.replicated else (ranks, *shape)).astype(dtype)
            for name, shape in shapes.items()
        }

    def results(self, ranks, inputs):
        """As the command reads and writes them: replicated arrays have no axis of ranks."""
        spread = {
            name: np.broadcast_to(value, (ranks, *value.shape)) if name in self.replicated else value
            for name, value in inputs.items()
        }
        results = self.function(**spread)
        return {name: value[0] if name in self.replicated else value for name, value in results.items()}

    def slope(self, ranks, inputs, weights, name, direction, step=1e-6):
        """Of the loss that the results' gradients stand for, by central differences."""
        losses = []
        for sign in (1, -1):
            moved = {key: value.astype(np.float64) for key, value in inputs.items()}
            moved[name] = moved[name] + sign * step * direction
            results = self.results(ranks, moved)
            losses.append(sum(np.sum(results[key] * weight) for key, weight in weights.items()))
        return (losses[0] - losses[1]) / (2 * step)

    def check(self, plait, ranks, inputs, *flags, grad=False, tolerance=1e-9, **options):
        """Runs the source, compares results and gradients with the model's, and gives them."""
        random = np.random.default_rng(1)
        expected = self.results(ranks, inputs)
        weights = {
            key: random.normal(size=value.shape).astype(value.dtype) for key, value in expected.items()
        }
        arrays = {**inputs, **{f"d_{key}": weight for key, weight in weights.items() if grad}}
        env = {"PLAIT_TIMEOUT": 60, "OMP_NUM_THREADS": 1}
        got = plait.run(
            self.source, arrays, "-n", ranks, *flags, entry=self.entry, grad=grad, env=env, **options
        )
        for name, value in expected.items():
            assert got[name].shape == value.shape, name
            scale = np.max(np.abs(value), initial=1)
            np.testing.assert_allclose(got[name], value, rtol=0, atol=tolerance * scale, err_msg=name)
        for name in inputs if grad else ():
            assert got[f"d_{name}"].shape == inputs[name].shape, name
            direction = random.normal(size=inputs[name].shape)
            terms = got[f"d_{name}"] * direction
            wanted = self.slope(ranks, inputs, weights, name, direction)
            assert abs(terms.sum() - wanted) <= max(tolerance, 1e-6) * (1 + np.abs(terms).sum()), f"d_{name}"
        return got


def graph_text(plait, source, *flags, ranks=2, entry="f"):
    """The IR as it is handed to lowering."""
    arguments = [plait.write(source), "-e", entry, "-n", ranks, "--verify", "--until", "drop-algorithms"]
    return plait.ok("opt", *arguments, *flags).stdout


def calls(plait, source, *flags, **options):
    """The names of the collective calls in the text of each function, as a list of lists."""
    functions = graph_text(plait, source, *flags, **options).split("\ngraph ")[1:]
    return [re.findall(r"^ +(all_\w+|reduce_scatter) \w+ =", text, re.MULTILINE) for text in functions]
