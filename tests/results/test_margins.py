from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import grshrink
from grshrink import GRShrink, GRShrinkError, datasets

WAGE = datasets.load_wage().assign(
    high=lambda d: 1.0 * (d.wage > 150),
    count=lambda d: (d.wage / 40).round(),
    t=lambda d: d.year - 2002,
)
#: R's marginaleffects 0.32 on these models, from margins.R.
RECORDED = pd.read_csv(Path(__file__).with_name("margins.csv"))
FORMULAS = {
    "gaussian": "wage ~ log(age) * jobclass + I(t**2) + t:age + education",
    "binomial": "high ~ age * jobclass + I(age**2) + t + education",
    "poisson": "count ~ age + sqrt(age):t + jobclass + education + offset(log(t))",
    "gamma": "wage ~ I(age**2) + I(1 / age) + t + jobclass + education",
}


def fit(formula, data, prior=None, **options):
    return GRShrink.from_formula(formula, data, **options).fit(prior)


def slope(results, data, name, step=1e-5):
    up, down = (results.predict(data.assign(**{name: data[name] + h})) for h in (step, -step))
    return ((up - down) / (2 * step)).mean()


@pytest.mark.parametrize("family", FORMULAS)
def test_effects_and_their_errors_are_those_of_marginaleffects(family):
    results = fit(FORMULAS[family], WAGE, "ols", family=family)
    found = pd.concat(
        [
            results.marginal_effects(["age", "education", "jobclass", "t"]),
            results.marginal_effects("age", by="jobclass"),
            results.marginal_effects("jobclass", at={"age": 30}),
        ]
    )
    expected = RECORDED[RECORDED.family == family]
    assert list(found.index) == list(expected.variable)
    assert_allclose(found.effect, expected.effect, rtol=1e-5)
    assert_allclose(found.se, expected.se, rtol=1e-3)  # R differentiates numerically twice


@pytest.mark.parametrize(("y", "theirs"), [("high", smf.logit), ("count", smf.poisson)])
def test_effects_are_those_of_get_margeff(y, theirs):
    formula, family = f"{y} ~ jobclass + age + t", "binomial" if y == "high" else "poisson"
    found = fit(formula, WAGE, "ols", family=family).marginal_effects()
    expected = theirs(formula, WAGE).fit(disp=0).get_margeff(dummy=True).summary_frame()
    assert_allclose(found[["effect", "se", "lower", "upper"]], expected.iloc[:, [0, 1, 4, 5]], 1e-5)
    assert_allclose(found.pvalue, expected.iloc[:, 3], rtol=1e-3)


@pytest.mark.parametrize("prior", ["adaptive", "bgr1", "dp"])
def test_a_lines_effect_is_its_coefficient(survey, prior):
    results = fit("y ~ z + u + g", survey.assign(y=survey.y + 1e9), prior)
    found, names = results.marginal_effects(), results.params.index[1:]
    expected = results.params, results.bse, *results.conf_int().to_numpy().T, results.pvalues
    assert_allclose(found.iloc[:, 1:], np.column_stack(expected)[1:], rtol=1e-5, atol=1e-9)
    assert list(found.contrast) == ["b - a", "c - a", "d - a", "slope", "slope"]
    assert len(found) == len(names)


@pytest.mark.parametrize(
    "family", ["gaussian", "negative_binomial", "gamma", "tweedie", "student", "beta"]
)
def test_a_loaded_model_gives_the_slope_of_its_predictions(survey, family, tmp_path):
    data = survey.assign(y=survey.y / 20 if family == "beta" else survey.y.round())
    results = fit("y ~ s(x, by=g) + s(z) + log(w):x + random(site)", data, family=family)
    results.save(tmp_path / "model")
    data = data.sample(frac=1, random_state=0)
    found = grshrink.load(tmp_path / "model").marginal_effects(data=pl.from_pandas(data))
    pd.testing.assert_frame_equal(found, results.marginal_effects(), rtol=1e-6)
    assert set(found.index) == {"g", "x", "z", "w"}
    for name in "xzw":
        assert found.effect[name] == pytest.approx(slope(results, data, name), rel=1e-3)
    change = results.predict(data.assign(g="d")) - results.predict(data.assign(g="a"))
    assert found.effect["g"].iloc[-1] == pytest.approx(change.mean())


def test_a_step_adds_nothing_to_a_slope_and_alone_gets_a_contrast():
    results = fit("wage ~ age + I(age >= 40) + np.floor(age / 10) + I(t > 3)", WAGE, "ols")
    found = results.marginal_effects()
    assert found.effect["age"] == pytest.approx(results.params["age"])
    assert found.loc["t", ["contrast", "effect"]].tolist() == [
        "7 - 1",
        pytest.approx(results.params["I(t > 3)[T.True]"]),
    ]


def test_a_date_has_a_slope_per_day_and_a_flag_a_contrast():
    data = WAGE.assign(day=pd.Timestamp("2020", tz="Asia/Tokyo") + pd.to_timedelta(WAGE.age, "D"))
    found = fit("wage ~ day + high", data, "ols").marginal_effects()
    assert_allclose(found.effect, smf.ols("wage ~ age + high", data).fit().params[1:], rtol=1e-6)
    assert list(found.contrast) == ["slope", "1 - 0"]


def test_a_log_has_its_slope_over_many_decades():
    x = np.geomspace(1e-9, 1e6, 50)
    results = fit("y ~ log(x)", {"x": x, "y": np.log(x) + np.sin(x)}, "ols")
    expected = results.params["log(x)"] * np.mean(1 / x)
    assert results.marginal_effects().effect["x"] == pytest.approx(expected)


def test_arrays_an_offset_and_incomplete_rows_are_read_as_predict_reads_them():
    X = np.column_stack([np.ones(len(WAGE)), WAGE.age])
    results = GRShrink(WAGE["count"].to_numpy(), X, family="poisson", offset=WAGE.t / 9).fit()
    expected = np.asarray(results.params)[1] * results.fittedvalues.mean()
    assert results.marginal_effects().effect["x1"] == pytest.approx(expected)
    new, offset = np.vstack([[1, np.nan], X]), np.append(0, WAGE.t / 9)
    assert results.marginal_effects(data=new, offset=offset).effect["x1"] == pytest.approx(expected)


def test_groups_and_settings_label_their_rows(survey):
    results = fit("y ~ x * z", survey, "ols")
    gappy = survey.assign(x=survey.x.where(survey.index > 5))
    found = results.marginal_effects({"x": (0, 2)}, data=gappy, by="g", at={"z": [1, 4]})
    assert found[["z", "g"]].to_numpy().tolist() == [[z, g] for z in (1, 4) for g in "abcd"]
    assert_allclose(found.effect, 2 * (results.params["x"] + found.z * results.params["x:z"]))
    assert list(results.marginal_effects("x", by="g").g) == list("abcd")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"variables": "zz"}, "Did you mean 'z'"),
        ({"variables": {"z": 1}}, "two or more"),
        ({"variables": "z", "at": {"g": "e"}}, "known levels"),
        ({"variables": "z", "at": {"x": np.nan}}, "missing value"),
        ({"at": 3}, "at must"),
        ({"by": [1, 2]}, "by must"),
        ({"variables": "x", "at": {"x": 0}}, "no slope in x"),
    ],
)
def test_a_bad_request_is_named(survey, options, message):
    with pytest.raises(GRShrinkError, match=message):
        fit("y ~ sqrt(x) + z + g", survey).marginal_effects(**options)


def test_a_factor_of_over_a_thousand_levels_is_contrasted_only_as_asked():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=2200), "g": np.arange(2200) % 1100})
    results = fit("y ~ x + C(g)", data.assign(y=data.x + data.g % 2 + rng.normal(size=2200)))
    assert list(results.marginal_effects().index) == ["x"]
    with pytest.raises(GRShrinkError, match=r"variables={'g': \[0, 1\]}"):
        results.marginal_effects("g")
    found = results.marginal_effects({"g": [0, 1]}).effect["g"]
    assert found == pytest.approx(results.params["C(g)[T.1]"])
    matrix = results.design_matrix(data[:5])
    assert_allclose(matrix @ results.params, results.predict(data[:5]))
