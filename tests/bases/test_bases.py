from dataclasses import dataclass

import numpy as np
import pandas as pd
import patsy
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import BSpline

from grshrink_bases import GRShrinkError, KnotBasis, cubic, mix, s, spline_term, thin_plate
from grshrink_bases.blocks import COMPILED_ROWS, dense, multiply, split_by
from grshrink_bases.bsplines import BSplines

rng = np.random.default_rng(0)
X = rng.uniform(2, 7, (300, 2))


@dataclass(frozen=True, kw_only=True)
class Bump(KnotBasis):
    def shape(self, distance):
        return np.exp(-30 * distance**2)


CASES = {
    "cubic": cubic.basis(1, k=9),
    "thin_plate": thin_plate.basis(1, k=9),
    "s": s.basis(1),
    "periodic": s.basis(1, period=3),
    "mix": mix.basis(1, knots=5),
    "own": spline_term(Bump).basis(1, k=6),
    "tensor": s.basis(2),
    "radial": thin_plate.basis(2),
}


def learnt(name):
    x = X if name in ("tensor", "radial") else X[:, :1]
    return CASES[name].fit(*x.T), x.shape[1]


def test_even_knots_give_the_papers_columns():
    x, p = rng.uniform(size=(50, 1)), 10
    truncated = np.maximum(x - (np.arange(4, p + 1) - 3) / (p - 2), 0) ** 3
    distance = x - (np.arange(2, p + 1) - 1) / p
    options = {"k": p, "knots": "even", "bounds": (0, 1)}
    np.testing.assert_allclose(
        cubic(x[:, 0], **options), np.hstack([x, x**2, x**3, truncated]), atol=1e-14
    )
    np.testing.assert_allclose(
        thin_plate(x[:, 0], **options), np.hstack([x, distance**2 * np.log(abs(distance))])
    )


@given(st.integers(0, 1000), st.integers(1, 40), st.integers(0, 2), st.booleans())
def test_b_splines_match_scipy(seed, intervals, derivative, compiled):
    rng = np.random.default_rng(seed)
    breaks = np.cumsum(rng.lognormal(0, 2, intervals + 1))
    x = np.r_[breaks[:-1], rng.uniform(breaks[0], breaks[-1], COMPILED_ROWS if compiled else 20)]
    splines = BSplines(breaks)
    expected = BSpline(splines.knots, np.eye(splines.width), 3)(x, derivative)
    np.testing.assert_allclose(
        dense(splines(x, derivative)), expected, atol=1e-8 * abs(expected).max()
    )


@pytest.mark.parametrize("rows", [0, 30, COMPILED_ROWS])
def test_a_banded_product_equals_the_dense_one(rows):
    values, codes = rng.normal(size=(rows, 5)), rng.integers(-1, 3, rows)
    expected = np.hstack([values * (codes == level)[:, None] for level in range(3)])
    block, coefficients = split_by(values, codes, 3), rng.normal(size=(15, 2))
    np.testing.assert_array_equal(dense(block), expected)
    np.testing.assert_allclose(multiply(block, coefficients), expected @ coefficients, atol=1e-12)


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("name", CASES)
def test_derivatives_match_differences_inside_and_beyond_the_data(name, order):
    basis, dimension = learnt(name)
    x = np.random.default_rng(1).uniform(0, 9, (40, dimension))
    for axis, step in enumerate(1e-4 * np.eye(dimension)):
        above, below = (basis.columns(x + sign * step, order - 1, axis) for sign in (1, -1))
        exact = basis.columns(x, order, axis)
        np.testing.assert_allclose(exact, (above - below) / 2e-4, atol=1e-3 * abs(exact).max())


@pytest.mark.parametrize("name", [name for name in CASES if name != "periodic"])
def test_a_straight_line_stays_straight_beyond_the_data(name):
    basis, dimension = learnt(name)
    x, far = X[:, :dimension], rng.uniform(-50, 50, (20, dimension))
    slopes = np.arange(1.0, dimension + 1)
    line = np.linalg.lstsq(np.c_[np.ones(300), basis.columns(x)], x @ slopes, rcond=1e-13)[0]
    np.testing.assert_allclose(line[0] + basis.columns(far) @ line[1:], far @ slopes, atol=1e-3)


def test_a_periodic_basis_repeats():
    basis, _ = learnt("periodic")
    np.testing.assert_allclose(basis.columns(X[:, 0]), basis.columns(X[:, 0] - 30), atol=1e-12)


@pytest.mark.parametrize("term", ["cubic(x, k=7)", "thin_plate(x, k=7)", "s(x, z, k=5)"])
def test_patsy_keeps_the_training_knots(term):
    frame = pd.DataFrame(X, columns=["x", "z"])
    design = patsy.dmatrix(term, frame)
    (again,) = patsy.build_design_matrices([design.design_info], frame.head(3))
    np.testing.assert_allclose(again, design[:3])


def test_statsmodels_predicts_from_the_training_knots():
    import statsmodels.formula.api as smf

    frame = pd.DataFrame({"x": X[:, 0], "y": np.sin(X[:, 0])})
    frame.loc[5, "x"] = np.nan
    fit = smf.ols("y ~ cubic(x, k=10)", frame).fit()
    assert fit.nobs == 299
    np.testing.assert_allclose(fit.predict(frame.head(2)), frame.y[:2], atol=1e-3)


def test_few_distinct_values_give_a_smaller_basis():
    assert cubic([0, 1, 5] * 10).shape == (30, 2)
    assert thin_plate(np.r_[np.zeros(80), np.arange(20)], k=8).shape == (100, 8)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 2}, "at least 3"),
        ({"k": 10**7}, "limit"),
        ({"knots": "evn"}, "Did you mean 'even'"),
        ({"knots": [4, 3]}, "increasing"),
        ({"knots": [3, 40]}, "strictly between"),
        ({"knots": [3, 4], "k": 9}, "5 columns"),
        ({"bounds": (0, 1)}, "outside bounds"),
        ({"knot": 3}, "Did you mean 'knots'"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(GRShrinkError, match=message):
        cubic(X[:, 0], **options)
