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


def test_an_exported_fit_predicts_from_rs_dates_flags_text_and_missing_values(r):
    code = """
    set.seed(1)
    d <- data.frame(t = as.POSIXct("2024-03-30", "Europe/Oslo") + 3600 * 1:90, y = rnorm(90),
                    day = as.Date("2024-01-01") + sample(90), flag = runif(90) < 0.5,
                    text = sample(c("größe", "NA"), 90, TRUE), k = rpois(90, 3))
    d$flag[1] <- d$text[2] <- d$k[3] <- d$day[4] <- NA
    d
    """
    frame = session.evaluate(code)
    results = GRShrink.from_formula("y ~ t.dt.hour + s(day) + flag + text + k", frame).fit("ols")
    found = r("predict(fit, d, se.fit = TRUE)", fit=to_r(results), d=frame)
    assert np.isnan(found["fit"]).nonzero()[0].tolist() == [0, 1, 2, 3]
    assert_allclose(found["fit"], results.predict(frame))
    assert_allclose(found["se.fit"], results.get_prediction(frame).se_mean)


def test_our_errors_are_raised_in_r(r):
    fit = to_r(GRShrink.from_formula("medv ~ rm", BOSTON).fit())
    code = "tryCatch(predict(fit, data.frame(age = 1)), error = conditionMessage)"
    assert "'rm'" in r(code, fit=fit)[0]
