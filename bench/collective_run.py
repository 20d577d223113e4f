"""One compile of a collective, by whichever `msccl` is importable.

Usage: collective_run.py ring|alltoall RANKS xml|lower
Prints JSON: the processor time from the start of tracing to the end, the peak memory, and the count of steps.
"""

import json
import re
import sys
import time
from pathlib import Path

from msccl import language
from msccl.language.collectives import AllReduce, AllToAll
from msccl.programs.allreduce_a100_ring import allreduce_ring
from msccl.programs.alltoall_a100_yifan import alltoall_hierarchical
from msccl.topologies import fully_connected


def peak_bytes() -> int:
    """getrusage() would count the process that started this one too."""
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())[0])


def main() -> None:
    is_ring, ranks, to_xml = sys.argv[1] == "ring", int(sys.argv[2]), sys.argv[3] == "xml"
    start = time.process_time()
    collective = AllReduce(ranks, ranks, True) if is_ring else AllToAll(ranks, 1, False)
    policy = language.ThreadblockPolicy.manual if is_ring else language.ThreadblockPolicy.auto
    program = language.MSCCLProgram(
        sys.argv[1], fully_connected(ranks), collective, 1, threadblock_policy=policy
    )
    with program:
        if is_ring:
            allreduce_ring(ranks, 1)
        else:
            alltoall_hierarchical(ranks // 8, 8)
        if not language.Check():
            sys.exit("the program is wrong")
    if to_xml:
        steps = program.generate_xml().count("<step ")
    else:
        lowered = program.lower()
        if not lowered.verdict:
            sys.exit("the schedule is not sound")
        steps = lowered.num_steps
    seconds = time.process_time() - start
    print(json.dumps({"seconds": seconds, "peak": peak_bytes(), "steps": steps, "by": language.__name__}))


if __name__ == "__main__":
    main()
