import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import linalg, stats

from grshrink import GRShrink, cubic  # noqa: F401
from grshrink.inference.significance import Scores, nested

FORMULA = "y ~ cubic(x, k=5) + z + u + g"


def fit(formula, data, prior=None, **options):
    return GRShrink.from_formula(formula, data, **options).fit(prior)


@pytest.mark.parametrize("prior", ["ols", "bgr1", "james_stein"])
def test_term_tests_are_those_of_drop1_in_r(r, survey, prior):
    expected = r(
        """
        fit <- lm(y ~ poly(x, 3) + z + u + g, data, weights = w)
        as.list(drop1(fit, test = "F")[-1, c("Df", "F value", "Pr(>F)")])
        """,
        data=survey,
    )
    terms = fit("y ~ cubic(x, k=3) + z + u + g", survey, prior, weights="w").terms
    found = terms.loc[["cubic(x, k=3)", "z", "u", "g"], ["df", "statistic", "pvalue"]]
    assert_allclose(found.T, list(expected.values()), rtol=1e-8)


@pytest.mark.parametrize("prior", ["ols", "bgr1", "adaptive", "ridge", "bma"])
def test_unshrunk_estimates_and_pvalues_are_those_of_least_squares(survey, prior):
    formula = "y ~ z * g + u + x"
    ours, theirs = fit(formula, survey, prior), smf.ols(formula, survey).fit()
    names = theirs.params.index
    assert_allclose(ours.unshrunk_params[names], theirs.params, rtol=1e-8)
    assert_allclose(ours.unshrunk_bse[names], theirs.bse, rtol=1e-8)
    assert_allclose(ours.unshrunk_pvalues[names], theirs.pvalues, rtol=1e-7)


def test_a_known_sigma_gives_normal_tests(survey):
    ours = GRShrink.from_formula("y ~ z + u", survey).fit("bgr1", sigma=0.8)
    theirs = smf.ols("y ~ z + u", survey).fit(cov_type="fixed scale", cov_kwds={"scale": 0.64})
    assert_allclose(ours.unshrunk_pvalues, theirs.pvalues, rtol=1e-8)


def test_a_term_inside_another_is_tested_on_what_it_adds(survey):
    data = survey.assign(half=survey.g.isin(["a", "b"]) * 1.0)
    results = fit("y ~ g + half + z", data, "ols")
    f, p, dof = smf.ols("y ~ g + z", data).fit().compare_f_test(smf.ols("y ~ half + z", data).fit())
    assert_allclose(
        results.terms.loc["g", ["statistic", "pvalue", "df"]].astype(float), [f, p, dof]
    )
    assert np.isnan(results.terms.pvalue["half"])
    assert np.isnan(results.unshrunk_params["half"])


def test_an_unshrunk_term_is_tested_by_its_own_interval(survey):
    results = fit("y ~ s(x) + z + g", survey)
    pvalue = results.pvalues["z"]
    assert results.terms.pvalue["z"] == pytest.approx(pvalue)
    assert np.abs(results.conf_int(pvalue).loc["z"]).min() < 1e-9
    joint = results.wald_test("g[T.b], g[T.c], g[T.d]")
    assert results.terms.pvalue["g"] == pytest.approx(float(joint.pvalue))


def test_freeing_terms_beside_a_random_effect_is_generalised_least_squares(survey):
    results = fit("y ~ random(site) + z + u", survey, unshrunk=[])
    deviations, sites = results.variances.sd, pd.get_dummies(survey.site).to_numpy(float)
    variance = (deviations["site"] / deviations["Residual"]) ** 2
    gls = smf.gls("y ~ z + u", survey, sigma=np.eye(160) + variance * sites @ sites.T).fit()
    assert_allclose(results.unshrunk_params[["z", "u"]], gls.params[1:], rtol=1e-8)
    assert_allclose(results.unshrunk_bse[["z", "u"]], gls.bse[1:], rtol=1e-8)


def test_with_more_columns_than_rows_each_term_is_freed_in_turn():
    rng = np.random.default_rng(1)
    data = pd.DataFrame(rng.normal(size=(40, 60))).add_prefix("x")
    data["g"] = rng.choice(list("abc"), 40)
    data["y"] = 3 * data.x0 + 6 * (data.g == "b") + rng.normal(size=40)
    results = fit("y ~ .", data)
    variances = results.posterior.estimate.variances[:60]
    columns = data.filter(like="x") - data.filter(like="x").mean()
    columns /= np.sqrt((columns**2).sum())
    others = (columns * variances @ columns.T).to_numpy()
    gls = smf.gls("y ~ g", data, sigma=np.eye(40) + others).fit()
    names = ["g[T.b]", "g[T.c]"]
    assert_allclose(results.unshrunk_params[names], gls.params[names], rtol=1e-7)
    assert results.terms.pvalue["x0"] < 0.01
    assert (results.terms.pvalue.filter(like="x") < 0.05).sum() <= 6


@pytest.mark.parametrize("prior", ["adaptive", "ridge"])
def test_a_null_column_between_two_real_ones_does_not_borrow_their_effect(prior):
    root, rejected = np.linalg.cholesky(linalg.toeplitz(0.7 ** np.arange(80))), 0
    for seed in range(10):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(60, 80)) @ root.T
        pvalues = GRShrink(X[:, 0] + X[:, 2] + rng.normal(size=60), X).fit(prior).unshrunk_pvalues
        rejected += pvalues[1] < 0.05
    assert rejected <= 2


def test_a_random_term_alone_gets_the_analysis_of_variance(survey):
    expected = stats.f_oneway(*(rows.y for _, rows in survey.groupby("site")))
    found = fit("y ~ random(site)", survey).terms.loc["random(site)"]
    assert_allclose([found.statistic, found.pvalue], expected, rtol=1e-8)


def test_nested_tests_keep_their_size():
    rng = np.random.default_rng(2)
    pvalues = np.array(
        [nested(Scores(t[:25], None, t @ t, 60), 1).pvalue for t in rng.normal(size=(6000, 60))]
    )
    assert 0.04 < (pvalues < 0.05).mean() < 0.065
    assert 0.006 < (pvalues < 0.01).mean() < 0.015


@pytest.mark.parametrize(
    ("term", "prior"), [("s({})", "adaptive"), ("s({})", "bgr1"), ("mix({})", "horseshoe")]
)
def test_a_smooth_is_found_when_it_is_there_and_not_otherwise(survey, term, prior):
    real, null = term.format("x"), term.format("u")
    assert fit(f"y ~ {real} + z", survey, prior).terms.pvalue[real] < 1e-6
    assert fit(f"y ~ {null} + cubic(x, k=4)", survey, prior).terms.pvalue[null] > 0.05


def test_a_smooth_beside_its_own_line_tests_for_curvature(survey):
    noises = np.random.default_rng(0).normal(size=(20, 160))
    lines = [fit("y ~ x + s(x)", survey.assign(y=5 * survey.x + noise)) for noise in noises]
    assert sum(line.terms.pvalue["s(x)"] < 0.05 for line in lines) <= 3
    assert fit("y ~ x + s(x)", survey).terms.pvalue["s(x)"] < 1e-3


@given(st.integers(0, 10**6), st.sampled_from(["adaptive", "bgr1", "ols"]))
def test_tests_do_not_depend_on_order_units_or_labels(survey, seed, prior):
    rng = np.random.default_rng(seed)
    labels = dict(zip("abcd", rng.permutation(list("pqrs")), strict=True))
    other = survey.sample(frac=1, random_state=seed).assign(
        y=lambda d: 1e3 * d.y - 50, z=lambda d: d.z / 1e4, g=lambda d: d.g.map(labels)
    )
    one = fit("y ~ s(x, k=8) + s(u, k=6) + z + g", survey, prior).terms.pvalue[1:]
    two = fit("y ~ g + s(u, k=6) + z + s(x, k=8)", other, prior).terms.pvalue[one.index]
    assert_allclose(np.log(one), np.log(two), rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("prior", ["adaptive", "bgr1", "ols"])
@pytest.mark.parametrize("formula", ["y ~ x", "y ~ s(x)", "y ~ s(x) + z + g", "y ~ 1", "y ~ 0 + g"])
@pytest.mark.parametrize("rows", [3, 8, 60])
@pytest.mark.parametrize("slope", [0, 2])
def test_an_exact_fit_gives_probabilities_or_nothing(survey, prior, formula, rows, slope):
    data = survey[:rows].assign(y=lambda d: 1 + slope * d.x)
    findings = fit(formula, data, prior).findings
    pvalues = np.concatenate([findings.term_pvalue, findings.pvalues])
    assert (np.isnan(pvalues) | ((pvalues >= 0) & (pvalues <= 1))).all()
    assert not np.isinf([*findings.term_statistic, *findings.diagnostics.values()]).any()
    if not slope:
        assert not (findings.term_pvalue[1:] < 0.05).any()
