import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

from grshrink import GRShrink, cubic  # noqa: F401
from grshrink_bases import DataError, GRShrinkError, PriorError

FORMULA = "y ~ cubic(x, k=5) + z + g"


def options(cov_type, data):
    return {"groups": data.site} if cov_type == "cluster" else {}


@pytest.mark.parametrize("cov_type", ["HC3", "cluster"])
@pytest.mark.parametrize(("copies", "weighted"), [(1, False), (1, True), (250, True)])
def test_least_squares_equals_statsmodels(survey, cov_type, copies, weighted):
    data = pd.concat([survey] * copies, ignore_index=True)
    weights, extra = data.w if weighted else np.ones(len(data)), options(cov_type, data)
    model = GRShrink.from_formula(FORMULA, data, weights="w" if weighted else None)
    ours = model.fit("ols", cov_type=cov_type, **extra)
    theirs = smf.wls(FORMULA, data, weights=weights).fit(cov_type=cov_type, cov_kwds=extra)
    names = theirs.params.index
    assert_allclose(ours.cov_params().loc[names, names], theirs.cov_params(), rtol=1e-6)
    assert_allclose(ours.pvalues[names], theirs.pvalues, rtol=1e-5, atol=1e-200)
    assert_allclose(ours.conf_int().loc[names], theirs.conf_int(), rtol=1e-6)
    tests = theirs.wald_test_terms(scalar=True).table
    terms = ours.terms.loc[tests.index]
    assert_allclose(terms.statistic * terms.df, tests.statistic.astype(float), rtol=1e-6)
    assert_allclose(terms.pvalue, tests.pvalue.astype(float), rtol=1e-5, atol=1e-200)


@pytest.mark.parametrize("prior", ["adaptive", "bgr1", "grn", "bma"])
def test_equal_errors_give_back_the_posterior_covariance(prior):
    rng = np.random.default_rng(3)
    data = pd.DataFrame({"x": rng.uniform(size=4000), "z": rng.normal(size=4000)})
    data["y"] = 0.2 * np.sin(5 * data.x) + rng.choice([-1, 1], 4000)
    model = GRShrink.from_formula("y ~ thin_plate(x, k=8) + z", data)
    plain, robust = model.fit(prior), model.fit(prior, cov_type="HC3")
    assert_allclose(robust.params, plain.params)
    assert_allclose(robust.get_prediction().se_mean, plain.get_prediction().se_mean, rtol=0.03)


def test_bands_widen_where_the_noise_is_large():
    rng = np.random.default_rng(4)
    x = rng.uniform(size=600)
    data = pd.DataFrame({"x": x, "y": np.sin(6 * x) + (0.05 + x**2) * rng.normal(size=600)})
    for formula in "y ~ s(x)", "y ~ mix(x)":
        model, ends = GRShrink.from_formula(formula, data), {"x": [0.1, 0.95]}
        robust, plain = (model.fit(noise="constant", cov_type=c) for c in ("HC3", "nonrobust"))
        quiet, loud = robust.get_prediction(ends).se_mean / plain.get_prediction(ends).se_mean
        assert quiet < 0.8
        assert loud > 1.3
        assert robust.terms.pvalue.iloc[1] < 1e-10


def test_repeating_rows_within_clusters_adds_no_significance(survey):
    data = pd.concat([survey.assign(row=range(160))] * 10, ignore_index=True)
    model = GRShrink.from_formula("y ~ s(x, k=6) + s(w, k=6)", data)
    assert model.fit().terms.pvalue.iloc[2] < 0.01
    assert model.fit(cov_type="cluster", groups=data.row).terms.pvalue.iloc[2] > 0.05


@pytest.mark.parametrize("sites", [4, 60])
def test_a_shrunk_fit_takes_the_jackknife_over_clusters(survey, sites):
    groups = np.random.default_rng(0).integers(sites, size=160)
    model = GRShrink.from_formula("y ~ x + z + u", survey, unshrunk=["x", "z", "u"])
    results = model.fit("bgr1", cov_type="cluster", groups=groups)
    X, y = np.c_[np.ones(160), survey[["x", "z", "u"]]], survey.y.to_numpy()
    refits = [np.linalg.lstsq(X[groups != g], y[groups != g])[0] for g in np.unique(groups)]
    shifts = np.array(refits) - results.params.to_numpy()
    assert_allclose(results.cov_params(), shifts.T @ shifts, rtol=1e-6)


def test_groups_follow_the_index_and_skip_dropped_rows(survey):
    data = survey.assign(z=survey.z.mask(survey.index < 5))
    found = GRShrink.from_formula("y ~ z", data).fit(
        "ols", cov_type="cluster", groups=data.site.astype(str)[::-1]
    )
    kept = smf.ols("y ~ z", data[5:]).fit(cov_type="cluster", cov_kwds={"groups": data.site[5:]})
    assert_allclose(found.bse, kept.bse)
    assert "25 groups" in str(found.summary())
    assert "(given)" not in str(found.summary())


def test_a_level_seen_once_keeps_a_standard_error(survey):
    data = survey.assign(g=survey.g.mask(survey.index == 0, "once"))
    results = GRShrink.from_formula("y ~ g", data).fit("ols", cov_type="HC3")
    assert results.bse["g[T.once]"] == pytest.approx(np.sqrt(results.scale), rel=0.05)


@pytest.mark.parametrize(
    ("given", "error", "words"),
    [
        ({"cov_type": "hc3"}, GRShrinkError, "Did you mean 'HC3'"),
        ({"cov_type": None}, GRShrinkError, "Unknown cov_type"),
        ({"cov_type": "cluster"}, GRShrinkError, "go together"),
        ({"groups": np.arange(160)}, GRShrinkError, "go together"),
        ({"cov_type": "cluster", "groups": np.ones(160)}, DataError, "one cluster"),
        ({"cov_type": "cluster", "groups": np.arange(7)}, DataError, "groups"),
        ({"cov_type": "HC3", "prior": "dp"}, PriorError, "dp takes"),
    ],
)
def test_bad_options_are_named(survey, given, error, words):
    with pytest.raises(error, match=words):
        GRShrink.from_formula("y ~ z + u", survey).fit(**given)
