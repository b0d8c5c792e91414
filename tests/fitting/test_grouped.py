import tracemalloc

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

from grshrink import DataError, FormulaError, GRShrink, PriorError, load


def grouped(levels, rows, seed=0):
    rng, n = np.random.default_rng(seed), levels * rows
    g, (x, z, e) = rng.permutation(n) // rows, rng.normal(size=(3, n))
    u, v, trait = rng.normal(size=(3, levels))[:, g]
    columns = {"g": g, "h": rng.integers(9, size=n), "x": x + u, "z": z, "trait": trait}
    return pd.DataFrame(columns).assign(y=x + np.sin(2 * z) + 2 * u + v * z / 2 + e, u=u, e=e)


SMALL = grouped(20, 8)


def fit(formula, data=SMALL, prior=None, **options):
    own = {key: options.pop(key) for key in ("unshrunk", "family", "weights") if key in options}
    return GRShrink.from_formula(formula, data, **own).fit(prior, **options)


def test_a_slope_does_not_depend_on_its_variables_origin_or_units():
    near, far = fit("y ~ x + (z | g)"), fit("y ~ x + (z | g)", SMALL.eval("z = 1e9 + 1e3 * z"))
    assert_allclose(far.fittedvalues, near.fittedvalues, atol=1e-6)
    assert far.variances.sd["g: z"] * 1e3 == pytest.approx(near.variances.sd["g: z"])


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_dask_gives_the_fit_in_memory(family):
    data = SMALL.assign(y=np.random.default_rng(0).poisson(np.exp(2 + SMALL.y / 8)))
    formula, options = "y ~ s(x, k=6) + (z | g) + (1 | h)", {"family": family, "prior": "ridge"}
    lazy, eager = (fit(formula, each, **options) for each in (dd.from_pandas(data, 3), data))
    assert_allclose(lazy.params, eager.params, atol=1e-6)
    assert_allclose(lazy.variances, eager.variances, atol=1e-5)


def test_curves_follow_levels_that_lines_cannot():
    truth = SMALL.u * np.cos(2 * SMALL.z)
    data = SMALL.assign(y=truth + SMALL.e / 10)
    curves, lines = (fit(f"y ~ random(g, {how}=z)", data) for how in ("curve", "slopes"))
    assert np.std(curves.fittedvalues - truth) < np.std(lines.fittedvalues - truth) / 4
    assert_allclose(fit("y ~ s(z, C(g), bs='fs')", data).fittedvalues, curves.fittedvalues)
    assert list(curves.partial_effect("g").columns[:3]) == ["z", "g", "effect"]


def test_a_far_level_is_not_taken_for_a_wild_row():
    rng = np.random.default_rng(0)
    g = rng.integers(150, size=300)
    truth = 2 * rng.standard_t(2, 150)[g]
    results = fit("y ~ (1 | g)", pd.DataFrame({"g": g, "y": truth + rng.normal(0, 0.3, 300)}))
    assert np.std(results.fittedvalues - truth) < 0.3


def test_a_response_without_noise_is_fitted_exactly():
    results = fit("y ~ x + (z | g)", SMALL.eval("y = x + u"))
    assert_allclose(results.resid, 0, atol=1e-6)
    assert results.variances.sd["g"] == pytest.approx(SMALL.u.std(), rel=0.05)


@pytest.mark.parametrize("options", [{"cov_type": "HC3"}, {"cov_type": "cluster", "groups": "h"}])
def test_a_sandwich_allows_for_loud_rows_beside_slopes(options):
    data, indicators = grouped(100, 15).eval("x = x - u"), np.eye(100)
    data = data.assign(h=np.arange(1500) // 5, loud=1 + 2 * (data.x.abs() > 1))
    results = fit("y ~ x + (z | g)", data.eval("y = x + u + loud * e"), noise="constant", **options)
    X, Z = np.c_[np.ones(1500), data.x], indicators[data.g]
    weighted = np.linalg.solve(Z @ Z.T + np.mean(data.loud**2) * np.eye(1500), X)
    gain = np.linalg.solve(X.T @ weighted, weighted.T)
    true = np.sqrt(((gain @ Z) ** 2).sum(axis=1) + gain**2 @ data.loud**2)
    assert_allclose(results.bse[:2], true, rtol=0.12)
    assert true[1] > 1.3 * np.linalg.inv(X.T @ weighted)[1, 1] ** 0.5


@pytest.mark.parametrize(
    ("term", "prior", "error", "message"),
    [
        ("(z | g)", "bma", PriorError, r"cannot fit the covariance of random\(g, slopes=z\)"),
        ("random(g, slope=z)", None, FormulaError, "slopes"),
        ("random(g, slopes='z')", None, FormulaError, "without quotes"),
        ("random(g, slopes=x, curve=z)", None, FormulaError, "term of their own"),
        ("random(g, intercept=False)", None, FormulaError, "neither"),
        ("random(g, slopes=C(e))", None, DataError, "limit of 40"),
    ],
)
def test_what_cannot_be_fitted_is_refused_by_name(term, prior, error, message):
    with pytest.raises(error, match=message):
        fit(f"y ~ {term}", prior=prior)


def test_too_many_levels_for_a_route_are_refused_before_the_work():
    data = grouped(12_000, 2).assign(h=np.arange(24_000) % 7000)
    with pytest.raises(DataError, match=r"random\(h\) are crossed .* 6,000"):
        fit("y ~ (1 | g) + (1 | h)", data)
    with pytest.raises(DataError, match="ols takes each level as a column"):
        fit("y ~ (1 | g)", data, "ols")
    with pytest.raises(DataError, match="series='g'"):
        fit("y ~ (1 | g)", data, ar1=0.5)


def test_many_levels_take_little_memory_from_the_fit_to_the_file(tmp_path):
    data = grouped(20_000, 4).eval("school = g // 2")
    tracemalloc.start()
    results = fit("y ~ s(x, k=30) + (z | g) + (1 | school)", data)
    text, predicted = str(results.summary()), results.get_prediction(data[:500]).summary_frame()
    results.save(tmp_path / "fit")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2e8 and (tmp_path / "fit").stat().st_size < 6e6
    assert "20,000 levels of g" in text
    assert_allclose(load(tmp_path / "fit").get_prediction(data[:500]).summary_frame(), predicted)
    blocks = results.record.design.blocks(results.posterior.problem.rows.table[:500])
    assert_allclose(predicted.mean_se**2, results.posterior.covariance.of_rows(*blocks), rtol=5e-3)


@pytest.fixture
def every_factor_is_large(monkeypatch):
    monkeypatch.setattr("grshrink_formulas.terms.factor.MANY_LEVELS", 5)
    monkeypatch.setattr("grshrink.fitting.grouped.MANY_LEVELS", 5)


@pytest.mark.parametrize("terms", ["C(g, Treatment(3))", "0 + C(g)", "C(g) + C(h)"])
def test_an_eliminated_factor_gives_least_squares(every_factor_is_large, terms):
    data = SMALL.assign(w=1 + SMALL.h)
    ours = fit(f"y ~ {terms} + x", data, "ols", weights="w")
    theirs = smf.wls(f"y ~ {terms} + x", data, weights=data.w).fit()
    assert ours.posterior.problem.design.width <= 2
    for name in "params", "bse", "pvalues", "fittedvalues", "df_resid", "llf":
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-5, atol=1e-7)


def test_an_eliminated_factor_keeps_clustered_errors_and_likelihoods(every_factor_is_large):
    ours = fit("y ~ C(g) + x", prior="ols", cov_type="cluster", groups="h")
    theirs = smf.ols("y ~ C(g) + x", SMALL).fit(cov_type="cluster", cov_kwds={"groups": SMALL.h})
    assert ours.bse["x"] == pytest.approx(theirs.bse["x"])
    data = SMALL.assign(y=np.random.default_rng(0).poisson(np.exp(1 + SMALL.y / 8)))
    ours = fit("y ~ C(g) + x", data, "ols", family="poisson")
    theirs = smf.poisson("y ~ C(g) + x", data).fit(disp=False)
    assert_allclose([ours.params, ours.bse], [theirs.params, theirs.bse], atol=1e-6)


def test_a_trait_of_the_levels_is_aliased_with_an_unshrunk_factor(every_factor_is_large):
    results, without = (fit(f"y ~ C(g) + x {more}", prior="ols") for more in ("+ trait", ""))
    assert results.findings.aliased == ("trait",)
    assert results.bse["x"] == pytest.approx(without.bse["x"])


def test_a_factor_of_20000_levels_gives_the_within_estimator():
    data = grouped(20_000, 3)
    x, y = (data[name] - data[name].groupby(data.g).transform("mean") for name in "xy")
    within = x @ y / (x @ x)
    assert fit("y ~ C(g) + x", data, "ols").params["x"] == pytest.approx(within)
    shrunk = fit("y ~ C(g) + x", data, noise="constant")
    assert shrunk.unshrunk_params["x"] == pytest.approx(within)
    assert len(str(shrunk.summary())) < 5000


@pytest.mark.parametrize("weights", [None, "w"])
def test_the_default_fit_is_the_same_with_its_factor_eliminated(monkeypatch, weights):
    data, formula = grouped(30, 20).eval("w = 1 + h"), "y ~ s(z) + C(g)"
    monkeypatch.setattr("grshrink.priors.constants.MATERIAL", np.inf)  # it then gets no controls
    dense = fit(formula, data, weights=weights, noise="constant")
    monkeypatch.setattr("grshrink.fitting.grouped._QUICKER_LEVELS", 5)
    eliminated = fit(formula, data, weights=weights, noise="constant")
    assert eliminated.posterior.problem.eliminates and not dense.posterior.problem.eliminates
    for name in "fittedvalues", "bse", "log_evidence", "edf":
        assert_allclose(getattr(eliminated, name), getattr(dense, name), rtol=1e-3, atol=1e-3)


def test_an_eliminated_levels_error_follows_its_own_rows_noise():
    data = grouped(300, 20).eval("sd = exp(trait / 2)").eval("y = 3 * u + sd * e")
    results = fit("y ~ trait + random(g)", data)
    errors = results.random_effects["se"].to_numpy()
    assert_allclose(
        np.quantile(errors, [0.1, 0.9]),
        np.quantile(
            np.hypot(data.sd / 20**0.5, 3 * np.hypot(1, data.trait) / 300**0.5), [0.1, 0.9]
        ),
        rtol=0.12,
    )


def test_too_many_correlated_effects_are_refused_by_name():
    data = SMALL.assign(k=np.arange(len(SMALL)) % 21)
    with pytest.raises(DataError, match="21 correlated effects"):
        fit("y ~ (C(k) | g)", data)


def test_a_search_too_wide_to_finish_is_refused_at_once():
    data = pd.DataFrame({"a": np.arange(80), "b": np.arange(80), "y": np.arange(80) % 7})
    with pytest.raises(DataError, match=r"6,400 columns, over the limit of 5,500.*C\(a\):C\(b\)"):
        fit("y ~ C(a):C(b)", data)
