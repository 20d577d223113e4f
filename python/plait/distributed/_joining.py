"""Makes a group: its ranks meet in PyTorch's store, and find out whether they share a host."""

from __future__ import annotations

import secrets
import time
import warnings
from collections.abc import Iterator
from datetime import timedelta

import torch.distributed as dist

from .. import _native
from ..errors import RankFailedError, UnavailableError
from ._dynamo import untraced
from ._group import Group

LONGEST_PAUSE = 0.05
JOIN_SECONDS = 120.0  # all ranks have been heard from by then, so only a failure takes long

_has_spanned_hosts = False


class _Meeting:
    """Agrees on a new name for the group.

    The store may hold the keys of an earlier group of this number, or of an earlier attempt at the job. So
    each rank asks under a random word of its own, and rank 0 answers whatever words it finds.
    """

    def __init__(self, store: dist.Store, rank: int, ranks: int, timeout: timedelta) -> None:
        self._store, self._rank, self._ranks = dist.PrefixStore("plait", store), rank, ranks
        self._seconds, self._start = timeout.total_seconds(), time.monotonic()

    def hold(self) -> tuple[str, int]:
        """The name, and the number of hosts."""
        name = secrets.token_hex(16) if self._rank == 0 else self._ask_name()
        keys = [f"{name}/{rank}" for rank in range(self._ranks)]
        self._store.set(keys[self._rank], str(_native.host_key(self._rank)))
        if self._rank == 0:
            for rank, key in enumerate(keys):
                for _ in self._until(key, f"rank {rank}"):
                    self._answer(rank, name)
            self._store.set(name, str(len({self._store.get(key) for key in keys})))
        return name, int(self._read(name, "some rank"))

    def _ask_name(self) -> str:
        word = secrets.token_hex(16)
        self._store.set(f"word/{self._rank}", word)
        return self._read(word, "rank 0, or another before this one,")

    def _answer(self, rank: int, name: str) -> None:
        if self._store.check([f"word/{rank}"]):
            self._store.set(self._store.get(f"word/{rank}").decode(), name)

    def _read(self, key: str, writer: str) -> str:
        for _ in self._until(key, writer):
            pass
        return str(self._store.get(key).decode())

    def _until(self, key: str, writer: str) -> Iterator[None]:
        """Yields now and then until the key is there. The store's own wait would not let Ctrl-C in."""
        began = time.monotonic()
        while not self._store.check([key]):
            now = time.monotonic()
            if 0 < self._seconds < now - self._start:
                raise RankFailedError(f"timed out after {self._seconds:g} s: {writer} has not joined")
            yield
            time.sleep(min((now - began) / 4, LONGEST_PAUSE))


def _tell_of_hosts(rank: int, ranks: int, hosts: int) -> None:
    global _has_spanned_hosts
    was_told, _has_spanned_hosts = _has_spanned_hosts, True
    if rank == 0 and not was_told:
        warnings.warn(
            f'a "plait" process group has {ranks} ranks on {hosts} hosts, so Gloo runs all its calls, as it '
            "will for any other group that spans hosts; groups within one host use shared memory",
            RuntimeWarning,
            stacklevel=1,
        )


@untraced
def create(store: dist.Store, rank: int, ranks: int, timeout: timedelta) -> Group | dist.ProcessGroupGloo:
    if not dist.is_gloo_available():
        raise UnavailableError('the process group "plait" needs a PyTorch that was built with Gloo')
    name, hosts = _Meeting(store, rank, ranks, timeout).hold()
    own_store = dist.PrefixStore(name, store)
    if hosts > 1:
        _tell_of_hosts(rank, ranks, hosts)
        return dist.ProcessGroupGloo(own_store, rank, ranks, timeout)
    return Group(own_store, rank, ranks, timeout, _native.join(name, ranks, rank, JOIN_SECONDS))
