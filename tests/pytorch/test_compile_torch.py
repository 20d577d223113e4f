"""plait.compile on torch tensors: layouts, autograd, threads, and inside torch.compile."""

import os
import subprocess
import sys
import textwrap

import numpy as np
import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close
from torch.testing._internal.two_tensor import TwoTensor
from torch.utils.checkpoint import checkpoint

import plait

LAYER = """
fn layer(x: f64[B, C], rows: i64[M], w: f64[H, C], gain: f64) -> (y: f64[M, H], top: i64[M], size: f64) {
    h[b, k] = sum[c](x[b, c] * w[k, c])
    y[m, k] = gain * tanh(h[rows[m], k])
    top[m] = argmax[k](y[m, k])
    size = sum[b, c](x[b, c] * x[b, c])
}
"""
STEP = "fn step(p: inout f32[N], g: f32[N]) -> (norm: f32) { p = p - 2 * g; norm = sum[i](g[i] * g[i]) }"
layer = plait.compile(LAYER)


def eager_layer(x, rows, w, gain):
    y = gain * torch.tanh((x @ w.T)[rows])
    return y, y.argmax(1), x.square().sum()


def layer_inputs(count=3, requires_grad=True):
    torch.manual_seed(count)
    x, w, gain = (torch.randn(shape, dtype=torch.float64) for shape in [(count, 4), (5, 4), ()])
    x, w, gain = (each.requires_grad_(requires_grad) for each in (x, w, gain))
    return x, torch.randint(count, (count + 4,)), w, gain


def results_and_gradients(function, inputs):
    y, top, size = function(*inputs)
    return y, top, size, torch.autograd.grad(y.sin().sum() + size, [t for t in inputs if is_trained(t)])


def is_trained(value):
    return isinstance(value, torch.Tensor) and value.requires_grad


def assert_like_eager(function, inputs):
    assert_close(results_and_gradients(function, inputs), results_and_gradients(eager_layer, inputs))


@pytest.fixture(autouse=True)
def fresh_dynamo():
    yield
    if "torch._dynamo" in sys.modules:
        torch._dynamo.reset()


# ---- Tensors ----

LAYOUTS = {
    "dense": lambda x: x,
    "transposed": lambda x: x.T.contiguous().T,
    "strided": lambda x: x.repeat_interleave(2, 1)[:, ::2],
    "offset": lambda x: torch.cat([x, x])[2:5],
    "broadcast": lambda x: x[:1].expand(3, 4),
    "negated": lambda x: x._neg_view(),
    "imaginary part of a conjugate": lambda x: torch.complex(x, x).conj().imag,
    "parameter": lambda x: torch.nn.Parameter(x),
    "misaligned": lambda x: torch.frombuffer(bytearray(97), dtype=x.dtype, offset=1).view(3, 4).copy_(x),
}


@pytest.mark.sanitize
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_eager_results_and_gradients(layout):
    x, *rest = layer_inputs()
    assert_like_eager(layer, (LAYOUTS[layout](x), *rest))


def test_empty_tensors():
    x, rows, w, gain = layer_inputs()
    assert_like_eager(layer, (x, rows[:0], w, gain))
    assert_like_eager(layer, (x[:0], rows[:0], w, gain))


def test_every_type_passes_through():
    types = {"bool": torch.bool, "i8": torch.int8, "i16": torch.int16, "i32": torch.int32, "i64": torch.int64}
    types |= {"u8": torch.uint8, "u16": torch.uint16, "u32": torch.uint32, "u64": torch.uint64}
    types |= {"f16": torch.half, "bf16": torch.bfloat16, "f32": torch.float, "f64": torch.double}
    parameters, results = (", ".join(f"{letter}{name}: {name}[N]" for name in types) for letter in "xy")
    body = "\n".join(f"y{name}[i] = x{name}[N - 1 - i]" for name in types)
    reverse = plait.compile(f"fn f({parameters}) -> ({results}) {{ {body} }}")
    got = reverse(*(torch.tensor([0, 1, 100]).to(dtype) for dtype in types.values()))
    assert_close(got, [torch.tensor([100, 1, 0]).to(dtype) for dtype in types.values()], rtol=0, atol=0)


def test_numpy_has_bf16_through_ml_dtypes():
    bfloat16 = pytest.importorskip("ml_dtypes").bfloat16
    add = plait.compile("fn add(a: bf16[N], b: bf16[N], s: bf16) -> (y: bf16[N]) { y = a + b * s }")
    a = np.arange(6).astype(bfloat16)
    y = add(a[::2], a[:3], 0.5)
    assert y.dtype == bfloat16 and y.tolist() == [0, 2.5, 5]
    assert add(a[::2], torch.arange(3).bfloat16(), 0.5).tolist() == [0, 2.5, 5]
    with pytest.raises(plait.InputError, match="'a' has type uint16, but bf16"):
        add(a.view(np.uint16), a, 1)


def test_arrays_and_numbers_may_stand_beside_tensors():
    x, rows, w, _ = layer_inputs()
    wanted = results_and_gradients(eager_layer, (x, rows, w.detach(), 0.1))
    backwards = np.ascontiguousarray(w.detach().numpy()[::-1])[::-1]
    assert_close(results_and_gradients(layer, (x, rows.numpy(), backwards, 0.1)), wanted)


def test_a_wrong_tensor_is_named():
    x, rows, w, gain = layer_inputs(requires_grad=False)
    for bad, message in [
        (w.float(), "'w' has type f32, but f64 is wanted"),
        (w.cdouble().conj(), "'w' has a type of element that Plait lacks"),
        (w.to("meta"), "'w' is on the device meta"),
        (w.to_sparse(), "'w' is sparse"),
        (w[:, :3], r"'w' has shape \[5, 3\]"),
    ]:
        with pytest.raises(plait.InputError, match=message):
            layer(x, rows, bad, gain)


def test_the_default_device_and_inference_mode_change_nothing():
    x, rows, w, _ = layer_inputs()
    with torch.inference_mode():
        wanted = eager_layer(x, rows, w, 2)
        with torch.device("meta"):
            got = layer(x.T.contiguous().T, rows, w, 2)
    assert_close(got, wanted)


def test_inout_tensors_are_written_and_autograd_knows():
    step, g = plait.compile(STEP), torch.arange(4.0)
    for p in (torch.zeros(4, requires_grad=True), torch.zeros(8)[::2].requires_grad_()):
        loss = p.square().sum()
        with pytest.raises(plait.UnsupportedError, match="no_grad"):
            step(p, g)
        with torch.no_grad():
            assert step(p, g) == 14
        assert_close(p, -2 * g)
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            loss.backward()


# ---- Autograd ----


def test_gradients_match_finite_differences():
    """This also passes undefined gradients, and runs each backward twice."""
    assert torch.autograd.gradcheck(lambda *inputs: layer(*inputs)[::2], layer_inputs())


def test_only_what_requires_a_gradient_gets_one():
    x, rows, w, gain = layer_inputs(requires_grad=False)
    assert not any(each.requires_grad for each in layer(x, rows, w, gain))
    y, top, _ = layer(x, rows, w.requires_grad_(), gain)
    assert y.requires_grad and not top.requires_grad
    y.sum().backward()
    assert x.grad is None and gain.grad is None
    assert_close(w.grad, torch.autograd.grad(eager_layer(x, rows, w, gain)[0].sum(), w)[0])


@pytest.mark.parametrize("compiled", [False, True])
def test_what_only_a_frozen_parameter_needs_is_not_kept(compiled):
    times = plait.compile("fn times(x: f32[N], w: f32[N]) -> (y: f32[N]) { y = x * w }")
    times = torch.compile(times, backend="aot_eager", fullgraph=True) if compiled else times
    for trained, frozen in [(0, 1), (1, 0)]:
        inputs = [torch.full((3,), 2.0), torch.full((3,), 5.0)]
        inputs[trained].requires_grad_()
        y = times(*inputs)
        assert [each.tolist() for each in y.grad_fn.saved_tensors] == [inputs[frozen].tolist()]
        y.sum().backward()
        assert_close((inputs[trained].grad, inputs[frozen].grad), (inputs[frozen], None))


def test_inputs_that_backward_does_not_read_are_not_kept():
    add = plait.compile("fn add(a: f32[N], b: f32[N], unused: f32[M]) -> (y: f32[N]) { y = a + 2 * b }")
    a, unused = torch.ones(3, requires_grad=True), torch.ones(2, requires_grad=True)
    y = add(a, a, unused)
    assert not y.grad_fn.saved_tensors
    y.mul_(2).sum().backward()
    assert a.grad.tolist() == [6, 6, 6] and unused.grad.tolist() == [0, 0]


@pytest.mark.parametrize("layout", ["dense", "transposed"])
def test_a_change_to_a_kept_input_is_detected(layout):
    x, *rest = layer_inputs()
    x = LAYOUTS[layout](x * 1)
    y = layer(x, *rest)[0]
    x.add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


def test_calls_keep_their_saved_values_apart():
    first, second = layer_inputs(3), layer_inputs(9)
    pending = layer(*first)
    assert_like_eager(layer, second)
    assert_close(results_and_gradients(lambda *_: pending, first), results_and_gradients(eager_layer, first))


@pytest.mark.parametrize("context", [torch.autograd.graph.save_on_cpu, torch.enable_grad])
def test_checkpoints_and_hooks(context):
    with context():
        assert_like_eager(layer, layer_inputs())
        assert_like_eager(lambda *inputs: checkpoint(layer, *inputs, use_reentrant=False), layer_inputs())


def test_derivatives_that_plait_lacks_are_refused():
    x, *rest = layer_inputs()
    with pytest.raises(plait.UnsupportedError, match="no second derivative"):
        torch.autograd.grad(layer(x, *rest)[2], x, create_graph=True)
    x, *rest = layer_inputs(requires_grad=False)
    with forward_ad.dual_level(), pytest.raises(plait.UnsupportedError, match="forward-mode"):
        layer(forward_ad.make_dual(x, x), *rest)
    for transformed in (torch.func.grad, torch.vmap):
        with pytest.raises(plait.UnsupportedError, match="torch.func"):
            transformed(lambda each: layer(each, *rest)[2])(x)


# ---- Tracing ----


@pytest.mark.parametrize("backend", ["aot_eager", "plait"])
def test_torch_compile_keeps_one_graph_for_all_leading_sizes(backend):
    def model(x, rows, w, gain):
        y, top, size = layer(x + 0, rows, w=w, gain=gain)
        return y * 1, top, size

    compiled = torch.compile(model, backend=backend, fullgraph=True, dynamic=True)
    assert_like_eager(compiled, layer_inputs(7))
    with torch.compiler.set_stance("fail_on_recompile"):
        assert_like_eager(compiled, layer_inputs(9))
        assert_like_eager(compiled, layer_inputs(30))
    x, rows, w, _ = layer_inputs(8)
    with torch.no_grad():
        assert_close(compiled(x, rows, w, 0.25), eager_layer(x, rows, w, 0.25))


def test_torch_compile_follows_formulas_of_sizes():
    join = plait.compile(
        "fn join(a: f32[lambda], b: f32[M], c: f32[2 * K])"
        " -> (y: f32[lambda + M], z: f32[(M + 1) // 2 + K]) {\n"
        "y[i < lambda + M] = select(i < lambda, a[i], b[i - lambda]); z[i < (M + 1) // 2 + K] = i }"
    )
    counter = CompileCounterWithBackend("aot_eager")
    compiled = torch.compile(join, backend=counter, fullgraph=True, dynamic=True)
    for lengths, graphs in [((3, 5, 4), 1), ((6, 8, 4), 1), ((6, 8, 10), 2)]:
        a, b, c = map(torch.randn, lengths)
        assert_close(compiled(a, b, c), (torch.cat([a, b]), torch.arange((len(b) + 1) // 2 + len(c) / 2)))
        assert counter.frame_count == graphs


def test_torch_compile_sees_inout_parameters_change():
    step, p, g = plait.compile(STEP), torch.zeros(4), torch.arange(4.0)
    compiled = torch.compile(lambda p, g: step(p, g) + p, backend="aot_eager", fullgraph=True)
    assert_close((compiled(p, g), p), (14 - 2 * g, -2 * g))


def test_torch_compile_steps_around_numpy_arrays():
    step, p, g = plait.compile(STEP), np.zeros(4, np.float32), np.arange(4, dtype=np.float32)
    assert torch.compile(lambda p, g: step(p, g * 1) + 1, backend="eager")(p, g) == 15
    assert p.tolist() == [0, -2, -4, -6]


TRACERS = {"make_fx": lambda function, inputs: make_fx(function)(*inputs)}
if hasattr(torch.jit, "trace"):
    TRACERS["jit"] = torch.jit.trace


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("trace", TRACERS.values(), ids=TRACERS)
def test_a_trace_holds_the_call_and_not_its_results(trace):
    traced = trace(lambda x, rows, w, gain: layer(x, rows, w, gain), layer_inputs(3, requires_grad=False))
    inputs = layer_inputs(6, requires_grad=False)
    assert_close(traced(*inputs), eager_layer(*inputs))


def test_subclasses_get_the_call_as_one_operator():
    x, rows, w, gain = layer_inputs(requires_grad=False)
    pair = layer(TwoTensor(x, 2 * x), rows, w, gain)[0]
    assert_close((pair.a, pair.b), [eager_layer(each, rows, w, gain)[0] for each in (x, 2 * x)])


def test_torch_compile_tells_functions_of_one_name_apart():
    apply = torch.compile(lambda f, x: f(x), backend="aot_eager", fullgraph=True)
    for by in (2, 3):
        times = plait.compile("fn f(x: f32[B, C], by = 1) -> (y: f32[B, C]) { y = by * x }", by=by)
        for columns in (4, 5):
            assert_close(apply(times, torch.ones(2, columns)), torch.full((2, columns), float(by)))


def test_the_operator_passes_opcheck():
    from plait._function import operators

    torch.library.opcheck(operators._forward, (layer._program.token, list(layer_inputs()), [0, 2, 3]))


# ---- Threads ----


@pytest.mark.parametrize("first", ["torch", "plait"])
def test_plait_and_pytorch_share_their_threads(first):
    """Counts the process's threads: a pool of Plait's own would add to PyTorch's."""
    script = f"""
        import os, signal, numpy as np
        def threads(): return len(os.listdir("/proc/self/task"))
        {"import torch" if first == "torch" else ""}
        import plait
        double = plait.compile("fn double(x: f32[B, C]) -> (y: f32[B, C]) {{ y = 2 * x }}")
        double(np.ones((1, 256), "f4"))
        import torch
        torch.set_num_threads(1)
        x = torch.ones(4096, 256)
        before = threads()
        double(x)
        assert threads() == before
        torch.set_num_threads(3)
        before = threads()
        y = double(x)
        assert threads() == before + 2, "Plait does not follow torch.set_num_threads"
        assert (y + x == 3).all()
        assert threads() == before + 2, "PyTorch has a pool of its own"
        if not (child := os.fork()):
            signal.alarm(100)
            os._exit(int((double(x).numpy() != 2).any()))
        assert os.waitpid(child, 0)[1] == 0
    """
    environment = {**os.environ, "OMP_WAIT_POLICY": "passive", "MKL_DYNAMIC": "false"}
    subprocess.run([sys.executable, "-c", textwrap.dedent(script)], env=environment, timeout=300, check=True)
