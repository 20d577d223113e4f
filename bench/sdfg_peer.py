"""Has DaCe build the corpus, keeps the libraries, and calls them through their C entry points."""

from __future__ import annotations

import ctypes as c
import hashlib
import json
import os
import re
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from report import processor_name

SCRIPT = Path(__file__).resolve().with_name("sdfg_dace.py")
VARIANTS = {"default": "default", "auto": "auto_optimize"}
C_TYPES = {"int": c.c_int, "int64_t": c.c_int64, "long long": c.c_int64, "double": c.c_double}


class PeerError(Exception):
    """DaCe could not do it."""


@dataclass(frozen=True)
class Library:
    name: str
    folder: Path

    def _entry_point(self, name: str, arguments: dict[str, Any], result: Any) -> Callable[..., Any]:
        """It takes the handle, if any, and has the rest of its arguments bound."""
        header = (self.folder / "include" / f"{self.name}.h").read_text()
        parameters = re.findall(rf"{name}_{self.name}\((.*)\)", header)[0]
        bound = [
            c.c_void_p(arguments[word].ctypes.data) if "*" in kind else C_TYPES[kind](arguments[word])
            for kind, word in re.findall(r"\s*([^,]+?)\s+(\w+)\s*(?:,|$)", parameters)
            if word != "handle"
        ]
        function = c.CDLL(str(next(self.folder.rglob(f"lib{self.name}.so"))))[f"{name}_{self.name}"]
        function.restype = result
        return lambda *handle: function(*handle, *bound)

    def runner(self, arguments: dict[str, Any]) -> Callable[[], object]:
        """The handle lasts as long as the process."""
        handle = c.c_void_p(self._entry_point("__dace_init", arguments, c.c_void_p)())
        program = self._entry_point("__program", arguments, None)
        return lambda: program(handle)


@dataclass(frozen=True)
class Dace:
    python: str
    checkout: str | None
    cache: Path

    def ask(self, *words: object) -> Any:
        self.cache.mkdir(parents=True, exist_ok=True)
        environment = {
            **os.environ,
            "PYTHONPATH": self.checkout or "",
            "PYTHONDONTWRITEBYTECODE": "1",
            "DACE_BUILD_CACHE_DIR": str(self.cache),
        }
        command = [self.python, str(SCRIPT), *map(str, words)]
        done = subprocess.run(command, env=environment, cwd=self.cache, capture_output=True, text=True)
        if done.returncode:
            raise PeerError(done.stderr or f"exit status {done.returncode}")
        return json.loads(done.stdout.splitlines()[-1])

    def library(self, version: str, path: Path, variant: str) -> Library:
        """Only a success is kept: a build that failed is tried again in the next run."""
        key = hashlib.sha256(f"{version} {processor_name()}".encode() + path.read_bytes()).hexdigest()[:12]
        folder = self.cache / f"{path.stem}-{variant}-{key}"
        record = folder / "name.txt"
        if not record.exists():
            print(f"DaCe builds {folder}", file=sys.stderr, flush=True)
            record.write_text(self.ask("build", variant, path, folder))
        return Library(record.read_text(), folder)
