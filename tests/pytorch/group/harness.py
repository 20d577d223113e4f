"""Runs the checks of some modules on every rank, and notes how each ended: `harness.py FOLDER MODULE...`.

A check is a function `check_*(rank, ranks)`. Each gets a new default group, so that one which fails its group
spoils no other.
"""

import contextlib
import faulthandler
import importlib
import itertools
import os
import sys
import traceback
from datetime import timedelta
from pathlib import Path

import torch
import torch.distributed as dist

PATIENCE = timedelta(seconds=float(os.getenv("PLAIT_TIMEOUT") or 120))
_UNUSED_NUMBERS = itertools.count(1000, 1000)


def values(rank, shape, dtype=torch.float32):
    """Small whole numbers that differ between ranks, so that every sum and product is exact."""
    generator = torch.Generator().manual_seed(rank)
    if dtype.is_complex:
        return torch.view_as_complex(values(rank, (*shape, 2), dtype.to_real()))
    low, high = (0, 2) if dtype is torch.bool else (-4, 5) if dtype.is_signed else (1, 6)
    return torch.randint(low, high, shape, generator=generator).to(dtype)


def same(got, wanted):
    assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), f"{got} is not {wanted}"
    assert got.tolist() == wanted.tolist(), f"{got} is not {wanted}"


def new_gloo_group():
    """Under a number that no group has had, since Gloo would find the addresses of that one in the store."""
    dist.distributed_c10d._world.group_count = next(_UNUSED_NUMBERS)
    return dist.new_group(backend="gloo")


def gloo_calls(group=None):
    group = group or dist.group.WORLD
    return sum(each._get_sequence_number_for_group() for each in (group, group._transport._gloo) if each)


@contextlib.contextmanager
def without_gloo(group=None):
    before = gloo_calls(group)
    yield
    assert gloo_calls(group) == before, "Gloo ran a call"


@contextlib.contextmanager
def through_gloo():
    before = gloo_calls()
    yield
    assert gloo_calls() > before, "Gloo ran no call"


def main(folder, *modules):
    assert "plait._native" in sys.modules, "`import torch` has not loaded Plait's entry point"
    rank, ranks = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    dist.distributed_c10d.default_pg_timeout = PATIENCE
    for module in modules:
        for name, check in list(vars(importlib.import_module(module)).items()):
            if not name.startswith("check_"):
                continue
            faulthandler.dump_traceback_later(2 * PATIENCE.total_seconds(), exit=True)
            dist.init_process_group("plait")
            try:
                check(rank, ranks)
                outcome = "passed"
            except Exception:
                outcome = traceback.format_exc()
            (Path(folder) / f"{module}.{name}.{rank}").write_text(outcome)
            if outcome == "passed":
                dist.destroy_process_group()
            else:
                dist.distributed_c10d._abort_process_group()


if __name__ == "__main__":
    main(*sys.argv[1:])
