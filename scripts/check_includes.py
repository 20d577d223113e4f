"""Checks that each include in src/ stays in its folder or points to a lower level."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

SOURCES = Path(__file__).resolve().parent.parent / "src"

# Folders of one level do not know each other. "plait" is the public header, which the driver implements.
LEVELS = [
    ["base"],
    ["ir"],
    ["front", "tensor", "collective", "plan"],
    ["target"],
    ["plait"],
    ["driver"],
    ["cli"],
]
LEVEL_OF = {folder: level for level, folders in enumerate(LEVELS) for folder in folders}
INCLUDE = re.compile(r'\s*#\s*include\s*(?:"(.+?)"|<(plait/.+?)>)')


def problems_in(path: Path) -> Iterator[str]:
    own = path.relative_to(SOURCES).parts[0]
    if own not in LEVEL_OF:
        yield f"{path}: error: '{own}' has no level in {Path(__file__).name}"
        return
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), start=1):
        if not (match := INCLUDE.match(line)):
            continue
        header = match[1] or match[2]
        folder = header.split("/")[0]
        if folder not in LEVEL_OF:
            yield f"{path}:{number}: error: name '{header}' by its path from src/"
        elif folder != own and LEVEL_OF[folder] >= LEVEL_OF[own]:
            yield f"{path}:{number}: error: '{own}' may not include '{header}', which is not below it"


def main() -> int:
    problems = [problem for path in sorted(SOURCES.rglob("*.[ch]")) for problem in problems_in(path)]
    for problem in problems:
        print(problem, file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
