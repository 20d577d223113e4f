"""The backend's interface: options, strict mode, explain(), the files that it keeps, and its regions."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import torch.nn.functional as F  # noqa: N812
from backend_support import assert_like_eager, compiled, fresh_dynamo  # noqa: F401
from torch.testing._internal.two_tensor import TwoTensor

import plait
from plait._backend import region, schedule


def gated(x, w):
    return F.silu(F.rms_norm(x, x.shape[-1:], w))


def ordered(x):
    return (x * 2).sort().values + 1


@torch.library.custom_op("backend_tests::opaque", mutates_args=())
def opaque(x: torch.Tensor) -> torch.Tensor:
    """An operation that PyTorch must run. It notes which of its earlier arguments are still alive."""
    alive.append([storage() is not None for storage in seen])
    seen.append(weakref.ref(x.untyped_storage()))
    return x + 1


seen, alive = [], []
opaque.register_fake(torch.empty_like)
opaque.register_autograd(lambda _, gradient: gradient)


class OpaqueGradient(torch.autograd.Function):
    @staticmethod
    def forward(_, x):
        return x * 2

    @staticmethod
    def backward(_, gradient):
        return opaque(gradient)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"options": {"strcit": True}}, "no option 'strcit'; its options are strict, debug, target"),
        ({"options": {"strict": "no"}}, "True or False"),
        ({"options": {"target": "cuda"}}, "one of cpu, c, interp"),
        ({"options": {"debug": 3}}, "path of a folder"),
        ({"mode": "max-autotune"}, "no mode"),
    ],
)
def test_a_wrong_option_is_an_error(settings, message):
    with pytest.raises(plait.UsageError, match=message):
        torch.compile(torch.sin, backend="plait", **settings)(torch.ones(3))


@pytest.mark.parametrize("fullgraph", [False, True])
def test_strict_mode_names_the_operation_its_types_its_line_and_what_to_try(fullgraph):
    with pytest.raises(plait.UnsupportedOperationError) as caught:
        compiled(ordered, fullgraph=fullgraph)(torch.ones(2, 3))
    error = caught.value
    assert (error.operation, error.types) == ("aten.sort.default", ("float32[2, 3]",))
    assert (error.path, error.line) == ("test_backend.py", ordered.__code__.co_firstlineno + 1)
    for part in "aten.sort.default(float32[2, 3])", "(x * 2).sort()", f"try: {error.advice}":
        assert part in str(error)


@pytest.mark.parametrize("dynamic", [False, True])
def test_strict_mode_covers_the_backward_pass(dynamic):
    y = compiled(lambda x: OpaqueGradient.apply(x), dynamic=dynamic, target="interp")(
        torch.ones(3, requires_grad=True)
    )
    with pytest.raises(plait.UnsupportedOperationError, match=r"opaque.* in the backward pass"):
        y.sum().backward()


def test_strict_mode_allows_what_pytorch_runs_by_design():
    def function(x, w, image):
        return (x @ w).relu(), F.conv2d(image, image).tanh(), torch.rand(3) * 2

    args = torch.randn(256, 256), torch.randn(256, 256), torch.randn(2, 2, 3, 3)
    assert_like_eager(function, compiled(function, target="interp"), *args)
    fallbacks = plait.explain(function, *args).fallbacks
    assert [each.by_design for each in fallbacks] == [True] * 3


@pytest.mark.parametrize(
    ("tensor", "reason"),
    [
        (torch.ones(3, device="meta"), "on meta"),
        (torch.ones(3, dtype=torch.complex64), "complex64"),
        (torch.ones([1] * 9), "9 axes"),
    ],
)
def test_a_tensor_that_plait_cannot_take_is_reported_and_left_to_pytorch(tensor, reason):
    def function(x):
        return x.mul_(2) + 1

    with pytest.raises(plait.UnsupportedOperationError, match=reason):
        compiled(function)(tensor.clone())
    torch.testing.assert_close(compiled(function, strict=False)(tensor.clone()), function(tensor.clone()))


def test_sparse_tensors_and_subclasses_are_not_misread():
    class Tagged(torch.Tensor):
        pass

    def function(x):
        return x * 2

    ones = torch.ones(2, 2)
    candidate = compiled(function, fullgraph=False, target="interp")
    assert candidate(ones.to_sparse()).to_dense().equal(2 * ones)
    assert not plait.explain(function, ones.to_sparse()).regions
    tagged = candidate(ones.as_subclass(Tagged))
    assert type(tagged) is Tagged and tagged.equal(2 * ones)
    pair = candidate(TwoTensor(ones, 3 * ones))
    assert pair.a.equal(2 * ones) and pair.b.equal(6 * ones)
    assert compiled(function, strict=False)(torch.tensor([1j]).conj().imag).tolist() == [-2]


def test_control_flow_and_mutating_custom_operators_run_in_pytorch():
    @torch.library.custom_op("backend_tests::bump", mutates_args=["x"])
    def bump(x: torch.Tensor) -> None:
        x.add_(1)

    def function(x):
        y = torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,)) * 2
        bump(x)
        return x * y

    assert_like_eager(function, compiled(function, strict=False, target="interp"), torch.randn(4))
    assert len(plait.explain(function, torch.randn(4)).fallbacks) == 2


def test_explain_reports_both_passes_and_graph_breaks():
    def function(x, *, power):
        y = ordered(x)
        torch._dynamo.graph_break()
        return y.detach() ** power

    explanation = plait.explain(function, torch.randn(4, requires_grad=True), power=3)
    assert [graph.direction for graph in explanation.graphs] == ["forward", "backward", "forward"]
    forward = explanation.graphs[0]
    assert [each.operations for each in forward.regions] == [("aten.mul.Tensor",), ("aten.add.Tensor",)]
    assert [(each.operation, each.by_design) for each in forward.fallbacks] == [("aten.sort.default", False)]
    assert explanation.compiled == sum(len(each.operations) for each in explanation.regions)
    for part in "unsupported: aten.sort.default(float32[4])", "test_backend.py:", "left part of the function":
        assert part in str(explanation)


def test_a_failure_to_compile_is_raised(monkeypatch, tmp_path):
    monkeypatch.setenv("CC", "false")
    monkeypatch.setenv("PLAIT_CACHE_DIR", str(tmp_path))
    with pytest.raises(plait.PlaitError):
        compiled(lambda x: x * 0.8125, strict=False, fullgraph=False)(torch.ones(3))


def test_the_debug_option_keeps_the_graph_the_ir_and_the_code(tmp_path):
    x, w = torch.randn(3, 8, requires_grad=True), torch.randn(8)
    compiled(gated, debug=tmp_path / "kept")(x, w).sum().backward()
    for folder in tmp_path / "kept/forward_0", tmp_path / "kept/backward_0":
        assert "torch.ops.aten" in (folder / "fx_graph.py").read_text()
        assert "fn region(" in (folder / "region_0.plait").read_text()
        assert "region" in (folder / "region_0.ir").read_text()
        assert "def run(" in (folder / "wrapper.py").read_text()
        assert list((folder / "region_0").glob("*.c"))


def test_a_saved_region_builds_and_runs_without_pytorch(tmp_path, request):
    command = request.getfixturevalue("plait")
    x, w = torch.randn(3, 8), torch.randn(8)
    (saved,) = plait.explain(gated, x, w).regions
    path = tmp_path / "gated.plait"
    saved.save(path)
    for target in "c", "cpu":
        command.ok("build", path, "--target", target, "-o", tmp_path / target)
        assert (tmp_path / target / "CMakeLists.txt").is_file()
        results = command.run(path, {"in0": x.numpy(), "in1": w.numpy()}, target=target)
        torch.testing.assert_close(torch.from_numpy(results["out0"]), gated(x, w))


def test_a_region_goes_on_past_pytorchs_calls_that_it_does_not_need():
    def function(x, y):
        a = x.sin()
        b = opaque(y)
        c = opaque(a * b)
        return c.cos(), (a * b).sum()

    regions = plait.explain(function, torch.randn(3), torch.randn(3)).regions
    assert [len(each.operations) for each in regions] == [4, 1]


def test_a_broadcast_is_computed_where_it_is_read():
    def function(x, y):
        x = x.sin()
        outer = x[:, None] * x
        return (opaque(x + y) * outer).sum()

    args = torch.randn(50), torch.randn(50)
    assert_like_eager(function, compiled(function, strict=False, target="interp"), *args)
    assert not any("50, 50" in each.source.splitlines()[0] for each in plait.explain(function, *args).regions)


def test_values_are_freed_after_their_last_use():
    def function(x):
        for _ in range(3):
            x = opaque(x.sin()[1:])
        return x

    candidate = compiled(function, strict=False, target="interp")
    candidate(torch.randn(9))
    seen.clear(), alive.clear()
    candidate(torch.randn(9))
    assert alive == [[], [False], [False, False]]


def test_equal_regions_share_a_module_that_goes_with_the_last_of_them():
    def function(x):
        x = opaque((x * 0.375).sin())
        x = opaque((x * 0.375).sin())
        return (x * 0.375).sin()

    def kernels():
        return sum("0.375" in text for text, _ in region._kernels)

    assert_like_eager(function, compiled(function, strict=False, target="interp"), torch.randn(4))
    assert kernels() == 1
    torch._dynamo.reset()
    gc.collect()
    assert kernels() == 0


def test_a_long_region_is_cut(monkeypatch):
    def function(x, w):
        old = w * 1
        for _ in range(4):
            variance, mean = torch.var_mean(x, 0)
            x = (x - mean) / variance + w
            w.add_(1)
        return x + old

    monkeypatch.setattr(schedule, "MAX_REGION_NODES", 3)
    args = torch.randn(5, 3, dtype=torch.float64), torch.randn(3, dtype=torch.float64)
    assert_like_eager(function, compiled(function, target="interp"), *args)
    assert len(plait.explain(function, *args).regions) > 5


def test_calls_from_several_threads_and_in_inference_mode():
    candidate, w = compiled(gated), torch.randn(64)
    inputs = list(torch.randn(16, 100, 64))
    candidate(inputs[0], w)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda x: candidate(x, w), inputs))
    torch.testing.assert_close(results, [gated(x, w) for x in inputs])
    with torch.inference_mode():
        torch.testing.assert_close(candidate(inputs[0].clone(), w), results[0])


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_small_update_of_a_large_input_does_not_rewrite_it(dynamic):
    def function(keys, values, counts, log, positions, key):
        before = keys[0, :2].sum()
        keys.index_copy_(1, positions, key * 2)
        values[:, positions] = key + before
        counts[:, 3:5] += key
        log[:, 7] = key[:, 0]
        return (keys * values + counts - log).sum(1)

    args = (
        *torch.randn(4, 2, 300, 16, dtype=torch.float64),
        torch.tensor([1, 9]),
        torch.randn(2, 2, 16).double(),
    )
    assert_like_eager(function, compiled(function, dynamic=dynamic, target="interp"), *args)
    if not dynamic:
        explanation = plait.explain(function, *args)
        assert len(explanation.fallbacks) >= 4
        assert not any("inout" in each.source for each in explanation.regions)


def test_an_update_waits_if_the_old_value_is_read_after_it():
    def function(x, y, z, row):
        x[1] = x[0]
        changed = y.select_scatter(row, 0, 1)
        old = y[1] + changed[1]
        y.copy_(changed)
        z[2] = row
        return old, x.sum(0), z[2], z.clone()

    args = *torch.randn(3, 300, 32, dtype=torch.float64), torch.randn(32, dtype=torch.float64)
    assert_like_eager(function, compiled(function, target="interp"), *args)
