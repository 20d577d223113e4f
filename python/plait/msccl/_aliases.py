"""Supplies the modules `msccl` and `hcclang` from this package, to one process. Nothing is installed."""

from __future__ import annotations

import importlib
import sys
from types import ModuleType

from ..errors import UnsupportedError, UsageError

_PACKAGES = ("msccl", "hcclang")
_PROGRAMS = ("allreduce_a100_ring", "allreduce_allpairs", "alltoall_a100_8kp1", "alltoall_a100_yifan")
_LANGUAGE_PARTS = ("buffer", "chunk", "ir", "types")
_SAME_NAMES = (
    "collectives",
    "language",
    "language.collectives",
    "language.routines",
    "programs",
    *(f"programs.{name}" for name in _PROGRAMS),
    "topologies",
    *(
        f"topologies.{name}"
        for name in ("amd", "distributed", "generic", "nvidia", "topology", "transformers")
    ),
)

# Each alias, and the module of this package that it stands for.
_MODULES = {
    **{f"{package}.{name}": name for package in _PACKAGES for name in _SAME_NAMES},
    **{f"{package}.language.{name}": "language" for package in _PACKAGES for name in _LANGUAGE_PARTS},
    "hcclang.topologies.cm384": "topologies.ascend",
    "hcclang.topologies.topo_tools": "topologies",
    "hcclang.runtime": "runtime",
    "hcclang.runtime.hcclize": "runtime.hcclize",
}
_PLAN_REGISTRY = ("init", "Collective", "print_plans", "tabulate_plans", "ndv2_perm")


class _Package(ModuleType):
    """The top of an alias. Its path is empty, so that no part of another copy is found under it."""

    __path__: list[str] = []

    def __getattr__(self, name: str) -> object:
        if name in _PLAN_REGISTRY:
            raise UnsupportedError(
                f"{self.__name__}.{name} is of the registry of ready-made plans, which Plait lacks"
            )
        raise AttributeError(f"Plait's {self.__name__} has no {name!r}")


def install_aliases() -> None:
    """From now on, `import msccl` and `import hcclang` give Plait's modules. It may be called again."""
    for package in _PACKAGES:
        if not isinstance(sys.modules.get(package, _Package(package)), _Package):
            raise UsageError(f"another {package} is already imported: call install_aliases() before that")
    for package in _PACKAGES:
        sys.modules.setdefault(package, _Package(package))
    for alias, name in _MODULES.items():
        sys.modules[alias] = module = importlib.import_module(f".{name}", __package__)
        parent, _, child = alias.rpartition(".")
        if parent in _PACKAGES:
            setattr(sys.modules[parent], child, module)
    for part in ("language", "topologies", "runtime"):  # as `from hcclang import *` expects
        names = vars(sys.modules[f"hcclang.{part}"])
        for name in names.get("__all__", names):
            if not name.startswith("_"):
                vars(sys.modules["hcclang"]).setdefault(name, names[name])
