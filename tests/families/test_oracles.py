import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.genmod.families import links

from grshrink import GRShrink, families, priors
from grshrink.r import crosscheck, to_r

pytestmark = pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.DomainWarning")

BY_NAME = {
    "binary": "binomial",
    "count": "poisson",
    "spread": "negative_binomial",
    "amount": "gamma",
    "cost": "tweedie",
    "part": "beta",
    "heavy": "student",
}
OF_STATSMODELS = [
    ("binary", sm.families.Binomial()),
    ("binary", sm.families.Binomial(links.CLogLog())),
    ("share", sm.families.Binomial(links.Probit())),
    ("share", sm.families.Binomial(links.LogLog())),
    ("share", sm.families.Binomial(links.Cauchy())),
    ("count", sm.families.Poisson()),
    ("count", sm.families.Poisson(links.Sqrt())),
    ("I(count + 3)", sm.families.Poisson(links.Identity())),
    ("spread", sm.families.NegativeBinomial(alpha=0.5)),
    ("I(amount + 1)", sm.families.Gamma()),
    ("amount", sm.families.Gamma(links.Log())),
    ("amount", sm.families.Gaussian(links.Log())),
    ("amount", sm.families.InverseGaussian(links.Log())),
    ("cost", sm.families.Tweedie(var_power=1.4)),
]


@pytest.mark.parametrize(("y", "family"), OF_STATSMODELS, ids=lambda each: type(each).__name__)
def test_ols_is_statsmodels_glm(outcomes, y, family):
    formula, options = f"{y} ~ x + z + g", {"family": family, "offset": outcomes.o / 4}
    ours = GRShrink.from_formula(formula, outcomes, weights="w", **options).fit("ols")
    theirs = smf.glm(formula, outcomes, var_weights=outcomes.w, **options)
    theirs = theirs.fit(tol=1e-11, tol_criterion="params")
    names = "params bse deviance null_deviance scale fittedvalues resid_deviance resid_pearson"
    # statsmodels does not read weights as trials in its likelihood, as R does.
    for name in [*names.split(), "resid_response", *["llf"] * (y != "share")]:
        assert_allclose(getattr(ours, name), getattr(theirs, name), 1e-6, 1e-7, err_msg=name)


def test_intervals_of_the_mean_and_robust_errors_are_statsmodels(outcomes):
    family, formula = sm.families.Binomial(), "binary ~ x + z + g"
    ours = GRShrink.from_formula(formula, outcomes, family=family)
    theirs = smf.glm(formula, outcomes, family=family)
    expected = theirs.fit(tol=1e-13).get_prediction(outcomes).summary_frame()
    found = ours.fit("ols").get_prediction(outcomes).summary_frame()
    assert_allclose(found[expected.columns], expected, rtol=1e-6)
    clustered = theirs.fit(tol=1e-13, cov_type="cluster", cov_kwds={"groups": outcomes.site})
    assert_allclose(ours.fit("ols", cov_type="cluster", groups="site").bse, clustered.bse, 1e-6)


@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("cbind(share * w, w - share * w) ~ x + z + g", "binomial"),
        ("spread ~ x + z + g + offset(o)", "poisson"),
        ("spread ~ x + z + g + offset(o)", "quasipoisson"),
    ],
)
def test_ols_is_rs_glm(r, outcomes, formula, family):
    ours = GRShrink.from_formula(formula, outcomes, family=family).fit("ols")
    code = """
    fit <- glm(as.formula(formula), family, d, control = list(epsilon = 1e-15))
    list(table = unname(coef(summary(fit))[c(1, 4, 5, 2, 3), ]), null = fit$null.deviance,
         aic = AIC(fit), leverage = unname(hatvalues(fit)))
    """
    theirs = r(code, formula=formula, family=family, d=outcomes)
    assert_allclose(np.column_stack([ours.params, ours.bse]), theirs["table"][:, :2], rtol=1e-6)
    assert_allclose(ours.pvalues, theirs["table"][:, 3], atol=1e-7)
    assert_allclose(ours.null_deviance, theirs["null"], rtol=1e-6)
    assert_allclose(ours.leverage, theirs["leverage"], rtol=1e-6)
    if family != "quasipoisson":
        assert_allclose(ours.aic, theirs["aic"], rtol=1e-6)


def test_an_estimated_theta_is_glm_nbs(r, outcomes):
    ours = GRShrink.from_formula("spread ~ x + z + offset(o)", outcomes, family="nb").fit("ols")
    code = """
    fit <- MASS::glm.nb(spread ~ x + z + offset(o), d, control = glm.control(1e-13, 100))
    unname(c(coef(fit), sqrt(diag(vcov(fit))), fit$theta, fit$deviance, AIC(fit)))
    """
    found = [*ours.params, *ours.bse, ours.family.theta, ours.deviance, ours.aic]
    assert_allclose(found, r(code, d=outcomes), rtol=1e-6)


@pytest.mark.parametrize(
    ("y", "in_r", "names"),
    [
        ("part", "betar()", ["precision"]),
        ("heavy", "scat(min.df = 1)", ["nu", "scale"]),
        ("cost", "tw()", ["power"]),
    ],
)
def test_the_other_parameters_are_mgcvs_maximum_likelihood(r, outcomes, y, in_r, names):
    ours = GRShrink.from_formula(f"{y} ~ x + z", outcomes, family=BY_NAME[y]).fit("ols")
    code = f"""
    suppressMessages(library(mgcv))
    tight <- list(newton = list(conv.tol = 1e-10))
    fit <- gam({y} ~ x + z, {in_r}, d, method = "ML", control = tight)
    unname(c(coef(fit), fit$family$getTheta(TRUE)))
    """
    found = [ours.scale**0.5 if name == "scale" else getattr(ours.family, name) for name in names]
    assert_allclose([*ours.params, *found], r(code, d=outcomes), rtol=1e-5)


@pytest.mark.parametrize(
    ("y", "family"),
    [
        *BY_NAME.items(),
        ("binary", families.Binomial(link="probit")),
        ("amount", families.Gaussian(link="log")),
        ("amount", "inverse_gaussian"),
    ],
)
@pytest.mark.parametrize("prior", ["ols", priors.Ridge(0.05), "adaptive", "bgr1"])
def test_r_refits_every_family(r, outcomes, y, family, prior):
    formula = f"{y} ~ s(x, k=7) + z + g + offset(o)"
    table = crosscheck(GRShrink.from_formula(formula, outcomes, family=family).fit(prior))
    assert table["relative"].max() < 1e-6, table["relative"].to_dict()
    assert ("working response" in table["against"].iloc[0]) == (prior in ("adaptive", "bgr1"))


def test_rs_generics_read_an_exported_fit_as_they_do_a_glm(r, outcomes):
    fit = GRShrink.from_formula("count ~ x + z", outcomes, family="poisson").fit("ols")
    code = """
    theirs <- glm(count ~ x + z, poisson, d, control = list(epsilon = 1e-14))
    same <- function(f) isTRUE(all.equal(f(ours), f(theirs), 1e-6, check.attributes = FALSE))
    c(vapply(c(coef, vcov, fitted, deviance, AIC), same, TRUE), family(ours)$link == "log",
      identical(colnames(coef(summary(ours))), colnames(coef(summary(theirs)))))
    """
    assert r(code, ours=to_r(fit), d=outcomes).all()


def test_the_evidence_is_laplaces_approximation_to_the_integral(outcomes):
    fit = GRShrink.from_formula("count ~ z", outcomes, family="poisson").fit(priors.Ridge(0.5))
    columns = np.column_stack([np.ones(len(outcomes)), outcomes.z - outcomes.z.mean()])
    columns /= np.linalg.norm(columns, axis=0)
    centre = fit.predict(which="linear").to_numpy() @ columns
    grid = np.stack(np.meshgrid(*(centre[:, None] + np.linspace(-4, 4, 41))), axis=2)
    logs = stats.poisson.logpmf(outcomes["count"], np.exp(grid @ columns.T)).sum(axis=2)
    logs += stats.norm.logpdf(grid[..., 1], scale=2**0.5)
    integral = logs.max() + np.log(np.exp(logs - logs.max()).sum() * 0.2**2)
    assert fit.log_evidence == pytest.approx(integral, abs=0.005)
