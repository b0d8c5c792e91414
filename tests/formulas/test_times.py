"""Dates and durations are elapsed days."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from grshrink import DataError, GRShrink

from .inputs import FRAME, N, assert_same_fit, fit


@pytest.mark.parametrize("term", ["s(t)", "t", "cubic(t):g", "center(t)", "s(t, period='year')"])
def test_times_are_elapsed_days_in_any_unit_or_zone(term):
    def fit(formula, data):  # these uneven days could be a series only as dates
        return GRShrink.from_formula(formula, data).fit(ar1=None)

    seconds = np.round(FRAME.x * 3e7) - np.round(FRAME.x * 3e7).min()
    durations = pd.to_timedelta(seconds, unit="s")
    dates = pd.Timestamp("2020-03-01", tz="Europe/Paris") + durations
    numeric = term.replace("'year'", "365.25")
    expected = fit(f"y ~ {numeric}", FRAME.assign(t=seconds / 86_400))
    for times in durations, dates.dt.tz_convert(None), dates:
        results = fit(f"y ~ {term}", FRAME.assign(t=times))
        assert_same_fit(results, expected)
    tokyo = FRAME.assign(t=dates.dt.tz_convert("Asia/Tokyo").dt.as_unit("ns"))
    for new in tokyo, tokyo.astype({"t": object}), pl.from_pandas(tokyo), tokyo.astype({"t": str}):
        assert_allclose(results.predict(new), expected.fittedvalues, atol=1e-7)
    with pytest.raises(DataError, match="t held dates"):
        results.predict(FRAME.assign(t=seconds))


def test_dates_of_every_kind_are_dates_and_effects_show_them():
    dates = pd.Series(pd.date_range("2001-01-01", periods=N, freq="MS"), FRAME.index)
    expected = fit("y ~ s(t)", FRAME.assign(t=dates))
    for kind in dates.dt.date, dates.dt.to_period("M"), dates.astype("date32[pyarrow]"):
        assert_same_fit(fit("y ~ s(t)", FRAME.assign(t=kind)), expected)
    assert list(expected.partial_effect("s(t)").t.iloc[[0, -1]]) == [dates.min(), dates.max()]
    first = expected.predict({"t": [datetime.date(2001, 1, 1), None]})
    assert_allclose(first, [expected.fittedvalues.iloc[0], np.nan])
