"""Series as they really come: with gaps, repeats and panels, in any order, and their forecasts."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import grshrink
from grshrink import GRShrink, GRShrinkError


def correlation(data, rho, nugget=0.0):
    t, g = data.t.to_numpy(float), data.g.to_numpy()
    shared = rho ** np.abs(t - t[:, None]) * (g == g[:, None])
    return (1 - nugget) * shared + nugget * np.eye(len(t))


def simulate(times, series=1, rho=0.7, nugget=0.0, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(
        {"t": np.tile(times, series), "g": np.repeat(np.arange(series), len(times))}
    )
    errors = np.linalg.cholesky(correlation(data, rho, nugget)) @ rng.normal(size=len(data))
    data = data.assign(z=rng.normal(size=len(data)), y=data.t / 50 + errors)
    return data.sample(frac=1, random_state=0)


def with_gaps(count, seed=0):
    return np.cumsum(np.random.default_rng(seed).choice([1, 1, 1, 2, 5], count))


def with_repeats(count, seed=0):
    return np.repeat(with_gaps(count, seed), np.random.default_rng(seed).integers(1, 4, count))


def test_a_panel_with_gaps_is_gls_with_corcar1(r):
    data = simulate(with_gaps(20), series=12)
    code = """
    fit <- nlme::gls(y ~ t + z, data, correlation = nlme::corCAR1(form = ~ t | g))
    list(coef = unname(coef(fit)), se = unname(sqrt(diag(vcov(fit)))),
         rho = unname(coef(fit$modelStruct$corStruct, unconstrained = FALSE)))
    """
    theirs, model = (
        r(code, data=data),
        GRShrink.from_formula("y ~ t + z", data, unshrunk=["t", "z"]),
    )
    given = model.fit("ols", ar1=float(theirs["rho"][0]), series="g")
    assert_allclose([given.params, given.bse], [theirs["coef"], theirs["se"]], rtol=1e-6)
    assert model.fit(series="g").ar1 == pytest.approx(theirs["rho"][0], abs=0.003)


@given(st.floats(0.05, 0.95), st.integers(0, 100))
def test_rows_that_share_a_time_are_generalised_least_squares(rho, seed):
    data = simulate(with_repeats(15, seed), series=2, nugget=0.3, seed=seed)
    results = GRShrink.from_formula("y ~ t + z", data).fit("ols", ar1=rho, series="g")
    nugget = results.posterior.problem.working.nugget
    covariance, X = correlation(data, rho, nugget), sm.add_constant(data[["t", "z"]]).to_numpy()
    expected = sm.GLS(data.y.to_numpy(), X, covariance).fit()
    assert_allclose([results.params, results.bse], [expected.params, expected.bse], rtol=1e-6)
    assert results.llf == pytest.approx(expected.llf)
    rest = np.arange(len(data)) != 3
    without = sm.GLS(data.y.to_numpy()[rest], X[rest], covariance[rest][:, rest]).fit()
    assert results.resid_loo.iloc[3] == pytest.approx(data.y.iloc[3] - X[3] @ without.params)
    assert results.leverage.sum() == pytest.approx(3)

    future = pd.DataFrame({"t": [data.t.max() + 2], "g": 1, "z": 0.5})
    across = correlation(pd.concat([data, future]), rho, nugget)[-1, :-1]
    gains, found = np.linalg.solve(covariance, across), results.get_prediction(future)
    mean = expected.params @ [1, future.t[0], 0.5] + gains @ expected.resid
    assert_allclose(found.predicted_mean, mean, rtol=1e-6)
    assert_allclose(found.var_resid, results.scale * (1 - gains @ across), rtol=1e-6)


@pytest.mark.parametrize(
    ("formula", "data"),
    [
        ("y ~ s(t)", simulate(np.append(np.arange(400), 7), nugget=0.01)),
        ("y ~ s(t)", simulate(with_gaps(400))),
        ("y ~ s(t)", simulate(with_repeats(300), nugget=0.3)),
        ("y ~ s(t) + C(g)", simulate(np.arange(80), series=6)),
        ("y ~ s(t) + random(g)", simulate(np.arange(10), series=50)),
    ],
    ids=["one repeat", "gaps", "repeats", "long panel", "short panel"],
)
def test_a_line_stays_a_line_however_the_series_comes(formula, data):
    results = GRShrink.from_formula(formula, data).fit()
    assert results.ar1 == pytest.approx(0.7, abs=0.12)
    assert results.terms.edf["s(t)"] < 3
    assert ("within" in results.record.notes["AR(1)"]) == (data.g.nunique() > 1)


def test_a_wild_row_does_not_hide_a_correlation():
    data = simulate(np.arange(400))
    data.loc[200, "y"] += 100
    assert GRShrink.from_formula("y ~ s(t)", data).fit().ar1 == pytest.approx(0.7, abs=0.08)


def test_a_fast_wave_on_a_grid_is_no_correlation():
    t = np.arange(1000)
    y = 5 * np.sin(2 * np.pi * t / 20) + np.random.default_rng(0).normal(size=1000)
    results = GRShrink.from_formula("y ~ s(t)", {"t": t, "y": y}).fit()
    assert results.ar1 == 0 and results.scale < 1.2


def test_a_given_correlation_follows_a_date_and_not_the_rows():
    data = simulate(np.arange(60))
    data["day"] = pd.Timestamp("2024") + pd.to_timedelta(data.t, unit="D")
    fits = (
        GRShrink.from_formula("y ~ day + z", d).fit("ols", ar1=0.6)
        for d in (data, data.sort_index())
    )
    assert_allclose(*(each.params for each in fits))


def test_a_crowded_covariate_and_a_cycle_are_no_time():
    data = simulate(np.arange(900), rho=0.5)
    data = data.assign(day=data.t % 60, age=np.random.default_rng(0).normal(45, 12, 900).round())
    results = GRShrink.from_formula("y ~ s(age) + s(day, period=60) + s(t)", data).fit()
    assert "along t " in results.record.notes["AR(1)"]
    assert GRShrink.from_formula("y ~ s(age)", data.sort_index()).fit().ar1 == 0


def test_a_forecast_starts_from_its_own_series_last_residual_and_is_saved(tmp_path):
    data = simulate(np.arange(40), series=3)
    results = GRShrink.from_formula("y ~ t", data).fit("ols", ar1=0.8, series="g")
    results.save(tmp_path / "model")
    new = pd.DataFrame({"t": [40, 42, 40, 39], "g": [1, 2, 9, 1]})
    last = results.resid[data.t == 39].groupby(data.g).first()
    line = results.params["Intercept"] + results.params["t"] * new.t
    assert_allclose(
        results.predict(new) - line, [0.8 * last[1], 0.8**3 * last[2], 0, 0], atol=1e-12
    )
    found = results.get_prediction(new)
    assert_allclose(found.var_resid / results.scale, [1 - 0.8**2, 1 - 0.8**6, 1, 1])
    contrast = np.array([1, 40]) - 0.8 * np.array(
        [1, 39]
    )  # the last residual holds the line's error
    assert found.var_pred_mean[0] == pytest.approx(contrast @ results.cov_params() @ contrast)
    loaded = grshrink.load(tmp_path / "model").get_prediction(new)
    assert_array_equal(loaded.summary_frame(), found.summary_frame())


def test_a_bad_series_is_named():
    model = GRShrink.from_formula("y ~ s(t)", simulate(np.arange(30)))
    for series, message in ("id", "'id'"), (3, "name of a column"):
        with pytest.raises(GRShrinkError, match=message):
            model.fit(series=series)
