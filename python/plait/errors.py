"""Plait's exceptions. Some are also the built-in exception that existing scripts expect in their place."""

from __future__ import annotations


class PlaitError(Exception):
    """The base of them all. `message` is the cause alone; `text` adds the place and the source line."""

    exit_status = 1

    def __init__(
        self, message: str, text: str | None = None, path: str | None = None, line: int = 0, column: int = 0
    ) -> None:
        super().__init__(message, text, path, line, column)
        self.message = message
        self.text = (text or f"error: {message}").rstrip("\n")
        self.path, self.line, self.column = path, line, column

    def __str__(self) -> str:
        return self.text.removeprefix("error: ")


class InputError(PlaitError, ValueError):
    """A program, a file or an array is wrong."""


class ArgumentError(InputError, TypeError, KeyError):
    """A call of an SDFG lacks an argument, has one twice, or has one of the wrong kind."""


class ProgramError(InputError, AssertionError):
    """A chunk program is wrong, or passes a limit."""


class UsageError(PlaitError, RuntimeError):
    """An option is wrong, or a call is out of place."""

    exit_status = 2


class UnavailableError(PlaitError, RuntimeError):
    """This machine lacks something, such as memory or a program."""

    exit_status = 3


class RankFailedError(PlaitError, RuntimeError):
    """Another rank has died, failed or not come in time."""


class UnsupportedError(PlaitError, NotImplementedError):
    """Plait does not do this."""


class UnsupportedOperationError(UnsupportedError):
    """The backend of torch.compile, in strict mode, met an operation that it would leave to PyTorch."""

    operation: str = ""
    types: tuple[str, ...] = ()
    advice: str = ""


class InternalError(PlaitError, RuntimeError):
    """A bug in Plait."""

    exit_status = 70
