import numpy as np
import pandas as pd
import pytest

from grshrink import GRShrink, GRShrinkError

rng = np.random.default_rng(0)
DATA = pd.DataFrame(rng.uniform(1, 3, (400, 4)), columns=["x", "z", "u", "se"])
DATA["g"] = rng.choice(list("abc"), 400)
DATA["y"] = np.sin(3 * DATA.x) + DATA.z * DATA.u + (DATA.g == "a") + rng.normal(0, 0.1, 400)


def fit(terms, prior="bgr1"):
    return GRShrink.from_formula(f"y ~ {terms}", DATA).fit(prior)


@pytest.mark.parametrize("terms", ["s(x) + g + z*u", "s(x, by=g) + s(z, u, k=5)", "mix(x) + g:z"])
def test_partial_effects_average_zero_and_add_up_to_the_fit(terms):
    results = fit(terms)
    effects = [results.partial_effect(term, DATA).effect for term in results.terms.index[1:]]
    np.testing.assert_allclose(np.mean(effects, axis=1), 0, atol=1e-9)
    np.testing.assert_allclose(sum(effects) + DATA.y.mean(), results.fittedvalues, atol=1e-8)
    residuals = results.partial_residuals(results.terms.index[1])
    np.testing.assert_allclose(residuals.partial_residual, effects[0] + results.resid, atol=1e-9)


def test_a_numeric_by_shows_the_whole_slope():
    table = fit("cubic(x) + g + cubic(z, k=4, by=u)", "ols").partial_effect("z")
    np.testing.assert_allclose(table.effect, table.z, atol=0.1)


def test_a_slopes_band_is_its_coefficients_interval():
    results = fit("cubic(x) + z")
    end = results.partial_effect("z").iloc[-1]
    interval = end[["lower", "upper"]] / (end.z - DATA.z.mean())
    np.testing.assert_allclose(interval, results.conf_int().loc["z"])
    assert end.simultaneous_upper - end.effect == pytest.approx(end.upper - end.effect, rel=0.04)


def test_a_simultaneous_band_holds_whole_curves_at_its_level():
    results = fit("cubic(x) + g + z*u")
    table = results.partial_effect("x", DATA, alpha=0.2)
    draws = results.sample(3000, DATA.assign(g="a", z=0, u=0), seed=5).to_numpy()
    curves = draws - draws.mean(axis=1, keepdims=True)
    inside = (curves > table.simultaneous_lower.values) & (curves < table.simultaneous_upper.values)
    assert inside.all(axis=1).mean() == pytest.approx(0.8, abs=0.03)


def test_derivatives_match_differences_of_predictions():
    results, at = fit("s(x) + s(z, u, k=5)"), DATA[:20]
    for term, name in ("s(x)", "x"), ("s(z, u, k=5)", "u"):
        above, below = (results.predict(at.assign(**{name: at[name] + h})) for h in (1e-5, -1e-5))
        slopes = results.derivative(term, at, along=name).derivative
        np.testing.assert_allclose(slopes, (above - below) / 2e-5, atol=1e-5)


def test_rows_with_missing_values_stay_in_place():
    new = pd.DataFrame({"x": [1.5, np.nan, 2.0]}, index=["a", "a", "b"])
    table = fit("s(x) + g").partial_effect("x", new)
    assert list(table.index) == ["a", "a", "b"]
    assert table.effect.isna().tolist() == [False, True, False]


def test_a_variable_named_like_a_statistic_is_kept_apart():
    assert list(fit("s(se)").partial_effect("se").columns[:3]) == ["se (variable)", "effect", "se"]


def test_a_request_that_has_no_answer_says_why():
    results = fit("s(z, u, k=4) + x:g")
    with pytest.raises(GRShrinkError, match="pass the data"):
        results.partial_effect("x:g")
    with pytest.raises(GRShrinkError, match="z, u"):
        results.derivative("s(z, u, k=4)")
