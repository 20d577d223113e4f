"""Plait, a compiler for tensor programs and collective algorithms. See `plait.msccl` for the latter."""

from . import _native
from .errors import (
    InputError,
    InternalError,
    PlaitError,
    ProgramError,
    UnavailableError,
    UnsupportedError,
    UsageError,
)

__version__: str = _native.version

__all__ = [
    "InputError",
    "InternalError",
    "PlaitError",
    "ProgramError",
    "UnavailableError",
    "UnsupportedError",
    "UsageError",
]
