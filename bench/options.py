"""The options that the benchmarks of collectives share."""

import argparse
from collections.abc import Iterable


def parse_cases(parser: argparse.ArgumentParser, family: str, cases: Iterable[str]) -> argparse.Namespace:
    """The parser must have `--rounds`. Names outside the family are for the other benchmarks."""
    parser.add_argument("cases", nargs="*", help="starts of the names of the cases to run (default: all)")
    parser.add_argument("--only", help=argparse.SUPPRESS)  # for the tensor cases
    options = parser.parse_intermixed_args()
    starts = tuple(start for start in options.cases if start.startswith(family)) or ("",)
    options.cases = [case for case in cases if case.startswith(starts)]
    for start in starts:
        if not any(case.startswith(start) for case in options.cases):
            parser.error(f"no case starts with '{start}'")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    return options
