"""The paper's priors against R: live, and as recorded by data/references/record.R."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import subspace_angles

from grshrink import GRShrink, cubic, datasets, priors

ROOT = Path(__file__).parents[2]
RECORDED = pd.read_csv(ROOT / "data" / "references" / "references.csv")
BOSTON = datasets.load_boston().assign(precision=lambda frame: 1 + frame["dis"] / 4)
NEW_ROWS = BOSTON.iloc[::101]
FORMULA = "medv ~ C(chas) + thin_plate(lstat, k=8) + cubic(rm, k=6) + crim"
PRIORS = {"mode": priors.Beta(0.75, 0.75, "mode"), "weighted": "bgr1", "known_sigma": "bgr1"}


@pytest.fixture(scope="module", params=["recorded", "live"])
def references(request):
    table = RECORDED
    if request.param == "live":
        code = "source(file.path(root, 'data/references/record.R'), local = TRUE); references(root)"
        table = request.getfixturevalue("r")(code, root=str(ROOT))
    assert table["case"].nunique() == 16
    return table.groupby(["case", "quantity"])["value"].agg(list)


def assert_matches(ours, expected):
    assert set(ours) == set(expected.index)
    for quantity, values in ours.items():
        assert_allclose(values, expected[quantity], rtol=1e-8, err_msg=quantity)


@pytest.mark.parametrize("case", [case for case in RECORDED["case"].unique() if case != "lm"])
def test_each_rule_matches_the_independent_implementation(references, case):
    model = GRShrink.from_formula(
        FORMULA, BOSTON, weights="precision" if case == "weighted" else None
    )
    results = model.fit(PRIORS.get(case, case), sigma=6 if case == "known_sigma" else None)
    prediction = results.get_prediction(NEW_ROWS)
    ours = {
        "params": results.params,
        "bse": results.bse,
        "shrinkage": results.components["edf"][1:],
        "term_edf": results.terms["edf"],
        "scale": results.scale,
        "mean": prediction.predicted_mean,
        "mean_se": prediction.se_mean,
    }
    assert_matches(ours, references[case])


def test_ols_with_weights_and_factors_matches_lm(references):
    formula = "medv ~ C(rad) + C(chas) * rm + lstat"
    results = GRShrink.from_formula(formula, BOSTON, weights="precision").fit("ols")
    names = list(results.params.index)
    r_order = [*names[:-2], "lstat", "C(chas)[T.1]:rm"]  # R puts interactions last
    interval = results.get_prediction(NEW_ROWS, weights=NEW_ROWS["precision"]).summary_frame()
    ours = {name: getattr(results, name)[r_order] for name in ("params", "bse", "pvalues")}
    ours |= {name: getattr(results, name) for name in ("scale", "rsquared", "llf")}
    assert_matches(ours | {"obs_ci_lower": interval["obs_ci_lower"]}, references["lm"])


def test_cubic_spans_the_same_space_as_bs(r):
    x, knots = BOSTON["lstat"], [4, 7.5, 11, 16, 25]
    theirs = r("splines::bs(x, knots = knots)", x=x, knots=knots)
    ours = cubic(x, knots=knots)
    assert ours.shape == theirs.shape
    assert np.max(subspace_angles(ours, theirs)) < 1e-8
