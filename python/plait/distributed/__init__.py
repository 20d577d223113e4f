"""The process group "plait" of torch.distributed (docs/process-group.md).

`import torch` loads this module through an entry point, so it imports nothing of PyTorch until it is called.
"""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from torch.distributed import ProcessGroup

    from .._function import Function

__all__ = ["compile", "register"]


class _Plugins(dict[str, Any]):
    """PyTorch's table of third-party backends, with Plait left out of its keys.

    If the table has any key, PyTorch gives a group such as "cpu:gloo" no default backend, and warns when it
    is destroyed. Installing Plait must not do that to programs that never ask for it.
    """

    def keys(self) -> Any:
        return {name: None for name in self if name != "PLAIT"}.keys()


def _create(*arguments: Any) -> object:
    from ._joining import create

    return create(*arguments)


def register() -> None:
    """Makes "plait" a backend of torch.distributed. `import torch` does so, unless autoloading is off."""
    import torch.distributed as dist

    if not dist.is_available():
        return
    dist.Backend.register_backend("plait", _create, devices=["cpu"])
    if type(getattr(dist.Backend, "_plugins", None)) is dict:
        dist.Backend._plugins = _Plugins(dist.Backend._plugins)


def compile(
    group: ProcessGroup | None,
    source: str | os.PathLike[str],
    /,
    entry: str | None = None,
    **constants: float,
) -> Function:
    """As `plait.compile`, for a function with collectives, which every rank of the group then calls.

    The group must be a "plait" group within one host. None is the default group.
    """
    from .._function import Function, described
    from ._programs import GroupProgram

    return Function(GroupProgram(group, *described(source, entry, constants)))
