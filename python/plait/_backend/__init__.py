"""The torch.compile backend. `plait._lowering` translates operations; this package does the rest.

entry      takes dynamo's graph through AOTAutograd, which gives forward and backward graphs of aten nodes
graph      compiles one of those, with kinds (what each node is), schedule (the regions), region (each one's
           module) and wrapper (the Python function that runs it all)
partition  cuts forward from backward; strides, updates and returned_views mend what tracing changes
overlap    keeps eager mode's meaning when a mutated input shares memory with another
report     what was compiled and what was not, for explain() and for strict mode
"""

from .entry import backend, explain
from .report import Explanation

__all__ = ["Explanation", "backend", "explain"]
