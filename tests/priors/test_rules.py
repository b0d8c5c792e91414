"""The identities in Denison & George, on the rules alone."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.integrate import quad

from grshrink import GRShrink, PriorError, priors, shrinkage_function

T = np.linspace(0.05, 12, 240)


def common_weight(prior, total, size):
    return prior.shrinkage(np.array([total]), np.array([size], dtype=float), 100).mean[0]


def test_the_mode_under_a_uniform_prior_is_grc():
    mode = shrinkage_function(priors.Beta(1, 1, "mode"), T)
    assert_allclose(mode, shrinkage_function("grc", T), atol=1e-14)


@given(st.floats(0.51, 20))
def test_the_mode_at_a_equal_to_one_is_a_scaled_grc(b):
    mode = shrinkage_function(priors.Beta(1, b, "mode"), T)
    assert_allclose(mode, np.maximum(1 - (2 * b - 1) / T**2, 0), atol=1e-12)


def test_the_mode_at_three_quarters_keeps_the_components_that_grp_keeps():
    mode = shrinkage_function(priors.Beta(0.75, 0.75, "mode"), T)
    expected = shrinkage_function("grp", T) * (0.5 + np.sqrt(np.maximum(T**2 - 2, 0)) / (2 * T))
    assert_allclose(mode, expected, atol=1e-12)


def test_gri_is_the_limit_of_repeating_grn():
    t = T[np.abs(T - 2) > 0.01]
    weights = np.ones_like(t)
    for _ in range(2000):
        weights = shrinkage_function("grn", weights * t)
    assert_allclose(shrinkage_function("gri", t), weights, atol=1e-12)


def test_the_horseshoe_matches_the_r_package_of_that_name():
    t = np.array([1, 2, 3])
    expected = [0.379731955, 1.062529115, 2.210115907]
    assert_allclose(t * shrinkage_function("horseshoe", t), expected, atol=1e-9)


@given(st.integers(1, 30), st.floats(0, 0.9), st.floats(1, 80))
def test_strawdermans_formula_holds_with_its_last_sign_corrected(p, d, total):
    integral = quad(lambda w: np.exp(w * total / 2), 0, 1, weight="alg", wvar=(0, p / 2 - d))[0]
    expected = 1 - (p + 2 - 2 * d) / total + 2 / (total * integral)
    assert common_weight(priors.Strawderman(d), total, p) == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize(
    ("total", "size", "weight"), [(0, 1, 1), (0.1, 2, 1), (4, 3, 0.75), (2, 9, 0), (0, 9, 0)]
)
def test_james_stein_is_the_positive_part_from_three_components_up(total, size, weight):
    assert common_weight(priors.JamesStein(), total, size) == weight


@pytest.mark.parametrize(
    "rule", ["grn", "gri1", "gri", "grp", "grc", "bgr1", priors.OrthogonalBayes(50)]
)
def test_weights_rise_with_t_and_stay_between_zero_and_one(rule):
    weights = shrinkage_function(rule, [0, *np.geomspace(1e-9, 1e30, 300), 1e300])
    assert np.all(np.diff(weights) >= -1e-15)
    assert 0 <= weights[0] < 2 / 3
    assert 0.98 < weights[-1] <= 1


@pytest.mark.parametrize("rule", ["grn", "gri1", "gri", "grp", "grc", "james_stein"])
def test_rules_without_a_posterior_cover_effects_of_every_size(rule):
    rng = np.random.default_rng(0)
    truth = np.repeat(np.arange(7.0), 40)
    columns = np.diag(np.linspace(1, 2, truth.size))
    hits = []
    for _ in range(5):
        model = GRShrink(truth + rng.normal(size=truth.size), columns, standardize=False)
        low, high = model.fit(rule, sigma=1).conf_int().T * columns.diagonal()
        hits.append(((low < truth) & (truth < high)).reshape(7, -1))
    assert np.mean(hits, axis=(0, 2)).min() > 0.89


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: priors.Beta(0, 1), "Beta's a"),
        (lambda: priors.Beta(1, np.nan), "Beta's b"),
        (lambda: priors.Beta("1", 1), "Beta's a"),
        (lambda: priors.Beta(1, 1, "moed"), "Did you mean 'mode'"),
        (lambda: priors.Beta(1, 0.001, "mode"), "never has a mode"),
        (lambda: priors.Beta(0.5, 0.5, "mode"), "never has a mode"),
        (lambda: priors.GeneralizedRidge("gri2"), "Unknown rule 'gri2'"),
        (lambda: priors.Strawderman(1), "Strawderman's d"),
        (lambda: priors.OrthogonalBayes(-1), "OrthogonalBayes's c"),
    ],
)
def test_an_invalid_prior_is_refused_by_name(make, message):
    with pytest.raises(PriorError, match=message):
        make()
