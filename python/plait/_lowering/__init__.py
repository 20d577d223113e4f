"""Translates the aten operations of an FX graph into Plait's language.

`refusal` says whether a node can be translated, and `Source` writes a function from those that can. Each
operation has a rule, which works on lazy `Value`s. Nothing here partitions a graph or runs one.
"""

from . import assembly, elementwise, gathers, losses, norms, products, reductions, scans, views
from .decompositions import decompositions
from .nodes import memory_order, source_line
from .refusals import refusal
from .rules import Refusal
from .source import Parameter, Program, Source
from .views import is_view

_RULE_MODULES = (assembly, elementwise, gathers, losses, norms, products, reductions, scans, views)

__all__ = [
    "Parameter",
    "Program",
    "Refusal",
    "Source",
    "decompositions",
    "is_view",
    "memory_order",
    "refusal",
    "source_line",
]
