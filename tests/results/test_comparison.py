import warnings
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats

import grshrink
from grshrink import GRShrink, GRShrinkError, compare, cross_validate, datasets, priors

BOSTON = datasets.load_boston()
THIRDS = np.arange(len(BOSTON)) % 3


def test_compare_lines_up_fits_with_different_terms():
    plain = GRShrink.from_formula("medv ~ lstat + C(chas)", BOSTON).fit("ols")
    curved = GRShrink.from_formula("medv ~ cubic(lstat) + C(chas)", BOSTON).fit("bgr1")
    table = compare([plain, curved])
    assert list(table) == ["ols", "bgr1"]
    assert_allclose(table.loc["edf"].sum(), [3, curved.edf])
    assert_allclose(table.loc["coef", "ols"], plain.params)
    assert table.loc["std err", "bgr1"].dropna().to_dict() == curved.bse[:2].to_dict()
    assert table.loc["fit", "log evidence"].isna().tolist() == [True, False]


def test_compare_keeps_repeated_priors_apart_and_takes_names():
    fit = GRShrink(BOSTON["medv"].to_numpy(), BOSTON[["rm", "lstat"]].to_numpy()).fit("grn")
    assert list(compare([fit, fit])) == ["grn (1)", "grn (2)"]
    assert list(compare({"mine": fit})) == ["mine"]


@pytest.mark.parametrize("given", [[], ["ols"], None])
def test_compare_refuses_anything_but_fits(given):
    with pytest.raises(GRShrinkError, match="list or dict"):
        compare(given)


def fit(formula, data=BOSTON, prior="ridge", **options):
    return GRShrink.from_formula(formula, data, **options).fit(prior)


@pytest.mark.parametrize(
    ("other", "withheld", "reason"),
    [
        (lambda: fit("medv ~ rm", BOSTON[5:]), 2, r"different rows \(506 and 501"),
        (lambda: fit("log(medv) ~ rm"), 2, "different responses"),
        (lambda: fit("medv ~ rm", BOSTON.assign(medv=-BOSTON.medv)), 2, "different values"),
        (lambda: fit("medv ~ rm", weights="dis"), 2, "different weights"),
        (lambda: fit("medv ~ rm + age", unshrunk="age"), 1, r"unshrunk \(age"),
        (lambda: fit("medv ~ rm", prior="bma"), 1, "improper"),
    ],
)
def test_criteria_that_cannot_be_compared_are_withheld(other, withheld, reason, tmp_path):
    other().save(tmp_path / "other")
    for second in other(), grshrink.load(tmp_path / "other"):
        with pytest.warns(UserWarning, match=reason):
            table = compare([fit("medv ~ rm"), second])
        assert table.loc["fit"].isna().sum().tolist() == [withheld] * 2
        assert "Withheld" in str(table)


def test_other_rows_with_the_same_few_values_are_told_apart():
    with pytest.warns(UserWarning, match="different rows"):
        compare([fit("chas ~ rm", BOSTON.drop(row)) for row in (0, 505)])


@pytest.mark.parametrize("response", ["medv", "chas"])
def test_the_order_of_rows_an_offset_and_a_new_name_withhold_nothing(response):
    moved = BOSTON.assign(y=BOSTON[response]).sample(frac=1, random_state=0)
    with warnings.catch_warnings(action="error"):
        table = compare([fit(f"{response} ~ rm"), fit("y ~ age + offset(rm)", moved)])
    assert table.loc["fit"].notna().all(axis=None)


def test_nested_least_squares_fits_get_the_analysis_of_variance():
    formulas = "medv ~ rm", "medv ~ rm + age + C(rad)", "medv ~ lstat"
    table = compare([fit(formula, prior="ols") for formula in formulas])
    expected = sm.stats.anova_lm(*(smf.ols(formula, BOSTON).fit() for formula in formulas[:2]))
    assert tuple(table) == formulas
    assert_allclose(
        table.loc["test", formulas[1]], [1, *expected.loc[1, ["F", "df_diff", "Pr(>F)"]]]
    )
    assert table.loc["test", formulas[2]].isna().all()


def test_a_nested_test_is_the_larger_fits_own_where_it_has_one():
    models = [
        GRShrink.from_formula(f"medv ~ s(rm){x}", BOSTON) for x in ("", "+ s(age)", "+ zn + dis")
    ]
    base, curved, plain = (model.fit(cov_type="HC3") for model in models)
    assert compare([base, curved]).loc["test"].iat[3, 1] == curved.terms.pvalue["s(age)"]
    with pytest.warns(UserWarning, match="unshrunk"):
        found = compare([plain, base]).loc["test"].iat[3, 1]
    assert found == pytest.approx(plain.f_test("zn, dis").pvalue, rel=1e-6)


def test_a_line_is_tested_against_its_curve(survey):
    def pvalue(x):
        return (
            compare([fit(f"y ~ {t}", survey, None) for t in (x, f"s({x})")]).loc["test"].iat[3, 1]
        )

    assert pvalue("x") < 0.01 < 0.1 < pvalue("u")


def test_the_table_prints_as_a_paper_would_in_every_format():
    fits = {"<line> & 5%": fit("medv ~ rm + lstat"), "curve": fit("medv ~ rm + s(lstat)")}
    table, curve = compare(fits), fits["curve"]
    lines = [line.split() for line in str(table).splitlines()]
    at = next(at for at, line in enumerate(lines) if line[0] == "rm")
    assert float(lines[at][2]) == pytest.approx(curve.params["rm"], rel=1e-3)
    assert float(lines[at + 1][1].strip("()")) == pytest.approx(curve.bse["rm"], rel=1e-3)
    assert ["rows", "506", "506"] in lines
    assert ["s(lstat):", "edf", "(p)", f"{curve.terms.edf['s(lstat)']:.2f}", "(<0.001)"] in lines
    parser, cells = HTMLParser(), []
    parser.handle_data = cells.append
    parser.feed(table._repr_html_())
    assert {"<line> & 5%", "506"} <= set(cells)
    assert r"\textless{}line\textgreater{} \& 5\% & curve" in table.as_latex()
    assert type(table.loc["fit"]) is pd.DataFrame


def test_leaving_one_out_under_ols_gives_the_press_statistic():
    data = BOSTON[:30]
    press = smf.ols("medv ~ rm + lstat", data).fit().get_influence().resid_press
    table = cross_validate("medv ~ rm + lstat", data, "ols", folds=30)
    assert table.at["mean", "ols"] == pytest.approx(np.mean(press**2), rel=1e-9)


def test_knots_and_scaling_are_learnt_from_each_folds_training_rows():
    formula, prior = "np.log(medv) ~ cubic(lstat, k=7) + center(rm)", priors.Beta(1, 1)
    table = cross_validate(formula, BOSTON, {"mine": prior}, folds=THIRDS)
    for fold in range(3):
        fit = GRShrink.from_formula(formula, BOSTON[fold != THIRDS]).fit(prior)
        expected = (fit.residuals(BOSTON[fold == THIRDS]) ** 2).mean()
        assert table.at[fold, "mine"] == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize("given", [str, lambda name: BOSTON[name][::-1]], ids=["names", "series"])
def test_weights_and_offsets_follow_their_rows(given):
    options = {"weights": given("dis"), "offset": given("rm")}
    table = cross_validate("medv ~ lstat", BOSTON, "ols", folds=THIRDS, **options)
    train, test = BOSTON[THIRDS != 0], BOSTON[THIRDS == 0]
    fit = smf.wls("I(medv - rm) ~ lstat", train, weights=train["dis"]).fit()
    errors = test["medv"] - test["rm"] - fit.predict(test)
    assert table.at[0, "ols"] == pytest.approx(np.average(errors**2, weights=test["dis"]))


def test_incomplete_and_weightless_rows_are_dropped_before_the_split():
    data = BOSTON.assign(w=1.0 * (THIRDS > 0), rm=BOSTON["rm"].where(BOSTON["age"] < 99))
    data.index = np.zeros(len(data), dtype=int)
    clean = data[data["w"] > 0].dropna()
    pd.testing.assert_frame_equal(
        cross_validate("medv ~ rm", data, "bgr1", weights="w"),
        cross_validate("medv ~ rm", clean, "bgr1"),
    )


def test_a_level_seen_in_one_fold_only_goes_unscored_with_a_warning():
    data = BOSTON.assign(town=np.where(BOSTON.index == 3, "rare", BOSTON["chas"].astype(str)))
    with pytest.warns(UserWarning, match="1 of 506 rows went unscored"):
        table = cross_validate("medv ~ town + rm", data, "ols", folds=THIRDS)
    without = cross_validate("medv ~ town + rm", data.drop(3), "ols", folds=np.delete(THIRDS, 3))
    assert table.at[0, "ols"] == pytest.approx(without.at[0, "ols"])


def test_whole_groups_can_be_held_out_from_a_random_term_but_not_from_a_factor():
    table = cross_validate("medv ~ rm + random(rad)", BOSTON, "bgr1", folds=BOSTON["rad"])
    assert table.notna().sum().item() == BOSTON["rad"].nunique() + 1
    with pytest.raises(GRShrinkError, match="No row can be predicted"):
        cross_validate("medv ~ rm + C(rad)", BOSTON, "bgr1", folds=BOSTON["rad"])


def test_a_callers_array_is_split_like_a_column():
    rooms = BOSTON["rm"].to_numpy()
    table = cross_validate("medv ~ rooms", BOSTON, "ols", 2)
    assert table.equals(cross_validate("medv ~ x", BOSTON.assign(x=rooms), "ols", 2))


def test_the_seed_alone_fixes_the_folds_whatever_holds_the_data():
    def halve(x):
        return x / 2

    frames = BOSTON, pl.from_pandas(BOSTON), dict(BOSTON), BOSTON
    tables = []
    for data, seed in zip(frames, [0, 0, 0, 1], strict=True):
        tables.append(cross_validate("medv ~ halve(rm) + C(chas)", data, "grn", 3, seed=seed))
    assert [table.equals(tables[0]) for table in tables] == [True, True, True, False]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 1}, "folds must"),
        ({"folds": 507}, "folds must"),
        ({"folds": "rad"}, "folds must"),
        ({"folds": [1, 2]}, "folds"),
        ({"folds": np.ones(506)}, "two different labels"),
        ({"priors": []}, "at least one prior"),
        ({"priors": ["bgr"]}, "Did you mean 'bgr"),
        ({"seed": -1}, "seed must"),
        ({"standardise": False}, "Did you mean 'standardize'"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(GRShrinkError, match=message):
        cross_validate("medv ~ rm", BOSTON, **{"priors": "ols"} | options)


def test_a_line_is_tested_against_its_curve_under_a_robust_covariance(survey):
    def pvalue(x):
        models = (GRShrink.from_formula(f"y ~ {t}", survey) for t in (x, f"s({x})"))
        return compare([model.fit(cov_type="HC3") for model in models]).loc["test"].iat[3, 1]

    assert pvalue("x") < 0.05 < pvalue("u")


def test_families_compare_by_aic_unless_one_is_discrete_and_one_is_not():
    counts = BOSTON.assign(y=BOSTON.medv.round())
    families = "poisson", "negative_binomial", "gamma"
    poisson, spread, gamma = (fit("y ~ rm", counts, family=family) for family in families)
    with pytest.warns(UserWarning, match="log evidence, because .* different families"):
        assert list(compare([poisson, spread]).loc["fit", "AIC"]) == [poisson.aic, spread.aic]
    with pytest.warns(UserWarning, match="a discrete and a continuous family"):
        assert compare([poisson, gamma]).loc["fit", "AIC"].isna().all()


def test_nested_logistic_fits_get_the_likelihood_ratio_test():
    formulas = "chas ~ rm", "chas ~ rm + nox + dis"
    table = compare([fit(formula, prior="ols", family="binomial") for formula in formulas])
    small, large = (smf.logit(formula, BOSTON).fit(disp=0).llf for formula in formulas)
    assert table.loc["test"].iat[3, 1] == pytest.approx(stats.chi2.sf(2 * (large - small), 2))
