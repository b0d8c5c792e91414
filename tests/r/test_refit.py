from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from grshrink import GRShrink, GRShrinkError, datasets, priors
from grshrink.r import crosscheck

pytestmark = pytest.mark.usefixtures("r")
BOSTON = datasets.load_boston()[::3]
ADDITIVE = "medv ~ cubic(lstat, k=5) + C(rad) + rm"


def fit(prior, formula=ADDITIVE, data=BOSTON, sigma=None, **options):
    return GRShrink.from_formula(formula, data, **options).fit(prior, sigma=sigma)


def assert_agrees(results, against, tolerance=1e-8):
    table = crosscheck(results)
    assert set(table["against"]) == {against}
    assert len(table) >= 3
    assert table["relative"].max(skipna=False) < tolerance, table


@pytest.mark.parametrize(
    ("prior", "against"),
    [
        ("ols", "lm"),
        ("bgr1", "denison_george.R"),
        ("ridge", "mgcv"),
        ("adaptive", "denison_george.R"),
        ("gri", "denison_george.R"),
        ("strawderman", "denison_george.R"),
        ("orthogonal_bayes", "denison_george.R"),
    ],
)
def test_r_agrees_with_weights_an_offset_and_an_unshrunk_term(prior, against):
    assert_agrees(fit(prior, weights="dis", offset="nox", unshrunk=["rm"]), against)


@pytest.mark.parametrize("prior", ["horseshoe", "grn", "adaptive", priors.Beta(2, 3, "mode")])
def test_r_agrees_on_a_balanced_design(prior):
    cells = pd.MultiIndex.from_product([list("abcd"), list("pqr"), [-1.0, 1.0], [-1.0, 1.0]])
    data = cells.to_frame(index=False, name=["g", "h", "u", "v"])
    data["y"] = np.random.default_rng(0).normal(data["u"] + (data["g"] == "a"))
    assert_agrees(fit(prior, "y ~ g * h + u + v", data), "denison_george.R")


@pytest.mark.parametrize(
    ("prior", "against"), [("ols", "lm"), ("bgr2", "denison_george.R"), ("ridge", "mgcv")]
)
@pytest.mark.parametrize(
    "case",
    [
        {"formula": "medv ~ rm + I(2 * rm) + lstat"},
        {"formula": "medv ~ 0 + rm + lstat", "standardize": False, "sigma": 3},
        {"formula": "medv ~ .", "data": BOSTON[::20]},
    ],
    ids=["aliased", "no intercept", "wide"],
)
def test_r_agrees_on_awkward_designs(prior, against, case):
    assert_agrees(fit(prior, **case), against)


def test_a_model_with_nothing_to_shrink_is_checked_by_lm():
    assert_agrees(fit("bgr1", "medv ~ rm + I(0 * age)", unshrunk=["rm"]), "lm")


def test_r_agrees_with_the_default_fit_of_smooths():
    assert_agrees(fit(None, "medv ~ s(lstat) + random(rad) + crim"), "denison_george.R", 1e-6)


def test_robust_standard_errors_are_not_compared_with_rs_plain_ones():
    table = crosscheck(GRShrink.from_formula(ADDITIVE, BOSTON).fit("ols", cov_type="HC3"))
    assert table.index.tolist() == ["fitted values", "coefficients", "edf", "sigma"]


def test_bma_agrees_with_bms():
    assert_agrees(fit("bma", "medv ~ crim + age + rm + indus + C(chas)"), "BMS")


def test_a_wrong_fit_shows_in_the_table():
    results = fit("grn")
    results.record = replace(results.record, mean=results.record.mean * 1.001)
    assert crosscheck(results).at["fitted values", "relative"] == pytest.approx(0.001)


def test_a_mixture_is_checked_through_its_best_model():
    results = fit(None, "medv ~ mix(lstat, knots=6)")
    with pytest.raises(GRShrinkError, match="best_model"):
        crosscheck(results)
    assert_agrees(results.best_model, "denison_george.R")


def test_what_r_cannot_refit_is_refused_with_the_reason():
    with pytest.raises(GRShrinkError, match="no weights; no factor"):
        crosscheck(fit("bma", weights="dis"))
    with pytest.raises(GRShrinkError, match="no exact counterpart of dp"):
        crosscheck(fit("dp", "medv ~ rm"))
    with pytest.raises(GRShrinkError, match="ar1=None"):
        crosscheck(GRShrink.from_formula("medv ~ rm", BOSTON).fit("ols", ar1=0.5))
    results = fit("ols")
    results.remove_data()
    with pytest.raises(GRShrinkError, match="training rows"):
        crosscheck(results)
