"""Designs with too few rows or values, or redundant columns."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from grshrink import GRShrinkError

from .inputs import FRAME, N, assert_same_fit, fit


@pytest.mark.parametrize("term", ["s(v)", "cubic(v)", "thin_plate(v)", "mix(v)"])
@pytest.mark.parametrize("values", [FRAME.x * (np.arange(N) % 5 == 0), FRAME.k, FRAME.flag])
def test_few_distinct_values_give_a_smaller_basis_on_all_the_rows(term, values):
    results = fit(f"y ~ {term}", FRAME.assign(v=values))
    assert results.nobs == N and results.edf <= values.nunique() + 1e-6
    assert np.isfinite(results.get_prediction().summary_frame().to_numpy()).all()


@pytest.mark.parametrize("term", ["s(x, z)", "thin_plate(x, z)"])
def test_a_surface_is_fitted_to_a_few_repeated_sites(term):
    sites = FRAME.iloc[np.tile(np.arange(12), 5)]
    noise = np.random.default_rng(0).normal(0, 0.1, 60)
    results = fit(f"y ~ {term}", sites.assign(y=sites.y + noise))
    assert results.nobs == 60 and results.edf <= 12 + 1e-6
    assert_allclose(results.fittedvalues, sites.y, atol=0.2)


@pytest.mark.parametrize("extra", ["constant", "copy", "I(z - 2 * k)", "x", "single"])
def test_a_redundant_column_leaves_the_fit_stable_and_is_named(extra):
    frame = FRAME.assign(constant=0.1, copy=FRAME.z, single="only")
    base = "y ~ cubic(x) + z + k"
    assert_same_fit(fit(f"{base} + {extra}", frame, "ols"), fit(base, frame, "ols"))
    results = fit(f"y ~ s(x) + z + k + {extra}", frame)
    assert_allclose(results.fittedvalues, fit("y ~ s(x) + z + k").fittedvalues, atol=0.1)
    assert extra in results.findings.aliased
    assert "alias" in str(results.summary()).lower()


@pytest.mark.parametrize("prior", [None, "bgr1"])
def test_more_columns_than_rows_give_edf_that_add_up(prior):
    rng = np.random.default_rng(0)
    wide = pd.DataFrame(rng.normal(size=(20, 50))).add_prefix("v")
    results = fit("y ~ .", wide.assign(y=3 * wide.v0 + rng.normal(size=20)), prior)
    assert results.terms.edf.sum() == pytest.approx(results.edf) and 1 <= results.edf <= 20


@pytest.mark.parametrize("terms", ["x", "s(x)", "cubic(x) + g", "mix(x)"])
@pytest.mark.parametrize("y", [0 * FRAME.x, 0 * FRAME.x + 0.1, 2 * FRAME.x])
def test_an_exact_response_is_fitted_exactly(terms, y):
    results = fit(f"y ~ {terms}", FRAME.assign(y=y))
    assert_allclose(results.get_prediction().conf_int(), np.c_[y, y], atol=1e-4)
    assert "nan" not in str(results.summary()).split()


@pytest.mark.parametrize("terms", ["x", "s(x)", "cubic(x) + g", "mix(x)"])
@pytest.mark.parametrize("count", [0, 1, 2])
def test_very_few_rows_give_a_finite_fit_or_say_so(terms, count):
    try:
        table = fit(f"y ~ {terms}", FRAME[:count]).get_prediction().summary_frame()
    except GRShrinkError as error:
        assert "row" in str(error)
    else:
        assert count and np.isfinite(table.to_numpy()).all()
