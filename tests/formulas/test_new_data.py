"""New rows are read as the training rows were."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from grshrink import DataError, GRShrink

from .inputs import FRAME, fit, with_value


def test_new_data_in_any_form_gives_the_values_of_a_large_batch(plain):
    expected = plain.get_prediction(FRAME).summary_frame().to_numpy()[3:4]
    row = FRAME.drop(columns="y").assign(other="text").iloc[3:4, ::-1]
    record = row.to_dict("records")[0]
    forms = row, row.iloc[0], record, [record], row.to_dict("list"), pl.from_pandas(row)
    for form in (*forms, pa.Table.from_pandas(row), row.to_records()):
        assert_allclose(plain.get_prediction(form).summary_frame(), expected, rtol=1e-10)


def test_new_rows_for_arrays_are_matched_by_name_or_else_by_position():
    exog = FRAME[["x", "z"]].assign(const=1.0)
    results = GRShrink(FRAME.y.sort_index(), exog).fit()
    expected = results.fittedvalues.to_numpy()
    unnamed = GRShrink(FRAME.y.to_numpy(), exog.to_numpy()).fit()
    assert_allclose(unnamed.predict(exog.set_axis(["x2", "x1", "const"], axis=1)), expected)
    assert_allclose(results.predict(exog.iloc[:, ::-1]), expected)
    assert_allclose(results.predict(exog.to_numpy().tolist()), expected)
    assert_allclose(results.predict(exog.to_numpy()[0]), expected[:1])
    with pytest.raises(DataError, match="has 3 columns, but the new rows have 2"):
        results.predict(np.ones((4, 2)))
    with pytest.raises(DataError, match="Unknown column 'z'"):
        results.predict(exog.rename(columns={"z": "Z"}))


@pytest.mark.parametrize("term", ["s(x)", "cubic(x)", "thin_plate(x)", "mix(x)", "bs(x, df=5)"])
def test_predictions_beyond_the_data_are_continuous_with_widening_bands(term):
    beyond = {"x": FRAME.x.max() + np.array([0, 1e-7, 1, 10, 1e4])}
    table = fit(f"y ~ {term}").get_prediction(beyond).summary_frame()
    assert np.isfinite(table.to_numpy()).all()
    assert table["mean"][1] == pytest.approx(table["mean"][0], abs=1e-4)
    assert table.mean_se[1:].is_monotonic_increasing
    line = fit(f"I(2 * x + 1) ~ {term}").predict({"x": [-10, 20]})
    assert_allclose(line, [-19, 41], atol=1e-3)


@pytest.mark.parametrize("term", ["g", "C(g)", "g:z", "s(x, by=g)"])
def test_an_unseen_level_is_named_with_the_known_ones(term):
    with pytest.raises(DataError, match=r"g\)? has the level 'd'.*'a', 'b', 'c'"):
        fit(f"y ~ {term}").predict(with_value("g", "d"))


def test_levels_are_matched_by_label():
    results = fit("y ~ g + C(k)")
    new = FRAME[FRAME.g != "a"]
    recoded = new.assign(g=pd.Categorical(new.g, ["c", "unused", "b"]), k=new.k.astype(float))
    assert_array_equal(results.predict(recoded), results.predict(new))


def test_an_expression_on_an_ordered_categorical_keeps_the_training_order():
    ordered = FRAME.assign(g=pd.Categorical(FRAME.g, list("cab"), ordered=True))
    results = fit("y ~ I(g > 'a') + g.cat.codes", ordered)
    assert_allclose(results.predict(FRAME), results.fittedvalues)


def test_an_unused_level_changes_nothing(plain):
    results = fit(data=FRAME.assign(g=pd.Categorical(FRAME.g, ["none", "a", "b", "c"])))
    pd.testing.assert_series_equal(results.params, plain.params)


@pytest.mark.parametrize("sign", [1, -1])
def test_bs_goes_on_smoothly_beyond_an_end_with_tied_knots(sign):
    rng = np.random.default_rng(0)
    capped = np.minimum(140 * rng.random(300), 100)
    data = {"c": sign * capped, "y": capped / 100 + rng.normal(0, 0.01, 300)}
    at = np.array([0, 50, 95, 100, 101])
    assert_allclose(fit("y ~ bs(c, df=7)", data).predict({"c": sign * at}), at / 100, atol=0.02)
