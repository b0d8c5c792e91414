"""Surfaces beside their main effects, and levels' curves beside a common one."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import grshrink
from grshrink import FormulaError, GRShrink
from grshrink.r import crosscheck
from grshrink_formulas import prepare

from .inputs import FRAME, assert_same_fit, fit

CYCLIC = "y ~ s(t, period=24) + s(z) + ti(t, z, period=(24, None))"


def additive(seed, n=300):
    rng = np.random.default_rng(seed)
    x, u = rng.uniform(size=(2, n))
    frame = pd.DataFrame({"x": x, "z": 0.6 * u + 0.4 * x, "g": rng.choice(list("abc"), n)})
    return frame.assign(y=np.sin(6 * x) + 2 * frame.z**2 + rng.normal(0, 0.3, n))


def daily(n=500):
    rng = np.random.default_rng(2)
    frame = pd.DataFrame({"t": rng.uniform(0, 120, n), "z": rng.uniform(size=n)})
    frame["mean"] = np.sin(2 * np.pi * frame.t / 24) * (0.5 + 2 * frame.z)
    return frame.assign(y=frame["mean"] + rng.normal(0, 0.2, n), g=rng.choice(list("ab"), n))


def test_a_surface_beside_its_main_effects_is_their_interaction():
    frame = additive(0)
    results = fit("y ~ s(x) + s(z) + s(x, z)", frame)
    assert_same_fit(results, fit("y ~ s(x) + s(z) + ti(x, z)", frame))
    assert results.terms.pvalue[:3].max() < 1e-6 and results.terms.pvalue["s(x, z)"] > 0.05
    assert results.findings.aliased == ()


@pytest.mark.parametrize(
    ("terms", "curves"),
    [
        ("s(x, z)", (True, True)),
        ("s(z) + s(x, z)", (True, False)),
        ("cubic(x) + s(x, z)", (False, True)),
        ("s(x, w) + s(z, x)", (True, False)),
        ("s(x, by=g) + s(x, z)", (False, True)),
        ("s(x, by=w) + s(x, z)", (True, True)),
        ("s(x, period=1) + s(x, z)", (True, True)),
        ("s(x, period=1) + s(x, z, period=(1, None))", (False, True)),
    ],
)
def test_a_surface_leaves_out_just_the_curves_that_other_terms_fit(terms, curves):
    assert prepare(f"y ~ {terms}", FRAME)[0].terms[-1].basis.curves == curves


def test_an_interaction_averages_to_a_constant_over_either_variable():
    frame = additive(1, 150).eval("y = y + 4 * x * x * z")
    results = fit("y ~ s(x) + s(z) + ti(x, z)", frame)
    effect = results.partial_effect("ti(x, z)", frame[["x"]].merge(frame[["z"]], how="cross"))
    grid = effect.effect.to_numpy().reshape(len(frame), -1)
    assert np.ptp(grid) > 0.3
    assert np.ptp(grid.mean(axis=0)) < 1e-8 and np.ptp(grid.mean(axis=1)) < 1e-8


def test_few_additive_truths_are_rejected_and_most_interactions_are_found():
    def pvalues(effect, count):
        frames = (additive(seed, 150).eval(f"y = y + {effect}") for seed in range(count))
        return np.array(
            [fit("y ~ s(x) + s(z) + ti(x, z)", f).terms.pvalue.iloc[-1] for f in frames]
        )

    assert (pvalues("0", 30) < 0.05).sum() <= 4 and (pvalues("5 * x * z", 5) < 0.05).all()


@pytest.mark.parametrize(
    "formula",
    [CYCLIC, "y ~ s(z, t, period=(None, 24))", "y ~ te(t, z, bs=c('cc', 'cr'), period=24, by=g)"],
)
def test_a_periodic_axis_repeats_smoothly_even_beyond_the_other_axis(formula):
    frame = daily()
    results = fit(formula, frame)
    assert np.sqrt(np.mean((results.fittedvalues - frame["mean"]) ** 2)) < 0.06
    start = frame.t.min()
    new = pd.DataFrame({"t": start + np.array([-1e-3, 0, 1e-3] * 2), "z": [0.5] * 3 + [1.4] * 3})
    now, later = (results.get_prediction(new.assign(t=new.t + d, g="a")) for d in (0, -2400))
    assert_allclose(later.predicted_mean, now.predicted_mean, atol=1e-8)
    assert_allclose(later.se_mean, now.se_mean, atol=1e-8)
    assert np.abs(np.diff(np.reshape(now.predicted_mean, (2, 3)), 2)).max() < 1e-6


def test_the_period_of_a_time_on_either_axis_is_a_duration():
    frame = daily()
    timed = frame.assign(t=pd.Timestamp("2020") + pd.to_timedelta(frame.t, unit="h"))
    expected = fit("y ~ s(z, t, period=(None, 24))", frame)
    assert_same_fit(fit("y ~ s(z, t, period=(None, 'day'))", timed), expected, 1e-4)


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("ti(x, z, period=24)", r"period=\(24, None\)"),
        ("s(x, z, period=(-1, None))", "positive number"),
        ("ti(x, z, bs=c('cc', 'cr'))", "add period="),
        ("ti(x, z):g", r"ti\(x, z, by=g\)"),
    ],
)
def test_a_surface_that_is_misspelt_says_how_to_write_it(term, message):
    with pytest.raises(FormulaError, match=message):
        fit(f"y ~ {term}")


def test_departures_average_zero_and_only_the_level_that_departs_most_stands_out():
    frame = additive(3, 600).eval("y = sin(6 * x) + (y - sin(6 * x) - 2 * z ** 2)")
    assert fit("y ~ s(x) + s(x, by=g)", frame).terms.pvalue["s(x, by=g)"] > 0.05
    frame["y"] += (frame.g == "c") * np.sin(3 * frame.x)
    results = fit("y ~ s(x) + s(x, by=g)", frame)
    curves = results.partial_effect("s(x, by=g)", frame[["g"]].assign(x=0.4))
    other = results.partial_effect("s(x, by=g)", frame[["g"]].assign(x=0.9))
    assert curves.effect.mean() == pytest.approx(other.effect.mean(), abs=1e-8)
    assert results.terms_by_level.pvalue.idxmin() == ("s(x, by=g)", "c")
    assert results.findings.aliased == ()

    ordered = fit("y ~ s(x) + s(x, by=g)", frame.astype({"g": pd.CategoricalDtype(ordered=True)}))
    levels = ordered.terms_by_level.loc["s(x, by=g)"]
    assert levels.edf["a"] == 0 and levels.pvalue["b"] > 0.05 and levels.pvalue["c"] < 1e-6


@pytest.mark.parametrize("prior", [None, "ols", "bgr1"])
@pytest.mark.parametrize("terms", ["s(x, by=g)", "s(x) + s(x, by=g) + random(k)"])
def test_the_levels_edf_add_up_to_their_terms_and_stand_in_the_summary(terms, prior):
    results = fit(f"y ~ z + {terms}", prior=prior)
    assert results.terms_by_level.edf.sum() == pytest.approx(results.terms.edf["s(x, by=g)"])
    assert "g[c]" in results.summary().as_text()


@pytest.mark.parametrize("prior", [None, "ols"])
def test_with_two_levels_each_departure_has_the_test_of_the_whole_term(prior):
    results = fit("y ~ z + s(x, k=6) + s(x, k=6, by=flag)", prior=prior)
    whole = results.terms.pvalue.iloc[-1]
    assert_allclose(results.terms_by_level.pvalue, whole, rtol=0.1 if prior is None else 1e-6)


def test_under_least_squares_a_levels_test_is_the_f_test_of_dropping_its_curve(r):
    expected = r(
        """curve <- splines::bs(d$x, degree = 3)
        a <- curve * (d$g == "a"); b <- curve * (d$g == "b"); c <- curve * (d$g == "c")
        drop1(lm(y ~ z + g + a + b + c, d), test = "F")[c("a", "b", "c"), "Pr(>F)"]""",
        d=FRAME[["x", "y", "z", "g"]],
    )
    found = fit("y ~ z + s(x, k=4, by=g)", prior="ols").terms_by_level
    assert_allclose(found.pvalue, expected, rtol=1e-6)


@pytest.mark.parametrize("prior", ["ols", "bgr1", "horseshoe"])
def test_a_small_level_keeps_only_the_bends_that_its_rows_support(prior, r):
    cars = r("mtcars")
    results = fit("mpg ~ C(am) + s(wt, by=C(am))", cars, prior)
    assert abs(results.params.iloc[1]) < 5 and results.bse.iloc[1] < 5
    between = cars.assign(wt=cars.wt + 0.1)
    assert fit("mpg ~ s(wt, by=C(am))", cars[::2], prior).predict(between).between(0, 45).all()


def test_r_agrees_with_least_squares_on_the_bends_that_are_kept(r):
    assert crosscheck(fit("y ~ s(x, by=g)", FRAME[:40], "ols")).relative.max() < 1e-7


def test_ample_rows_keep_every_bend_under_least_squares():
    assert fit("y ~ s(x, by=g)", additive(0, 600), "ols").edf == pytest.approx(3 * 19)


def test_interactions_are_saved_and_fitted_on_dask(tmp_path):
    frame, formula = daily(), f"{CYCLIC} + s(z, by=g)"
    results = fit(formula, frame)
    results.save(tmp_path / "model")
    loaded, new = grshrink.load(tmp_path / "model"), frame.assign(t=frame.t + 500, z=frame.z * 2)
    assert_allclose(loaded.predict(new), results.predict(new))
    pd.testing.assert_frame_equal(loaded.terms_by_level, results.terms_by_level)
    parted = GRShrink.from_formula(formula, dd.from_pandas(frame, 3)).fit()
    assert_allclose(parted.predict(frame), results.fittedvalues, atol=1e-4)
