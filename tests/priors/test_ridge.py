"""Ridge against mgcv and MASS, live, and against the normal equations."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from grshrink import GRShrink, PriorError, datasets, priors
from grshrink_bases.blocks import dense

BOSTON = datasets.load_boston()
SMOOTHS = "medv ~ s(lstat, k=12) + s(rm, k=10) + crim + nox"
PLAIN = ["crim", "nox", "rm", "age", "dis", "tax", "lstat"]

PARA_PEN = """
penalties <- lapply(unique(block), function(b) diag(as.numeric(block == b)))
paraPen <- list(X = c(penalties, if (length(sp)) list(sp = sp)))
fit <- mgcv::gam(y ~ X, paraPen = paraPen, method = "REML", scale = scale,
                 control = list(newton = list(conv.tol = 1e-8)))
rows <- predict(fit, se.fit = TRUE)
list(fitted = as.vector(rows$fit), se = as.vector(rows$se.fit), edf = unname(fit$edf[-1]),
     reml = unname(fit$gcv.ubre), sp = unname(fit$sp), scale = fit$sig2)
"""


def fit_smooths(prior, **options):
    return GRShrink.from_formula(SMOOTHS, BOSTON, unshrunk=[]).fit(prior, ar1=None, **options)


def in_mgcv(r, results, *, our_penalties=True, scale=0):
    """Pass mgcv our working columns, and an identity penalty for each variance that we fit."""
    problem, variances = results.posterior.problem, results.posterior.estimate.variances
    raw = np.hstack([dense(b) for b in problem.design.blocks(problem.rows.table)])
    block = np.maximum(problem.group, 1)  # crim and nox share a penalty
    sp = 1 / variances[np.unique(block, return_index=True)[1]] if our_penalties else np.empty(0)
    X = raw @ problem.lift(np.eye(len(block)))
    return r(PARA_PEN, X=X, y=BOSTON["medv"].to_numpy(), block=block, sp=sp, scale=scale)


def test_fit_edf_and_errors_match_mgcv_at_the_same_penalties_and_scale(r):
    results = fit_smooths("ridge")
    theirs = in_mgcv(r, results, scale=results.scale)
    assert_allclose(results.fittedvalues, theirs["fitted"], rtol=1e-6)
    assert_allclose(results.get_prediction().se_mean, theirs["se"], rtol=1e-6)
    edf = np.bincount(results.posterior.problem.term, theirs["edf"])
    assert_allclose(results.terms["edf"][1:], edf[1:], rtol=1e-6)


@pytest.mark.parametrize("sigma", [None, 4.0])
def test_the_evidence_is_mgcvs_reml_score_up_to_a_constant(r, sigma):
    choices = ["ridge", *(priors.Ridge(penalty) for penalty in (1e-3, 0.1, 5.0))]
    fits = [fit_smooths(prior, sigma=sigma) for prior in choices]
    scores = [in_mgcv(r, fit, scale=(sigma or 0) ** 2)["reml"][0] for fit in fits]
    assert np.ptp(scores) > 10
    assert np.ptp(np.add(scores, [fit.log_evidence for fit in fits])) < 1e-6


def test_the_evidence_chooses_the_fit_that_mgcvs_reml_chooses(r):
    results = fit_smooths("ridge")
    theirs = in_mgcv(r, results, our_penalties=False)
    assert_allclose(results.fittedvalues, theirs["fitted"], atol=0.005)
    assert_allclose(results.scale, theirs["scale"], rtol=1e-4)


@pytest.mark.parametrize("penalty", [1e-4, 0.05, 3.0])
def test_a_fixed_penalty_matches_lm_ridge(r, penalty):
    results = GRShrink.from_formula("medv ~ .", BOSTON[["medv", *PLAIN]]).fit(priors.Ridge(penalty))
    # MASS scales its columns to length √n, where ours have length 1.
    code = "unname(coef(MASS::lm.ridge(medv ~ ., data, lambda = nrow(data) * penalty)))"
    assert_allclose(results.params, r(code, data=BOSTON[["medv", *PLAIN]], penalty=penalty), 1e-8)


def test_gcv_picks_the_penalty_that_lm_ridge_picks(r):
    data = BOSTON[["medv", *PLAIN]]
    results = GRShrink.from_formula("medv ~ .", data).fit(priors.Ridge("gcv"))
    # MASS leaves the intercept out of the edf, so its score is mended here.
    code = """
    lambda <- exp(seq(-2, 5, by = 0.002))
    fit <- MASS::lm.ridge(medv ~ ., data, lambda = lambda)
    n <- nrow(data)
    d2 <- svd(scale(data[-1]) * sqrt(n / (n - 1)))$d^2
    edf <- sapply(lambda, function(l) sum(d2 / (d2 + l)))
    lambda[which.min(fit$GCV * ((n - edf) / (n - edf - 1))^2)] / n
    """
    assert_allclose(1 / results.posterior.estimate.variances, r(code, data=data)[0], rtol=0.002)
    assert results.log_evidence is None


@given(st.integers(0, 99), st.integers(3, 30), st.integers(1, 40), st.floats(1e-3, 1e3))
def test_a_fixed_penalty_solves_the_normal_equations(seed, rows, columns, penalty):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(rows, columns)), rng.normal(size=rows)
    results = GRShrink(y, X, standardize=False).fit(priors.Ridge(penalty), sigma=2)
    inverse = np.linalg.inv(X.T @ X + penalty * np.eye(columns))
    assert_allclose(results.params, inverse @ X.T @ y, atol=1e-8)
    assert_allclose(results.cov_params(), 4 * inverse, atol=1e-8 * inverse.max())


def test_more_columns_than_rows_leave_some_noise():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 200))
    results = GRShrink(X.sum(axis=1) / 5 + rng.normal(size=40), X).fit("ridge")
    assert results.edf < 39.5
    assert results.scale > 0.05


def test_ridge_grows_a_basis_too():
    rng = np.random.default_rng(0)
    x = rng.uniform(size=3000)
    mean = np.sin(40 * np.pi * x)
    frame = pd.DataFrame({"x": x, "y": mean + rng.normal(0, 0.5, 3000)})
    results = GRShrink.from_formula("y ~ s(x)", frame).fit("ridge")
    assert np.mean((results.fittedvalues - mean) ** 2) < 0.02


@pytest.mark.parametrize("penalty", [0, -1, np.nan, np.inf, True, "reml", None])
def test_an_invalid_penalty_is_refused(penalty):
    with pytest.raises(PriorError, match="penalty"):
        priors.Ridge(penalty)
