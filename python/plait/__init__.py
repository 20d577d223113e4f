"""Plait, a compiler for tensor programs and collective algorithms.

`plait.compile` runs the former on NumPy arrays and torch tensors, and `plait.msccl` compiles the latter.
`plait.compile` also takes DaCe's SDFGs, for which `plait.dace` has more.
"""

import importlib
import os
from typing import TYPE_CHECKING

from . import _native
from .errors import (
    ArgumentError,
    InputError,
    InternalError,
    PlaitError,
    ProgramError,
    RankFailedError,
    UnavailableError,
    UnsupportedError,
    UnsupportedOperationError,
    UsageError,
)

# `import torch` imports this package, so whatever takes time or needs PyTorch waits for its first use.
_LAZY = {"compile": "_function", "Function": "_function", "explain": "_backend", "Explanation": "_backend"}

if TYPE_CHECKING:
    from ._backend import Explanation as Explanation
    from ._backend import explain as explain
    from ._function import Function, compile
else:

    def __getattr__(name):
        if name in ("dace", "mhc", "msccl"):
            return importlib.import_module(f".{name}", __name__)
        if name not in _LAZY:
            raise AttributeError(f"module 'plait' has no attribute '{name}'")
        return getattr(importlib.import_module(f".{_LAZY[name]}", __name__), name)


__version__: str = _native.version

os.register_at_fork(
    before=_native.before_fork,
    after_in_parent=_native.after_fork_in_parent,
    after_in_child=_native.after_fork_in_child,
)

__all__ = [
    "ArgumentError",
    "Function",
    "InputError",
    "InternalError",
    "PlaitError",
    "ProgramError",
    "RankFailedError",
    "UnavailableError",
    "UnsupportedError",
    "UnsupportedOperationError",
    "UsageError",
    "compile",
]
