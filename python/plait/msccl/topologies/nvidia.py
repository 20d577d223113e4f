"""NVIDIA's machines. A lane is one NVLink."""

from __future__ import annotations

import subprocess

from ... import _native
from ...errors import UnavailableError
from .topology import LibraryTopology, Topology, built_in

__all__ = ["Topology", "dgx1", "dgx_a100", "nvlink_only"]


def dgx1() -> Topology:
    return built_in("dgx1", "DGX1")


def dgx_a100() -> Topology:
    return built_in("dgx-a100", "DGX_A100")


def nvlink_only(nvidia_smi_topo: str | None = None) -> Topology:
    """The NVLinks in the text of `nvidia-smi topo -m`, which is run if no text is given."""
    if nvidia_smi_topo is None:
        try:
            nvidia_smi_topo = subprocess.check_output(
                ["nvidia-smi", "topo", "-m"], text=True, errors="replace"
            )
        except (OSError, subprocess.CalledProcessError) as error:
            raise UnavailableError(f"cannot run `nvidia-smi topo -m`, so pass its text: {error}") from None
    return LibraryTopology(
        _native.topology_from_text("nvidia-smi", nvidia_smi_topo, "only=nvlink"), "NVLinkOnly"
    )
