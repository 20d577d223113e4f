"""Compiles one graph of aten operations, forward or backward, into a function on a list of tensors."""

from __future__ import annotations

import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from torch.fx import GraphModule, Node

from .._lowering import Program
from ..errors import InputError, InternalError
from .debug import keep_modules, keep_sources
from .kinds import Kind, Kinds
from .options import Options
from .region import Kernel, Region, code_of, kernel_for, translate
from .report import GraphReport, RegionReport, describe_fallbacks, describe_region
from .schedule import Step, schedule
from .updates import restore_updates
from .wrapper import Wrapper


def compile_graph(
    module: GraphModule, direction: str, options: Options
) -> tuple[Callable[[list[Any]], Any], GraphReport]:
    """The function empties the list that it is given, so as to free each argument after its last use."""
    restore_updates(module.graph)
    kinds = Kinds(module.graph)
    fallbacks = describe_fallbacks(kinds)
    for fallback in fallbacks:
        if options.strict and not fallback.by_design:
            raise fallback.error(direction)

    output = module.graph.output_node()
    steps = schedule(module.graph, kinds)
    stored = _stored_values(steps, output, kinds)
    wrapper = Wrapper(module, kinds)
    programs: list[Program] = []
    reports: list[RegionReport] = []
    kernels: dict[str, Future[Kernel]] = {}
    with ThreadPoolExecutor(_processor_count(), "plait-compile") as pool:
        for step in steps:
            if not step.is_region:
                wrapper.add_torch(step.nodes[0])
            elif any(node in stored or kinds.of[node] is Kind.WRITE for node in step.nodes):
                program = translate(step.nodes, stored, kinds)
                if (code := code_of(program)) not in kernels:
                    kernels[code] = pool.submit(kernel_for, code, options.target)
                wrapper.add_region(len(programs), step.nodes, program)
                programs.append(program)
                reports.append(describe_region(step.nodes, program))
        text = wrapper.finish(output)
        report = GraphReport(direction, tuple(reports), fallbacks)
        # Before any failure, which these files help to understand.
        folder = keep_sources(options.debug, module, text, report) if options.debug else None

    regions = [
        Region(_await(kernels[code_of(program)], region), program)
        for program, region in zip(programs, reports)
    ]
    if folder:
        keep_modules(folder, regions)
    return wrapper.load(text, regions), report


def _stored_values(steps: list[Step], output: Node, kinds: Kinds) -> set[Node]:
    """The values that are read outside the step that makes them. A region makes its own fills."""
    stored = set(kinds.sources(output))
    for step in steps:
        read = {source for node in step.nodes for source in kinds.sources(node)} - set(step.nodes)
        stored |= {source for source in read if not (step.is_region and kinds.of[source] is Kind.FILL)}
    return stored


def _await(kernel: Future[Kernel], region: RegionReport) -> Kernel:
    try:
        return kernel.result()
    except InputError as error:
        places = "".join(f"\n  {line}" for line in region.lines)
        raise InternalError(
            f"Plait refused the source that its backend wrote for:{places}\n{error.text}\n"
            'options={"debug": True} keeps that source'
        ) from error


def _processor_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
