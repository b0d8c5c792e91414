"""Smooths of variables that are clumped, skewed, far-flung or nearly discrete."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from grshrink import DataError, GRShrink
from grshrink_bases.axis import Axis

rng = np.random.default_rng(0)
X, Z = rng.uniform(size=(2, 300))
NOISE, ROW = rng.normal(0, 0.3, 300), np.arange(300)
SURFACE = np.sin(6 * X) * np.cos(3 * Z)


def fit(terms, mean, *prior, **columns):
    data = pd.DataFrame({"y": mean + NOISE, "z": Z, **columns})
    return GRShrink.from_formula(f"y ~ {terms}", data).fit(*prior)


def error(results, mean, rows=slice(None)):
    return np.mean((results.fittedvalues - mean)[rows] ** 2)


@given(st.integers(0, 1000), st.integers(1, 5), st.floats(0, 9), st.integers(1, 200))
def test_breaks_rise_through_the_range_and_nest_when_doubled(seed, clumps, power, intervals):
    rng = np.random.default_rng(seed)
    values = np.unique(rng.lognormal(size=500) + 10**power * rng.integers(clumps, size=500))
    axis = Axis.of(values)
    coarse, fine = axis.breaks(values, intervals), axis.breaks(values, 2 * intervals)
    assert (coarse[0], coarse[-1]) == (values[0], values[-1])
    assert (np.diff(axis.closed(np.array(coarse))) > 0).all()
    assert set(coarse) <= set(fine)


@pytest.mark.parametrize("values", [np.sort(X), np.arange(12.0), np.unique(np.exp(3 * X))])
def test_ordinary_values_have_no_gap_to_close(values):
    assert not Axis.of(values).has_gaps


@pytest.mark.parametrize(("clumps", "gap"), [(3, 1000), (3, 1e7), (2, 30), (10, 5), (10, 1000)])
def test_a_curve_is_fitted_within_clumps_far_apart_and_is_calm_between_them(clumps, gap):
    v, mean = X + gap * (ROW % clumps), np.sin(6.28 * X)
    results = fit("s(v)", mean, v=v)
    band = results.get_prediction().conf_int()
    assert error(results, mean) < 0.3**2 * 8 * clumps / 300  # least squares at 8 columns a clump
    assert np.mean((band[:, 0] < mean) & (mean < band[:, 1])) > 0.85
    assert np.abs(results.predict({"v": np.linspace(0, v.max(), 500)})).max() < 5


def test_a_curve_that_is_smooth_across_clumps_costs_no_more_for_them():
    v = X + 50 * (ROW % 12)
    assert fit("s(v)", v / 200, v=v).edf < 3
    assert fit("s(v)", (v / 300 - 1) ** 2, v=v).edf < 7


@pytest.mark.parametrize("far", [999, -1e7, 1e12])
@pytest.mark.parametrize(("terms", "mean"), [("s(x, z)", SURFACE), ("s(x)", np.sin(6 * X))])
def test_one_far_value_leaves_the_other_rows_much_as_they_were(terms, mean, far):
    moved, others = fit(terms, mean, x=np.r_[far, X[1:]]), slice(1, None)
    assert error(moved, mean, others) < 1.6 * error(fit(terms, mean, x=X), mean, others)


@pytest.mark.parametrize("far", [1e16, -9.97e36])
@pytest.mark.parametrize(("terms", "mean"), [("s(x, z)", SURFACE), ("s(x)", np.sin(6 * X))])
def test_a_value_so_far_that_the_others_round_away_beside_it_is_survived(terms, mean, far):
    assert error(fit(terms, mean, x=np.r_[far, X[1:]]), mean, slice(1, None)) < 0.02


@pytest.mark.parametrize("rate", [6, 15])
def test_a_surface_on_a_skewed_axis_is_about_as_good_as_on_its_logarithm(rate):
    skewed, even = (fit("s(x, z)", SURFACE, x=x) for x in (np.exp(rate * X), X))
    assert error(skewed, SURFACE) < 1.7 * error(even, SURFACE)


def test_a_plane_on_a_skewed_axis_is_still_a_plane():
    data = {"x": np.exp(6 * X), "z": Z}
    results = GRShrink.from_formula("I(x / 100 - z) ~ s(x, z)", data).fit()
    assert_allclose(results.predict({"x": [350, 900], "z": [0, 1]}), [3.5, 8], atol=1e-3)


def test_a_curve_over_ten_decades_is_fitted():
    assert error(fit("s(x)", np.sin(6 * X), x=10 ** (10 * X)), np.sin(6 * X)) < 0.015


@pytest.mark.parametrize("prior", ["ols", "bgr1", "adaptive"])
@pytest.mark.parametrize("count", [2, 3, 4])
@pytest.mark.parametrize(
    "terms",
    [
        "s(k, z)",
        "s(k, j)",
        "s(k)",
        "cubic(k)",
        "thin_plate(k, j)",
        "s(k, period=13)",
        "s(k, period=13, by=g)",
        "s(w, z, k=5, by=g)",
    ],
)
def test_few_distinct_values_give_tame_predictions_between_them(terms, count, prior):
    k, j, g = ROW % count, ROW // 7 % 3, np.where(ROW % 5 < 2, "a", "b")
    results = fit(terms, np.sin(k), prior, k=k, j=j, g=g, w=np.where(g == "a", 1, k))
    between = {"k": (count - 1) * X, "w": (count - 1) * X, "j": 2 * Z, "z": Z, "g": g}
    assert np.abs(results.predict(between)).max() < 4
    assert results.rsquared > 0


def test_least_squares_on_three_values_is_a_separate_curve_for_each():
    k, mean = ROW % 3, np.sin(ROW % 3 + 3 * Z)
    joint, apart = (fit(t, mean, "ols", k=k) for t in ("s(k, z, k=4)", "C(k) * cubic(z, k=3)"))
    assert joint.edf == pytest.approx(12)
    assert_allclose(joint.fittedvalues, apart.fittedvalues, atol=1e-8)


def test_a_few_hours_of_the_day_get_as_fine_a_basis_as_all_would():
    hour, mean = 9 + ROW % 8, 2.0 * (ROW % 8 == 3)
    assert error(fit("s(hour, period=24)", mean, hour=hour), mean) < 0.01


@pytest.mark.parametrize("term", ["cubic(x)", "thin_plate(x)", "mix(x)"])
def test_a_range_that_hides_most_values_in_rounding_is_refused_with_advice_that_works(term):
    with pytest.raises(DataError, match=r"\(x\).*logarithm"):
        fit(term, np.sin(6 * X), x=10 ** (60 * X))
    logged = fit(term.replace("(x)", "(log(x))"), np.sin(6 * X), x=10 ** (60 * X))
    assert error(logged, np.sin(6 * X)) < 0.01


@pytest.mark.parametrize("decades", [15, 20, 25, 60])
def test_least_squares_survives_any_number_of_decades(decades):
    assert fit("s(x)", np.sin(6 * X), "ols", x=10 ** (decades * X)).rsquared > 0.5


@pytest.mark.parametrize("terms", ["s(k)", "s(k, z)"])
def test_values_that_differ_by_rounding_alone_fit_as_if_they_were_equal(terms):
    k = ROW % 4
    exact, blurred = (fit(terms, np.sin(k), k=k + size * X) for size in (0, 1e-10))
    assert_allclose(blurred.fittedvalues, exact.fittedvalues, atol=0.2)
