"""The private Module and its calls, on which plait.compile, the backend and plait.mhc are built."""

import importlib.metadata
import re

import pytest
import torch

import plait
from plait import _native

pytestmark = pytest.mark.sanitize

SCALE = "fn scale(x: f32[B, C], w: f32[C], k = 2) -> (y: f32[B, C]) { y[b, c] = k * w[c] + x[b, c] }"


@pytest.fixture(scope="module")
def module():
    return _native.Module(SCALE, constants={"k": 3}, gradients=True, shapes={"x": (1, 4), "w": (4,)})


def test_a_module_describes_itself(module):
    assert module.entry == "scale" and module.size_names == ("B",)
    assert [each.name for each in module.arguments] == ["x", "w", "y", "d_y", "d_x", "d_w"]
    assert module.arguments[2] == ("y", "f32", 2, "output", 0, 1, "f32[B, 4]", "array", 0, False)
    assert module.sizes([(5, 4), (4,)]) == (5,)
    assert module.shapes({"x": (5, 4), "w": (4,)}) == ((5, 4), (4,), (5, 4), (5, 4), (5, 4), (4,))
    assert "scale" in module.ir() and "scale" in module.explanation() and "scale.h" in module.files()


def test_both_functions_run(module):
    x, w, y = torch.randn(5, 4), torch.randn(4, requires_grad=True), torch.empty(5, 4)
    assert module.bind(_native.FORWARD)(1, x, w, y, None, None, None) is None
    torch.testing.assert_close(y, 3 * w + x)
    d_x, d_w = torch.empty(5, 4), torch.empty(4)
    x_or_shape = x if module.arguments[0].read_by >> _native.BACKWARD else x.shape
    assert module.bind(_native.BACKWARD)(1, x_or_shape, w, None, y, d_x, d_w) is None
    torch.testing.assert_close((d_x, d_w), (y, 3 * y.sum(0)))


@pytest.mark.parametrize("leading", [(), (5,), (2, 0), (2, 1, 3)])
def test_leading_axes_may_be_merged(module, leading):
    x, w, y = torch.randn(*leading, 4), torch.randn(4), torch.empty(*leading, 4)
    assert module.bind(_native.FORWARD, merge_leading=True)(1, x, w, y, None, None, None) is None
    torch.testing.assert_close(y, 3 * w + x)


def test_an_order_permutes_the_axes(module):
    call = module.bind(_native.FORWARD, [(1, 0), None, None, None, None, None])
    x, w, y = torch.randn(5, 4), torch.randn(4), torch.empty(5, 4)
    assert call(1, x.T, w, y, None, None, None) is None
    torch.testing.assert_close(y, 3 * w + x)
    assert call(1, x.T.contiguous(), w, y, None, None, None) == 0
    for order in [(0, 0), (0,), (-1, 0)]:
        with pytest.raises(plait.UsageError, match="no order of the axes of 'x'"):
            module.bind(_native.FORWARD, [order, None, None, None, None, None])


def test_an_order_may_leave_out_axes_of_length_one(module):
    call = module.bind(_native.FORWARD, [(2, 0), (9,), None, None, None, None])
    x, w, y = torch.randn(5, 4), torch.randn(4), torch.empty(5, 4)
    assert call(1, x.T[:, None], w.view(*[1] * 9, 4), y, None, None, None) is None
    torch.testing.assert_close(y, 3 * w + x)
    for wrong in (torch.ones(4, 2, 5), x):
        with pytest.raises(plait.InputError, match="'x' has other axes than its order"):
            call(1, wrong, w, y, None, None, None)


@pytest.mark.parametrize(
    "w",
    [
        torch.ones(8)[::2],
        torch.ones(1).expand(4),
        torch.ones(4)._neg_view(),
        torch._efficientzerotensor(4),
        torch.frombuffer(bytearray(17), dtype=torch.float32, offset=1),
    ],
    ids=["strided", "broadcast", "negated", "lazy zeros", "misaligned"],
)
def test_an_array_that_needs_a_copy_is_named_and_nothing_runs(module, w):
    call, y = module.bind(_native.FORWARD), torch.full((2, 4), 7.0)
    assert call(1, torch.ones(2, 4), w, y, None, None, None) == 1
    assert y.eq(7).all()
    assert call(1, torch.ones(2, 4), torch.empty(4).copy_(w), y, None, None, None) is None
    torch.testing.assert_close(y[0], 3 * w + 1)


def test_a_frozen_parameter_has_no_gradient():
    module = _native.Module(SCALE, gradients=True, frozen=("x",), target="interp")
    assert [each.name for each in module.arguments] == ["x", "w", "y", "d_y", "d_w"]
    with pytest.raises(plait.UsageError, match="no parameter 'y' to freeze"):
        _native.Module(SCALE, gradients=True, frozen=("y",), target="interp")


LOOP = """fn f(x: f32[B, 4], w: f32[4], start: f32[B, 4]) -> (y: f32[B, 4]) {
    y = start
    repeat 3 { y = tanh(y * w + x) }
}"""
LAYER = """import mhc
fn f(x: f32[B, 2, 4], phi: f32[8, 8], alpha: f32[3], bias: f32[8], w: f32[4]) -> (y: f32[B, 2, 4]) {
    y = mhc_layer(x, phi, alpha, bias, w)
}"""


@pytest.mark.parametrize("text", [LOOP, LAYER], ids=["loop", "layer"])
def test_freezing_the_others_leaves_a_gradient_as_it_was(text):
    parameters = [each for each in _native.declare(text, None, None, {"B": 3}).arguments if each.read_by]
    names = [each.name for each in parameters]

    def run(frozen):
        module = _native.Module(text, constants={"B": 3}, gradients=True, frozen=frozen, target="interp")
        arrays = {}
        for each in module.arguments:
            torch.manual_seed(sum(each.name.encode()))
            shape = [int(extent) for extent in re.findall(r"\b\d+", each.declaration)]
            arrays[each.name] = torch.randn(shape).to(torch.bool if each.dtype == "bool" else torch.float)
        for function in (_native.FORWARD, _native.BACKWARD):
            assert module.bind(function)(1, *arrays.values()) is None
        return arrays

    whole = run(())
    for name in names:
        alone = run(tuple(other for other in names if other != name))
        torch.testing.assert_close(alone[f"d_{name}"], whole[f"d_{name}"])


def test_many_arguments():
    parameters = ", ".join(f"x{k}: i32[N]" for k in range(40))
    total = " + ".join(f"x{k}" for k in range(40))
    module = _native.Module(f"fn f({parameters}) -> (y: i32[N]) {{ y = {total} }}", target="interp")
    arrays = [torch.full((3,), k, dtype=torch.int32) for k in range(41)]
    assert module.bind(_native.FORWARD)(1, *arrays) is None
    assert arrays[40].tolist() == [780] * 3


def test_tensors_without_the_exchange_api_go_through_a_capsule(module):
    class Older(torch.Tensor):
        __dlpack_c_exchange_api__ = None

    x, w, y = torch.randn(6, 4, requires_grad=True)[1:], torch.randn(4), torch.empty(5, 4)
    call = module.bind(_native.FORWARD)
    assert call(1, *(each.as_subclass(Older) for each in (x, w, y)), None, None, None) is None
    torch.testing.assert_close(y, 3 * w + x)
    assert call(1, x, torch.ones(8)[::2].as_subclass(Older), y, None, None, None) == 1


def test_bad_calls_are_refused(module):
    call, x, w = module.bind(_native.FORWARD), torch.ones(2, 4), torch.ones(4)
    freed = torch.ones(5)[1:]
    freed.untyped_storage().resize_(0)
    for bad, message in [
        (None, "'w', a <class 'NoneType'>, is not an array"),
        (w.to("meta"), "'w', .* is not an array with elements"),
        (freed, "'w' has no memory"),
        (w.double(), "'w' has type f64, but f32"),
        (w.cfloat(), "'w' has a type of element that Plait lacks"),
        (torch.ones([1] * 9), "more than 8 axes"),
        (torch.ones(5), r"'w' has shape \[5\]"),
    ]:
        with pytest.raises(plait.InputError, match=message):
            call(1, x, bad, torch.empty(2, 4), None, None, None)
    with pytest.raises(plait.UsageError, match="overlaps"):
        call(1, x, w, x, None, None, None)
    with pytest.raises(TypeError, match="6 arrays"):
        call(1, x, w)


def test_the_backend_is_an_entry_point():
    found = importlib.metadata.distribution("plait").entry_points
    assert ("torch_dynamo_backends", "plait") in {(each.group, each.name) for each in found}
