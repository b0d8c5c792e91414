"""Units, weights, offsets and subsets."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

from grshrink import DataError, GRShrinkError

from .inputs import FRAME, N, assert_same_fit, fit, with_value


@pytest.mark.parametrize("prior", [None, "bgr1"])
@pytest.mark.parametrize("terms", ["s(x) + z", "cubic(x) + z", "x + z"])
def test_extreme_units_and_origins_change_nothing(terms, prior):
    frame = FRAME.assign(x=FRAME.x.rank() ** 2)
    expected = fit(f"y ~ {terms}", frame, prior)
    moved = frame.assign(x=1.7e15 + 1e7 * frame.x, z=1e-8 * frame.z, y=1e8 * (frame.y + 1e6))
    results = fit(f"y ~ {terms}", moved, prior)
    assert_allclose(results.predict(moved) / 1e8 - 1e6, expected.fittedvalues, atol=1e-6)
    assert results.edf == pytest.approx(expected.edf, abs=1e-5)


@pytest.mark.parametrize("terms", [["flag", "g"], ["g:flag", "g:C(k)", "x:g"]])
def test_without_an_intercept_the_order_of_factors_changes_nothing(terms):
    assert_same_fit(*(fit("y ~ 0 + " + " + ".join(order)) for order in (terms, terms[::-1])))


def test_the_scale_of_weights_changes_neither_coefficients_nor_bands():
    one, other = fit(weights="w"), fit(weights=FRAME.w * 1e9)
    assert_allclose(one.params, other.params, atol=1e-6)
    assert_allclose(one.get_prediction().conf_int(), other.get_prediction().conf_int(), atol=1e-6)


def test_rows_of_weight_zero_are_left_out_whatever_they_hold():
    out = (FRAME.x > 2.7) | (FRAME.g == "c")
    frame = FRAME.assign(w=FRAME.w * ~out, z=FRAME.z.mask(out, np.inf))
    assert_same_fit(fit(data=frame, weights="w"), fit(data=FRAME[~out], weights="w"), 1e-12)


def test_weights_offsets_and_subsets_are_aligned_by_index():
    ordered = FRAME.sort_index()
    chosen = FRAME[FRAME.flag]
    expected = smf.wls("I(y - z) ~ x + g", chosen, weights=chosen.w).fit().params
    for subset in ordered.flag, FRAME.flag.to_numpy(), "flag", chosen.index[::-1]:
        options = {"weights": ordered.w, "offset": ordered.z, "subset": subset}
        pd.testing.assert_series_equal(fit("y ~ x + g", FRAME, "ols", **options).params, expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": FRAME.z}, "negative in row"),
        ({"weights": with_value("w", np.inf).w}, "weights is infinite"),
        ({"weights": np.zeros(N)}, "no rows"),
        ({"weights": FRAME.w.reset_index(drop=True)}, "index of weights does not match"),
        ({"weights": [1, 2]}, f"2 values for {N} rows"),
        ({"weights": "W"}, "Did you mean 'w'"),
        ({"offset": "g"}, "is text"),
        ({"subset": [1, 2]}, "label 1"),
        ({"subset": "x"}, "True and False"),
        ({"missing": "drops"}, "Did you mean 'drop'"),
        ({"weight": "w"}, "Did you mean 'weights'"),
        ({"family": "binomial"}, "from 0 to 1"),
        ({"prior": "bgr"}, "Did you mean 'bgr"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(GRShrinkError, match=message):
        fit(**options)


def test_an_offset_carries_over_to_new_data():
    expected = fit("I(y - z) ~ s(x)").fittedvalues + FRAME.z
    assert_allclose(fit("y ~ s(x) + offset(z)").predict(FRAME), expected)
    assert_allclose(fit("y ~ s(x)", offset="z").predict(FRAME), expected)
    by_value = fit("y ~ s(x)", offset=FRAME.z.to_numpy())
    assert_allclose(by_value.predict(FRAME, offset=FRAME.z.sort_index()), expected)
    with pytest.raises(DataError, match="need offset="):
        by_value.predict(FRAME)


def test_prediction_intervals_take_the_new_rows_weights():
    results, new = fit(weights="w"), FRAME[::-1]
    assert_allclose(results.get_prediction(new).var_resid, results.scale / new.w)
    assert_allclose(results.get_prediction(new, weights=4).var_resid, results.scale / 4)
    with pytest.warns(UserWarning, match="weight 1"):
        assert_allclose(results.get_prediction(new.drop(columns="w")).var_resid, results.scale)
