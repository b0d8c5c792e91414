import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from grshrink import DataError, GRShrink, cross_validate, datasets
from grshrink.r import session, to_r

BOSTON = datasets.load_boston()


def test_rs_generics_treat_an_ols_fit_as_they_treat_lm(r):
    fit = to_r(GRShrink.from_formula("medv ~ rm + age", BOSTON).fit("ols"))
    code = """
    ask <- function(m) lapply(list(coef, vcov, fitted, residuals, nobs, df.residual, sigma, AIC,
                                   function(m) coef(summary(m))), function(f) f(m))
    list(ask(fit), ask(lm(medv ~ rm + age, data)))
    """
    for ours, theirs in zip(*r(code, fit=fit, data=BOSTON), strict=True):
        assert_allclose(ours, theirs, rtol=1e-8)


def test_names_stay_text_in_r(r):
    level = '"); stop("größe'
    data = BOSTON.assign(g=np.where(BOSTON["chas"], level, "!")).rename(index="row {}".format)
    results = GRShrink.from_formula("medv ~ g + cubic(rm, k=4)", data).fit("bgr1")
    fit = to_r(results)
    assert r("names(coef(fit))", fit=fit).tolist() == results.params.index.tolist()
    assert r("names(fitted(fit))[2]", fit=fit) == "row 1"
    assert "\n".join(r("capture.output(summary(fit))", fit=fit)) == str(results.summary())
    assert "under bgr1: 506 rows" in r("capture.output(fit)[1]", fit=fit)[0]


def test_a_fit_to_one_array_column_without_its_rows_still_converts(r):
    results = GRShrink(BOSTON["medv"].to_numpy(), BOSTON[["rm"]].to_numpy()).fit("grn")
    results.remove_data()
    answer = r("list(vcov(fit), fitted(fit), names(coef(fit)))", fit=to_r(results))
    assert_allclose(answer[0], results.cov_params())
    assert answer[1] is None
    assert answer[2] == "x1"


def test_an_r_data_frame_with_factors_and_missing_values_is_fitted_as_lm_fits_it(r):
    frame = session.evaluate("transform(airquality, Month = factor(Month, levels = 9:5))")
    formula = "Ozone ~ Month + `Solar.R`"
    results = GRShrink.from_formula(formula, frame).fit("ols")
    assert_allclose(results.params, r("coef(lm(as.formula(f), d))", f=formula, d=frame), rtol=1e-8)
    expected = r("predict(lm(as.formula(f), d), d)", f=formula, d=frame)
    assert_allclose(results.predict(frame), expected, rtol=1e-8)
    pd.testing.assert_frame_equal(
        cross_validate(formula, frame, "grn", 2),
        cross_validate(formula, session.to_pandas(frame), "grn", 2),
    )


def test_an_r_matrix_is_refused_as_data(r):
    with pytest.raises(DataError, match=r"as\.data\.frame"):
        GRShrink.from_formula("y ~ x", session.evaluate("diag(2)"))
