"""Runs an MSCCLang or HCCLang script unchanged, with Plait as its msccl and hcclang."""

from __future__ import annotations

import argparse
import builtins
import importlib.util
import itertools
import os
import pkgutil
import re
import runpy
import sys
import traceback
from importlib.machinery import SourceFileLoader
from types import ModuleType, TracebackType

from .. import PlaitError, UsageError, __version__, _native, _terminal
from . import _failures, _program, install_aliases

_PLAIT = os.path.dirname(os.path.dirname(__file__)) + os.sep


def _size(text: str) -> int:
    """As the command reads one: M and MiB are powers of 1024, and MB is one of 1000."""
    match = re.fullmatch(r"([0-9]+(?:\.[0-9]+)?) ?(?:([KMGT])(i|iB|B)?|B|bytes)?", text, re.IGNORECASE)
    if not match or ("." in text and not match[2]):
        raise argparse.ArgumentTypeError(f"{text!r} is not a size, such as 4096, 8M or 16MiB")
    base = 1000 if match[3] in ("B", "b") else 1024
    size: float = float(match[1]) * base ** " KMGT".index((match[2] or " ").upper())
    if size > 1 << 50:
        raise argparse.ArgumentTypeError(f"{text!r} is too large: the limit is 1024 TiB")
    return round(size)


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m plait.msccl",
        usage="%(prog)s [OPTIONS] (SCRIPT | -m MODULE) [ARGUMENTS...]",
        description=__doc__,
        allow_abbrev=False,
    )
    runtimes = list(itertools.takewhile(bool, map(_native.runtime_name, itertools.count())))
    parser.add_argument("--runtime", choices=runtimes, help="whose limits and spelling the XML keeps to")
    parser.add_argument(
        "--min-bytes", type=_size, metavar="SIZE", help="the smallest call that the XML is for"
    )
    parser.add_argument("--max-bytes", type=_size, metavar="SIZE", help="the largest")
    parser.add_argument("--version", action="version", version=f"plait {__version__}")
    parser.add_argument("-m", dest="is_module", action="store_true", help="run a module, as `python -m` does")
    parser.add_argument("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.command[:1] == ["--"]:
        del options.command[0]
    if not options.command:
        parser.error("name a script, or -m and a module")
    return options


def _put_first_on_path(folder: str) -> None:
    """In place of the working folder, which `-m plait.msccl` put there unless Python was told not to."""
    if not (sys.flags.isolated or getattr(sys.flags, "safe_path", False)):
        sys.path[0] = folder


def _run_script(script: str) -> None:
    path = os.path.abspath(script)
    if script != "-" and pkgutil.get_importer(path) is not None:  # a folder or a zip file
        _put_first_on_path(path)
        runpy.run_path(script, run_name="__main__")
        return
    try:
        with open(sys.stdin.fileno() if script == "-" else script, "rb", closefd=script != "-") as file:
            source = file.read()
    except OSError as error:
        raise UsageError(f"cannot read {script!r}: {error.strerror}") from None
    path = "<stdin>" if script == "-" else path
    _put_first_on_path("" if script == "-" else os.path.dirname(os.path.realpath(path)))
    main = sys.modules["__main__"] = ModuleType("__main__")
    loader = SourceFileLoader("__main__", path)
    vars(main).update(__file__=path, __cached__=None, __loader__=loader, __builtins__=builtins)
    exec(compile(source, path, "exec", dont_inherit=True), vars(main))


def _run_module(name: str) -> None:
    package = name.partition(".")[0]
    if not package or not (package in sys.modules or importlib.util.find_spec(package)):
        raise UsageError(f"there is no module {name!r}")
    runpy.run_module(name, run_name="__main__", alter_sys=True)


def _frames_of_script(frames: TracebackType | None) -> TracebackType | None:
    while frames and frames.tb_frame.f_globals.get("__spec__") in (__spec__, runpy.__spec__):
        frames = frames.tb_next
    return frames


def _explain(error: PlaitError) -> None:
    """Plait's own diagnostic, then the lines of the script that led there."""
    frames = reversed(traceback.extract_tb(_frames_of_script(error.__traceback__)))
    places = [(frame.filename, frame.lineno) for frame in frames if not frame.filename.startswith(_PLAIT)]
    if places[:1] == [(error.path, error.line)]:
        del places[0]
    _terminal.report(
        "\n".join([error.text, *(f"{path}:{line}: note: called from here" for path, line in places)])
    )


def main() -> int:
    options = _parse_arguments()
    chosen = {name: getattr(options, name) for name in ("runtime", "min_bytes", "max_bytes")}
    _program.overrides.update({name: value for name, value in chosen.items() if value is not None})
    sys.argv[:] = options.command
    try:
        install_aliases()
        if options.is_module:
            _run_module(sys.argv[0])
        else:
            _run_script(sys.argv[0])
    except SystemExit as end:
        if end.code:
            _failures.keep_exit_status()
        raise
    except Exception as error:
        _failures.keep_exit_status()
        if isinstance(error, PlaitError):
            _explain(error)
            return error.exit_status
        frames = _frames_of_script(error.__traceback__)
        sys.excepthook(type(error), error.with_traceback(frames), frames)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
