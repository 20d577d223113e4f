"""Each operation against eager mode, across types, ranks, strides, special values and dynamic sizes.

Every node must be translated, so nothing passes by falling back. The interpreter gives breadth, and a sample
runs as compiled code.
"""

import functools
import math
import random
import re
from pathlib import Path

import pytest
import torch
import torch._inductor.inductor_prims  # defines prims.fma, which Dynamo makes of addcmul_
import torch.nn.functional as F
from lowering_support import assert_same, flat, record, run, trace, with_gradients
from operation_cases import CLOSE, EXACT, MOVES, SUMS

from plait._lowering import decompositions
from plait._lowering.decompositions import FOR_EACH, FROM_PYTORCH
from plait._lowering.rules import RULES, rule_name

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

GROUPS = {"exact": EXACT, "close": CLOSE, "moves": MOVES, "sums": SUMS}
ALL_CASES = EXACT + CLOSE + MOVES + SUMS
FLOATS = [torch.float32, torch.float64, torch.bfloat16, torch.float16]
TYPES = [*FLOATS, torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8, torch.bool]
SHAPE = (3, 4, 6)
ODD_FLOATS = [
    math.nan,
    math.inf,
    -math.inf,
    0.0,
    -0.0,
    1.0,
    -1.0,
    0.5,
    2.5,
    -3.0,
    0.1,
    1e-20,
    1e4,
    -88.5,
    3e9,
]
NAMES = {
    "torch": torch,
    "F": F,
    "aten": torch.ops.aten,
    "inf": math.inf,
    "nan": math.nan,
    "nonzero": lambda x: x.masked_fill(x == 0, 1),
    "chance": lambda x: x.nan_to_num().sigmoid(),
    "finite": lambda x: x.clamp(-1e4, 1e4),
}

# PyTorch differentiates these with operations whose size depends on data.
UNTRANSLATED_GRADIENTS = (
    "x.index_fill(2, picks, one)",
    "x.index_put((mask,), one)",
    "x.index_put((mask,), one, True)",
)
# In bf16 and f16, eager mode rounds the intermediate results of these, and Plait does not.
ROUNDS_INSIDE = re.compile(r"batch_norm|instance_norm|mse_loss|logit\(|addr|index_add|cross\(|\"floor\"|//")
NEEDS_STATIC_SIZES = re.compile(r"@|mm\(|mv\(|dot\(|linear|einsum|scatter\(1, spots, y")


def numbers(shape, dtype, odd_share, generator):
    if dtype == torch.bool:
        return torch.rand(shape, generator=generator) < 0.5
    if dtype.is_floating_point:
        usual, odd = torch.randn(shape, generator=generator, dtype=torch.float64) * 1.5, ODD_FLOATS
    else:
        limits = torch.iinfo(dtype)
        usual = torch.randint(max(limits.min, -9), 10, shape, generator=generator)
        lowest = limits.min + (limits.bits >= 32)  # divided by -1, it would stop eager mode's process
        odd = [lowest, limits.max, limits.max - 1, 0, 1, limits.bits, limits.bits - 1]
    odd = torch.tensor(odd, dtype=usual.dtype)[torch.randint(len(odd), shape, generator=generator)]
    return torch.where(torch.rand(shape, generator=generator) < odd_share, odd, usual).to(dtype)


LAYOUTS = {
    "dense": lambda x: x,
    "permuted": lambda x: x.movedim(0, -1).contiguous().movedim(-1, 0) if x.dim() else x,
    "repeated": lambda x: x[:, :1].expand(x.shape) if x.dim() > 1 else x,
}


@functools.cache
def inputs_of(dtype, odd_share=0.0, shape=SHAPE, layout="dense"):
    """The names of operation_cases.py. `y` is always dense, so that layouts mix."""
    generator = torch.Generator().manual_seed(0)
    made = {name: numbers(shape, dtype, odd_share, generator) for name in "xyz"}
    made["row"] = numbers(shape[-1:], dtype, odd_share, generator)
    made["one"] = numbers((), dtype, 0, generator)
    made["mask"] = numbers(shape, torch.bool, 0, generator)
    made["picks"] = torch.tensor([2, 0, 1, 2, 1])
    made["spots"] = torch.randint(3, shape, generator=generator)
    return {name: tensor if name == "y" else LAYOUTS[layout](tensor) for name, tensor in made.items()}


def prepared(case, inputs, gradients=False):
    """The case as a function, and its arguments."""
    names = [name for name in inputs if re.search(rf"\b{name}\b", case)]
    function = eval(f"lambda {', '.join(names)}: ({case})", NAMES)
    return (with_gradients if gradients else flat)(function), [inputs[name] for name in names]


def eager(case, inputs, gradients=False):
    """None where PyTorch has no answer, as for a shift of floats."""
    function, arguments = prepared(case, inputs, gradients)
    try:
        return function(*arguments)
    except (RuntimeError, TypeError, IndexError, ValueError, AssertionError):
        return None


def comparison(case, dtype, gradients):
    if dtype in (torch.bfloat16, torch.float16) and ROUNDS_INSIDE.search(case):
        return {"rtol": 2 * torch.finfo(dtype).eps, "atol": 2 * torch.finfo(dtype).eps}
    return {"exact": not gradients and case in EXACT + MOVES}


def compare(cases, inputs, gradients=False, tracer=record):
    """Reports all the cases that differ, and gives the graphs."""
    graphs, failures = [], []
    for case in cases:
        want = eager(case, inputs, gradients)
        if not want or gradients and case in UNTRANSLATED_GRADIENTS:
            continue
        function, arguments = prepared(case, inputs, gradients)
        try:
            graphs.append(tracer(function, arguments))
            assert_same(run(graphs[-1], arguments), want, **comparison(case, inputs["x"].dtype, gradients))
        except Exception as error:
            failures.append(f"{case}: {error!r}"[:400])
    assert not failures, "\n".join(failures)
    assert graphs
    return graphs


def odd_share(cases):
    """A reduction needs most of its elements ordinary, or every result is NaN."""
    return 0.04 if cases is SUMS else 0.6


def test_eager_mode_answers_every_case():
    assert [case for case in ALL_CASES if all(eager(case, inputs_of(dtype)) is None for dtype in TYPES)] == []


@pytest.mark.parametrize("dtype", TYPES, ids=str)
@pytest.mark.parametrize("group", GROUPS)
def test_types_and_special_values(group, dtype):
    compare(GROUPS[group], inputs_of(dtype, odd_share(GROUPS[group])))


@pytest.mark.parametrize("layout", ["permuted", "repeated"])
def test_strides(layout):
    compare(ALL_CASES, inputs_of(torch.float32, layout=layout))


@pytest.mark.parametrize("shape", [(), (1,), (5, 1), (0, 3), (2, 1, 2, 2, 1, 2, 3)], ids=str)
def test_ranks(shape):
    compare(ALL_CASES, inputs_of(torch.float32, shape=shape))


@functools.cache
def graphs_with_gradients():
    return compare(ALL_CASES, inputs_of(torch.float64), gradients=True)


def test_gradients():
    assert graphs_with_gradients()


def test_gradients_of_an_empty_batch():
    compare(SUMS, inputs_of(torch.float32, shape=(0, 4, 6)), gradients=True)


def test_gradients_at_special_values():
    """Whole vectors only: at NaN, eager mode's code for the last few elements has other answers."""
    compare(EXACT + CLOSE, inputs_of(torch.float32, 0.6, shape=(2, 64)), gradients=True)


@pytest.mark.parametrize("group", ["moves", "sums"])
def test_dynamic_sizes(group):
    cases = [case for case in GROUPS[group] if not NEEDS_STATIC_SIZES.search(case)]
    compare(cases[::3], inputs_of(torch.float64), tracer=functools.partial(trace, dynamic=True))


def compare_compiled(cases, inputs, gradients=False):
    """As one function, since the C compiler takes most of the time."""
    cases = [case for case in cases if eager(case, inputs, gradients) and case not in UNTRANSLATED_GRADIENTS]
    parts = [prepared(case, inputs, gradients) for case in cases]
    order = {id(tensor): at for at, tensor in enumerate(inputs.values())}

    def together(*tensors):
        return [each for part, own in parts for each in part(*(tensors[order[id(tensor)]] for tensor in own))]

    got = iter(run(record(together, list(inputs.values())), list(inputs.values()), "cpu"))
    for case in cases:
        want = eager(case, inputs, gradients)
        try:
            assert_same([next(got) for _ in want], want, **comparison(case, inputs["x"].dtype, gradients))
        except AssertionError as error:
            raise AssertionError(case) from error


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.int32], ids=str)
def test_compiled_elements(dtype):
    cases = random.Random(str(dtype)).sample(EXACT + CLOSE, 30)
    compare_compiled(cases, inputs_of(dtype, 0.6, shape=(3, 70)))


def test_compiled_moves_and_sums():
    compare_compiled(random.Random(0).sample(MOVES + SUMS, 20), inputs_of(torch.float32), gradients=True)


def test_every_rule_has_a_case():
    graphs = graphs_with_gradients() + compare(EXACT, inputs_of(torch.int32))
    used = {rule_name(node.target) for each in graphs for node in each.graph.nodes}
    missing = sorted(set(RULES) - used - {"true_divide"})  # which has a test of its own
    assert not missing, " ".join(missing)


def test_the_manual_lists_every_operation():
    manual = (Path(__file__).parents[2] / "docs" / "pytorch-operations.md").read_text()
    listed = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`]*)`", manual))))
    names = {name.removeprefix("prims.").split(".")[0] for name in RULES} | {
        *FROM_PYTORCH.split(),
        *FOR_EACH.split(),
    }
    names |= {each.overloadpacket.__name__ for each in decompositions() if "_foreach" not in str(each)}
    forward = {re.sub(r"_(dense_)?(backward(_data)?|forward)$", "", name) for name in names}
    assert sorted(forward - listed) == []
