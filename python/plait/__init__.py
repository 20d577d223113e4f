"""Plait, a compiler for tensor programs and collective algorithms. See `plait.msccl` for the latter."""

import os

from . import _native
from .errors import (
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

__version__: str = _native.version

os.register_at_fork(
    before=_native.before_fork,
    after_in_parent=_native.after_fork_in_parent,
    after_in_child=_native.after_fork_in_child,
)

__all__ = [
    "InputError",
    "InternalError",
    "PlaitError",
    "ProgramError",
    "RankFailedError",
    "UnavailableError",
    "UnsupportedError",
    "UnsupportedOperationError",
    "UsageError",
]
