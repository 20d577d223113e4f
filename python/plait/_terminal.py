"""Everything that Plait says goes to stderr through here: reports always, and progress on a terminal."""

import sys

from . import _native

_ERASE_LINE = "\r\x1b[K"
_progress_shows = False


def show_progress(line: str) -> None:
    """Replaces the last line of progress. An empty one erases it."""
    global _progress_shows
    if (line or _progress_shows) and sys.stderr is not None and sys.stderr.isatty():
        # The cursor stays at the start, so that what a script prints meanwhile is not indented.
        sys.stderr.write(f"{_ERASE_LINE}{line}\r")
        sys.stderr.flush()
    _progress_shows = bool(line)


def report(text: str) -> None:
    show_progress("")
    if sys.stderr is not None:
        print(text.rstrip("\n"), file=sys.stderr, flush=True)


def listen(kind: int, text: str) -> None:
    """The library's listener."""
    if kind == _native.PROGRESS:
        show_progress(text.rstrip("\n"))
    else:
        report(text)
