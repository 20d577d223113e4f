"""The `options` of torch.compile(backend="plait")."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Mapping
from pathlib import Path

from ..errors import UsageError

_TARGETS = ("cpu", "c", "interp")


@dataclasses.dataclass(frozen=True)
class Options:
    strict: bool = False
    debug: Path | None = None
    target: str = "cpu"


def read_options(given: Mapping[str, object] | None, mode: str | None = None) -> Options:
    names = [field.name for field in dataclasses.fields(Options)]
    if mode not in (None, "default"):
        raise UsageError(f"the plait backend has no mode {mode!r}; its options are {', '.join(names)}")
    given = given or {}
    for name in given:
        if name not in names:
            raise UsageError(f"the plait backend has no option {name!r}; its options are {', '.join(names)}")

    strict = given.get("strict", False)
    if not isinstance(strict, bool):
        raise UsageError(f"the option 'strict' is True or False, not {strict!r}")
    target = given.get("target", "cpu")
    if not isinstance(target, str) or target not in _TARGETS:
        raise UsageError(f"the option 'target' is one of {', '.join(_TARGETS)}, not {target!r}")
    return Options(strict, _debug_folder(given.get("debug")), target)


def _debug_folder(value: object) -> Path | None:
    if value is None or value is False:
        return None
    if value is True:
        value = "plait-debug"
    if not isinstance(value, (str, os.PathLike)) or not os.fspath(value):
        raise UsageError(f"the option 'debug' is True or the path of a folder, not {value!r}")
    # The backward graph is compiled later, perhaps from another working directory.
    return Path(value).absolute()
