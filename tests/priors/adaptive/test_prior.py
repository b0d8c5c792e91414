"""The default prior: its pieces against independent oracles, and what it promises as a whole."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize, stats

from grshrink import ConvergenceWarning, GRShrink, PriorError, priors
from grshrink.priors.adaptive import averaging, selection
from grshrink.priors.normal import mode
from grshrink.priors.normal.evidence import Likelihood, Regression
from grshrink.r import crosscheck
from grshrink_bases.basis import Shape
from grshrink_formulas.frames.memory import MemoryRows


def simulate(functions, n, sigma, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(size=(n, len(functions)))
    mean = sum(function(column) for function, column in zip(functions, x.T, strict=True))
    return pd.DataFrame(x).add_prefix("x").assign(y=mean + sigma * rng.normal(size=n)), mean


def fit_smooths(frame, prior=None, options="", **others):
    formula = "y ~ " + " + ".join(f"s({x}{options})" for x in frame.columns.drop("y"))
    return GRShrink.from_formula(formula, frame).fit(prior, **others)


def error(results, mean):
    return np.mean((np.asarray(results.fittedvalues) - mean) ** 2)


def sine(cycles):
    return lambda x: np.sin(2 * np.pi * cycles * x)


def peak(x):
    return np.exp(-256 * (x - 0.5) ** 2)


def small_regression(seed, rows=15, columns=6):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    return X, X @ rng.normal(size=columns) + rng.normal(size=rows), rng


def log_density(X, y, covariance, sigma):
    """The normal density of y, written out with its n × n covariance."""
    return stats.multivariate_normal.logpdf(
        y, cov=sigma**2 * (np.eye(len(y)) + X @ covariance @ X.T)
    )


@given(st.integers(0, 999), st.integers(2, 12), st.integers(1, 12))
def test_the_evidence_is_the_normal_density_of_y(seed, rows, columns):
    X, y, rng = small_regression(seed, rows, columns)
    log_variances = rng.normal(0, 2, columns)
    fit = Regression(X, y, Likelihood(rows, 0.7, 0.0)).given(log_variances)
    assert_allclose(fit.log_evidence, log_density(X, y, np.diag(np.exp(log_variances)), 0.7))


@pytest.mark.parametrize("sigma", [None, 1.3])
def test_newtons_method_finds_the_mode_that_a_general_optimiser_finds(sigma):
    X, y, rng = small_regression(1)
    features = np.column_stack([np.full(6, 5.0), rng.normal(size=(6, 2))])

    def cost(point):
        variances = np.diag(np.exp(features @ point[:3]))
        return point[:3] @ point[:3] / 2 - log_density(X, y, variances, sigma or np.exp(point[3]))

    expected = optimize.minimize(cost, np.zeros(4), method="Powell", tol=1e-12).x[:3]
    regression = Regression(X, y, Likelihood(15, sigma, 0.0))
    found = mode.maximise(regression, np.zeros(6), features, np.ones(3), 1e-12)
    assert found.converged
    assert_allclose(found.theta, expected, atol=1e-5)


def test_the_averaged_prior_reproduces_the_average_of_every_shape_and_level():
    X, y, rng = small_regression(2, 30, 7)
    variances, root = np.exp(rng.normal(size=7)), rng.normal(size=(5, 4))
    group = slice(2, 7)

    def with_block(block):
        covariance = np.diag(variances)
        covariance[group, group] = block
        return covariance

    def posterior_mean(covariance):
        return covariance @ X.T @ np.linalg.solve(np.eye(30) + X @ covariance @ X.T, y)

    levels = np.arange(-5.0, 15.0)
    unit = root @ root.T / np.sum((X[:, group] @ root) ** 2)
    models = [np.diag(variances), *(with_block(np.exp(level) * unit) for level in levels)]
    level_prior = stats.norm.pdf(levels, 4, 5) / stats.norm.pdf(np.arange(-5, 33), 4, 5).sum()
    weights = np.exp([log_density(X, y, model, 1.0) for model in models])
    weights *= [1, *(np.exp(-1.0) * level_prior)]
    log_occam = np.log(weights[1:].sum() / weights[0])  # so that both sides count
    weights[0] *= np.exp(log_occam)
    expected = weights @ np.array([posterior_mean(model) for model in models]) / weights.sum()

    likelihood = Likelihood(30, 1.0, 0.0)
    fit = Regression(X, y, likelihood).given(np.log(variances))
    prior = averaging.average(fit, likelihood, group, log_occam, [Shape(root, -1.0)]).prior
    assert_allclose(posterior_mean(with_block(prior @ prior.T)), expected, atol=1e-4)


def test_propagation_is_close_to_enumerating_every_subset():
    rng = np.random.default_rng(3)
    X = rng.normal(size=(40, 8)) + 0.5 * rng.normal(size=(40, 1))
    y = X[:, :3] @ [1.0, -0.5, 0.3] + rng.normal(size=40)
    weights, means = [], []
    for chosen in map(np.array, itertools.product([0.0, 1.0], repeat=8)):
        weights.append(np.exp(log_density(X, y, np.diag(chosen), 1)) * (0.3 / 0.7) ** chosen.sum())
        means.append(chosen * (X.T @ np.linalg.solve(np.eye(40) + (X * chosen) @ X.T, y)))
    expected = np.average(means, axis=0, weights=weights)

    prior = selection._Prior(np.array([0.0, 1.0]), np.array([[0.7], [0.3]]), np.zeros(1))
    found = selection._propagate(
        Regression(X, y, Likelihood(40, 1.0, 0.0)), lambda _: prior, 1, 0.3
    )
    mean = np.linalg.solve(X.T @ X + np.diag(1 / found.variances), X.T @ y)
    assert_allclose(mean, expected, atol=0.01)
    assert np.abs(np.linalg.lstsq(X, y)[0] - expected).max() > 0.1


def test_fit_means_the_adaptive_prior():
    frame, _ = simulate([peak], 100, 0.2)
    assert fit_smooths(frame).params.equals(fit_smooths(frame, priors.Adaptive()).params)


def test_a_line_costs_about_one_edf_and_a_null_term_little():
    frames = (simulate([sine(1), lambda x: 2 * x, np.zeros_like], 300, 0.5, i) for i in range(30))
    line, null = np.mean([fit_smooths(frame).terms["edf"].iloc[2:] for frame, _ in frames], axis=0)
    assert 0.95 < line < 1.35
    assert null < 0.6


@pytest.mark.parametrize(("function", "most"), [(peak, 0.75), (sine(1), 0.95)])
def test_the_default_beats_one_smoothing_parameter(function, most):
    draws = [simulate([function], 200, 0.3, seed) for seed in range(20)]
    ours, plain = (
        sum(error(fit_smooths(frame, prior), mean) for frame, mean in draws)
        for prior in ("adaptive", "ridge")
    )
    assert ours < most * plain


def test_forty_cycles_need_no_argument_and_at_most_three_more_passes(monkeypatch):
    frame, mean = simulate([sine(40), np.square], 20_000, 1.0)
    model = GRShrink.from_formula("y ~ s(x0) + s(x1)", frame)
    passes, reduce = [], MemoryRows.reduce
    monkeypatch.setattr(MemoryRows, "reduce", lambda *args: passes.append(1) or reduce(*args))
    results = model.fit(noise="constant")
    assert error(results, mean) < 0.01
    assert 2 <= len(passes) <= 4
    assert results.terms.loc["s(x1)", "columns"] < 30


def test_a_narrow_spike_among_several_smooths_is_resolved():
    frame, mean = simulate([lambda x: 2 * peak(10 * x - 3), sine(1), np.square], 5000, 0.5)
    assert error(fit_smooths(frame), mean) < 0.003


def test_k_overrides_growth():
    frame, mean = simulate([sine(20)], 2000, 0.2)
    results = fit_smooths(frame, options=", k=12")
    assert results.terms["columns"].iloc[1] == 12
    assert error(results, mean) > 0.4


def test_one_far_x_does_not_starve_the_rest_of_knots():
    frame, mean = simulate([sine(1)], 300, 0.1)
    frame.loc[0, "x0"] = 1e9
    assert error(fit_smooths(frame), mean) < 0.001


def test_a_few_effects_are_found_among_more_columns_than_rows():
    rng = np.random.default_rng(0)
    X, truth = rng.normal(size=(60, 600)), np.r_[3, -2, 2, np.zeros(597)]
    results = GRShrink(X @ truth + rng.normal(size=60), X).fit()
    assert np.sum((results.params - truth) ** 2) < 0.3
    assert results.edf < 8
    assert 0.6 < results.scale < 1.6


def test_r_reproduces_the_last_step_with_more_columns_than_rows(r):
    X, y, _ = small_regression(0, 20, 40)
    assert crosscheck(GRShrink(y, X).fit())["relative"].max() < 1e-8


def test_a_curve_is_found_beside_more_columns_than_rows():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(80, 120))).add_prefix("x")
    mean = 2 * np.sin(2 * frame["x0"]) + 3 * frame["x1"] - 2 * frame["x2"]
    formula = "y ~ s(x0) + " + " + ".join(frame.columns[1:])
    results = GRShrink.from_formula(formula, frame.assign(y=mean + rng.normal(0, 0.5, 80))).fit()
    assert error(results, mean) < 0.08
    variances = np.linalg.eigvalsh(results.cov_params())
    assert variances[0] > -1e-10 * variances[-1]


def test_a_weak_effect_among_null_ones_is_not_precisely_zero():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 11))
    model = GRShrink(rng.normal(size=200), X)
    assert (model.fit().bse > 0.85 * model.fit("ols").bse).all()


@given(st.integers(0, 999), st.sampled_from([1e-8, -3.0, 1e8]), st.sampled_from([1e-6, 1e9]))
def test_units_and_order_do_not_matter(seed, x_unit, y_unit):
    frame, _ = simulate([peak, np.log, np.zeros_like], 150, 0.3, seed)
    changed = (frame * [x_unit, 1, x_unit, y_unit]).iloc[::-1, ::-1]
    results, other = fit_smooths(frame), fit_smooths(changed)
    assert_allclose(other.fittedvalues[::-1] / y_unit, results.fittedvalues, atol=1e-6)
    assert_allclose(other.edf, results.edf, atol=1e-6)


@pytest.mark.parametrize("formula", ["y ~ s(x0) + s(x1)", "y ~ x0 + x1"])
@pytest.mark.parametrize(("n", "slope"), [(2, 1), (3, 1), (100, 0), (100, 2)])
def test_tiny_and_exact_data_give_finite_results(formula, n, slope):
    frame, mean = simulate([lambda x: 3 + slope * x, np.zeros_like], n, 0)
    results = GRShrink.from_formula(formula, frame).fit()
    assert np.isfinite(results.get_prediction().summary_frame()).all(axis=None)
    assert n < 100 or error(results, mean) < 1e-16


@pytest.mark.parametrize(("sigma", "least", "most"), [(1e-9, 90, 100), (0.1, 4, 10), (1e3, 1, 2)])
def test_a_given_sigma_is_believed(sigma, least, most):
    results = fit_smooths(simulate([sine(1)], 100, 0.1)[0], sigma=sigma)
    assert results.scale == pytest.approx(sigma**2)
    assert least <= results.edf <= most


@pytest.mark.parametrize(
    ("module", "formula"), [(mode, "y ~ s(x0) + s(x1)"), (selection, "y ~ x0 + x1")]
)
def test_a_search_that_stops_short_says_so(monkeypatch, module, formula):
    monkeypatch.setattr(module, "MAX_STEPS", 1)
    frame, _ = simulate([lambda x: 9 * x + peak(x), np.zeros_like], 200, 0.1)
    with pytest.warns(ConvergenceWarning, match="converge"):
        results = GRShrink.from_formula(formula, frame).fit(noise="constant")
    assert "Convergence" in str(results.summary())


@pytest.mark.parametrize("concentration", [0, -1, np.nan, np.inf, "10"])
def test_an_invalid_concentration_is_refused(concentration):
    with pytest.raises(PriorError, match="concentration"):
        priors.Adaptive(concentration)


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ s(x)"])
def test_sigma_is_found_however_faint_the_noise(formula):
    rng = np.random.default_rng(0)
    x = rng.uniform(size=2000)
    results = GRShrink.from_formula(formula, {"x": x, "y": x + 1e-10 * rng.normal(size=2000)}).fit()
    assert results.scale**0.5 == pytest.approx(1e-10, rel=0.05, abs=0)


def test_a_surface_grows_only_along_the_axis_that_needs_it():
    rng = np.random.default_rng(0)
    x, z = rng.uniform(size=(2, 3000))
    data = {"x": x, "z": z, "y": np.sin(25 * x) + z + 0.3 * rng.normal(size=3000)}
    design = GRShrink.from_formula("y ~ s(x, z)", data).fit().record.design
    along_x, along_z = map(len, design.terms[1].basis.breaks)
    assert along_x > 2 * along_z
