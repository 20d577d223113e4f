"""Cuts AOTAutograd's joint graph into forward and backward, which decides what is saved between them."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import torch._functorch.config
import torch._inductor.config
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch._guards import detect_fake_mode
from torch._prims.rng_prims import run_with_rng_state
from torch.fx import GraphModule, Node, map_arg


@contextlib.contextmanager
def tracing_settings(lazy_backward: bool) -> Iterator[None]:
    settings = {
        "force_non_lazy_backward_lowering": not lazy_backward,
        # Regions read through views for free, and read a dense base faster than a view of it that has gaps.
        "recompute_views": True,
        # Plait merges equal values itself, and PyTorch's pass would import most of Inductor.
        "cse": False,
    }
    # FX asks Inductor's setting whether a draw of random numbers that nothing reads has to stay.
    with torch._functorch.config.patch(settings), torch._inductor.config.patch(fallback_random=True):
        yield


def partition(joint: GraphModule, inputs: Any, **options: Any) -> tuple[GraphModule, GraphModule]:
    _see_through_detaches(joint)
    forward, backward = min_cut_rematerialization_partition(joint, inputs, **options)
    # Each half now holds every draw that it is able to make, but only its own may advance the generator.
    forward.graph.eliminate_dead_code(lambda node: node.is_impure(impure_random=not _is_backward(node)))
    backward.graph.eliminate_dead_code(lambda node: node.is_impure(impure_random=_is_backward(node)))
    _describe_repeated_draws(backward)
    forward.recompile()
    backward.recompile()
    return forward, backward


def _see_through_detaches(joint: GraphModule) -> None:
    """Autograd detaches each result that it keeps, and the partitioner would never recompute past that."""
    for node in joint.graph.find_nodes(op="call_function", target=torch.ops.aten.detach.default):
        if not any(user.op == "output" for user in node.users):
            node.target = torch.ops.aten.alias.default


def _describe_repeated_draws(backward: GraphModule) -> None:
    """The partitioner gives no fake value to the nodes with which a checkpoint repeats its draws."""
    for node in backward.graph.find_nodes(op="call_function", target=run_with_rng_state):
        args, kwargs = map_arg((node.args[2:], node.kwargs), lambda operand: operand.meta["val"])
        with detect_fake_mode():
            node.meta["val"] = node.args[1](*args, **kwargs)


def _is_backward(node: Node) -> bool:
    return node.meta.get("partitioner_tag") in ("is_backward", "must_be_in_backward")
