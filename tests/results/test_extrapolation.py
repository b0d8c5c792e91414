import pickle
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import grshrink
from grshrink import Basis, GRShrink, KnotBasis, spline_term
from grshrink.results.extrapolation import Extrapolation
from grshrink_bases import Part
from grshrink_bases.blocks import COMPILED_ROWS, dense_all, multiply_all


class Hinge(KnotBasis):
    def shape(self, distance):
        return np.maximum(distance, 0)


@dataclass(frozen=True, kw_only=True)
class Chebyshev(Basis):
    """Polynomials, which explode outside their range if they are let."""

    width = 12

    def learn(self, points):
        return Chebyshev(limits=((points[0][0], points[0][-1]),))

    def inside(self, x, derivative, axis):
        each = (np.polynomial.Chebyshev.basis(j + 1, self.limits[0]) for j in range(self.width))
        return np.column_stack([polynomial.deriv(derivative)(x[:, 0]) for polynomial in each])

    @property
    def parts(self):
        columns = np.eye(self.width)
        return Part.flat("polynomial", columns[:, :1]), Part.flat("knots", columns[:, 1:])


hinge, chebyshev = spline_term(Hinge), spline_term(Chebyshev)


def rows(count, low, high, seed=1):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.uniform(low, high, (count, 3)), columns=["x", "z", "u"])
    return frame.assign(g=rng.choice(["a", "b"], count), e=rng.normal(size=count))


DATA = rows(600, 0, 1, seed=0).eval("y = sin(18 * x) + cos(5 * z) * x + 0.05 * e")
CURVES = [
    "s(x)",
    "s(x, k=150)",
    "s(x, by=g)",
    "s(x, by=u)",
    "cubic(x, k=30)",
    "thin_plate(x, k=30)",
    "mix(x, knots=(14, 16))",
    "hinge(x, k=25)",
    "chebyshev(x)",
]
TERMS = [*CURVES, "s(x, z, k=(16, 6))", "thin_plate(x, z, k=90)", "s(x, z, k=6, by=g)"]


@cache
def fit(term, response="y"):
    return GRShrink.from_formula(f"{response} ~ {term}", DATA).fit()


def extrapolation(results):
    return Extrapolation(results.record.design, results.record.mean, results.record.covariance)


def effect(term, new, response="y"):
    results = fit(term, response)
    return results.partial_effect(results.terms.index[-1], new)


@pytest.mark.parametrize("term", TERMS)
def test_a_wiggle_is_not_followed_out_and_the_band_holds_what_comes(term):
    new = rows(200, -0.5, 1.5).assign(u=1.0)
    inside, table = effect(term, DATA.assign(u=1.0)).effect, effect(term, new)
    assert table.effect.abs().max() < 2 * inside.abs().max()
    if term in CURVES:
        beyond = ~new.x.between(0, 1)
        truth = np.sin(18 * new.x) + np.sin(5) / 5 * (new.x - 0.5)  # averaged over z
        assert (abs(table.effect - truth) < 2 * table.se)[beyond].mean() > 0.85


@pytest.mark.parametrize("term", TERMS)
def test_a_line_stays_a_line(term):
    slope = "3 * x * u" if "by=u" in term else "3 * x" if term in CURVES else "3 * x - z"
    new = pd.concat([rows(20, -1, 2), rows(20, -300, 300)], ignore_index=True)
    table, line = effect(term, new, f"I({slope})"), new.eval(slope)
    level = (table.effect - line).groupby(new.g).transform("first")
    assert_allclose(table.effect - level, line, rtol=1e-4, atol=1e-3)


def test_a_twist_goes_on_past_the_corners():
    new = rows(30, -3, 4)
    table = effect("s(x, z, k=5)", new, "I(x * z)")
    assert_allclose(table.effect, new.x * new.z - (DATA.x * DATA.z).mean(), atol=1e-3)


@pytest.mark.parametrize("term", TERMS)
def test_the_curve_and_its_band_are_continuous_at_the_edge(term):
    for row in DATA.x.idxmin(), DATA.x.idxmax():
        pair = DATA.loc[[row, row]].reset_index(drop=True)
        table = effect(term, pair.assign(x=pair.x + np.array([-1e-9, 1e-9])))[["effect", "se"]]
        assert_allclose(table.iloc[0], table.iloc[1], atol=1e-6)


@pytest.mark.parametrize("term", ["s(x)", "cubic(x, k=30)", "s(x, z, k=(16, 6))"])
def test_the_slope_is_continuous_at_the_edge(term):
    pair = {"x": DATA.x.max() + np.array([-1e-9, 1e-9]), "z": [0.5, 0.5]}
    within, beyond = fit(term).derivative(term, pair, along="x").derivative
    assert beyond == pytest.approx(within, rel=0.01)


def test_a_model_saved_in_format_1_is_forecast_too():
    results = grshrink.load(Path(__file__).parents[1] / "fixtures/format1/beta.grshrink")
    curve, far = (results.partial_effect("x", new) for new in (None, {"x": [1.2, 1.5]}))
    assert far.effect.abs().max() < 2 * curve.effect.abs().max()
    assert far.se.min() > 2 * curve.se.max()


@pytest.mark.parametrize("term", TERMS)
def test_derivatives_agree_with_the_values(term):
    results, step = fit(term), 1e-6
    new, name = pd.concat([rows(40, -1, 2), rows(4, -90, 90)]), results.terms.index[-1]
    for along in ["x"] if term in CURVES else ["x", "z"]:
        moved = [new.assign(**{along: new[along] + h}) for h in (step, -step)]
        first, second = (results.derivative(name, new, order=j, along=along) for j in (1, 2))
        above, below = (effect(term, each).effect for each in moved)
        assert_allclose(first.derivative, (above - below) / (2 * step), rtol=1e-4, atol=1e-4)
        above, below = (results.derivative(name, each, along=along).derivative for each in moved)
        assert_allclose(second.derivative, (above - below) / (2 * step), rtol=1e-3, atol=1e-2)


@pytest.mark.parametrize("term", ["s(x, k=150)", "thin_plate(x, z, k=90)"])
def test_predictions_and_their_errors_are_those_of_the_forecast(term):
    new = rows(20, 1.1, 2)
    prediction, table = fit(term).get_prediction(new), effect(term, new)
    assert_allclose(np.diff(prediction.predicted_mean), np.diff(table.effect), atol=1e-9)
    assert_allclose(prediction.se_mean, table.se, rtol=0.02)  # the intercept adds a little


@pytest.mark.parametrize("term", CURVES)
def test_bands_widen_with_distance(term):
    new = pd.DataFrame({"x": 1 + np.geomspace(0.01, 1000, 12), "g": "a", "u": 1.0})
    assert effect(term, new).se.is_monotonic_increasing


@pytest.mark.parametrize("term", ["s(x, by=g)", "s(x, z, k=6, by=g)", "s(x, by=u)"])
def test_a_rows_forecast_does_not_depend_on_the_other_rows(term):
    record, new = fit(term).record, rows(COMPILED_ROWS * 4, -1, 2)
    table = record.design.new_rows(new).rows.table
    together = extrapolation(fit(term))
    means, variances = multiply_all(together.blocks(table), record.mean), together.variance(table)
    for row in range(8):
        alone, one = extrapolation(fit(term)), table[row : row + 1]
        assert_allclose(dense_all(alone.blocks(one)) @ record.mean, means[row], atol=1e-9)
        assert_allclose(alone.variance(one), variances[row], atol=1e-12)


@pytest.mark.parametrize("term", [*TERMS, "s(x, period=0.3) + z + g"])
def test_nothing_changes_within_the_range(term):
    results = fit(term)
    table = results.record.design.new_rows(DATA).rows.table
    expected = dense_all(results.record.design.blocks(table))
    assert_array_equal(dense_all(extrapolation(results).blocks(table)), expected)
    assert not extrapolation(results).variance(table).any()


def test_a_periodic_curve_repeats():
    near, far = (effect("s(x, period=0.35)", {"x": DATA.x[:9] + 35 * j}) for j in (0, 1))
    assert_allclose(near[["effect", "se"]], far[["effect", "se"]], atol=1e-9)


def test_a_saved_or_pickled_model_forecasts_alike(tmp_path):
    results, new = fit("s(x, by=g)"), rows(9, -1, 2)
    results.save(tmp_path / "model")
    loaded, table = (
        grshrink.load(tmp_path / "model"),
        results.record.design.new_rows(new).rows.table,
    )
    used = extrapolation(results)
    expected = used.variance(table)
    for other in extrapolation(loaded), pickle.loads(pickle.dumps(used)):
        assert_allclose(other.variance(table), expected)
        assert_allclose(dense_all(other.blocks(table)), dense_all(used.blocks(table)))


@settings(max_examples=10)
@given(st.sampled_from([-1.0, 1.0]), st.integers(-6, 6), st.integers(-1000, 1000))
def test_units_and_direction_do_not_matter(sign, power, origin):
    def forecast(move):
        data = DATA.assign(x=move(DATA.x))
        results = GRShrink.from_formula("y ~ cubic(x, k=20)", data).fit("ols")
        return results.partial_effect("x", {"x": move(np.array([-3, -0.1, 1.01, 1.4]))})

    moved, plain = forecast(lambda x: sign * 10.0**power * (x + origin)), forecast(lambda x: x)
    assert_allclose(moved[["effect", "se"]], plain[["effect", "se"]], rtol=1e-5, atol=1e-5)


def test_a_trend_is_kept_through_its_cycles():
    t = np.arange(2000) / 2000
    data = {"t": t, "y": 10 * t + np.sin(2 * np.pi * 40 * t) + 0.1 * rows(2000, 0, 1).e}
    results = GRShrink.from_formula("y ~ s(t, k=250)", data).fit(ar1=None)
    table = results.partial_effect("t", {"t": [1.1, 1.25]})
    assert_allclose(table.effect, [6, 7.5], atol=1)  # the height of a cycle
    assert table.se.between(np.sqrt(0.5), 2 * np.sqrt(0.5)).all()  # a cycle's sd, to twice that


def test_a_level_that_stops_early_is_forecast_from_where_it_stops():
    data = DATA[(DATA.g == "a") | (DATA.x < 0.5)]
    results = GRShrink.from_formula("y ~ cubic(x, k=25, by=g)", data).fit("ridge")
    table = results.partial_effect(results.terms.index[-1]).query("g == 'b' and x > 0.5")
    assert table.effect.abs().max() < 1.5
    assert table.se.max() < 2


def test_bands_hold_a_random_walk_at_about_their_level():
    covered = []
    for seed in range(40):
        t, y = np.arange(330.0), np.random.default_rng(seed).normal(size=330).cumsum()
        results = GRShrink.from_formula("y ~ cubic(t, k=60)", {"t": t[:300], "y": y[:300]}).fit(
            "ols", ar1=None
        )
        table = results.partial_effect("t", {"t": t[310:]})
        covered.append(abs(table.effect + y[:300].mean() - y[310:]) < 1.96 * table.se)
    assert 0.88 < np.mean(covered) < 0.99
