"""Keeps torch.compile out of the group's Python.

After a graph break, Dynamo compiles every frame that runs, and would take a collective's steps for the user's
code. torch.compiler.disable() prevents that too, but takes seconds to import and slows each call.
"""

from __future__ import annotations

import inspect
from typing import TypeVar

from torch._C._dynamo import eval_frame

Hidden = TypeVar("Hidden")


def untraced(hidden: Hidden) -> Hidden:
    """For a function or the methods of a class, and all that they call."""
    skip = eval_frame._FrameAction.SKIP
    for each in vars(hidden).values() if inspect.isclass(hidden) else [hidden]:
        if inspect.isfunction(each):
            eval_frame.set_code_exec_strategy(each.__code__, eval_frame._FrameExecStrategy(skip, skip))
    return hidden
