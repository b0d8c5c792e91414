import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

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
