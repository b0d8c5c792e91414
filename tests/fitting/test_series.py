import pickle

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import linalg, stats

from grshrink import GRShrink, cubic  # noqa: F401
from grshrink_bases import GRShrinkError


def covariance(data, rho):
    return linalg.toeplitz(rho ** np.arange(len(data))) / np.sqrt(np.outer(data.w, data.w))


@given(st.floats(-0.98, 0.98), st.integers(10, 60), st.integers(0, 1000))
def test_a_given_correlation_is_generalised_least_squares(series, rho, n, seed):
    data, formula = series(n, 0.5, seed), "y ~ cubic(t, k=5) + z"
    shuffled = data.sample(frac=1, random_state=seed)
    ours = GRShrink.from_formula(formula, shuffled, weights="w").fit("ols", ar1=rho)
    theirs = smf.gls(formula, data, sigma=covariance(data, rho)).fit()
    assert_allclose(ours.params, theirs.params, rtol=1e-6, atol=1e-7)
    assert_allclose(ours.bse, theirs.bse, rtol=1e-7)
    assert_allclose(ours.pvalues, theirs.pvalues, rtol=1e-5)
    assert_allclose([ours.scale, ours.llf], [theirs.scale, theirs.llf], rtol=1e-8)
    assert ours.ssr == pytest.approx(data.w @ theirs.resid**2)
    centred = data.y - np.average(data.y, weights=data.w)
    assert ours.rsquared == pytest.approx(1 - ours.ssr / (data.w @ centred**2))


@pytest.mark.parametrize("n", [150, 40_000])
def test_a_given_correlation_matches_bam(r, series, n):
    data = series(n, 0.6)
    ours = GRShrink.from_formula("y ~ cubic(t, k=7) + z", data, weights="w").fit("ols", ar1=0.6)
    theirs = r(
        """
        data$B <- unclass(splines::bs(data$t, knots = knots))
        fit <- mgcv::bam(y ~ B + z, data = data, weights = w, rho = 0.6)
        c(lapply(predict(fit, data[1:150, ], se.fit = TRUE), as.vector), scale = fit$sig2)
        """,
        data=data,
        knots=np.quantile(data.t, np.arange(1, 5) / 5),
    )
    found = ours.get_prediction(data[:150], weights=data.w[:150])
    assert_allclose(found.predicted_mean, theirs["fit"], atol=1e-7)
    assert_allclose(found.se_mean, theirs["se.fit"], rtol=1e-6)
    assert_allclose(ours.scale, theirs["scale"], rtol=1e-6)


def test_the_evidence_is_the_density_of_the_same_contrasts(series):
    data = series(50, 0.6)
    results = GRShrink.from_formula("y ~ z", data).fit("ridge", ar1=0.6, sigma=1.2)
    z = (data.z - data.z.mean()).to_numpy()
    errors = linalg.toeplitz(0.6 ** np.arange(50))
    length = z @ z
    total = 1.2**2 * (errors + results.posterior.estimate.variances[0] * np.outer(z, z) / length)
    contrasts = linalg.null_space(np.ones((1, 50)))
    density = stats.multivariate_normal(cov=contrasts.T @ total @ contrasts)
    assert results.log_evidence == pytest.approx(density.logpdf(data.y @ contrasts), rel=1e-9)


def test_a_line_in_correlated_noise_stays_a_line(series):
    model = GRShrink.from_formula("y ~ s(t)", series(500, 0.7))
    results = model.fit()
    assert results.ar1 == pytest.approx(0.7, abs=0.07)
    assert results.edf < 4
    assert model.fit(ar1=None).edf > 12
    assert f"correlation {results.ar1:.3g} along t" in str(results.summary())
    assert results.findings.diagnostics["Durbin-Watson"] == pytest.approx(2, abs=0.2)
    assert_allclose(pickle.loads(pickle.dumps(results)).leverage, results.leverage)


@pytest.mark.parametrize(
    ("term", "prior"),
    [("s(t)", "adaptive"), ("cubic(t, k=5)", "bgr1"), ("mix(t)", None), ("s(t, k=8)", "dp")],
)
def test_the_choice_depends_on_neither_row_order_nor_prior(series, term, prior):
    data = series(200, 0.7)
    expected = GRShrink.from_formula("y ~ s(t)", data).fit().ar1
    results = GRShrink.from_formula(f"y ~ {term}", data.sample(frac=1, random_state=0)).fit(prior)
    assert results.ar1 == pytest.approx(expected, abs=0.002)
    assert results.ssr == pytest.approx((results.resid**2).sum())


@pytest.mark.parametrize(("term", "prior"), [("s(t)", "adaptive"), ("cubic(t, k=4)", "bgr1")])
def test_a_wiggly_curve_is_not_taken_for_correlation(series, term, prior):
    data = series(400, 0).assign(y=lambda d: d.y + 3 * np.sin(40 * d.t))
    model = GRShrink.from_formula(f"y ~ {term}", data)
    results = model.fit(prior)
    assert results.ar1 == 0
    assert_allclose(results.params, model.fit(prior, ar1=None).params, rtol=1e-12)


def test_least_squares_and_irregular_variables_are_left_alone(series):
    data = series(200, 0.8)
    assert GRShrink.from_formula("y ~ s(t)", data).fit("ols").ar1 == 0
    assert GRShrink.from_formula("y ~ s(I(t**2))", data).fit().ar1 == 0


def test_the_correlation_runs_along_the_variable_that_shows_it(series):
    data = series(200, 0.7).assign(a=np.random.default_rng(0).permutation(200))
    dated = data.assign(t=pd.date_range("2000", periods=200, freq="MS"))
    for frame in data, dated:
        for ar1 in "auto", 0.7:
            results = GRShrink.from_formula("y ~ s(a) + s(t)", frame).fit(ar1=ar1)
            assert "along t" in results.record.notes["AR(1)"]
            assert results.ar1 > 0.5


def test_a_robust_covariance_uses_the_whitened_rows(series):
    data = series(80, 0.5)
    ours = GRShrink.from_formula("y ~ t + z", data, weights="w").fit("ols", ar1=0.5, cov_type="HC3")
    other = smf.gls("y ~ t + z", data, sigma=covariance(data, 0.5)).fit()
    whitening = np.linalg.inv(np.linalg.cholesky(covariance(data, 0.5)))
    whitened = pd.DataFrame(whitening @ data.assign(one=1)[["y", "one", "t", "z"]].to_numpy())
    theirs = smf.ols("y ~ 0 + one + t + z", whitened.set_axis(["y", "one", "t", "z"], axis=1))
    assert_allclose(ours.params, other.params)
    assert_allclose(ours.bse, theirs.fit(cov_type="HC3").bse)


@pytest.mark.parametrize("ar1", [1, -1.0, np.nan, True, "Auto", [0.5]])
def test_a_bad_correlation_is_named(series, ar1):
    with pytest.raises(GRShrinkError, match="ar1 must be"):
        GRShrink.from_formula("y ~ t", series(20, 0)).fit(ar1=ar1)


def test_dask_refuses_what_needs_order_and_matches_otherwise(series):
    data, formula = series(120, 0.5), "y ~ s(t, k=8) + z"
    with dask.config.set(scheduler="synchronous"):
        model = GRShrink.from_formula(formula, dd.from_pandas(data, npartitions=3))
        for options in {}, {"ar1": 0.5}, {"cov_type": "cluster", "groups": "z", "ar1": None}:
            with pytest.raises(GRShrinkError, match="Dask"):
                model.fit(**options)
        found = model.fit("bgr1", ar1=None, cov_type="HC3")
        expected = GRShrink.from_formula(formula, data).fit("bgr1", ar1=None, cov_type="HC3")
        assert_allclose(found.bse, expected.bse, rtol=1e-7)
        assert_allclose(found.terms.pvalue, expected.terms.pvalue, rtol=1e-4)
        assert found.findings.diagnostics == pytest.approx(expected.findings.diagnostics)


def test_a_short_series_widens_its_bands_for_the_error_in_its_correlation(series):
    def widening(n):
        model = GRShrink.from_formula("y ~ s(t)", series(n, 0.7, seed=2))
        estimated = model.fit()
        known = model.fit(ar1=estimated.ar1)
        assert_allclose(estimated.fittedvalues, known.fittedvalues, atol=0.01)
        return np.mean(estimated.get_prediction().se / known.get_prediction().se)

    assert widening(80) > 1.08
    assert widening(2000) == pytest.approx(1, abs=0.01)


def test_a_short_series_tests_its_trend_at_a_higher_correlation_too(series):
    model = GRShrink.from_formula("y ~ s(t)", series(80, 0.7, seed=2))
    estimated = model.fit()
    known = model.fit(ar1=estimated.ar1)
    assert estimated.terms.pvalue["s(t)"] > 1.2 * known.terms.pvalue["s(t)"]


@pytest.mark.parametrize("time", ["t", "date"])
def test_a_repeated_time_does_not_hide_a_series_on_dask(series, time):
    def fit(rho, **options):
        data = series(400, rho).assign(date=pd.date_range("2020-01-01", periods=400))
        data = pd.concat([data, data[:1].assign(y=0.0)], ignore_index=True)
        return GRShrink.from_formula(f"y ~ s({time})", dd.from_pandas(data, 2)).fit(**options)

    with pytest.raises(GRShrinkError, match="ar1=None"):
        fit(0.7)
    assert not fit(0.7, ar1=None).ar1 and fit(0.0).edf < 4


def test_a_series_of_more_times_than_knots_are_learnt_from_is_still_one():
    t = np.arange(1_200_000.0)
    assert GRShrink.from_formula("y ~ s(t)", {"t": t, "y": t}).design.terms[1].gridded
    x = np.random.default_rng(0).uniform(size=len(t))
    assert not GRShrink.from_formula("y ~ s(x)", {"x": x, "y": t}).design.terms[1].gridded
