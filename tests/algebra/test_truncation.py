import numpy as np
import pytest
from numpy.testing import assert_allclose

from grshrink.algebra.truncation import truncated_root


@pytest.mark.parametrize("seed", range(5))
def test_the_spread_is_near_that_of_the_draws_that_meet_the_inequalities(seed):
    rng = np.random.default_rng(seed)
    rows, slack = rng.normal(size=(4, 5)), rng.exponential(size=4) * [0, 0, 1, 1]
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    draws = rng.normal(size=(200_000, 5))
    draws = draws[(slack + draws @ rows.T >= 0).all(axis=1)]
    found = np.linalg.norm(rows @ truncated_root(rows, slack), axis=1)
    assert_allclose(found, (draws @ rows.T).std(axis=0), rtol=0.1)
