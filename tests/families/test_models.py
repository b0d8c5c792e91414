from dataclasses import dataclass

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from matplotlib import pyplot
from numpy.testing import assert_allclose
from scipy import stats

import grshrink
from grshrink import ConvergenceWarning, GRShrink, GRShrinkError, families, plots
from grshrink.fitting import reweighting

FAMILIES = {
    "binary": "binomial",
    "count": "poisson",
    "spread": "negative_binomial",
    "amount": "gamma",
    "cost": "tweedie",
    "part": "beta",
    "heavy": "student",
}


def fit(formula, data, family, prior=None, **options):
    return GRShrink.from_formula(formula, data, family=family).fit(prior, **options)


@pytest.fixture(scope="module", params=FAMILIES)
def results(request, outcomes):
    return fit(f"{request.param} ~ s(x) + z + g + offset(o)", outcomes, FAMILIES[request.param])


def test_a_saved_model_gives_the_same_answers(results, outcomes, tmp_path):
    results.save(tmp_path / "model")
    loaded = grshrink.load(tmp_path / "model")
    assert str(loaded.summary()) == str(results.summary())
    assert_allclose(*(r.get_prediction(outcomes[:5]).summary_frame() for r in (loaded, results)))


@pytest.mark.parametrize("y", ["binary", "spread", "amount"])
def test_dask_gives_the_same_fit(outcomes, y):
    lazy = dd.from_pandas(outcomes, npartitions=2)
    found, expected = (fit(f"{y} ~ s(x) + g + offset(o)", d, FAMILIES[y]) for d in (lazy, outcomes))
    assert_allclose(found.predict(lazy).compute(), expected.fittedvalues, rtol=1e-6)
    assert found.llf == pytest.approx(expected.llf)


def test_quantile_residuals_are_normal_and_seeded(results):
    assert stats.kstest(results.resid_quantile, "norm").pvalue > 0.05
    assert results.resid_quantile.equals(results.residuals(kind="quantile"))


def test_the_residual_plots_use_quantile_residuals(outcomes):
    figure = plots.residuals(found := fit("count ~ x", outcomes, "poisson"))
    assert figure.axes[0].get_ylabel() == "quantile residual"
    assert figure.axes[0].dataLim.ymax == pytest.approx(found.resid_quantile.max())
    pyplot.close(figure)


def test_the_edf_add_up_and_the_smooth_is_found(results):
    assert results.components.edf.sum() == pytest.approx(results.terms.edf.sum())
    assert results.terms.pvalue["s(x)"] < 1e-3
    assert (results.resid_deviance**2).sum() == pytest.approx(results.deviance)


def test_intervals_are_mapped_from_the_linear_scale(results, outcomes):
    new = outcomes[:4].assign(x=[0.1, np.nan, 0.5, 1.3])
    linear, mean = (results.get_prediction(new, which=which) for which in ("linear", "mean"))
    assert_allclose(mean.conf_int(), results.family.mean(linear.conf_int()))
    assert np.isnan(results.quantiles(new)).all(axis=1).tolist() == [False, True, False, False]
    with pytest.raises(GRShrinkError, match="which='mean'"):
        linear.conf_int(obs=True)


def test_an_excluded_term_loses_its_effect_and_needs_no_column(results, outcomes):
    for term, column in ("s(x)", "x"), ("g", "g"), ("z", "z"):
        left = results.predict(outcomes.drop(columns=column), which="linear", exclude=term)
        effect = results.partial_effect(term, outcomes).effect
        assert_allclose(left + effect, results.predict(which="linear"), atol=1e-10)


def test_every_form_of_a_binomial_response_gives_one_fit(outcomes):
    rows = outcomes.assign(x=outcomes.x.round(1), flag=outcomes.binary == 1)
    rows["label"] = np.where(rows.flag, "Yes", "No")
    cells = rows.groupby("x", as_index=False).binary.agg(["sum", "size", "mean"])
    cells = cells.set_axis(["x", "events", "trials", "share"], axis=1)
    expected = fit("binary ~ x", rows, "binomial", "ols").params
    models = [
        *(GRShrink.from_formula(f"{y} ~ x", rows, family="binomial") for y in ("flag", "label")),
        GRShrink.from_formula("cbind(events, trials - events) ~ x", cells, family="binomial"),
        GRShrink.from_formula("share ~ x", cells, family="binomial", weights="trials"),
        GRShrink(rows.binary, sm.add_constant(rows.x), family="binomial"),
    ]
    for model in models:
        assert_allclose(model.fit("ols").params, expected, rtol=1e-7)
    assert "the event is 'Yes'" in str(models[1].fit().summary())


@pytest.mark.parametrize("y", ["binary", "count", "spread", "part", "heavy"])
def test_a_weight_that_repeats_its_row_gives_the_repeated_rows_fit(outcomes, y):
    model = GRShrink.from_formula(f"{y} ~ x + z", outcomes, family=FAMILIES[y], weights="w")
    repeated = fit(
        f"{y} ~ x + z", outcomes.loc[outcomes.index.repeat(outcomes.w)], FAMILIES[y], "ols"
    )
    weighted = model.fit("ols")
    assert_allclose([*weighted.bse, weighted.llf], [*repeated.bse, repeated.llf], rtol=1e-6)
    assert "Variance" not in model.fit().record.notes


def test_ratios_are_exponentiated_coefficients(outcomes):
    found = fit("binary ~ s(x) + g", outcomes, "binomial")
    table = found.ratios()
    assert_allclose(np.log(table[["lower", "upper"]]), found.conf_int().loc[["g[T.b]", "g[T.c]"]])
    assert "Odds ratios" in str(found.summary(ratios=True))
    with pytest.raises(GRShrinkError, match="probit"):
        fit("binary ~ g", outcomes, families.Binomial(link="probit")).ratios()


def test_cross_validation_scores_by_deviance(outcomes):
    folds = np.arange(len(outcomes)) % 2
    table = grshrink.cross_validate("count ~ x + z", outcomes, "ols", folds, family="poisson")
    train, test, family = outcomes[folds == 1], outcomes[folds == 0], sm.families.Poisson()
    mean = sm.GLM.from_formula("count ~ x + z", train, family=family).fit().predict(test)
    assert table.ols[0] == pytest.approx(family.deviance(test["count"], mean) / len(test))


def test_leave_one_out_residuals_are_near_those_of_refits(outcomes):
    found = fit("count ~ x + z", outcomes, "poisson", "ols").resid_loo[0]
    refit = fit("count ~ x + z", outcomes[1:], "poisson", "ols")
    assert found == pytest.approx(refit.residuals(outcomes[:1])[0], abs=1e-3)


@dataclass(frozen=True, kw_only=True)
class Geometric(families.Family):
    dispersion: float | None = 1.0
    discrete = True

    def variance(self, mean):
        return mean * (1 + mean)

    def deviance(self, response, mean):
        best = stats.geom.logpmf(response + 1, 1 / (1 + response))
        return 2 * (best - self.log_likelihood(response, mean, 1))

    def log_likelihood(self, response, mean, weights):
        return weights * stats.geom.logpmf(response + 1, 1 / (1 + mean))


def test_a_family_of_your_own_fits_saves_and_loads(outcomes, tmp_path):
    own = fit("spread ~ x + z", outcomes, Geometric(), "ols")
    same = fit("spread ~ x + z", outcomes, families.NegativeBinomial(theta=1), "ols")
    assert_allclose([*own.params, *own.bse, own.llf], [*same.params, *same.bse, same.llf], 1e-7)
    own.save(tmp_path / "model")
    with pytest.raises(GRShrinkError, match=r"functions=\[Geometric\]"):
        grshrink.load(tmp_path / "model")
    assert_allclose(grshrink.load(tmp_path / "model", [Geometric]).predict(outcomes), own.predict())
    with pytest.raises(GRShrinkError, match="cdf"):
        own.quantiles()


@pytest.mark.parametrize(
    ("y", "value"),
    [
        ("binary", 2),
        ("binary", 0.5),
        ("count", -1),
        ("count", 1.5),
        ("spread", 0.5),
        ("amount", 0),
        ("cost", -2),
        ("part", 1),
    ],
)
def test_an_impossible_response_names_its_first_row(outcomes, y, value):
    data = outcomes.assign(y=outcomes[y].astype(float).mask(outcomes.index.isin([7, 9]), value))
    with pytest.raises(grshrink.DataError, match=f"y is {value} in row 7"):
        fit("y ~ x", data, FAMILIES[y])


@pytest.mark.parametrize(
    ("formula", "family", "options", "message"),
    [
        ("count ~ x", "poisson", {"prior": "bma"}, "bma is for a Gaussian"),
        ("count ~ x", "poisson", {"prior": "dp"}, "dp is for a Gaussian"),
        ("count ~ mix(x)", "poisson", {}, r"mix\(x\) is for a Gaussian"),
        ("count ~ x", "poisson", {"ar1": 0.5}, "ar1= is for"),
        ("count ~ x", "poisson", {"series": "g"}, "series= is for"),
        ("count ~ x", "poisson", {"noise": "~ x"}, "noise= is for"),
        ("count ~ x", None, {"prior": "poisson"}, "family='poisson'"),
        ("count ~ x", "poison", {}, "Did you mean 'poisson'"),
        ("count ~ x", sm.families.Poisson, {}, r"pass Poisson\(\)"),
        ("binary ~ x", sm.families.Binomial(sm.families.links.LogC()), {}, "LogC"),
        ("I(0 * count) ~ x", "poisson", {}, "0 in every row"),
        ("I(3 + 0 * count) ~ s(x)", "gamma", {}, "3 in every row"),
        ("I(-amount) ~ x", families.Gaussian(link="log"), {}, "log link cannot"),
        ("I(cost * (x > 0.6)) ~ x", "student", {}, "no maximum"),
        ("I(x > 0.5) ~ x", families.Binomial(link="identity"), {}, "link 'logit'"),
    ],
)
def test_what_cannot_work_is_refused_by_name(outcomes, formula, family, options, message):
    with pytest.raises(GRShrinkError, match=message):
        fit(formula, outcomes, family, **options)


@pytest.mark.parametrize(("y", "named"), [("binary", "binomial"), ("count", "poisson")])
def test_a_gaussian_summary_names_the_family_that_suits(outcomes, y, named):
    assert f"family='{named}'" in fit(f"{y} ~ x", outcomes, None).record.notes["Family"]
    assert "Family" not in fit(f"{y} ~ x", outcomes, "gaussian").record.notes
    assert "Family" not in fit("amount ~ x", outcomes, None).record.notes


def test_a_fit_that_does_not_settle_says_so(outcomes, monkeypatch):
    monkeypatch.setattr(reweighting, "MAX_ROUNDS", 1)
    with pytest.warns(ConvergenceWarning, match="not settled"):
        assert "Convergence" in str(fit("amount ~ x", outcomes, "gamma", "ols").summary())


def test_a_prediction_interval_for_a_proportion_takes_its_trials(outcomes):
    found = GRShrink.from_formula("share ~ x", outcomes, family="binomial", weights="w").fit("ols")
    new = pd.DataFrame({"x": [0.5], "w": [10]})
    expected = stats.binom.ppf([0.1, 0.9], 10, found.predict(new)[0]) / 10
    assert_allclose(found.quantiles(new, [0.1, 0.9]).iloc[0], expected)
