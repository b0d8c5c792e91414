import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize

from grshrink.algebra.projection import shortest


@given(st.integers(0, 2**32), st.integers(1, 12), st.integers(1, 30), st.booleans())
def test_the_shortest_vector_meets_the_conditions_for_a_minimum(seed, size, count, repeated):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(count, size))
    rows = rows[rng.integers(count, size=count)] if repeated else rows
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    slack = rng.exponential(size=count) * rng.integers(2, size=count) - rows @ rng.normal(size=size)
    u, binding = shortest(rows, slack)
    gaps = slack + rows @ u
    assert gaps.min() > -1e-9
    assert_allclose(gaps[binding], 0, atol=1e-9)
    assert (optimize.nnls(rows[binding].T, u)[1] if len(binding) else u @ u) < 1e-8
