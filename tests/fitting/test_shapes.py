"""Curves that are held to a shape."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import interpolate, optimize, special

import grshrink
from grshrink import FormulaError, GRShrink, priors, s  # noqa: F401
from grshrink.r import crosscheck

SIGNS = {"increasing": (1, 1), "decreasing": (1, -1), "convex": (2, 1), "concave": (2, -1)}
GRID = np.concatenate([np.linspace(-60, -1, 60), np.linspace(-0.5, 1.5, 801), np.arange(2.0, 60)])


def make_frame(seed=0, n=150, curve=lambda x: np.sin(7 * x), sigma=0.3):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.uniform(size=(n, 2)), columns=["x", "z"])
    frame["g"], frame["site"] = rng.choice(list("ab"), n), rng.integers(10, size=n)
    return frame.assign(mean=curve(frame.x), y=curve(frame.x) + rng.normal(0, sigma, n))


FRAME = make_frame()


def fit(terms, frame=FRAME, prior=None, family=None, **options):
    return GRShrink.from_formula(f"y ~ {terms}", frame, family=family).fit(prior, **options)


def assert_has_shape(results, shape, level="a"):
    new = pd.DataFrame({"x": GRID, "z": 0.5, "g": level, "site": 0})
    values, (order, sign) = np.asarray(results.predict(new, which="linear")), SIGNS[shape]
    slopes = np.diff(values) / np.diff(GRID)
    assert (sign * np.diff(slopes, order - 1)).min() > -1e-7 * (1 + np.abs(slopes).max())


@given(st.integers(0, 999), st.sampled_from(list(SIGNS)), st.integers(8, 200), st.integers(-6, 1))
def test_a_shape_holds_everywhere_whatever_the_data_say(seed, shape, n, noise):
    frame = make_frame(seed, n, lambda x: np.sin(seed % 12 * x + seed), 10.0**noise)
    results = fit(f"s(x, shape='{shape}')", frame)
    assert_has_shape(results, shape)
    assert results.edf > 1 - 1e-6


@pytest.mark.parametrize("prior", list(priors.NAMED))
def test_every_prior_holds_a_shape(prior):
    assert_has_shape(fit("z + s(x, k=8, shape='decreasing')", prior=prior), "decreasing")


@pytest.mark.parametrize(
    ("others", "options"),
    [
        ("s(z, shape='concave') + g", {}),
        ("s(z) + ti(z, site) - 1", {}),
        ("(z | site)", {}),
        ("g", {"noise": "~ s(x)"}),
        ("g", {"cov_type": "cluster", "groups": "site"}),
        ("g", {"ar1": 0.4}),
        ("I(x + z / 10)", {}),
    ],
)
def test_a_shape_holds_beside_other_terms_and_errors(others, options):
    frame = FRAME.assign(y=FRAME.y + FRAME.site / 10)
    results = fit(f"s(x, shape='convex') + {others}", frame, **options)
    assert_has_shape(results, "convex")
    assert results.components.edf.sum() == pytest.approx(results.edf, abs=1e-6)


def test_a_shape_holds_under_a_noise_that_is_learnt():
    frame = make_frame(n=600)
    results = fit("s(x, shape='convex')", frame.eval("y = mean + (y - mean) * exp(3 * x - 1)"))
    assert results.record.noise.variance is not None
    assert_has_shape(results, "convex")


def test_each_level_has_the_shape_beyond_its_own_rows_too():
    frame = FRAME.assign(x=np.where(FRAME.g == "a", FRAME.x / 2, FRAME.x))
    results = fit("s(x, by=g, shape='decreasing')", frame)
    for level in "ab":
        assert_has_shape(results, "decreasing", level)
    assert results.terms_by_level.edf.sum() == pytest.approx(results.terms.edf.iloc[-1])


@pytest.mark.parametrize(
    "family", ["binomial", "poisson", "negative_binomial", "gamma", "tweedie", "beta", "student"]
)
def test_every_family_holds_a_shape(family):
    rng, mean = np.random.default_rng(0), np.exp(FRAME["mean"])
    responses = {
        "binomial": rng.binomial(1, mean / (1 + mean)),
        "gamma": rng.gamma(4, mean / 4),
        "beta": special.expit(FRAME.y),
        "student": FRAME.y,
    }
    frame = FRAME.assign(y=responses.get(family, rng.poisson(3 * mean)))
    assert_has_shape(fit("s(x, shape='decreasing')", frame, family=family), "decreasing")


@pytest.mark.parametrize("shape", list(SIGNS))
@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_without_shrinkage_the_fit_is_the_constrained_maximum_likelihood(shape, family):
    counts = family == "poisson"
    frame = FRAME.assign(y=np.rint(np.exp(FRAME.y + 1))) if counts else FRAME
    results = fit(f"z + s(x, k=8, shape='{shape}')", frame, "ols", family)
    breaks, (order, sign) = results.record.design.terms[-1].basis.breaks, SIGNS[shape]
    splines = interpolate.BSpline(np.pad(breaks, 3, "edge"), np.eye(8), 3)
    X, y = np.column_stack([splines(frame.x), frame.z]), frame.y.to_numpy()
    rows = sign * (np.diff(np.eye(8), axis=0) if order == 1 else splines(breaks, 2) / 100)

    def misfit(coefficients):
        eta = X @ coefficients
        mean, cumulant = (np.exp(eta),) * 2 if counts else (eta, eta**2 / 2)
        return np.mean(cumulant - y * eta), (mean - y) @ X / len(y)

    bounds = optimize.LinearConstraint(np.pad(rows, ((0, 0), (0, 1))), 0)
    best = optimize.minimize(
        misfit, np.zeros(9), jac=True, method="SLSQP", constraints=bounds, tol=1e-15
    )
    assert_allclose(results.predict(frame, which="linear"), X @ best.x, atol=1e-5)
    assert results.edf == pytest.approx(9 - (rows @ best.x[:8] < 1e-7).sum())


def test_a_true_shape_lowers_the_error_and_its_bands_cover():
    errors, covered, alarms = [], [], 0
    for seed in range(20):
        frame = make_frame(seed, curve=lambda x: special.expit(30 * (x - 0.4)))
        shaped, free = fit("s(x, shape='increasing')", frame), fit("s(x)", frame)
        errors.append([np.mean((r.fittedvalues - frame["mean"]) ** 2) for r in (shaped, free)])
        lower, upper = np.asarray(shaped.get_prediction().conf_int()).T
        covered.append((lower < frame["mean"]) & (frame["mean"] < upper))
        alarms += "Shape" in shaped.record.notes
    assert alarms <= 1  # of 20 tests at the 1% level
    assert np.divide(*np.mean(errors, axis=0)) < 0.9 and np.mean(covered) > 0.9


def test_the_summary_names_the_term_that_the_data_contradict():
    results = fit("s(x, bs='mpi') + s(z, bs='mpi')", FRAME.eval("y = y + z"))
    assert results.record.notes["Shape"] == "the data contradict s(x, bs='mpi') (p < 0.001)"
    assert "the data contradict" in results.summary().as_text()
    assert results.scale == pytest.approx(results.ssr / results.df_resid, rel=0.1)


def test_a_modest_fall_contradicts_a_rise():
    frame = make_frame(curve=lambda x: -0.4 * x)
    assert "Shape" in fit("s(x, shape='increasing')", frame).record.notes


def test_beyond_the_data_derivatives_are_those_of_the_predictions_and_bands_widen():
    results, new = fit("s(x, shape='convex')"), pd.DataFrame({"x": [-2, -0.5, 1.5, 3]})
    slopes = (results.predict(new + 1e-3) - results.predict(new)) / 1e-3
    assert_allclose(results.derivative("x", new).derivative, slopes, rtol=1e-6)
    assert (results.derivative("x", new, order=2).derivative == 0).all()
    se = np.asarray(results.get_prediction(new).se_mean)
    assert se[0] > se[1] > 0.3 < se[2] < se[3]


def test_a_shape_is_saved_and_fitted_on_dask(tmp_path):
    results = fit("s(x, shape='decreasing') + g")
    results.save(tmp_path / "model")
    assert_has_shape(grshrink.load(tmp_path / "model"), "decreasing")
    parted = fit("s(x, shape='decreasing') + g", dd.from_pandas(FRAME, 3))
    assert_allclose(parted.predict(FRAME), results.fittedvalues, atol=1e-5)


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("s(x, shape='increasng')", "increasing"),
        ("s(x, shape=1)", "increasing"),
        ("s(x, shape='convex', period=1)", "cannot have both"),
        ("s(x, z, shape='convex')", "one variable"),
        ("s(x, bs='mpi', shape='convex')", "already gives the shape"),
        ("s(x) + s(x, by=g, shape='convex')", "leave out the common one"),
    ],
)
def test_a_shape_that_cannot_be_held_is_refused(terms, message):
    with pytest.raises(FormulaError, match=message):
        fit(terms)


def test_a_formula_for_the_noise_refuses_a_shape():
    with pytest.raises(FormulaError, match="takes no shape"):
        fit("s(x)", noise="~ s(x, shape='increasing')")


def test_r_is_not_asked_to_refit_a_shape():
    with pytest.raises(grshrink.GRShrinkError, match="without shape="):
        crosscheck(fit("s(x, shape='convex')"))


def test_bare_columns_refuse_a_shape_that_they_could_not_hold():
    with pytest.raises(Exception, match="cannot hold a shape"):
        smf.ols("y ~ s(x, shape='convex')", FRAME)


def test_between_a_few_doses_a_band_keeps_near_what_the_shape_allows():
    frame = FRAME.assign(x=np.array([0.5, 1, 2])[FRAME.site % 3]).eval("y = y - mean + 3 * log(x)")
    band = fit("s(x, shape='increasing')", frame).get_prediction(pd.DataFrame({"x": [1.5]}))
    ((lower, upper),) = np.asarray(band.conf_int())
    assert -0.3 < lower < 3 * np.log(1.5) < upper < 3 * np.log(2) + 0.5
