"""The programs in programs/ give their NumPy results.

All forms run on `interp`, and what DaCe 1.0 has simplified on every target. The other forms are compiled for
`cpu` or not at all, to save time, unless PLAIT_SDFG_ALL is set.
"""

import gzip
import json
import os

import numpy as np
import pytest

from conftest import TARGETS
from sdfg_programs import FORMS, VERSIONS, files_of


def targets_of(version, form):
    if os.environ.get("PLAIT_SDFG_ALL") or (version, form) == ("1", "simplified"):
        return TARGETS
    return ("interp", "cpu") if (version, form) == ("2", "optimised") else ("interp",)


RUNS = [
    (name, form, version, target)
    for name, forms in FORMS.items()
    for form in forms
    for version in VERSIONS
    for target in targets_of(version, form)
]


def has_cpp_tasklet(path):
    """auto_optimize makes some, to call a BLAS, if DaCe finds one."""
    objects = []
    json.loads(gzip.decompress(path.read_bytes()), object_hook=lambda each: objects.append(each) or each)
    tasklets = [each for each in objects if each.get("type") == "Tasklet"]
    return any(tasklet["attributes"].get("code", {}).get("language") == "CPP" for tasklet in tasklets)


@pytest.mark.parametrize("name, form, version, target", RUNS)
def test_a_program_gives_its_reference(plait, name, form, version, target):
    files = files_of(name, form, version)
    with np.load(files.inputs) as inputs:
        if target == "interp" and has_cpp_tasklet(files.sdfg):
            assert "cannot run C++" in plait.run_fails(files.sdfg, dict(inputs))
            return
        files.check(plait.run(files.sdfg, dict(inputs), "--threads", 2, target=target))
