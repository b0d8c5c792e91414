import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize

from grshrink import ConvergenceWarning, GRShrink, priors

X = np.random.default_rng(0).uniform(size=600)


def fit(formula, family, prior=None, weights=None, **columns):
    return GRShrink.from_formula(formula, columns, family=family, weights=weights).fit(prior)


def negative_binomial(mean, theta, seed=1):
    return np.random.default_rng(seed).negative_binomial(theta, theta / (theta + mean))


def test_overdispersed_counts_get_a_dispersion_and_no_extra_bends():
    mean = 8 * np.exp(np.sin(6 * X))
    y = negative_binomial(mean, mean / 3)
    found = fit("y ~ s(x)", "poisson", x=X, y=y)
    assert found.scale == pytest.approx(4, rel=0.15)
    assert found.edf < 9
    assert "estimated" in found.record.notes["Overdispersion"]
    plain = fit("y ~ x", "poisson", "ols", x=X, y=y)
    assert plain.scale == 1
    assert "quasipoisson" in plain.record.notes["Overdispersion"]


def test_overdispersed_proportions_get_one_too():
    rng = np.random.default_rng(1)
    y = rng.binomial(21, rng.beta(9 * (0.2 + 0.5 * X), 9 * (0.8 - 0.5 * X)))
    assert fit("cbind(y, 21 - y) ~ s(x)", "binomial", x=X, y=y).scale == pytest.approx(3, rel=0.15)


@pytest.mark.parametrize("weights", [None, np.arange(600) % 9 + 1])
@pytest.mark.parametrize("level", [0.05, 30])
def test_true_poisson_counts_keep_a_dispersion_of_one_however_they_are_repeated(level, weights):
    y = np.random.default_rng(2).poisson(level * np.exp(X))
    assert fit("y ~ s(x, k=6)", "poisson", weights=weights, x=X, y=y).scale == 1


def test_overdispersion_that_grows_with_the_mean_is_not_chased():
    found = fit("y ~ s(x)", "poisson", x=X, y=negative_binomial(np.exp(10 * X - 2), 2))
    assert found.edf < 5
    assert "robust" in found.record.notes["Variance"]


@pytest.mark.parametrize("family", ["gamma", "tweedie", "negative_binomial", "student"])
def test_one_wild_row_gets_no_spike(family):
    y = 1.0 + negative_binomial(5 * np.exp(X), 5)
    y[np.abs(X - 0.5).argmin()] = 1000
    found = fit("y ~ s(x)", family, x=X, y=y)
    assert found.fittedvalues.max() < 30
    assert found.record.design.width < 60


@pytest.mark.parametrize("family", ["binomial", "poisson", "negative_binomial", "tweedie"])
def test_a_level_without_events_is_finite_and_named(family):
    rng, g = np.random.default_rng(4), np.repeat(["a", "b", "c"], [290, 290, 20])
    y = rng.binomial(1, 0.3 + 0.4 * X) if family == "binomial" else rng.poisson(1 + X)
    y = y * (g != "c") * (rng.gamma(3, size=600) if family == "tweedie" else 1)
    found = fit("y ~ s(x) + g", family, x=X, g=g, y=y)
    assert -6 < found.params["g[T.c]"] < -2
    assert found.pvalues["g[T.c]"] < 0.05
    assert found.record.notes["Separation"].startswith("g can")
    with pytest.warns(ConvergenceWarning, match="Separation: g can"):
        fit("y ~ x + g", family, "ols", x=X, g=g, y=y)


def test_a_separated_level_gets_firths_estimate():
    g, y = np.repeat(["a", "b"], [100, 10]), np.r_[np.arange(100) % 2, np.zeros(10)]
    model = GRShrink.from_formula("y ~ g", {"g": g, "y": y}, family="binomial", unshrunk="g")
    assert model.fit("ridge").params["g[T.b]"] == pytest.approx(np.log(0.5 / 10.5))


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ s(x)"])
@pytest.mark.parametrize("prior", [None, "ridge"])
def test_complete_separation_gives_a_finite_fit_that_classifies(formula, prior):
    found = fit(formula, "binomial", prior, x=X, y=X > 0.5)
    assert "Separation" in found.record.notes
    assert np.abs(found.predict(which="linear")).max() < 40
    assert np.mean((found.fittedvalues > 0.5) == (X > 0.5)) > 0.98


@given(st.integers(0, 10**6))
def test_separation_is_found_just_when_a_linear_program_finds_it(seed):
    rng = np.random.default_rng(seed)
    exog = sm.add_constant(rng.integers(-2, 3, size=(12, 2)).astype(float))
    y = np.r_[0, 1, rng.uniform(size=10) < 1 / (1 + np.exp(-2 * exog[2:, 1]))]
    signed = exog * (2 * y - 1)[:, None]
    gain = -optimize.linprog(-signed.sum(axis=0), -signed, np.zeros(12), bounds=(-1, 1)).fun
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for prior in "ols", priors.Ridge(1.0):
            notes = GRShrink(y, exog, family="binomial").fit(prior).record.notes
            assert ("Separation" in notes) == (gain > 1e-7)


def test_a_fit_that_starts_from_a_share_of_the_rows_is_the_whole_fit():
    rng = np.random.default_rng(5)
    data = pd.DataFrame({"x": rng.uniform(size=30_000), "g": np.arange(30_000) < 3})
    data["y"] = rng.poisson(np.exp(data.x))
    data.loc[:2, "y"] = [0, 0, 4]
    found = GRShrink.from_formula("y ~ x + g", data, family="poisson").fit("ols")
    expected = sm.GLM.from_formula("y ~ x + g", data, family=sm.families.Poisson()).fit(tol=1e-12)
    assert_allclose(found.params, expected.params, atol=1e-7)


@pytest.mark.parametrize("family", ["gamma", "tweedie", "student"])
def test_the_responses_units_do_not_matter(family):
    y = np.random.default_rng(6).gamma(4, np.exp(np.sin(5 * X)))
    fits = [fit("y ~ s(x)", family, x=X, y=y * unit).predict() / unit for unit in (1e-6, 1e6)]
    assert_allclose(*fits, rtol=2e-3)
