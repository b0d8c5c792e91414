import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from grshrink.algebra.decomposition import decompose_gram
from grshrink.algebra.ridge import RidgePath


@given(st.integers(0, 1000), st.integers(1, 12), st.floats(0.01, 100))
def test_the_path_is_ridge_regression_by_the_normal_equations(seed, width, variance):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(7, width)), rng.normal(size=7)
    (left, values, _, _), _ = decompose_gram(X, 1e-13)
    path, scores = RidgePath.of(values**2, np.array([variance])), y @ left
    gain = np.linalg.solve(X.T @ X + np.eye(width) / variance, X.T)
    residuals, beyond = y - X @ gain @ y, y @ y - scores @ scores
    assert_allclose(path.edf, np.trace(X @ gain))
    assert_allclose(path.residual_squares(scores, beyond), residuals @ residuals, atol=1e-9)
    assert_allclose(path.penalised_squares(scores, beyond), y @ residuals, atol=1e-9)
    assert_allclose(path.log_determinant, np.linalg.slogdet(np.eye(7) + variance * X @ X.T)[1])
