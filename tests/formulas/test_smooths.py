"""A smooth's ``by`` variable, and the smooths that a dot stands for."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from grshrink_bases.blocks import dense_all
from grshrink_formulas import prepare

from .inputs import FRAME, fit


def test_a_factor_beside_its_curves_is_adjusted_for_their_variable_as_in_mgcv(r):
    cars = r("mtcars")
    estimate, error = r("""summary(mgcv::gam(mpg ~ am + s(wt, by = am), method = "REML",
        data = transform(mtcars, am = factor(am))))$p.table[2, 1:2]""")
    results = fit("mpg ~ C(am) + s(wt, by=C(am))", cars)
    assert results.params.iloc[1] == pytest.approx(estimate, abs=error / 2)
    assert results.pvalues.iloc[1] > 0.05 and results.terms.pvalue["C(am)"] > 0.05


@pytest.mark.parametrize("term", ["s(x, by=g)", "s(x, z, by=g)", "s(x, period=3, by=g)"])
@pytest.mark.parametrize("prior", [None, "ridge"])
def test_a_levels_coefficient_is_its_average_difference_over_all_the_rows(term, prior):
    frame = FRAME.assign(x=FRAME.x + 0.3 * (FRAME.g == "b"))
    results = fit(f"y ~ {term}", frame, prior, weights="w")
    design = results.record.design
    b, a = (design.blocks(design.new_rows(frame.assign(g=g)).rows.table) for g in "ba")
    gaps = (dense_all(b) - dense_all(a)) @ results.record.mean
    assert results.params["g[T.b]"] == pytest.approx(np.average(gaps, weights=frame.w), abs=1e-8)


@pytest.mark.parametrize(
    ("by", "codes"), [("k", True), ("C(k)", False), ("z", False), ("row", False)]
)
def test_a_smooth_knows_when_its_multiplier_looks_like_codes(by, codes):
    frame = FRAME.assign(row=range(len(FRAME)))
    for data in frame, dd.from_pandas(frame, 12):
        assert prepare(f"y ~ s(x, by={by})", data)[0].terms[-1].by_is_codes is codes


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        ("s(.)", ["g", "flag", "s(x)", "s(Q('z 2'))", "k", "s(t)"]),
        (
            "s(., k=5) + (1|g) + log(x) - t",
            ["flag", "s(Q('z 2'), k=5)", "k", "random(g)", "log(x)"],
        ),
    ],
)
def test_a_smooth_of_the_dot_takes_each_other_column_that_has_values_enough(terms, expected):
    frame = FRAME.rename(columns={"z": "z 2"}).assign(t=pd.date_range("2020", periods=len(FRAME)))
    for data in frame, dd.from_pandas(frame, 20):
        design, _ = prepare(f"y ~ {terms}", data, weights="w")
        assert [term.name for term in design.terms[1:]] == expected
