"""Missing values drop their rows, and infinite ones are named."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from grshrink import DataError, GRShrink

from .inputs import FRAME, N, assert_same_fit, fit, with_value


@pytest.mark.parametrize("term", ["s(x)", "center(x)", "np.log(x)", "bs(x, df=5)", "I(x > 2)"])
@pytest.mark.parametrize("column", ["x", "y"])
def test_a_missing_value_gives_the_fit_on_the_complete_rows(term, column):
    row = FRAME.x.argmax()
    results = fit(f"y ~ {term}", with_value(column, np.nan, row))
    expected = fit(f"y ~ {term}", FRAME.drop(FRAME.index[row]))
    assert_same_fit(results, expected)
    assert_allclose(results.params, expected.params)
    assert results.fittedvalues.index.equals(expected.fittedvalues.index)


def test_the_summary_counts_dropped_rows_and_unused_columns_drop_none():
    holed = with_value("g", None, 7, with_value("x", np.nan)).assign(unused=np.nan)
    results = fit(data=holed)
    assert (results.nobs, results.record.dropped) == (N - 2, 2)
    assert any("dropped" in x.lower() and "2" in x for x in str(results.summary()).splitlines())


def test_a_column_with_no_values_is_named():
    with pytest.raises(DataError, match=r"no rows.*most often in z"):
        fit(data=with_value("x", np.nan).assign(z=None))


def test_missing_raise_names_the_column_and_row():
    with pytest.raises(DataError, match=f"x is missing in row {FRAME.index[5]}"):
        fit(data=with_value("x", np.nan), missing="raise")


def test_an_expression_that_fills_missing_values_keeps_their_rows():
    holed = with_value("z", np.nan)
    filled = holed.assign(z=holed.z.fillna(0), gap=holed.z.isna())
    assert_same_fit(fit("y ~ z.fillna(0) + np.isnan(z)", holed), fit("y ~ z + gap", filled))


@pytest.mark.parametrize("hole", [("x", np.nan), ("g", None), ("k", pd.NA), ("flag", None)])
def test_missing_values_in_new_data_stay_in_place_in_every_method(plain, hole):
    whole = FRAME[:8].set_axis(list("aabbccdd"))
    new = with_value(*hole, frame=whole)
    methods = [
        plain.predict,
        plain.residuals,
        lambda data: plain.get_prediction(data).summary_frame(),
        lambda data: plain.sample(3, data).T,
        lambda data: plain.partial_effect(hole[0], data)[["effect", "se"]],
    ]
    for method in methods:
        result, expected = method(new), method(whole).to_numpy(copy=True)
        expected[5] = np.nan
        assert result.index.equals(new.index)
        assert_allclose(result, expected, atol=1e-12)


@pytest.mark.parametrize("rows", [FRAME[:0], FRAME[:2].assign(x=None), FRAME[:2].assign(g=np.nan)])
def test_new_data_with_no_complete_row_gives_only_nan(plain, rows):
    assert plain.predict(rows).isna().tolist() == [True] * len(rows)
    assert plain.get_prediction(rows).summary_frame().isna().to_numpy().sum() == 6 * len(rows)


@pytest.mark.parametrize(
    ("formula", "column", "value", "named"),
    [
        ("y ~ s(x)", "x", np.inf, "x"),
        ("y ~ I(1 / x)", "x", np.inf, "x"),
        ("y ~ x", "y", -np.inf, "y"),
        ("y ~ np.log(x)", "x", 0.0, r"np.log\(x\)"),
        ("y ~ s(np.log(x))", "x", -1.0, r"np.log\(x\)"),
        ("y ~ center(np.sqrt(x))", "x", -1.0, r"center\(np.sqrt\(x\)\)"),
    ],
)
def test_an_infinite_value_is_named_with_its_row(formula, column, value, named):
    bad, message = with_value(column, value), f"{named} is .* row {FRAME.index[5]}"
    with pytest.raises(DataError, match=message):
        fit(formula, bad)
    with pytest.raises(DataError, match=message):
        fit(formula).residuals(bad)


def test_arrays_drop_missing_rows_and_refuse_infinite_ones():
    y, exog = FRAME.y.to_numpy(), np.column_stack([np.ones(N), FRAME.x, FRAME.z])
    expected = GRShrink(y[1:], exog[1:]).fit()
    assert_same_fit(GRShrink(np.ma.array(y, mask=np.arange(N) == 0), exog).fit(), expected)
    exog[0, 2] = np.nan
    assert_same_fit(GRShrink(y, exog).fit(), expected)
    assert_allclose(expected.predict(exog), [np.nan, *expected.fittedvalues])
    exog[0, 2] = np.inf
    with pytest.raises(DataError, match="infinite in row 0"):
        GRShrink(y, exog)
