import numpy as np
import pandas as pd
import patsy
import pytest
from numpy.testing import assert_allclose

import grshrink
from grshrink import GRShrink

FORMULAS = [
    "s(x) + g * z + offset(log(w))",
    "s(x, by=g) + s(z, by=u) + random(site)",
    "s(x, z) + C(g, Sum):u",
    "0 + g + cubic(x, k=6) + s(z, period=3)",
    "thin_plate(x, k=5) + bs(z, df=4) + I(u + 1e6)",
]


@pytest.mark.parametrize("family", ["gaussian", "gamma"])
@pytest.mark.parametrize("terms", FORMULAS)
def test_the_parts_and_the_columns_make_up_the_linear_predictor(survey, terms, family, tmp_path):
    GRShrink.from_formula(f"y ~ {terms}", survey, family=family).fit().save(tmp_path / "model")
    results = grshrink.load(tmp_path / "model")
    new = survey[40::-1].assign(x=1.2 * survey.x.where(survey.index != 7))
    expected, parts = results.predict(new, which="linear"), results.contributions(new)
    pd.testing.assert_series_equal(parts.sum(axis=1, skipna=False), expected)
    matrix = results.design_matrix(new)
    assert_allclose(matrix @ results.params + parts.get("offset", 0), expected, rtol=1e-8)
    inside = results.design_matrix(survey)
    errors = np.sqrt((inside @ results.cov_params() * inside).sum(axis=1))
    assert_allclose(errors, results.get_prediction(survey, which="linear").se_mean, rtol=1e-2)


@pytest.mark.parametrize("terms", ["g * z + u", "0 + g + g:z", "C(g, Helmert) * I(x > 0.5) + z:u"])
def test_plain_columns_are_patsys(survey, terms):
    found = GRShrink.from_formula(f"y ~ {terms}", survey).fit().design_matrix()
    expected = patsy.dmatrix(terms, survey, return_type="dataframe")
    pd.testing.assert_frame_equal(found, expected, atol=1e-12)


def test_a_terms_part_is_its_partial_effect(survey):
    results = GRShrink.from_formula("y ~ s(x) + g + z", survey).fit()
    for term in "s(x)", "g", "z":
        assert_allclose(results.contributions()[term], results.partial_effect(term, survey).effect)


def test_a_forecast_shows_what_it_carries_over(series):
    data = series(300, 0.8)
    results = GRShrink.from_formula("y ~ s(t)", data[:290]).fit()
    parts = results.contributions(data[290:])
    assert_allclose(parts.sum(axis=1), results.predict(data[290:]))
    assert parts["last residual"].abs().is_monotonic_decreasing


def test_arrays_in_give_an_array_out(survey):
    X = np.column_stack([survey.z, np.full(len(survey), 2.0), survey.u])
    assert_allclose(GRShrink(survey.y.to_numpy(), X).fit().design_matrix(X), X)


def test_a_partial_residual_is_on_the_scale_of_the_link(survey):
    results = GRShrink.from_formula("y ~ s(x) + z", survey, family="gamma").fit()
    found = results.partial_residuals("x", survey.assign(z=survey.z.where(survey.index > 0)))
    relative = survey.y / results.fittedvalues - 1
    assert_allclose((found.partial_residual - found.effect)[1:], relative[1:])
