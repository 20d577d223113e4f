"""What the tests of the torch.compile backend share."""

import pytest
import torch
from torch.utils._pytree import tree_leaves, tree_map_only


@pytest.fixture(autouse=True)
def fresh_dynamo():
    """Past its limit of recompilations dynamo would run eagerly, and every comparison would pass."""
    torch._dynamo.reset()
    torch.manual_seed(0)
    with torch._dynamo.config.patch(fail_on_recompile_limit_hit=True):
        yield
    torch._dynamo.reset()


def compiled(function, *, dynamic=None, fullgraph=True, **options):
    """In strict mode, and with no graph breaks, unless told otherwise."""
    options = {"strict": True, **options}
    return torch.compile(function, backend="plait", dynamic=dynamic, fullgraph=fullgraph, options=options)


def twin(tensor):
    """A copy of the whole storage, with the same strides and offset."""
    storage = tensor.untyped_storage().clone()
    copy = torch.empty(0, dtype=tensor.dtype).set_(
        storage, tensor.storage_offset(), tensor.shape, tensor.stride()
    )
    return copy.data.requires_grad_(tensor.requires_grad)


def significant_strides(tensor):
    return [stride for size, stride in zip(tensor.shape, tensor.stride()) if size > 1 and tensor.numel()]


def sharing(tensors):
    """For each tensor, the first that has its storage."""
    storages = [each.untyped_storage()._cdata for each in tensors]
    return [storages.index(storage) for storage in storages]


def tensors_in(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def assert_like_eager(function, candidate, *args, **tolerance):
    """Compares results, their strides and aliasing, what is left in the arguments, and gradients."""
    outcomes = []
    for run in (candidate, function):
        inputs = tree_map_only(torch.Tensor, twin, args)
        torch.manual_seed(1)
        results = run(*inputs)
        outcomes.append((results, inputs, gradients(results, inputs)))
    got, want = outcomes
    torch.testing.assert_close(got, want, equal_nan=True, **tolerance)
    got, want = (tensors_in((inputs, results)) for results, inputs, _ in outcomes)
    for number, (ours, theirs) in enumerate(zip(got, want)):
        assert significant_strides(ours) == significant_strides(theirs), (
            number,
            ours.stride(),
            theirs.stride(),
        )
    assert sharing(got) == sharing(want), (sharing(got), sharing(want))


def gradients(results, inputs):
    results = [each for each in tensors_in(results) if each.requires_grad]
    inputs = [each for each in tensors_in(inputs) if each.requires_grad and each.is_leaf]
    if not results:
        return None
    generator = torch.Generator().manual_seed(2)
    seeds = [torch.randn(each.shape, generator=generator).to(each.dtype) for each in results]
    return torch.autograd.grad(results, inputs, seeds, materialize_grads=True)
