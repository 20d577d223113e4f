"""Runs the calls of one group in the order in which they were made.

A call with `async_op` must not wait for the other ranks, so it is queued. It is then run by the group's
thread, or by whichever thread needs its result first.
"""

from __future__ import annotations

import contextlib
import queue
import threading
from collections import deque
from collections.abc import Callable
from datetime import timedelta

import torch
import torch.distributed as dist
from torch import Tensor
from torch._C import _distributed_c10d as c10d

from ..errors import RankFailedError
from ._dynamo import untraced

Call = Callable[[], None]


@untraced
class Work(dist.Work):  # type: ignore[misc]
    """What PyTorch gets for a call."""

    def __init__(self, calls: CallQueue, call: Call, results: list[Tensor]) -> None:
        super().__init__()
        self._calls, self._results = calls, results
        self._call: Call | None = call  # None once it is over
        self._error: BaseException | None = None
        self._latch = threading.Lock()  # held until then
        self._latch.acquire()
        self._gates: list[torch.futures.Future[None]] = []

    def perform(self) -> None:
        assert self._call is not None
        try:
            self._call()
        except BaseException as error:
            self._error = error
            if not isinstance(error, Exception):
                raise
        finally:
            self._call = None
            self._latch.release()
            self._open_gates()

    def _open_gates(self) -> None:
        """Two threads may do this at once; each gate is popped by one of them."""
        while self._gates:
            with contextlib.suppress(IndexError):
                self._gates.pop().set_result(None)

    def wait(self, timeout: timedelta | None = None) -> bool:
        if self._call is not None:
            seconds = timeout.total_seconds() if timeout else 0
            if seconds <= 0:
                self._calls.hasten(self)
            if not self._latch.acquire(timeout=min(seconds, threading.TIMEOUT_MAX) if seconds > 0 else -1):
                raise RankFailedError(f"timed out after {seconds:g} s: the call still waits for another rank")
            self._latch.release()
        if self._error:
            raise self._error
        return True

    def get_future(self) -> torch.futures.Future[list[Tensor]]:
        # PyTorch's C++ takes Future.set_exception() for a result. Only a callback that raises makes an error.
        gate: torch.futures.Future[None] = torch.futures.Future()
        future = gate.then(self._outcome)
        self._gates.append(gate)
        if self._call is None:
            self._open_gates()
        return future

    def _outcome(self, gate: torch.futures.Future[None]) -> list[Tensor]:
        return self.result()

    def result(self) -> list[Tensor]:
        self.wait()
        return self._results

    def is_completed(self) -> bool:
        return self._call is None

    def is_success(self) -> bool:
        return self._error is None

    def exception(self) -> BaseException | None:
        return self._error


class CallQueue:
    def __init__(self) -> None:
        self._pending: deque[Work] = deque()
        self._turn = threading.RLock()  # held by the thread that runs calls
        self._performer: int | None = None  # that thread, while it runs a queued call and its callbacks
        self._bell: queue.SimpleQueue[bool] = queue.SimpleQueue()  # False ends the thread
        self._thread: threading.Thread | None = None
        self._is_closed = False

        # Stands for every call that was not queued.
        self._over = Work(self, lambda: None, [])
        self._over.perform()

    def run(self, call: Call) -> Work:
        with self._turn:
            while self._pending and self._performer is None:
                self._perform_next()
            call()
        return self._over

    def start(self, call: Call, results: list[Tensor]) -> Work:
        work = Work(self, call, results)
        # A call from a future's callback goes ahead of the queue, whose length differs between the ranks.
        if self._performer == threading.get_ident() or self._is_closed:
            work.perform()
            return work
        if self._thread is None:
            self._thread = threading.Thread(target=self._serve, name="plait", daemon=True)
            self._thread.start()
        self._pending.append(work)
        self._bell.put(True)
        # In this mode a graph waits for the call through PyTorch's registry, which Python cannot keep tidy.
        if c10d._allow_inflight_collective_as_graph_input():
            work.wait()
        return work

    def hasten(self, work: Work) -> None:
        """Runs the queue up to this work, unless another thread is at it."""
        if not self._turn.acquire(blocking=False):
            return
        try:
            while self._pending and not work.is_completed():
                self._perform_next()
        finally:
            self._turn.release()

    def _perform_next(self) -> None:
        outer, self._performer = self._performer, threading.get_ident()
        try:
            self._pending.popleft().perform()
        finally:
            self._performer = outer

    def _serve(self) -> None:
        while self._bell.get():
            while self._pending:
                with self._turn:
                    if self._pending:
                        self._perform_next()

    def close(self, seconds: float | None = None) -> bool:
        """Lets the thread end after the queued calls. False if it has not within the time."""
        self._is_closed = True
        self._bell.put(False)
        if self._thread is None or self._thread is threading.current_thread():
            return True
        self._thread.join(seconds)
        return not self._thread.is_alive()
