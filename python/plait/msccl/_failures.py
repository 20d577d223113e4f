"""Reports wrong programs, and makes the process that wrote one exit with status 1.

Scripts ignore what Check() returns, so nothing else would stop a build that runs them.
"""

from __future__ import annotations

import atexit
import sys
import traceback

from .. import _native, _terminal
from ._verdict import Verdict

_TEST_RUNNERS = ("_pytest.", "unittest.case")
_failing: dict[Standing, None] = {}  # in order


def _called_by_test_runner() -> bool:
    """The environment would not tell: a script that a test starts inherits it."""
    modules = (str(frame.f_globals.get("__name__")) for frame, _ in traceback.walk_stack(sys._getframe()))
    return any(module.startswith(_TEST_RUNNERS) for module in modules)


class Standing:
    """Whether one program fails the process. A version is the count of its transfers so far."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._counts = not _called_by_test_runner()
        self._failed_version: int | None = None
        self._lost_output = False

    def settle(self, version: int, verdict: Verdict) -> None:
        """Reports a fault once, which stands until the program changes."""
        self.move_on(version)
        if not verdict and self._failed_version is None:
            self._failed_version = version
            _terminal.report(verdict.text)
            if self._counts:
                _failing[self] = None

    def move_on(self, version: int) -> None:
        if self._failed_version != version:
            self._failed_version = None
            if not self._lost_output:
                _failing.pop(self, None)

    def lose_output(self) -> None:
        """XML() printed nothing, which no later change makes good."""
        self._lost_output = True

    def excuse(self) -> None:
        self._counts = False
        _failing.pop(self, None)


def keep_exit_status() -> None:
    """For a process that is failing anyway."""
    _failing.clear()


@atexit.register
def _fail_if_any_did() -> None:
    if _failing:
        _native.fail_after_shutdown()
        names = ", ".join(dict.fromkeys(repr(standing.name) for standing in _failing))
        _terminal.report(f"error: exiting with status 1, because of what is wrong in {names}")
