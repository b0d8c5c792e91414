import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from statsmodels.iolib.summary2 import summary_col

from grshrink import GRShrink, GRShrinkError, cubic, datasets, thin_plate  # noqa: F401

BOSTON = datasets.load_boston()
MAIN = "medv ~ thin_plate(lstat, k=8) + cubic(rm, k=6) + crim + C(chas)"
NAMES = "params bse tvalues pvalues fittedvalues resid scale nobs df_resid df_model ssr rsquared"


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("formula", [MAIN, "medv ~ 0 + rm + age", "medv ~ 0 + C(rad) + rm*C(chas)"])
def test_least_squares_equals_statsmodels(formula, weighted):
    weights = BOSTON.nox if weighted else np.ones(len(BOSTON))
    ours = GRShrink.from_formula(formula, BOSTON, weights=weights if weighted else None).fit("ols")
    theirs = smf.wls(formula, BOSTON, weights=weights).fit()
    assert list(ours.params.index) == list(theirs.params.index)
    for name in [*NAMES.split(), "rsquared_adj", "llf", "aic", "bic", "resid_pearson"]:
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), 1e-7, err_msg=name)
    np.testing.assert_allclose(ours.conf_int(0.1), theirs.conf_int(0.1), rtol=1e-7)
    np.testing.assert_allclose(ours.cov_params(), theirs.cov_params(), rtol=1e-6, atol=1e-12)
    new, precision = BOSTON[::50], np.linspace(1, 2, 11)
    pd.testing.assert_frame_equal(
        ours.get_prediction(new, weights=precision).summary_frame(0.2),
        theirs.get_prediction(new, weights=precision).summary_frame(0.2).set_axis(new.index),
        rtol=1e-8,
    )


def test_constraints_are_tested_as_statsmodels_tests_them():
    formula, constraints = "medv ~ rm + lstat + C(chas)", "rm = 2 * C(chas)[T.1], lstat = -0.6"
    ours, theirs = GRShrink.from_formula(formula, BOSTON).fit("ols"), smf.ols(formula, BOSTON).fit()
    pd.testing.assert_frame_equal(
        ours.t_test(constraints).summary_frame(), theirs.t_test(constraints).summary_frame()
    )
    for use_f in True, False:
        expected = theirs.wald_test(constraints, use_f=use_f, scalar=True)
        assert ours.wald_test(constraints, use_f=use_f).pvalue == pytest.approx(expected.pvalue)
    with pytest.raises(GRShrinkError, match="constraint"):
        ours.t_test("rooms = 0")
    flat = GRShrink.from_formula("medv ~ rm + zn", BOSTON.assign(zn=1)).fit("ols")
    with pytest.raises(GRShrinkError, match="constant"):
        flat.wald_test("zn = 0")


def test_clusters_can_be_named_once_their_column_is_kept():
    model = GRShrink.from_formula("medv ~ rm", BOSTON, keep="tax")
    named, given = (model.fit("ols", cov_type="cluster", groups=g) for g in ("tax", BOSTON.tax))
    pd.testing.assert_series_equal(named.bse, given.bse)
    with pytest.raises(GRShrinkError, match="keep="):
        pickle.loads(pickle.dumps(model)).fit("ols", cov_type="cluster", groups="rad")


def test_summary_col_sets_our_results_beside_least_squares():
    ours = GRShrink.from_formula("medv ~ rm + lstat", BOSTON).fit("bgr1")
    table = summary_col([ours, smf.ols("medv ~ rm + lstat", BOSTON).fit()], stars=True)
    assert f"{ours.params['rm']:.4f}***" in str(table)


def test_arrays_in_give_arrays_out():
    X = sm.add_constant(BOSTON[["rm", "lstat"]])
    plain = GRShrink(BOSTON.medv.to_numpy(), X.to_numpy()).fit("bgr1")
    labelled = GRShrink(BOSTON.medv, X).fit("bgr1")
    for values in plain.params, plain.conf_int(), plain.fittedvalues, plain.predict(X.to_numpy()):
        assert type(values) is np.ndarray
    pd.testing.assert_series_equal(labelled.params, pd.Series(plain.params, X.columns))


def test_edf_adds_up_both_ways():
    results = GRShrink.from_formula(MAIN, BOSTON, unshrunk=["crim"]).fit("bgr1")
    assert results.terms.edf.sum() == pytest.approx(results.edf)
    assert results.components.edf.sum() == pytest.approx(results.edf)
    assert results.terms.edf["crim"] == pytest.approx(1)
    assert results.terms.shrunk.to_dict()["crim"] is False


def test_auto_frees_plain_terms_only_beside_a_smooth_and_while_they_are_few():
    def shrunk(formula, rows, prior=None):
        return GRShrink.from_formula(formula, BOSTON[:rows]).fit(prior).terms.shrunk["crim"]

    assert not shrunk("medv ~ s(lstat) + crim + rm + age", 30)
    assert shrunk("medv ~ s(lstat) + crim + rm + age", 29)
    assert shrunk("medv ~ crim + rm", 506)
    assert shrunk("medv ~ s(lstat) + crim", 506, "bgr1")


def test_samples_have_the_reported_moments():
    results = GRShrink.from_formula(MAIN, BOSTON).fit("bgr1")
    draws = results.sample(20_000)
    np.testing.assert_allclose((draws.mean() - results.params) / results.bse, 0, atol=0.04)
    np.testing.assert_allclose(draws.std(), results.bse, rtol=0.03)
    pd.testing.assert_frame_equal(results.sample(5, seed=3), results.sample(5, seed=3))


def test_a_model_without_its_rows_predicts_and_says_what_it_cannot_do():
    results = GRShrink.from_formula(MAIN, BOSTON).fit("bgr1")
    text, residuals = str(results.summary()), results.resid
    results.remove_data()
    assert str(results.summary()) == text
    pd.testing.assert_series_equal(results.residuals(BOSTON), residuals)
    with pytest.raises(GRShrinkError, match="training rows"):
        _ = results.resid


@pytest.mark.parametrize(
    ("model", "fit", "message"),
    [
        ({}, {"prior": "bgr_1"}, "Did you mean 'bgr1'"),
        ({}, {"sigma": -1}, "sigma must be"),
        ({}, {"sigm": 1}, "Did you mean 'sigma'"),
        ({}, {"weights": "rm"}, "option of the model"),
        ({"family": "binomal"}, {}, "Did you mean .binomial"),
        ({"standardise": False}, {}, "Did you mean 'standardize'"),
        ({"unshrunk": ["crime"]}, {}, "Did you mean 'crim'"),
    ],
)
def test_a_bad_option_is_named(model, fit, message):
    with pytest.raises(GRShrinkError, match=message):
        GRShrink.from_formula(MAIN, BOSTON, **model).fit(**fit)


@pytest.mark.parametrize("term", ["s(x)", "s(x, z)", "thin_plate(x, z)", "thin_plate(x, z, k=8):u"])
def test_a_pickle_without_the_rows_holds_none_of_their_values(term):
    def size(n):
        rng = np.random.default_rng(0)
        data = pd.DataFrame(rng.uniform(size=(n, 4)), columns=["x", "z", "u", "y"])
        results = GRShrink.from_formula(f"y ~ {term}", data).fit("ols")
        before = results.predict(data)
        results.remove_data()
        pd.testing.assert_series_equal(results.predict(data), before)
        return len(pickle.dumps(results))

    assert size(250) < size(200) + 200  # both have full rank, so only rows could add bytes
