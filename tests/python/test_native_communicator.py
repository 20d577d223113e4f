"""The extension's communicator, without PyTorch: two ranks as threads, on NumPy arrays."""

import secrets
from concurrent.futures import ThreadPoolExecutor, as_completed

import numpy as np
import pytest

import plait
from plait import _native

ALL_REDUCE, ALL_GATHER, REDUCE_SCATTER, ALL_TO_ALL, BROADCAST = range(5)


@pytest.fixture
def threads():
    with ThreadPoolExecutor(2) as pool:
        yield pool


@pytest.fixture
def comms(threads):
    name = secrets.token_hex(16)
    return list(threads.map(lambda rank: _native.join(name, 2, rank, 60), range(2)))


@pytest.mark.parametrize(
    ("collective", "detail", "wanted"),
    [
        (ALL_REDUCE, 3, [[3, 4], [3, 4]]),
        (ALL_GATHER, 0, [[1, 2, 3, 4], [1, 2, 3, 4]]),
        (REDUCE_SCATTER, 0, [[4], [6]]),
        (ALL_TO_ALL, 0, [[1, 3], [2, 4]]),
        (BROADCAST, 0, [[1, 2], [1, 2]]),
    ],
)
def test_collectives(threads, comms, collective, detail, wanted):
    inputs, outputs = np.array([[1, 2], [3, 4]]), np.zeros_like(wanted)
    assert all(threads.map(lambda at: comms[at].run(collective, inputs[at], outputs[at], detail), range(2)))
    assert outputs.tolist() == wanted


def test_arrays_that_it_cannot_use_are_refused_before_anything_runs(comms):
    memory = np.zeros(8)
    assert not comms[0].run(ALL_REDUCE, memory[::2], np.zeros(4), 0)
    assert not comms[0].run(ALL_GATHER, memory[4:], memory, 0)
    for collective, output in [(ALL_GATHER, np.zeros(8)), (ALL_REDUCE, np.zeros(8, np.float32))]:
        with pytest.raises(plait.UsageError, match="do not fit"):
            comms[0].run(collective, memory, output, 0)


def test_closing_ends_the_call_of_another_thread(threads, comms):
    waiting = [threads.submit(comms[0].barrier) for _ in range(2)]
    first = next(as_completed(waiting))
    assert "in the middle of another call" in str(first.exception())
    comms[0].close()
    waiting.remove(first)
    for call in (waiting[0].result, comms[1].barrier):
        with pytest.raises(plait.RankFailedError, match="rank 0 aborted: .* destroyed during a call"):
            call()
    with pytest.raises(plait.UsageError, match="has been destroyed"):
        comms[0].barrier()
