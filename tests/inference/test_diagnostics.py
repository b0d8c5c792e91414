import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import linalg
from statsmodels.stats.diagnostic import het_breuschpagan
from statsmodels.stats.outliers_influence import variance_inflation_factor
from statsmodels.stats.stattools import durbin_watson, jarque_bera

from grshrink import GRShrink, datasets


@pytest.mark.parametrize("copies", [1, 500])
@pytest.mark.parametrize("formula", ["y ~ x + z + g", "y ~ 0 + x + z"])
def test_residual_statistics_equal_statsmodels(survey, formula, copies):
    data = pd.concat([survey] * copies, ignore_index=True)
    theirs = smf.wls(formula, data, weights=data.w).fit()
    _, normality, skew, kurtosis = jarque_bera(theirs.wresid)
    spread = het_breuschpagan(theirs.wresid, np.c_[np.ones(len(data)), theirs.fittedvalues])[1]
    found = GRShrink.from_formula(formula, data, weights="w").fit("ols").findings.diagnostics
    expected = [durbin_watson(theirs.wresid), skew, kurtosis, normality, spread]
    assert_allclose(list(found.values()), expected, rtol=1e-6, atol=1e-300)


def test_rounding_error_is_not_diagnosed(survey):
    results = GRShrink.from_formula("I(1 + 2 * x) ~ x", survey).fit("ols")
    assert np.isnan(list(results.findings.diagnostics.values())).all()


@pytest.mark.parametrize("rho", [0, 0.6])
def test_leverage_and_left_out_residuals_match_refitting(series, rho):
    data = series(30, 0.5)
    results = GRShrink.from_formula("y ~ t + z", data, weights="w").fit("ols", ar1=rho)
    errors = linalg.toeplitz(rho ** np.arange(30)) / np.sqrt(np.outer(data.w, data.w))
    X, y = np.c_[np.ones(30), data.t, data.z], data.y.to_numpy()

    def gain(rows):
        weighted = np.linalg.solve(errors[rows][:, rows], X[rows]).T
        return np.linalg.solve(weighted @ X[rows], weighted)

    others = ~np.eye(30, dtype=bool)
    expected = [y[i] - X[i] @ gain(rows) @ y[rows] for i, rows in enumerate(others)]
    assert_allclose(results.resid_loo, expected)
    assert_allclose(results.leverage, (X @ gain(np.arange(30))).diagonal())


@pytest.mark.parametrize(
    ("term", "prior"), [("s(x)", None), ("cubic(x)", "bgr1"), ("mix(x)", None), ("x", "bma")]
)
def test_leverages_add_up_to_the_edf(survey, term, prior):
    model = GRShrink.from_formula(f"y ~ {term} + z + g", survey, weights="w")
    results = model.fit(prior, noise="constant")
    assert results.leverage.sum() == pytest.approx(results.edf)
    assert results.leverage.between(0, 1).all()
    assert_allclose(results.resid_loo, results.resid / (1 - results.leverage))


def test_a_row_with_its_own_level_cannot_be_left_out(survey):
    data = survey.assign(g=survey.g.mask(survey.index == 3, "once"))
    left_out = GRShrink.from_formula("y ~ g", data).fit("ols").resid_loo
    assert list(left_out.index[left_out.isna()]) == [3]


def test_concurvity_of_plain_columns_is_their_variance_inflation():
    boston, names = datasets.load_boston(), ["nox", "dis", "tax", "rad"]
    table = GRShrink.from_formula("medv ~ " + " + ".join(names), boston).fit().concurvity()
    X = boston[names].assign(one=1.0).to_numpy()
    expected = [1 - 1 / variance_inflation_factor(X, j) for j in range(4)]
    assert_allclose(table.loc[names].T, [expected] * 2, rtol=1e-7)


def test_concurvity_of_smooths_matches_mgcv(r):
    boston = datasets.load_boston()
    formula = "medv ~ cubic(lstat, k=3) + cubic(nox, k=3) + cubic(dis, k=3)"
    expected = r(
        """
        cubic <- function(x) sprintf("s(%s, bs = 'ps', k = 4, fx = TRUE)", x)
        fit <- mgcv::gam(reformulate(cubic(c("lstat", "nox", "dis")), "medv"), data = data)
        table <- mgcv::concurvity(fit)[, -1]
        list(worst = table["worst", ], observed = table["observed", ])
        """,
        data=boston,
    )
    table = GRShrink.from_formula(formula, boston).fit("ols").concurvity()
    assert_allclose(table.T, [expected["worst"], expected["observed"]], rtol=1e-6)


@pytest.mark.parametrize(
    ("formula", "names"),
    [
        ("y ~ z + u + g + s(x) + random(site)", set()),
        ("y ~ s(x, k=200) + cubic(np.round(x), k=6)", set()),
        ("y ~ z + I(2 * z) + u", {"z", "I(2 * z)"}),
        ("y ~ z + u + I(z - u) + x", {"z", "u", "I(z - u)"}),
        ("y ~ z + I(0 * z + 4)", {"I(0 * z + 4)"}),
        ("y ~ x + s(x) + z", {"x", "s(x)"}),
        ("y ~ g + I(g == 'a')", {"g", "I(g == 'a')"}),
    ],
)
def test_aliased_terms_are_named(survey, formula, names):
    assert set(GRShrink.from_formula(formula, survey).fit().findings.aliased) == names


def test_an_aliased_column_has_full_concurvity(survey):
    table = GRShrink.from_formula("y ~ x + s(x) + z", survey).fit().concurvity()
    assert_allclose(table.worst[["x", "s(x)"]], 1, atol=1e-6)
    assert table.worst["z"] < 0.5


def test_among_more_columns_than_rows_only_copies_and_constants_are_named():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(20, 50))).add_prefix("x")
    data = data.assign(x7=-3 * data.x2, x9=1.5, y=rng.normal(size=20))
    assert GRShrink.from_formula("y ~ .", data).fit().findings.aliased == ("x2", "x7", "x9")
