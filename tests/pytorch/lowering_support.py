"""Runs a PyTorch function as one Plait function, with nothing to fall back on, against eager mode."""

import operator

import sympy
import torch
from torch._dispatch.python import enable_python_dispatcher
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.node import map_aggregate
from torch.utils._python_dispatch import TorchDispatchMode

from plait import _native
from plait._lowering import Source, decompositions, memory_order, refusal
from plait._lowering.rules import rule_name


class RefusedError(Exception):
    pass


def trace(function, inputs, dynamic=False):
    """The functional aten graph, as AOTAutograd gives it."""

    def traced(callee):
        mode = "symbolic" if dynamic else "fake"
        with enable_python_dispatcher():
            return make_fx(callee, decompositions(), mode, _allow_non_fake_inputs=True)(*inputs)

    module = traced(function)
    if any(
        getattr(getattr(node.target, "_schema", None), "is_mutable", False) for node in module.graph.nodes
    ):
        module = traced(torch.func.functionalize(module))
    module.graph.eliminate_dead_code()
    return module


class Recorder(TorchDispatchMode):
    """Builds the graph from a run in eager mode, at a tenth of the cost of tracing."""

    def __init__(self, inputs):
        super().__init__()
        self.graph, self.nodes, self.is_functional = torch.fx.Graph(), {}, True
        for tensor in inputs:
            self.note(self.graph.placeholder("input"), tensor)

    def note(self, node, value):
        node.meta["val"], self.nodes[id(value)] = value, node
        for at, item in enumerate(value if isinstance(value, (tuple, list)) else ()):
            self.note(self.graph.call_function(operator.getitem, (node, at)), item)

    def node_of(self, value):
        if not isinstance(value, torch.Tensor):
            return value
        self.is_functional &= id(value) in self.nodes
        return self.nodes.get(id(value))

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if operation in decompositions():
            with self:
                result = decompositions()[operation](*args, **kwargs)
            if result is not NotImplemented:
                return result
        self.is_functional &= not operation._schema.is_mutable
        result = operation(*args, **kwargs)
        self.note(self.graph.call_function(operation, *map_aggregate((args, kwargs), self.node_of)), result)
        return result


def record(function, inputs):
    """As `trace`, on which it falls back where the run is not made of functional operations with rules."""
    with Recorder(inputs) as recorder:
        results = function(*inputs)
    recorder.graph.output([recorder.node_of(each) for each in results])
    calls = [
        node
        for node in recorder.graph.nodes
        if node.op == "call_function" and node.target is not operator.getitem
    ]
    return (
        recorder
        if recorder.is_functional and all(rule_name(node.target) for node in calls)
        else trace(function, inputs)
    )


def gives_tensors(node):
    return isinstance(node.meta.get("val"), (torch.Tensor, tuple, list))


def translate(module):
    source = Source()
    for node in filter(gives_tensors, module.graph.nodes):
        if node.op in ("placeholder", "get_attr"):
            strides = node.meta["val"].stride()
            source.input(node, repeated=[axis for axis, stride in enumerate(strides) if str(stride) == "0"])
        elif node.op == "call_function":
            if why := refusal(node):
                raise RefusedError(node.target, why)
            source.add(node)
    for node in results_of(module):
        source.output(node)
    return source.finish()


def results_of(module):
    return torch.utils._pytree.tree_leaves(module.graph.output_node().args)


def run(module, inputs, target="interp"):
    """Sizes and scalars are worked out from the inputs, which may differ from those that were traced."""
    text, parameters = translate(module)
    given = dict(zip(module.graph.find_nodes(op="placeholder"), inputs))
    symbols = {}
    for node, value in given.items():
        fake = node.meta["val"]
        pairs = zip(fake.shape, value.shape) if isinstance(value, torch.Tensor) else [(fake, value)]
        symbols.update({size.node.expr: number for size, number in pairs if hasattr(size, "node")})

    def number(size):
        size = size.node.expr if hasattr(size, "node") else size
        return size.subs(symbols) if isinstance(size, sympy.Basic) else size

    def argument(parameter):
        node = parameter.node
        if parameter.kind == "size":
            return torch.empty(int(number(parameter.size)), 0, dtype=parameter.dtype)
        fake = node.meta["val"]
        if parameter.kind == "scalar":
            convert = float if parameter.dtype.is_floating_point else int
            return torch.tensor(convert(number(fake)), dtype=parameter.dtype)
        if parameter.kind == "output":
            shape = [int(number(size)) for size in fake.shape]
            return torch.empty_permuted(shape, memory_order(fake), dtype=fake.dtype)
        tensor = (given[node] if node in given else getattr(module, node.target)).detach()
        tensor = tensor[tuple(slice(None if axis in parameter.order else 1) for axis in range(tensor.dim()))]
        return torch.empty_permuted(tensor.shape, memory_order(fake), dtype=tensor.dtype).copy_(tensor)

    arguments = [argument(parameter) for parameter in parameters]
    orders = [None if parameter.kind == "size" else parameter.order for parameter in parameters]
    assert _native.Module(text, target=target).bind(0, orders)(1, *arguments) is None
    return [tensor for tensor, parameter in zip(arguments, parameters) if parameter.kind == "output"]


def flat(function):
    return lambda *inputs: [
        each for each in torch.utils._pytree.tree_leaves(function(*inputs)) if each is not None
    ]


def with_gradients(function):
    """Also gives the gradient of each float input, for cotangents that differ from element to element."""

    def both(*inputs):
        inputs = [each.detach().requires_grad_(each.is_floating_point()) for each in inputs]
        results = flat(function)(*inputs)
        wanted = [each for each in results if each.requires_grad]
        seeds = [
            (torch.arange(each.numel()) % 7 * 0.25 - 0.625).view(each.shape).to(each.dtype) for each in wanted
        ]
        leaves = [each for each in inputs if each.requires_grad]
        gradients = torch.autograd.grad(wanted, leaves, seeds, allow_unused=True) if wanted else []
        return [each.detach() for each in results] + [each for each in gradients if each is not None]

    return both


def assert_same(got, want, exact=False, **tolerances):
    """If exact, the signs of zeros count too."""
    assert len(got) == len(want)
    for mine, theirs in zip(got, want):
        torch.testing.assert_close(
            mine, theirs, equal_nan=True, **({"rtol": 0, "atol": 0} if exact else tolerances)
        )
        if exact and theirs.is_floating_point():
            assert torch.equal(mine.signbit() & (mine == 0), theirs.signbit() & (theirs == 0)), (
                "signs of zeros"
            )


def check(function, *inputs, target="interp", tracer=trace, **comparison):
    function = flat(function)
    assert_same(run(tracer(function, inputs), inputs, target), function(*inputs), **comparison)
