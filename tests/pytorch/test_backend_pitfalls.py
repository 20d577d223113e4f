"""Mistakes that compilers make with aliasing, strides, empty tensors, dynamic shapes and large sizes."""

import os
import warnings

import numpy
import pytest
import torch
import torch.nn.functional as F  # noqa: N812
from backend_support import assert_like_eager, compiled, fresh_dynamo  # noqa: F401

import plait


def doubles_first(x, y):
    x.mul_(2)
    return x + y


def mutates_both(x, y):
    x.add_(1)
    y.mul_(3)
    return x - y


OVERLAPS = {
    "apart": lambda v: (v[:4], v[4:]),
    "shifted": lambda v: (v[:4], v[2:6]),
    "shifted back": lambda v: (v[1:5], v[:4]),
    "one element": lambda v: (v[:4], v[3:7]),
    "equal views": lambda v: (v[:4], v[:4]),
    "one tensor": lambda v: (v[:4],) * 2,
    "interleaved": lambda v: (v[::2], v[1::2]),
    "two storages": lambda v: (torch.from_numpy(v.numpy()[:4]), torch.from_numpy(v.numpy()[2:6])),
}


@pytest.mark.filterwarnings("ignore:plait. a mutated input overlaps")
@pytest.mark.parametrize("function", [doubles_first, mutates_both])
@pytest.mark.parametrize("first", ["apart", "shifted"])
def test_overlapping_inputs_follow_eager_mode_whichever_call_came_first(function, first):
    candidate = compiled(function, dynamic=False)
    for name in [first, *OVERLAPS]:
        got, want = torch.arange(8.0), torch.arange(8.0)
        assert candidate(*OVERLAPS[name](got)).tolist() == function(*OVERLAPS[name](want)).tolist(), name
        assert got.tolist() == want.tolist(), name


def test_only_a_call_with_overlapping_inputs_is_left_to_pytorch_and_it_says_so():
    candidate, ones = compiled(doubles_first), torch.ones(8)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "plait")
        assert candidate(ones[:4], ones[4:]).tolist() == [3, 3, 3, 3]
    ones = torch.ones(6)
    with pytest.warns(UserWarning, match="overlaps another input"):
        assert candidate(ones[:4], ones[2:]).tolist() == [4, 4, 3, 3]
    assert any("overlaps" in note for note in plait.explain(doubles_first, ones[:4], ones[2:]).notes)


@pytest.mark.parametrize("dynamic", [False, True])
def test_gradients_pass_through_mutated_slices_of_one_tensor(dynamic):
    def outer(inner):
        def run(leaf):
            both = leaf * 1
            return inner(both[:4], both[4:]), both

        return run

    candidate = compiled(mutates_both, dynamic=dynamic, target="interp")
    assert_like_eager(outer(mutates_both), outer(candidate), torch.randn(8, requires_grad=True))


@pytest.mark.parametrize(("dynamic", "first_row"), [(False, 0), (True, 1)])
def test_the_backward_pass_sees_the_old_values_of_mutated_inputs(dynamic, first_row):
    def inner(state, hidden, tracked, weight):
        result = (state + 1).sin() * weight + (hidden.t() * 2).cos().t()
        state.add_(1)
        with torch.no_grad():
            hidden.mul_(3)
        return result + tracked.mul_(weight)

    def outer(function):
        def run(state, leaf, weight):
            return function(*(each[first_row:, first_row:] for each in (state, leaf * 2, leaf * 3)), weight)

        return run

    leaves = torch.randn(5, 7, requires_grad=True), torch.randn(7 - first_row, requires_grad=True)
    candidate = compiled(inner, dynamic=dynamic, target="interp")
    assert_like_eager(outer(inner), outer(candidate), torch.randn(5, 7), *leaves)


def test_the_backward_pass_sees_the_old_storage_of_an_input():
    def step(x, state):
        result = (x + state).sin()
        state.data = x.detach() * 2
        return result

    def twice(function):
        return lambda x, state: function(function(x, state), state)

    candidate = compiled(step, fullgraph=False, target="interp")
    assert_like_eager(twice(step), twice(candidate), torch.randn(5, requires_grad=True), torch.randn(5))


def test_both_passes_may_write_one_input():
    class Counted(torch.autograd.Function):
        @staticmethod
        def forward(context, x, count):
            context.count = count.add_(1)
            return x * 2

        @staticmethod
        def backward(context, grad):
            context.count.add_(10)
            return grad * 2, None

    def function(x, count):
        return Counted.apply(x, count)

    candidate = compiled(function, target="interp")
    assert_like_eager(function, candidate, torch.randn(4, requires_grad=True), torch.zeros(3))


def test_an_input_that_is_also_an_output_is_read_before_it_is_written():
    def function(a, b, c, d, e, f):
        new = a + 1
        a.copy_(new)
        b.copy_(b.t() * 1)
        c[1:] = c[:-1] * 2
        old = d.clone()
        d.copy_(e)
        e.copy_(old)
        f -= f.mean(0) * f[0, 0]
        return a * 2, new, a, b[0], old

    assert_like_eager(function, compiled(function), *torch.randn(6, 40, 40).unbind())


def test_an_input_is_not_overwritten_before_pytorch_has_read_it():
    def function(x):
        doubled = x * 2
        ordered = (x.t() + 0 * doubled.sort().values).sort().values + x.sort(0).values
        x.copy_(doubled)
        return ordered

    assert_like_eager(function, compiled(function, strict=False, target="interp"), torch.randn(5, 5))


def test_mutation_reaches_inputs_with_any_strides_and_bumps_their_version():
    def function(*tensors):
        for each in tensors:
            each.mul_(2).add_(1)

    tensors = [torch.randn(6, 5).t(), torch.randn(6, 9)[:, 1:6], torch.randn(()), torch.randn(9)[::2]]
    candidate = compiled(function)
    assert_like_eager(function, candidate, *tensors)
    candidate(*tensors)
    assert all(each._version > 0 for each in tensors)


@pytest.mark.parametrize("differentiable", [False, True])
def test_a_view_of_a_mutated_slice_is_returned_at_its_offset(differentiable):
    def inner(x):
        part = x[1 : x.shape[0] - 1]
        part.mul_(0.5)
        return part, x.t()[: x.shape[1] - 1]

    def outer(function):
        return lambda leaf: function((leaf * 1)[2:, 1:])

    leaf = torch.randn(8, 7, requires_grad=differentiable)
    assert_like_eager(outer(inner), outer(compiled(inner, dynamic=True, target="interp")), leaf)


def test_misaligned_tensors_are_read_and_written():
    def misaligned():
        return torch.frombuffer(bytearray(17), dtype=torch.float32, offset=1).copy_(torch.arange(4.0))

    x, y = misaligned(), misaligned()
    assert compiled(doubles_first)(x, y).tolist() == [0, 3, 6, 9]
    assert x.tolist() == [0, 2, 4, 6]


@pytest.mark.parametrize("dynamic", [False, True])
def test_results_have_the_strides_of_eager_mode(dynamic):
    def function(t, c, image):
        binary = torch.floor_divide, torch.copysign, torch.add, torch.atan2, torch.remainder, torch.heaviside
        binary += torch.xlogy, torch.logaddexp, torch.logaddexp2
        results = [each(a, b) for each in binary for a, b in [(t, c), (c, t), (t[:, :1], t)]]
        results += [t.clone(), t.double(), t.contiguous(), t > 0, torch.ones_like(t), t.flip(0), 2**t]
        results += [t.log_softmax(1).view(-1), F.logsigmoid(t), torch.floor_divide(t, c) + 1]
        results += [t.log_softmax(0), t.softmax(1), F.layer_norm(t, t.shape[1:]), F.glu(t), t.tril()]
        results += [torch.cat([image, image], 1), F.pad(image, (1, 1)), image.mean(0), F.group_norm(image, 1)]
        return results

    image = torch.randn(2, 4, 3, 5).contiguous(memory_format=torch.channels_last)
    candidate = compiled(function, dynamic=dynamic, target="interp")
    assert_like_eager(function, candidate, torch.randn(6, 5).t(), torch.randn(5, 6), image)


def test_views_of_inputs_and_of_results_alias_them():
    def function(x):
        y = x.exp()
        return x[1:], x.t(), y, y[0], y.view(-1), y.expand(2, 3, 4), y.view(torch.int32), y + 0, y.clone()

    for differentiable in False, True:
        x = torch.randn(3, 4, requires_grad=differentiable)
        assert_like_eager(function, compiled(function, target="interp"), x)


@pytest.mark.parametrize("shape", [(0, 3), (3, 0), (0, 0)])
def test_empty_tensors(shape):
    def function(x, w):
        results = [x * w, x.sum(0), x.sum(), x.mean(1), x.prod(0), x.softmax(1), x @ x.t(), x.t() @ x]
        results += [torch.cat([x, x]), x.flip(0), (x > 0).all(1), x.cumsum(0), x.clone().add_(1)]
        if x.shape[1]:
            results += [x.argmin(1).view(0, 3), x.amax(1), F.layer_norm(x, (3,), w)]
        return results

    x, w = torch.randn(shape, requires_grad=True), torch.randn(shape[1], requires_grad=True)
    assert_like_eager(function, compiled(function), x, w)


def test_one_graph_serves_later_shapes():
    def function(x, count, w):
        rows = x.shape[0]
        y = F.layer_norm(x, x.shape[1:], w)[1 : rows // 2 + 1] / count
        return y.reshape(-1) * rows, torch.arange(count) - count, x.new_ones(count + rows, 2), rows + count

    candidate = compiled(function, dynamic=True)
    for at, (rows, columns, count) in enumerate([(6, 5, 3), (9, 40, 7), (300, 17, 2), (4, 4, 4)]):
        x, w = torch.randn(rows, columns, requires_grad=True), torch.randn(columns, requires_grad=True)
        with torch.compiler.set_stance("fail_on_recompile" if at else "default"):
            assert_like_eager(function, candidate, x, count, w, atol=1e-3, rtol=1e-4)


def test_numbers_and_shapes_that_change_between_calls():
    def function(x, shift, scale):
        return (x + shift) * scale, x.sum(-1)

    candidate = compiled(function, target="interp")
    for rows, shift, scale in [(3, 2, 0.5), (4, -7, 0.25), (5, 2**40, -3.0), (1, 0, 1.5), (0, 1, 2.5)]:
        assert_like_eager(function, candidate, torch.randn(rows, 3, dtype=torch.float64), shift, scale)


def test_sizes_that_depend_on_data():
    def function(x):
        kept = x[x > 0]
        return (kept * 2).sum() + x * kept.shape[0] + x.max().item()

    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True, capture_scalar_outputs=True):
        candidate = compiled(function, strict=False, target="interp")
        for x in torch.randn(9), torch.randn(9), -torch.ones(9):
            assert_like_eager(function, candidate, x)


@pytest.mark.parametrize("error", [IndexError, RuntimeError, plait.InputError])
def test_a_stray_index_is_an_error_that_names_its_line(error):
    def function(table, indices):
        return F.embedding(indices, table) * 2

    with pytest.raises(error, match=r"(?s)out of range.*F\.embedding\(indices, table\)"):
        compiled(function)(torch.randn(4, 3), torch.tensor([1, 4]))


def needs_gigabytes(amount):
    free = os.sysconf("SC_AVPHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return pytest.mark.skipif(free < amount * 2**30, reason=f"needs {amount} GiB of free memory")


def lazy_zeros(rows, columns):
    """Pages that are never written take no memory."""
    return torch.from_numpy(numpy.zeros((rows, columns), numpy.uint8))


@needs_gigabytes(4)
def test_every_row_is_right_past_two_to_the_31_elements():
    def normalise(x):
        return (x * torch.rsqrt(x.float().square().mean(-1, keepdim=True) + 1) * 50).to(torch.uint8)

    x = lazy_zeros(4194305, 512)
    rows = [0, 2097152, 4194303, 4194304]
    x[rows] = torch.randint(256, (4, 512), dtype=torch.uint8)
    torch._dynamo.mark_dynamic(x, 0)
    y = compiled(normalise)(x)
    torch.testing.assert_close(y[rows], normalise(x[rows]), atol=1, rtol=0)
    assert y.view(torch.int64).count_nonzero() == y[rows].view(torch.int64).count_nonzero()


@needs_gigabytes(1)
def test_offsets_that_overflow_only_when_slices_are_fused():
    def function(a, b, whole):
        return torch.cat([a[-3:], b[-2:], a[-1:, :]]) + 1, whole.t()[:, -2:] + 1, whole[torch.tensor([-1])]

    tensors = [lazy_zeros(rows, 1024) for rows in (2**21 - 1, 2**21 - 1, 2**22 + 5)]
    for each in tensors:
        each[-3:] = torch.randint(256, (3, 1024), dtype=torch.uint8)
    torch.testing.assert_close(compiled(function)(*tensors), function(*tensors))
