"""Random plans of nests, as scheduled for three threads, against the interpreter."""

import numpy as np
import pytest
from nest_plans import generate


@pytest.mark.parametrize("seed", range(80))
def test_the_scheduled_plan_gives_the_same_results(plait, seed):
    source, inputs = generate(seed)
    print(source)  # pytest shows this if the test fails
    last = plait.ok("opt", plait.write(source), "--until", "stream-stores", "--verify").stdout
    want, got = plait.run(source, inputs), plait.run(last, inputs, "--threads", "3")
    assert want.keys() == inputs.keys()
    for name, array in want.items():
        np.testing.assert_array_equal(got[name], array, err_msg=name)
