import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import norm

from grshrink import DataError, PriorError, priors, shrinkage_function, theoretical_risk

MU = np.array([[0, 0.7, -1.5], [3, 8, 250]])


def test_least_squares_has_risk_one():
    assert_allclose(theoretical_risk("ols", MU), np.ones((2, 3)), rtol=1e-9)


@given(st.floats(0, 1))
def test_a_constant_weight_has_its_variance_plus_its_squared_bias(weight):
    risk = theoretical_risk(lambda t: np.full_like(t, weight), MU[0])
    assert_allclose(risk, weight**2 + (1 - weight) ** 2 * MU[0] ** 2, atol=1e-9)


def test_the_jump_in_grp_is_integrated_exactly():
    low, high = -np.sqrt(2) - MU, np.sqrt(2) - MU
    dropped = norm.cdf(high) - norm.cdf(low)
    expected = 1 + (MU**2 - 1) * dropped + high * norm.pdf(high) - low * norm.pdf(low)
    assert_allclose(theoretical_risk("grp", MU), expected, rtol=1e-8)


@pytest.mark.parametrize("rule", ["bgr1", "gri", priors.OrthogonalBayes(200)])
def test_the_risk_matches_a_sum_over_normal_quantiles(rule):
    t = 2.5 + norm.ppf((np.arange(20_000) + 0.5) / 20_000)
    expected = np.mean((shrinkage_function(rule, t) * t - 2.5) ** 2)
    assert theoretical_risk(rule, 2.5) == pytest.approx(expected, rel=2e-4)


@pytest.mark.parametrize("rule", ["strawderman", "james_stein", "bma"])
def test_a_rule_that_is_not_componentwise_is_refused_with_those_that_are(rule):
    with pytest.raises(PriorError, match="bgr1"):
        theoretical_risk(rule, 1)


def test_orthogonal_bayes_needs_its_c():
    with pytest.raises(PriorError, match="c=200"):
        shrinkage_function("orthogonal_bayes", 1)


@pytest.mark.parametrize("mu", [np.nan, [1, np.inf], "1", 1e9])
def test_an_impossible_mu_is_refused(mu):
    with pytest.raises(DataError, match="mu must"):
        theoretical_risk("grn", mu)
