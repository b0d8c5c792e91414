"""R's, mgcv's and lme4's spellings run as typed."""

import dask.dataframe as dd
import numpy as np
import pytest
from numpy.testing import assert_allclose

from grshrink import FormulaError, load

from .inputs import FRAME, N, assert_same_fit, fit


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("I(k^2 + 1) + I(-x^2)", "I(k**2 + 1) + I(-(x**2))"),
        ("I(x * (flag | (z > 0)))", "np.where(np.logical_or(flag, z > 0), x, 0)"),
        ("np.select([x > 2], [z], 0)", "ifelse(x > 2, z, 0)"),
        ("(x + z + g)^2", "(x + z + g)**2"),
        ("factor(k) + as.factor(flag)", "C(k) + C(flag)"),
        ("log(x) + sqrt(x) + sin(pi * z)", "np.log(x) + np.sqrt(x) + np.sin(np.pi * z)"),
        ("ifelse(flag == TRUE, x, 0)", "np.where(flag, x, 0)"),
        ("cubic(x, knots=c(1.5, 2))", "cubic(x, knots=[1.5, 2])"),
        ("scale(x) +\n pmax(z, 0)", "x + np.maximum(z, 0)"),
        (". - w - x", "z + g + k + flag"),
    ],
)
def test_spellings_from_r_work(theirs, ours):
    assert_same_fit(fit(f"y ~ {theirs}", prior="ols"), fit(f"y ~ {ours}", prior="ols"))


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("x + (1|k)", "x + random(k)"),
        ("((1 | g)) + s(k, bs='re')", "random(g) + random(k)"),
        ("(1|g/k)", "random(g) + random(pair)"),
        ("random(k / few)", "random(k) + random(codes)"),
        ("(1|g/k/flag) - random(g:k:flag)", "random(g) + random(pair)"),
        ("(1|g:k)", "random(pair)"),
        ("(1|(g/k))", "random(g) + random(pair)"),
        ("random(k / 2) + random(few // 1)", "random(k) + random(few)"),
        ("(1|interaction(g, k))", "random(pair)"),
        ("s(g, factor(k), bs='re')", "random(pair)"),
        ("interaction(g, k)", "pair"),
        ("s(x, bs='tp') + s(z, bs='cr', k=7, fx=FALSE)", "s(x) + s(z, k=7)"),
        ("s(x, bs='ps', by=g) + s(z, bs='ad', k=-1)", "s(x, by=g) + s(z)"),
        ("s(x, bs='mpd') + s(z, bs='cx')", "s(x, shape='decreasing') + s(z, shape='convex')"),
        ("s(x, bs='mpi') + s(z, bs='cv')", "s(x, shape='increasing') + s(z, shape='concave')"),
        ("s(x, bs='cc', period=2)", "s(x, period=2)"),
        ("s(x, z, bs='tp', k=12)", "thin_plate(x, z, k=12)"),
        ("te(log(x), z, bs=c('cr', 'ps'), k=4)", "s(log(x), z, k=4)"),
        ("s(x, by=interaction(g, k), k=4)", "s(x, by=pair, k=4)"),
    ],
)
def test_terms_from_mgcv_and_lme4_fit_the_same_model(theirs, ours, tmp_path):
    frame = FRAME.assign(pair=FRAME.g + FRAME.k.astype(str), few=np.arange(N) % 4 + 1)
    frame["codes"] = 10 * frame.k + frame.few
    results = fit(f"y ~ {theirs}", frame)
    assert_same_fit(results, fit(f"y ~ {ours}", frame), 1e-5)
    results.save(tmp_path / "model")
    new = frame[:3].astype({"k": float})
    assert_allclose(load(tmp_path / "model").predict(new), results.fittedvalues[:3])


@pytest.mark.parametrize("main", ["", "g + flag + ", "g * flag + ", "interaction(flag, g) + "])
def test_a_smooth_by_a_pair_has_a_curve_and_one_mean_for_each_cell(main):
    results = fit(f"y ~ {main}s(x, by=g:flag, k=4)", prior="ols")
    expected = fit(
        "y ~ s(x, by=pair, k=4)", FRAME.assign(pair=FRAME.g + FRAME.flag.map(str)), "ols"
    )
    assert len(results.record.design.terms[-1].levels) == 6 and not results.findings.aliased
    assert_same_fit(results, expected)


def test_a_term_is_found_by_lme4s_name_for_it():
    design = fit("y ~ (1 | g/k)").record.design
    assert [term.name for term in design.terms] == ["Intercept", "random(g)", "random(g:k)"]
    assert design.find("(1|g:k)") == 2


@pytest.mark.parametrize(
    "term",
    [
        *("scale(x)", "scale(x, scale=FALSE)", "scale(x, center=F)", "scale(x, center=2, scale=3)"),
        *("log(x, 2)", "log(x, base=10)", "log(8, x)", "pmin(x, z, 0.5)", "ceiling(z)"),
        *("poly(x, 3)", "poly(z, degree=5)", "poly(x, 2, raw=TRUE)", "poly(x)"),
        *("ns(x, 4)", "ns(x, df=1)", "ns(z, df=5, intercept=TRUE)", "ns(x, knots=c(1.5, 2))"),
        *("ns(x, 3, Boundary.knots=c(1.2, 2.8))", "relevel(factor(g), 'b')"),
        "factor(g, c('c', 'a', 'b'))",
    ],
)
def test_functions_from_r_give_its_values_in_and_beyond_the_data(r, term, tmp_path):
    new = FRAME[:20].assign(x=np.linspace(0.2, 5, 20), z=np.linspace(-5, 5, 20))
    code = """library(splines); model <- lm(as.formula(formula), d)
    list(coef(model), predict(model, new))"""
    formula = f"y ~ {'0 +' * ('intercept' in term)} {term}"
    coefficients, predictions = r(code, formula=formula, d=FRAME, new=new)
    fit(formula, prior="ols").save(tmp_path / "model")
    results = load(tmp_path / "model")
    assert_allclose(results.params, coefficients, rtol=1e-8)
    assert_allclose(results.predict(new), predictions, rtol=1e-8)


def test_poly_is_the_same_on_dask_and_far_from_the_origin():
    expected = fit("y ~ poly(x, 4)", prior="ols").params
    for data in dd.from_pandas(FRAME, 3), FRAME.assign(x=1e9 + 1e3 * FRAME.x):
        assert_allclose(fit("y ~ poly(x, 4)", data, "ols").params, expected, rtol=1e-6)


def test_a_callers_own_function_comes_before_one_from_r():
    poly, te = np.power, np.multiply  # noqa: F841
    assert_same_fit(fit("y ~ poly(x, 2) + te(x, z)"), fit("y ~ I(x**2) + x:z"))


def test_names_with_dots_run_as_typed():
    frame = FRAME[["y", "x", "z", "g"]].set_axis(
        ["Sepal.Length", "Solar.R", "Solar.R.2", "g.1"], axis=1
    )
    results = fit("Sepal.Length ~ s(Solar.R) + Solar.R.2.abs() + (1|g.1)", frame)
    assert_same_fit(results, fit("y ~ s(x) + z.abs() + random(g)"))
    assert list(results.terms.index[1:]) == ["s(Solar.R)", "Solar.R.2.abs()", "random(g.1)"]
    assert_same_fit(fit("Sepal.Length ~ . - Solar.R", frame), fit("y ~ z + g"))


@pytest.mark.parametrize(
    "term",
    [
        *("s(x, g, bs='sz')", "s(x, bs='mrf')", "te(x, z, bs='re')", "s(x, sp=1)", "lo(x)"),
    ],
)
def test_a_model_that_we_lack_is_refused_without_advising_another(term):
    with pytest.raises(FormulaError, match=r"grshrink does not have [^.]*\.$"):
        fit(f"y ~ {term}")
