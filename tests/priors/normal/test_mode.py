import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, optimize, stats

from grshrink.priors.normal import mode
from grshrink.priors.normal.evidence import Likelihood, Regression, Summed


@pytest.mark.parametrize("overlap", [0.0, 0.8])
def test_sweeping_blocks_reaches_the_mode_of_the_normal_density(monkeypatch, overlap):
    rng, size, count = np.random.default_rng(0), 3, 8
    X = rng.normal(size=(60, size * count)) + overlap * rng.normal(size=(60, 1))
    y = X @ (rng.normal(size=size * count) * np.repeat(rng.uniform(size=count), size))
    y += rng.normal(size=60)
    features, centre = linalg.block_diag(*[np.full((size, 1), 2.0)] * count), np.zeros(size * count)

    def cost(theta):
        covariance = np.eye(60) + X * np.exp(features @ theta) @ X.T
        return theta @ theta / 2 - stats.multivariate_normal(cov=covariance).logpdf(y)

    expected = optimize.minimize(cost, np.zeros(count)).x
    blocks = [(slice(size * j, size * (j + 1)), slice(j, j + 1)) for j in range(count)]
    monkeypatch.setattr(mode, "_OVERHEAD", 0)
    likelihood = Likelihood(60, 1.0, 0.0)
    for regression in Regression(X, y, likelihood), Summed(X.T @ X, y @ X, y @ y, likelihood):
        found = mode.maximise(regression, centre, features, np.zeros(count), 1e-10, blocks)
        assert_allclose(found.theta, expected, atol=1e-4)
