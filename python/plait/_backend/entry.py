"""The backend that dynamo calls, and explain(). Both take dynamo's graph through AOTAutograd."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._dynamo.exc import ShortenTraceback
from torch._guards import TracingContext
from torch.fx import GraphModule

from ..errors import PlaitError
from .graph import compile_graph
from .options import Options, read_options
from .overlap import guard_overlap, separated, warn
from .partition import partition, tracing_settings
from .report import Explanation
from .returned_views import return_views_of_inputs
from .saved_inputs import save_old_values, written_inputs
from .strides import decompositions_with_eager_strides


def backend(
    module: GraphModule,
    inputs: Sequence[Any],
    *,
    options: Mapping[str, object] | None = None,
    mode: str | None = None,
) -> Callable[..., Any]:
    """What torch.compile(backend="plait") calls for each graph that it captures."""
    with _past_dynamo():
        return _Compilation(read_options(options, mode), None).compile(module, inputs)


def explain(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Explanation:
    """Compiles `function` as torch.compile(backend="plait") would, calls it once, and says what Plait took.

    Backward graphs are compiled, but not run. Like torch._dynamo.explain, it clears torch.compile's caches.
    """
    explanation = Explanation()

    def plait(module: GraphModule, inputs: Sequence[Any]) -> Callable[..., Any]:
        with _past_dynamo():
            return _Compilation(Options(), explanation).compile(module, inputs)

    torch._dynamo.reset()
    breaks = torch._dynamo.utils.counters["graph_break"]
    breaks_before = breaks.copy()
    try:
        torch.compile(function, backend=plait)(*args, **kwargs)
    finally:
        torch._dynamo.reset()
    for reason in breaks - breaks_before:
        explanation.note(f"torch.compile left part of the function to Python: {reason.splitlines()[0]}")
    return explanation


class _Compilation:
    """One graph of dynamo's, which becomes a forward graph and perhaps a backward one."""

    def __init__(self, options: Options, explanation: Explanation | None) -> None:
        self.options = options
        self.explanation = explanation
        self.mutated: list[bool] = []
        self.written_by_backward: set[str] = set()

    def compile(self, module: GraphModule, inputs: Sequence[Any]) -> Callable[..., Any]:
        trace = aot_autograd(
            fw_compiler=self.forward,
            bw_compiler=self.backward,
            partition_fn=self.partition,
            decompositions=decompositions_with_eager_strides(),
            keep_inference_input_mutations=True,
        )
        with tracing_settings(lazy_backward=self.explanation is None):
            compiled = trace(module, separated(inputs))
        if len(self.mutated) != len(inputs):
            # AOTAutograd has unpacked a tensor subclass, so its inputs are numbered differently.
            self.mutated = [any(self.mutated)] * len(inputs)
        tell = warn if self.explanation is None else self.explanation.note
        return guard_overlap(compiled, module, inputs, self.mutated, tell)

    def partition(self, joint: GraphModule, inputs: Any, **options: Any) -> tuple[GraphModule, GraphModule]:
        forward, backward = partition(joint, inputs, **options)
        self.written_by_backward = written_inputs(backward.graph)
        return forward, backward

    def forward(self, module: GraphModule, _inputs: Sequence[Any]) -> Callable[[list[Any]], Any]:
        metadata = TracingContext.get().fw_metadata
        self.mutated = [info.mutates_data for info in metadata.input_info]
        save_old_values(module.graph, metadata, self.written_by_backward)
        return_views_of_inputs(module.graph, metadata)
        return _boxed(self._compile(module, "forward"))

    def backward(self, module: GraphModule, _inputs: Sequence[Any]) -> Callable[[list[Any]], Any]:
        if self.explanation is not None:
            return _boxed(self._compile(module, "backward"))
        # With dynamic shapes AOTAutograd asks at once, and only logs a failure.
        compiled = None

        def run(arguments: list[Any]) -> Any:
            nonlocal compiled
            if compiled is None:
                compiled = self._compile(module, "backward")
            return compiled(arguments)

        return _boxed(run)

    def _compile(self, module: GraphModule, direction: str) -> Callable[[list[Any]], Any]:
        function, report = compile_graph(module, direction, self.options)
        if self.explanation is not None:
            self.explanation.graphs.append(report)
        return function


def _boxed(function: Any) -> Callable[[list[Any]], Any]:
    function._boxed_call = True
    return function  # type: ignore[no-any-return]


class _Carrier(ShortenTraceback):  # type: ignore[misc]
    """Dynamo wraps a backend's other exceptions. For this kind it raises what the method below returns."""

    def __init__(self, error: PlaitError) -> None:
        super().__init__(str(error), first_useful_frame=None)
        self.error = error

    def remove_dynamo_frames(self) -> PlaitError:
        return self.error


@contextlib.contextmanager
def _past_dynamo() -> Iterator[None]:
    try:
        yield
    except PlaitError as error:
        raise _Carrier(error) from error
