"""What the prover found."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Verdict:
    word: str  # "ok", "malformed", "deadlock", "race" or "wrong-result"
    summary: str = ""
    text: str = ""  # the error and its story, with source lines
    path: str | None = None  # the first place to look
    line: int = 0
    story: Sequence[tuple[str | None, int, str]] = ()  # each a path, a line and what happens there
    deadlocks_above: int = 0  # a size in bytes; 0 if it deadlocks at none
    same_order: bool = False  # all ranks add in the same order, and so get the same bits
    overwrites_input: bool = False

    def __bool__(self) -> bool:
        return self.word == "ok"
