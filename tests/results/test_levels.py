import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import grshrink
from grshrink import GRShrink, GRShrinkError

GRID = pd.DataFrame({"x": np.linspace(0.2, 0.8, 7)})


def fit(terms, data, **options):
    return GRShrink.from_formula(f"y ~ {terms}", data, **options).fit()


@pytest.mark.parametrize("family", ["gaussian", "gamma"])
@pytest.mark.parametrize(
    "terms", ["s(x, by=g) + z", "s(x) + s(x, by=g)", "C(g) + s(x, by=g) + g:x + random(site)"]
)
def test_a_difference_is_that_of_the_predictions(survey, terms, family, tmp_path):
    fit(terms, survey, family=family).save(tmp_path / "model")
    results = grshrink.load(tmp_path / "model")
    found = results.difference("s(x, by=g)", "b", "a", GRID)
    b, a = (GRID.assign(g=level, z=1, site=0) for level in "ba")
    linear = [results.predict(each, which="linear") for each in (b, a)]
    assert_allclose(found.effect, linear[0] - linear[1])
    rows = results.design_matrix(b) - results.design_matrix(a)
    assert_allclose(found.se**2, (rows @ results.cov_params() * rows).sum(axis=1), rtol=1e-6)
    assert list(found) == list(results.partial_effect("s(x, by=g)").drop(columns="g"))


def test_a_product_with_another_variable_is_averaged_over_the_rows(survey):
    results = fit("s(x, by=g) + g * z", survey)
    found = results.difference("s(x, by=g)", "c", "a").iloc[100]
    c, a = (results.predict(survey.assign(x=found.x, g=level)) for level in "ca")
    assert found.effect == pytest.approx((c - a).mean())


def test_crossed_factors_bring_all_their_main_effects(survey):
    results = fit("g * h + s(x, by=g:h)", survey.assign(h=np.where(survey.u > 0, "up", "down")))
    found = results.difference("s(x, by=g:h)", ("a", "up"), "b:down", GRID)
    one, other = GRID.assign(g="a", h="up"), GRID.assign(g="b", h="down")
    assert_allclose(found.effect, results.predict(one) - results.predict(other))


def test_a_difference_of_means_has_the_spread_of_its_draws(survey):
    results = fit("s(x) + s(x, by=g) + z", survey, family="gamma")
    found = results.difference("s(x, by=g)", "b", "a", GRID, which="mean")
    b, a = (GRID.assign(g=level, z=survey.z.mean()) for level in "ba")
    assert_allclose(found.effect, results.predict(b) - results.predict(a))
    assert_allclose(found.se, (results.sample(4000, b) - results.sample(4000, a)).std(), rtol=0.05)
    assert_allclose(found.lower + found.upper, 2 * found.effect)


@pytest.mark.parametrize(
    ("terms", "arguments", "message"),
    [
        ("s(x, by=g)", ("x", "a", "e"), "no level 'e'"),
        ("s(x) + g", ("x", "a", "b"), "marginal_effects"),
        ("s(x, by=g) + g:x:z", ("s(x, by=g)", "a", "b"), "also depend on g:x:z"),
    ],
)
def test_a_difference_that_has_no_meaning_is_refused(survey, terms, arguments, message):
    with pytest.raises(GRShrinkError, match=message):
        fit(terms, survey).difference(*arguments)


@pytest.mark.parametrize(
    ("terms", "one", "other"),
    [
        ("s(x, by=flag)", True, False),
        ("flag * x + flag * z + s(x, by=flag)", True, False),
        ("k * z + s(x, by=C(k))", 2, 0),
    ],
)
def test_a_flag_or_a_code_brings_its_main_effect_though_that_is_a_number(survey, terms, one, other):
    data = survey.assign(flag=survey.u > 0, k=survey.site % 3)
    results, name = fit(terms, data.assign(y=data.y + 2 * data.flag)), "k" if one == 2 else "flag"
    term = terms.rpartition(" + ")[2]
    found = results.difference(term, one, other).iloc[100]
    a, b = (results.predict(data.assign(x=found.x, **{name: level})) for level in (one, other))
    assert found.effect == pytest.approx((a - b).mean())
    assert_allclose(results.partial_effect(term, data).effect, results.contributions()[term])


def test_beside_a_common_curve_the_variable_names_the_departures(survey):
    results = GRShrink.from_formula("y ~ s(x) + s(x, by=g)", survey).fit()
    rows = results.grid(at={"x": GRID.x})
    expected = results.predict(rows.assign(g="b")) - results.predict(rows.assign(g="a"))
    assert_allclose(results.difference("x", "b", "a", GRID).effect, expected, atol=1e-10)
