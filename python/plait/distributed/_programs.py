"""Functions with collectives, compiled for a group. A call takes its turn among the group's other calls."""

from __future__ import annotations

from typing import Any, NoReturn

import torch.distributed as dist

from .. import _native
from .._function.program import Call, Program
from ..errors import UnsupportedError, UsageError
from ._group import Group


def _own_group(group: dist.ProcessGroup | None) -> Group:
    if group is None and not dist.is_initialized():
        raise UsageError('there is no default process group: call init_process_group("plait") first')
    group = dist.group.WORLD if group is None else group
    if isinstance(group, Group):
        return group
    if not isinstance(group, dist.ProcessGroup):
        raise UsageError(f"{group!r} is not a process group that this rank is a member of")
    backend = dist.get_backend(group)
    found = "spans hosts" if backend == "plait" else f'is "{backend}"'
    raise UnsupportedError(f'a compiled function needs a "plait" group within one host, and this one {found}')


class GroupProgram(Program):
    def __init__(self, group: dist.ProcessGroup | None, *description: Any) -> None:
        self._group = _own_group(group)
        self.ranks = self._group.size()
        super().__init__(*description)
        if self.declared.is_sdfg:
            raise UnsupportedError(f"'{self.name}' is an SDFG, which only plait.compile() takes")

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"'{self.name}' is compiled for a process group, and so cannot be pickled")

    def __deepcopy__(self, memo: object) -> GroupProgram:
        return self

    def bind(self, module: _native.Module, function: int) -> Call:
        return self._group.bind(module, function)
