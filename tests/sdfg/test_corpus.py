"""The SDFGs of the corpus give their stored results on every target."""

import numpy as np
import pytest

from conftest import CORPUS

pytestmark = pytest.mark.outside

PROGRAMS = sorted((CORPUS / "sdfg").glob("*.sdfgz")) if CORPUS else []
MISSING = pytest.param(None, marks=pytest.mark.skip(reason="needs PLAIT_CORPUS"), id="none")
# The largest difference over the largest value: a few roundings of each of a sum's terms.
TOLERANCES = {np.float64: 1e-13, np.float32: 1e-5}


@pytest.mark.parametrize("path", [pytest.param(path, id=path.stem) for path in PROGRAMS] or [MISSING])
def test_gives_the_stored_results(plait, path, target):
    with np.load(path.with_suffix(".in.npz")) as inputs:
        results = plait.run(path, dict(inputs), target=target)
    with np.load(path.with_suffix(".out.npz")) as stored:
        assert len(stored) > 0
        for name, expected in stored.items():
            assert (results[name].dtype, results[name].shape) == (expected.dtype, expected.shape), name
            if expected.dtype.kind == "f":
                bound = TOLERANCES[expected.dtype.type] * np.abs(expected).max()
                np.testing.assert_allclose(results[name], expected, rtol=0, atol=bound, err_msg=name)
            else:
                np.testing.assert_array_equal(results[name], expected, name)
